//! An Argo CD `ignoreDifferences` list for what policies add or default.
//!
//! Argo CD deletes what a path selects from both Git's object and the cluster's, and so never
//! deploys a commit that changes only that. Each path therefore selects as little as it can, and a
//! write that could hide what a manifest says gets a warning in place of a path.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::{Code, Diagnostic, Reporter};
use crate::ir::{
    Action, Expr, ExprKind, Facts, Frame, Insert, PathStep, Policy, ResourcePolicy, Ty, Write,
};
use crate::kubernetes::{Resource, Schema, Shape};
use crate::object::{Quantity, Str, Value, object, to_yaml};

/// Kinds that controllers create and people do not keep in Git.
const NOT_IN_GIT: [&str; 9] = [
    "Pod",
    "Binding",
    "Event",
    "Node",
    "ReplicaSet",
    "Endpoints",
    "EndpointSlice",
    "Lease",
    "ControllerRevision",
];

/// Why a write is not listed.
#[derive(Clone, Copy)]
enum Unlisted {
    Overwrites,
    Removes,
    ReplacesItem,
    ComputedKey,
    ComputedItem,
    /// A whole list or object, or an image.
    ComputedValue,
}

impl Unlisted {
    fn reason(self) -> &'static str {
        match self {
            Self::Overwrites => "this overwrites what a manifest says",
            Self::Removes => "this removes what a manifest says",
            Self::ReplacesItem => "this replaces an item of a manifest",
            Self::ComputedKey => "this entry cannot be told from a manifest's own",
            Self::ComputedItem => "this item cannot be told from a manifest's own",
            Self::ComputedValue => "this value cannot be told from a manifest's own",
        }
    }

    fn report(self, resource: &Resource, write: &Write) -> Diagnostic {
        let kind = match resource.kind.as_str() {
            "*" => "object",
            kind => kind,
        };
        let message = format!(
            "{}, so Argo CD may show the {kind} as out of sync",
            self.reason()
        );
        let help = "it is not listed, since ignoring it would keep commits from being deployed; \
                    write the same in Git, match only `Pod`, or turn on Argo CD's server-side \
                    diff with `IncludeMutationWebhook=true`";
        Diagnostic::new(Code::OverwriteDrifts, write.provenance.span, message).help(help)
    }
}

pub(crate) fn ignore_differences<'a>(
    policies: impl IntoIterator<Item = &'a Policy>,
    diagnostics: &mut Vec<Diagnostic>,
) -> String {
    let mut reporter = Reporter::new(diagnostics);
    let mut by_kind: BTreeMap<(&str, &str), BTreeSet<String>> = BTreeMap::new();
    let bodies = policies.into_iter().flat_map(|policy| &policy.mutating);
    for body in bodies.filter(|body| is_kept_in_git(&body.resource)) {
        let resource = &body.resource;
        for write in body.effects().writes {
            match jq_paths(body, &write) {
                Ok(paths) if paths.is_empty() => {}
                Ok(paths) => by_kind
                    .entry((&resource.group, &resource.kind))
                    .or_default()
                    .extend(paths),
                Err(unlisted) => reporter.report(unlisted.report(resource, &write)),
            }
        }
    }
    let entries = by_kind.into_iter().map(|((group, kind), paths)| {
        object! { "group" => group, "kind" => kind, "jqPathExpressions" => Value::from_iter(paths) }
    });
    to_yaml(&object! { "ignoreDifferences" => entries.collect::<Value>() })
}

fn is_kept_in_git(resource: &Resource) -> bool {
    resource.subresource.is_empty()
        && !(resource.is_builtin() && NOT_IN_GIT.contains(&resource.kind.as_str()))
}

fn jq_paths(body: &ResourcePolicy, write: &Write) -> Result<Vec<String>, Unlisted> {
    let place = Place {
        steps: write.path.steps.clone(),
        schema: write.place.field_schema().map(|field| field.schema),
    };
    match &write.action {
        Action::Set {
            value,
            only_if_absent,
        } if *only_if_absent || is_known_absent(body, write) => place.defaulted(value),
        Action::Set { .. } => Err(Unlisted::Overwrites),
        Action::Remove => Err(Unlisted::Removes),
        Action::Insert(insert) if insert.replaces => Err(Unlisted::ReplacesItem),
        Action::Insert(insert) => place.added(insert).map(|path| vec![path]),
    }
}

/// Whether the conditions around a `set` make it a `default`.
fn is_known_absent(body: &ResourcePolicy, write: &Write) -> bool {
    let mut facts = Facts::default();
    let around = write.frames.iter().filter_map(Frame::condition);
    for condition in body.conditions.iter().cloned().chain(around) {
        facts.learn(&condition, true);
    }
    facts.outcome(&write.place.strict().presence()) == Some(false)
}

/// A part of the object, or of a list's item.
struct Place {
    steps: Vec<PathStep>,
    schema: Option<Schema>,
}

