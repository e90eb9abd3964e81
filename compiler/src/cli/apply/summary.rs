//! Takes outcomes one by one, and gives the totals of `--summary` and `--against`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::answers::{Answers, Judged};
use super::render::Report;
use crate::admission::{Actor, Outcome, Request, Stage};
use crate::cli::arguments::{Apply, Output};
use crate::cli::terminal::{self, counted};
use crate::emit::Templates;
use crate::kubernetes::{Release, ValidationAction};
use crate::object::{Str, Value, changes, object, pointer};
use crate::verify::RuleViolation;

/// A pull-request comment holds 65,536 characters.
const MAX_LISTED: usize = 100;
const MAX_CELL_CHARS: usize = 160;

#[derive(Clone, Copy, Default)]
struct Counts {
    changed: usize,
    denied: usize,
    warned: usize,
    audited: usize,
}

/// The objects that `--against` finds with a violation more, and with one less.
#[derive(Clone, Copy, Default)]
struct Shift {
    new: usize,
    gone: usize,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            changed,
            denied,
            warned,
            audited,
        } = self;
        write!(f, "{changed} changed, {denied} denied, {warned} warned")?;
        if *audited > 0 {
            write!(f, ", {audited} audited")?;
        }
        Ok(())
    }
}

impl Counts {
    fn of(outcome: &Judged) -> Self {
        let has = |level| outcome.violations.iter().any(|each| each.level == level);
        let is_denied = outcome.denial.is_some();
        Self {
            changed: usize::from(!is_denied && outcome.changed()),
            denied: usize::from(is_denied),
            warned: usize::from(has(ValidationAction::Warn)),
            audited: usize::from(has(ValidationAction::Audit)),
        }
    }

    fn add(&mut self, other: Counts) {
        self.changed += other.changed;
        self.denied += other.denied;
        self.warned += other.warned;
        self.audited += other.audited;
    }
}

#[derive(Default)]
pub(super) struct Summary {
    pub(super) objects: usize,
    /// Those whose outcome is not what it was under the earlier policies, on any release.
    differing: usize,
    /// By policy or rule, and level.
    shifts: BTreeMap<(String, ValidationAction), Shift>,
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
    match text.char_indices().nth(MAX_CELL_CHARS) {
        Some((end, _)) => format!("{}…", text.split_at(end).0),
        None => text.to_owned(),
    }
}

pub(super) fn comparison_row(
    report: &Report<'_>,
    heading: &str,
    earlier: &Judged,
    now: &Judged,
) -> Value {
    let mut paths = Vec::new();
    if earlier.denial.is_none() && now.denial.is_none() {
        for change in changes(&earlier.object, &now.object) {
            paths.push(pointer(change.path()));
        }
    }
    for (sign, one, other) in [("-", earlier, now), ("+", now, earlier)] {
        let beyond = one.violations_beyond(other).into_iter();
        paths.extend(beyond.map(|it| format!("{sign}{} ({})", it.address(), it.level.word())));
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

    pub(super) fn count_difference(&mut self, answers: &Answers) {
        self.differing += 1;
        let mut new = BTreeSet::new();
        let mut gone = BTreeSet::new();
        let key = |violation: &RuleViolation| (violation.address(), violation.level);
        for answer in answers.reported() {
            if let Some(earlier) = &answer.earlier {
                new.extend(
                    answer
                        .outcome
                        .violations_beyond(earlier)
                        .into_iter()
                        .map(key),
                );
                gone.extend(
                    earlier
                        .violations_beyond(&answer.outcome)
                        .into_iter()
                        .map(key),
                );
            }
        }
        for key in new {
            self.shifts.entry(key).or_default().new += 1;
        }
        for key in gone {
            self.shifts.entry(key).or_default().gone += 1;
        }
    }

    /// An object counts once for each policy and level, however many of its rules it breaks.
    fn count_by_policy(&mut self, request: &Request, outcome: &Judged) {
        match &outcome.denial {
            Some(denial) if denial.stage == Stage::Policy => {}
            Some(denial) => {
                let policy = denial.policy.as_deref().unwrap_or("(the server itself)");
                self.row(policy, request).denied += 1;
            }
            None => {
                for policy in changing_policies(outcome) {
                    self.row(policy, request).changed += 1;
                }
            }
        }
        let violations = outcome.violations.iter();
        for (policy, level) in BTreeSet::from_iter(violations.map(|it| (&it.policy, it.level))) {
            let row = self.row(policy, request);
            match level {
                ValidationAction::Deny => row.denied += 1,
                ValidationAction::Warn => row.warned += 1,
                ValidationAction::Audit => row.audited += 1,
            }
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
        for (key, Shift { new, gone }) in other.shifts {
            let known = self.shifts.entry(key).or_default();
            known.new += new;
            known.gone += gone;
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
                    for ((address, level), Shift { new, gone }) in &self.shifts {
                        let level = level.word();
                        parts.push(format!("{address} at {level}: {new} new, {gone} gone\n"));
                    }
                    let differing = self.differing;
                    parts.push(format!(
                        "{differing} of {objects} would have another outcome\n"
                    ));
                }
            }
        }
        Ok(parts.concat())
    }

    fn shift_rows(&self) -> Value {
        let rows = self.shifts.iter().map(|((address, level), shift)| {
            object! {
                "policy" => address.as_str(),
                "level" => level.word(),
                "new" => shift.new,
                "gone" => shift.gone,
            }
        });
        rows.collect()
    }

    fn comparison(&self) -> Value {
        object! {
            "violations" => self.shift_rows(),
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
                "audited" => counts.audited,
            });
        }
        let mut summary = object! {
            "objects" => self.objects,
            "changed" => self.totals.changed,
            "denied" => self.totals.denied,
            "warned" => self.totals.warned,
            "audited" => self.totals.audited,
            "rows" => rows,
        };
        if !self.later.is_empty() {
            let later = self.later.iter().map(|(release, totals)| {
                object! {
                    "release" => release.to_string(),
                    "changed" => totals.changed,
                    "denied" => totals.denied,
                    "warned" => totals.warned,
                    "audited" => totals.audited,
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
        let mut rows = vec![
            [
                "POLICY",
                "NAMESPACE",
                "CHANGED",
                "DENIED",
                "WARNED",
                "AUDITED",
            ]
            .map(String::from),
        ];
        for ((policy, namespace), counts) in &self.rows {
            rows.push([
                policy.to_string(),
                terminal::plain(if namespace.is_empty() { "-" } else { namespace }),
                counts.changed.to_string(),
                counts.denied.to_string(),
                counts.warned.to_string(),
                counts.audited.to_string(),
            ]);
        }
        let mut policy_width = 0;
        let mut namespace_width = 0;
        for [policy, namespace, ..] in &rows {
            policy_width = policy_width.max(policy.len());
            namespace_width = namespace_width.max(namespace.len());
        }
        let mut table = String::new();
        for [policy, namespace, changed, denied, warned, audited] in rows {
            table += &format!("{policy:policy_width$}  {namespace:namespace_width$}  ");
            table += &format!("{changed:>7}  {denied:>6}  {warned:>6}");
            if self.totals.audited > 0 {
                table += &format!("  {audited:>7}");
            }
            table.push('\n');
        }
        table
    }
}
