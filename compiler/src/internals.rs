//! What the benchmark and the fuzz targets need from inside. Nothing here is stable.

use crate::admission::BuiltinPlugins;
use crate::cel::{self, Environment, Evaluation, Global, Inputs, MapOrder, Place, Val};
use crate::diagnostic::{Code, FileId};
use crate::format::format;
use crate::kubernetes::{Catalog, Release};
use crate::object::{Chunks, Value, object, read_documents, readers_agree, to_yaml};
use crate::project::{Depth, Project};
use crate::server;

/// Parses, formats, checks and emits. Fails on an internal error, or if formatting does not settle.
pub fn rules(text: &str) -> Result<(), String> {
    let catalog = Catalog::new(Release::default());
    let build = Project::of_text("fuzz.admit", text, &catalog).build(Depth::Emit);
    let mut diagnostics = build.diagnostics.into_iter();
    if let Some(fault) = diagnostics.find(|found| found.code == Code::Internal) {
        return Err(fault.message);
    }
    // Most random text has a syntax error, and is rightly left as it is.
    let Ok(once) = format(FileId::default(), text) else {
        return Ok(());
    };
    match format(FileId::default(), &once) {
        Ok(twice) if twice == once => Ok(()),
        _ => Err(format!("formatting does not settle:\n{once}")),
    }
}

/// Reads objects. Fails if one does not survive being written and read again, or the two YAML
/// readers disagree.
pub fn objects(bytes: &[u8]) -> Result<(), String> {
    // Input that is refused is no fault, so errors are passed over.
    for chunk in Chunks::new(bytes).flatten() {
        readers_agree(&chunk.text)?;
        for document in chunk.documents().flatten() {
            if document.value.as_map().is_some() {
                chunk.line_of(&document);
                reads_back(&document.value)?;
            }
        }
    }
    Ok(())
}

fn reads_back(value: &Value) -> Result<(), String> {
    let written = to_yaml(value);
    match read_documents(&written).pop() {
        Some(Ok(again)) if again.value == *value => Ok(()),
        _ => Err(format!("this does not read back:\n{written}")),
    }
}

/// The value of every global name.
struct Sample(Value);

impl Inputs for Sample {
    fn global(&self, _: Global) -> Val {
        (&self.0).into()
    }
}

/// Checks and evaluates an expression, and turns its result into a patch value.
pub fn expression(text: &str) {
    let environment = Environment {
        release: Release::NEWEST,
        place: Place::Mutation,
        has_params: true,
        variables: None,
    };
    let sample = Sample(object! {
        "i" => 2,
        "s" => "a,b",
        "d" => Value::Float(1.5),
        "n" => Value::Null,
        "ints" => Value::from_iter([1, 2, 3]),
        "map" => object! { "a" => object! { "a" => 1 } }
    });
    // Any step may refuse the expression. Only a panic or a hang is a fault.
    if let Ok(program) = cel::compile(text, &environment)
        && let Ok(value) = Evaluation::new(&sample, &[], MapOrder::Ascending).run(&program)
    {
        drop(cel::json_value(&value, Release::NEWEST));
    }
}

fn from_json(json: &str) -> Result<Value, String> {
    Value::from_json(json).map_err(|error| error.to_string())
}

pub fn yaml_of(json: &str) -> Result<String, String> {
    Ok(to_yaml(&from_json(json)?))
}

/// A throw-away kube-apiserver, with the built-in plugins off.
pub struct Server(server::Server);

impl Server {
    pub fn start() -> Result<Self, String> {
        let server = server::Server::start(BuiltinPlugins::Off, [])?;
        // The observer would add a round trip to each request.
        let observer =
            "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/admitc-observer";
        server
            .client
            .send("DELETE", observer, &Value::Null, None)
            .body
            .map(|_| Self(server))
    }

    pub fn install(&mut self, yaml: &str) -> Result<(), String> {
        let mut objects = Vec::new();
        for document in read_documents(yaml) {
            objects.push(document.map_err(|error| error.message)?.value);
        }
        self.0.install(&objects)
    }

    /// Sends the Pods as dry runs over so many kept-alive connections, and counts those that are
    /// admitted.
    pub fn admit(&self, pods: &[String], connections: usize) -> Result<usize, String> {
        let client = &self.0.client;
        std::thread::scope(|scope| {
            let senders: Vec<_> = pods
                .chunks(pods.len().div_ceil(connections))
                .map(|share| scope.spawn(move || count_admitted(client, share)))
                .collect();
            let mut admitted = 0;
            for sender in senders {
                admitted += sender.join().map_err(|_| "a sender panicked")??;
            }
            Ok(admitted)
        })
    }
}

fn count_admitted(client: &server::Client, pods: &[String]) -> Result<usize, String> {
    let mut admitted = 0;
    for pod in pods {
        let answer = client.post(
            "/api/v1/namespaces/default/pods?dryRun=All",
            &from_json(pod)?,
        );
        admitted += usize::from(answer.is_ok());
    }
    Ok(admitted)
}
