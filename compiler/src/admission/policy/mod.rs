//! Admission policies and their bindings, compiled and ready to run.

mod kind;
mod load;
mod matching;
mod selection;
mod selector;

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

pub(crate) use kind::{PolicyKind, is_policy_object};
pub(super) use matching::{Matcher, Rule};
pub(super) use selection::{Objection, Selected, Selection};
pub(crate) use selector::Selector;

use super::Finding;
use crate::cel::{Access, Global, Program, Variable};

use crate::kubernetes::{Release, Resource};
use crate::object::{FieldPath, Step, Str, Value};

/// In the order that they run in here: the static ones and then the others, each by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policies {
    pub(super) mutating: Vec<Arc<Policy>>,
    pub(super) validating: Vec<Arc<Policy>>,
    /// Bindings whose policy is not among the objects.
    pub(super) orphans: Vec<Binding>,
}

impl Policies {
    /// Fails with everything that the server would refuse. Objects of other kinds are passed over.
    pub(crate) fn load(objects: &[Value], release: Release) -> Result<Self, Vec<Finding>> {
        load::load(objects, release)
    }

    /// The policies of all the sets, as if they had been loaded together.
    pub(crate) fn union<'a>(sets: impl IntoIterator<Item = &'a Policies>) -> Self {
        let mut all = Self::default();
        for set in sets {
            all.mutating.extend_from_slice(&set.mutating);
            all.validating.extend_from_slice(&set.validating);
        }
        all.mutating.sort_by(|a, b| a.order_of_running(b));
        all.validating.sort_by(|a, b| a.order_of_running(b));
        all
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Policy> {
        self.mutating
            .iter()
            .chain(&self.validating)
            .map(Arc::as_ref)
    }

    pub(crate) fn unbound(&self) -> impl Iterator<Item = &Str> {
        self.all()
            .filter(|policy| policy.bindings.is_empty())
            .map(|policy| &policy.name)
    }

    pub(crate) fn take_secrets_as_params(&self) -> bool {
        let mut kinds = self.all().filter_map(|policy| policy.param_kind.as_ref());
        kinds.any(|(api_version, kind)| api_version == "v1" && kind == "Secret")
    }

    pub(crate) fn has_static(&self) -> bool {
        self.all().any(|policy| policy.is_static)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    /// Whether some policy's rules name the resource, for any operation.
    pub(crate) fn cover(&self, resource: &Resource) -> bool {
        self.all()
            .flat_map(|policy| &policy.matcher.rules)
            .any(|rule| rule.covers(resource))
    }
}

#[derive(Debug)]
pub(super) struct Policy {
    /// A position in the objects that were loaded.
    pub(super) object: usize,
    pub(super) name: Str,
    /// Whether the server reads it from a file. It then has a fixed place in the order.
    pub(super) is_static: bool,
    pub(super) matcher: Matcher,
    /// `apiVersion` and `kind`.
    pub(super) param_kind: Option<(Str, Str)>,
    pub(super) fails_closed: bool,
    pub(super) reinvoked: bool,
    pub(super) conditions: Vec<(Str, Program)>,
    pub(super) variables: Vec<Variable>,
    pub(super) mutations: Vec<Mutation>,
    pub(super) validations: Vec<Validation>,
    pub(super) audit_annotations: Vec<(Str, Program)>,
    pub(super) bindings: Vec<Binding>,
    object_reads: OnceLock<Vec<Access>>,
}

impl Policy {
    fn order_of_running(&self, other: &Self) -> Ordering {
        let static_first = other.is_static.cmp(&self.is_static);
        static_first.then_with(|| self.name.cmp(&other.name))
    }

    /// Every expression, with its path in the policy object.
    pub(super) fn programs(&self) -> Vec<(Vec<Step>, &Program)> {
        let mut all = Vec::new();
        for (index, (_, program)) in self.conditions.iter().enumerate() {
            all.push((path_in("matchConditions", index, "expression"), program));
        }
        for (index, variable) in self.variables.iter().enumerate() {
            all.push((path_in("variables", index, "expression"), &variable.program));
        }
        for (index, (_, program)) in self.audit_annotations.iter().enumerate() {
            all.push((
                path_in("auditAnnotations", index, "valueExpression"),
                program,
            ));
        }
        for (index, mutation) in self.mutations.iter().enumerate() {
            let path = path_in("mutations", index, mutation.patch_type.expression_path());
            all.push((path, &mutation.program));
        }
        for (index, validation) in self.validations.iter().enumerate() {
            let path = path_in("validations", index, "expression");
            all.push((path, &validation.program));
            if let Some(program) = &validation.message_program {
                all.push((path_in("validations", index, "messageExpression"), program));
            }
        }
        all
    }

    /// What its expressions read of the object and the old one, with no read that another covers.
    pub(super) fn object_reads(&self) -> &[Access] {
        self.object_reads.get_or_init(|| {
            let reads = self
                .programs()
                .into_iter()
                .flat_map(|(_, program)| program.accesses(&self.variables));
            let mut distinct: Vec<Access> = Vec::new();
            let is_of_object =
                |read: &Access| matches!(read.root, Global::Object | Global::OldObject);
            for read in reads.filter(is_of_object) {
                if !distinct.iter().any(|known| known.covers(&read)) {
                    distinct.retain(|known| !read.covers(known));
                    distinct.push(read);
                }
            }
            distinct
        })
    }

    /// Whether one pass can run it more than once.
    pub(super) fn may_run_repeatedly(&self) -> bool {
        self.bindings.len() > 1
            || self.bindings.iter().any(|binding| {
                binding
                    .params
                    .as_ref()
                    .is_some_and(|params| params.selector.is_some())
            })
    }
}

pub(super) fn path_in(list: &str, index: usize, field: &str) -> Vec<Step> {
    let spec = FieldPath::Root.field("spec");
    spec.field(list).index(index).field(field).steps()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PatchType {
    JsonPatch,
    ApplyConfiguration,
}

impl PatchType {
    /// Where a mutation of this type has its expression.
    pub(super) fn expression_path(self) -> &'static str {
        match self {
            Self::JsonPatch => "jsonPatch.expression",
            Self::ApplyConfiguration => "applyConfiguration.expression",
        }
    }
}

#[derive(Debug)]
pub(super) struct Mutation {
    pub(super) patch_type: PatchType,
    pub(super) program: Program,
}

#[derive(Debug)]
pub(super) struct Validation {
    pub(super) program: Program,
    pub(super) message: String,
    pub(super) message_program: Option<Program>,
}

#[derive(Clone, Debug)]
pub(super) struct Binding {
    pub(super) object: usize,
    pub(super) name: Str,
    pub(super) policy: Str,
    pub(super) matcher: Matcher,
    pub(super) params: Option<ParamRef>,
    pub(super) denies: bool,
    pub(super) warns: bool,
}

#[derive(Clone, Debug)]
pub(super) struct ParamRef {
    pub(super) name: Str,
    pub(super) namespace: Str,
    pub(super) selector: Option<Selector>,
    pub(super) required: bool,
}
