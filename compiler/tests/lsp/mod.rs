//! The language server, driven through the protocol.

mod editor;
mod protocol;
mod sharing;

use serde_json::{Value as Json, json};

use self::editor::{Editor, position};
use crate::docs::blocks;
use crate::support::{POD, Sandbox, files_in, read, root};

fn range_of(text: &str, part: &str) -> Json {
    let start = text.find(part).unwrap();
    json!({"start": position(text, start), "end": position(text, start + part.len())})
}

fn in_policy(body: &str) -> String {
    format!("policy example {{\n  match Pod\n  {body}\n}}\n")
}

fn codes(diagnostics: &[Json]) -> Vec<&str> {
    diagnostics
        .iter()
        .map(|found| found["code"].as_str().unwrap())
        .collect()
}

#[test]
fn diagnostics_follow_each_edit_and_go_on_after_a_syntax_error() {
    let mut editor = Editor::empty();
    let text = "policy a { match Pod set = }\npolicy b { match Pod set spec.nope = 1 }\n";
    assert_eq!(codes(&editor.open("a.admit", text)), ["E0101", "E0203"]);
    assert_eq!(
        codes(&editor.change("a.admit", &in_policy("set spec.hostname = 1"))),
        ["E0204"]
    );
    assert!(
        editor
            .change("a.admit", &in_policy("set spec.hostname = \"a\""))
            .is_empty()
    );
}

#[test]
fn the_format_in_the_settings_decides_what_a_policy_may_do() {
    let guard = "policy a { match ValidatingAdmissionPolicy set spec.failurePolicy = \"Fail\" }\n";
    assert_eq!(codes(&Editor::empty().open("a.admit", guard)), ["E0301"]);

    let settings = "kubernetes = \"1.37\"\nformat = \"static\"\n";
    let mut editor = Editor::new(Sandbox::new(&[("admitc.toml", settings)]));
    assert!(editor.open("a.admit", guard).is_empty());
    let with_params = in_policy("params ConfigMap \"a/b\" optional set spec.hostname = \"a\"");
    assert_eq!(codes(&editor.change("a.admit", &with_params)), ["E0308"]);
}

#[test]
fn a_failing_test_shows_when_the_file_is_opened() {
    let text =
        in_policy("set spec.hostname = \"a\"") + "test \"t\" { given Pod {} expect unchanged }";
    let found = Editor::empty().open("a.admit", &text);
    assert_eq!(
        (found.len(), &found[0]["range"]["start"]["line"]),
        (1, &json!(4))
    );
}

#[test]
fn a_quick_fix_replaces_the_misspelt_word_after_text_that_is_not_ascii() {
    let mut editor = Editor::empty();
    for (body, wrong, right) in [
        (
            "set metadata.annotations[\"a\"] = \"é😀\" set spec.hostnam = \"a\"",
            "hostnam",
            "hostname",
        ),
        ("set spec.restartPolicy = \"Nevr\"", "Nevr", "Never"),
        (
            "match Deploymnt set metadata.labels[\"a\"] = \"b\"",
            "Deploymnt",
            "Deployment",
        ),
        ("set spec.hostname = metdata.name", "metdata", "metadata"),
    ] {
        let text = in_policy(body);
        let found = editor.open("a.admit", &text);
        assert_eq!(
            editor.quick_fix(&found[0]),
            json!([{"range": range_of(&text, wrong), "newText": right}]),
            "{body}"
        );
    }
}

#[test]
fn a_quick_fix_mends_a_keyword_and_goes_with_its_diagnostic() {
    let mut editor = Editor::empty();
    let text = in_policy("remvoe spec.hostname");
    let found = editor.open("a.admit", &text);
    assert_eq!(
        editor.quick_fix(&found[0]),
        json!([{"range": range_of(&text, "remvoe"), "newText": "remove"}])
    );
    editor.change("a.admit", &in_policy("remove spec.hostname"));
    assert_eq!(editor.quick_fix(&found[0]), Json::Null);
}

