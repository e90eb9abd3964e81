//! What the benchmark and the fuzz targets need from inside. Nothing here is stable.

use crate::cel::{self, Environment, Evaluation, Global, Inputs, MapOrder, Place, Val};
use crate::kubernetes::{Catalog, Release};
use crate::object::{Chunks, Value, read_documents, to_yaml};
use crate::project::{Depth, Project};

/// Parses, formats, checks and emits. Fails if emitted CEL is not valid, or formatting does not settle.
pub fn rules(text: &str) -> Result<(), String> {
    let build =
        Project::of_text("fuzz.admit", text, &Catalog::new(Release::default())).build(Depth::Emit);
    if let Some(fault) = build
        .diagnostics
        .iter()
        .find(|found| found.code == crate::diagnostic::Code::Internal)
    {
        return Err(fault.message.clone());
    }
    let format = |text: &str| crate::format::format(Default::default(), text).ok();
    format(text)
        .filter(|once| format(once).as_ref() != Some(once))
        .map_or(Ok(()), |once| {
            Err(format!("formatting does not settle:\n{once}"))
        })
}

/// Reads objects. Fails if one does not survive being written and read again, or the two YAML readers disagree.
pub fn objects(bytes: &[u8]) -> Result<(), String> {
    for chunk in Chunks::new(bytes).flatten() {
        crate::object::readers_agree(&chunk.text)?;
        for document in chunk
            .documents()
            .flatten()
            .filter(|document| document.value.as_map().is_some())
        {
            chunk.line_of(&document);
            let written = to_yaml(&document.value);
            if read_documents(&written)
                .pop()
                .and_then(Result::ok)
                .is_none_or(|again| again.value != document.value)
            {
                return Err(format!("this does not read back:\n{written}"));
            }
        }
    }
    Ok(())
}

struct Sample(Value);

impl Inputs for Sample {
    fn global(&self, _: Global) -> Val {
        (&self.0).into()
    }
}

/// Checks and evaluates an expression, and turns its result into a patch value.
pub fn expression(text: &str) {
    let environment = Environment {
        version: Release::NEWEST,
        place: Place::Mutation,
        has_params: true,
        variables: None,
    };
    let sample = Sample(
        Value::from_json(
            r#"{"i":2,"s":"a,b","d":1.5,"n":null,"ints":[1,2,3],"map":{"a":{"a":1}}}"#,
        )
        .unwrap_or_default(),
    );
    if let Some(value) = cel::compile(text, &environment).ok().and_then(|program| {
        Evaluation::new(&sample, &[], MapOrder::Ascending)
            .run(&program)
            .ok()
    }) {
        drop(cel::json_value(&value, true));
    }
}

pub fn yaml_of(json: &str) -> String {
    to_yaml(&Value::from_json(json).unwrap_or_default())
}

/// A throw-away kube-apiserver, with the built-in plugins off.
pub struct Server(crate::server::Server);

impl Server {
    pub fn start() -> Result<Self, String> {
        let server = crate::server::Server::start(false, [])?;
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
        self.0.install(
            &read_documents(yaml)
                .into_iter()
                .flatten()
                .map(|document| document.value)
                .collect::<Vec<_>>(),
        )
    }

    /// Sends the Pods as dry runs over so many kept-alive connections, and counts those that are admitted.
    pub fn admit(&self, pods: &[String], connections: usize) -> usize {
        let client = &self.0.client;
        let is_admitted = |pod: &&String| {
            client
                .post(
                    "/api/v1/namespaces/default/pods?dryRun=All",
                    &Value::from_json(pod).unwrap_or_default(),
                )
                .is_ok()
        };
        std::thread::scope(|scope| {
            let senders: Vec<_> = pods
                .chunks(pods.len().div_ceil(connections))
                .map(|share| scope.spawn(move || share.iter().filter(is_admitted).count()))
                .collect();
            senders
                .into_iter()
                .filter_map(|sender| sender.join().ok())
                .sum()
        })
    }
}
