//! Picks the policies, bindings and params that one request runs.

use std::sync::Arc;

use super::super::Outcome;
use super::super::outcome::Skip;
use super::super::request::Call;
use super::{Binding, Policy};
use crate::kubernetes::Resource;
use crate::object::{Str, Value};

static NO_PARAMS: Value = Value::Null;

pub(crate) struct Selected<'a> {
    pub(in crate::admission) policy: &'a Policy,
    pub(in crate::admission) binding: &'a Binding,
    pub(crate) policy_index: usize,
    pub(crate) binding_index: usize,
    pub(crate) params: &'a Value,
}

/// A policy that cannot be set up, and does not ignore that.
pub(crate) struct SetupError {
    pub(crate) policy: Str,
    pub(crate) binding: Option<Str>,
    pub(crate) message: String,
}

#[derive(Default)]
pub(crate) struct Selection<'a> {
    pub(crate) runs: Vec<Selected<'a>>,
    pub(crate) errors: Vec<SetupError>,
}

impl<'a> Selection<'a> {
    pub(in crate::admission) fn new(
        call: &Call<'a>,
        policies: &'a [Arc<Policy>],
        object: &Value,
        outcome: &mut Outcome,
        explain: bool,
    ) -> Self {
        let mut selection = Self::default();
        for (index, policy) in policies.iter().enumerate() {
            if let (Err(skip), true) =
                (selection.add(call, index, policy, object, outcome), explain)
            {
                outcome.skipped.push((policy.name.clone(), skip));
            }
        }
        selection
    }

    fn add(
        &mut self,
        call: &Call<'a>,
        policy_index: usize,
        policy: &'a Policy,
        object: &Value,
        outcome: &mut Outcome,
    ) -> Result<(), Skip> {
        if call.resource.is_exempt_from_policies() {
            return Err(Skip::Exempt);
        }
        let equivalent = policy.matcher.test(call, object)?;
        let mut fail = |binding: Option<&Binding>, message: String| {
            if policy.fails_closed {
                self.errors.push(SetupError {
                    policy: policy.name.clone(),
                    binding: binding.map(|binding| binding.name.clone()),
                    message,
                });
            }
        };
        let param_kind = match param_resource(call, policy) {
            Err(reason) if !policy.bindings.is_empty() => {
                outcome.note(format!(
                    "the kind of the params of `{}` is not known; pass its CRD if the cluster has it",
                    policy.name
                ));
                fail(None, format!("failed to configure policy: {reason}"));
                return Ok(());
            }
            found => found.ok().flatten(),
        };
        let mut result = Err(Skip::Unbound);
        for (binding_index, binding) in policy.bindings.iter().enumerate() {
            if let Err(skip) = binding.matcher.test(call, object) {
                result = result.or(Err(skip));
                continue;
            }
            let found = params(call, param_kind.as_deref(), binding)
                .map_err(|reason| format!("failed to configure binding: {reason}"));
            match found.and_then(|found| {
                convert(call, equivalent.as_deref(), policy, outcome).map(|()| found)
            }) {
                Ok(found) if found.is_empty() => result = result.or(Err(Skip::NoParams)),
                Ok(found) => {
                    result = Ok(());
                    self.runs.extend(found.into_iter().map(|params| Selected {
                        policy,
                        binding,
                        policy_index,
                        binding_index,
                        params,
                    }));
                }
                Err(message) => {
                    result = if policy.fails_closed {
                        Ok(())
                    } else {
                        result.or(Err(Skip::NoParams))
                    };
                    fail(Some(binding), message);
                }
            }
        }
        result
    }
}

/// The server would convert the object to the version that the policy names, which admitc cannot do.
fn convert(
    call: &Call<'_>,
    wanted: Option<&Resource>,
    policy: &Policy,
    outcome: &mut Outcome,
) -> Result<(), String> {
    let Some(wanted) = wanted else { return Ok(()) };
    let own = &call.resource;
    outcome.note(format!(
        "policy `{}` names {} {}, and the server would convert the {} object to that; admitc does not convert",
        policy.name, wanted.api_version, wanted.kind, own.api_version
    ));
    if own.is_builtin() && !policy.mutations.is_empty() {
        return Err(format!(
            "converting ({}.{kind}) to ({}.{kind}): unknown conversion",
            wanted.version,
            own.version,
            kind = own.kind
        ));
    }
    Ok(())
}

fn param_resource(call: &Call<'_>, policy: &Policy) -> Result<Option<Arc<Resource>>, String> {
    let Some((api_version, kind)) = &policy.param_kind else {
        return Ok(None);
    };
    if let Some(known) = call.cluster.catalog.by_kind(api_version, kind) {
        return Ok(Some(known.clone()));
    }
    let guessed = Resource::unknown(api_version, kind, true);
    match call.cluster.context.has_kind(&guessed.group, kind) {
        true => Ok(Some(Arc::new(guessed))),
        false => Err(format!(
            "failed to find resource referenced by paramKind: '{}/{}, Kind={kind}'",
            guessed.group, guessed.version
        )),
    }
}

fn params<'a>(
    call: &Call<'a>,
    kind: Option<&Resource>,
    binding: &Binding,
) -> Result<Vec<&'a Value>, &'static str> {
    let Some((kind, wanted)) = kind.zip(binding.params.as_ref()) else {
        return Ok(vec![&NO_PARAMS]);
    };
    let context = call.cluster.context;
    let namespace = match (kind.namespaced, wanted.namespace.as_str()) {
        (true, "") if call.namespace.is_empty() => {
            return Err(
                "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
            );
        }
        (true, "") => call.namespace,
        (true, named) | (false, named @ "") => named,
        (false, _) => {
            return Err("paramRef.namespace must not be provided for a cluster-scoped `paramKind`");
        }
    };
    // With no schema the scope is unknown, so a reference without a namespace looks everywhere.
    let candidates: Vec<&Value> = match &wanted.selector {
        _ if kind.schema.as_struct().is_none() && wanted.namespace.is_empty() => {
            context.everywhere(&kind.group, &kind.kind).collect()
        }
        Some(_) => context.list(&kind.group, &kind.kind, namespace).collect(),
        None => context
            .get(&kind.group, &kind.kind, namespace, &wanted.name)
            .into_iter()
            .collect(),
    };
    let is_wanted = |params: &&Value| match &wanted.selector {
        Some(selector) => selector.matches(params.at("metadata.labels")),
        None => params.at("metadata.name").text() == wanted.name,
    };
    let found: Vec<&Value> = candidates.into_iter().filter(is_wanted).collect();
    if found.is_empty() && wanted.required {
        return Err("no params found for policy binding with `Deny` parameterNotFoundAction");
    }
    Ok(found)
}
