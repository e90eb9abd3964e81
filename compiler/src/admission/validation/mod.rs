//! The part of the server's validation that policies most often trip. It runs on the object after mutation.
//!
//! It is a subset on purpose: an object refused here is refused by the server, but not the other way round.

mod custom;
mod formats;
mod kinds;
mod pods;
mod updates;

use std::collections::BTreeSet;
use std::fmt::Display;

use super::failure::aggregate;
use super::request::Call;
use super::{Denial, Selector, Stage};
use crate::kubernetes::{Complaint, Field, Operation, Resource, Schema, names};
use crate::object::{FieldPath, Value};

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
const MAX_SHOWN_CHARS: usize = 200;

pub(super) fn validate(
    call: &Call<'_>,
    object: &Value,
    notes: &mut Vec<String>,
) -> Result<(), Denial> {
    let (resource, root, mut faults) = (&call.resource, FieldPath::Root, Faults::default());
    let is_stored = resource.subresource.is_empty() || call.operation == Operation::Update;
    if !matches!(call.operation, Operation::Create | Operation::Update)
        || !is_stored
        || resource.holds("core.v1.Binding")
    {
        return Ok(());
    }
    faults.metadata(object.field("metadata"), resource, &root.field("metadata"));
    if resource.is_builtin() && resource.subresource != "status" {
        faults.by_schema(object, &resource.schema, &root);
        kinds::validate(&mut faults, resource, object);
        if call.operation == Operation::Update {
            updates::validate(&mut faults, resource, object, &call.old);
        }
    } else if let Some(openapi) = &resource.openapi {
        custom::Validator {
            faults: &mut faults,
            notes,
            version: call.cluster.catalog.release,
        }
        .root(object, &call.old, openapi);
    }
    if call.operation == Operation::Update
        && object.at("metadata.name") != call.old.at("metadata.name")
    {
        faults.invalid(
            &root.field("metadata.name"),
            object.at("metadata.name"),
            "field is immutable",
        );
    }
    if faults.0.is_empty() {
        return Ok(());
    }
    let group = if resource.group.is_empty() {
        String::new()
    } else {
        format!(".{}", resource.group)
    };
    let name = object.at("metadata.name").text();
    let subject = format!("{}{group} \"{name}\" is invalid", resource.kind);
    let worded: Vec<String> = faults.0.iter().map(Complaint::to_string).collect();
    let long = aggregate(worded.iter().map(String::as_str));
    let short = aggregate(faults.0.iter().map(Complaint::short));
    Err(Denial::new(Stage::Validation, format!("{subject}: {long}"))
        .shortened_to(format!("{subject}: {short}")))
}

fn invalid_value(value: &Value) -> String {
    format!("Invalid value: {:.MAX_SHOWN_CHARS$}", value.to_string())
}

/// Field errors in the server's wording.
#[derive(Default)]
struct Faults(Vec<Complaint>);

impl Faults {
    fn push(&mut self, path: &FieldPath<'_>, complaint: Complaint) {
        self.0.push(match path {
            FieldPath::Root => complaint.after("<nil>: "),
            _ => complaint.after(&format!("{path}: ")),
        });
    }

    fn add(&mut self, path: &FieldPath<'_>, what: impl Display, detail: &str) {
        let separator = if detail.is_empty() { "" } else { ": " };
        self.push(path, Complaint::new(format!("{what}{separator}{detail}")));
    }

    fn required(&mut self, path: &FieldPath<'_>, detail: &str) {
        self.add(path, "Required value", detail);
    }

    fn forbidden(&mut self, path: &FieldPath<'_>, detail: &str) {
        self.add(path, "Forbidden", detail);
    }

    fn invalid(&mut self, path: &FieldPath<'_>, value: &Value, detail: &str) {
        self.add(path, invalid_value(value), detail);
    }

    fn unsupported<T: Display>(
        &mut self,
        path: &FieldPath<'_>,
        value: &Value,
        allowed: impl IntoIterator<Item = T>,
    ) {
        let allowed: Vec<String> = allowed
            .into_iter()
            .map(|each| format!("\"{}\"", each.to_string().trim_matches('"')))
            .collect();
        self.add(
            path,
            format!("Unsupported value: {value}"),
            &format!("supported values: {}", allowed.join(", ")),
        );
    }

    fn syntax(&mut self, path: &FieldPath<'_>, text: &str, syntax: names::Syntax) {
        for complaint in syntax(text) {
            let subject = format!("{}: ", invalid_value(&text.into()));
            self.push(path, complaint.after(&subject));
        }
    }

