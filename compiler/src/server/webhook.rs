//! A mutating webhook on loopback that changes nothing. It shows an object as the policies left it, valid or not.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use base64::Engine;
use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Client, wait};
use crate::object::{Value, object};

const MAX_REVIEW_BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub(super) struct Webhook {
    last_seen: Arc<Mutex<Value>>,
}

impl Webhook {
    pub(super) fn register(
        client: &Client,
        identity: &CertifiedKey<KeyPair>,
    ) -> Result<Self, String> {
        let webhook = Self::default();
        let port = webhook
            .listen(identity)
            .map_err(|error| format!("cannot listen on loopback: {error}"))?;
        let every = || Value::from_iter(["*"]);
        let rule = object! { "apiGroups" => every(), "apiVersions" => every(), "resources" => Value::from_iter(["*/*"]), "operations" => Value::from_iter(["CREATE", "UPDATE"]) };
        let hook = object! {
            "name" => "observer.example.com",
            "admissionReviewVersions" => Value::from_iter(["v1"]),
            "sideEffects" => "None",
            "matchPolicy" => "Exact",
            // So that it also sees what the second pass does.
            "reinvocationPolicy" => "IfNeeded",
            "matchConditions" => vec![object! { "name" => "dry-run", "expression" => "request.dryRun" }],
            "rules" => vec![rule],
            "clientConfig" => object! { "url" => format!("https://127.0.0.1:{port}/"), "caBundle" => base64::engine::general_purpose::STANDARD.encode(identity.cert.pem()) },
        };
        let named = object! { "metadata" => object! { "name" => "admitc-observer" } };
        let mut configuration = named.clone();
        configuration.set("webhooks", vec![hook]);
        client.post(
            "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
            &configuration,
        )?;
        let is_called = || {
            client
                .post("/api/v1/namespaces/default/configmaps?dryRun=All", &named)
                .is_ok()
                && !webhook.take().is_null()
        };
        wait(30, is_called)
            .then_some(webhook)
            .ok_or("the server does not call back on loopback".to_owned())
    }

    /// The object of the latest dry run, or null if that did not get so far.
    pub(super) fn take(&self) -> Value {
        self.last_seen
            .lock()
            .map(|mut seen| std::mem::take(&mut *seen))
            .unwrap_or_default()
    }

    fn listen(&self, identity: &CertifiedKey<KeyPair>) -> Result<u16, Box<dyn std::error::Error>> {
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config = Arc::new(
            ServerConfig::builder_with_provider(super::cryptography())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(vec![identity.cert.der().clone()], key.into())?,
        );
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (port, webhook) = (listener.local_addr()?.port(), self.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (webhook, config) = (webhook.clone(), config.clone());
                std::thread::spawn(move || webhook.serve(stream, config));
            }
        });
        Ok(port)
    }

    fn serve(&self, stream: TcpStream, config: Arc<ServerConfig>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(StreamOwned::new(
            ServerConnection::new(config).map_err(io::Error::other)?,
            stream,
        ));
        loop {
            let mut length = None;
            for line in stream.by_ref().take(64 << 10).lines() {
                match line?.to_lowercase() {
                    line if line.is_empty() => break,
                    line => {
                        length = length.or(line
                            .strip_prefix("content-length:")
                            .and_then(|number| number.trim().parse().ok()))
                    }
                }
            }
            let mut body = vec![
                0;
                length
                    .filter(|length| *length <= MAX_REVIEW_BYTES)
                    .ok_or(io::ErrorKind::InvalidData)?
            ];
            stream.read_exact(&mut body)?;
            let mut review: Value = serde_json::from_slice(&body)?;
            let request = review.remove("request").unwrap_or_default();
            self.last_seen
                .lock()
                .into_iter()
                .for_each(|mut seen| *seen = request.field("object").clone());
            review.set(
                "response",
                object! { "uid" => request.field("uid").clone(), "allowed" => true },
            );
            let body = review.to_string();
            stream.get_mut().write_all(
                format!(
                    "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                )
                .as_bytes(),
            )?;
        }
    }
}
