//! The templates in `templates/`. They arrange finished values, and fail on a name that is not defined.

use std::collections::BTreeMap;

use minijinja::{AutoEscape, Environment, UndefinedBehavior};

use crate::object::Value;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../../templates/", $name, ".j2")))),*] };
}

/// A project may replace these.
pub(crate) const OVERRIDABLE: [(&str, &str); 5] = embedded![
    "policy.yaml",
    "kustomization.yaml",
    "helm/Chart.yaml",
    "helm/values.yaml",
    "helm/policy.yaml"
];
const REPORTS: [(&str, &str); 3] = embedded![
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
    let escape = |c: char| match c {
        '<' | '>' | '&' | '"' | '\'' | '\r' => format!("&#{};", u32::from(c)),
        // XML cannot hold these, even as references.
        '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => {
            c.escape_unicode().to_string()
        }
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Text for a table cell, in which nothing is markup, a link or a mention.
fn markdown(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_control() => " ".to_owned(),
        '@' | '#' => format!("{c}&#8203;"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '!' | '$' | ':' => {
            format!("\\{c}")
        }
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

impl Templates {
    pub(crate) fn render(&self, name: &str, context: &Value) -> Result<String, String> {
        let built_in = OVERRIDABLE
            .iter()
            .chain(&REPORTS)
            .find(|(known, _)| *known == name)
            .map_or("", |(_, source)| source);
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(100_000_000));
        let syntax = minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build();
        environment.set_syntax(syntax.map_err(|error| error.to_string())?);
        environment.add_filter("xml", xml);
        environment.add_filter("markdown", markdown);
        environment.add_filter("quote", |text: &str| Value::from(text).to_string());
        let source = self.overrides.get(name).map_or(built_in, String::as_str);
        environment
            .render_named_str(
                &format!("{name}.j2"),
                source,
                minijinja::value::Serde(context),
            )
            .map_err(|error| error.to_string())
    }
}
