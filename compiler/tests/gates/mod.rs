//! Feature gates: the flag, the setting, and what they change.

mod fields;

use crate::support::{LABEL, Sandbox};

/// Its gate is off in every release.
pub(crate) const STOP_SIGNAL: &str = r#"
policy signal {
  match Pod
  when spec.os.name == "linux"
  default spec.containers[0].lifecycle.stopSignal = "SIGQUIT"
}
"#;

/// Its test passes where the `HostnameOverride` gate is on.
pub(crate) const HOSTNAME: &str = r#"
policy named {
  match Pod
  require !has(spec.hostnameOverride) else "no override"
}
test "override" { given Pod { spec: { hostnameOverride: "a" } } expect denied "no override" }
"#;

/// That of the server which the ignored tests are given.
pub(crate) fn server_release() -> String {
    std::env::var("ADMITC_KUBERNETES").unwrap_or_else(|_| "1.34".to_owned())
}

fn project(rules: &str, settings: &str) -> Sandbox {
    Sandbox::new(&[("a.admit", rules), ("admitc.toml", settings)])
}

#[test]
fn the_flag_switches_gates_either_way_and_the_last_wins() {
    let sandbox = project(HOSTNAME, "");
    for (flags, status) in [
        ("1.34", 1),
        ("1.34 --feature-gates HostnameOverride=true", 0),
        (
            "1.34 --feature-gates 'EnvFiles=1, kube:HostnameOverride = True,'",
            0,
        ),
        (
            "1.34 --feature-gates HostnameOverride=true --feature-gates EnvFiles=true",
            0,
        ),
        (
            "1.34 --feature-gates HostnameOverride=true --feature-gates HostnameOverride=false",
            1,
        ),
        ("1.36", 0),
        ("1.36 --feature-gates HostnameOverride=false", 1),
    ] {
        let ran = sandbox.run(&format!("admitc test --kubernetes {flags}"));
        ran.exits(status, "1 test");
    }
}

#[test]
fn an_invalid_constant_is_an_error_only_where_the_server_validates_it() {
    for (statement, release, gate) in [
        (
            r#"set spec.hostnameOverride = "No_Name""#,
            "1.34",
            "HostnameOverride",
        ),
        (
            r#"put { name: "A", valueFrom: { fileKeyRef: { key: "a", path: "a", volumeName: "_" } } } into spec.containers[0].env"#,
            "1.34",
            "EnvFiles",
        ),
        (
            r#"set spec.containers[0].env[0].valueFrom.fileKeyRef.volumeName = "_""#,
            "1.34",
            "EnvFiles",
        ),
        (
            "set spec.volumes[0].emptyDir.mode = -1",
            "1.37",
            "EmptyDirVolumeMode",
        ),
        (
            r#"set spec.containers[0].lifecycle.stopSignal = "QUIT""#,
            "1.36",
            "ContainerStopSignals",
        ),
    ] {
        let sandbox = project(&format!("policy p {{\n match Pod\n {statement}\n}}\n"), "");
        let check = format!("admitc check --kubernetes {release}");
        sandbox
            .run(&check)
            .exits(0, "warning[W0201]")
            .exits(0, &format!("once the feature gate `{gate}` is on"));
        sandbox
            .run(&format!("{check} --feature-gates {gate}=true"))
            .exits(1, "E0206");
    }
}

#[test]
fn a_constant_that_cannot_be_decoded_is_an_error_whatever_the_gate() {
    let rules = "policy p {\n match Pod\n set spec.volumes[0].emptyDir.mode = 3000000000\n}\n";
    project(rules, "")
        .run("admitc check --kubernetes 1.37")
        .exits(1, "the field holds 32 bits");
}

#[test]
fn the_flag_wins_over_an_environment_and_that_over_the_file_gate_by_gate() {
    let settings = "kubernetes = \"1.34\"\n\
        [feature-gates]\nContainerStopSignals = true\nHostnameOverride = false\n\
        [env.new]\nfeature-gates = { HostnameOverride = true }\n";
    let sandbox = project(HOSTNAME, settings);
    sandbox.write("b.admit", STOP_SIGNAL);
    for (flags, status) in [
        ("", 1),
        ("--env new", 0),
        ("--feature-gates HostnameOverride=true", 0),
        ("--env new --feature-gates HostnameOverride=false", 1),
    ] {
        let ran = sandbox
            .run(&format!("admitc check {flags}"))
            .exits(status, "");
        assert!(!ran.err.contains("W0319"), "{}", ran.err);
    }
    sandbox
        .run("admitc check --env new --feature-gates ContainerStopSignals=false")
        .exits(0, "`ContainerStopSignals = true` under `[feature-gates]`");
}

