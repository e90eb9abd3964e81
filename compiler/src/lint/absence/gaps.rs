//! The ways in which a value can be absent when a validating policy reads it.

use super::assured::Assured;
use super::meaning::{Meaning, is_alternative};
use super::scenario::Premise;
use super::shapes::{as_call, collection, conjuncts, unguarded, written_filter};
use crate::diagnostic::Span;
use crate::ir::{
    AbsentItems, Expr, ExprKind, Function, Literal, LoopKind, Operator, Path, Root, Ty,
};

/// No more are listed for one value, since only the first that matters is reported.
const MAX_GAPS: usize = 64;

#[derive(Clone)]
pub(super) struct Gap {
    /// The part of the value that is absent, as the author would name it.
    pub(super) part: Expr,
    pub(super) span: Span,
    pub(super) cause: Cause,
    pub(super) meaning: Meaning,
    /// The test with which the author would ask about it.
    pub(super) guard: Expr,
    pub(super) premises: Vec<Premise>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    Missing,
    /// It is left out and reads as its zero, although Kubernetes takes it for another value.
    ReadsAsZero,
    NoTag,
    FailedConversion,
    /// An untyped value is not of the type that its use needs.
    OtherType,
    /// The first, last, least or greatest item of a list that has none.
    NoItems,
}

pub(super) fn of(value: &Expr, assured: &Assured<'_>) -> Vec<Gap> {
    let mut finder = Finder {
        assured,
        premises: Vec::new(),
        gaps: Vec::new(),
    };
    finder.value(value, Naming::at(value.span()));
    finder.gaps
}

/// How to name what is found further in.
#[derive(Clone, Copy)]
struct Naming<'e> {
    /// The innermost that the author wrote.
    span: Span,
    /// The path or `??` that is being read.
    part: Option<&'e Expr>,
    /// The whole path, while its owners are looked at.
    path: Option<&'e Expr>,
}

impl<'e> Naming<'e> {
    fn at(span: Span) -> Self {
        Self {
            span,
            part: None,
            path: None,
        }
    }

    fn entering(self, value: &Expr) -> Self {
        if self.part.is_some() || value.span().is_unset() {
            return self;
        }
        Self::at(value.span())
    }

    fn along(self, path: &'e Expr) -> Self {
        Self {
            part: self.part.or(Some(path)),
            path: self.path.or(Some(path)),
            ..self
        }
    }

    fn afresh(self) -> Self {
        Self::at(self.span)
    }
}

struct Finder<'a> {
    assured: &'a Assured<'a>,
    premises: Vec<Premise>,
    gaps: Vec<Gap>,
}

