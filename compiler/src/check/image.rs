//! The parts of `image(…)`, split as container runtimes do.

use super::Checker;
use crate::diagnostic::{Code, Help, Span};
use crate::ir::{Expr, ExprKind, Function, Ty};

pub(crate) const IMAGE_PARTS: [&str; 4] = ["registry", "repository", "tag", "digest"];
/// The first component is a host if it has a dot, a port or a capital letter.
const HAS_REGISTRY: &str = "^(localhost|[^/@]*[.:A-Z][^/@]*)/";
/// Docker Hub keeps images that have no owner under `library/`.
const IS_OFFICIAL: &str = "^((index[.])?docker[.]io/)?[^/]*$";
const HAS_TAG: &str = "^[^@]*:[^/@]*(@|$)";

impl Checker<'_> {
    pub(super) fn image_part(&mut self, image: &Expr, part: &str, span: Span) -> Expr {
        let text = image.clone().typed(Ty::String);
        let found = match part {
            "registry" => registry(&text).guarded(text.presence()),
            "repository" => repository(&text).guarded(text.presence()),
            "tag" => find(&before(&text, "@"), "[^:]*$").guarded(text.matches(HAS_TAG)),
            "digest" => after(&text, "@").guarded(text.names_digest()),
            _ if image.is_invalid() => {
                return self.check_unreached(|this| drop(this.unknown_part(part, span)));
            }
            _ => return self.unknown_part(part, span),
        };
        if image.is_invalid() {
            Expr::invalid()
        } else {
            found
        }
    }

    fn unknown_part(&mut self, part: &str, span: Span) -> Expr {
        let help = Help::closest(part, IMAGE_PARTS)
            .unwrap_or_else(|| "it has `registry`, `repository`, `tag` and `digest`".into());
        self.refuse(
            Code::UnknownField,
            span,
            format!("an image reference has no `{part}`"),
            help,
        )
    }
}

impl Expr {
    /// The test for whether this image reference has a digest.
    pub(crate) fn names_digest(&self) -> Expr {
        self.satisfies(Function::CONTAINS, vec![Expr::text("@")])
    }

    /// The image reference, if this is the test for whether it has a tag.
    pub(crate) fn image_asked_for_tag(&self) -> Option<&Expr> {
        match &self.bare().kind {
            ExprKind::Coalesce { value, fallback } if fallback.is_false() => {
                value.image_asked_for_tag()
            }
            ExprKind::Call {
                function: Function::MATCHES,
                arguments,
                ..
            } => match arguments.as_slice() {
                [image, pattern] if pattern.as_text() == Some(HAS_TAG) => Some(image),
                _ => None,
            },
            _ => None,
        }
    }
}

fn registry(text: &Expr) -> Expr {
    let is_alias = text.satisfies(Function::STARTS_WITH, vec![Expr::text("index.docker.io/")]);
    let names_other = Expr::all([text.matches(HAS_REGISTRY), is_alias.not()]);
    Expr::choose(names_other, before(text, "/"), Expr::text("docker.io"))
}

fn repository(text: &Expr) -> Expr {
    let owner = Expr::choose(
        text.matches(IS_OFFICIAL),
        Expr::text("library/"),
        Expr::text(""),
    );
    let path = Expr::choose(text.matches(HAS_REGISTRY), after(text, "/"), text.clone());
    Expr::concat([owner, find(&path, "^[^:@]*")], Ty::String)
}

fn find(text: &Expr, pattern: &str) -> Expr {
    text.method(Function::FIND, vec![Expr::text(pattern)], Ty::String)
}

fn before(text: &Expr, separator: &str) -> Expr {
    half(text, separator, 0)
}

/// To be used only where the text has the separator.
fn after(text: &Expr, separator: &str) -> Expr {
    half(text, separator, 1)
}

fn half(text: &Expr, separator: &str, index: u8) -> Expr {
    let arguments = vec![Expr::text(separator), Expr::int(2)];
    let halves = text.method(Function::SPLIT, arguments, Ty::list(Ty::String));
    match halves
        .as_list()
        .and_then(|constants| constants.get(usize::from(index)))
    {
        Some(constant) => constant.clone(),
        None => halves.known(Expr::int(index.into()), Ty::String),
    }
}
