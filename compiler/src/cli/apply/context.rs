//! What `apply` knows before the first object: the policies, the cluster's contents and who asks.

use std::collections::HashMap;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use super::answers::{Answer, Judged};
use super::policies::{PolicyInput, Source};
use crate::admission::{
    BuiltinPlugins, Cluster, Context, Outcome, Policies, Request, RequestOptions, User, is_review,
};
use crate::cli::arguments::{Apply, Settings};
use crate::cli::files::Input;
use crate::cli::load::load;
use crate::cli::{Stop, terminal};
use crate::kubernetes::{Catalog, GateSettings, Release};
use crate::object::{Chunks, EncodedValues, ReadError, Secrets, Str, Value};
use crate::project::{Inputs, OBJECT_EXTENSIONS};
use crate::server::Server;
use crate::verify::Inquiry;

/// Group, kind, namespace and name.
type ObjectKey = [Str; 4];

pub(super) struct ApplyContext {
    catalog: Catalog,
    policies: Policies,
    /// The policies as objects, for a real server.
    objects: Vec<Value>,
    source: Source,
    /// The policies of `--against`.
    earlier: Option<(Policies, Source)>,
    context: Context,
    /// Empty unless a policy can read them, since a cluster's Secrets may be many.
    secret_params: Arc<EncodedValues>,
    stored: HashMap<ObjectKey, Value>,
    options: RequestOptions,
    builtin_plugins: BuiltinPlugins,
    gates: GateSettings,
    later: Vec<LaterRelease>,
    pub(super) denies_warnings: bool,
}

/// The same cluster on a later release of the fleet.
struct LaterRelease {
    catalog: Catalog,
    policies: Policies,
    /// The policies of `--against`.
    earlier: Option<Policies>,
    context: Context,
}

impl ApplyContext {
    pub(super) fn load(arguments: &Apply, settings: &Settings) -> Result<Self, Stop> {
        let (crds, cluster_objects) = read_context(&arguments.context)?;
        let loaded = load(&arguments.policy, Inputs::RulesAndYaml, settings)?;
        let mut current = PolicyInput::build(loaded, &crds)?;
        if !current.has_any {
            return Err("`--policy` names no policy".into());
        }
        for name in current.policies.unbound() {
            terminal::warn(&format!(
                "policy `{name}` has no binding among these files, so it does nothing"
            ));
        }
        let mut earlier = None;
        if !arguments.against.is_empty() {
            // They are in force as they are, and may lack what `--set` and `--level` name.
            let settings = Settings {
                set: Vec::new(),
                level: Vec::new(),
                ..settings.clone()
            };
            let mut loaded = load(&arguments.against, Inputs::RulesAndYaml, &settings)?;
            loaded.config.deny_warnings = false;
            let input = PolicyInput::build(loaded, &crds)?;
            current.catalog.extend(&input.catalog);
            earlier = Some(input);
        }
        let options = request_options(arguments);
        let mut later = Vec::new();
        for (release, policies) in current.later {
            let mut catalog = current.catalog.clone();
            catalog.release = release;
            later.push(LaterRelease {
                context: create_context(cluster_objects.clone(), &catalog, arguments)?,
                catalog,
                policies,
                earlier: earlier
                    .as_mut()
                    .map(|input| input.take_for(release))
                    .transpose()?,
            });
        }
        let earlier = earlier.map(|input| (input.policies, input.source));
        if !later.is_empty() && earlier.is_none() {
            terminal::tell(&format!(
                "the results are those of Kubernetes {}, with a warning where a later release \
                 admits or changes an object otherwise\n",
                current.catalog.release
            ));
        }
        let context = create_context(cluster_objects, &current.catalog, arguments)?;
        let reads_secrets = current.policies.take_secrets_as_params()
            || earlier
                .as_ref()
                .is_some_and(|(policies, _)| policies.take_secrets_as_params());
        let secret_params = if reads_secrets {
            context.secret_values()
        } else {
            Arc::default()
        };
        Ok(Self {
            context,
            secret_params,
            stored: read_stored(&arguments.old, &current.catalog, &options)?,
            catalog: current.catalog,
            policies: current.policies,
            objects: current.objects,
            source: current.source,
            earlier,
            options,
            builtin_plugins: if arguments.no_builtin_plugins {
                BuiltinPlugins::Off
            } else {
                BuiltinPlugins::On
            },
            gates: current.gates,
            later,
            denies_warnings: current.denies_warnings,
        })
    }

