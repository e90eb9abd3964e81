//! The functions that some releases answer or charge for differently.

use super::quantities::sum_in_place;
use super::{Cost, Function};
use crate::cel::Val;
use crate::cel::value::{Outcome, fail};
use crate::kubernetes::Feature;
use crate::object::Quantity;

const MAX_RANGE: i64 = 1_000_000;

/// Gives the answer for the arguments on which a release differs, and None for all others.
pub(super) type Exception = fn(&[Val]) -> Option<Outcome>;

/// The function as it is in the releases that have the feature. None if all releases agree.
pub(super) fn revised(function: &Function) -> Option<(Feature, Function)> {
    let (feature, exception): (Feature, Exception) = match function.name {
        "startsWith" | "endsWith" => {
            let cheaper = Function {
                cost: Cost::PassOverSecond,
                ..*function
            };
            return Some((Feature::AffixCostByAffix, cheaper));
        }
        "indexOf" | "lastIndexOf" => (Feature::BoundedEmptySearch, empty_search),
        "lists.range" => (Feature::CheckedRangeSize, bad_range),
        "add" => (Feature::SumsChangeTheirOperand, |operands| {
            sum_in_place(operands, Quantity::clone)
        }),
        "sub" => (Feature::SumsChangeTheirOperand, |operands| {
            sum_in_place(operands, Quantity::negated)
        }),
        _ => return None,
    };
    let revised = Function {
        exception: Some(exception),
        ..*function
    };
    Some((feature, revised))
}

fn empty_search(arguments: &[Val]) -> Option<Outcome> {
    let [Val::String(text), Val::String(part), Val::Int(from)] = arguments else {
        return None;
    };
    if *from < 0 {
        return Some(fail(format!("index out of range: {from}")));
    }
    part.is_empty()
        .then(|| Ok(Val::Int((*from).min(text.chars().count() as i64))))
}

fn bad_range(arguments: &[Val]) -> Option<Outcome> {
    match arguments {
        [Val::Int(size @ ..0)] => Some(fail(format!(
            "lists.range: size must be non-negative, got {size}"
        ))),
        [Val::Int(size)] if *size > MAX_RANGE => Some(fail(format!(
            "lists.range: size {size} exceeds maximum allowed ({MAX_RANGE})"
        ))),
        _ => None,
    }
}
