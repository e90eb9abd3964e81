//! Label selectors in kubectl's syntax, to `LabelSelector` objects.

use crate::admission::Selector;
use crate::object::{Value, object};

/// What a requirement asks of a label.
pub(super) enum Relation<'t> {
    In(Vec<&'t str>),
    NotIn(Vec<&'t str>),
    Exists,
    DoesNotExist,
}

pub(super) fn require(selector: &mut Value, key: &str, relation: Relation<'_>) {
    if let Relation::In(values) = &relation
        && let [value] = values.as_slice()
        && !selector.field("matchLabels").has(key)
    {
        *selector.entry("matchLabels").entry(key) = (*value).into();
        return;
    }
    let (operator, values) = match relation {
        Relation::In(values) => ("In", Some(values)),
        Relation::NotIn(values) => ("NotIn", Some(values)),
        Relation::Exists => ("Exists", None),
        Relation::DoesNotExist => ("DoesNotExist", None),
    };
    let mut expression = object! { "key" => key, "operator" => operator };
    if let Some(values) = values {
        expression.set("values", Value::from_iter(values));
    }
    selector.entry("matchExpressions").push(expression);
}

/// Adds the requirements in `text` to a `LabelSelector`.
pub(super) fn parse_into(selector: &mut Value, text: &str) -> Result<(), String> {
    let mut inside_parentheses = false;
    let requirements = text.split(|c: char| {
        inside_parentheses = (inside_parentheses || c == '(') && c != ')';
        c == ',' && !inside_parentheses
    });
    for written in requirements.map(str::trim) {
        let (key, relation) =
            requirement(written).ok_or_else(|| format!("`{written}` is not a requirement"))?;
        require(selector, key, relation);
    }
    Selector::new(selector)
        .map(drop)
        .map_err(|reason| reason.short().to_owned())
}

fn requirement(text: &str) -> Option<(&str, Relation<'_>)> {
    let key_end = text.find(|c: char| c.is_whitespace() || "=!(<>".contains(c));
    let (key, rest) = text.split_at(key_end.unwrap_or(text.len()));
    let rest = rest.trim_start();
    if let Some(values) = one_value(rest, "!=").or_else(|| value_set(rest, "notin")) {
        return Some((key, Relation::NotIn(values)));
    }
    let equal = one_value(rest, "==").or_else(|| one_value(rest, "="));
    if let Some(values) = equal.or_else(|| value_set(rest, "in")) {
        return Some((key, Relation::In(values)));
    }
    match (key, rest) {
        ("", _) => Some((rest.strip_prefix('!')?.trim_start(), Relation::DoesNotExist)),
        (_, "") => Some((key, Relation::Exists)),
        _ => None,
    }
}

fn one_value<'t>(text: &'t str, symbol: &str) -> Option<Vec<&'t str>> {
    Some(vec![text.strip_prefix(symbol)?.trim_start()])
}

fn value_set<'t>(text: &'t str, word: &str) -> Option<Vec<&'t str>> {
    let inside = text
        .strip_prefix(word)?
        .trim_start()
        .strip_prefix('(')?
        .strip_suffix(')')?;
    Some(inside.split(',').map(str::trim).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form() {
        let mut selector = Value::Null;
        parse_into(&mut selector, "a=b, c != d,e in (f, g),h notin (i),j,!k").unwrap();
        let expected = r#"{"matchLabels":{"a":"b"},"matchExpressions":[
            {"key":"c","operator":"NotIn","values":["d"]},
            {"key":"e","operator":"In","values":["f","g"]},
            {"key":"h","operator":"NotIn","values":["i"]},
            {"key":"j","operator":"Exists"},
            {"key":"k","operator":"DoesNotExist"}]}"#;
        assert_eq!(selector, Value::from_json(expected).unwrap());
    }

    #[test]
    fn refuses_what_kubectl_refuses() {
        for text in ["", "a: b", "a>1", "a in b", "a=b c", "a,,b", "=b"] {
            assert!(parse_into(&mut Value::Null, text).is_err(), "{text}");
        }
    }
}
