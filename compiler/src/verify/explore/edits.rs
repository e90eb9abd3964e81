//! Random changes to a request, at the places that policies touch.

use fastrand::Rng;

use super::request::{GeneratedRequest, USUAL_NAMESPACE};
use crate::ir::{PathStep, Read, Root};
use crate::kubernetes::{Operation, Resource, Schema, Shape, builtin_schema};
use crate::object::{Map, Value, object};
use crate::verify::Compiled;
use crate::verify::smallest::completed;

const MAX_ITEMS: usize = 4;

/// A place that a policy reads or writes.
#[derive(Clone, Copy)]
pub(super) struct ReadPlace<'a> {
    pub(super) read: &'a Read,
    pub(super) policy: &'a Compiled,
    /// Of the policy, and so of its params in a request.
    pub(super) position: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intent {
    /// Goes all the way down, and picks a value that some condition asks about.
    Satisfy,
    /// May stop anywhere, and remove or empty what is there.
    Disturb,
}

/// What one edit is after.
#[derive(Clone, Copy)]
pub(super) struct Aim<'a> {
    pub(super) intent: Intent,
    pub(super) constants: &'a [Value],
}

impl Aim<'_> {
    pub(super) fn satisfies(self) -> bool {
        self.intent == Intent::Satisfy
    }
}

pub(super) struct Editor<'a> {
    pub(super) rng: Rng,
    places: Vec<ReadPlace<'a>>,
    /// Every constant of the policies, and every key that ends a path.
    pub(super) texts: Vec<&'a str>,
}

impl<'a> Editor<'a> {
    pub(super) fn new(places: Vec<ReadPlace<'a>>) -> Self {
        let mut texts = Vec::new();
        for ReadPlace { read, .. } in &places {
            texts.extend(read.compared_with.iter().filter_map(Value::as_str));
            texts.extend(read.path.steps.last().and_then(PathStep::as_key));
        }
        Self {
            rng: Rng::with_seed(1),
            places,
            texts,
        }
    }

    /// Gives most places a value that some condition asks about, which gets past several at once.
    pub(super) fn fill(&mut self, request: &mut GeneratedRequest) {
        for place in self.places.clone() {
            if self.rng.u8(..4) > 0 {
                self.edit_at(request, place, Intent::Satisfy);
            }
        }
        if request.operation == Operation::Update && self.rng.bool() {
            request.old = request.object.clone();
        }
    }

    pub(super) fn edit(&mut self, request: &mut GeneratedRequest) {
        match self.rng.u8(..40) {
            0..4 if request.operation == Operation::Update => request.old = request.object.clone(),
            4 => {
                if let Some(params) = self.rng.choice(request.params.iter_mut()) {
                    *params = Value::Null;
                }
            }
            _ => {
                if let Some(place) = self.rng.choice(&self.places).copied() {
                    let intent = if self.rng.bool() {
                        Intent::Satisfy
                    } else {
                        Intent::Disturb
                    };
                    self.edit_at(request, place, intent);
                }
            }
        }
    }

    fn edit_at(&mut self, request: &mut GeneratedRequest, place: ReadPlace<'_>, intent: Intent) {
        let path = &place.read.path;
        let aim = Aim {
            intent,
            constants: &place.read.compared_with,
        };
        let resource = request.resource.clone();
        let is_create = request.operation == Operation::Create;
        match (path.root, path.pattern().as_slice()) {
            (Root::Object, ["metadata", "namespace"])
            | (Root::Request, ["namespace"])
            | (Root::Namespace, ["metadata", "name"]) => self.rename_namespace(request, aim),
            // With another value there, it would be another request or other params.
            (_, ["kind" | "apiVersion"]) | (Root::Params, ["metadata", "name" | "namespace"]) => {}
            (Root::Object, ["metadata", "name"]) if is_create && intent == Intent::Disturb => {
                request.object.unset("metadata.name");
                request.object.set("metadata.generateName", "example-");
            }
            (Root::Object, _) => self.edit_object(&mut request.object, &resource, &path.steps, aim),
            (Root::Old, _) => self.edit_object(&mut request.old, &resource, &path.steps, aim),
            (Root::Namespace, _) => {
                self.descend(
                    &mut request.namespace,
                    &builtin_schema("core.v1.Namespace"),
                    &path.steps,
                    aim,
                );
            }
            (Root::Request, ["userInfo", ..]) => {
                request.user.fill("username", "example");
                let schema = builtin_schema("authentication.v1.UserInfo");
                self.descend(&mut request.user, &schema, path.steps.split_at(1).1, aim);
            }
            (Root::Request, _) => {}
            (Root::Params, _) => {
                let object = request
                    .params
                    .get_mut(place.position)
                    .filter(|object| !object.is_null());
                if let Some((object, params)) = object.zip(place.policy.params()) {
                    self.descend(object, &params.resource.schema, &path.steps, aim);
                }
            }
        }
    }

