//! Input past a limit is refused by name, in a short message, under a memory cap of 2 GB.

use crate::support::{LABEL, POD, Sandbox};

#[track_caller]
fn is_refused(files: &[(&str, &str)], command: &str, file: &str, reason: &str) {
    let sandbox = Sandbox::new(files);
    let ran = sandbox.run(&format!("ulimit -d 2000000; admitc {command}"));
    assert!(
        [1, 2].contains(&ran.status),
        "exit {}: {:.2000}",
        ran.status,
        ran.err
    );
    assert!(
        ran.err.contains(file) && ran.err.contains(reason),
        "{:.2000}",
        ran.err
    );
    assert!(ran.err.len() < 3000, "{:.4000}", ran.err);
}

#[track_caller]
fn rules_are_refused(text: &str, reason: &str) {
    is_refused(&[("big.admit", text)], "check", "big.admit", reason);
}

#[track_caller]
fn objects_are_refused(text: &str, reason: &str) {
    is_refused(
        &[("a.admit", LABEL), ("big.yaml", text)],
        "apply --policy a.admit big.yaml",
        "big.yaml",
        reason,
    );
}

fn writing(value: &str) -> String {
    format!("policy a {{ match Pod set spec.hostname = {value} }}")
}

#[test]
fn large_and_deep_rules() {
    rules_are_refused(&writing(&format!("\"{}\"", "a".repeat(2 << 20))), "limit");
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{a: ", "}"),
        ("!", ""),
        ("", " + metadata.name"),
        ("", ".a"),
        ("true ? \"\" : ", ""),
        ("f\"{", "}\""),
    ] {
        rules_are_refused(
            &writing(&format!(
                "{}metadata.name{}",
                open.repeat(50_000),
                close.repeat(50_000)
            )),
            "limit",
        );
    }
    rules_are_refused(
        &format!("policy a {{ match Pod {} }}", "if true {".repeat(50_000)),
        "limit",
    );
    rules_are_refused(
        &format!(
            "policy a {{ match Pod {} {{}} }}",
            "if true {} else ".repeat(50_000)
        ),
        "limit",
    );
}

#[test]
fn a_mistake_in_an_enormous_line_is_shown_briefly() {
    rules_are_refused(
        &writing(&format!("\"{}\" + spec.nope", "a".repeat(500_000))),
        "no field `nope`",
    );
    rules_are_refused(
        &writing(&format!("spec.{}", "a".repeat(500_000))),
        "no field",
    );
    objects_are_refused(&format!("{POD}x: [{}", "a, ".repeat(500_000)), "");
}

/// Each builds on the one before, down to a line 0 that the caller writes.
fn sixty_lines(line: fn(usize) -> String) -> String {
    (1..60).map(line).collect()
}

#[test]
fn definitions_that_grow_exponentially_or_never_end() {
    let functions = sixty_lines(|n| format!("fn f{n}(x) = f{0}(x) + f{0}(x)\n", n - 1));
    rules_are_refused(
        &format!("fn f0(x) = x\n{functions}{}", writing("f59(metadata.name)")),
        "limit",
    );
    let constants = sixty_lines(|n| format!("const c{n} = c{0} + c{0}\n", n - 1));
    rules_are_refused(
        &format!("const c0 = \"ab\"\n{constants}{}", writing("c59")),
        "limit",
    );
    let lets = sixty_lines(|n| format!("let v{n} = v{0} + v{0}\n", n - 1));
    let policy = format!(
        "policy a {{ match Pod for c in containers {{ let v0 = c.name {lets} \
         set c.image = v59 }} }}"
    );
    rules_are_refused(&policy, "limit");
    rules_are_refused(
        &format!("fn f(x) = g(x) fn g(x) = f(x) {}", writing("f(1)")),
        "itself",
    );
}

#[test]
fn fallbacks_whose_tests_grow_exponentially() {
    let nested = (0..25).fold("metadata.name".to_owned(), |inner, _| {
        format!("([{{ k: {inner} }}][spec.priority] ?? {{ k: \"z\" }}).k")
    });
    rules_are_refused(&writing(&nested), "limit");
}

#[test]
fn a_very_long_chain_of_lets() {
    let lets: String = (1..25_000)
        .map(|n| format!("let v{n} = v{}\n", n - 1))
        .collect();
    let policy =
        format!("policy a {{ match Pod let v0 = kind\n{lets} set spec.hostname = v24999 }}");
    rules_are_refused(&policy, "levels");
}

