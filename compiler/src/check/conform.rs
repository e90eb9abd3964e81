//! Checks a value against the schema of the place that it is written to.

use super::coercions::amounts::printed;
use super::{Checker, Resolution};
use crate::cel::Type;
use crate::diagnostic::Code;
use crate::ir::{AbsentItems, Expr, ExprKind, FieldSchema, Loop, LoopKind, RecordMember, Ty};
use crate::kubernetes::{Field, Schema, Shape, Struct};
use crate::object::Value;

/// Below so many levels, a recursive struct is taken to fit.
const MAX_FITTING_DEPTH: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RequiredFields {
    MustBeGiven,
    /// For a literal that is only compared, or merged into a whole object.
    MayBeMissing,
}

/// A field that has a real default may be left out, whatever the schema says.
fn is_required(field: &Field) -> bool {
    field.required && field.fill.as_ref().is_none_or(Value::is_zero)
}

/// Whether every value of the type is one of the schema.
fn fits(ty: &Ty, schema: &Schema, depth: usize) -> bool {
    match (ty, &schema.shape) {
        (Ty::Image | Ty::Cel(_), _) => false,
        (Ty::List(item) | Ty::Map(item), Shape::Any) => fits(item, schema, depth),
        (Ty::Never, _)
        | (_, Shape::Any)
        | (Ty::Bool, Shape::Bool)
        | (Ty::Double, Shape::Number) => true,
        (
            Ty::Int,
            Shape::Int32 | Shape::Int64 | Shape::Number | Shape::IntOrString | Shape::Quantity,
        ) => true,
        (Ty::IntOrString | Ty::Quantity { valid: false }, Shape::IntOrString | Shape::Quantity) => {
            true
        }
        (Ty::Quantity { valid: false }, _) => false,
        (
            text,
            Shape::String
            | Shape::Bytes
            | Shape::Time
            | Shape::MicroTime
            | Shape::IntOrString
            | Shape::Quantity,
        ) => text.is_text(),
        (Ty::List(item), Shape::List(target, _)) | (Ty::Map(item), Shape::Map(target)) => {
            fits(item, target, depth)
        }
        (Ty::Record(members), Shape::Map(target)) => {
            members.iter().all(|(_, ty)| fits(ty, target, depth))
        }
        (Ty::Struct(_) | Ty::Record(_), Shape::Struct(_)) if depth == 0 => true,
        (Ty::Struct(own), Shape::Struct(target)) if own.id == target.id => true,
        (Ty::Record(members), Shape::Struct(target)) => members
            .iter()
            .all(|(name, ty)| fits_member(ty, target, name, depth)),
        (Ty::Struct(own), Shape::Struct(target)) => own.fields().iter().all(|field| {
            fits_member(
                &Ty::of(&field.schema, own.builtin),
                target,
                &field.name,
                depth,
            )
        }),
        (Ty::Map(_), Shape::Struct(target)) => {
            target.keeps_unknown_fields && target.fields().is_empty()
        }
        _ => false,
    }
}

fn fits_member(ty: &Ty, target: &Struct, name: &str, depth: usize) -> bool {
    match target.field(name) {
        Some(field) => fits(ty, &field.schema, depth - 1),
        None => target.keeps_unknown_fields,
    }
}

fn help_for_misfit(found: &Ty, wanted: &Ty) -> &'static str {
    match (found, wanted) {
        (Ty::Bool | Ty::Int | Ty::Double, Ty::String | Ty::Enum(_)) => {
            "put it in quotes, or convert it with `string(…)`"
        }
        (Ty::String, Ty::Int | Ty::Bool) => {
            "drop the quotes, or convert it with `int(…)` or `bool(…)`"
        }
        (Ty::Image, _) => "build the text from its parts, as in `f\"{i.registry}/{i.repository}\"`",
        (_, Ty::Int) if found.is_quantity() => "convert it with `int(…)`, which rounds up",
        (_, Ty::Double) if found.is_quantity() => "convert it with `double(…)`",
        (Ty::Any, _) => "no schema says what it holds; build the value from its fields",
        (_, Ty::List(_)) => "wrap it in `[…]`, or use `add … to` to append it",
        _ => "the server would refuse the object",
    }
}

