//! Mutations that write a list, map or struct of their inputs as it is, which a server with
//! [`Feature::ReflectedValues`] cannot convert.

use std::slice;

use super::fields::elements;
use super::{Candidates, Linter};
use crate::admission::inputs::{NAMESPACE_SCHEMA, REQUEST_SCHEMA, has_typed_params};
use crate::admission::policy::{PatchType, Policy};
use crate::cel::{Global, Loop, Macro, Node, is_reflected};
use crate::diagnostic::Code;
use crate::kubernetes::{Feature, Schema, Shape};
use crate::object::Step;

/// Further parts of one value are not followed, which bounds the analysis.
const MAX_PARTS: usize = 16;

/// A part of an input that a value is, or holds.
#[derive(Clone)]
struct Part {
    root: Global,
    schemas: Candidates,
    /// What the expression has built round it, from the inside out.
    holders: Vec<Holder>,
    /// Where the expression last selects it.
    offset: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    List,
    /// The result of `+` on a list that is no wrapper.
    JoinedList,
    Map,
    Object,
}

impl Part {
    fn all_are(&self, test: impl Fn(&Schema) -> bool) -> bool {
        !self.schemas.is_empty() && self.schemas.iter().all(test)
    }

    fn is_wrapped_list(&self) -> bool {
        self.holders.is_empty() && self.all_are(|schema| matches!(schema.shape, Shape::List(..)))
    }

    fn is_refused(&self) -> bool {
        if !self.all_are(is_reflected) {
            return false;
        }
        let object = self.holders.iter().position(|it| *it == Holder::Object);
        match (object, self.holders.first()) {
            // A field converts what stands directly under it, or in a joined list.
            (Some(object), _) => {
                let mut between = self.holders.iter().take(object);
                between.any(|holder| *holder != Holder::JoinedList)
            }
            (None, Some(Holder::JoinedList)) => self.all_are(|schema| schema.as_struct().is_some()),
            (None, _) => true,
        }
    }

    /// What a loop over the value, or an index into it, finds of this part.
    fn item(mut self) -> Option<Self> {
        match self.holders.pop() {
            None => self.schemas = elements(&self.schemas),
            Some(Holder::List | Holder::JoinedList) => {}
            Some(Holder::Map | Holder::Object) => return None,
        }
        Some(self)
    }

    fn help(&self) -> &'static str {
        let has_scalars = |schema: &Schema| schema.element().is_some_and(|it| !is_reflected(it));
        let is_map = |schema: &Schema| matches!(schema.shape, Shape::Map(_));
        if !self.all_are(has_scalars) {
            "take it from the input as `Object{v: …}.v`, which works on every release"
        } else if self.all_are(is_map) {
            "copy it with `.transformMap(k, v, v)`, which works on every release"
        } else {
            "copy it with `.map(x, x)`, which works on every release"
        }
    }
}

fn held(mut parts: Vec<Part>, holder: Holder) -> Vec<Part> {
    for part in &mut parts {
        part.holders.push(holder);
    }
    parts
}

fn items(parts: Vec<Part>) -> Vec<Part> {
    parts.into_iter().filter_map(Part::item).collect()
}

/// Follows the parts of the inputs through an expression. What it cannot follow, it forgets.
struct Flow<'a> {
    linter: &'a Linter<'a>,
    objects: &'a [Schema],
    params: &'a [Schema],
    variables: Vec<Vec<Part>>,
    locals: Vec<Vec<Part>>,
    /// The parts in the value of each `JSONPatch{…}`, with that value's offset.
    patched: Vec<(usize, Vec<Part>)>,
}