impl Place {
    fn member(&self, key: Option<&str>) -> Self {
        let step = key.map_or(PathStep::ANY_KEY, |key| PathStep::Key(key.into()));
        let schema = self.schema.as_ref().and_then(|schema| match key {
            Some(key) => schema.member(key),
            None => schema.element(),
        });
        Self {
            steps: [&self.steps[..], &[step]].concat(),
            schema: schema.cloned(),
        }
    }

    /// Each member of an object counts by itself, so that a manifest's other members are seen.
    fn defaulted(&self, value: &Expr) -> Result<Vec<String>, Unlisted> {
        let path = self.jq();
        if let Some(members) = value.as_record() {
            let mut paths = Vec::new();
            for member in members {
                paths.extend(self.member(member.key.as_text()).defaulted(&member.value)?);
            }
            return Ok(paths);
        }
        if let Some(constant) = value.constant() {
            let stored = stored(constant, self.schema.as_ref());
            return Ok(vec![format!("{path} | select(. == {stored})")]);
        }
        if let ExprKind::Conditional {
            then, otherwise, ..
        } = &value.bare().kind
        {
            return Ok([self.defaulted(then)?, self.defaulted(otherwise)?].concat());
        }
        match self.steps.last().and_then(PathStep::as_key) {
            None => Err(Unlisted::ComputedKey),
            Some("image") => Err(Unlisted::ComputedValue),
            Some(_) if self.holds_several_values(value) => Err(Unlisted::ComputedValue),
            Some(_) => Ok(vec![path]),
        }
    }

    fn holds_several_values(&self, value: &Expr) -> bool {
        match self.schema.as_ref().map(|schema| &schema.shape) {
            Some(Shape::List(..) | Shape::Map(_) | Shape::Struct(_)) => true,
            Some(Shape::Any) | None => matches!(
                value.ty,
                Ty::Any | Ty::List(_) | Ty::Map(_) | Ty::Struct(_) | Ty::Record(_)
            ),
            Some(_) => false,
        }
    }

    /// The items that have all the constants of the added one. A manifest's own item of that name
    /// differs in some of them, and is still compared.
    fn added(&self, insert: &Insert) -> Result<String, Unlisted> {
        if !has_constant_identity(insert) {
            return Err(Unlisted::ComputedItem);
        }
        let item = Self {
            steps: Vec::new(),
            schema: self.schema.as_ref().and_then(Schema::element).cloned(),
        };
        let tests = item.tests_for(&insert.item);
        if tests.is_empty() {
            return Err(Unlisted::ComputedItem);
        }
        Ok(format!(
            "{}[]? | select({})",
            self.jq(),
            tests.join(" and ")
        ))
    }

    fn tests_for(&self, value: &Expr) -> Vec<String> {
        if let Some(members) = value.as_record() {
            let named = members
                .iter()
                .filter_map(|member| Some((member.key.as_text()?, &member.value)));
            return named
                .flat_map(|(key, value)| self.member(Some(key)).tests_for(value))
                .collect();
        }
        match value.constant() {
            // The server may drop a zero value, and fill in defaults in a list's items.
            Some(constant) if constant.is_zero() && !self.steps.is_empty() => Vec::new(),
            Some(constant) if constant.items().iter().any(|item| item.as_map().is_some()) => {
                Vec::new()
            }
            Some(constant) => {
                let path: String = self.steps.iter().map(bracketed).collect();
                vec![format!(
                    ".{path} == {}",
                    stored(constant, self.schema.as_ref())
                )]
            }
            None => Vec::new(),
        }
    }

    fn jq(&self) -> String {
        let mut path = String::new();
        for step in &self.steps {
            match step.as_key() {
                Some(name) if is_identifier(name) => path += &format!(".{name}"),
                _ if path.is_empty() => path = format!(".{}", bracketed(step)),
                _ => path += &bracketed(step),
            }
        }
        path
    }
}

fn has_constant_identity(insert: &Insert) -> bool {
    let identifies = |key: &Expr| {
        key.as_text()
            .is_none_or(|key| insert.by.contains(&Str::from(key)))
    };
    match insert.item.as_record() {
        Some(members) if !insert.by.is_empty() => members
            .iter()
            .filter(|member| identifies(&member.key))
            .all(|member| member.value.constant().is_some()),
        _ => insert.item.constant().is_some(),
    }
}

/// The server keeps a quantity in its canonical form.
fn stored(constant: Value, schema: Option<&Schema>) -> Value {
    if !schema.is_some_and(|schema| matches!(schema.shape, Shape::Quantity)) {
        return constant;
    }
    let text = constant
        .as_str()
        .map_or_else(|| constant.to_string(), str::to_owned);
    Quantity::parse(&text).map_or(constant, |amount| amount.to_string().into())
}

fn bracketed(step: &PathStep) -> String {
    match step {
        PathStep::Key(name) => format!("[{}]", Value::from(name.clone())),
        PathStep::Index(index) => format!("[{index}]"),
        PathStep::SomeKey { .. } | PathStep::SomeIndex => "[]?".to_owned(),
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_ascii_alphanumeric())
}
