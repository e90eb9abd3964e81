//! When two list items are the same: by which fields, and in what form they are compared.

use super::slot::FieldSchema;
use super::{Checker, Form, Presence, Term, Ty};
use crate::admission::stored_part;
use crate::diagnostic::{Code, Span};
use crate::kubernetes::{Field, ListType, Shape};
use crate::object::{Str, Value};
use crate::syntax::Name;

impl Checker<'_> {
    /// The fields that identify an item of the list, or none if the whole item does.
    pub(super) fn identity(&mut self, list: &FieldSchema, by: &[Name], at: Span) -> Vec<Str> {
        let item = list.element();
        let sample = Term::variable("item", item.ty(), false, None);
        for name in by {
            self.field(&sample, &name.text, name.span);
        }
        match &list.schema.shape {
            _ if !by.is_empty() => by.iter().map(|name| name.text.clone()).collect(),
            Shape::List(_, ListType::Keyed(keys)) => keys.to_vec(),
            _ => {
                if item.schema.field("name").is_some() {
                    let help = "add `by name` after the list, or name the fields that make two items the same";
                    self.refuse(
                        Code::NeedsIdentity,
                        at,
                        "the schema does not say what identifies an item of this list",
                        help,
                    );
                }
                Vec::new()
            }
        }
    }

    /// The item with the members in `by`, or all of it, as the server would store them.
    pub(super) fn identifiable(&mut self, item: &Term, slot: &FieldSchema, by: &[Str]) -> Term {
        self.stored_members(item, slot, Some(by).filter(|by| !by.is_empty()))
    }

    pub(super) fn stored(&mut self, value: &Term, slot: &FieldSchema) -> Term {
        self.stored_members(value, slot, None)
    }

    fn stored_members(&mut self, value: &Term, slot: &FieldSchema, only: Option<&[Str]>) -> Term {
        if let Some(Ok(stored)) = value
            .constant()
            .filter(|_| only.is_none())
            .map(|constant| stored_part(&constant, &slot.schema, slot.builtin))
        {
            return Term::of(&stored).typed(value.ty.clone()).at(value.span);
        }
        let mut inner = |part: &Term| self.stored_members(part, slot, only);
        match (value.shape(), slot.schema.as_struct()) {
            ((Form::Named(_), [named]), _) => value.with_parts(vec![inner(named)]),
            ((Form::Conditional, [test, then, otherwise]), _) => {
                value.with_parts(vec![test.clone(), inner(then), inner(otherwise)])
            }
            ((Form::Coalesce, [first, fallback]), _) => {
                value.with_parts(vec![inner(first), inner(fallback)])
            }
            ((Form::List { .. }, items), _) => value.with_parts(
                items
                    .iter()
                    .map(|item| self.stored(item, &slot.element()))
                    .collect(),
            ),
            ((Form::Record { required }, _), Some(owner)) => {
                let (mut parts, mut flags) = (Vec::new(), required.clone());
                let is_wanted =
                    |field: &&Field| only.is_none_or(|names| names.contains(&field.name));
                for (key, member) in value.members() {
                    let field = key
                        .as_text()
                        .and_then(|name| owner.field(name))
                        .filter(is_wanted);
                    parts.extend([
                        key.clone(),
                        field.map_or(member.clone(), |field| {
                            self.stored_field(member, field, &FieldSchema::field(owner, field))
                        }),
                    ]);
                }
                for field in owner.fields().iter().filter(is_wanted).filter(|field| {
                    !value
                        .members()
                        .any(|(key, _)| key.as_text() == Some(&field.name))
                }) {
                    if let Some(fill) = filled(field, slot.builtin) {
                        parts.extend([Term::text(&field.name), fill]);
                        flags.push(false);
                    }
                }
                Term::new(Form::Record { required: flags }, parts, value.ty.clone()).at(value.span)
            }
            // An item of a list of literals: spelt out, it can be completed like one.
            ((Form::Variable(_), _), Some(_)) if value.slot().is_none() => {
                match value.parent().and_then(|(range, _)| range.ty.element()) {
                    Some(Ty::Record(members)) => {
                        let source = value.clone().typed(Ty::Record(members.clone()));
                        let members = members
                            .iter()
                            .map(|(name, _)| {
                                (Term::text(name), self.field(&source, name, value.span))
                            })
                            .collect();
                        let literal =
                            self.conform(&Term::record(members).at(value.span), slot, true);
                        self.stored_members(&literal, slot, only)
                    }
                    _ => value.clone(),
                }
            }
            _ if matches!((&slot.schema.shape, slot.builtin), (Shape::Quantity, true))
                && !matches!(value.ty, Ty::Quantity { valid: true }) =>
            {
                let help = "CEL cannot put it into the form that the server stores; identify the item with `by` and other fields";
                self.refuse(
                    Code::Unsupported,
                    value.span,
                    "a computed quantity cannot identify an item",
                    help,
                )
            }
            _ => value.clone(),
        }
    }

    fn stored_field(&mut self, member: &Term, field: &Field, slot: &FieldSchema) -> Term {
        let mut stored = self.stored(member, slot);
        if field.omits_zero {
            let is_zero = stored.constant().map_or_else(
                || stored.equals(&Term::of(&field.schema.zero())),
                |value| Term::truth(value.is_zero()),
            );
            stored = stored.guarded(is_zero.not());
        }
        match filled(field, slot.builtin)
            .filter(|_| !(field.required && field.fill.as_ref().is_some_and(Value::is_zero)))
        {
            Some(fill) => stored.or_else(fill),
            None => stored,
        }
    }
}

impl Term {
    /// Whether two list items agree on the fields in `by`, or entirely if there are none.
    pub(crate) fn is_same_item(&self, other: &Term, by: &[Str]) -> Term {
        let differ = |name: &str| match (self.item_field(name), other.item_field(name)) {
            (a, b) if a.form == Form::Absent || b.form == Form::Absent => {
                a.presence().equals(&b.presence()).is(false)
            }
            (a, b) => a.equals(&b).is(false),
        };
        match by {
            [] if self.is_record()
                && other.is_record()
                && self
                    .members()
                    .filter_map(|(key, _)| key.as_text())
                    .any(differ) =>
            {
                Term::truth(false)
            }
            [] => self.equals(other),
            _ if by.iter().any(|name| differ(name)) => Term::truth(false),
            _ => Term::all(
                by.iter()
                    .map(|name| self.item_field(name).equals(&other.item_field(name))),
            ),
        }
    }

    fn is_record(&self) -> bool {
        matches!(self.bare().form, Form::Record { .. })
            && self.members().all(|(key, _)| key.as_text().is_some())
    }

    fn item_field(&self, name: &str) -> Term {
        match &self.ty {
            _ if self.is_record() => self
                .members()
                .find(|(key, _)| key.as_text() == Some(name))
                .map_or(Term::absent(Ty::Any), |(_, value)| value.clone()),
            Ty::Struct(owner) if self.slot().is_some() && owner.field(name).is_some() => {
                self.get(name)
            }
            _ => self.member(
                Term::text(name),
                Presence {
                    optional: true,
                    nullable: matches!(self.ty, Ty::Any),
                },
                true,
                Ty::Any,
            ),
        }
    }
}

fn filled(field: &Field, builtin: bool) -> Option<Term> {
    let fill = field.fill.as_ref().filter(|fill| !fill.is_null())?;
    Some(Term::of(&stored_part(fill, &field.schema, builtin).ok()?))
}
