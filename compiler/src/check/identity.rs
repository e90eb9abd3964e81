//! Which fields identify a list's items, and items in the form in which they are compared.
//!
//! The server has filled defaults into the items that a list holds, and dropped their zero values.
//! A new item needs the same, or it would never equal its own stored copy.

use super::Checker;
use super::conform::RequiredFields;
use crate::admission::stored_part;
use crate::diagnostic::{Code, Span};
use crate::ir::{Expr, ExprKind, FieldSchema, RecordMember, Ty, Variable};
use crate::kubernetes::{Field, ListType, Release, Shape, Struct};
use crate::object::{Str, Value};
use crate::syntax::Name;

impl Checker<'_> {
    /// The fields that identify an item of the list, or none if the whole item does.
    pub(super) fn identity(&mut self, list: &FieldSchema, by: &[Name], span: Span) -> Vec<Str> {
        let item = list.element();
        if !by.is_empty() {
            let some_item = Variable::new("item", item.ty()).expr();
            for name in by {
                self.field(&some_item, &name.text, name.span);
            }
            return by.iter().map(|name| name.text.clone()).collect();
        }
        if let Shape::List(_, ListType::Keyed(keys)) = &list.schema.shape {
            return keys.to_vec();
        }
        if item.schema.field("name").is_some() {
            let message = "the schema does not say what identifies an item of this list";
            let help = "add `by name` after the list, or name the fields that make two items the \
                        same";
            self.refuse(Code::NeedsIdentity, span, message, help);
        }
        Vec::new()
    }

    /// All of the value, as the server would store it.
    pub(super) fn stored(&mut self, value: &Expr, place: &FieldSchema) -> Expr {
        self.identifiable(value, place, &[])
    }

    /// The item with the members in `by`, or all if there are none, as the server would store them.
    pub(super) fn identifiable(&mut self, item: &Expr, place: &FieldSchema, by: &[Str]) -> Expr {
        if by.is_empty()
            && let Some(constant) = item.constant()
            && let Ok(stored) = stored_part(
                &constant,
                &place.schema,
                place.builtin,
                self.catalog.release,
            )
        {
            return Expr::of(&stored)
                .typed(item.ty.clone())
                .written_at(item.provenance.clone());
        }
        let kind = match (&item.kind, place.schema.as_struct()) {
            (ExprKind::Named(_) | ExprKind::Coalesce { .. }, _) => item
                .kind
                .map_children(|inner| self.identifiable(inner, place, by)),
            (
                ExprKind::Conditional {
                    test,
                    then,
                    otherwise,
                },
                _,
            ) => ExprKind::Conditional {
                test: test.clone(),
                then: self.identifiable(then, place, by),
                otherwise: self.identifiable(otherwise, place, by),
            },
            (ExprKind::List { .. }, _) => item
                .kind
                .map_children(|inner| self.stored(inner, &place.element())),
            (ExprKind::Record { members }, Some(owner)) => ExprKind::Record {
                members: self.stored_members(members, owner, by),
            },
            (ExprKind::Variable(_), Some(_)) if item.field_schema().is_none() => {
                return match self.spelt_out(item) {
                    Some(literal) => {
                        let literal = self.conform(&literal, place, RequiredFields::MustBeGiven);
                        self.identifiable(&literal, place, by)
                    }
                    None => item.clone(),
                };
            }
            _ if is_computed_quantity(item, place) => {
                let help = "CEL cannot put it into the form that the server stores; identify the \
                            item with `by` and other fields";
                return self.refuse(
                    Code::Unsupported,
                    item.span(),
                    "a computed quantity cannot identify an item",
                    help,
                );
            }
            _ => return item.clone(),
        };
        item.with_kind(kind)
    }

    /// An item of a list of literals as a literal of its members, which can be completed like one.
    fn spelt_out(&mut self, item: &Expr) -> Option<Expr> {
        let (range, _) = item.parent()?;
        let Ty::Record(fields) = range.ty.element()? else {
            return None;
        };
        let source = item.clone().typed(Ty::Record(fields.clone()));
        let members = fields
            .iter()
            .map(|(name, _)| (Expr::text(name), self.field(&source, name, item.span())));
        Some(Expr::record(members.collect()).at(item.span()))
    }

    fn stored_members(
        &mut self,
        written: &[RecordMember],
        owner: &Struct,
        by: &[Str],
    ) -> Vec<RecordMember> {
        let mut members = written.to_vec();
        for field in owner.fields() {
            if !by.is_empty() && !by.contains(&field.name) {
                continue;
            }
            let given = members
                .iter_mut()
                .find(|member| member.key.as_text() == Some(&field.name));
            if let Some(member) = given {
                member.value = self.stored_field(&member.value, owner, field);
            } else if let Some(value) = default_of(owner, field, self.catalog.release) {
                members.push(RecordMember {
                    key: Expr::text(&field.name),
                    value,
                    required: false,
                });
            }
        }
        members
    }

    fn stored_field(&mut self, value: &Expr, owner: &Struct, field: &Field) -> Expr {
        let mut stored = self.stored(value, &FieldSchema::of_field(owner, field));
        if field.omits_zero {
            let is_zero = match stored.constant() {
                Some(constant) => Expr::truth(constant.is_zero()),
                None => stored.equals(&Expr::of(&field.schema.zero())),
            };
            stored = stored.guarded(is_zero.not());
        }
        // Without a required member the whole item is absent, which a zero must not hide.
        let must_be_given = field.required && field.fill.as_ref().is_some_and(Value::is_zero);
        match default_of(owner, field, self.catalog.release) {
            Some(default) if !must_be_given => stored.or_else(default),
            _ => stored,
        }
    }
}

fn is_computed_quantity(value: &Expr, place: &FieldSchema) -> bool {
    place.builtin
        && matches!(place.schema.shape, Shape::Quantity)
        && !matches!(value.ty, Ty::Quantity { valid: true })
        && !value.is_invalid()
}

/// What the server puts into the field when it has no value.
fn default_of(owner: &Struct, field: &Field, release: Release) -> Option<Expr> {
    let fill = field
        .fill
        .as_ref()
        .filter(|fill| !fill.is_null() && field.exists_in(release))?;
    Some(Expr::of(
        &stored_part(fill, &field.schema, owner.builtin, release).ok()?,
    ))
}