    /// Reports each item whose `key` an earlier one has.
    fn unique<'v>(
        &mut self,
        seen: &mut BTreeSet<&'v str>,
        list: &'v Value,
        key: &str,
        path: &FieldPath<'_>,
    ) {
        for (index, item) in list.items().iter().enumerate() {
            let value = item.field(key);
            if !value.is_zero() && !seen.insert(value.text()) {
                self.add(
                    &path.index(index).field(key),
                    format!("Duplicate value: {value}"),
                    "",
                );
            }
        }
    }

    fn labels(&mut self, labels: &Value, path: &FieldPath<'_>) {
        for (key, value) in labels.entries() {
            self.syntax(path, key, names::qualified_name);
            self.syntax(path, value.text(), names::label_value);
        }
    }

    fn annotations(&mut self, annotations: &Value, path: &FieldPath<'_>) {
        annotations
            .entries()
            .iter()
            .for_each(|(key, _)| self.syntax(path, key, names::annotation_key));
        if annotations
            .entries()
            .iter()
            .map(|(key, value)| key.len() + value.text().len())
            .sum::<usize>()
            > MAX_ANNOTATION_BYTES
        {
            self.add(
                path,
                "Too long",
                &format!("may not be more than {MAX_ANNOTATION_BYTES} bytes"),
            );
        }
    }

    fn metadata(&mut self, metadata: &Value, resource: &Resource, path: &FieldPath<'_>) {
        let syntax: Option<names::Syntax> = match resource.struct_id() {
            "core.v1.Namespace" | "apps.v1.StatefulSet" => Some(names::dns_label),
            "core.v1.Service" => Some(names::dns_1035_label),
            "core.v1.Event"
            | "storage.v1.CSIDriver"
            | "networking.v1.IPAddress"
            | "policy.v1.PodDisruptionBudget" => None,
            id if ["rbac.", "certificates.", "apiregistration."]
                .iter()
                .any(|group| id.starts_with(group)) =>
            {
                None
            }
            _ => Some(names::dns_subdomain),
        };
        match (metadata.field("name").text(), syntax) {
            _ if resource.is_exempt_from_policies() => {}
            ("", _) => self.required(&path.field("name"), "name or generateName is required"),
            (name, Some(syntax)) => self.syntax(&path.field("name"), name, syntax),
            _ => {}
        }
        self.labels(metadata.field("labels"), &path.field("labels"));
        self.annotations(metadata.field("annotations"), &path.field("annotations"));
        for (index, finalizer) in metadata.field("finalizers").texts().enumerate() {
            self.syntax(&path.field("finalizers"), finalizer, names::qualified_name);
            let is_standard = finalizer.contains('/')
                || matches!(finalizer, "kubernetes" | "orphan" | "foregroundDeletion");
            if !is_standard && resource.is_builtin() && resource.group.is_empty() {
                let detail = "name is neither a standard finalizer name nor is it fully qualified";
                self.invalid(
                    &path.field("finalizers").index(index),
                    &finalizer.into(),
                    detail,
                );
            }
        }
        let (owners, path) = (
            metadata.field("ownerReferences"),
            path.field("ownerReferences"),
        );
        for owner in owners.items() {
            for key in ["apiVersion", "kind", "name", "uid"]
                .into_iter()
                .filter(|key| owner.field(key).is_zero())
            {
                self.invalid(&path.field(key), &"".into(), "must not be empty");
            }
        }
        if owners
            .items()
            .iter()
            .filter(|owner| owner.field("controller").is_true())
            .count()
            > 1
        {
            self.invalid(
                &path,
                owners,
                "Only one reference can have Controller set to true",
            );
        }
    }

    /// The refusals that the schema tables record.
    fn by_schema(&mut self, value: &Value, schema: &Schema, path: &FieldPath<'_>) {
        if let Some(item_schema) = schema.element() {
            value
                .items()
                .iter()
                .enumerate()
                .for_each(|(index, item)| self.by_schema(item, item_schema, &path.index(index)));
        }
        let Some(definition) = schema.as_struct().filter(|_| !value.is_null()) else {
            return;
        };
        if definition.id == "meta.v1.LabelSelector" {
            if let Err(complaint) = Selector::new(value) {
                self.push(path, complaint);
            }
            return;
        }
        for field in definition.needed() {
            let member = value.field(&field.name);
            if member.is_null() || (member.is_zero() && member.as_map().is_none()) {
                self.required(&path.field(&field.name), "");
            }
        }
        let check = |(field, member): (&Field, &Value)| {
            let key = field.name.as_str();
            if !matches!(key, "status" | "metadata") {
                self.scalars(member, field, &path.field(key));
                if matches!(member, Value::Map(_) | Value::List(_)) {
                    self.by_schema(member, &field.schema, &path.field(key));
                }
            }
        };
        // Both are in the same order, and the shorter is walked.
        if definition.checked().len() <= value.entries().len() {
            definition
                .checked()
                .flatten()
                .filter_map(|field| Some((field, value.get(&field.name)?)))
                .for_each(check);
        } else {
            value
                .entries()
                .iter()
                .filter_map(|(key, member)| Some((definition.field(key)?, member)))
                .for_each(check);
        }
    }

    #[inline]
    fn scalars(&mut self, value: &Value, field: &Field, path: &FieldPath<'_>) {
        let allowed = || &field.schema.element().unwrap_or(&field.schema).allowed;
        match (value, field.refuses) {
            (Value::List(items), _)
                if field
                    .schema
                    .element()
                    .is_some_and(|item| item.as_struct().is_none()) =>
            {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.scalars(item, field, &path.index(index)))
            }
            (Value::Int(..0), refuses) if refuses.negative => {
                self.invalid(path, value, "must be greater than or equal to 0")
            }
            (Value::Int(id), _)
                if *id > i32::MAX.into()
                    && matches!(
                        field.name.as_str(),
                        "runAsUser" | "runAsGroup" | "fsGroup" | "supplementalGroups"
                    ) =>
            {
                self.invalid(path, value, "must be between 0 and 2147483647, inclusive");
            }
            (Value::String(text), _) if text.is_empty() => {}
            (Value::String(_), refuses) if refuses.outside_enum && !allowed().contains(value) => {
                self.unsupported(path, value, allowed().iter())
            }
            (Value::String(text), refuses) => refuses
                .syntax
                .into_iter()
                .for_each(|syntax| self.syntax(path, text, syntax)),
            _ => {}
        }
    }
}
