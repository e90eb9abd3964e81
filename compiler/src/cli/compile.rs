//! `admitc compile` and `admitc check`.

use std::collections::BTreeMap;

use super::arguments::{Check, Compile, Findings, Settings};
use super::load::{Loaded, load};
use super::out_folder::FolderUpdate;
use super::{Status, Stop, reports, snapshots, static_output, terminal};
use crate::diagnostic::Diagnostic;
use crate::emit::{self, Emitted, Format};
use crate::project::{Build, Depth, Inputs, Project, analyze};

pub(super) fn check(arguments: &Check, settings: &Settings) -> Result<Status, Stop> {
    let loaded = load(&arguments.paths, Inputs::RulesAndYaml, settings)?;
    let build = verify(&loaded)?;
    reports::findings(&loaded, &build, arguments.output)
}

pub(super) fn compile(arguments: &Compile, settings: &Settings) -> Result<Status, Stop> {
    if settings.format.is_some() && arguments.out.is_none() {
        return Err("`--format` says what to put in a folder; name one with `--out <DIR>`".into());
    }
    let loaded = load(&arguments.paths, Inputs::Rules, settings)?;
    let templates = loaded.config.templates()?;
    let mut build = verify(&loaded)?;
    let mut warnings = loaded.project.left_out_policies(&build.compiled);
    let argocd_list = arguments
        .argocd
        .then(|| argocd_list(&loaded.project, &mut warnings));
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
    let mut source_names = Vec::new();
    for compiled in &build.compiled {
        source_names.push(loaded.source_name(compiled.unit)?);
    }
    let policies: Vec<Emitted<'_>> = build
        .compiled
        .iter()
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
            static_output::check_folders(&update, &loaded.project.catalog)?;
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

fn argocd_list(project: &Project, warnings: &mut Vec<Diagnostic>) -> String {
    let mut policies = Vec::new();
    for (index, unit, file) in project.inputs() {
        for policy in unit.module.policies() {
            // The build has reported what there is to find.
            policies.extend(analyze(project.scope(index, file), policy, &mut Vec::new()));
        }
    }
    emit::ignore_differences(policies.iter().map(|policy| &**policy), warnings)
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

fn verify(loaded: &Loaded) -> Result<Build, Stop> {
    let mut build = loaded.project.build(Depth::Verify);
    snapshots::compare(loaded, &mut build.tests)?;
    Ok(build)
}
