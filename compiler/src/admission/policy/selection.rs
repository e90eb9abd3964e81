//! Picks the policies, bindings and params that one request runs.

use std::sync::Arc;

use super::{Binding, ParamRef, Policy};
use crate::admission::failure::PolicyError;
use crate::admission::outcome::Skip;
use crate::admission::request::Call;
use crate::admission::{FailureCause, Outcome};
use crate::kubernetes::Resource;
use crate::object::{Str, Value};

static NO_PARAMS: Value = Value::Null;

pub(in crate::admission) struct Selected<'a> {
    pub(crate) policy: &'a Arc<Policy>,
    pub(crate) binding: &'a Binding,
    pub(crate) policy_index: usize,
    pub(crate) binding_index: usize,
    pub(crate) params: &'a Value,
}

/// What one policy has against a request.
pub(in crate::admission) struct Objection {
    pub(crate) policy: Str,
    pub(crate) binding: Option<Str>,
    pub(crate) message: String,
    /// None if the policy ran and a validation was false.
    pub(crate) cause: Option<FailureCause>,
}

impl Objection {
    pub(crate) fn violated(policy: &Policy, binding: &Binding, message: String) -> Self {
        Self {
            policy: policy.name.clone(),
            binding: Some(binding.name.clone()),
            message,
            cause: None,
        }
    }

    pub(crate) fn failed(policy: &Policy, binding: Option<&Binding>, error: &PolicyError) -> Self {
        Self {
            policy: policy.name.clone(),
            binding: binding.map(|binding| binding.name.clone()),
            message: error.message.clone(),
            cause: Some(error.cause),
        }
    }
}

#[derive(Default)]
pub(in crate::admission) struct Selection<'a> {
    pub(crate) runs: Vec<Selected<'a>>,
    /// From policies that cannot be set up, and do not ignore that.
    pub(crate) objections: Vec<Objection>,
    /// Kept only for a request that asks for an explanation.
    pub(crate) skipped: Vec<(Str, Skip)>,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(
        call: &Call<'a>,
        policies: &'a [Arc<Policy>],
        object: &Value,
        outcome: &mut Outcome,
    ) -> Self {
        let mut selection = Self::default();
        for (index, policy) in policies.iter().enumerate() {
            if let Err(skip) = selection.add(call, index, policy, object, outcome)
                && call.options.explain
            {
                selection.skipped.push((policy.name.clone(), skip));
            }
        }
        selection
    }

    fn add(
        &mut self,
        call: &Call<'a>,
        policy_index: usize,
        policy: &'a Arc<Policy>,
        object: &Value,
        outcome: &mut Outcome,
    ) -> Result<(), Skip> {
        if call.resource.is_review() {
            return Err(Skip::Exempt);
        }
        if call.resource.holds_policies() && !policy.is_static {
            return Err(Skip::NotStatic);
        }
        let equivalent = policy.matcher.test(call, object)?;
        if policy.bindings.is_empty() {
            return Err(Skip::Unbound);
        }
        let param_kind = match param_resource(call, policy) {
            Ok(found) => found,
            Err(error) => {
                outcome.note(format!(
                    "the kind of the params of `{}` is not known; pass its CRD if the cluster \
                     has it",
                    policy.name
                ));
                self.fail(policy, None, &error);
                return Ok(());
            }
        };
        // If no binding has any effect, the last one says why.
        let mut result = Err(Skip::Unbound);
        for (binding_index, binding) in policy.bindings.iter().enumerate() {
            if let Err(skip) = binding.matcher.test(call, object) {
                result = result.or(Err(skip));
                continue;
            }
            let found = params(call, param_kind.as_deref(), binding).and_then(|found| {
                convert(call, equivalent.as_deref(), policy, outcome)?;
                Ok(found)
            });
            let has_effect = match found {
                Ok(found) => {
                    self.runs.extend(found.iter().map(|params| Selected {
                        policy,
                        binding,
                        policy_index,
                        binding_index,
                        params,
                    }));
                    !found.is_empty()
                }
                Err(error) => {
                    self.fail(policy, Some(binding), &error);
                    policy.fails_closed
                }
            };
            if has_effect {
                result = Ok(());
            } else {
                result = result.or(Err(Skip::NoParams));
            }
        }
        result
    }

    fn fail(&mut self, policy: &Policy, binding: Option<&Binding>, error: &PolicyError) {
        if policy.fails_closed {
            self.objections
                .push(Objection::failed(policy, binding, error));
        }
    }
}

