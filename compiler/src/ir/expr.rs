//! Typed expressions. Functions are expanded, and what absence does is spelt out.

use std::ops::Deref;
use std::sync::Arc;

use super::{
    CallStyle, Function, Let, Literal, LogicOp, Loop, LoopKind, Operator, Provenance, Ty, Variable,
};
use crate::diagnostic::Span;
use crate::object::Value;

/// A long text counts towards the size, or folding constants could double it without bound.
const BYTES_PER_NODE: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Expr(Arc<ExprNode>);

#[derive(Clone, Debug)]
pub(crate) struct ExprNode {
    pub(crate) kind: ExprKind,
    pub(crate) ty: Ty,
    pub(crate) provenance: Provenance,
    /// The number of nodes, with every named value written out.
    pub(crate) size: usize,
    /// The number of levels, likewise.
    pub(crate) depth: usize,
    /// Whether it is a list in the order of some map's keys, which the server picks at random.
    pub(crate) is_in_map_order: bool,
    // These two spare a walk down the tree where it would be made at every level.
    pub(super) is_never_there: bool,
    pub(super) fingerprint: u64,
}

#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
    Literal(Literal),
    /// Known to have no value.
    Absent,
    /// Stands for a mistake, or for a value of which nothing is known. It cannot be compiled.
    Invalid,
    Root {
        root: Root,
        nullable: bool,
    },
    Variable(Variable),
    /// A use of a `let`, a constant or a function's argument.
    Named(Arc<Let>),
    /// Evaluates `value` once, for `body`. Both always have a value.
    Let {
        variable: Variable,
        value: Expr,
        body: Expr,
    },
    /// A field, an entry of a map or an item of a list.
    Member {
        owner: Expr,
        key: Expr,
        presence: Presence,
        notation: Notation,
    },
    /// A member whose zero value the server drops. Where its owner exists, it reads as `zero`.
    OrZero {
        member: Expr,
        zero: Expr,
    },
    /// The pod template, in a policy whose kinds keep it in different places.
    PodTemplate {
        path: Expr,
    },
    /// Absent if any argument is.
    Call {
        function: Function,
        style: CallStyle,
        arguments: Vec<Expr>,
    },
    Binary {
        op: Operator,
        left: Expr,
        right: Expr,
    },
    Negate {
        operand: Expr,
    },
    /// Joins strings or lists. Absent if any piece is.
    Concat {
        pieces: Vec<Expr>,
    },
    /// Absent unless the test holds.
    Guarded {
        test: Expr,
        value: Expr,
    },
    /// Whether a member, root or variable is there, given that its base and keys are.
    Present {
        path: Expr,
    },
    Coalesce {
        value: Expr,
        fallback: Expr,
    },
    Not {
        operand: Expr,
    },
    Logic {
        op: LogicOp,
        operands: Vec<Expr>,
    },
    /// Either side may be absent, and then equals only absent.
    Equal {
        left: Expr,
        right: Expr,
    },
    Conditional {
        test: Expr,
        then: Expr,
        otherwise: Expr,
    },
    List {
        items: Vec<Expr>,
        absent_items: AbsentItems,
    },
    Record {
        members: Vec<RecordMember>,
    },
    Loop(Loop),
    /// The items of a list of lists.
    Flatten {
        rows: Expr,
    },
}

/// What the server hands to a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    Object,
    Old,
    Params,
    Request,
    Namespace,
}

/// The ways in which a member can be absent although its owner is there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Presence {
    pub(crate) optional: bool,
    pub(crate) nullable: bool,
}

impl Presence {
    pub(crate) const ALWAYS: Self = Self {
        optional: false,
        nullable: false,
    };
    pub(crate) const OPTIONAL: Self = Self {
        optional: true,
        nullable: false,
    };
}

/// How a member is best written. It does not change the meaning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Notation {
    /// `owner.key`
    Field,
    /// `owner[key]`
    Index,
}

/// What an absent item does to a list literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AbsentItems {
    AreLeftOut,
    MakeListAbsent,
}

#[derive(Clone, Debug)]
pub(crate) struct RecordMember {
    pub(crate) key: Expr,
    pub(crate) value: Expr,
    /// Whether an absent value makes the record absent. Otherwise the member is left out.
    pub(crate) required: bool,
}

impl Deref for Expr {
    type Target = ExprNode;

    fn deref(&self) -> &ExprNode {
        &self.0
    }
}

