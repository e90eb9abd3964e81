//! A checked expression: names resolved, macros recognised, constants folded.

use super::unwrap::FieldDepth;
use super::{Function, Global, Type, Val};
use crate::object::Str;

#[derive(Debug)]
pub(crate) struct Program {
    pub(crate) source: String,
    pub(crate) root: Node,
    pub(crate) result: Type,
}

#[derive(Debug)]
pub(crate) struct Variable {
    pub(crate) name: Str,
    pub(crate) program: Program,
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Const(Val),
    Global(Global),
    /// A macro's variable, counted from the outermost.
    Local(usize),
    /// A position in the policy's `variables`.
    Variable(usize),
    /// Selections and indexes. With `test`, whether the last one is present.
    Path {
        base: Box<Node>,
        steps: Vec<Qualifier>,
        test: bool,
    },
    Logic {
        op: LogicOp,
        terms: Vec<Node>,
    },
    Conditional(Box<[Node; 3]>),
    /// `orValue` when `unwraps`, else `or`.
    Fallback {
        operands: Box<[Node; 2]>,
        unwraps: bool,
        /// Whether a first operand that is no optional is an error, or else is the result.
        needs_optional: bool,
    },
    Call {
        function: &'static Function,
        arguments: Vec<Node>,
        dispatch: Dispatch,
    },
    /// The argument of a conversion, whose overload the checker chose for a value of this type.
    Expecting(Box<Node>, &'static str),
    /// The list of a function such as `min`, whose overload the checker chose for such items.
    ExpectingItems(Box<Node>, &'static str),
    /// `in` with a constant list, which the server turns into a free lookup.
    InSet(Box<Node>, Val),
    List(Vec<Entry<()>>),
    Map(Vec<Entry<Node>>),
    Struct {
        name: Str,
        fields: Vec<Entry<Str>>,
        offset: usize,
    },
    Loop(Box<Loop>),
}

/// When a call's overload is chosen, which some costs depend on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dispatch {
    /// The argument types fit only one.
    Static,
    Dynamic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LogicOp {
    And,
    Or,
}

impl LogicOp {
    /// The value with which one operand decides the result, even if another fails.
    pub(super) fn deciding_value(self) -> bool {
        self == Self::Or
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Qualifier {
    pub(crate) key: Node,
    pub(crate) optional: bool,
    /// Set if the checker knew that it selects from an `Object{…}`.
    pub(crate) of_object: Option<FieldDepth>,
    pub(crate) offset: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<K> {
    pub(crate) key: K,
    pub(crate) value: Node,
    pub(crate) optional: bool,
    pub(crate) offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Macro {
    All,
    Exists,
    ExistsOne,
    /// `map`, `filter` and `transformList`.
    List,
    Map,
    MapEntry,
    SortBy,
    OptMap,
    OptFlatMap,
}

#[derive(Clone, Debug)]
pub(crate) struct Loop {
    pub(crate) kind: Macro,
    pub(crate) range: Node,
    pub(crate) two_variables: bool,
    pub(crate) filter: Option<Node>,
    pub(crate) body: Node,
    /// Of the sort in `sortBy`, which goes by the type of the body.
    pub(crate) dispatch: Dispatch,
}

impl Node {
    pub(crate) fn as_text(&self) -> Option<&Str> {
        match self {
            Self::Const(Val::String(text)) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn children(&self) -> Vec<&Node> {
        match self {
            Self::Const(_) | Self::Global(_) | Self::Local(_) | Self::Variable(_) => Vec::new(),
            Self::Path { base, steps, .. } => [&**base]
                .into_iter()
                .chain(steps.iter().map(|step| &step.key))
                .collect(),
            Self::Logic { terms: nodes, .. }
            | Self::Call {
                arguments: nodes, ..
            } => nodes.iter().collect(),
            Self::Conditional(nodes) => nodes.iter().collect(),
            Self::Fallback { operands, .. } => operands.iter().collect(),
            Self::InSet(item, _) | Self::Expecting(item, _) | Self::ExpectingItems(item, _) => {
                vec![item]
            }
            Self::List(items) => items.iter().map(|item| &item.value).collect(),
            Self::Map(entries) => entries
                .iter()
                .flat_map(|entry| [&entry.key, &entry.value])
                .collect(),
            Self::Struct { fields, .. } => fields.iter().map(|field| &field.value).collect(),
            Self::Loop(each) => [&each.range]
                .into_iter()
                .chain(&each.filter)
                .chain([&each.body])
                .collect(),
        }
    }

    /// Visits this node and everything in it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        for child in self.children() {
            child.walk(visit);
        }
    }
}

impl Loop {
    /// Whether the body's values become the members of a list or map.
    pub(crate) fn builds_collection(&self) -> bool {
        matches!(self.kind, Macro::List | Macro::Map)
    }
}
