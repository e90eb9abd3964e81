//! Compares an offline [`Outcome`] with the server's [`Answer`], and says how they differ.

use std::collections::BTreeSet;
use std::fmt;

use crate::admission::{Denial, Outcome, Stage};
use crate::object::{Secrets, Str, Value, text_diff};

const TOKEN_VOLUME: &str = "kube-api-access-";
const TOKEN_SUFFIX_LENGTH: usize = 5;
const UNPREDICTABLE_METADATA: [&str; 5] = [
    "metadata.managedFields",
    "metadata.resourceVersion",
    "metadata.uid",
    "metadata.creationTimestamp",
    "metadata.generation",
];

/// What the server did with a request.
pub(crate) struct Answer {
    /// After mutation. Null if the request did not get so far.
    pub(crate) object: Value,
    pub(crate) denial: Option<String>,
    pub(crate) warnings: Vec<String>,
}

/// Who refused a request. The server's status is `Invalid` for the first two alike, so only its
/// message tells.
#[derive(PartialEq)]
enum Refuser<'a> {
    Policy { message: &'a str },
    Validation,
    Other,
}

impl<'a> Refuser<'a> {
    fn parse(refusal: &'a str) -> Self {
        match refusal.split_once("denied request: ") {
            Some((_, message)) => Self::Policy { message },
            None if refusal.contains(" is invalid") => Self::Validation,
            None => Self::Other,
        }
    }
}

impl Answer {
    /// Whether the server made that object too, and its validation refused it.
    fn finds_invalid(&self, object: &Value) -> bool {
        self.denial.as_deref().map(Refuser::parse) == Some(Refuser::Validation)
            && comparable(object) == comparable(&self.object)
    }

