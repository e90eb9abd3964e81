//! Expressions of the rules language as text, with what is known about each.

use crate::kubernetes::{Schema, Shape};
use crate::object::Value;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Precedence {
    Conditional,
    Or,
    And,
    Relation,
    Fallback,
    Sum,
    Prefix,
    Member,
}

#[derive(Clone, Debug)]
pub(super) struct Expression {
    pub(super) text: String,
    pub(super) binding: Precedence,
    pub(super) schema: Option<Schema>,
    /// For `&&`, its operands. For a template, its pieces.
    operands: Vec<Expression>,
    pub(super) constant: Option<Value>,
}

/// Needs no escape that JSON and CEL spell differently.
pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

pub(super) fn plain_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(super) fn record(members: impl IntoIterator<Item = (String, Expression)>) -> Expression {
    let mut members: Vec<(String, Expression)> = members.into_iter().collect();
    members.sort_by_key(|(key, _)| !matches!(key.as_str(), "name" | "key"));
    let members: Vec<String> = members
        .iter()
        .map(|(key, value)| {
            format!(
                "{}: {}",
                if is_name(key) || key.starts_with('[') {
                    key.clone()
                } else {
                    quoted(key)
                },
                value.text
            )
        })
        .collect();
    Expression::root(&format!("{{{}}}", members.join(", ")), None)
}

