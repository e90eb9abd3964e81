//! Checks `merge`, and writes it out as `set`, `default` and `add`.
//!
//! A literal is taken apart as it is written, and any other value by its type.

mod unions;

use super::Checker;
use super::conform::RequiredFields;
use super::statements::{Destination, Site};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Action, Expr, Insert, LoopVariables, Statement, StatementKind, Ty};
use crate::kubernetes::{ListType, Shape, Union};
use crate::object::Str;
use crate::syntax;

/// Some built-in types contain themselves.
const MAX_DEPTH: usize = 24;

#[derive(Clone, Copy)]
struct Merge<'m> {
    site: &'m Site,
    keeps: bool,
    depth: usize,
    /// Whether the place is in an item that the list has already.
    is_in_namesake: bool,
}

impl Merge<'_> {
    fn deeper(self) -> Self {
        Self {
            depth: self.depth + 1,
            ..self
        }
    }

    fn write(self, destination: Destination, action: Action) -> Statement {
        self.site.statement(destination.gets(action))
    }

    fn set(self, destination: Destination, value: Expr) -> Statement {
        let only_if_absent = self.keeps;
        self.write(
            destination,
            Action::Set {
                value,
                only_if_absent,
            },
        )
    }

    fn choice(self, test: Expr, then: Vec<Statement>, otherwise: Vec<Statement>) -> Statement {
        self.site.statement(StatementKind::If {
            test,
            then,
            otherwise,
        })
    }

    fn for_each(self, variables: LoopVariables, body: Vec<Statement>) -> Statement {
        self.site.statement(StatementKind::For { variables, body })
    }
}

fn has_members(ty: &Ty) -> bool {
    matches!(ty, Ty::Record(_) | Ty::Struct(_) | Ty::Map(_))
}

/// An item, and a later one that is known to be the same.
fn first_repeat<'e>(items: &'e [Expr], by: &[Str]) -> Option<[&'e Expr; 2]> {
    items.iter().enumerate().find_map(|(index, item)| {
        let mut earlier = items.iter().take(index);
        let first = earlier.find(|other| other.is_same_item(item, by).is_true())?;
        Some([first, item])
    })
}

