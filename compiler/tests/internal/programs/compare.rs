//! Compiles a program, and compares what its YAML does to a request with what the model does.

use std::sync::LazyLock;

use super::FAIR_REFUSALS;
use super::requests::Sample;
use super::verdicts::{compare_audits, compare_denial, compare_listed};
use crate::admission::{
    BuiltinPlugins, Cluster, Context, History, Outcome, Policies, Stage, stored_form,
};
use crate::diagnostic::Code;
use crate::internal_tests::bench::{observer, release};
use crate::internal_tests::model::{Findings, LOADED_FILE, Phase, Scenario};
use crate::kubernetes::{Catalog, Release};
use crate::object::{Value, text_diff};
use crate::project::{Build, Depth, InMemory, Project};
use crate::syntax::{Module, Policy};
use crate::verify::Inquiry;

static OBSERVER: LazyLock<Policies> = LazyLock::new(|| observer(release()));

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FaultKind {
    /// The compiler gave this error.
    Refused(Code),
    /// An emitted expression or patch failed.
    Evaluation,
    /// The answer depends on an order that the server picks at random.
    Order,
    /// Mutation gave another object.
    Object,
    /// Only the model denies the request.
    Admitted,
    /// Only the emitted policy denies it.
    Denied,
    /// Both deny it, in different words.
    Message,
    /// `apply` would list other violations.
    Listed,
    /// The audit annotations differ.
    Audit,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fault {
    pub(super) kind: FaultKind,
    pub(super) detail: String,
}

pub(super) fn fault<T>(kind: FaultKind, detail: impl Into<String>) -> Result<T, Fault> {
    let detail = detail.into();
    Err(Fault { kind, detail })
}

pub(crate) fn project_of(text: &str, catalog: &Catalog) -> Project {
    let files = InMemory::from_iter([("loaded.yaml", LOADED_FILE)]);
    Project::of_text_among(&files, "random.admit", text, catalog)
}

pub(super) struct Program {
    pub(super) text: String,
    pub(super) project: Project,
    pub(super) build: Build,
    /// Without one, it runs alone in an empty cluster of the release that it was compiled for.
    pub(super) installation: Option<Installation>,
}

/// A cluster in which a program's YAML has been installed.
pub(super) struct Installation {
    pub(super) catalog: Catalog,
    pub(super) policies: Policies,
    pub(super) context: Context,
}

impl Installation {
    pub(super) fn cluster(&self) -> Cluster<'_> {
        Cluster {
            catalog: &self.catalog,
            policies: &self.policies,
            context: &self.context,
            builtin_plugins: BuiltinPlugins::Off,
        }
    }
}

impl Program {
    /// Of several errors, an internal one is reported first, then one that is no fair refusal.
    pub(super) fn compile(text: &str, catalog: &Catalog) -> Result<Self, Fault> {
        let project = project_of(text, catalog);
        let build = project.build(Depth::Emit);
        let errors = build.diagnostics.iter().filter(|found| found.is_error());
        let worst = errors.min_by_key(|error| {
            let is_fair = FAIR_REFUSALS.contains(&error.code);
            (error.code != Code::Internal, is_fair)
        });
        if let Some(error) = worst {
            return fault(FaultKind::Refused(error.code), &error.message);
        }
        assert_eq!(build.compiled.len(), 1, "no output and no error:\n{text}");
        Ok(Self {
            text: text.to_owned(),
            project,
            build,
            installation: None,
        })
    }

    pub(super) fn module(&self) -> &Module {
        &self.project.units[0].module
    }

    pub(super) fn policy(&self) -> &Policy {
        self.module().policies().next().unwrap()
    }

    /// Validation matches all that mutation does, and more.
    pub(super) fn last_phase(&self) -> Phase {
        if self.text.contains("require ") || self.text.contains("audit ") {
            Phase::Validation
        } else {
            Phase::Mutation
        }
    }

    /// Gives the phases in which the policy changed or denied the request, if the model agrees.
    pub(super) fn compare(&self, sample: &Sample) -> Result<Vec<Phase>, Fault> {
        let request = &sample.request;
        let alone = Cluster {
            catalog: &self.project.catalog,
            policies: &self.build.policies(),
            context: &Context::default(),
            builtin_plugins: BuiltinPlugins::Off,
        };
        let installed = self
            .installation
            .as_ref()
            .map_or(alone, Installation::cluster);
        let cluster = Cluster {
            policies: &Policies::union([installed.policies, &*OBSERVER]),
            ..installed
        };
        let outcome = cluster.admit_keeping(request, History::Visits);
        if let Some(failure) = outcome.failures.first() {
            return fault(FaultKind::Evaluation, &failure.message);
        }
        if outcome.depends_on_order {
            return fault(FaultKind::Order, outcome.notes.join("\n"));
        }
        let scenario = Scenario {
            module: self.module(),
            endpoint: sample.endpoint,
            resource: &request.resource,
            operation: request.operation(),
            old: &cluster.stored(request),
            user: &request.options.user,
            namespace: &cluster.context.namespace(&request.namespace),
            params: cluster.context.stored().next().map(|(_, _, params)| params),
        };
        compare_objects(&scenario, &outcome, cluster.catalog.release)?;
        let mut effects = Vec::new();
        if outcome.changed() {
            effects.push(Phase::Mutation);
        }
        let denial = outcome.denial.as_ref();
        match denial.map(|denial| denial.stage) {
            // An object that is not valid never reaches the validating policies.
            Some(Stage::Validation) => return Ok(effects),
            Some(_) => effects.push(Phase::Validation),
            None => {}
        }
        let mut visits = outcome.visits.iter();
        let findings = match visits.find(|visit| visit.policy == "observer") {
            Some(visit) => scenario.validate(&visit.object),
            None => Findings::default(),
        };
        compare_denial(&findings, denial)?;
        compare_audits(&findings, &outcome)?;
        let inquiry = Inquiry {
            origins: &self.build.origins(&self.project),
            sources: &self.project.sources,
            cluster,
            request,
        };
        compare_listed(&findings, &inquiry.violations(&outcome))?;
        Ok(effects)
    }
}

fn compare_objects(
    scenario: &Scenario<'_>,
    outcome: &Outcome,
    release: Release,
) -> Result<(), Fault> {
    let defaulted = |object| stored_form(object, scenario.resource, release).unwrap();
    let expected = scenario.mutate(&outcome.before_policies);
    if expected.contains(&outcome.object) {
        return Ok(());
    }
    let expected: Vec<Value> = expected.iter().map(defaulted).collect();
    let found = defaulted(&outcome.object);
    if expected.contains(&found) {
        return Ok(());
    }
    let diff = text_diff(&expected[0], &found);
    fault(FaultKind::Object, format!("- model, + emitted:\n{diff}"))
}
