//! One generated request with its surroundings, and the ways to run, shrink and show it.

use std::sync::Arc;

use crate::admission::{
    Cluster, Context, Order, Outcome, Policies, Request, RequestOptions, Selector, User,
};
use crate::kubernetes::{Catalog, Operation, Resource};
use crate::object::{Step, Str, Value, object, to_yaml};
use crate::project::Compiled;
use crate::verify::smallest;

/// Each try at a smaller world costs a run.
const MAX_SHRINK_TRIES: usize = 1500;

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

fn satisfy<'a>(selectors: impl IntoIterator<Item = &'a Value>, object: &mut Value) {
    let selectors: Vec<Selector> = selectors.into_iter().flat_map(Selector::new).collect();
    if !selectors.iter().all(Selector::selects_everything) {
        Selector::satisfy(&selectors, object.place("metadata.labels"));
    }
}

impl GeneratedRequest {
    /// The smallest request that the policies' selectors match, each through the binding that `choice` picks.
    pub(super) fn new(
        resource: &Arc<Resource>,
        operation: Operation,
        policies: &[&Compiled],
        choice: usize,
    ) -> Self {
        let namespace = object! { "apiVersion" => "v1", "kind" => "Namespace", "metadata" => object! { "name" => "example" } };
        let object = smallest(resource, &Value::Null);
        let mut generated = Self {
            resource: resource.clone(),
            operation,
            object,
            old: Value::Null,
            namespace,
            params: Vec::new(),
            user: Value::Null,
        };
        let mut selectors = Vec::new();
        for policy in policies {
            let binding = policy.bindings.get(choice % policy.bindings.len().max(1));
            selectors.extend(
                binding
                    .map(|binding| &binding.selectors)
                    .into_iter()
                    .chain([&policy.selectors]),
            );
            let params = binding
                .and_then(|binding| binding.params.as_ref())
                .map(|params| {
                    let mut object = smallest(&params.resource, &Value::Null);
                    for key in ["name", "namespace"]
                        .into_iter()
                        .filter(|key| params.reference.has(key))
                    {
                        *object.entry("metadata").entry(key) = params.reference.field(key).clone();
                    }
                    satisfy([params.reference.field("selector")], &mut object);
                    object
                });
            generated.params.push(params.unwrap_or_default());
        }
        satisfy(
            selectors.iter().map(|each| &each.objects),
            &mut generated.object,
        );
        let namespace = if resource.holds("core.v1.Namespace") {
            &mut generated.object
        } else {
            &mut generated.namespace
        };
        satisfy(selectors.iter().map(|each| &each.namespaces), namespace);
        if let Some(name) = generated
            .namespace
            .at("metadata.labels")
            .get("kubernetes.io/metadata.name")
            .cloned()
        {
            generated.namespace.set("metadata.name", name);
        }
        if operation == Operation::Update {
            generated.old = generated.object.clone();
        }
        generated
    }

    pub(super) fn is_selected_by(&self, policy: &Compiled) -> bool {
        let matches = |selector: &Value, object: &Value| {
            Selector::new(selector)
                .is_ok_and(|selector| selector.matches(object.at("metadata.labels")))
        };
        let namespace = if self.resource.holds("core.v1.Namespace") {
            &self.object
        } else {
            &self.namespace
        };
        matches(&policy.selectors.objects, &self.object)
            && matches(&policy.selectors.namespaces, namespace)
    }

    fn namespace_name(&self) -> Str {
        self.namespace.at("metadata.name").text().into()
    }

