//! One expression of a policy, and what it read of a request: all that there is to say about a
//! policy that has no other source.

use super::inputs::attributes;
use super::policy::{Policy, path_in};
use super::{Cluster, Outcome, Request, Visit};
use crate::cel::{Access, Global, Program, Segment};
use crate::object::{Step, Value, is_secret};

/// More would hide what matters.
const MAX_VALUES: usize = 8;

/// Which of a policy's expressions is meant.
#[derive(Clone, Copy)]
pub(crate) enum Position<'a> {
    Condition { name: &'a str },
    Validation(usize),
    Mutation(usize),
}

pub(crate) struct Evidence {
    /// Where the policy object has the expression.
    pub(crate) path: Vec<Step>,
    pub(crate) expression: String,
    pub(crate) values: Vec<ReadValue>,
}

pub(crate) struct ReadValue {
    /// As CEL would name it.
    pub(crate) place: String,
    /// Null if it is absent.
    pub(crate) value: Value,
    pub(crate) is_of_secret: bool,
}

impl Policy {
    fn expression_at(&self, position: Position<'_>) -> Option<(Vec<Step>, &Program)> {
        Some(match position {
            Position::Condition { name } => {
                let mut all = self.conditions.iter().enumerate();
                let (index, (_, program)) = all.find(|(_, (own, _))| own == name)?;
                (path_in("matchConditions", index, "expression"), program)
            }
            Position::Validation(index) => (
                path_in("validations", index, "expression"),
                &self.validations.get(index)?.program,
            ),
            Position::Mutation(index) => {
                let mutation = self.mutations.get(index)?;
                let field = mutation.patch_type.expression_path();
                (path_in("mutations", index, field), &mutation.program)
            }
        })
    }
}

impl Cluster<'_> {
    /// None if the visited policy has no such expression.
    pub(crate) fn evidence(
        &self,
        request: &Request,
        visit: &Visit,
        position: Position<'_>,
    ) -> Option<Evidence> {
        let mut policies = self.policies.all();
        let policy = policies
            .find(|each| each.name == visit.policy && each.mutations.is_empty() != visit.mutates)?;
        let (path, program) = policy.expression_at(position)?;
        let call = request.decode(self, &mut Outcome::default()).ok()?;
        let sent = attributes(&call, &call.name);
        let accesses = program.accesses(&policy.variables);
        let mut values = Vec::new();
        for access in &accesses {
            let (name, root) = match access.root {
                Global::Object => ("object", &visit.object),
                Global::OldObject => ("oldObject", &call.old),
                Global::Params => ("params", &visit.params),
                Global::Request => ("request", &sent),
                Global::Namespace => ("namespaceObject", call.namespace_object()),
                Global::Authorizer | Global::RequestResource => continue,
            };
            if !accesses.iter().any(|other| goes_past(other, access)) {
                let mut reading = Reading {
                    values: &mut values,
                    is_of_secret: is_secret(root) && may_hold_data(&access.path),
                };
                reading.follow(name.to_owned(), root, &access.path);
            }
        }
        Some(Evidence {
            path,
            expression: program.source.clone(),
            values,
        })
    }
}

fn key_of(segment: &Segment) -> Option<&str> {
    match segment {
        Segment::Key(key, _) => Some(key),
        Segment::Any => None,
    }
}

/// Whether it reads something inside what `other` does, which then says more.
fn goes_past(access: &Access, other: &Access) -> bool {
    let mut pairs = access.path.iter().zip(&other.path);
    access.root == other.root
        && access.path.len() > other.path.len()
        && pairs.all(|(own, theirs)| key_of(own) == key_of(theirs))
}

/// kubectl keeps a copy of a Secret in an annotation.
fn may_hold_data(path: &[Segment]) -> bool {
    let keys: Vec<Option<&str>> = path.iter().map(key_of).collect();
    !matches!(
        keys.as_slice(),
        [Some("type" | "kind" | "immutable"), ..]
            | [Some("metadata"), Some("name" | "namespace" | "labels"), ..]
    )
}

struct Reading<'a> {
    values: &'a mut Vec<ReadValue>,
    is_of_secret: bool,
}

impl Reading<'_> {
    fn follow(&mut self, place: String, value: &Value, path: &[Segment]) {
        if self.values.len() >= MAX_VALUES {
            return;
        }
        match path.split_first() {
            Some((Segment::Key(key, _), rest)) => {
                self.follow(member(&place, key), value.field(key), rest);
            }
            Some((Segment::Any, rest)) if !value.is_zero() => {
                for (index, item) in value.items().iter().enumerate() {
                    self.follow(format!("{place}[{index}]"), item, rest);
                }
                for (key, entry) in value.entries() {
                    self.follow(member(&place, key), entry, rest);
                }
            }
            _ if self.values.iter().any(|known| known.place == place) => {}
            _ => self.values.push(ReadValue {
                place,
                value: value.clone(),
                is_of_secret: self.is_of_secret,
            }),
        }
    }
}

fn member(owner: &str, key: &str) -> String {
    if !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        format!("{owner}.{key}")
    } else {
        format!("{owner}[{}]", Value::from(key))
    }
}
