//! What a validating policy can count on, although the schema leaves it open.
//!
//! By then the server has generated the name, filled its defaults, run its plugins and refused an
//! object that lacks a required field. None of this holds for a mutating policy.

use std::collections::HashSet;

use super::shapes::{as_call, collection, key_names};
use crate::ir::{
    Action, Effects, Expr, ExprKind, Extent, Frame, Notation, Path, PathStep, Policy, Presence,
    ResourcePolicy, Root, Ty, Write,
};
use crate::kubernetes::{Field, Operation, Resource, Shape, Struct};
use crate::object::Value;

#[derive(Clone)]
pub(super) struct Assured<'a> {
    policy: &'a Policy,
    body: &'a ResourcePolicy,
    /// What the policy's own writes leave in every object.
    written: HashSet<Path>,
    has_request_name: bool,
}

impl<'a> Assured<'a> {
    pub(super) fn new(policy: &'a Policy, body: &'a ResourcePolicy) -> Self {
        let mutating = policy.mutating.iter().filter(|each| {
            each.resource.plural == body.resource.plural
                && each.resource.api_version == body.resource.api_version
        });
        let writes = mutating.flat_map(|each| Effects::of(&each.body).writes);
        Self {
            policy,
            body,
            written: writes.flat_map(|write| always_left_by(&write)).collect(),
            has_request_name: true,
        }
    }

    /// The deletion of a whole collection has no `request.name`. For a test, that is a finding of
    /// its own.
    pub(super) fn in_messages(&self) -> Self {
        Self {
            has_request_name: !self.body.operations.contains(&Operation::Delete),
            ..self.clone()
        }
    }

    /// Whether a root is there, or a member wherever its owner is.
    pub(super) fn has(&self, place: &Expr) -> bool {
        match &place.bare().kind {
            ExprKind::Root { root, nullable } => !nullable || self.has_root(*root),
            ExprKind::Member { presence, .. } => {
                !(presence.optional || presence.nullable)
                    || place.field().is_some_and(is_always_in_struct)
                    || self.is_always_at_path(place)
                    || self.is_written(place)
            }
            _ => true,
        }
    }

    fn has_root(&self, root: Root) -> bool {
        let mut operations = self.body.operations.iter();
        match root {
            Root::Old => {
                operations.all(|each| matches!(each, Operation::Update | Operation::Delete))
            }
            Root::Namespace => self.body.resource.namespaced,
            Root::Object | Root::Params | Root::Request => true,
        }
    }

    fn is_always_at_path(&self, place: &Expr) -> bool {
        let Some(path) = place.path() else {
            return false;
        };
        let kind = match &place.base().ty {
            Ty::Struct(definition) => definition.id.as_str(),
            _ => "",
        };
        let keys = path.pattern();
        match (path.root, keys.as_slice()) {
            (Root::Request, ["name"]) => self.has_request_name,
            (Root::Request, keys) => keys == ["userInfo", "groups"],
            // An eviction or a binding is an order, and is never stored.
            (_, ["metadata", "uid" | "creationTimestamp"]) => {
                !matches!(kind, "policy.v1.Eviction" | "core.v1.Binding")
            }
            (_, ["metadata"] | ["metadata", "name"]) => true,
            // Most CRDs leave it optional, but an object without it says nothing.
            (_, ["spec"]) => true,
            (_, keys) => is_always_in_kind(kind, keys),
        }
    }

    fn is_written(&self, place: &Expr) -> bool {
        if self.written.is_empty() {
            return false;
        }
        let mut reads = place.reads(Extent::Presence);
        // A write that misses these is a finding of its own.
        reads.retain(|read| !read.path.pattern().contains(&"ephemeralContainers"));
        !reads.is_empty() && reads.iter().all(|read| self.written.contains(&read.path))
    }

