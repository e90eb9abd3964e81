//! A request as a client sends it, and as the server holds it once decoded.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;

use super::decode::{Decoder, UnknownField};
use super::{Cluster, Denial, Outcome, Stage, gates, plugins, prepare};
use crate::kubernetes::{Catalog, Operation, Resource};
use crate::object::{Str, Value};

/// The server clears these in an object that is to be created.
const SYSTEM_METADATA: [&str; 5] = [
    "uid",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "selfLink",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct User {
    pub(crate) name: Str,
    pub(crate) groups: Arc<[Str]>,
    /// Empty unless a review has one.
    pub(crate) uid: Str,
    /// Lists of strings by key, or null.
    pub(crate) extra: Value,
}

impl User {
    /// Adds the groups that the server adds when kubectl impersonates this user.
    pub(crate) fn new(name: &str, groups: &[impl AsRef<str>]) -> Self {
        let mut groups: Vec<Str> = groups.iter().map(Str::new).collect();
        let account = name
            .strip_prefix("system:serviceaccount:")
            .and_then(|rest| rest.split_once(':'));
        if let Some((namespace, _)) = account
            && groups.is_empty()
        {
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
            uid: Str::default(),
            extra: Value::Null,
        }
    }
}

impl Default for User {
    fn default() -> Self {
        Self::new("admitc", &[""; 0])
    }
}

/// A time as the server stamps it on an object: in UTC, and to the second.
#[derive(Clone, Debug)]
pub(crate) struct Time(pub(super) Str);

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self(time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into())
    }
}

