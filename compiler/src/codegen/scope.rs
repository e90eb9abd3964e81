//! What all of one policy's expressions share: its variables, and the requests that it sees.

use std::collections::HashMap;
use std::sync::Arc;

use super::dispatch::dispatch;
use super::reflected::has_reflected_objects;
use super::tree::{Cel, Node, settled};
use super::{Generated, OutputError};
use crate::cel::{Type, type_identifier};
use crate::ir::VariableId;
use crate::kubernetes::{Operation, Resource};
use crate::object::Str;

/// CEL's reserved words, and the names that its checker or its libraries have taken.
const TAKEN: &str = "as break const continue else false for function if import in let loop \
    namespace null package return true var void while object oldObject params request \
    namespaceObject authorizer variables optional format sets strings ip cidr lists jsonpatch dyn \
    net google Object JSONPatch __result__";

/// Nodes generated for one expression, those that fold away included. A test for presence repeats
/// its operand, so nested fallbacks can grow exponentially. The server takes far less than this.
const MAX_NODES: usize = 1_000_000;

/// The resources and operations that an expression is evaluated for. By default, it is for one
/// request that has an object.
#[derive(Clone, Default)]
pub(crate) struct RequestShape {
    resources: Vec<Arc<Resource>>,
    operations: Vec<Operation>,
}

impl RequestShape {
    pub(crate) fn of<'r>(
        requests: impl IntoIterator<Item = (&'r Arc<Resource>, &'r [Operation])>,
    ) -> Self {
        let mut shape = Self::default();
        for (resource, operations) in requests {
            shape.resources.push(resource.clone());
            shape.operations.extend(operations);
        }
        shape
    }
}

/// Match conditions cannot use a policy's variables.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PolicyVariables {
    InReach,
    OutOfReach,
}

pub(super) struct Scope {
    shape: RequestShape,
    variables: Vec<(Str, Cel)>,
    /// What stands for each `let` that has been given a variable.
    pub(super) lets: HashMap<VariableId, Cel>,
    /// For the resource whose expression is being generated.
    pub(super) objects_are_reflected: bool,
    nodes: usize,
}

/// The name, with a number after it if it is reserved or taken.
pub(super) fn unique_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> Str {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while is_reserved(&name) || is_taken(&name) {
        number += 1;
        name = format!("{wanted}{number}");
    }
    name.into()
}

fn is_reserved(name: &str) -> bool {
    TAKEN.split_whitespace().any(|word| word == name) || type_identifier(name).is_some()
}

impl Scope {
    pub(super) fn new(shape: RequestShape) -> Self {
        Self {
            shape,
            variables: Vec::new(),
            lets: HashMap::new(),
            objects_are_reflected: true,
            nodes: 0,
        }
    }

    pub(super) fn start_expression(&mut self, resource: &Resource) {
        self.objects_are_reflected = has_reflected_objects(resource);
        self.nodes = 0;
    }

    pub(super) fn count_node(&mut self) -> Generated<()> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            let reason = format!("an expression has more than the limit of {MAX_NODES} parts");
            return Err(OutputError::TooLarge(reason));
        }
        Ok(())
    }

    /// Each uses only those before it.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &Cel)> {
        self.variables
            .iter()
            .map(|(name, value)| (name.as_str(), value))
    }

    /// A use of the variable with this value, which is added if it is new.
    pub(super) fn variable(&mut self, wanted: &str, value: Cel) -> Cel {
        if matches!(*value.node, Node::Word(_) | Node::Literal(_)) {
            return value;
        }
        let ty = settled(&value.ty).as_variable();
        let name = match self.variables.iter().find(|(_, known)| *known == value) {
            Some((name, _)) => name.clone(),
            None => {
                let name = unique_name(wanted, |name| {
                    self.variables().any(|(known, _)| known == name)
                });
                self.variables.push((name.clone(), value));
                name
            }
        };
        Cel::word(format!("variables.{name}"), ty)
    }

    /// On delete there is only the stored object.
    pub(super) fn object(&self) -> Cel {
        let [object, old] = ["object", "oldObject"].map(|name| Cel::word(name, Type::Dyn));
        let operations = &self.shape.operations;
        if !operations.contains(&Operation::Delete) {
            object
        } else if operations
            .iter()
            .all(|operation| *operation == Operation::Delete)
        {
            old
        } else {
            Cel::choose(object.clone().equals(Cel::null()), old, object)
        }
    }

    /// `value` is given the keys that lead to each resource's pod template.
    fn by_pod_path(&self, value: impl Fn(Vec<&str>) -> Cel) -> Generated {
        let cases = self.shape.resources.iter().filter_map(|resource| {
            let keys = resource.pod_path()?.split_terminator('.').collect();
            Some((resource.clone(), value(keys)))
        });
        dispatch(cases.collect())
    }

    pub(super) fn pod(&mut self, variables: PolicyVariables) -> Generated {
        self.template_of(&self.object(), "pod", variables)
    }

    pub(super) fn old_pod(&mut self, variables: PolicyVariables) -> Generated {
        self.template_of(&Cel::word("oldObject", Type::Dyn), "oldPod", variables)
    }

    fn template_of(&mut self, object: &Cel, name: &str, variables: PolicyVariables) -> Generated {
        let pod = self.by_pod_path(|keys| keys.into_iter().fold(object.clone(), Cel::field))?;
        Ok(match variables {
            PolicyVariables::InReach => self.variable(name, pod),
            PolicyVariables::OutOfReach => pod,
        })
    }

    pub(super) fn pod_pointer(&mut self) -> Generated {
        let pointer = self.by_pod_path(|keys| {
            Cel::text(&keys.iter().flat_map(|key| ["/", key]).collect::<String>())
        })?;
        Ok(self.variable("podPath", pointer))
    }
}
