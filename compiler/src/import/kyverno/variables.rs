//! Kyverno's `{{ variables }}`, and the names that they can use at some point of a rule.
//!
//! A variable may stand in the middle of YAML or JMESPath that has yet to be parsed. So each is cut
//! out and replaced by a word that both take as plain text, and is filled in again afterwards.

use crate::import::Refusal;
use crate::import::draft::ItemLoop;
use crate::import::places::unused_name;
use crate::import::typed::Typed;
use crate::kubernetes::{Schema, Shape};
use crate::object::{Map, Value};

/// For the positions in nested loops, from the outermost.
const INDEX_NAMES: [&str; 4] = ["i", "j", "k", "n"];
/// Names that mean something already, or that are likely to.
const RESERVED: [&str; 13] = [
    "object",
    "old",
    "params",
    "request",
    "namespace",
    "pod",
    "containers",
    "metadata",
    "spec",
    "data",
    "kind",
    "image",
    "in",
];

/// A `foreach` that is being imported.
#[derive(Clone)]
pub(super) struct Foreach {
    pub(super) each: ItemLoop,
    pub(super) index: &'static str,
}

#[derive(Clone)]
pub(super) struct RuleScope {
    /// `object`, or `pod` where the rule also covers controllers.
    pub(super) object: Typed,
    pub(super) loops: Vec<Foreach>,
    /// The entries of `context`, by Kyverno's names for them.
    pub(super) names: Vec<(String, Typed)>,
    /// Starts each stand-in, and occurs nowhere in the rule. A number and `_` follow it.
    marker: String,
    /// The values of the variables that were cut out, by those numbers.
    holes: Vec<Typed>,
}

impl RuleScope {
    pub(super) fn new(rule: &Value, object: Typed) -> Self {
        let word = unused_name("admitc_hole", "", |word| has_text(rule, word));
        Self {
            object,
            loops: Vec::new(),
            names: Vec::new(),
            marker: format!("{word}_"),
            holes: Vec::new(),
        }
    }

    pub(super) fn is_taken(&self, name: &str) -> bool {
        let mut bound = self.names.iter().map(|(_, reference)| &reference.expr);
        RESERVED.contains(&name)
            || INDEX_NAMES.contains(&name)
            || self.loops.iter().any(|outer| outer.each.name() == name)
            || bound.any(|reference| reference.is_variable(name))
    }

    /// The name for the position in one more loop.
    pub(super) fn next_index(&self) -> Result<&'static str, Refusal> {
        let name = INDEX_NAMES.get(self.loops.len()).copied();
        name.ok_or_else(|| "`foreach` nests too deeply".to_owned())
    }

    /// The text with a stand-in for each variable, and a scope that knows their values.
    pub(super) fn cut(&self, text: &str) -> Result<(String, RuleScope), Refusal> {
        let escaped = format!("{}escaped", self.marker);
        let mut rest = text.replace("\\{{", &escaped);
        let mut scope = self.clone();
        // From the last, so that a variable inside another goes first.
        while let Some(start) = rest.rfind("{{") {
            let Some((query, after)) = rest[start + "{{".len()..].split_once("}}") else {
                return Err(format!("a `{{{{` is not closed in `{text:.80}`"));
            };
            let value = scope.query(&query.replace(&escaped, "\\{{"), None)?;
            let end = rest.len() - after.len();
            let stand_in = format!("{}{}_", self.marker, scope.holes.len());
            rest.replace_range(start..end, &stand_in);
            scope.holes.push(value);
        }
        if rest.contains("$(./") || rest.contains("$(../") {
            return Err("a `$(…)` reference has no equivalent; use a variable".to_owned());
        }
        Ok((rest.replace(&escaped, "{{"), scope))
    }

    pub(super) fn starts_with_stand_in(&self, text: &str) -> bool {
        text.starts_with(&self.marker)
    }

    /// Text with stand-ins, as an expression. A lone variable keeps its type.
    pub(super) fn filled(&self, text: &str) -> Typed {
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((before, value, after)) = self.first_stand_in(rest) {
            if !before.is_empty() {
                pieces.push(Typed::text(before));
            }
            pieces.push(value.clone());
            rest = after;
        }
        if !rest.is_empty() {
            pieces.push(Typed::text(rest));
        }
        match pieces.as_slice() {
            [only] => only.clone(),
            _ => Typed::template(&pieces),
        }
    }

    /// The text before it, its value, and the text after it.
    fn first_stand_in<'t>(&self, text: &'t str) -> Option<(&'t str, &Typed, &'t str)> {
        let (before, rest) = text.split_once(&self.marker)?;
        let (number, after) = rest.split_once('_')?;
        let value = self.holes.get(number.parse::<usize>().ok()?)?;
        Some((before, value, after))
    }

    /// Text with variables, as an expression.
    pub(super) fn text(&self, text: &str) -> Result<Typed, Refusal> {
        let (text, scope) = self.cut(text)?;
        Ok(scope.filled(&text))
    }

    /// A value with its variables filled in, for a place with this schema.
    pub(super) fn literal(&self, value: &Value, schema: Option<&Schema>) -> Result<Typed, Refusal> {
        match value {
            Value::String(written) => {
                let value = self.text(written)?;
                let wants_text = schema.is_some_and(|schema| matches!(schema.shape, Shape::String));
                if wants_text && (value.is_int() || matches!(value.shape(), Shape::Bool)) {
                    Ok(Typed::template(&[value]))
                } else {
                    Ok(value)
                }
            }
            Value::List(items) => self.list(items, schema.and_then(Schema::element)),
            Value::Map(map) => self.record(map, schema),
            other => Ok(Typed::of(other)),
        }
    }

    fn list(&self, items: &[Value], item_schema: Option<&Schema>) -> Result<Typed, Refusal> {
        let items = items.iter().map(|item| self.literal(item, item_schema));
        let items = items.collect::<Result<Vec<_>, _>>()?;
        let constants = items.iter().map(|item| item.constant.clone());
        Ok(match constants.collect::<Option<Value>>() {
            Some(constant) => Typed::of(&constant),
            None => Typed::list(items),
        })
    }

    fn record(&self, map: &Map, schema: Option<&Schema>) -> Result<Typed, Refusal> {
        let mut members = Vec::new();
        for (key, value) in map.entries().iter().filter(|(_, value)| !value.is_null()) {
            // In a new value every member is absent, so `+(name)` is just `name`.
            let name = anchored(key, "+(").unwrap_or(key);
            if name.ends_with(')') || name.starts_with('$') {
                return Err(format!(
                    "`{key}` cannot stand inside a value that is written whole"
                ));
            }
            let mut key = self.text(name)?;
            if let Some(text) = key.constant_spelling() {
                key = Typed::text(&text);
            }
            let schema = schema.and_then(|schema| schema.member(name));
            members.push((key, self.literal(value, schema)?));
        }
        Ok(Typed::record(members))
    }
}

/// The name inside an anchor that opens so.
pub(super) fn anchored<'k>(key: &'k str, opening: &str) -> Option<&'k str> {
    key.strip_prefix(opening)?.strip_suffix(')')
}

/// Whether some key or string in the value has this in it.
fn has_text(value: &Value, text: &str) -> bool {
    let mut entries = value.entries().iter();
    value.text().contains(text)
        || value.items().iter().any(|item| has_text(item, text))
        || entries.any(|(key, member)| key.contains(text) || has_text(member, text))
}
