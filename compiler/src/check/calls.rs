//! Finds what a call calls: a macro, one of the author's functions, a built-in or the library.

use super::definitions::Defined;
use super::library::{Callee, LATER_LIST_FUNCTIONS};
use super::unknown_values::is_known_nothing;
use super::{Checker, Resolution};
use crate::diagnostic::{Code, Help, Span};
use crate::ir::{CallStyle, Expr, Function, Ty};
use crate::kubernetes::Release;
use crate::syntax::{self, ExprKind, MACROS, Name};

const OPTIONAL_METHODS: [&str; 7] = [
    "orValue",
    "or",
    "hasValue",
    "value",
    "optMap",
    "optFlatMap",
    "unwrapOpt",
];

impl<'a> Checker<'a> {
    pub(super) fn call(
        &mut self,
        target: Option<&syntax::Expr>,
        name: &Name,
        arguments: &[syntax::Expr],
    ) -> Expr {
        let Some(target) = target else {
            return match self.definition(&name.text) {
                Some(defined) => self.own_function(defined, name, arguments),
                None if name.text == "load" => self.loaded(name, arguments),
                None => self.global_function(name, arguments),
            };
        };
        let namespace = match &target.kind {
            ExprKind::Name(prefix) if self.local(prefix).is_none() => Some(prefix.as_str()),
            _ => None,
        };
        if namespace == Some("optional") || OPTIONAL_METHODS.contains(&name.text.as_str()) {
            let message = "there are no optionals in the rules language";
            let help = "a missing value is absent: write `a ?? b` for a fallback, and `has(a)` to \
                        ask whether it is there";
            return self.refuse(Code::Unsupported, name.span, message, help);
        }
        if LATER_LIST_FUNCTIONS.contains(&name.text.as_str()) {
            return self.reordering(target, name, arguments);
        }
        if MACROS.contains(&name.text.as_str()) {
            return self.comprehension(target, name, arguments);
        }
        // Such as `sets.contains`.
        let qualified =
            namespace.and_then(|prefix| Function::named(&format!("{prefix}.{}", name.text)));
        if let Some(function) = qualified {
            let values = self.expressions(arguments);
            return self.call_by_name(function.name(), CallStyle::Function, values, name.span);
        }
        let values = self.expressions([target].into_iter().chain(arguments));
        self.call_by_name(&name.text, CallStyle::Method, values, name.span)
    }

    fn own_function(
        &mut self,
        defined: Defined<'a>,
        name: &Name,
        arguments: &[syntax::Expr],
    ) -> Expr {
        let definition = defined.definition.name.span;
        self.notice(name.span, |_| Resolution::Function { definition });
        let help = match &defined.definition.parameters {
            Some(parameters) if parameters.len() == arguments.len() => {
                let values = self.expressions(arguments);
                return self.use_definition(defined, values, name.span);
            }
            Some(parameters) => format!("it takes {}", parameters.len()),
            None => "it is a constant; drop the parentheses".to_owned(),
        };
        let message = format!(
            "`{}` cannot be called with {} arguments",
            name.text,
            arguments.len()
        );
        self.refuse(Code::BadCall, name.span, message, help)
    }

    fn loaded(&mut self, name: &Name, arguments: &[syntax::Expr]) -> Expr {
        let (path, file) = match (arguments, self.library.units.get(self.environment.unit)) {
            ([path], Some(file)) if path.as_text().is_some() => (path, file),
            _ => {
                let message = "`load` takes the path of one file, in quotes";
                let help = "write `load(\"sidecar.yaml\")`; to choose a file, load each and choose \
                            with `?:`";
                return self.refuse(Code::BadCall, name.span, message, help);
            }
        };
        let Some(literal) = file.loaded.get(&path.span) else {
            self.reporter.count_known_error();
            return Expr::invalid();
        };
        // Under a name, the value keeps its own span for errors to point at.
        self.expression(literal).named("loaded")
    }

    fn global_function(&mut self, name: &Name, arguments: &[syntax::Expr]) -> Expr {
        let values = self.expressions(arguments);
        let has_invalid = values.iter().any(Expr::is_invalid);
        match (name.text.as_str(), values.as_slice()) {
            ("has", [value]) if arguments.iter().all(is_path) => {
                if has_invalid {
                    Expr::invalid()
                } else {
                    value.strict().presence()
                }
            }
            ("has", _) if has_invalid => {
                self.check_unreached(|this| drop(this.misused_has(name.span)))
            }
            ("has", _) => self.misused_has(name.span),
            // A container without an image reads as an empty string, which is no reference.
            ("image", [reference]) => self
                .expect(reference.clone(), &Ty::String)
                .strict()
                .typed(Ty::Image),
            ("dyn", [value]) => value.clone(),
            ("quantity", [text]) if !has_invalid => self.written_quantity(text),
            ("quantity", [_]) => Expr::invalid(),
            _ => self.call_by_name(&name.text, CallStyle::Function, values, name.span),
        }
    }

    fn misused_has(&mut self, span: Span) -> Expr {
        let help = "write `has(spec.field)` or `has(map[\"key\"])`";
        self.refuse(Code::BadCall, span, "`has` takes one path", help)
    }

    fn call_by_name(
        &mut self,
        name: &str,
        style: CallStyle,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Expr {
        if arguments.iter().any(Expr::is_invalid) {
            return self.call_on_unknown(name, style, &arguments, span);
        }
        // A lookup in an empty constant is absent, and says nothing about which overload is meant.
        if name != Function::SIZE.name() && arguments.iter().any(is_known_nothing) {
            self.call_on_unknown(name, style, &arguments, span);
            return Expr::absent(Ty::Never);
        }
        match self.function(name, span) {
            Some(function) => self.library_call(Callee::Function(function, style), arguments, span),
            None => Expr::invalid(),
        }
    }

    /// The library function of that name. None after an error.
    pub(super) fn function(&mut self, name: &str, span: Span) -> Option<Function> {
        let help = match Function::named(name) {
            Some(function) if function.is_for_rules() => return Some(function),
            Some(_) => format!(
                "emitted CEL stays within what Kubernetes {} accepts, and keys need no escaping",
                Release::OLDEST
            )
            .into(),
            None if matches!(name, "len" | "length") => Help::replace_with("size"),
            None => self
                .similar_function(name)
                .unwrap_or_else(|| "define it with `fn`".into()),
        };
        self.refuse(
            Code::UnknownName,
            span,
            format!("there is no function `{name}`"),
            help,
        );
        None
    }

    fn similar_function(&self, name: &str) -> Option<Help> {
        let own = self
            .library
            .visible_from(self.environment.unit)
            .take(super::names::MAX_SUGGESTIBLE)
            .filter(|defined| defined.is_function());
        let mut known: Vec<&str> = Function::for_rules().map(Function::name).collect();
        known.extend(MACROS.into_iter().chain(["has", "image", "load"]));
        known.extend(own.map(|defined| defined.definition.name.text.as_str()));
        Help::closest(name, known.into_iter().filter(|other| *other != name))
    }
}

fn is_path(written: &syntax::Expr) -> bool {
    matches!(
        written.kind,
        ExprKind::Name(_) | ExprKind::Field { .. } | ExprKind::Index { .. }
    )
}
