//! The diagnostics. Each names the value, and says what to write.

use super::gaps::{Cause, Gap};
use super::meaning::Meaning;
use super::passes::{Effect, Lapse};
use super::shapes::as_call;
use crate::diagnostic::{Code, Diagnostic, Sources, Span};
use crate::ir::{ExprKind, Requirement};

/// It points into `site`, so that an `// allow` above that statement silences it.
fn diagnostic(code: Code, gap: &Gap, site: Span, message: String) -> Diagnostic {
    if site.contains(gap.span) || site.is_unset() {
        return Diagnostic::new(code, gap.span, message);
    }
    let diagnostic = Diagnostic::new(code, site, message);
    if gap.span.is_unset() {
        return diagnostic;
    }
    diagnostic.related(gap.span, "this may be absent")
}

impl Gap {
    /// A conversion that the checker put in is spelt out.
    fn quoted(&self, sources: &Sources) -> String {
        let written = sources.quote(self.span);
        match as_call(&self.part) {
            Some((name, [text]))
                if self.cause == Cause::FailedConversion
                    && text.any(&mut |part| part.span() == self.span) =>
            {
                format!("{name}({written})")
            }
            _ => written,
        }
    }

    /// Whether `has` takes it as it is written, and then rules this gap out.
    fn can_be_asked(&self, quoted: &str) -> bool {
        matches!(
            self.cause,
            Cause::Missing | Cause::ReadsAsZero | Cause::NoTag
        ) && !matches!(self.part.kind, ExprKind::Coalesce { .. })
            && !quoted.ends_with(')')
    }

    fn reason(&self) -> String {
        match (self.cause, &self.meaning) {
            (Cause::FailedConversion, _) => ", as it is when the conversion fails".to_owned(),
            (Cause::OtherType, _) => " or of another type".to_owned(),
            (Cause::NoItems, _) => ", as it is when the list is empty".to_owned(),
            (_, Meaning::Unlimited) => ", which means no limit".to_owned(),
            (_, Meaning::Like(value)) => value
                .constant()
                .map(|value| format!(", which can mean `{value}`"))
                .unwrap_or_default(),
            _ => String::new(),
        }
    }
}

impl Lapse {
    pub(super) fn diagnostic(&self, sources: &Sources) -> Diagnostic {
        let gap = &self.gap;
        let value = gap.quoted(sources);
        let reason = gap.reason();
        let message = match self.effect {
            Effect::Passes => format!("this `require` passes whenever `{value}` is absent{reason}"),
            Effect::Skips => {
                format!("the `require` is skipped whenever `{value}` is absent{reason}")
            }
            Effect::IsLeftOut => format!(
                "`{value}` is left out of the list where it is absent{reason}, so the `require` \
                 does not see it"
            ),
        };
        diagnostic(Code::PassesByAbsence, gap, self.site, message).help(self.help(&value))
    }

    fn help(&self, value: &str) -> String {
        if matches!(as_call(&self.gap.part), Some(("asInteger", _))) {
            return "`asInteger()` is absent for an amount such as `500m`; use the quantity itself, \
                    or `int(…)`, which rounds it up"
                .to_owned();
        }
        if self.gap.cause == Cause::OtherType {
            return "require what must hold, as in `x <= 5` for `!(x > 5)`, so that a value of \
                    another type fails"
                .to_owned();
        }
        let leave_out = "`.filter(v, has(v))` on the list says that it is to be left out";
        let choices = match (self.effect, self.gap.can_be_asked(value)) {
            (Effect::Passes, true) => {
                format!("`has({value}) && …` refuses it, `!has({value}) || …` lets it pass")
            }
            (Effect::Skips, true) => format!(
                "`!has({value}) || …` applies the rule to it, `has({value}) && …` says that it is \
                 exempt"
            ),
            (Effect::IsLeftOut, true) => {
                format!("a `require` of `has({value})` refuses it, {leave_out}")
            }
            (Effect::IsLeftOut, false) => {
                format!("a `require` that compares it item by item refuses it, {leave_out}")
            }
            (Effect::Passes | Effect::Skips, false) => {
                "`has(x)` asks about it once a `let` has named it `x`".to_owned()
            }
        };
        format!("say what should happen then: {choices}, and `{value} ?? value` stands in for it")
    }
}

pub(super) fn lost_message(gap: &Gap, requirement: &Requirement, sources: &Sources) -> Diagnostic {
    let value = gap.quoted(sources);
    let message = format!("this message is lost whenever `{value}` is absent");
    let stand_in = if gap.part.ty.is_text() && !gap.part.ty.is_quantity() {
        "\"none\""
    } else {
        "value"
    };
    let help = format!(
        "the requester then sees only `{}`; write `{value} ?? {stand_in}`, or refuse its absence \
         in an earlier `require`",
        requirement.fallback
    );
    diagnostic(
        Code::MessageMayVanish,
        gap,
        requirement.message.span(),
        message,
    )
    .help(help)
}

pub(super) fn missing_tag(gap: &Gap, site: Span, sources: &Sources) -> Diagnostic {
    let tag = gap.quoted(sources);
    let message = format!(
        "`{tag}` is absent for an image such as `nginx`, which means `latest` but is not taken \
         for it here"
    );
    let help = format!(
        "stand in for it with `({tag} ?? \"latest\")`; an image with only a digest has no tag either, and \
         `has(image(…).digest)` tells it apart"
    );
    diagnostic(Code::MissingTagIsLatest, gap, site, message).help(help)
}
