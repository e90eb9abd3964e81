//! Every example in the documentation is run.

use std::path::PathBuf;

use regex::Regex;

use crate::support::{Sandbox, files_in, read, root};

/// The tag and text of each fenced block.
pub(crate) fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
        .collect()
}

fn pages() -> Vec<PathBuf> {
    [
        files_in(&root().join("docs"), ".md"),
        vec![root().join("README.md")],
    ]
    .concat()
}

#[test]
fn each_rule_block_passes_without_warnings() {
    let mut count = 0;
    for page in pages() {
        for (tag, source) in blocks(&read(&page)) {
            let flags = match tag {
                "admit" => "",
                "admit static" => "--kubernetes 1.37 --format static",
                _ => continue,
            };
            let ran = Sandbox::new(&[("example.admit", source)])
                .run(&format!("admitc check --deny-warnings {flags}"));
            assert_eq!(ran.status, 0, "{}\n{}", page.display(), ran.err);
            count += 1;
        }
    }
    assert!(count > 10);
}

#[test]
fn the_tutorial_can_be_followed() {
    follow("docs/tutorial.md");
}

#[test]
fn the_rollout_can_be_followed() {
    follow("docs/rollout.md");
}

/// A block tagged with a file's name is written there. A console block's commands must print what
/// it shows.
fn follow(page: &str) {
    let sandbox = Sandbox::new(&[]);
    for (tag, text) in blocks(&read(root().join(page))) {
        if let Some((_, name)) = tag.split_once(" title=") {
            sandbox.write(name, text);
        }
        if tag != "console" {
            continue;
        }
        for step in text.split("$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap();
            let printed = sandbox.run(&format!("{command} 2>&1")).out;
            let mut rest = printed.as_str();
            for line in shown.lines().filter(|line| line.trim() != "…") {
                rest = rest
                    .split_once(line)
                    .unwrap_or_else(|| panic!("`{command}` did not print `{line}`:\n{printed}"))
                    .1;
            }
        }
    }
}

#[test]
fn each_link_leads_to_a_file() {
    let link = Regex::new(r"\]\(([^):#]+)(#[^)]*)?\)").unwrap();
    for page in pages() {
        for target in link
            .captures_iter(&read(&page))
            .filter(|target| target[1].contains(['.', '/']) && !target[1].contains(' '))
        {
            assert!(
                page.parent().unwrap().join(&target[1]).exists(),
                "{} links to {}",
                page.display(),
                &target[1]
            );
        }
    }
}

#[test]
fn the_command_line_page_has_every_flag_and_each_command_an_example() {
    let sandbox = Sandbox::new(&[]);
    let page = read(root().join("docs/cli.md"));
    let help = sandbox.run("admitc --help").passes();
    let flags = Regex::new("--[a-z-]+").unwrap();
    let commands = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .map_while(|line| line.split_whitespace().next());
    for command in commands.filter(|command| *command != "help") {
        let help = sandbox.run(&format!("admitc {command} --help")).passes();
        assert!(
            help.contains("Example") && page.contains(&format!("admitc {command}")),
            "{command}"
        );
        for flag in flags.find_iter(help.split("Example").next().unwrap()) {
            assert!(page.contains(flag.as_str()), "{command} {}", flag.as_str());
        }
    }
}
