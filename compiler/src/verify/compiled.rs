//! One policy of the rules language, as it ships and as far as verifying it needs its source.

use std::sync::Arc;

use super::coverage::Point;
use super::probe::Probes;
use crate::admission::Policies;
use crate::diagnostic::Span;
use crate::ir::{Binding, Params, Policy, Selectors};
use crate::kubernetes::{Catalog, Resource};
use crate::lower::{Target, ValidatingPart};
use crate::object::{Str, Value};

/// It has no objects if its level is `off`.
#[derive(Clone)]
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
    pub(crate) source: Arc<PolicySource>,
}

/// What it takes to tell a policy's results in the terms of its rules.
pub(crate) struct PolicySource {
    pub(crate) policy: Policy,
    /// Each with the name of its policy object.
    pub(crate) parts: Vec<(Str, ValidatingPart)>,
    /// Empty unless coverage was asked for.
    pub(super) points: Vec<Point>,
    pub(super) probes: Probes,
}

impl PolicySource {
    pub(crate) fn new(
        policy: Policy,
        parts: Vec<(Str, ValidatingPart)>,
        points: Vec<Point>,
    ) -> Self {
        Self {
            policy,
            parts,
            points,
            probes: Probes::default(),
        }
    }
}

impl Compiled {
    /// Whether a mutating policy is among its objects.
    pub(crate) fn writes(&self) -> bool {
        let mut objects = self.objects.iter();
        objects.any(|object| object.field("spec").has("mutations"))
    }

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
