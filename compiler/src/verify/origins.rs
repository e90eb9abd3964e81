//! Tells what the server did in the terms of the source: which rule, which statement, and why.
//!
//! The verdicts are those of the emitted YAML. The IR is evaluated on the same request only to say
//! more about them, so where that fails, the server's own words stand.

mod excuses;
mod explain;
mod handwritten;
mod statements;
mod violations;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use explain::Explanation;
pub(crate) use violations::RuleViolation;

use super::compiled::covers;
use super::{Compiled, PolicySource};
use crate::admission::{Cluster, PolicyKind, Request, Visit};
use crate::cel::{Val, json_value};
use crate::codegen::RequestShape;
use crate::diagnostic::{FileId, Sources, Span};
use crate::ir::{Expr, ResourcePolicy};
use crate::kubernetes::Release;
use crate::object::{Document, Str, Value};

/// Where each policy object comes from, by its name and whether it mutates.
#[derive(Default)]
pub(crate) struct Origins(HashMap<(Str, bool), Origin>);

enum Origin {
    Rules {
        /// That of the whole policy, as it is emitted.
        name: Str,
        source: Arc<PolicySource>,
    },
    Yaml {
        file: FileId,
        document: Document,
    },
}

impl Origins {
    pub(crate) fn new<'a>(
        compiled: impl IntoIterator<Item = &'a Compiled>,
        documents: impl IntoIterator<Item = (FileId, &'a Document)>,
    ) -> Self {
        let mut all = HashMap::new();
        for Compiled { name, source, .. } in compiled {
            let parts = source.parts.iter().map(|(name, _)| (name.clone(), false));
            let mutation = (!source.policy.mutating.is_empty()).then(|| (name.clone(), true));
            for key in parts.chain(mutation) {
                let origin = Origin::Rules {
                    name: name.clone(),
                    source: source.clone(),
                };
                all.insert(key, origin);
            }
        }
        for (file, document) in documents {
            if let Some(kind @ (PolicyKind::Mutating | PolicyKind::Validating)) =
                PolicyKind::of(&document.value)
            {
                let name = document.value.at("metadata.name").text().into();
                let document = document.clone();
                let key = (name, kind == PolicyKind::Mutating);
                all.insert(key, Origin::Yaml { file, document });
            }
        }
        Self(all)
    }

    fn of(&self, visit: &Visit) -> Option<&Origin> {
        self.0.get(&(visit.policy.clone(), visit.mutates))
    }

    fn sources(&self) -> impl Iterator<Item = (&Str, &PolicySource)> {
        self.0.values().filter_map(|origin| match origin {
            Origin::Rules { name, source } => Some((name, &**source)),
            Origin::Yaml { .. } => None,
        })
    }

    /// What the source calls the policy that is emitted under this name.
    pub(super) fn own_name<'n>(&'n self, emitted: &'n str) -> &'n str {
        let found = self.sources().find(|(name, _)| *name == emitted);
        found.map_or(emitted, |(_, source)| &source.policy.name)
    }

    pub(super) fn has_rule(&self, name: &str) -> bool {
        let mut rules = self.sources().flat_map(|(_, source)| &source.policy.rules);
        rules.any(|rule| rule == name)
    }

    pub(super) fn source_of(&self, visit: &Visit) -> Option<&PolicySource> {
        match self.of(visit)? {
            Origin::Rules { source, .. } => Some(source),
            Origin::Yaml { .. } => None,
        }
    }
}

/// Questions about one request. The answers may hold a Secret's values, for the caller to mask.
#[derive(Clone, Copy)]
pub(crate) struct Inquiry<'a> {
    pub(crate) origins: &'a Origins,
    pub(crate) sources: &'a Sources,
    pub(crate) cluster: Cluster<'a>,
    pub(crate) request: &'a Request,
}

impl<'a> Inquiry<'a> {
    /// Such as `labels.admit:9`.
    fn location(self, span: Span) -> String {
        let name = self.sources.name(span.file);
        format!("{name}:{}", self.sources.line(span))
    }

    /// None unless the policy is one of rules.
    fn run<'r>(self, visit: &'r Visit) -> Option<Run<'r>>
    where
        'a: 'r,
    {
        let source = self.origins.source_of(visit)?;
        let bodies = bodies(source, visit);
        let mut all = bodies.iter();
        Some(Run {
            inquiry: self,
            source,
            body: all.find(|body| covers(&body.resource, &self.request.resource))?,
            visit,
        })
    }
}

fn bodies<'s>(source: &'s PolicySource, visit: &Visit) -> &'s [ResourcePolicy] {
    if visit.mutates {
        &source.policy.mutating
    } else {
        &source.policy.validating
    }
}

/// One run of a policy of rules.
#[derive(Clone, Copy)]
struct Run<'a> {
    inquiry: Inquiry<'a>,
    source: &'a PolicySource,
    body: &'a ResourcePolicy,
    visit: &'a Visit,
}

impl Run<'_> {
    /// Null if it is absent, and None if it cannot be evaluated.
    fn value(self, expr: &Expr) -> Option<Value> {
        if let Some(constant) = expr.constant() {
            return Some(constant);
        }
        let Visit { object, params, .. } = self.visit;
        let program = self.source.probes.get(expr, self.visit.mutates, || {
            let all = bodies(self.source, self.visit).iter();
            RequestShape::of(all.map(|body| (&body.resource, body.operations.as_slice())))
        })?;
        let Inquiry {
            cluster, request, ..
        } = self.inquiry;
        match cluster.evaluate(request, object, params, &program).ok()? {
            Val::Optional(Some(value)) => json_value(&value, Release::NEWEST).ok(),
            _ => Some(Value::Null),
        }
    }

    fn holds(self, test: &Expr) -> bool {
        self.value(test).is_some_and(|value| value.is_true())
    }

    /// Unlike `!holds`, it is false for what cannot be evaluated.
    fn fails(self, test: &Expr) -> bool {
        self.value(test) == Some(false.into())
    }
}
