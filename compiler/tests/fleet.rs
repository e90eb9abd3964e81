//! Several Kubernetes releases at once.

use serde_json::{Value as Json, json};

use crate::gates::{HOSTNAME, STOP_SIGNAL};
use crate::support::{LABEL, POD, Sandbox, read, snapshot};

const FLEET: &str = "kubernetes = [\"1.37\", \"1.34\", \"1.35\"]\n";

/// Only 1.34 drops the field.
const OVERRIDE: &str = "policy host {\n  match Pod\n  default spec.hostnameOverride = \"a\"\n}\n";

fn fleet(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new(files);
    sandbox.write("admitc.toml", FLEET);
    sandbox
}

#[test]
fn compile_emits_what_it_does_for_the_oldest_alone() {
    let sandbox = fleet(&[("a.admit", LABEL)]);
    let alone = sandbox.run("admitc compile --kubernetes 1.34").exits(0, "");
    assert_eq!(alone.err, "");
    for flags in [
        "",
        "--kubernetes 1.37,1.34",
        "--kubernetes '1.34, v1.37.2'",
        "--kubernetes 1.37 --kubernetes 1.34",
        "--kubernetes v1.34.2+k3s1,v1.37.0-eks-123",
    ] {
        let ran = sandbox.run(&format!("admitc compile {flags}"));
        let ran = ran.exits(0, "v1beta1=true` on the servers of 1.37");
        assert_eq!(ran.out, alone.out);
    }
    let twice = sandbox.run("admitc compile --kubernetes 1.34,1.34");
    assert_eq!((twice.out, twice.err), (alone.out, alone.err));
}

#[test]
fn an_error_on_a_later_release_stops_compile() {
    let gone = "policy p {\n  match Pod\n  require !has(spec.workloadRef) else \"no\"\n}\n";
    let sandbox = Sandbox::new(&[("a.admit", gone)]);
    sandbox.run("admitc compile --kubernetes 1.35").passes();
    let ran = sandbox.run("admitc compile --kubernetes 1.35,1.37");
    assert_eq!(ran.exits(1, "found on Kubernetes 1.37 only").out, "");
}

#[test]
fn a_wrong_list_is_refused_at_its_item() {
    let sandbox = Sandbox::new(&[("a.admit", LABEL)]);
    for list in ["1.34,1.99", "1.34,", "''"] {
        sandbox
            .run(&format!("admitc check --kubernetes {list}"))
            .exits(2, "admitc knows Kubernetes 1.34 to");
    }
    for list in [
        "'1.34 1.37'",
        "1.34-1.37",
        "1.34..1.37",
        "1.34.0-1.37.0",
        "v1.34.0-v1.37.0",
    ] {
        sandbox
            .run(&format!("admitc check --kubernetes {list}"))
            .exits(2, "with commas between, as in `1.34");
    }
    for (value, saying) in [
        ("[\"1.34\", \"1.99\"]", "admitc.toml:1:23"),
        ("[\"1.34\", 1.37]", "put it in quotes"),
        ("1.37", "put it in quotes"),
        ("[]", "this names no version"),
    ] {
        sandbox.write("admitc.toml", format!("kubernetes = {value}\n"));
        sandbox.run("admitc check").exits(2, saying);
    }
}

#[test]
fn a_finding_is_shown_once_and_says_which_releases_have_it() {
    let misspelt = "policy typo {\n  match Pod\n  set spec.hostnam = \"a\"\n}\n";
    let sandbox = fleet(&[
        ("a.admit", STOP_SIGNAL),
        ("b.admit", OVERRIDE),
        ("c.admit", misspelt),
    ]);
    snapshot(
        "fleet-findings",
        &sandbox.run("admitc check").exits(1, "").err,
    );

    let all = json!(["1.34", "1.35", "1.37"]);
    let expected = [all.clone(), json!(["1.34"]), all];
    let lines = sandbox.run("admitc check -o json").json_lines();
    let releases: Vec<Json> = lines.iter().map(|line| line["releases"].clone()).collect();
    assert_eq!(releases, expected);
    let sarif: Json = serde_json::from_str(&sandbox.run("admitc check -o sarif").out).unwrap();
    let second = &sarif["runs"][0]["results"][1];
    assert_eq!(second["properties"]["releases"], expected[1]);
    sandbox
        .run("admitc check -o github")
        .exits(1, "%0Afound on Kubernetes 1.34 only");

    let alone = sandbox.run("admitc check -o json --kubernetes 1.34");
    assert!(!alone.exits(1, "W0319").out.contains("releases"));
}

