//! Builds the policies and bindings of one plan.
//!
//! Whatever the server would default is spelt out, so that GitOps tools see no drift.

mod bindings;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::admissionregistration::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::matching::{convert, non_empty, policy_resources};
use crate::codegen::{self, NamedCel, OutputError};
use crate::diagnostic::InternalError;
use crate::ir::Policy;
use crate::kubernetes::{Delivery, Release, STATIC_SUFFIX};
use crate::lower::{Level, Patch, Plan, ResourcePlan, Validations};
use crate::object::{Str, Value};
use bindings::{BindingParts, actions_at, bindings};

const SOURCE_ANNOTATION: &str = "admitc/source";
const EXCEPTIONS_ANNOTATION: &str = "admitc/exceptions";
/// On the objects of a rule that has a level of its own.
pub(super) const RULE_ANNOTATION: &str = "admitc/rule";

/// The files that a policy comes from, named in a way that does not depend on the machine.
pub(crate) struct SourceNames {
    pub(crate) policy: String,
    pub(crate) exceptions: BTreeSet<String>,
}

/// What a policy or binding is called for a rule that has a level of its own, or else for the rest.
pub(crate) fn name_of_part(own: &str, rule: Option<&Str>) -> String {
    match rule {
        Some(rule) => format!("{}.{rule}", own.strip_suffix(STATIC_SUFFIX).unwrap_or(own)),
        None => own.to_owned(),
    }
}

/// What a project asks of all its policies.
#[derive(Clone, Debug, Default)]
pub(crate) struct Conventions {
    pub(crate) name_prefix: String,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) skipped_namespaces: Vec<String>,
    pub(crate) delivery: Delivery,
}

impl Conventions {
    /// The name in a cluster of the policy or binding that the source calls `own`.
    pub(crate) fn name(&self, own: &str) -> String {
        let mut name = format!("{}{own}", self.name_prefix);
        if self.delivery == Delivery::Static && !name.ends_with(STATIC_SUFFIX) {
            name.push_str(STATIC_SUFFIX);
        }
        name
    }
}

/// The mutating policy and its bindings, then each validating one and its bindings.
pub(crate) fn objects(
    policy: &Policy,
    plan: &Plan,
    sources: &SourceNames,
    conventions: &Conventions,
    release: Release,
) -> Result<Vec<Value>, OutputError> {
    let builder = ObjectBuilder {
        policy,
        sources,
        conventions,
        rule: None,
    };
    let mut objects = Vec::new();
    if !plan.mutation.is_empty() {
        objects.push(builder.mutating_policy(&plan.mutation)?);
        for binding in bindings(policy, None, &plan.mutation, conventions)? {
            objects.push(builder.mutating_binding(binding)?);
        }
        for object in &mut objects {
            object.set("apiVersion", release.mutating_policy_api());
        }
    }
    for part in &plan.validation {
        let rule = part.rule.as_ref();
        let builder = ObjectBuilder { rule, ..builder };
        objects.push(builder.validating_policy(&part.plans)?);
        for binding in bindings(policy, rule, &part.plans, conventions)? {
            objects.push(builder.validating_binding(binding, part.level)?);
        }
    }
    objects.iter_mut().for_each(keep_from_flux);
    Ok(objects)
}

/// Flux would replace `${VAR}` in a rule's text, and `$$` too.
fn keep_from_flux(object: &mut Value) {
    let text = object.to_string();
    if text.contains("${") || text.contains("$$") {
        let annotations = object.place("metadata.annotations");
        *annotations.entry("kustomize.toolkit.fluxcd.io/substitute") = "disabled".into();
    }
}

fn conditions(conditions: Vec<NamedCel>) -> Option<Vec<api::MatchCondition>> {
    non_empty(
        conditions
            .into_iter()
            .map(|NamedCel { name, expression }| api::MatchCondition { name, expression }),
    )
}

fn variables(variables: Vec<NamedCel>) -> Option<Vec<api::Variable>> {
    non_empty(
        variables
            .into_iter()
            .map(|NamedCel { name, expression }| api::Variable { name, expression }),
    )
}

struct ObjectBuilder<'a> {
    policy: &'a Policy,
    sources: &'a SourceNames,
    conventions: &'a Conventions,
    rule: Option<&'a Str>,
}

