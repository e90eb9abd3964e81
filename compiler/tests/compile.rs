//! `admitc compile`, its settings, and forms of the language that the random programs lack.

use crate::support::{LABEL, Sandbox, files_in, read, root, snapshot};

/// Each file in `language/` has tests of its own, which say what it must do.
#[test]
fn the_language_cases_pass_and_emit_what_they_did() {
    let sandbox = Sandbox::copy_of("compiler/tests/language");
    let files = files_in(&root().join("compiler/tests/language"), ".admit");
    for path in files.iter().filter(|path| read(path).contains("\ntest ")) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        snapshot(
            &format!("language-{name}"),
            &sandbox
                .run(&format!("admitc compile --deny-warnings {name}.admit"))
                .passes(),
        );
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_language_cases_pass_on_the_server() {
    Sandbox::copy_of("compiler/tests/language")
        .run("admitc test --server --kubernetes 1.34")
        .passes();
}

#[test]
fn a_failing_test_or_a_bad_rule_gives_no_yaml() {
    for wrong in [
        "test \"t\" { given Pod {} expect unchanged }",
        "policy b { match Pod set spec.nope = 1 }",
    ] {
        let second = LABEL.replace("team {", "c {") + wrong;
        let sandbox = Sandbox::new(&[("a.admit", LABEL), ("b.admit", &second)]);
        assert_eq!(sandbox.run("admitc compile").exits(1, "b.admit:5").out, "");
    }
}

#[test]
fn a_wrong_call_exits_with_two() {
    let sandbox = Sandbox::new(&[
        ("a.admit", LABEL),
        ("empty/notes.txt", ""),
        ("policy.yaml", ""),
    ]);
    for (command, message) in [
        ("compile missing", "cannot read `missing`"),
        ("compile empty", "there are no rule files"),
        ("compile policy.yaml", "is not a rule file"),
        ("compile --kubernetes 1.30", "1.34 to 1.37"),
        ("compile --set nope=1", "names no constant"),
        ("compile --env prod", "needs an admitc.toml"),
        ("compile --check", "--out"),
        ("explain E9999", "there is no code"),
    ] {
        sandbox.run(&format!("admitc {command}")).exits(2, message);
    }
}

#[test]
fn output_depends_on_neither_the_order_of_arguments_nor_the_folder() {
    let sandbox = Sandbox::new(&[
        ("rules/a.admit", LABEL),
        ("rules/z.admit", &LABEL.replace("team", "app")),
    ]);
    let whole = sandbox.run("admitc compile rules").passes();
    assert_eq!(
        sandbox
            .run("cd rules && admitc compile z.admit \"$PWD/a.admit\" .")
            .passes(),
        whole
    );
    assert!(whole.find("name: app").unwrap() < whole.find("name: team").unwrap());
}

#[test]
fn the_api_version_follows_the_target() {
    let sandbox = Sandbox::new(&[("a.admit", LABEL)]);
    sandbox
        .run("admitc compile --kubernetes 1.35")
        .exits(0, "apiVersion: admissionregistration.k8s.io/v1beta1\n");
    sandbox
        .run("admitc compile")
        .exits(0, "apiVersion: admissionregistration.k8s.io/v1\n");
}

#[test]
fn an_environment_overrides_the_file_and_a_flag_overrides_both() {
    let config = "
        name-prefix = 'a-'
        skip-namespaces = ['kube-system']
        labels.owner = 'me'
        constants = { team = 'base', sizes = [2] }
        [env.prod]
        constants.team = 'prod'
        labels.tier = 'prod'";
    let rule = r#"
        const team = "own"
        const sizes = [1]
        policy p { match Pod set metadata.labels.team = f"{team}-{sizes[0]}" }"#;
    let sandbox = Sandbox::new(&[("admitc.toml", config), ("deep/er/p.admit", rule)]);
    sandbox
        .run("admitc compile deep/er")
        .exits(0, "\"base-2\"")
        .exits(0, "from deep/er/p.admit")
        .exits(0, "policyName: a-p")
        .exits(0, "- kube-system");
    sandbox
        .run("cd deep && admitc compile --env prod")
        .exits(0, "\"prod-2\"")
        .exits(0, "owner: me\n    tier: prod");
    sandbox
        .run("admitc compile --env prod --set team=flag")
        .exits(0, "\"flag-2\"");
    sandbox
        .run("admitc compile --env prd")
        .exits(2, "did you mean `prod`?");
}

#[test]
fn a_project_can_replace_a_template() {
    let template = "# {{ name }} belongs to the platform team\n{{ documents | join('---\\n') }}";
    let sandbox = Sandbox::new(&[
        ("admitc.toml", "templates = 'own'"),
        ("own/policy.yaml.j2", template),
        ("a.admit", LABEL),
    ]);
    sandbox.run("admitc compile").exits(
        0,
        "Do not edit.\n# team belongs to the platform team\napiVersion",
    );
    sandbox.write("own/policy.yaml.j2", "{{ nmae }}");
    sandbox.run("admitc compile").exits(2, "policy.yaml.j2:1");
}

#[test]
fn flux_is_told_to_leave_a_rules_text_alone() {
    let sandbox = Sandbox::new(&[(
        "a.admit",
        &LABEL
            .replace("labels", "annotations")
            .replace("web", "${HOME}"),
    )]);
    sandbox
        .run("admitc compile")
        .exits(0, "kustomize.toolkit.fluxcd.io/substitute: disabled");
}

#[test]
fn argo_cd_is_told_what_policies_write_on_kinds_kept_in_git() {
    let rule = r#"policy p {
        match Pod, Deployment
        default metadata.labels["a/b"] = "c"
        for c in containers { add { name: "A" } to c.env }
    }"#;
    snapshot(
        "argocd",
        &Sandbox::new(&[("a.admit", rule)])
            .run("admitc compile --argocd")
            .passes(),
    );
}