    /// The server also warns of other things, such as deprecated fields, with the same code.
    fn policy_warnings(&self) -> BTreeSet<&String> {
        self.warnings
            .iter()
            .filter(|warning| warning.starts_with("Validation failed for"))
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DifferenceKind {
    /// The policies or the objects around the request could not be put on the server.
    Setup,
    /// Both give the same object, and a part of the server's validation that admitc lacks
    /// refuses it.
    UnmodelledValidation,
    /// Any other denial of what is admitted offline.
    OnlyServerDenies,
    OnlyOfflineDenies,
    /// Both deny, in other words.
    Message,
    /// Both deny, one before mutation is over and one after.
    Stage,
    Object,
    Warnings,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Difference {
    pub(crate) kind: DifferenceKind,
    text: String,
}

impl Difference {
    pub(crate) fn in_setup(reason: String) -> Self {
        Self::new(DifferenceKind::Setup, reason)
    }

    fn new(kind: DifferenceKind, text: String) -> Self {
        Self { kind, text }
    }

    pub(crate) fn between(outcome: &Outcome, answer: &Answer) -> Option<Self> {
        match (&outcome.denial, &answer.denial) {
            (None, None) => Self::in_results(outcome, answer),
            (None, Some(refusal)) => {
                let kind = if answer.finds_invalid(&outcome.object) {
                    DifferenceKind::UnmodelledValidation
                } else {
                    DifferenceKind::OnlyServerDenies
                };
                let text = format!("offline it is admitted, and the server says: {refusal}");
                Some(Self::new(kind, text))
            }
            (Some(Denial { message, .. }), None) => Some(Self::new(
                DifferenceKind::OnlyOfflineDenies,
                format!("the server admits it, and offline it is denied: {message}"),
            )),
            (Some(denial), Some(refusal)) => Self::in_denials(outcome, denial, answer, refusal),
        }
    }

    fn in_denials(
        outcome: &Outcome,
        denial: &Denial,
        answer: &Answer,
        refusal: &str,
    ) -> Option<Self> {
        let both = format!("- {}\n+ {refusal}", denial.message);
        let finished_mutation = !answer.object.is_null();
        match denial.stage {
            // Of several denials the server reports any one, and the wording of an evaluation
            // error is not modelled.
            Stage::Policy if !outcome.notes.is_empty() || !outcome.failures.is_empty() => None,
            // Validation comes before the validating policies.
            Stage::Policy if answer.finds_invalid(&outcome.object) => {
                Some(Self::new(DifferenceKind::UnmodelledValidation, both))
            }
            Stage::Policy => {
                let message = denial.policy_message();
                let agrees = message.map(|message| Refuser::Policy { message })
                    == Some(Refuser::parse(refusal));
                (!agrees).then(|| Self::new(DifferenceKind::Message, both))
            }
            // A plugin may refuse in either phase.
            Stage::Plugin => None,
            Stage::Validation if finished_mutation => Self::in_results(outcome, answer),
            Stage::Decoding | Stage::Mutation if !finished_mutation => None,
            Stage::Decoding | Stage::Mutation | Stage::Validation => Some(Self::new(
                DifferenceKind::Stage,
                format!("it is denied at another stage\n{both}"),
            )),
        }
    }

    fn in_results(outcome: &Outcome, answer: &Answer) -> Option<Self> {
        let ours = comparable(&outcome.object);
        let theirs = comparable(&answer.object);
        if !answer.object.is_null() && ours != theirs {
            let diff = text_diff(&ours, &theirs);
            let text = format!("- offline, + on the server:\n{diff}");
            return Some(Self::new(DifferenceKind::Object, text));
        }
        if BTreeSet::from_iter(&outcome.warnings) != answer.policy_warnings() {
            let text = format!(
                "offline the warnings are {:?}, and on the server {:?}",
                outcome.warnings, answer.warnings
            );
            return Some(Self::new(DifferenceKind::Warnings, text));
        }
        None
    }

    pub(super) fn without(self, secrets: &Secrets) -> Self {
        Self::new(self.kind, secrets.mask_message(&self.text))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Without what the server draws at random or reads from the clock.
pub(crate) fn comparable(object: &Value) -> Value {
    let mut object = without_token_suffixes(object);
    for path in UNPREDICTABLE_METADATA {
        object.unset(path);
    }
    object
}

/// A policy may have copied the name of the token's volume anywhere, even into a key.
fn without_token_suffixes(value: &Value) -> Value {
    match value {
        Value::String(text) => without_token_suffix(text).into(),
        Value::List(items) => items.iter().map(without_token_suffixes).collect(),
        Value::Map(_) => {
            let entries = value.entries().iter();
            let entries = entries
                .map(|(key, member)| (without_token_suffix(key), without_token_suffixes(member)));
            Value::Map(entries.collect())
        }
        // As JSON has it, which is how the server's object arrived.
        Value::Float(number) => Value::number(*number),
        other => other.clone(),
    }
}

fn without_token_suffix(text: &str) -> Str {
    let mut parts = text.split(TOKEN_VOLUME);
    let mut kept = Vec::from_iter(parts.next());
    kept.extend(parts.map(|part| part.get(TOKEN_SUFFIX_LENGTH..).unwrap_or(part)));
    kept.join(TOKEN_VOLUME).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::object;

    fn kind_of(offline: Value, on_server: Value, denial: Option<&str>) -> Option<DifferenceKind> {
        let mut outcome = Outcome::default();
        outcome.object = offline;
        let answer = Answer {
            object: on_server,
            denial: denial.map(str::to_owned),
            warnings: Vec::new(),
        };
        Difference::between(&outcome, &answer).map(|difference| difference.kind)
    }

    #[test]
    fn only_an_invalid_object_that_both_agree_on_is_unmodelled_validation() {
        let invalid = Some("Pod \"a\" is invalid: spec: Required value");
        let by_policy = Some("policy 'p' with binding 'p' denied request: it is invalid");
        assert_eq!(
            kind_of(1.into(), 1.into(), invalid),
            Some(DifferenceKind::UnmodelledValidation)
        );
        assert_eq!(
            kind_of(1.into(), 2.into(), invalid),
            Some(DifferenceKind::OnlyServerDenies)
        );
        assert_eq!(
            kind_of(1.into(), 1.into(), by_policy),
            Some(DifferenceKind::OnlyServerDenies)
        );
    }

    #[test]
    fn the_suffix_of_the_token_volume_is_no_difference() {
        let offline = object! { "kube-api-access-xxxxx" => "a,kube-api-access-xxxxx,b" };
        let same = object! { "kube-api-access-7k2qz" => "a,kube-api-access-7k2qz,b" };
        let other = object! { "kube-api-access-7k2qz" => "a,kube-api-access-7k2qz,c" };
        assert_eq!(kind_of(offline.clone(), same, None), None);
        assert_eq!(kind_of(offline, other, None), Some(DifferenceKind::Object));
    }
}
