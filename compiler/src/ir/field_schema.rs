//! What the schema says about one place: its type, and the syntax of the keys and text it takes.

use super::{Expr, ExprKind, Notation, Presence, Provenance, Ty};
use crate::kubernetes::names::{self, Syntax};
use crate::kubernetes::{Field, Gate, ListType, OBJECT_META, Schema, Shape, Struct};

#[derive(Clone, Copy)]
pub(crate) struct TextRule {
    /// What to call text that has the syntax, such as "label key".
    pub(crate) subject: &'static str,
    pub(crate) syntax: Syntax,
    pub(crate) is_for_keys: bool,
}

#[derive(Clone)]
pub(crate) struct FieldSchema {
    pub(crate) schema: Schema,
    /// Whether the server decodes it into Go structs.
    pub(crate) builtin: bool,
    pub(crate) keys: Option<TextRule>,
    /// For the string here, or for the strings in the list or map here.
    pub(crate) text: Option<TextRule>,
    pub(crate) unsigned: bool,
    /// The gate for lack of which the target drops what is written here. Only the checker sets it.
    pub(crate) closed_gate: Option<Gate>,
}

fn is_metadata(owner: &Struct) -> bool {
    owner.id == OBJECT_META || owner.id.ends_with(".metadata")
}

fn holds_labels(owner: &Struct, field: &Field) -> bool {
    match field.name.as_str() {
        "labels" => owner.builtin || is_metadata(owner),
        "nodeSelector" | "matchLabels" | "selector" => owner.builtin,
        _ => false,
    }
}

fn key_rule(owner: &Struct, field: &Field) -> Option<TextRule> {
    let (subject, syntax): (_, Syntax) = match (owner.id.as_str(), field.name.as_str()) {
        (_, "annotations") if is_metadata(owner) => ("annotation key", names::annotation_key),
        _ if holds_labels(owner, field) => ("label key", names::qualified_name),
        ("core.v1.ConfigMap" | "core.v1.Secret", "data" | "binaryData") => {
            ("data key", names::data_key)
        }
        _ => return None,
    };
    Some(TextRule {
        subject,
        syntax,
        is_for_keys: true,
    })
}

fn text_rule(owner: &Struct, field: &Field) -> Option<TextRule> {
    let (subject, syntax): (_, Syntax) = match (owner.id.as_str(), field.name.as_str()) {
        _ if holds_labels(owner, field) => ("label value", names::label_value),
        (OBJECT_META, "finalizers") => ("finalizer", names::qualified_name),
        ("core.v1.ContainerPort", "name") => ("port name", names::port_name),
        _ if key_rule(owner, field).is_some() => return None,
        _ => ("name", field.refuses.syntax?),
    };
    Some(TextRule {
        subject,
        syntax,
        is_for_keys: false,
    })
}

impl FieldSchema {
    /// For a place of which no schema says anything.
    pub(crate) fn any() -> Self {
        Self {
            schema: Shape::Any.into(),
            builtin: false,
            keys: None,
            text: None,
            unsigned: false,
            closed_gate: None,
        }
    }

    pub(crate) fn of_field(owner: &Struct, field: &Field) -> Self {
        Self {
            schema: field.schema.clone(),
            builtin: owner.builtin,
            keys: key_rule(owner, field),
            text: text_rule(owner, field),
            unsigned: field.refuses.negative,
            closed_gate: None,
        }
    }

    /// For values of a struct type, or of a list of one.
    pub(crate) fn of_type(ty: &Ty) -> Option<Self> {
        match ty {
            Ty::Struct(definition) => Some(Self {
                schema: Shape::Struct(definition.clone()).into(),
                builtin: definition.builtin,
                ..Self::any()
            }),
            Ty::List(item) => {
                let item = Self::of_type(item)?;
                Some(Self {
                    schema: Shape::List(item.schema.into(), ListType::Atomic).into(),
                    ..item
                })
            }
            _ => None,
        }
    }

    /// For a list's items or a map's values. What an untyped place holds is untyped too.
    pub(crate) fn element(&self) -> Self {
        let schema = self.schema.element().cloned().unwrap_or(Shape::Any.into());
        Self {
            schema,
            keys: None,
            ..self.clone()
        }
    }

    pub(crate) fn is_any(&self) -> bool {
        matches!(self.schema.shape, Shape::Any)
    }

    pub(crate) fn is_nullable(&self) -> bool {
        self.schema.nullable || self.is_any()
    }

    pub(crate) fn ty(&self) -> Ty {
        Ty::of(&self.schema, self.builtin)
    }
}

fn presence_of(owner: &Struct, field: &Field) -> Presence {
    // Without containers a pod is refused whatever the policy does, so that case gets no guard.
    let is_containers = owner.id == "core.v1.PodSpec" && field.name == "containers";
    let is_top_of_custom_resource = !owner.builtin && !owner.id.contains('.');
    let is_always_sent = is_top_of_custom_resource
        && matches!(field.name.as_str(), "apiVersion" | "kind" | "metadata");
    let is_filled_with_null = field.fill.as_ref().is_some_and(|fill| fill.is_null());
    Presence {
        optional: field.fill.is_none() && !is_always_sent,
        nullable: FieldSchema::of_field(owner, field).is_nullable()
            || (is_filled_with_null && !is_containers),
    }
}

impl Expr {
    /// The struct and field that it reads, if it reads one.
    pub(crate) fn field(&self) -> Option<(&Struct, &Field)> {
        let (owner, key) = self.parent()?;
        let Ty::Struct(definition) = &owner.ty else {
            return None;
        };
        Some((definition, definition.field(key.as_text()?)?))
    }

    /// None unless it is a field of a struct, or inside one.
    pub(crate) fn field_schema(&self) -> Option<FieldSchema> {
        if let Some((owner, field)) = self.field() {
            return Some(FieldSchema::of_field(owner, field));
        }
        let (owner, _) = self.parent()?;
        match owner.ty {
            Ty::Struct(_) => Some(FieldSchema::any()),
            _ => Some(owner.field_schema()?.element()),
        }
    }

    /// Reads a field, whose name is `written` there. A zero that the server drops reads as zero.
    pub(crate) fn read_field(&self, owner: &Struct, field: &Field, written: Provenance) -> Expr {
        let ty = FieldSchema::of_field(owner, field).ty();
        let key = Expr::text(&field.name).written_at(written);
        let member = self.member(key, presence_of(owner, field), Notation::Field, ty.clone());
        // Under `generateName` there is no name yet, which is not the same as an empty one.
        let is_name = field.name == "name" && matches!(owner.id.as_str(), OBJECT_META | "request");
        let is_scalar = field.schema.element().is_none();
        if field.omits_zero && field.fill.is_none() && is_scalar && !is_name {
            let zero = Expr::of(&field.schema.zero());
            return Expr::new(ExprKind::OrZero { member, zero }, ty);
        }
        member
    }

    /// Reads a field with a dropped zero as absent. None unless it is a struct with that field.
    pub(crate) fn strict_field(&self, name: &str) -> Option<Expr> {
        let Ty::Struct(owner) = &self.ty else {
            return None;
        };
        Some(
            self.read_field(owner, owner.field(name)?, Provenance::default())
                .strict(),
        )
    }
}
