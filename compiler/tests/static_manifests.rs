//! Policies that the API server reads from its disk. The answers were confirmed on kube-apiserver
//! 1.37.

use crate::support::{LABEL, POD, Sandbox, read, snapshot};

const SETTINGS: &str = "kubernetes = \"1.37\"\nformat = \"static\"\n";
const BOTH: &str = r#"policy both {
  match Pod on create
  default metadata.labels["team"] = "web"
  require metadata.labels["team"] != "none" else "needs a team"
}
"#;
const GUARD: &str = r#"policy guard {
  match ValidatingAdmissionPolicyBinding, MutatingAdmissionPolicyBinding on update, delete
  require !has(old.metadata.labels["protected"]) else "this binding is protected"
}

test "a protected binding stays" {
  given ValidatingAdmissionPolicyBinding { metadata: { labels: { protected: "yes" } } }
  operation delete
  expect denied "this binding is protected"
}

test "another may go" {
  given MutatingAdmissionPolicyBinding {}
  operation delete
  expect unchanged
}
"#;
const FAIL_CLOSED: &str = r#"policy fail-closed {
  match ValidatingAdmissionPolicy, MutatingAdmissionPolicy
  set spec.failurePolicy = "Fail"
  set metadata.annotations["match"] = spec.matchConstraints.matchPolicy
}

test "a validating policy, with its defaults" {
  given ValidatingAdmissionPolicy { spec: { failurePolicy: "Ignore" } }
  expect spec.failurePolicy == "Fail"
  expect metadata.annotations["match"] == "Equivalent"
}

test "a mutating one" {
  given "admissionregistration.k8s.io/v1" MutatingAdmissionPolicy {}
  expect metadata.annotations["match"] == "Equivalent"
}
"#;
const IN_ORDER: &str = r#"policy second {
  match Pod
  default metadata.labels["first"] = "second"
}

policy first {
  match Pod
  default metadata.labels["first"] = "first"
}

test "by name" {
  given Pod {}
  expect metadata.labels["first"] == "first"
}
"#;
const BINDING: &str = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: other, labels: {protected: 'yes'}}
spec: {policyName: other, validationActions: [Deny]}
";
const BY_HAND: &str = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: own.static.k8s.io}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: ['*']}]
  validations: [{expression: 'false', message: refused by hand}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: own-binding.static.k8s.io}
spec: {policyName: own.static.k8s.io, validationActions: [Deny]}
";

fn project(rules: &str) -> Sandbox {
    Sandbox::new(&[("admitc.toml", SETTINGS), ("a.admit", rules)])
}

fn names_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let files = sandbox.contents(folder).into_iter();
    files.map(|(name, _)| name).collect()
}

#[test]
fn a_policy_is_split_between_two_folders_and_the_configuration_points_at_them() {
    let sandbox = Sandbox::new(&[("a.admit", BOTH)]);
    let compile = "admitc compile --kubernetes 1.37 --format static --out out";
    let mut shown = sandbox
        .run(&format!(
            "{compile} --static-dir /etc/kubernetes/admission/"
        ))
        .passes();
    for (name, text) in sandbox.contents("out") {
        shown += &format!("\n==> {name}\n{text}");
    }
    snapshot("static-manifests", &shown);

    let here = sandbox.path("out/mutating").canonicalize().unwrap();
    sandbox.run(compile).exits(0, here.to_str().unwrap());
    sandbox
        .run(&format!("{compile} --static-dir admission"))
        .exits(2, "only an absolute path");
    sandbox
        .run("admitc compile --out out --static-dir /admission")
        .exits(2, "needs `--format static`");
    sandbox
        .run("admitc compile --kubernetes 1.37 --format static")
        .exits(2, "--out");
}

#[test]
fn the_settings_can_name_the_format_and_the_path_on_the_node() {
    let sandbox = project(LABEL);
    sandbox.write("admitc.toml", format!("{SETTINGS}static-dir = \"/node\"\n"));
    sandbox
        .run("admitc compile --out out")
        .exits(0, "staticManifestsDir: /node/validating\n");
    let plain = sandbox.run("admitc compile --out plain --format yaml");
    assert_eq!(plain.passes(), "");
    assert!(!read(sandbox.path("plain/team.yaml")).contains(".static."));

    sandbox.write("admitc.toml", "format = \"statik\"\n");
    sandbox
        .run("admitc check")
        .exits(2, "the formats are yaml, kustomize, helm, static");
    sandbox.write("admitc.toml", "static-dir = \"node\"\n");
    sandbox.run("admitc check").exits(2, "admitc.toml:1");
}

