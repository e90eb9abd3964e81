//! The library's Pod Security Standards name the same controls as the server's PodSecurity plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::bench::{release, yaml};
use super::files::{ROOT, load_rules};
use super::grammar::Grammar;
use super::{assert_none, scaled};
use crate::admission::BuiltinPlugins;
use crate::object::Value;
use crate::project::Depth;
use crate::server::Server;

const LEVELS: [&str; 2] = ["baseline", "restricted"];
const VALID_PODS: usize = 2000;

/// Each rule, and the plugin's words for its control at the baseline and the restricted level.
const CONTROLS: [(&str, [&str; 2]); 16] = [
    ("apparmor", ["forbidden AppArmor profile"; 2]),
    (
        "capabilities",
        ["non-default capabilities (", "unrestricted capabilities ("],
    ),
    ("host-namespaces", ["host namespaces ("; 2]),
    (
        "host-path",
        ["hostPath volumes (", "restricted volume types ("],
    ),
    ("host-ports", ["hostPort ("; 2]),
    ("host-probes", ["probe or lifecycle host ("; 2]),
    ("host-process", ["hostProcess ("; 2]),
    (
        "privilege-escalation",
        ["allowPrivilegeEscalation != false ("; 2],
    ),
    ("privileged", ["privileged ("; 2]),
    ("proc-mount", ["procMount ("; 2]),
    ("run-as-non-root", ["runAsNonRoot != true ("; 2]),
    ("run-as-user", ["runAsUser=0 ("; 2]),
    ("seccomp", ["seccompProfile ("; 2]),
    ("selinux", ["seLinuxOptions ("; 2]),
    ("sysctls", ["forbidden sysctls ("; 2]),
    ("volume-types", ["restricted volume types ("; 2]),
];

/// In each level's namespace the plugin warns and the policy denies, so one answer has both.
fn start() -> Server {
    let file = Path::new(ROOT).join("policies/security/pod-security.admit");
    let project = load_rules(&file, release());
    let mut server = Server::start(BuiltinPlugins::On, []).unwrap();
    for level in LEVELS {
        let namespace = yaml(&format!(
            "metadata:
               name: {level}
               labels:
                 policies.example.com/pod-security-{level}: 'true'
                 pod-security.kubernetes.io/warn: {level}
                 pod-security.kubernetes.io/warn-version: v1.34"
        ));
        let client = &server.client;
        client.post("/api/v1/namespaces", &namespace).unwrap();
        let accounts = format!("/api/v1/namespaces/{level}/serviceaccounts");
        let account = yaml("metadata: {name: default}");
        client.post(&accounts, &account).unwrap();
    }
    let objects = project.build(Depth::Emit).objects(&project);
    server.install(&objects).unwrap();
    server
}

struct Judgement {
    rules: Vec<&'static str>,
    difference: Option<String>,
}

/// None for a Pod that is not valid.
fn judge(server: &Server, pod: &Value, level: usize) -> Option<Judgement> {
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", LEVELS[level]);
    let response = server.client.send("POST", &path, pod, None);
    let denial = response.body.err().unwrap_or_default();
    if denial.contains("\" is invalid: ") {
        return None;
    }
    let warning = response.warnings.join("\n");
    let all = CONTROLS.iter().map(|(rule, words)| (*rule, words[level]));
    let theirs = all.clone().filter(|(_, words)| warning.contains(words));
    let ours = all.filter(|(rule, _)| denial.contains(&format!(" {rule}: ")));
    let (rules, words): (Vec<&str>, BTreeSet<&str>) = ours.unzip();
    let agrees = words == theirs.map(|(_, words)| words).collect()
        && denial.is_empty() != warning.contains("would violate PodSecurity");
    let difference = (!agrees).then(|| format!("{pod}\nours: {denial}\ntheirs: {warning}"));
    Some(Judgement { rules, difference })
}

#[test]
#[ignore = "needs kube-apiserver"]
fn each_pod_breaks_the_controls_that_the_plugin_names() {
    let server = start();
    let mut grammar = Grammar::new(include_str!("grammars/pod-security.txt"), 0);
    let mut differences = Vec::new();
    let mut counts: BTreeMap<(usize, &str), usize> = BTreeMap::new();
    let mut valid = 0;
    for _ in 0..scaled(VALID_PODS * 11 / 10) {
        let mut pod = yaml(&grammar.expand("pod", 12));
        pod.set("metadata.name", "example");
        for level in 0..LEVELS.len() {
            let Some(Judgement { rules, difference }) = judge(&server, &pod, level) else {
                break;
            };
            valid += usize::from(level == 0);
            differences.extend(difference);
            let admitted = rules.is_empty().then_some("admitted");
            for outcome in rules.into_iter().chain(admitted) {
                *counts.entry((level, outcome)).or_default() += 1;
            }
        }
    }
    assert_none(&differences, valid);
    println!("{counts:?}");
    assert!(valid >= scaled(VALID_PODS), "only {valid} Pods are valid");
    for outcome in CONTROLS.iter().map(|(rule, _)| *rule).chain(["admitted"]) {
        assert!(counts[&(1, outcome)] >= 20, "{outcome} is too rare");
    }
}
