//! Checks `require`, and the ways round it.

use super::conflicts::{overlap, segments};
use super::{Checker, Form, Frame, Requirement, ResourcePolicy, Term, Ty};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::Expr;

/// The places that a term reads. The flag is false where only the length or keys matter.
fn reads<'t>(term: &'t Term, whole: bool, found: &mut Vec<(&'t Term, bool)>) {
    match term.bare().shape() {
        (Form::Member { .. } | Form::Variable(_) | Form::Root(..), _) if term.place().is_some() => {
            found.push((term, whole));
            term.place()
                .into_iter()
                .flatten()
                .for_each(|key| reads(key, true, found));
        }
        (Form::Loop(_), [range, _, _, rest @ ..]) => {
            reads(range, false, found);
            rest.iter().for_each(|part| reads(part, true, found));
        }
        (Form::Present, parts) => parts.iter().for_each(|part| reads(part, false, found)),
        (Form::Coalesce | Form::OrZero, parts) => {
            parts.iter().for_each(|part| reads(part, whole, found))
        }
        (Form::Call { name, .. }, parts) => parts
            .iter()
            .for_each(|part| reads(part, name != "size" && (whole || name != "_+_"), found)),
        (_, parts) => parts.iter().for_each(|part| reads(part, true, found)),
    }
}

fn places_read<'t>(terms: impl IntoIterator<Item = &'t Term>) -> Vec<(&'t Term, bool)> {
    let mut found = Vec::new();
    terms
        .into_iter()
        .for_each(|term| reads(term, true, &mut found));
    found
}

/// Whether a term reads `field` of an item of the joined `containers`, where `place` is that field of a real container.
fn reads_through_containers(term: &Term, place: &Term) -> bool {
    let written = place.lineage();
    let Some(at) = written
        .iter()
        .position(|step| matches!(&step.ty, Ty::Struct(owner) if owner.id == "core.v1.Container"))
    else {
        return false;
    };
    let tail: Vec<&str> = segments(place).into_iter().skip(at).collect();
    let mut inner: Vec<*const super::term::Node> = Vec::new();
    term.any(&mut |read| {
        let is_outermost = !inner.contains(&std::ptr::from_ref(&**read));
        inner.extend(read.parent().map(|(owner, _)| std::ptr::from_ref(&**owner)));
        let lineage = read.lineage();
        let through = matches!(lineage.first().map(|base| &base.form), Some(Form::Named(name)) if name == super::scope::ALL_CONTAINERS);
        let keys = lineage.iter().skip(2).filter_map(|step| step.parent()).map(|(_, key)| key.as_text().unwrap_or("*"));
        through && is_outermost && lineage.len() > 2 && !tail.is_empty() && keys.zip(&tail).all(|(a, b)| a == *b || a == "*" || *b == "*")
    })
}

/// The operands whose absence alone can give `test` this outcome.
fn absences<'t>(test: &'t Term, outcome: bool, found: &mut Vec<&'t Term>) {
    match (test.bare().shape(), outcome) {
        ((Form::Not, [inner]), _) => absences(inner, !outcome, found),
        ((Form::And | Form::Or, parts), _) => {
            parts.iter().for_each(|part| absences(part, outcome, found))
        }
        ((Form::Conditional, [_, branches @ ..]), _) => branches
            .iter()
            .for_each(|part| absences(part, outcome, found)),
        ((Form::Loop(_), [.., body]), _) => absences(body, outcome, found),
        ((Form::Equal, both), false) => found.extend(both),
        ((Form::Coalesce, [value, fallback]), false)
            if fallback.is(false) && matches!(value.bare().form, Form::Call { .. }) =>
        {
            found.extend(value.bare().parts.iter());
        }
        _ => {}
    }
}

