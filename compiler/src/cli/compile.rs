//! `admitc compile` and `admitc check`.

use super::arguments::{Check, Compile, Findings, Settings};
use super::load::{Inputs, Loaded, load};
use super::{Status, Stop, out_folder, reports, snapshots, terminal};
use crate::emit::{self, Emitted};
use crate::project::{Build, Depth};

fn verified(loaded: &Loaded, format: Findings) -> Result<(Build, Status), Stop> {
    let mut build = loaded.project.build(Depth::Verify);
    snapshots::compare(loaded, &mut build.tests);
    let status = reports::findings(loaded, &build, format)?;
    Ok((build, status))
}

pub(super) fn check(arguments: &Check, settings: &Settings) -> Result<Status, Stop> {
    Ok(verified(
        &load(&arguments.paths, Inputs::RulesAndYaml, settings)?,
        arguments.output,
    )?
    .1)
}

pub(super) fn compile(arguments: &Compile, settings: &Settings) -> Result<Status, Stop> {
    let loaded = load(&arguments.paths, Inputs::Rules, settings)?;
    let templates = loaded.config.templates()?;
    let (build, status) = verified(&loaded, Findings::Text)?;
    if status != Status::Fine {
        return Ok(status);
    }
    // Empty output would make a GitOps tool delete every policy.
    if build.compiled.is_empty() {
        return Err("these files have no `policy` to compile".to_owned().into());
    }
    let sources: Vec<String> = build
        .compiled
        .iter()
        .map(|compiled| loaded.source_name(compiled.unit))
        .collect();
    let policies: Vec<Emitted<'_>> = build
        .compiled
        .iter()
        .zip(&sources)
        .map(|(compiled, source)| Emitted {
            name: &compiled.name,
            source,
            objects: &compiled.objects,
        })
        .collect();
    match &arguments.out {
        Some(folder) => {
            let plan = out_folder::Plan::new(
                folder,
                emit::files(&policies, arguments.format, &templates)?,
            )?;
            return if arguments.check {
                plan.show()
            } else {
                plan.carry_out()
            };
        }
        None if arguments.argocd => terminal::print(&emit::ignore_differences(
            build
                .compiled
                .iter()
                .flat_map(|compiled| &compiled.footprints),
        ))?,
        None => terminal::print(&emit::stream(&policies, &templates)?)?,
    }
    Ok(Status::Fine)
}
