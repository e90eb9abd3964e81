//! CEL as a tree, with the static type that the server's checker will find for each part.
//!
//! The constructors put `dyn()` where that checker would otherwise refuse, and nowhere else.

mod calls;
mod collections;
mod logic;
mod members;
mod types;

use std::rc::Rc;

use crate::cel::Type;
use crate::ir::{Literal, LogicOp, Operator};
use crate::object::Str;
pub(super) use types::{is_open, settled};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cel {
    pub(super) node: Rc<Node>,
    pub(super) ty: Type,
}

#[derive(Debug, PartialEq)]
pub(super) enum Node {
    /// A name, or `null`.
    Word(Str),
    Literal(Literal),
    Select {
        owner: Cel,
        field: Str,
        access: Access,
    },
    Index {
        owner: Cel,
        key: Cel,
        access: Access,
    },
    Call {
        target: Option<Cel>,
        name: &'static str,
        arguments: Vec<Cel>,
    },
    Macro {
        range: Cel,
        name: &'static str,
        variables: Vec<Cel>,
        arguments: Vec<Cel>,
    },
    /// `has(owner.field)`
    Has {
        owner: Cel,
        field: Str,
    },
    Not {
        operand: Cel,
    },
    Negate {
        operand: Cel,
    },
    /// Left-associative.
    Infix {
        op: Infix,
        operands: Vec<Cel>,
    },
    Conditional {
        test: Cel,
        then: Cel,
        otherwise: Cel,
    },
    List(Vec<Entry>),
    Map(Vec<Entry>),
    /// `JSONPatch{…}` or `Object{…}`
    Struct {
        name: &'static str,
        fields: Vec<Entry>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Infix {
    Logic(LogicOp),
    Equal,
    NotEqual,
    Other(Operator),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    /// Fails if the member is missing.
    Required,
    /// `.?field` or `[?key]`
    Optional,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub(super) key: Option<Cel>,
    pub(super) value: Cel,
    /// Whether the value is an optional, which is left out if it is empty.
    pub(super) optional: bool,
}

impl Cel {
    fn new(node: Node, ty: Type) -> Self {
        Self {
            node: Rc::new(node),
            ty,
        }
    }

    pub(super) fn word(word: impl Into<Str>, ty: Type) -> Self {
        Self::new(Node::Word(word.into()), ty)
    }

    pub(super) fn literal(literal: Literal) -> Self {
        let ty = literal.ty().to_cel();
        Self::new(Node::Literal(literal), ty)
    }

    pub(super) fn text(text: &str) -> Self {
        Self::literal(Literal::String(text.into()))
    }

    pub(super) fn truth(value: bool) -> Self {
        Self::literal(Literal::Bool(value))
    }

    pub(super) fn null() -> Self {
        Self::word("null", Type::Null)
    }

    pub(super) fn request() -> Self {
        Self::word("request", Type::named("kubernetes.AdmissionRequest"))
    }

    pub(super) fn is_word(&self, name: &str) -> bool {
        matches!(&*self.node, Node::Word(word) if word == name)
    }

    pub(super) fn as_bool(&self) -> Option<bool> {
        match *self.node {
            Node::Literal(Literal::Bool(value)) => Some(value),
            _ => None,
        }
    }

    pub(super) fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }

    pub(super) fn is_false(&self) -> bool {
        self.as_bool() == Some(false)
    }
}
