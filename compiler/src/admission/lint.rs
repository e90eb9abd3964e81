//! Mistakes in hand-written policies that the server accepts without a word.

use std::sync::Arc;

use super::Policies;
use super::patch::{is_atomic, unescape};
use super::policy::{Finding, Matcher, Policy, Rule};
use crate::cel::{Global, Node, Program, Segment};
use crate::diagnostic::{Code, Help};
use crate::kubernetes::{Catalog, Resource, Schema, Shape, builtin_schema};
use crate::object::{Step, Str};

const OPERATIONS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];
/// Stands for a part of a patch path that is computed.
const COMPUTED: char = '\0';

pub(crate) fn lint(policies: &Policies, catalog: &Catalog) -> Vec<Finding> {
    let mut linter = Linter {
        catalog,
        object: 0,
        path: Vec::new(),
        findings: Vec::new(),
    };
    for binding in &policies.orphans {
        (linter.object, linter.path) = (binding.object, vec!["spec".into(), "policyName".into()]);
        let help = Help::closest(
            &binding.policy,
            policies
                .all()
                .map(|policy| policy.name.as_str())
                .filter(|name| *name != binding.policy),
        );
        let help = help.unwrap_or_else(|| {
            "a binding without its policy does nothing; pass both together".into()
        });
        linter.report(
            Code::BindingWithoutPolicy,
            None,
            format!(
                "there is no policy `{}` of this binding's kind",
                binding.policy
            ),
            help,
        );
    }
    policies.all().for_each(|policy| linter.policy(policy));
    linter.findings
}

struct Linter<'a> {
    catalog: &'a Catalog,
    object: usize,
    path: Vec<Step>,
    findings: Vec<Finding>,
}

/// The schemas that a value may have, one for each kind that a policy matches.
type Candidates = Vec<Schema>;

fn is_open(schema: &Schema) -> bool {
    matches!(schema.shape, Shape::Any)
        || schema
            .as_struct()
            .is_some_and(|definition| definition.keeps_unknown_fields)
}

fn elements(schemas: &[Schema]) -> Candidates {
    schemas
        .iter()
        .map(|schema| schema.element().cloned().unwrap_or(Shape::Any.into()))
        .collect()
}

fn path_template(node: &Node) -> String {
    match node {
        Node::Call {
            function,
            arguments,
            ..
        } if function.name == "_+_" => arguments.iter().map(path_template).collect(),
        other => other.as_text().map_or(COMPUTED.to_string(), Str::to_string),
    }
}

fn builds_object(node: &Node) -> Option<usize> {
    match node {
        Node::Struct { offset, .. } => Some(*offset),
        Node::Call {
            function,
            arguments,
            ..
        } if function.name == "dyn" => arguments.iter().find_map(builds_object),
        Node::Conditional(nodes) => nodes.iter().skip(1).find_map(builds_object),
        _ => None,
    }
}

/// The offset of an `Object…{}` that stands directly in a list or map.
fn nested_object(node: &Node) -> Option<usize> {
    let member = |node: &Node| builds_object(node).or_else(|| nested_object(node));
    match node {
        Node::List(items) => items.iter().find_map(|item| member(&item.value)),
        Node::Map(entries) => entries.iter().find_map(|entry| member(&entry.value)),
        Node::Loop(each) => member(&each.body).filter(|_| each.builds_collection()),
        Node::Conditional(nodes) => nodes.iter().skip(1).find_map(nested_object),
        Node::Call {
            function,
            arguments,
            ..
        } if function.name == "dyn" => arguments.iter().find_map(nested_object),
        _ => None,
    }
}