    /// Whether a list has an item wherever it is there.
    pub(super) fn has_items(&self, list: &Expr) -> bool {
        let list = collection(list);
        match &list.kind {
            ExprKind::Concat { pieces } => pieces.iter().map(collection).any(|piece| {
                self.has_items(piece) && piece.lineage().into_iter().all(|step| self.has(step))
            }),
            ExprKind::List { items, .. } => items.iter().any(Expr::always_has_value),
            // Even an empty text has one part.
            _ if matches!(as_call(list), Some(("split", _))) => true,
            _ => match list.field() {
                // The server drops an empty list that it can.
                Some((owner, field)) if owner.builtin => field.refuses.empty || field.omits_zero,
                _ => self.crd_schema(list).field("minItems").as_int() > Some(0),
            },
        }
    }

    /// Whether the server has checked that `conversion` can read this text.
    pub(super) fn is_well_formed(&self, text: &Expr, conversion: &str) -> bool {
        let text = match as_call(text) {
            Some(("string", [inner])) => inner.strict(),
            _ => text.strict(),
        };
        let schema = self.crd_schema(&text);
        let is_constrained = schema.has("pattern") || schema.has("enum") || schema.has("format");
        let shape = text.field_schema().map(|field| field.schema.shape);
        let is_builtin = text.field_schema().is_some_and(|field| field.builtin);
        let is_address = matches!(
            key_names(&text).as_slice(),
            [.., "cidr" | "ip" | "podIP" | "hostIP" | "podCIDR"]
                | [
                    ..,
                    "except" | "externalIPs" | "loadBalancerSourceRanges" | "cidrs",
                    "*"
                ]
        );
        match conversion {
            "quantity" => {
                matches!(text.ty, Ty::Quantity { .. }) && shape.is_some() || is_constrained
            }
            "timestamp" => matches!(shape, Some(Shape::Time | Shape::MicroTime)) || is_constrained,
            "ip" | "cidr" | "containsIP" | "containsCIDR" if is_builtin => is_address,
            _ => is_constrained && !text.ty.is_quantity(),
        }
    }

    /// What a CRD says about the place. Null for any other.
    fn crd_schema(&self, place: &Expr) -> &Value {
        let found = place.path().and_then(|path| {
            let root = self.resource_at(path.root)?.openapi.as_ref()?;
            Some(path.steps.iter().fold(root, |schema, step| {
                let declared = step
                    .as_key()
                    .and_then(|key| schema.field("properties").get(key));
                declared
                    .or(schema.get("items"))
                    .unwrap_or(schema.field("additionalProperties"))
            }))
        });
        found.unwrap_or(&Value::Null)
    }

    fn resource_at(&self, root: Root) -> Option<&Resource> {
        match root {
            Root::Object | Root::Old => Some(&self.body.resource),
            Root::Params => Some(&self.policy.params()?.resource),
            Root::Request | Root::Namespace => None,
        }
    }

    /// The limit that the server would have copied to this request, had there been one.
    pub(super) fn limit_behind(&self, request: &Expr) -> Option<Expr> {
        let (requests, name) = request.parent()?;
        let (owner, field) = requests.field()?;
        let is_copied = self.body.resource.holds("core.v1.Pod")
            && owner.id == "core.v1.ResourceRequirements"
            && field.name == "requests";
        let (resources, _) = requests.parent().filter(|_| is_copied)?;
        let limits = resources.strict_field("limits")?;
        Some(limits.member(
            name.clone(),
            Presence::OPTIONAL,
            Notation::Index,
            request.ty.clone(),
        ))
    }
}

/// The place of a write that nothing can skip, and the owners that it creates.
fn always_left_by(write: &Write) -> Vec<Path> {
    let is_always_reached = write.frames.iter().all(|frame| match frame {
        Frame::Loop { variables, .. } => variables.leads_to(&write.place),
        Frame::If { .. } => frame.condition() == Some(write.place.presence().not()),
    });
    let has_value = matches!(&write.action, Action::Set { value, .. } if value.always_has_value());
    let steps = &write.path.steps;
    let has_computed_key = steps
        .iter()
        .any(|step| matches!(step, PathStep::SomeKey { .. }));
    if !is_always_reached || !has_value || has_computed_key {
        return Vec::new();
    }
    let existing = steps
        .iter()
        .rposition(PathStep::is_index)
        .map_or(0, |at| at + 1);
    (existing + 1..=steps.len())
        .map(|length| write.path.truncated(length))
        .collect()
}

