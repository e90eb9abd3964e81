//! The checker's state, and what names mean.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{CursorContext, Form, Frame, Presence, Requirement, Root, Term, Ty, Write};
use crate::diagnostic::{Code, Diagnostic, Sources, Span, did_you_mean};
use crate::kubernetes::{
    Catalog, Field, Operation, Resource, Schema, Shape, Struct, StructRef, builtin_schema,
};
use crate::object::{Str, Value, read_documents};
use crate::syntax::{Definition, Module};

/// Expressions checked for one policy or test, counting each expansion of a function.
const MAX_STEPS: usize = 400_000;
const MAX_DEPTH: usize = 1500;

/// A file, and what it imports.
#[derive(Debug)]
pub(crate) struct Unit {
    pub(crate) module: Module,
    /// Positions in the library.
    pub(crate) imports: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Library<'a> {
    pub(crate) units: &'a [Unit],
    pub(crate) sources: &'a Sources,
    /// From `--set`.
    pub(crate) overrides: &'a BTreeMap<String, String>,
}

impl<'a> Library<'a> {
    /// The constants and functions that a file can use, each with the file that has it.
    fn definitions(self, unit: usize) -> impl Iterator<Item = (usize, &'a Definition)> {
        let imports = self
            .units
            .get(unit)
            .into_iter()
            .flat_map(|unit| unit.imports.iter().copied());
        let of = move |index: usize| {
            self.units
                .get(index)
                .into_iter()
                .flat_map(|unit| unit.module.definitions())
                .map(move |each| (index, each))
        };
        [unit].into_iter().chain(imports).flat_map(of)
    }
}

/// The request that expressions are about.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) resource: Arc<Resource>,
    pub(super) params: Option<Arc<Resource>>,
    pub(super) operations: Vec<Operation>,
    pub(super) validating: bool,
    /// Facts about all the policy's kinds. Using these for each lets the kinds share their CEL.
    pub(super) always_has_old: bool,
    pub(super) always_namespaced: bool,
    pub(super) pod_paths_differ: bool,
}

