//! What `apply` knows before the first object: the policies, the cluster's contents and who asks.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::admission::{Cluster, Context, Policies, Request, RequestOptions, User};
use crate::cli::arguments::{Apply, Findings, Settings};
use crate::cli::load::{Inputs, load};
use crate::cli::{Status, Stop, files, reports, terminal};
use crate::kubernetes::Catalog;
use crate::object::{Chunks, Str, Value};
use crate::project::Depth;
use crate::server::Server;

pub(super) struct ApplyContext {
    catalog: Catalog,
    policies: Policies,
    objects: Vec<Value>,
    earlier: Option<Policies>,
    context: Context,
    /// By group, kind, namespace and name.
    stored: HashMap<[Str; 4], Value>,
    options: RequestOptions,
    builtin_plugins: bool,
    pub(super) denies_warnings: bool,
}

/// Calls `visit` with each object in the files, and stops at the first that is refused.
fn each_object(
    paths: &[PathBuf],
    mut visit: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), String> {
    for path in files::find_all(paths, files::OBJECTS)? {
        let at =
            |line: usize, message: String| format!("{}:{line}: {message}", files::shown(&path));
        for chunk in Chunks::new(
            std::fs::File::open(&path).map_err(|error| files::cannot("read", &path, &error))?,
        ) {
            let chunk = chunk.map_err(|error| at(error.line, error.message))?;
            for document in chunk.documents() {
                let document = document.map_err(|error| at(error.line, error.message))?;
                visit(document.value.clone())
                    .map_err(|reason| at(chunk.line_of(&document), reason))?;
            }
        }
    }
    Ok(())
}

fn key(request: &Request) -> [Str; 4] {
    [
        &request.resource.group,
        &request.resource.kind,
        &request.namespace,
        &request.name,
    ]
    .map(Str::clone)
}

/// The policies, as loaded and as objects, their CRDs, and whether warnings are denied.
fn policies(
    paths: &[PathBuf],
    crds: &Catalog,
    settings: &Settings,
) -> Result<(Policies, Vec<Value>, Catalog, bool), Stop> {
    let mut loaded = load(paths, Inputs::RulesAndYaml, settings)?;
    loaded
        .project
        .files
        .iter_mut()
        .map(|file| &mut file.catalog)
        .chain([&mut loaded.project.catalog])
        .for_each(|catalog| catalog.extend(crds));
    let build = loaded.project.build(Depth::Emit);
    match reports::findings(&loaded, &build, Findings::Text)? {
        Status::Fine => Ok((
            build.policies(),
            build.objects(&loaded.project),
            loaded.project.whole_catalog(),
            loaded.config.deny_warnings,
        )),
        status => Err(Stop::Reported(status)),
    }
}

impl ApplyContext {
    pub(super) fn load(arguments: &Apply, settings: &Settings) -> Result<Self, Stop> {
        // A pipe can be read only once, and an object may come before its CRD.
        let (mut crds, mut held) = (Catalog::new(Default::default()), Vec::new());
        each_object(&arguments.context, |object| {
            if Catalog::is_crd(&object) {
                return crds.add_crd(&object);
            }
            Request::new(&crds, object.clone(), &RequestOptions::default())
                .map(|_| held.push(object))
        })?;
        let (policies, objects, mut catalog, denies_warnings) =
            self::policies(&arguments.policy, &crds, settings)?;
        if policies.is_empty() {
            return Err("`--policy` names no policy".to_owned().into());
        }
        policies.unbound().for_each(|name| {
            terminal::warn(&format!(
                "policy `{name}` has no binding among these files, so it does nothing"
            ))
        });
        let earlier = (!arguments.against.is_empty())
            .then(|| {
                self::policies(
                    &arguments.against,
                    &crds,
                    &Settings {
                        deny_warnings: false,
                        set: Vec::new(),
                        ..settings.clone()
                    },
                )
            })
            .transpose()?;
        earlier
            .iter()
            .for_each(|(_, _, theirs, _)| catalog.extend(theirs));
        let mut context = Context::default();
        for object in held {
            let name = format!(
                "{} `{}`",
                object.field("kind").text(),
                object.at("metadata.name").text()
            );
            context
                .add(&catalog, object, arguments.namespace.as_deref())
                .map_err(|reason| format!("{name} in --context: {reason}"))?;
        }
        let options = RequestOptions {
            namespace: arguments.namespace.as_deref().map(Str::from),
            user: User::new(&arguments.user, &arguments.groups),
            operation: arguments.operation,
            subresource: arguments.subresource.as_deref().map(Str::from),
            dry_run: arguments.dry_run,
            explain: arguments.explain,
        };
        let (mut stored, plain) = (
            HashMap::new(),
            RequestOptions {
                namespace: options.namespace.clone(),
                ..RequestOptions::default()
            },
        );
        each_object(&arguments.old, |object| {
            let request = Request::new(&catalog, object.clone(), &plain)
                .or_else(|_| Request::new(&catalog, object, &options))?;
            stored.insert(key(&request), request.object);
            Ok(())
        })?;
        let (earlier, builtin_plugins) = (
            earlier.map(|(policies, ..)| policies),
            !arguments.no_builtin_plugins,
        );
        Ok(Self {
            catalog,
            policies,
            objects,
            earlier,
            context,
            stored,
            options,
            builtin_plugins,
            denies_warnings,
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

    pub(super) fn earlier_cluster(&self) -> Option<Cluster<'_>> {
        self.earlier.as_ref().map(|policies| Cluster {
            policies,
            ..self.cluster()
        })
    }

    pub(super) fn request(&self, object: Value) -> Result<Request, String> {
        let mut request = Request::new(&self.catalog, object, &self.options)?;
        if let Some(old) = (!self.stored.is_empty() && !request.name.is_empty())
            .then(|| self.stored.get(&key(&request)))
            .flatten()
        {
            if old.field("apiVersion") != request.object.field("apiVersion") {
                let (stored, sent) = (
                    old.field("apiVersion").text(),
                    &request.resource.api_version,
                );
                return Err(format!(
                    "the stored object is {stored} and this one {sent}, and only a server can convert it; fetch it in {sent}"
                ));
            }
            request.old = old.clone();
        }
        Ok(request)
    }

    pub(super) fn start_server(&self) -> Result<Server, String> {
        let mut server = Server::start(self.builtin_plugins, &self.objects)?;
        server.define(&self.catalog)?;
        server.install(&self.objects)?;
        Ok(server)
    }
}
