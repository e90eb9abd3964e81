//! What worked with a release still works.
//!
//! Each folder in `released/` is a frozen copy of one release's `policies`, `examples` and
//! `compiler/tests/language`. A later release may emit other YAML and give new warnings, so neither
//! is compared.

use std::path::{Path, PathBuf};

use crate::support::{Sandbox, read, root};

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    folders.retain(|path| path.is_dir());
    folders.sort();
    assert!(!folders.is_empty(), "{}", folder.display());
    folders
}

fn releases() -> Vec<PathBuf> {
    folders_in(&root().join("compiler/tests/released"))
}

/// A copy of the project in which warnings are no errors.
fn copy_of(project: &Path) -> Sandbox {
    println!("{}", project.display());
    let sandbox = Sandbox::copy_of(project);
    let config = sandbox.path("admitc.toml");
    if config.exists() {
        let lenient = read(&config).replace("deny-warnings = true", "deny-warnings = false");
        sandbox.write(config, lenient);
    }
    sandbox
}

#[test]
fn released_projects_check_and_pass_their_tests() {
    for release in releases() {
        let mut projects = vec![release.join("policies"), release.join("language")];
        projects.extend(folders_in(&release.join("examples")));
        for project in projects {
            let sandbox = copy_of(&project);
            let files = sandbox.contents("");
            let rules = files.iter().filter(|(name, _)| name.ends_with(".admit"));
            let tests: usize = rules.map(|(_, text)| text.matches("\ntest ").count()).sum();
            sandbox.run("admitc check").passes();
            // That includes the tests that compare with a stored snapshot.
            sandbox
                .run("admitc test")
                .exits(0, &format!(": {tests} passed, 0 failed"));
        }
    }
}

#[test]
fn released_settings_are_read_and_released_output_is_written_over() {
    const EDIT: &str = "# An edit that the next run must undo.\n";
    for release in releases() {
        let sandbox = copy_of(&release.join("examples/gitops"));
        let config: toml::Table = read(sandbox.path("admitc.toml")).parse().unwrap();
        for (environment, settings) in config["env"].as_table().unwrap() {
            let out = format!("deploy/{environment}");
            let stored = sandbox.contents(&out);
            assert!(!stored.is_empty(), "{out}");
            for (name, text) in stored {
                sandbox.write(format!("{out}/{name}"), text + EDIT);
            }
            let compile = format!(
                "admitc compile policies --env {environment} --out {out} --format kustomize"
            );
            sandbox.run(&compile).passes();
            sandbox.run(&format!("{compile} --check")).passes();

            let files = sandbox.contents(&out).into_iter();
            let written: String = files.map(|(_, text)| text).collect();
            assert!(!written.contains(EDIT), "{written}");
            for setting in [
                &config["name-prefix"],
                &config["skip-namespaces"][0],
                &settings["constants"]["registry"],
            ] {
                let setting = setting.as_str().unwrap();
                assert!(written.contains(setting), "no {setting} in {written}");
            }
        }
    }
}
