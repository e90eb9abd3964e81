//! A request as a client sends it, and as the server holds it once decoded.

use std::cell::OnceCell;
use std::sync::Arc;

use super::decode::{Decoder, UnknownField};
use super::{Cluster, Denial, Outcome, Stage, prepare};
use crate::kubernetes::{Catalog, Operation, Resource};
use crate::object::{Str, Value};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct User {
    pub(crate) name: Str,
    pub(crate) groups: Arc<[Str]>,
}

impl User {
    /// Adds the groups that the server adds when kubectl impersonates this user.
    pub(crate) fn new(name: &str, groups: &[impl AsRef<str>]) -> Self {
        let mut groups: Vec<Str> = groups.iter().map(Str::new).collect();
        let account = name
            .strip_prefix("system:serviceaccount:")
            .and_then(|rest| rest.split_once(':'));
        if let Some((namespace, _)) = account.filter(|_| groups.is_empty()) {
            groups = vec![
                "system:serviceaccounts".into(),
                format!("system:serviceaccounts:{namespace}").into(),
            ];
        }
        let implied = if name == "system:anonymous" {
            "system:unauthenticated"
        } else {
            "system:authenticated"
        };
        if !groups
            .iter()
            .any(|group| group == implied || group == "system:unauthenticated")
        {
            groups.push(implied.into());
        }
        Self {
            name: name.into(),
            groups: groups.into(),
        }
    }
}

impl Default for User {
    fn default() -> Self {
        Self::new("admitc", &[""; 0])
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RequestOptions {
    /// For objects that name none. Without it, `default`.
    pub(crate) namespace: Option<Str>,
    pub(crate) user: User,
    /// Without it, update if there is a stored object and else the first that the resource has.
    pub(crate) operation: Option<Operation>,
    /// `status`, or `deployments/scale` where the object's kind does not tell the resource.
    pub(crate) subresource: Option<Str>,
    pub(crate) dry_run: bool,
    pub(crate) explain: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) resource: Arc<Resource>,
    /// Empty for a cluster-scoped object.
    pub(crate) namespace: Str,
    pub(crate) name: Str,
    /// For a delete, the object to delete.
    pub(crate) object: Value,
    /// The stored object, or null.
    pub(crate) old: Value,
    pub(crate) options: RequestOptions,
}

fn find_resource(
    catalog: &Catalog,
    object: &Value,
    subresource: Option<&str>,
) -> Result<Arc<Resource>, String> {
    let required = |key| {
        object
            .field(key)
            .as_str()
            .filter(|text| !text.is_empty())
            .ok_or(format!("the object has no `{key}`"))
    };
    if object.as_map().is_none() {
        return Err(format!(
            "expected a Kubernetes object, found {} `{:.60}`",
            object.type_name(),
            object.to_string()
        ));
    }
    let (api_version, kind) = (required("apiVersion")?, required("kind")?);
    if let Some(resource) = catalog
        .by_kind(api_version, kind)
        .filter(|_| subresource.is_none())
    {
        return Ok(resource.clone());
    }
    let of_kind = || {
        catalog
            .resources()
            .filter(|resource| resource.kind == kind && resource.api_version == api_version)
    };
    let named = |resource: &&Arc<Resource>| {
        subresource.is_none_or(|name| resource.subresource == name || resource.name() == name)
    };
    match of_kind().filter(named).collect::<Vec<_>>().as_slice() {
        [only] => Ok((*only).clone()),
        [] if of_kind().next().is_none() => {
            let mut guessed = Resource::unknown(api_version, kind, true);
            if let Some(name) = subresource {
                (guessed.subresource, guessed.operations) = (name.into(), vec![Operation::Update]);
            }
            Ok(Arc::new(guessed))
        }
        _ => {
            let choices: Vec<String> = of_kind()
                .filter(|each| !each.subresource.is_empty())
                .map(|each| format!("`{}`", each.name()))
                .collect();
            let choices = if choices.is_empty() {
                "none".to_owned()
            } else {
                choices.join(", ")
            };
            Err(format!("name a subresource that takes a {kind}: {choices}"))
        }
    }
}

impl Request {
    pub(crate) fn new(
        catalog: &Catalog,
        object: Value,
        options: &RequestOptions,
    ) -> Result<Self, String> {
        let resource = find_resource(catalog, &object, options.subresource.as_deref())?;
        if let Some(operation) = options
            .operation
            .filter(|operation| !resource.operations.contains(operation))
        {
            return Err(format!(
                "`{}` has no {operation} operation",
                resource.name()
            ));
        }
        let namespace = match object.at("metadata.namespace").text() {
            _ if !resource.namespaced => Str::default(),
            "" => options
                .namespace
                .clone()
                .unwrap_or(Str::new_static("default")),
            own => own.into(),
        };
        let name = object.at("metadata.name").text().into();
        Ok(Self {
            resource,
            namespace,
            name,
            object,
            old: Value::Null,
            options: options.clone(),
        })
    }

