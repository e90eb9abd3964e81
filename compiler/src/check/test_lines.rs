//! Checks the expressions in a `test`: its samples and its expectations.

use std::sync::Arc;

use super::Checker;
use super::checker::{Phase, Strictness, Subject};
use super::conform::RequiredFields;
use crate::diagnostic::Code;
use crate::ir::{Expr, FieldSchema};
use crate::kubernetes::{ListType, Resource, Schema, Shape};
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
            if let TestLineKind::User {
                extra: Some(extra), ..
            } = &line.kind
            {
                self.user_extra(extra);
            }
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
            resource: self.with_template(resource.clone()),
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

    /// Whether the word means something in an `expect` about this resource.
    pub(crate) fn is_name(&self, word: &str, resource: &Resource) -> bool {
        self.definition(word).is_some() || resource.schema.field(word).is_some()
    }

    /// A user's `extra`. None after an error.
    pub(crate) fn user_extra(&mut self, written: &syntax::Expr) -> Option<Value> {
        let texts = Schema::from(Shape::List(
            Arc::new(Shape::String.into()),
            ListType::Atomic,
        ));
        let schema = FieldSchema {
            schema: Shape::Map(Arc::new(texts)).into(),
            ..FieldSchema::any()
        };
        self.constant_for(written, &schema)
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
        let object = FieldSchema {
            schema: resource.schema.clone(),
            builtin: resource.is_builtin(),
            ..FieldSchema::any()
        };
        self.constant_for(written, &object)
    }

    fn constant_for(&mut self, written: &syntax::Expr, place: &FieldSchema) -> Option<Value> {
        let errors = self.reporter.errors();
        self.is_in_test = true;
        let literal = self.expression(written);
        let conformed = self.with_strictness(Strictness::Sample, |this| {
            this.conform(&literal, place, RequiredFields::MayBeMissing)
        });
        if self.reporter.errors() > errors {
            return None;
        }
        let fields = conformed.worked_out();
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