pub(crate) struct Checker<'a> {
    pub(super) library: Library<'a>,
    pub(super) catalog: &'a Catalog,
    pub(super) diagnostics: &'a mut Vec<Diagnostic>,
    pub(super) errors: usize,
    pub(super) unit: usize,
    pub(super) locals: Vec<(Str, Term)>,
    /// None inside a constant or function.
    pub(super) subject: Option<Subject>,
    pub(super) frames: Vec<Frame>,
    pub(super) writes: Vec<Write>,
    pub(super) requirements: Vec<Requirement>,
    pub(super) steps: usize,
    pub(super) depth: usize,
    /// Set while an editor asks about one position.
    pub(super) cursor: Option<super::sight::Cursor>,
    expanding: Vec<&'a Definition>,
    constants: HashMap<Span, Term>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(
        library: Library<'a>,
        unit: usize,
        catalog: &'a Catalog,
        diagnostics: &'a mut Vec<Diagnostic>,
    ) -> Self {
        let (locals, frames, writes, requirements, expanding, constants) = Default::default();
        Self {
            library,
            catalog,
            diagnostics,
            errors: 0,
            unit,
            locals,
            subject: None,
            frames,
            writes,
            requirements,
            steps: 0,
            depth: 0,
            cursor: None,
            expanding,
            constants,
        }
    }

    /// A body is checked for each kind, and one report of a mistake is enough.
    pub(super) fn report(&mut self, diagnostic: Diagnostic) {
        self.errors += usize::from(diagnostic.is_error());
        let is_repeat = |known: &Diagnostic| {
            known.code == diagnostic.code
                && (known.span == diagnostic.span || known.code == Code::LimitExceeded)
        };
        if !self.diagnostics.iter().any(is_repeat) {
            self.diagnostics.push(diagnostic);
        }
    }

    pub(super) fn refuse(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
        help: impl Into<crate::diagnostic::Help>,
    ) -> Term {
        self.report(Diagnostic::new(code, span, message).help(help));
        Term::error()
    }

    /// Source text on one line, short enough for a message.
    pub(super) fn quote(&self, span: Span) -> String {
        format!(
            "{:.120}",
            self.library
                .sources
                .excerpt(span)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        )
    }

    /// Counts one step of work, and says whether the limits allow it.
    pub(super) fn step(&mut self, span: Span) -> bool {
        self.steps += 1;
        let allowed = self.steps <= MAX_STEPS && self.depth <= MAX_DEPTH;
        if !allowed {
            let message = format!(
                "expanding functions and loops takes more than the limit of {MAX_STEPS} steps or {MAX_DEPTH} levels"
            );
            self.refuse(
                Code::LimitExceeded,
                span,
                message,
                "each call is written out in full; use fewer or smaller functions",
            );
        }
        allowed
    }

    /// Checks the file's own constants and functions, used or not.
    pub(crate) fn definitions(&mut self) {
        let mut seen: HashMap<&str, Span> = HashMap::new();
        for (unit, definition) in self.library.definitions(self.unit) {
            let name = &definition.name;
            if let Some(other) = seen
                .insert(&name.text, name.span)
                .filter(|other| *other != name.span)
            {
                let twice = Diagnostic::new(
                    Code::DuplicateName,
                    name.span,
                    format!("`{}` is defined twice", name.text),
                );
                self.report(twice.related(other, "also here").help("rename one of them"));
            } else if unit == self.unit {
                let unknown = definition
                    .parameters
                    .iter()
                    .flatten()
                    .map(|_| Term::error())
                    .collect();
                self.expand(unit, definition, unknown, name.span);
            }
        }
    }

    pub(super) fn definition(&self, name: &str) -> Option<(usize, &'a Definition)> {
        self.library
            .definitions(self.unit)
            .find(|(_, definition)| definition.name.text == name)
    }

    pub(super) fn function_names(&self) -> Vec<&'a str> {
        self.library
            .definitions(self.unit)
            .filter(|(_, each)| each.parameters.is_some())
            .map(|(_, each)| each.name.text.as_str())
            .collect()
    }

    pub(super) fn expand(
        &mut self,
        unit: usize,
        definition: &'a Definition,
        arguments: Vec<Term>,
        at: Span,
    ) -> Term {
        let name = &definition.name;
        if let Some(known) = self.constants.get(&name.span) {
            self.errors += usize::from(known.is_error());
            return known.clone();
        }
        if self
            .expanding
            .iter()
            .any(|open| std::ptr::eq(*open, definition))
        {
            return self.refuse(
                Code::Cycle,
                at,
                format!("`{}` is defined in terms of itself", name.text),
                "CEL has no recursion; use a macro such as `map`",
            );
        }
        let parameters = definition
            .parameters
            .iter()
            .flatten()
            .map(|parameter| parameter.text.clone());
        let locals = parameters
            .zip(arguments)
            .map(|(name, value)| (name.clone(), value.named(&name)))
            .collect();
        let outer = (
            std::mem::replace(&mut self.unit, unit),
            std::mem::replace(&mut self.locals, locals),
            self.subject.take(),
        );
        let reported = self.diagnostics.len();
        self.expanding.push(definition);
        let mut result = self.expression(&definition.body);
        self.expanding.pop();
        (self.unit, self.locals, self.subject) = outer;
        for diagnostic in self
            .diagnostics
            .iter_mut()
            .skip(reported)
            .filter(|each| each.related.is_empty() && at != name.span)
        {
            diagnostic.related.push((at, "used here".to_owned()));
        }
        if definition.parameters.is_none() {
            if let Some(text) = self
                .library
                .overrides
                .get(name.text.as_str())
                .filter(|_| !result.is_error())
            {
                result = self.overridden(&result, text, name.span);
            }
            result = result.named(&name.text);
            self.constants.insert(name.span, result.clone());
        }
        result
    }

    /// Text stays text for a string constant, and is read as YAML for any other.
    fn overridden(&mut self, original: &Term, text: &str, at: Span) -> Term {
        let value = match read_documents(text).pop() {
            Some(Ok(document)) if !original.ty.is_text() => document.value,
            _ => Value::from(text),
        };
        let replacement = Term::of(&value);
        if original.ty.join(&replacement.ty).is_some() {
            return replacement;
        }
        let message = format!(
            "`--set` gives this constant {}, but it holds {}",
            replacement.ty, original.ty
        );
        self.refuse(
            Code::WrongType,
            at,
            message,
            "write the value as YAML, such as `3`, `true` or `[a, b]`",
        )
    }

    /// The names in scope, innermost last.
    fn names(&self) -> Vec<Str> {
        let schema = self
            .subject
            .as_ref()
            .and_then(|subject| subject.resource.schema.as_struct());
        let mut known: Vec<Str> = schema
            .iter()
            .flat_map(|schema| schema.fields())
            .map(|field| field.name.clone())
            .collect();
        if let Some(subject) = &self.subject {
            let pod = subject
                .resource
                .pod_path()
                .map(|_| ["pod", "containers"])
                .into_iter()
                .flatten();
            known.extend(
                ["object", "old", "request", "namespace"]
                    .into_iter()
                    .chain(pod)
                    .chain(subject.params.as_ref().map(|_| "params"))
                    .map(Str::from),
            );
        }
        known.extend(
            self.library
                .definitions(self.unit)
                .map(|(_, definition)| definition.name.text.clone()),
        );
        known.extend(self.locals.iter().map(|(local, _)| local.clone()));
        known
    }

    pub(super) fn name(&mut self, name: &str, span: Span) -> Term {
        let term = self.look_up(name, span);
        self.notice(span, |this| {
            let is_local = this.locals.iter().any(|(local, _)| local == name);
            let definition = this
                .definition(name)
                .filter(|_| !is_local)
                .map(|(_, definition)| definition.name.span);
            CursorContext::Name {
                known: this.names(),
                term: term.clone(),
                definition,
            }
        });
        term
    }

    fn look_up(&mut self, name: &str, span: Span) -> Term {
        if let Some((_, value)) = self.locals.iter().rfind(|(local, _)| local == name) {
            return value.clone();
        }
        if let Some((unit, definition)) = self
            .definition(name)
            .filter(|(_, definition)| definition.parameters.is_none())
        {
            return self.expand(unit, definition, Vec::new(), span);
        }
        let subject = self.subject.clone();
        if let Some(found) = subject
            .as_ref()
            .and_then(|subject| self.built_in_name(subject, name, span))
        {
            return found;
        }
        let (known, schema) = (
            self.names(),
            subject
                .as_ref()
                .and_then(|subject| subject.resource.schema.as_struct()),
        );
        let help = match (
            name,
            did_you_mean(
                name,
                known.iter().map(Str::as_str).filter(|other| *other != name),
            ),
        ) {
            _ if self.definition(name).is_some() => {
                format!("it is a function; call it as `{name}(…)`")
            }
            ("oldObject", _) => "write `old`".to_owned(),
            ("namespaceObject", _) => "write `namespace`".to_owned(),
            ("yes" | "no" | "on" | "off" | "True" | "False", _) => {
                "write `true` or `false`".to_owned()
            }
            ("variables", _) => "name a value with `let`, and use it by that name".to_owned(),
            ("labels" | "annotations" | "name", _) if schema.is_some() => {
                format!("did you mean `metadata.{name}`?")
            }
            (_, Some(suggestion)) => suggestion,
            _ if schema.is_none() => {
                "constants and functions cannot read the request; pass the value as an argument"
                    .to_owned()
            }
            _ => "if it is meant as text, put it in quotes".to_owned(),
        };
        // A definition that was lost to a syntax error is not reported a second time.
        if self.library.units.iter().any(|unit| !unit.module.is_whole) {
            self.errors += 1;
            return Term::error();
        }
        let kind = subject
            .map(|subject| format!(" for `{}`", subject.resource.kind))
            .unwrap_or_default();
        self.refuse(
            Code::UnknownName,
            span,
            format!("there is no `{name}`{kind}"),
            help,
        )
    }

    fn built_in_name(&mut self, subject: &Subject, name: &str, span: Span) -> Option<Term> {
        let resource = &subject.resource;
        let root = |root, nullable, schema: &Schema| {
            Term::new(
                Form::Root(
                    root,
                    Presence {
                        optional: false,
                        nullable,
                    },
                ),
                Vec::new(),
                Ty::of(schema, true),
            )
        };
        let object = root(Root::Object, false, &resource.schema);
        Some(match (name, &subject.params, resource.pod_path()) {
            ("object", ..) => object,
            ("old", ..) => root(Root::Old, !subject.always_has_old, &resource.schema),
            ("request", ..) => root(Root::Request, false, &request_schema()),
            // The server passes no namespace along with a Namespace.
            ("namespace", ..) if resource.holds("core.v1.Namespace") => object,
            ("namespace", ..) => root(
                Root::Namespace,
                !subject.always_namespaced,
                &builtin_schema("core.v1.Namespace"),
            ),
            ("params", Some(params), _) => root(Root::Params, false, &params.schema),
            ("params", None, _) => self.refuse(
                Code::UnknownName,
                span,
                "the policy declares no params",
                "add a clause such as `params ConfigMap \"namespace/name\"`",
            ),
            _ if resource.schema.field(name).is_some() => self.field(&object, name, span),
            ("pod" | "containers", _, Some(path)) => {
                let mut pod = path
                    .split('.')
                    .filter(|step| !step.is_empty())
                    .fold(object, |owner, step| owner.get(step));
                if subject.pod_paths_differ && pod.guards().is_empty() {
                    pod = Term::new(Form::Pod, vec![pod.clone()], pod.ty.clone());
                }
                if name == "pod" {
                    return Some(pod);
                }
                let lists = ["initContainers", "containers", "ephemeralContainers"]
                    .into_iter()
                    .take(2 + usize::from(subject.validating));
                let ty = pod.get("spec").get("containers").ty.clone();
                let joined = Term::concat(
                    lists.map(|list| pod.get("spec").get(list).or_empty()),
                    ty.clone(),
                );
                Term::new(Form::Named(ALL_CONTAINERS.into()), vec![joined], ty)
            }
            ("pod" | "containers", _, None) => {
                let help = "`pod` and `containers` are for Pods and the built-in workloads; spell out the path";
                self.refuse(
                    Code::UnknownName,
                    span,
                    format!("`{}` has no pod template", resource.kind),
                    help,
                )
            }
            _ => return None,
        })
    }
}

