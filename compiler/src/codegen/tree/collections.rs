//! List, map and struct literals, and joining.

use super::types::FREE;
use super::{Cel, Entry, Node};
use crate::cel::Type;
use crate::ir::{CallStyle, Function, Operator};

impl Entry {
    fn value_type(&self) -> Type {
        if self.optional {
            self.value.content_type().clone()
        } else {
            self.value.ty.clone()
        }
    }
}

impl Cel {
    /// The entries must all be of one type.
    pub(crate) fn list(entries: Vec<Entry>) -> Self {
        let ty = Type::list(entries.first().map_or(FREE, Entry::value_type));
        Self::new(Node::List(entries), ty)
    }

    /// A list of values that are all there, and of one type.
    pub(crate) fn values(values: impl IntoIterator<Item = Cel>) -> Self {
        Self::list(
            values
                .into_iter()
                .map(|value| Entry {
                    key: None,
                    value,
                    optional: false,
                })
                .collect(),
        )
    }

    /// The values must all be of one type.
    pub(crate) fn map(mut entries: Vec<Entry>) -> Self {
        for key in entries.iter_mut().filter_map(|entry| entry.key.as_mut()) {
            if key.ty != Type::String {
                *key = Self::call(
                    Function::STRING,
                    CallStyle::Function,
                    vec![key.clone().dynamic()],
                );
            }
        }
        let ty = match entries.first() {
            Some(first) => Type::map(Type::String, first.value_type()),
            None => Type::map(FREE, FREE),
        };
        Self::new(Node::Map(entries), ty)
    }

    pub(crate) fn structure(name: &'static str, fields: Vec<(&'static str, Cel)>) -> Self {
        let entries = fields.into_iter().map(|(field, value)| Entry {
            key: Some(Self::word(field, Type::String)),
            value,
            optional: false,
        });
        let fields = entries.collect();
        Self::new(Node::Struct { name, fields }, Type::named(name))
    }

    pub(crate) fn is_empty_list(&self) -> bool {
        matches!(&*self.node, Node::List(items) if items.is_empty())
    }

    pub(crate) fn maps_to_empty_lists(&self) -> bool {
        match &*self.node {
            Node::Macro { arguments, .. } => arguments.last().is_some_and(Cel::is_empty_list),
            _ => false,
        }
    }

    /// Strings or lists with `+` between them. Nothing at all is `[]`.
    pub(crate) fn joined(pieces: Vec<Cel>) -> Self {
        let mut kept: Vec<Cel> = Vec::new();
        for piece in pieces.into_iter().filter(|piece| !piece.is_empty_list()) {
            let merged = kept.last().and_then(|last| last.merged_with(&piece));
            kept.pop_if(|_| merged.is_some());
            kept.push(merged.unwrap_or(piece));
        }
        // The checker would take the items of a `dyn` list to be of the type of those in another.
        let types_differ = kept
            .iter()
            .zip(kept.iter().skip(1))
            .any(|(a, b)| a.ty != b.ty);
        if types_differ && kept.iter().any(Cel::is_nested_list) {
            kept = kept.into_iter().map(Cel::dynamic).collect();
        }
        let sum = kept
            .into_iter()
            .reduce(|all, piece| Self::binary(Operator::Add, all, piece));
        sum.unwrap_or_else(|| Self::list(Vec::new()))
    }

    /// Two list literals of one type, as one.
    fn merged_with(&self, next: &Cel) -> Option<Cel> {
        match (&*self.node, &*next.node) {
            (Node::List(a), Node::List(b)) if self.ty == next.ty => Some(Self::new(
                Node::List([a.as_slice(), b].concat()),
                self.ty.clone(),
            )),
            _ => None,
        }
    }

    fn is_nested_list(&self) -> bool {
        matches!(&self.ty, Type::List(item) if matches!(**item, Type::List(_) | Type::Map(..)))
    }
}
