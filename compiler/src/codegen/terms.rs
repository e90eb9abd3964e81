//! Terms to CEL. What is already known at each point is not tested again.

use super::scope::Scope;
use super::tree::{Cel, Entry, is_open, settled};
use crate::cel::Type;
use crate::check::{Facts, Form, LoopKind, Root, Scalar, Term, Ty};

/// A named value with no more parts than this is written out at each use.
const MAX_INLINE_SIZE: usize = 3;

pub(super) struct Generator<'a> {
    pub(super) scope: &'a mut Scope,
    /// Match conditions cannot use a policy's variables.
    pub(super) has_variables: bool,
    locals: Vec<(Term, Cel)>,
}

fn is_path(term: &Term) -> bool {
    match term.bare().shape() {
        (Form::Member { .. } | Form::OrZero, [owner, key]) => {
            is_path(owner) && key.as_scalar().is_some()
        }
        (_, parts) => parts.is_empty(),
    }
}

impl<'a> Generator<'a> {
    pub(super) fn new(scope: &'a mut Scope, has_variables: bool) -> Self {
        Self {
            scope,
            has_variables,
            locals: Vec::new(),
        }
    }

    /// The value of a term that is known to have one.
    pub(super) fn value(&mut self, term: &Term, facts: &Facts) -> Cel {
        let is_test = matches!(
            term.form,
            Form::Present
                | Form::Equal
                | Form::And
                | Form::Or
                | Form::Loop(LoopKind::All | LoopKind::Exists)
        );
        if let Some(known) = (is_test || (matches!(term.ty, Ty::Bool) && term.guards().is_empty()))
            .then(|| facts.outcome(term))
            .flatten()
        {
            return Cel::truth(known);
        }
        match term.shape() {
            (Form::Scalar(Scalar(value)), _) => Cel::scalar(value),
            (Form::Root(root, _), _) => self.root(*root),
            (Form::Variable(_), _) => self
                .locals
                .iter()
                .rfind(|(local, _)| local.form == term.form)
                .map_or_else(Cel::null, |(_, name)| name.clone()),
            (Form::Member { by_name, .. }, [owner, key]) => {
                self.value(owner, facts)
                    .member(self.value(key, facts), *by_name, false)
            }
            (Form::OrZero, [member, zero]) => {
                self.coalesce(member, zero, &facts.given(&term.presence(), true))
            }
            (Form::Named(name), [inner]) => self.named(name, inner, facts),
            (Form::Pod, _) => self.scope.pod(self.has_variables),
            (Form::PodPointer, _) => self.scope.pod_pointer(),
            (Form::Call { name, .. }, pieces) if name == "_+_" => {
                Cel::joined(self.values(pieces, facts))
            }
            (Form::Call { name, is_method }, arguments) => {
                Cel::call(name, *is_method, self.values(arguments, facts))
            }
            (Form::Guarded, [test, value]) => self.value(value, &facts.given(test, true)),
            (Form::Present, [path]) => self.is_present(path, facts),
            (Form::Coalesce, [value, fallback]) => self.coalesce(value, fallback, facts),
            (Form::Not, [inner]) => self.value(inner, facts).not(),
            (Form::And | Form::Or, terms) => self.logic(term.form == Form::Or, terms, facts),
            (Form::Equal, [a, b]) => self.equal(a, b, facts),
            (Form::Conditional, [test, then, otherwise]) if then.presence().is(false) => {
                self.value(otherwise, &facts.given(test, false))
            }
            (Form::Conditional, [test, then, otherwise]) if otherwise.presence().is(false) => {
                self.value(then, &facts.given(test, true))
            }
            (Form::Conditional, [test, then, otherwise]) => {
                self.choose(test, then, otherwise, facts)
            }
            (Form::List { whole }, items) => {
                Cel::list(self.entries(items.iter().map(|item| (None, item, *whole)), facts))
            }
            (Form::Record { required }, _) => Cel::map(
                self.entries(
                    term.members()
                        .zip(required)
                        .map(|((key, value), required)| (Some(key), value, *required)),
                    facts,
                ),
            ),
            (Form::Loop(kind), [range, key, item, filter, body]) => {
                self.comprehension(*kind, [range, key, item, filter, body], facts)
            }
            (Form::Flatten, [rows]) => self.flatten(rows, facts),
            (Form::Patch(op), parts) => Cel::patch(
                ["op", "path", "value"]
                    .into_iter()
                    .zip([Cel::text(op)].into_iter().chain(self.values(parts, facts))),
            ),
            _ => Cel::unreached(),
        }
    }