/// No author's name has a space, so this marks the built-in `containers`.
pub(super) const ALL_CONTAINERS: &str = "all containers";

fn request_schema() -> Schema {
    let always = |name: &str, schema: Schema| Field {
        fill: Some(schema.zero()),
        ..Field::new(name, schema)
    };
    let omitted = |name: &str| Field {
        omits_zero: true,
        ..Field::new(name, Shape::String.into())
    };
    let record = |id: &str, fields| {
        Schema::from(Shape::Struct(StructRef::Custom(Arc::new(Struct::new(
            id, fields,
        )))))
    };
    let triple = |last: &str| {
        record(
            &format!("request.{last}"),
            ["group", "version", last]
                .map(|name| always(name, Shape::String.into()))
                .into(),
        )
    };
    let operations = Schema {
        allowed: Operation::ALL
            .map(|operation| operation.name().into())
            .into(),
        ..Shape::String.into()
    };
    let mut fields: Vec<Field> = ["name", "namespace", "subResource", "requestSubResource"]
        .map(omitted)
        .into();
    fields.extend(
        [
            ("kind", "kind"),
            ("requestKind", "kind"),
            ("resource", "resource"),
            ("requestResource", "resource"),
        ]
        .map(|(name, last)| always(name, triple(last))),
    );
    fields.extend([
        always("operation", operations),
        always("dryRun", Shape::Bool.into()),
        Field::new("options", Shape::Any.into()),
    ]);
    fields.push(always(
        "userInfo",
        builtin_schema("authentication.v1.UserInfo"),
    ));
    record("request", fields)
}
