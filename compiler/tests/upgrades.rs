//! Hand-written mutations that an upgrade to 1.37 breaks (W0503): what the warning says, and which
//! commands give it. `internal/cel_answers/releases.txt` has which mutations get it.

use crate::support::{LABEL, POD, Sandbox};

const POLICY: &str = "apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: own}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  variables:
    - {name: existing, expression: 'object.spec.?tolerations.orValue([])'}
    - {name: merged, expression: \"variables.existing + [{'operator': 'Exists'}]\"}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'add', path: '/spec/tolerations', value: VALUE}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: own}
spec: {policyName: own}
";
const COPY: &str = "variables.existing";

fn policy(value: &str) -> String {
    POLICY.replace("VALUE", value)
}

fn project(value: &str) -> Sandbox {
    Sandbox::new(&[("own.yaml", &policy(value)), ("pod.yaml", POD)])
}

#[test]
fn the_help_gives_the_form_that_works() {
    let check = "admitc check own.yaml --deny-warnings";
    for value in ["variables.merged", "Object{v: variables.merged}.v"] {
        project(value)
            .run(check)
            .exits(1, "so write `variables.merged` out here")
            .exits(1, "`Object{v: …}.v + …`");
    }
    let ran = project("Object{v: variables.existing.filter(t, true)}.v")
        .run(check)
        .exits(1, "outside the braces");
    assert!(!ran.err.contains("out here"), "{}", ran.err);
    project("Object{v: variables.existing}.v + [{'operator': 'Exists'}]")
        .run(check)
        .passes();
}

#[test]
fn each_place_is_shown_and_called_what_it_is() {
    let value = "[dyn(object.spec.volumes.filter(v, true)), dyn(object.spec.affinity)]";
    project(value)
        .run("admitc check own.yaml")
        .exits(0, "writing the structs in this list of `object`")
        .exits(0, "writing this struct of `object`");
}

#[test]
fn apply_warns_only_if_a_target_would_fail() {
    let sandbox = project(COPY);
    let apply = "admitc apply --policy own.yaml pod.yaml --summary --deny-warnings --kubernetes";
    assert_eq!(sandbox.run(&format!("{apply} 1.36")).exits(0, "").err, "");
    for targets in ["1.37", "1.36,1.37"] {
        sandbox.run(&format!("{apply} {targets}")).exits(1, "W0503");
    }
}

#[test]
fn a_warning_about_the_earlier_policies_does_not_fail_the_change_that_mends_them() {
    let sandbox = project(COPY);
    sandbox.write("mended.yaml", policy(&format!("Object{{v: {COPY}}}.v")));
    sandbox.write(
        "admitc.toml",
        "kubernetes = \"1.37\"\ndeny-warnings = true\n",
    );
    sandbox
        .run("admitc apply --policy mended.yaml --against own.yaml pod.yaml")
        .exits(0, "W0503");
    sandbox
        .run("admitc apply --policy own.yaml --against mended.yaml pod.yaml")
        .exits(1, "W0503");
}

#[test]
fn the_tests_warn_of_the_yaml_that_they_use() {
    let sandbox = project(COPY);
    let rules = "use \"own.yaml\"\ntest \"t\" { given Pod {} expect unchanged }\n";
    sandbox.write("a.admit", rules);
    sandbox
        .run("admitc test --kubernetes 1.37")
        .exits(0, "W0503");
}

#[test]
fn compile_warns_of_a_file_in_the_static_folders() {
    let own = policy(COPY).replace("own}", "own.static.k8s.io}");
    let sandbox = Sandbox::new(&[("a.admit", LABEL), ("out/mutating/own.yaml", &own)]);
    let compile = "admitc compile a.admit --kubernetes 1.37 --format static --out out";
    sandbox
        .run(&format!("{compile} --deny-warnings"))
        .exits(1, "nothing was written");
    assert!(!sandbox.path("out/mutating/team.yaml").exists());
    sandbox.run(compile).exits(0, "W0503");
    assert!(sandbox.path("out/mutating/team.yaml").exists());
}
