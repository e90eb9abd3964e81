//! A plan to CEL text that the oldest supported release accepts, and that all run alike.
//!
//! Each resource of a policy gets its own CEL tree, without the tests that are known to hold at
//! each point. Resources whose trees are equal share one, and the others are told apart by a test.

mod comparisons;
mod dispatch;
mod expressions;
mod loops;
mod patch;
mod patch_values;
mod paths;
mod print;
mod reflected;
mod scope;
mod sent_bytes;
mod tree;

use std::collections::BTreeSet;

use crate::cel::Type;
use crate::diagnostic::InternalError;
use crate::ir::{CallStyle, Expr, Facts, Function};
use crate::lower::{
    ConditionId, Message, Patch, ResourcePlan, Validation, ValidationId, Validations,
};
use crate::object::Str;
use dispatch::dispatch;
use expressions::Generator;
use print::print;
pub(crate) use scope::RequestShape;
use scope::{PolicyVariables, Scope};
use tree::Cel;

/// The server takes no longer a `valueExpression`.
const MAX_AUDIT_BYTES: usize = 5 * 1024;

type Generated<T = Cel> = Result<T, OutputError>;

/// Why an approved policy gives no output.
#[derive(Debug)]
pub(crate) enum OutputError {
    /// The server would not take so much CEL, for this reason.
    TooLarge(String),
    Internal(InternalError),
}

impl From<InternalError> for OutputError {
    fn from(fault: InternalError) -> Self {
        Self::Internal(fault)
    }
}

/// The expressions of one policy object.
pub(crate) struct PolicyCel<Body> {
    pub(crate) conditions: Vec<NamedCel>,
    pub(crate) variables: Vec<NamedCel>,
    pub(crate) body: Body,
}

pub(crate) struct NamedCel {
    pub(crate) name: String,
    pub(crate) expression: String,
}

pub(crate) struct ValidationsCel {
    pub(crate) checks: Vec<ValidationCel>,
    /// Named by their keys.
    pub(crate) audits: Vec<NamedCel>,
}

pub(crate) struct ValidationCel {
    pub(crate) expression: String,
    pub(crate) message: String,
    pub(crate) message_expression: Option<String>,
}

/// `plans` must not be empty.
pub(crate) fn mutation(plans: &[ResourcePlan<Patch>]) -> Generated<PolicyCel<String>> {
    let mut policy = PolicyGenerator::new(plans);
    let cases = plans.iter().map(|plan| (plan, &plan.body));
    let patch = policy.body(cases, |generator, patch, facts| {
        generator.patch(patch, facts)
    })?;
    // The server refuses a bare `[]`, which has no item type.
    let text = if patch.is_empty_list() {
        "true ? [] : [JSONPatch{}]".to_owned()
    } else {
        print(&patch)
    };
    policy.finish(text)
}

/// `plans` must not be empty.
pub(crate) fn validations(
    plans: &[ResourcePlan<Validations>],
) -> Generated<PolicyCel<ValidationsCel>> {
    let mut policy = PolicyGenerator::new(plans);
    let checks = Validations::ids(plans)
        .into_iter()
        .map(|id| policy.validation(id))
        .collect::<Generated<_>>()?;
    let keys: BTreeSet<&Str> = plans
        .iter()
        .flat_map(|plan| plan.body.audits.keys())
        .collect();
    let audits = keys
        .into_iter()
        .map(|key| policy.audit(key))
        .collect::<Generated<_>>()?;
    policy.finish(ValidationsCel { checks, audits })
}

/// An expression that stands alone and gives an optional, which is empty if `expr` is absent.
pub(crate) fn probe(expr: &Expr, shape: &RequestShape) -> Generated<String> {
    let mut scope = Scope::new(shape.clone());
    let mut generator = Generator::new(&mut scope, PolicyVariables::OutOfReach);
    Ok(print(&generator.optional(expr, &Facts::default())?))
}

/// The server wants a bool, and refuses a `dyn`.
fn boolean(cel: Cel) -> Cel {
    if cel.ty == Type::Bool {
        cel
    } else {
        cel.equals(Cel::truth(true))
    }
}

/// The server wants a string, and refuses a `dyn`.
fn string(cel: Cel) -> Cel {
    if cel.ty == Type::String {
        cel
    } else {
        Cel::call(Function::STRING, CallStyle::Function, vec![cel])
    }
}

/// A condition that the author did not write starts with its reason.
fn named_condition(id: &ConditionId, cel: &Cel) -> NamedCel {
    let (name, reason) = match id {
        ConditionId::Clause { name, .. } => (name.as_str(), ""),
        ConditionId::ChangesMoreThanFinalizers => (
            "changes-more-than-finalizers",
            "// An update of the finalizers alone must pass, or the object could not be deleted.\n",
        ),
        ConditionId::IsNoStepOfDeletion => (
            "is-no-step-of-a-deletion",
            "// A deletion waits for the garbage collector, and for each finalizer to go.\n",
        ),
    };
    NamedCel {
        name: name.to_owned(),
        expression: format!("{reason}{}", print(cel)),
    }
}

