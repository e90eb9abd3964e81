//! The templates in `templates/`. They arrange finished values, and fail on an undefined name.

use std::collections::BTreeMap;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};

use crate::diagnostic::InternalError;
use crate::object::Value;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../../templates/", $name, ".j2")))),*]
    };
}

/// A project may replace these.
pub(crate) const OVERRIDABLE: [(&str, &str); 5] = embedded![
    "policy.yaml",
    "kustomization.yaml",
    "helm/Chart.yaml",
    "helm/values.yaml",
    "helm/policy.yaml"
];
const FIXED: [(&str, &str); 4] = embedded![
    "name_references.yaml",
    "reports/junit.xml",
    "reports/summary.md",
    "reports/comparison.md"
];

#[derive(Default)]
pub(crate) struct Templates {
    /// By name, without `.j2`.
    pub(crate) overrides: BTreeMap<&'static str, String>,
}

fn xml(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '<' | '>' | '&' | '"' | '\'' | '\r' => format!("&#{};", u32::from(c)),
        // XML cannot hold these, even as references.
        '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => {
            c.escape_unicode().to_string()
        }
        _ => c.to_string(),
    });
    escaped.collect()
}

/// Text for a table cell, in which nothing is markup, a link or a mention.
fn markdown(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        _ if c.is_control() => " ".to_owned(),
        '@' | '#' => format!("{c}&#8203;"),
        _ if "\\`*_[]<>|~&!$:".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    });
    escaped.collect()
}

fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    // A project's own template must not run for ever.
    environment.set_fuel(Some(100_000_000));
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()?;
    environment.set_syntax(syntax);
    environment.add_filter("xml", xml);
    environment.add_filter("markdown", markdown);
    environment.add_filter("quote", |text: &str| Value::from(text).to_string());
    Ok(environment)
}

impl Templates {
    pub(crate) fn render(&self, name: &str, context: &Value) -> Result<String, String> {
        let source = self.source(name).ok_or_else(|| {
            InternalError::new(format!("there is no template `{name}`")).to_string()
        })?;
        environment()
            .and_then(|environment| {
                environment.render_named_str(&format!("{name}.j2"), source, Serde(context))
            })
            .map_err(|error| error.to_string())
    }

    fn source(&self, name: &str) -> Option<&str> {
        let built_in = OVERRIDABLE
            .iter()
            .chain(&FIXED)
            .find(|(known, _)| *known == name);
        let own = self.overrides.get(name).map(String::as_str);
        own.or(built_in.map(|(_, source)| *source))
    }
}
