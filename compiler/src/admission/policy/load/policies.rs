//! Reads the `spec` of a policy.

use std::collections::HashSet;
use std::sync::OnceLock;

use super::PolicyReader;
use crate::admission::Finding;
use crate::admission::policy::{Mutation, PatchType, Policy, Validation};
use crate::cel::{Environment, Node, Place, Program, Type, Val, Variable};
use crate::kubernetes::{Complaint, names};
use crate::object::{FieldPath, Str, Value};

const MAX_CONDITIONS: usize = 64;
const RESERVED_WORDS: [&str; 21] = [
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];

impl PolicyReader {
    pub(super) fn policy(&mut self, name: Str, spec: &Value, path: &FieldPath<'_>) -> Policy {
        let failure_policy = self.field_in(spec, "failurePolicy", &["Fail", "Ignore"], path);
        let constraints = spec.field("matchConstraints");
        self.required(
            constraints,
            "resourceRules",
            &path.field("matchConstraints"),
        );
        if self.kind.is_mutating() {
            self.required(spec, "reinvocationPolicy", path);
            self.field_in(spec, "reinvocationPolicy", &["IfNeeded", "Never"], path);
            self.required(spec, "mutations", path);
        } else if !spec.has("auditAnnotations") {
            self.required(spec, "validations", path);
        }
        let param_kind = spec
            .get("paramKind")
            .map(|kind| self.param_kind(kind, &path.field("paramKind")));
        let without_variables = Environment {
            release: self.release,
            place: Place::Policy,
            has_params: param_kind.is_some(),
            variables: None,
        };
        let variables = self.variables(spec, &without_variables, path);
        let environment = Environment {
            variables: Some(&variables),
            ..without_variables
        };
        Policy {
            object: self.index,
            is_static: self.is_static(&name),
            name,
            matcher: self.matcher(constraints, &path.field("matchConstraints")),
            param_kind,
            fails_closed: failure_policy != "Ignore",
            reinvoked: spec.field("reinvocationPolicy").text() == "IfNeeded",
            conditions: self.conditions(spec, &without_variables, path),
            mutations: self.each(spec, "mutations", path, |this, mutation, path| {
                this.mutation(mutation, &environment, path)
            }),
            validations: self.each(spec, "validations", path, |this, validation, path| {
                this.validation(validation, &environment, path)
            }),
            audit_annotations: self.each(spec, "auditAnnotations", path, |this, each, path| {
                this.audit_annotation(each, &environment, path)
            }),
            variables,
            bindings: Vec::new(),
            object_reads: OnceLock::new(),
        }
    }

    fn param_kind(&mut self, written: &Value, path: &FieldPath<'_>) -> (Str, Str) {
        let api_version = self.required(written, "apiVersion", path).text();
        let kind = self.required(written, "kind", path).text();
        (api_version.into(), kind.into())
    }

    /// Each sees only those before it.
    fn variables(
        &mut self,
        spec: &Value,
        environment: &Environment<'_>,
        path: &FieldPath<'_>,
    ) -> Vec<Variable> {
        let path = path.field("variables");
        let mut variables = Vec::new();
        for (index, variable) in spec.field("variables").items().iter().enumerate() {
            let path = path.index(index);
            let name = self.name(variable, "name", cel_identifier, &path);
            let environment = Environment {
                variables: Some(&variables),
                ..*environment
            };
            let program = self.program(variable, "expression", &environment, &[], &path);
            // A stand-in keeps one mistake from being reported at every use.
            let program = program.unwrap_or(Program {
                source: String::new(),
                root: Node::Const(Val::Null),
                result: Type::Dyn,
            });
            variables.push(Variable { name, program });
        }
        variables
    }

    fn conditions(
        &mut self,
        spec: &Value,
        environment: &Environment<'_>,
        path: &FieldPath<'_>,
    ) -> Vec<(Str, Program)> {
        let count = spec.field("matchConditions").items().len();
        if count > MAX_CONDITIONS {
            let reason = format!("Too many: {count}: must have at most {MAX_CONDITIONS} items");
            self.findings.push(Finding {
                exceeds_limit: true,
                ..self.refusal(&path.field("matchConditions"), &reason)
            });
        }
        let mut seen = HashSet::new();
        self.each(spec, "matchConditions", path, |this, condition, path| {
            let name = this.name(condition, "name", names::qualified_name, path);
            if !seen.insert(name.clone()) {
                this.refuse(&path.field("name"), &format!("Duplicate value: {name:?}"));
            }
            let program =
                this.program(condition, "expression", environment, &[Type::Bool], path)?;
            Some((name, program))
        })
    }

    fn mutation(
        &mut self,
        mutation: &Value,
        environment: &Environment<'_>,
        path: &FieldPath<'_>,
    ) -> Option<Mutation> {
        self.required(mutation, "patchType", path);
        let written = self.field_in(
            mutation,
            "patchType",
            &["ApplyConfiguration", "JSONPatch"],
            path,
        );
        let patch_type = match written {
            "JSONPatch" => PatchType::JsonPatch,
            "ApplyConfiguration" => PatchType::ApplyConfiguration,
            _ => return None,
        };
        let (other_key, result) = match patch_type {
            PatchType::JsonPatch => ("applyConfiguration", Type::list(Type::named("JSONPatch"))),
            PatchType::ApplyConfiguration => ("jsonPatch", Type::named("Object")),
        };
        if mutation.has(other_key) {
            let reason = format!("must not be specified when patchType is {written}");
            self.refuse(&path.field(other_key), &reason);
        }
        let environment = Environment {
            place: Place::Mutation,
            ..*environment
        };
        let key = patch_type.expression_path();
        let program = self.program(mutation, key, &environment, &[result], path)?;
        Some(Mutation {
            patch_type,
            program,
        })
    }

    fn validation(
        &mut self,
        validation: &Value,
        environment: &Environment<'_>,
        path: &FieldPath<'_>,
    ) -> Option<Validation> {
        let message = validation.field("message").text();
        if !message.is_empty()
            && (message.trim().is_empty() || message.trim().contains(['\n', '\r']))
        {
            self.refuse(
                &path.field("message"),
                "message must not be blank or contain line breaks",
            );
        }
        let reasons = ["Forbidden", "Invalid", "RequestEntityTooLarge"];
        self.field_in(validation, "reason", &reasons, path);
        let for_messages = Environment {
            place: Place::Message,
            ..*environment
        };
        let message_program = validation.get("messageExpression").and_then(|_| {
            self.program(
                validation,
                "messageExpression",
                &for_messages,
                &[Type::String],
                path,
            )
        });
        let program = self.program(validation, "expression", environment, &[Type::Bool], path)?;
        Some(Validation {
            program,
            message: message.to_owned(),
            message_program,
        })
    }

    fn audit_annotation(
        &mut self,
        annotation: &Value,
        environment: &Environment<'_>,
        path: &FieldPath<'_>,
    ) -> Option<(Str, Program)> {
        let key = self.name(annotation, "key", names::qualified_name, path);
        let results = [Type::String, Type::Null];
        let program = self.program(annotation, "valueExpression", environment, &results, path)?;
        Some((key, program))
    }
}

fn cel_identifier(name: &str) -> Vec<Complaint> {
    let well_formed = !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if well_formed && !RESERVED_WORDS.contains(&name) {
        Vec::new()
    } else {
        vec![Complaint::new("must be a valid CEL identifier")]
    }
}
