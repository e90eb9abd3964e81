//! Mutations that write a list, map or struct of their inputs as it is, which a server with
//! [`Feature::ReflectedValues`] cannot convert.

use std::collections::HashSet;
use std::{iter, slice};

use super::fields::elements;
use super::{Candidates, Linter};
use crate::admission::inputs::{NAMESPACE_SCHEMA, REQUEST_SCHEMA, has_typed_params};
use crate::admission::policy::{PatchType, Policy};
use crate::cel::{Global, Loop, Macro, Node, is_reflected};
use crate::diagnostic::Code;
use crate::kubernetes::{Feature, Schema, Shape};
use crate::object::{Step, Str};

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
    /// The list or map that is selected there, if the part is only a member of that.
    source: Option<Schema>,
    /// The variable that built its innermost holder.
    built_in: Option<Str>,
}

#[derive(Clone, PartialEq)]
enum Holder {
    List,
    /// The result of `+` on a list that is no wrapper.
    JoinedList,
    Map,
    /// The field of an `Object{…}` that has this name.
    Field(Str),
}

/// What becomes of a part in a field of an `Object{…}` when that field is read.
enum ReadBack {
    Plain,
    StillWrapped,
    Fails,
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
        let object = self
            .holders
            .iter()
            .position(|it| matches!(it, Holder::Field(_)));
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

    /// Follows `cel::unwrap`, from the outermost holder in.
    fn read_back(&self) -> ReadBack {
        let mut is_under_field = true;
        for holder in self.holders.iter().rev() {
            match holder {
                Holder::Field(_) => is_under_field = true,
                Holder::JoinedList => {}
                Holder::List | Holder::Map if is_under_field => is_under_field = false,
                Holder::List | Holder::Map => return ReadBack::StillWrapped,
            }
        }
        if is_under_field || self.schemas.iter().any(has_only_go_primitives) {
            ReadBack::Plain
        } else {
            ReadBack::Fails
        }
    }

    /// What a loop over the value, or an index into it, finds of this part.
    fn item(mut self) -> Option<Self> {
        match self.holders.pop() {
            None => {
                self.source = self.source.or(self.schemas.first().cloned());
                self.schemas = elements(&self.schemas);
            }
            Some(Holder::List | Holder::JoinedList) => {}
            Some(Holder::Map | Holder::Field(_)) => return None,
        }
        if self.holders.is_empty() {
            self.built_in = None;
        }
        Some(self)
    }

    fn help(&self) -> String {
        let has_scalars = |schema: &Schema| schema.element().is_some_and(|it| !is_reflected(it));
        let is_map = |schema: &Schema| matches!(schema.shape, Shape::Map(_));
        if self.all_are(has_scalars) {
            let copy = if self.all_are(is_map) {
                ".transformMap(k, v, v)"
            } else {
                ".map(x, x)"
            };
            return format!("copy it with `{copy}`, which works on every release");
        }
        if self.holders.is_empty() {
            return "take it from the input as `Object{v: …}.v`, which works on every release"
                .to_owned();
        }
        let wrap = "wrap each part of the input where it is read, and keep `+`, `filter` and `map` \
                    outside the braces: `Object{v: …}.v + …`";
        match &self.built_in {
            Some(name) => format!(
                "`Object` is not available in `variables`, so write `variables.{name}` out here; \
                 {wrap}"
            ),
            None => wrap.to_owned(),
        }
    }
}

/// Amounts, times and the like are structs in Go.
fn has_only_go_primitives(schema: &Schema) -> bool {
    match &schema.shape {
        Shape::List(element, _) | Shape::Map(element) => has_only_go_primitives(element),
        shape => matches!(
            shape,
            Shape::String
                | Shape::Bytes
                | Shape::Int32
                | Shape::Int64
                | Shape::Number
                | Shape::Bool
        ),
    }
}