    fn values(&mut self, terms: &[Term], facts: &Facts) -> Vec<Cel> {
        terms.iter().map(|term| self.value(term, facts)).collect()
    }

    fn root(&mut self, root: Root) -> Cel {
        match root {
            Root::Object => self.scope.object(),
            Root::Old => Cel::word("oldObject", Type::Dyn),
            Root::Params => Cel::word("params", Type::Dyn),
            Root::Request => Scope::request(),
            Root::Namespace => Cel::word("namespaceObject", Type::named("kubernetes.Namespace")),
        }
    }

    /// The server evaluates a variable when it is first used, which is after the guards of that use.
    fn named(&mut self, name: &str, value: &Term, facts: &Facts) -> Cel {
        if !self.has_variables
            || value.size <= MAX_INLINE_SIZE
            || matches!(value.form, Form::Named(_))
            || is_path(value)
            || value.is_open()
        {
            return self.value(value, facts);
        }
        let cel = Generator::new(self.scope, true)
            .value(value, &Facts::default().given(&value.presence(), true));
        self.scope.variable(name, cel)
    }

    /// Rows that turn out to be empty have no item type, and would make a whole patch `dyn`.
    fn flatten(&mut self, rows: &Term, facts: &Facts) -> Cel {
        let (cel, stand_in) = (
            self.value(rows, facts),
            Term::variable("rows", rows.ty.clone(), false, None),
        );
        if cel.is_empty_list() || cel.maps_to_empty_lists() {
            return nothing(LoopKind::List);
        }
        self.locals.push((stand_in.clone(), cel));
        let items = self.value(&crate::lower::flattened(stand_in), facts);
        self.locals.pop();
        items
    }

    fn logic(&mut self, decisive: bool, terms: &[Term], facts: &Facts) -> Cel {
        let mut facts = facts.clone();
        let operand = |term: &Term| {
            let cel = self.value(term, &facts);
            facts.learn(term, !decisive);
            cel
        };
        Cel::logic(decisive, terms.iter().map(operand))
    }

    pub(super) fn choose(
        &mut self,
        test: &Term,
        then: &Term,
        otherwise: &Term,
        facts: &Facts,
    ) -> Cel {
        let condition = self.value(test, facts);
        let mut branch = |outcome| {
            self.value(
                if outcome { then } else { otherwise },
                &facts.given(test, outcome),
            )
        };
        match [true, false]
            .into_iter()
            .find(|outcome| condition.is(*outcome))
        {
            Some(outcome) => branch(outcome),
            None => Cel::choose(condition, branch(true), branch(false)),
        }
    }

