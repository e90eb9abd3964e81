//! The filters of a `match` or `exclude`, each as a test on the request.

use super::conditions::is_one_of;
use super::{kinds, known_fields};
use crate::import::Refusal;
use crate::import::logic::Quantifier;
use crate::import::selector::SourceSelector;
use crate::import::typed::Typed;
use crate::object::Value;
use crate::syntax::Expr;

const RESOURCE_FIELDS: [&str; 8] = [
    "kinds",
    "name",
    "names",
    "namespaces",
    "annotations",
    "selector",
    "namespaceSelector",
    "operations",
];

pub(super) struct ResourceFilters<'a> {
    pub(super) filters: &'a [Value],
    /// `All` for a single filter.
    pub(super) quantifier: Quantifier,
}

impl<'a> ResourceFilters<'a> {
    pub(super) fn of(block: &'a Value) -> Self {
        let (filters, quantifier) = match (block.field("any").items(), block.field("all").items()) {
            _ if block.is_zero() => (&[][..], Quantifier::Any),
            ([], []) => (std::slice::from_ref(block), Quantifier::All),
            ([], all) => (all, Quantifier::All),
            (only @ [_], _) => (only, Quantifier::All),
            (any, _) => (any, Quantifier::Any),
        };
        Self {
            filters,
            quantifier,
        }
    }
}

/// Whether a request passes one filter.
pub(super) fn passes(filter: &Value, object: &Typed) -> Result<Typed, Refusal> {
    if !filter.field("roles").is_zero() || !filter.field("clusterRoles").is_zero() {
        let reason = "it matches by the requester's roles, which a request does not carry; match \
                      their users or groups";
        return Err(reason.to_owned());
    }
    known_fields(filter, &["resources", "subjects"])?;
    let resources = filter.field("resources");
    known_fields(resources, &RESOURCE_FIELDS)?;
    let metadata = object.member("metadata");
    let labels = metadata.member("labels");
    let namespace_labels = Expr::path("namespace.metadata.labels");
    let namespace_labels = Typed::new(namespace_labels, labels.schema.clone());
    let kinds = resources.field("kinds").texts();
    let kinds = kinds.filter_map(|kind| kind.split('/').find(|part| kinds::is_kind(part)));
    let namespaces = resources.field("namespaces").texts();
    let operations = resources.field("operations").texts();
    let annotations = metadata.member("annotations");
    Ok(Typed::all([
        is_listed(&Typed::text_at("kind"), kinds),
        has_listed_name(&metadata, resources),
        is_listed(&Typed::text_at("request.namespace"), namespaces),
        is_listed(&Typed::text_at("request.operation"), operations),
        annotations.has_entries(resources.field("annotations")),
        SourceSelector::read(resources.field("selector"))?.test(&labels),
        SourceSelector::read(resources.field("namespaceSelector"))?.test(&namespace_labels),
        is_by_subject(filter.field("subjects").items()),
    ]))
}

/// An empty list lets everything pass.
fn is_listed<'p>(subject: &Typed, patterns: impl IntoIterator<Item = &'p str>) -> Typed {
    let patterns: Value = patterns.into_iter().collect();
    if patterns.is_zero() {
        Typed::always()
    } else {
        is_one_of(subject, &patterns)
    }
}

fn has_listed_name(metadata: &Typed, resources: &Value) -> Typed {
    let mut patterns: Vec<&str> = resources.field("names").texts().collect();
    patterns.extend(resources.field("name").as_str());
    let mut name = metadata.member("name");
    // A prefix can also match an object whose name is yet to be generated.
    if patterns.iter().any(|pattern| pattern.ends_with('*')) {
        name = name.or_else(&metadata.member("generateName"));
    }
    is_listed(&name, patterns)
}

fn is_by_subject(subjects: &[Value]) -> Typed {
    if subjects.is_empty() {
        return Typed::always();
    }
    let username = Typed::text_at("request.userInfo.username");
    let groups = Typed::new(Expr::path("request.userInfo.groups"), None);
    Typed::any(subjects.iter().map(|subject| {
        let name = subject.field("name").text();
        match subject.field("kind").text() {
            "Group" => groups.exists(|group| group.matches_glob(name)),
            "ServiceAccount" => {
                let namespace = subject.field("namespace").text();
                username.matches_glob(&format!("system:serviceaccount:{namespace}:{name}"))
            }
            _ => username.matches_glob(name),
        }
    }))
}
