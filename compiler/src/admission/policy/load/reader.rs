//! Reads one object: the checks that all four kinds share, and the wording of a refusal.

use super::Loaded;
use crate::admission::decode::Decoder;
use crate::admission::{Finding, PolicyKind};
use crate::diagnostic::{Code, Help};
use crate::kubernetes::{Complaint, Release, Schema, builtin_schema, names};
use crate::object::{FieldPath, Str, Value};

/// It goes on after a fault with a stand-in, to find the others. Nothing is loaded then.
pub(super) struct PolicyReader {
    /// A position in the objects that are loaded.
    pub(super) index: usize,
    pub(super) kind: PolicyKind,
    pub(super) release: Release,
    pub(super) findings: Vec<Finding>,
}

impl PolicyReader {
    pub(super) fn new(index: usize, kind: PolicyKind, release: Release) -> Self {
        Self {
            index,
            kind,
            release,
            findings: Vec::new(),
        }
    }

    pub(super) fn read(mut self, written: &Value) -> Result<Loaded, Vec<Finding>> {
        let root = FieldPath::Root;
        self.required(written, "apiVersion", &root);
        self.field_in(written, "apiVersion", &PolicyKind::API_VERSIONS, &root);
        let version = if self.kind.is_mutating() {
            "v1beta1"
        } else {
            "v1"
        };
        let id = format!("admissionregistration.{version}.{}", self.kind.name());
        let schema = builtin_schema(&id);
        self.unknown_fields(written, &schema, &root);

        let mut object = written.clone();
        let path = root.field("spec");
        let mut decoder = Decoder::new(Release::NEWEST);
        if let Err(reason) = decoder.typed(&mut object, None, &schema, &root, "") {
            self.findings
                .push(self.finding(Code::PolicyRefused, &path, reason));
            return Err(self.findings);
        }
        let name = self.name(
            object.field("metadata"),
            "name",
            names::dns_subdomain,
            &root.field("metadata"),
        );
        self.static_manifest(&name, written);
        let spec = object.field("spec");
        let loaded = if self.kind.is_binding() {
            let api_version = written.field("apiVersion").text();
            Loaded::Binding(Box::new(self.binding(name, spec, api_version, &path)))
        } else {
            Loaded::Policy(Box::new(self.policy(name, spec, &path)))
        };
        if self.findings.is_empty() {
            Ok(loaded)
        } else {
            Err(self.findings)
        }
    }

    pub(super) fn finding(&self, code: Code, path: &FieldPath<'_>, message: String) -> Finding {
        Finding::new(self.index, path.steps(), code, message)
    }

    pub(super) fn refusal(&self, path: &FieldPath<'_>, reason: &str) -> Finding {
        self.finding(Code::PolicyRefused, path, format!("{path}: {reason}"))
            .help("the API server refuses to create this object")
    }

    pub(super) fn refuse(&mut self, path: &FieldPath<'_>, reason: &str) {
        self.findings.push(self.refusal(path, reason));
    }

    pub(super) fn complain(&mut self, path: &FieldPath<'_>, complaint: &Complaint) {
        self.findings.push(Finding {
            exceeds_limit: complaint.is_too_long(),
            ..self.refusal(path, &complaint.to_string())
        });
    }

    pub(super) fn required<'v>(
        &mut self,
        owner: &'v Value,
        key: &str,
        path: &FieldPath<'_>,
    ) -> &'v Value {
        if owner.field(key).is_zero() {
            self.refuse(&path.field(key), "Required value");
        }
        owner.field(key)
    }

    pub(super) fn one_of(&mut self, value: &Value, allowed: &[&str], path: &FieldPath<'_>) {
        if let Some(text) = value.as_str()
            && !allowed.contains(&text)
        {
            let allowed = allowed.join("\", \"");
            let reason = format!("Unsupported value: {value}: supported values: \"{allowed}\"");
            self.refuse(path, &reason);
        }
    }

    /// Checks a field that takes one of some words, and gives the word. Empty if it is unset.
    pub(super) fn field_in<'v>(
        &mut self,
        owner: &'v Value,
        key: &str,
        allowed: &[&str],
        path: &FieldPath<'_>,
    ) -> &'v str {
        self.one_of(owner.field(key), allowed, &path.field(key));
        owner.field(key).text()
    }

    pub(super) fn name(
        &mut self,
        owner: &Value,
        key: &str,
        syntax: names::Syntax,
        path: &FieldPath<'_>,
    ) -> Str {
        let name = self.required(owner, key, path).text();
        if !name.is_empty()
            && let Some(complaint) = syntax(name).into_iter().next()
        {
            let complaint = complaint.after(&format!("Invalid value: {name:?}: "));
            self.complain(&path.field(key), &complaint);
        }
        name.into()
    }

    /// Reads each item of a list. `read` gives none only for an item that it has refused.
    pub(super) fn each<T>(
        &mut self,
        owner: &Value,
        key: &str,
        path: &FieldPath<'_>,
        mut read: impl FnMut(&mut Self, &Value, &FieldPath<'_>) -> Option<T>,
    ) -> Vec<T> {
        owner
            .field(key)
            .items()
            .iter()
            .enumerate()
            .filter_map(|(index, item)| read(self, item, &path.field(key).index(index)))
            .collect()
    }

    fn unknown_fields(&mut self, value: &Value, schema: &Schema, path: &FieldPath<'_>) {
        for (key, member) in value.entries() {
            if let Some(inner) = schema.member(key) {
                self.unknown_fields(member, inner, &path.key(key));
            } else if let Some(owner) = schema.as_struct() {
                let known = owner.fields().iter().map(|field| field.name.as_str());
                let message = format!("`{}` has no field `{key}`", owner.name());
                self.findings.push(Finding {
                    help: Help::closest(key, known),
                    ..self.finding(Code::UnknownField, &path.key(key), message)
                });
            }
        }
        if let Some(inner) = schema.element() {
            for (index, item) in value.items().iter().enumerate() {
                self.unknown_fields(item, inner, &path.index(index));
            }
        }
    }
}
