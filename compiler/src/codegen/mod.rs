//! Checked policies to CEL text that Kubernetes 1.34 accepts.

mod paths;
mod print;
mod scope;
mod terms;
mod tree;

use print::print;
use scope::{Scope, dispatch};
use terms::Generator;
use tree::Cel;

use crate::cel::Type;
use crate::check::{Facts, Form, ResourcePolicy, Root, Term};
use crate::kubernetes::Operation;
use crate::lower;

/// The server takes 64, and one may be needed for finalizers.
const MAX_CONDITIONS: usize = 63;

/// The expressions of one policy object.
pub(crate) struct Expressions<Body> {
    /// Names and expressions.
    pub(crate) conditions: Vec<(String, String)>,
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) body: Body,
}

pub(crate) struct Validation {
    pub(crate) expression: String,
    pub(crate) message: String,
    pub(crate) message_expression: Option<String>,
}

struct Policy<'a> {
    variants: &'a [ResourcePolicy],
    scope: Scope,
    /// For each `when` and `unless`, whether it is a match condition. Those never see the namespace.
    matched: Vec<bool>,
}

fn boolean(cel: Cel) -> Cel {
    if cel.ty == Type::Bool {
        cel
    } else {
        cel.equals(Cel::truth(true))
    }
}

impl<'a> Policy<'a> {
    fn new(variants: &'a [ResourcePolicy]) -> Self {
        let reads_namespace = |index: usize| {
            let mut conditions = variants
                .iter()
                .filter_map(|variant| variant.conditions.get(index));
            conditions.any(|condition| {
                condition.any(&mut |term| matches!(term.form, Form::Root(Root::Namespace, _)))
            })
        };
        let count = variants
            .first()
            .map_or(0, |variant| variant.conditions.len());
        Self {
            variants,
            scope: Scope::new(variants),
            matched: (0..count)
                .map(|index| index < MAX_CONDITIONS && !reads_namespace(index))
                .collect(),
        }
    }

    fn condition(&mut self, term: impl Fn(&ResourcePolicy) -> Term) -> Cel {
        let case = |variant: &ResourcePolicy| {
            (
                variant.resource.clone(),
                Generator::new(&mut self.scope, false).value(&term(variant), &Facts::default()),
            )
        };
        boolean(dispatch(self.variants.iter().map(case).collect()))
    }

    /// `term` is given the conditions that it has to test itself.
    fn body(&mut self, term: impl Fn(&ResourcePolicy, Term) -> Term) -> Cel {
        let case = |variant: &ResourcePolicy| {
            let (matched, rest): (Vec<_>, Vec<_>) = variant
                .conditions
                .iter()
                .zip(&self.matched)
                .partition(|(_, matched)| **matched);
            let [matched, rest] = [matched, rest]
                .map(|conditions| Term::all(conditions.into_iter().map(|(test, _)| test.clone())));
            let facts = Facts::default().given(&matched, true);
            (
                variant.resource.clone(),
                Generator::new(&mut self.scope, true).value(&term(variant, rest), &facts),
            )
        };
        dispatch(self.variants.iter().map(case).collect())
    }

    fn finish<Body>(mut self, extra: Option<(&str, Cel)>, body: Body) -> Expressions<Body> {
        let mut conditions = Vec::new();
        for (index, _) in self
            .matched
            .clone()
            .into_iter()
            .enumerate()
            .filter(|(_, matched)| *matched)
        {
            let cel = self.condition(|variant| {
                variant
                    .conditions
                    .get(index)
                    .cloned()
                    .unwrap_or(Term::truth(true))
            });
            conditions.push((format!("condition-{}", index + 1), cel));
        }
        conditions.extend(extra.map(|(name, cel)| (name.to_owned(), cel)));
        Expressions {
            conditions: conditions
                .into_iter()
                .filter(|(_, cel)| !cel.is(true))
                .map(|(name, cel)| (name, print(&cel)))
                .collect(),
            variables: self
                .scope
                .variables
                .iter()
                .map(|(name, cel)| (name.to_string(), print(cel)))
                .collect(),
            body,
        }
    }
}

pub(crate) fn mutation(variants: &[ResourcePolicy]) -> Expressions<String> {
    let mut policy = Policy::new(variants);
    let patch = policy.body(|variant, applies| {
        Term::choose(
            applies,
            lower::patch(&variant.writes),
            Term::list(Vec::new()),
        )
    });
    // The server refuses a bare `[]`, which has no item type.
    let text = if patch.is_empty_list() {
        "true ? [] : [JSONPatch{}]".to_owned()
    } else {
        print(&patch)
    };
    policy.finish(None, text)
}

pub(crate) fn validations(variants: &[ResourcePolicy]) -> Expressions<Vec<Validation>> {
    let mut policy = Policy::new(variants);
    let mut validations = Vec::new();
    for (index, requirement) in variants
        .iter()
        .take(1)
        .flat_map(|variant| &variant.requirements)
        .enumerate()
    {
        let lowered = |variant: &ResourcePolicy| {
            lower::validation(variant.requirements.get(index).unwrap_or(requirement))
        };
        let test =
            policy.body(|variant, applies| Term::some([applies.not(), lowered(variant).test]));
        let fixed = requirement.message.as_text();
        let computed = fixed
            .is_none()
            .then(|| policy.body(|variant, _| lowered(variant).message));
        validations.push(Validation {
            expression: print(&boolean(test)),
            message: fixed.unwrap_or(&requirement.fallback).trim().to_owned(),
            message_expression: computed.map(|cel| {
                print(&if cel.ty == Type::String {
                    cel
                } else {
                    Cel::call("string", false, vec![cel])
                })
            }),
        });
    }
    let spares = |variant: &ResourcePolicy| {
        variant.spares_finalizers && variant.resource.schema.field("metadata").is_some()
    };
    let is_needed = variants
        .iter()
        .any(|variant| spares(variant) && variant.operations.contains(&Operation::Update));
    let test = |variant: &ResourcePolicy| {
        if spares(variant) {
            lower::changes_only_finalizers().not()
        } else {
            Term::truth(true)
        }
    };
    let finalizers = is_needed.then(|| ("changes-more-than-finalizers", policy.condition(test)));
    policy.finish(finalizers, validations)
}

/// An expression that stands alone and gives an optional, which is empty if the term is absent.
pub(crate) fn probe(term: &Term, variants: &[ResourcePolicy]) -> String {
    print(&Generator::new(&mut Scope::new(variants), false).optional(term, &Facts::default()))
}
