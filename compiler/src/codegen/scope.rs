//! What all of one policy's expressions share: its variables, and the way to tell its kinds apart.

use std::sync::Arc;

use super::tree::{Cel, Node, settled};
use crate::cel::{Type, type_identifier};
use crate::check::{Form, ResourcePolicy, Term};
use crate::kubernetes::{Operation, Resource};
use crate::object::Str;

/// CEL's reserved words, and the names that its checker or its libraries have taken.
const TAKEN: &str = "as break const continue else false for function if import in let loop namespace null package return true var \
    void while object oldObject params request namespaceObject authorizer variables optional format sets strings ip cidr lists \
    jsonpatch dyn net google Object JSONPatch __result__";

pub(super) struct Scope {
    resources: Vec<Arc<Resource>>,
    operations: Vec<Operation>,
    pub(super) variables: Vec<(Str, Cel)>,
}

fn unique(wanted: &str, is_taken: impl Fn(&str) -> bool) -> Str {
    let is_reserved = |name: &str| {
        TAKEN.split_whitespace().any(|word| word == name) || type_identifier(name).is_some()
    };
    let wanted = wanted.rsplit(' ').next().unwrap_or(wanted);
    let mut candidates = (1..).map(|number| {
        if number == 1 {
            wanted.to_owned()
        } else {
            format!("{wanted}{number}")
        }
    });
    candidates
        .find(|name| !is_reserved(name) && !is_taken(name))
        .unwrap_or_default()
        .into()
}

impl Scope {
    pub(super) fn new(variants: &[ResourcePolicy]) -> Self {
        let resources = variants
            .iter()
            .map(|variant| variant.resource.clone())
            .collect();
        Self {
            resources,
            operations: variants
                .iter()
                .flat_map(|variant| variant.operations.clone())
                .collect(),
            variables: Vec::new(),
        }
    }

    pub(super) fn local_name<'a>(
        variable: &Term,
        taken: impl Iterator<Item = &'a Cel> + Clone,
    ) -> Str {
        let wanted = if let Form::Variable(variable) = &variable.form {
            variable.name.as_str()
        } else {
            "item"
        };
        unique(wanted, |name| {
            taken
                .clone()
                .any(|local| matches!(&*local.node, Node::Word(word) if word == name))
        })
    }

    /// A use of the variable with this value, which is added if it is new.
    pub(super) fn variable(&mut self, wanted: &str, value: Cel) -> Cel {
        if matches!(*value.node, Node::Word(_) | Node::Text(_)) {
            return value;
        }
        let ty = settled(&value.ty).as_variable();
        let name = self
            .variables
            .iter()
            .find(|(_, known)| *known == value)
            .map(|(name, _)| name.clone())
            .unwrap_or_else(|| {
                let name = unique(wanted, |name| {
                    self.variables.iter().any(|(known, _)| known == name)
                });
                self.variables.push((name.clone(), value));
                name
            });
        Cel::word(format!("variables.{name}"), ty)
    }

    pub(super) fn request() -> Cel {
        Cel::word("request", Type::named("kubernetes.AdmissionRequest"))
    }

    /// On delete there is only the stored object.
    pub(super) fn object(&self) -> Cel {
        let [object, old] = ["object", "oldObject"].map(|name| Cel::word(name, Type::Dyn));
        match self
            .operations
            .iter()
            .filter(|operation| **operation == Operation::Delete)
            .count()
        {
            0 => object,
            deletes if deletes == self.operations.len() => old,
            _ => Cel::choose(object.clone().equals(Cel::null()), old, object),
        }
    }

    fn by_pod_path(&self, value: impl Fn(Vec<&str>) -> Cel) -> Cel {
        let case = |resource: &Arc<Resource>| {
            Some((
                resource.clone(),
                value(resource.pod_path()?.split_terminator('.').collect()),
            ))
        };
        dispatch(self.resources.iter().filter_map(case).collect())
    }

    pub(super) fn pod(&mut self, as_variable: bool) -> Cel {
        let pod = self.by_pod_path(|steps| steps.into_iter().fold(self.object(), Cel::field));
        if as_variable {
            self.variable("pod", pod)
        } else {
            pod
        }
    }

    pub(super) fn pod_pointer(&mut self) -> Cel {
        let pointer = self.by_pod_path(|steps| {
            Cel::text(
                &steps
                    .iter()
                    .flat_map(|step| ["/", step])
                    .collect::<String>(),
            )
        });
        self.variable("podPath", pointer)
    }
}

/// Gives each resource its own expression. Resources with the same one share it, and the most common needs no test.
pub(super) fn dispatch(cases: Vec<(Arc<Resource>, Cel)>) -> Cel {
    let mut groups: Vec<(Vec<Arc<Resource>>, Cel)> = Vec::new();
    for (resource, cel) in cases {
        match groups.iter_mut().find(|(_, known)| *known == cel) {
            Some((resources, _)) => resources.push(resource),
            None => groups.push((vec![resource], cel)),
        }
    }
    groups.sort_by_key(|(resources, _)| resources.len());
    let combine = |(mut later, otherwise): (Vec<Arc<Resource>>, Cel),
                   (own, cel): (Vec<Arc<Resource>>, Cel)| {
        let test = is_one_of(&own, &later);
        later.extend(own);
        (later, Cel::choose(test, cel, otherwise))
    };
    groups
        .into_iter()
        .rev()
        .reduce(combine)
        .map_or_else(Cel::null, |(_, cel)| cel)
}

/// Tells `own` from `others` by the plainest attribute that can.
fn is_one_of(own: &[Arc<Resource>], others: &[Arc<Resource>]) -> Cel {
    let of_resource = |field| Scope::request().field("resource").field(field);
    let subresource = Scope::request()
        .member(Cel::text("subResource"), true, true)
        .or_value(Cel::text(""));
    let whole = [
        of_resource("group"),
        of_resource("version"),
        of_resource("resource"),
        subresource.clone(),
    ];
    type Attribute = fn(&Resource) -> String;
    let attributes: [(Cel, Attribute); 4] = [
        (Scope::request().field("kind").field("kind"), |resource| {
            resource.kind.to_string()
        }),
        (subresource, |resource| resource.subresource.to_string()),
        (of_resource("version"), |resource| {
            resource.version.to_string()
        }),
        (
            Cel::call("join", true, vec![Cel::values(whole), Cel::text("/")]),
            |resource| {
                [
                    &resource.group,
                    &resource.version,
                    &resource.plural,
                    &resource.subresource,
                ]
                .map(Str::as_str)
                .join("/")
            },
        ),
    ];
    let separates = |(_, of): &(Cel, Attribute)| {
        own.iter()
            .all(|mine| others.iter().all(|other| of(mine) != of(other)))
    };
    let Some((attribute, of)) = attributes.into_iter().find(separates) else {
        return Cel::truth(false);
    };
    let mut values: Vec<String> = own.iter().map(|resource| of(resource)).collect();
    values.dedup();
    match values.as_slice() {
        [only] => attribute.equals(Cel::text(only)),
        _ => Cel::call(
            "@in",
            false,
            vec![
                attribute,
                Cel::values(values.iter().map(|value| Cel::text(value))),
            ],
        ),
    }
}