#[test]
fn completion_knows_what_can_stand_in_a_half_typed_line() {
    let mut editor = Editor::empty();
    for (body, wanted, unwanted) in [
        (
            "set spec.securityContext.¦",
            &["seccompProfile", "runAsUser"][..],
            "privileged",
        ),
        ("set spec.secu¦", &["securityContext"], "metadata"),
        (
            "for c in containers { set c.securityContext.¦ }",
            &["privileged"],
            "fsGroup",
        ),
        ("for c in containers {\n if c.¦\n }", &["image"], "hostname"),
        ("when containers.exists(c, c.¦", &["image"], "hostname"),
        ("when metadata.name.¦", &["startsWith"], "name"),
        (
            "when image(containers[0].image).¦",
            &["registry", "tag"],
            "name",
        ),
        (
            "set spec.restartPolicy = \"¦\"",
            &["Always", "Never"],
            "spec",
        ),
        ("set spec.restartPolicy = \"Ne¦", &["Never"], "spec"),
        ("set spec.restartPolicy = ¦", &["\"Never\"", "spec"], "set"),
        ("when spec.dnsPolicy == \"¦\"", &["ClusterFirst"], "Never"),
        (
            "add { key: \"a\", ¦ } to spec.tolerations",
            &["effect", "operator"],
            "image",
        ),
        (
            "add { effect: \"¦\" } to spec.tolerations",
            &["NoSchedule"],
            "effect",
        ),
        (
            "set spec.securityContext = { seccompProfile: { ¦",
            &["type"],
            "runAsUser",
        ),
        (
            "let mine = \"a\"\n set spec.hostname = m¦",
            &["mine", "metadata", "containers"],
            "require",
        ),
        (
            "set spec.hostname = f\"é😀{metadata.¦}\"",
            &["name"],
            "image",
        ),
        ("¦", &["set", "when", "require"], "expect"),
        ("match Dep¦", &["Deployment", "workloads"], "spec"),
        ("match Pod/¦", &["status", "binding"], "Deployment"),
        ("// spec.¦", &[], "hostname"),
    ] {
        editor.offers(&in_policy(body), wanted, unwanted);
    }
    editor.offers("¦", &["policy", "test", "const"], "set");
    editor.offers(
        "policy a {\n  match Deployment\n  set spec.¦",
        &["replicas"],
        "containers",
    );
    editor.offers(
        "test \"t\" {\n  given Deployment { spec: { ¦ } }\n}",
        &["replicas"],
        "containers",
    );
    editor.offers(
        "test \"t\" {\n  given Service {}\n  expect spec.¦\n}",
        &["ports"],
        "containers",
    );
    editor.offers("test \"t\" {\n  ¦\n}", &["given", "expect"], "set");
}

#[test]
fn completion_knows_custom_resources() {
    let mut editor = Editor::new(Sandbox::copy_of("policies/operators"));
    editor.offers(
        "schema \"schemas\"\npolicy a { match Auto¦ }",
        &["AutoscalingRunnerSet"],
        "spec",
    );
    editor.offers(
        "schema \"schemas\"\npolicy a { match AutoscalingRunnerSet set spec.¦ }",
        &["listenerTemplate"],
        "x",
    );
}

#[test]
fn completion_answers_across_the_shipped_policies() {
    complete_at_every(53);
}

#[test]
#[ignore = "takes minutes"]
fn completion_answers_at_every_position_of_every_shipped_policy() {
    complete_at_every(1);
}

fn complete_at_every(stride: usize) {
    std::thread::scope(|scope| {
        for half in [0, 1] {
            scope.spawn(move || complete_in_half_the_files(half, stride));
        }
    });
}

fn complete_in_half_the_files(half: usize, stride: usize) {
    let mut editor = Editor::new(Sandbox::copy_of("policies"));
    let folder = editor.sandbox.path("");
    let mut offered = 0;
    for path in files_in(&folder, ".admit").iter().skip(half).step_by(2) {
        let text = read(path);
        let name = path.strip_prefix(&folder).unwrap().to_str().unwrap();
        assert_eq!(editor.open(name, &text), [Json::Null; 0]);
        let offsets = (0..=text.len()).step_by(stride);
        for offset in offsets.filter(|offset| text.is_char_boundary(*offset)) {
            let params = json!({"position": position(&text, offset)});
            let items = editor.about(name, "completion", params);
            offered += usize::from(!items.as_array().unwrap().is_empty());
        }
    }
    assert!(offered > 3000 / stride, "{offered}");
}

