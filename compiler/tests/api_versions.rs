//! Which API versions a target serves. The answers were confirmed on kube-apiserver 1.34 to 1.37.

use crate::support::{LABEL, POD, Sandbox};

const MUTATING: &str = include_str!("../../examples/handwritten/policy.yaml");
const VALIDATING: &str = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: example}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: 'false', message: refused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: example}
spec: {policyName: example, validationActions: [Deny]}
";

fn written_in(version: &str, yaml: &str) -> Sandbox {
    let yaml = yaml.replace("k8s.io/v1\n", &format!("k8s.io/{version}\n"));
    Sandbox::new(&[("policy.yaml", &yaml)])
}

fn codes(sandbox: &Sandbox, release: &str) -> Vec<String> {
    let ran = sandbox.run(&format!("admitc check -o json --kubernetes {release}"));
    let findings = ran.json_lines().into_iter();
    findings
        .map(|found| found["code"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn each_release_has_its_versions_of_policies_and_bindings() {
    for (yaml, version, by_release) in [
        (MUTATING, "v1", ["E0501", "E0501", "", ""]),
        (MUTATING, "v1beta1", ["", "", "W0504", "W0504"]),
        (MUTATING, "v1alpha1", ["", "", "W0504", "W0504"]),
        (VALIDATING, "v1", [""; 4]),
        (VALIDATING, "v1beta1", ["E0501"; 4]),
        (VALIDATING, "v1alpha1", ["E0501"; 4]),
    ] {
        let sandbox = written_in(version, yaml);
        for (release, code) in ["1.34", "1.35", "1.36", "1.37"].into_iter().zip(by_release) {
            let of_both = if code.is_empty() {
                vec![]
            } else {
                vec![code; 2]
            };
            assert_eq!(codes(&sandbox, release), of_both, "{version} on {release}");
        }
    }
}

#[test]
fn a_fleet_is_asked_only_for_a_version_that_all_of_it_serves() {
    let beta = written_in("v1beta1", MUTATING);
    assert!(codes(&beta, "1.34,1.37").is_empty());
    assert!(codes(&beta, "1.36,1.37").contains(&"W0504".to_owned()));
    assert_eq!(
        codes(&written_in("v1", MUTATING), "1.34,1.37"),
        ["E0501"; 2]
    );
}

#[test]
fn check_refuses_what_apply_and_test_evaluate() {
    let sandbox = written_in("v1beta1", VALIDATING);
    let test = "test \"refused\" {\n  given Pod {}\n  expect denied \"refused\"\n}\n";
    sandbox.write("a.admit", format!("use \"policy.yaml\"\n{LABEL}{test}"));
    sandbox
        .run("admitc check")
        .exits(1, "2 errors")
        .exits(1, "policy.yaml:9:")
        .exits(1, "write `admissionregistration.k8s.io/v1`");
    // A file that is named by `use` is only tested.
    sandbox.run("admitc compile").exits(0, "name: team\n");
    sandbox.run("admitc test --deny-warnings").passes();
    let ran = sandbox
        .pipe(POD, "admitc apply --policy policy.yaml")
        .exits(1, "refused");
    assert!(!ran.err.contains("E0501"), "{}", ran.err);
}

#[test]
fn a_rule_matches_only_what_the_target_serves() {
    let check = |kind: &str, flags: &str| {
        let rules = LABEL.replace("match Pod", &format!("match {kind}"));
        Sandbox::new(&[("a.admit", &rules)]).run(&format!("admitc check --deny-warnings {flags}"))
    };
    check("ClusterTrustBundle", "--kubernetes 1.37").passes();
    check("ClusterTrustBundle", "--kubernetes 1.36").exits(1, "arrives in Kubernetes 1.37");
    check("\"batch/v1beta1\" CronJob", "").exits(1, "write `\"batch/v1\" CronJob`");
    let beta = "\"admissionregistration.k8s.io/v1beta1\" MutatingAdmissionPolicy";
    check(beta, "--kubernetes 1.37 --format static").exits(1, "[W0504]");
}
