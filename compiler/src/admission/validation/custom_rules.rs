//! Runs the CEL rules in a CRD's `x-kubernetes-validations`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::custom::Validator;
use crate::cel::{self, Environment, Evaluation, Global, Inputs, MapOrder, Place, Program, Val};
use crate::kubernetes::Release;
use crate::object::{FieldPath, Str, Value};

/// `self` and `oldSelf`.
struct RuleInputs<'a> {
    value: &'a Value,
    old: Val,
    release: Release,
}

impl Inputs for RuleInputs<'_> {
    fn global(&self, name: Global) -> Val {
        if name == Global::Object {
            self.value.into()
        } else {
            self.old.clone()
        }
    }
}

impl RuleInputs<'_> {
    /// None if it cannot be compiled, or fails.
    fn run(&self, source: &str) -> Option<Val> {
        let program = cached_program(source, self.release)?;
        Evaluation::new(self, &[], MapOrder::default())
            .run(&program)
            .ok()
    }

    fn message(&self, rule: &Value) -> String {
        if let Some(source) = rule.field("messageExpression").as_str()
            && let Some(computed) = self.run(source)
        {
            return computed.to_string();
        }
        match rule.field("message").as_str() {
            Some(fixed) => fixed.to_owned(),
            None => format!("failed rule: {}", rule.field("rule").text().trim()),
        }
    }
}

fn cached_program(source: &str, release: Release) -> Option<Rc<Program>> {
    thread_local! {
        static COMPILED: RefCell<HashMap<Str, Option<Rc<Program>>>> = RefCell::default();
    }
    COMPILED.with_borrow_mut(|compiled| {
        compiled
            .entry(source.into())
            .or_insert_with(|| compile(source, release))
            .clone()
    })
}

fn compile(source: &str, release: Release) -> Option<Rc<Program>> {
    // The server escapes some field names with `__`, and such a rule would be misread here.
    if source.contains("__") {
        return None;
    }
    let environment = Environment {
        release,
        place: Place::CrdRule,
        has_params: false,
        variables: None,
    };
    cel::compile(source, &environment).ok().map(Rc::new)
}

impl Validator<'_> {
    pub(super) fn rule(
        &mut self,
        value: &Value,
        old: Option<&Value>,
        rule: &Value,
        path: &FieldPath<'_>,
    ) {
        let source = rule.field("rule").text();
        let old = match old.map(Val::from) {
            old if rule.field("optionalOldSelf").is_true() => old.into(),
            Some(old) => old,
            // A rule about a change does not apply where nothing was before.
            None if source.contains("oldSelf") => return,
            None => Val::Null,
        };
        let inputs = RuleInputs {
            value,
            old,
            release: self.release,
        };
        match inputs.run(source) {
            Some(Val::Bool(true)) => {}
            Some(Val::Bool(false)) => {
                let shown = match value {
                    Value::Map(_) | Value::List(_) => value.type_name().into(),
                    scalar => scalar.clone(),
                };
                self.faults.invalid(path, &shown, &inputs.message(rule));
            }
            _ => self.notes.push(
                format!(
                    "the CRD rule `{:.80}` could not be evaluated, and is taken to pass",
                    source.trim()
                )
                .into(),
            ),
        }
    }
}
