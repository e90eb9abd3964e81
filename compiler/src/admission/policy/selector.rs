//! Label selectors: read from an object, and tested against labels.

use crate::kubernetes::{Complaint, names};
use crate::object::{Str, Value};

#[derive(Clone, Debug)]
struct Requirement {
    key: Str,
    /// Empty to ask only whether the label exists.
    values: Vec<Str>,
    negated: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Selector(Vec<Requirement>);

impl Selector {
    /// Reads a `LabelSelector`. Null selects everything.
    pub(crate) fn new(selector: &Value) -> Result<Self, Complaint> {
        let mut requirements = Vec::new();
        for (key, value) in selector.field("matchLabels").entries() {
            requirements.push(Requirement {
                key: key.clone(),
                values: vec![value.text().into()],
                negated: false,
            });
        }
        for expression in selector.field("matchExpressions").items() {
            requirements.push(Requirement::read(expression)?);
        }
        for Requirement { key, values, .. } in &requirements {
            check(key, names::qualified_name)?;
            for value in values {
                check(value, names::label_value)?;
            }
        }
        Ok(Self(requirements))
    }

    pub(crate) fn selects_everything(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.key.as_str())
    }

    pub(crate) fn matches(&self, labels: &Value) -> bool {
        self.0
            .iter()
            .all(|requirement| requirement.accepts(labels.get(&requirement.key).map(Value::text)))
    }

    /// Adds labels that satisfy all the selectors, as far as they can be satisfied together.
    pub(crate) fn satisfy(selectors: &[Selector], labels: &mut Value) {
        let all = selectors.iter().flat_map(|selector| &selector.0);
        for Requirement { key, .. } in all.clone().filter(|requirement| !requirement.negated) {
            let on_key = all.clone().filter(|other| other.key == *key);
            let listed = on_key.clone().flat_map(|other| &other.values);
            let fitting = listed
                .map(Str::as_str)
                .chain(["a", "other"])
                .find(|value| on_key.clone().all(|other| other.accepts(Some(value))));
            *labels.entry(key) = fitting.unwrap_or("a").into();
        }
    }
}

fn check(text: &str, syntax: names::Syntax) -> Result<(), Complaint> {
    match syntax(text).into_iter().next() {
        Some(complaint) => Err(complaint.after(&format!("Invalid value: {text:?}: "))),
        None => Ok(()),
    }
}

impl Requirement {
    fn read(expression: &Value) -> Result<Self, Complaint> {
        let values: Vec<Str> = expression.field("values").texts().map(Str::from).collect();
        let operator = expression.field("operator").text();
        let fault = match operator {
            "In" | "NotIn" => values
                .is_empty()
                .then_some("`values` must be specified when `operator` is 'In' or 'NotIn'"),
            "Exists" | "DoesNotExist" => (!values.is_empty()).then_some(
                "`values` may not be specified when `operator` is 'Exists' or 'DoesNotExist'",
            ),
            _ => {
                let fault = format!("{operator:?} is not a valid selector operator");
                return Err(Complaint::new(fault));
            }
        };
        if let Some(fault) = fault {
            return Err(Complaint::new(fault));
        }
        Ok(Self {
            key: expression.field("key").text().into(),
            values,
            negated: matches!(operator, "NotIn" | "DoesNotExist"),
        })
    }

    fn accepts(&self, label: Option<&str>) -> bool {
        let is_listed = label.is_some_and(|label| {
            self.values.is_empty() || self.values.iter().any(|value| value == label)
        });
        is_listed != self.negated
    }
}
