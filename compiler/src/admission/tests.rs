//! What a result says as data.

use super::*;
use crate::diagnostic::Code;
use crate::kubernetes::Release;
use crate::object::{object, read_documents};

const POD: &str = "
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: a, image: a}]}
";
const POLICY: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
";

fn yaml(text: &str) -> Value {
    read_documents(text).remove(0).unwrap().value
}

/// A policy with one JSON patch, and its binding.
fn patching(name: &str, expression: &str) -> [Value; 2] {
    let mut mutation = object! { "patchType" => "JSONPatch" };
    mutation.set("jsonPatch.expression", expression);
    let mut policy = yaml(POLICY);
    policy.set("metadata.name", name);
    let mut binding = policy.clone();
    policy.set("spec.mutations", vec![mutation]);
    binding.set("kind", "MutatingAdmissionPolicyBinding");
    binding.set("spec", object! { "policyName" => name });
    [policy, binding]
}

fn adding(name: &str, path: &str, value: &str) -> [Value; 2] {
    let expression = format!("[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]");
    patching(name, &expression)
}

fn admit(objects: &[Value]) -> Outcome {
    let catalog = Catalog::new(Release::OLDEST);
    let cluster = Cluster {
        catalog: &catalog,
        policies: &Policies::load(objects, catalog.release).unwrap(),
        context: &Context::default(),
        builtin_plugins: BuiltinPlugins::Off,
    };
    cluster.admit(&Request::new(&catalog, yaml(POD), &RequestOptions::default()).unwrap())
}

fn first_finding(objects: &[Value]) -> Finding {
    Policies::load(objects, Release::OLDEST)
        .unwrap_err()
        .remove(0)
}

/// An expression that passes the cost limit.
fn costly() -> String {
    let list = format!("[{}]", ["1"; 100].join(", "));
    format!("{list}.all(a, {list}.all(b, {list}.all(c, a + b + c > 0)))")
}

#[test]
fn each_failure_has_its_cause() {
    let limits = "/spec/containers/0/resources/limits";
    for (path, value, cause) in [
        ("/spec/hostname", "object.missing", FailureCause::Evaluation),
        ("/spec/hostPID", &costly(), FailureCause::CostLimit),
        ("/spec/a/b", "1", FailureCause::Patch),
        (limits, "{'cpu': 'much'}", FailureCause::UndecodableResult),
        (
            "/spec/volumes",
            "[Object.spec.volumes{name: 'a'}]",
            FailureCause::NestedObjectCrash,
        ),
    ] {
        let outcome = admit(&adding("p", path, value));
        assert_eq!(outcome.failures[0].cause, cause, "{path}");
        assert_eq!(outcome.denial.unwrap().cause, Some(cause), "{path}");
    }
}

#[test]
fn the_cost_limit_is_told_through_a_variable_and_among_other_errors() {
    let mut objects = adding("p", "/spec/hostPID", "variables.v");
    let variable = object! { "name" => "v", "expression" => costly() };
    objects[0].set("spec.variables", vec![variable]);
    assert_eq!(admit(&objects).failures[0].cause, FailureCause::CostLimit);

    let conditions = vec![
        object! { "name" => "a", "expression" => "object.missing == 1" },
        object! { "name" => "b", "expression" => costly() },
    ];
    objects[0].set("spec.matchConditions", conditions);
    assert_eq!(admit(&objects).failures[0].cause, FailureCause::CostLimit);
}

#[test]
fn words_in_an_expression_decide_nothing() {
    let value = "object[\"cost limit exceeded' resulted in error: no params found\"]";
    let failure = admit(&adding("p", "/spec/hostname", value))
        .failures
        .remove(0);
    assert_eq!(failure.cause, FailureCause::Evaluation);
    assert_eq!(
        failure.reason,
        "no such key: cost limit exceeded' resulted in error: no params found"
    );
}

#[test]
fn missing_params_deny_without_a_failure() {
    let mut objects = adding("p", "/spec/hostname", "'a'");
    objects[0].set("spec.paramKind", yaml("{apiVersion: v1, kind: ConfigMap}"));
    objects[1].set(
        "spec.paramRef",
        yaml("{name: a, parameterNotFoundAction: Deny}"),
    );
    let outcome = admit(&objects);
    assert!(outcome.failures.is_empty());
    assert_eq!(
        outcome.denial.unwrap().cause,
        Some(FailureCause::MissingParams)
    );
}

#[test]
fn the_short_message_keeps_every_fault_and_no_example() {
    let denial = admit(&adding("p", "/metadata/labels", "{'a': '-', 'b': '_'}"))
        .denial
        .unwrap();
    assert_eq!(denial.message.matches("(e.g.").count(), 2);
    assert_eq!(denial.short_message().matches("(e.g.").count(), 0);
    assert_eq!(denial.short_message().matches("Invalid value").count(), 2);
}

#[test]
fn an_outcome_says_whether_order_matters() {
    let first = adding("order", "/spec/hostname", "'a'");
    let same = adding("same", "/spec/hostname", "'a'");
    let other = adding("other", "/spec/hostname", "'b'");
    assert!(!admit(&[first.clone(), same].concat()).depends_on_order);
    assert!(admit(&[first, other].concat()).depends_on_order);
}

#[test]
fn a_finding_says_whether_a_limit_was_exceeded() {
    let long_text = format!("'{}'", "a".repeat(100_000));
    assert!(first_finding(&adding("p", "/a", &long_text)).exceeds_limit);
    assert!(first_finding(&adding(&"p".repeat(254), "/a", "1")).exceeds_limit);
    assert!(!first_finding(&adding("p", "/a", "exceeds")).exceeds_limit);
}

#[test]
fn a_findings_help_carries_the_word_that_was_meant() {
    let finding = first_finding(&adding("p", "/a", "objekt"));
    assert_eq!(finding.code, Code::ExpressionRefused);
    assert_eq!(finding.help.unwrap().replacement.as_deref(), Some("object"));
}
