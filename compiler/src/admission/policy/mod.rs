//! Admission policies and their bindings, compiled and ready to run.

mod load;
mod matching;
mod selection;
mod selector;

use std::sync::{Arc, OnceLock};

pub(super) use matching::{Matcher, Rule};
pub(super) use selection::{Objection, Selected, Selection};
pub(crate) use selector::Selector;

use crate::cel::{Access, Global, Program, Variable};
use crate::diagnostic::{Code, Help};
use crate::kubernetes::Release;
use crate::object::{Step, Str, Value};

/// Something wrong in a policy object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    /// A position in the objects that were loaded.
    pub(crate) object: usize,
    pub(crate) path: Vec<Step>,
    /// A byte offset into the expression at `path`.
    pub(crate) offset: Option<usize>,
    pub(crate) code: Code,
    pub(crate) message: String,
    pub(crate) help: Option<Help>,
    /// Whether the fault is that something is too large, too long or too deeply nested.
    pub(crate) exceeds_limit: bool,
}

pub(crate) fn is_policy_object(object: &Value) -> bool {
    let kind = object.field("kind").text();
    matches!(
        kind.strip_suffix("Binding").unwrap_or(kind),
        "MutatingAdmissionPolicy" | "ValidatingAdmissionPolicy"
    )
}

/// Sorted by name, which is the order that they run in here.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policies {
    pub(super) mutating: Vec<Arc<Policy>>,
    pub(super) validating: Vec<Arc<Policy>>,
    /// Bindings whose policy is not among the objects.
    pub(super) orphans: Vec<Binding>,
}

impl Policies {
    /// Fails with everything that the server would refuse. Objects of other kinds are passed over.
    pub(crate) fn load(objects: &[Value], version: Release) -> Result<Self, Vec<Finding>> {
        load::load(objects, version)
    }

    /// The policies of all the sets, as if they had been loaded together.
    pub(crate) fn union<'a>(sets: impl IntoIterator<Item = &'a Policies>) -> Self {
        let mut all = Self::default();
        for set in sets {
            all.mutating.extend_from_slice(&set.mutating);
            all.validating.extend_from_slice(&set.validating);
        }
        all.mutating.sort_by(|a, b| a.name.cmp(&b.name));
        all.validating.sort_by(|a, b| a.name.cmp(&b.name));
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

    pub(crate) fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    /// Whether some policy's rules name the resource, for any operation.
    pub(crate) fn cover(&self, resource: &crate::kubernetes::Resource) -> bool {
        self.all()
            .flat_map(|policy| &policy.matcher.rules)
            .any(|rule| rule.covers(resource))
    }
}

#[derive(Debug)]
pub(super) struct Policy {
    pub(super) object: usize,
    pub(super) name: Str,
    pub(super) matcher: Matcher,
    /// `apiVersion` and `kind`.
    pub(super) param_kind: Option<(Str, Str)>,
    pub(super) fails_closed: bool,
    pub(super) reinvoked: bool,
    pub(super) conditions: Vec<(Str, Program)>,
    pub(super) variables: Vec<Variable>,
    pub(super) mutations: Vec<Mutation>,
    pub(super) validations: Vec<Validation>,
    pub(super) audit_annotations: Vec<Program>,
    pub(super) bindings: Vec<Binding>,
    object_reads: OnceLock<Vec<Access>>,
}

impl Policy {
    /// Every expression, with its path in the policy object.
    pub(super) fn programs(&self) -> Vec<(Vec<Step>, &Program)> {
        fn at<'p>(
            list: &str,
            index: usize,
            rest: &str,
            program: &'p Program,
        ) -> (Vec<Step>, &'p Program) {
            (
                ["spec".into(), list.into(), index.into()]
                    .into_iter()
                    .chain(rest.split('.').map(Step::from))
                    .collect(),
                program,
            )
        }
        let mut all = Vec::new();
        all.extend(
            self.conditions
                .iter()
                .enumerate()
                .map(|(index, (_, program))| at("matchConditions", index, "expression", program)),
        );
        all.extend(
            self.variables
                .iter()
                .enumerate()
                .map(|(index, variable)| at("variables", index, "expression", &variable.program)),
        );
        all.extend(
            self.audit_annotations
                .iter()
                .enumerate()
                .map(|(index, program)| at("auditAnnotations", index, "valueExpression", program)),
        );
        for (index, mutation) in self.mutations.iter().enumerate() {
            let field = if mutation.patch_type == PatchType::JsonPatch {
                "jsonPatch.expression"
            } else {
                "applyConfiguration.expression"
            };
            all.push(at("mutations", index, field, &mutation.program));
        }
        for (index, validation) in self.validations.iter().enumerate() {
            all.push(at("validations", index, "expression", &validation.program));
            all.extend(
                validation
                    .message_program
                    .iter()
                    .map(|program| at("validations", index, "messageExpression", program)),
            );
        }
        all
    }

    pub(super) fn object_reads(&self) -> &[Access] {
        self.object_reads.get_or_init(|| {
            let reads = self
                .programs()
                .into_iter()
                .flat_map(|(_, program)| program.accesses(&self.variables));
            let mut distinct: Vec<Access> = Vec::new();
            for read in reads.filter(|read| read.root == Global::Object) {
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PatchType {
    JsonPatch,
    ApplyConfiguration,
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
