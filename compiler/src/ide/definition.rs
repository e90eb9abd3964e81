//! Go to definition: of a path, a constant, a function, a block, a rule or a local name.

use super::cursor::resolution_at;
use super::{CurrentFile, addresses};
use crate::check::Resolution;
use crate::diagnostic::Span;
use crate::syntax::{self, CstNode, MACROS, Role};

/// The span may be in another file. A file itself is an empty span at its start.
pub(crate) fn definition(file: CurrentFile<'_>, offset: usize) -> Option<Span> {
    if let Some(reference) = file.rule_file.reference_at(file.at(offset)) {
        return Some(Span::new(file.project.file_of(&reference.target)?, 0..0));
    }
    if let Some((_, named)) = addresses::target(file, offset) {
        return Some(named);
    }
    match resolution_at(file, offset)? {
        (_, Resolution::Block { definition, .. }) => definition,
        (_, Resolution::Function { definition }) => Some(definition),
        (span, Resolution::Name { definition, .. }) => {
            definition.or_else(|| local_definition(file, span))
        }
        _ => None,
    }
}

fn local_definition(file: CurrentFile<'_>, usage: Span) -> Option<Span> {
    let search = BinderSearch {
        text: file.text(),
        name: file.project.sources.excerpt(usage),
        offset: usage.start,
    };
    let items = syntax::concrete(file.text());
    let binder = items.iter().find_map(|item| search.within(item))?;
    Some(Span::new(file.id(), binder.range.clone()))
}

/// Looks for the `let`, loop, macro or parameter that binds the name used at the offset.
struct BinderSearch<'a> {
    text: &'a str,
    name: &'a str,
    offset: usize,
}

impl BinderSearch<'_> {
    /// The innermost one.
    fn within<'n>(&self, node: &'n CstNode) -> Option<&'n CstNode> {
        let mut parts = node.parts.iter();
        let index = parts.position(|part| part.range.contains(&self.offset))?;
        let (earlier, rest) = node.parts.split_at(index);
        self.within(rest.first()?).or_else(|| {
            let candidates = self.bound_by(node, earlier);
            candidates
                .into_iter()
                .rfind(|each| self.is(each, self.name))
        })
    }

    /// The nodes that may be names which `node` binds for the part after `earlier`.
    fn bound_by<'n>(&self, node: &CstNode, earlier: &'n [CstNode]) -> Vec<&'n CstNode> {
        match node.role {
            Role::Block => {
                let head = earlier.iter().take_while(|part| !self.is(part, "{"));
                let parameters = head.skip(2).filter(|_| self.starts_with(node, "block"));
                let lets = earlier.iter().filter(|line| self.starts_with(line, "let"));
                parameters
                    .chain(lets.filter_map(|line| line.parts.get(1)))
                    .collect()
            }
            Role::Line if self.starts_with(node, "for") => {
                match earlier.iter().position(|part| self.is(part, "in")) {
                    // The range, which follows `in`, does not see the loop's own variables.
                    Some(keyword) if keyword + 1 < earlier.len() => {
                        earlier.iter().take(keyword).collect()
                    }
                    _ => Vec::new(),
                }
            }
            // The parameters follow the keyword and the function's name.
            Role::Line if self.starts_with(node, "fn") => earlier.iter().skip(2).collect(),
            Role::Items if self.starts_with(node, "(") && self.follows_macro(node) => {
                earlier.iter().collect()
            }
            _ => Vec::new(),
        }
    }

    fn is(&self, node: &CstNode, word: &str) -> bool {
        self.text.get(node.range.clone()) == Some(word)
    }

    fn starts_with(&self, node: &CstNode, word: &str) -> bool {
        node.parts.first().is_some_and(|first| self.is(first, word))
    }

    fn follows_macro(&self, arguments: &CstNode) -> bool {
        let before = self.text.get(..arguments.range.start);
        before.is_some_and(|before| MACROS.iter().any(|name| before.ends_with(name)))
    }
}
