//! Builds trees without source text, in the form that the parser gives for their printed text.
//!
//! ```text
//! let mut body = Block::default();
//! body.comment("Differs: only on create.");
//! body.push(Statement::set(Expr::path("metadata.labels").field("a/b"), Expr::text("c")));
//! print(&[Item::Policy(Policy::new("label", "Adds a label.", clauses, body))])
//! ```

use super::comments::wrapped;
use super::words::is_name;
use super::{
    BinaryOp, Clause, ClauseKind, Comment, Comments, Expr, ExprKind, KindName, Name, Policy,
    Sample, Statement, StatementKind, Test, TestLine, TestLineKind,
};
use crate::cel::Val;
use crate::diagnostic::Span;
use crate::object::{Value, read_documents, to_yaml};

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self {
            text: text.into(),
            span: Span::default(),
        }
    }
}

impl From<ExprKind> for Expr {
    fn from(kind: ExprKind) -> Self {
        Self {
            kind,
            span: Span::default(),
        }
    }
}

impl Expr {
    pub(crate) fn literal(value: Val) -> Self {
        match value {
            // Only an int takes its sign into the literal.
            Val::Double(number) if number.is_sign_negative() => {
                ExprKind::Negate(Box::new(Self::literal(Val::Double(-number)))).into()
            }
            _ => ExprKind::Literal(value).into(),
        }
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::literal(Val::text(text))
    }

    pub(crate) fn variable(name: &str) -> Self {
        ExprKind::Name(name.into()).into()
    }

    /// A variable and its fields, such as `request.userInfo.username`. For paths that the caller
    /// spells out: a key from elsewhere may hold a dot, and goes to [`Self::field`].
    pub(crate) fn path(dotted: &'static str) -> Self {
        match dotted.rsplit_once('.') {
            Some((owner, name)) => Self::path(owner).field(name),
            None => Self::variable(dotted),
        }
    }

    /// `self.name`, or `self["name"]` if it is not a plain name.
    pub(crate) fn field(self, name: &str) -> Self {
        if !is_name(name) {
            return self.index(Self::text(name));
        }
        Self::from(ExprKind::Field {
            owner: Box::new(self),
            name: name.into(),
        })
    }

    pub(crate) fn index(self, key: Expr) -> Self {
        Self::from(ExprKind::Index {
            owner: Box::new(self),
            key: Box::new(key),
        })
    }

    pub(crate) fn call(name: &str, arguments: Vec<Expr>) -> Self {
        Self::from(ExprKind::Call {
            target: None,
            name: name.into(),
            arguments,
        })
    }

    pub(crate) fn method(self, name: &str, arguments: Vec<Expr>) -> Self {
        Self::from(ExprKind::Call {
            target: Some(Box::new(self)),
            name: name.into(),
            arguments,
        })
    }

    pub(crate) fn not(self) -> Self {
        ExprKind::Not(Box::new(self)).into()
    }

    pub(crate) fn binary(self, op: BinaryOp, right: Expr) -> Self {
        Self::from(ExprKind::Binary {
            op,
            op_span: Span::default(),
            left: Box::new(self),
            right: Box::new(right),
        })
    }

    /// As [`Self::binary`], for an associative operator. Runs of it on either side become one run,
    /// which needs no parentheses.
    pub(crate) fn chain(self, op: BinaryOp, right: Expr) -> Self {
        if op.groups_to_the_right() {
            let operands = self.operands(op).into_iter();
            operands.rfold(right, |rest, operand| operand.binary(op, rest))
        } else {
            let operands = right.operands(op).into_iter();
            operands.fold(self, |run, operand| run.binary(op, operand))
        }
    }

    /// The operands of a run of this operator. Any other expression is its own only operand.
    pub(crate) fn operands(self, wanted: BinaryOp) -> Vec<Expr> {
        let mut operands = Vec::new();
        let mut pending = vec![self];
        while let Some(next) = pending.pop() {
            match next.kind {
                ExprKind::Binary {
                    op, left, right, ..
                } if op == wanted => pending.extend([*right, *left]),
                _ => operands.push(next),
            }
        }
        operands
    }