impl Flow<'_> {
    fn parts(&mut self, node: &Node) -> Vec<Part> {
        let mut parts = match node {
            Node::Global(root) => self.input(*root),
            Node::Local(slot) => self.locals.get(*slot).cloned().unwrap_or_default(),
            Node::Variable(index) => {
                let mut parts = self.variables.get(*index).cloned().unwrap_or_default();
                // Those offsets are into another expression.
                parts.iter_mut().for_each(|part| part.offset = None);
                parts
            }
            Node::Path {
                base,
                steps,
                test: false,
            } => {
                let mut parts = self.parts(base);
                for step in steps {
                    parts = self.select(parts, &step.key, step.offset);
                }
                parts
            }
            Node::Conditional(nodes) => self.of_all(nodes.iter().skip(1)),
            Node::Fallback { operands, .. } => self.of_all(operands.iter()),
            Node::List(entries) => held(
                self.of_all(entries.iter().map(|it| &it.value)),
                Holder::List,
            ),
            Node::Map(entries) => {
                held(self.of_all(entries.iter().map(|it| &it.value)), Holder::Map)
            }
            Node::Struct { name, fields, .. } if name == "JSONPatch" => {
                for field in fields.iter().filter(|field| field.key == "value") {
                    let parts = self.parts(&field.value);
                    self.patched.push((field.offset, parts));
                }
                Vec::new()
            }
            Node::Struct { fields, .. } => held(
                self.of_all(fields.iter().map(|it| &it.value)),
                Holder::Object,
            ),
            Node::Loop(each) => self.comprehension(each),
            Node::Call {
                function,
                arguments,
                ..
            } => self.call(function.name, arguments),
            _ => Vec::new(),
        };
        parts.truncate(MAX_PARTS);
        parts
    }

    fn of_all<'n>(&mut self, nodes: impl Iterator<Item = &'n Node>) -> Vec<Part> {
        let parts = nodes.flat_map(|node| self.parts(node));
        // Scalars would crowd out the parts that matter.
        parts.filter(|part| part.all_are(is_reflected)).collect()
    }

    fn input(&self, root: Global) -> Vec<Part> {
        let schemas = match root {
            Global::Object | Global::OldObject => self.objects,
            Global::Params => self.params,
            Global::Request => slice::from_ref(&*REQUEST_SCHEMA),
            Global::Namespace => slice::from_ref(&*NAMESPACE_SCHEMA),
            Global::Authorizer | Global::RequestResource => &[],
        };
        vec![Part {
            root,
            schemas: schemas.to_vec(),
            holders: Vec::new(),
            offset: None,
        }]
    }

    /// Of a list or map that the expression built, it is not known which member a key picks.
    fn select(&self, mut parts: Vec<Part>, key: &Node, offset: usize) -> Vec<Part> {
        parts.retain(|part| part.holders.is_empty());
        for part in &mut parts {
            part.schemas = match key.as_text() {
                Some(key) => self.linter.members_named(&part.schemas, key),
                None => elements(&part.schemas),
            };
            part.offset = Some(offset);
        }
        parts
    }

    fn call(&mut self, name: &str, arguments: &[Node]) -> Vec<Part> {
        let operands: Vec<Vec<Part>> = arguments.iter().map(|it| self.parts(it)).collect();
        let starts_with_wrapper = operands
            .first()
            .is_some_and(|first| first.iter().any(Part::is_wrapped_list));
        let parts = operands.concat();
        match name {
            "dyn" | "value" | "optional.of" => parts,
            "_+_" if !starts_with_wrapper => held(items(parts), Holder::JoinedList),
            "_+_" | "slice" | "reverse" | "distinct" => held(items(parts), Holder::List),
            "first" | "last" => {
                let inputs = parts.into_iter().filter(Part::is_wrapped_list);
                items(inputs.collect())
            }
            _ => Vec::new(),
        }
    }

    fn comprehension(&mut self, each: &Loop) -> Vec<Part> {
        let mut range = self.parts(&each.range);
        let outer = self.locals.len();
        let member = match each.kind {
            Macro::OptMap | Macro::OptFlatMap => range,
            _ if each.two_variables => {
                self.locals.push(Vec::new());
                items(range)
            }
            // With one variable, a map gives only its keys.
            _ => {
                range.retain(|part| part.is_wrapped_list() || !part.holders.is_empty());
                items(range)
            }
        };
        self.locals.push(member.clone());
        let body = self.parts(&each.body);
        self.locals.truncate(outer);
        match each.kind {
            Macro::OptMap | Macro::OptFlatMap => body,
            // The entries of the body's map go into a new one.
            Macro::MapEntry => {
                let in_literal = |part: &Part| part.holders.last() == Some(&Holder::Map);
                body.into_iter().filter(in_literal).collect()
            }
            Macro::List => held(body, Holder::List),
            Macro::Map => held(body, Holder::Map),
            Macro::SortBy => held(member, Holder::List),
            Macro::All | Macro::Exists | Macro::ExistsOne => Vec::new(),
        }
    }
}

impl Linter<'_> {
    /// Looks at the mutation that `self.path` leads to.
    pub(super) fn upgrade(&mut self, policy: &Policy, objects: &[Schema]) {
        let position = self.path.iter().find_map(|step| match step {
            Step::Index(position) => Some(*position),
            Step::Key(_) => None,
        });
        let Some(mutation) = position.and_then(|position| policy.mutations.get(position)) else {
            return;
        };
        let is_builtin = |schema: &Schema| schema.as_struct().is_some_and(|it| it.builtin);
        let params: Candidates = policy
            .param_kind
            .iter()
            .filter_map(|(api_version, kind)| self.catalog.by_kind(api_version, kind))
            .filter(|resource| has_typed_params(resource))
            .map(|resource| resource.schema.clone())
            .collect();
        let mut flow = Flow {
            linter: self,
            objects: if objects.iter().all(is_builtin) {
                objects
            } else {
                &[]
            },
            params: &params,
            variables: Vec::new(),
            locals: Vec::new(),
            patched: Vec::new(),
        };
        for variable in &policy.variables {
            let parts = flow.parts(&variable.program.root);
            flow.variables.push(parts);
        }
        let result = flow.parts(&mutation.program.root);
        let written = match mutation.patch_type {
            PatchType::JsonPatch => flow.patched,
            PatchType::ApplyConfiguration => vec![(0, result)],
        };
        for (offset, parts) in written {
            if let Some(part) = parts.iter().find(|part| part.is_refused()) {
                let offset = Some(part.offset.unwrap_or(offset));
                self.report(
                    Code::FailsAfterUpgrade,
                    offset,
                    message(part, policy),
                    part.help(),
                );
            }
        }
    }
}

fn message(part: &Part, policy: &Policy) -> String {
    let sort = match part.schemas.first().map(|schema| &schema.shape) {
        Some(Shape::List(..)) => "list",
        Some(Shape::Map(_)) => "map",
        _ => "struct",
    };
    let input = match part.root {
        Global::Object => "object",
        Global::OldObject => "oldObject",
        Global::Params => "params",
        Global::Request => "request",
        Global::Namespace => "namespaceObject",
        Global::Authorizer | Global::RequestResource => "authorizer",
    };
    let is_object = matches!(part.root, Global::Object | Global::OldObject);
    let when = if is_object && policy.conditions.is_empty() {
        ", once any policy's match conditions have run"
    } else {
        ""
    };
    let release = Feature::ReflectedValues.first_release();
    format!("from Kubernetes {release}, writing this {sort} of `{input}` fails{when}")
}
