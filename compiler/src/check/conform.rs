//! Checks a value against the schema of the place that it is written to.

use base64::Engine;

use super::slot::{FieldSchema, TextRule};
use super::{Checker, CursorContext, Form, LoopKind, Term, Ty};
use crate::cel::{Type, Val, parse_timestamp};
use crate::diagnostic::{Code, did_you_mean};
use crate::kubernetes::{Field, ListType, Schema, Shape, Struct};
use crate::object::{Quantity, Value};

/// The server passes a patch's numbers through doubles.
const MAX_EXACT_INTEGER: u64 = (1 << 53) - 1;

/// A slot for values of a struct type, or of a list of one.
pub(super) fn slot_for(ty: &Ty) -> Option<FieldSchema> {
    match ty {
        Ty::Struct(definition) => Some(FieldSchema::plain(
            Shape::Struct(definition.clone()).into(),
            definition.builtin,
        )),
        Ty::List(item) => slot_for(item).map(|item| {
            FieldSchema::plain(
                Shape::List(item.schema.into(), ListType::Atomic).into(),
                item.builtin,
            )
        }),
        _ => None,
    }
}

/// A field that has a real default may be left out, whatever the schema says.
fn is_required(field: &Field) -> bool {
    field.required && field.fill.as_ref().is_none_or(Value::is_zero)
}

/// Whether every value of the type is one of the schema. Past `depth`, a recursive struct is taken to be.
fn fits(ty: &Ty, schema: &Schema, depth: usize) -> bool {
    let has_member = |target: &Struct, name: &str, ty: &Ty| {
        target
            .field(name)
            .map_or(target.keeps_unknown_fields, |field| {
                fits(ty, &field.schema, depth - 1)
            })
    };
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
        (Ty::Struct(own), Shape::Struct(target)) if own.id == target.id || depth == 0 => true,
        (Ty::Record(members), Shape::Struct(target)) => {
            depth == 0
                || members
                    .iter()
                    .all(|(name, ty)| has_member(target, name, ty))
        }
        (Ty::Struct(own), Shape::Struct(target)) => own
            .fields()
            .iter()
            .all(|field| has_member(target, &field.name, &Ty::of(&field.schema, own.builtin))),
        (Ty::Map(_), Shape::Struct(target)) => {
            target.keeps_unknown_fields && target.fields().is_empty()
        }
        _ => false,
    }
}