impl Checker<'_> {
    pub(super) fn merge(
        &mut self,
        value: &syntax::Expr,
        place: &syntax::Expr,
        keeps: bool,
        site: &Site,
    ) -> Vec<Statement> {
        let value = self.expression(value);
        let invalid = vec![site.statement(StatementKind::Invalid)];
        let Some(destination) = self.destination(place).filter(|_| !value.is_invalid()) else {
            return invalid;
        };
        let schema = &destination.schema;
        if !has_members(&schema.ty()) && !schema.ty().is_list() && !schema.is_any() {
            let message = format!("there is nothing to merge into {}", schema.ty());
            let help = "write it with `set`, or with `default` to keep what is there";
            self.refuse(Code::WrongType, place.span, message, help);
            return invalid;
        }
        let errors = self.reporter.errors();
        // What is wrong with the value is told as for any other write.
        self.conform(&value, schema, RequiredFields::MayBeMissing);
        if self.reporter.errors() > errors {
            return invalid;
        }
        let merge = Merge {
            site,
            keeps,
            depth: 0,
            is_in_namesake: false,
        };
        self.merged(&value, destination, merge)
    }

    fn merged(&mut self, value: &Expr, into: Destination, merge: Merge<'_>) -> Vec<Statement> {
        if !self.step(value.span()) || value.is_invalid() || value.never_has_value() {
            return Vec::new();
        }
        let place_type = into.schema.ty();
        let is_opaque = matches!(value.ty, Ty::Any)
            && (into.schema.is_any() || has_members(&place_type) || place_type.is_list());
        if is_opaque || merge.depth > MAX_DEPTH {
            let message = "no schema says all that this value holds, so it cannot be merged";
            let help = "merge a literal of the members that you want, or write it whole with `set`";
            self.refuse(Code::Unsupported, value.span(), message, help);
            return Vec::new();
        }
        match &value.ty {
            Ty::List(_) => self.merged_list(value, into, merge.deeper()),
            ty if has_members(ty) => self.merged_members(value, into, &[], merge.deeper()),
            _ => {
                let value = self.conform(value, &into.schema, RequiredFields::MustBeGiven);
                vec![merge.set(into, value)]
            }
        }
    }

    /// `known` are the members that the place is known to have already.
    fn merged_members(
        &mut self,
        value: &Expr,
        into: Destination,
        known: &[Str],
        merge: Merge<'_>,
    ) -> Vec<Statement> {
        let Some(mut members) = self.members_of(value) else {
            let each = LoopVariables::new(value, Some("key"), "value");
            let item = each.item.expr().at(value.span());
            let body = self.merged_member(&each.key.expr(), &item, &into, merge);
            return vec![merge.for_each(each, body)];
        };
        members.retain(|(key, _)| !known.iter().any(|name| key.as_text() == Some(name)));
        // As in `emptyDir: {}`, where being there is all that it says.
        let is_marker = matches!(into.schema.schema.shape, Shape::Struct(_) | Shape::Any)
            && into
                .place
                .field()
                .is_none_or(|(_, field)| field.fill.is_none());
        if is_marker && value.is_empty_literal() && known.is_empty() {
            let action = Action::Set {
                value: self.conform(value, &into.schema, RequiredFields::MayBeMissing),
                only_if_absent: true,
            };
            return vec![merge.write(into, action)];
        }
        match into.schema.schema.as_struct().and_then(Union::of) {
            Some(union) => self.merged_union(union, value, &members, &into, merge),
            None => self.each_merged(&members, &into, merge),
        }
    }

    fn each_merged<'m>(
        &mut self,
        members: impl IntoIterator<Item = &'m (Expr, Expr)>,
        into: &Destination,
        merge: Merge<'_>,
    ) -> Vec<Statement> {
        let members = members.into_iter();
        let each = members.flat_map(|(key, it)| self.merged_member(key, it, into, merge));
        each.collect()
    }

    /// Keys and values. None for a map whose keys only the request can tell.
    fn members_of(&mut self, value: &Expr) -> Option<Vec<(Expr, Expr)>> {
        if let Some(members) = value.as_record() {
            let pairs = members.iter().map(|it| (it.key.clone(), it.value.clone()));
            return Some(pairs.collect());
        }
        let span = value.span();
        let mut names: Vec<Str> = value.ty.members().into_iter().map(|it| it.0).collect();
        match &value.ty {
            Ty::Map(_) => return None,
            Ty::Struct(owner) if owner.keeps_unknown_fields => {
                let message = "no schema says all that this value holds, so it cannot be merged";
                let help = "merge a literal of the members that you want";
                self.refuse(Code::Unsupported, span, message, help);
            }
            Ty::Struct(owner) => names.retain(|name| self.field_of(owner, name).is_some()),
            _ => {}
        }
        let members = names.iter().map(|name| {
            let member = self.field(value, name, span).strict();
            (Expr::text(name).at(span), member.at(span))
        });
        Some(members.collect())
    }

    fn merged_member(
        &mut self,
        key: &Expr,
        value: &Expr,
        owner: &Destination,
        merge: Merge<'_>,
    ) -> Vec<Statement> {
        match self.part_of(owner, key) {
            Some(destination) => self.merged(value, destination, merge),
            None => Vec::new(),
        }
    }

    /// None after an error.
    fn part_of(&mut self, owner: &Destination, key: &Expr) -> Option<Destination> {
        let place = self.index(&owner.place, key).strict();
        self.as_destination(&place.written_at(key.provenance.clone()))
    }

    fn merged_list(
        &mut self,
        value: &Expr,
        mut into: Destination,
        merge: Merge<'_>,
    ) -> Vec<Statement> {
        if into.schema.is_any() {
            into.place = into.place.typed(Ty::list(Ty::Any));
        }
        let by = keys_of(&into, value);
        if let Some(items) = value.as_list() {
            self.no_repeats(items, &by, merge);
            return self.merged_items(items, &into, &by, merge);
        }
        let each = LoopVariables::new(value, None, "item");
        let body = self.merged_items(&[each.item.expr().at(value.span())], &into, &by, merge);
        vec![merge.for_each(each, body)]
    }

    fn no_repeats(&mut self, items: &[Expr], by: &[Str], merge: Merge<'_>) {
        let Some([first, item]) = first_repeat(items, by) else {
            return;
        };
        let twice = if !by.is_empty() {
            let message = format!("two items have the same `{}`", by.join("` and `"));
            Diagnostic::new(Code::DuplicateName, item.span(), message).help("join them")
        } else if merge.is_in_namesake {
            // Most requests lack that item, and get it whole, with the repeats in its lists.
            return;
        } else {
            let message = "`merge` adds equal items only once";
            Diagnostic::new(Code::DeadWrite, item.span(), message)
                .help("to keep both, as in a command line, write the list with `set` or `default`")
        };
        self.report(twice.related(first.span(), "the other"));
    }

    /// Adds each item, and merges it into those of the list that have its keys.
    fn merged_items(
        &mut self,
        items: &[Expr],
        list: &Destination,
        by: &[Str],
        merge: Merge<'_>,
    ) -> Vec<Statement> {
        let schema = list.schema.element();
        let existing = LoopVariables::new(&list.place, None, "existing");
        let namesake = self.as_destination(&existing.item.expr());
        let mut additions = Vec::new();
        let mut branches = Vec::new();
        for written in items {
            let item = self.conform(written, &schema, RequiredFields::MustBeGiven);
            let item = self.identifiable(&item, &schema, by);
            if let Some(namesake) = namesake.clone().filter(|_| !by.is_empty()) {
                let is_same = namesake.place.is_same_item(&item, by);
                let inner = Merge {
                    is_in_namesake: true,
                    ..merge
                };
                let then = self.merged_members(written, namesake, by, inner);
                branches.push((Expr::all([item.presence(), is_same]), then));
            }
            let insert = Insert {
                item,
                by: by.to_vec(),
                first: false,
                replaces: false,
            };
            additions.push(merge.write(list.clone(), Action::Insert(insert)));
        }
        // One chain, so that writes for different items are known not to meet.
        branches.retain(|(_, then)| !then.is_empty());
        let chain = branches
            .into_iter()
            .rfold(Vec::new(), |rest, (test, then)| {
                vec![merge.choice(test, then, rest)]
            });
        if !chain.is_empty() {
            additions.insert(0, merge.for_each(existing, chain));
        }
        additions
    }
}

/// The schema's keys, or else `name`, or else none.
fn keys_of(list: &Destination, value: &Expr) -> Vec<Str> {
    if let Shape::List(_, ListType::Keyed(keys)) = &list.schema.schema.shape {
        return keys.to_vec();
    }
    let has_name = |ty: &Ty| ty.members().iter().any(|(name, _)| name == "name");
    let are_named = match value.as_list() {
        Some(items) => items.iter().all(|item| has_name(&item.ty)),
        None => value.ty.element().is_some_and(|item| has_name(&item)),
    };
    Vec::from_iter(are_named.then(|| "name".into()))
}
