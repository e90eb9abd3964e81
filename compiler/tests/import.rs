//! `admitc import`. Each `NAME.yaml` in `import/` is imported, and must pass the tests in `NAME.admit`.

use crate::support::{Sandbox, files_in, read, root, snapshot};

/// A folder with each file's imported rules followed by its tests.
fn imported() -> Sandbox {
    let (inputs, results) = (Sandbox::copy_of("compiler/tests/import"), Sandbox::new(&[]));
    for path in files_in(&inputs.path(""), ".admit") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let rules = inputs.run(&format!("admitc import {name}.yaml")).passes();
        inputs.pipe(&rules, "admitc fmt --check -").passes();
        results.write(format!("{name}.admit"), format!("{rules}\n{}", read(&path)));
    }
    results
}

#[test]
fn imported_rules_do_what_the_originals_are_documented_to_do() {
    let sandbox = imported();
    for (name, text) in sandbox.contents("") {
        let name = name.trim_end_matches(".admit");
        let original = read(root().join(format!("compiler/tests/import/{name}.yaml")));
        snapshot(
            &format!("imported-{name}"),
            &format!(
                "{original}\n-----\n\n{}",
                text.split("\ntest \"").next().unwrap()
            ),
        );
    }
    sandbox.run("admitc test").exits(0, " 0 failed");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn imported_rules_do_the_same_on_the_server() {
    let ran = imported().run("admitc test --server").exits(0, " 0 failed");
    assert!(!ran.err.contains("not run on the server"), "{}", ran.err);
}

#[test]
fn what_a_native_policy_cannot_do_is_refused_by_name_and_the_rest_is_printed() {
    let ran = Sandbox::copy_of("compiler/tests/import")
        .run("admitc import refused.yaml")
        .exits(1, "policy mixed-fine");
    assert_eq!(
        ran.out
            .lines()
            .filter(|line| line.starts_with("policy "))
            .count(),
        1
    );
    snapshot("import-refusals", &ran.err);
}

#[test]
fn kyvernos_own_test_cases_become_tests_that_can_fail() {
    let sandbox = Sandbox::copy_of("compiler/tests/import/with-tests");
    sandbox
        .run("admitc import policy.yaml --tests > a.admit && admitc test a.admit")
        .exits(0, "2 passed");
    sandbox.write(
        "patched.yaml",
        read(sandbox.path("patched.yaml")).replace("platform", "sales"),
    );
    sandbox
        .run("admitc import --tests kyverno-test.yaml policy.yaml > a.admit && admitc test a.admit")
        .exits(1, "1 failed");
}

#[test]
fn input_without_a_policy_is_an_error() {
    let sandbox = Sandbox::new(&[("empty.yaml", ""), ("broken.yaml", "a: b\nc: [")]);
    sandbox
        .run("admitc import empty.yaml")
        .exits(2, "no Kyverno policy");
    sandbox
        .run("admitc import broken.yaml")
        .exits(2, "broken.yaml:");
}
