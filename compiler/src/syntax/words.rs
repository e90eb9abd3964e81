//! The language's keywords, and which texts are names. These mirror `grammar.pest`.

use crate::kubernetes::{Operation, ValidationAction};

pub(super) const ITEM_WORDS: [&str; 7] =
    ["policy", "test", "const", "fn", "import", "schema", "use"];
pub(super) const CLAUSE_WORDS: [&str; 9] = [
    "match", "select", "skip", "params", "when", "unless", "on", "reinvoke", "binding",
];
pub(super) const STATEMENT_WORDS: [&str; 9] = [
    "set", "default", "remove", "add", "put", "for", "if", "let", "require",
];
pub(super) const TEST_WORDS: [&str; 7] = [
    "given",
    "old",
    "context",
    "user",
    "operation",
    "subresource",
    "expect",
];
pub(super) const EXPECT_WORDS: [&str; 5] = ["unchanged", "denied", "warning", "result", "snapshot"];

/// The methods whose first arguments are names that they bind.
pub(crate) const MACROS: [&str; 9] = [
    "all",
    "exists",
    "exists_one",
    "existsOne",
    "map",
    "filter",
    "transformList",
    "transformMap",
    "transformMapEntry",
];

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

pub(super) fn is_kind_name(text: &str) -> bool {
    text == "*" || text.splitn(2, '/').all(is_word)
}
