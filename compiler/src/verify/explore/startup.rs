//! Static policies that refuse what an API server creates as it starts. Any other policy arrives
//! only once those objects are there.

use std::sync::LazyLock;

use super::request::GeneratedRequest;
use crate::diagnostic::{Code, Diagnostic};
use crate::kubernetes::{Catalog, Operation};
use crate::object::{Value, object, read_documents};
use crate::verify::Compiled;

const SERVER_USER: &str = "system:apiserver";

static CREATED_AT_START: LazyLock<Vec<Value>> = LazyLock::new(|| {
    // The file is part of the binary, and a test below reads all of it.
    let documents = read_documents(include_str!("startup.yaml")).into_iter();
    documents.flatten().map(|document| document.value).collect()
});

pub(super) fn blocks_start(policy: &Compiled) -> Option<Diagnostic> {
    if !policy.policies.has_static() {
        return None;
    }
    CREATED_AT_START.iter().find_map(|object| {
        let request = creation(object, &policy.catalog)?;
        policy.targets_for(&request.resource).next()?;
        // That may also be the server's validation of what the policy wrote.
        let denial = request.admit_under(policy)?.denial?;
        let message = format!(
            "with `{}`, a starting API server cannot create the {} `{}`",
            policy.name,
            request.resource.kind,
            object.at("metadata.name").text()
        );
        let help = format!(
            "a static policy runs before a cluster has its own objects; add `unless \
             request.userInfo.username == \"{SERVER_USER}\"`"
        );
        let found = Diagnostic::new(Code::BlocksControlPlane, policy.span, message);
        Some(found.detail(denial.message).help(help))
    })
}

fn creation(object: &Value, catalog: &Catalog) -> Option<GeneratedRequest> {
    let resource = catalog.by_kind(
        object.field("apiVersion").text(),
        object.field("kind").text(),
    )?;
    let groups = Value::from_iter(["system:masters"]);
    let mut request = GeneratedRequest {
        object: object.clone(),
        user: object! { "username" => SERVER_USER, "groups" => groups },
        ..GeneratedRequest::plain(resource, Operation::Create)
    };
    if let Some(namespace) = object.field("metadata").get("namespace") {
        request.namespace.set("metadata.name", namespace.clone());
    }
    Some(request)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubernetes::Release;

    #[test]
    fn without_a_policy_each_object_is_admitted() {
        let catalog = Catalog::new(Release::NEWEST);
        for document in read_documents(include_str!("startup.yaml")) {
            let object = document.unwrap().value;
            let request = creation(&object, &catalog).unwrap();
            assert!(request.is_valid(&catalog), "{object}");
        }
    }
}
