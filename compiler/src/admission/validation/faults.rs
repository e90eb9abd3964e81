//! Collects field errors in the server's wording, after
//! `k8s.io/apimachinery/pkg/util/validation/field`.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::admission::failure::aggregate;
use crate::admission::{Denial, Stage};
use crate::kubernetes::{Complaint, Resource, names};
use crate::object::{FieldPath, Value};

const MAX_SHOWN_CHARS: usize = 200;

#[derive(Default)]
pub(super) struct Faults(Vec<Complaint>);

impl Faults {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn into_result(self, resource: &Resource, object: &Value) -> Result<(), Denial> {
        if self.is_empty() {
            return Ok(());
        }
        let Resource { kind, group, .. } = resource;
        let dot = if group.is_empty() { "" } else { "." };
        let name = object.at("metadata.name").text();
        let subject = format!("{kind}{dot}{group} \"{name}\" is invalid");
        let worded: Vec<String> = self.0.iter().map(Complaint::to_string).collect();
        let long = aggregate(worded.iter().map(String::as_str));
        let short = aggregate(self.0.iter().map(Complaint::short));
        let denial = Denial::new(Stage::Validation, format!("{subject}: {long}"));
        Err(denial.shortened_to(format!("{subject}: {short}")))
    }

    pub(super) fn push(&mut self, path: &FieldPath<'_>, complaint: Complaint) {
        self.0.push(match path {
            FieldPath::Root => complaint.after("<nil>: "),
            _ => complaint.after(&format!("{path}: ")),
        });
    }

    pub(super) fn add(&mut self, path: &FieldPath<'_>, what: impl Display, detail: &str) {
        let separator = if detail.is_empty() { "" } else { ": " };
        self.push(path, Complaint::new(format!("{what}{separator}{detail}")));
    }

    pub(super) fn required(&mut self, path: &FieldPath<'_>, detail: &str) {
        self.add(path, "Required value", detail);
    }

    pub(super) fn forbidden(&mut self, path: &FieldPath<'_>, detail: &str) {
        self.add(path, "Forbidden", detail);
    }

    pub(super) fn duplicate(&mut self, path: &FieldPath<'_>, value: impl Display) {
        self.add(path, format!("Duplicate value: {value}"), "");
    }

    pub(super) fn invalid(&mut self, path: &FieldPath<'_>, value: &Value, detail: &str) {
        self.add(path, invalid_value(value), detail);
    }

    pub(super) fn unsupported<T: Display>(
        &mut self,
        path: &FieldPath<'_>,
        value: &Value,
        allowed: impl IntoIterator<Item = T>,
    ) {
        let allowed: Vec<String> = allowed
            .into_iter()
            .map(|each| format!("\"{}\"", each.to_string().trim_matches('"')))
            .collect();
        let detail = format!("supported values: {}", allowed.join(", "));
        self.add(path, format!("Unsupported value: {value}"), &detail);
    }

    pub(super) fn syntax(&mut self, path: &FieldPath<'_>, text: &str, syntax: names::Syntax) {
        for complaint in syntax(text) {
            let subject = format!("{}: ", invalid_value(&text.into()));
            self.push(path, complaint.after(&subject));
        }
    }

    /// Reports each item whose name is in `seen`, and adds the others' names to it.
    pub(super) fn unique_names<'v>(
        &mut self,
        seen: &mut BTreeSet<&'v str>,
        list: &'v Value,
        path: &FieldPath<'_>,
    ) {
        for (index, item) in list.items().iter().enumerate() {
            let name = item.field("name");
            if !name.is_zero() && !seen.insert(name.text()) {
                self.duplicate(&path.index(index).field("name"), name);
            }
        }
    }
}

fn invalid_value(value: &Value) -> String {
    format!("Invalid value: {:.MAX_SHOWN_CHARS$}", value.to_string())
}
