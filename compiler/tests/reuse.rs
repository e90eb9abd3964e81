//! What blocks, `load`, `use` and `workload` do across files, and what they refuse.

use crate::support::{POD, Sandbox};

const MERGES: &str = "policy a { match Pod merge load(\"parts/dns.yaml\") into spec }";
const DNS: &str = "dnsConfig:\n  options:\n    - name: ndots\n      value: \"2\"\n";

#[test]
fn a_loaded_file_gives_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new(&[("a.admit", MERGES), ("parts/dns.yaml", DNS)]);
    let clean = sandbox.run("admitc compile a.admit").passes();
    let units = format!("\u{feff}{DNS}").encode_utf16().collect::<Vec<_>>();
    for saved in [
        format!("\u{feff}{DNS}").into_bytes(),
        DNS.replace('\n', "\r\n").into_bytes(),
        format!("# A comment\n---\n{DNS}hostname: null").into_bytes(),
        units.iter().flat_map(|unit| unit.to_le_bytes()).collect(),
        br#"{"dnsConfig": {"options": [{"name": "ndots", "value": "2"}]}}"#.to_vec(),
    ] {
        sandbox.write("parts/dns.yaml", saved);
        assert_eq!(sandbox.run("admitc compile a.admit").passes(), clean);
    }
}

#[test]
fn a_mistake_in_a_loaded_file_is_shown_there() {
    let sandbox = Sandbox::new(&[("a.admit", MERGES)]);
    for (text, place) in [
        (DNS.replace("value", "valeu"), "parts/dns.yaml:4"),
        (DNS.replace("\"2\"", "2"), "parts/dns.yaml:4"),
        (format!("{DNS}---\n{DNS}"), "several"),
        (format!("{DNS}\tbroken: ["), "parts/dns.yaml:5"),
    ] {
        sandbox.write("parts/dns.yaml", text);
        sandbox.run("admitc check a.admit").exits(1, place);
    }
}

#[test]
fn load_stays_inside_the_project() {
    let sandbox = Sandbox::new(&[
        ("outside.yaml", DNS),
        ("project/admitc.toml", ""),
        ("project/dns.yaml", DNS),
    ]);
    sandbox
        .run("ln -s ../outside.yaml project/link.yaml")
        .passes();
    let absolute = sandbox.path("outside.yaml").display().to_string();
    for (path, status) in [
        ("../dns.yaml", 0),
        ("../../outside.yaml", 1),
        ("../link.yaml", 1),
        (&absolute, 1),
    ] {
        let rule = MERGES.replace("parts/dns.yaml", path);
        sandbox.write("project/rules/a.admit", rule);
        let saying = if status == 0 { "" } else { "outside" };
        let ran = sandbox.run("admitc check project/rules");
        ran.exits(status, saying);
    }
}

#[test]
fn an_imported_block_keeps_its_own_files_names() {
    let shared = "const team = \"shared\"\n\
                  block label(key) { default metadata.labels[key] = team }";
    let rule = "import \"shared.admit\"\n\
                policy a { match Pod let team = \"own\" include label(team) }";
    Sandbox::new(&[("shared.admit", shared), ("a.admit", rule)])
        .pipe(POD, "admitc apply --policy a.admit")
        .exits(0, "own: shared");
}

#[test]
fn what_cannot_be_done_is_refused() {
    let host = "policy a { match Pod require !spec.hostPID else \"no\"";
    for (source, message) in [
        ("block b() { include b() } HOST include b() }", "E0104"),
        ("block b(x) {} HOST include b() }", "it takes 1"),
        ("HOST include nope() }", "there is no block"),
        (
            "block b() { when true } HOST if true { include b() } }",
            "clause",
        ),
        ("HOST merge 1 into spec.hostname }", "nothing to merge"),
        ("HOST audit \"a/b\" = \"c\" }", "not a valid key"),
        (
            "HOST require size(load(metadata.name)) > 0 else \"a\" }",
            "load",
        ),
        (
            "HOST require metadata.finalizers.sort() == [] else \"a\" }",
            "1.35",
        ),
        ("use \"empty.admit\" HOST }", "E0109"),
    ] {
        let files = [
            ("a.admit", &*source.replace("HOST", host)),
            ("empty.admit", ""),
        ];
        let ran = Sandbox::new(&files).run("admitc check a.admit --kubernetes 1.34");
        ran.exits(1, message);
    }
}

#[test]
fn the_new_words_are_still_names() {
    let source = r#"const block = "a" const load = "b" fn include(merge) = merge + block
        const allowed = true
        policy except {
          match Pod
          let audit = include(load) let keep = audit let authorizer = keep
          for report in [authorizer] { set metadata.labels["workload"] = report }
        }
        test "t" { given Pod {} expect allowed expect metadata.labels["workload"] == "ba" }"#;
    Sandbox::new(&[("a.admit", source)])
        .run("admitc test && admitc fmt && admitc test")
        .exits(0, "1 passed");
}
