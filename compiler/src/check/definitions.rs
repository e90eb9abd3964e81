//! Constants and functions. Each use of a function is checked anew, with its own arguments.

use std::collections::HashMap;

use super::checker::Environment;
use super::locals::Locals;
use super::{Checker, Library, Override, Unit};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{Expr, Uses};
use crate::object::read_documents;
use crate::syntax::{Definition, Item, Name};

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
        self.with_imports(unit).flat_map(move |(unit, file)| {
            let positions = file.definitions.iter();
            positions.filter_map(move |position| self.defined_at(unit, *position))
        })
    }

    pub(super) fn with_imports(self, unit: usize) -> impl Iterator<Item = (usize, &'a Unit)> {
        let imports = self
            .units
            .get(unit)
            .into_iter()
            .flat_map(|file| &file.imports);
        let all = [unit].into_iter().chain(imports.copied());
        all.filter_map(move |unit| Some((unit, self.units.get(unit)?)))
    }

    fn defined_at(self, unit: usize, position: usize) -> Option<Defined<'a>> {
        match self.units.get(unit)?.module.items.get(position)? {
            Item::Definition(definition) => Some(Defined { unit, definition }),
            _ => None,
        }
    }
}

impl<'a> Checker<'a> {
    /// Checks what the file declares beside its policies and tests, used or not.
    pub(crate) fn declarations(&mut self) {
        self.definitions();
        self.blocks();
        self.workload_lines();
        self.exceptions_alone();
    }

    fn definitions(&mut self) {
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
        let mut files = self.library.with_imports(self.environment.unit);
        files.find_map(|(unit, file)| self.library.defined_at(unit, *file.by_name.get(name)?))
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
        let mut locals = Locals::default();
        for (name, value) in parameters.iter().flatten().zip(arguments) {
            locals.bind(&name.text, value.named(&name.text));
        }
        let inner = Environment {
            unit: defined.unit,
            locals,
            subject: None,
            uses,
        };
        self.expanding.push(name.span);
        let mut value = self.within(inner, |this| this.expression(body));
        self.expanding.pop();
        if defined.is_function() {
            return value;
        }
        if let Some(given) = self.library.overrides.get(name.text.as_str())
            && !value.is_invalid()
        {
            value = self.overridden(name, &value, given);
        }
        let constant = value.named(&name.text);
        self.constants.insert(name.span, constant.clone());
        constant
    }

    /// Text stays text for a string constant, and is read as YAML for any other.
    fn overridden(&mut self, name: &Name, original: &Expr, given: &Override) -> Expr {
        let read = if original.ty.is_text() {
            Ok(None)
        } else {
            let last = read_documents(&given.text).pop();
            last.transpose()
                .map(|found| found.map(|document| document.value))
        };
        let replacement = match &read {
            Ok(Some(value)) => Expr::of(value),
            Ok(None) | Err(_) => Expr::text(&given.text),
        };
        if original.ty.join(&replacement.ty).is_some() {
            return replacement;
        }
        let Name { text: name, span } = name;
        let (code, message) = match read {
            Err(error) => (
                Code::BadDocument,
                format!("the value for `{name}` is not YAML: {}", error.message),
            ),
            Ok(_) => (
                Code::WrongType,
                format!(
                    "the value for `{name}` is {}, but the constant holds {}",
                    replacement.ty, original.ty
                ),
            ),
        };
        let mistake = Diagnostic::new(code, given.span, message)
            .related(*span, "the constant")
            .help("give a value of the constant's type, such as `3`, `true` or `[\"a\", \"b\"]`");
        self.report(mistake);
        Expr::invalid()
    }
}