#[test]
fn a_gate_is_for_the_releases_that_have_it() {
    let rule = "policy p {\n  match Pod\n  \
        default spec.containers[0].lifecycle.stopSignal = \"SIGQUIT\"\n}\n";
    let flags = "--feature-gates ContainerStopSignals=true,EmptyDirVolumeMode=true";
    let ran = fleet(&[("a.admit", rule)]).run(&format!("admitc check {flags}"));
    assert!(!ran.exits(0, "").err.contains("gate"));
}

#[test]
fn a_test_counts_once_and_fails_if_it_does_on_any_release() {
    let passing = "test \"plain\" { given Pod {} expect unchanged }\n";
    let sandbox = fleet(&[("a.admit", &format!("{HOSTNAME}{passing}"))]);
    let ran = sandbox.run("admitc test --junit junit.xml").exits(1, "");
    assert_eq!(
        ran.out,
        "FAIL a.admit: override (on Kubernetes 1.34)\nok   a.admit: plain\n\
         2 tests: 1 passed, 1 failed\n"
    );
    snapshot("fleet-junit", &read(sandbox.path("junit.xml")));
    sandbox.run("admitc test --kubernetes 1.35,1.37").passes();
}

/// 1.34 fills in no pull policy, since the volume's gate is off there.
const BY_RELEASE: &str = r#"
policy pulls {
  match Pod
  if has(spec.volumes[0].image.pullPolicy) {
    set metadata.labels["pulls"] = "yes"
  }
}
const volume = { name: "v", image: { reference: "a:1" } }
test "image" { given Pod { spec: { volumes: [volume] } } expect snapshot }
test "plain" { given Pod {} expect snapshot }
"#;

#[test]
fn a_later_release_has_a_snapshot_of_its_own_only_where_it_differs() {
    let sandbox = fleet(&[("a.admit", BY_RELEASE)]);
    let names = || {
        let files = sandbox.contents("a.snapshots").into_iter();
        files.map(|(name, _)| name).collect::<Vec<_>>().join(" ")
    };
    sandbox
        .run("admitc test --update --kubernetes 1.34")
        .passes();
    sandbox
        .run("admitc test")
        .exits(1, "image (on Kubernetes 1.35 and 1.37)");

    sandbox.run("admitc test --update").passes();
    assert_eq!(
        names(),
        "image.1.35.diff image.1.37.diff image.diff plain.diff"
    );
    for flags in ["", "--kubernetes 1.34", "--kubernetes 1.37"] {
        sandbox.run(&format!("admitc test {flags}")).passes();
    }

    // A run of some releases leaves the others' results alone.
    let files = sandbox.contents("a.snapshots");
    for releases in ["1.34", "1.37", "1.35,1.37"] {
        sandbox
            .run(&format!("admitc test --update --kubernetes {releases}"))
            .passes();
        assert_eq!(sandbox.contents("a.snapshots"), files, "{releases}");
    }
    sandbox.write("a.snapshots/image.1.37.diff", "outdated\n");
    sandbox.write("a.snapshots/plain.1.37.diff", "outdated\n");
    sandbox
        .run("admitc test --update --kubernetes 1.37")
        .passes();
    assert_eq!(sandbox.contents("a.snapshots"), files);

    // The upgrade is done.
    std::fs::remove_dir_all(sandbox.path("a.snapshots")).unwrap();
    sandbox
        .run("admitc test --update --kubernetes 1.35,1.37")
        .passes();
    assert_eq!(names(), "image.diff plain.diff");
    assert!(read(sandbox.path("a.snapshots/image.diff")).contains("pulls"));

    sandbox.write("a.snapshots/gone.1.37.diff", "unchanged\n");
    sandbox
        .run("admitc test --kubernetes 1.37")
        .exits(1, "no test uses the snapshot");
}

