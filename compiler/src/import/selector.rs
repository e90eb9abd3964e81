//! A `LabelSelector` of the input, as the string that `select` takes or as a test.

use std::fmt;

use super::Refusal;
use super::draft::has_wildcard;
use super::typed::{Typed, plain_text};
use crate::object::Value;
use crate::syntax::{BinaryOp, Expr};

pub(super) struct SourceSelector {
    /// `matchLabels`.
    labels: Value,
    requirements: Vec<LabelRequirement>,
}

/// One of `matchExpressions`.
struct LabelRequirement {
    key: String,
    operator: LabelOperator,
}

enum LabelOperator {
    In(Value),
    NotIn(Value),
    Exists,
    DoesNotExist,
}

impl SourceSelector {
    pub(super) fn read(selector: &Value) -> Result<Self, Refusal> {
        let requirements = selector.field("matchExpressions").items().iter();
        Ok(Self {
            labels: selector.field("matchLabels").clone(),
            requirements: requirements
                .map(LabelRequirement::read)
                .collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn of_namespaces(names: &[&str]) -> Self {
        Self {
            labels: Value::Null,
            requirements: vec![LabelRequirement {
                key: "kubernetes.io/metadata.name".to_owned(),
                operator: LabelOperator::In(names.iter().copied().collect()),
            }],
        }
    }

    /// Whether it needs more than the server's selectors can do. A value of just `*` does not: it
    /// asks only that the label exists.
    pub(super) fn has_wildcards(&self) -> bool {
        let in_labels = self.labels.entries().iter().any(|(key, value)| {
            has_wildcard(key) || (value.text() != "*" && has_wildcard(value.text()))
        });
        in_labels
            || self
                .requirements
                .iter()
                .any(LabelRequirement::has_wildcards)
    }

    /// In kubectl's syntax. None if it selects everything.
    pub(super) fn literal(&self) -> Option<Expr> {
        let mut parts = Vec::new();
        for (key, value) in self.labels.entries() {
            parts.push(match value.text() {
                "*" => key.to_string(),
                _ => format!("{key}={}", plain_text(value)),
            });
        }
        parts.extend(self.requirements.iter().map(LabelRequirement::to_string));
        (!parts.is_empty()).then(|| Expr::text(&parts.join(", ")))
    }

    /// Whether it selects what has these labels.
    pub(super) fn test(&self, labels: &Typed) -> Typed {
        let entries = labels.has_entries(&self.labels);
        let requirements = self.requirements.iter().map(|each| each.test(labels));
        Typed::all([entries].into_iter().chain(requirements))
    }
}

impl LabelRequirement {
    fn read(requirement: &Value) -> Result<Self, Refusal> {
        let values = requirement.field("values").clone();
        let operator = match requirement.field("operator").text() {
            "In" => LabelOperator::In(values),
            "NotIn" => LabelOperator::NotIn(values),
            "Exists" => LabelOperator::Exists,
            "DoesNotExist" => LabelOperator::DoesNotExist,
            other => return Err(format!("`{other}` is not an operator of a label selector")),
        };
        let key = requirement.field("key").text().to_owned();
        Ok(Self { key, operator })
    }

    fn has_wildcards(&self) -> bool {
        let in_values = match &self.operator {
            LabelOperator::In(values) | LabelOperator::NotIn(values) => {
                values.texts().any(has_wildcard)
            }
            LabelOperator::Exists | LabelOperator::DoesNotExist => false,
        };
        in_values || has_wildcard(&self.key)
    }

    fn test(&self, labels: &Typed) -> Typed {
        let label = labels.member(&self.key);
        match &self.operator {
            LabelOperator::In(values) => label.compare(BinaryOp::In, &Typed::of(values)),
            LabelOperator::NotIn(values) => label.compare(BinaryOp::In, &Typed::of(values)).not(),
            LabelOperator::Exists => label.has(),
            LabelOperator::DoesNotExist => label.has().not(),
        }
    }
}

impl fmt::Display for LabelRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match &self.operator {
            LabelOperator::In(values) => write!(f, "{key} in ({})", listed(values)),
            LabelOperator::NotIn(values) => write!(f, "{key} notin ({})", listed(values)),
            LabelOperator::Exists => write!(f, "{key}"),
            LabelOperator::DoesNotExist => write!(f, "!{key}"),
        }
    }
}

fn listed(values: &Value) -> String {
    let values: Vec<String> = values.items().iter().map(plain_text).collect();
    values.join(", ")
}
