//! Finds where a value may hold a list, map or struct that the server reads by reflection.
//!
//! From 1.37, the request, the namespace and objects of built-in kinds reach CEL as wrappers round
//! Go values. A mutation's `object` is one only if some policy's match conditions ran before it, so
//! emitted CEL has to work either way. Scalars and custom resources are always plain.
//!
//! A reflected value reads like a plain one. It differs as the value of a patch, which is the job
//! of `patch_values`, and in `==`, which is that of `comparisons`.

use super::expressions::{Generator, Local};
use crate::ir::{Expr, ExprKind, Function, Loop, LoopKind, Root, Ty, Variable};
use crate::kubernetes::Resource;

/// The worst that a value may hold. What holds nothing reflected has none.
#[derive(Clone, Copy, Default)]
pub(super) struct Reflected {
    /// The most lists and maps that CEL has built around a reflected part. With none, the value is
    /// reflected as a whole or not at all.
    pub(super) depth: usize,
    /// Whether a struct may be of another type than the value's type says.
    pub(super) is_cast: bool,
    /// Whether it may also hold a value that `format` fails on.
    pub(super) is_unprintable: bool,
}

impl Reflected {
    /// For a list or map that is built from such values.
    fn gathered(self) -> Self {
        Self {
            depth: self.depth + 1,
            ..self
        }
    }

    /// For a member, of the given type, of such a value.
    pub(super) fn member(self, ty: &Ty) -> Option<Self> {
        let depth = self.depth.saturating_sub(1);
        (!is_scalar(ty)).then_some(Self {
            depth,
            is_cast: self.is_cast,
            is_unprintable: self.is_unprintable && (ty.is_loose() || ty.has_cel_type()),
        })
    }

    /// For an item or entry of such a value, which is of type `collection`.
    fn element(self, collection: &Ty) -> Option<Self> {
        self.member(&collection.element().unwrap_or(Ty::Any))
    }

    fn either(self, other: Self) -> Self {
        Self {
            depth: self.depth.max(other.depth),
            is_cast: self.is_cast || other.is_cast,
            is_unprintable: self.is_unprintable || other.is_unprintable,
        }
    }
}

/// Whether `object` and `oldObject` may be reflected in a request for it.
pub(super) fn has_reflected_objects(resource: &Resource) -> bool {
    resource.is_builtin() || resource.kind == "*"
}

pub(super) fn is_scalar(ty: &Ty) -> bool {
    !is_collection(ty) && !matches!(ty, Ty::Any | Ty::Never)
}

fn is_collection(ty: &Ty) -> bool {
    matches!(ty, Ty::List(_) | Ty::Map(_) | Ty::Struct(_) | Ty::Record(_))
}

/// Whether the two have different structs in one position.
pub(super) fn differ_in_struct(one: &Ty, other: &Ty) -> bool {
    match (one, other) {
        (Ty::Struct(one), Ty::Struct(other)) => one.id != other.id,
        (Ty::List(one), Ty::List(other)) | (Ty::Map(one), Ty::Map(other)) => {
            differ_in_struct(one, other)
        }
        (Ty::Record(own), Ty::Record(theirs)) => own.iter().any(|(name, one)| {
            let mut namesakes = theirs.iter().filter(|(known, _)| known == name);
            namesakes.any(|(_, other)| differ_in_struct(one, other))
        }),
        _ => false,
    }
}

/// Whether they are structs of several types, which the type of their list does not say.
fn mixes_structs(items: &[Expr]) -> bool {
    let mut pairs = items.iter().zip(items.iter().skip(1));
    pairs.any(|(a, b)| differ_in_struct(&a.ty, &b.ty))
}

/// Whether it may hold one of CEL's other types, which a loose type does not show.
fn may_hold_cel_type(expr: &Expr) -> bool {
    match &expr.kind {
        _ if expr.ty.has_cel_type() => true,
        _ if !expr.ty.is_loose() => false,
        ExprKind::Variable(variable) => {
            let item_of = variable.item_of.as_ref();
            item_of.is_some_and(|item_of| may_hold_cel_type(&item_of.range))
        }
        kind => kind.children().any(may_hold_cel_type),
    }
}

/// The type that it had before the place that it is written to gave it another.
fn original_type(expr: &Expr) -> Ty {
    let found = match &expr.kind {
        ExprKind::Variable(variable) => Some(variable.ty.clone()),
        ExprKind::Named(named) => Some(named.value.ty.clone()),
        ExprKind::Member { owner, .. } => match expr.field() {
            Some((definition, field)) => Some(Ty::of(&field.schema, definition.builtin)),
            None => owner.ty.element(),
        },
        ExprKind::Call { arguments, .. } => arguments.first().and_then(type_of_end),
        _ => None,
    };
    found.unwrap_or_else(|| expr.ty.clone())
}

/// What the optional holds, if it is a list's `first()` or `last()`.
fn type_of_end(optional: &Expr) -> Option<Ty> {
    match &optional.kind {
        ExprKind::Call {
            function: Function::FIRST | Function::LAST,
            arguments,
            ..
        } => arguments.first()?.ty.element(),
        _ => None,
    }
}

impl Generator<'_> {
    pub(super) fn reflected(&self, expr: &Expr) -> Option<Reflected> {
        self.search().find(expr)
    }

    /// Whether nothing in `body` would be reflected if `variable` were plain.
    pub(super) fn is_plain_but_for(&self, variable: &Variable, body: &Expr) -> bool {
        self.search().find_given(variable, None, body).is_none()
    }

    fn search(&self) -> Search<'_> {
        Search {
            objects_are_reflected: self.scope.objects_are_reflected,
            outer: &self.locals,
            inner: Vec::new(),
        }
    }
}

