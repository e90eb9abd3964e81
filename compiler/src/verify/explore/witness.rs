//! Makes a generated request small, and writes it as the lines of a test.

use super::request::{GeneratedRequest, USUAL_NAMESPACE};
use crate::kubernetes::{Catalog, Operation};
use crate::object::{Step, Value, to_yaml};

/// Each try at a smaller request costs a run.
const MAX_TRIES: usize = 1500;
/// A part may be needed only as long as another is there, so a second round finds more.
const ROUNDS: usize = 2;

struct Shrinker<'a, F> {
    best: GeneratedRequest,
    catalog: &'a Catalog,
    still_shows: F,
    tries: usize,
}

impl<F: Fn(&GeneratedRequest) -> bool> Shrinker<'_, F> {
    fn try_instead(&mut self, smaller: GeneratedRequest) -> bool {
        self.tries += 1;
        let is_better = self.tries <= MAX_TRIES
            && (self.still_shows)(&smaller)
            && smaller.is_valid(self.catalog);
        if is_better {
            self.best = smaller;
        }
        is_better
    }

    fn try_without(&mut self, part: usize, path: &[Step]) -> bool {
        let mut smaller = self.best.clone();
        let taken = smaller
            .parts()
            .nth(part)
            .and_then(|value| value.take_at(path));
        taken.is_some() && self.try_instead(smaller)
    }

    /// Drops what it can of one object, and looks inside whatever has to stay.
    fn shrink_part(&mut self, part: usize) {
        let mut pending = vec![Vec::new()];
        while let Some(path) = pending.pop() {
            if !is_identity(&path) && self.try_without(part, &path) {
                continue;
            }
            let Some(value) = self
                .best
                .parts()
                .nth(part)
                .and_then(|value| value.lookup(&path))
            else {
                continue;
            };
            let keys = value
                .entries()
                .iter()
                .map(|(key, _)| Step::Key(key.clone()));
            let steps = keys.chain((0..value.items().len()).map(Step::Index));
            pending.extend(steps.map(|step| [path.clone(), vec![step]].concat()));
        }
    }
}

fn is_identity(path: &[Step]) -> bool {
    match path {
        [Step::Key(key)] => matches!(key.as_str(), "apiVersion" | "kind" | "metadata"),
        [Step::Key(owner), Step::Key(key)] => owner == "metadata" && key == "name",
        _ => false,
    }
}

impl GeneratedRequest {
    fn parts(&mut self) -> impl Iterator<Item = &mut Value> {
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
    pub(super) fn shrunk(mut self, catalog: &Catalog, still_shows: impl Fn(&Self) -> bool) -> Self {
        let parts = self.parts().count();
        let mut shrinker = Shrinker {
            best: self,
            catalog,
            still_shows,
            tries: 0,
        };
        if shrinker
            .best
            .resource
            .operations
            .contains(&Operation::Create)
        {
            shrinker.try_instead(Self {
                operation: Operation::Create,
                old: Value::Null,
                ..shrinker.best.clone()
            });
        }
        for _ in 0..ROUNDS {
            for part in 0..parts {
                shrinker.shrink_part(part);
            }
        }
        shrinker.best
    }

    /// The lines of a test that makes this request.
    pub(super) fn as_test(&self) -> String {
        let mut lines = self.block("given", &self.object);
        if !self.old.is_null() {
            lines += &self.block("old", &self.old);
        }
        for object in self.context_objects() {
            lines += &self.block("context", object);
        }
        if let Some(name) = self.user.get("username") {
            let groups: Vec<String> = self
                .user
                .field("groups")
                .items()
                .iter()
                .map(Value::to_string)
                .collect();
            lines += &match groups.as_slice() {
                [] => format!("user {name}\n"),
                _ => format!("user {name} groups {}\n", groups.join(", ")),
            };
        }
        if self.operation == Operation::Delete {
            lines += "operation delete\n";
        }
        if !self.resource.subresource.is_empty() {
            lines += &format!("subresource {:?}\n", self.resource.name());
        }
        lines
    }

    fn block(&self, keyword: &str, object: &Value) -> String {
        let mut object = object.clone();
        let namespace_matters =
            self.namespace_has_settings() || self.namespace_name() != USUAL_NAMESPACE;
        if namespace_matters
            && self.resource.namespaced
            && object.field("kind").text() != "Namespace"
        {
            object.fill("metadata.namespace", self.namespace_name());
        }
        format!(
            "{keyword} \"\"\"\n{}\"\"\"\n",
            textwrap::indent(&to_yaml(&object), "  ")
        )
    }
}