impl Checker<'_> {
    /// The value with the place's type. A literal becomes absent where something that it cannot do
    /// without is. This goes down through every form that only chooses between or gathers values.
    pub(super) fn conform(
        &mut self,
        value: &Expr,
        place: &FieldSchema,
        required: RequiredFields,
    ) -> Expr {
        if value.is_invalid() {
            return value.clone();
        }
        self.needs_order(value);
        let value = &printed(value);
        let is_list = matches!(place.schema.shape, Shape::List(..));
        let takes_members = matches!(
            place.schema.shape,
            Shape::Struct(_) | Shape::Map(_) | Shape::Any
        );
        let kind = match &value.kind {
            _ if matches!(value.ty, Ty::Image) => return self.convert(value, place),
            ExprKind::Named(named) if !named.value.is_path_step() => {
                // A constant may be right for other places, so the use is to blame.
                let inner = match named.value.as_literal() {
                    Some(_) => named.value.clone().at(value.span()),
                    None => named.value.clone(),
                };
                ExprKind::Named(named.with_value(self.conform(&inner, place, required)))
            }
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => ExprKind::Conditional {
                test: test.clone(),
                then: self.conform(then, place, required),
                otherwise: self.conform(otherwise, place, required),
            },
            ExprKind::Coalesce { .. } => value
                .kind
                .map_children(|side| self.conform(side, place, required)),
            ExprKind::Guarded { test, value: inner }
                if !matches!(inner.ty, Ty::Any | Ty::IntOrString) =>
            {
                ExprKind::Guarded {
                    test: test.clone(),
                    value: self.conform(&inner.clone().at(value.span()), place, required),
                }
            }
            ExprKind::Concat { .. } if is_list && value.ty.is_list() => value
                .kind
                .map_children(|list| self.conform(list, place, required)),
            ExprKind::Loop(
                looped @ Loop {
                    kind: LoopKind::List,
                    ..
                },
            ) if is_list => {
                let body = self.conform(&looped.body, &place.element(), required);
                let filter = Expr::all([looped.filter.clone(), body.presence()]);
                ExprKind::Loop(Loop {
                    filter,
                    body,
                    ..looped.clone()
                })
            }
            ExprKind::List { items, .. } if is_list || place.is_any() => ExprKind::List {
                items: items
                    .iter()
                    .map(|item| self.conform(item, &place.element(), required))
                    .collect(),
                absent_items: AbsentItems::MakeListAbsent,
            },
            ExprKind::Record { members } if takes_members => {
                self.conform_record(value, members, place, required)
            }
            _ => return self.convert(value, place),
        };
        value.with_kind(kind).typed(place.ty())
    }

    fn conform_record(
        &mut self,
        literal: &Expr,
        written: &[RecordMember],
        place: &FieldSchema,
        required: RequiredFields,
    ) -> ExprKind {
        let errors = self.reporter.errors();
        let members: Vec<RecordMember> = written
            .iter()
            .map(|member| self.conform_member(member, place, required))
            .collect();
        // A missing field is most often the one that was misspelt.
        if let Some(owner) = place.schema.as_struct()
            && required == RequiredFields::MustBeGiven
            && self.reporter.errors() == errors
            && let Some(missing) = self.first_missing(owner, &members)
        {
            let message = format!("`{}` needs `{}`", owner.name(), missing.name);
            let help = format!("add `{}: …` to the literal", missing.name);
            self.refuse(Code::MissingField, literal.span(), message, help);
        }
        ExprKind::Record { members }
    }

    fn first_missing<'s>(&self, owner: &'s Struct, members: &[RecordMember]) -> Option<&'s Field> {
        owner.fields().iter().find(|field| {
            is_required(field)
                && field.exists_in(self.catalog.release)
                && !members
                    .iter()
                    .any(|member| member.key.as_text() == Some(&field.name))
        })
    }

    fn conform_member(
        &mut self,
        RecordMember { key, value, .. }: &RecordMember,
        place: &FieldSchema,
        required: RequiredFields,
    ) -> RecordMember {
        self.notice(key.span(), |_| Resolution::Member(place.ty()));
        let owner = place.schema.as_struct();
        let field = owner
            .zip(key.as_text())
            .and_then(|(owner, name)| self.field_of(owner, name));
        let value = match (owner, field) {
            (Some(owner), Some(field)) => {
                let member = FieldSchema {
                    closed_gate: place.closed_gate.or(self.closed_gate(owner, field)),
                    ..FieldSchema::of_field(owner, field)
                };
                self.conform(value, &member, required)
            }
            (Some(owner), None) if !owner.keeps_unknown_fields => match key.as_text() {
                Some(name) => self.unknown_field(owner, name, key.span()),
                None => self.computed_field(owner, key.span(), "name the field"),
            },
            _ => {
                self.text_rule(key, place.keys);
                self.conform(value, &place.element(), required)
            }
        };
        RecordMember {
            key: key.clone(),
            value,
            required: field.is_some_and(is_required),
        }
    }

    /// A value that is not taken apart any further.
    fn convert(&mut self, original: &Expr, place: &FieldSchema) -> Expr {
        let wanted = place.ty();
        let value = self.converted_for(original, place).at(original.span());
        if !fits(&value.ty, &place.schema, MAX_FITTING_DEPTH) {
            let message = format!("this place holds {wanted}, but the value is {}", value.ty);
            return self.refuse(
                Code::WrongType,
                value.span(),
                message,
                help_for_misfit(&value.ty, &wanted),
            );
        }
        self.constant_fits(&value, place);
        // An int stays one where the place also takes other things.
        if matches!(value.ty, Ty::Int | Ty::Never) || value.ty.is_text() {
            value
        } else {
            value.typed(wanted)
        }
    }

    /// The value in a form that the place takes, if there is a conversion that needs no asking.
    fn converted_for(&mut self, value: &Expr, place: &FieldSchema) -> Expr {
        match (&value.ty, &place.schema.shape) {
            (Ty::Any, Shape::Quantity | Shape::IntOrString) => {
                let as_text = self.expect(value.clone(), &Ty::String);
                as_text
                    .or_else(self.expect(value.clone(), &Ty::Int))
                    .typed(Ty::IntOrString)
            }
            (Ty::Any | Ty::IntOrString | Ty::Quantity { valid: false }, Shape::String) => {
                self.expect(value.clone(), &Ty::String)
            }
            (Ty::Any | Ty::IntOrString, Shape::Int32 | Shape::Int64) => {
                self.expect(value.clone(), &Ty::Int)
            }
            (Ty::Any, Shape::Bool) => self.expect(value.clone(), &Ty::Bool),
            (
                Ty::Cel(Type::Timestamp | Type::Duration),
                Shape::String | Shape::Time | Shape::MicroTime,
            )
            | (Ty::Double, Shape::Quantity) => value.stringified(),
            _ => value.clone(),
        }
    }
}
