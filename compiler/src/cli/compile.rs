//! `admitc compile` and `admitc check`.

use std::collections::BTreeMap;

use super::arguments::{Check, Compile, Findings, Settings};
use super::files::Disk;
use super::load::{Loaded, load};
use super::out_folder::FolderUpdate;
use super::{Status, Stop, reports, snapshots, static_output, terminal};
use crate::diagnostic::{Code, Diagnostic};
use crate::emit::{self, Emitted, Format};
use crate::project::{Build, Depth, Inputs, Project, listed};

pub(super) fn check(arguments: &Check, settings: &Settings) -> Result<Status, Stop> {
    let mut loaded = load(&arguments.paths, Inputs::RulesAndYaml, settings)?;
    let build = verify(&mut loaded)?;
    reports::findings(&loaded, &build, arguments.output)
}

pub(super) fn compile(arguments: &Compile, settings: &Settings) -> Result<Status, Stop> {
    let mut loaded = load(&arguments.paths, Inputs::Rules, settings)?;
    if arguments.out.is_none() {
        if settings.format.is_some_and(|format| format != Format::Yaml) {
            return Err(
                "`--format` says what to put in a folder; name one with `--out <DIR>`".into(),
            );
        }
        // The API refuses their names, and neither folder takes both kinds of policy.
        if loaded.config.format == Format::Static && !arguments.argocd {
            return Err(
                "static manifests go into two folders; name their parent with \
                        `--out <DIR>`, or give `--format yaml`"
                    .into(),
            );
        }
    }
    let templates = loaded.config.templates()?;
    let mut build = verify(&mut loaded)?;
    // A commit that could be built once can be built on any later day.
    let diagnostics = &mut build.diagnostics;
    diagnostics.retain(|found| found.code != Code::ExceptionExpired);
    let mut warnings = loaded.project.left_out_policies(&build.compiled);
    warnings.extend(loaded.project.left_out_exceptions(&Disk));
    let argocd_list = arguments.argocd.then(|| argocd_list(&build, &mut warnings));
    warnings.retain(|warning| !loaded.project.is_allowed(warning));
    build.diagnostics.extend(warnings);
    let status = reports::findings(&loaded, &build, Findings::Text)?;
    if status != Status::Fine {
        return Ok(status);
    }
    // Empty output would make a GitOps tool delete every policy.
    if build.compiled.is_empty() {
        return Err("these files have no `policy` to compile".into());
    }
    // A chart picks the API version when it is installed.
    if !arguments.argocd && (arguments.out.is_none() || loaded.config.format != Format::Helm) {
        warn_of_opt_in_api(&loaded.project, &build);
    }
    let shipped = build.compiled.iter().filter(|it| !it.objects.is_empty());
    let source_names = shipped
        .clone()
        .map(|it| loaded.project.source_name(it.span.file));
    let source_names: Vec<String> = source_names.collect();
    if source_names.is_empty() {
        terminal::warn("every policy is `off`, so the output holds none");
    }
    let policies: Vec<Emitted<'_>> = shipped
        .zip(&source_names)
        .map(|(compiled, source)| Emitted {
            name: &compiled.name,
            source,
            objects: &compiled.objects,
        })
        .collect();

    if let Some(folder) = &arguments.out {
        let files = emit::files(&policies, loaded.config.format, &templates)?;
        warn_of_unlisted_references(&files);
        let update = FolderUpdate::new(folder, files)?;
        let mut configuration = String::new();
        if loaded.config.format == Format::Static {
            static_output::check_folders(&update, &loaded)?;
            let on_node = arguments.static_dir.as_ref();
            configuration = static_output::configuration(
                folder,
                on_node.or(loaded.config.static_dir.as_ref()),
            )?;
        } else if arguments.static_dir.is_some() {
            return Err("`--static-dir` needs `--format static`".into());
        }
        if arguments.check {
            return update.show();
        }
        let status = update.carry_out()?;
        terminal::print(&configuration)?;
        return Ok(status);
    }
    let text = match argocd_list {
        Some(list) => list,
        None => emit::stream(&policies, &templates)?,
    };
    terminal::print(&text)?;
    Ok(Status::Fine)
}

fn argocd_list(build: &Build, warnings: &mut Vec<Diagnostic>) -> String {
    let mut writing: Vec<_> = build.compiled.iter().filter(|it| it.writes()).collect();
    writing.sort_by_key(|compiled| (compiled.unit, compiled.span));
    emit::ignore_differences(writing.iter().map(|it| &it.source.policy), warnings)
}

/// The later releases of a fleet have a newer API version, and serve the oldest's only if told to.
fn warn_of_opt_in_api(project: &Project, build: &Build) {
    let api = build.release.mutating_policy_api();
    let mut newer = project.later_releases.clone();
    newer.retain(|release| release.mutating_policy_api() != api);
    let mut objects = build.compiled.iter().flat_map(|compiled| &compiled.objects);
    if !newer.is_empty() && objects.any(|object| object.field("apiVersion").text() == api) {
        terminal::warn(&format!(
            "the mutating policies are for Kubernetes {}, so keep `--runtime-config={api}=true` \
             on the servers of {}",
            build.release,
            listed(&newer)
        ));
    }
}

fn warn_of_unlisted_references(files: &BTreeMap<String, String>) {
    let kustomization = files.get(emit::KUSTOMIZATION);
    if kustomization.is_some_and(|text| !emit::lists_name_references(text)) {
        terminal::warn(&format!(
            "list `{}` under `configurations` in your template of {}, \
             or a namePrefix or nameSuffix will switch the mutating policies off",
            emit::NAME_REFERENCES,
            emit::KUSTOMIZATION
        ));
    }
}

fn verify(loaded: &mut Loaded) -> Result<Build, Stop> {
    let mut builds = loaded.project.build_each(Depth::Verify);
    snapshots::compare(loaded, &mut builds)?;
    Ok(builds.merged(&loaded.project))
}
