//! What a policy's expressions see, and the evaluation of its match conditions.

mod forms;

use std::cell::Cell;

use forms::Forms;
pub(super) use forms::{FormCache, NAMESPACE_SCHEMA, REQUEST_SCHEMA, has_typed_params};

use super::failure::PolicyError;
use super::outcome::{Skip, Visit};
use super::policy::Policy;
use super::request::Call;
use super::{Order, Outcome};
use crate::cel::{AccessRequest, Evaluation, Global, Inputs, MapOrder, Program, Val};
use crate::kubernetes::{Feature, Operation, Schema};
use crate::object::{Value, object};

/// The two groups of a policy's expressions. Each has a budget of its own.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Conditions,
    Body,
}

impl Phase {
    fn budget(self) -> u64 {
        match self {
            Self::Conditions => 2_500_000,
            Self::Body => 10_000_000,
        }
    }
}

pub(super) struct Scope<'a> {
    call: &'a Call<'a>,
    /// The request's name, which differs from the call's once one has been generated.
    name: &'a str,
    object: &'a Value,
    params: &'a Value,
    /// Only where the params are wrappers.
    params_schema: Option<&'a Schema>,
    forms: Forms,
    phase: Phase,
    asked_authorizer: Cell<bool>,
}

impl Inputs for Scope<'_> {
    fn global(&self, name: Global) -> Val {
        let call = self.call;
        let forms = self.forms;
        let object_schema = || Some(&call.resource.schema);
        let request_schema = || Some(&*REQUEST_SCHEMA);
        match name {
            Global::Object => forms.object.present(self.object, object_schema),
            Global::OldObject => forms.old_object.present(&call.old, object_schema),
            Global::Params => forms.others.present(self.params, || self.params_schema),
            Global::Request if self.name != call.name => forms
                .others
                .present(&attributes(call, self.name), request_schema),
            Global::Request => {
                let attributes = call.attributes.get_or_init(|| attributes(call, self.name));
                forms.others.present(attributes, request_schema)
            }
            // The server passes no namespace to match conditions.
            Global::Namespace if self.phase == Phase::Body && call.resource.namespaced => forms
                .others
                .present(call.namespace_object(), || Some(&*NAMESPACE_SCHEMA)),
            Global::Namespace => Val::Null,
            Global::Authorizer | Global::RequestResource => {
                self.asked_authorizer.set(true);
                access_request(self, name).into_val(call.cluster.context.rbac())
            }
        }
    }
}

/// What `authorizer` or `authorizer.requestResource` starts from.
fn access_request(scope: &Scope<'_>, name: Global) -> AccessRequest {
    let call = scope.call;
    let user = &call.options.user;
    let mut request = AccessRequest {
        user: user.name.clone(),
        groups: user.groups.to_vec(),
        ..AccessRequest::default()
    };
    if name == Global::RequestResource {
        request.group = call.resource.group.clone();
        request.resource = call.resource.plural.clone();
        request.subresource = call.resource.subresource.clone();
        request.namespace = call.namespace.into();
        request.name = scope.name.into();
    }
    request
}

fn options(operation: Operation) -> Value {
    let kind = match operation {
        Operation::Create => "CreateOptions",
        Operation::Update => "UpdateOptions",
        Operation::Delete => "DeleteOptions",
        Operation::Connect => return Value::Null,
    };
    object! { "apiVersion" => "meta.k8s.io/v1", "kind" => kind }
}

/// CEL's `request`. Empty fields are left out, as on the server.
pub(super) fn attributes(call: &Call<'_>, name: &str) -> Value {
    let target = &call.resource;
    let (group, version) = target
        .api_version
        .rsplit_once('/')
        .unwrap_or(("", &target.api_version));
    let kind = object! { "group" => group, "version" => version, "kind" => target.kind.clone() };
    let resource = object! {
        "group" => target.group.clone(),
        "version" => target.version.clone(),
        "resource" => target.plural.clone(),
    };
    let user = &call.options.user;
    let groups: Value = user.groups.iter().cloned().collect();
    let mut attributes = object! {
        "kind" => kind.clone(),
        "requestKind" => kind,
        "resource" => resource.clone(),
        "requestResource" => resource,
        "operation" => call.operation.name(),
        "userInfo" => object! { "username" => user.name.clone(), "groups" => groups },
        "dryRun" => call.options.dry_run,
        "options" => options(call.operation),
        // The server fills these only for webhooks.
        "uid" => "",
        "object" => Value::Null,
        "oldObject" => Value::Null,
    };
    if !user.uid.is_empty() {
        attributes.set("userInfo.uid", user.uid.clone());
    }
    if !user.extra.entries().is_empty() {
        attributes.set("userInfo.extra", user.extra.clone());
    }
    if !call.options.sent_options.is_null() {
        attributes.set("options", call.options.sent_options.clone());
    }
    let subresource = target.subresource.as_str();
    for (key, value) in [
        ("name", name),
        ("namespace", call.namespace),
        ("subResource", subresource),
        ("requestSubResource", subresource),
    ] {
        if !value.is_empty() {
            attributes.set(key, value);
        }
    }
    attributes
}

