//! Label selectors.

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
        let equal = |(key, value): &(Str, Value)| Requirement {
            key: key.clone(),
            values: vec![value.text().into()],
            negated: false,
        };
        let mut requirements: Vec<Requirement> = selector
            .field("matchLabels")
            .entries()
            .iter()
            .map(equal)
            .collect();
        for expression in selector.field("matchExpressions").items() {
            let values: Vec<Str> = expression.field("values").texts().map(Str::from).collect();
            let negated = match (expression.field("operator").text(), values.is_empty()) {
                ("In", false) | ("Exists", true) => false,
                ("NotIn", false) | ("DoesNotExist", true) => true,
                ("In" | "NotIn", true) => {
                    return Err(Complaint::new(
                        "`values` must be specified when `operator` is 'In' or 'NotIn'",
                    ));
                }
                ("Exists" | "DoesNotExist", false) => {
                    return Err(Complaint::new(
                        "`values` may not be specified when `operator` is 'Exists' or \
 'DoesNotExist'",
                    ));
                }
                (other, _) => {
                    return Err(Complaint::new(format!(
                        "{other:?} is not a valid selector operator"
                    )));
                }
            };
            requirements.push(Requirement {
                key: expression.field("key").text().into(),
                values,
                negated,
            });
        }
        for Requirement { key, values, .. } in &requirements {
            let checked = [(key, names::qualified_name(key))].into_iter().chain(
                values
                    .iter()
                    .map(|value| (value, names::label_value(value))),
            );
            if let Some((text, fault)) = checked
                .into_iter()
                .find_map(|(text, faults)| Some((text, faults.into_iter().next()?)))
            {
                return Err(fault.after(&format!("Invalid value: {text:?}: ")));
            }
        }
        Ok(Self(requirements))
    }

    pub(crate) fn selects_everything(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn matches(&self, labels: &Value) -> bool {
        self.0
            .iter()
            .all(|requirement| requirement.accepts(labels.get(&requirement.key).map(Value::text)))
    }

    /// Adds labels that satisfy all the selectors, as far as they can be satisfied together.
    pub(crate) fn satisfy(selectors: &[Selector], labels: &mut Value) {
        let all = || selectors.iter().flat_map(|selector| &selector.0);
        for Requirement { key, .. } in all().filter(|requirement| !requirement.negated) {
            let rivals = || all().filter(|other| other.key == *key);
            let mut candidates = rivals()
                .flat_map(|other| &other.values)
                .map(Str::as_str)
                .chain(["a", "other"]);
            let fitting = candidates.find(|value| rivals().all(|other| other.accepts(Some(value))));
            *labels.entry(key) = fitting.unwrap_or("a").into();
        }
    }
}

impl Requirement {
    fn accepts(&self, label: Option<&str>) -> bool {
        let is_listed =
            |label: &str| self.values.is_empty() || self.values.iter().any(|value| value == label);
        label.is_some_and(is_listed) != self.negated
    }
}
