//! Constants and functions. Each use of a function is checked anew, with its own arguments.

use std::collections::HashMap;

use super::checker::Environment;
use super::{Checker, Library};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{Expr, Uses};
use crate::object::{Value, read_documents};
use crate::syntax::Definition;

/// A definition, and the file that has it.
#[derive(Clone, Copy)]
pub(super) struct Defined<'a> {
    unit: usize,
    pub(super) definition: &'a Definition,
}

impl Defined<'_> {
    pub(super) fn is_function(self) -> bool {
        self.definition.parameters.is_some()
    }
}

impl<'a> Library<'a> {
    /// The constants and functions that a file can use, its own first.
    pub(super) fn visible_from(self, unit: usize) -> impl Iterator<Item = Defined<'a>> {
        let imports = self
            .units
            .get(unit)
            .into_iter()
            .flat_map(|unit| &unit.imports);
        [unit]
            .into_iter()
            .chain(imports.copied())
            .flat_map(move |unit| {
                let definitions = self
                    .units
                    .get(unit)
                    .into_iter()
                    .flat_map(|file| file.module.definitions());
                definitions.map(move |definition| Defined { unit, definition })
            })
    }
}

impl<'a> Checker<'a> {
    /// Checks the file's own constants and functions, used or not.
    pub(crate) fn definitions(&mut self) {
        let mut seen: HashMap<&str, Span> = HashMap::new();
        for defined in self.library.visible_from(self.environment.unit) {
            let name = &defined.definition.name;
            let earlier = seen.insert(&name.text, name.span);
            if let Some(earlier) = earlier.filter(|earlier| *earlier != name.span) {
                let message = format!("`{}` is defined twice", name.text);
                let twice = Diagnostic::new(Code::DuplicateName, name.span, message);
                self.report(
                    twice
                        .related(earlier, "also here")
                        .help("rename one of them"),
                );
            } else if defined.unit == self.environment.unit {
                let parameters = defined.definition.parameters.iter().flatten();
                let unknown = parameters.map(|_| Expr::invalid()).collect();
                self.expand(defined, unknown, Uses::default());
            }
        }
    }

    pub(super) fn definition(&self, name: &str) -> Option<Defined<'a>> {
        let mut visible = self.library.visible_from(self.environment.unit);
        visible.find(|defined| defined.definition.name.text == name)
    }

    /// The value of the constant, or the result of the function, that is used at `span`.
    pub(super) fn use_definition(
        &mut self,
        defined: Defined<'a>,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Expr {
        let name = &defined.definition.name;
        if self.expanding.contains(&name.span) {
            let message = format!("`{}` is defined in terms of itself", name.text);
            let help = "CEL has no recursion; use a macro such as `map`";
            return self.refuse(Code::Cycle, span, message, help);
        }
        self.expand(defined, arguments, self.environment.uses.through(span))
    }

    fn expand(&mut self, defined: Defined<'a>, arguments: Vec<Expr>, uses: Uses) -> Expr {
        let Definition {
            name,
            parameters,
            body,
            ..
        } = defined.definition;
        if let Some(known) = self.constants.get(&name.span) {
            if known.is_invalid() {
                self.reporter.count_known_error();
            }
            return known.clone();
        }
        let locals = parameters.iter().flatten().zip(arguments);
        let inner = Environment {
            unit: defined.unit,
            locals: locals
                .map(|(name, value)| (name.text.clone(), value.named(&name.text)))
                .collect(),
            subject: None,
            uses,
        };
        let outer = std::mem::replace(&mut self.environment, inner);
        self.expanding.push(name.span);
        let mut value = self.expression(body);
        self.expanding.pop();
        self.environment = outer;
        if defined.is_function() {
            return value;
        }
        if let Some(text) = self.library.overrides.get(name.text.as_str())
            && !value.is_invalid()
        {
            value = self.overridden(&value, text, name.span);
        }
        let constant = value.named(&name.text);
        self.constants.insert(name.span, constant.clone());
        constant
    }

    /// Text stays text for a string constant, and is read as YAML for any other.
    fn overridden(&mut self, original: &Expr, text: &str, span: Span) -> Expr {
        let value = match read_documents(text).pop() {
            Some(Ok(document)) if !original.ty.is_text() => document.value,
            _ => Value::from(text),
        };
        let replacement = Expr::of(&value);
        if original.ty.join(&replacement.ty).is_some() {
            return replacement;
        }
        let message = format!(
            "`--set` gives this constant {}, but it holds {}",
            replacement.ty, original.ty
        );
        let help = "write the value as YAML, such as `3`, `true` or `[a, b]`";
        self.refuse(Code::WrongType, span, message, help)
    }
}