impl Finder<'_> {
    fn given(&mut self, premises: impl IntoIterator<Item = Premise>, find: impl FnOnce(&mut Self)) {
        let outer = self.premises.len();
        self.premises.extend(premises);
        find(self);
        self.premises.truncate(outer);
    }

    fn add(&mut self, absent: &Expr, guard: &Expr, cause: Cause, naming: Naming<'_>) {
        let meaning = match cause {
            Cause::Missing | Cause::ReadsAsZero => {
                Meaning::of(naming.path.unwrap_or(absent), absent)
            }
            Cause::NoTag => Meaning::Like(Expr::text("latest")),
            Cause::FailedConversion | Cause::OtherType | Cause::NoItems => Meaning::Unknown,
        };
        let own = [
            Premise::Outcome(guard.clone(), false),
            Premise::Absent(absent.clone()),
        ];
        self.gaps.push(Gap {
            part: naming.part.unwrap_or(absent).clone(),
            span: naming.span,
            cause,
            meaning,
            guard: guard.clone(),
            premises: self.premises.iter().cloned().chain(own).collect(),
        });
    }

    fn value<'e>(&mut self, value: &'e Expr, naming: Naming<'e>) {
        if self.gaps.len() >= MAX_GAPS {
            return;
        }
        let naming = naming.entering(value);
        match &value.kind {
            ExprKind::Named(named) => self.value(&named.value, naming),
            ExprKind::PodTemplate { path } => self.value(path, naming),
            ExprKind::Root { .. } if !self.assured.has(value) => {
                self.add(value, &value.present(), Cause::Missing, naming);
            }
            ExprKind::Member { owner, key, .. } => {
                self.member(value, owner, key, naming.along(value));
                self.value(key, naming.afresh());
            }
            ExprKind::OrZero { member, .. } => {
                if let Some((owner, _)) = member.parent() {
                    self.value(owner, naming.along(value));
                }
                if matches!(Meaning::of(value, member), Meaning::Like(_))
                    && !self.assured.has(member)
                {
                    self.add(
                        member,
                        &member.present(),
                        Cause::ReadsAsZero,
                        naming.along(value),
                    );
                }
            }
            ExprKind::Guarded { test, value: inner } => self.guarded(value, test, inner, naming),
            ExprKind::Coalesce {
                value: first,
                fallback,
            } => {
                let known = self.gaps.len();
                let naming = Naming {
                    part: naming.part.or(Some(value)),
                    ..naming
                };
                self.given([Premise::Absent(first.clone())], |this| {
                    this.value(fallback, naming);
                });
                if self.gaps.len() > known && of(first, self.assured).is_empty() {
                    self.gaps.truncate(known);
                }
            }
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => {
                for (branch, outcome) in [(then, true), (otherwise, false)] {
                    self.given([Premise::Outcome(test.clone(), outcome)], |this| {
                        this.value(branch, naming.afresh());
                    });
                }
            }
            ExprKind::Call { .. }
            | ExprKind::Binary { .. }
            | ExprKind::Negate { .. }
            | ExprKind::Concat { .. }
            | ExprKind::List {
                absent_items: AbsentItems::MakeListAbsent,
                ..
            } => {
                for operand in value.kind.children() {
                    self.value(operand, naming.afresh());
                }
            }
            _ => {}
        }
    }

    fn member<'e>(&mut self, member: &'e Expr, owner: &'e Expr, key: &Expr, naming: Naming<'e>) {
        if self.assured.has(member) {
            return self.value(owner, naming);
        }
        let guard = member.present();
        if owner.ty.is_list() && picks_an_end(key, owner) {
            self.value(owner, naming);
            return self.without_items(owner, naming, &mut |this| {
                this.add(member, &guard, Cause::Missing, naming);
            });
        }
        // A volume that lacks `emptyDir.sizeLimit` is of interest only if it is an `emptyDir`.
        let lineage = owner.lineage().into_iter();
        let mut premises: Vec<Premise> = lineage
            .filter(|step| is_alternative(step))
            .map(|step| Premise::holds(&step.present()))
            .collect();
        premises.extend(self.assured.limit_behind(member).map(Premise::Absent));
        if member.path() == Some(Path::new(Root::Request, ["name"])) {
            let operation = owner.strict_field("operation");
            premises.extend(operation.map(|each| Premise::StandIn(each, Expr::text("DELETE"))));
        }
        if let Some(Literal::Int(index)) = key.as_literal() {
            premises.push(Premise::Length(owner.clone(), *index));
            if let (1, Some(("split", [text, separator, ..]))) = (index, as_call(owner)) {
                let is_split = text.satisfies(Function::CONTAINS, vec![separator.clone()]);
                premises.push(Premise::Outcome(is_split, false));
            }
        }
        self.given(premises, |this| {
            this.add(member, &guard, Cause::Missing, naming);
        });
        // The absence of an owner is just one way for it to be missing, unless that is computed.
        if !member.base().is_path_step() && member.path().is_none() {
            self.value(member.base(), naming.afresh());
        }
    }

    fn guarded<'e>(
        &mut self,
        whole: &'e Expr,
        test: &'e Expr,
        value: &'e Expr,
        naming: Naming<'e>,
    ) {
        if let Some(image) = test.image_asked_for_tag() {
            self.add(whole, test, Cause::NoTag, naming);
            return self.value(image, naming.afresh());
        }
        self.value(value, naming);
        let naming = naming.afresh();
        let already_tested = value.guards();
        for guard in conjuncts(test) {
            match &guard.bare().kind {
                _ if already_tested.contains(guard) => {}
                ExprKind::Present { path } => self.value(path, naming),
                _ => self.precondition(whole, guard, value, naming),
            }
        }
    }

    /// `value` has no answer unless `guard` holds.
    fn precondition<'e>(
        &mut self,
        whole: &Expr,
        guard: &Expr,
        value: &'e Expr,
        naming: Naming<'e>,
    ) {
        if let Some(list) = list_that_needs_items(guard) {
            return self.without_items(list, naming, &mut |this| {
                this.add(whole, guard, Cause::NoItems, naming);
            });
        }
        if tests_type(guard) {
            return self.add(whole, guard, Cause::OtherType, naming);
        }
        if let ExprKind::Loop(each) = &guard.kind {
            // Every item must be an amount. Where it is a quantity, the schema has seen to that.
            if !each.variables.item.ty.is_quantity() {
                self.add(whole, guard, Cause::FailedConversion, naming);
            }
            return;
        }
        match quantity_behind(guard).or(as_call(value)) {
            // It would have to be beyond 10^18.
            Some(("int", [number])) if matches!(number.ty, Ty::Double) => {}
            Some(("substring" | "charAt" | "indexOf" | "lastIndexOf", [text, .., position])) => {
                // A computed position has most likely been found in that very text.
                if let Some(Literal::Int(position @ 1..)) = position.as_literal() {
                    self.given([Premise::Length(text.clone(), position - 1)], |this| {
                        this.add(whole, guard, Cause::Missing, naming);
                    });
                }
            }
            Some((name, [first, rest @ ..])) if is_conversion(name) => {
                let text = rest.last().filter(|last| last.ty.is_text());
                let text = text.unwrap_or(first);
                if is_tried_by_checker(whole, name, text) {
                    self.add(whole, guard, Cause::OtherType, naming);
                } else if !self.assured.is_well_formed(text, name) {
                    self.given([Premise::Malformed(text.clone())], |this| {
                        this.add(whole, guard, Cause::FailedConversion, naming);
                    });
                }
            }
            _ => self.add(whole, guard, Cause::Missing, naming),
        }
    }

    /// Calls `add` if the list can be empty, and lists what can make every item vanish from it.
    fn without_items(&mut self, list: &Expr, naming: Naming<'_>, add: &mut dyn FnMut(&mut Self)) {
        let list = collection(list);
        self.given([Premise::Length(list.clone(), 0)], |this| {
            match &list.kind {
                ExprKind::Loop(looped)
                    if looped.kind == LoopKind::List && written_filter(looped).is_true() =>
                {
                    this.without_items(&looped.variables.range, naming, add);
                    this.given([Premise::Round(looped.variables.clone())], |this| {
                        this.value(&looped.body, naming.afresh());
                    });
                }
                _ if this.assured.has_items(list) => this.value(list, naming.afresh()),
                _ => add(this),
            }
        });
    }
}

