//! Exceptions across files, over time, and in numbers.

use super::{project, violations};
use crate::support::Sandbox;

const PROC: &str = r#"except host/path {
  namespaces "ops"
  when v.hostPath.path == "/proc"
  until "2999-06-30"
  because "SEC-1"
}
"#;

fn found(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    violations(&sandbox.run(&format!(
        "admitc apply -o json bad.yaml --policy rules {flags}"
    )))
}

#[test]
fn an_exception_excuses_its_items_through_its_last_day_if_its_file_is_given() {
    let sandbox = project("");
    sandbox.write("prod/proc.admit", PROC);
    let rest = [
        "deny path: root is a host path",
        "deny pid: shares processes",
    ];
    assert_eq!(found(&sandbox, "--policy prod"), rest);
    assert_eq!(
        found(&sandbox, "--policy prod --now 2999-06-30T23:59:59Z"),
        rest
    );
    assert_eq!(found(&sandbox, "--policy prod --now 2999-07-01").len(), 3);
    assert_eq!(found(&sandbox, "").len(), 3);

    sandbox.run("admitc compile rules").exits(0, "W0604");
    let applied = sandbox.run("admitc apply --policy rules bad.yaml");
    applied.exits(1, "W0604");
    let whole = sandbox.run("admitc compile rules prod --deny-warnings");
    assert!(
        whole
            .passes()
            .contains("admitc/exceptions: prod/proc.admit")
    );
}

#[test]
fn an_exception_that_has_ended_fails_no_build() {
    let sandbox = project("");
    sandbox.write("rules/proc.admit", PROC.replace("2999", "2020"));
    sandbox.run("admitc check rules").exits(0, "W0324");
    sandbox.run("admitc compile rules --deny-warnings").passes();
}

#[test]
fn explain_names_the_line_of_an_exception_that_does_not_hold() {
    let sandbox = project("");
    sandbox.write("rules/proc.admit", PROC);
    sandbox
        .run("admitc apply --policy rules --explain bad.yaml")
        .exits(1, "not excused by rules/proc.admit:3");
}

#[test]
fn a_file_of_exceptions_can_be_checked_alone() {
    let sandbox = project("");
    for (wrong, right, message) in [
        ("host/path", "hots/path", "did you mean `host`"),
        ("host/path", "host/pth", "did you mean `path`"),
        ("v.hostPath.path", "v.hostPath.pth", "E0203"),
        ("2999-06-30", "2999-06-31", "is not a date"),
        ("\"SEC-1\"", "\" \"", "gives no reason"),
    ] {
        sandbox.write("prod/proc.admit", PROC.replace(wrong, right));
        sandbox.run("admitc check prod").exits(1, message);
    }
    sandbox.write("prod/proc.admit", PROC);
    sandbox.run("admitc check prod --deny-warnings").passes();
}

/// Each has a namespace and a path of its own, and the last is for the Pod.
fn many(count: usize) -> String {
    let other = |number: usize| {
        PROC.replace("ops", &format!("team-{number}"))
            .replace("/proc", &format!("/data/{number}"))
            .replace("06-30", &format!("06-{}", 10 + number % 20))
    };
    (1..count).map(other).collect::<String>() + PROC
}

#[test]
fn five_hundred_exceptions_fit_into_one_policy_and_each_keeps_to_its_namespace() {
    let sandbox = project("");
    sandbox.write("rules/exceptions.admit", many(500));
    sandbox.run("admitc compile rules --deny-warnings").passes();
    assert_eq!(found(&sandbox, "").len(), 2);
    for (namespace, path, count) in [("team-7", "/data/7", 2), ("team-7", "/data/8", 3)] {
        let pod = super::BAD_POD.replace("ops", namespace);
        sandbox.write("bad.yaml", pod.replace("/proc", path));
        assert_eq!(found(&sandbox, "").len(), count, "{path}");
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_takes_five_hundred_exceptions() {
    let sandbox = project("");
    sandbox.write("rules/exceptions.admit", many(500));
    sandbox
        .run("admitc apply --server --kubernetes 1.34 --policy rules --level host/pid=off bad.yaml")
        .exits(1, "denied request: path: root is a host path");
}
