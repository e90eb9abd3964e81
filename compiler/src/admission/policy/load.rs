//! Reads policy and binding objects, and refuses what the server refuses when they are created.

use std::sync::Arc;

use rayon::prelude::*;

use super::super::decode::Decoder;
use super::{
    Binding, Finding, Matcher, Mutation, ParamRef, PatchType, Policies, Policy, Rule, Selector,
    Validation, is_policy_object,
};
use crate::cel::{self, CompileErrorKind, Environment, Place, Program, Type, Val, Variable};
use crate::diagnostic::{Code, Help};
use crate::kubernetes::{Complaint, Release, Schema, builtin_schema, names};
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

enum Loaded {
    Policy(Box<Policy>),
    Binding(Box<Binding>),
}

pub(super) fn load(objects: &[Value], version: Release) -> Result<Policies, Vec<Finding>> {
    let read = |(index, object): (usize, &Value)| {
        let is_mutating = object.field("kind").text().starts_with("Mutating");
        let mut reader = PolicyReader {
            index,
            version,
            is_mutating,
            findings: Vec::new(),
        };
        (is_mutating, reader.object(object), reader.findings)
    };
    let wanted = |(_, object): &(usize, &Value)| is_policy_object(object);
    // Starting threads takes longer than compiling a few policies.
    let results: Vec<_> = match objects.len() > 16 {
        true => objects
            .par_iter()
            .enumerate()
            .filter(wanted)
            .map(read)
            .collect(),
        false => objects
            .iter()
            .enumerate()
            .filter(wanted)
            .map(read)
            .collect(),
    };
    let (mut policies, mut bindings, mut findings) = (Vec::new(), Vec::new(), duplicates(objects));
    for (is_mutating, loaded, found) in results {
        findings.extend(found);
        match loaded {
            Some(Loaded::Policy(policy)) => policies.push((is_mutating, policy)),
            Some(Loaded::Binding(binding)) => bindings.push((is_mutating, *binding)),
            None => {}
        }
    }
    if !findings.is_empty() {
        return Err(findings);
    }
    policies.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
    bindings.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
    let mut set = Policies::default();
    for (is_mutating, binding) in bindings {
        match policies
            .iter_mut()
            .find(|(mutates, policy)| *mutates == is_mutating && policy.name == binding.policy)
        {
            Some((_, policy)) => policy.bindings.push(binding),
            None => set.orphans.push(binding),
        }
    }
    for (is_mutating, policy) in policies {
        if is_mutating {
            &mut set.mutating
        } else {
            &mut set.validating
        }
        .push(Arc::from(policy));
    }
    Ok(set)
}

fn duplicates(objects: &[Value]) -> Vec<Finding> {
    let mut seen = std::collections::HashSet::new();
    let repeated = |(index, object): (usize, &Value)| {
        let (kind, name) = (
            object.field("kind").text().to_owned(),
            object.at("metadata.name").text().to_owned(),
        );
        let message = format!("there are two {kind} objects called `{name}`");
        (is_policy_object(object) && !seen.insert((kind, name))).then(|| Finding {
            object: index,
            path: vec!["metadata".into(), "name".into()],
            offset: None,
            code: Code::DuplicateName,
            message,
            help: Some("a cluster holds only one of them; rename or remove the other".into()),
            exceeds_limit: false,
        })
    };
    objects.iter().enumerate().filter_map(repeated).collect()
}

struct PolicyReader {
    index: usize,
    version: Release,
    is_mutating: bool,
    findings: Vec<Finding>,
}

impl PolicyReader {
    fn report(
        &mut self,
        code: Code,
        path: &FieldPath<'_>,
        message: String,
        offset: Option<usize>,
        help: Option<Help>,
    ) {
        self.findings.push(Finding {
            object: self.index,
            path: path.steps(),
            offset,
            code,
            message,
            help,
            exceeds_limit: false,
        });
    }

    /// Says of the last finding that it is about a limit.
    fn mark_as_limit(&mut self) {
        if let Some(finding) = self.findings.last_mut() {
            finding.exceeds_limit = true;
        }
    }

    fn refuse(&mut self, path: &FieldPath<'_>, reason: &str) {
        let help = "the API server refuses to create this object".into();
        self.report(
            Code::PolicyRefused,
            path,
            format!("{path}: {reason}"),
            None,
            Some(help),
        );
    }

