//! Requests to the throw-away server.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{HeaderValue, Request};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::admission::User;
use crate::kubernetes::Resource;
use crate::object::Value;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-');

#[derive(Clone)]
pub(crate) struct Client {
    agent: ureq::Agent,
    base: String,
    token: String,
}

#[derive(Debug)]
pub(crate) struct Response {
    /// Or the message of a refusal.
    pub(crate) body: Result<Value, String>,
    pub(crate) warnings: Vec<String>,
}

/// The path of a collection, or with a name of one object.
pub(crate) fn path_of(resource: &Resource, namespace: &str, name: &str) -> String {
    let mut steps = if resource.group.is_empty() {
        vec!["api"]
    } else {
        vec!["apis", &resource.group]
    };
    steps.push(&resource.version);
    if resource.namespaced {
        steps.extend(["namespaces", namespace]);
    }
    steps.extend([&resource.plural, name, &resource.subresource]);
    steps
        .iter()
        .filter(|step| !step.is_empty())
        .map(|step| format!("/{}", utf8_percent_encode(step, IN_PATH)))
        .collect()
}

pub(super) fn agent(tls: TlsConfig) -> ureq::Agent {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .max_idle_connections_per_host(8);
    config
        .timeout_global(Some(Duration::from_secs(90)))
        .tls_config(tls)
        .build()
        .into()
}

/// A `Warning` header is a code, an agent and a quoted text. The server's all start alike.
fn warning(header: &HeaderValue) -> Option<String> {
    let quoted = header.as_bytes().strip_prefix(b"299 - ")?;
    serde_json::from_slice(quoted).ok()
}

impl Client {
    pub(super) fn new(port: u16, token: &str, certificate: &[u8]) -> Self {
        let roots = RootCerts::new_with_certs(&[Certificate::from_der(certificate).to_owned()]);
        Self {
            agent: agent(
                TlsConfig::builder()
                    .root_certs(roots)
                    .unversioned_rustls_crypto_provider(super::cryptography())
                    .build(),
            ),
            base: format!("https://127.0.0.1:{port}"),
            token: token.to_owned(),
        }
    }

    /// A server whose request handler crashes closes the connection, so no answer is a refusal too.
    pub(crate) fn send(
        &self,
        method: &str,
        path: &str,
        body: &Value,
        user: Option<&User>,
    ) -> Response {
        self.exchange(method, path, body, user)
            .unwrap_or_else(|error| Response {
                body: Err(format!("no answer: {error}")),
                warnings: Vec::new(),
            })
    }

    fn exchange(
        &self,
        method: &str,
        path: &str,
        body: &Value,
        user: Option<&User>,
    ) -> Result<Response, ureq::Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.base))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", "application/json");
        if let Some(User {
            name,
            groups,
            uid,
            extra,
        }) = user
        {
            request = request.header("Impersonate-User", name.as_str());
            for group in groups.iter() {
                request = request.header("Impersonate-Group", group.as_str());
            }
            if !uid.is_empty() {
                request = request.header("Impersonate-Uid", uid.as_str());
            }
            for (key, values) in extra.entries() {
                // A header's name loses its case, so letters are escaped too.
                let escaped: String = key
                    .bytes()
                    .map(percent_encoding::percent_encode_byte)
                    .collect();
                for value in values.texts() {
                    request = request.header(format!("Impersonate-Extra-{escaped}"), value);
                }
            }
        }
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let mut response = self.agent.run(request.body(body)?)?;
        let text = response.body_mut().read_to_string()?;
        // Some endpoints, such as `/readyz`, answer in plain text.
        let value = Value::from_json(&text).unwrap_or(Value::Null);
        let body = if response.status().is_success() {
            Ok(value)
        } else {
            Err(value.field("message").as_str().unwrap_or(&text).to_owned())
        };
        let headers = response.headers().get_all("Warning");
        Ok(Response {
            body,
            warnings: headers.iter().filter_map(warning).collect(),
        })
    }

    /// For other tools to reach this server, whose certificate is its own.
    #[cfg(test)]
    pub(crate) fn kubeconfig(&self) -> Value {
        use crate::object::object;

        fn named(key: &str, settings: Value) -> Vec<Value> {
            vec![object! { "name" => "test", key => settings }]
        }
        let cluster = object! { "server" => self.base.clone(), "insecure-skip-tls-verify" => true };
        object! {
            "clusters" => named("cluster", cluster),
            "users" => named("user", object! { "token" => self.token.clone() }),
            "contexts" => named("context", object! { "cluster" => "test", "user" => "test" }),
            "current-context" => "test",
        }
    }

    pub(crate) fn get(&self, path: &str) -> Result<Value, String> {
        self.send("GET", path, &Value::Null, None).body
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Result<Value, String> {
        self.send("POST", path, body, None).body
    }
}