/// Expressions that share a budget and the values of a policy's variables.
pub(super) struct Expressions<'a> {
    evaluation: Evaluation<'a>,
    budget: u64,
}

impl Expressions<'_> {
    pub(super) fn run(&mut self, program: &Program) -> Result<Val, PolicyError> {
        let result = self.evaluation.run(program);
        if self.is_out_of_budget() {
            return Err(PolicyError::out_of_budget());
        }
        result.map_err(|fault| PolicyError::in_expression(program, &fault))
    }

    pub(super) fn is_out_of_budget(&self) -> bool {
        self.evaluation.spent > self.budget
    }
}

/// One policy, with one params object, on one request.
#[derive(Clone, Copy)]
pub(super) struct Invocation<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) policy: &'a Policy,
    pub(super) params: &'a Value,
    pub(super) order: Order,
    pub(super) forms: &'a FormCache,
}

/// Runs an expression that belongs to no policy, and so sees plain JSON in every release.
pub(super) fn evaluate(
    call: &Call<'_>,
    object: &Value,
    params: &Value,
    program: &Program,
) -> Result<Val, String> {
    let scope = Scope {
        call,
        name: call.name_in_validation(object),
        object,
        params,
        params_schema: None,
        forms: Forms::default(),
        phase: Phase::Body,
        asked_authorizer: Cell::new(false),
    };
    Evaluation::new(&scope, &[], MapOrder::Ascending)
        .run(program)
        .map_err(|fault| fault.to_string())
}

impl Invocation<'_> {
    pub(super) fn visit(&self, object: &Value) -> Visit {
        Visit {
            policy: self.policy.name.clone(),
            mutates: !self.policy.mutations.is_empty(),
            object: object.clone(),
            params: self.params.clone(),
        }
    }

    pub(super) fn evaluate<T>(
        &self,
        object: &Value,
        outcome: &mut Outcome,
        work: impl FnOnce(&mut Expressions<'_>) -> T,
    ) -> T {
        self.evaluate_with(object, Phase::Body, outcome, work)
    }

    fn params_schema(&self) -> Option<&Schema> {
        let (api_version, kind) = self.policy.param_kind.as_ref()?;
        let catalog = self.call.cluster.catalog;
        if !catalog.release.has(Feature::ReflectedValues) {
            return None;
        }
        let resource = catalog.by_kind(api_version, kind)?;
        has_typed_params(resource).then_some(&resource.schema)
    }

    fn evaluate_with<T>(
        &self,
        object: &Value,
        phase: Phase,
        outcome: &mut Outcome,
        work: impl FnOnce(&mut Expressions<'_>) -> T,
    ) -> T {
        let validates = self.policy.mutations.is_empty();
        if validates || phase == Phase::Conditions {
            self.forms.note_conditions();
        }
        let forms = self.forms.forms(self.call);
        let name = if validates {
            self.call.name_in_validation(object)
        } else {
            &self.call.name
        };
        let scope = Scope {
            call: self.call,
            name,
            object,
            params: self.params,
            params_schema: self.params_schema(),
            forms,
            phase,
            asked_authorizer: Cell::new(false),
        };
        let mut expressions = Expressions {
            evaluation: Evaluation::new(&scope, &self.policy.variables, self.order.maps),
            budget: phase.budget(),
        };
        let result = work(&mut expressions);
        outcome.peak_cost = outcome.peak_cost.max(expressions.evaluation.peak);
        outcome.used_map_order |= expressions.evaluation.used_map_order;
        if scope.asked_authorizer.get() {
            let name = &self.policy.name;
            outcome.note(format!(
                "policy `{name}` asks the authorizer, which knows only the RBAC objects in \
                     the context"
            ));
        }
        result
    }

    /// The reason to skip the policy, if there is one. A false condition wins over an error in
    /// another.
    pub(super) fn unmet_condition(
        &self,
        object: &Value,
        outcome: &mut Outcome,
    ) -> Result<Option<Skip>, PolicyError> {
        if self.policy.conditions.is_empty() {
            return Ok(None);
        }
        self.evaluate_with(object, Phase::Conditions, outcome, |expressions| {
            let mut unmet = None;
            let mut errors = Vec::new();
            for (name, condition) in &self.policy.conditions {
                match expressions.run(condition) {
                    Ok(Val::Bool(false)) if unmet.is_none() => {
                        unmet = Some(Skip::Condition(name.clone()));
                    }
                    Ok(_) => {}
                    Err(error) if expressions.is_out_of_budget() => return Err(error),
                    Err(error) => errors.push(error),
                }
            }
            if unmet.is_some() || errors.is_empty() {
                Ok(unmet)
            } else {
                Err(PolicyError::of_all(&errors))
            }
        })
    }
}
