//! Puts objects straight into etcd. That way they are there whatever the policies under test would
//! say to them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::kubernetes::Resource;
use crate::object::{Value, object};

pub(super) struct Store {
    agent: ureq::Agent,
    port: u16,
    /// By key: the object, and its revision.
    held: BTreeMap<String, (Value, String)>,
}

/// Where the server keeps an object. A few built-in resources have older names there.
pub(super) fn key_of(resource: &Resource, object: &Value) -> String {
    let folder = match (resource.group.as_str(), resource.plural.as_str()) {
        ("", "services") => "services/specs".to_owned(),
        ("", "endpoints") => "services/endpoints".to_owned(),
        ("", "nodes") => "minions".to_owned(),
        ("", "replicationcontrollers") => "controllers".to_owned(),
        ("networking.k8s.io", "ingresses") => "ingress".to_owned(),
        (group, plural) if !resource.is_builtin() || group.starts_with("api") => {
            format!("{group}/{plural}")
        }
        (_, plural) => plural.to_owned(),
    };
    let namespace = if resource.namespaced {
        format!("/{}", object.at("metadata.namespace").text())
    } else {
        String::new()
    };
    format!(
        "/registry/{folder}{namespace}/{}",
        object.at("metadata.name").text()
    )
}

impl Store {
    pub(super) fn new(port: u16) -> Self {
        Self {
            agent: super::client::agent(Default::default()),
            port,
            held: BTreeMap::new(),
        }
    }

    fn call(&self, method: &str, body: &Value) -> Result<Value, String> {
        let response = self
            .agent
            .post(format!("http://127.0.0.1:{}/v3/kv/{method}", self.port))
            .send(body.to_string());
        let text = response
            .and_then(|mut response| response.body_mut().read_to_string())
            .map_err(|error| format!("etcd did not answer: {error}"))?;
        Value::from_json(&text)
            .ok()
            .filter(|answer| answer.has("header"))
            .ok_or(format!("etcd refused an object: {text}"))
    }

    /// Holds these objects from now on, and of the earlier ones only those that `stay`. Says
    /// whether anything changed.
    pub(super) fn hold(
        &mut self,
        wanted: BTreeMap<String, Value>,
        stays: impl Fn(&str) -> bool,
    ) -> Result<bool, String> {
        let gone: Vec<String> = self
            .held
            .extract_if(.., |key, _| !wanted.contains_key(key) && !stays(key))
            .map(|(key, _)| key)
            .collect();
        let mut changed = !gone.is_empty();
        for key in gone {
            self.call("deleterange", &object! { "key" => STANDARD.encode(key) })?;
        }
        for (key, value) in wanted {
            changed |= self.put(key, value)?;
        }
        Ok(changed)
    }

    /// Says whether anything changed.
    pub(super) fn put(&mut self, key: String, mut value: Value) -> Result<bool, String> {
        value.unset("metadata.resourceVersion");
        if self.held.get(&key).is_some_and(|(held, _)| *held == value) {
            return Ok(false);
        }
        let entry = object! {
            "key" => STANDARD.encode(&key),
            "value" => STANDARD.encode(value.to_string()),
        };
        let answer = self.call("put", &entry)?;
        let revision = answer.at("header.revision").text().to_owned();
        self.held.insert(key, (value, revision));
        Ok(true)
    }

    /// Empty for an object that is not held, which asks for an unconditional update.
    pub(super) fn resource_version(&self, key: &str) -> &str {
        self.held.get(key).map_or("", |(_, revision)| revision)
    }
}