/// Required fields, and the defaults that the schema tables lack because they are computed.
fn is_always_in_struct((owner, field): (&Struct, &Field)) -> bool {
    let is_listed = matches!(
        (owner.id.as_str(), field.name.as_str()),
        (
            "core.v1.Container" | "core.v1.EphemeralContainer",
            "image" | "imagePullPolicy"
        ) | ("core.v1.PersistentVolumeClaimSpec", "accessModes")
            | ("networking.v1.NetworkPolicySpec", "policyTypes")
            | ("autoscaling.v2.HorizontalPodAutoscalerSpec", "metrics")
            | (
                "apps.v1.RollingUpdateDeployment" | "apps.v1.RollingUpdateDaemonSet",
                "maxUnavailable" | "maxSurge"
            )
            | (
                "admissionregistration.v1.RuleWithOperations"
                    | "admissionregistration.v1.NamedRuleWithOperations"
                    | "admissionregistration.v1beta1.NamedRuleWithOperations",
                "scope"
            )
            | (
                "admissionregistration.v1.MatchResources"
                    | "admissionregistration.v1beta1.MatchResources",
                "matchPolicy" | "namespaceSelector" | "objectSelector"
            )
            | (
                "admissionregistration.v1.ValidatingAdmissionPolicySpec"
                    | "admissionregistration.v1.MutatingAdmissionPolicySpec"
                    | "admissionregistration.v1beta1.MutatingAdmissionPolicySpec",
                "failurePolicy" | "matchConstraints"
            )
            | (
                "admissionregistration.v1.ValidatingAdmissionPolicyBindingSpec"
                    | "admissionregistration.v1.MutatingAdmissionPolicyBindingSpec"
                    | "admissionregistration.v1beta1.MutatingAdmissionPolicyBindingSpec",
                "policyName" | "validationActions"
            )
            | (
                "admissionregistration.v1.ValidatingWebhook"
                    | "admissionregistration.v1.MutatingWebhook",
                "failurePolicy"
                    | "matchPolicy"
                    | "timeoutSeconds"
                    | "namespaceSelector"
                    | "objectSelector"
                    | "reinvocationPolicy"
            )
    );
    is_listed || ((field.required || field.refuses.empty) && !field.schema.nullable)
}

/// What an object of this kind has, and a template of one does not.
fn is_always_in_kind(kind: &str, keys: &[&str]) -> bool {
    match kind {
        "core.v1.Pod" => matches!(
            keys,
            [
                "spec",
                "serviceAccountName" | "enableServiceLinks" | "priority" | "preemptionPolicy"
            ]
        ),
        "core.v1.Namespace" => matches!(
            keys,
            ["metadata", "labels"] | ["metadata", "labels", "kubernetes.io/metadata.name"]
        ),
        "batch.v1.Job" => matches!(
            keys,
            [
                "spec",
                "parallelism"
                    | "backoffLimit"
                    | "completionMode"
                    | "suspend"
                    | "manualSelector"
                    | "podReplacementPolicy"
                    | "selector"
            ]
        ),
        "core.v1.PersistentVolumeClaim" => matches!(
            keys,
            ["spec", "resources", "requests"] | ["spec", "resources", "requests", "storage"]
        ),
        "core.v1.PersistentVolume" => matches!(
            keys,
            ["spec", "capacity" | "accessModes" | "volumeMode"] | ["spec", "capacity", "storage"]
        ),
        "apps.v1.StatefulSet" => match keys {
            ["spec", "volumeClaimTemplates", _, "metadata", "name"] => true,
            ["spec", "volumeClaimTemplates", _, claim @ ..] => {
                is_always_in_kind("core.v1.PersistentVolumeClaim", claim)
            }
            _ => false,
        },
        "core.v1.ReplicationController" => matches!(keys, ["spec", "template" | "selector"]),
        _ => false,
    }
}