/// The server would convert the object to the version that the policy names. admitc cannot.
fn convert(
    call: &Call<'_>,
    wanted: Option<&Resource>,
    policy: &Policy,
    outcome: &mut Outcome,
) -> Result<(), PolicyError> {
    let Some(wanted) = wanted else { return Ok(()) };
    let own = &call.resource;
    outcome.note(format!(
        "policy `{}` names {} {}, and the server would convert the {} object to that; admitc \
         does not convert",
        policy.name, wanted.api_version, wanted.kind, own.api_version
    ));
    if own.is_builtin() && !policy.mutations.is_empty() {
        let message = format!(
            "converting ({}.{kind}) to ({}.{kind}): unknown conversion",
            wanted.version,
            own.version,
            kind = own.kind
        );
        return Err(PolicyError::new(FailureCause::Setup, message));
    }
    Ok(())
}

fn param_resource(call: &Call<'_>, policy: &Policy) -> Result<Option<Arc<Resource>>, PolicyError> {
    let Some((api_version, kind)) = &policy.param_kind else {
        return Ok(None);
    };
    if let Some(known) = call.cluster.catalog.by_kind(api_version, kind) {
        return Ok(Some(known.clone()));
    }
    // An object of the kind shows that the cluster has its CRD.
    let guessed = Resource::unknown(api_version, kind, true);
    if call.cluster.context.has_kind(&guessed.group, kind) {
        return Ok(Some(Arc::new(guessed)));
    }
    let message = format!(
        "failed to configure policy: failed to find resource referenced by paramKind: \
         '{}/{}, Kind={kind}'",
        guessed.group, guessed.version
    );
    Err(PolicyError::new(FailureCause::Setup, message))
}

fn binding_error(cause: FailureCause, reason: &str) -> PolicyError {
    PolicyError::new(cause, format!("failed to configure binding: {reason}"))
}

fn params_namespace<'a>(
    call: &Call<'a>,
    kind: &Resource,
    wanted: &'a ParamRef,
) -> Result<&'a str, PolicyError> {
    match (kind.namespaced, wanted.namespace.as_str()) {
        (true, "") if call.namespace.is_empty() => Err(binding_error(
            FailureCause::Setup,
            "cannot use namespaced paramRef in policy binding that matches cluster-scoped \
             resources",
        )),
        (true, "") => Ok(call.namespace),
        (true, named) | (false, named @ "") => Ok(named),
        (false, _) => Err(binding_error(
            FailureCause::Setup,
            "paramRef.namespace must not be provided for a cluster-scoped `paramKind`",
        )),
    }
}

/// The policy runs once for each of these.
fn params<'a>(
    call: &Call<'a>,
    kind: Option<&Resource>,
    binding: &Binding,
) -> Result<Vec<&'a Value>, PolicyError> {
    let Some((kind, wanted)) = kind.zip(binding.params.as_ref()) else {
        return Ok(vec![&NO_PARAMS]);
    };
    let context = call.cluster.context;
    let namespace = params_namespace(call, kind, wanted)?;
    // With no schema the scope is unknown, so a reference without a namespace looks everywhere.
    let looks_everywhere = kind.schema.as_struct().is_none() && wanted.namespace.is_empty();
    let mut found: Vec<&Value> = if looks_everywhere {
        context.everywhere(&kind.group, &kind.kind).collect()
    } else if wanted.selector.is_some() {
        context.list(&kind.group, &kind.kind, namespace).collect()
    } else {
        Vec::from_iter(context.get(&kind.group, &kind.kind, namespace, &wanted.name))
    };
    found.retain(|params| match &wanted.selector {
        Some(selector) => selector.matches(params.at("metadata.labels")),
        None => params.at("metadata.name").text() == wanted.name,
    });
    if found.is_empty() && wanted.required {
        return Err(binding_error(
            FailureCause::MissingParams,
            "no params found for policy binding with `Deny` parameterNotFoundAction",
        ));
    }
    Ok(found)
}
