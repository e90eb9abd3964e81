//! What a binding does about a violation.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValidationAction {
    Deny,
    Warn,
    Audit,
}

impl ValidationAction {
    /// As the API spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Deny => "Deny",
            Self::Warn => "Warn",
            Self::Audit => "Audit",
        }
    }
}
