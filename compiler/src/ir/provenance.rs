//! Where a part of the IR came from.

use std::sync::Arc;

use crate::diagnostic::Span;

/// A span, and the uses of functions and constants through which the checker got there.
#[derive(Clone, Debug, Default)]
pub(crate) struct Provenance {
    /// Empty for what the compiler made up.
    pub(crate) span: Span,
    pub(crate) uses: Uses,
}

/// A chain of uses. Nodes from one expansion share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uses(Option<Arc<(Span, Uses)>>);

impl Uses {
    /// The chain inside the definition that is used at `span`.
    pub(crate) fn through(&self, span: Span) -> Self {
        Self(Some(Arc::new((span, self.clone()))))
    }

    /// The innermost first.
    pub(crate) fn spans(&self) -> impl Iterator<Item = Span> {
        std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref())
            .map(|(span, _)| *span)
    }
}