#[test]
fn coverage_counts_what_is_reached_on_every_release() {
    let sandbox = fleet(&[("a.admit", BY_RELEASE)]);
    let missed = |releases| {
        let ran = sandbox.run(&format!(
            "admitc test --update --coverage --kubernetes {releases}"
        ));
        ran.passes()
    };
    assert!(!missed("1.35,1.37").contains("never reached"));
    assert!(missed("1.34,1.37").contains("never reached on Kubernetes 1.34: "));
    assert!(missed("1.34").contains("never reached: "));
}

#[test]
fn apply_answers_for_the_oldest_and_names_each_object_that_fares_otherwise() {
    let named = POD
        .replace("web", "named")
        .replace("spec: {", "spec: {hostnameOverride: a, ");
    let sandbox = fleet(&[
        ("a.admit", HOSTNAME),
        ("pods.yaml", &format!("{POD}---\n{named}")),
    ]);
    let command = "admitc apply --policy a.admit pods.yaml";
    let alone = sandbox
        .run(&format!("{command} --kubernetes 1.34"))
        .passes();
    let ran = sandbox
        .run(command)
        .exits(1, "the results are those of Kubernetes 1.34")
        .exits(1, "Pod default/named: Kubernetes 1.37 denies it");
    assert_eq!(ran.out, alone);
    assert!(!ran.err.contains("default/web"), "{}", ran.err);
}

/// Only 1.37 fills in the field.
const DENIES_LATER: &str = "policy q {\n  match StatefulSet on create\n  \
    require !has(spec.updateStrategy.rollingUpdate.maxUnavailable) else \"no\"\n}\n";
const STATEFUL_SET: &str = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: x}, \
    spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, \
    spec: {containers: [{name: a, image: a}]}}}}\n";
const APPLY: &str = "admitc apply --kubernetes 1.34,1.37 set.yaml";

fn requiring(condition: &str) -> String {
    format!("policy q {{\n  match StatefulSet on create\n  require {condition} else \"no\"\n}}\n")
}

fn denying_later() -> Sandbox {
    Sandbox::new(&[
        ("later.admit", DENIES_LATER),
        ("never.admit", &requiring("metadata.name == \"x\"")),
        ("always.admit", &requiring("metadata.name != \"x\"")),
        ("set.yaml", &format!("---\n{STATEFUL_SET}")),
    ])
}

#[test]
fn against_compares_before_and_after_on_each_release() {
    let sandbox = denying_later();
    let run = |now: &str, before: &str, flags: &str| {
        sandbox.run(&format!(
            "{APPLY} --policy {now}.admit --against {before}.admit {flags}"
        ))
    };
    let same = run("later", "later", "").exits(0, "");
    assert_eq!(same.out, "0 of 1 object would have another outcome\n");

    let on_later =
        "StatefulSet default/x (on Kubernetes 1.37)\n  before: unchanged\n  after:  denied";
    run("later", "never", "")
        .exits(1, on_later)
        .exits(1, "1 of 1 object would");
    run("later", "never", "-o markdown")
        .exits(1, "**1** would have another outcome")
        .exits(1, "on Kubernetes 1");
    run("later", "never", "--summary").exits(
        1,
        "0 denied, 0 warned\non Kubernetes 1.37: 0 changed, 1 denied",
    );
    let lines = run("later", "never", "-o json").json_lines();
    let later = &lines[0]["laterReleases"][0];
    assert_eq!(later["allowed"], false);
    assert_eq!(later["before"]["allowed"], true);

    run("never", "later", "").exits(0, "x (on Kubernetes 1.37)\n  before: denied");
    run("always", "later", "").exits(1, "x (on Kubernetes 1.34)\n");
    let shared = run("always", "never", "").exits(1, "default/x\n  before");
    assert_eq!(shared.out.matches("before:").count(), 1);

    // The earlier policies are from before the fleet had 1.37.
    sandbox.write("old/admitc.toml", "kubernetes = \"1.34\"\n");
    sandbox.write("old/q.admit", DENIES_LATER);
    sandbox.write("new/admitc.toml", FLEET);
    sandbox.write("new/q.admit", DENIES_LATER);
    sandbox
        .run("admitc apply --policy new --against old set.yaml")
        .exits(0, "0 of 1 object");
}

