//! Looks for a Pod that passes a `require` thanks to what other rules fill in, while the same
//! content is refused where those rules do not run: in a workload, or in a debug container.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::kinds::Leg;
use super::request::GeneratedRequest;
use super::walk::Walk;
use crate::admission::{Actor, Denial, Order, Outcome, Policies, Stage};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{PathStep, Read, Root};
use crate::kubernetes::{Catalog, NOT_IN_DEBUG_CONTAINERS, Operation, Resource};
use crate::lower::Target;
use crate::object::{Change, Value};
use crate::verify::compiled::covers;
use crate::verify::{Compiled, smallest};

const STEPS: usize = 120;
/// Or the time would grow with the square of the number of policies.
const MAX_WRITERS: usize = 12;

/// How the content of a Pod reaches the `require` by another way.
#[derive(Clone, Copy)]
enum Detour<'a> {
    Workload(&'a Target),
    DebugContainer(&'a Target),
}

struct Search<'a> {
    requiring: &'a Compiled,
    detour: Detour<'a>,
    pod: &'a Arc<Resource>,
    /// It comes first, and then the policies that write what it reads.
    involved: Vec<&'a Compiled>,
    policies: Policies,
    catalog: &'a Catalog,
}

pub(super) fn check(policy: &Compiled, all: &[Compiled], catalog: &Catalog) -> Vec<Diagnostic> {
    let requiring = || {
        let targets = policy.targets.iter();
        targets.filter(|target| target.accesses.writes.is_empty())
    };
    let workload = requiring().find(|target| {
        let resource = &target.resource;
        resource.is_workload() && !resource.is_pod()
    });
    let debug = requiring().find(|target| target.resource.subresource == "ephemeralcontainers");
    let detours = [
        workload.map(Detour::Workload),
        debug.map(Detour::DebugContainer),
    ];
    let found = detours
        .into_iter()
        .flatten()
        .filter_map(|detour| Search::new(policy, detour, all, catalog)?.run());
    found.collect()
}

/// Whether the policy writes, in a request for `resource`, something among the reads.
fn disturbs(policy: &Compiled, resource: &Resource, reads: &[Read]) -> bool {
    policy.writing_targets().any(|target| {
        covers(&target.resource, resource)
            && reads.iter().any(|read| target.accesses.may_change(read))
    })
}

impl<'a> Search<'a> {
    /// None unless some policy writes, in a Pod, what is required on the detour.
    fn new(
        requiring: &'a Compiled,
        detour: Detour<'a>,
        all: &'a [Compiled],
        catalog: &'a Catalog,
    ) -> Option<Self> {
        let pod = catalog.by_kind("v1", "Pod")?;
        let target = detour.target();
        let in_pod = detour.reads_in_pod();
        let mut involved = vec![requiring];
        // Those for the detour go first, since leaving one out would raise a false alarm.
        for (resource, reads) in [(&target.resource, &target.accesses.reads), (pod, &in_pod)] {
            let writers = all.iter().filter(|other| disturbs(other, resource, reads));
            for writer in writers.take(MAX_WRITERS) {
                if involved.iter().any(|known| known.name == writer.name) {
                    continue;
                }
                involved.push(writer);
                let request = GeneratedRequest::selected(pod, Operation::Create, &involved, 0);
                if !involved.iter().all(|each| request.is_selected_by(each)) {
                    involved.pop();
                }
            }
        }
        let has_filler = involved.iter().any(|each| disturbs(each, pod, &in_pod));
        has_filler.then(|| Self {
            requiring,
            detour,
            pod,
            policies: Policies::union(involved.iter().map(|each| &each.policies)),
            involved,
            catalog,
        })
    }

    fn run(&self) -> Option<Diagnostic> {
        let walk = Walk {
            catalog: self.catalog,
            compiled: &self.involved,
            policies: &self.policies,
        };
        let leg = Leg {
            resource: self.pod.clone(),
            operations: vec![Operation::Create],
            steps: STEPS,
        };
        let pod = walk.run(&leg, |pod, outcome| match self.refused(pod, outcome) {
            Some(_) => ControlFlow::Break(pod.clone()),
            None => ControlFlow::Continue(()),
        })?;
        let pod = pod.shrunk(self.catalog, |smaller| self.show(smaller).is_some());
        self.show(&pod)
    }

    fn admit(&self, request: &GeneratedRequest) -> Option<Outcome> {
        request.admit(self.catalog, &self.policies, Order::default())
    }

