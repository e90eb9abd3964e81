//! Which setting wins, and what it changes in the output.

use super::{project, violations};
use crate::real_tools::{AS_JSON, objects};
use crate::support::{LABEL, Sandbox};

const SETTINGS: &str = r#"[levels]
"*" = "audit"
host = "warn"
"host/pid" = "deny"
[env.early.levels]
"*" = "audit"
[env.partly.levels]
"host/path" = "off"
"#;

/// The level of each rule that the Pod breaks.
fn levels(sandbox: &Sandbox, flags: &str) -> String {
    let ran = sandbox.run(&format!(
        "admitc apply --policy rules -o json bad.yaml {flags}"
    ));
    let all = violations(&ran);
    let mut levels: Vec<&str> = all.iter().map(|it| it.split(':').next().unwrap()).collect();
    levels.dedup();
    levels.join(", ")
}

#[test]
fn a_flag_wins_then_the_environment_and_within_each_the_most_specific_key() {
    let sandbox = project(SETTINGS);
    for (flags, wanted) in [
        ("", "deny pid, warn path"),
        ("--env early", "audit path, audit pid"),
        ("--env partly", "deny pid"),
        ("--level host=audit", "audit path, audit pid"),
        ("--env early --level host/path=deny", "audit pid, deny path"),
        ("--level host/pid=warn --level '*=off'", "warn pid"),
        ("--level host=off", ""),
    ] {
        assert_eq!(levels(&sandbox, flags), wanted, "{flags}");
    }
}

#[test]
fn promoting_a_rule_changes_one_line() {
    let sandbox = project(SETTINGS);
    let [before, after] = ["audit", "warn"].map(|level| {
        let command = format!("admitc compile rules --level host/pid={level}");
        sandbox.run(&command).passes()
    });
    assert!(before.contains("\n  name: host.pid\n"));
    assert_eq!(before.replacen("- Audit", "- Warn", 1), after);
}

#[test]
fn tests_run_at_the_level_of_the_source() {
    let sandbox = project(SETTINGS);
    let test = "use \"host.admit\"\n\
                test \"t\" { given Pod { spec: { hostPID: true } } expect denied \"pid: \" }";
    sandbox.write("rules/tests.admit", test);
    for flags in ["", "--env early", "--level host=off"] {
        let command = format!("admitc test rules {flags}");
        sandbox.run(&command).exits(0, "1 passed");
    }
}

#[test]
fn a_policy_that_writes_can_only_be_off() {
    let sandbox = project("");
    sandbox.write("rules/team.admit", LABEL);
    let compile = |level: &str| sandbox.run(&format!("admitc compile rules --level '{level}'"));
    compile("team=warn").exits(1, "can only be `off`");
    assert!(!compile("team=off").passes().contains("MutatingAdmission"));
    assert!(compile("*=off").passes().contains("MutatingAdmission"));
}

#[test]
fn a_misspelt_key_or_level_is_refused_in_any_environment() {
    for (settings, message) in [
        ("[levels]\nhots = \"warn\"", "did you mean `host`"),
        ("[env.a.levels]\n\"host/pdi\" = \"warn\"", "no rule `pdi`"),
        ("[levels]\nhost = \"wran\"", "warn"),
    ] {
        let ran = project(settings).run("admitc compile rules");
        assert!(ran.status != 0 && ran.out.is_empty(), "{settings}");
        for part in [message, "admitc.toml:2"] {
            assert!(ran.err.contains(part), "{}", ran.err);
        }
    }
}

#[test]
fn the_yaml_names_its_source_and_no_line() {
    let sandbox = project("");
    let before = sandbox.run("admitc compile rules").passes();
    assert!(before.contains("admitc/source: rules/host.admit\n"));
    sandbox.write("rules/host.admit", format!("\n\n{}", super::HOST));
    assert_eq!(sandbox.run("cd rules && admitc compile").passes(), before);
}

#[test]
#[ignore = "needs helm and kubectl"]
fn the_chart_takes_levels_as_values() {
    let sandbox = project(SETTINGS);
    sandbox
        .run("admitc compile rules --out chart --format helm && helm lint --strict chart")
        .passes();
    let template = |values: &str| format!("helm template chart --set-string '{values}'");
    for (values, flags) in [
        ("policies.host.level=", ""),
        ("policies.host.level=audit", "--level host=audit"),
        ("policies.host.rules.pid=warn", "--level host/pid=warn"),
        ("policies.host.rules.pid=off", "--level host/pid=off"),
    ] {
        let [rendered, compiled] = [template(values), format!("admitc compile rules {flags}")]
            .map(|command| objects(&sandbox.run(&format!("{command} | {AS_JSON}")).passes()));
        assert_eq!(rendered.len(), compiled.len(), "{values}");
        assert!(rendered.iter().all(|it| compiled.contains(it)), "{values}");
    }
    let misspelt = template("policies.host.level=wran");
    sandbox.run(&misspelt).exits(1, "wran");
}