impl Checker<'_> {
    pub(super) fn requirement(&mut self, test: &Expr, message: &Expr, span: Span) {
        let fallback = format!(
            "failed requirement: {:.120}",
            crate::syntax::one_line(self.library.sources.excerpt(test.span))
        );
        let (test, message) = (self.condition(test), self.expression(message));
        let message = self.expect(message, &Ty::String);
        let breaks_line = message.any(&mut |piece| {
            piece
                .as_text()
                .is_some_and(|text| text.trim().contains(['\n', '\r']))
        });
        if breaks_line || message.as_text().is_some_and(|text| text.trim().is_empty()) {
            self.refuse(
                Code::BadValue,
                message.span,
                "a message must be one line of text",
                "the server refuses a blank message or a line break",
            );
        }
        self.requirements.push(Requirement {
            frames: self.frames.clone(),
            test,
            message,
            fallback,
            span,
        });
    }

    pub(super) fn check_bypasses(
        &mut self,
        variant: &mut ResourcePolicy,
        mutating: &[ResourcePolicy],
        matches_scale: bool,
    ) {
        let writes: Vec<_> = mutating
            .iter()
            .filter(|other| other.resource.is_same_endpoint(&variant.resource))
            .flat_map(|other| &other.writes)
            .collect();
        for requirement in &variant.requirements {
            let around = requirement.frames.iter().filter_map(|frame| {
                if let Frame::If { test, .. } = frame {
                    Some(test)
                } else {
                    None
                }
            });
            let conditions: Vec<&Term> = variant.conditions.iter().chain(around).collect();
            for (condition, write) in conditions
                .iter()
                .flat_map(|condition| writes.iter().map(move |write| (*condition, write)))
            {
                let reach = isize::from(matches!(write.action, super::Action::Insert(_)));
                let touches = |(read, whole): &(&Term, bool)| {
                    overlap(&write.place, read).is_some_and(|depth| *whole || depth + reach <= 1)
                };
                if places_read([condition]).iter().any(touches)
                    || reads_through_containers(condition, &write.place)
                {
                    let found = Diagnostic::new(
                        Code::RequireBypassed,
                        condition.span,
                        "this condition of a `require` reads a place that the policy writes",
                    );
                    let help = "validation sees the object after the write, so the write can switch the `require` off; test something else";
                    self.report(found.related(write.span, "written here").help(help));
                }
            }
            self.passes_by_absence(requirement, &conditions);
            let paths: Vec<Vec<&str>> =
                places_read(conditions.into_iter().chain([&requirement.test]))
                    .into_iter()
                    .map(|(read, _)| segments(read))
                    .collect();
            let ranges = requirement
                .frames
                .iter()
                .filter_map(Frame::each)
                .map(|each| segments(&each.range));
            variant.spares_finalizers &= !paths
                .iter()
                .cloned()
                .chain(ranges)
                .any(|path| path.starts_with(&["metadata", "finalizers"]));
            if !matches_scale
                && paths.contains(&vec!["spec", "replicas"])
                && self
                    .catalog
                    .subresource(&variant.resource, "scale")
                    .is_some()
            {
                let kind = &variant.resource.kind;
                let help = format!(
                    "`kubectl scale` and autoscalers go round it; add `{kind}/scale` to `match`"
                );
                self.report(
                    Diagnostic::new(
                        Code::ScaleBypass,
                        requirement.span,
                        "`spec.replicas` can also be changed through `/scale`",
                    )
                    .help(help),
                );
            }
        }
    }

    fn passes_by_absence(&mut self, requirement: &Requirement, conditions: &[&Term]) {
        let mut operands = Vec::new();
        absences(&requirement.test, true, &mut operands);
        // `has` leaves exactly an operand's guards behind, as tests of their own.
        fn tests<'t>(term: &'t Term, found: &mut Vec<&'t Term>) {
            found.push(term);
            match term.bare().shape() {
                (Form::Not | Form::And | Form::Or | Form::Conditional, parts)
                | (Form::Loop(_), [_, _, _, parts @ ..]) => {
                    parts.iter().for_each(|part| tests(part, found))
                }
                _ => {}
            }
        }
        let (mut asked, mut facts) = (Vec::new(), super::Facts::default());
        conditions
            .iter()
            .copied()
            .chain([&requirement.test])
            .for_each(|term| tests(term, &mut asked));
        asked
            .iter()
            .filter(|test| test.bare().form != Form::Equal && test.bare().form != Form::Not)
            .for_each(|test| facts.learn_only(test));
        let is_doubtful =
            |operand: &&&Term| !matches!(operand.ty, Ty::Bool) && !facts.doubts(operand).is_empty();
        if let Some(operand) = operands.iter().find(is_doubtful) {
            let span = if requirement.span.contains(operand.span) {
                operand.span
            } else {
                requirement.test.span
            };
            let help = "say what should happen then: `has(x) && …` refuses it, `!has(x) || …` lets it pass, and `x ?? value` stands in for it";
            let message = format!(
                "this `require` passes whenever `{}` is absent",
                self.quote(span)
            );
            self.report(Diagnostic::new(Code::PassesByAbsence, span, message).help(help));
        }
    }
}
