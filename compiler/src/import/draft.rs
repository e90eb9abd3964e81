//! A policy while an importer builds it, and statements that leave out a test known to hold.

use super::selector::SourceSelector;
use super::typed::Typed;
use crate::kubernetes::Operation;
use crate::syntax::{
    BinaryOp, Block, Clause, ClauseKind, Comment, Expr, KindName, Policy, Statement,
};

/// Leaves room for a number, a prefix and the suffixes of the emitted objects.
const MAX_NAME_LENGTH: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct MatchedKind {
    /// Only where the name alone is ambiguous.
    pub(super) api_version: Option<String>,
    pub(super) name: String,
}

impl MatchedKind {
    pub(super) fn named(name: &str) -> Self {
        Self {
            api_version: None,
            name: name.to_owned(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Draft {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) kinds: Vec<MatchedKind>,
    /// Empty for create and update.
    pub(super) operations: Vec<Operation>,
    /// About the whole policy. They stand above its `match`.
    notes: Vec<Comment>,
    /// Those after the `match`.
    clauses: Vec<Clause>,
    pub(super) body: Block,
}

impl Draft {
    pub(super) fn note(&mut self, text: &str) {
        self.notes.extend(Comment::prose(text));
    }

    pub(super) fn note_first(&mut self, text: &str) {
        self.notes.splice(..0, Comment::prose(text));
    }

    pub(super) fn clause(&mut self, kind: ClauseKind) {
        self.clauses.push(kind.into());
    }

    pub(super) fn has_params(&self) -> bool {
        let mut clauses = self.clauses.iter();
        clauses.any(|clause| matches!(clause.kind, ClauseKind::Params { .. }))
    }

    pub(super) fn select_objects(&mut self, selector: &SourceSelector) {
        if let Some(selector) = selector.literal() {
            self.clause(ClauseKind::Select {
                namespaces: false,
                selector,
            });
        }
    }

    pub(super) fn select_namespaces(&mut self, selector: &SourceSelector) {
        if let Some(selector) = selector.literal() {
            self.clause(ClauseKind::Select {
                namespaces: true,
                selector,
            });
        }
    }

    /// One clause for each operand of `&&`.
    pub(super) fn when(&mut self, test: &Typed) {
        if test.truth() == Some(true) {
            return;
        }
        for test in Expr::from(test).operands(BinaryOp::And) {
            self.clause(ClauseKind::When {
                test,
                negated: false,
            });
        }
    }

    pub(super) fn unless(&mut self, test: &Typed) {
        if test.truth() != Some(false) {
            self.clause(ClauseKind::When {
                test: test.into(),
                negated: true,
            });
        }
    }

    /// Plain names go into a selector, which the server checks before it runs any CEL. No pattern
    /// means no limit.
    pub(super) fn only_namespaces<'p>(&mut self, patterns: impl IntoIterator<Item = &'p str>) {
        let patterns: Vec<&str> = patterns.into_iter().collect();
        if patterns.iter().copied().any(has_wildcard) {
            self.when(&is_in_namespaces(&patterns));
        } else if !patterns.is_empty() {
            self.select_namespaces(&SourceSelector::of_namespaces(&patterns));
        }
    }

    pub(super) fn skip_namespaces<'p>(&mut self, patterns: impl IntoIterator<Item = &'p str>) {
        let patterns: Vec<&str> = patterns.into_iter().collect();
        if patterns.iter().copied().any(has_wildcard) {
            self.unless(&is_in_namespaces(&patterns));
        } else if !patterns.is_empty() {
            let names = patterns.into_iter().map(Expr::text);
            self.clause(ClauseKind::Skip(names.collect()));
        }
    }

    pub(super) fn into_policy(self) -> Policy {
        let kinds = self.kinds.iter();
        let kinds = kinds.map(|kind| KindName::new(kind.api_version.as_deref(), &kind.name));
        let mut matching = Clause::from(ClauseKind::Match {
            kinds: kinds.collect(),
            operations: self.operations,
        });
        matching.comments.above = self.notes;
        let clauses = [matching].into_iter().chain(self.clauses).collect();
        Policy::new(&self.name, &self.description, clauses, self.body)
    }
}

/// Both tools take `*` for any text, and `?` for one character.
pub(super) fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

fn is_in_namespaces(patterns: &[&str]) -> Typed {
    let namespace = Typed::text_at("request.namespace");
    Typed::any(patterns.iter().map(|each| namespace.matches_glob(each)))
}

/// A policy's name from any text.
pub(super) fn object_name(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut name = words.join("-").to_lowercase();
    name.truncate(MAX_NAME_LENGTH);
    name.trim_end_matches('-').to_owned()
}

/// The statements, run only if the test holds.
pub(super) fn guarded(test: &Typed, body: impl Into<Block>) -> Block {
    let body = body.into();
    if test.truth() == Some(true) || body.is_empty() {
        body
    } else {
        Statement::if_else(test, body, Block::default()).into()
    }
}

/// The variables of a `for`, and what it runs over.
#[derive(Clone)]
pub(super) struct ItemLoop {
    pub(super) list: Typed,
    /// Stands for the current item.
    pub(super) item: Typed,
    name: String,
}

impl ItemLoop {
    /// Its variable gets a name that suits the list, and that `is_taken` does not refuse.
    pub(super) fn over(list: &Typed, is_taken: impl Fn(&str) -> bool) -> Self {
        let name = list.item_name(is_taken);
        Self {
            list: list.clone(),
            item: Typed::variable(&name, list.item_schema()),
            name,
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Runs the body for each item that passes the filter.
    pub(super) fn statement(&self, filter: &Typed, body: impl Into<Block>) -> Statement {
        self.indexed_statement(None, filter, body.into())
    }

    pub(super) fn indexed_statement(
        &self,
        index: Option<&str>,
        filter: &Typed,
        body: Block,
    ) -> Statement {
        let filter = (filter.truth() != Some(true)).then(|| filter.into());
        Statement::for_each(index, &self.name, &self.list, filter, body)
    }

    /// Removes each item that passes the filter.
    pub(super) fn removal(&self, filter: &Typed) -> Statement {
        self.statement(filter, Statement::remove(&self.item))
    }
}
