//! What the schema says about one place: its type, and the syntax of the keys and text that it takes.

use super::{Presence, Term, Ty};
use crate::kubernetes::names::{self, Syntax};
use crate::kubernetes::{Field, OBJECT_META, Schema, Shape, Struct};

/// A syntax, and what to call text that has it.
pub(super) type TextRule = Option<(&'static str, Syntax)>;

#[derive(Clone)]
pub(crate) struct FieldSchema {
    pub(crate) schema: Schema,
    /// Whether the server decodes it into Go structs.
    pub(crate) builtin: bool,
    pub(super) keys: TextRule,
    /// For the string here, or for the strings in the list or map here.
    pub(super) text: TextRule,
    pub(super) unsigned: bool,
}

impl FieldSchema {
    pub(super) fn plain(schema: Schema, builtin: bool) -> Self {
        Self {
            schema,
            builtin,
            keys: None,
            text: None,
            unsigned: false,
        }
    }

    pub(super) fn field(owner: &Struct, field: &Field) -> Self {
        let is_metadata = owner.id == OBJECT_META || owner.id.ends_with(".metadata");
        let (keys, text): (TextRule, TextRule) = match (owner.id.as_str(), field.name.as_str()) {
            (_, "annotations") if is_metadata => {
                (Some(("annotation key", names::annotation_key)), None)
            }
            (_, name @ ("labels" | "nodeSelector" | "matchLabels" | "selector"))
                if (name == "labels" && is_metadata) || owner.builtin =>
            {
                (
                    Some(("label key", names::qualified_name)),
                    Some(("label value", names::label_value)),
                )
            }
            (OBJECT_META, "finalizers") => (None, Some(("finalizer", names::qualified_name))),
            ("core.v1.ConfigMap" | "core.v1.Secret", "data" | "binaryData") => {
                (Some(("data key", names::data_key)), None)
            }
            ("core.v1.ContainerPort", "name") => (None, Some(("port name", names::port_name))),
            _ => (None, field.refuses.syntax.map(|syntax| ("name", syntax))),
        };
        Self {
            schema: field.schema.clone(),
            builtin: owner.builtin,
            keys,
            text,
            unsigned: field.refuses.negative,
        }
    }

    pub(crate) fn element(&self) -> Self {
        Self {
            schema: self.schema.element().cloned().unwrap_or(Shape::Any.into()),
            keys: None,
            ..self.clone()
        }
    }

    pub(super) fn is_nullable(&self) -> bool {
        self.schema.nullable || matches!(self.schema.shape, Shape::Any)
    }

    pub(super) fn ty(&self) -> Ty {
        Ty::of(&self.schema, self.builtin)
    }
}

pub(super) fn presence_of(owner: &Struct, field: &Field) -> Presence {
    // Without containers a pod is refused whatever the policy does, so that case gets no guard.
    let is_containers = owner.id == "core.v1.PodSpec" && field.name == "containers";
    let has_type_or_metadata = !owner.builtin
        && !owner.id.contains('.')
        && matches!(field.name.as_str(), "apiVersion" | "kind" | "metadata");
    let filled_with_null = field.fill.as_ref().is_some_and(|fill| fill.is_null());
    let nullable =
        FieldSchema::field(owner, field).is_nullable() || (filled_with_null && !is_containers);
    Presence {
        optional: field.fill.is_none() && !has_type_or_metadata,
        nullable,
    }
}

impl Term {
    /// The struct and field that this term reads, if it reads one.
    pub(crate) fn field(&self) -> Option<(&Struct, &Field)> {
        let (owner, key) = self.parent()?;
        let Ty::Struct(definition) = &owner.ty else {
            return None;
        };
        Some((definition, definition.field(key.as_text()?)?))
    }

    pub(crate) fn slot(&self) -> Option<FieldSchema> {
        match self.field() {
            Some((owner, field)) => Some(FieldSchema::field(owner, field)),
            None if matches!(self.parent()?.0.ty, Ty::Struct(_)) => {
                Some(FieldSchema::plain(Shape::Any.into(), false))
            }
            None => Some(self.parent()?.0.slot()?.element()),
        }
    }

    /// Reads a field of a struct. Where the server drops the field's zero value, it reads as that.
    pub(crate) fn read(&self, owner: &Struct, field: &Field) -> Term {
        let member = self.member(
            Term::text(&field.name),
            presence_of(owner, field),
            true,
            FieldSchema::field(owner, field).ty(),
        );
        let is_name = field.name == "name" && matches!(owner.id.as_str(), OBJECT_META | "request");
        let is_scalar = !matches!(field.schema.shape, Shape::List(..) | Shape::Map(_));
        if field.omits_zero && field.fill.is_none() && is_scalar && !is_name {
            let ty = member.ty.clone();
            return Term::new(
                super::Form::OrZero,
                vec![member, Term::of(&field.schema.zero())],
                ty,
            );
        }
        member
    }

    /// Reads a field that the term's struct is known to have, with a dropped zero value as absent.
    pub(crate) fn get(&self, name: &str) -> Term {
        match &self.ty {
            Ty::Struct(owner) => owner
                .field(name)
                .map_or_else(Term::error, |field| self.read(owner, field).strict()),
            _ => Term::error(),
        }
    }
}
