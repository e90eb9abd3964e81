//! `admitc test`.

use crate::support::{LABEL, POD, Sandbox, read, snapshot};

fn with_test(lines: &str) -> Sandbox {
    Sandbox::new(&[
        (
            "a.admit",
            &format!("{LABEL}\ntest \"Sets <it> & \\\"more\\\"\" {{\n{lines}\n}}\n"),
        ),
        ("pod.yaml", POD),
    ])
}

#[test]
fn a_test_cannot_pass_by_accident() {
    for (lines, message) in [
        ("given Pod {}", "expects nothing"),
        ("expect unchanged", "has no object"),
        (
            "given Secret {} expect unchanged",
            "no policy of this file matches",
        ),
        (
            "given Pod { metadata: { name: \"No\" } } expect true",
            "the request was denied",
        ),
        (
            "given Pod { metadata: { name: \"No\", labels: { team: \"web\" } } } expect denied",
            "not because of a policy",
        ),
        ("given Pod {} expect spec.nope == 1", "has no field `nope`"),
        (
            "given Pod {} old Pod { metadata: { name: \"other\" } } expect true",
            "not the same object",
        ),
        ("given Pod {} expect warning \"x\"", "no such warning"),
        (
            "given \"pod.yaml\" expect result \"pod.yaml\"",
            "+     team: web",
        ),
    ] {
        with_test(lines).run("admitc test").exits(1, message);
    }
}

#[test]
fn a_result_is_compared_after_defaulting() {
    let sandbox = with_test("given \"pod.yaml\" expect result \"result.yaml\"");
    sandbox.write(
        "result.yaml",
        POD.replace("name: web", "name: web, labels: {team: web}"),
    );
    sandbox.run("admitc test").exits(0, "1 passed");
}

const SECRET_RULE: &str = "policy p { match Secret set data.ca = \"b25l\" }";

#[test]
fn a_snapshot_of_a_secret_hides_its_values_and_still_pins_them() {
    let rules = format!("{SECRET_RULE} test \"it\" {{ given Secret {{}} expect snapshot }}");
    let sandbox = Sandbox::new(&[("a.admit", &rules)]);
    assert!(
        !sandbox
            .run("admitc test --update && admitc test && cat a.snapshots/it.diff")
            .passes()
            .contains("b25l")
    );
    sandbox.write("a.admit", rules.replace("b25l", "dHdv"));
    sandbox
        .run("admitc test")
        .exits(1, "checksum of the values");
}

#[test]
fn a_failure_shows_no_part_of_a_secrets_value() {
    let rules = format!(
        "{SECRET_RULE} test \"it\" {{ given \"s.yaml\" expect data.key.substring(1) == \"x\" }}"
    );
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: hunter2}}";
    let ran = Sandbox::new(&[("a.admit", &rules), ("s.yaml", secret)])
        .run("admitc test")
        .exits(1, "right: \"x\"");
    assert!(!ran.err.contains("VudGVyMg"), "{}", ran.err);
}

#[test]
fn what_cannot_be_known_is_said_in_a_test_too() {
    let sandbox = with_test("context \"ns.yaml\" given Pod {} expect true");
    let labels = "{pod-security.kubernetes.io/enforce: restricted}";
    sandbox.write(
        "ns.yaml",
        format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: default, labels: {labels}}}}}"
        ),
    );
    sandbox.run("admitc test").exits(0, "Pod Security level");
}

const GATED: &str = r#"
policy ungated {
  match workloads
  require !has(pod.spec.hostnameOverride) && !pod.spec.volumes.exists(v, has(v.image))
    else "the pod keeps a field"
  require containers.all(c, !has(c.lifecycle) && !c.volumeMounts.exists(m, m.name == "v"))
    else "a container does"
}
policy whole-devices {
  match ResourceSlice
  require spec.devices.all(d, !has(d.nodeName) && !has(d.taints)) else "a device does"
}
const gated = {
  hostnameOverride: "a",
  volumes: [{ name: "v", image: { reference: "a:1" } }],
  containers: [{
    name: "a",
    image: "a",
    lifecycle: { stopSignal: "SIGINT" },
    volumeMounts: [{ name: "v", mountPath: "/v" }],
  }],
}
test "pod" { given Pod { spec: gated } expect unchanged }
test "template" { given Deployment { spec: { template: { spec: gated } } } expect unchanged }
const taint = { key: "a", effect: "NoSchedule", timeAdded: "2024-01-01T00:00:00Z" }
test "slice" {
  given ResourceSlice { spec: { devices: [{ name: "a", nodeName: "a", taints: [taint] }] } }
  expect unchanged
}
"#;

