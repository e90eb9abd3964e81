//! Finds the size at which a policy passes the server's cost limit, if that size is realistic.

use super::edits::add_mounted_volumes;
use super::request::GeneratedRequest;
use crate::admission::FailureCause;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Extent, Path, PathStep, Root};
use crate::object::Value;
use crate::verify::Compiled;

/// The realistic sizes.
const CONTAINERS: usize = 50;
const MEMBERS: usize = 500;

/// `costliest` are small requests in which the policy does the most work.
pub(super) fn check<'r>(
    policy: &Compiled,
    mut costliest: impl Iterator<Item = &'r GeneratedRequest>,
) -> Option<Diagnostic> {
    let request = costliest.find(|request| passes_limit(policy, request, 100))?;
    let smaller: Vec<usize> = (2..100).step_by(2).collect();
    let percent =
        2 + 2 * smaller.partition_point(|percent| !passes_limit(policy, request, *percent));
    let mut reads = policy
        .targets
        .iter()
        .flat_map(|target| &target.accesses.reads);
    let containers = if reads.any(|read| last_key(&read.path) == Some("containers")) {
        format!("{} containers and ", CONTAINERS * percent / 100)
    } else {
        String::new()
    };
    let message = format!(
        "`{}` passes the server's cost limit at about {containers}{} items in the lists and maps \
         that it loops over",
        policy.name,
        MEMBERS * percent / 100
    );
    let help = "past the limit the policy fails; a loop inside a loop costs the product of their \
                sizes, so look an item up by key instead";
    Some(Diagnostic::new(Code::CostLimit, policy.span, message).help(help))
}

fn passes_limit(policy: &Compiled, request: &GeneratedRequest, percent: usize) -> bool {
    let outcome = scaled(request, policy, percent).admit_under(policy);
    outcome.is_some_and(|outcome| {
        outcome
            .failures
            .iter()
            .any(|failure| failure.cause == FailureCause::CostLimit)
    })
}

fn last_key(path: &Path) -> Option<&str> {
    path.steps.last()?.as_key()
}

/// The lists and maps that the policy loops over, the outermost first.
fn collections(policy: &Compiled, request: &GeneratedRequest) -> Vec<Path> {
    let mut found = Vec::new();
    for read in policy
        .targets_for(&request.resource)
        .flat_map(|target| &target.accesses.reads)
    {
        let any_member = read
            .path
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| step.as_key().is_none());
        found.extend(any_member.map(|(depth, _)| read.path.truncated(depth)));
        if read.extent == Extent::Members {
            found.push(read.path.clone());
        }
    }
    found.sort_by_key(|path| path.steps.len());
    found
}

/// The request with `percent` of the realistic size in every collection that the policy loops over.
/// Containers are multiplied before their variables, so that only the first has many.
fn scaled(original: &GeneratedRequest, policy: &Compiled, percent: usize) -> GeneratedRequest {
    let mut request = original.clone();
    for path in collections(policy, original) {
        let realistic = match last_key(&path) {
            Some("containers") => CONTAINERS,
            Some("initContainers" | "ephemeralContainers" | "ownerReferences") => continue,
            _ => MEMBERS,
        };
        let root = match path.root {
            Root::Object => Some(&mut request.object),
            Root::Old => Some(&mut request.old),
            Root::Params => request.params.first_mut(),
            Root::Namespace => Some(&mut request.namespace),
            Root::Request => None,
        };
        if let Some(collection) = root.and_then(|root| first_at(root, &path.steps)) {
            grow(collection, realistic * percent / 100);
        }
    }
    add_mounted_volumes(&mut request.object, &original.resource);
    request
}

/// The value at the path, by way of the first item of each list.
fn first_at<'v>(root: &'v mut Value, steps: &[PathStep]) -> Option<&'v mut Value> {
    steps
        .iter()
        .try_fold(root, |owner, step| match step.as_key() {
            Some(name) => owner.get_mut(name),
            None => owner.items_mut().first_mut(),
        })
}

/// Repeats the items or entries there, under new names, until there are `count`.
fn grow(collection: &mut Value, count: usize) {
    let items = collection.items().to_vec();
    for (number, item) in (items.len()..count).zip(items.iter().cycle()) {
        let mut copy = numbered(item, number);
        for key in ["name", "key", "mountPath"]
            .into_iter()
            .filter(|key| item.has(key))
        {
            copy.set(key, numbered(item.field(key), number));
        }
        collection.push(copy);
    }
    let entries = collection.entries().to_vec();
    for (number, (key, value)) in (entries.len()..count).zip(entries.iter().cycle()) {
        *collection.entry(&format!("{key}-{number}")) = value.clone();
    }
}

fn numbered(value: &Value, number: usize) -> Value {
    match value.as_str() {
        Some(text) => format!("{text}-{number}").into(),
        None => value.clone(),
    }
}
