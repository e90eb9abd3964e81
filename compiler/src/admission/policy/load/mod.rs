//! Reads policy and binding objects, and refuses what the server refuses when they are created.
//!
//! Gives either every policy, compiled and joined to its bindings, or every finding.

mod bindings;
mod expressions;
mod policies;
mod reader;
mod rules;
mod statics;

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;
use reader::PolicyReader;

use super::{Binding, Policies, Policy, PolicyKind};
use crate::admission::Finding;
use crate::diagnostic::Code;
use crate::kubernetes::{Gate, Release, STATIC_SUFFIX};
use crate::object::Value;

/// Starting threads takes longer than compiling this many policies.
const MAX_SEQUENTIAL: usize = 16;

enum Loaded {
    Policy(Box<Policy>),
    Binding(Box<Binding>),
}

/// The objects of one phase, mutating or validating.
#[derive(Default)]
struct Family {
    policies: Vec<Policy>,
    bindings: Vec<Binding>,
}

pub(super) fn load(objects: &[Value], release: Release) -> Result<Policies, Vec<Finding>> {
    let results: Vec<_> = if objects.len() > MAX_SEQUENTIAL {
        objects
            .par_iter()
            .enumerate()
            .filter_map(|(index, object)| read(index, object, release))
            .collect()
    } else {
        objects
            .iter()
            .enumerate()
            .filter_map(|(index, object)| read(index, object, release))
            .collect()
    };
    let mut findings = duplicates(objects);
    let mut mutating = Family::default();
    let mut validating = Family::default();
    for (kind, result) in results {
        let family = if kind.is_mutating() {
            &mut mutating
        } else {
            &mut validating
        };
        match result {
            Ok(Loaded::Policy(policy)) => family.policies.push(*policy),
            Ok(Loaded::Binding(binding)) => family.bindings.push(*binding),
            Err(found) => findings.extend(found),
        }
    }
    if !findings.is_empty() {
        return Err(findings);
    }
    let mut orphans = Vec::new();
    Ok(Policies {
        mutating: mutating.join(release, &mut orphans),
        validating: validating.join(release, &mut orphans),
        orphans,
    })
}

/// None for an object of another kind.
fn read(
    index: usize,
    object: &Value,
    release: Release,
) -> Option<(PolicyKind, Result<Loaded, Vec<Finding>>)> {
    let kind = PolicyKind::of(object)?;
    Some((kind, PolicyReader::new(index, kind, release).read(object)))
}

impl Family {
    fn join(mut self, release: Release, orphans: &mut Vec<Binding>) -> Vec<Arc<Policy>> {
        // A binding of the API then finds no static policy, since the server keeps them apart.
        let has_two_sources = release.enables(Gate::ManifestBasedAdmissionControlConfig);
        self.policies.sort_by(|a, b| a.name.cmp(&b.name));
        self.bindings.sort_by(|a, b| a.name.cmp(&b.name));
        for binding in self.bindings {
            let position = self
                .policies
                .binary_search_by(|policy| policy.name.cmp(&binding.policy));
            let is_static = binding.name.ends_with(STATIC_SUFFIX);
            match position.ok().and_then(|at| self.policies.get_mut(at)) {
                Some(policy) if policy.is_static == is_static || !has_two_sources => {
                    policy.bindings.push(binding);
                }
                _ => orphans.push(binding),
            }
        }
        self.policies.sort_by(Policy::order_of_running);
        self.policies.into_iter().map(Arc::new).collect()
    }
}

fn duplicates(objects: &[Value]) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for (index, object) in objects.iter().enumerate() {
        let name = object.at("metadata.name").text();
        if let Some(kind) = PolicyKind::of(object)
            && !seen.insert((kind, name))
        {
            let path = vec!["metadata".into(), "name".into()];
            let message = format!("there are two {} objects called `{name}`", kind.name());
            let help = "a cluster holds only one of them; rename or remove the other";
            findings.push(Finding::new(index, path, Code::DuplicateName, message).help(help));
        }
    }
    findings
}
