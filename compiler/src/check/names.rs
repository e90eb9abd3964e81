//! What a name means: a local, else a constant, else one that the request brings.

use super::{Checker, Resolution};
use crate::diagnostic::{Code, Help, Span};
use crate::ir::Expr;
use crate::object::Str;

/// Of more definitions or locals than this, the others are not suggested for an unknown name. That
/// would take quadratic time.
pub(super) const MAX_SUGGESTIBLE: usize = 300;

impl Checker<'_> {
    pub(super) fn bind_name(&mut self, name: &Str, value: Expr) {
        self.environment.locals.bind(name, value);
    }

    pub(super) fn local(&self, name: &str) -> Option<&Expr> {
        self.environment.locals.get(name)
    }

    pub(super) fn name(&mut self, name: &str, span: Span) -> Expr {
        let value = self.look_up(name, span);
        self.notice(span, |this| {
            let defined = this.definition(name).filter(|_| this.local(name).is_none());
            Resolution::Name {
                in_scope: this.names_in_scope(usize::MAX),
                value: value.clone(),
                definition: defined.map(|defined| defined.definition.name.span),
            }
        });
        value
    }

    fn look_up(&mut self, name: &str, span: Span) -> Expr {
        if let Some(value) = self.local(name) {
            return value.clone();
        }
        if let Some(constant) = self
            .definition(name)
            .filter(|defined| !defined.is_function())
        {
            return self.use_definition(constant, Vec::new(), span);
        }
        let subject = self.environment.subject.clone();
        if let Some(found) = subject
            .as_ref()
            .and_then(|subject| self.builtin_name(subject, name, span))
        {
            return found;
        }
        if self.may_have_lost_definitions() {
            self.reporter.count_known_error();
            return Expr::invalid();
        }
        let message = match subject {
            Some(subject) => format!("there is no `{name}` for `{}`", subject.resource.kind),
            None => format!("there is no `{name}`"),
        };
        self.refuse(
            Code::UnknownName,
            span,
            message,
            self.help_for_unknown(name),
        )
    }

    /// A definition that was lost to a syntax error is not reported a second time.
    pub(super) fn may_have_lost_definitions(&self) -> bool {
        self.library.units.iter().any(|unit| !unit.module.is_whole)
    }

    /// The innermost last. `most` limits the definitions, and likewise the locals.
    fn names_in_scope(&self, most: usize) -> Vec<Str> {
        let mut names: Vec<Str> = self
            .environment
            .subject
            .iter()
            .flat_map(|subject| subject.names())
            .collect();
        let definitions = self.library.visible_from(self.environment.unit).take(most);
        names.extend(definitions.map(|defined| defined.definition.name.text.clone()));
        let locals = self.environment.locals.names();
        names.extend_from_slice(locals.split_at(locals.len().saturating_sub(most)).1);
        names
    }

    fn help_for_unknown(&self, name: &str) -> Help {
        let subject = self.environment.subject.as_ref();
        let has_fields =
            subject.is_some_and(|subject| subject.resource.schema.as_struct().is_some());
        let known = self.names_in_scope(MAX_SUGGESTIBLE);
        let others = known.iter().map(Str::as_str).filter(|other| *other != name);
        match (name, Help::closest(name, others)) {
            _ if self.definition(name).is_some() => {
                format!("it is a function; call it as `{name}(…)`").into()
            }
            ("oldObject", _) => "write `old`".into(),
            ("namespaceObject", _) => "write `namespace`".into(),
            ("yes" | "no" | "on" | "off" | "True" | "False", _) => "write `true` or `false`".into(),
            ("variables", _) => "name a value with `let`, and use it by that name".into(),
            ("labels" | "annotations" | "name", _) if has_fields => {
                Help::replace_with(&format!("metadata.{name}"))
            }
            (_, Some(suggestion)) => suggestion,
            _ if has_fields => "if it is meant as text, put it in quotes".into(),
            _ => "constants and functions cannot read the request; pass the value as an argument"
                .into(),
        }
    }
}