impl Linter<'_> {
    fn report(
        &mut self,
        code: Code,
        offset: Option<usize>,
        message: String,
        help: impl Into<Help>,
    ) {
        let finding = Finding {
            object: self.object,
            path: self.path.clone(),
            offset,
            code,
            message,
            help: Some(help.into()),
            exceeds_limit: false,
        };
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    fn policy(&mut self, policy: &Policy) {
        for binding in &policy.bindings {
            self.object = binding.object;
            self.rules(&binding.matcher, "matchResources");
        }
        self.object = policy.object;
        if policy.bindings.is_empty() {
            self.path = vec!["metadata".into(), "name".into()];
            let help = "a policy does nothing until a binding names it".to_owned();
            self.report(
                Code::PolicyWithoutBinding,
                None,
                format!("no binding names the policy `{}`", policy.name),
                help,
            );
        }
        let objects = self.rules(&policy.matcher, "matchConstraints");
        let params = policy.param_kind.as_ref().and_then(|(api_version, kind)| {
            let known = self
                .catalog
                .by_kind(api_version, kind)
                .map(|resource| resource.schema.clone());
            if known.is_none() {
                self.path = vec!["spec".into(), "paramKind".into(), "kind".into()];
                let help = Help::closest(
                    kind,
                    self.catalog
                        .kinds()
                        .map(|resource| resource.kind.as_str())
                        .filter(|name| name != kind),
                );
                let help = help
                    .unwrap_or_else(|| "check `apiVersion`, or pass the CRD with --schema".into());
                self.report(
                    Code::NoSchema,
                    None,
                    format!("there is no schema for {api_version} {kind}"),
                    help,
                );
            }
            known
        });
        for (path, program) in policy.programs() {
            self.path = path;
            self.reads(policy, program, &objects, params.as_ref());
            if self.path.contains(&"applyConfiguration".into()) {
                self.literal(&program.root, &objects, true);
            }
            program.root.walk(&mut |node| self.patch(node, &objects));
        }
    }

    /// Checks the resource names, and gives the schemas of what the rules match.
    fn rules(&mut self, matcher: &Matcher, key: &str) -> Candidates {
        let mut schemas = Vec::new();
        for (list, rules) in [
            ("resourceRules", &matcher.rules),
            ("excludeResourceRules", &matcher.exclusions),
        ] {
            for (index, rule) in rules.iter().enumerate() {
                let covered: Vec<&Arc<Resource>> = self
                    .catalog
                    .resources()
                    .filter(|resource| rule.covers(resource))
                    .collect();
                let mut complete = !rule.groups.contains(&"*".into())
                    || !rule.resources.iter().any(|entry| entry.starts_with('*'));
                for (position, entry) in rule.resources.iter().enumerate() {
                    if !covered.iter().any(|resource| Rule::names(entry, resource)) {
                        self.path = vec![
                            "spec".into(),
                            key.into(),
                            list.into(),
                            index.into(),
                            "resources".into(),
                            position.into(),
                        ];
                        complete &= self.unmatched(rule, entry);
                    }
                }
                if list == "resourceRules" {
                    schemas.extend(covered.iter().map(|resource| resource.schema.clone()));
                    schemas.extend((!complete).then(|| Shape::Any.into()));
                }
            }
        }
        schemas
    }

    /// Says whether the entry is known to match nothing, and not just to have no schema.
    fn unmatched(&mut self, rule: &Rule, entry: &str) -> bool {
        let catalog = self.catalog;
        let is_known = |group: &Str| {
            catalog.resources().any(|resource| resource.group == *group) || !group.contains('.')
        };
        let names: Vec<String> = catalog
            .resources()
            .map(|resource| resource.name())
            .collect();
        let elsewhere = catalog
            .resources()
            .find(|resource| resource.name() == entry);
        let suggestion = Help::closest(entry, names.iter().map(String::as_str));
        if !rule.groups.iter().all(is_known)
            || (rule.groups.contains(&"*".into()) && suggestion.is_none())
        {
            let help = "pass its CRD with --schema to have its name and fields checked".to_owned();
            self.report(
                Code::NoSchema,
                None,
                format!("there is no schema for `{entry}`"),
                help,
            );
            return false;
        }
        let help = match elsewhere {
            Some(resource) => format!(
                "it is in the group `\"{}\"`, version `{}`",
                resource.group, resource.version
            )
            .into(),
            None => suggestion.unwrap_or_else(|| {
                "resources are named in the plural and in lower case, such as `pods`".into()
            }),
        };
        self.report(
            Code::MatchesNothing,
            None,
            format!("`{entry}` matches no resource of this rule's groups, versions and scope"),
            help,
        );
        true
    }

    /// The schemas of the member `key`. None, after reporting it, if no candidate has one.
    fn member(&mut self, owners: &[Schema], key: &str, offset: usize) -> Option<Candidates> {
        let member = |owner: &Schema| match owner.field(key) {
            Some(field) => field
                .exists_in(self.catalog.release)
                .then(|| field.schema.clone()),
            None => owner
                .member(key)
                .cloned()
                .or(is_open(owner).then(|| Shape::Any.into())),
        };
        let found: Candidates = owners.iter().filter_map(member).collect();
        let Some(first) = owners.first().filter(|_| found.is_empty()) else {
            return Some(found);
        };
        let fields = owners
            .iter()
            .filter_map(Schema::as_struct)
            .flat_map(|owner| owner.fields())
            .map(|field| field.name.as_str());
        let help = match Help::closest(key, fields) {
            _ if first.field(key).is_some() => format!(
                "Kubernetes {} does not have it; see --kubernetes",
                self.catalog.release
            )
            .into(),
            Some(suggestion) => suggestion,
            None => "the server does not check this until a request arrives".into(),
        };
        let owner = first.as_struct().map_or("this value".to_owned(), |owner| {
            format!("`{}`", owner.name())
        });
        self.report(
            Code::UnknownField,
            Some(offset),
            format!("{owner} has no field `{key}`"),
            help,
        );
        None
    }

    fn reads(
        &mut self,
        policy: &Policy,
        program: &Program,
        objects: &[Schema],
        params: Option<&Schema>,
    ) {
        // A path that goes through a variable is reported where its wrong step is written.
        let is_here = |key: &str, offset: usize| {
            program
                .source
                .get(offset..)
                .is_some_and(|rest| format!("{rest:.*}", key.len() + 4).contains(key))
        };
        for access in program.accesses(&policy.variables) {
            let mut schemas: Candidates = match access.root {
                Global::Object | Global::OldObject => objects.to_vec(),
                Global::Params => params.into_iter().cloned().collect(),
                Global::Namespace if self.path.contains(&"matchConditions".into()) => {
                    let help = "use a `namespaceSelector`, or test it in a variable, mutation or validation".to_owned();
                    self.report(
                        Code::NamespaceInCondition,
                        None,
                        "`namespaceObject` is always null in a match condition".to_owned(),
                        help,
                    );
                    continue;
                }
                Global::Namespace => vec![builtin_schema("core.v1.Namespace")],
                _ => continue,
            };
            for segment in &access.path {
                let before = self.findings.len();
                schemas = match segment {
                    Segment::LoopVariables => elements(&schemas),
                    Segment::Key(key, offset) => {
                        self.member(&schemas, key, *offset).unwrap_or_else(|| {
                            self.findings.truncate(if is_here(key, *offset) {
                                usize::MAX
                            } else {
                                before
                            });
                            Vec::new()
                        })
                    }
                };
            }
        }
    }

    fn patch(&mut self, node: &Node, objects: &[Schema]) {
        let Node::Struct { name, fields, .. } = node else {
            return;
        };
        let field = |wanted: &str| {
            fields
                .iter()
                .find(|field| name == "JSONPatch" && field.key == wanted)
        };
        if let Some((op, offset)) =
            field("op").and_then(|op| Some((op.value.as_text()?, op.offset)))
            && !OPERATIONS.contains(&op.as_str())
        {
            let help = Help::closest(op, OPERATIONS)
                .unwrap_or_else(|| format!("the operations are {}", OPERATIONS.join(", ")).into());
            self.report(
                Code::BadPatch,
                Some(offset),
                format!("`{op}` is not a JSONPatch operation"),
                help,
            );
        }
        if let Some(from) = field("from") {
            self.pointer(&path_template(&from.value), objects, from.offset);
        }
        let target = field("path")
            .map(|path| self.pointer(&path_template(&path.value), objects, path.offset));
        let Some(value) = field("value") else { return };
        if let Some(offset) = nested_object(&value.value).filter(|_| {
            !self
                .catalog
                .release
                .has(crate::kubernetes::Feature::NestedObjectsInPatch)
        }) {
            let message =
                "`Object…{}` inside a list or map crashes the API server's request handler"
                    .to_owned();
            self.report(
                Code::CrashesServer,
                Some(offset),
                message,
                "write a plain map, with `dyn(…)` around each value".to_owned(),
            );
        }
        self.value(
            &value.value,
            &target.unwrap_or_default(),
            value.offset,
            false,
        );
    }

    /// The schemas of what a patch path leads to, as far as it is constant.
    fn pointer(&mut self, template: &str, objects: &[Schema], offset: usize) -> Candidates {
        let Some(rest) = template.strip_prefix('/') else {
            if !template.is_empty() && !template.starts_with(COMPUTED) {
                let help = "the server ignores everything before the first slash".to_owned();
                self.report(
                    Code::BadPatch,
                    Some(offset),
                    "a patch path must start with `/`".to_owned(),
                    help,
                );
            }
            return Vec::new();
        };
        let mut schemas = objects.to_vec();
        let mut under_map = false;
        for segment in rest.split('/') {
            let is_index = segment == "-" || segment.parse::<i64>().is_ok();
            let all = |test: fn(&Shape) -> bool| {
                !schemas.is_empty() && schemas.iter().all(|schema| test(&schema.shape))
            };
            let (in_list, in_map) = (
                all(|shape| matches!(shape, Shape::List(..))),
                all(|shape| matches!(shape, Shape::Map(_))),
            );
            if under_map && all(|shape| matches!(shape, Shape::String | Shape::Quantity)) {
                let help =
                    "write a `/` inside a key as `~1`, or use `jsonpatch.escapeKey`".to_owned();
                self.report(
                    Code::BadPatch,
                    Some(offset),
                    format!("`{segment}` goes on past a map entry, which is a string"),
                    help,
                );
                return Vec::new();
            }
            schemas = match segment.contains(COMPUTED) {
                true if in_list || in_map => elements(&schemas),
                true => return Vec::new(),
                false if is_index && !in_map => elements(&schemas),
                false => self
                    .member(&schemas, &unescape(segment), offset)
                    .unwrap_or_default(),
            };
            under_map = in_map;
        }
        schemas
    }

    /// Checks the type of a constant, and the members of a literal.
    fn value(&mut self, node: &Node, schemas: &[Schema], offset: usize, merges: bool) {
        if let Node::Const(constant) = node {
            return self.constant(constant, schemas, offset);
        }
        self.literal(node, schemas, merges);
    }

    fn constant(&mut self, constant: &crate::cel::Val, schemas: &[Schema], offset: usize) {
        let found = constant.type_name();
        let fits = |schema: &Schema| match schema.shape {
            Shape::String | Shape::Bytes | Shape::Time | Shape::MicroTime => {
                !matches!(found, "int" | "uint" | "double" | "bool" | "list" | "map")
            }
            Shape::Int32 | Shape::Int64 | Shape::Number => {
                matches!(found, "int" | "uint" | "double")
            }
            Shape::Quantity | Shape::IntOrString => !matches!(found, "bool" | "list" | "map"),
            Shape::Bool => found == "bool",
            Shape::List(..) => found == "list",
            Shape::Map(_) | Shape::Struct(_) => found == "map",
            Shape::Any => true,
        };
        if let Some(first) = schemas
            .first()
            .filter(|_| found != "null_type" && !schemas.iter().any(fits))
        {
            let message = format!(
                "the field holds {}, but this value is of type {found}",
                first.zero().type_name()
            );
            return self.report(
                Code::WrongType,
                Some(offset),
                message,
                "the server refuses every request that this is applied to".to_owned(),
            );
        }
        constant
            .items()
            .for_each(|item| self.constant(&item, &elements(schemas), offset));
        for (key, value) in constant.entries() {
            let inner = self
                .member(schemas, &key.to_string(), offset)
                .unwrap_or_default();
            self.constant(&value, &inner, offset);
        }
    }

    fn literal(&mut self, node: &Node, schemas: &[Schema], merges: bool) {
        let members: Vec<(&Str, &Node, usize)> = match node {
            Node::Struct { fields, .. } => fields
                .iter()
                .map(|field| (&field.key, &field.value, field.offset))
                .collect(),
            Node::Map(entries) => entries
                .iter()
                .filter_map(|entry| Some((entry.key.as_text()?, &entry.value, entry.offset)))
                .collect(),
            Node::List(items) => {
                return items.iter().for_each(|item| {
                    self.value(&item.value, &elements(schemas), item.offset, merges)
                });
            }
            Node::Loop(each) if each.builds_collection() => {
                return self.literal(&each.body, &elements(schemas), merges);
            }
            Node::Conditional(nodes) => {
                return nodes
                    .iter()
                    .skip(1)
                    .for_each(|branch| self.literal(branch, schemas, merges));
            }
            Node::Call {
                function,
                arguments,
                ..
            } if matches!(function.name, "dyn" | "_+_") => {
                return arguments
                    .iter()
                    .for_each(|argument| self.literal(argument, schemas, merges));
            }
            _ => return,
        };
        for (key, value, offset) in members {
            let Some(inner) = self.member(schemas, key, offset) else {
                continue;
            };
            let is_declared = schemas.iter().any(|schema| schema.field(key).is_some());
            if merges && is_declared && inner.iter().all(is_atomic) {
                let help =
                    "the server fails every request that this runs on; use a JSONPatch mutation"
                        .to_owned();
                self.report(
                    Code::AtomicField,
                    Some(offset),
                    format!("`{key}` is atomic, so an ApplyConfiguration cannot set it"),
                    help,
                );
                continue;
            }
            self.value(value, &inner, offset, merges);
        }
    }
}
