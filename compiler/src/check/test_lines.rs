//! Checks the expressions in a `test`: its samples and its expectations.

use std::sync::Arc;

use super::Checker;
use super::checker::{Phase, Strictness, Subject};
use super::conform::RequiredFields;
use crate::diagnostic::Code;
use crate::ir::{Expr, FieldSchema};
use crate::kubernetes::Resource;
use crate::object::Value;
use crate::syntax::{self, Expectation, KindName, Sample, Test, TestLineKind};

/// An `expect EXPR`.
pub(crate) struct CheckedExpectation {
    pub(crate) test: Expr,
    /// If the test is a binary operator, what it was applied to.
    pub(crate) sides: Option<[Expr; 2]>,
}

impl Checker<'_> {
    /// Checks a test as far as that can be done without reading files.
    ///
    /// Its expectations are about the kind of its `given` literal, or else about `assumed`.
    pub(crate) fn test(&mut self, test: &Test, assumed: Option<Arc<Resource>>) {
        let mut given = None;
        for line in &test.lines {
            if let TestLineKind::Given(sample)
            | TestLineKind::Old(sample)
            | TestLineKind::Context(sample) = &line.kind
                && let Sample::Literal(kind, fields) = sample
                && let Some(resource) = self.resource(kind)
            {
                self.sample_fields(fields, &resource);
                if matches!(line.kind, TestLineKind::Given(_)) {
                    given.get_or_insert(resource);
                }
            }
        }
        let Some(resource) = given.or(assumed) else {
            return;
        };
        for line in &test.lines {
            if let TestLineKind::Expect(Expectation::Holds(written)) = &line.kind {
                self.expectation(written, &resource);
            }
        }
    }

    /// None after an error.
    pub(crate) fn expectation(
        &mut self,
        written: &syntax::Expr,
        resource: &Arc<Resource>,
    ) -> Option<CheckedExpectation> {
        let errors = self.reporter.errors();
        self.steps = 0;
        self.is_in_test = true;
        self.environment.subject = Some(Subject {
            resource: resource.clone(),
            params: None,
            phase: Phase::Mutation,
            always_has_old: false,
            always_namespaced: false,
            pod_paths_differ: false,
        });
        let test = self.condition(written);
        let sides = match &written.kind {
            syntax::ExprKind::Binary { left, right, .. } => self.valid([left, right]),
            _ => None,
        };
        self.environment.subject = None;
        (self.reporter.errors() == errors).then_some(CheckedExpectation { test, sides })
    }

    /// The resource and the fields of a `Kind { … }`. None after an error.
    pub(crate) fn sample(
        &mut self,
        kind: &KindName,
        fields: &syntax::Expr,
    ) -> Option<(Arc<Resource>, Value)> {
        let resource = self.resource(kind)?;
        let fields = self.sample_fields(fields, &resource)?;
        Some((resource, fields))
    }

    fn sample_fields(&mut self, written: &syntax::Expr, resource: &Resource) -> Option<Value> {
        let errors = self.reporter.errors();
        self.is_in_test = true;
        let literal = self.expression(written);
        let object = FieldSchema {
            schema: resource.schema.clone(),
            builtin: resource.is_builtin(),
            ..FieldSchema::any()
        };
        let conformed = self.with_strictness(Strictness::Sample, |this| {
            this.conform(&literal, &object, RequiredFields::MayBeMissing)
        });
        if self.reporter.errors() > errors {
            return None;
        }
        let fields = conformed.constant();
        if fields.is_none() {
            self.refuse(
                Code::NotConstant,
                written.span,
                "a sample must be made of constants",
                "write the values out",
            );
        }
        fields
    }
}
