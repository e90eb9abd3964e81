//! Merges into a struct whose fields exclude one another.
//!
//! The value's field takes the place of the object's, or with `keep` gives way to it. Both together
//! would make the object invalid.

use super::Merge;
use crate::check::Checker;
use crate::check::conform::RequiredFields;
use crate::check::statements::Destination;
use crate::ir::{Action, Expr, Statement};
use crate::kubernetes::Union;

/// Keys and values.
type Members = [(Expr, Expr)];

fn member<'m>(members: &'m Members, name: &str) -> Option<&'m Expr> {
    let found = members.iter().find(|(key, _)| key.as_text() == Some(name));
    found.map(|(_, value)| value)
}

impl Checker<'_> {
    pub(super) fn merged_union(
        &mut self,
        union: Union,
        value: &Expr,
        members: &Members,
        into: &Destination,
        merge: Merge<'_>,
    ) -> Vec<Statement> {
        let names = match &union {
            Union::AllButName => return self.merged_source(value, members, into, merge),
            Union::Of(names) => *names,
            Union::Tagged { field, .. } => std::slice::from_ref(field),
        };
        let is_free = |key: &Expr| !key.as_text().is_some_and(|key| names.contains(&key));
        let free = members.iter().filter(|(key, _)| is_free(key));
        let mut statements = self.each_merged(free, into, merge);
        for name in names {
            let Some(own) = self.existing_part(into, name, value) else {
                continue;
            };
            let is_ruled_out = self.rules_out(union, name, members, into, merge.keeps);
            let merged = match member(members, name) {
                Some(given) => self.merged(given, own.clone(), merge),
                None => Vec::new(),
            };
            let instead = Vec::from_iter((!merge.keeps).then(|| merge.write(own, Action::Remove)));
            if is_ruled_out.is_false() {
                statements.extend(merged);
            } else if !instead.is_empty() || !merged.is_empty() {
                statements.push(merge.choice(is_ruled_out, instead, merged));
            }
        }
        statements
    }

    /// None if the struct has no such field in the target release.
    fn existing_part(&mut self, owner: &Destination, name: &str, at: &Expr) -> Option<Destination> {
        self.field_of(owner.schema.schema.as_struct()?, name)?;
        self.part_of(owner, &Expr::text(name).at(at.span()))
    }

    /// Whether the side that wins has chosen something else than the field `name`.
    fn rules_out(
        &mut self,
        union: Union,
        name: &str,
        members: &Members,
        into: &Destination,
        keeps: bool,
    ) -> Expr {
        let mut of_winner = |name: &str| {
            if keeps {
                Some(self.existing_part(into, name, &into.place)?.place)
            } else {
                member(members, name).cloned()
            }
        };
        match union {
            Union::Of(names) => {
                let others = names.iter().filter(|other| **other != name);
                let chosen = others.filter_map(|other| Some(of_winner(other)?.presence()));
                Expr::some(chosen.collect::<Vec<_>>())
            }
            Union::Tagged { tag, .. } => {
                let is_other = |own: Expr| [own.presence(), own.equals(&Expr::text(tag)).not()];
                Expr::some(of_winner("type").map(is_other).map(Expr::all))
            }
            Union::AllButName => Expr::truth(false),
        }
    }

    /// A volume has some thirty sources, which are too many to go through.
    fn merged_source(
        &mut self,
        value: &Expr,
        members: &Members,
        into: &Destination,
        merge: Merge<'_>,
    ) -> Vec<Statement> {
        let mut sources = members
            .iter()
            .filter(|(key, _)| key.as_text() != Some("name"));
        let whole = |this: &mut Self| {
            let value = this.conform(value, &into.schema, RequiredFields::MustBeGiven);
            let is_kept = merge.keeps && into.place.is_list_item();
            Vec::from_iter((!is_kept).then(|| merge.set(into.clone(), value)))
        };
        match (sources.next(), sources.next()) {
            (None, _) => self.each_merged(members, into, merge),
            (Some((key, source)), None) => {
                let own = self.index(&into.place, key).strict().presence();
                let has_other = Expr::all([into.place.presence(), source.presence(), own.not()]);
                let instead = if merge.keeps { Vec::new() } else { whole(self) };
                let merged = self.each_merged(members, into, merge);
                vec![merge.choice(has_other, instead, merged)]
            }
            // Which one a computed value has is not known.
            (Some(_), Some(_)) => whole(self),
        }
    }
}