#[test]
fn hover_gives_a_fields_type_description_and_default_and_a_policys_cel() {
    let mut editor = Editor::empty();
    let field = editor.hover(&in_policy("set spec.dns¦Policy = \"Default\""));
    for part in [
        "dnsPolicy: a string",
        "DNS policy",
        "default is `\"ClusterFirst\"`",
    ] {
        assert!(field.contains(part), "{field}");
    }
    assert!(
        editor
            .hover(&in_policy(
                "add { ef¦fect: \"NoSchedule\" } to spec.tolerations"
            ))
            .contains("`\"NoExecute\"`")
    );
    assert!(
        editor
            .hover(&in_policy("for c in containers { set ¦c.image = \"a\" }"))
            .contains("Container")
    );
    let policy = editor.hover("policy ex¦ample { match Pod set spec.hostname = \"a\" }");
    assert!(
        policy.contains("JSONPatch{op: \"add\", path: \"/spec/hostname\", value: \"a\"}"),
        "{policy}"
    );
}

#[test]
fn definitions_are_found_in_the_file_and_across_imports() {
    let helpers = "// é😀\nconst team = \"a\"\nfn twice(s) = s + s\n";
    let mut editor = Editor::new(Sandbox::new(&[("my lib/helpers.admit", helpers)]));
    for (body, name) in [
        ("set spec.hostname = te¦am", "team"),
        ("set spec.hostname = tw¦ice(\"a\")", "twice"),
    ] {
        let wanted =
            json!({"uri": editor.uri("my lib/helpers.admit"), "range": range_of(helpers, name)});
        let text = format!("import \"my lib/helpers.admit\"\n{}", in_policy(body));
        assert_eq!(editor.at_mark("definition", &text), wanted);
    }
    for body in [
        "let own = \"a\" set spec.hostname = o¦wn",
        "for own in containers { set o¦wn.image = \"a\" }",
        "when containers.all(own, o¦wn.name == \"a\") remove spec.hostname",
    ] {
        assert_eq!(
            editor.at_mark("definition", &in_policy(body))["range"],
            range_of(&in_policy(body), "own"),
            "{body}"
        );
    }
    assert_eq!(
        editor.at_mark("definition", "import \"my l¦ib/helpers.admit\"")["uri"],
        editor.uri("my lib/helpers.admit")
    );
}

#[test]
fn unsaved_and_changed_imports_are_seen() {
    let mut editor = Editor::new(Sandbox::new(&[("lib.admit", "const team = \"a\"")]));
    let text = format!(
        "import \"lib.admit\"\n{}",
        in_policy("set spec.hostname = team")
    );
    assert!(editor.open("a.admit", &text).is_empty());
    editor.open("lib.admit", "const team = 1");
    assert_eq!(codes(&editor.diagnostics("a.admit")), ["E0204"]);
    editor.tell(
        "textDocument/didClose",
        json!({"textDocument": {"uri": editor.uri("lib.admit")}}),
    );
    assert!(editor.diagnostics("a.admit").is_empty());
    editor.sandbox.write("lib.admit", "const other = 1");
    editor.tell("workspace/didChangeWatchedFiles", json!({"changes": []}));
    assert_eq!(codes(&editor.diagnostics("a.admit")), ["E0201"]);
}

#[test]
fn a_path_leads_to_the_file_that_it_resolved_to_and_not_to_one_of_a_like_name() {
    let mut editor = Editor::new(Sandbox::new(&[
        ("my-lib.admit", "const a = 1"),
        ("lib.admit", "import \"deep/broken.admit\""),
        ("deep/broken.admit", "const = 1"),
        ("crd.yaml", ""),
    ]));
    for (marked, file) in [
        ("import \"my-lib.admit\" import \"l¦ib.admit\"", "lib.admit"),
        ("import \"deep/../my¦-lib.admit\"", "my-lib.admit"),
        ("schema \"cr¦d.yaml\"", "crd.yaml"),
    ] {
        assert_eq!(
            editor.at_mark("definition", marked)["uri"],
            editor.uri(file)
        );
    }
    let text = "import \"my-lib.admit\"\nimport \"lib.admit\"\n";
    let found = editor.open("a.admit", text);
    assert_eq!(codes(&found), ["E0101"]);
    assert_eq!(found[0]["range"], range_of(text, "\"lib.admit\""));
    assert_eq!(
        found[0]["relatedInformation"][0]["location"]["uri"],
        editor.uri("deep/broken.admit")
    );
}

