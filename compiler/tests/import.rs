//! `admitc import`. Each `NAME.yaml` in `import/` is imported, and must pass the tests in
//! `NAME.admit`.

use crate::support::{Sandbox, files_in, read, root, snapshot};

/// A folder with each file's imported rules followed by its tests.
fn imported() -> Sandbox {
    let inputs = Sandbox::copy_of("compiler/tests/import");
    let results = Sandbox::new(&[]);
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

/// A Kyverno policy of one rule. `members` are the rule's, in YAML's flow style.
fn kyverno_policy(kind: &str, members: &str) -> String {
    format!(
        "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata:\n  name: p\n  \
         annotations: {{pod-policies.kyverno.io/autogen-controllers: none}}\nspec:\n  \
         rules: [{{name: r, match: {{resources: {{kinds: [{kind}]}}}}, {members}}}]"
    )
}

fn from_kyverno(kind: &str, members: &str) -> String {
    let policy = kyverno_policy(kind, members);
    Sandbox::new(&[]).pipe(policy, "admitc import -").passes()
}

fn from_merge(kind: &str, pattern: &str) -> String {
    from_kyverno(kind, &format!("mutate: {{patchStrategicMerge: {pattern}}}"))
}

fn from_gatekeeper(mutator: &str, kind: &str, location: &str, parameters: &str) -> String {
    let object = format!(
        "apiVersion: mutations.gatekeeper.sh/v1\nkind: {mutator}\nmetadata: {{name: p}}\nspec:\n  \
         applyTo: [{{kinds: [{kind}]}}]\n  location: '{location}'\n  parameters: {parameters}"
    );
    Sandbox::new(&[]).pipe(object, "admitc import -").passes()
}

#[track_caller]
fn assert_has(rules: &str, text: &str) {
    assert!(rules.contains(text), "no `{text}` in:\n{rules}");
}

#[track_caller]
fn assert_lacks(rules: &str, text: &str) {
    assert!(!rules.contains(text), "`{text}` in:\n{rules}");
}

#[test]
fn updates_are_said_to_differ_only_for_a_policy_that_holds_back() {
    for kind in ["Pod", "Job"] {
        for value in ["containers", "spec.template", "pod.a"] {
            let rules = from_merge(kind, &format!("{{metadata: {{labels: {{a: {value}}}}}}}"));
            assert_lacks(&rules, "Differs: an update");
        }
    }
    let reads_spec = "{metadata: {labels: {a: '{{request.object.spec.schedulerName}}'}}}";
    assert_lacks(&from_merge("Pod", reads_spec), "Differs: an update");
    let rules = from_merge("Pod", "{spec: {schedulerName: a}}");
    assert_has(&rules, "Differs: an update of a Pod is");
    let rules = from_merge("Job", "{spec: {completions: 2}}");
    assert_has(&rules, "Differs: an update of a Job is");
}

#[test]
fn a_string_that_looks_like_rules_is_only_a_string() {
    for value in [
        "tag_of(a)",
        "admitc_hole_0_",
        "[a]",
        "a\\u0001b",
        "\\\" } policy q {",
    ] {
        let pattern = format!("{{metadata: {{annotations: {{a: \"{value}\"}}}}}}");
        let rules = from_merge("Pod", &pattern);
        assert_has(&rules, &format!("[\"a\"] = \"{value}\"\n"));
        assert_lacks(&rules, "fn ");
    }
    let assign = "{assign: {value: into spec.containers}}";
    let rules = from_gatekeeper("AssignMetadata", "Pod", "metadata.annotations.a", assign);
    assert_lacks(&rules, "reinvoke");
}

fn from_foreach(member: &str) -> String {
    let container = format!("{{name: '{{{{element.name}}}}', {member}}}");
    let patch = format!("patchStrategicMerge: {{spec: {{containers: [{container}]}}}}");
    let entry = format!("{{list: request.object.spec.containers, {patch}}}");
    from_kyverno("Pod", &format!("mutate: {{foreach: [{entry}]}}"))
}

#[test]
fn a_loop_has_an_index_only_if_its_body_reads_one() {
    assert_has(&from_foreach("workingDir: /a/i/b"), "for c in");
    assert_has(
        &from_foreach("workingDir: '/{{elementIndex}}'"),
        "for i, c in",
    );
}

#[test]
fn a_name_is_not_mistaken_for_a_longer_one() {
    let prune = "{operation: prune, values: {fromList: [{name: a}]}}";
    let rules = from_gatekeeper("ModifySet", "ServiceAccount", "secrets", prune);
    assert_has(&rules, "for secret in secrets");
}

#[test]
fn names_from_the_input_are_quoted_or_replaced_where_they_would_mean_something_else() {
    let rules = from_merge("StorageClass", "{+(parameters): {'[a]': b}}");
    assert_has(&rules, "{ \"[a]\": \"b\" }");
    let rules = from_kyverno(
        "Pod",
        "context: [{name: 'true', variable: {value: a}}], \
         mutate: {patchStrategicMerge: {metadata: {labels: {a: '{{true}}'}}}}",
    );
    assert_has(&rules, "set metadata.labels[\"a\"] = value1");
}

#[test]
fn a_pattern_with_very_many_alternatives_is_refused() {
    let alternatives: Vec<String> = (0..20_000).map(|number| format!("a{number}")).collect();
    let mutation = format!(
        "mutate: {{patchStrategicMerge: {{spec: {{(hostname): {}, subdomain: a}}}}}}",
        alternatives.join("|")
    );
    Sandbox::new(&[])
        .pipe(kyverno_policy("Pod", &mutation), "admitc import -")
        .exits(1, "nests deeper than the limit");
}
