//! The model's expressions, with the language's rules for absent values.

pub(super) mod amounts;

use super::{Model, Phase, Reading};
use crate::cel::Val;
use crate::kubernetes::{Schema, Shape};
use crate::object::{Map, Step, Value, object};
use crate::syntax::{Expr, ExprKind};

pub(super) fn text(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => value.to_string(),
    }
}

impl Model<'_> {
    pub(super) fn holds(&mut self, test: &Expr) -> bool {
        self.read(test).is_true()
    }

    /// A literal that is written is absent without a list element or a required member.
    pub(super) fn written(&mut self, value: &Expr, schema: Option<&Schema>) -> Option<Value> {
        match &value.kind {
            ExprKind::List(items) => items
                .iter()
                .map(|item| self.written(item, schema.and_then(Schema::element)))
                .collect(),
            ExprKind::Record(members) => self.record(members, schema),
            _ => self.read(value).value,
        }
    }

    fn record(&mut self, members: &[(Expr, Expr)], schema: Option<&Schema>) -> Option<Value> {
        let mut map = Map::default();
        for (key, member) in members {
            let key = text(&self.read(key).value?);
            let field = schema.and_then(|schema| schema.field(&key));
            match self.written(member, schema.and_then(|schema| schema.member(&key))) {
                Some(value) => map.insert(&key, value),
                None if field.is_some_and(|field| field.required) => return None,
                None => {}
            }
        }
        Some(map.into())
    }

    fn root(&self, value: &Value) -> Reading {
        Reading {
            value: (!value.is_null()).then(|| value.clone()),
            schema: Some(self.scenario.resource.schema.clone()),
            place: Some(Vec::new()),
            ..Reading::absent()
        }
    }

    fn request(&self) -> Reading {
        let groups: Value = self.scenario.user.groups.iter().cloned().collect();
        Reading::of(object! {
            "operation" => self.scenario.operation.name(),
            "userInfo" => object! { "groups" => groups },
        })
    }

    fn pod(&self, object: &Value) -> Reading {
        let declared = self.scenario.module.workloads().next();
        let declared = declared.map(|workload| workload.path.text.as_str());
        let path = declared.or(self.scenario.resource.pod_path()).unwrap();
        path.split_terminator('.')
            .fold(self.root(object), |owner, key| owner.member(key.into()))
    }

    fn containers(&self, object: &Value) -> Reading {
        let names: &[&str] = match self.phase {
            Phase::Mutation => &["initContainers", "containers"],
            Phase::Validation => &["initContainers", "containers", "ephemeralContainers"],
        };
        let spec = self.pod(object).member("spec".into());
        Reading {
            lists: names
                .iter()
                .map(|name| spec.member(Step::from(*name)))
                .collect(),
            ..Reading::absent()
        }
    }

    pub(super) fn name(&self, name: &str) -> Reading {
        if let Some((_, value)) = self.names.iter().rfind(|(known, _)| known == name) {
            return value.clone();
        }
        match name {
            "true" | "false" => Reading::of(name == "true"),
            "object" => self.root(self.object),
            "old" => self.root(self.scenario.old).copied(),
            "params" => self.root(self.scenario.params.unwrap()).copied(),
            "namespace" => Reading::of(self.scenario.namespace.clone()),
            "request" => self.request(),
            "pod" => self.pod(self.object),
            "containers" => self.containers(self.object),
            _ => self.root(self.object).member(name.into()),
        }
    }

    pub(super) fn read(&mut self, expression: &Expr) -> Reading {
        match &expression.kind {
            ExprKind::Literal(Val::String(text)) => Reading::of(text.clone()),
            ExprKind::Literal(Val::Int(number)) => Reading::of(*number),
            ExprKind::Literal(Val::Double(number)) => Reading::of(Value::Float(*number)),
            ExprKind::Literal(Val::Bool(truth)) => Reading::of(*truth),
            ExprKind::Name(name) => self.name(name),
            ExprKind::Format(pieces) => {
                let joined: Option<String> = pieces
                    .iter()
                    .map(|piece| self.read(piece).value.as_ref().map(text))
                    .collect();
                Reading::maybe(joined.map(Value::from))
            }
            ExprKind::List(items) => {
                let present = items.iter().filter_map(|item| self.read(item).value);
                Reading::of(present.collect::<Value>())
            }
            ExprKind::Record(members) => Reading::maybe(self.record(members, None)),
            ExprKind::Field { owner, name } => match name.text.as_str() {
                "pod" if owner.is_variable("old") => self.pod(self.scenario.old).copied(),
                "containers" if owner.is_variable("old") => self.containers(self.scenario.old),
                name => self.read(owner).member(name.into()),
            },
            ExprKind::Index { owner, key } => {
                let owner = self.read(owner);
                match self.read(key).value {
                    Some(Value::String(key)) => owner.member(Step::Key(key)),
                    Some(Value::Int(index @ 0..)) => owner.member(Step::Index(index as usize)),
                    _ => Reading::absent(),
                }
            }
            ExprKind::Not(operand) => Reading::of(!self.holds(operand)),
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => {
                let branch = if self.holds(test) { then } else { otherwise };
                self.read(branch).copied()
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

    /// Whether an expression is a list, which matters when it is absent. The model has no types,
    /// so it goes by the names that the grammars give to lists.
    fn is_list(&mut self, expression: &Expr) -> bool {
        const LISTS: [&str; 7] = [
            "args",
            "drop",
            "env",
            "finalizers",
            "searches",
            "tags",
            "words",
        ];
        match &expression.kind {
            ExprKind::Call { name, .. } => name.text == "split",
            ExprKind::Name(name) => name.starts_with(['l', 'g', 'v']),
            ExprKind::Index { owner, .. } if is_field(owner, "groups") => true,
            ExprKind::Field { name, .. } => LISTS.contains(&name.text.as_str()),
            _ => self
                .read(expression)
                .schema
                .is_some_and(|schema| matches!(schema.shape, Shape::List(..))),
        }
    }

    /// `spec.replicas` is the only int32 that a Scale drops.
    fn is_count_of_scale(&self, reading: &Reading) -> bool {
        let shape = reading.schema.as_ref().map(|schema| &schema.shape);
        self.scenario.resource.subresource == "scale" && matches!(shape, Some(Shape::Int32))
    }

    fn binary(&mut self, operator: &str, left: &Expr, right: &Expr) -> Reading {
        let a = self.read(left);
        let b = self.read(right);
        if let Some(result) = amounts::binary(operator, &a, &b) {
            return result;
        }
        match (operator, &a.value, &b.value) {
            ("&&", ..) => Reading::of(a.is_true() && b.is_true()),
            ("||", ..) => Reading::of(a.is_true() || b.is_true()),
            ("??", ..) if a.is_there() => a.copied(),
            ("??", Some(count), _) if self.is_count_of_scale(&a) => Reading::of(count.clone()),
            ("??", ..) => b.copied(),
            ("==", a, b) => Reading::of(a == b),
            ("!=", a, b) => Reading::of(a != b),
            ("<", Some(Value::Int(a)), Some(Value::Int(b))) => Reading::of(a < b),
            ("<", Some(Value::Float(a)), Some(Value::Float(b))) => Reading::of(a < b),
            (">=", Some(Value::Int(a)), Some(Value::Int(b))) => Reading::of(a >= b),
            ("in", Some(item), Some(all)) => {
                let is_key = item.as_str().is_some_and(|key| all.has(key));
                Reading::of(is_key || all.items().contains(item))
            }
            ("<" | ">=" | "in", ..) => Reading::of(false),
            ("+", Some(Value::Int(a)), Some(Value::Int(b))) => Reading::of(a + b),
            ("-", Some(Value::Int(a)), Some(Value::Int(b))) => Reading::of(a - b),
            ("/", Some(Value::Int(a)), Some(Value::Int(b))) => {
                Reading::maybe(a.checked_div(*b).map(Value::from))
            }
            ("+", Some(Value::String(a)), Some(Value::String(b))) => Reading::of(format!("{a}{b}")),
            ("+", Some(Value::List(_)), _) | ("+", _, Some(Value::List(_))) => {
                Reading::of([a.items(), b.items()].concat())
            }
            ("+", Some(Value::Map(_)), _) | ("+", _, Some(Value::Map(_))) => merged([a, b]),
            ("+", None, None) if is_map(&a) => merged([a, b]),
            ("+", None, None) if self.is_list(left) => Reading::of(Vec::new()),
            _ => Reading::absent(),
        }
    }
}

fn is_map(reading: &Reading) -> bool {
    let shape = reading.schema.as_ref().map(|schema| &schema.shape);
    matches!(shape, Some(Shape::Map(_)))
}

/// An absent map is empty, and the later of two entries wins.
fn merged(maps: [Reading; 2]) -> Reading {
    let mut all = Map::default();
    for (key, value) in maps
        .iter()
        .flat_map(|map| &map.value)
        .flat_map(Value::entries)
    {
        all.insert(key, value.clone());
    }
    Reading::of(all)
}

fn is_field(expression: &Expr, wanted: &str) -> bool {
    matches!(&expression.kind, ExprKind::Field { name, .. } if name.text == wanted)
}
