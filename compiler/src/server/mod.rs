//! A throw-away kube-apiserver on loopback, to check offline answers against. It never touches a user's cluster.

mod client;
mod compare;
mod difference;
mod policies;
mod processes;
mod store;
mod webhook;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

pub(crate) use client::{Client, path_of};
pub(crate) use compare::Verdict;
pub(crate) use difference::Difference;
#[cfg(test)]
pub(crate) use difference::{DifferenceKind, comparable};

use crate::object::Value;

const POLL: Duration = Duration::from_millis(50);

pub(crate) struct Server {
    pub(crate) client: Client,
    store: store::Store,
    webhook: webhook::Webhook,
    release: crate::kubernetes::Release,
    uses_rbac: bool,
    /// The paths of the policies and bindings that are installed.
    installed: Vec<String>,
    crds: Vec<Value>,
    param_kinds: BTreeSet<String>,
    generation: usize,
    /// Until then the server's caches may be behind, so a wrong answer is asked for again.
    unsettled_until: Instant,
    _processes: processes::Processes,
}

#[expect(
    deprecated,
    reason = "ring builds in a fraction of the time, and this TLS never leaves loopback"
)]
fn cryptography() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Polls until `is_done`, and says whether that was in time.
fn wait(seconds: u64, mut is_done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while !is_done() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(POLL);
    }
    true
}

impl Server {
    /// Everyone may do anything on it, unless one of the policies that it is to run asks the authorizer.
    pub(crate) fn start<'a>(
        builtin_plugins: bool,
        policies: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Self, String> {
        let uses_rbac = policies
            .into_iter()
            .any(|policy| policy.field("spec").to_string().contains("authorizer"));
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])
            .map_err(|error| error.to_string())?;
        let mut processes = processes::Processes::start(&identity, builtin_plugins, uses_rbac)?;
        let client = Client::new(processes.server_port, &processes.token, identity.cert.der());
        let is_ready = || {
            [
                "/readyz",
                "/api/v1/namespaces/default",
                "/api/v1/namespaces/kube-system",
            ]
            .iter()
            .all(|path| client.get(path).is_ok())
        };
        if !wait(120, || processes.has_ended() || is_ready()) || processes.has_ended() {
            return Err(format!(
                "kube-apiserver did not start; it must be 1.34 or later. Its log ends:\n{}",
                processes.log_end()
            ));
        }
        let release =
            crate::kubernetes::Release::of_server(client.get("/version")?.field("minor").text())
                .ok_or("the server has no version")?;
        let webhook = webhook::Webhook::register(&client, &identity)?;
        let (installed, crds, param_kinds) = Default::default();
        let store = store::Store::new(processes.etcd_port);
        Ok(Self {
            client,
            store,
            webhook,
            release,
            uses_rbac,
            installed,
            crds,
            param_kinds,
            generation: 0,
            unsettled_until: Instant::now(),
            _processes: processes,
        })
    }

    pub(crate) fn release(&self) -> crate::kubernetes::Release {
        self.release
    }

    fn unsettle(&mut self, seconds: u64) {
        self.unsettled_until = self
            .unsettled_until
            .max(Instant::now() + Duration::from_secs(seconds));
    }
}
