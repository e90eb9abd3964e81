//! Questions about a tree, so that nobody has to ask them of its text.

use super::{
    Clause, ClauseKind, Comments, ExceptionLine, ExceptionLineKind, Expectation, Expr, ExprKind,
    Item, MACROS, Name, Sample, Statement, StatementKind, TestLine, TestLineKind,
};
use crate::cel::Val;

impl Expr {
    /// The expressions directly inside this one, as they are written from left to right.
    pub(crate) fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Literal(_) | ExprKind::Name(_) => Vec::new(),
            ExprKind::Format(items) | ExprKind::List(items) => items.iter().collect(),
            ExprKind::Record(members) => {
                let members = members.iter();
                members.flat_map(|(key, value)| [key, value]).collect()
            }
            ExprKind::Field { owner, .. } => vec![owner],
            ExprKind::Index { owner, key } => vec![owner, key],
            ExprKind::Call {
                target, arguments, ..
            } => target.as_deref().into_iter().chain(arguments).collect(),
            ExprKind::Not(operand) | ExprKind::Negate(operand) => vec![operand],
            ExprKind::Binary { left, right, .. } => vec![left, right],
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => vec![test, then, otherwise],
        }
    }

    /// This expression and all inside it.
    pub(crate) fn descendants(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.children());
            Some(next)
        })
    }

    /// Whether the two are equal but for their spans.
    pub(crate) fn is_same(&self, other: &Expr) -> bool {
        let is_same_node = match (&self.kind, &other.kind) {
            (ExprKind::Literal(a), ExprKind::Literal(b)) => return is_same_literal(a, b),
            (ExprKind::Name(a), ExprKind::Name(b)) => return a == b,
            (ExprKind::Field { name: a, .. }, ExprKind::Field { name: b, .. }) => a.text == b.text,
            (ExprKind::Binary { op: a, .. }, ExprKind::Binary { op: b, .. }) => a == b,
            (ExprKind::Call { name: a, .. }, ExprKind::Call { name: b, .. }) => {
                a.text == b.text && self.receiver().is_some() == other.receiver().is_some()
            }
            (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
        };
        if !is_same_node {
            return false;
        }
        let ours = self.children();
        let theirs = other.children();
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.is_same(b))
    }

    /// What a field, an index or a method is taken of.
    pub(crate) fn receiver(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Field { owner, .. } | ExprKind::Index { owner, .. } => Some(owner),
            ExprKind::Call { target, .. } => target.as_deref(),
            _ => None,
        }
    }

    /// Its value, if it is a string literal.
    pub(crate) fn as_text(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Literal(Val::String(text)) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn is_variable(&self, name: &str) -> bool {
        matches!(&self.kind, ExprKind::Name(own) if own == name)
    }

    /// Whether a variable of this name is read or bound anywhere in it.
    pub(crate) fn mentions(&self, variable: &str) -> bool {
        self.descendants().any(|part| part.is_variable(variable))
    }

    /// The names that it reads and that no macro in it binds, from left to right.
    pub(crate) fn free_names(&self) -> Vec<Name> {
        match &self.kind {
            ExprKind::Name(text) => vec![Name {
                text: text.clone(),
                span: self.span,
            }],
            ExprKind::Call {
                target: Some(range),
                name,
                arguments,
            } if MACROS.contains(&name.text.as_str()) => {
                let has_two = arguments.len() > 2 && name.text != "map";
                let count = arguments.len().min(1 + usize::from(has_two));
                let (bound, inside) = arguments.split_at(count);
                let inside = inside.iter().flat_map(Self::free_names);
                let free =
                    inside.filter(|name| !bound.iter().any(|each| each.is_variable(&name.text)));
                range.free_names().into_iter().chain(free).collect()
            }
            _ => {
                let children = self.children().into_iter();
                children.flat_map(Self::free_names).collect()
            }
        }
    }

    /// Whether the function of this name is called anywhere in it. A method does not count.
    pub(crate) fn calls(&self, function: &str) -> bool {
        self.descendants().any(|part| match &part.kind {
            ExprKind::Call { target, name, .. } => target.is_none() && name.text == function,
            _ => false,
        })
    }
}

/// CEL's equality alone would take `1` for `1.0`.
fn is_same_literal(a: &Val, b: &Val) -> bool {
    std::mem::discriminant(a) == std::mem::discriminant(b) && a.equals(b) == Some(true)
}

impl Clause {
    /// Its expressions, with those of a binding's clauses.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        match &self.kind {
            ClauseKind::Select { selector, .. } => vec![selector],
            ClauseKind::Skip(names) => names.iter().collect(),
            ClauseKind::Params { reference, .. } => vec![reference],
            ClauseKind::When { test, .. } => vec![test],
            ClauseKind::Binding { clauses, .. } => {
                clauses.iter().flat_map(Self::expressions).collect()
            }
            ClauseKind::Match { .. }
            | ClauseKind::OnError { .. }
            | ClauseKind::OnViolation(_)
            | ClauseKind::ReinvokeNever
            | ClauseKind::AllowExisting
            | ClauseKind::ReportAll => Vec::new(),
        }
    }
}

