//! The syntax tree. The parser builds it from text; `construct` builds it with empty spans.

use super::{BinaryOp, Comments};
use crate::cel::Val;
use crate::diagnostic::{Code, FileId, Span};
use crate::kubernetes::{Operation, ValidationAction};
use crate::object::Str;

#[derive(Clone, Debug)]
pub(crate) struct Module {
    pub(crate) file: FileId,
    pub(crate) items: Vec<Item>,
    /// Warnings that `// allow` silences, and where.
    pub(crate) allowances: Vec<(Code, Span)>,
    /// Whether no item was lost to a syntax error.
    pub(crate) is_whole: bool,
}

/// A word, or the content of a string.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub(crate) text: Str,
    pub(crate) span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Policy(Policy),
    Test(Test),
    /// A constant has no parameter list.
    Definition(Definition),
    Block(SharedBlock),
    Exception(Exception),
    Workload(Workload),
    Import(Name),
    Schema(Name),
    Use(Name),
}

/// Clauses and statements for policies to include.
#[derive(Clone, Debug)]
pub(crate) struct SharedBlock {
    pub(crate) name: Name,
    pub(crate) parameters: Vec<Name>,
    pub(crate) clauses: Vec<Clause>,
    pub(crate) body: Vec<Statement>,
    pub(crate) comments: Comments,
}

#[derive(Clone, Debug)]
pub(crate) struct Exception {
    /// At least one.
    pub(crate) targets: Vec<Address>,
    pub(crate) lines: Vec<ExceptionLine>,
    /// From the keyword to the last target.
    pub(crate) head: Span,
    pub(crate) comments: Comments,
}

/// `POLICY` or `POLICY/RULE`.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub(crate) policy: Name,
    pub(crate) rule: Option<Name>,
}

#[derive(Clone, Debug)]
pub(crate) struct ExceptionLine {
    pub(crate) kind: ExceptionLineKind,
    pub(crate) span: Span,
    pub(crate) comments: Comments,
}

#[derive(Clone, Debug)]
pub(crate) enum ExceptionLineKind {
    Namespaces(Vec<Expr>),
    Select { namespaces: bool, selector: Expr },
    When { test: Expr, negated: bool },
    Until(Expr),
    Because(Expr),
}

/// A custom resource that has a pod template.
#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub(crate) kind: KindName,
    /// Field names, joined by dots.
    pub(crate) path: Name,
    pub(crate) comments: Comments,
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub(crate) name: Name,
    pub(crate) parameters: Option<Vec<Name>>,
    pub(crate) body: Expr,
    pub(crate) comments: Comments,
}

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub(crate) name: Name,
    /// The text of its `///` comments.
    pub(crate) description: String,
    pub(crate) clauses: Vec<Clause>,
    pub(crate) body: Vec<Statement>,
    pub(crate) comments: Comments,
}

#[derive(Clone, Debug)]
pub(crate) struct KindName {
    pub(crate) api_version: Option<Name>,
    /// `Pod`, `Pod/status`, `workloads` or `*`.
    pub(crate) name: Name,
}

#[derive(Clone, Debug)]
pub(crate) struct Clause {
    pub(crate) kind: ClauseKind,
    pub(crate) span: Span,
    pub(crate) comments: Comments,
}

