//! The shipped policies and examples.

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

/// The source with one condition flipped, or one statement dropped, for each line that has one.
fn broken_copies(source: &str) -> Vec<(String, String)> {
    let condition =
        regex::Regex::new(r"^(\s*(?:if|for .* where|when|unless|require)) (.+?)( \{| else .*|)$")
            .unwrap();
    let write = regex::Regex::new(r"^\s*(set|default|remove|add|put) .*[^{\[=]$").unwrap();
    let long_write = regex::Regex::new(
        r"(?m)^ +(set|default|add|put) .*[{\[]\n(.*[^\n]\n)+? +[}\]]( (to|into) .*)?$",
    )
    .unwrap();
    let without = |found: regex::Match<'_>| {
        (
            found.as_str().to_owned(),
            source.replacen(found.as_str(), "", 1),
        )
    };
    let lines: Vec<&str> = source.lines().collect();
    let broken = |(index, line): (usize, &&str)| {
        let continues = lines.get(index + 1).is_some_and(|next| {
            ["&&", "||"]
                .iter()
                .any(|operator| next.trim_start().starts_with(operator))
        });
        let is_whole = !continues
            && line.matches(['(', '[']).count() == line.matches([')', ']']).count()
            && !line.trim_start().starts_with("//");
        let changed = if write.is_match(line) {
            String::new()
        } else {
            condition.replace(line, "$1 !($2)$3").into_owned()
        };
        (is_whole && changed != *line).then(|| {
            (
                (*line).to_owned(),
                [&lines[..index], &[&changed], &lines[index + 1..]]
                    .concat()
                    .join("\n"),
            )
        })
    };
    lines
        .iter()
        .enumerate()
        .filter_map(broken)
        .chain(long_write.find_iter(source).map(without))
        .collect()
}

#[test]
fn a_broken_copy_of_each_policy_fails_its_tests() {
    let sandbox = Sandbox::copy_of("policies");
    for path in files_in(&sandbox.path(""), ".admit") {
        let (source, copies) = (read(&path), broken_copies(&read(&path)));
        assert!(
            !copies.is_empty() || !source.contains("\npolicy "),
            "{}",
            path.display()
        );
        for (line, broken) in copies {
            sandbox.write(&path, broken);
            let ran = sandbox.run(&format!("admitc test '{}'", path.display()));
            assert!(
                ran.status == 1 && !ran.err.contains("[E0101]"),
                "{}: {line}\n{}",
                path.display(),
                ran.err
            );
        }
        sandbox.write(&path, source);
    }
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
        .filter_map(|line| {
            line.split_once(key)?
                .1
                .strip_prefix(" admitc")
                .map(|rest| format!("admitc{rest}"))
        })
        .collect()
}

#[test]
fn the_gitops_example_passes_its_workflow_and_its_hooks_change_nothing() {
    let sandbox = Sandbox::copy_of("examples/gitops");
    let (before, steps, hooks) = (
        sandbox.contents(""),
        commands(".github/workflows/policies.yaml", "run:"),
        commands(".pre-commit-config.yaml", "entry:"),
    );
    assert_eq!((steps.len(), hooks.len()), (3, 3));
    for environment in ["staging", "prod"] {
        steps.iter().for_each(|step| {
            drop(
                sandbox
                    .run(&step.replace("${{ matrix.environment }}", environment))
                    .passes(),
            )
        });
    }
    hooks
        .iter()
        .for_each(|hook| drop(sandbox.run(hook).passes()));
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
    sandbox.run("admitc init && admitc test --min-coverage 100 && admitc fmt --check && admitc compile --deny-warnings --env prod").exits(0, "kind: MutatingAdmissionPolicy");
    sandbox.run("admitc init").exits(2, "already exists");
}

#[test]
fn the_median_policy_is_at_most_a_quarter_of_its_yaml() {
    let (sandbox, mut shares) = (Sandbox::copy_of("policies"), Vec::new());
    sandbox.run("admitc compile --out out").passes();
    let sources: String = files_in(&sandbox.path(""), ".admit")
        .iter()
        .map(read)
        .collect();
    for (name, yaml) in sandbox.contents("out") {
        let start = sources
            .find(&format!("\npolicy {} {{", name.trim_end_matches(".yaml")))
            .unwrap();
        let policy = sources[start..]
            .split_inclusive("\n}\n")
            .next()
            .unwrap()
            .trim();
        shares.push(100 * policy.lines().count() / yaml.lines().count());
    }
    shares.sort_unstable();
    println!("each policy's lines, in percent of its YAML's: {shares:?}");
    assert!(shares[shares.len() / 2] <= 25);
}

#[test]
fn the_library_page_lists_every_policy() {
    let (sandbox, page) = (
        Sandbox::copy_of("policies"),
        read(root().join("docs/library.md")),
    );
    sandbox.run("admitc compile --out out").passes();
    for (name, _) in sandbox.contents("out") {
        assert!(
            page.contains(&format!("`{}`", name.trim_end_matches(".yaml"))),
            "{name}"
        );
    }
}
