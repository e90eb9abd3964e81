//! Checks calls: macros, the author's functions, `image` and Kubernetes' CEL library.

use super::{Checker, CursorContext, Form, LoopKind, LoopVariables, Term, Ty};
use crate::cel::{Function, GoRegex, Substitution, Type, Val};
use crate::diagnostic::{Code, Span, did_you_mean};
use crate::kubernetes::Release;
use crate::syntax::{Expr, ExprKind, Name};

pub(super) const MACROS: [&str; 9] = [
    "all",
    "exists",
    "exists_one",
    "existsOne",
    "map",
    "filter",
    "transformList",
    "transformMap",
    "transformMapEntry",
];
const OPTIONAL_FUNCTIONS: [&str; 7] = [
    "orValue",
    "or",
    "hasValue",
    "value",
    "optMap",
    "optFlatMap",
    "unwrapOpt",
];
const IGNORE_ORDER: [&str; 7] = [
    "size",
    "sum",
    "min",
    "max",
    "sets.contains",
    "sets.equivalent",
    "sets.intersects",
];
const HAS_REGISTRY: &str = "^(localhost|[^/@]*[.:A-Z][^/@]*)/";

impl Checker<'_> {
    pub(super) fn call(&mut self, target: Option<&Expr>, name: &Name, arguments: &[Expr]) -> Term {
        let (text, span) = (name.text.as_str(), name.span);
        let namespace = target.and_then(|target| {
            if let ExprKind::Name(prefix) = &target.kind {
                Some(prefix.as_str())
            } else {
                None
            }
        });
        let namespace =
            namespace.filter(|prefix| !self.locals.iter().any(|(local, _)| local == prefix));
        if namespace == Some("optional") || (target.is_some() && OPTIONAL_FUNCTIONS.contains(&text))
        {
            let help = "a missing value is absent: write `a ?? b` for a fallback, and `has(a)` to ask whether it is there";
            return self.refuse(
                Code::Unsupported,
                span,
                "there are no optionals in the rules language",
                help,
            );
        }
        if let Some(target) = target.filter(|_| MACROS.contains(&text)) {
            return self.comprehension(target, name, arguments);
        }
        let qualified = namespace
            .map(|prefix| format!("{prefix}.{text}"))
            .filter(|name| Function::named(name).is_some());
        let receiver = target.filter(|_| qualified.is_none());
        if let Some((unit, definition)) = self.definition(text).filter(|_| target.is_none()) {
            self.notice(span, |_| CursorContext::Name {
                known: Vec::new(),
                term: Term::error(),
                definition: Some(definition.name.span),
            });
            let wanted = definition.parameters.as_ref().map(Vec::len);
            if wanted != Some(arguments.len()) {
                let help = wanted.map_or(
                    "it is a constant; drop the parentheses".to_owned(),
                    |count| format!("it takes {count}"),
                );
                return self.refuse(
                    Code::BadCall,
                    span,
                    format!(
                        "`{text}` cannot be called with {} arguments",
                        arguments.len()
                    ),
                    help,
                );
            }
            let values = arguments
                .iter()
                .map(|argument| self.expression(argument))
                .collect();
            return self.expand(unit, definition, values, span);
        }
        let Some(mut values) = self.expressions(receiver.into_iter().chain(arguments)) else {
            return Term::error();
        };
        match (text, target, values.as_slice(), arguments) {
            (
                "has",
                None,
                [value],
                [
                    Expr {
                        kind: ExprKind::Name(_) | ExprKind::Field { .. } | ExprKind::Index { .. },
                        ..
                    },
                ],
            ) => value.strict().presence(),
            ("has", None, ..) => self.refuse(
                Code::BadCall,
                span,
                "`has` takes one path",
                "write `has(spec.field)` or `has(map[\"key\"])`",
            ),
            ("image", None, [reference], _) => match self.expect(reference.clone(), &Ty::String) {
                broken if broken.is_error() => broken,
                // A container without an image reads as an empty string, which is no reference.
                text => text.strict().typed(Ty::Image),
            },
            ("dyn", None, [_], _) => values.remove(0),
            ("quantity", None, [text], _) => self.quantity(text),
            _ => self.library_call(
                qualified.as_deref().unwrap_or(text),
                receiver.is_some(),
                values,
                span,
            ),
        }
    }

    /// Splits a reference as container runtimes do.
    pub(super) fn image_part(&mut self, image: &Term, part: &str, span: Span) -> Term {
        let text = image.clone().typed(Ty::String);
        let piece = |text: &Term, separator: &str, index: i64| {
            let pieces = text.method(
                "split",
                vec![Term::text(separator), Term::int(2)],
                Ty::list(Ty::String),
            );
            let folded = pieces
                .constant()
                .and_then(|pieces| pieces.items().get(index as usize).map(Term::of));
            folded.unwrap_or_else(|| pieces.known(Term::int(index), Ty::String))
        };
        let find =
            |text: Term, pattern: &str| text.method("find", vec![Term::text(pattern)], Ty::String);
        let result = match part {
            "registry" => {
                let is_alias = text
                    .method("startsWith", vec![Term::text("index.docker.io/")], Ty::Bool)
                    .holds();
                Term::choose(
                    Term::all([text.matches(HAS_REGISTRY), is_alias.not()]),
                    piece(&text, "/", 0),
                    Term::text("docker.io"),
                )
            }
            "repository" => {
                let prefix = Term::choose(
                    text.matches("^((index[.])?docker[.]io/)?[^/]*$"),
                    Term::text("library/"),
                    Term::text(""),
                );
                let path = Term::choose(
                    text.matches(HAS_REGISTRY),
                    piece(&text, "/", 1),
                    text.clone(),
                );
                Term::concat([prefix, find(path, "^[^:@]*")], Ty::String)
            }
            "tag" => {
                return find(piece(&text, "@", 0), "[^:]*$")
                    .guarded(text.matches("^[^@]*:[^/@]*(@|$)"));
            }
            "digest" => {
                return piece(&text, "@", 1).guarded(
                    text.method("contains", vec![Term::text("@")], Ty::Bool)
                        .holds(),
                );
            }
            _ => {
                let help = did_you_mean(part, ["registry", "repository", "tag", "digest"])
                    .unwrap_or("it has `registry`, `repository`, `tag` and `digest`".into());
                return self.refuse(
                    Code::UnknownField,
                    span,
                    format!("an image reference has no `{part}`"),
                    help,
                );
            }
        };
        result.guarded(text.presence())
    }

    pub(super) fn iterable(&mut self, range: &Expr, as_map: bool) -> Term {
        let range = self.expression(range);
        match &range.ty {
            Ty::List(_) | Ty::Map(_) | Ty::Record(_) | Ty::Never => range,
            Ty::Struct(open) if open.keeps_unknown_fields => range.typed(Ty::Map(Ty::Any.into())),
            Ty::Any => self.expect(
                range,
                &if as_map {
                    Ty::Map(Ty::Any.into())
                } else {
                    Ty::list(Ty::Any)
                },
            ),
            other => self.refuse(
                Code::WrongType,
                range.span,
                format!("cannot loop over {other}"),
                "only lists and maps have items",
            ),
        }
    }

    /// With one name, a list gives its items and a map its keys.
    pub(super) fn bind(&mut self, range: &Term, key: Option<&Name>, item: &Name) -> LoopVariables {
        let each = match key {
            None if range.ty.is_map() => LoopVariables::new(range, Some(&item.text), "value"),
            _ => LoopVariables::new(range, key.map(|key| key.text.as_str()), &item.text),
        };
        self.name_pair(range, (key, each.key.clone()), (item, each.item.clone()));
        each
    }

    pub(super) fn name_pair(
        &mut self,
        range: &Term,
        (key_name, key): (Option<&Name>, Term),
        (item_name, item): (&Name, Term),
    ) {
        let known = |term: Term| {
            if range.is_error() {
                Term::error()
            } else {
                term
            }
        };
        if key_name.is_some() {
            self.needs_order(range);
        }
        self.locals
            .extend(key_name.map(|name| (name.text.clone(), known(key.clone()))));
        self.locals.push((
            item_name.text.clone(),
            known(if key_name.is_none() && range.ty.is_map() {
                key
            } else {
                item
            }),
        ));
    }

    fn comprehension(&mut self, range: &Expr, name: &Name, arguments: &[Expr]) -> Term {
        let (kind, variables) = match (name.text.as_str(), arguments.len()) {
            ("all", count @ (2 | 3)) => (LoopKind::All, count - 1),
            ("exists", count @ (2 | 3)) => (LoopKind::Exists, count - 1),
            ("exists_one" | "existsOne", count @ (2 | 3)) => (LoopKind::ExistsOne, count - 1),
            ("filter", 2) | ("map", 2 | 3) => (LoopKind::List, 1),
            ("transformList", 3 | 4) => (LoopKind::List, 2),
            ("transformMap", 3 | 4) => (LoopKind::Map, 2),
            _ => (LoopKind::MapEntry, 0),
        };
        let as_name = |argument: &Expr| {
            if let ExprKind::Name(text) = &argument.kind {
                Some(Name {
                    text: text.clone(),
                    span: argument.span,
                })
            } else {
                None
            }
        };
        let (names, rest) = arguments.split_at(variables);
        let names: Vec<Name> = names
            .iter()
            .map(as_name)
            .collect::<Option<_>>()
            .unwrap_or_default();
        let (Some((item, key)), Some((body, filter))) = (names.split_last(), rest.split_last())
        else {
            return self.refuse(
                Code::BadCall,
                name.span,
                format!("`{}` cannot be called like this", name.text),
                "write `list.all(item, test)`, and likewise `exists`, `filter` and `map`",
            );
        };
        let range = self.iterable(range, variables == 2);
        if kind == LoopKind::Map && !range.ty.is_map() && !range.is_error() {
            return self.refuse(
                Code::WrongType,
                range.span,
                "`transformMap` needs a map",
                "the keys of a map are strings here",
            );
        }
        let outer = self.locals.len();
        let each = self.bind(&range, key.first(), item);
        let (filter, body) = match (name.text.as_str(), kind) {
            ("filter", _) => (self.condition(body), self.name(&item.text, item.span)),
            (_, LoopKind::List | LoopKind::Map) => (
                filter
                    .first()
                    .map_or(Term::truth(true), |filter| self.condition(filter)),
                self.expression(body),
            ),
            _ => (Term::truth(true), self.condition(body)),
        };
        self.locals.truncate(outer);
        self.needs_order(&body);
        if range.is_error() || body.is_error() {
            Term::error()
        } else {
            each.build(kind, filter, body).folded()
        }
    }

    fn function(&mut self, name: &str, span: Span) -> Option<&'static Function> {
        let found = Function::named(name)
            .filter(|function| function.is_in(Release::OLDEST) && name != "jsonpatch.escapeKey");
        if found.is_none() {
            let library = Function::all()
                .filter(|function| function.is_in(Release::OLDEST))
                .map(|function| function.name);
            let known: Vec<&str> = library
                .chain(MACROS)
                .chain(["has", "image"])
                .chain(self.function_names())
                .filter(|other| *other != name)
                .collect();
            let help = match (Function::named(name), did_you_mean(name, known)) {
                (Some(_), _) => format!(
                    "emitted CEL stays within what Kubernetes {} accepts, and keys need no escaping",
                    Release::OLDEST
                ),
                (None, _) if matches!(name, "len" | "length") => "did you mean `size`?".to_owned(),
                (None, suggestion) => suggestion.unwrap_or("define it with `fn`".to_owned()),
            };
            self.refuse(
                Code::UnknownName,
                span,
                format!("there is no function `{name}`"),
                help,
            );
        }
        found
    }

    pub(super) fn library_call(
        &mut self,
        name: &str,
        is_method: bool,
        mut arguments: Vec<Term>,
        span: Span,
    ) -> Term {
        let Some(function) = self.function(name, span) else {
            return Term::error();
        };
        let resolve = |arguments: &[Term]| {
            let (types, mut known): (Vec<Type>, _) = (
                arguments.iter().map(|each| each.ty.to_cel()).collect(),
                Substitution::default(),
            );
            function
                .resolve(is_method, &types, &mut known)
                .map(|(result, _)| known.finish(&result))
        };
        // A value of unknown type is taken as the type of its neighbour, or else as the first that fits.
        let neighbour = arguments
            .iter()
            .map(|each| each.ty.clone())
            .find(|ty| name.starts_with('_') && !matches!(ty, Ty::Any | Ty::IntOrString));
        for index in 0..arguments.len() {
            let Some(argument) = arguments.get(index).cloned() else {
                continue;
            };
            let candidates = match &argument.ty {
                Ty::IntOrString if matches!(name, "string" | "type") => Vec::new(),
                Ty::Any | Ty::IntOrString if matches!(name, "int" | "string" | "size") => {
                    return self.by_type(name, is_method, &argument, span);
                }
                Ty::Any | Ty::IntOrString => neighbour
                    .iter()
                    .cloned()
                    .chain([Ty::String, Ty::Int, Ty::list(Ty::Any)])
                    .collect(),
                Ty::Quantity { .. } => vec![Ty::String, Ty::parsed_quantity()],
                Ty::String
                    if arguments
                        .first()
                        .is_some_and(|first| first.ty.is_quantity()) =>
                {
                    vec![Ty::parsed_quantity()]
                }
                // A number in a custom resource is an int when it has no fraction.
                Ty::Double if argument.slot().is_some() => vec![Ty::Double],
                _ => Vec::new(),
            };
            let fits = |ty: &&Ty| {
                let unsettled = |(at, each): (usize, &Term)| {
                    if at == index {
                        each.clone().typed((*ty).clone())
                    } else if at > index {
                        each.clone().typed(Ty::Any)
                    } else {
                        each.clone()
                    }
                };
                resolve(
                    &arguments
                        .iter()
                        .enumerate()
                        .map(unsettled)
                        .collect::<Vec<_>>(),
                )
                .is_some()
            };
            let settled = match candidates.iter().find(fits) {
                Some(ty) if ty.is_quantity() => self.quantity(&argument),
                Some(Ty::Double) if matches!(argument.ty, Ty::Double) => {
                    Term::call("double", vec![argument], Ty::Double)
                }
                Some(ty) => self.expect(argument, ty),
                None => argument,
            };
            if !IGNORE_ORDER.contains(&name) {
                self.needs_order(&settled);
            }
            let is_collection = matches!(settled.ty, Ty::List(_) | Ty::Map(_) | Ty::Record(_));
            arguments.splice(
                index..=index,
                [if name == "size" && is_collection {
                    settled.or_empty()
                } else {
                    settled
                }],
            );
        }
        match resolve(&arguments).filter(|_| {
            !(name == "size"
                && arguments
                    .iter()
                    .any(|each| matches!(each.ty, Ty::Struct(_))))
        }) {
            _ if arguments.iter().any(Term::is_error) => Term::error(),
            Some(result) => self.total_call(function, is_method, arguments, &result, span),
            None => {
                let found = arguments
                    .iter()
                    .map(|each| each.ty.to_string())
                    .collect::<Vec<_>>()
                    .join(" and ");
                let help = match name.starts_with('_') || name.ends_with('_') {
                    true => {
                        "convert one side with `string(…)`, `int(…)` or `double(…)`, or write `f\"{a}{b}\"`".to_owned()
                    }
                    false => format!("it is called as {}", function.usage().join(", ")),
                };
                self.refuse(
                    Code::BadCall,
                    span,
                    format!("`{}` cannot be applied to {found}", name.trim_matches('_')),
                    help,
                )
            }
        }
    }

    /// Applies a function that takes several types to a value that may be of any of them.
    fn by_type(&mut self, name: &str, is_method: bool, value: &Term, span: Span) -> Term {
        let types = match (name, &value.ty) {
            ("size", Ty::Any) => vec![Ty::String, Ty::list(Ty::Any), Ty::Map(Ty::Any.into())],
            ("size", _) => vec![Ty::String],
            ("string", _) => vec![Ty::String, Ty::Int, Ty::Bool],
            _ => vec![Ty::Int, Ty::String],
        };
        let case = |ty: &Ty| {
            let narrowed = self.expect(value.clone(), ty);
            self.library_call(name, is_method, vec![narrowed.clone()], span)
                .guarded(narrowed.presence())
        };
        types
            .iter()
            .map(case)
            .reduce(Term::or_else)
            .unwrap_or_else(Term::error)
    }

    /// A call that would fail is absent instead. With constant arguments that is an error.
    fn total_call(
        &mut self,
        function: &'static Function,
        is_method: bool,
        arguments: Vec<Term>,
        result: &Type,
        span: Span,
    ) -> Term {
        let name = function.name;
        if let ("matches" | "find" | "findAll", Some(pattern)) = (name, arguments.get(1))
            && let Some(Err(reason)) = pattern.as_text().map(GoRegex::new)
        {
            return self.refuse(
                Code::BadValue,
                pattern.span,
                format!("this is not a regular expression: {reason}"),
                "the syntax is RE2's, which has no lookaround",
            );
        }
        let constants: Option<Vec<Val>> = arguments.iter().map(Term::to_val).collect();
        let guard = match constants.map(|values| function.call(&values)) {
            Some(Err(fault)) if !matches!(name, "int" | "uint" | "double" | "bool") => {
                return self.refuse(
                    Code::BadValue,
                    span,
                    format!("this always fails: {}", fault),
                    "check the arguments",
                );
            }
            Some(outcome) => Term::truth(outcome.is_ok()),
            None => precondition(name, &arguments),
        };
        let item = arguments
            .first()
            .and_then(|list| list.ty.element())
            .filter(|_| matches!(name, "first" | "last" | "min" | "max"));
        let call = |ty| Term::apply(name, is_method, arguments.clone(), ty);
        match result {
            Type::Optional(inner) => {
                let optional = call(Ty::Any);
                optional
                    .method("value", Vec::new(), item.unwrap_or(Ty::from_cel(inner)))
                    .guarded(optional.method("hasValue", Vec::new(), Ty::Bool).holds())
            }
            _ => call(Ty::from_cel(result)).guarded(guard),
        }
    }
}