struct PolicyGenerator<'p, Body> {
    plans: &'p [ResourcePlan<Body>],
    scope: Scope,
}

impl<'p, Body> PolicyGenerator<'p, Body> {
    fn new(plans: &'p [ResourcePlan<Body>]) -> Self {
        let requests = plans
            .iter()
            .map(|plan| (&plan.target.resource, plan.target.operations.as_slice()));
        Self {
            plans,
            scope: Scope::new(RequestShape::of(requests)),
        }
    }

    /// One expression for the resources of all the cases, which runs after the match conditions.
    fn body<Case>(
        &mut self,
        cases: impl IntoIterator<Item = (&'p ResourcePlan<Body>, Case)>,
        generate: impl Fn(&mut Generator<'_>, Case, &Facts) -> Generated,
    ) -> Generated {
        let mut generated = Vec::new();
        for (plan, case) in cases {
            self.scope.start_expression(&plan.target.resource);
            let facts = Facts::default().given(&Expr::all(plan.match_conditions.values().cloned()));
            let mut generator = Generator::new(&mut self.scope, PolicyVariables::InReach);
            generated.push((
                plan.target.resource.clone(),
                generate(&mut generator, case, &facts)?,
            ));
        }
        dispatch(generated)
    }

    fn condition(&mut self, id: &ConditionId) -> Generated {
        let mut generated = Vec::new();
        for plan in self.plans {
            self.scope.start_expression(&plan.target.resource);
            let mut generator = Generator::new(&mut self.scope, PolicyVariables::OutOfReach);
            let cel = generator.test_or_true(plan.match_conditions.get(id), &Facts::default())?;
            generated.push((plan.target.resource.clone(), cel));
        }
        dispatch(generated).map(boolean)
    }

    fn finish<Text>(mut self, body: Text) -> Generated<PolicyCel<Text>> {
        let ids: BTreeSet<&ConditionId> = self
            .plans
            .iter()
            .flat_map(|plan| plan.match_conditions.keys())
            .collect();
        let mut conditions = Vec::new();
        for id in ids {
            let cel = self.condition(id)?;
            if !cel.is_true() {
                conditions.push(named_condition(id, &cel));
            }
        }
        let variables = self.scope.variables().map(|(name, cel)| NamedCel {
            name: name.to_owned(),
            expression: print(cel),
        });
        Ok(PolicyCel {
            conditions,
            variables: variables.collect(),
            body,
        })
    }
}

impl<'p> PolicyGenerator<'p, Validations> {
    /// A resource that has no validation with this id passes it.
    fn validation(&mut self, id: ValidationId) -> Generated<ValidationCel> {
        let tests = self
            .plans
            .iter()
            .map(|plan| (plan, plan.body.checks.get(&id).map(|own| &own.test)));
        let test = self.body(tests, |generator, test, facts| {
            generator.test_or_true(test, facts)
        })?;
        let cases: Vec<_> = self
            .plans
            .iter()
            .filter_map(|plan| Some((plan, plan.body.checks.get(&id)?)))
            .collect();
        let (_, first) = cases
            .first()
            .ok_or_else(|| InternalError::new("a validation is for no resource"))?;
        let (message, message_expression) = match &first.message {
            Message::Fixed(text) if cases.iter().all(|(_, other)| says(other, text)) => {
                (text, None)
            }
            _ => (&first.fallback, Some(print(&self.message(&cases)?))),
        };
        Ok(ValidationCel {
            expression: print(&boolean(test)),
            message: message.trim().to_owned(),
            message_expression,
        })
    }

    fn message(&mut self, cases: &[(&'p ResourcePlan<Validations>, &Validation)]) -> Generated {
        let cel = self.body(
            cases.iter().copied(),
            |generator, validation, facts| match &validation.message {
                Message::Fixed(text) => Ok(Cel::text(text)),
                Message::Computed(message) => generator.value(message, facts),
            },
        )?;
        Ok(string(cel))
    }

    /// The server records nothing for an empty text.
    fn audit(&mut self, key: &Str) -> Generated<NamedCel> {
        let plans = self.plans.iter();
        let cases = plans.map(|plan| (plan, plan.body.audits.get(key)));
        let cel = self.body(cases, |generator, value, facts| match value {
            Some(value) => generator.value(value, facts),
            None => Ok(Cel::text("")),
        })?;
        let mut expression = print(&string(cel.clone()));
        if expression.len() > MAX_AUDIT_BYTES {
            expression = print(&string(self.scope.variable("audited", cel)));
        }
        Ok(NamedCel {
            name: key.to_string(),
            expression,
        })
    }
}

fn says(validation: &Validation, text: &str) -> bool {
    matches!(&validation.message, Message::Fixed(own) if own == text)
}