fn policy(name: &str, body: &str) -> String {
    format!("policy {name} {{ match Pod {body} }}\n")
}

#[test]
fn policies_that_commute_get_no_warning() {
    let commuting = [
        policy("a", "set metadata.labels.a = \"1\""),
        policy(
            "b",
            "set metadata.labels.a = \"1\" set metadata.labels.b = \"2\"",
        ),
        policy("c", "for c in containers { set c.tty = true }"),
        policy("d", "select objects \"kind=d\" set spec.hostname = \"d\""),
        policy("e", "select objects \"kind=e\" set spec.hostname = \"e\""),
    ];
    let sandbox = Sandbox::new(&[("a.admit", &commuting.concat())]);
    sandbox.run("admitc check --deny-warnings").passes();
    sandbox.write(
        "f.admit",
        policy(
            "f",
            "reinvoke never when metadata.labels.b == \"2\" set spec.subdomain = \"f\"",
        ),
    );
    sandbox
        .run("admitc check --deny-warnings")
        .exits(1, "the order of `b` and `f`");
}

#[test]
fn a_crowd_of_policies_that_commute_does_not_hide_one_that_does_not() {
    let crowd: String = (0..50)
        .map(|n| policy(&format!("a{n}"), "set metadata.labels.a = \"1\""))
        .collect();
    let last = policy("b", "set spec.hostname = \"b\"")
        + &policy(
            "c",
            "set metadata.labels.a = \"1\" set spec.hostname = \"c\"",
        );
    Sandbox::new(&[("a.admit", &(crowd + &last))])
        .run("admitc check --deny-warnings")
        .exits(1, "the order of `b` and `c`");
}

#[test]
fn a_witness_can_be_pasted_into_a_test() {
    let rule = r#"policy p {
        match Pod
        params ConfigMap "p" optional
        when namespace.metadata.labels.a == "b"
        set metadata.labels.c = params.data.c
    }"#;
    let sandbox = Sandbox::new(&[("a.admit", rule)]);
    let found = sandbox.run("admitc check -o json").json_lines().remove(0);
    let lines = found["details"][0]
        .as_str()
        .unwrap()
        .split_once('\n')
        .unwrap()
        .1;
    sandbox.write(
        "a.admit",
        format!(
            "{rule}\ntest \"t\" {{\n{lines}expect denied \"metadata.labels: Invalid value\"\n}}"
        ),
    );
    sandbox.run("admitc test").exits(0, "1 passed");
}

#[test]
fn a_container_that_is_put_on_both_passes_loses_its_token() {
    fn rules(clause: &str, mounts: usize) -> String {
        format!(
            r#"policy a {{
                match Pod {clause}
                put {{ name: "proxy", image: "p:1" }} into spec.containers
            }}
            test "t" {{ given Pod {{}} expect size(spec.containers[1].volumeMounts) == {mounts} }}"#
        )
    }
    Sandbox::new(&[("a.admit", &rules("", 0))])
        .run("admitc check")
        .exits(0, "without the service account token");
    Sandbox::new(&[("a.admit", &rules("reinvoke never", 1))])
        .run("admitc check --deny-warnings")
        .passes();
}
