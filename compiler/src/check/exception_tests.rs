//! Turns the lines of an exception into tests of one kind's requests.

use super::Checker;
use super::checker::{Phase, Subject};
use super::exception_terms::Terms;
use crate::diagnostic::{InternalError, Span};
use crate::ir::{Expr, ExprKind, Extent, LogicOp, Operator, Path, Root, Selectors};
use crate::syntax::{self, Exception, ExceptionLineKind};

/// Each line with its test, and whether that is negated.
pub(super) fn conditions(
    exception: &Exception,
) -> impl Iterator<Item = (Span, &syntax::Expr, bool)> {
    exception.lines.iter().filter_map(|line| match &line.kind {
        ExceptionLineKind::When { test, negated } => Some((line.span, test, *negated)),
        _ => None,
    })
}

/// Whether the test can give `wanted` only by who asks, where the object goes, or what else the
/// cluster holds. The stored object is whatever a requester sent before.
pub(super) fn is_beyond_requester(test: &Expr, wanted: bool) -> bool {
    match &test.bare().kind {
        ExprKind::Not { operand } => is_beyond_requester(operand, !wanted),
        ExprKind::Logic { op, operands } => {
            let mut each = operands.iter().map(|it| is_beyond_requester(it, wanted));
            if (*op == LogicOp::And) == wanted {
                each.any(|is_beyond| is_beyond)
            } else {
                each.all(|is_beyond| is_beyond)
            }
        }
        _ => test.reads(Extent::Value).iter().any(|read| {
            let first = read.path.pattern().first().copied();
            match read.path.root {
                Root::Namespace | Root::Params => true,
                Root::Request => matches!(first, Some("userInfo" | "namespace")),
                root => read.path == Path::new(root, ["metadata", "namespace"]),
            }
        }),
    }
}

/// Whether the request's object has the labels and the creation time of what it is about. A Scale
/// has no labels either, but for that there is a warning.
fn has_own_metadata(subject: &Subject) -> bool {
    let resource = &subject.resource;
    resource.schema.field("metadata").is_some()
        && !matches!(&*resource.subresource, "eviction" | "binding" | "token")
}

impl Checker<'_> {
    /// Each line but `namespaces` with its test. None if the kind rules the exception out.
    pub(super) fn exception_lines(
        &mut self,
        written: &Exception,
        terms: &Terms,
        subject: &Subject,
    ) -> Option<Vec<(Span, Expr)>> {
        let mut lines = Vec::new();
        for (span, selectors) in &terms.selectors {
            let test = self.selection(selectors, subject, *span);
            lines.push((*span, self.or_internal_error(test, *span)));
        }
        for (span, test, negated) in conditions(written) {
            let holds = match self.outcome_for_kind(test) {
                Some(outcome) if outcome == negated => return None,
                Some(_) => continue,
                None => self.condition(test),
            };
            lines.push((span, if negated { holds.not() } else { holds }));
        }
        // The server has stamped a new object only by the time that it is validated.
        let is_stamped = has_own_metadata(subject) && subject.phase == Phase::Validation;
        if let Some((last, span)) = terms.until.filter(|_| is_stamped) {
            let metadata = subject.object().strict_field("metadata");
            let created = metadata.and_then(|it| it.strict_field("creationTimestamp"));
            let end = Expr::text(&format!("{last}T23:59:59Z"));
            let test = created.map(|created| created.compare(Operator::Greater, end).not());
            lines.push((span, self.or_internal_error(test, span)));
        }
        Some(lines)
    }

    fn selection(&mut self, selectors: &Selectors, subject: &Subject, span: Span) -> Option<Expr> {
        if selectors.namespaces.is_null() {
            let is_selected = subject.object().is_selected_by(&selectors.objects);
            return Some(Expr::all([
                Expr::truth(has_own_metadata(subject)),
                is_selected,
            ]));
        }
        let namespace = self.builtin_name(subject, "namespace", span)?;
        let is_selected = namespace.is_selected_by(&selectors.namespaces);
        Some(Expr::all([namespace.presence(), is_selected]))
    }

    fn or_internal_error(&mut self, test: Option<Expr>, span: Span) -> Expr {
        test.unwrap_or_else(|| {
            let fault = InternalError::new("the request lacks what this line tests");
            self.report(fault.report("an exception", span));
            Expr::invalid()
        })
    }
}
