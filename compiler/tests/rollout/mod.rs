//! Levels, exceptions, and what `apply` says of violations.

mod exceptions;
mod levels;
mod reports;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

const HOST: &str = r#"policy host {
  match Pod
  require pid: !spec.hostPID else "shares processes"
  for v in spec.volumes {
    require path: !has(v.hostPath) else f"{v.name} is a host path"
  }
}
"#;

/// It breaks both rules.
const BAD_POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: bad, namespace: ops}\n\
    spec:\n  hostPID: true\n  containers: [{name: app, image: a}]\n  \
    volumes: [{name: proc, hostPath: {path: /proc}}, {name: root, hostPath: {path: /}}]\n";

fn project(settings: &str) -> Sandbox {
    Sandbox::new(&[
        ("admitc.toml", settings),
        ("rules/host.admit", HOST),
        ("bad.yaml", BAD_POD),
    ])
}

/// Those of the first object, each as `LEVEL RULE: MESSAGE`.
fn violations(ran: &Ran) -> Vec<String> {
    let lines = ran.json_lines();
    let Some(all) = lines.first().and_then(|it| it["violations"].as_array()) else {
        panic!("{}", ran.err);
    };
    let shown = |each: &Value| {
        let [level, rule, message] =
            ["level", "rule", "message"].map(|key| each[key].as_str().unwrap_or("-"));
        format!("{level} {rule}: {message}")
    };
    let mut shown: Vec<String> = all.iter().map(shown).collect();
    shown.sort();
    shown
}
