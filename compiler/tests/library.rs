//! The shipped policies and examples.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use crate::support::{Sandbox, files_in, read, root, snapshot};

#[test]
fn the_policies_pass_together_at_full_coverage() {
    let sandbox = Sandbox::copy_of("policies");
    sandbox.run("admitc check --deny-warnings").passes();
    sandbox.run("admitc test --min-coverage 100").passes();
    sandbox.run("admitc compile --out out").passes();
    for (name, text) in sandbox.contents("out") {
        snapshot(
            &format!("emitted-{}", name.trim_end_matches(".yaml")),
            &text,
        );
    }
}

/// A rule file with one fault planted.
struct Mutant {
    /// The text that was changed.
    original: String,
    source: String,
}

/// Whether the line at `index` holds all of its statement or condition.
fn is_whole(lines: &[&str], index: usize) -> bool {
    let line = lines[index];
    let continues = lines
        .get(index + 1)
        .is_some_and(|next| next.trim_start().starts_with(['&', '|']));
    !continues && line.matches(['(', '[']).count() == line.matches([')', ']']).count()
}

/// Deleting the write could leave a policy that does nothing, which does not compile.
fn switched_off(write: &str) -> String {
    format!("if false {{\n{write}\n}}")
}

/// A mutant for each condition, which is negated, and for each write, which is switched off.
fn mutants(source: &str) -> Vec<Mutant> {
    let condition = Regex::new(
        r"^(\s*(?:if|for .* where|when|unless|require(?: [\w-]+:)?)) (.+?)( \{| else .*|)$",
    )
    .unwrap();
    let write = Regex::new(r"^\s*(set|default|remove|add|put|merge) .*[^{\[=]$").unwrap();
    // It ends at the first closing bracket that is as far indented as its first line.
    let long_write = Regex::new(r"^( +)(set|default|add|put) .*[{\[]$").unwrap();
    let lines: Vec<&str> = source.lines().collect();
    let mut mutants = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let (last, changed) = if let Some(found) = long_write.captures(line) {
            let closes = |line: &&str| {
                let rest = line.strip_prefix(&found[1]);
                rest.is_some_and(|rest| rest.starts_with(['}', ']']))
            };
            let last = index + lines[index..].iter().position(closes).unwrap();
            (last, switched_off(&lines[index..=last].join("\n")))
        } else if !is_whole(&lines, index) {
            continue;
        } else if write.is_match(line) {
            (index, switched_off(line))
        } else if condition.is_match(line) {
            (index, condition.replace(line, "$1 !($2)$3").into_owned())
        } else {
            continue;
        };
        let changed = [&lines[..index], &[&changed], &lines[last + 1..]].concat();
        mutants.push(Mutant {
            original: line.trim().to_owned(),
            source: changed.join("\n"),
        });
    }
    mutants
}

/// The codes of the errors that testing the file gives.
fn errors(sandbox: &Sandbox, path: &Path) -> BTreeSet<String> {
    let ran = sandbox.run(&format!("admitc test -o json '{}'", path.display()));
    let findings = ran.json_lines().into_iter();
    findings
        .filter(|finding| finding["severity"] == "error")
        .map(|finding| finding["code"].as_str().unwrap().to_owned())
        .collect()
}

/// Only a failed test counts. A mutant that does not compile says nothing about the tests.
#[test]
fn a_broken_copy_of_each_policy_fails_its_tests() {
    let sandbox = Sandbox::copy_of("policies");
    let test_failed = BTreeSet::from(["E0401".to_owned()]);
    let mut uncaught = Vec::new();
    for path in files_in(&sandbox.path(""), ".admit") {
        let source = read(&path);
        let mutants = mutants(&source);
        let name = path.file_name().unwrap().display();
        assert!(
            !mutants.is_empty() || !source.contains("\npolicy "),
            "{name}"
        );
        for mutant in mutants {
            sandbox.write(&path, mutant.source);
            let errors = errors(&sandbox, &path);
            if errors != test_failed {
                uncaught.push(format!("{name}: `{}` gives {errors:?}", mutant.original));
            }
        }
        sandbox.write(&path, source);
    }
    assert!(uncaught.is_empty(), "{}", uncaught.join("\n"));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_gives_each_tests_offline_result() {
    let ran = Sandbox::copy_of("policies")
        .run("admitc test --server --kubernetes 1.34")
        .exits(0, "0 failed");
    assert!(!ran.err.contains("not run on the server"), "{}", ran.err);
    Sandbox::copy_of("examples/handwritten")
        .run("admitc test --server")
        .passes();
}

/// The `admitc` commands in a workflow or hook file.
fn commands(file: &str, key: &str) -> Vec<String> {
    let text = read(root().join("examples/gitops").join(file));
    text.lines()
        .filter_map(|line| line.split_once(key))
        .map(|(_, command)| command.trim().to_owned())
        .filter(|command| command.starts_with("admitc"))
        .collect()
}

#[test]
fn the_gitops_example_passes_its_workflow_and_its_hooks_change_nothing() {
    let sandbox = Sandbox::copy_of("examples/gitops");
    let before = sandbox.contents("");
    let steps = commands(".github/workflows/policies.yaml", "run:");
    let hooks = commands(".pre-commit-config.yaml", "entry:");
    assert_eq!((steps.len(), hooks.len()), (3, 3));
    for environment in ["staging", "prod"] {
        for step in &steps {
            let step = step.replace("${{ matrix.environment }}", environment);
            sandbox.run(&step).passes();
        }
    }
    for hook in &hooks {
        sandbox.run(hook).passes();
    }
    assert_eq!(sandbox.contents(""), before);
}

#[test]
fn the_hand_written_example_passes() {
    Sandbox::copy_of("examples/handwritten")
        .run("admitc check --deny-warnings && admitc test")
        .exits(0, "2 passed");
}

#[test]
fn a_new_project_passes_and_is_not_overwritten() {
    let sandbox = Sandbox::new(&[]);
    sandbox
        .run("admitc init && admitc test --min-coverage 100 && admitc fmt --check")
        .passes();
    sandbox
        .run("admitc compile --deny-warnings --env prod")
        .exits(0, "kind: MutatingAdmissionPolicy");
    sandbox.run("admitc init").exits(2, "already exists");
}

#[test]
fn the_library_page_lists_every_policy() {
    let sandbox = Sandbox::copy_of("policies");
    let page = read(root().join("docs/library.md"));
    sandbox.run("admitc compile --out out").passes();
    for (name, _) in sandbox.contents("out") {
        assert!(
            page.contains(&format!("`{}`", name.trim_end_matches(".yaml"))),
            "{name}"
        );
    }
}