    pub(super) fn cluster(&self) -> Cluster<'_> {
        Cluster {
            catalog: &self.catalog,
            policies: &self.policies,
            context: &self.context,
            builtin_plugins: self.builtin_plugins,
        }
    }

    pub(super) fn inquiry<'a>(&'a self, request: &'a Request) -> Inquiry<'a> {
        self.source.inquiry(self.cluster(), request)
    }

    /// Under the policies of `--against`.
    pub(super) fn earlier_answer(&self, request: &Request) -> Option<Judged> {
        let (policies, source) = self.earlier.as_ref()?;
        let cluster = Cluster {
            policies,
            ..self.cluster()
        };
        Some(Judged::once(source.inquiry(cluster, request)))
    }

    pub(super) fn later_clusters(&self) -> impl Iterator<Item = Cluster<'_>> {
        self.later.iter().map(|later| Cluster {
            catalog: &later.catalog,
            policies: &later.policies,
            context: &later.context,
            builtin_plugins: self.builtin_plugins,
        })
    }

    pub(super) fn later_answers(&self, request: &Request) -> Vec<Answer> {
        let mut answers = Vec::new();
        for (cluster, later) in self.later_clusters().zip(&self.later) {
            let earlier = later.earlier.as_ref().zip(self.earlier.as_ref());
            let earlier = earlier.map(|(policies, (_, source))| {
                let cluster = Cluster {
                    policies,
                    ..cluster
                };
                Judged::once(source.inquiry(cluster, request))
            });
            answers.push(Answer {
                release: later.catalog.release,
                outcome: Judged::once(self.source.inquiry(cluster, request)),
                earlier,
            });
        }
        answers
    }

    /// What must not show in text about the request.
    pub(super) fn secrets<'a>(
        &self,
        request: &'a Request,
        outcomes: impl IntoIterator<Item = &'a Outcome>,
    ) -> Secrets {
        let results = outcomes.into_iter().map(|outcome| &outcome.object);
        let objects = [&request.object, &request.old].into_iter().chain(results);
        Secrets::new(objects, self.secret_params.clone())
    }

    pub(super) fn request(&self, object: Value) -> Result<Request, String> {
        if is_review(&object) {
            return Request::of_review(&self.catalog, &object, &self.options);
        }
        let mut request = Request::new(&self.catalog, object, &self.options)?;
        if self.stored.is_empty() || request.name.is_empty() {
            return Ok(request);
        }
        if let Some(old) = self.stored.get(&key(&request)) {
            if old.field("apiVersion") != request.object.field("apiVersion") {
                let stored = old.field("apiVersion").text();
                let sent = &request.resource.api_version;
                return Err(format!(
                    "the stored object is {stored} and this one {sent}, \
                     and only a server can convert it; fetch it in {sent}"
                ));
            }
            request.old = old.clone();
        }
        Ok(request)
    }

    pub(super) fn start_server(&self) -> Result<Server, String> {
        let mut server = Server::start_with_gates(
            self.catalog.release,
            self.builtin_plugins,
            &self.gates,
            &self.objects,
        )?;
        server.define(&self.catalog)?;
        server.install(&self.objects)?;
        Ok(server)
    }
}

fn request_options(arguments: &Apply) -> RequestOptions {
    let mut user = User::new(&arguments.user, &arguments.groups);
    for (key, value) in &arguments.extra {
        user.extra.entry(key).push(value.as_str().into());
    }
    let now = || Timestamp::now().into();
    RequestOptions {
        time: Some(arguments.now.clone().unwrap_or_else(now)),
        sent_options: Value::Null,
        namespace: arguments.namespace.as_deref().map(Str::from),
        user,
        operation: arguments.operation,
        subresource: arguments.subresource.as_deref().map(Str::from),
        dry_run: arguments.dry_run,
        explain: arguments.explain,
    }
}

/// The CRDs, and the other objects. Those wait, because an object may come before its CRD and a
/// pipe can be read only once.
fn read_context(paths: &[PathBuf]) -> Result<(Catalog, Vec<Value>), Stop> {
    let mut crds = Catalog::new(Release::default());
    let mut others = Vec::new();
    for_each_object(paths, |object| {
        if Catalog::is_crd(&object) {
            return crds.add_crd(&object);
        }
        // What is no object at all is refused here, where its line is known.
        Request::new(&crds, object.clone(), &RequestOptions::default())?;
        others.push(object);
        Ok(())
    })?;
    Ok((crds, others))
}

fn create_context(
    objects: Vec<Value>,
    catalog: &Catalog,
    arguments: &Apply,
) -> Result<Context, String> {
    let mut context = Context::default();
    for object in objects {
        let kind = object.field("kind").text();
        let label = format!("{kind} `{}`", object.at("metadata.name").text());
        context
            .add(catalog, object, arguments.namespace.as_deref())
            .map_err(|reason| format!("{label} in --context: {reason}"))?;
    }
    Ok(context)
}

fn read_stored(
    paths: &[PathBuf],
    catalog: &Catalog,
    options: &RequestOptions,
) -> Result<HashMap<ObjectKey, Value>, Stop> {
    let as_resource = RequestOptions {
        namespace: options.namespace.clone(),
        ..RequestOptions::default()
    };
    let mut stored = HashMap::new();
    for_each_object(paths, |object| {
        // A kind such as `Scale` exists only at a subresource.
        let request = Request::new(catalog, object.clone(), &as_resource)
            .or_else(|_| Request::new(catalog, object, options))?;
        stored.insert(key(&request), request.object);
        Ok(())
    })?;
    Ok(stored)
}

fn key(request: &Request) -> ObjectKey {
    let resource = &request.resource;
    [
        &resource.group,
        &resource.kind,
        &request.namespace,
        &request.name,
    ]
    .map(Str::clone)
}

/// Stops at the first object that cannot be read, or that `visit` refuses.
fn for_each_object(
    paths: &[PathBuf],
    mut visit: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), Stop> {
    for input in Input::find_all(paths, OBJECT_EXTENSIONS)? {
        if let Input::Stdin = input {
            return Err("--context and --old take files; `-` is for the objects to admit".into());
        }
        visit_chunks(&input.name(), Chunks::new(input.open()?), &mut visit)
            .map_err(|error| format!("{}:{}: {}", input.name(), error.line, error.message))?;
    }
    Ok(())
}

fn visit_chunks(
    name: &str,
    chunks: Chunks<impl Read>,
    visit: &mut impl FnMut(Value) -> Result<(), String>,
) -> Result<(), ReadError> {
    for chunk in chunks {
        let chunk = chunk?;
        for document in chunk.documents() {
            let document = document?;
            if let Some(warning) = chunk.blank_warning(name, &document) {
                terminal::warn(&warning);
            }
            visit(document.value.clone()).map_err(|message| ReadError {
                line: chunk.line_of(&document),
                message,
            })?;
        }
    }
    Ok(())
}
