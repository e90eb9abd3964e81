//! The checked program: typed expressions and statements, and what can be worked out from them.
//!
//! `check` builds it, and every later stage reads it. All of it is immutable, cheap to clone and
//! can be sent between threads. What absence does is spelt out, so no later stage needs the
//! language's rules for it: an [`Expr`] has a value just when its [`Expr::guards`] hold.

mod build;
mod contents;
mod effects;
mod equality;
mod excuses;
mod expr;
mod facts;
mod field_schema;
mod implied;
mod items;
mod labels;
mod literal;
mod loops;
mod operator;
mod path;
mod place;
mod policy;
mod prefixes;
mod presence;
mod provenance;
mod read_write_set;
mod reads;
mod shapes;
mod sorting;
mod statement;
mod traverse;
mod ty;
mod variable;

pub(crate) use crate::cel::CallStyle;
pub(crate) use effects::{Audit, Branch, Effects, Frame, FrameId, Requirement, Write, happens};
pub(crate) use equality::UpToRenaming;
pub(crate) use excuses::{Excuse, excused};
pub(crate) use expr::{AbsentItems, Expr, ExprKind, Notation, Presence, RecordMember, Root};
pub(crate) use facts::Facts;
pub(crate) use field_schema::{FieldSchema, TextRule};
pub(crate) use literal::Literal;
pub(crate) use loops::{Loop, LoopKind, LoopVariables};
pub(crate) use operator::{Function, LogicOp, Operator};
pub(crate) use path::{Overlap, Path, PathStep};
pub(crate) use policy::{Binding, ConditionClause, Params, Policy, ResourcePolicy, Selectors};
pub(crate) use provenance::{Provenance, Uses};
pub(crate) use read_write_set::{Impact, ReadWriteSet, WriteKind, Written};
pub(crate) use reads::{Extent, Read, Route};
pub(crate) use statement::{Action, Insert, Statement, StatementId, StatementKind};
pub(crate) use traverse::Substitutions;
pub(crate) use ty::Ty;
pub(crate) use variable::{Let, LetKind, Variable, VariableId};