    /// The request by the detour, if it is refused just for lack of what the Pod was given.
    fn refused(&self, pod: &GeneratedRequest, outcome: &Outcome) -> Option<GeneratedRequest> {
        // A rule that overwrites or removes means to be strict, and so does the `require`. One
        // that rewrites an image only means to help.
        let is_fill = |change: &Change| {
            matches!(change, Change::Add(..)) || change.path().last() == Some(&"image".into())
        };
        // Another `require` may have more against this Pod, which the detour then shares.
        let is_valid = outcome
            .denial
            .as_ref()
            .is_none_or(|each| each.stage == Stage::Policy);
        if !is_valid || !outcome.changed() || !outcome.patch().iter().all(is_fill) {
            return None;
        }
        let plain = self.detour.request(pod, &pod.object, &outcome.object)?;
        let denial = self.admit(&plain)?.denial?;
        let filled = self.detour.request(pod, &outcome.object, &outcome.object)?;
        let is_another_violation =
            |other: Denial| other.stage == Stage::Policy && other.message != denial.message;
        let is_for_lack = denial.stage == Stage::Policy
            && denial.cause.is_none()
            && denial.policy.as_ref() == Some(&self.requiring.name)
            && self.admit(&filled)?.denial.is_none_or(is_another_violation);
        is_for_lack.then_some(plain)
    }

    fn show(&self, pod: &GeneratedRequest) -> Option<Diagnostic> {
        let outcome = self.admit(pod)?;
        let refused = self.refused(pod, &outcome)?;
        let filler = self.involved.iter().find(|policy| {
            let actor = Actor::Policy(policy.name.clone());
            outcome.edits.iter().any(|edit| edit.by == actor)
        })?;
        let [requiring, filling] = [&self.requiring.name, &filler.name];
        let (code, what, help) = match self.detour {
            Detour::Workload(target) => (
                Code::WorkloadNotFilled,
                format!("a {}", target.resource.kind),
                "match the same kinds in both: `workloads`, with `pod.spec`, or only `Pod`",
            ),
            Detour::DebugContainer(_) => (
                Code::DebugContainerNotFilled,
                "a debug container".to_owned(),
                "fill it in there too, in a policy with `match Pod/ephemeralcontainers` and `for c \
                 in spec.ephemeralContainers`",
            ),
        };
        let message =
            format!("`{requiring}` refuses {what} for lack of what `{filling}` fills in on a Pod");
        let mut found = Diagnostic::new(code, self.requiring.span, message);
        if filling != requiring {
            found = found.related(filler.span, "the other policy");
        }
        let found = found.detail(format!("for this request:\n{}", refused.as_test()));
        Some(found.help(help))
    }
}

impl<'a> Detour<'a> {
    fn target(self) -> &'a Target {
        let (Self::Workload(target) | Self::DebugContainer(target)) = self;
        target
    }

    /// What is required of the template or the debug container, as reads of a Pod.
    fn reads_in_pod(self) -> Vec<Read> {
        let Target {
            resource, accesses, ..
        } = self.target();
        let (from, to): (Vec<&str>, &[&str]) = match (self, resource.pod_path()) {
            (Self::Workload(_), Some(template)) => (template.split('.').collect(), &[]),
            _ => (vec!["spec", "ephemeralContainers"], &["spec", "containers"]),
        };
        let mut reads = accesses.reads.clone();
        reads.retain(|read| {
            read.path.root == Root::Object && read.path.pattern().starts_with(&from)
        });
        for read in &mut reads {
            let start = to.iter().map(|key| PathStep::Key((*key).into()));
            read.path.steps.splice(..from.len(), start);
        }
        reads
    }

    /// The request that brings the Pod `content` this way. `stored` is the Pod that is running.
    fn request(
        self,
        pod: &GeneratedRequest,
        content: &Value,
        stored: &Value,
    ) -> Option<GeneratedRequest> {
        let resource = &self.target().resource;
        let (operation, object, old) = match self {
            Self::Workload(_) => (Operation::Create, workload(resource, content)?, Value::Null),
            Self::DebugContainer(_) => {
                let mut debugged = stored.clone();
                debugged.set("spec.ephemeralContainers", vec![debug_container(content)?]);
                (Operation::Update, debugged, stored.clone())
            }
        };
        Some(GeneratedRequest {
            resource: resource.clone(),
            operation,
            object,
            old,
            ..pod.clone()
        })
    }
}

/// The smallest one with that Pod as its template, and with its labels for selectors to see.
fn workload(resource: &Resource, pod: &Value) -> Option<Value> {
    let mut workload = smallest(resource, &Value::Null);
    workload.copy_from(pod, "metadata.labels");
    let template = workload.place(resource.pod_path()?);
    let own = template.clone();
    template.copy_from(pod, "spec");
    template.copy_from(&own, "spec.restartPolicy");
    template.copy_from(pod, "metadata.annotations");
    for (key, value) in pod.at("metadata.labels").entries() {
        *template.place("metadata.labels").entry(key) = value.clone();
    }
    Some(workload)
}

/// One like the Pod's first container.
fn debug_container(pod: &Value) -> Option<Value> {
    let mut container = pod.at("spec.containers").items().first()?.clone();
    for field in NOT_IN_DEBUG_CONTAINERS {
        container.unset(field);
    }
    container.set("name", "debugger");
    Some(container)
}
