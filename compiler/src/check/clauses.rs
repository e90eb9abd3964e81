//! Checks the clauses that become a policy's bindings and selectors.

use super::{Binding, Checker, Params, selector};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::kubernetes::names;
use crate::object::{Value, object};
use crate::syntax::{Clause, ClauseKind, Expr, KindName, Name};

impl Checker<'_> {
    pub(super) fn object_name(&mut self, name: &Name) {
        if !names::dns_subdomain(&name.text).is_empty() {
            let help = "use lower-case letters, digits, `-` and `.`, at most 253 of them";
            self.refuse(
                Code::BadValue,
                name.span,
                format!(
                    "`{}` is not a valid name for a Kubernetes object",
                    name.text
                ),
                help,
            );
        }
    }

    /// Refuses a second clause of a kind that can stand only once.
    pub(super) fn once_each(&mut self, clauses: &[Clause]) {
        let is_single = |kind: &ClauseKind| {
            matches!(
                kind,
                ClauseKind::Params { .. }
                    | ClauseKind::OnError { .. }
                    | ClauseKind::OnViolation(_)
                    | ClauseKind::ReinvokeNever
            )
        };
        for (index, clause) in clauses
            .iter()
            .enumerate()
            .filter(|(_, clause)| is_single(&clause.kind))
        {
            if let Some(first) = clauses.iter().take(index).find(|other| {
                std::mem::discriminant(&other.kind) == std::mem::discriminant(&clause.kind)
            }) {
                self.report(
                    Diagnostic::new(Code::BadClause, clause.span, "this clause is given twice")
                        .related(first.span, "first here")
                        .help("keep one"),
                );
            }
        }
    }

    /// The strings of a constant string or list.
    fn constant_texts(&mut self, expression: &Expr) -> Vec<String> {
        let term = self.expression(expression);
        let value = term.constant().unwrap_or_default();
        let items = if matches!(value, Value::List(_)) {
            value.items()
        } else {
            std::slice::from_ref(&value)
        };
        items
            .iter()
            .map(|item| item.as_str().map(str::to_owned))
            .collect::<Option<_>>()
            .unwrap_or_else(|| {
                if !term.is_error() {
                    self.refuse(
                        Code::NotConstant,
                        expression.span,
                        "expected a constant string",
                        "write it in quotes, or name a `const`",
                    );
                }
                Vec::new()
            })
    }

    fn select(&mut self, into: &mut Value, selector: &Expr) {
        for text in self.constant_texts(selector) {
            if let Err(reason) = selector::parse_into(into, &text) {
                let help = "write it as for kubectl: `key=value`, `key!=value`, `key in (a, b)`, `key` or `!key`, joined by commas";
                self.refuse(
                    Code::BadValue,
                    selector.span,
                    format!("this is not a label selector: {reason}"),
                    help,
                );
            }
        }
    }

    fn params(
        &mut self,
        kind: &KindName,
        by_selector: bool,
        written: &Expr,
        optional: bool,
        span: Span,
    ) -> Option<Params> {
        let resource = self.resource(kind)?;
        let mut reference =
            object! { "parameterNotFoundAction" => if optional { "Allow" } else { "Deny" } };
        if by_selector {
            self.select(reference.entry("selector"), written);
            return Some(Params {
                resource,
                reference,
                span,
            });
        }
        let text = self.constant_texts(written).pop()?;
        let (namespace, name) = text
            .split_once('/')
            .map_or((None, text.as_str()), |(namespace, name)| {
                (Some(namespace), name)
            });
        if name.is_empty()
            || name.contains(['/', ' '])
            || namespace.is_some_and(|namespace| !names::dns_label(namespace).is_empty())
        {
            self.refuse(
                Code::BadValue,
                written.span,
                format!("{text:?} does not name an object"),
                "write `\"name\"` or `\"namespace/name\"`",
            );
        } else if namespace.is_some() && !resource.namespaced {
            self.refuse(
                Code::BadClause,
                written.span,
                format!("a `{}` has no namespace", resource.kind),
                "give its name alone",
            );
        }
        reference.set("name", name);
        namespace
            .into_iter()
            .for_each(|namespace| reference.set("namespace", namespace));
        Some(Params {
            resource,
            reference,
            span,
        })
    }

    /// What the clauses say about a binding. Clauses of other kinds are passed over.
    pub(super) fn binding(&mut self, name: &Name, clauses: &[Clause]) -> Binding {
        self.object_name(name);
        self.once_each(clauses);
        let mut binding = Binding {
            name: name.text.clone(),
            span: name.span,
            ..Binding::default()
        };
        for Clause { kind, span, .. } in clauses {
            match kind {
                ClauseKind::Select {
                    namespaces: true,
                    selector,
                } => self.select(&mut binding.selectors.namespaces, selector),
                ClauseKind::Select { selector, .. } => {
                    self.select(&mut binding.selectors.objects, selector)
                }
                ClauseKind::Skip(written) => {
                    let skipped: Vec<String> = written
                        .iter()
                        .flat_map(|each| self.constant_texts(each))
                        .collect();
                    if let Some(wrong) = skipped
                        .iter()
                        .find(|name| !names::dns_label(name).is_empty())
                    {
                        self.refuse(
                            Code::BadValue,
                            *span,
                            format!("{wrong:?} is not the name of a namespace"),
                            "there are no patterns; use `select namespaces` with a label",
                        );
                    } else if !skipped.is_empty() {
                        selector::require(
                            &mut binding.selectors.namespaces,
                            "kubernetes.io/metadata.name",
                            "NotIn",
                            skipped.iter().map(String::as_str).collect(),
                        );
                    }
                }
                ClauseKind::Params {
                    kind,
                    by_selector,
                    reference,
                    optional,
                } => binding.params = self.params(kind, *by_selector, reference, *optional, *span),
                ClauseKind::OnViolation(actions) => {
                    let audits = actions
                        .iter()
                        .filter(|action| **action == crate::kubernetes::ValidationAction::Audit)
                        .count();
                    if audits > 1 || actions.len() - audits > 1 {
                        self.refuse(
                            Code::BadClause,
                            *span,
                            "these actions cannot be combined",
                            "write `deny` or `warn`, and `audit` with either",
                        );
                    }
                    binding.actions = actions.iter().map(|a| a.name()).collect();
                }
                _ => {}
            }
        }
        binding
    }

    /// The named bindings, with what they leave out taken from the policy, or else the policy's one binding.
    pub(super) fn bindings(&mut self, shared: &Binding, clauses: &[Clause]) -> Vec<Binding> {
        let mut bindings: Vec<Binding> = Vec::new();
        for clause in clauses {
            let ClauseKind::Binding { name, clauses } = &clause.kind else {
                continue;
            };
            let belongs = |clause: &&Clause| {
                matches!(
                    clause.kind,
                    ClauseKind::Select { .. }
                        | ClauseKind::Skip(_)
                        | ClauseKind::Params { .. }
                        | ClauseKind::OnViolation(_)
                )
            };
            for stray in clauses.iter().filter(|clause| !belongs(clause)) {
                self.refuse(
                    Code::BadClause,
                    stray.span,
                    "this clause cannot stand in a binding",
                    "a binding takes `select`, `skip`, `params` and `on violation`",
                );
            }
            bindings.push(self.binding(name, clauses));
        }
        if bindings.is_empty() {
            bindings.push(Binding {
                name: shared.name.clone(),
                span: shared.span,
                ..Binding::default()
            });
        }
        for binding in &mut bindings {
            binding.params = binding.params.take().or(shared.params.clone());
            if binding.actions.is_empty() {
                binding.actions = if shared.actions.is_empty() {
                    vec!["Deny"]
                } else {
                    shared.actions.clone()
                };
            }
        }
        let kind = |binding: &Binding| {
            binding.params.as_ref().map(|params| {
                (
                    params.resource.api_version.clone(),
                    params.resource.kind.clone(),
                )
            })
        };
        if let Some(odd) = bindings
            .iter()
            .find(|binding| Some(kind(binding)) != bindings.first().map(kind))
        {
            self.refuse(
                Code::BadClause,
                odd.span,
                "the bindings of a policy must all have params of one kind",
                "give each a `params` clause, or put one at the top of the policy",
            );
        }
        bindings
    }
}