#[test]
fn an_edit_checks_again_just_the_files_that_depend_on_it() {
    let mut editor = Editor::new(Sandbox::new(&[("pod.yaml", POD)]));
    editor.open("a.admit", "// This has nothing to import.");
    let test = "test \"t\" { given \"pod.yaml\" expect spec.hostname == metadata.name }";
    let text = in_policy("set spec.hostname = \"web\"") + test;
    assert!(editor.open("b.admit", &text).is_empty());
    assert_eq!(
        codes(&editor.open("c.admit", "import \"new.admit\"")),
        ["E0102"]
    );

    editor.open("new.admit", "");
    let next = editor.receive()["params"].take();
    assert_eq!(
        next,
        json!({"uri": editor.uri("c.admit"), "diagnostics": []})
    );
    editor.open("pod.yaml", &POD.replace("web", "other"));
    assert_eq!(codes(&editor.diagnostics("b.admit")), ["E0401"]);
}

#[test]
fn symbols_and_formatting() {
    let mut editor = Editor::empty();
    let text = "const  a=\"é😀\" fn b(x)=x policy c{match Pod remove spec.hostname}";
    editor.open("a.admit", text);
    let symbols = editor.about("a.admit", "documentSymbol", json!({}));
    assert_eq!(
        symbols
            .as_array()
            .unwrap()
            .iter()
            .map(|symbol| &symbol["name"])
            .collect::<Vec<_>>(),
        ["a", "b", "c"]
    );
    assert_eq!(symbols[1]["range"], range_of(text, "fn b(x)=x"));
    let formatted = editor.sandbox.pipe(text, "admitc fmt -").passes();
    let edits = editor.about(
        "a.admit",
        "formatting",
        json!({"options": {"tabSize": 2, "insertSpaces": true}}),
    );
    assert_eq!(
        edits,
        json!([{"range": range_of(text, text), "newText": formatted}])
    );
}

#[test]
fn odd_requests_are_answered_and_the_server_ends_cleanly() {
    let mut editor = Editor::empty();
    assert_eq!(
        editor.reply("textDocument/rename", json!({}))["error"]["code"],
        -32601
    );
    assert_eq!(
        editor.about(
            "never-opened.admit",
            "hover",
            json!({"position": position("", 0)})
        ),
        Json::Null
    );
    assert_eq!(
        editor.reply("textDocument/hover", json!({}))["error"]["code"],
        -32602
    );
    editor.tell("textDocument/didOpen", json!({}));
    assert_eq!(editor.receive()["method"], "window/logMessage");
    editor.open("a.admit", "policy 😀");
    for method in ["hover", "definition", "completion"] {
        for (line, character) in [(0, 8), (0, 99), (99, 0)] {
            editor.about(
                "a.admit",
                method,
                json!({"position": {"line": line, "character": character}}),
            );
        }
    }
    editor.ask("shutdown", Json::Null);
    editor.tell("exit", Json::Null);
    assert!(editor.server.wait().unwrap().success());
}

#[test]
#[ignore = "needs Neovim"]
fn neovim_shows_a_diagnostic_with_the_documented_settings() {
    let page = read(root().join("docs/editors.md"));
    let (_, settings) = blocks(&page)
        .into_iter()
        .find(|(tag, _)| *tag == "lua")
        .unwrap();
    let script = "vim.cmd.edit('a.admit')
        vim.wait(30000, function() return #vim.diagnostic.get(0) > 0 end)
        local found = vim.diagnostic.get(0)[1]
        io.stdout:write(found.lnum, ':', found.col, ' ', found.code)";
    let text = in_policy("set spec.hostname = \"é😀\" + spec.nope");
    let sandbox = Sandbox::new(&[
        ("a.admit", &text),
        ("init.lua", settings),
        ("script.lua", script),
    ]);
    let printed = sandbox
        .run("XDG_STATE_HOME=. nvim --headless -i NONE -u init.lua -l script.lua")
        .passes();
    assert_eq!(
        printed,
        format!(
            "2:{} E0203",
            text.lines().nth(2).unwrap().find("nope").unwrap()
        )
    );
}

#[test]
fn the_settings_releases_and_gates_decide_the_diagnostics() {
    let text = in_policy("default spec.hostnameOverride = \"a\"");
    let open =
        |settings| Editor::new(Sandbox::new(&[("admitc.toml", settings)])).open("a.admit", &text);
    let found = open("kubernetes = [\"1.34\", \"1.36\"]");
    assert_eq!(codes(&found), ["W0319"]);
    let message = found[0]["message"].as_str().unwrap();
    assert!(
        message.contains("found on Kubernetes 1.34 only"),
        "{message}"
    );
    assert!(open("kubernetes = \"1.34\"\nfeature-gates = { HostnameOverride = true }").is_empty());
}