fn size_of(kind: &ExprKind) -> usize {
    let own = match kind {
        ExprKind::Literal(literal) => 1 + literal.length_in_bytes() / BYTES_PER_NODE,
        // The loop, and the names of its two variables.
        ExprKind::Loop(_) => 3,
        _ => 1,
    };
    kind.children()
        .fold(own, |size, child| size.saturating_add(child.size))
}

fn is_in_map_order(kind: &ExprKind, ty: &Ty) -> bool {
    match kind {
        ExprKind::Member { .. }
        | ExprKind::Call {
            function: Function::SORT,
            ..
        } => false,
        ExprKind::Loop(Loop {
            kind, variables, ..
        }) => *kind == LoopKind::List && variables.is_unordered(),
        _ => matches!(ty, Ty::List(_)) && kind.children().any(|child| child.is_in_map_order),
    }
}

impl Expr {
    /// The node as it is given. The constructors in `build` also fold what is constant.
    pub(crate) fn new(kind: ExprKind, ty: Ty) -> Self {
        Self(Arc::new(ExprNode {
            size: size_of(&kind),
            depth: 1 + kind.children().map(|child| child.depth).fold(0, usize::max),
            is_in_map_order: is_in_map_order(&kind, &ty),
            is_never_there: kind.is_never_there(),
            fingerprint: kind.fingerprint(),
            provenance: Provenance::default(),
            kind,
            ty,
        }))
    }

    /// Another node, with this one's type and provenance.
    pub(crate) fn with_kind(&self, kind: ExprKind) -> Self {
        Self::new(kind, self.ty.clone()).written_at(self.provenance.clone())
    }

    pub(crate) fn typed(mut self, ty: Ty) -> Self {
        Arc::make_mut(&mut self.0).ty = ty;
        self
    }

    pub(crate) fn written_at(mut self, provenance: Provenance) -> Self {
        Arc::make_mut(&mut self.0).provenance = provenance;
        self
    }

    pub(crate) fn at(mut self, span: Span) -> Self {
        Arc::make_mut(&mut self.0).provenance.span = span;
        self
    }

    pub(crate) fn span(&self) -> Span {
        self.provenance.span
    }

    pub(super) fn is_same_node(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Without the wrappers that change only how it is printed.
    pub(crate) fn bare(&self) -> &Expr {
        match &self.kind {
            ExprKind::Named(named) => named.value.bare(),
            ExprKind::PodTemplate { path } => path.bare(),
            _ => self,
        }
    }

    pub(crate) fn is_invalid(&self) -> bool {
        matches!(self.kind, ExprKind::Invalid)
    }

    pub(crate) fn as_literal(&self) -> Option<&Literal> {
        match &self.bare().kind {
            ExprKind::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match self.as_literal()? {
            Literal::String(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        match self.as_literal()? {
            Literal::Bool(value) => Some(*value),
            _ => None,
        }
    }

    pub(crate) fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }

    pub(crate) fn is_false(&self) -> bool {
        self.as_bool() == Some(false)
    }

    pub(crate) fn as_variable(&self) -> Option<&Variable> {
        match &self.bare().kind {
            ExprKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    pub(crate) fn is_variable(&self, variable: &Variable) -> bool {
        self.as_variable() == Some(variable)
    }

    /// The items of a list literal.
    pub(crate) fn as_list(&self) -> Option<&[Expr]> {
        match &self.bare().kind {
            ExprKind::List { items, .. } => Some(items),
            _ => None,
        }
    }

    /// The members of an object or map literal.
    pub(crate) fn as_record(&self) -> Option<&[RecordMember]> {
        match &self.bare().kind {
            ExprKind::Record { members } => Some(members),
            _ => None,
        }
    }

    /// Whether it is `[]` or `{}`.
    pub(crate) fn is_empty_literal(&self) -> bool {
        matches!(self.as_list(), Some([])) || matches!(self.as_record(), Some([]))
    }

    /// The value of a literal made of constants.
    pub(crate) fn constant(&self) -> Option<Value> {
        match &self.bare().kind {
            ExprKind::Literal(literal) => literal.to_value(),
            ExprKind::List { items, .. } => items.iter().map(Expr::constant).collect(),
            ExprKind::Record { members } => members
                .iter()
                .map(|member| Some((member.key.as_text()?.into(), member.value.constant()?)))
                .collect::<Option<_>>()
                .map(Value::Map),
            _ => None,
        }
    }
}
