//! One generated request with what it finds in the cluster, and how to run it.

use std::sync::Arc;

use crate::admission::{
    BuiltinPlugins, Cluster, Context, Order, Outcome, Policies, Request, RequestOptions, Selector,
    User,
};
use crate::ir::Params;
use crate::kubernetes::{Catalog, Operation, Resource};
use crate::object::{Str, Value, object};
use crate::verify::{Compiled, smallest};

pub(super) const USUAL_NAMESPACE: &str = "example";

#[derive(Clone, Debug)]
pub(super) struct GeneratedRequest {
    pub(super) resource: Arc<Resource>,
    pub(super) operation: Operation,
    pub(super) object: Value,
    pub(super) old: Value,
    pub(super) namespace: Value,
    /// One for each policy. Null if it is missing.
    pub(super) params: Vec<Value>,
    /// `username` and `groups`.
    pub(super) user: Value,
}

/// Gives the object labels that all the selectors take. The checker has refused any bad one.
fn satisfy<'a>(selectors: impl IntoIterator<Item = &'a Value>, object: &mut Value) {
    let selectors: Vec<Selector> = selectors.into_iter().flat_map(Selector::new).collect();
    if !selectors.iter().all(Selector::selects_everything) {
        Selector::satisfy(&selectors, object.place("metadata.labels"));
    }
}

fn selects(selector: &Value, object: &Value) -> bool {
    Selector::new(selector).is_ok_and(|selector| selector.matches(object.at("metadata.labels")))
}

/// The smallest object that a binding finds as its params.
fn smallest_params(params: &Params) -> Value {
    let mut object = smallest(&params.resource, &Value::Null);
    for key in ["name", "namespace"] {
        if let Some(value) = params.reference.get(key) {
            *object.entry("metadata").entry(key) = value.clone();
        }
    }
    satisfy([params.reference.field("selector")], &mut object);
    object
}

impl GeneratedRequest {
    /// The smallest request for the resource.
    pub(super) fn plain(resource: &Arc<Resource>, operation: Operation) -> Self {
        Self::selected(resource, operation, &[], 0)
    }

    /// The smallest request that the policies select, each through its binding of that number.
    pub(super) fn selected(
        resource: &Arc<Resource>,
        operation: Operation,
        policies: &[&Compiled],
        binding: usize,
    ) -> Self {
        let mut object = smallest(resource, &Value::Null);
        let mut namespace = object! {
            "apiVersion" => "v1",
            "kind" => "Namespace",
            "metadata" => object! { "name" => USUAL_NAMESPACE },
        };
        let mut selectors = Vec::new();
        let mut params = Vec::new();
        for policy in policies {
            let binding = policy.bindings.iter().cycle().nth(binding);
            selectors.extend(binding.map(|binding| &binding.selectors));
            selectors.push(&policy.selectors);
            params.push(
                binding
                    .and_then(|binding| binding.params.as_ref())
                    .map_or(Value::Null, smallest_params),
            );
        }
        satisfy(selectors.iter().map(|each| &each.objects), &mut object);
        let is_namespace = resource.holds("core.v1.Namespace");
        satisfy(
            selectors.iter().map(|each| &each.namespaces),
            if is_namespace {
                &mut object
            } else {
                &mut namespace
            },
        );
        if let Some(name) = namespace
            .at("metadata.labels")
            .get("kubernetes.io/metadata.name")
        {
            namespace.set("metadata.name", name.clone());
        }
        let old = if operation == Operation::Update {
            object.clone()
        } else {
            Value::Null
        };
        Self {
            resource: resource.clone(),
            operation,
            object,
            old,
            namespace,
            params,
            user: Value::Null,
        }
    }

    pub(super) fn is_selected_by(&self, policy: &Compiled) -> bool {
        let is_namespace = self.resource.holds("core.v1.Namespace");
        let namespace = if is_namespace {
            &self.object
        } else {
            &self.namespace
        };
        selects(&policy.selectors.objects, &self.object)
            && selects(&policy.selectors.namespaces, namespace)
    }

    pub(super) fn namespace_name(&self) -> Str {
        self.namespace.at("metadata.name").text().into()
    }

    /// Whether the Namespace has more than its type and name, so that a cluster must hold it.
    pub(super) fn namespace_has_settings(&self) -> bool {
        self.namespace.field("metadata").entries().len() > 1 || self.namespace.entries().len() > 3
    }

    /// The objects that have to be in the cluster.
    pub(super) fn context_objects(&self) -> impl Iterator<Item = &Value> {
        let namespace = self.namespace_has_settings().then_some(&self.namespace);
        self.params
            .iter()
            .chain(namespace)
            .filter(|object| !object.is_null())
    }

    fn request(&self) -> Request {
        let groups: Vec<&str> = self.user.field("groups").texts().collect();
        let user = match self.user.field("username").as_str() {
            Some(name) => User::new(name, &groups),
            None => User::default(),
        };
        Request {
            resource: self.resource.clone(),
            namespace: if self.resource.namespaced {
                self.namespace_name()
            } else {
                Str::default()
            },
            name: self.object.at("metadata.name").text().into(),
            object: self.object.clone(),
            old: self.old.clone(),
            options: RequestOptions {
                user,
                operation: Some(self.operation),
                ..RequestOptions::default()
            },
        }
    }

    /// None if a cluster could not hold the params or the Namespace.
    pub(super) fn admit(
        &self,
        catalog: &Catalog,
        policies: &Policies,
        order: Order,
    ) -> Option<Outcome> {
        let mut context = Context::default();
        for object in self.context_objects() {
            context
                .add(catalog, object.clone(), Some(&self.namespace_name()))
                .ok()?;
        }
        // Without the built-in plugins more is absent, so more branches are reached.
        let cluster = Cluster {
            catalog,
            policies,
            context: &context,
            builtin_plugins: BuiltinPlugins::Off,
        };
        Some(cluster.admit_in(&self.request(), order))
    }

    /// In a cluster that has only this policy.
    pub(super) fn admit_under(&self, policy: &Compiled) -> Option<Outcome> {
        self.admit(&policy.catalog, &policy.policies, Order::default())
    }

    /// Whether the server would take it, and all that it finds, if there were no policies.
    pub(super) fn is_valid(&self, catalog: &Catalog) -> bool {
        self.is_admitted(catalog)
            && (self.old.is_null() || self.for_stored_object().is_admitted(catalog))
            && self
                .params
                .iter()
                .chain([&self.namespace])
                .all(|object| can_exist(object, catalog))
    }

    /// An update of a custom resource may keep what is invalid, so that one is created instead.
    fn for_stored_object(&self) -> Self {
        let mut request = self.clone();
        request.object = self.old.clone();
        if !self.resource.is_builtin() && self.resource.subresource.is_empty() {
            request.operation = Operation::Create;
            request.old = Value::Null;
        }
        request
    }

    fn is_admitted(&self, catalog: &Catalog) -> bool {
        let outcome = self.admit(catalog, &Policies::default(), Order::default());
        outcome.is_some_and(|outcome| outcome.denial.is_none())
    }
}

fn can_exist(object: &Value, catalog: &Catalog) -> bool {
    let resource = catalog.by_kind(
        object.field("apiVersion").text(),
        object.field("kind").text(),
    );
    resource.is_none_or(|resource| {
        let creation = GeneratedRequest {
            object: object.clone(),
            ..GeneratedRequest::plain(resource, Operation::Create)
        };
        creation.is_admitted(catalog)
    })
}