    /// `self ? then : otherwise`.
    pub(crate) fn choose(self, then: Expr, otherwise: Expr) -> Self {
        Self::from(ExprKind::Conditional {
            test: Box::new(self),
            then: Box::new(then),
            otherwise: Box::new(otherwise),
        })
    }

    /// An f-string. String literals among the pieces become its text, and the others its holes.
    pub(crate) fn format(pieces: impl IntoIterator<Item = Expr>) -> Self {
        let mut merged: Vec<Expr> = Vec::new();
        for piece in pieces {
            match (merged.last().and_then(Self::as_text), piece.as_text()) {
                (_, Some("")) => {}
                (Some(before), Some(text)) => {
                    let joined = Self::text(&[before, text].concat());
                    merged.pop();
                    merged.push(joined);
                }
                _ => merged.push(piece),
            }
        }
        ExprKind::Format(merged).into()
    }
}

/// The body of a policy, a loop or a branch, while it is being built.
#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    statements: Vec<Statement>,
    /// For the next statement, or else for the end of the body.
    pending: Vec<Comment>,
}

impl Block {
    pub(crate) fn comment(&mut self, text: &str) {
        self.pending.extend(Comment::prose(text));
    }

    /// Adds a statement, or all of another block.
    pub(crate) fn push(&mut self, more: impl Into<Block>) {
        let mut more = more.into();
        if let Some(first) = more.statements.first_mut() {
            first.comments.above.splice(..0, self.pending.drain(..));
        }
        self.statements.extend(more.statements);
        self.pending.extend(more.pending);
    }

    pub(crate) fn statements(&self) -> &[Statement] {
        &self.statements
    }

    /// Whether it has neither statements nor comments.
    pub(crate) fn is_empty(&self) -> bool {
        self.statements.is_empty() && self.pending.is_empty()
    }
}

impl<T: Into<Statement>> From<T> for Block {
    fn from(statement: T) -> Self {
        Self {
            statements: vec![statement.into()],
            pending: Vec::new(),
        }
    }
}

impl From<StatementKind> for Statement {
    fn from(kind: StatementKind) -> Self {
        Self {
            kind,
            span: Span::default(),
            comments: Comments::default(),
        }
    }
}

impl Statement {
    pub(crate) fn set(place: impl Into<Expr>, value: impl Into<Expr>) -> Self {
        Self::from(StatementKind::Write {
            place: place.into(),
            value: value.into(),
            only_if_absent: false,
        })
    }

    /// `default place = value`.
    pub(crate) fn set_default(place: impl Into<Expr>, value: impl Into<Expr>) -> Self {
        Self::from(StatementKind::Write {
            place: place.into(),
            value: value.into(),
            only_if_absent: true,
        })
    }

    pub(crate) fn remove(place: impl Into<Expr>) -> Self {
        StatementKind::Remove(place.into()).into()
    }

    /// `let name = value`.
    pub(crate) fn bind(name: &str, value: impl Into<Expr>) -> Self {
        Self::from(StatementKind::Let {
            name: name.into(),
            value: value.into(),
        })
    }

    /// `for key, item in range where filter { body }`.
    pub(crate) fn for_each(
        key: Option<&str>,
        item: &str,
        range: impl Into<Expr>,
        filter: Option<Expr>,
        body: Block,
    ) -> Self {
        let mut statement = Self::from(StatementKind::For {
            key: key.map(Name::from),
            item: item.into(),
            range: range.into(),
            filter,
            body: body.statements,
        });
        statement.comments.closing = body.pending;
        statement
    }

