//! Operators, `size` and optionals.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Cost, Function, ONE, function, on};
use crate::cel::value::{Origin, Outcome, fail, no_overload};
use crate::cel::{Fault, Opaque, Val};

const ORDERING: &str = "\
    bool bool -> bool; int int -> bool; int double -> bool; int uint -> bool; uint uint -> bool; \
    uint double -> bool; uint int -> bool; double double -> bool; double int -> bool; \
    double uint -> bool; string string -> bool; bytes bytes -> bool; timestamp timestamp -> bool; \
    duration duration -> bool";
const NUMBERS: &str = "double double -> double; int int -> int; uint uint -> uint";
const ADDITION: &str = "\
    bytes bytes -> bytes; double double -> double; duration duration -> duration; \
    duration timestamp -> timestamp; timestamp duration -> timestamp; int int -> int; \
    list<A> list<A> -> list<A>; string string -> string; uint uint -> uint";
const SUBTRACTION: &str = "\
    double double -> double; duration duration -> duration; int int -> int; \
    timestamp duration -> timestamp; timestamp timestamp -> duration; uint uint -> uint";
const INDEX: &str = "\
    list<A> int -> A; map<A:B> A -> B; optional<list<A>> int -> optional<A>; \
    optional<map<A:B>> A -> optional<B>";
const OPTIONAL_INDEX: &str = "\
    list<A> int -> optional<A>; optional<list<A>> int -> optional<A>; map<A:B> A -> optional<B>; \
    optional<map<A:B>> A -> optional<B>";
const SIZE: &str = "bytes -> int; list<A> -> int; map<A:B> -> int; string -> int; \
    bytes. -> int; list<A>. -> int; map<A:B>. -> int; string. -> int";

pub(super) static FUNCTIONS: &[Function] = &[
    // The checker gives these five nodes of their own.
    function("_?_:_", "bool A A -> A", ONE, |_| no_overload()),
    function("_[_]", INDEX, ONE, |_| no_overload()),
    function("_[?_]", OPTIONAL_INDEX, ONE, |_| no_overload()),
    function("or", "optional<A>.optional<A> -> optional<A>", ONE, |_| {
        no_overload()
    }),
    function("orValue", "optional<A>.A -> A", ONE, |_| no_overload()),
    function(
        "!_",
        "bool -> bool",
        ONE,
        on!([Val::Bool(value)] => Ok(Val::Bool(!value))),
    ),
    function("-_", "double -> double; int -> int", ONE, negate),
    function(
        "_==_",
        "A A -> bool",
        Cost::Equality,
        on!([a, b] => a.equals(b).map_or_else(no_overload, |equal| Ok(Val::Bool(equal)))),
    ),
    function(
        "_!=_",
        "A A -> bool",
        Cost::Equality,
        on!([a, b] => Ok(Val::Bool(a.equals(b) != Some(true)))),
    ),
    function("_<_", ORDERING, Cost::Ordering, |operands| {
        ordered(operands, Ordering::is_lt)
    }),
    function("_<=_", ORDERING, Cost::Ordering, |operands| {
        ordered(operands, Ordering::is_le)
    }),
    function("_>_", ORDERING, Cost::Ordering, |operands| {
        ordered(operands, Ordering::is_gt)
    }),
    function("_>=_", ORDERING, Cost::Ordering, |operands| {
        ordered(operands, Ordering::is_ge)
    }),
    function(
        "_+_",
        ADDITION,
        Cost::Concatenation,
        on!([a, b] => add(a, b)),
    ),
    function("_-_", SUBTRACTION, ONE, subtract),
    function("_*_", NUMBERS, ONE, |operands| {
        arithmetic(operands, i128::checked_mul, |a, b| a * b)
    }),
    function("_/_", NUMBERS, ONE, divide),
    function("_%_", "int int -> int; uint uint -> uint", ONE, remainder),
    function(
        "@in",
        "A list<A> -> bool; A map<A:B> -> bool",
        Cost::Membership,
        on! {
            [item, list] if list.is_list() => Ok(Val::Bool(list.contains(item))),
            [key, map] if map.is_map() => {
                map.check_key(key)?;
                Ok(Val::Bool(map.find(key).is_some()))
            },
        },
    ),
    function(
        "size",
        SIZE,
        ONE,
        on!([value] => value.size().map_or_else(no_overload, |size| Ok(Val::Int(size as i64)))),
    ),
    function(
        "optional.of",
        "A -> optional<A>",
        ONE,
        on!([value] => Ok(Some(value.clone()).into())),
    ),
    function(
        "optional.ofNonZeroValue",
        "A -> optional<A>",
        ONE,
        on!([value] => Ok((!is_zero(value)).then(|| value.clone()).into())),
    ),
    function("optional.none", "-> optional<A>", ONE, |_| {
        Ok(Val::Optional(None))
    }),
    function(
        "hasValue",
        "optional<A>. -> bool",
        ONE,
        on!([Val::Optional(inner)] => Ok(Val::Bool(inner.is_some()))),
    ),
    function(
        "value",
        "optional<A>. -> A",
        ONE,
        on! {
            [Val::Optional(Some(inner))] => Ok((**inner).clone()),
            [Val::Optional(None)] => fail("optional.none() dereference"),
        },
    ),
    function(
        "optional.unwrap",
        "list<optional<A>> -> list<A>",
        ONE,
        unwrap_all,
    ),
    function(
        "unwrapOpt",
        "list<optional<A>>. -> list<A>",
        ONE,
        unwrap_all,
    ),
];