/// When a library function has an answer.
fn precondition(name: &str, arguments: &[Term]) -> Term {
    let passes =
        |test: &str, arguments: &[Term]| Term::call(test, arguments.to_vec(), Ty::Bool).holds();
    let double = |number: f64| Term::scalar(Val::Double(number));
    let within = |index: &Term, least: Term, text: &Term| {
        Term::all([
            index.compare(">=", least),
            index.compare("<=", text.length()),
        ])
    };
    match (name, arguments) {
        ("int", [text]) if text.ty.is_text() => text.matches("^[+-]?0*[0-8]?[0-9]{1,18}$"),
        ("uint", [text]) if text.ty.is_text() => text.matches("^0*[0-9]{1,19}$"),
        ("double", [text]) if text.ty.is_text() => text.matches("^[+-]?([0-9]{1,99}([.][0-9]*)?|[.][0-9]+)([eE][+-]?[0-9]{1,2})?$"),
        ("bool", [text]) if text.ty.is_text() => text.matches("^([01tTfF]|[tT]rue|TRUE|[fF]alse|FALSE)$"),
        ("duration", [text]) if text.ty.is_text() => text.matches("^[+-]?(0|(([0-9]{1,5}h|[0-9]{1,9}(ns|us|µs|ms|s)|[0-9]{1,7}m)|[0-9]{0,5}[.][0-9]+(ns|us|µs|ms|s|m|h)){1,6})$"),
        ("timestamp", [text]) if text.ty.is_text() => {
            let faults = Term::call("format.datetime", Vec::new(), Ty::Any).method("validate", vec![text.clone()], Ty::Any);
            let form = "^[1-8][0-9]{3}-[0-9-]{5}T[0-9:]{8}([.][0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$";
            Term::all([text.matches(form), faults.method("hasValue", Vec::new(), Ty::Bool).holds().not()])
        }
        ("int", [number]) if matches!(number.ty, Ty::Double) => Term::all([number.compare(">", double(-9e18)), number.compare("<", double(9e18))]),
        ("uint", [number]) if matches!(number.ty, Ty::Int | Ty::Double) => number.compare(">=", Term::int(0)),
        ("url", _) => passes("isURL", arguments),
        ("cidr", _) => passes("isCIDR", arguments),
        ("semver", _) => passes("isSemver", arguments),
        ("ip" | "ip.isCanonical" | "containsIP", [.., text]) if text.ty.is_text() => passes("isIP", std::slice::from_ref(text)),
        ("containsCIDR", [_, text]) if text.ty.is_text() => passes("isCIDR", std::slice::from_ref(text)),
        ("asInteger", [amount]) => amount.method("isInteger", Vec::new(), Ty::Bool).holds(),
        ("min" | "max", [list]) => list.length().compare(">", Term::int(0)),
        ("charAt" | "substring" | "indexOf" | "lastIndexOf", [text, .., index]) if matches!(index.ty, Ty::Int) && text.ty.is_text() => match arguments {
            [_, start, end] if name == "substring" => Term::all([start.compare(">=", Term::int(0)), within(end, start.clone(), text)]),
            _ => within(index, Term::int(0), text),
        },
        ("_/_" | "_%_", [_, divisor]) if matches!(divisor.ty, Ty::Int) => divisor.equals(&Term::int(0)).not(),
        _ => Term::truth(true),
    }
}