#[derive(Clone, Debug)]
pub(crate) enum ClauseKind {
    Match {
        kinds: Vec<KindName>,
        operations: Vec<Operation>,
    },
    Select {
        namespaces: bool,
        selector: Expr,
    },
    Skip(Vec<Expr>),
    Params {
        kind: KindName,
        by_selector: bool,
        reference: Expr,
        optional: bool,
    },
    When {
        test: Expr,
        negated: bool,
    },
    OnError {
        ignore: bool,
    },
    OnViolation(Vec<ValidationAction>),
    ReinvokeNever,
    AllowExisting,
    ReportAll,
    Binding {
        name: Name,
        clauses: Vec<Clause>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(crate) kind: StatementKind,
    pub(crate) span: Span,
    pub(crate) comments: Comments,
}

#[derive(Clone, Debug)]
pub(crate) enum StatementKind {
    Write {
        place: Expr,
        value: Expr,
        only_if_absent: bool,
    },
    Remove(Expr),
    Insert {
        item: Expr,
        list: Expr,
        by: Vec<Name>,
        first: bool,
        replaces: bool,
    },
    For {
        key: Option<Name>,
        item: Name,
        range: Expr,
        filter: Option<Expr>,
        body: Vec<Statement>,
    },
    If {
        test: Expr,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    Let {
        name: Name,
        value: Expr,
    },
    Require {
        rule: Option<Name>,
        test: Expr,
        message: Expr,
    },
    Merge {
        value: Expr,
        place: Expr,
        keeps: bool,
    },
    Audit {
        key: Expr,
        value: Expr,
    },
    Include {
        name: Name,
        arguments: Vec<Expr>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Test {
    pub(crate) name: Name,
    pub(crate) lines: Vec<TestLine>,
    pub(crate) comments: Comments,
}

#[derive(Clone, Debug)]
pub(crate) struct TestLine {
    pub(crate) kind: TestLineKind,
    pub(crate) span: Span,
    pub(crate) comments: Comments,
}

#[derive(Clone, Debug)]
pub(crate) enum TestLineKind {
    Given(Sample),
    Old(Sample),
    Context(Sample),
    User {
        name: Str,
        groups: Vec<Str>,
        extra: Option<Expr>,
    },
    At(Name),
    Operation(Operation),
    Subresource(Str),
    Expect(Expectation),
}

#[derive(Clone, Debug)]
pub(crate) enum Sample {
    File(Name),
    /// YAML between triple quotes, taken as written.
    Inline(Name),
    Literal(KindName, Expr),
}

#[derive(Clone, Debug)]
pub(crate) enum Expectation {
    Holds(Expr),
    Unchanged,
    Denied(Str),
    Warning(Str),
    Result(Sample),
    Snapshot,
    /// This and a violation without a text keep their word, since an author's name shadows it.
    Allowed(Name),
    Violation {
        word: Name,
        text: Option<Str>,
    },
    NoViolation,
}

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
    Literal(Val),
    Name(Str),
    /// `f"…"`: literals and holes in turn.
    Format(Vec<Expr>),
    List(Vec<Expr>),
    /// A bare key is a string literal here.
    Record(Vec<(Expr, Expr)>),
    Field {
        owner: Box<Expr>,
        name: Name,
    },
    Index {
        owner: Box<Expr>,
        key: Box<Expr>,
    },
    Call {
        target: Option<Box<Expr>>,
        name: Name,
        arguments: Vec<Expr>,
    },
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary {
        op: BinaryOp,
        op_span: Span,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Conditional {
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
}

impl Module {
    pub(crate) fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.items.iter().filter_map(|item| match item {
            Item::Policy(policy) => Some(policy),
            _ => None,
        })
    }

    pub(crate) fn tests(&self) -> impl Iterator<Item = &Test> {
        self.items.iter().filter_map(|item| match item {
            Item::Test(test) => Some(test),
            _ => None,
        })
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &SharedBlock> {
        self.items.iter().filter_map(|item| match item {
            Item::Block(block) => Some(block),
            _ => None,
        })
    }

    pub(crate) fn exceptions(&self) -> impl Iterator<Item = &Exception> {
        self.items.iter().filter_map(|item| match item {
            Item::Exception(exception) => Some(exception),
            _ => None,
        })
    }

    pub(crate) fn workloads(&self) -> impl Iterator<Item = &Workload> {
        self.items.iter().filter_map(|item| match item {
            Item::Workload(workload) => Some(workload),
            _ => None,
        })
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.items.iter().filter_map(|item| match item {
            Item::Definition(definition) => Some(definition),
            _ => None,
        })
    }
}

impl Test {
    pub(crate) fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.lines.iter().filter_map(|line| match &line.kind {
            TestLineKind::Given(sample)
            | TestLineKind::Old(sample)
            | TestLineKind::Context(sample)
            | TestLineKind::Expect(Expectation::Result(sample)) => Some(sample),
            _ => None,
        })
    }
}
