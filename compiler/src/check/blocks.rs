//! Shared blocks. Each `include` is checked anew, with its own arguments and the policy's request.

use std::collections::HashMap;

use super::checker::{Environment, Phase, Subject};
use super::locals::Locals;
use super::{Checker, Library, Resolution};
use crate::diagnostic::{Code, Diagnostic, Help, Span};
use crate::ir::{Expr, Statement};
use crate::syntax::{self, Name, SharedBlock, StatementKind};

/// Each level takes more of the stack than one of an expression does.
const MAX_NESTED_INCLUDES: usize = 32;

/// A block, and the file that has it.
#[derive(Clone, Copy)]
pub(super) struct Included<'a> {
    unit: usize,
    pub(super) block: &'a SharedBlock,
}

impl<'a> Library<'a> {
    /// The file's own first.
    fn blocks_visible_from(self, unit: usize) -> impl Iterator<Item = Included<'a>> {
        self.with_imports(unit).flat_map(|(unit, file)| {
            let blocks = file.module.blocks();
            blocks.map(move |block| Included { unit, block })
        })
    }
}

impl<'a> Checker<'a> {
    /// What can be checked of the file's blocks without a policy.
    pub(super) fn blocks(&mut self) {
        let mut seen: HashMap<&str, Span> = HashMap::new();
        for Included { unit, block } in self.library.blocks_visible_from(self.home) {
            let name = &block.name;
            if let Some(earlier) = seen.insert(&name.text, name.span) {
                let message = format!("the block `{}` is defined twice", name.text);
                let twice = Diagnostic::new(Code::DuplicateName, name.span, message);
                self.report(
                    twice
                        .related(earlier, "also here")
                        .help("rename one of them"),
                );
            } else if unit == self.home {
                for statement in block.body.iter().flat_map(syntax::Statement::descendants) {
                    if let StatementKind::Include { name, arguments } = &statement.kind {
                        self.included(name, arguments.len());
                    }
                }
            }
        }
    }

    /// For an editor: checks a block that no policy includes as if one for Pods did.
    pub(crate) fn block_alone(&mut self, block: &SharedBlock) {
        let Some(pod) = self.catalog.by_kind("v1", "Pod") else {
            return;
        };
        self.environment.subject = Some(Subject {
            resource: pod.clone(),
            params: None,
            phase: Phase::Mutation,
            always_has_old: false,
            always_namespaced: true,
            pod_paths_differ: false,
        });
        for name in &block.parameters {
            self.bind_name(&name.text, Expr::invalid());
        }
        self.add_conditions(&block.clauses);
        self.block(&block.body);
        if let Some(subject) = &mut self.environment.subject {
            subject.phase = Phase::Validation;
        }
        self.block(&block.body);
    }

    /// The block that an `include` with so many arguments names. None after an error.
    pub(super) fn included(&mut self, name: &Name, count: usize) -> Option<Included<'a>> {
        let library = self.library;
        let unit = self.environment.unit;
        let mut visible = library.blocks_visible_from(unit);
        let found = visible.find(|each| each.block.name.text == name.text);
        self.notice(name.span, |_| Resolution::Block {
            in_scope: block_names(library, unit).map(Into::into).collect(),
            definition: found.map(|found| found.block.name.span),
        });
        let text = &name.text;
        let (code, message, help): (_, _, Help) = match found.map(|found| found.block) {
            None if self.may_have_lost_definitions() => {
                self.reporter.count_known_error();
                return None;
            }
            None => (
                Code::UnknownName,
                format!("there is no block `{text}`"),
                Help::closest(text, block_names(library, unit))
                    .unwrap_or_else(|| "define it with `block`, or `import` its file".into()),
            ),
            Some(block) if block.parameters.len() != count => (
                Code::BadCall,
                format!("`{text}` cannot be included with {count} arguments"),
                format!("it takes {}", block.parameters.len()).into(),
            ),
            Some(block) if self.expanding.contains(&block.name.span) => (
                Code::Cycle,
                format!("`{text}` includes itself, directly or through other blocks"),
                "a block is written out at each `include`; loop with `for` instead".into(),
            ),
            Some(_) if self.expanding.len() >= MAX_NESTED_INCLUDES => (
                Code::LimitExceeded,
                format!("blocks nest deeper than the limit of {MAX_NESTED_INCLUDES} levels"),
                "include more of them from the policy itself".into(),
            ),
            Some(_) => return found,
        };
        self.refuse(code, name.span, message, help);
        None
    }

    /// Runs `work` with the names of the block that the statement at `span` includes.
    pub(super) fn inside_block<T>(
        &mut self,
        Included { unit, block }: Included<'a>,
        arguments: Vec<Expr>,
        span: Span,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut locals = Locals::default();
        for (name, value) in block.parameters.iter().zip(arguments) {
            locals.bind(&name.text, value.named(&name.text));
        }
        let inner = Environment {
            unit,
            locals,
            subject: self.environment.subject.clone(),
            uses: self.environment.uses.through(span),
        };
        self.expanding.push(block.name.span);
        let result = self.within(inner, work);
        self.expanding.pop();
        result
    }

    pub(super) fn include(
        &mut self,
        name: &Name,
        arguments: &[syntax::Expr],
        span: Span,
    ) -> Vec<Statement> {
        let values = self.expressions(arguments);
        let Some(included) = self.included(name, values.len()) else {
            return Vec::new();
        };
        self.inside_block(included, values, span, |this| {
            this.add_conditions(&included.block.clauses);
            this.block(&included.block.body)
        })
    }
}

fn block_names(library: Library<'_>, unit: usize) -> impl Iterator<Item = &str> {
    let visible = library.blocks_visible_from(unit);
    visible.map(|each| each.block.name.text.as_str())
}