    fn required<'v>(&mut self, owner: &'v Value, key: &str, path: &FieldPath<'_>) -> &'v Value {
        if owner.field(key).is_zero() {
            self.refuse(&path.field(key), "Required value");
        }
        owner.field(key)
    }

    fn one_of(&mut self, value: &Value, allowed: &[&str], path: &FieldPath<'_>) {
        if value.as_str().is_some_and(|text| !allowed.contains(&text)) {
            self.refuse(
                path,
                &format!(
                    "Unsupported value: {value}: supported values: \"{}\"",
                    allowed.join("\", \"")
                ),
            );
        }
    }

    fn name(
        &mut self,
        owner: &Value,
        key: &str,
        syntax: names::Syntax,
        path: &FieldPath<'_>,
    ) -> Str {
        let name = self.required(owner, key, path).text();
        if let Some(fault) = syntax(name).first().filter(|_| !name.is_empty()) {
            self.refuse(
                &path.field(key),
                &format!("Invalid value: {name:?}: {fault}"),
            );
            if fault.is_too_long() {
                self.mark_as_limit();
            }
        }
        name.into()
    }

    fn unknown_fields(&mut self, value: &Value, schema: &Schema, path: &FieldPath<'_>) {
        for (key, member) in value.entries() {
            match (schema.member(key), schema.as_struct()) {
                (Some(inner), _) => self.unknown_fields(member, inner, &path.key(key)),
                (None, Some(owner)) => {
                    let help =
                        Help::closest(key, owner.fields().iter().map(|field| field.name.as_str()));
                    self.report(
                        Code::UnknownField,
                        &path.key(key),
                        format!("`{}` has no field `{key}`", owner.name()),
                        None,
                        help,
                    );
                }
                (None, None) => {}
            }
        }
        for (index, (item, inner)) in value
            .items()
            .iter()
            .zip(schema.element().into_iter().cycle())
            .enumerate()
        {
            self.unknown_fields(item, inner, &path.index(index));
        }
    }

    fn object(&mut self, written: &Value) -> Option<Loaded> {
        let (root, kind) = (FieldPath::Root, written.field("kind").text());
        let versions = ["v1", "v1beta1", "v1alpha1"]
            .map(|version| format!("admissionregistration.k8s.io/{version}"));
        let api_version = self.required(written, "apiVersion", &root);
        self.one_of(
            api_version,
            &versions.each_ref().map(String::as_str),
            &root.field("apiVersion"),
        );
        let schema = builtin_schema(&format!(
            "admissionregistration.{}.{kind}",
            if self.is_mutating { "v1beta1" } else { "v1" }
        ));
        self.unknown_fields(written, &schema, &root);
        let mut object = written.clone();
        if let Err(reason) =
            Decoder::new(Release::NEWEST).typed(&mut object, None, &schema, &root, "")
        {
            self.report(Code::PolicyRefused, &root.field("spec"), reason, None, None);
            return None;
        }
        let name = self.name(
            object.field("metadata"),
            "name",
            names::dns_subdomain,
            &root.field("metadata"),
        );
        let (spec, path) = (object.field("spec"), root.field("spec"));
        Some(match kind.ends_with("Binding") {
            true => Loaded::Binding(Box::new(self.binding(
                name,
                spec,
                api_version.text().ends_with("alpha1"),
                &path,
            ))),
            false => Loaded::Policy(Box::new(self.policy(name, spec, &path))),
        })
    }

    fn selector(&mut self, owner: &Value, key: &str, path: &FieldPath<'_>) -> Selector {
        Selector::new(owner.field(key))
            .inspect_err(|reason| {
                self.refuse(&path.field(key), &reason.to_string());
                if reason.is_too_long() {
                    self.mark_as_limit();
                }
            })
            .unwrap_or_default()
    }

