//! Writes to a Pod that a built-in admission plugin undoes or refuses.

use super::Linter;
use crate::diagnostic::Code;
use crate::ir::Write;
use crate::kubernetes::Resource;

impl Linter<'_> {
    pub(super) fn plugin_trap(&mut self, resource: &Resource, write: &Write) {
        if !resource.holds("core.v1.Pod") {
            return;
        }
        let (message, help) = match (write.path.pattern().as_slice(), write.value()) {
            (["spec", "automountServiceAccountToken"], Some(value)) if !value.is_true() => (
                "the token stays mounted: the ServiceAccount plugin adds it before policies run",
                "set it on the workloads' templates or the ServiceAccount, or also remove the \
                 `kube-api-access-` volume and its mounts",
            ),
            (["spec", "serviceAccountName"], Some(_)) => (
                "the Pod keeps the pull secrets and token setting of its earlier service account",
                "the ServiceAccount plugin copies them before policies run; set the account on \
                 the workloads' templates",
            ),
            (["spec", "serviceAccountName"], None) => (
                "the server puts a removed `serviceAccountName` back",
                "set it to `\"default\"` instead",
            ),
            (["spec", "priority" | "preemptionPolicy"], Some(_)) => (
                "the Priority plugin refuses a Pod whose value differs from its class's",
                "set `priorityClassName` instead",
            ),
            _ => return,
        };
        self.reporter
            .say(Code::PluginTrap, write.place.span(), message, help);
    }

    /// Between a policy's two runs, the ServiceAccount plugin gives each new container the token.
    pub(super) fn container_put_twice(&mut self, resource: &Resource, writes: &[Write]) {
        if resource.holds("core.v1.Pod")
            && let Some(write) = writes.iter().find(|write| write.puts_container())
        {
            let message = "this container ends up without the service account token: the second \
                           run of the policy replaces it again";
            let help = "write `add`, or `reinvoke never`; if it needs no token, allow this warning";
            self.reporter
                .say(Code::PluginTrap, write.provenance.span, message, help);
        }
    }
}
