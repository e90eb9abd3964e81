//! Imports point one way, and only the edge of the program touches the outside world.

use crate::support::{files_in, read, root};

const MAY_USE: [(&str, &str); 14] = [
    ("object", ""),
    ("diagnostic", ""),
    ("kubernetes", ""),
    ("cel", "kubernetes"),
    ("admission", "cel kubernetes"),
    ("syntax", "cel kubernetes"),
    ("format", "syntax"),
    ("check", "syntax kubernetes cel admission"),
    ("lower", "check kubernetes"),
    ("codegen", "lower check cel kubernetes"),
    ("emit", "codegen check kubernetes"),
    (
        "verify",
        "project codegen lower check syntax admission cel kubernetes",
    ),
    ("project", "verify emit check syntax admission kubernetes"),
    ("import", "project syntax format kubernetes admission cel"),
];

#[test]
fn each_core_module_uses_only_what_it_may() {
    let uses = regex::Regex::new(r"crate::(\w+)|std::(fs|env|process|net::Tcp|net::Udp)").unwrap();
    for (module, allowed) in MAY_USE {
        for path in files_in(&root().join("compiler/src").join(module), ".rs") {
            for used in uses.captures_iter(&read(&path)) {
                let name = used.get(1).map_or(&used[0], |name| name.as_str());
                assert!(
                    allowed
                        .split(' ')
                        .chain([module, "object", "diagnostic"])
                        .any(|each| each == name),
                    "{} uses {name}",
                    path.display()
                );
            }
        }
    }
}
