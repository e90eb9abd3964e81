//! Totals for `--summary` and `--against`.

use std::collections::{BTreeMap, BTreeSet};

use super::render::{label, verdict};
use crate::admission::{Actor, Outcome, Request};
use crate::cli::Stop;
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

#[derive(Default)]
pub(super) struct Summary {
    pub(super) objects: usize,
    differing: usize,
    totals: Counts,
    /// By policy and namespace.
    rows: BTreeMap<(Str, Str), Counts>,
    listed: Vec<Value>,
}

pub(super) fn is_same(earlier: &Outcome, outcome: &Outcome) -> bool {
    earlier.agrees_with(outcome) && earlier.warnings.is_empty() == outcome.warnings.is_empty()
}

impl Counts {
    fn add(&mut self, other: Counts) {
        *self = Self {
            changed: self.changed + other.changed,
            denied: self.denied + other.denied,
            warned: self.warned + other.warned,
        };
    }
}

impl Summary {
    pub(super) fn count(
        &mut self,
        request: &Request,
        outcome: &Outcome,
        earlier: Option<&Outcome>,
        arguments: &Apply,
    ) {
        self.differing += 1;
        if let Some(earlier) = earlier
            .filter(|_| arguments.output == Output::Markdown && self.listed.len() < MAX_LISTED)
        {
            let both_admit = earlier.denial.is_none() && outcome.denial.is_none();
            let paths: Vec<String> = changes(&earlier.object, &outcome.object)
                .iter()
                .filter(|_| both_admit)
                .map(|change| pointer(change.path()))
                .collect();
            let [before, after, paths] = [
                verdict(request, earlier),
                verdict(request, outcome),
                paths.join(", "),
            ]
            .map(|text| format!("{text:.MAX_CELL_CHARS$}"));
            self.listed
                .push(object! { "object" => label(request), "before" => before, "after" => after, "paths" => paths });
        }
        if !arguments.summary {
            return;
        }
        let changers: BTreeSet<&Str> = outcome
            .edits
            .iter()
            .filter_map(|edit| {
                if let Actor::Policy(name) = &edit.by {
                    Some(name)
                } else {
                    None
                }
            })
            .collect();
        let warners: BTreeSet<&str> = outcome
            .warnings
            .iter()
            .filter_map(|warning| warning.split('\'').nth(1))
            .collect();
        let mut add = |policy: &str, counts: Counts| {
            self.rows
                .entry((policy.into(), request.namespace.clone()))
                .or_default()
                .add(counts)
        };
        match &outcome.denial {
            Some(denial) => add(
                denial.policy.as_deref().unwrap_or("(the server itself)"),
                Counts {
                    denied: 1,
                    ..Counts::default()
                },
            ),
            None => changers.iter().for_each(|policy| {
                add(
                    policy,
                    Counts {
                        changed: 1,
                        ..Counts::default()
                    },
                )
            }),
        }
        warners.iter().for_each(|policy| {
            add(
                policy,
                Counts {
                    warned: 1,
                    ..Counts::default()
                },
            )
        });
        let is_denied = outcome.denial.is_some();
        self.totals.add(Counts {
            changed: usize::from(!is_denied && outcome.changed()),
            denied: usize::from(is_denied),
            warned: usize::from(!warners.is_empty()),
        });
    }

    pub(super) fn merge(&mut self, other: Summary) {
        self.objects += other.objects;
        self.differing += other.differing;
        self.totals.add(other.totals);
        other
            .rows
            .into_iter()
            .for_each(|(key, counts)| self.rows.entry(key).or_default().add(counts));
        self.listed.extend(
            other
                .listed
                .into_iter()
                .take(MAX_LISTED.saturating_sub(self.listed.len())),
        );
    }

    fn table(&self) -> String {
        let cells = |((policy, namespace), counts): (&(Str, Str), &Counts)| {
            [
                policy.to_string(),
                if namespace.is_empty() {
                    "-".to_owned()
                } else {
                    terminal::plain(namespace)
                },
                counts.changed.to_string(),
                counts.denied.to_string(),
                counts.warned.to_string(),
            ]
        };
        let rows: Vec<[String; 5]> =
            [["POLICY", "NAMESPACE", "CHANGED", "DENIED", "WARNED"].map(String::from)]
                .into_iter()
                .chain(self.rows.iter().map(cells))
                .collect();
        let [policies, namespaces] = [0, 1].map(|column| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(String::len)
                .max()
                .unwrap_or(0)
        });
        let line = |[policy, namespace, changed, denied, warned]: &[String; 5]| {
            format!(
                "{policy:policies$}  {namespace:namespaces$}  {changed:>7}  {denied:>6}  {warned:>6}\n"
            )
        };
        let Counts {
            changed,
            denied,
            warned,
        } = self.totals;
        let table: String = rows
            .iter()
            .filter(|_| !self.rows.is_empty())
            .map(line)
            .collect();
        format!(
            "{table}{}: {changed} changed, {denied} denied, {warned} warned\n",
            counted(self.objects, "object")
        )
    }

    pub(super) fn print(&self, arguments: &Apply) -> Result<(), Stop> {
        let row = |((policy, namespace), counts): (&(Str, Str), &Counts)| {
            object! { "policy" => policy.clone(), "namespace" => namespace.clone(), "changed" => counts.changed, "denied" => counts.denied, "warned" => counts.warned }
        };
        let Counts {
            changed,
            denied,
            warned,
        } = self.totals;
        let totals = object! { "objects" => self.objects, "changed" => changed, "denied" => denied, "warned" => warned, "rows" => self.rows.iter().map(row).collect::<Value>() };
        let comparison = object! { "objects" => self.objects, "differing" => self.differing, "rows" => self.listed.clone() };
        let compares = !arguments.against.is_empty();
        let mut parts = Vec::new();
        match arguments.output {
            Output::Markdown => {
                parts.extend(
                    compares
                        .then(|| Templates::default().render("reports/comparison.md", &comparison))
                        .transpose()?,
                );
                parts.extend(
                    arguments
                        .summary
                        .then(|| Templates::default().render("reports/summary.md", &totals))
                        .transpose()?,
                );
            }
            Output::Json => parts.extend(arguments.summary.then(|| format!("{totals}\n"))),
            _ => {
                let differing = compares.then(|| {
                    format!(
                        "{} of {} would have another outcome\n",
                        self.differing,
                        counted(self.objects, "object")
                    )
                });
                parts.push(
                    arguments
                        .summary
                        .then(|| self.table())
                        .into_iter()
                        .chain(differing)
                        .collect(),
                );
            }
        }
        terminal::print(&parts.join("\n"))
    }
}