#[test]
fn both_folders_stay_and_drift_shows() {
    let sandbox = project(BOTH);
    sandbox.run("admitc compile --out out").passes();
    assert_eq!(sandbox.run("admitc compile --out out --check").passes(), "");

    sandbox.write("a.admit", LABEL);
    sandbox
        .run("admitc compile --out out --check")
        .exits(1, "3 files in `out` would change");
    sandbox.run("admitc compile --out out").passes();
    assert_eq!(
        names_in(&sandbox, "out"),
        [
            "mutating/admitc.txt",
            "mutating/team.yaml",
            "validating/admitc.txt"
        ]
    );
    sandbox
        .run("admitc compile --out out --format yaml")
        .passes();
    assert_eq!(names_in(&sandbox, "out"), ["team.yaml"]);
}

#[test]
fn the_output_of_another_run_is_never_removed() {
    let names_the_suffix = BOTH.replace("needs a team", "see .static.k8s.io");
    let sandbox = Sandbox::new(&[("a.admit", LABEL), ("b.admit", &names_the_suffix)]);
    sandbox
        .run("admitc compile b.admit --out out/mutating")
        .passes();
    sandbox.run("admitc compile a.admit --out out").passes();
    sandbox
        .run("admitc compile a.admit --out out --format static --kubernetes 1.37")
        .exits(1, "out/mutating/both.yaml");
    assert_eq!(
        names_in(&sandbox, "out"),
        ["mutating/both.yaml", "team.yaml"]
    );
}

#[test]
fn a_file_that_the_server_would_refuse_stops_the_run() {
    let with_params = BY_HAND.replace(
        "spec:\n",
        "spec:\n  paramKind: {apiVersion: v1, kind: Secret}\n",
    );
    for (name, text, saying) in [
        ("mutating/own.yaml", BY_HAND, "may hold only Mutating"),
        (
            "validating/kustomization.yaml",
            "resources: []\n",
            "may hold only",
        ),
        ("validating/note.YML", "# A note.\n", "has no object"),
        (
            "validating/own.yaml",
            &format!("# A note.\n---\n{BY_HAND}"),
            "has no object",
        ),
        (
            "validating/own.yaml",
            BINDING,
            "must end in `.static.k8s.io`",
        ),
        (
            "validating/own.yaml",
            &BY_HAND.replace("{name:", "{namespace: a, name:"),
            "has no namespace",
        ),
        (
            "validating/own.yaml",
            &BY_HAND.replace("{name:", "{labels: {a: b c}, name:"),
            "metadata.labels is not valid",
        ),
        (
            "validating/own.yaml",
            &format!("{BY_HAND}metadata: {{}}\n"),
            "given twice",
        ),
        ("validating/own.yaml", &with_params, "cannot have params"),
        (
            "validating/own.yaml",
            &BY_HAND.replace("k8s.io/v1", "k8s.io/v1beta1"),
            "only as `v1`",
        ),
        (
            "validating/own.yaml",
            &BY_HAND.replace("Name: own", "Name: none"),
            "holds no policy",
        ),
        (
            "validating/own.yaml",
            &BY_HAND.replace("own.", "both."),
            "there are two",
        ),
        (
            "validating/own.yaml",
            &BY_HAND.replace("'false'", "'1'"),
            "[E0502]",
        ),
    ] {
        let sandbox = project(BOTH);
        sandbox.write(format!("out/{name}"), text);
        let ran = sandbox.run("admitc compile --out out").exits(1, saying);
        assert!(ran.err.contains(&format!("out/{name}:")), "{}", ran.err);
        assert_eq!(names_in(&sandbox, "out"), [name]);
    }
}

#[test]
fn files_that_the_server_takes_or_passes_over_stay() {
    let sandbox = project(BOTH);
    sandbox.write("out/validating/own.yaml", format!("---\n{BY_HAND}---\n"));
    sandbox.write("out/validating/empty.json", "");
    sandbox.write("out/validating/README.md", "# Ours\n");
    sandbox.write("out/validating/old.yaml/pod.yaml", POD);
    sandbox.run("admitc compile --out out").passes();
    assert_eq!(names_in(&sandbox, "out/validating").len(), 6);
}

