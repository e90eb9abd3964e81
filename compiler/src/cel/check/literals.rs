//! Checks literals, and folds a list or map of constants as the server does.

use std::collections::BTreeMap;
use std::sync::Arc;

use ::cel::common::ast::{EntryExpr, IdedEntryExpr, IdedExpr, ListExpr, LiteralValue};

use super::{Checker, Typed};
use crate::cel::node::Entry;
use crate::cel::value::{Key, Origin};
use crate::cel::{CompileError, CompileErrorKind, Node, Type, Val, field_type};
use crate::object::Str;

/// The types so far of a literal's items, keys or values.
struct MemberTypes {
    first: Type,
    common: Type,
}

pub(super) fn scalar(value: &LiteralValue) -> (Node, Type) {
    let (value, found) = match value {
        LiteralValue::Boolean(value) => (Val::Bool(*value.inner()), Type::Bool),
        LiteralValue::Bytes(value) => (Val::Bytes(value.inner().into()), Type::Bytes),
        LiteralValue::Double(value) => (Val::Double(*value.inner()), Type::Double),
        LiteralValue::Int(value) => (Val::Int(*value.inner()), Type::Int),
        LiteralValue::Null => (Val::Null, Type::Null),
        LiteralValue::String(value) => (Val::text(value.inner()), Type::String),
        LiteralValue::UInt(value) => (Val::Uint(*value.inner()), Type::Uint),
    };
    (Node::Const(value), found)
}

fn constant<K>(entry: &Entry<K>) -> Option<Val> {
    match &entry.value {
        Node::Const(value) if !entry.optional => Some(value.clone()),
        _ => None,
    }
}

fn constant_entry(entry: &Entry<Node>) -> Option<(Key, Val)> {
    match &entry.key {
        Node::Const(key) => Key::new(key).ok().zip(constant(entry)),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    /// Checks one member of a literal, and folds its type into `types`.
    fn member(
        &mut self,
        member: &'a IdedExpr,
        types: &mut Option<MemberTypes>,
    ) -> Result<Node, CompileError> {
        let (node, found) = self.expression(member)?;
        self.join(member, found, types);
        Ok(node)
    }

    /// The same for a member that is marked with `?`.
    fn optional_member(
        &mut self,
        member: &'a IdedExpr,
        types: &mut Option<MemberTypes>,
    ) -> Result<Node, CompileError> {
        let (node, found) = self.expression(member)?;
        let content = match found {
            Type::Optional(inner) => (*inner).clone(),
            Type::Dyn if self.inside_format => Type::Dyn,
            Type::Dyn => {
                let message = "the server crashes while it checks a `?` member of type dyn; \
                               end the path in `.?field`";
                return self.refuse(member, message.to_owned());
            }
            other => {
                let message = format!("expected type 'optional({other})' but found '{other}'");
                return self.refuse_as(CompileErrorKind::WrongType, member, message);
            }
        };
        self.join(member, content, types);
        Ok(node)
    }

    fn join(&mut self, member: &IdedExpr, found: Type, types: &mut Option<MemberTypes>) {
        let Some(MemberTypes { first, common }) = types else {
            *types = Some(MemberTypes {
                first: found.clone(),
                common: found,
            });
            return;
        };
        *common = if self.types.assignable(common, &found) {
            common.more_general(&found).clone()
        } else {
            Type::Dyn
        };
        if !self.inside_format {
            let offset = self.offset(member.id);
            self.must_be_equal.push((first.clone(), found, offset));
        }
    }

    fn common_type(&mut self, types: Option<MemberTypes>) -> Type {
        match types {
            Some(types) => types.common,
            None => self.types.fresh(),
        }
    }

    pub(super) fn list(&mut self, list: &'a ListExpr) -> Typed {
        let mut items = Vec::new();
        let mut types = None;
        for (index, item) in list.elements.iter().enumerate() {
            let optional = list.optional_indices.contains(&index);
            let value = if optional {
                self.optional_member(item, &mut types)?
            } else {
                self.member(item, &mut types)?
            };
            items.push(Entry {
                key: (),
                value,
                optional,
                offset: self.offset(item.id),
            });
        }
        let folded: Option<Val> = items.iter().map(constant).collect();
        let node = folded.map_or(Node::List(items), Node::Const);
        Ok((node, Type::list(self.common_type(types))))
    }

    pub(super) fn map(&mut self, written: &'a [IdedEntryExpr]) -> Typed {
        let mut entries = Vec::new();
        let mut keys = None;
        let mut values = None;
        for entry in written {
            let EntryExpr::MapEntry(entry) = &entry.expr else {
                continue;
            };
            let key = self.member(&entry.key, &mut keys)?;
            let value = if entry.optional {
                self.optional_member(&entry.value, &mut values)?
            } else {
                self.member(&entry.value, &mut values)?
            };
            entries.push(Entry {
                key,
                value,
                optional: entry.optional,
                offset: self.offset(entry.key.id),
            });
        }
        let folded: Option<BTreeMap<Key, Val>> = entries.iter().map(constant_entry).collect();
        let node = match folded {
            Some(map) => Node::Const(Val::Map(Arc::new(map), Origin::Built)),
            None => Node::Map(entries),
        };
        Ok((
            node,
            Type::map(self.common_type(keys), self.common_type(values)),
        ))
    }

    pub(super) fn structure(
        &mut self,
        at: &IdedExpr,
        name: &str,
        written: &'a [IdedEntryExpr],
    ) -> Typed {
        if !self.environment.has_struct(name) {
            return self.undeclared(at, name);
        }
        let mut fields = Vec::new();
        for entry in written {
            let EntryExpr::StructField(field) = &entry.expr else {
                continue;
            };
            let offset = self.offset(entry.id);
            let Some(wanted) = field_type(name, &field.field) else {
                return Err(CompileError {
                    kind: CompileErrorKind::Other,
                    message: format!("undefined field '{}'", field.field),
                    offset,
                });
            };
            let wanted = if field.optional {
                Type::optional(wanted)
            } else {
                wanted
            };
            let value = self.expecting(&field.value, &wanted)?;
            fields.push(Entry {
                key: Str::from(&field.field),
                value,
                optional: field.optional,
                offset,
            });
        }
        Ok((
            Node::Struct {
                name: name.into(),
                fields,
                offset: self.offset(at.id),
            },
            Type::named(name),
        ))
    }
}