fn held(mut parts: Vec<Part>, holder: &Holder) -> Vec<Part> {
    for part in &mut parts {
        part.holders.push(holder.clone());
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
    /// The parts that the server cannot convert, each with the offset of what converts it.
    refused: Vec<(usize, Part)>,
}

impl Flow<'_> {
    /// They go into a patch.
    fn write(&mut self, parts: Vec<Part>, offset: usize) {
        let refused = parts.into_iter().filter(Part::is_refused);
        self.refused.extend(refused.map(|part| (offset, part)));
    }

    fn parts(&mut self, node: &Node) -> Vec<Part> {
        let mut parts = match node {
            Node::Global(root) => self.input(*root),
            Node::Local(slot) => self.locals.get(*slot).cloned().unwrap_or_default(),
            Node::Variable(index) => self.variables.get(*index).cloned().unwrap_or_default(),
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
                &Holder::List,
            ),
            Node::Map(entries) => held(
                self.of_all(entries.iter().map(|it| &it.value)),
                &Holder::Map,
            ),
            Node::Struct { name, fields, .. } if name == "JSONPatch" => {
                for field in fields.iter().filter(|field| field.key == "value") {
                    let parts = self.parts(&field.value);
                    self.write(parts, field.offset);
                }
                Vec::new()
            }
            Node::Struct { fields, .. } => {
                let mut parts = Vec::new();
                for field in fields {
                    let own = self.of_all(iter::once(&field.value));
                    parts.extend(held(own, &Holder::Field(field.key.clone())));
                }
                parts
            }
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
            source: None,
            built_in: None,
        }]
    }

    /// Of a list or map that the expression built, it is not known which member a key picks.
    fn select(&mut self, parts: Vec<Part>, key: &Node, offset: usize) -> Vec<Part> {
        let (mut parts, in_holders): (Vec<Part>, Vec<Part>) =
            parts.into_iter().partition(|part| part.holders.is_empty());
        for part in &mut parts {
            part.schemas = match key.as_text() {
                Some(key) => self.linter.members_named(&part.schemas, key),
                None => elements(&part.schemas),
            };
            part.offset = Some(offset);
            part.source = None;
        }
        for part in in_holders {
            parts.extend(self.read_field(part, key, offset));
        }
        parts
    }

    /// What is still wrapped of a part once this field of the `Object{…}` round it is read.
    fn read_field(&mut self, mut part: Part, key: &Node, offset: usize) -> Option<Part> {
        let Some(Holder::Field(name)) = part.holders.pop() else {
            return None;
        };
        if key.as_text() != Some(&name) {
            return None;
        }
        match part.read_back() {
            ReadBack::Plain => None,
            ReadBack::StillWrapped => Some(part),
            ReadBack::Fails => {
                self.refused.push((offset, part));
                None
            }
        }
    }

    fn call(&mut self, name: &str, arguments: &[Node]) -> Vec<Part> {
        let operands: Vec<Vec<Part>> = arguments.iter().map(|it| self.parts(it)).collect();
        let starts_with_wrapper = operands
            .first()
            .is_some_and(|first| first.iter().any(Part::is_wrapped_list));
        let parts = operands.concat();
        match name {
            "dyn" | "value" | "optional.of" => parts,
            "_+_" if !starts_with_wrapper => held(items(parts), &Holder::JoinedList),
            "_+_" | "slice" | "reverse" | "distinct" => held(items(parts), &Holder::List),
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
            Macro::List => held(body, &Holder::List),
            Macro::Map => held(body, &Holder::Map),
            Macro::SortBy => held(member, &Holder::List),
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
            refused: Vec::new(),
        };
        for variable in &policy.variables {
            let mut parts = flow.parts(&variable.program.root);
            for part in &mut parts {
                // That offset is into another expression than the mutation.
                part.offset = None;
                if !part.holders.is_empty() {
                    part.built_in.get_or_insert_with(|| variable.name.clone());
                }
            }
            flow.variables.push(parts);
        }
        let result = flow.parts(&mutation.program.root);
        match mutation.patch_type {
            // Each `JSONPatch{…}` has been seen to.
            PatchType::JsonPatch => {}
            PatchType::ApplyConfiguration => flow.write(result, 0),
        }
        let mut reported = HashSet::new();
        for (fallback, part) in flow.refused {
            let offset = part.offset.unwrap_or(fallback);
            if reported.insert(offset) {
                let message = message(&part, policy);
                self.report(Code::FailsAfterUpgrade, Some(offset), message, part.help());
            }
        }
    }
}

fn sort_of(schema: Option<&Schema>) -> &'static str {
    match schema.map(|schema| &schema.shape) {
        Some(Shape::List(..)) => "list",
        Some(Shape::Map(_)) => "map",
        _ => "struct",
    }
}

fn message(part: &Part, policy: &Policy) -> String {
    let sort = sort_of(part.schemas.first());
    let written = match &part.source {
        Some(source) => format!("the {sort}s in this {}", sort_of(Some(source))),
        None => format!("this {sort}"),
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
    format!("from Kubernetes {release}, writing {written} of `{input}` fails{when}")
}
