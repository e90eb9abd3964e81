//! Makes a binding follow its policy when Kustomize renames that. A binding that names no policy
//! is no error to the server: the policy just stops running.

use crate::object::{Value, read_documents};

pub(crate) const KUSTOMIZATION: &str = "kustomization.yaml";
/// No policy's file is called this, since a policy's name has no `_`.
pub(crate) const NAME_REFERENCES: &str = "name_references.yaml";

fn parsed(kustomization: &str) -> Value {
    match read_documents(kustomization).pop() {
        Some(Ok(document)) => document.value,
        _ => Value::Null,
    }
}

pub(crate) fn lists_name_references(kustomization: &str) -> bool {
    let parsed = parsed(kustomization);
    let mut paths = parsed.field("configurations").texts();
    paths.any(|path| path.trim_start_matches("./") == NAME_REFERENCES)
}

/// For a project's own template, which may not know of the file. It stays as it is if it has other
/// `configurations`, or is in a style that takes no more lines.
pub(super) fn with_name_references(kustomization: String) -> String {
    let mut wanted = parsed(&kustomization);
    if wanted.as_map().is_none() || wanted.has("configurations") {
        return kustomization;
    }
    wanted.set("configurations", Value::from_iter([NAME_REFERENCES]));
    let line_end = if kustomization.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    let extended = format!("{kustomization}{line_end}configurations:\n- {NAME_REFERENCES}\n");
    if parsed(&extended) == wanted {
        extended
    } else {
        kustomization
    }
}
