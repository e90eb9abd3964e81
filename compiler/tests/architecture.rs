//! Imports point one way. What keeps the core away from the outside world is `clippy.toml`.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use crate::support::{files_in, read, root};

/// Every module may use these.
const BASE: [&str; 3] = ["object", "diagnostic", "kubernetes"];

/// Each module, and what else it may use.
const LAYERS: [(&str, &[&str]); 20] = [
    ("object", &[]),
    ("diagnostic", &[]),
    ("kubernetes", &[]),
    ("cel", &[]),
    ("admission", &["cel"]),
    ("syntax", &["cel"]),
    ("format", &["syntax"]),
    ("ir", &["cel"]),
    ("check", &["syntax", "ir", "cel", "admission"]),
    ("lint", &["check", "ir", "admission"]),
    ("lower", &["lint", "ir", "cel"]),
    ("codegen", &["lower", "ir", "cel"]),
    ("emit", &["codegen", "lower", "ir"]),
    (
        "verify",
        &[
            "codegen",
            "lower",
            "check",
            "ir",
            "syntax",
            "admission",
            "cel",
        ],
    ),
    (
        "project",
        &[
            "verify",
            "emit",
            "codegen",
            "lower",
            "lint",
            "check",
            "ir",
            "syntax",
            "admission",
        ],
    ),
    (
        "ide",
        &[
            "project", "codegen", "lower", "check", "ir", "syntax", "cel",
        ],
    ),
    (
        "import",
        &["project", "format", "syntax", "admission", "cel"],
    ),
    ("server", &["verify", "admission"]),
    ("lsp", &["ide", "project", "format"]),
    (
        "cli",
        &[
            "lsp",
            "server",
            "import",
            "project",
            "verify",
            "emit",
            "format",
            "admission",
        ],
    ),
];

fn position(module: &str) -> usize {
    LAYERS.iter().position(|(name, _)| *name == module).unwrap()
}

/// The modules that a file names after `crate::`.
fn used_by(path: &Path) -> BTreeSet<String> {
    let text = read(path);
    // With `crate::{…}`, or a `super` too many, a use would go unseen.
    let depth = path
        .strip_prefix(root().join("compiler/src"))
        .unwrap()
        .iter()
        .count();
    let levels = depth - usize::from(path.ends_with("mod.rs"));
    let to_crate = "super::".repeat(levels.max(2));
    assert!(
        !text.contains("crate::{") && !text.contains(&to_crate),
        "{} hides a use",
        path.display()
    );
    let uses = Regex::new(r"crate::(\w+)").unwrap();
    uses.captures_iter(&text)
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn each_module_uses_only_what_it_may() {
    for (module, allowed) in LAYERS {
        let base = BASE
            .into_iter()
            .filter(|base| position(base) < position(module));
        let allowed: Vec<&str> = allowed
            .iter()
            .copied()
            .chain(base)
            .chain([module])
            .collect();
        for path in files_in(&root().join("compiler/src").join(module), ".rs") {
            for used in used_by(&path) {
                assert!(
                    allowed.contains(&used.as_str()),
                    "{} uses {used}",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn the_layers_have_no_cycle_and_leave_no_module_out() {
    for (module, allowed) in LAYERS {
        for used in allowed {
            assert!(position(used) < position(module), "{module} may use {used}");
        }
    }
    let entries = std::fs::read_dir(root().join("compiler/src")).unwrap();
    let folders = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let modules: BTreeSet<String> = folders
        .map(|path| path.file_name().unwrap().to_str().unwrap().to_owned())
        .collect();
    assert_eq!(modules, LAYERS.map(|(name, _)| name.to_owned()).into());
}

/// A gate in the list is taken as modelled, so users get no warning that it changes nothing.
#[test]
fn each_modelled_gate_is_asked_for() {
    let list = root().join("compiler/src/kubernetes/gates/mod.rs");
    let others = files_in(&root().join("compiler/src"), ".rs");
    let code: String = others
        .iter()
        .filter(|path| **path != list)
        .map(read)
        .collect();
    let uses = Regex::new(r"\bGate::(\w+)").unwrap();
    let asked: BTreeSet<String> = uses
        .captures_iter(&code)
        .map(|found| found[1].to_owned())
        .collect();
    let text = read(&list);
    let (_, rest) = text.split_once("\ngates! {").unwrap();
    let (names, _) = rest.split_once('}').unwrap();
    let names = names
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty());
    let unused: Vec<&str> = names.filter(|name| !asked.contains(*name)).collect();
    assert!(unused.is_empty(), "{unused:?}");
}