    fn edit_object(
        &mut self,
        object: &mut Value,
        resource: &Resource,
        steps: &[PathStep],
        aim: Aim<'_>,
    ) {
        if !object.is_null() {
            self.descend(object, &resource.schema, steps, aim);
            add_mounted_volumes(object, resource);
        }
    }

    fn rename_namespace(&mut self, request: &mut GeneratedRequest, aim: Aim<'_>) {
        let name = self.rng.choice(aim.constants).and_then(Value::as_str);
        request
            .namespace
            .set("metadata.name", name.unwrap_or(USUAL_NAMESPACE));
    }

    /// Goes one step into `owner`, which it may lengthen or shorten there.
    fn descend(&mut self, owner: &mut Value, schema: &Schema, steps: &[PathStep], aim: Aim<'_>) {
        let Some((step, rest)) = steps.split_first() else {
            return;
        };
        let removes = !aim.satisfies() && self.rng.usize(..2 * rest.len() + 4) == 0;
        let any = Schema::from(Shape::Any);
        if matches!(schema.shape, Shape::List(..)) || matches!(owner, Value::List(_)) {
            let item_schema = schema.element().unwrap_or(&any);
            let count = owner.items().len();
            let index = self.rng.usize(..=count.min(MAX_ITEMS - 1));
            if removes {
                owner.take_at(&[index.into()]);
                return;
            }
            if index == count {
                let item = self.another_item(owner, item_schema, aim);
                owner.push(item);
            }
            if let Some(item) = owner.items_mut().get_mut(index) {
                self.change(item, item_schema, None, rest, aim);
            }
            return;
        }
        let name = match step.as_key() {
            Some(name) => name.to_owned(),
            None => self.key(owner, aim),
        };
        if removes {
            owner.remove(&name);
        } else {
            self.change(
                owner.entry(&name),
                schema.member(&name).unwrap_or(&any),
                step.as_key(),
                rest,
                aim,
            );
        }
    }

    /// Changes the value of the field `name`, or what lies at `steps` below it.
    fn change(
        &mut self,
        value: &mut Value,
        schema: &Schema,
        name: Option<&str>,
        steps: &[PathStep],
        aim: Aim<'_>,
    ) {
        match &schema.shape {
            _ if !aim.satisfies() && schema.nullable && self.rng.u8(..4) == 0 => {
                *value = Value::Null
            }
            Shape::List(..) | Shape::Map(_) | Shape::Struct(_) => {
                self.change_container(value, schema, steps, aim)
            }
            Shape::Any if !steps.is_empty() => {
                if value.as_map().is_none() && value.items().is_empty() {
                    let is_list = steps.first().is_some_and(|step| step.as_key().is_none())
                        && self.rng.bool();
                    *value = if is_list {
                        Vec::new().into()
                    } else {
                        Map::default().into()
                    };
                }
                self.descend(value, schema, steps, aim);
            }
            _ => *value = self.scalar(schema, name, aim),
        }
    }

    fn change_container(
        &mut self,
        value: &mut Value,
        schema: &Schema,
        steps: &[PathStep],
        aim: Aim<'_>,
    ) {
        if value.is_null() || (!aim.satisfies() && self.rng.usize(..4 * steps.len() + 4) == 0) {
            *value = completed(&Value::Null, schema);
            if !aim.satisfies() && self.rng.u8(..3) == 0 {
                return;
            }
        }
        if !steps.is_empty() {
            return self.descend(value, schema, steps, aim);
        }
        let whole_values: Vec<&Value> = aim
            .constants
            .iter()
            .filter(|constant| constant.as_map().is_some())
            .collect();
        match self.rng.choice(whole_values) {
            Some(constant) if matches!(schema.shape, Shape::Struct(_)) => *value = constant.clone(),
            _ if schema.element().is_some() => {
                self.descend(value, schema, &[PathStep::ANY_KEY], aim)
            }
            _ => {}
        }
    }
}

/// A mount is valid only with its volume.
pub(super) fn add_mounted_volumes(object: &mut Value, resource: &Resource) {
    let spec = match resource.pod_path() {
        None => return,
        Some("") => object.entry("spec"),
        Some(template) => object.place(template).entry("spec"),
    };
    let mounted: Vec<Value> = ["initContainers", "containers"]
        .into_iter()
        .flat_map(|list| spec.field(list).items())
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