pub(super) fn list(items: impl IntoIterator<Item = Expression>) -> Expression {
    let items: Vec<Expression> = items.into_iter().collect();
    let schema = items
        .first()
        .and_then(|first| first.schema.clone())
        .unwrap_or(Shape::Any.into());
    Expression::root(
        &format!(
            "[{}]",
            items
                .iter()
                .map(|item| item.text.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        ),
        Some(list_of(schema)),
    )
}

pub(super) fn list_of(item: Schema) -> Schema {
    Shape::List(item.into(), crate::kubernetes::ListType::Atomic).into()
}

impl Expression {
    pub(super) fn new(text: String, binding: Precedence, shape: Shape) -> Self {
        Self {
            text,
            binding,
            schema: Some(shape.into()),
            operands: Vec::new(),
            constant: None,
        }
    }

    pub(super) fn root(text: &str, schema: Option<Schema>) -> Self {
        Self {
            schema,
            ..Self::new(text.to_owned(), Precedence::Member, Shape::Any)
        }
    }

    pub(super) fn of(value: &Value) -> Self {
        let literal = match value {
            Value::List(items) => list(items.iter().map(Self::of)),
            Value::Map(map) => record(
                map.entries()
                    .iter()
                    .filter(|(_, value)| !value.is_null())
                    .map(|(key, value)| (key.to_string(), Self::of(value))),
            ),
            Value::String(_) => Self::new(value.to_string(), Precedence::Member, Shape::String),
            Value::Bool(_) => Self::new(value.to_string(), Precedence::Member, Shape::Bool),
            _ => Self::new(value.to_string(), Precedence::Prefix, Shape::Int64),
        };
        Self {
            constant: Some(value.clone()),
            ..literal
        }
    }

    pub(super) fn with_schema(self, schema: Option<Schema>) -> Self {
        Self { schema, ..self }
    }

    pub(super) fn shape(&self) -> &Shape {
        self.schema
            .as_ref()
            .map_or(&Shape::Any, |schema| &schema.shape)
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self.shape(), Shape::List(..))
    }

    pub(super) fn item_schema(&self) -> Option<Schema> {
        self.schema.as_ref()?.element().cloned()
    }

    /// In parentheses unless it binds at least so tightly.
    pub(super) fn within(&self, binding: Precedence) -> String {
        if self.binding >= binding {
            self.text.clone()
        } else {
            format!("({})", self.text)
        }
    }

    pub(super) fn member(&self, key: &str) -> Self {
        let schema = self
            .schema
            .as_ref()
            .and_then(|schema| schema.member(key))
            .cloned();
        let text = match self.text.as_str() {
            "object"
                if is_name(key)
                    && !matches!(
                        key,
                        "object" | "old" | "params" | "request" | "namespace" | "pod"
                    ) =>
            {
                key.to_owned()
            }
            _ if is_name(key) && !matches!(self.shape(), Shape::Map(_)) => {
                format!("{}.{key}", self.within(Precedence::Member))
            }
            _ => format!("{}[{}]", self.within(Precedence::Member), quoted(key)),
        };
        Self::root(&text, schema)
    }

    pub(super) fn index(&self, key: &Expression) -> Self {
        match key.constant.as_ref().and_then(Value::as_str) {
            Some(key) => self.member(key),
            None => Self::root(
                &format!("{}[{}]", self.within(Precedence::Member), key.text),
                self.item_schema(),
            ),
        }
    }

    pub(super) fn call(name: &str, arguments: &[&Expression], shape: Shape) -> Self {
        Self::new(
            format!(
                "{name}({})",
                arguments
                    .iter()
                    .map(|each| each.text.as_str())
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            Precedence::Member,
            shape,
        )
    }

    pub(super) fn method(&self, name: &str, arguments: &[&Expression], shape: Shape) -> Self {
        Self::call(
            &format!("{}.{name}", self.within(Precedence::Member)),
            arguments,
            shape,
        )
    }

    pub(super) fn has(&self) -> Self {
        Self::call("has", &[self], Shape::Bool)
    }

    pub(super) fn compare(&self, operator: &str, other: &Expression) -> Self {
        let text = format!(
            "{} {operator} {}",
            self.within(Precedence::Sum),
            other.within(Precedence::Sum)
        );
        Self {
            operands: vec![self.clone(), other.clone()],
            ..Self::new(text, Precedence::Relation, Shape::Bool)
        }
    }

    pub(super) fn or_else(&self, fallback: &Expression) -> Self {
        let text = format!(
            "{} ?? {}",
            self.within(Precedence::Fallback),
            fallback.within(Precedence::Fallback)
        );
        Self::new(text, Precedence::Fallback, Shape::Any)
            .with_schema(self.schema.clone().or(fallback.schema.clone()))
    }

    pub(super) fn choose(&self, then: &Expression, otherwise: &Expression) -> Self {
        Self::new(
            format!(
                "{} ? {} : {}",
                self.within(Precedence::Or),
                then.within(Precedence::Or),
                otherwise.text
            ),
            Precedence::Conditional,
            Shape::Any,
        )
        .with_schema(then.schema.clone())
    }

    pub(super) fn not(&self) -> Self {
        let is = |operator: &str| {
            self.binding == Precedence::Relation
                && matches!(self.operands.as_slice(), [a, b] if a.compare(operator, b).text == self.text)
        };
        match (self.operands.as_slice(), &self.constant) {
            (_, Some(Value::Bool(truth))) => Self::of(&Value::Bool(!truth)),
            ([a, b], _) if is("==") => a.compare("!=", b),
            ([a, b], _) if is("!=") => a.compare("==", b),
            ([inner], _) if self.binding == Precedence::Prefix => inner.clone(),
            _ => Self {
                operands: vec![self.clone()],
                ..Self::new(
                    format!("!{}", self.within(Precedence::Member)),
                    Precedence::Prefix,
                    Shape::Bool,
                )
            },
        }
    }

    fn logic(decisive: bool, tests: impl IntoIterator<Item = Expression>) -> Self {
        let mut kept: Vec<Expression> = Vec::new();
        for test in tests
            .into_iter()
            .filter(|test| test.constant != Some(Value::Bool(!decisive)))
        {
            if test.constant == Some(Value::Bool(decisive)) {
                return test;
            }
            if kept.iter().all(|known| known.text != test.text) {
                kept.push(test);
            }
        }
        if kept.len() < 2 {
            return kept
                .pop()
                .unwrap_or_else(|| Self::of(&Value::Bool(!decisive)));
        }
        let (binding, symbol) = if decisive {
            (Precedence::Or, " || ")
        } else {
            (Precedence::And, " && ")
        };
        let text = kept
            .iter()
            .map(|test| {
                test.within(if test.binding == binding {
                    binding
                } else {
                    Precedence::Relation
                })
            })
            .collect::<Vec<_>>()
            .join(symbol);
        Self {
            operands: kept,
            ..Self::new(text, binding, Shape::Bool)
        }
    }

    pub(super) fn all(tests: impl IntoIterator<Item = Expression>) -> Self {
        Self::logic(false, tests)
    }

    pub(super) fn any(tests: impl IntoIterator<Item = Expression>) -> Self {
        Self::logic(true, tests)
    }

    pub(super) fn conjuncts(&self) -> Vec<String> {
        if self.binding == Precedence::And {
            self.operands.iter().flat_map(Self::conjuncts).collect()
        } else {
            vec![self.text.clone()]
        }
    }

    /// A name for one item of this list, which `is_taken` does not refuse.
    pub(super) fn item_name(&self, is_taken: impl Fn(&str) -> bool) -> String {
        let last = self
            .text
            .rsplit(|c: char| !c.is_alphanumeric())
            .find(|word| !word.is_empty())
            .unwrap_or_default();
        let wanted = match (
            self.item_schema()
                .as_ref()
                .and_then(Schema::as_struct)
                .map(|definition| definition.name()),
            last.strip_suffix('s'),
        ) {
            (Some("Container" | "EphemeralContainer"), _) => "c",
            (Some("VolumeMount"), _) => "mount",
            (Some("EnvVar"), _) => "variable",
            (_, Some(singular))
                if is_name(singular)
                    && self.text.ends_with('s')
                    && !matches!(singular, "pod" | "namespace" | "request" | "param") =>
            {
                singular
            }
            _ => "item",
        };
        (1..)
            .map(|number| {
                if number == 1 {
                    wanted.to_owned()
                } else {
                    format!("{wanted}{number}")
                }
            })
            .find(|name| !is_taken(name))
            .unwrap_or_default()
    }

    /// A macro over this list. A `map` that gives the item itself is left out.
    pub(super) fn each<E>(
        &self,
        name: &str,
        body: impl Fn(&Expression) -> Result<Expression, E>,
    ) -> Result<Self, E> {
        // The body is built once with a stand-in, to see which names it uses.
        let used = body(&Self::root("§", self.item_schema()))?.text;
        let item = Self::root(
            &self.item_name(|name| {
                used.split(|c: char| !c.is_alphanumeric() && c != '.')
                    .any(|path| path.split('.').next() == Some(name))
            }),
            self.item_schema(),
        );
        let body = body(&item)?;
        Ok(match name {
            "map" if body.text == item.text => self.clone(),
            "map" => self.method(
                name,
                &[&item, &body],
                list_of(body.schema.clone().unwrap_or(Shape::Any.into())).shape,
            ),
            "filter" => self.method(name, &[&item, &body], self.shape().clone()),
            _ => self.method(name, &[&item, &body], Shape::Bool),
        })
    }

    /// `*` stands for any text, and `?` for one character.
    pub(super) fn matches_glob(&self, pattern: &str) -> Self {
        let (text, test) = (
            |text: &str| Self::of(&text.into()),
            |name: &str, text: Self| self.method(name, &[&text], Shape::Bool),
        );
        let inner = pattern.trim_matches('*');
        match (pattern.starts_with('*'), pattern.ends_with('*')) {
            _ if pattern == "?*" || pattern == "*?" => {
                self.or_else(&text("")).compare("!=", &text(""))
            }
            _ if inner.contains(['*', '?']) => test(
                "matches",
                text(&format!(
                    "^{}$",
                    regex::escape(pattern)
                        .replace("\\*", ".*")
                        .replace("\\?", ".")
                )),
            ),
            (true, true) if inner.is_empty() => self.has(),
            (true, true) => test("contains", text(inner)),
            (false, true) => test("startsWith", text(inner)),
            (true, false) => test("endsWith", text(inner)),
            (false, false) => self.compare("==", &text(pattern)),
        }
    }

    /// The pieces as one string.
    pub(super) fn template(pieces: Vec<Expression>) -> Self {
        let piece = |piece: &Expression| match piece
            .constant
            .as_ref()
            .map(|constant| quoted(&plain_text(constant)))
        {
            Some(text) => text[1..text.len() - 1]
                .replace('{', "{{")
                .replace('}', "}}"),
            None => format!("{{{}}}", piece.text),
        };
        match pieces
            .iter()
            .map(|piece| piece.constant.as_ref().map(plain_text))
            .collect::<Option<String>>()
        {
            Some(text) => Self::of(&text.into()),
            None => Self {
                operands: pieces.clone(),
                ..Self::new(
                    format!("f\"{}\"", pieces.iter().map(piece).collect::<String>()),
                    Precedence::Member,
                    Shape::String,
                )
            },
        }
    }

    /// For a template that puts text before or after `place`: the test for whether that text is there already.
    pub(super) fn is_already_around(&self, place: &Expression) -> Option<Self> {
        match self.operands.as_slice() {
            _ if !self.text.starts_with("f\"")
                || self.operands.iter().all(|piece| piece.text != place.text) =>
            {
                None
            }
            [first, ..] if first.constant.is_some() => {
                Some(place.method("startsWith", &[first], Shape::Bool))
            }
            [.., last] if last.constant.is_some() => {
                Some(place.method("endsWith", &[last], Shape::Bool))
            }
            _ => None,
        }
    }
}
