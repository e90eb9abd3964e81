//! Finds the size at which a policy passes the server's cost limit, if that size is realistic.

use super::edits::add_mounted_volumes;
use super::request::GeneratedRequest;
use crate::admission::Order;
use crate::check::{Key, Root};
use crate::diagnostic::{Code, Diagnostic};
use crate::kubernetes::Catalog;
use crate::object::Value;
use crate::project::Compiled;

const CONTAINERS: usize = 50;
const MEMBERS: usize = 500;

/// Repeats the items or entries there, under new names, until there are `count`.
fn grow(collection: &mut Value, count: usize) {
    let rename = |value: &Value, number: usize| {
        value
            .as_str()
            .map_or(value.clone(), |text| format!("{text}-{number}").into())
    };
    let (items, entries) = (collection.items().to_vec(), collection.entries().to_vec());
    for (number, item) in (items.len()..count).zip(items.iter().cycle()) {
        let mut copy = rename(item, number);
        for key in ["name", "key", "mountPath"]
            .into_iter()
            .filter(|key| item.has(key))
        {
            copy.set(key, rename(item.field(key), number));
        }
        collection.push(copy);
    }
    for (number, (key, value)) in (entries.len()..count).zip(entries.iter().cycle()) {
        *collection.entry(&format!("{key}-{number}")) = value.clone();
    }
}

fn grow_at(value: &mut Value, path: &[Key], count: usize) {
    match path.split_first() {
        None => grow(value, count),
        Some((Key::Name(name), rest)) => value
            .get_mut(name)
            .into_iter()
            .for_each(|member| grow_at(member, rest, count)),
        Some((Key::Any, rest)) => value
            .items_mut()
            .iter_mut()
            .take(1)
            .for_each(|item| grow_at(item, rest, count)),
    }
}

fn is_containers(path: &[Key]) -> bool {
    matches!(path.last(), Some(Key::Name(name)) if name == "containers")
}

/// The world with `percent` of the realistic size in every collection that the policy loops over.
/// The items of one list get many containers first, so that only the first container has many variables.
fn scaled(generated: &GeneratedRequest, policy: &Compiled, percent: usize) -> GeneratedRequest {
    let mut generated = generated.clone();
    let reads = policy
        .footprints
        .iter()
        .filter(|footprint| {
            footprint.resource.kind == "*"
                || footprint.resource.is_same_endpoint(&generated.resource)
        })
        .flat_map(|footprint| &footprint.reads);
    let mut collections: Vec<(Root, &[Key])> = Vec::new();
    for read in reads {
        let looped = read
            .path
            .iter()
            .enumerate()
            .filter(|(_, key)| **key == Key::Any)
            .map(|(at, _)| read.path.split_at(at).0);
        collections.extend(
            looped
                .chain((!read.is_whole).then_some(read.path.as_slice()))
                .map(|path| (read.root, path)),
        );
    }
    collections.sort_by_key(|(_, path)| path.len());
    for (root, path) in collections {
        let count = match path.last() {
            _ if is_containers(path) => CONTAINERS,
            Some(Key::Name(name)) if name.ends_with("Containers") || name == "ownerReferences" => {
                continue;
            }
            _ => MEMBERS,
        };
        let value = match root {
            Root::Object => Some(&mut generated.object),
            Root::Old => Some(&mut generated.old),
            Root::Params => generated.params.first_mut(),
            Root::Namespace => Some(&mut generated.namespace),
            Root::Request => None,
        };
        value
            .into_iter()
            .for_each(|value| grow_at(value, path, count * percent / 100));
    }
    if let Some(path) = generated.resource.pod_path() {
        add_mounted_volumes(
            if path.is_empty() {
                &mut generated.object
            } else {
                generated.object.place(path)
            }
            .entry("spec"),
        );
    }
    generated
}

/// `costliest` are small worlds in which the policy does the most work.
pub(super) fn check(
    policy: &Compiled,
    catalog: &Catalog,
    costliest: &[GeneratedRequest],
) -> Option<Diagnostic> {
    let passes_limit = |generated: &GeneratedRequest, percent: usize| {
        let outcome =
            scaled(generated, policy, percent).admit(catalog, &policy.policies, Order::default());
        outcome.is_some_and(|outcome| {
            outcome.failures.iter().any(|failure| {
                failure.message.contains("cost limit exceeded")
                    || failure.message.contains("cost budget")
            })
        })
    };
    let generated = costliest
        .iter()
        .find(|generated| passes_limit(generated, 100))?;
    let percents: Vec<usize> = (1..=50).map(|step| step * 2).collect();
    let percent = percents
        .get(percents.partition_point(|percent| !passes_limit(generated, *percent)))
        .copied()
        .unwrap_or(100);
    let has_containers = policy
        .footprints
        .iter()
        .flat_map(|footprint| &footprint.reads)
        .any(|read| is_containers(&read.path));
    let containers = if has_containers {
        format!("{} containers and ", CONTAINERS * percent / 100)
    } else {
        String::new()
    };
    let message = format!(
        "`{}` passes the server's cost limit at about {containers}{} items in the lists and maps that it loops over",
        policy.name,
        MEMBERS * percent / 100
    );
    let help = "past the limit the policy fails; a loop inside a loop costs the product of their sizes, so look an item up by key instead";
    Some(Diagnostic::new(Code::CostLimit, policy.span, message).help(help))
}
