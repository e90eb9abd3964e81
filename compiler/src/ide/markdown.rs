//! The Markdown that hover and completion show.

use crate::kubernetes::{Field, Struct};
use crate::object::Value;

/// Its fence is longer than any run of backticks in `text`, so nothing there can end it.
pub(super) fn code_block(language: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).fold(2, usize::max);
    let fence = "`".repeat(longest_run + 1);
    format!("{fence}{language}\n{text}\n{fence}\n")
}

/// The schema's description, the values that the field takes, and what the server does without one.
pub(super) fn describe_field(owner: &Struct, field: &Field) -> String {
    let mut paragraphs = Vec::new();
    let description = escape(owner.describe(field));
    if !description.is_empty() {
        paragraphs.push(description);
    }
    let allowed = field.schema.allowed.iter();
    let allowed: Vec<String> = allowed.map(|value| format!("`{value}`")).collect();
    if !allowed.is_empty() {
        paragraphs.push(format!("One of {}.", allowed.join(", ")));
    }
    paragraphs.extend(server_default(owner, field));
    paragraphs.join("\n\n")
}

fn server_default(owner: &Struct, field: &Field) -> Option<String> {
    match &field.fill {
        Some(fill) if !fill.is_zero() => Some(format!("The server's default is `{fill}`.")),
        Some(Value::Map(_)) => Some("The server always creates it.".to_owned()),
        // This default depends on another field, so no schema has it.
        _ if owner.builtin && field.name == "imagePullPolicy" => Some(
            "The server's default is `\"Always\"` for the tag `latest`, \
             and else `\"IfNotPresent\"`."
                .to_owned(),
        ),
        _ if field.omits_zero => Some(format!("The server drops `{}` here.", field.schema.zero())),
        _ => None,
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if matches!(c, '\\' | '<' | '>' | '[' | ']' | '*' | '_') {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