fn ordered(operands: &[Val], holds: fn(Ordering) -> bool) -> Outcome {
    let [a, b] = operands else {
        return no_overload();
    };
    Ok(Val::Bool(holds(a.compare(b)?)))
}

fn signed(result: Option<i128>) -> Result<i64, Fault> {
    result
        .and_then(|result| result.try_into().ok())
        .map_or_else(|| fail("integer overflow"), Ok)
}

fn arithmetic(
    operands: &[Val],
    whole: fn(i128, i128) -> Option<i128>,
    fractional: fn(f64, f64) -> f64,
) -> Outcome {
    match *operands {
        [Val::Int(a), Val::Int(b)] => signed(whole(a.into(), b.into())).map(Val::Int),
        [Val::Uint(a), Val::Uint(b)] => whole(a.into(), b.into())
            .and_then(|result| result.try_into().ok())
            .map_or_else(
                || fail("unsigned integer overflow"),
                |result| Ok(Val::Uint(result)),
            ),
        [Val::Double(a), Val::Double(b)] => Ok(Val::Double(fractional(a, b))),
        _ => no_overload(),
    }
}

fn negate(operands: &[Val]) -> Outcome {
    match *operands {
        [Val::Int(value)] => signed(Some(-i128::from(value))).map(Val::Int),
        [Val::Duration(value)] => signed(Some(-i128::from(value))).map(Val::Duration),
        [Val::Double(value)] => Ok(Val::Double(-value)),
        _ => no_overload(),
    }
}

pub(super) fn add(a: &Val, b: &Val) -> Outcome {
    match (a, b) {
        (Val::String(a), Val::String(b)) => Ok(Val::text([a.as_str(), b].concat())),
        (Val::Bytes(a), Val::Bytes(b)) => Ok(Val::Bytes(a.iter().chain(b).copied().collect())),
        (Val::Duration(a), Val::Duration(b)) => {
            signed(Some(i128::from(*a) + i128::from(*b))).map(Val::Duration)
        }
        (Val::Timestamp(time), Val::Duration(length))
        | (Val::Duration(length), Val::Timestamp(time)) => time.plus((*length).into()),
        (Val::Reflected(_), _) if a.is_list() && b.is_list() => {
            Ok(a.items().chain(b.items()).collect())
        }
        _ if a.is_list() && b.is_list() => Ok(match (a.size(), b.size()) {
            (Some(0), _) => b.clone(),
            (_, Some(0)) => a.clone(),
            _ => Val::List(a.items().chain(b.items()).collect(), Origin::Joined),
        }),
        _ => arithmetic(&[a.clone(), b.clone()], i128::checked_add, |a, b| a + b),
    }
}

fn subtract(operands: &[Val]) -> Outcome {
    match *operands {
        [Val::Duration(a), Val::Duration(b)] => {
            signed(Some(i128::from(a) - i128::from(b))).map(Val::Duration)
        }
        [Val::Timestamp(time), Val::Duration(length)] => time.plus(-i128::from(length)),
        [Val::Timestamp(a), Val::Timestamp(b)] => {
            signed(Some(a.nanoseconds() - b.nanoseconds())).map(Val::Duration)
        }
        _ => arithmetic(operands, i128::checked_sub, |a, b| a - b),
    }
}

fn divide(operands: &[Val]) -> Outcome {
    match operands {
        [Val::Int(_), Val::Int(0)] | [Val::Uint(_), Val::Uint(0)] => fail("division by zero"),
        _ => arithmetic(operands, i128::checked_div, |a, b| a / b),
    }
}

fn remainder(operands: &[Val]) -> Outcome {
    match operands {
        [Val::Int(_), Val::Int(0)] | [Val::Uint(_), Val::Uint(0)] => fail("modulus by zero"),
        [Val::Int(i64::MIN), Val::Int(-1)] => fail("integer overflow"),
        [Val::Double(_), _] => no_overload(),
        _ => arithmetic(operands, i128::checked_rem, |a, b| a % b),
    }
}

fn is_zero(value: &Val) -> bool {
    match value {
        Val::Null | Val::Bool(false) | Val::Int(0) | Val::Uint(0) | Val::Duration(0) => true,
        Val::Double(number) => *number == 0.0,
        Val::Timestamp(time) => time.is_go_zero(),
        Val::Opaque(opaque) => matches!(&**opaque, Opaque::Struct(_, fields) if fields.is_empty()),
        // A wrapper cannot tell that it is empty.
        Val::Reflected(_) => false,
        other => other.size() == Some(0),
    }
}

fn unwrap_all(arguments: &[Val]) -> Outcome {
    let Some(list) = arguments.first().filter(|list| list.is_list()) else {
        return no_overload();
    };
    let mut contents = Vec::new();
    for item in list.items() {
        match item {
            Val::Optional(inner) => contents.extend(inner.map(Arc::unwrap_or_clone)),
            other => return fail(format!("value {other} is not optional")),
        }
    }
    Ok(contents.into_iter().collect())
}
