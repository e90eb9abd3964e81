//! Imports point one way, and only the edge of the program touches the outside world.

use crate::support::{files_in, read, root};

const MAY_USE: [(&str, &str); 14] = [
    ("object", ""),
    ("diagnostic", ""),
    ("schema", ""),
    ("cel", "schema"),
    ("admission", "cel schema"),
    ("syntax", "cel schema"),
    ("format", "syntax"),
    ("check", "syntax schema cel admission"),
    ("lower", "check schema"),
    ("codegen", "lower check cel schema"),
    ("emit", "codegen check schema"),
    ("verify", "project codegen lower check syntax admission cel schema"),
    ("project", "verify emit check syntax admission schema"),
    ("import", "project format schema admission cel"),
];

#[test]
fn each_core_module_uses_only_what_it_may() {
    let uses = regex::Regex::new(r"crate::(\w+)|std::(fs|env|process|net::Tcp|net::Udp)").unwrap();
    for (module, allowed) in MAY_USE {
        for path in files_in(&root().join("compiler/src").join(module), ".rs") {
            for used in uses.captures_iter(&read(&path)) {
                let name = used.get(1).map_or(&used[0], |name| name.as_str());
                assert!(
                    allowed.split(' ').chain([module, "object", "diagnostic"]).any(|each| each == name),
                    "{} uses {name}",
                    path.display()
                );
            }
        }
    }
}
