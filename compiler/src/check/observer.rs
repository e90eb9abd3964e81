//! Lets a caller watch what the checker resolves, which is how an editor learns it.

use super::Checker;
use crate::diagnostic::Span;
use crate::ir::{Expr, Ty};
use crate::object::{Str, Value};

/// What the checker made of a word.
pub(crate) enum Resolution {
    /// A member of a value of this type, in a path or as the key of a literal.
    Member(Ty),
    /// One of a stored workload, which also has `pod` and `containers`.
    MemberOfOld(Ty),
    Name {
        in_scope: Vec<Str>,
        value: Expr,
        /// Of the constant that it names.
        definition: Option<Span>,
    },
    /// One of the author's functions.
    Function {
        definition: Span,
    },
    /// What an `include` names.
    Block {
        in_scope: Vec<Str>,
        definition: Option<Span>,
    },
    /// A constant that has to be one of these.
    OneOf(Vec<Value>),
    Kind,
}

pub(crate) trait Observer {
    /// Asked first, since a resolution takes time to build.
    fn wants(&self, span: Span) -> bool;

    fn observe(&mut self, span: Span, resolution: Resolution);
}

impl Checker<'_> {
    pub(super) fn notice(&mut self, span: Span, resolution: impl FnOnce(&Self) -> Resolution) {
        if self
            .observer
            .as_ref()
            .is_some_and(|observer| observer.wants(span))
        {
            let resolution = resolution(self);
            if let Some(observer) = &mut self.observer {
                observer.observe(span, resolution);
            }
        }
    }
}