    pub(super) fn request(&self) -> Request {
        let groups: Vec<&str> = self.user.field("groups").texts().collect();
        let user = self
            .user
            .field("username")
            .as_str()
            .map_or_else(User::default, |name| User::new(name, &groups));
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

    /// None if a cluster could not hold the surroundings.
    pub(super) fn admit(
        &self,
        catalog: &Catalog,
        policies: &Policies,
        order: Order,
    ) -> Option<Outcome> {
        let mut context = Context::default();
        let has_settings = self.namespace.field("metadata").entries().len() > 1
            || self.namespace.entries().len() > 3;
        for object in self
            .params
            .iter()
            .chain(has_settings.then_some(&self.namespace))
            .filter(|object| !object.is_null())
        {
            context
                .add(catalog, object.clone(), Some(&self.namespace_name()))
                .ok()?;
        }
        // Without the built-in plugins more is absent, so more branches are reached.
        Some(
            Cluster {
                catalog,
                policies,
                context: &context,
                builtin_plugins: false,
            }
            .admit_in(&self.request(), order),
        )
    }

    /// Whether the server would take it if there were no policies.
    pub(super) fn is_valid(&self, catalog: &Catalog) -> bool {
        let is_admitted = |generated: &GeneratedRequest| {
            generated
                .admit(catalog, &Policies::default(), Order::default())
                .is_some_and(|outcome| outcome.denial.is_none())
        };
        let stored = || GeneratedRequest {
            object: self.old.clone(),
            old: self.old.clone(),
            ..self.clone()
        };
        let can_exist = |object: &Value| {
            let resource = catalog.by_kind(
                object.field("apiVersion").text(),
                object.field("kind").text(),
            );
            resource.is_none_or(|resource| {
                is_admitted(&GeneratedRequest {
                    object: object.clone(),
                    ..GeneratedRequest::new(resource, Operation::Create, &[], 0)
                })
            })
        };
        is_admitted(self)
            && (self.old.is_null() || is_admitted(&stored()))
            && self.params.iter().chain([&self.namespace]).all(can_exist)
    }

    pub(super) fn parts(&mut self) -> impl Iterator<Item = &mut Value> {
        [
            &mut self.object,
            &mut self.old,
            &mut self.namespace,
            &mut self.user,
        ]
        .into_iter()
        .chain(&mut self.params)
    }

    /// Drops one member or item after another for as long as `still_shows` holds.
    pub(super) fn shrunk(
        mut self,
        catalog: &Catalog,
        still_shows: impl Fn(&GeneratedRequest) -> bool,
    ) -> Self {
        let mut tries = 0;
        let mut accept = |generated: &mut GeneratedRequest, smaller: GeneratedRequest| {
            tries += 1;
            let is_better =
                tries <= MAX_SHRINK_TRIES && still_shows(&smaller) && smaller.is_valid(catalog);
            if is_better {
                *generated = smaller;
            }
            is_better
        };
        if self.resource.operations.contains(&Operation::Create) {
            let created = Self {
                operation: Operation::Create,
                old: Value::Null,
                ..self.clone()
            };
            accept(&mut self, created);
        }
        // A part may be needed only as long as another is there, so a second round finds more.
        for part in [0..self.parts().count(), 0..self.parts().count()]
            .into_iter()
            .flatten()
        {
            let mut pending = vec![Vec::new()];
            while let Some(path) = pending.pop() {
                let mut smaller = self.clone();
                let is_identity = matches!(path.as_slice(), [Step::Key(key)] if key == "apiVersion" || key == "kind")
                    || path == ["metadata".into(), "name".into()]
                    || path == ["metadata".into()];
                let is_taken = !is_identity
                    && smaller
                        .parts()
                        .nth(part)
                        .and_then(|value| value.take_at(&path))
                        .is_some();
                if !(is_taken && accept(&mut self, smaller)) {
                    let Some(value) = self.parts().nth(part).and_then(|value| value.lookup(&path))
                    else {
                        continue;
                    };
                    let steps = value
                        .entries()
                        .iter()
                        .map(|(key, _)| Step::Key(key.clone()))
                        .chain((0..value.items().len()).map(Step::Index));
                    pending.extend(steps.map(|step| [path.clone(), vec![step]].concat()));
                }
            }
        }
        self
    }

    /// The lines of a test that makes this request.
    pub(super) fn as_test(&self) -> String {
        let is_plain = self.namespace.field("metadata").entries().len() == 1
            && self.namespace.entries().len() == 3;
        let stays_in_default = is_plain && self.namespace_name() == "example";
        let block = |keyword: &str, object: &Value| {
            let mut object = object.clone();
            if !stays_in_default
                && self.resource.namespaced
                && object.field("kind").text() != "Namespace"
            {
                object.fill("metadata.namespace", self.namespace_name());
            }
            format!(
                "{keyword} \"\"\"\n{}\"\"\"\n",
                textwrap::indent(&to_yaml(&object), "  ")
            )
        };
        let mut lines = block("given", &self.object);
        lines.extend((!self.old.is_null()).then(|| block("old", &self.old)));
        lines.extend(
            self.params
                .iter()
                .chain((!is_plain).then_some(&self.namespace))
                .filter(|object| !object.is_null())
                .map(|object| block("context", object)),
        );
        if self.user.has("username") {
            let groups: Vec<String> = self
                .user
                .field("groups")
                .items()
                .iter()
                .map(Value::to_string)
                .collect();
            lines += &format!(
                "user {}{}{}\n",
                self.user.field("username"),
                if groups.is_empty() { "" } else { " groups " },
                groups.join(", ")
            );
        }
        lines.extend((self.operation == Operation::Delete).then_some("operation delete\n"));
        lines.extend(
            (!self.resource.subresource.is_empty())
                .then(|| format!("subresource {:?}\n", self.resource.name())),
        );
        lines
    }
}