impl ExceptionLine {
    fn expressions(&self) -> Vec<&Expr> {
        match &self.kind {
            ExceptionLineKind::Namespaces(names) => names.iter().collect(),
            ExceptionLineKind::Select { selector: only, .. }
            | ExceptionLineKind::When { test: only, .. }
            | ExceptionLineKind::Until(only)
            | ExceptionLineKind::Because(only) => vec![only],
        }
    }
}

impl TestLine {
    fn expression(&self) -> Option<&Expr> {
        match &self.kind {
            TestLineKind::Given(Sample::Literal(_, only))
            | TestLineKind::Old(Sample::Literal(_, only))
            | TestLineKind::Context(Sample::Literal(_, only))
            | TestLineKind::Expect(Expectation::Holds(only)) => Some(only),
            TestLineKind::User { extra, .. } => extra.as_ref(),
            _ => None,
        }
    }
}

fn expressions_in<'t>(clauses: &'t [Clause], body: &'t [Statement]) -> Vec<&'t Expr> {
    let of_clauses = clauses.iter().flat_map(Clause::expressions);
    let of_body = body.iter().flat_map(Statement::expressions);
    of_clauses.chain(of_body).collect()
}

impl Statement {
    /// This statement and all inside it.
    pub(crate) fn descendants(&self) -> Vec<&Statement> {
        let inner: Vec<&Statement> = match &self.kind {
            StatementKind::For { body, .. } => body.iter().collect(),
            StatementKind::If {
                then, otherwise, ..
            } => then.iter().chain(otherwise).collect(),
            _ => Vec::new(),
        };
        let inner = inner.into_iter().flat_map(Self::descendants);
        std::iter::once(self).chain(inner).collect()
    }

    /// Its expressions, with those of the statements inside it.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        let statements = self.descendants().into_iter();
        statements.flat_map(Self::own_expressions).collect()
    }

    fn own_expressions(&self) -> Vec<&Expr> {
        match &self.kind {
            StatementKind::Write { place, value, .. } => vec![place, value],
            StatementKind::Merge { value, place, .. } => vec![value, place],
            StatementKind::Audit { key, value } => vec![key, value],
            StatementKind::Include { arguments, .. } => arguments.iter().collect(),
            StatementKind::Remove(place) => vec![place],
            StatementKind::Insert { item, list, .. } => vec![item, list],
            StatementKind::For { range, filter, .. } => [range].into_iter().chain(filter).collect(),
            StatementKind::If { test, .. } => vec![test],
            StatementKind::Let { value, .. } => vec![value],
            StatementKind::Require { test, message, .. } => vec![test, message],
        }
    }
}

impl Item {
    /// Every expression that stands in it on its own.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Policy(policy) => expressions_in(&policy.clauses, &policy.body),
            Self::Block(block) => expressions_in(&block.clauses, &block.body),
            Self::Definition(definition) => vec![&definition.body],
            Self::Test(test) => test.lines.iter().filter_map(TestLine::expression).collect(),
            Self::Exception(exception) => {
                let lines = exception.lines.iter();
                lines.flat_map(ExceptionLine::expressions).collect()
            }
            Self::Workload(_) | Self::Import(_) | Self::Schema(_) | Self::Use(_) => Vec::new(),
        }
    }

    /// The comments of the last definition, policy, clause or statement that starts at or before
    /// the offset. The tree must come from the parser.
    pub(crate) fn comments_at(&mut self, offset: usize) -> Option<&mut Comments> {
        match self {
            Self::Definition(definition) if definition.name.span.start <= offset => {
                Some(&mut definition.comments)
            }
            Self::Policy(policy) if policy.name.span.start <= offset => {
                let mut clauses = policy.clauses.iter_mut();
                let clause = clauses.rfind(|clause| clause.span.start <= offset);
                comments_in_body(&mut policy.body, offset)
                    .or(clause.map(|clause| &mut clause.comments))
                    .or(Some(&mut policy.comments))
            }
            _ => None,
        }
    }
}

fn comments_in_body(body: &mut [Statement], offset: usize) -> Option<&mut Comments> {
    let statement = body.iter_mut().rfind(|each| each.span.start <= offset)?;
    let inner = match &mut statement.kind {
        StatementKind::For { body, .. } => comments_in_body(body, offset),
        StatementKind::If {
            then, otherwise, ..
        } => comments_in_body(otherwise, offset).or(comments_in_body(then, offset)),
        _ => None,
    };
    inner.or(Some(&mut statement.comments))
}
