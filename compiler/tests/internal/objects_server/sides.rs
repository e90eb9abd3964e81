//! A server, and the offline evaluator set to its release and gates.

use crate::admission::{BuiltinPlugins, Cluster, Context, Outcome, Policies, Request};
use crate::kubernetes::{Catalog, Release};
use crate::object::{Value, read_documents};
use crate::server::{Server, Verdict};

pub(super) struct Offline {
    pub(super) catalog: Catalog,
    policies: Policies,
    context: Context,
    builtin_plugins: BuiltinPlugins,
}

/// What a cluster holds besides the request.
pub(super) struct Contents<'a> {
    pub(super) policies: &'a [Value],
    /// As YAML.
    pub(super) context: &'a str,
    pub(super) builtin_plugins: BuiltinPlugins,
}

impl Offline {
    pub(super) fn new(catalog: Catalog, contents: &Contents<'_>) -> Self {
        let mut context = Context::default();
        for document in read_documents(contents.context) {
            context
                .add(&catalog, document.unwrap().value, None)
                .unwrap();
        }
        Self {
            policies: Policies::load(contents.policies, catalog.release).unwrap(),
            catalog,
            context,
            builtin_plugins: contents.builtin_plugins,
        }
    }

    fn cluster(&self) -> Cluster<'_> {
        Cluster {
            catalog: &self.catalog,
            policies: &self.policies,
            context: &self.context,
            builtin_plugins: self.builtin_plugins,
        }
    }

    pub(super) fn admit(&self, request: &Request) -> Outcome {
        self.cluster().admit(request)
    }
}

pub(super) struct Sides {
    pub(super) server: Server,
    pub(super) offline: Offline,
}

impl Sides {
    /// `gates` is as for `--feature-gates`.
    pub(super) fn start(gates: &str, contents: &Contents<'_>) -> Self {
        let gates = gates.parse().unwrap();
        let server =
            Server::start_with_gates(Release::OLDEST, contents.builtin_plugins, &gates, [])
                .unwrap();
        let offline = Offline::new(Catalog::new(server.release()), contents);
        let mut sides = Self { server, offline };
        sides.hold(contents);
        sides
    }

    /// The plugins stay as the server was started.
    pub(super) fn hold(&mut self, contents: &Contents<'_>) {
        self.offline = Offline::new(self.offline.catalog.clone(), contents);
        self.server.install(contents.policies).unwrap();
    }

    /// This also puts the context on the server.
    pub(super) fn difference(&mut self, request: &Request) -> Option<String> {
        match self
            .server
            .compare(&self.offline.cluster(), request)
            .unwrap()
        {
            Verdict::Same => None,
            Verdict::Differs(difference) => Some(difference.to_string()),
            Verdict::NotSent(reason) => Some(reason.to_owned()),
        }
    }
}
