//! The `authorizer` variable: builds a question about access, and has someone else answer it.

use std::sync::Arc;

use super::{Cost, Function, ONE, content, function, on};
use crate::cel::value::{Outcome, fail, no_overload};
use crate::cel::{Opaque, Val};
use crate::kubernetes::names;
use crate::object::Str;

#[derive(Clone, Debug, Default)]
pub(crate) struct AccessRequest {
    pub(crate) user: Str,
    pub(crate) groups: Vec<Str>,
    pub(crate) verb: Str,
    /// Set for a URL that is not a resource.
    pub(crate) path: Str,
    pub(crate) group: Str,
    pub(crate) resource: Str,
    pub(crate) subresource: Str,
    pub(crate) namespace: Str,
    pub(crate) name: Str,
}

pub(crate) trait Authorizer: Send + Sync + std::fmt::Debug {
    /// The reason for allowing it, or None if nothing does.
    fn authorize(&self, request: &AccessRequest) -> Option<String>;
}

/// A question at any stage of being built, or its answer.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    authorizer: Arc<dyn Authorizer>,
    request: AccessRequest,
    allowed_because: Option<String>,
}

impl AccessRequest {
    pub(crate) fn into_val(self, authorizer: Arc<dyn Authorizer>) -> Val {
        Opaque::Check(Check {
            authorizer,
            request: self,
            allowed_because: None,
        })
        .into()
    }
}

const REFINE: &str = "ResourceCheck.string -> ResourceCheck";

pub(super) static FUNCTIONS: &[Function] = &[
    function("path", "Authorizer.string -> PathCheck", ONE, |given| {
        not_blank(given, "path", |request| &mut request.path)
    }),
    function("group", "Authorizer.string -> GroupCheck", ONE, |given| {
        with(given, |request| &mut request.group)
    }),
    function(
        "resource",
        "GroupCheck.string -> ResourceCheck",
        ONE,
        |given| not_blank(given, "resource", |request| &mut request.resource),
    ),
    function("subresource", REFINE, ONE, |given| {
        with(given, |request| &mut request.subresource)
    }),
    function("namespace", REFINE, ONE, |given| {
        with(given, |request| &mut request.namespace)
    }),
    function("name", REFINE, ONE, |given| {
        with(given, |request| &mut request.name)
    }),
    // RBAC does not look at selectors.
    function(
        "fieldSelector",
        REFINE,
        Cost::Selector,
        on!([check, Val::String(_)] => Ok(check.clone())),
    ),
    function(
        "labelSelector",
        REFINE,
        Cost::Selector,
        on!([check, Val::String(_)] => Ok(check.clone())),
    ),
    function(
        "serviceAccount",
        "Authorizer.string string -> Authorizer",
        ONE,
        on! {
            [check, Val::String(namespace), Val::String(name)] => {
                service_account(check, namespace, name)
            },
        },
    ),
    function(
        "check",
        "PathCheck.string -> Decision; ResourceCheck.string -> Decision",
        Cost::Fixed(350_000),
        on! {
            [check, Val::String(verb)] => {
                let mut check = content!(Check, check).clone();
                check.request.verb = verb.clone();
                check.allowed_because = check.authorizer.authorize(&check.request);
                Ok(Opaque::Check(check).into())
            },
        },
    ),
    function(
        "allowed",
        "Decision. -> bool",
        ONE,
        on!([check] => Ok(Val::Bool(content!(Check, check).allowed_because.is_some()))),
    ),
    function(
        "reason",
        "Decision. -> string",
        ONE,
        on!([check] => reason(check)),
    ),
    function("errored", "Decision. -> bool", ONE, |_| {
        Ok(Val::Bool(false))
    }),
    function("error", "Decision. -> string", ONE, |_| Ok(Val::text(""))),
];

/// The authorizer as that account sees it.
fn service_account(check: &Val, namespace: &str, name: &str) -> Outcome {
    if !names::dns_subdomain(name).is_empty() {
        return fail("Invalid service account name");
    }
    if !names::dns_label(namespace).is_empty() {
        return fail("Invalid service account namespace");
    }
    let request = AccessRequest {
        user: format!("system:serviceaccount:{namespace}:{name}").into(),
        groups: vec![
            "system:serviceaccounts".into(),
            format!("system:serviceaccounts:{namespace}").into(),
        ],
        ..AccessRequest::default()
    };
    Ok(request.into_val(content!(Check, check).authorizer.clone()))
}

/// RBAC gives no reason for a refusal.
fn reason(check: &Val) -> Outcome {
    let reason = content!(Check, check).allowed_because.as_deref();
    Ok(Val::text(reason.unwrap_or("")))
}

fn with(arguments: &[Val], field: fn(&mut AccessRequest) -> &mut Str) -> Outcome {
    let [check, Val::String(value)] = arguments else {
        return no_overload();
    };
    let mut check = content!(Check, check).clone();
    *field(&mut check.request) = value.clone();
    Ok(Opaque::Check(check).into())
}

fn not_blank(arguments: &[Val], what: &str, field: fn(&mut AccessRequest) -> &mut Str) -> Outcome {
    match arguments {
        [_, Val::String(value)] if value.trim().is_empty() => {
            fail(format!("{what} must not be empty"))
        }
        _ => with(arguments, field),
    }
}
