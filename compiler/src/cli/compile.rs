//! `admitc compile` and `admitc check`.

use super::arguments::{Check, Compile, Findings, Settings};
use super::load::{Loaded, load};
use super::out_folder::FolderUpdate;
use super::{Status, Stop, reports, snapshots, terminal};
use crate::emit::{self, Emitted};
use crate::project::{Build, Depth, Inputs};

pub(super) fn check(arguments: &Check, settings: &Settings) -> Result<Status, Stop> {
    let loaded = load(&arguments.paths, Inputs::RulesAndYaml, settings)?;
    let build = verify(&loaded)?;
    reports::findings(&loaded, &build, arguments.output)
}

pub(super) fn compile(arguments: &Compile, settings: &Settings) -> Result<Status, Stop> {
    let loaded = load(&arguments.paths, Inputs::Rules, settings)?;
    let templates = loaded.config.templates()?;
    let build = verify(&loaded)?;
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
        let files = emit::files(&policies, arguments.format, &templates)?;
        let update = FolderUpdate::new(folder, files)?;
        return if arguments.check {
            update.show()
        } else {
            update.carry_out()
        };
    }
    let text = if arguments.argocd {
        let compiled = build.compiled.iter();
        emit::ignore_differences(compiled.flat_map(|compiled| &compiled.targets))
    } else {
        emit::stream(&policies, &templates)?
    };
    terminal::print(&text)?;
    Ok(Status::Fine)
}

fn verify(loaded: &Loaded) -> Result<Build, Stop> {
    let mut build = loaded.project.build(Depth::Verify);
    snapshots::compare(loaded, &mut build.tests)?;
    Ok(build)
}
