//! The model's functions that put a list's items in another order, or leave some out.

use super::Reading;
use crate::object::Value;

/// Items with equal keys keep their order, and those without a key come last.
pub(super) fn sorted(mut keyed: Vec<(Option<Value>, Value)>) -> Reading {
    keyed.sort_by_key(|(key, _)| match key {
        Some(key) => (false, key.as_int(), key.text().to_owned()),
        None => (true, None, String::new()),
    });
    Reading::of(Value::from_iter(keyed.into_iter().map(|(_, item)| item)))
}

/// None for any other function, and for an absent list.
pub(super) fn call(name: &str, arguments: &[Reading]) -> Option<Reading> {
    let items = arguments.first()?.value.as_ref()?.items();
    let all = items.iter().cloned();
    Some(match name {
        "sort" => sorted(all.map(|item| (Some(item.clone()), item)).collect()),
        "reverse" => Reading::of(all.rev().collect::<Value>()),
        "flatten" => Reading::of(Value::from_iter(
            items.iter().flat_map(Value::items).cloned(),
        )),
        "distinct" => {
            let firsts = all
                .enumerate()
                .filter(|(at, it)| !items[..*at].contains(it));
            Reading::of(firsts.map(|(_, item)| item).collect::<Value>())
        }
        "slice" => {
            let bound = |at: usize| usize::try_from(arguments[at].value.as_ref()?.as_int()?).ok();
            let part = bound(1)
                .zip(bound(2))
                .and_then(|(from, to)| items.get(from..to));
            Reading::maybe(part.map(|part| part.to_vec().into()))
        }
        _ => return None,
    })
}
