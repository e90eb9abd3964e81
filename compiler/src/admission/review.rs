//! An AdmissionReview, as the server sends one to a webhook, to the request that it is about.

use std::sync::Arc;

use super::{Request, RequestOptions, User};
use crate::kubernetes::{Catalog, Operation, Resource};
use crate::object::{Str, Value};

pub(crate) fn is_review(object: &Value) -> bool {
    object.field("kind").text() == "AdmissionReview"
        && object
            .field("apiVersion")
            .text()
            .starts_with("admission.k8s.io/")
}

/// As the server saw them, so no group is added.
fn user(info: &Value) -> Option<User> {
    Some(User {
        name: info.field("username").as_str()?.into(),
        groups: info.field("groups").texts().map(Str::from).collect(),
        uid: info.field("uid").text().into(),
        extra: info.field("extra").clone(),
    })
}

impl Request {
    /// `defaults` supply what the review leaves out.
    pub(crate) fn of_review(
        catalog: &Catalog,
        review: &Value,
        defaults: &RequestOptions,
    ) -> Result<Self, String> {
        let sent = review.field("request");
        if sent.as_map().is_none() {
            return Err("the AdmissionReview has no `request`".to_owned());
        }
        let options = options_of(sent, defaults)?;
        let key = match options.operation {
            Some(Operation::Delete) => "oldObject",
            _ => "object",
        };
        if sent.field(key).is_null() {
            return Err(format!("the AdmissionReview has no `request.{key}`"));
        }
        let mut request = Self::new(catalog, sent.field(key).clone(), &options)?;
        request.old = sent.field("oldObject").clone();
        if request.name.is_empty() {
            request.name = sent.field("name").text().into();
        }
        // The review knows what would otherwise be guessed.
        if request.resource.schema.as_struct().is_none()
            && let Some(plural) = sent.at("resource.resource").as_str()
        {
            let mut resource = Resource::clone(&request.resource);
            resource.plural = plural.into();
            resource.namespaced = !sent.field("namespace").text().is_empty();
            if !resource.namespaced {
                request.namespace = Str::default();
            }
            request.resource = Arc::new(resource);
        }
        Ok(request)
    }
}

fn options_of(sent: &Value, defaults: &RequestOptions) -> Result<RequestOptions, String> {
    let mut options = defaults.clone();
    if let Some(name) = sent.get("operation") {
        let operation = Operation::from_name(name.text()).ok_or_else(|| {
            "`request.operation` must be CREATE, UPDATE, DELETE or CONNECT".to_owned()
        })?;
        options.operation = Some(operation);
    }
    let extra = sent.at("userInfo.extra");
    let is_texts =
        |list: &Value| matches!(list, Value::List(all) if all.len() == list.texts().count());
    let is_map = extra.is_null() || extra.as_map().is_some();
    if !is_map || !extra.entries().iter().all(|(_, values)| is_texts(values)) {
        return Err("`request.userInfo.extra` must hold a list of strings for each key".to_owned());
    }
    if let Some(user) = user(sent.field("userInfo")) {
        options.user = user;
    }
    match sent.field("namespace").text() {
        "" => {}
        namespace => options.namespace = Some(namespace.into()),
    }
    match [sent.at("resource.resource"), sent.field("subResource")].map(Value::text) {
        [_, ""] => options.subresource = None,
        ["", subresource] => options.subresource = Some(subresource.into()),
        [plural, subresource] => {
            options.subresource = Some(format!("{plural}/{subresource}").into())
        }
    }
    options.dry_run |= sent.field("dryRun").is_true();
    options.sent_options = sent.field("options").clone();
    Ok(options)
}