impl Checker<'_> {
    /// The value with the slot's type, and with its literals made absent by what they cannot do without.
    /// Unless `whole`, required members may be missing.
    pub(super) fn conform(&mut self, value: &Term, slot: &FieldSchema, whole: bool) -> Term {
        self.needs_order(value);
        let is_any = matches!(slot.schema.shape, Shape::Any);
        let mut inner = |part: &Term, slot: &FieldSchema| self.conform(part, slot, whole);
        let parts = match (value.shape(), &slot.schema.shape) {
            _ if value.is_error() || matches!(value.ty, Ty::Image) => {
                return self.convert(value, slot);
            }
            ((Form::Named(_), [named]), _)
                if !matches!(
                    named.bare().form,
                    Form::Member { .. } | Form::OrZero | Form::Variable(_)
                ) =>
            {
                vec![inner(
                    &if named.as_scalar().is_some() {
                        named.clone().at(value.span)
                    } else {
                        named.clone()
                    },
                    slot,
                )]
            }
            ((Form::Conditional, [test, then, otherwise]), _) => {
                vec![test.clone(), inner(then, slot), inner(otherwise, slot)]
            }
            ((Form::Coalesce, [first, fallback]), _) => {
                vec![inner(first, slot), inner(fallback, slot)]
            }
            ((Form::Guarded, [test, guarded]), _)
                if !matches!(guarded.ty, Ty::Any | Ty::IntOrString) =>
            {
                vec![test.clone(), inner(&guarded.clone().at(value.span), slot)]
            }
            ((Form::Call { name, .. }, lists), Shape::List(..))
                if name == "_+_" && matches!(value.ty, Ty::List(_)) =>
            {
                lists.iter().map(|list| inner(list, slot)).collect()
            }
            ((Form::Loop(LoopKind::List), [range, key, item, filter, body]), Shape::List(..)) => {
                let body = inner(body, &slot.element());
                vec![
                    range.clone(),
                    key.clone(),
                    item.clone(),
                    Term::all([filter.clone(), body.presence()]),
                    body,
                ]
            }
            ((Form::List { .. }, items), shape) if is_any || matches!(shape, Shape::List(..)) => {
                let items = items
                    .iter()
                    .map(|item| inner(item, &slot.element()))
                    .collect();
                return Term::new(Form::List { whole: true }, items, slot.ty()).at(value.span);
            }
            ((Form::Record { .. }, _), Shape::Struct(_) | Shape::Map(_) | Shape::Any) => {
                return self.literal(value, slot, whole);
            }
            _ => return self.convert(value, slot),
        };
        value.with_parts(parts).typed(slot.ty())
    }

    fn literal(&mut self, literal: &Term, slot: &FieldSchema, whole: bool) -> Term {
        let (definition, errors) = (slot.schema.as_struct(), self.errors);
        let (mut parts, mut required) = (Vec::new(), Vec::new());
        for (key, value) in literal.members() {
            self.notice(key.span, |_| CursorContext::Member(slot.ty()));
            let field = definition
                .zip(key.as_text())
                .and_then(|(owner, name)| owner.field(name))
                .filter(|field| field.exists_in(self.catalog.release));
            let value = match (definition, field, key.as_text()) {
                (Some(owner), Some(field), _) => {
                    self.conform(value, &FieldSchema::field(owner, field), whole)
                }
                (Some(owner), None, Some(name)) if !owner.keeps_unknown_fields => {
                    self.unknown_field(owner, name, key.span)
                }
                (Some(owner), None, None) if !owner.keeps_unknown_fields => {
                    let message = format!(
                        "a field of `{}` cannot be chosen while the policy runs",
                        owner.name()
                    );
                    self.refuse(Code::NotConstant, key.span, message, "name the field")
                }
                _ => {
                    self.text_rule(key, slot.keys);
                    self.conform(value, &slot.element(), whole)
                }
            };
            required.push(field.is_some_and(is_required));
            parts.extend([key.clone(), value]);
        }
        let is_given = |field: &&Field| {
            literal
                .members()
                .any(|(key, _)| key.as_text() == Some(&field.name))
        };
        let missing = definition
            .filter(|_| whole && self.errors == errors)
            .and_then(|owner| {
                Some((
                    owner,
                    owner.fields().iter().find(|field| {
                        is_required(field)
                            && field.exists_in(self.catalog.release)
                            && !is_given(field)
                    })?,
                ))
            });
        if let Some((owner, field)) = missing {
            self.refuse(
                Code::MissingField,
                literal.span,
                format!("`{}` needs `{}`", owner.name(), field.name),
                format!("add `{}: …` to the literal", field.name),
            );
        }
        Term::new(Form::Record { required }, parts, slot.ty()).at(literal.span)
    }

    fn convert(&mut self, value: &Term, slot: &FieldSchema) -> Term {
        let (span, wanted) = (value.span, slot.ty());
        let value = match (&value.ty, &slot.schema.shape, value.bare().shape()) {
            (Ty::Any, Shape::Quantity | Shape::IntOrString, _) => self
                .expect(value.clone(), &Ty::String)
                .or_else(self.expect(value.clone(), &Ty::Int))
                .typed(Ty::IntOrString),
            (Ty::Any, Shape::String | Shape::Bool | Shape::Int32 | Shape::Int64, _)
            | (Ty::IntOrString, Shape::String | Shape::Int32 | Shape::Int64, _)
            | (Ty::Quantity { valid: false }, Shape::String, _) => self.expect(
                value.clone(),
                if wanted.is_text() {
                    &Ty::String
                } else {
                    &wanted
                },
            ),
            (
                Ty::Cel(Type::Timestamp | Type::Duration),
                Shape::String | Shape::Time | Shape::MicroTime,
                _,
            )
            | (Ty::Double, Shape::Quantity, _) => {
                Term::call("string", vec![value.clone()], Ty::String)
            }
            (Ty::Cel(_), Shape::Quantity, (Form::Call { name, .. }, [text]))
                if name == "quantity" =>
            {
                text.clone()
            }
            _ => value.clone(),
        };
        if !fits(&value.ty, &slot.schema, 12) {
            let help = match (&value.ty, &wanted) {
                (Ty::Bool | Ty::Int | Ty::Double, Ty::String | Ty::Enum(_)) => {
                    "put it in quotes, or convert it with `string(…)`"
                }
                (Ty::String, Ty::Int | Ty::Bool) => {
                    "drop the quotes, or convert it with `int(…)` or `bool(…)`"
                }
                (Ty::Image, _) => {
                    "build the text from its parts, as in `f\"{i.registry}/{i.repository}\"`"
                }
                (found, _) if found.is_quantity() => {
                    "CEL cannot print a computed quantity; write its `.asInteger()`"
                }
                (Ty::Any, _) => "no schema says what it holds; build the value from its fields",
                (_, Ty::List(_)) => "wrap it in `[…]`, or use `add … to` to append it",
                _ => "the server would refuse the object",
            };
            return self.refuse(
                Code::WrongType,
                span,
                format!("this place holds {wanted}, but the value is {}", value.ty),
                help,
            );
        }
        let value = value.at(span);
        self.constant_fits(&value, slot);
        // An int stays one where the place also takes other things.
        if matches!(value.ty, Ty::Int | Ty::Never) || value.ty.is_text() {
            value
        } else {
            value.typed(wanted)
        }
    }

    fn constant_fits(&mut self, value: &Term, slot: &FieldSchema) {
        self.one_of(value, &slot.schema.allowed);
        let (what, help) = match (value.as_scalar(), &slot.schema.shape) {
            (Some(Val::String(text)), Shape::Quantity) if Quantity::parse(text).is_err() => {
                return drop(self.bad_quantity(value));
            }
            (Some(Val::String(text)), Shape::Bytes)
                if base64::engine::general_purpose::STANDARD
                    .decode(text.as_str())
                    .is_err() =>
            {
                (
                    "not base64",
                    "the field holds encoded bytes, and CEL cannot encode them",
                )
            }
            (Some(Val::String(text)), Shape::Time | Shape::MicroTime)
                if parse_timestamp(text).is_none() =>
            {
                ("not a time", "write it like `\"2026-01-31T12:00:00Z\"`")
            }
            (Some(Val::String(text)), _) if !text.is_empty() => {
                return self.text_rule(value, slot.text);
            }
            (Some(Val::Int(..0)), _) if slot.unsigned => {
                ("negative", "the server refuses a negative number here")
            }
            (Some(Val::Int(number)), Shape::Int32 | Shape::IntOrString)
                if i32::try_from(*number).is_err() =>
            {
                ("too large", "the field holds 32 bits")
            }
            (Some(Val::Int(number)), _) if number.unsigned_abs() > MAX_EXACT_INTEGER => {
                ("too large", "a patch carries integers up to 2^53 - 1")
            }
            _ => return,
        };
        self.refuse(
            Code::BadValue,
            value.span,
            format!("{} is {what}", value.constant().unwrap_or_default()),
            help,
        );
    }

    pub(super) fn one_of(&mut self, value: &Term, allowed: &[Value]) {
        if !allowed.is_empty() && value.as_scalar().is_some() {
            self.notice(value.span, |_| CursorContext::Values(allowed.to_vec()));
        }
        if let Some(constant) = value.constant().filter(|constant| {
            !allowed.is_empty() && !allowed.contains(constant) && constant.as_str() != Some("")
        }) {
            let all = allowed
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join(", ");
            let suggestion = did_you_mean(constant.text(), allowed.iter().map(Value::text))
                .map(|text| text + " ")
                .unwrap_or_default();
            self.refuse(
                Code::BadValue,
                value.span,
                format!("{constant} is not a value of this field"),
                format!("{suggestion}it takes {all}"),
            );
        }
    }

    pub(super) fn text_rule(&mut self, value: &Term, rule: TextRule) {
        if let Some((text, (what, syntax))) = value.as_text().zip(rule)
            && let Some(fault) = syntax(text).first()
        {
            let help = match text.matches('/').count() {
                2.. if what.ends_with("key") => {
                    "a key has at most one `/`, after a DNS prefix such as `example.com`"
                }
                _ => fault.short(),
            };
            self.refuse(
                Code::BadValue,
                value.span,
                format!("{text:?} is not a valid {what}"),
                help,
            );
        }
    }
}
