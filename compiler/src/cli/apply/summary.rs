//! Takes outcomes one by one, and gives the totals of `--summary` and `--against`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::answers::Answers;
use super::render::Report;
use crate::admission::{Actor, Outcome, Request};
use crate::cli::arguments::{Apply, Output};
use crate::cli::terminal::{self, counted};
use crate::emit::Templates;
use crate::kubernetes::Release;
use crate::object::{Str, Value, changes, object, pointer};

/// A pull-request comment holds 65,536 characters.
const MAX_LISTED: usize = 100;
const MAX_CELL_CHARS: usize = 160;

#[derive(Clone, Copy, Default)]
struct Counts {
    changed: usize,
    denied: usize,
    warned: usize,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            changed,
            denied,
            warned,
        } = self;
        write!(f, "{changed} changed, {denied} denied, {warned} warned")
    }
}

impl Counts {
    fn of(outcome: &Outcome) -> Self {
        let is_denied = outcome.denial.is_some();
        Self {
            changed: usize::from(!is_denied && outcome.changed()),
            denied: usize::from(is_denied),
            warned: usize::from(!outcome.warned_by.is_empty()),
        }
    }

    fn add(&mut self, other: Counts) {
        self.changed += other.changed;
        self.denied += other.denied;
        self.warned += other.warned;
    }
}

#[derive(Default)]
pub(super) struct Summary {
    pub(super) objects: usize,
    /// Those whose outcome is not what it was under the earlier policies, on any release.
    pub(super) differing: usize,
    /// The first of those, each as its rows of the comparison's table.
    listed: Vec<Vec<Value>>,
    totals: Counts,
    /// The totals of each later release of the fleet, oldest first.
    later: Vec<(Release, Counts)>,
    /// By policy and namespace.
    rows: BTreeMap<(Str, Str), Counts>,
}

fn changing_policies(outcome: &Outcome) -> BTreeSet<&str> {
    let names = outcome.edits.iter().filter_map(|edit| match &edit.by {
        Actor::Policy(name) => Some(name.as_str()),
        Actor::Plugin(_) => None,
    });
    names.collect()
}

fn cell(text: &str) -> String {
    format!("{text:.MAX_CELL_CHARS$}")
}

pub(super) fn comparison_row(
    report: &Report<'_>,
    heading: &str,
    earlier: &Outcome,
    now: &Outcome,
) -> Value {
    let mut paths = Vec::new();
    if earlier.denial.is_none() && now.denial.is_none() {
        for change in changes(&earlier.object, &now.object) {
            paths.push(pointer(change.path()));
        }
    }
    object! {
        "object" => heading,
        "before" => cell(&report.verdict(earlier)),
        "after" => cell(&report.verdict(now)),
        "paths" => cell(&report.secrets().mask_diff(&paths.join(", "))),
    }
}

impl Summary {
    pub(super) fn count(&mut self, request: &Request, answers: &Answers) {
        if answers.oldest.is_reported() {
            self.totals.add(Counts::of(&answers.oldest.outcome));
            self.count_by_policy(request, &answers.oldest.outcome);
        }
        for answer in &answers.later {
            let counts = answer.is_reported().then(|| Counts::of(&answer.outcome));
            self.add_later(answer.release, counts.unwrap_or_default());
        }
    }

    fn add_later(&mut self, release: Release, counts: Counts) {
        match self.later.iter_mut().find(|(known, _)| *known == release) {
            Some((_, totals)) => totals.add(counts),
            None => self.later.push((release, counts)),
        }
    }

    fn count_by_policy(&mut self, request: &Request, outcome: &Outcome) {
        if let Some(denial) = &outcome.denial {
            let policy = denial.policy.as_deref().unwrap_or("(the server itself)");
            self.row(policy, request).denied += 1;
        } else {
            for policy in changing_policies(outcome) {
                self.row(policy, request).changed += 1;
            }
        }
        let warned_by: BTreeSet<&Str> = outcome.warned_by.iter().collect();
        for policy in warned_by {
            self.row(policy, request).warned += 1;
        }
    }