    /// An empty `otherwise` gives no `else`. A comment that ends it goes above the `if`.
    pub(crate) fn if_else(test: impl Into<Expr>, then: Block, otherwise: Block) -> Self {
        let mut statement = Self::from(StatementKind::If {
            test: test.into(),
            then: then.statements,
            otherwise: otherwise.statements,
        });
        statement.comments.closing = then.pending;
        statement.comments.above = otherwise.pending;
        statement
    }
}

/// An `add` or a `put`, while it is being built: `Insertion::add(item, list).by(["name"]).first()`.
pub(crate) struct Insertion {
    item: Expr,
    list: Expr,
    by: Vec<Name>,
    first: bool,
    replaces: bool,
}

impl Insertion {
    pub(crate) fn add(item: impl Into<Expr>, list: impl Into<Expr>) -> Self {
        Self {
            item: item.into(),
            list: list.into(),
            by: Vec::new(),
            first: false,
            replaces: false,
        }
    }

    pub(crate) fn put(item: impl Into<Expr>, list: impl Into<Expr>) -> Self {
        Self {
            replaces: true,
            ..Self::add(item, list)
        }
    }

    pub(crate) fn by<'k>(mut self, keys: impl IntoIterator<Item = &'k str>) -> Self {
        self.by.extend(keys.into_iter().map(Name::from));
        self
    }

    pub(crate) fn first(mut self) -> Self {
        self.first = true;
        self
    }
}

impl From<Insertion> for Statement {
    fn from(insertion: Insertion) -> Self {
        Self::from(StatementKind::Insert {
            item: insertion.item,
            list: insertion.list,
            by: insertion.by,
            first: insertion.first,
            replaces: insertion.replaces,
        })
    }
}

impl KindName {
    pub(crate) fn new(api_version: Option<&str>, name: &str) -> Self {
        Self {
            api_version: api_version.map(Name::from),
            name: name.into(),
        }
    }
}

impl From<ClauseKind> for Clause {
    fn from(kind: ClauseKind) -> Self {
        Self {
            kind,
            span: Span::default(),
            comments: Comments::default(),
        }
    }
}

impl Policy {
    /// The description is any text. It is wrapped to fit `///` comments.
    pub(crate) fn new(name: &str, description: &str, clauses: Vec<Clause>, body: Block) -> Self {
        Self {
            name: name.into(),
            description: wrapped(description).join("\n"),
            clauses,
            body: body.statements,
            comments: Comments {
                above: Vec::new(),
                closing: body.pending,
            },
        }
    }
}

impl Test {
    pub(crate) fn new(name: &str, lines: impl IntoIterator<Item = TestLineKind>) -> Self {
        let lines = lines.into_iter().map(|kind| TestLine {
            kind,
            span: Span::default(),
            comments: Comments::default(),
        });
        Self {
            name: name.into(),
            lines: lines.collect(),
            comments: Comments::default(),
        }
    }
}

impl Sample {
    /// The object as YAML between triple quotes, indented for a line of a test.
    pub(crate) fn inline(object: &Value) -> Self {
        let mut text = indented(&to_yaml(object));
        // The text is taken as written, so it cannot escape a quote, and its indentation can become
        // part of a block scalar. JSON is one line, and never has three quotes in a row.
        if text.contains("\"\"\"") || !reads_as(&text, object) {
            text = indented(&json_line(object));
        }
        Self::Inline(text.as_str().into())
    }
}

/// A quote inside a string is spelt `\u0022`, so that no reader takes it for the sample's end.
fn json_line(object: &Value) -> String {
    let json = format!("{object}\n");
    // An escaped backslash goes first: the quote after one is not escaped.
    let parts = json
        .split(r"\\")
        .map(|part| part.replace("\\\"", r"\u0022"));
    parts.collect::<Vec<_>>().join(r"\\")
}

fn indented(lines: &str) -> String {
    format!("\n{}  ", textwrap::indent(lines, "    "))
}

fn reads_as(text: &str, object: &Value) -> bool {
    matches!(read_documents(text).as_slice(), [Ok(only)] if only.value == *object)
}
