//! Checks the clauses that become a policy's bindings and selectors.

use std::mem::discriminant;

use super::checker::Environment;
use super::outline::PlacedClause;
use super::{Checker, selector};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{Binding, Params};
use crate::kubernetes::{Resource, ValidationAction, names};
use crate::object::{Str, Value, object};
use crate::syntax::{self, Clause, ClauseKind, Name};

fn stands_only_once(kind: &ClauseKind) -> bool {
    matches!(
        kind,
        ClauseKind::Params { .. }
            | ClauseKind::OnError { .. }
            | ClauseKind::OnViolation(_)
            | ClauseKind::ReinvokeNever
    )
}

fn belongs_in_binding(kind: &ClauseKind) -> bool {
    matches!(
        kind,
        ClauseKind::Select { .. }
            | ClauseKind::Skip(_)
            | ClauseKind::Params { .. }
            | ClauseKind::OnViolation(_)
    )
}

fn params_kind(binding: &Binding) -> Option<(&Str, &Str)> {
    let resource = &binding.params.as_ref()?.resource;
    Some((&resource.api_version, &resource.kind))
}

impl Checker<'_> {
    /// The named bindings, which take what they leave out from the policy, or else its one binding.
    pub(super) fn bindings(
        &mut self,
        shared: &Binding,
        clauses: &[PlacedClause<'_>],
    ) -> Vec<Binding> {
        let mut bindings: Vec<Binding> = Vec::new();
        for PlacedClause {
            clause,
            environment,
        } in clauses
        {
            let ClauseKind::Binding { name, clauses } = &clause.kind else {
                continue;
            };
            for stray in clauses
                .iter()
                .filter(|clause| !belongs_in_binding(&clause.kind))
            {
                let help = "a binding takes `select`, `skip`, `params` and `on violation`";
                self.refuse(
                    Code::BadClause,
                    stray.span,
                    "this clause cannot stand in a binding",
                    help,
                );
            }
            let placed = self.within(Environment::clone(environment), |this| this.placed(clauses));
            bindings.push(self.binding(name, &placed));
        }
        if bindings.is_empty() {
            bindings.push(Binding {
                name: shared.name.clone(),
                span: shared.span,
                ..Binding::default()
            });
        }
        for binding in &mut bindings {
            if binding.params.is_none() {
                binding.params.clone_from(&shared.params);
            }
            if binding.actions.is_empty() {
                binding.actions.clone_from(&shared.actions);
            }
            if binding.actions.is_empty() {
                binding.actions.push(ValidationAction::Deny);
            }
        }
        let first_kind = bindings.first().and_then(params_kind);
        if let Some(odd) = bindings
            .iter()
            .find(|binding| params_kind(binding) != first_kind)
        {
            let message = "the bindings of a policy must all have params of one kind";
            let help = "give each a `params` clause, or put one at the top of the policy";
            self.refuse(Code::BadClause, odd.span, message, help);
        }
        bindings
    }

    /// What the clauses say about a binding. Clauses of other kinds are passed over.
    pub(super) fn binding(&mut self, name: &Name, clauses: &[PlacedClause<'_>]) -> Binding {
        self.object_name(name);
        self.once_each(clauses);
        let mut binding = Binding {
            name: name.text.clone(),
            span: name.span,
            ..Binding::default()
        };
        for placed in clauses {
            let environment = Environment::clone(&placed.environment);
            self.within(environment, |this| this.add_to(&mut binding, placed.clause));
        }
        binding
    }

    fn add_to(&mut self, binding: &mut Binding, clause: &Clause) {
        match &clause.kind {
            ClauseKind::Select {
                namespaces: true,
                selector,
            } => self.select(&mut binding.selectors.namespaces, selector),
            ClauseKind::Select {
                namespaces: false,
                selector,
            } => self.select(&mut binding.selectors.objects, selector),
            ClauseKind::Skip(names) => {
                self.skip(&mut binding.selectors.namespaces, names, clause.span)
            }
            ClauseKind::Params { .. } => binding.params = self.params(clause),
            ClauseKind::OnViolation(actions) => {
                self.can_be_combined(actions, clause.span);
                binding.actions.clone_from(actions);
            }
            ClauseKind::Match { .. }
            | ClauseKind::When { .. }
            | ClauseKind::OnError { .. }
            | ClauseKind::ReinvokeNever
            | ClauseKind::AllowExisting
            | ClauseKind::ReportAll
            | ClauseKind::Binding { .. } => {}
        }
    }

    fn object_name(&mut self, name: &Name) {
        if !names::dns_subdomain(&name.text).is_empty() {
            let message = format!(
                "`{}` is not a valid name for a Kubernetes object",
                name.text
            );
            let help = "use lower-case letters, digits, `-` and `.`, at most 253 of them";
            self.refuse(Code::BadValue, name.span, message, help);
        }
    }

    fn once_each(&mut self, clauses: &[PlacedClause<'_>]) {
        let mut seen: Vec<&Clause> = Vec::new();
        for clause in clauses
            .iter()
            .map(|placed| placed.clause)
            .filter(|clause| stands_only_once(&clause.kind))
        {
            match seen
                .iter()
                .find(|first| discriminant(&first.kind) == discriminant(&clause.kind))
            {
                Some(first) => {
                    let twice =
                        Diagnostic::new(Code::BadClause, clause.span, "this clause is given twice");
                    self.report(twice.related(first.span, "first here").help("keep one"));
                }
                None => seen.push(clause),
            }
        }
    }

    fn can_be_combined(&mut self, actions: &[ValidationAction], span: Span) {
        let audits = actions
            .iter()
            .filter(|action| **action == ValidationAction::Audit)
            .count();
        if audits > 1 || actions.len() - audits > 1 {
            let help = "write `deny` or `warn`, and `audit` with either";
            self.refuse(
                Code::BadClause,
                span,
                "these actions cannot be combined",
                help,
            );
        }
    }

    /// The strings of a constant string or list. None after an error.
    fn constant_texts(&mut self, written: &syntax::Expr) -> Option<Vec<String>> {
        let checked = self.expression(written);
        let texts = match checked.worked_out() {
            Some(Value::List(items)) => items
                .iter()
                .map(|item| item.as_str().map(str::to_owned))
                .collect(),
            Some(Value::String(text)) => Some(vec![text.to_string()]),
            _ => None,
        };
        if texts.is_none() && !checked.is_invalid() {
            self.needs_constant_text(written.span);
        }
        texts
    }

    /// None after an error.
    pub(super) fn constant_text(&mut self, written: &syntax::Expr) -> Option<String> {
        let checked = self.expression(written);
        let value = checked.worked_out();
        let text = value.as_ref().and_then(Value::as_str).map(str::to_owned);
        if text.is_none() && !checked.is_invalid() {
            self.needs_constant_text(written.span);
        }
        text
    }

    fn needs_constant_text(&mut self, span: Span) {
        self.refuse(
            Code::NotConstant,
            span,
            "expected a constant string",
            "write it in quotes, or name a `const`",
        );
    }

    pub(super) fn select(&mut self, into: &mut Value, written: &syntax::Expr) {
        for text in self.constant_texts(written).into_iter().flatten() {
            if let Err(reason) = selector::parse_into(into, &text) {
                let help = "write it as for kubectl: `key=value`, `key!=value`, `key in (a, b)`, \
                            `key` or `!key`, joined by commas";
                self.refuse(
                    Code::BadValue,
                    written.span,
                    format!("this is not a label selector: {reason}"),
                    help,
                );
            }
        }
    }

    pub(super) fn namespace_names(&mut self, written: &[syntax::Expr], span: Span) -> Vec<String> {
        let all: Vec<String> = written
            .iter()
            .filter_map(|each| self.constant_texts(each))
            .flatten()
            .collect();
        if let Some(wrong) = all.iter().find(|name| !names::dns_label(name).is_empty()) {
            let help = "there are no patterns; use `select namespaces` with a label";
            self.refuse(
                Code::BadValue,
                span,
                format!("{wrong:?} is not the name of a namespace"),
                help,
            );
        }
        all
    }

    fn skip(&mut self, into: &mut Value, written: &[syntax::Expr], span: Span) {
        let skipped = self.namespace_names(written, span);
        if !skipped.is_empty() {
            let names = skipped.iter().map(String::as_str).collect();
            selector::require(
                into,
                "kubernetes.io/metadata.name",
                selector::Relation::NotIn(names),
            );
        }
    }

    /// None after an error.
    fn params(&mut self, clause: &Clause) -> Option<Params> {
        let ClauseKind::Params {
            kind,
            by_selector,
            reference: written,
            optional,
        } = &clause.kind
        else {
            return None;
        };
        let resource = self.resource(kind)?;
        let if_missing = if *optional { "Allow" } else { "Deny" };
        let mut reference = object! { "parameterNotFoundAction" => if_missing };
        if *by_selector {
            self.select(reference.entry("selector"), written);
        } else {
            self.name_params(&mut reference, &resource, written)?;
        }
        Some(Params {
            resource,
            reference,
            span: clause.span,
        })
    }

    fn name_params(
        &mut self,
        reference: &mut Value,
        resource: &Resource,
        written: &syntax::Expr,
    ) -> Option<()> {
        let Some(text) = self.constant_texts(written)?.pop() else {
            self.needs_constant_text(written.span);
            return None;
        };
        let (namespace, name) = match text.split_once('/') {
            Some((namespace, name)) => (Some(namespace), name),
            None => (None, text.as_str()),
        };
        let has_bad_namespace = namespace.is_some_and(|each| !names::dns_label(each).is_empty());
        if name.is_empty() || name.contains(['/', ' ']) || has_bad_namespace {
            let help = "write `\"name\"` or `\"namespace/name\"`";
            self.refuse(
                Code::BadValue,
                written.span,
                format!("{text:?} does not name an object"),
                help,
            );
        } else if namespace.is_some() && !resource.namespaced {
            let message = format!("a `{}` has no namespace", resource.kind);
            self.refuse(
                Code::BadClause,
                written.span,
                message,
                "give its name alone",
            );
        }
        reference.set("name", name);
        if let Some(namespace) = namespace {
            reference.set("namespace", namespace);
        }
        Some(())
    }
}