#[test]
fn each_report_of_apply_has_a_later_denial() {
    let sandbox = denying_later();
    let run = |flags: &str| sandbox.run(&format!("{APPLY} --policy later.admit {flags}"));
    let lines = run("-o json").json_lines();
    assert_eq!(lines[0]["allowed"], true);
    assert_eq!(lines[0]["laterReleases"][0]["release"], "1.37");
    assert_eq!(lines[0]["laterReleases"][0]["allowed"], false);
    assert_eq!(
        run("--summary").exits(1, "").out,
        "1 object: 0 changed, 0 denied, 0 warned\n\
         on Kubernetes 1.37: 0 changed, 1 denied, 0 warned\n"
    );
    assert_eq!(
        run("--summary -o json").json_lines()[0]["laterReleases"],
        json!([{"release": "1.37", "changed": 0, "denied": 1, "warned": 0, "audited": 0}])
    );
    run("--summary -o markdown").exits(
        1,
        "On Kubernetes 1.37, **0** would change and **1** would be denied",
    );

    let alike = sandbox.run(&format!("{APPLY} --policy always.admit -o json"));
    assert_eq!(alike.json_lines()[0]["laterReleases"], json!([]));
    let alone = sandbox.run("admitc apply --policy later.admit -o json set.yaml");
    assert_eq!(alone.json_lines()[0].get("laterReleases"), None);

    let head = "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n";
    sandbox.write("set.yaml", format!("{head}- {STATEFUL_SET}"));
    let function = run("-o yaml").exits(1, "");
    for part in ["Kubernetes 1.37 denies it: ", "severity: error", "tags:"] {
        assert!(function.out.contains(part), "{}", function.out);
    }
}

#[test]
fn one_policy_can_deny_for_two_causes() {
    let sandbox = denying_later();
    let expression = "object.spec.updateStrategy.rollingUpdate.maxUnavailable == 7";
    let head = "apiVersion: admissionregistration.k8s.io/v1\nmetadata: {name: q}\nkind: ValidatingAdmissionPolicy";
    let rule =
        "{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [statefulsets]}";
    sandbox.write(
        "fails.yaml",
        format!(
            "{head}\nspec:\n  matchConstraints: {{resourceRules: [{rule}]}}\n  \
             validations: [{{expression: '{expression}'}}]\n---\n\
             {head}Binding\nspec: {{policyName: q, validationActions: [Deny]}}\n"
        ),
    );
    let another = "Kubernetes 1.37 denies it for another reason";
    sandbox
        .run(&format!("{APPLY} --policy fails.yaml"))
        .exits(1, another);
    let alike = sandbox.run(&format!("{APPLY} --policy always.admit"));
    assert!(!alike.exits(1, "denied").err.contains(another));
}

#[test]
fn what_names_its_release_is_merged_and_the_authors_text_is_kept() {
    let tests = "test \"Kubernetes 1.34\" {\n  \
        given Pod { spec: { containers: [{ name: \"a\", image: \"a\", lifecycle: { stopSignal: \"SIGQUIT\" } }] } }\n  \
        expect denied\n}\n";
    let sandbox = fleet(&[("a.admit", &format!("{LABEL}{tests}"))]);
    sandbox
        .run("admitc test")
        .exits(1, "test \"Kubernetes 1.34\" failed")
        .exits(1, "gate in each of Kubernetes 1.34, 1.35 and 1.37, so");

    let binding = "apiVersion: admissionregistration.k8s.io/v1\n\
        kind: MutatingAdmissionPolicyBinding\nmetadata: {name: b}\nspec: {policyName: p}\n";
    sandbox.write("b.yaml", binding);
    sandbox
        .run("admitc check b.yaml")
        .exits(1, "each of Kubernetes 1.34 and 1.35 does not serve");
}

#[test]
fn import_says_which_release_it_is_for() {
    let assign = "apiVersion: mutations.gatekeeper.sh/v1\nkind: AssignMetadata\n\
        metadata: {name: a}\nspec:\n  location: metadata.labels.a\n  \
        match: {kinds: [{apiGroups: [''], kinds: [Pod]}]}\n  parameters: {assign: {value: b}}\n";
    fleet(&[("a.yaml", assign)])
        .run("admitc import a.yaml")
        .exits(0, "the rules are imported for Kubernetes 1.34");
}