impl ObjectBuilder<'_> {
    fn policy_name(&self) -> String {
        let own = name_of_part(&self.policy.name, self.rule);
        self.conventions.name(&own)
    }

    fn metadata(&self, name: String) -> ObjectMeta {
        let mut labels = BTreeMap::from([(
            "app.kubernetes.io/managed-by".to_owned(),
            "admitc".to_owned(),
        )]);
        labels.extend(self.conventions.labels.clone());
        ObjectMeta {
            name: Some(name),
            labels: Some(labels),
            annotations: self
                .rule
                .map(|rule| BTreeMap::from([(RULE_ANNOTATION.to_owned(), rule.to_string())])),
            ..ObjectMeta::default()
        }
    }

    fn policy_metadata(&self) -> ObjectMeta {
        let mut metadata = self.metadata(self.policy_name());
        let exceptions = Vec::from_iter(self.sources.exceptions.iter().map(String::as_str));
        let texts = [
            ("kubernetes.io/description", self.policy.description.clone()),
            (SOURCE_ANNOTATION, self.sources.policy.clone()),
            (EXCEPTIONS_ANNOTATION, exceptions.join(", ")),
        ];
        let given = texts.into_iter().filter(|(_, text)| !text.is_empty());
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.extend(given.map(|(key, text)| (key.to_owned(), text)));
        metadata
    }

    fn constraints<Body>(
        &self,
        plans: &[ResourcePlan<Body>],
    ) -> Result<api::MatchResources, InternalError> {
        let targets: Vec<_> = plans.iter().map(|plan| &plan.target).collect();
        policy_resources(&self.policy.selectors, self.conventions, &targets)
    }

    fn failure_policy(&self) -> String {
        if self.policy.ignores_errors {
            "Ignore"
        } else {
            "Fail"
        }
        .to_owned()
    }

    fn param_kind(&self) -> Option<api::ParamKind> {
        let resource = &self.policy.params()?.resource;
        Some(api::ParamKind {
            api_version: Some(resource.api_version.to_string()),
            kind: Some(resource.kind.to_string()),
        })
    }

    fn mutating_policy(&self, plans: &[ResourcePlan<Patch>]) -> Result<Value, OutputError> {
        let cel = codegen::mutation(plans)?;
        let mutation = api::Mutation {
            patch_type: "JSONPatch".to_owned(),
            json_patch: Some(api::JSONPatch {
                expression: Some(cel.body),
            }),
            apply_configuration: None,
        };
        let reinvocation = if self.policy.reinvoked {
            "IfNeeded"
        } else {
            "Never"
        };
        let spec = api::MutatingAdmissionPolicySpec {
            failure_policy: Some(self.failure_policy()),
            match_conditions: conditions(cel.conditions),
            match_constraints: Some(self.constraints(plans)?),
            mutations: Some(vec![mutation]),
            param_kind: self.param_kind(),
            reinvocation_policy: Some(reinvocation.to_owned()),
            variables: variables(cel.variables),
        };
        Ok(convert(&api::MutatingAdmissionPolicy {
            metadata: self.policy_metadata(),
            spec: Some(spec),
        })?)
    }

    fn mutating_binding(&self, binding: BindingParts<'_>) -> Result<Value, InternalError> {
        let spec = api::MutatingAdmissionPolicyBindingSpec {
            policy_name: Some(self.policy_name()),
            match_resources: binding.resources,
            param_ref: binding.params,
        };
        convert(&api::MutatingAdmissionPolicyBinding {
            metadata: self.metadata(binding.name),
            spec: Some(spec),
        })
    }

    fn validating_policy(&self, plans: &[ResourcePlan<Validations>]) -> Result<Value, OutputError> {
        let cel = codegen::validations(plans)?;
        let validations = cel.body.checks.into_iter().map(|each| api::Validation {
            expression: each.expression,
            message: Some(each.message),
            message_expression: each.message_expression,
            reason: None,
        });
        let audits = cel
            .body
            .audits
            .into_iter()
            .map(|each| api::AuditAnnotation {
                key: each.name,
                value_expression: each.expression,
            });
        let mut constraints = self.constraints(plans)?;
        // A server may also serve policy objects in a version that has no schema here.
        if plans
            .iter()
            .any(|plan| plan.target.resource.holds_policies())
        {
            constraints.match_policy = Some("Equivalent".to_owned());
        }
        let spec = api::ValidatingAdmissionPolicySpec {
            audit_annotations: non_empty(audits),
            failure_policy: Some(self.failure_policy()),
            match_conditions: conditions(cel.conditions),
            match_constraints: Some(constraints),
            param_kind: self.param_kind(),
            validations: non_empty(validations),
            variables: variables(cel.variables),
        };
        Ok(convert(&api::ValidatingAdmissionPolicy {
            metadata: self.policy_metadata(),
            spec: Some(spec),
            status: None,
        })?)
    }

    fn validating_binding(
        &self,
        binding: BindingParts<'_>,
        level: Option<Level>,
    ) -> Result<Value, InternalError> {
        let spec = api::ValidatingAdmissionPolicyBindingSpec {
            policy_name: self.policy_name(),
            match_resources: binding.resources,
            param_ref: binding.params,
            validation_actions: actions_at(level, binding.actions)
                .iter()
                .map(|action| action.name().to_owned())
                .collect(),
        };
        convert(&api::ValidatingAdmissionPolicyBinding {
            metadata: self.metadata(binding.name),
            spec,
        })
    }
}
