//! Policies that set the cluster's own controllers against it.

use super::Linter;
use crate::diagnostic::{Code, Span};
use crate::ir::Policy;
use crate::kubernetes::{Operation, Resource};
use crate::object::Value;

impl Linter<'_> {
    pub(super) fn harm_to_controllers(&mut self, policy: &Policy) {
        if let Some(params) = policy.params().filter(|_| !policy.validating.is_empty()) {
            self.crashing_schema(&params.resource, params.span);
        }
        for body in &policy.validating {
            if body.resource.subresource.is_empty() {
                self.crashing_schema(&body.resource, body.span);
            }
        }
        self.params_block_deletion(policy);
    }

    /// kube-controller-manager checks the types of each validating policy against these schemas.
    fn crashing_schema(&mut self, resource: &Resource, span: Span) {
        let Some(openapi) = &resource.openapi else {
            return;
        };
        let (flaw, remedy) = if !openapi.has("type") {
            ("no `type` at its root".to_owned(), "add `type: object`")
        } else if let Some(path) = boolean_additional_properties(openapi) {
            (
                format!(
                    "`additionalProperties: true` or `false` at `{}`",
                    path.join(".")
                ),
                "write `x-kubernetes-preserve-unknown-fields: true` for `true`, or leave out \
                 `false`",
            )
        } else {
            return;
        };
        let message = format!(
            "a validating policy that names `{}` can crash kube-controller-manager: its CRD has \
             {flaw}",
            resource.kind
        );
        let help = format!("it crashes again after each restart; in the CRD, {remedy}");
        self.reporter
            .say(Code::CrashesControllerManager, span, message, help);
    }

    /// A policy that sees creates gets a second binding instead, which does without the params.
    fn params_block_deletion(&mut self, policy: &Policy) {
        let bodies = policy.mutating.iter().chain(&policy.validating);
        let on_objects = bodies.filter(|body| body.resource.subresource.is_empty());
        let operations: Vec<_> = on_objects.flat_map(|body| &body.operations).collect();
        let is_in_the_way =
            |each: &&Operation| matches!(each, Operation::Update | Operation::Delete);
        if operations.contains(&&Operation::Create) || !operations.iter().any(is_in_the_way) {
            return;
        }
        let insisting = policy
            .bindings
            .iter()
            .filter(|each| policy.needs_params(each));
        for params in insisting.filter_map(|binding| binding.params.as_ref()) {
            let message = "whenever these params are missing, objects that the policy matches \
                           cannot finish being deleted";
            let help = "deleting a namespace removes the params in it too; add `optional`, or \
                        `on error ignore`";
            self.reporter
                .say(Code::ParamsBlockDeletion, params.span, message, help);
        }
    }
}

/// The fields that lead to it. The server's walk ends at a schema with no type.
fn boolean_additional_properties(openapi: &Value) -> Option<Vec<&str>> {
    if !openapi.has("type") {
        return None;
    }
    let additional = openapi.field("additionalProperties");
    if matches!(additional, Value::Bool(_)) {
        return Some(Vec::new());
    }
    let properties = openapi.field("properties").entries().iter();
    let mut members = properties
        .map(|(name, schema)| (name.as_str(), schema))
        .chain([("*", additional), ("*", openapi.field("items"))]);
    members.find_map(|(name, schema)| {
        let mut path = boolean_additional_properties(schema)?;
        path.insert(0, name);
        Some(path)
    })
}