    fn row(&mut self, policy: &str, request: &Request) -> &mut Counts {
        let key = (policy.into(), request.namespace.clone());
        self.rows.entry(key).or_default()
    }

    /// Whether the comparison's table takes another object.
    pub(super) fn has_room(&self) -> bool {
        self.listed.iter().map(Vec::len).sum::<usize>() < MAX_LISTED
    }

    pub(super) fn list_difference(&mut self, rows: Vec<Value>) {
        if self.has_room() {
            self.listed.push(rows);
        }
    }

    pub(super) fn merge(&mut self, other: Summary) {
        self.objects += other.objects;
        self.differing += other.differing;
        self.totals.add(other.totals);
        for (key, counts) in other.rows {
            self.rows.entry(key).or_default().add(counts);
        }
        for (release, counts) in other.later {
            self.add_later(release, counts);
        }
        for rows in other.listed {
            self.list_difference(rows);
        }
    }

    /// Empty if neither flag is given.
    pub(super) fn report(&self, arguments: &Apply) -> Result<String, String> {
        let compares = !arguments.against.is_empty();
        let mut parts = Vec::new();
        match arguments.output {
            Output::Markdown => {
                let templates = Templates::default();
                if compares {
                    parts.push(templates.render("reports/comparison.md", &self.comparison())?);
                }
                if arguments.summary {
                    parts.push(templates.render("reports/summary.md", &self.to_value())?);
                }
                return Ok(parts.join("\n"));
            }
            Output::Json if arguments.summary => parts.push(format!("{}\n", self.to_value())),
            Output::Json | Output::Yaml => {}
            Output::Diff => {
                let objects = counted(self.objects, "object");
                if arguments.summary {
                    parts.push(self.table());
                    parts.push(format!("{objects}: {}\n", self.totals));
                    for (release, totals) in &self.later {
                        parts.push(format!("on Kubernetes {release}: {totals}\n"));
                    }
                }
                if compares {
                    let differing = self.differing;
                    parts.push(format!(
                        "{differing} of {objects} would have another outcome\n"
                    ));
                }
            }
        }
        Ok(parts.concat())
    }

    fn comparison(&self) -> Value {
        object! {
            "objects" => self.objects,
            "differing" => self.differing,
            "rows" => self.listed.concat(),
            "unlisted" => self.differing - self.listed.len(),
        }
    }

    fn to_value(&self) -> Value {
        let mut rows = Vec::new();
        for ((policy, namespace), counts) in &self.rows {
            rows.push(object! {
                "policy" => policy.clone(),
                "namespace" => namespace.clone(),
                "changed" => counts.changed,
                "denied" => counts.denied,
                "warned" => counts.warned,
            });
        }
        let mut summary = object! {
            "objects" => self.objects,
            "changed" => self.totals.changed,
            "denied" => self.totals.denied,
            "warned" => self.totals.warned,
            "rows" => rows,
        };
        if !self.later.is_empty() {
            let later = self.later.iter().map(|(release, totals)| {
                object! {
                    "release" => release.to_string(),
                    "changed" => totals.changed,
                    "denied" => totals.denied,
                    "warned" => totals.warned,
                }
            });
            summary.set("laterReleases", later.collect::<Vec<_>>());
        }
        summary
    }

    fn table(&self) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let mut rows =
            vec![["POLICY", "NAMESPACE", "CHANGED", "DENIED", "WARNED"].map(String::from)];
        for ((policy, namespace), counts) in &self.rows {
            rows.push([
                policy.to_string(),
                terminal::plain(if namespace.is_empty() { "-" } else { namespace }),
                counts.changed.to_string(),
                counts.denied.to_string(),
                counts.warned.to_string(),
            ]);
        }
        let mut policy_width = 0;
        let mut namespace_width = 0;
        for [policy, namespace, ..] in &rows {
            policy_width = policy_width.max(policy.len());
            namespace_width = namespace_width.max(namespace.len());
        }
        let mut table = String::new();
        for [policy, namespace, changed, denied, warned] in rows {
            table += &format!("{policy:policy_width$}  {namespace:namespace_width$}  ");
            table += &format!("{changed:>7}  {denied:>6}  {warned:>6}\n");
        }
        table
    }
}
