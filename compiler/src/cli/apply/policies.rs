//! Takes the files of `--policy` or `--against`, and gives their policies and where those come from.

use crate::admission::{Cluster, Policies, Request};
use crate::cli::arguments::Findings;
use crate::cli::files::Disk;
use crate::cli::load::Loaded;
use crate::cli::{Status, Stop, reports};
use crate::diagnostic::Sources;
use crate::kubernetes::{Catalog, GateSettings, Release};
use crate::object::Value;
use crate::project::Depth;
use crate::verify::{Inquiry, Origins};

/// Where some policies come from.
pub(super) struct Source {
    origins: Origins,
    files: Sources,
}

impl Source {
    pub(super) fn inquiry<'a>(&'a self, cluster: Cluster<'a>, request: &'a Request) -> Inquiry<'a> {
        Inquiry {
            origins: &self.origins,
            sources: &self.files,
            cluster,
            request,
        }
    }
}

/// What `--policy` or `--against` names.
pub(super) struct PolicyInput {
    pub(super) policies: Policies,
    pub(super) objects: Vec<Value>,
    pub(super) source: Source,
    /// Whether there are policies, even if all are `off`.
    pub(super) has_any: bool,
    pub(super) catalog: Catalog,
    pub(super) gates: GateSettings,
    /// The policies as each later release of the fleet loads them.
    pub(super) later: Vec<(Release, Policies)>,
    pub(super) denies_warnings: bool,
}

impl PolicyInput {
    /// The policies as a later release loads them. Their own `admitc.toml` may not name it.
    pub(super) fn take_for(&mut self, release: Release) -> Result<Policies, String> {
        if let Some(index) = self.later.iter().position(|(own, _)| *own == release) {
            return Ok(self.later.remove(index).1);
        }
        Policies::load(&self.objects, release).map_err(|findings| {
            let reasons: Vec<_> = findings.into_iter().map(|found| found.message).collect();
            format!(
                "Kubernetes {release} refuses the policies of --against: {}; \
                 `admitc check --kubernetes {release}` shows where",
                reasons.join("; ")
            )
        })
    }

    pub(super) fn build(mut loaded: Loaded, crds: &Catalog) -> Result<Self, Stop> {
        loaded.project.catalog.extend(crds);
        for file in &mut loaded.project.files {
            file.catalog.extend(crds);
        }
        let builds = loaded.project.build_each(Depth::Emit);
        let later = builds.later.iter();
        let later = later
            .map(|build| (build.release, build.policies()))
            .collect();
        let mut build = builds.merged(&loaded.project);
        let left_out = loaded.project.left_out_exceptions(&Disk);
        build.diagnostics.extend(left_out);
        let status = reports::findings(&loaded, &build, Findings::Text)?;
        if status != Status::Fine {
            return Err(Stop::Reported(status));
        }
        Ok(Self {
            policies: build.policies(),
            objects: build.objects(&loaded.project),
            catalog: loaded.project.whole_catalog(),
            has_any: !build.compiled.is_empty() || !build.handwritten.is_empty(),
            source: Source {
                origins: build.origins(&loaded.project),
                files: loaded.project.sources,
            },
            gates: loaded.config.gates,
            later,
            denies_warnings: loaded.config.deny_warnings,
        })
    }
}