impl FromStr for Time {
    /// The help.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let day = |_| format!("{text}T00:00:00Z").parse();
        let time = text.parse::<Timestamp>().or_else(day);
        match time {
            Ok(time) if time >= Timestamp::UNIX_EPOCH => Ok(Self::from(time)),
            _ => Err("write a day such as 2027-07-01, or a time such as 2027-07-01T09:30:00Z"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RequestOptions {
    /// Without it, a fixed time long ago.
    pub(crate) time: Option<Time>,
    /// A review's `options`, or null.
    pub(crate) sent_options: Value,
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

fn required<'a>(object: &'a Value, key: &str) -> Result<&'a str, String> {
    match object.field(key).text() {
        "" => Err(format!("the object has no `{key}`")),
        text => Ok(text),
    }
}

fn find_resource(
    catalog: &Catalog,
    object: &Value,
    subresource: Option<&str>,
) -> Result<Arc<Resource>, String> {
    if object.as_map().is_none() {
        // Its text is not quoted, since it may be a Secret's value.
        let found = object.type_name();
        return Err(format!("expected a Kubernetes object, found {found}"));
    }
    let api_version = required(object, "apiVersion")?;
    let kind = required(object, "kind")?;
    if subresource.is_none()
        && let Some(resource) = catalog.by_kind(api_version, kind)
    {
        return Ok(resource.clone());
    }
    let of_kind: Vec<&Arc<Resource>> = catalog
        .resources()
        .filter(|resource| resource.kind == kind && resource.api_version == api_version)
        .collect();
    if of_kind.is_empty() {
        let mut guessed = Resource::unknown(api_version, kind, true);
        if let Some(name) = subresource {
            guessed.subresource = name.rsplit('/').next().unwrap_or(name).into();
            guessed.operations = vec![Operation::Update];
        }
        return Ok(Arc::new(guessed));
    }
    let mut named = of_kind.iter().filter(|resource| {
        subresource.is_none_or(|name| resource.subresource == name || resource.name() == name)
    });
    if let Some(only) = named.next()
        && named.next().is_none()
    {
        return Ok(Arc::clone(only));
    }
    let choices: Vec<String> = of_kind
        .iter()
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

impl Request {
    pub(crate) fn new(
        catalog: &Catalog,
        object: Value,
        options: &RequestOptions,
    ) -> Result<Self, String> {
        let resource = find_resource(catalog, &object, options.subresource.as_deref())?;
        if let Some(operation) = options.operation
            && !resource.operations.contains(&operation)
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
        let resource = &self.resource;
        let operation = self.operation();
        let mut decoder = Decoder::new(cluster.catalog.release);
        let old = match operation {
            Operation::Update | Operation::Delete => self.decoded_old(cluster, &mut decoder)?,
            Operation::Create | Operation::Connect => Value::Null,
        };
        if operation != Operation::Delete {
            outcome.object = self.decoded(&self.object, &mut decoder)?;
        }
        if operation == Operation::Create {
            for field in SYSTEM_METADATA {
                if outcome.object.field("metadata").has(field) {
                    outcome.object.entry("metadata").remove(field);
                }
            }
        }
        drop_repeated_owners(&mut outcome.object);
        if resource.schema.as_struct().is_none() {
            outcome.note(format!(
                "there is no schema for {} {}, so it is taken as namespaced `{}`, with no \
                 defaults or validation; pass its CRD with --schema",
                resource.api_version, resource.kind, resource.plural
            ));
        }
        for note in decoder.notes {
            outcome.note(note);
        }
        let namespace = if resource.holds("core.v1.Namespace") {
            &self.name
        } else {
            &self.namespace
        };
        Ok(Call {
            cluster,
            request: self,
            operation,
            namespace,
            old,
            unknown_fields: decoder.kept,
            attributes: OnceCell::new(),
            namespace_object: OnceCell::new(),
        })
    }

    fn decoded(&self, object: &Value, decoder: &mut Decoder) -> Result<Value, Denial> {
        let mut object = self.placed(object);
        decoder
            .arriving(&mut object, &self.resource)
            .map_err(|reason| {
                let Resource { kind, version, .. } = &*self.resource;
                let message = format!(
                    "{kind} in version \"{version}\" cannot be handled as a {kind}: {reason}"
                );
                Denial::new(Stage::Decoding, message)
            })?;
        Ok(object)
    }

    fn decoded_old(&self, cluster: &Cluster<'_>, decoder: &mut Decoder) -> Result<Value, Denial> {
        let resource = &self.resource;
        // Without a stored object, an update is taken to change nothing.
        let given = if self.old.is_null() {
            &self.object
        } else {
            &self.old
        };
        let mut old = self.decoded(given, decoder)?;
        // A hand-written Pod would have got these at its creation, so an update must not seem to
        // add them.
        let is_whole_pod = resource.is_pod();
        if cluster.builtin_plugins.are_on() && is_whole_pod && !old.field("metadata").has("uid") {
            plugins::add_default_tolerations(&mut old);
        }
        if !old.field("metadata").has("uid") {
            gates::drop_from_stored(resource, &mut old, cluster.catalog.release);
        }
        Ok(prepare::as_stored(resource, old, cluster.catalog.release))
    }
}

fn drop_repeated_owners(object: &mut Value) {
    let owners = object.at("metadata.ownerReferences").items();
    if owners.len() > 1 {
        let mut seen = HashSet::new();
        let distinct: Value = owners
            .iter()
            .filter(|owner| seen.insert(owner.to_string()))
            .cloned()
            .collect();
        object.set("metadata.ownerReferences", distinct);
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

impl Deref for Call<'_> {
    type Target = Request;

    fn deref(&self) -> &Request {
        self.request
    }
}

impl Call<'_> {
    /// A request that came without a name takes the object's, which by then has been generated.
    pub(super) fn name_in_validation<'v>(&'v self, object: &'v Value) -> &'v str {
        if self.name.is_empty() {
            object.at("metadata.name").text()
        } else {
            &self.name
        }
    }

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
        let dot = if group.is_empty() { "" } else { "." };
        let message = format!("{plural}{dot}{group} \"{name}\" is forbidden: {reason}");
        Denial::new(stage, message)
    }
}
