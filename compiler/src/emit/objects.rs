//! Builds the policies and bindings. Whatever the server would default is spelt out, so that GitOps tools see no drift.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::check::{Binding, CheckedPolicy, ResourcePolicy, Selectors};
use crate::codegen::{self, Expressions};
use crate::kubernetes::Release;
use crate::object::{Value, object};

/// What a project asks of all its policies.
#[derive(Clone, Debug, Default)]
pub(crate) struct Conventions {
    pub(crate) name_prefix: String,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) skipped_namespaces: Vec<String>,
}

fn convert<T: DeserializeOwned + Default>(value: &impl Serialize) -> T {
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .unwrap_or_default()
}

fn some<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty())
}

fn rules(variants: &[ResourcePolicy]) -> Vec<api::NamedRuleWithOperations> {
    let mut rules: Vec<api::NamedRuleWithOperations> = Vec::new();
    for ResourcePolicy {
        resource,
        operations,
        ..
    } in variants
    {
        let rule = api::NamedRuleWithOperations {
            api_groups: some([resource.group.to_string()]),
            api_versions: some([resource.version.to_string()]),
            operations: some(
                operations
                    .iter()
                    .map(|operation| operation.name().to_owned()),
            ),
            resources: some([resource.name()]),
            resource_names: None,
            scope: Some("*".to_owned()),
        };
        let is_alike = |known: &&mut api::NamedRuleWithOperations| {
            (&known.api_groups, &known.api_versions, &known.operations)
                == (&rule.api_groups, &rule.api_versions, &rule.operations)
        };
        match rules.iter_mut().find(is_alike) {
            Some(known) => known
                .resources
                .get_or_insert_default()
                .push(resource.name()),
            None => rules.push(rule),
        }
    }
    rules
}

fn match_resources(selectors: &Selectors, variants: &[ResourcePolicy]) -> api::MatchResources {
    // The server cannot convert a patched built-in object back to the version of the request.
    let converts =
        variants.is_empty() || variants.iter().any(|variant| variant.covers_other_versions);
    api::MatchResources {
        exclude_resource_rules: None,
        match_policy: Some(if converts { "Equivalent" } else { "Exact" }.to_owned()),
        namespace_selector: Some(convert::<LabelSelector>(&selectors.namespaces)),
        object_selector: Some(convert::<LabelSelector>(&selectors.objects)),
        resource_rules: some(rules(variants)),
    }
}

fn conditions<Body>(expressions: &Expressions<Body>) -> Option<Vec<api::MatchCondition>> {
    some(
        expressions
            .conditions
            .iter()
            .cloned()
            .map(|(name, expression)| api::MatchCondition { name, expression }),
    )
}

fn variables<Body>(expressions: &Expressions<Body>) -> Option<Vec<api::Variable>> {
    some(
        expressions
            .variables
            .iter()
            .cloned()
            .map(|(name, expression)| api::Variable { name, expression }),
    )
}

struct Builder<'a> {
    policy: &'a CheckedPolicy,
    conventions: &'a Conventions,
}