    pub(crate) fn operation(&self) -> Operation {
        let offered = &self.resource.operations;
        let updates = !self.old.is_null() && offered.contains(&Operation::Update);
        self.options
            .operation
            .or(updates.then_some(Operation::Update))
            .or(offered.first().copied())
            .unwrap_or(Operation::Create)
    }

    /// The object with the namespace of the request, as the server completes it.
    pub(crate) fn placed(&self, object: &Value) -> Value {
        let mut object = object.clone();
        if self.operation() == Operation::Connect {
            object.remove("metadata");
        } else if !self.resource.namespaced {
            object.unset("metadata.namespace");
        } else if object.at("metadata.namespace").is_zero()
            && matches!(object.field("metadata"), Value::Map(_) | Value::Null)
        {
            object.set("metadata.namespace", self.namespace.clone());
        }
        object
    }

    /// Leaves the decoded object in `outcome`.
    pub(super) fn decode<'a>(
        &'a self,
        cluster: &'a Cluster<'a>,
        outcome: &mut Outcome,
    ) -> Result<Call<'a>, Denial> {
        let (resource, operation) = (&self.resource, self.operation());
        let mut decoder = Decoder::new(cluster.catalog.release);
        let mut decoded = |object: &Value| {
            let mut object = self.placed(object);
            decoder.arriving(&mut object, resource).map(|()| object).map_err(|reason| {
                let (kind, version) = (&resource.kind, &resource.version);
                Denial::new(
                    Stage::Decoding,
                    format!("{kind} in version \"{version}\" cannot be handled as a {kind}: {reason}"),
                )
            })
        };
        // Without a stored object, an update is taken to change nothing.
        let old = match operation {
            Operation::Update | Operation::Delete => {
                let mut old = decoded(if self.old.is_null() {
                    &self.object
                } else {
                    &self.old
                })?;
                // A hand-written Pod would have got these at its creation, so an update must not seem to add them.
                let is_whole_pod = resource.holds("core.v1.Pod") && resource.subresource.is_empty();
                if cluster.builtin_plugins && is_whole_pod && !old.field("metadata").has("uid") {
                    super::plugins::add_default_tolerations(&mut old);
                }
                prepare::as_stored(resource, old)
            }
            Operation::Create | Operation::Connect => Value::Null,
        };
        if operation != Operation::Delete {
            outcome.object = decoded(&self.object)?;
        }
        if operation == Operation::Create && outcome.object.has("metadata") {
            for field in [
                "uid",
                "creationTimestamp",
                "deletionTimestamp",
                "deletionGracePeriodSeconds",
                "selfLink",
            ] {
                if outcome.object.field("metadata").has(field) {
                    outcome.object.entry("metadata").remove(field);
                }
            }
        }
        let owners = outcome.object.at("metadata.ownerReferences").items();
        if owners.len() > 1 {
            let mut seen = std::collections::HashSet::new();
            let distinct: Value = owners
                .iter()
                .filter(|owner| seen.insert(owner.to_string()))
                .cloned()
                .collect();
            outcome.object.set("metadata.ownerReferences", distinct);
        }
        if resource.schema.as_struct().is_none() {
            outcome.note(format!(
                "there is no schema for {} {}, so it is taken as namespaced `{}`, with no defaults or validation; \
                 pass its CRD with --schema",
                resource.api_version, resource.kind, resource.plural
            ));
        }
        decoder
            .notes
            .into_iter()
            .for_each(|note| outcome.note(note));
        let namespace = if resource.holds("core.v1.Namespace") {
            &self.name
        } else {
            &self.namespace
        };
        let (attributes, namespace_object) = Default::default();
        Ok(Call {
            cluster,
            request: self,
            operation,
            namespace,
            old,
            unknown_fields: decoder.kept,
            attributes,
            namespace_object,
        })
    }
}

/// A request on its way through admission.
pub(super) struct Call<'a> {
    pub(super) cluster: &'a Cluster<'a>,
    request: &'a Request,
    pub(super) operation: Operation,
    /// For a Namespace, its own name.
    pub(super) namespace: &'a str,
    pub(super) old: Value,
    pub(super) unknown_fields: Vec<UnknownField>,
    pub(super) attributes: OnceCell<Value>,
    namespace_object: OnceCell<Value>,
}

impl std::ops::Deref for Call<'_> {
    type Target = Request;

    fn deref(&self) -> &Request {
        self.request
    }
}

impl Call<'_> {
    pub(super) fn namespace_object(&self) -> &Value {
        self.namespace_object
            .get_or_init(|| self.cluster.context.namespace(self.namespace))
    }

    /// The server's wording for a refusal by a plugin or validating policy.
    pub(super) fn forbidden(&self, stage: Stage, object: &Value, reason: &str) -> Denial {
        let Resource { plural, group, .. } = &*self.resource;
        let names = [
            self.name.as_str(),
            object.at("metadata.name").text(),
            object.at("metadata.generateName").text(),
        ];
        let name = names
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or("Unknown");
        Denial::new(
            stage,
            format!(
                "{plural}{}{group} \"{name}\" is forbidden: {reason}",
                if group.is_empty() { "" } else { "." }
            ),
        )
    }
}
