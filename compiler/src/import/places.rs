//! What a path leads to and where it comes from, read from its tree, and names for new variables.

use super::typed::Typed;
use crate::kubernetes::{Schema, Shape};
use crate::syntax::{Expr, ExprKind, is_variable_name};

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

/// `wanted`, or else that with the lowest number that makes it free.
pub(super) fn unused_name(
    wanted: &str,
    separator: &str,
    is_taken: impl Fn(&str) -> bool,
) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{wanted}{separator}{number}");
    }
    name
}

/// The name of a variable or a field.
fn own_name(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Name(name) => Some(name),
        ExprKind::Field { name, .. } => Some(&name.text),
        _ => None,
    }
}

/// The last of the values that an operator joins or chooses from. It stands for them all.
fn last_operand(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Binary { right, .. } => last_operand(right),
        ExprKind::Conditional { otherwise, .. } => last_operand(otherwise),
        _ => expr,
    }
}

/// The expression, and each that it starts with: `a.b.filter(…)`, then `a.b`, then `a`.
fn origins(expr: &Expr) -> impl Iterator<Item = &Expr> {
    std::iter::successors(Some(expr), |expr| match &expr.kind {
        ExprKind::Binary { left, .. } => Some(left),
        _ => expr.receiver(),
    })
}

impl Typed {
    /// Whether it is exactly this variable or path, such as `pod.metadata`.
    pub(super) fn is_path(&self, dotted: &'static str) -> bool {
        self.expr.is_same(&Expr::path(dotted))
    }

    /// The name of the variable or field that it ends in.
    pub(super) fn last_name(&self) -> Option<&str> {
        own_name(last_operand(&self.expr))
    }

    /// The name before the last, such as `spec` in `pod.spec.containers`.
    pub(super) fn owner_name(&self) -> Option<&str> {
        own_name(last_operand(&self.expr).receiver()?)
    }

    /// Whether it ends in a map's entry or a list's item.
    pub(super) fn is_entry(&self) -> bool {
        matches!(last_operand(&self.expr).kind, ExprKind::Index { .. })
    }

    /// Whether a field is read on the way to it.
    pub(super) fn goes_through_field(&self) -> bool {
        origins(&self.expr).any(|step| matches!(step.kind, ExprKind::Field { .. }))
    }

    /// Whether it is `source`, or is made from it by fields, methods and operators.
    pub(super) fn starts_with(&self, source: &Typed) -> bool {
        origins(&self.expr).any(|origin| origin.is_same(&source.expr))
    }

    /// Whether it is a part of this variable's value.
    pub(super) fn is_inside(&self, variable: &str) -> bool {
        let mut owners = origins(&self.expr).skip(1);
        owners.any(|owner| owner.is_variable(variable))
    }

    /// Whether it is one of a Pod's lists of containers, or the built-in `containers`.
    pub(super) fn is_container_list(&self) -> bool {
        let name = self.last_name();
        name.is_some_and(|name| CONTAINER_LISTS.contains(&name))
    }

    /// Whether it is the built-in list of all of a Pod's containers.
    pub(super) fn is_all_containers(&self) -> bool {
        self.expr.is_variable("containers")
    }

    /// Whether the items of this list have such a field.
    pub(super) fn items_have(&self, field: &str) -> bool {
        let item = self.item_schema();
        item.is_some_and(|item| item.field(field).is_some())
    }

    /// A name for one item of this list, which `is_taken` does not refuse.
    pub(super) fn item_name(&self, is_taken: impl Fn(&str) -> bool) -> String {
        let item = self.item_schema();
        let definition = item.as_ref().and_then(Schema::as_struct);
        let wanted = match definition.map(|definition| definition.name()) {
            Some("Container" | "EphemeralContainer") => "c",
            Some("VolumeMount") => "mount",
            Some("EnvVar") => "variable",
            _ => self.singular_name().unwrap_or("item"),
        };
        unused_name(wanted, "", is_taken)
    }

    /// `volume` for `spec.volumes`, and `path` for `host_paths`.
    fn singular_name(&self) -> Option<&str> {
        let word = self.last_name()?.rsplit('_').next()?;
        let singular = word.strip_suffix('s')?;
        let is_confusing = matches!(singular, "pod" | "namespace" | "request" | "param");
        (is_variable_name(singular) && !is_confusing).then_some(singular)
    }

    /// For a template that puts text before or after `place`: whether that text is there already.
    pub(super) fn is_already_around(&self, place: &Typed) -> Option<Typed> {
        let ExprKind::Format(pieces) = &self.expr.kind else {
            return None;
        };
        if !pieces.iter().any(|piece| piece.is_same(&place.expr)) {
            return None;
        }
        let (method, text) = match pieces.first()?.as_text() {
            Some(prefix) => ("startsWith", prefix),
            None => ("endsWith", pieces.last()?.as_text()?),
        };
        Some(place.method(method, &[&Typed::text(text)], Shape::Bool))
    }
}