impl Builder<'_> {
    fn name(&self, own: &str) -> String {
        format!("{}{own}", self.conventions.name_prefix)
    }

    fn metadata(&self, name: &str, description: &str) -> ObjectMeta {
        let mut labels = BTreeMap::from([(
            "app.kubernetes.io/managed-by".to_owned(),
            "admitc".to_owned(),
        )]);
        labels.extend(self.conventions.labels.clone());
        let annotations = (!description.is_empty()).then(|| {
            BTreeMap::from([(
                "kubernetes.io/description".to_owned(),
                description.to_owned(),
            )])
        });
        ObjectMeta {
            name: Some(self.name(name)),
            labels: Some(labels),
            annotations,
            ..ObjectMeta::default()
        }
    }

    fn constraints(&self, variants: &[ResourcePolicy]) -> Option<api::MatchResources> {
        let (mut selectors, skipped) = (
            self.policy.selectors.clone(),
            &self.conventions.skipped_namespaces,
        );
        if !skipped.is_empty() {
            let values = Value::from_iter(skipped.iter().map(String::as_str));
            selectors
                .namespaces
                .entry("matchExpressions")
                .push(object! { "key" => "kubernetes.io/metadata.name", "operator" => "NotIn", "values" => values });
        }
        Some(match_resources(&selectors, variants))
    }

    fn failure_policy(&self) -> Option<String> {
        Some(
            if self.policy.ignores_errors {
                "Ignore"
            } else {
                "Fail"
            }
            .to_owned(),
        )
    }

    fn param_kind(&self) -> Option<api::ParamKind> {
        let resource = &self.policy.bindings.first()?.params.as_ref()?.resource;
        Some(api::ParamKind {
            api_version: Some(resource.api_version.to_string()),
            kind: Some(resource.kind.to_string()),
        })
    }

    fn binding_parts(binding: &Binding) -> (Option<api::MatchResources>, Option<api::ParamRef>) {
        let narrows =
            !binding.selectors.objects.is_null() || !binding.selectors.namespaces.is_null();
        (
            narrows.then(|| match_resources(&binding.selectors, &[])),
            binding
                .params
                .as_ref()
                .map(|params| convert(&params.reference)),
        )
    }

    fn mutating(&self) -> Vec<Value> {
        let policy = self.policy;
        let expressions = codegen::mutation(&policy.mutating);
        let json_patch = Some(api::JSONPatch {
            expression: Some(expressions.body.clone()),
        });
        let spec = Some(api::MutatingAdmissionPolicySpec {
            failure_policy: self.failure_policy(),
            match_conditions: conditions(&expressions),
            match_constraints: self.constraints(&policy.mutating),
            mutations: some([api::Mutation {
                patch_type: "JSONPatch".to_owned(),
                json_patch,
                apply_configuration: None,
            }]),
            param_kind: self.param_kind(),
            reinvocation_policy: Some(
                if policy.reinvoked {
                    "IfNeeded"
                } else {
                    "Never"
                }
                .to_owned(),
            ),
            variables: variables(&expressions),
        });
        let binding = |binding: &Binding| {
            let (match_resources, param_ref) = Self::binding_parts(binding);
            let spec = Some(api::MutatingAdmissionPolicyBindingSpec {
                policy_name: Some(self.name(&policy.name)),
                match_resources,
                param_ref,
            });
            convert(&api::MutatingAdmissionPolicyBinding {
                metadata: self.metadata(&binding.name, ""),
                spec,
            })
        };
        let own = convert(&api::MutatingAdmissionPolicy {
            metadata: self.metadata(&policy.name, &policy.description),
            spec,
        });
        [own]
            .into_iter()
            .chain(policy.bindings.iter().map(binding))
            .collect()
    }

    fn validating(&self) -> Vec<Value> {
        let policy = self.policy;
        let expressions = codegen::validations(&policy.validating);
        let validation = |each: &codegen::Validation| api::Validation {
            expression: each.expression.clone(),
            message: Some(each.message.clone()),
            message_expression: each.message_expression.clone(),
            reason: None,
        };
        let spec = Some(api::ValidatingAdmissionPolicySpec {
            audit_annotations: None,
            failure_policy: self.failure_policy(),
            match_conditions: conditions(&expressions),
            match_constraints: self.constraints(&policy.validating),
            param_kind: self.param_kind(),
            validations: some(expressions.body.iter().map(validation)),
            variables: variables(&expressions),
        });
        let binding = |binding: &Binding| {
            let (match_resources, param_ref) = Self::binding_parts(binding);
            let validation_actions = binding
                .actions
                .iter()
                .map(|action| (*action).to_owned())
                .collect();
            let spec = api::ValidatingAdmissionPolicyBindingSpec {
                policy_name: self.name(&policy.name),
                match_resources,
                param_ref,
                validation_actions,
            };
            convert(&api::ValidatingAdmissionPolicyBinding {
                metadata: self.metadata(&binding.name, ""),
                spec,
            })
        };
        let own = convert(&api::ValidatingAdmissionPolicy {
            metadata: self.metadata(&policy.name, &policy.description),
            spec,
            status: None,
        });
        [own]
            .into_iter()
            .chain(policy.bindings.iter().map(binding))
            .collect()
    }
}

/// The mutating policy and its bindings, then the validating one and its bindings.
pub(crate) fn objects(
    policy: &CheckedPolicy,
    conventions: &Conventions,
    version: Release,
) -> Vec<Value> {
    let builder = Builder {
        policy,
        conventions,
    };
    let mut objects = if policy.mutating.is_empty() {
        Vec::new()
    } else {
        builder.mutating()
    };
    if !version.has(crate::kubernetes::Feature::StableMutatingPolicies) {
        objects
            .iter_mut()
            .for_each(|object| object.set("apiVersion", "admissionregistration.k8s.io/v1beta1"));
    }
    if !policy.validating.is_empty() {
        objects.extend(builder.validating());
    }
    for object in objects
        .iter_mut()
        .filter(|object| object.to_string().contains('$'))
    {
        // Flux would replace `${VAR}` in a rule's text, and `$$` too.
        let text = object.to_string();
        if text.contains("${") || text.contains("$$") {
            *object
                .place("metadata.annotations")
                .entry("kustomize.toolkit.fluxcd.io/substitute") = "disabled".into();
        }
    }
    objects
}
