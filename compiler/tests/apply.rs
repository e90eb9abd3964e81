//! `admitc apply`.

use serde_json::json;

use crate::support::{LABEL, POD, Sandbox, snapshot};

const GUARD: &str =
    "policy guard {\n  match Pod\n  require !spec.hostPID else \"no <host> | PID\"\n}\n";

fn sandbox() -> Sandbox {
    let others = format!(
        "{}---\n{}",
        POD.replace("web}", "root, namespace: ops}")
            .replace("spec: {", "spec: {hostPID: true, "),
        POD.replace("web}", "done, labels: {team: web}}")
    );
    Sandbox::new(&[
        ("rules/label.admit", LABEL),
        ("rules/guard.admit", GUARD),
        ("pod.yaml", POD),
        ("others.yaml", &others),
    ])
}

#[test]
fn each_output_form() {
    let sandbox = sandbox();
    let forms = [
        "--explain",
        "-o yaml",
        "--summary",
        "--summary -o markdown",
        "--summary -o json",
        "--against rules/guard.admit",
        "--against rules/label.admit -o markdown",
    ];
    let mut shown = String::new();
    for flags in forms {
        let ran = sandbox.run(&format!(
            "admitc apply --policy rules pod.yaml others.yaml {flags}"
        ));
        shown += &format!("$ {flags} (exit {})\n{}{}\n", ran.status, ran.out, ran.err);
    }
    snapshot("apply-forms", &shown);
}

#[test]
fn json_has_the_stored_object_and_the_patch() {
    let lines = sandbox()
        .run("cat pod.yaml | admitc apply --policy rules -n web -o json - others.yaml")
        .exits(1, "")
        .json_lines();
    assert_eq!(
        lines[0]["patch"],
        json!([{"op": "add", "path": "/metadata/labels", "value": {"team": "web"}}])
    );
    assert_eq!(
        [
            &lines[0]["namespace"],
            &lines[0]["object"]["spec"]["dnsPolicy"],
            &lines[0]["object"]["spec"]["priority"]
        ],
        [&json!("web"), &json!("ClusterFirst"), &json!(0)]
    );
    let message = "pods \"root\" is forbidden: ValidatingAdmissionPolicy 'guard' with \
                   binding 'guard' denied request: no <host> | PID";
    assert_eq!(
        lines[1],
        json!({
            "kind": "Pod",
            "namespace": "ops",
            "name": "root",
            "file": "others.yaml",
            "line": 1,
            "allowed": false,
            "message": message,
            "warnings": [],
            "violations": [{
                "policy": "guard",
                "rule": null,
                "level": "deny",
                "message": "no <host> | PID",
                "source": "rules/guard.admit:3",
            }],
        })
    );
    assert_eq!(lines[2]["changed"], false);
}

#[test]
fn an_unreadable_document_names_its_line_and_hides_nothing() {
    let ran = sandbox()
        .pipe(
            format!("{POD}---\na: [\n---\n\nkind: Pod\n---\n{POD}"),
            "admitc apply --policy rules -o json",
        )
        .exits(2, "<stdin>:9: the object has no `apiVersion`");
    assert_eq!((ran.json_lines().len(), ran.err.lines().count()), (2, 2));
}

#[test]
fn results_keep_the_order_of_a_long_input_and_a_closed_pipe_is_quiet() {
    let sandbox = sandbox();
    sandbox.write(
        "many.yaml",
        (0..6000)
            .map(|number| format!("---\n{}", POD.replace("web", &format!("p{number}"))))
            .collect::<String>(),
    );
    let lines = sandbox
        .run("admitc apply --policy rules/label.admit --no-builtin-plugins -o json many.yaml")
        .json_lines();
    assert_eq!(lines.len(), 6000);
    for (number, line) in lines.iter().enumerate() {
        assert_eq!(line["name"], format!("p{number}"));
    }
    assert_eq!(
        sandbox
            .run("admitc apply --policy rules many.yaml | head -n 1")
            .err,
        ""
    );
}

#[test]
fn a_secrets_values_are_masked() {
    let rule = "policy p { match Secret default data.copy = data.key \
                require has(data.other) else f\"bad {data.key}\" }";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: hunter2}}";
    for flags in ["", "--against none.admit -o markdown", "-o yaml"] {
        let ran = Sandbox::new(&[("a.admit", rule), ("none.admit", LABEL)])
            .pipe(
                secret,
                &format!("admitc apply --policy a.admit {flags} 2>&1"),
            )
            .exits(1, "bad ");
        assert!(
            !ran.out.contains("hunter2") && !ran.out.contains("aHVudGVyMg"),
            "{}",
            ran.out
        );
    }
}