struct Search<'g> {
    objects_are_reflected: bool,
    outer: &'g [Local],
    /// The variables of the loops that the search has entered.
    inner: Vec<(Variable, Option<Reflected>)>,
}

impl Search<'_> {
    fn find(&mut self, expr: &Expr) -> Option<Reflected> {
        if is_scalar(&expr.ty) {
            return None;
        }
        let found = self.find_by_kind(expr)?;
        Some(Reflected {
            depth: found.depth,
            is_cast: found.is_cast || differ_in_struct(&original_type(expr), &expr.ty),
            is_unprintable: found.is_unprintable || may_hold_cel_type(expr),
        })
    }

    fn find_by_kind(&mut self, expr: &Expr) -> Option<Reflected> {
        match &expr.kind {
            ExprKind::Root { root, .. } => {
                self.is_reflected(*root, &expr.ty).then(Reflected::default)
            }
            ExprKind::Variable(variable) => self.variable(variable),
            ExprKind::Named(named) => self.find(&named.value),
            ExprKind::PodTemplate { path: value } | ExprKind::Guarded { value, .. } => {
                self.find(value)
            }
            ExprKind::Let {
                variable,
                value,
                body,
            } => {
                let bound = self.find(value);
                self.find_given(variable, bound, body)
            }
            ExprKind::Member { owner, .. } => {
                let owner = self.find(owner)?;
                match original_type(expr) {
                    // Such a field of a Go struct holds JSON, which the server decodes.
                    Ty::Any if owner.depth == 0 && expr.field().is_some() => None,
                    ty => owner.member(&ty),
                }
            }
            ExprKind::Call {
                function,
                arguments,
                ..
            } => self.call(*function, arguments.first()?),
            ExprKind::Coalesce {
                value: one,
                fallback: other,
            }
            | ExprKind::Conditional {
                then: one,
                otherwise: other,
                ..
            } => self.find_in_any([one, other]),
            ExprKind::Concat { pieces } => {
                // With nothing before it, a reflected list is passed on as it is.
                let pieces = self.find_in_any(pieces)?;
                Some(pieces.element(&expr.ty).map_or(pieces, Reflected::gathered))
            }
            ExprKind::List { items, .. } => {
                let mut found = self.find_in_any(items)?;
                found.is_cast |= mixes_structs(items);
                Some(found.gathered())
            }
            ExprKind::Record { members } => {
                let values = members.iter().map(|member| &member.value);
                self.find_in_any(values).map(Reflected::gathered)
            }
            ExprKind::Loop(looped) => self.looped(looped),
            ExprKind::Flatten { rows } => {
                let row = self.find(rows)?.element(&rows.ty)?;
                row.element(&expr.ty).map(Reflected::gathered)
            }
            ExprKind::Literal(_)
            | ExprKind::Absent
            | ExprKind::Invalid
            | ExprKind::OrZero { .. }
            | ExprKind::Binary { .. }
            | ExprKind::Negate { .. }
            | ExprKind::Present { .. }
            | ExprKind::Not { .. }
            | ExprKind::Logic { .. }
            | ExprKind::Equal { .. } => None,
        }
    }

    fn find_in_any<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr>) -> Option<Reflected> {
        let found = all.into_iter().filter_map(|each| self.find(each));
        found.reduce(Reflected::either)
    }

    fn find_given(
        &mut self,
        variable: &Variable,
        held: Option<Reflected>,
        body: &Expr,
    ) -> Option<Reflected> {
        self.inner.push((variable.clone(), held));
        let found = self.find(body);
        self.inner.pop();
        found
    }

    fn is_reflected(&self, root: Root, ty: &Ty) -> bool {
        match root {
            Root::Object | Root::Old => self.objects_are_reflected,
            Root::Params => !matches!(ty, Ty::Struct(definition) if !definition.builtin),
            Root::Request | Root::Namespace => true,
        }
    }

    /// A loop's key is not listed, and is a scalar.
    fn variable(&self, variable: &Variable) -> Option<Reflected> {
        match self.inner.iter().rfind(|(known, _)| known == variable) {
            Some((_, held)) => *held,
            None => {
                let mut outer = self.outer.iter();
                outer.rfind(|local| local.variable == *variable)?.reflected
            }
        }
    }

    /// Only these functions pass on a list, map or struct. An optional counts as what it holds.
    fn call(&mut self, function: Function, first: &Expr) -> Option<Reflected> {
        match function {
            Function::FIRST | Function::LAST => self.find(first)?.element(&first.ty),
            Function::VALUE | Function::DYN => self.find(first),
            _ => None,
        }
    }

    fn looped(&mut self, looped: &Loop) -> Option<Reflected> {
        let Loop {
            kind,
            variables,
            body,
            ..
        } = looped;
        let range = self.find(&variables.range);
        let item = range.and_then(|range| range.member(&variables.item.ty));
        let result = self.find_given(&variables.item, item, body);
        match kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => None,
            // One that turns out to keep all its items is written as its range.
            LoopKind::List if result.is_none() => {
                let may_be_range = variables.is_over_list() && !is_collection(&variables.item.ty);
                range.filter(|_| may_be_range).map(|_| Reflected::default())
            }
            LoopKind::List | LoopKind::Map => result.map(Reflected::gathered),
            LoopKind::MergedMap => result?.element(&body.ty).map(Reflected::gathered),
        }
    }
}
