//! Label selectors in kubectl's syntax.

use crate::admission::Selector;
use crate::object::{Value, object};

pub(super) fn require(selector: &mut Value, key: &str, operator: &str, values: Vec<&str>) {
    match (operator, values.as_slice()) {
        ("In", [value]) if !selector.field("matchLabels").has(key) => {
            *selector.entry("matchLabels").entry(key) = (*value).into()
        }
        (_, []) => selector
            .entry("matchExpressions")
            .push(object! { "key" => key, "operator" => operator }),
        _ => selector.entry("matchExpressions").push(
            object! { "key" => key, "operator" => operator, "values" => Value::from_iter(values) },
        ),
    }
}

/// Adds the requirements in `text` to a `LabelSelector`.
pub(super) fn parse_into(selector: &mut Value, text: &str) -> Result<(), String> {
    let mut inside_parentheses = false;
    let separates = |c: char| {
        inside_parentheses = (inside_parentheses || c == '(') && c != ')';
        c == ',' && !inside_parentheses
    };
    for requirement in text.split(separates).map(str::trim) {
        let is_key = |c: char| !c.is_whitespace() && !"=!(<>".contains(c);
        let (key, rest) = requirement.split_at(
            requirement
                .find(|c| !is_key(c))
                .unwrap_or(requirement.len()),
        );
        let rest = rest.trim_start();
        let set = |word: &str| {
            Some(
                rest.strip_prefix(word)?
                    .trim_start()
                    .strip_prefix('(')?
                    .strip_suffix(')')?
                    .split(',')
                    .map(str::trim)
                    .collect(),
            )
        };
        let one = |symbol: &str| Some(vec![rest.strip_prefix(symbol)?.trim_start()]);
        match (
            one("!=").or_else(|| set("notin")),
            one("==").or_else(|| one("=")).or_else(|| set("in")),
            rest.strip_prefix('!'),
        ) {
            (Some(values), ..) => require(selector, key, "NotIn", values),
            (_, Some(values), _) => require(selector, key, "In", values),
            (_, _, Some(absent)) if key.is_empty() => {
                require(selector, absent.trim_start(), "DoesNotExist", Vec::new())
            }
            _ if rest.is_empty() && !key.is_empty() => require(selector, key, "Exists", Vec::new()),
            _ => return Err(format!("`{requirement}` is not a requirement")),
        }
    }
    Selector::new(selector)
        .map(drop)
        .map_err(|reason| reason.short().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form() {
        let mut selector = Value::Null;
        parse_into(&mut selector, "a=b, c != d,e in (f, g),h notin (i),j,!k").unwrap();
        let expected = r#"{"matchLabels":{"a":"b"},"matchExpressions":[
            {"key":"c","operator":"NotIn","values":["d"]},{"key":"e","operator":"In","values":["f","g"]},
            {"key":"h","operator":"NotIn","values":["i"]},{"key":"j","operator":"Exists"},{"key":"k","operator":"DoesNotExist"}]}"#;
        assert_eq!(selector, Value::from_json(expected).unwrap());
    }

    #[test]
    fn refuses_what_kubectl_refuses() {
        for text in ["", "a: b", "a>1", "a in b", "a=b c", "a,,b", "=b"] {
            assert!(parse_into(&mut Value::Null, text).is_err(), "{text}");
        }
    }
}
