//! Whether an `except` covers the statement that the model is at.

use super::{Model, Phase};
use crate::object::{Str, Value};
use crate::syntax::{Exception, ExceptionLineKind, Expr};

/// The grammars give a selector one term.
fn selects(selector: &Expr, object: &Value) -> bool {
    let selector = selector.as_text().unwrap();
    let label = |key: &str| object.at("metadata.labels").field(key).as_str();
    match (selector.split_once("!="), selector.split_once('=')) {
        (Some((key, value)), _) => label(key) != Some(value),
        (None, Some((key, value))) => label(key) == Some(value),
        (None, None) => label(selector).is_some(),
    }
}

/// The grammars end the name of each variable with a number.
fn is_variable(name: &str) -> bool {
    name.ends_with(|last: char| last.is_ascii_digit())
}

impl Model<'_> {
    /// `rule` is None for a write, or a `require` without a name.
    pub(super) fn is_excused(&mut self, rule: Option<&Str>) -> bool {
        let outer = std::mem::replace(&mut self.names, self.rounds.clone());
        let mut exceptions = self.scenario.module.exceptions();
        let is_excused = exceptions.any(|each| self.excuses(each, rule));
        self.names = outer;
        is_excused
    }

    fn excuses(&mut self, exception: &Exception, rule: Option<&Str>) -> bool {
        let mut rules = exception.targets.iter().map(|target| &target.rule);
        rules.any(|own| own.as_ref().is_none_or(|own| Some(&own.text) == rule))
            && exception.lines.iter().all(|it| self.line_holds(&it.kind))
    }

    fn line_holds(&mut self, line: &ExceptionLineKind) -> bool {
        let namespace = self.scenario.namespace;
        match line {
            ExceptionLineKind::Namespaces(names) => {
                let own = namespace.at("metadata.name").as_str();
                names.iter().any(|name| name.as_text() == own)
            }
            ExceptionLineKind::Select {
                namespaces: true,
                selector,
            } => selects(selector, namespace),
            ExceptionLineKind::Select { selector, .. } => selects(selector, self.object),
            ExceptionLineKind::When { test, negated } => {
                let is_bound = |name: &Str| self.names.iter().any(|(known, _)| known == name);
                let mut names = test.free_names().into_iter().map(|name| name.text);
                names.all(|name| !is_variable(&name) || is_bound(&name))
                    && self.holds(test) != *negated
            }
            ExceptionLineKind::Until(last) => {
                let created = self.object.at("metadata.creationTimestamp").text();
                let day = created.split('T').next();
                self.phase == Phase::Mutation || day <= last.as_text()
            }
            ExceptionLineKind::Because(_) => true,
        }
    }
}
