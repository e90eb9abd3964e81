//! `admitc test`.

use crate::support::{LABEL, POD, Sandbox, read, snapshot};

fn with_test(lines: &str) -> Sandbox {
    Sandbox::new(&[
        ("a.admit", &format!("{LABEL}\ntest \"Sets <it> & \\\"more\\\"\" {{\n{lines}\n}}\n")),
        ("pod.yaml", POD),
    ])
}

#[test]
fn a_test_cannot_pass_by_accident() {
    for (lines, message) in [
        ("given Pod {}", "expects nothing"),
        ("expect unchanged", "has no object"),
        ("given Secret {} expect unchanged", "no policy of this file matches"),
        ("given Pod { metadata: { name: \"No\" } } expect true", "the request was denied"),
        (
            "given Pod { metadata: { name: \"No\", labels: { team: \"web\" } } } expect denied",
            "not because of a policy",
        ),
        ("given Pod {} expect spec.nope == 1", "has no field `nope`"),
        ("given Pod {} old Pod { metadata: { name: \"other\" } } expect true", "not the same object"),
        ("given Pod {} expect warning \"x\"", "no such warning"),
        ("given \"pod.yaml\" expect result \"pod.yaml\"", "+     team: web"),
    ] {
        with_test(lines).run("admitc test").exits(1, message);
    }
}

#[test]
fn a_result_is_compared_after_defaulting() {
    let sandbox = with_test("given \"pod.yaml\" expect result \"result.yaml\"");
    sandbox.write("result.yaml", POD.replace("name: web", "name: web, labels: {team: web}"));
    sandbox.run("admitc test").exits(0, "1 passed");
}

#[test]
fn finding_no_tests_is_a_failure() {
    Sandbox::new(&[("a.admit", LABEL)]).run("admitc test").exits(1, "there are no tests");
    let sandbox = with_test("given Pod {} expect true");
    sandbox.run("admitc test --filter other").exits(1, "no test has");
    sandbox.run("admitc test --filter Sets").passes();
}

#[test]
fn snapshots_are_written_compared_and_removed() {
    let sandbox = with_test("given Pod {} expect snapshot");
    sandbox.run("admitc test").exits(1, "is missing");
    sandbox.run("admitc test --update && admitc compile").passes();
    assert_eq!(
        sandbox.contents("a.snapshots"),
        [("sets-it-more.diff".to_owned(), "  metadata:\n+   labels:\n+     team: web\n".to_owned())]
    );
    sandbox.run("sed -i.old s/web/api/ a.admit && admitc compile").exits(1, "++     team: api");
    sandbox.run("sed -i.old s/snapshot/true/ a.admit && admitc test").exits(1, "no test uses the snapshot");
    sandbox.run("admitc test --update && test ! -e a.snapshots").passes();
}

#[test]
fn coverage_names_what_no_test_reached() {
    let rule = "policy p {\n  match Pod\n  unless spec.hostPID\n  for c in containers {\n    if c.tty {\n      set c.stdin = true\n    }\n  }\n  set spec.hostname = \"a\"\n}\ntest \"t\" { given Pod {} expect true }\n";
    let sandbox = Sandbox::new(&[("a.admit", rule)]);
    let ran = sandbox.run("admitc test --min-coverage 60 --lcov lcov.info").exits(1, "below the minimum");
    snapshot("coverage", &format!("{rule}\n{}\n{}", ran.out, read(sandbox.path("lcov.info"))));
    sandbox.run("admitc test --min-coverage 50").passes();
}

#[test]
fn junit_keeps_text_as_text() {
    let sandbox = with_test("given Pod {} expect metadata.name == \"]]>\\u0001\"");
    sandbox.run("admitc test --junit report.xml").exits(1, "1 failed");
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
    let script = "mkdir tmp; TMPDIR=$PWD/tmp admitc test --server & until pid=$(cat tmp/*/pid) && [ -n \"$pid\" ]; do sleep 0.1; done; kill -9 $!
        for try in $(seq 300); do [ -z \"$(ls tmp)\" ] && ! kill -0 $pid && exit 0; sleep 0.1; done; exit 1";
    sandbox.run(script).passes();
}
