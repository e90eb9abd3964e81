//! `admitc fmt`.

use crate::support::{Sandbox, read, snapshot};

const UNTIDY: &str = r#"// A file's comment.
const  registries=["registry-one.example.com","registry-two.example.com","registry-three.example.com","registry-four.example.com"]
/// Documented.
policy tidy{match Pod,Deployment on create   when !has(metadata.labels["a"])// why


  for c in containers where c.image.startsWith("docker.io/library/")&&!has(c.securityContext.runAsNonRoot)&&c.name!="the-sidecar-that-is-exempt"{
  // inside
  set c.securityContext={runAsNonRoot:true,allowPrivilegeEscalation:false,capabilities:{drop:["ALL",]},seccompProfile:{type:"RuntimeDefault"}}}
  if 1<2{remove metadata.labels["a"]}else{}
  // last
}
test "t"{given """
   kind:  Pod
""" expect unchanged}"#;

#[test]
fn the_one_style() {
    let formatted = Sandbox::new(&[]).pipe(UNTIDY, "admitc fmt -").passes();
    snapshot("formatted", &format!("{UNTIDY}\n\n-----\n\n{formatted}"));
}

#[test]
fn check_reports_and_changes_nothing_and_formatting_then_satisfies_it() {
    let sandbox = Sandbox::new(&[("rules/a.admit", UNTIDY)]);
    sandbox.run("admitc fmt --check rules").exits(1, "a.admit");
    assert_eq!(read(sandbox.path("rules/a.admit")), UNTIDY);
    sandbox
        .run("admitc fmt rules && admitc fmt --check rules")
        .passes();
}

#[test]
fn a_syntax_error_in_one_file_leaves_every_file_as_it_is() {
    let sandbox = Sandbox::new(&[("a.admit", UNTIDY), ("b.admit", "policy {")]);
    let before = sandbox.contents("");
    sandbox.run("admitc fmt .").exits(1, "b.admit:1");
    assert_eq!(sandbox.contents(""), before);
}

#[test]
fn windows_line_ends_are_kept() {
    let formatted = Sandbox::new(&[])
        .pipe("const a=1\r\nconst b=2\r\n", "admitc fmt -")
        .passes();
    assert_eq!(formatted, "const a = 1\r\nconst b = 2\r\n");
}

#[test]
fn what_is_shipped_is_formatted() {
    for folder in ["policies", "examples", "templates/init"] {
        Sandbox::copy_of(folder).run("admitc fmt --check").passes();
    }
}