/// Whether the index is `0` or `size(list) - 1`.
fn picks_an_end(index: &Expr, list: &Expr) -> bool {
    match &unguarded(index).kind {
        ExprKind::Binary {
            op: Operator::Subtract,
            left,
            right,
        } => {
            *right == Expr::int(1)
                && matches!(as_call(left), Some(("size", [counted])) if collection(counted) == list)
        }
        _ => *index == Expr::int(0),
    }
}

/// The list, if the guard is that of its `min`, `max`, `first` or `last`.
fn list_that_needs_items(guard: &Expr) -> Option<&Expr> {
    match &guard.bare().kind {
        ExprKind::Coalesce { value, .. } => list_that_needs_items(value),
        ExprKind::Binary {
            op: Operator::Greater,
            left,
            right,
        } if *right == Expr::int(0) => match as_call(left)? {
            ("size", [list]) => Some(list),
            _ => None,
        },
        _ => match as_call(guard)? {
            ("hasValue", [optional]) => match as_call(optional)? {
                ("first" | "last", [list]) => Some(list),
                _ => None,
            },
            _ => None,
        },
    }
}

/// Whether the conversion is only one of the ways in which a comparison tries to read a value.
fn is_tried_by_checker(conversion: &Expr, name: &str, text: &Expr) -> bool {
    text.any(&mut |part| {
        part.span() == conversion.span()
            && (name != "quantity" || matches!(part.ty, Ty::Any | Ty::IntOrString))
    })
}

/// The call that this guard is for. Once a quantity is printed again, only its guard is left.
fn quantity_behind(guard: &Expr) -> Option<(&'static str, &[Expr])> {
    match &guard.bare().kind {
        ExprKind::Coalesce { value, .. } => quantity_behind(value),
        _ => as_call(guard)
            .filter(|(name, _)| *name == Function::IS_QUANTITY.name())
            .map(|(_, arguments)| (Function::QUANTITY.name(), arguments)),
    }
}

fn tests_type(guard: &Expr) -> bool {
    match &guard.bare().kind {
        ExprKind::Logic { operands, .. } => operands.iter().any(tests_type),
        ExprKind::Equal { left, .. } => matches!(as_call(left), Some(("type", _))),
        _ => false,
    }
}

fn is_conversion(name: &str) -> bool {
    Function::named(name).is_some_and(Function::is_conversion)
        || matches!(
            name,
            "quantity"
                | "asInteger"
                | "semver"
                | "url"
                | "ip"
                | "cidr"
                | "containsIP"
                | "containsCIDR"
                | "ip.isCanonical"
        )
}