impl Term {
    /// A macro over a constant list, worked out if its result is constant too.
    fn folded(self) -> Term {
        fn refold(term: &Term) -> Term {
            let parts: Vec<Term> = term.parts.iter().map(refold).collect();
            match (&term.form, parts.as_slice()) {
                (Form::Call { name, .. }, _)
                    if name == "_+_" && (term.ty.is_text() || matches!(term.ty, Ty::List(_))) =>
                {
                    Term::concat(parts, term.ty.clone())
                }
                (Form::Call { name, is_method }, _) => {
                    Term::apply(name, *is_method, parts, term.ty.clone())
                }
                (Form::Equal, [a, b]) => a.equals(b),
                (Form::Not, [inner]) => inner.not(),
                (Form::And, _) => Term::all(parts),
                (Form::Or, _) => Term::some(parts),
                _ => term.with_parts(parts),
            }
        }
        let (Form::Loop(LoopKind::List), [range, key, item, filter, body]) = self.shape() else {
            return self;
        };
        let Some(items) = range
            .constant()
            .filter(|items| items.as_map().is_none() && items.items().len() * self.size < 100_000)
        else {
            return self;
        };
        let mut results = Vec::new();
        for (index, value) in (0..).zip(items.items()) {
            let pairs = [
                (key.clone(), Term::int(index)),
                (item.clone(), Term::of(value)),
            ];
            match [filter, body].map(|part| refold(&part.substituted(&pairs))) {
                [filter, _] if filter.is(false) => {}
                [filter, body] if filter.is(true) && body.constant().is_some() => {
                    results.push(body.at(self.span))
                }
                _ => return self,
            }
        }
        Term::list(results).typed(self.ty.clone())
    }
}