    /// The members of a literal: key, value, and whether the value is known to be there.
    fn entries<'t>(
        &mut self,
        members: impl Iterator<Item = (Option<&'t Term>, &'t Term, bool)>,
        facts: &Facts,
    ) -> Vec<Entry> {
        let mut found = Vec::new();
        for (key, value, is_sure) in members {
            let has_key = key.map_or(Term::truth(true), Term::presence);
            let presence = Term::all([
                has_key.clone(),
                if is_sure {
                    Term::truth(true)
                } else {
                    value.presence()
                },
            ]);
            let test = self.value(&presence, facts);
            if !test.is(false) {
                let chain = self
                    .as_chain(value, facts)
                    .filter(|_| !test.is(true) && has_key.is(true));
                let key = key.map(|key| self.coalesce(key, &Term::text(""), facts));
                found.push((
                    key,
                    test,
                    chain,
                    self.value(value, &facts.given(&presence, true)),
                ));
            }
        }
        let first = found.first().map(|(.., value)| settled(&value.ty));
        let is_mixed = found.len() > 1
            && found
                .iter()
                .any(|(.., value)| Some(&value.ty) != first.as_ref());
        let entry = |(key, test, chain, value): (Option<Cel>, Cel, Option<Cel>, Cel)| {
            let value = if is_mixed { value.dynamic() } else { value };
            match chain.filter(|chain| *chain.content_type() == value.ty) {
                _ if test.is(true) => Entry {
                    key,
                    value,
                    optional: false,
                },
                chain => Entry {
                    key,
                    value: chain.unwrap_or_else(|| value.only_if(test)),
                    optional: true,
                },
            }
        };
        found.into_iter().map(entry).collect()
    }

    fn comprehension(
        &mut self,
        kind: LoopKind,
        [range, key, item, filter, body]: [&Term; 5],
        facts: &Facts,
    ) -> Cel {
        let (inside, over_list) = (facts.in_round(range, key), matches!(key.ty, Ty::Int));
        let (range, facts) = (self.value(range, facts), &inside);
        let (range, key_type, item_type) = match settled(&range.ty) {
            _ if range.is_empty_list() && kind != LoopKind::MapEntry => return nothing(kind),
            _ if is_open(&range.ty) => (range.dynamic(), Type::Dyn, Type::Dyn),
            Type::List(item) if over_list => (range, Type::Int, (*item).clone()),
            Type::Map(key, item) if !over_list => (range, (*key).clone(), (*item).clone()),
            _ => (range.dynamic(), Type::Dyn, Type::Dyn),
        };
        let is_used = |variable: &Term| filter.mentions(variable) || body.mentions(variable);
        let needs_both = matches!(kind, LoopKind::Map | LoopKind::MapEntry)
            || is_used(if over_list { key } else { item });
        let bound = [
            (key, key_type.clone(), needs_both || !over_list),
            (item, item_type, needs_both || over_list),
        ];
        let outer = self.locals.len();
        for (variable, ty, _) in bound.into_iter().filter(|(.., is_bound)| *is_bound) {
            let name = Scope::local_name(variable, self.locals.iter().map(|(_, taken)| taken));
            self.locals.push((variable.clone(), Cel::word(name, ty)));
        }
        let (test, result) = (
            self.value(filter, facts),
            self.value(body, &facts.given(filter, true)),
        );
        let names: Vec<Cel> = self.locals.drain(outer..).map(|(_, name)| name).collect();
        let keeps_items = names == [result.clone()];
        let (name, ty) = match kind {
            _ if test.is(false) && kind == LoopKind::List => return nothing(kind),
            LoopKind::All | LoopKind::Exists if result.is(kind == LoopKind::All) => return result,
            LoopKind::All => ("all", Type::Bool),
            LoopKind::Exists => ("exists", Type::Bool),
            LoopKind::ExistsOne => (
                if needs_both {
                    "existsOne"
                } else {
                    "exists_one"
                },
                Type::Bool,
            ),
            LoopKind::List if keeps_items && test.is(true) && over_list => return range,
            LoopKind::List if keeps_items && !test.is(true) => {
                return Cel::comprehension(
                    range,
                    "filter",
                    names,
                    vec![test],
                    Type::list(result.ty),
                );
            }
            LoopKind::List => (
                if needs_both { "transformList" } else { "map" },
                Type::list(result.ty.clone()),
            ),
            LoopKind::Map => ("transformMap", Type::map(key_type, result.ty.clone())),
            LoopKind::MapEntry => (
                "transformMapEntry",
                if result.ty == Type::Dyn {
                    Type::map(Type::Dyn, Type::Dyn)
                } else {
                    result.ty.clone()
                },
            ),
        };
        Cel::comprehension(
            range,
            name,
            names,
            (!test.is(true))
                .then_some(test)
                .into_iter()
                .chain([result])
                .collect(),
            ty,
        )
    }
}

/// What a loop with no rounds gives.
fn nothing(kind: LoopKind) -> Cel {
    match kind {
        LoopKind::List => Cel::list(Vec::new()),
        LoopKind::Map | LoopKind::MapEntry => Cel::map(Vec::new()),
        _ => Cel::truth(kind == LoopKind::All),
    }
}
