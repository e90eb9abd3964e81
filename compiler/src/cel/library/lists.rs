//! Kubernetes' list functions, cel-go's sets, and the list extension that arrives in 1.35.

use std::cmp::Ordering;

use super::operators::add;
use super::strings::{index_of, last_index_of};
use super::{Cost, Function, ONE, function, on};
use crate::cel::node::Dispatch;
use crate::cel::value::{Outcome, fail, no_overload};
use crate::cel::{EXPRESSION_LIMIT, Fault, Val};
use crate::kubernetes::Feature;

const SUM: &str =
    "list<int>. -> int; list<uint>. -> uint; list<double>. -> double; list<duration>. -> duration";
const POSITION: &str = "list<A>.A -> int; string.string -> int; string.string int -> int";
const TWO_SETS: &str = "list<A> list<A> -> bool";
const REORDER: &str = "list<A>. -> list<A>";
/// What the macro `sortBy` calls.
pub(crate) const SORT_BY_KEYS: &str = "@sortByAssociatedKeys";

const fn extended(function: Function) -> Function {
    Function {
        lifetime: Feature::ExtendedListFunctions.lifetime(),
        ..function
    }
}

pub(super) static FUNCTIONS: &[Function] = &[
    function(
        "isSorted",
        "list<ORD>. -> bool",
        Cost::Traversal,
        on!([list] if list.is_list() => is_sorted(list)),
    ),
    function(
        "sum",
        SUM,
        Cost::Traversal,
        on!([list] if list.is_list() => sum(list)),
    ),
    function(
        "min",
        "list<ORD>. -> ORD",
        Cost::Traversal,
        on!([list] if list.is_list() => extreme(list, "min", Ordering::Greater)),
    ),
    function(
        "max",
        "list<ORD>. -> ORD",
        Cost::Traversal,
        on!([list] if list.is_list() => extreme(list, "max", Ordering::Less)),
    ),
    function(
        "indexOf",
        POSITION,
        Cost::Traversal,
        on! {
            [list, item] if list.is_list() => {
                Ok(Val::Int(positions(list, item).next().unwrap_or(-1)))
            },
            [Val::String(text), Val::String(part)] => index_of(text, part, 0),
            [Val::String(text), Val::String(part), Val::Int(from)] => index_of(text, part, *from),
        },
    ),
    function(
        "lastIndexOf",
        POSITION,
        Cost::Traversal,
        on! {
            [list, item] if list.is_list() => {
                Ok(Val::Int(positions(list, item).last().unwrap_or(-1)))
            },
            [Val::String(text), Val::String(part)] => last_index_of(text, part, None),
            [Val::String(text), Val::String(part), Val::Int(from)] => {
                last_index_of(text, part, Some(*from))
            },
        },
    ),
    function(
        "first",
        "list<A>. -> optional<A>",
        ONE,
        on!([list] if list.is_list() => Ok(list.item(0).into())),
    ),
    function(
        "last",
        "list<A>. -> optional<A>",
        ONE,
        on! {
            [list] if list.is_list() => {
                Ok(list.size().and_then(|size| list.item(size.checked_sub(1)?)).into())
            },
        },
    ),
    function("sets.contains", TWO_SETS, Cost::Pairs(1), |lists| {
        sets(lists, covers)
    }),
    function("sets.equivalent", TWO_SETS, Cost::Pairs(2), |lists| {
        sets(lists, |a, b| covers(a, b) && covers(b, a))
    }),
    function("sets.intersects", TWO_SETS, Cost::Pairs(1), |lists| {
        sets(lists, |a, b| a.items().any(|item| b.contains(&item)))
    }),
    extended(function(
        "slice",
        "list<A>.int int -> list<A>",
        Cost::NewList,
        on! {
            [list, Val::Int(start), Val::Int(end)] if list.is_list() => slice(list, *start, *end),
        },
    )),
    extended(function(
        "flatten",
        "list<list<A>>. -> list<A>; list<dyn>.int -> list<dyn>",
        Cost::Flattening,
        on! {
            [list] if list.is_list() => Ok(flatten(list, 1).into_iter().collect()),
            [_, Val::Int(..0)] => fail("level must be non-negative"),
            [list, Val::Int(levels)] if list.is_list() => {
                Ok(flatten(list, *levels).into_iter().collect())
            },
        },
    )),
    extended(function(
        "lists.range",
        "int -> list<int>",
        Cost::NewList,
        on! {
            // A longer one is past the cost limit all the same.
            [Val::Int(count)] => {
                Ok((0..(*count).min(EXPRESSION_LIMIT as i64)).map(Val::Int).collect())
            },
        },
    )),
    extended(function(
        "reverse",
        REORDER,
        Cost::NewList,
        on! {
            [list] if list.is_list() => {
                Ok(list.items().collect::<Vec<_>>().into_iter().rev().collect())
            },
        },
    )),
    extended(function(
        "distinct",
        REORDER,
        Cost::Sorting,
        on!([list] if list.is_list() => Ok(distinct(list))),
    )),
    // Only for its signature: `sortBy` is evaluated as a loop.
    extended(function(
        SORT_BY_KEYS,
        "list<A>.list<ORD> -> list<A>",
        Cost::Sorting,
        |_| no_overload(),
    )),
    extended(function(
        "sort",
        "list<ORD>. -> list<ORD>",
        Cost::Sorting,
        on! {
            [list] if list.is_list() => sorted_by(list, list.items().collect()),
        },
    )),
];

