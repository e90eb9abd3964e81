//! What each function call costs, after cel-go's `runtimecost.go` and Kubernetes'
//! `library/cost.go`.

use super::node::Dispatch;
use super::{Opaque, Val};

/// The most that one expression or variable may cost.
pub(crate) const EXPRESSION_LIMIT: u64 = 1_000_000;
pub(super) const NEW_LIST: u64 = 10;
pub(super) const NEW_MAP: u64 = 30;
pub(super) const NEW_STRUCT: u64 = 40;

#[derive(Clone, Copy, Debug)]
pub(super) enum Cost {
    Fixed(u64),
    /// So many passes over the first argument.
    Passes(u64),
    /// One pass over the second argument.
    PassOverSecond,
    /// As one pass, but only where the checker could tell which overload is meant and the argument
    /// is text.
    PassIfResolved,
    Equality,
    Ordering,
    Concatenation,
    Membership,
    Contains,
    Regex,
    Join,
    Traversal,
    /// So many comparisons for each pair of items from two lists.
    Pairs(u64),
    /// Builds a list.
    NewList,
    /// Goes over a list once for each level.
    Flattening,
    /// Compares a list's items with one another, where the checker could tell which overload is
    /// meant.
    Sorting,
    Selector,
    /// As a regular expression of the size that the server notes for the format.
    Format,
}

fn size(value: Option<&Val>) -> u64 {
    match value {
        Some(Val::Optional(Some(inner))) => size(Some(inner)),
        Some(Val::Opaque(opaque)) => match &**opaque {
            Opaque::Regex(regex) => regex.pattern().chars().count() as u64,
            _ => 1,
        },
        other => other.and_then(Val::size).map_or(1, |size| size as u64),
    }
}

/// In floats, as the server has it.
fn pass(size: u64) -> u64 {
    (size as f64 * 0.1).ceil() as u64
}

fn pattern_size(format: Option<&Val>) -> u64 {
    match format.and_then(Val::opaque) {
        Some(Opaque::Format("dns1123Subdomain" | "dns1123SubdomainPrefix" | "qualifiedName")) => 60,
        Some(Opaque::Format("labelValue")) => 40,
        Some(Opaque::Format("uri")) => 1103,
        Some(Opaque::Format("uuid")) => 70,
        Some(Opaque::Format("byte")) => 84,
        Some(Opaque::Format("date" | "datetime")) => 71,
        _ => 30,
    }
}

fn traversal(value: &Val) -> u64 {
    match value {
        Val::String(text) => (text.len() as f64 * 0.1) as u64,
        Val::Bytes(bytes) => (bytes.len() as f64 * 0.1) as u64,
        list if list.is_list() => list.items().map(|item| traversal(&item)).sum(),
        map if map.is_map() => map
            .entries()
            .iter()
            .map(|(key, value)| traversal(key) + traversal(value))
            .sum(),
        _ => 1,
    }
}

/// Far past the limit, and far from overflowing when costs are added up.
fn capped(cost: f64) -> u64 {
    (cost as u64).min(u32::MAX.into())
}

fn flattening(list: Option<&Val>, levels: Option<&Val>) -> u64 {
    let levels = match levels {
        Some(Val::Int(levels @ 0..)) => *levels,
        _ => 1,
    };
    capped(size(list) as f64 * levels as f64)
}

fn sorting(list: Option<&Val>) -> u64 {
    let per_pair = match list.and_then(|list| list.item(0)) {
        Some(Val::String(_) | Val::Bytes(_)) => 2.1,
        _ => 2.0,
    };
    capped(size(list).saturating_pow(2) as f64 * per_pair)
}

impl Cost {
    pub(super) fn of(self, arguments: &[Val], result: Option<&Val>, dispatch: Dispatch) -> u64 {
        let first = arguments.first();
        let second = arguments.get(1);
        let resolved = dispatch == Dispatch::Static;
        let resolved_text = resolved && matches!(first, Some(Val::String(_) | Val::Bytes(_)));
        match self {
            Self::Fixed(cost) => cost,
            Self::Passes(count) => pass(size(first) * count),
            Self::PassOverSecond => pass(size(second)),
            Self::PassIfResolved if resolved_text => pass(size(first)),
            Self::Equality => pass(size(first).min(size(second))),
            Self::Ordering if resolved_text => pass(size(first).min(size(second))),
            Self::Concatenation if resolved_text => pass(size(first) + size(second)),
            Self::Membership if resolved && second.is_some_and(Val::is_list) => size(second),
            Self::PassIfResolved | Self::Ordering | Self::Concatenation | Self::Membership => 1,
            Self::Contains => pass(size(first)) * pass(size(second)),
            Self::Regex => pass(size(first) + 1) * size(second).div_ceil(4),
            Self::Format => pass(size(second) + 1) * pattern_size(first).div_ceil(4),
            Self::Join => pass(size(result) * 2),
            Self::Traversal => first.map_or(0, traversal),
            Self::Pairs(count) => 1 + size(first).saturating_mul(size(second)) * count,
            Self::NewList => 1 + NEW_LIST + size(result),
            Self::Flattening => 1 + NEW_LIST + flattening(first, second),
            Self::Sorting if resolved => 1 + NEW_LIST + sorting(first),
            Self::Sorting => 1,
            Self::Selector => {
                NEW_LIST + pass(size(second)) + size(second).div_ceil(2) * (NEW_LIST + NEW_STRUCT)
            }
        }
    }
}