#[test]
fn validating_policies_do_not_see_fields_whose_gate_is_off() {
    let sandbox = Sandbox::new(&[("a.admit", GATED)]);
    sandbox
        .run("admitc test --kubernetes 1.34")
        .exits(0, "`hostnameOverride` is behind a feature gate");
    sandbox
        .run("admitc test --kubernetes 1.36")
        .exits(1, "the pod keeps a field");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_drops_those_fields_too() {
    Sandbox::new(&[("a.admit", GATED)])
        .run("admitc test --server --kubernetes 1.34")
        .passes();
}

#[test]
fn finding_no_tests_is_a_failure() {
    Sandbox::new(&[("a.admit", LABEL)])
        .run("admitc test")
        .exits(1, "there are no tests");
    let sandbox = with_test("given Pod {} expect true");
    sandbox
        .run("admitc test --filter other")
        .exits(1, "no test has");
    sandbox.run("admitc test --filter Sets").passes();
}

#[test]
fn snapshots_are_written_compared_and_removed() {
    let sandbox = with_test("given Pod {} expect snapshot");
    sandbox.run("admitc test").exits(1, "is missing");
    sandbox
        .run("admitc test --update && admitc compile")
        .passes();
    assert_eq!(
        sandbox.contents("a.snapshots"),
        [(
            "sets-it-more.diff".to_owned(),
            "  metadata:\n+   labels:\n+     team: web\n".to_owned()
        )]
    );
    sandbox
        .run("sed -i.old s/web/api/ a.admit && admitc compile")
        .exits(1, "++     team: api");
    sandbox
        .run("sed -i.old s/snapshot/true/ a.admit && admitc test")
        .exits(1, "no test uses the snapshot");
    sandbox
        .run("admitc test --update && test ! -e a.snapshots")
        .passes();
}

#[test]
fn a_snapshot_that_cannot_be_read_is_not_called_missing() {
    let sandbox = with_test("given Pod {} expect snapshot");
    sandbox.write("a.snapshots/sets-it-more.diff", b"caf\xe9\n");
    sandbox
        .run("admitc test")
        .exits(1, "this line is not UTF-8");
    sandbox.run("admitc test --update && admitc test").passes();
}

#[test]
fn coverage_names_what_no_test_reached() {
    let rule = r#"policy p {
  match Pod
  unless spec.hostPID
  for c in containers {
    if c.tty {
      set c.stdin = true
    }
  }
  set spec.hostname = "a"
}
test "t" { given Pod {} expect true }
"#;
    let sandbox = Sandbox::new(&[("a.admit", rule)]);
    let ran = sandbox
        .run("admitc test --min-coverage 60 --lcov lcov.info")
        .exits(1, "below the minimum");
    snapshot(
        "coverage",
        &format!("{rule}\n{}\n{}", ran.out, read(sandbox.path("lcov.info"))),
    );
    sandbox.run("admitc test --min-coverage 50").passes();
}

#[test]
fn junit_keeps_text_as_text() {
    let sandbox = with_test("given Pod {} expect metadata.name == \"]]>\\u0001\"");
    sandbox
        .run("admitc test --junit report.xml")
        .exits(1, "1 failed");
    snapshot("junit", &read(sandbox.path("report.xml")));
}

#[test]
fn without_a_server_there_is_a_hint() {
    with_test("given Pod {} expect true")
        .run("KUBEBUILDER_ASSETS=. admitc test --server")
        .exits(2, "cannot find `etcd`");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_is_gone_even_after_a_kill() {
    let sandbox = with_test("given Pod {} expect true");
    let script = r#"
        mkdir tmp
        TMPDIR=$PWD/tmp admitc test --server &
        until pid=$(cat tmp/*/pid) && [ -n "$pid" ]; do sleep 0.1; done
        kill -9 $!
        for try in $(seq 300); do [ -z "$(ls tmp)" ] && ! kill -0 $pid && exit 0; sleep 0.1; done
        exit 1"#;
    sandbox.run(script).passes();
}

#[test]
fn a_loop_over_an_empty_constant_is_never_reached_and_still_counts_as_a_write() {
    let source = r#"const extra = []
        policy a {
          match Pod
          for each in extra where each.on {
            set spec.schedulerName = each.name
            require each.name != "a" else "no"
          }
          set metadata.labels["a"] = "b"
        }
        test "t" { old Pod {} given Pod {} expect unchanged }"#;
    let sandbox = Sandbox::new(&[("a.admit", source)]);
    sandbox
        .run("admitc test --min-coverage 20")
        .exits(1, "never reached: set spec.schedulerName");
    sandbox.run("admitc test").passes();
}

#[test]
fn a_failed_comparison_shows_no_map_of_a_secrets_values() {
    for test in [
        "data == old.data",
        "old == object",
        "{ a: old.data.k.substring(1) } == data",
    ] {
        let source = format!(
            r#"policy a {{ match Secret set metadata.labels["a"] = "b" }}
            test "t" {{
              old Secret {{ data: {{ k: "aHVudGVyMg==" }} }}
              given Secret {{ data: {{ k: "eHh4eHh4" }} }}
              expect {test}
            }}"#
        );
        let ran = Sandbox::new(&[("a.admit", &source)])
            .run("admitc test")
            .exits(1, "left:  ***");
        assert!(!ran.err.contains("HVudGVy"), "{}", ran.err);
    }
}
