//! The language's keywords, and which texts are names. These mirror `grammar.pest`.

use crate::kubernetes::{Operation, ValidationAction};

pub(super) const ITEM_WORDS: [&str; 10] = [
    "policy", "test", "const", "fn", "block", "except", "workload", "import", "schema", "use",
];
pub(super) const CLAUSE_WORDS: [&str; 11] = [
    "match", "select", "skip", "params", "when", "unless", "on", "reinvoke", "allow", "report",
    "binding",
];
pub(super) const STATEMENT_WORDS: [&str; 12] = [
    "set", "default", "remove", "add", "put", "merge", "for", "if", "let", "require", "audit",
    "include",
];
pub(super) const EXCEPTION_WORDS: [&str; 6] =
    ["namespaces", "select", "when", "unless", "until", "because"];
pub(super) const TEST_WORDS: [&str; 8] = [
    "given",
    "old",
    "context",
    "user",
    "operation",
    "subresource",
    "at",
    "expect",
];
pub(super) const EXPECT_WORDS: [&str; 5] = ["unchanged", "denied", "warning", "result", "snapshot"];

/// The methods whose first arguments are names that they bind.
pub(crate) const MACROS: [&str; 10] = [
    "all",
    "exists",
    "exists_one",
    "existsOne",
    "map",
    "filter",
    "transformList",
    "transformMap",
    "transformMapEntry",
    "sortBy",
];

pub(super) const SELECTS_NAMESPACES: [(&str, bool); 2] = [("objects", false), ("namespaces", true)];

pub(super) const OPERATIONS: [(&str, Operation); 4] = [
    ("create", Operation::Create),
    ("update", Operation::Update),
    ("delete", Operation::Delete),
    ("connect", Operation::Connect),
];
pub(super) const ACTIONS: [(&str, ValidationAction); 3] = [
    ("deny", ValidationAction::Deny),
    ("warn", ValidationAction::Warn),
    ("audit", ValidationAction::Audit),
];

pub(super) fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_letter)
}

/// Whether it can follow a dot, or be a key without quotes. Keywords can.
pub(super) fn is_name(text: &str) -> bool {
    is_word(text) && !text.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether it is read as a name where an expression starts.
pub(crate) fn is_variable_name(text: &str) -> bool {
    is_name(text) && !matches!(text, "true" | "false" | "null")
}

/// Whether a policy or a binding can be called so.
pub(super) fn is_object_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| is_letter(c) || c == '-' || c == '.')
}

pub(super) fn is_rule_name(text: &str) -> bool {
    is_object_name(text) && !text.contains('.')
}

pub(super) fn is_dotted_path(text: &str) -> bool {
    text.split('.').all(is_rule_name)
}

pub(super) fn is_kind_name(text: &str) -> bool {
    text == "*" || text.splitn(2, '/').all(is_word)
}
