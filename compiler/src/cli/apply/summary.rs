//! Takes outcomes one by one, and gives the totals of `--summary` and `--against`.

use std::collections::{BTreeMap, BTreeSet};

use super::render::{Report, label};
use crate::admission::{Actor, Outcome, Request};
use crate::cli::arguments::{Apply, Output};
use crate::cli::terminal::{self, counted};
use crate::emit::Templates;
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

impl Counts {
    fn add(&mut self, other: Counts) {
        self.changed += other.changed;
        self.denied += other.denied;
        self.warned += other.warned;
    }
}

#[derive(Default)]
pub(super) struct Summary {
    pub(super) objects: usize,
    /// Those whose outcome is not what it was under the earlier policies.
    pub(super) differing: usize,
    /// The first of those, as rows of the comparison's table.
    listed: Vec<Value>,
    totals: Counts,
    /// By policy and namespace.
    rows: BTreeMap<(Str, Str), Counts>,
}

pub(super) fn is_same(earlier: &Outcome, outcome: &Outcome) -> bool {
    earlier.agrees_with(outcome) && earlier.warnings.is_empty() == outcome.warnings.is_empty()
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

impl Summary {
    pub(super) fn count(&mut self, request: &Request, outcome: &Outcome) {
        if let Some(denial) = &outcome.denial {
            let policy = denial.policy.as_deref().unwrap_or("(the server itself)");
            self.row(policy, request).denied += 1;
            self.totals.denied += 1;
        } else {
            for policy in changing_policies(outcome) {
                self.row(policy, request).changed += 1;
            }
            self.totals.changed += usize::from(outcome.changed());
        }
        let warned_by: BTreeSet<&Str> = outcome.warned_by.iter().collect();
        self.totals.warned += usize::from(!warned_by.is_empty());
        for policy in warned_by {
            self.row(policy, request).warned += 1;
        }
    }

    fn row(&mut self, policy: &str, request: &Request) -> &mut Counts {
        let key = (policy.into(), request.namespace.clone());
        self.rows.entry(key).or_default()
    }

    pub(super) fn list_difference(
        &mut self,
        report: &Report<'_>,
        earlier: &Outcome,
        now: &Outcome,
    ) {
        if self.listed.len() >= MAX_LISTED {
            return;
        }
        let mut paths = Vec::new();
        if earlier.denial.is_none() && now.denial.is_none() {
            for change in changes(&earlier.object, &now.object) {
                paths.push(pointer(change.path()));
            }
        }
        self.listed.push(object! {
            "object" => label(report.request),
            "before" => cell(&report.verdict(earlier)),
            "after" => cell(&report.verdict(now)),
            "paths" => cell(&report.secrets().mask_diff(&paths.join(", "))),
        });
    }

    pub(super) fn merge(&mut self, other: Summary) {
        self.objects += other.objects;
        self.differing += other.differing;
        self.totals.add(other.totals);
        for (key, counts) in other.rows {
            self.rows.entry(key).or_default().add(counts);
        }
        self.listed.extend(other.listed);
        self.listed.truncate(MAX_LISTED);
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
                    let Counts {
                        changed,
                        denied,
                        warned,
                    } = self.totals;
                    parts.push(self.table());
                    parts.push(format!(
                        "{objects}: {changed} changed, {denied} denied, {warned} warned\n"
                    ));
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
            "rows" => self.listed.clone(),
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
        object! {
            "objects" => self.objects,
            "changed" => self.totals.changed,
            "denied" => self.totals.denied,
            "warned" => self.totals.warned,
            "rows" => rows,
        }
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