#[test]
fn a_template_cannot_add_what_the_server_would_refuse() {
    let sandbox = project(LABEL);
    sandbox.write("admitc.toml", format!("{SETTINGS}templates = \"own\"\n"));
    sandbox.write(
        "own/policy.yaml.j2",
        "---\n{{ documents | join(\"---\\n\") }}",
    );
    sandbox
        .run("admitc compile --out out")
        .exits(1, "out/mutating/team.yaml:1");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_target_that_cannot_load_them_is_refused_with_the_way_out() {
    let sandbox = project(LABEL);
    let gate = "--feature-gates ManifestBasedAdmissionControlConfig";
    for command in ["check", "test", "compile --out out", "apply --policy . -"] {
        sandbox
            .run(&format!("admitc {command} --kubernetes 1.35"))
            .exits(2, "1.35 cannot load static manifests");
        sandbox
            .run(&format!("admitc {command} --kubernetes 1.36"))
            .exits(2, &format!("`{gate}=true`"));
    }
    sandbox
        .run("admitc compile --out out --kubernetes 1.36,1.37")
        .exits(2, "Kubernetes 1.36 loads static manifests only with");
    assert!(!sandbox.path("out").exists());
    sandbox
        .run(&format!(
            "admitc compile --out out --kubernetes 1.36,1.37 {gate}=true"
        ))
        .exits(0, "kind: AdmissionConfiguration");
}

#[test]
fn params_and_a_name_with_no_room_for_the_suffix_are_refused() {
    let with_params = LABEL.replace("Pod\n", "Pod\n  params ConfigMap \"a/b\" optional\n");
    project(&with_params)
        .run("admitc check")
        .exits(1, "[E0308]: a static policy cannot have params");
    let named =
        |length| project(&LABEL.replace("policy team", &format!("policy {}", "a".repeat(length))));
    named(239).run("admitc compile --out out").passes();
    named(240)
        .run("admitc check")
        .exits(1, "no more than 253 characters");
}

#[test]
fn the_suffix_is_refused_where_the_api_refuses_it() {
    let rules = LABEL.replace("policy team", "policy team.static.k8s.io");
    for (name, text) in [("a.admit", rules.as_str()), ("a.yaml", BY_HAND)] {
        let sandbox = Sandbox::new(&[(name, text)]);
        sandbox
            .run("admitc check --kubernetes 1.36")
            .exits(0, "[W0603]");
        sandbox
            .run("admitc check --kubernetes 1.37")
            .exits(1, "[E0308]");
        sandbox
            .run("admitc check --kubernetes 1.37 --format static --deny-warnings")
            .passes();
    }
    let sandbox = project(&rules);
    sandbox.run("admitc compile --out out").passes();
    assert!(read(sandbox.path("out/mutating/team.yaml")).contains("  name: team.static.k8s.io\n"));

    // What was compiled for the API of an earlier release is no static manifest.
    let sandbox = Sandbox::new(&[("a.admit", rules.as_str())]);
    sandbox.run("admitc compile --out out").passes();
    sandbox
        .run("admitc check out --kubernetes 1.37")
        .exits(1, "[E0308]");
}

#[test]
fn static_manifests_are_never_printed_as_one_stream() {
    let sandbox = project(LABEL);
    sandbox.run("admitc compile").exits(2, "--out");
    sandbox
        .run("admitc compile --format yaml")
        .exits(0, "  name: team\n");
}

#[test]
fn with_the_gate_off_the_suffix_is_part_of_an_ordinary_name() {
    let sandbox = Sandbox::new(&[("own.yaml", BY_HAND)]);
    let apply = |release| {
        sandbox.pipe(
            BINDING,
            &format!("admitc apply --policy . --kubernetes {release}"),
        )
    };
    apply("1.36").passes();
    apply("1.37").exits(1, "refused by hand");
}

#[test]
fn only_a_static_rule_guards_policy_objects_and_none_sees_a_review() {
    let sandbox = project(GUARD);
    sandbox.write("b.admit", FAIL_CLOSED);
    sandbox.run("admitc check --deny-warnings").passes();
    sandbox.run("admitc test").exits(0, "4 passed");
    sandbox
        .run("admitc check --format yaml")
        .exits(1, "[E0301]");
    sandbox
        .pipe(BINDING, "admitc apply --policy a.admit --operation delete")
        .exits(1, "this binding is protected");

    // The output alone gives the same answer, and passes as it is.
    sandbox.run("admitc compile a.admit --out out").passes();
    let guard = read(sandbox.path("out/validating/guard.yaml"));
    let output = Sandbox::new(&[("guard.yaml", &guard)]);
    output.run("admitc check --kubernetes 1.37").passes();
    output
        .pipe(
            BINDING,
            "admitc apply --policy . --operation delete --kubernetes 1.37",
        )
        .exits(1, "this binding is protected");

    project(&LABEL.replace("match Pod", "match TokenReview"))
        .run("admitc check")
        .exits(1, "the server runs no policy on `TokenReview`");
}

#[test]
fn a_wildcard_covers_policy_objects_only_if_it_is_written_by_hand() {
    let rules = "policy all {\n  match *\n  require false else \"refused by rule\"\n}\n";
    let sandbox = project(rules);
    sandbox.write("own.yaml", BY_HAND);
    sandbox.write("api.yaml", BY_HAND.replace(".static.k8s.io", ""));
    let apply =
        |object, policy| sandbox.pipe(object, &format!("admitc apply --explain --policy {policy}"));
    apply(POD, "a.admit").exits(1, "refused by rule");
    apply(BINDING, "a.admit").exits(0, "an exclusion covers this request");
    apply(BINDING, "own.yaml").exits(1, "refused by hand");
    apply(BINDING, "api.yaml").exits(0, "only static policies");
    let review = "{apiVersion: authentication.k8s.io/v1, kind: TokenReview, spec: {token: a}}";
    apply(review, "own.yaml").exits(0, "runs no policy on this kind");
}

#[test]
fn a_binding_of_the_api_finds_no_static_policy() {
    let mixed = BY_HAND.replace("own-binding.static.k8s.io", "own-binding");
    Sandbox::new(&[("own.yaml", &mixed)])
        .pipe(POD, "admitc apply --policy . --kubernetes 1.37")
        .exits(0, "has no binding");
}

#[test]
fn static_policies_run_first_and_by_name() {
    let sandbox = project(IN_ORDER);
    sandbox
        .run("admitc check --format yaml")
        .exits(0, "[W0402]");
    sandbox.run("admitc check --deny-warnings").passes();

    let earlier = IN_ORDER
        .replace("policy first", "policy a")
        .replace("\"first\"\n", "\"api\"\n");
    let (_, earlier) = earlier.split_once("\n\n").unwrap();
    let of_api = Sandbox::new(&[("a.admit", earlier)]).run("admitc compile");
    sandbox.write("api.yaml", of_api.passes());
    let ran = sandbox.pipe(
        POD,
        "admitc apply --policy a.admit --policy api.yaml -o json",
    );
    assert_eq!(
        ran.json_lines()[0]["object"]["metadata"]["labels"]["first"],
        "first"
    );
    assert_eq!(ran.err, "");
}

#[test]
fn of_two_denials_the_static_one_is_reported() {
    let of_api = BY_HAND
        .replace(".static.k8s.io", "")
        .replace("by hand", "later");
    let ran = Sandbox::new(&[("api.yaml", &of_api), ("own.yaml", BY_HAND)])
        .pipe(POD, "admitc apply --policy . --kubernetes 1.37")
        .exits(1, "refused by hand");
    assert!(!ran.err.contains("whichever"), "{}", ran.err);
}

#[test]
fn a_rule_that_refuses_the_servers_own_objects_gets_a_warning() {
    let rules = |clause: &str| {
        format!(
            "policy no-admins {{\n  match ClusterRoleBinding\n{clause}  require roleRef.name != \
             \"cluster-admin\" else \"no more admins\"\n}}\n"
        )
    };
    let sandbox = project(&rules(""));
    sandbox
        .run("admitc check --deny-warnings")
        .exits(1, "cannot create the ClusterRoleBinding `cluster-admin`");
    sandbox
        .run("admitc check --deny-warnings --format yaml")
        .passes();
    project(&rules(
        "  unless request.userInfo.username == \"system:apiserver\"\n",
    ))
    .run("admitc check --deny-warnings")
    .passes();
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_server_loads_them_or_the_run_says_that_it_cannot() {
    let sandbox = project(GUARD);
    sandbox.write("b.admit", FAIL_CLOSED);
    sandbox.write("c.admit", IN_ORDER);
    let version = sandbox.run("kube-apiserver --version").passes();
    let ran = sandbox.run("admitc test --server");
    if version.contains("v1.34.") || version.contains("v1.35.") {
        ran.exits(2, "cannot load static policies");
    } else {
        let ran = ran.exits(0, "5 passed");
        assert!(!ran.err.contains("was not run"), "{}", ran.err);
    }
}
