//! Adds the functions of `helpers.admit` that imported policies call, with their comments.

use crate::diagnostic::{FileId, InternalError};
use crate::syntax::{self, Clause, Expr, Item, Policy, Statement};

/// Each function stands before those that call it.
const HELPERS: &str = include_str!("helpers.admit");

pub(super) fn with_helpers(policies: Vec<Policy>) -> Result<Vec<Item>, InternalError> {
    let module = syntax::parse(FileId::default(), HELPERS, &mut Vec::new());
    if !module.is_whole {
        return Err(InternalError::new("the importer's helpers do not parse"));
    }
    let mut callers: Vec<&Expr> = Vec::new();
    for policy in &policies {
        callers.extend(policy.clauses.iter().flat_map(Clause::expressions));
        callers.extend(policy.body.iter().flat_map(Statement::expressions));
    }
    let mut items = Vec::new();
    for item in module.items.iter().rev() {
        if let Item::Definition(helper) = item
            && callers.iter().any(|each| each.calls(&helper.name.text))
        {
            callers.push(&helper.body);
            items.push(item.clone());
        }
    }
    items.reverse();
    items.extend(policies.into_iter().map(Item::Policy));
    Ok(items)
}