#[test]
fn a_setting_that_a_server_would_refuse_is_refused_with_the_reason() {
    for (release, gate, value, reason) in [
        ("1.36", "ImageVolumes", true, "did you mean `ImageVolume`?"),
        ("1.36", "Zzz", true, "there is no feature gate `Zzz`"),
        (
            "1.36",
            "ImageVolume",
            false,
            "1.36 locks the feature gate `ImageVolume` on",
        ),
        (
            "1.34,1.37",
            "ImageVolume",
            false,
            "1.37 locks the feature gate",
        ),
        ("1.36", "EmptyDirVolumeMode", true, "which arrives in 1.37"),
        (
            "1.34,1.36",
            "EmptyDirVolumeMode",
            false,
            "which arrives in 1.37",
        ),
        (
            "1.37",
            "SidecarContainers",
            true,
            "which is gone after 1.36",
        ),
    ] {
        let command = format!("admitc check --kubernetes {release}");
        project(LABEL, "")
            .run(&format!("{command} --feature-gates {gate}={value}"))
            .exits(2, reason);
        project(LABEL, &format!("[feature-gates]\n{gate} = {value}\n"))
            .run(&command)
            .exits(2, reason)
            .exits(2, "admitc.toml:2:1");
    }
    for flag in ["ImageVolume", "ImageVolume=yes"] {
        project(LABEL, "")
            .run(&format!("admitc check --feature-gates {flag}"))
            .exits(2, "write `ImageVolume=true` or `ImageVolume=false`");
    }
    project(LABEL, "[env.other.feature-gates]\nImageVolumes = true\n")
        .run("admitc check")
        .exits(2, "admitc.toml:2:1");
}

#[test]
fn a_pasted_flag_passes_and_says_what_is_not_modelled() {
    let sandbox = project(LABEL, "");
    let ran = sandbox.run(
        "admitc check --deny-warnings --kubernetes 1.35 --feature-gates \
         MutatingAdmissionPolicy=true,WatchList=false,SidecarContainers=true,EnvFiles=false,\
         RotateKubeletServerCertificate=true,ClientsAllowCBOR=true",
    );
    assert_eq!(
        ran.exits(0, "").err,
        "warning: admitc does not model these feature gates, so they change none of its answers: \
         ClientsAllowCBOR, WatchList\n"
    );
    sandbox
        .run("admitc check --feature-gates MutatingAdmissionPolicy=false")
        .exits(0, "none of its answers: MutatingAdmissionPolicy");
}

#[test]
fn only_a_sidecars_restart_policy_may_be_written_without_its_gate() {
    let rule = |policy| {
        format!(
            "policy p {{\n  match Pod\n  \
             for c in spec.initContainers {{ set c.restartPolicy = \"{policy}\" }}\n}}\n"
        )
    };
    for (policy, is_dropped) in [("Always", false), ("Never", true)] {
        let ran = project(&rule(policy), "").run("admitc check --kubernetes 1.34");
        assert_eq!(ran.exits(0, "").err.contains("W0319"), is_dropped);
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_is_started_with_the_gates() {
    let rules = r#"
policy signal {
  match Pod
  require !has(spec.containers[0].lifecycle.stopSignal) else "no signal"
}
const app = { name: "a", image: "a:1", lifecycle: { stopSignal: "SIGQUIT" } }
test "signal" {
  given Pod { spec: { os: { name: "linux" }, containers: [app] } }
  expect denied "no signal"
}
"#;
    // An older server is not given the gate that only 1.37 has.
    let settings = "[feature-gates]\nContainerStopSignals = true\nEmptyDirVolumeMode = true\n";
    let release = server_release();
    project(rules, settings)
        .run(&format!(
            "admitc test --server --kubernetes 1.34,{release},1.37"
        ))
        .exits(0, &format!("only the results for {release} are compared"));
}

#[test]
fn gates_in_the_wrong_form_get_a_hint_at_the_right_one() {
    for (value, hint) in [
        ("--feature-gates=EnvFiles=true", "only the flag's value"),
        ("--deny-warnings", "before the next flag"),
        ("\"EnvFiles=true,ImageVolume=true\"", "leave out the quotes"),
        ("EnvFiles=true ImageVolume=true", "put commas between"),
    ] {
        project(LABEL, "")
            .run(&format!("admitc check --feature-gates '{value}'"))
            .exits(2, hint);
    }
    for (settings, place, hint) in [
        ("feature-gates = 'EnvFiles=true'", "1:17", "= true }`"),
        ("feature-gates = ['EnvFiles']", "1:17", "= true }`"),
        (
            "[feature-gates]\nEnvFiles = 'true'",
            "2:12",
            "`EnvFiles = true`",
        ),
        (
            "[feature-gates]\nkubernetes = '1.36'",
            "2:1",
            "move it above",
        ),
        (
            "[feature-gates]\ndeny-warnings = true",
            "2:1",
            "move it above",
        ),
        ("deny-warnings = 1", "1:17", "docs/cli.md"),
    ] {
        project(LABEL, settings)
            .run("admitc check")
            .exits(2, &format!("admitc.toml:{place}"))
            .exits(2, hint);
    }
}
