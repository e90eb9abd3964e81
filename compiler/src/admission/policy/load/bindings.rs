//! Reads the `spec` of a binding.

use super::PolicyReader;
use crate::admission::policy::{Binding, ParamRef, PolicyKind};
use crate::kubernetes::{ValidationAction, names};
use crate::object::{FieldPath, Str, Value};

impl PolicyReader {
    pub(super) fn binding(
        &mut self,
        name: Str,
        spec: &Value,
        api_version: &str,
        path: &FieldPath<'_>,
    ) -> Binding {
        if !self.kind.is_mutating() {
            self.actions(spec, path);
        }
        Binding {
            object: self.index,
            name,
            policy: self.name(spec, "policyName", names::dns_subdomain, path),
            matcher: self.matcher(spec.field("matchResources"), &path.field("matchResources")),
            params: spec
                .get("paramRef")
                .map(|reference| self.param_ref(reference, api_version, &path.field("paramRef"))),
            denies: count(spec, ValidationAction::Deny) > 0,
            warns: count(spec, ValidationAction::Warn) > 0,
        }
    }

    fn actions(&mut self, spec: &Value, path: &FieldPath<'_>) {
        let actions = self.required(spec, "validationActions", path);
        let path = path.field("validationActions");
        for (index, action) in actions.items().iter().enumerate() {
            self.one_of(action, &["Audit", "Deny", "Warn"], &path.index(index));
        }
        let to_client = count(spec, ValidationAction::Deny) + count(spec, ValidationAction::Warn);
        if to_client > 1 || count(spec, ValidationAction::Audit) > 1 {
            let reason = "must not repeat an action, or contain both Deny and Warn";
            self.refuse(&path, reason);
        }
    }

    fn param_ref(
        &mut self,
        reference: &Value,
        api_version: &str,
        path: &FieldPath<'_>,
    ) -> ParamRef {
        const ACTION: &str = "parameterNotFoundAction";
        if reference.has("name") == reference.has("selector") {
            self.refuse(path, "exactly one of name and selector must be specified");
        }
        // Only v1alpha1 has a default for it.
        if api_version != PolicyKind::ALPHA {
            self.required(reference, ACTION, path);
        }
        let action = self.field_in(reference, ACTION, &["Deny", "Allow"], path);
        ParamRef {
            name: reference.field("name").text().into(),
            namespace: reference.field("namespace").text().into(),
            selector: reference
                .has("selector")
                .then(|| self.selector(reference, "selector", path)),
            required: action != "Allow",
        }
    }
}

fn count(spec: &Value, action: ValidationAction) -> usize {
    spec.field("validationActions")
        .texts()
        .filter(|name| *name == action.name())
        .count()
}
