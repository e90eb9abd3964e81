//! The answer to a `ResourceList`, as the KRM Functions Specification has it.

use crate::admission::Request;
use crate::object::{Value, object, to_yaml};

pub(super) const HEAD: &str = "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\n";
pub(super) const BEFORE_ITEMS: &str = "items:\n";
/// A bare `items:` would be null, which is no list.
pub(super) const NO_ITEMS: &str = "items: []\n";

/// Where the runner notes an object's file, from the newest spelling.
const PATH_ANNOTATIONS: [&str; 2] = [
    "internal.config.kubernetes.io/path",
    "config.kubernetes.io/path",
];

#[derive(Clone, Copy)]
pub(super) enum Severity {
    Error,
    Warning,
}

/// A list without the key `items` is read as an object of its own.
pub(super) fn is_wrapper(object: &Value) -> bool {
    object.field("kind").text() == "ResourceList"
        && object
            .field("apiVersion")
            .text()
            .starts_with("config.kubernetes.io/")
}

pub(super) fn result(severity: Severity, message: &str) -> Value {
    let severity = match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    };
    object! { "message" => message, "severity" => severity }
}

pub(super) fn result_about(request: &Request, severity: Severity, message: &str) -> Value {
    let object = &request.object;
    let mut reference = object! {
        "apiVersion" => object.field("apiVersion").clone(),
        "kind" => object.field("kind").clone(),
        "name" => request.name.clone(),
    };
    if let Some(namespace) = object.at("metadata.namespace").as_str() {
        reference.set("namespace", namespace);
    }
    let mut result = result(severity, message);
    result.set("resourceRef", reference);
    let annotations = object.at("metadata.annotations");
    let mut paths = PATH_ANNOTATIONS.iter();
    if let Some(path) = paths.find_map(|key| annotations.field(key).as_str()) {
        result.set("file.path", path);
    }
    result
}

/// What follows the items.
pub(super) fn results(results: &[Value]) -> String {
    if results.is_empty() {
        return String::new();
    }
    to_yaml(&object! { "results" => results.to_vec() })
}
