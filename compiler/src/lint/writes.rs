//! Writes that the server would refuse or discard.

use super::Linter;
use crate::diagnostic::Code;
use crate::ir::{ResourcePolicy, Write};
use crate::kubernetes::{Gate, Operation, Release};

const SET_BY_SERVER: [&str; 6] = [
    "uid",
    "creationTimestamp",
    "deletionTimestamp",
    "generation",
    "resourceVersion",
    "managedFields",
];

impl Linter<'_> {
    pub(super) fn is_possible(&mut self, body: &ResourcePolicy, write: &Write) -> bool {
        let Some((message, help)) = self.obstacle(body, write) else {
            return true;
        };
        self.reporter
            .say(Code::ImpossibleWrite, write.place.span(), message, help);
        false
    }

    /// Why the write cannot work, and what to do.
    fn obstacle(&self, body: &ResourcePolicy, write: &Write) -> Option<(String, String)> {
        let resource = &body.resource;
        let mut operations = body.operations.iter();
        if let Some(operation) =
            operations.find(|each| matches!(each, Operation::Delete | Operation::Connect))
        {
            let help = "match this operation in a policy that only has `require`";
            return Some((
                format!("nothing can be written on {operation}"),
                help.into(),
            ));
        }
        let pattern = write.path.pattern();
        let written = self.sources.quote(write.place.span());
        let has_status =
            resource.is_builtin() || self.catalog.subresource(resource, "status").is_some();
        Some(match (pattern.as_slice(), resource.subresource.as_str()) {
            (["metadata"] | ["metadata", "namespace"], _) => (
                "the namespace of an object cannot be changed".into(),
                "the server refuses the request; deny it with `require` instead".into(),
            ),
            (keys, _) if belongs_to_server(keys) => (
                format!("`{written}` belongs to the server"),
                "keep the value in a label or annotation".into(),
            ),
            (["status", ..], "") if has_status => (
                "the server discards `status` on create and update".into(),
                format!(
                    "to change a status, match `{}/status on update`",
                    resource.kind
                ),
            ),
            (["stringData", ..], _) if resource.holds("core.v1.Secret") => (
                "the server has already moved `stringData` into `data`".into(),
                "write base64 text to `data`".into(),
            ),
            (["spec", "ephemeralContainers", ..], "ephemeralcontainers") => return None,
            (keys, "resize") if is_resizable(keys, self.catalog.release) => return None,
            (["spec", ..], "status") | (_, "ephemeralcontainers" | "resize") => (
                format!("the server discards `{written}` on `{}`", resource.name()),
                format!("match `{}` itself for this write", resource.kind),
            ),
            (keys, _) if keys.iter().any(|key| key.contains(char::is_control)) => (
                "a patch cannot name a key with a control character".into(),
                "remove it".into(),
            ),
            _ => return None,
        })
    }

    /// It belongs to the server like the others, but released rules may write it.
    pub(super) fn grace_period(&mut self, write: &Write) {
        if write.path.pattern() == ["metadata", "deletionGracePeriodSeconds"] {
            let message = "the server clears this on create, and refuses an update that changes it";
            let help = "for a Pod, write `spec.terminationGracePeriodSeconds`";
            self.reporter
                .say(Code::DeadWrite, write.place.span(), message, help);
        }
    }

    /// Without `on`, lowering keeps the stored value instead.
    pub(super) fn immutable_on_update(&mut self, body: &ResourcePolicy, write: &Write) {
        if body.names_update && write.changes_immutable_field(&body.resource) {
            let span = write.place.span();
            let message = format!(
                "`{}` of a {} cannot change on update",
                self.sources.quote(span),
                body.resource.kind
            );
            let help = "the server would refuse every such update; leave out `on`, or match it `on create`";
            self.reporter
                .say(Code::ImpossibleWrite, span, message, help);
        }
    }
}

fn is_resizable(pattern: &[&str], release: Release) -> bool {
    match pattern {
        ["spec", "resources", ..] => release.enables(Gate::InPlacePodLevelResourcesVerticalScaling),
        ["spec", "volumes", _, "emptyDir", "sizeLimit"] => {
            release.enables(Gate::InPlacePodVerticalScalingMemoryBackedVolumes)
        }
        ["spec", _, _, "resources" | "resizePolicy", ..] => true,
        _ => false,
    }
}

fn belongs_to_server(pattern: &[&str]) -> bool {
    match pattern {
        ["apiVersion" | "kind"] => true,
        ["metadata", field, ..] => SET_BY_SERVER.contains(field),
        _ => false,
    }
}
