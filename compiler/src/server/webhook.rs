//! A mutating webhook on loopback that changes nothing. It shows an object as the policies left it,
//! valid or not.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Client, wait};
use crate::object::{Value, object};

const NAME: &str = "admitc-observer";
const MAX_HEADER_BYTES: u64 = 64 << 10;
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
        let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
        client.post(path, &configuration(port, &identity.cert.pem()))?;
        if !wait(30, || webhook.is_called_by(client)) {
            return Err("the server does not call back on loopback".to_owned());
        }
        Ok(webhook)
    }

    fn is_called_by(&self, client: &Client) -> bool {
        let probe = object! { "metadata" => object! { "name" => NAME } };
        let path = "/api/v1/namespaces/default/configmaps?dryRun=All";
        client.post(path, &probe).is_ok() && !self.take().is_null()
    }

    /// The object of the latest dry run, or null if that did not get so far.
    pub(super) fn take(&self) -> Value {
        std::mem::take(&mut self.last_seen())
    }

    /// The value is only ever replaced whole, so it is sound even after a panic.
    fn last_seen(&self) -> MutexGuard<'_, Value> {
        self.last_seen
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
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
        let port = listener.local_addr()?.port();
        let webhook = self.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let webhook = webhook.clone();
                let config = config.clone();
                std::thread::spawn(move || webhook.serve(stream, config));
            }
        });
        Ok(port)
    }

    /// Answers reviews until the server closes the connection.
    fn serve(&self, stream: TcpStream, config: Arc<ServerConfig>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let connection = ServerConnection::new(config).map_err(io::Error::other)?;
        let mut stream = BufReader::new(StreamOwned::new(connection, stream));
        loop {
            let mut review: Value = serde_json::from_slice(&read_body(&mut stream)?)?;
            let request = review.remove("request").ok_or(io::ErrorKind::InvalidData)?;
            *self.last_seen() = request.field("object").clone();
            review.set("response.uid", request.field("uid").clone());
            review.set("response.allowed", true);
            let body = review.to_string();
            let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json";
            let response = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            stream.get_mut().write_all(response.as_bytes())?;
        }
    }
}

/// The body of the next HTTP request.
fn read_body(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut length = None;
    for line in stream.by_ref().take(MAX_HEADER_BYTES).lines() {
        let line = line?.to_lowercase();
        if line.is_empty() {
            break;
        }
        if let Some(number) = line.strip_prefix("content-length:") {
            length = length.or(number.trim().parse().ok());
        }
    }
    let Some(length @ ..=MAX_REVIEW_BYTES) = length else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    Ok(body)
}

fn configuration(port: u16, certificate: &str) -> Value {
    let rule = object! {
        "apiGroups" => Value::from_iter(["*"]),
        "apiVersions" => Value::from_iter(["*"]),
        "resources" => Value::from_iter(["*/*"]),
        "operations" => Value::from_iter(["CREATE", "UPDATE"]),
    };
    let condition = object! { "name" => "dry-run", "expression" => "request.dryRun" };
    let hook = object! {
        "name" => "observer.example.com",
        "admissionReviewVersions" => Value::from_iter(["v1"]),
        "sideEffects" => "None",
        "matchPolicy" => "Exact",
        // So that it also sees what the second pass does.
        "reinvocationPolicy" => "IfNeeded",
        "matchConditions" => vec![condition],
        "rules" => vec![rule],
        "clientConfig" => object! {
            "url" => format!("https://127.0.0.1:{port}/"),
            "caBundle" => STANDARD.encode(certificate),
        },
    };
    object! { "metadata" => object! { "name" => NAME }, "webhooks" => vec![hook] }
}