fn sets(lists: &[Val], relation: fn(&Val, &Val) -> bool) -> Outcome {
    match lists {
        // Past the cost limit the answer is thrown away, so it is not worked out.
        [a, b] if a.is_list() && b.is_list() => {
            let cost = Cost::Pairs(1).of(lists, None, Dispatch::Static);
            Ok(Val::Bool(cost <= EXPRESSION_LIMIT && relation(a, b)))
        }
        _ => no_overload(),
    }
}

fn covers(list: &Val, part: &Val) -> bool {
    part.items().all(|item| list.contains(&item))
}

fn positions(list: &Val, wanted: &Val) -> impl Iterator<Item = i64> {
    list.items()
        .zip(0..)
        .filter(|(item, _)| item.equals(wanted) == Some(true))
        .map(|(_, index)| index)
}

/// Items of different types count as equal here, as on the server.
fn lenient_order(a: &Val, b: &Val) -> Result<Ordering, Fault> {
    // Only a type that has no order is an error, and NaN is not.
    if !matches!(b, Val::Double(_)) {
        b.compare(b)?;
    }
    Ok(a.compare(b).unwrap_or(Ordering::Equal))
}

fn is_sorted(list: &Val) -> Outcome {
    let mut previous = None;
    for item in list.items() {
        if lenient_order(previous.as_ref().unwrap_or(&item), &item)?.is_gt() {
            return Ok(Val::Bool(false));
        }
        previous = Some(item);
    }
    Ok(Val::Bool(true))
}

fn extreme(list: &Val, name: &str, replaced_when: Ordering) -> Outcome {
    let Some(first) = list.item(0) else {
        return fail(format!("{name} called on empty list"));
    };
    list.items().try_fold(first, |best, item| {
        Ok(if lenient_order(&best, &item)? == replaced_when {
            item
        } else {
            best
        })
    })
}

fn sum(list: &Val) -> Outcome {
    match list.item(0) {
        None => Ok(Val::Int(0)),
        Some(first @ (Val::Int(_) | Val::Uint(_) | Val::Double(_) | Val::Duration(_))) => list
            .items()
            .skip(1)
            .try_fold(first, |total, item| add(&total, &item)),
        Some(_) => no_overload(),
    }
}

fn slice(list: &Val, start: i64, end: i64) -> Outcome {
    let length = list.size().unwrap_or(0) as i64;
    let reason = if start < 0 || end < 0 {
        "negative indexes not supported".to_owned()
    } else if start > end {
        "start index must be less than or equal to end index".to_owned()
    } else if end > length {
        format!("list is length {length}")
    } else {
        return Ok(list
            .items()
            .take(end as usize)
            .skip(start as usize)
            .collect());
    };
    fail(format!("cannot slice({start}, {end}), {reason}"))
}

fn flatten(list: &Val, levels: i64) -> Vec<Val> {
    list.items()
        .flat_map(|item| {
            if levels > 0 && item.is_list() {
                flatten(&item, levels - 1)
            } else {
                vec![item]
            }
        })
        .collect()
}

fn distinct(list: &Val) -> Val {
    // The server hands an empty list back as it is, which for a wrapper shows.
    if list.size() == Some(0) {
        return list.clone();
    }
    let mut kept: Vec<Val> = Vec::new();
    // A longer list is past the cost limit, and its result is thrown away.
    for item in list.items().take(1000) {
        if !kept
            .iter()
            .any(|earlier| item.equals(earlier) == Some(true))
        {
            kept.push(item);
        }
    }
    kept.into_iter().collect()
}

pub(crate) fn sorted_by(list: &Val, keys: Vec<Val>) -> Outcome {
    let Some(first) = keys.first() else {
        return Ok(list.clone());
    };
    if keys.iter().any(|key| key.type_name() != first.type_name()) {
        return fail("list elements must have the same type");
    }
    if keys.iter().any(|key| key.compare(key).is_err()) {
        return fail("list elements must be comparable");
    }
    let mut pairs: Vec<(Val, Val)> = keys.into_iter().zip(list.items()).collect();
    pairs.sort_by(|(a, _), (b, _)| a.compare(b).unwrap_or(Ordering::Equal));
    Ok(pairs.into_iter().map(|(_, item)| item).collect())
}
