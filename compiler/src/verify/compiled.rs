//! One policy of the rules language, as it ships and as far as verifying it needs its source.

use super::coverage::Point;
use crate::admission::Policies;
use crate::diagnostic::Span;
use crate::ir::{Binding, Params, Selectors};
use crate::kubernetes::{Catalog, Resource};
use crate::lower::Target;
use crate::object::{Str, Value};

pub(crate) struct Compiled {
    /// The position of its file in the project.
    pub(crate) unit: usize,
    /// The kinds that its file knows.
    pub(crate) catalog: Catalog,
    /// As emitted, with the project's prefix.
    pub(crate) name: Str,
    pub(crate) span: Span,
    pub(crate) objects: Vec<Value>,
    /// Loaded from the emitted YAML.
    pub(crate) policies: Policies,
    pub(crate) targets: Vec<Target>,
    pub(crate) selectors: Selectors,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) reinvoked: bool,
    /// Empty unless coverage was asked for.
    pub(crate) points: Vec<Point>,
}

impl Compiled {
    /// Those of the first binding that has any.
    pub(super) fn params(&self) -> Option<&Params> {
        self.bindings
            .iter()
            .find_map(|binding| binding.params.as_ref())
    }

    pub(super) fn writing_targets(&self) -> impl Iterator<Item = &Target> {
        let targets = self.targets.iter();
        targets.filter(|target| !target.accesses.writes.is_empty())
    }

    pub(super) fn targets_for<'a>(
        &'a self,
        resource: &'a Resource,
    ) -> impl Iterator<Item = &'a Target> {
        self.targets
            .iter()
            .filter(move |target| covers(&target.resource, resource))
    }
}

/// Whether a policy for `matched` sees requests for `resource`.
pub(super) fn covers(matched: &Resource, resource: &Resource) -> bool {
    matched.kind == "*" || matched.is_same_endpoint(resource)
}
