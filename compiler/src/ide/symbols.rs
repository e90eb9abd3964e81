//! Takes a file's text, and gives its outline. An item with a syntax error is left out.

use std::ops::Range;

use crate::syntax::{self, CstNode};

#[derive(Clone, Copy)]
pub(crate) enum SymbolKind {
    Policy,
    Test,
    Function,
    Constant,
    Block,
    Exception,
}

impl SymbolKind {
    const ALL: [Self; 6] = [
        Self::Policy,
        Self::Test,
        Self::Function,
        Self::Constant,
        Self::Block,
        Self::Exception,
    ];

    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Policy => "policy",
            Self::Test => "test",
            Self::Function => "fn",
            Self::Constant => "const",
            Self::Block => "block",
            Self::Exception => "except",
        }
    }
}

pub(crate) struct Symbol {
    pub(crate) name: String,
    pub(crate) kind: SymbolKind,
    /// The bytes of the whole item.
    pub(crate) range: Range<usize>,
    pub(crate) name_range: Range<usize>,
}

pub(crate) fn symbols(text: &str) -> Vec<Symbol> {
    let items = syntax::concrete(text);
    items.iter().filter_map(|item| symbol(text, item)).collect()
}

/// None for an item that declares no name, such as an import.
fn symbol(text: &str, item: &CstNode) -> Option<Symbol> {
    let [keyword, name, ..] = item.parts.as_slice() else {
        return None;
    };
    let keyword = text.get(keyword.range.clone())?;
    Some(Symbol {
        name: text.get(name.range.clone())?.to_owned(),
        kind: SymbolKind::ALL
            .into_iter()
            .find(|kind| kind.keyword() == keyword)?,
        range: item.range.clone(),
        name_range: name.range.clone(),
    })
}
