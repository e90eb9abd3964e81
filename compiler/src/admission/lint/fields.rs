//! Fields that an expression reads, and that no kind it matches has.

use super::{Candidates, Linter};
use crate::admission::policy::Policy;
use crate::cel::{Global, Program, Segment};
use crate::diagnostic::{Code, Help};
use crate::kubernetes::{Schema, Shape, builtin_schema};

fn is_open(schema: &Schema) -> bool {
    matches!(schema.shape, Shape::Any)
        || schema
            .as_struct()
            .is_some_and(|definition| definition.keeps_unknown_fields)
}

pub(super) fn elements(schemas: &[Schema]) -> Candidates {
    schemas
        .iter()
        .map(|schema| schema.element().cloned().unwrap_or(Shape::Any.into()))
        .collect()
}

/// Whether the key is written at that offset, after at most a `.?` or a `[?"`.
fn is_written_at(program: &Program, key: &str, offset: usize) -> bool {
    program
        .source
        .get(offset..)
        .is_some_and(|rest| format!("{rest:.*}", key.len() + 4).contains(key))
}

impl Linter<'_> {
    pub(super) fn reads(
        &mut self,
        policy: &Policy,
        program: &Program,
        objects: &[Schema],
        params: &[Schema],
    ) {
        for access in program.accesses(&policy.variables) {
            let mut schemas = match access.root {
                Global::Object | Global::OldObject => objects.to_vec(),
                Global::Params => params.to_vec(),
                Global::Namespace if self.is_under("matchConditions") => {
                    let message = "`namespaceObject` is always null in a match condition";
                    let help = "use a `namespaceSelector`, or test it in a variable, mutation or \
                         validation";
                    self.report(Code::NamespaceInCondition, None, message, help);
                    continue;
                }
                Global::Namespace => vec![builtin_schema("core.v1.Namespace")],
                Global::Request | Global::Authorizer | Global::RequestResource => continue,
            };
            for segment in &access.path {
                schemas = match segment {
                    Segment::Any => elements(&schemas),
                    Segment::Key(key, offset) if is_written_at(program, key, *offset) => {
                        self.member(&schemas, key, *offset)
                    }
                    // This step is in a variable, and is reported there.
                    Segment::Key(key, _) => self.members_named(&schemas, key),
                };
            }
        }
    }

    pub(super) fn members_named(&self, owners: &[Schema], key: &str) -> Candidates {
        owners
            .iter()
            .filter_map(|owner| match owner.field(key) {
                Some(field) if !field.exists_in(self.catalog.release) => None,
                None if is_open(owner) => Some(Shape::Any.into()),
                _ => owner.member(key).cloned(),
            })
            .collect()
    }

    /// The schemas of the member `key`. It is reported if no candidate has one.
    pub(super) fn member(&mut self, owners: &[Schema], key: &str, offset: usize) -> Candidates {
        let found = self.members_named(owners, key);
        if found.is_empty()
            && let Some(first) = owners.first()
        {
            let help = if first.field(key).is_some() {
                let release = self.catalog.release;
                format!("Kubernetes {release} does not have it; see --kubernetes").into()
            } else {
                let fields = owners
                    .iter()
                    .filter_map(Schema::as_struct)
                    .flat_map(|owner| owner.fields());
                Help::closest(key, fields.map(|field| field.name.as_str()))
                    .unwrap_or("the server does not check this until a request arrives".into())
            };
            let message = match first.as_struct() {
                Some(owner) => format!("`{}` has no field `{key}`", owner.name()),
                None => format!("this value has no field `{key}`"),
            };
            self.report(Code::UnknownField, Some(offset), message, help);
        }
        found
    }
}