#[test]
fn import_cycles_and_long_chains() {
    is_refused(
        &[
            ("a.admit", "import \"b.admit\""),
            ("b.admit", "import \"a.admit\""),
        ],
        "check a.admit",
        "b.admit",
        "itself",
    );
    let chain: Vec<_> = (0..100)
        .map(|n| (format!("{n}.admit"), format!("import \"{}.admit\"", n + 1)))
        .collect();
    let files: Vec<_> = chain
        .iter()
        .map(|(name, text)| (name.as_str(), text.as_str()))
        .collect();
    is_refused(&files, "check 0.admit", "64.admit", "limit of 64");
}

#[test]
fn a_badly_encoded_file_is_no_cycle_whatever_it_is_called() {
    for name in ["imports.admit", "other.admit"] {
        let sandbox = Sandbox::new(&[("a.admit", &format!("import \"{name}\""))]);
        sandbox.write(name, b"// caf\xe9\n");
        let ran = sandbox
            .run("admitc check a.admit -o json")
            .exits(1, "not UTF-8");
        assert_eq!(ran.json_lines()[0]["code"], "E0102", "{name}");
    }
}

#[test]
#[cfg(unix)]
fn symlink_loops_and_endless_files() {
    let sandbox = Sandbox::new(&[("rules/a.admit", LABEL)]);
    sandbox
        .run("ln -s . rules/again && admitc check rules")
        .exits(2, "again");
    sandbox
        .run("ln -s self.admit self.admit && admitc check self.admit")
        .exits(2, "self.admit");
    sandbox
        .run("ulimit -d 2000000; admitc apply --policy rules/a.admit /dev/zero")
        .exits(2, "limit");
    sandbox
        .run("ulimit -d 2000000; echo 'import \"/dev/zero\"' > z.admit; admitc check z.admit")
        .exits(1, "limit");
    sandbox
        .run("ulimit -d 2000000; admitc import - < /dev/zero")
        .exits(2, "limit of 64 MB");
}

#[test]
fn large_deep_and_self_multiplying_objects() {
    objects_are_refused(&format!("{POD}x: {}\n", "a".repeat(9 << 20)), "limit");
    objects_are_refused(
        &format!("{{\"x\": \"{}\"}}\n", "a".repeat(9 << 20)),
        "limit",
    );
    objects_are_refused(&format!("{POD}x: {}", "[".repeat(1_000_000)), "limit");
    objects_are_refused(
        &format!("{{\"x\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000)),
        "limit",
    );
    objects_are_refused(
        &(0..2000)
            .map(|depth| format!("{}a:\n", " ".repeat(depth)))
            .collect::<String>(),
        "limit",
    );
    let aliases: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    objects_are_refused(&format!("a0: &a0 [x]\n{aliases}"), "limit");
    let long_aliases = format!(
        "{POD}a: &a {}\nb: [{}]\n",
        "x".repeat(1 << 20),
        "*a, ".repeat(100_000)
    );
    objects_are_refused(&long_aliases, "limit");
}

#[test]
fn an_object_as_large_as_the_server_takes_is_evaluated() {
    let pod = POD.replace(
        "name: app",
        &format!("name: app, args: [{}]", "an-argument, ".repeat(200_000)),
    );
    let ran = Sandbox::new(&[("a.admit", LABEL)])
        .pipe(pod, "admitc apply --policy a.admit -o json")
        .exits(0, "");
    assert_eq!(ran.json_lines()[0]["changed"], true);
}

fn validating(expression: &str) -> String {
    format!(
        r#"apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: a}}
spec:
  matchConstraints:
    resourceRules: [{{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}}]
  validations: [{{expression: "{expression}"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: a}}
spec: {{policyName: a, validationActions: [Deny]}}
"#
    )
}

#[test]
fn costly_and_deep_cel() {
    let loops = format!(
        "{}true{}",
        "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(i, ".repeat(12),
        ")".repeat(12)
    );
    let doubling = format!("['ab']{}[0] != ''", ".map(s, s + s)".repeat(60));
    for expression in [loops, doubling] {
        let sandbox = Sandbox::new(&[("p.yaml", &validating(&expression))]);
        sandbox
            .pipe(POD, "ulimit -d 2000000; admitc apply --policy p.yaml")
            .exits(1, "cost limit");
    }
    for deep in [
        format!("{}true{}", "(".repeat(20_000), ")".repeat(20_000)),
        format!("1{} == 1", " + 1".repeat(20_000)),
    ] {
        is_refused(
            &[("p.yaml", &validating(&deep))],
            "check p.yaml",
            "p.yaml",
            "limit",
        );
    }
}
