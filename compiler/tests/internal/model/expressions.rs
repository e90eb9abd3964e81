//! The model's expressions, with the language's rules for absent values.

use super::{Model, Read};
use crate::cel::Val;
use crate::kubernetes::{Schema, Shape};
use crate::object::{Map, Step, Value};
use crate::syntax::{Expr, ExprKind, Name};

impl Read {
    pub(super) fn of(value: impl Into<Value>) -> Self {
        Self::maybe(Some(value.into()))
    }

    fn maybe(value: Option<Value>) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }

    pub(super) fn is_there(&self) -> bool {
        self.value.is_some() && !self.is_dropped
    }

    fn items(&self) -> Vec<Value> {
        self.value.iter().flat_map(Value::items).cloned().collect()
    }

    pub(super) fn member(&self, step: Step) -> Self {
        let field = self.schema.as_ref().and_then(|schema| {
            if let Step::Key(key) = &step {
                schema.field(key)
            } else {
                None
            }
        });
        let found = self
            .value
            .as_ref()
            .and_then(|owner| owner.step(&step))
            .filter(|value| !value.is_null())
            .cloned();
        let zero = field.filter(|field| {
            found.is_none()
                && self.value.is_some()
                && field.omits_zero
                && field.schema.element().is_none()
        });
        Self {
            value: found.or(zero.map(|field| field.schema.zero())),
            is_dropped: zero.is_some(),
            schema: field
                .map(|field| &field.schema)
                .or(self.schema.as_ref().and_then(Schema::element))
                .cloned(),
            place: self.place.clone().map(|place| [place, vec![step]].concat()),
            lists: Vec::new(),
        }
    }
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl Model<'_> {
    pub(super) fn holds(&mut self, test: &Expr) -> bool {
        self.read(test).value.is_some_and(|value| value.is_true())
    }

    /// A literal is absent without a list element or a required member.
    pub(super) fn written(&mut self, value: &Expr, schema: Option<&Schema>) -> Option<Value> {
        match &value.kind {
            ExprKind::List(items) => items
                .iter()
                .map(|item| self.written(item, schema.and_then(Schema::element)))
                .collect(),
            ExprKind::Record(members) => {
                let mut map = Map::default();
                for (key, member) in members {
                    let key = text(&self.read(key).value?);
                    match self.written(member, schema.and_then(|schema| schema.member(&key))) {
                        Some(value) => map.insert(&key, value),
                        None if schema
                            .and_then(|schema| schema.field(&key))
                            .is_some_and(|field| field.required) =>
                        {
                            return None;
                        }
                        None => {}
                    }
                }
                Some(map.into())
            }
            _ => self.read(value).value,
        }
    }

    fn name(&self, name: &str) -> Read {
        let root = |value: &Value, place| Read {
            value: Some(value.clone()).filter(|value| !value.is_null()),
            schema: Some(self.resource.schema.clone()),
            place,
            ..Read::default()
        };
        let object = root(self.object, Some(Vec::new()));
        let pod = || {
            self.resource
                .pod_path()
                .unwrap()
                .split_terminator('.')
                .fold(object.clone(), |owner, step| owner.member(step.into()))
        };
        match (self.names.iter().rfind(|(known, _)| known == name), name) {
            (Some((_, value)), _) => value.clone(),
            (_, "true" | "false") => Read::of(name == "true"),
            (_, "old") => root(self.old, None),
            (_, "pod") => pod(),
            (_, "containers") => {
                let names = ["initContainers", "containers", "ephemeralContainers"]
                    .into_iter()
                    .take(2 + usize::from(self.is_validating));
                Read {
                    lists: names
                        .map(|list| pod().member("spec".into()).member(list.into()))
                        .collect(),
                    ..Read::default()
                }
            }
            _ => object.member(name.into()),
        }
    }

    pub(super) fn read(&mut self, expression: &Expr) -> Read {
        match &expression.kind {
            ExprKind::Literal(Val::String(text)) => Read::of(text.clone()),
            ExprKind::Literal(Val::Int(number)) => Read::of(*number),
            ExprKind::Literal(Val::Bool(truth)) => Read::of(*truth),
            ExprKind::Name(name) => self.name(name),
            ExprKind::Format(pieces) => Read::maybe(
                pieces
                    .iter()
                    .map(|piece| self.read(piece).value.as_ref().map(text))
                    .collect::<Option<String>>()
                    .map(Value::from),
            ),
            ExprKind::List(items) => Read::of(
                items
                    .iter()
                    .filter_map(|item| self.read(item).value)
                    .collect::<Value>(),
            ),
            ExprKind::Field { owner, name } => self.read(owner).member(name.text.as_str().into()),
            ExprKind::Index { owner, key } => match (self.read(owner), self.read(key).value) {
                (owner, Some(Value::String(key))) => owner.member(Step::Key(key)),
                (owner, Some(Value::Int(index @ 0..))) => owner.member(Step::Index(index as usize)),
                _ => Read::default(),
            },
            ExprKind::Not(operand) => Read::of(!self.holds(operand)),
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => {
                let branch = if self.holds(test) { then } else { otherwise };
                Read {
                    place: None,
                    ..self.read(branch)
                }
            }
            ExprKind::Binary {
                op, left, right, ..
            } => self.binary(op.symbol(), left, right),
            ExprKind::Call {
                target,
                name,
                arguments,
            } => self.call(target.as_deref(), &name.text, arguments),
            other => panic!("the model does not know {other:?}"),
        }
    }

    /// Whether an expression is a list, which matters when it is absent.
    fn is_list(&mut self, expression: &Expr) -> bool {
        match &expression.kind {
            ExprKind::Call { name, .. } => name.text == "split",
            ExprKind::Name(name) => name.starts_with(['l', 'g']),
            ExprKind::Index { owner, .. } if matches!(&owner.kind, ExprKind::Field{name, ..} if name.text == "groups") => {
                true
            }
            ExprKind::Field { name, .. } => {
                ["args", "drop", "searches", "words", "tags"].contains(&name.text.as_str())
            }
            _ => self
                .read(expression)
                .schema
                .is_some_and(|schema| matches!(schema.shape, Shape::List(..))),
        }
    }

    fn binary(&mut self, operator: &str, left: &Expr, right: &Expr) -> Read {
        let (a, b) = (self.read(left), self.read(right));
        let is_true = |side: &Read| side.value.as_ref().is_some_and(Value::is_true);
        match (operator, &a.value, &b.value) {
            ("&&", ..) => Read::of(is_true(&a) && is_true(&b)),
            ("||", ..) => Read::of(is_true(&a) || is_true(&b)),
            ("??", ..) => Read {
                place: None,
                ..if a.is_there() { a } else { b }
            },
            ("==", a, b) => Read::of(a == b),
            ("!=", a, b) => Read::of(a != b),
            ("<", Some(Value::Int(a)), Some(Value::Int(b))) => Read::of(a < b),
            (">=", Some(Value::Int(a)), Some(Value::Int(b))) => Read::of(a >= b),
            ("in", Some(item), Some(all)) => Read::of(
                all.items().contains(item) || item.as_str().is_some_and(|key| all.has(key)),
            ),
            ("<" | ">=" | "in", ..) => Read::of(false),
            ("+", Some(Value::Int(a)), Some(Value::Int(b))) => Read::of(a + b),
            ("-", Some(Value::Int(a)), Some(Value::Int(b))) => Read::of(a - b),
            ("/", Some(Value::Int(a)), Some(Value::Int(b))) => {
                Read::maybe(a.checked_div(*b).map(Value::from))
            }
            ("+", Some(Value::String(a)), Some(Value::String(b))) => Read::of(format!("{a}{b}")),
            ("+", Some(Value::List(_)), _) | ("+", _, Some(Value::List(_))) => {
                Read::of([a.items(), b.items()].concat())
            }
            ("+", None, None) if self.is_list(left) => Read::of(Vec::new()),
            _ => Read::default(),
        }
    }

    fn comprehension(&mut self, range: &Read, name: &str, arguments: &[Expr]) -> Read {
        let (body, names) = arguments.split_last().unwrap();
        let as_name = |each: &Expr| {
            if let ExprKind::Name(text) = &each.kind {
                Name {
                    text: text.clone(),
                    span: each.span,
                }
            } else {
                panic!("not a name")
            }
        };
        let names: Vec<Name> = names.iter().map(as_name).collect();
        let (item, key) = names.split_last().unwrap();
        let mut rounds = Vec::new();
        self.each(range, key.first(), item, |model| {
            rounds.push((model.name(&item.text).value, model.read(body).value))
        });
        let passes = |(_, result): &(Option<Value>, Option<Value>)| {
            result.as_ref().is_some_and(Value::is_true)
        };
        match name {
            "all" => Read::of(rounds.iter().all(passes)),
            "exists" => Read::of(rounds.iter().any(passes)),
            "filter" => Read::of(
                rounds
                    .into_iter()
                    .filter(passes)
                    .filter_map(|(item, _)| item)
                    .collect::<Value>(),
            ),
            _ => Read::of(
                rounds
                    .into_iter()
                    .filter_map(|(_, result)| result)
                    .collect::<Value>(),
            ),
        }
    }

    fn call(&mut self, target: Option<&Expr>, name: &str, arguments: &[Expr]) -> Read {
        if let Some(target) = target.filter(|_| matches!(name, "all" | "exists" | "filter" | "map"))
        {
            let range = self.read(target);
            return self.comprehension(&range, name, arguments);
        }
        let reads: Vec<Read> = target
            .into_iter()
            .chain(arguments)
            .map(|each| self.read(each))
            .collect();
        if let Some(definition) = self
            .module
            .definitions()
            .find(|definition| definition.name.text == name)
        {
            let parameters = definition
                .parameters
                .iter()
                .flatten()
                .map(|parameter| parameter.text.clone());
            let outer = std::mem::replace(&mut self.names, parameters.zip(reads).collect());
            let result = self.read(&definition.body);
            self.names = outer;
            return result;
        }
        let values: Option<Vec<Value>> = reads.iter().map(|read| read.value.clone()).collect();
        match (name, values.as_deref()) {
            ("has", _) => Read::of(reads[0].is_there()),
            ("size", values) => Read::of(values.map_or(0, |values| {
                values[0].items().len() + values[0].entries().len()
            })),
            (_, None) => Read::default(),
            ("int", Some([number])) => {
                Read::maybe(number.text().parse::<i64>().ok().map(Value::from))
            }
            ("upperAscii", Some([text])) => Read::of(text.text().to_ascii_uppercase()),
            ("startsWith", Some([text, start])) => Read::of(text.text().starts_with(start.text())),
            ("split", Some([text, separator])) => {
                Read::of(text.text().split(separator.text()).collect::<Value>())
            }
            ("join", Some([list, separator])) => {
                Read::of(list.texts().collect::<Vec<_>>().join(separator.text()))
            }
            _ => panic!("the model does not know {name}"),
        }
    }
}