    fn rule(&mut self, rule: &Value, path: &FieldPath<'_>) -> Rule {
        for key in ["apiGroups", "apiVersions", "operations"] {
            let entries = self.required(rule, key, path);
            if entries.items().len() > 1 && entries.texts().any(|entry| entry == "*") {
                self.refuse(
                    &path.field(key),
                    "if '*' is present, must not specify other values",
                );
            }
        }
        let resources: Vec<&str> = self.required(rule, "resources", path).texts().collect();
        for (index, entry) in resources.iter().enumerate() {
            let covers = |wild: &&str| match (wild.split_once('/'), entry.split_once('/')) {
                (Some(("*", "*")), _) => true,
                (Some((plural, "*")), Some((other, _)))
                | (Some(("*", plural)), Some((_, other))) => plural == other,
                (None, None) => *wild == "*",
                _ => false,
            };
            if let Some(wild) = resources
                .iter()
                .take(index)
                .find(|wild| *wild != entry && covers(wild))
            {
                self.refuse(
                    &path.field("resources").index(index),
                    &format!("if '{wild}' is present, must not specify {entry}"),
                );
            }
        }
        if resources.contains(&"") || rule.field("apiVersions").texts().any(str::is_empty) {
            self.refuse(path, "Required value: a resource or version is empty");
        }
        let operations: &[&str] = if self.is_mutating {
            &["*", "CONNECT", "CREATE", "UPDATE"]
        } else {
            &["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]
        };
        for (index, operation) in rule.field("operations").items().iter().enumerate() {
            self.one_of(
                operation,
                operations,
                &path.field("operations").index(index),
            );
        }
        self.one_of(
            rule.field("scope"),
            &["*", "Cluster", "Namespaced"],
            &path.field("scope"),
        );
        Rule::new(rule)
    }

    fn matcher(&mut self, written: &Value, path: &FieldPath<'_>) -> Matcher {
        self.one_of(
            written.field("matchPolicy"),
            &["Equivalent", "Exact"],
            &path.field("matchPolicy"),
        );
        Matcher {
            rules: self.each(written, "resourceRules", path, |this, rule, path| {
                Some(this.rule(rule, path))
            }),
            exclusions: self.each(written, "excludeResourceRules", path, |this, rule, path| {
                Some(this.rule(rule, path))
            }),
            namespaces: self.selector(written, "namespaceSelector", path),
            objects: self.selector(written, "objectSelector", path),
            exact: written.field("matchPolicy").text() == "Exact",
        }
    }

    fn each<T>(
        &mut self,
        owner: &Value,
        key: &str,
        path: &FieldPath<'_>,
        mut read: impl FnMut(&mut Self, &Value, &FieldPath<'_>) -> Option<T>,
    ) -> Vec<T> {
        owner
            .field(key)
            .items()
            .iter()
            .enumerate()
            .filter_map(|(index, item)| read(self, item, &path.field(key).index(index)))
            .collect()
    }

    fn binding(
        &mut self,
        name: Str,
        spec: &Value,
        is_alpha: bool,
        path: &FieldPath<'_>,
    ) -> Binding {
        let actions = spec.field("validationActions");
        let acts = |wanted: &str| actions.texts().filter(|action| *action == wanted).count();
        if !self.is_mutating {
            self.required(spec, "validationActions", path);
            self.each(spec, "validationActions", path, |this, action, path| {
                this.one_of(action, &["Audit", "Deny", "Warn"], path);
                Some(())
            });
            if acts("Deny") + acts("Warn") > 1 || acts("Audit") > 1 {
                self.refuse(
                    &path.field("validationActions"),
                    "must not repeat an action, or contain both Deny and Warn",
                );
            }
        }
        Binding {
            object: self.index,
            name,
            policy: self.name(spec, "policyName", names::dns_subdomain, path),
            matcher: self.matcher(spec.field("matchResources"), &path.field("matchResources")),
            params: spec
                .get("paramRef")
                .map(|reference| self.param_ref(reference, is_alpha, &path.field("paramRef"))),
            denies: acts("Deny") > 0,
            warns: acts("Warn") > 0,
        }
    }

    fn param_ref(&mut self, reference: &Value, is_alpha: bool, path: &FieldPath<'_>) -> ParamRef {
        if reference.has("name") == reference.has("selector") {
            self.refuse(path, "exactly one of name and selector must be specified");
        }
        // Only v1alpha1 has a default for it.
        let action = if is_alpha {
            reference.field("parameterNotFoundAction")
        } else {
            self.required(reference, "parameterNotFoundAction", path)
        };
        self.one_of(
            action,
            &["Deny", "Allow"],
            &path.field("parameterNotFoundAction"),
        );
        ParamRef {
            name: reference.field("name").text().into(),
            namespace: reference.field("namespace").text().into(),
            selector: reference
                .has("selector")
                .then(|| self.selector(reference, "selector", path)),
            required: action.text() != "Allow",
        }
    }

    /// `results` are the types that it may have, and none for any type.
    fn program(
        &mut self,
        owner: &Value,
        key: &str,
        environment: &Environment<'_>,
        results: &[Type],
        path: &FieldPath<'_>,
    ) -> Option<Program> {
        let (source, path) = (owner.at(key).text(), path.field(key));
        if source.trim().is_empty() {
            self.refuse(&path, "Required value");
            return None;
        }
        let mut is_too_large = false;
        let (message, offset, help) = match cel::compile(source, environment) {
            Ok(program) if results.is_empty() || results.contains(&program.result) => {
                return Some(program);
            }
            Ok(program) => {
                let wanted = results
                    .iter()
                    .map(Type::to_string)
                    .collect::<Vec<_>>()
                    .join(" or ");
                let help = match results.first() {
                    Some(Type::Bool) => {
                        "the type of an object's field is not known at creation; add `== true`"
                    }
                    Some(Type::String) => "wrap the expression in `string(…)`",
                    _ => "at least one branch must build a value of that type",
                };
                (
                    format!("must evaluate to {wanted} but got {}", program.result),
                    None,
                    help.into(),
                )
            }
            Err(error) => {
                is_too_large = error.kind == CompileErrorKind::TooLarge;
                let help = hint(&error.kind, environment);
                (
                    format!("compilation failed: {}", error.message),
                    Some(error.offset),
                    help,
                )
            }
        };
        self.report(
            Code::ExpressionRefused,
            &path,
            format!("{path}: {message}"),
            offset,
            Some(help),
        );
        if is_too_large {
            self.mark_as_limit();
        }
        None
    }

    fn variables(
        &mut self,
        spec: &Value,
        environment: &Environment<'_>,
        path: &FieldPath<'_>,
    ) -> Vec<Variable> {
        let mut variables: Vec<Variable> = Vec::new();
        self.each(spec, "variables", path, |this, variable, path| {
            let name = this.name(variable, "name", cel_identifier, path);
            let program = this.program(
                variable,
                "expression",
                &Environment {
                    variables: Some(&variables),
                    ..*environment
                },
                &[],
                path,
            );
            // A stand-in keeps one mistake from being reported at every use.
            let program = program.unwrap_or(Program {
                source: String::new(),
                root: cel::Node::Const(Val::Null),
                result: Type::Dyn,
            });
            variables.push(Variable { name, program });
            Some(())
        });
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
            self.refuse(
                &path.field("matchConditions"),
                &format!("Too many: {count}: must have at most {MAX_CONDITIONS} items"),
            );
            self.mark_as_limit();
        }
        let mut seen = std::collections::HashSet::new();
        self.each(spec, "matchConditions", path, |this, condition, path| {
            let name = this.name(condition, "name", names::qualified_name, path);
            if !seen.insert(name.clone()) {
                this.refuse(&path.field("name"), &format!("Duplicate value: {name:?}"));
            }
            Some((
                name,
                this.program(condition, "expression", environment, &[Type::Bool], path)?,
            ))
        })
    }

    fn mutation(
        &mut self,
        mutation: &Value,
        environment: &Environment<'_>,
        path: &FieldPath<'_>,
    ) -> Option<Mutation> {
        let patch_type = self.required(mutation, "patchType", path);
        self.one_of(
            patch_type,
            &["ApplyConfiguration", "JSONPatch"],
            &path.field("patchType"),
        );
        let (key, other, result) = match patch_type.text() {
            "JSONPatch" => (
                "jsonPatch.expression",
                "applyConfiguration",
                Type::list(Type::named("JSONPatch")),
            ),
            "ApplyConfiguration" => (
                "applyConfiguration.expression",
                "jsonPatch",
                Type::named("Object"),
            ),
            _ => return None,
        };
        if mutation.has(other) {
            self.refuse(
                &path.field(other),
                &format!(
                    "must not be specified when patchType is {}",
                    patch_type.text()
                ),
            );
        }
        let program = self.program(
            mutation,
            key,
            &Environment {
                place: Place::Mutation,
                ..*environment
            },
            &[result],
            path,
        )?;
        Some(Mutation {
            patch_type: if other == "jsonPatch" {
                PatchType::ApplyConfiguration
            } else {
                PatchType::JsonPatch
            },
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
        self.one_of(
            validation.field("reason"),
            &["Forbidden", "Invalid", "RequestEntityTooLarge"],
            &path.field("reason"),
        );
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

    fn policy(&mut self, name: Str, spec: &Value, path: &FieldPath<'_>) -> Policy {
        self.one_of(
            spec.field("failurePolicy"),
            &["Fail", "Ignore"],
            &path.field("failurePolicy"),
        );
        self.required(
            spec.field("matchConstraints"),
            "resourceRules",
            &path.field("matchConstraints"),
        );
        if self.is_mutating {
            let reinvocation = self.required(spec, "reinvocationPolicy", path);
            self.one_of(
                reinvocation,
                &["IfNeeded", "Never"],
                &path.field("reinvocationPolicy"),
            );
            self.required(spec, "mutations", path);
        } else if !spec.has("auditAnnotations") {
            self.required(spec, "validations", path);
        }
        let param_kind = spec.get("paramKind").map(|kind| {
            ["apiVersion", "kind"]
                .map(|key| Str::from(self.required(kind, key, &path.field("paramKind")).text()))
                .into()
        });
        let bare = Environment {
            version: self.version,
            place: Place::Policy,
            has_params: param_kind.is_some(),
            variables: None,
        };
        let variables = self.variables(spec, &bare, path);
        let full = Environment {
            variables: Some(&variables),
            ..bare
        };
        Policy {
            object: self.index,
            name,
            matcher: self.matcher(
                spec.field("matchConstraints"),
                &path.field("matchConstraints"),
            ),
            param_kind,
            fails_closed: spec.field("failurePolicy").text() != "Ignore",
            reinvoked: spec.field("reinvocationPolicy").text() == "IfNeeded",
            conditions: self.conditions(spec, &bare, path),
            mutations: self.each(spec, "mutations", path, |this, mutation, path| {
                this.mutation(mutation, &full, path)
            }),
            validations: self.each(spec, "validations", path, |this, validation, path| {
                this.validation(validation, &full, path)
            }),
            audit_annotations: self.each(
                spec,
                "auditAnnotations",
                path,
                |this, annotation, path| {
                    this.name(annotation, "key", names::qualified_name, path);
                    this.program(
                        annotation,
                        "valueExpression",
                        &full,
                        &[Type::String, Type::Null],
                        path,
                    )
                },
            ),
            variables,
            bindings: Vec::new(),
            object_reads: Default::default(),
        }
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

/// What usually lies behind one of the server's compile errors.
fn hint(kind: &CompileErrorKind, environment: &Environment<'_>) -> Help {
    match kind {
        CompileErrorKind::Undeclared(name) => hint_for_undeclared(name, environment.version),
        CompileErrorKind::WrongType => {
            "the members of a list or map must have one type; wrap each in `dyn(…)`".into()
        }
        CompileErrorKind::TooLarge | CompileErrorKind::Other => {
            "the API server refuses to create this policy".into()
        }
    }
}

fn hint_for_undeclared(name: &str, release: Release) -> Help {
    if name == "variables" {
        return "match conditions cannot use `variables`; write the expression out".into();
    }
    if name == "params" {
        return "`params` needs a `paramKind`".into();
    }
    if name == "jsonpatch" || name == "JSONPatch" || name.starts_with("Object") {
        return format!("`{name}` is available only in a mutation's own expression").into();
    }
    if cel::Function::all().any(|function| function.name == name) {
        return format!("Kubernetes {release} does not accept `{name}` in a new policy; 1.35 does")
            .into();
    }
    let known = cel::Function::all().map(|function| function.name).chain([
        "object",
        "oldObject",
        "request",
        "namespaceObject",
    ]);
    Help::closest(name, known).unwrap_or_else(|| format!("Kubernetes' CEL has no `{name}`").into())
}