#[test]
fn what_cannot_be_known_is_said_once_on_standard_error() {
    let sandbox = sandbox();
    sandbox.write(
        "rules/other.admit",
        LABEL.replace("team {", "other {").replace("web", "api"),
    );
    let newer = POD.replace("spec: {", "spec: {teleport: true, ");
    let unknown = "{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}}\n";
    let ran = sandbox
        .pipe(
            [&newer, &newer, unknown, unknown].join("---\n"),
            "admitc apply --policy rules -o json",
        )
        .exits(0, "");
    assert_eq!(
        [
            "has no field `teleport`",
            "there is no schema",
            "picks at random"
        ]
        .map(|note| ran.err.matches(note).count()),
        [1, 1, 1],
        "{}",
        ran.err
    );
    assert_eq!(
        (
            &ran.json_lines()[0]["object"]["spec"]["teleport"],
            &ran.json_lines()[0]["warnings"]
        ),
        (&json!(true), &json!([]))
    );
}

#[test]
fn a_policy_that_the_server_would_refuse_gives_no_results() {
    let sandbox = sandbox();
    sandbox
        .run("admitc compile rules | sed 's/orValue/orElse/' > policy.yaml")
        .passes();
    assert_eq!(
        sandbox
            .run("admitc apply --policy policy.yaml pod.yaml")
            .exits(1, "undeclared reference to 'orElse'")
            .out,
        ""
    );
}

fn policy_object(kind: &str, spec: serde_json::Value) -> serde_json::Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": "p"},
        "spec": spec,
    })
}

fn validating(resources: &str, operation: &str, expression: &str) -> String {
    let rule = json!({
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "operations": [operation],
        "resources": [resources],
    });
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": expression}],
    });
    let policy = policy_object("ValidatingAdmissionPolicy", spec);
    let spec = json!({"policyName": "p", "validationActions": ["Deny"]});
    let binding = policy_object("ValidatingAdmissionPolicyBinding", spec);
    format!("{policy}\n{binding}")
}

#[test]
fn other_operations_and_subresources() {
    let exec = "{apiVersion: v1, kind: PodExecOptions, metadata: {name: web}, command: [sh]}";
    let scale =
        "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: web}, spec: {replicas: 9}}";
    for (policy, object, flags) in [
        (
            validating(
                "pods",
                "DELETE",
                "object != null || oldObject.metadata.name != 'web'",
            ),
            POD,
            "--operation delete",
        ),
        (
            validating("pods/exec", "CONNECT", "object.command != ['sh']"),
            exec,
            "",
        ),
        (
            validating("deployments/scale", "UPDATE", "object.spec.replicas < 5"),
            scale,
            "--subresource deployments/scale",
        ),
        (
            validating("pods", "CREATE", "!request.dryRun"),
            POD,
            "--dry-run",
        ),
    ] {
        Sandbox::new(&[("policy.json", &policy)])
            .pipe(
                object,
                &format!("admitc apply --policy policy.json {flags}"),
            )
            .exits(1, "failed expression");
    }
}

#[test]
fn policies_see_a_secrets_entry_without_a_value_as_null() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, \
        data: {a: null, b: '', c: null}, stringData: {c: ''}}";
    let test = "object.data.a == null && object.data.b == '' && object.data.c == ''";
    Sandbox::new(&[("policy.json", &validating("secrets", "CREATE", test))])
        .pipe(secret, "admitc apply --policy policy.json")
        .passes();
}

const ROLES: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: r}
rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: r}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}
subjects: [{kind: Group, name: readers}]
";

fn ask_the_authorizer(flags: &str) {
    let policy = validating(
        "pods",
        "CREATE",
        "authorizer.group('').resource('secrets').namespace(request.namespace)\
         .check('get').allowed()",
    );
    let sandbox = Sandbox::new(&[("policy.json", &policy), ("roles.yaml", ROLES)]);
    let objects = format!(
        "{POD}---\n{}",
        POD.replace("web}", "web, namespace: other}")
    );
    let ran = sandbox
        .pipe(
            objects,
            &format!(
                "admitc apply --policy policy.json --context roles.yaml --as ada \
                 --as-group readers -o json {flags}"
            ),
        )
        .exits(1, "");
    assert_eq!(
        ran.json_lines()
            .iter()
            .map(|line| line["allowed"] == true)
            .collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn the_authorizer_answers_from_the_context() {
    ask_the_authorizer("");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_authorizer_answers_as_the_servers_does() {
    ask_the_authorizer("--server");
}
