//! Random changes to a world, at the places that policies touch and with the constants that they compare.

use fastrand::Rng;

use super::request::GeneratedRequest;
use crate::check::{Key, Read, Root};
use crate::kubernetes::{Operation, Schema, Shape, builtin_schema};
use crate::object::{Map, Quantity, Value, object};
use crate::project::Compiled;
use crate::verify::smallest::completed;

/// Few, so that two places often hold the same one.
const NAMES: [&str; 3] = ["a", "b", "c"];
/// Text that is fine in one place, such as an annotation, and not in another, such as a label or a patch path.
const ODD_TEXTS: [&str; 7] = ["", "two words", "example.com/a", "a,b", "1", "true", "~/"];
const IMAGES: [&str; 5] = [
    "a",
    "a:latest",
    "team/a:1",
    "example.com:5000/team/a:1",
    "a@sha256:0000000000000000000000000000000000000000000000000000000000000000",
];
const MAX_ITEMS: usize = 4;

pub(super) struct Editor<'a> {
    pub(super) rng: Rng,
    /// Each with the position of its policy.
    reads: Vec<(usize, &'a Read)>,
    policies: &'a [&'a Compiled],
    /// Every constant of the policies.
    texts: Vec<&'a str>,
}

impl<'a> Editor<'a> {
    pub(super) fn new(policies: &'a [&'a Compiled], reads: Vec<(usize, &'a Read)>) -> Self {
        let names = |read: &'a Read| {
            read.path.last().and_then(|key| {
                if let Key::Name(name) = key {
                    Some(name.as_str())
                } else {
                    None
                }
            })
        };
        let texts = reads
            .iter()
            .flat_map(|(_, read)| {
                read.constants
                    .iter()
                    .filter_map(Value::as_str)
                    .chain(names(read))
            })
            .collect();
        Self {
            rng: Rng::with_seed(1),
            reads,
            policies,
            texts,
        }
    }

    /// Gives most places a value that some condition asks about, which gets past several conditions at once.
    pub(super) fn fill(&mut self, generated: &mut GeneratedRequest) {
        for (policy, read) in self.reads.clone() {
            if self.rng.u8(..4) > 0 {
                self.edit_at(generated, policy, read, true);
            }
        }
        if generated.operation == Operation::Update && self.rng.bool() {
            generated.old = generated.object.clone();
        }
    }

    pub(super) fn edit(&mut self, generated: &mut GeneratedRequest) {
        match self.rng.u8(..40) {
            0..4 if generated.operation == Operation::Update => {
                generated.old = generated.object.clone()
            }
            4 => self
                .rng
                .choice(generated.params.iter_mut())
                .into_iter()
                .for_each(|params| *params = Value::Null),
            _ => {
                let Some((policy, read)) = self.rng.choice(&self.reads).copied() else {
                    return;
                };
                let aims = self.rng.bool();
                self.edit_at(generated, policy, read, aims);
            }
        }
    }

    fn edit_at(
        &mut self,
        generated: &mut GeneratedRequest,
        policy: usize,
        read: &Read,
        aims: bool,
    ) {
        let (resource, path) = (generated.resource.clone(), read.path.as_slice());
        let is = |names: &[&str]| {
            path.len() == names.len()
                && path
                    .iter()
                    .zip(names)
                    .all(|(key, name)| *key == Key::Name((*name).into()))
        };
        let (value, schema, path) = match (read.root, path) {
            (Root::Object, _) if is(&["metadata", "namespace"]) => {
                return self.rename_namespace(generated, read);
            }
            (Root::Request, _) if is(&["namespace"]) => {
                return self.rename_namespace(generated, read);
            }
            (Root::Namespace, _) if is(&["metadata", "name"]) => {
                return self.rename_namespace(generated, read);
            }
            _ if is(&["kind"])
                || is(&["apiVersion"])
                || (read.root == Root::Params
                    && (is(&["metadata", "name"]) || is(&["metadata", "namespace"]))) =>
            {
                return;
            }
            (Root::Object, _)
                if is(&["metadata", "name"])
                    && generated.operation == Operation::Create
                    && !aims =>
            {
                generated.object.unset("metadata.name");
                return generated.object.set("metadata.generateName", "example-");
            }
            (Root::Object, _) => (&mut generated.object, resource.schema.clone(), path),
            (Root::Old, _) => (&mut generated.old, resource.schema.clone(), path),
            (Root::Namespace, _) => (
                &mut generated.namespace,
                builtin_schema("core.v1.Namespace"),
                path,
            ),
            (Root::Request, [Key::Name(name), rest @ ..]) if name == "userInfo" => {
                generated.user.fill("username", "example");
                (
                    &mut generated.user,
                    builtin_schema("authentication.v1.UserInfo"),
                    rest,
                )
            }
            (Root::Params, _) => {
                let params = self
                    .policies
                    .get(policy)
                    .and_then(|policy| policy.bindings.first()?.params.as_ref());
                let Some((value, params)) = generated.params.get_mut(policy).zip(params) else {
                    return;
                };
                (value, params.resource.schema.clone(), path)
            }
            _ => return,
        };
        if !value.is_null() && !path.is_empty() {
            self.descend(value, &schema, path, read, aims);
        }
        if let Some(path) = resource
            .pod_path()
            .filter(|_| matches!(read.root, Root::Object | Root::Old) && !value.is_null())
        {
            add_mounted_volumes(
                if path.is_empty() {
                    value
                } else {
                    value.place(path)
                }
                .entry("spec"),
            );
        }
    }

    fn rename_namespace(&mut self, generated: &mut GeneratedRequest, read: &Read) {
        generated.namespace.set(
            "metadata.name",
            self.rng
                .choice(&read.constants)
                .filter(|name| name.as_str().is_some())
                .cloned()
                .unwrap_or("example".into()),
        );
    }

    /// With `aims`, it goes all the way and picks a constant. Otherwise it may stop anywhere, and remove or empty that.
    fn descend(
        &mut self,
        owner: &mut Value,
        schema: &Schema,
        path: &[Key],
        read: &Read,
        aims: bool,
    ) {
        let Some((key, rest)) = path.split_first() else {
            return;
        };
        let stops = !aims && self.rng.usize(..2 * rest.len() + 4) == 0;
        let any = Schema::from(Shape::Any);
        let (value, schema, name) =
            if matches!(schema.shape, Shape::List(..)) || matches!(owner, Value::List(_)) {
                let (item, count) = (schema.element().unwrap_or(&any), owner.items().len());
                let index = self.rng.usize(..=count.min(MAX_ITEMS - 1));
                if stops {
                    return drop(owner.take_at(&[index.into()]));
                }
                if index == count {
                    let copy = self
                        .rng
                        .choice(owner.items())
                        .filter(|_| !aims && self.rng.u8(..3) == 0)
                        .cloned();
                    owner.push(copy.unwrap_or_else(|| self.new_item(item)));
                }
                let Some(value) = owner.items_mut().get_mut(index) else {
                    return;
                };
                (value, item, "")
            } else {
                let name = match key {
                    Key::Name(name) => name.to_string(),
                    Key::Any => self.key(owner, read),
                };
                if stops {
                    return drop(owner.remove(&name));
                }
                (
                    owner.entry(&name),
                    schema.member(&name).unwrap_or(&any),
                    if let Key::Name(name) = key {
                        name.as_str()
                    } else {
                        ""
                    },
                )
            };
        match &schema.shape {
            _ if !aims && schema.nullable && self.rng.u8(..4) == 0 => *value = Value::Null,
            Shape::List(..) | Shape::Map(_) | Shape::Struct(_) => {
                if value.is_null() || (!aims && self.rng.usize(..4 * rest.len() + 4) == 0) {
                    *value = completed(&Value::Null, schema);
                    if !aims && self.rng.u8(..3) == 0 {
                        return;
                    }
                }
                let whole = read
                    .constants
                    .iter()
                    .filter(|constant| constant.as_map().is_some() && rest.is_empty());
                match (self.rng.choice(whole.collect::<Vec<_>>()), rest) {
                    (Some(constant), _) if matches!(schema.shape, Shape::Struct(_)) => {
                        *value = constant.clone()
                    }
                    (_, []) if schema.element().is_some() => {
                        self.descend(value, schema, &[Key::Any], read, aims)
                    }
                    _ => self.descend(value, schema, rest, read, aims),
                }
            }
            Shape::Any if !rest.is_empty() => {
                if value.as_map().is_none() && value.items().is_empty() {
                    *value = if rest.first() == Some(&Key::Any) && self.rng.bool() {
                        Vec::new().into()
                    } else {
                        Map::default().into()
                    };
                }
                self.descend(value, schema, rest, read, aims);
            }
            _ => *value = self.scalar(schema, name, read, aims),
        }
    }

    /// A valid item, under one of a few names.
    fn new_item(&mut self, schema: &Schema) -> Value {
        let mut item = completed(&Value::Null, schema);
        let name = self.rng.choice(NAMES).unwrap_or_default();
        for (field, text) in [("name", name.to_owned()), ("mountPath", format!("/{name}"))] {
            if item.field(field).as_str().is_some() {
                item.set(field, text);
            }
        }
        item
    }

    fn key(&mut self, owner: &Value, read: &Read) -> String {
        match self.rng.u8(..6) {
            0 | 1 if !owner.entries().is_empty() => self
                .rng
                .choice(owner.entries())
                .map(|(key, _)| key.to_string())
                .unwrap_or_default(),
            2 => self.text(read, false),
            3 => self.rng.choice(&self.texts).map_or_else(
                || "example.com/a".to_owned(),
                |text| format!("{text}{}", if text.ends_with('/') { "a" } else { "" }),
            ),
            _ => self.rng.choice(NAMES).unwrap_or_default().to_owned(),
        }
    }

    fn text(&mut self, read: &Read, aims: bool) -> String {
        let own: Vec<&str> = read.constants.iter().filter_map(Value::as_str).collect();
        let constant = self
            .rng
            .choice(if own.is_empty() { &self.texts } else { &own })
            .copied()
            .unwrap_or("a");
        match self.rng.u8(..if aims && !own.is_empty() { 5 } else { 12 }) {
            0..4 => constant.to_owned(),
            4 => format!("{constant}a"),
            5 => format!("a{constant}b"),
            6 | 7 => self.rng.choice(ODD_TEXTS).unwrap_or_default().to_owned(),
            _ => self.rng.choice(NAMES).unwrap_or_default().to_owned(),
        }
    }

    fn scalar(&mut self, schema: &Schema, name: &str, read: &Read, aims: bool) -> Value {
        let constant = self
            .rng
            .choice(&read.constants)
            .cloned()
            .unwrap_or_default();
        let near = |rng: &mut Rng, number: i64| {
            number
                .saturating_add(rng.i64(-1..=1))
                .clamp(i32::MIN.into(), i32::MAX.into())
        };
        match (&schema.shape, constant) {
            (_, constant) if schema.allowed.contains(&constant) && aims => constant,
            _ if !schema.allowed.is_empty() => self
                .rng
                .choice(&*schema.allowed)
                .cloned()
                .unwrap_or_default(),
            (Shape::Bool, _) => (self.rng.u8(..4) < 2 + u8::from(aims)).into(),
            (
                Shape::Int32 | Shape::Int64 | Shape::Number | Shape::IntOrString | Shape::Any,
                Value::Int(number),
            ) => near(&mut self.rng, number).into(),
            (Shape::Int32 | Shape::Int64 | Shape::Number, _) => {
                self.rng.choice([0, 1, 2, 1000]).unwrap_or_default().into()
            }
            (Shape::IntOrString, _) if self.rng.bool() => 1.into(),
            (Shape::Quantity, Value::String(text))
                if Quantity::parse(&text).is_ok() && self.rng.bool() =>
            {
                text.into()
            }
            (Shape::Quantity, _) => self
                .rng
                .choice(["1m", "1", "1Mi", "1Pi"])
                .unwrap_or_default()
                .into(),
            (Shape::Bytes | Shape::Time | Shape::MicroTime, _) => completed(&Value::Null, schema),
            (Shape::Any, constant @ Value::Bool(_)) => constant,
            (Shape::Any, _) if !aims && self.rng.bool() => self
                .rng
                .choice([Value::Null, 1.into(), true.into(), Map::default().into()])
                .unwrap_or_default(),
            _ if name == "image" && self.rng.bool() => {
                self.rng.choice(IMAGES).unwrap_or_default().into()
            }
            _ if name == "image" && self.rng.bool() => {
                format!("{}/a:1", self.text(read, aims).trim_end_matches('/')).into()
            }
            _ => self.text(read, aims).into(),
        }
    }
}

/// A mount is valid only with its volume.
pub(super) fn add_mounted_volumes(spec: &mut Value) {
    let containers = ["initContainers", "containers"]
        .into_iter()
        .flat_map(|list| spec.field(list).items());
    let mounted: Vec<Value> = containers
        .flat_map(|container| container.field("volumeMounts").items())
        .map(|mount| mount.field("name").clone())
        .collect();
    for name in mounted {
        if !spec
            .field("volumes")
            .items()
            .iter()
            .any(|volume| *volume.field("name") == name)
        {
            spec.entry("volumes").push(object! { "name" => name });
        }
    }
}
