//! A throw-away kube-apiserver on loopback, to check offline answers against. It never touches a
//! user's cluster.

mod client;
mod compare;
mod context;
mod difference;
mod policies;
mod processes;
mod static_policies;
mod store;
mod webhook;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use client::{Client, path_of};
pub(crate) use compare::Verdict;
pub(crate) use difference::Difference;
#[cfg(test)]
pub(crate) use difference::{Answer, DifferenceKind, comparable};
#[cfg(test)]
pub(crate) use processes::program;

use processes::{Processes, Settings};
use rustls::crypto::CryptoProvider;
use store::Store;
use webhook::Webhook;

use crate::admission::BuiltinPlugins;
use crate::kubernetes::{Gate, GateSettings, Release, has_static_name};
use crate::object::Value;

const POLL: Duration = Duration::from_millis(50);
/// Requests can be sent once all of these answer.
const READINESS_PATHS: [&str; 3] = [
    "/readyz",
    "/api/v1/namespaces/default",
    "/api/v1/namespaces/kube-system",
];

pub(crate) struct Server {
    pub(crate) client: Client,
    store: Store,
    webhook: Webhook,
    release: Release,
    uses_rbac: bool,
    /// The paths of the policies and bindings that are installed.
    installed: Vec<String>,
    loads_static: bool,
    has_static_policies: bool,
    crds: Vec<Value>,
    /// The kinds of params that a policy has ever named.
    param_kinds: BTreeSet<String>,
    /// How many times policies have been installed.
    generation: usize,
    /// Until then the server's caches may be behind, so a wrong answer is asked for again.
    unsettled_until: Instant,
    processes: Processes,
}

#[expect(
    deprecated,
    reason = "ring builds in a fraction of the time, and this TLS never leaves loopback"
)]
fn cryptography() -> Arc<CryptoProvider> {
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
    /// With its release's default gates.
    #[cfg(any(test, feature = "internals"))]
    pub(crate) fn start<'a>(
        builtin_plugins: BuiltinPlugins,
        policies: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Self, String> {
        let gates = GateSettings::default();
        Self::start_with_gates(Release::OLDEST, builtin_plugins, &gates, policies)
    }

    /// Everyone may do anything on it, unless one of the policies that it is to run asks the
    /// authorizer. A gate that its release lacks is left out. `target` says whether policies can
    /// be static.
    pub(crate) fn start_with_gates<'a>(
        target: Release,
        builtin_plugins: BuiltinPlugins,
        gates: &GateSettings,
        policies: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Self, String> {
        let policies: Vec<&Value> = policies.into_iter().collect();
        let loads_static = target.enables(Gate::ManifestBasedAdmissionControlConfig)
            && policies.iter().copied().any(has_static_name);
        let serves_all_apis = !gates.is_empty();
        let mut gates = gates.clone();
        if loads_static {
            gates
                .set(Gate::ManifestBasedAdmissionControlConfig.name(), true)
                .map_err(|fault| fault.to_string())?;
        }
        let uses_rbac = policies
            .iter()
            .any(|policy| policy.field("spec").to_string().contains("authorizer"));
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])
            .map_err(|error| error.to_string())?;
        let settings = Settings {
            builtin_plugins,
            uses_rbac,
            loads_static,
            gates: processes::gates_for_server(&gates)?,
            serves_all_apis,
        };
        let mut processes = Processes::start(&identity, &settings)?;
        let client = Client::new(processes.server_port, &processes.token, identity.cert.der());
        let has_answered = wait(120, || {
            processes.has_ended() || READINESS_PATHS.iter().all(|path| client.get(path).is_ok())
        });
        if !has_answered || processes.has_ended() {
            return Err(format!(
                "kube-apiserver did not start; it must be {} or later. Its log ends:\n{}",
                Release::OLDEST,
                processes.log_end()
            ));
        }
        let version = client.get("/version")?;
        let release =
            Release::of_server(version.field("minor").text()).ok_or("the server has no version")?;
        let server = Self {
            webhook: Webhook::register(&client, &identity)?,
            client,
            store: Store::new(processes.etcd_port),
            release: release.with_gates(&gates),
            uses_rbac,
            installed: Vec::new(),
            loads_static,
            has_static_policies: false,
            crds: Vec::new(),
            param_kinds: BTreeSet::new(),
            generation: 0,
            unsettled_until: Instant::now(),
            processes,
        };
        if loads_static {
            server.can_load_static()?;
        }
        Ok(server)
    }

    /// With the gates that it was started with.
    pub(crate) fn release(&self) -> Release {
        self.release
    }

    fn unsettle(&mut self, seconds: u64) {
        self.unsettled_until = self
            .unsettled_until
            .max(Instant::now() + Duration::from_secs(seconds));
    }
}
