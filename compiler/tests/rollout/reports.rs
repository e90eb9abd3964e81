//! `apply` and failed tests tell every violation, in the terms of the source.

use serde_json::json;

use super::{BAD_POD, project, violations};
use crate::support::{POD, Sandbox, read, root, snapshot};

const OWNER: &str = r#"policy owner {
  match Pod
  unless request.userInfo.extra["scopes"].exists(scope, scope == "admin")
  require has(metadata.labels["owner"]) else "needs an owner"
  audit "user" = request.userInfo.username
}
"#;

fn with_two_policies() -> Sandbox {
    let sandbox = project("");
    sandbox.write("rules/owner.admit", OWNER);
    sandbox
}

#[test]
fn a_summary_and_a_comparison_count_each_policy_that_denies() {
    let sandbox = with_two_policies();
    let mut transcript = String::new();
    for flags in [
        "--summary",
        "--summary --level host=audit -o markdown",
        "--against rules/host.admit",
        "--against rules/host.admit -o markdown",
    ] {
        let ran = sandbox.run(&format!("admitc apply --policy rules bad.yaml {flags}"));
        transcript += &format!("$ {flags} (exit {})\n{}\n", ran.status, ran.out);
    }
    snapshot("apply-violations", &transcript);
}

#[test]
fn a_review_and_flags_complete_the_request() {
    let sandbox = with_two_policies();
    let apply = "admitc apply --policy rules -o json";
    let ran = sandbox.pipe(POD, &format!("{apply} --as ada"));
    assert_eq!(violations(&ran), ["deny -: needs an owner"]);
    let audited = json!({"owner/user": "ada"});
    assert_eq!(ran.json_lines()[0]["auditAnnotations"], audited);
    sandbox
        .pipe(POD, &format!("{apply} --as-extra scopes=admin"))
        .passes();

    let review = |scope: &str| {
        let object = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"},
            "spec": {"containers": [{"name": "a", "image": "a"}]},
        });
        let user = json!({"username": "bob", "extra": {"scopes": [scope]}});
        let request =
            json!({"operation": "CREATE", "namespace": "shop", "userInfo": user, "object": object});
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    };
    let ran = sandbox
        .pipe(review("admin").to_string(), apply)
        .exits(0, "");
    assert_eq!(ran.json_lines()[0]["namespace"], "shop");
    let other = review("view").to_string();
    sandbox.pipe(other, apply).exits(1, "needs an owner");
}

#[test]
fn explanations_name_the_line_and_the_values() {
    let labels = "policy labels {\n  match Pod\n  \
                  set metadata.labels[\"a\"] = namespace.metadata.labels[\"cost-centre\"]\n  \
                  if spec.hostPID { default metadata.labels[\"b\"] = \"c\" }\n}\n";
    let sandbox = project("");
    sandbox.write("rules/labels.admit", labels);
    let handwritten = read(root().join("compiler/benches/handwritten.yaml"));
    sandbox.write("rules/handwritten.yaml", handwritten);
    let ran = sandbox.pipe(
        format!("{POD}---\n{BAD_POD}"),
        "admitc apply --policy rules --explain",
    );
    let skipped = "labels.admit:3 skipped: namespace.metadata.labels[\"cost-centre\"] is absent";
    assert!(ran.out.contains(skipped), "{}", ran.out);
    snapshot("apply-explain", &ran.out);

    let test = "test \"t\" { given Pod {} expect has(metadata.labels[\"a\"]) }";
    sandbox.write("rules/labels.admit", format!("{labels}{test}"));
    sandbox.run("admitc test rules").exits(1, skipped);
}

#[test]
fn an_explanation_shows_no_value_of_a_secret() {
    let rule = "policy short { match Secret \
                for key, value in data { require size(value) > 40 else f\"{value} is short\" } }";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter22}}";
    let ran = Sandbox::new(&[("a.admit", rule)])
        .pipe(secret, "admitc apply --policy a.admit --explain")
        .exits(1, "a.admit:1 violated");
    for value in ["hunter22", "aHVudGVyMjI"] {
        assert!(!ran.out.contains(value) && !ran.err.contains(value));
    }
}
