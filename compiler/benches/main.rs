//! Runs admitc and a real kube-apiserver on the same work, and prints the table of
//! `docs/performance.md`.
//!
//! Arguments pick parts: `throughput`, `memory`, `latency`, `scaling`, `load`, `emitted` or
//! `exceptions`.
//! `--quick` runs `load` at a tenth of its sizes, to try the benchmark itself.

#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "a benchmark runs and times programs"
)]
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a benchmark that cannot run should stop"
)]

mod exceptions;
mod measure;
mod strain;
mod workload;

use std::process::ExitCode;

use admitc::internals::{Server, yaml_of};
use measure::{Folder, median, seconds};
use rayon::prelude::*;
use strain::STRAINS;
use workload::{HANDWRITTEN, ONE_POLICY, RULES, many_rules, pods};

// The same allocator as admitc's, so that the comparison with serde_json is fair.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CLUSTER: usize = 150_000;
const APPLY: &str = "admitc apply --kubernetes 1.34 --no-builtin-plugins -o json --policy";

fn row(measure: &str, result: String, figures: String) {
    println!("| {measure} | {result} | {figures} |");
}

fn lines(count: usize, size: usize) -> impl Iterator<Item = String> {
    pods(count, size).map(|pod| format!("{pod}\n"))
}

fn yaml(count: usize) -> impl Iterator<Item = String> {
    lines(count, 1).map(|line| yaml_of(&line).unwrap())
}

/// An idle server takes time too, so it runs only while it is measured.
fn time_on_server(sample: &[String], admitted: usize) -> f64 {
    let mut server = Server::start().unwrap();
    server.install(HANDWRITTEN).unwrap();
    assert_eq!(server.admit(sample, 4).unwrap(), admitted);
    seconds(|| server.admit(sample, 4).unwrap())
}

/// The least that a tool could do with the Pods. Gives the number of bytes printed.
fn read_and_print(folder: &Folder) -> usize {
    let text = std::fs::read_to_string(folder.path("pods.json")).unwrap();
    text.par_lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap())
        .map(|pod| serde_json::to_vec(&pod).unwrap().len())
        .sum()
}

fn throughput(folder: &Folder) {
    folder.write("pods.json", lines(CLUSTER, 1));
    folder.write(
        "pods.yaml",
        yaml(CLUSTER).map(|text| format!("---\n{text}")),
    );
    let sample: Vec<String> = lines(1000, 1).collect();
    folder.write("sample.json", &sample);
    let admitted = folder
        .output(&format!("{APPLY} handwritten.yaml sample.json"))
        .matches("\"allowed\":true")
        .count();
    // Seconds for a whole cluster. The four take turns, so that a slow spell of the machine hits
    // them all.
    let mut rounds = Vec::new();
    for _ in 0..7 {
        let theirs = time_on_server(&sample, admitted) * (CLUSTER / sample.len()) as f64;
        let yaml = folder.time(1, &format!("{APPLY} handwritten.yaml pods.yaml"));
        let json = folder.time(1, &format!("{APPLY} handwritten.yaml pods.json"));
        rounds.push([theirs, json, yaml, seconds(|| read_and_print(folder))]);
    }
    let [theirs, json, yaml, floor] =
        [0, 1, 2, 3].map(|part| median(rounds.iter().map(|round| round[part])));
    for (form, ours) in [("JSON Lines", json), ("YAML", yaml)] {
        let figures = format!(
            "{:.0} against {:.0} a second",
            CLUSTER as f64 / ours,
            CLUSTER as f64 / theirs
        );
        row(
            &format!("Objects a second on {form}, against the server"),
            format!("{:.0}×", theirs / ours),
            figures,
        );
    }
    let figures = format!("{json:.1} against {floor:.1} s");
    row(
        "Time on JSON Lines, against `serde_json` alone",
        format!("{:.1}×", json / floor),
        figures,
    );
}

fn memory(folder: &Folder) {
    folder.write("pods.json", lines(CLUSTER, 1));
    let items = lines(CLUSTER, 1)
        .enumerate()
        .map(|(index, line)| format!("{}{}", if index == 0 { "" } else { "," }, line.trim()));
    folder.write(
        "list.json",
        [r#"{"apiVersion":"v1","items":["#.to_owned()]
            .into_iter()
            .chain(items)
            .chain([r#"],"kind":"List"}"#.to_owned()]),
    );
    let items = yaml(CLUSTER).map(|text| format!("- {}\n", text.trim_end().replace('\n', "\n  ")));
    folder.write(
        "list.yaml",
        ["apiVersion: v1\nitems:\n".to_owned()]
            .into_iter()
            .chain(items)
            .chain(["kind: List\n".to_owned()]),
    );
    let [lines, json, yaml] = ["pods.json", "list.json", "list.yaml"]
        .map(|name| folder.peak_megabytes(&format!("{APPLY} handwritten.yaml < {name}")));
    let figures =
        format!("JSON Lines {lines:.0}, a JSON `List` {json:.0}, a YAML `List` {yaml:.0} MB");
    row(
        "Peak memory for 150,000 Pods on standard input",
        format!("{:.0} MB", lines.max(json).max(yaml)),
        figures,
    );
}

fn write_rules(folder: &Folder, count: usize) -> String {
    for (number, text) in many_rules(count).enumerate() {
        folder.write(&format!("rules-{count}/{number}.admit"), [text]);
    }
    format!("rules-{count}")
}

fn against(measure: &str, ours: f64, theirs: f64) {
    let figures = format!("{:.0} against {:.0} ms", ours * 1e3, theirs * 1e3);
    row(measure, format!("{:.2}×", ours / theirs), figures);
}

fn cold_start(folder: &Folder, policies: &str) -> f64 {
    folder.time(31, &format!("{APPLY} {policies} one.json"))
}

fn latency(folder: &Folder) {
    folder.write("one.json", lines(1, 1));
    let kubectl = folder.time(31, "kubectl version --client");
    against(
        "One object from a cold start, against `kubectl version --client`",
        cold_start(folder, "handwritten.yaml"),
        kubectl,
    );
    against(
        "The same from `.admit` files",
        cold_start(folder, "equivalent.admit"),
        kubectl,
    );
    let mut text = String::new();
    for policy in many_rules(100) {
        if text.lines().count() < 500 {
            text += &policy;
        }
    }
    against(
        "An edit of a 500-line file in the language server, against the same",
        folder.edit_time(&text),
        kubectl,
    );
    let compile = folder.time(5, &format!("admitc compile {}", write_rules(folder, 100)));
    let mut server = None;
    let start = median((0..3).map(|_| {
        server = None;
        seconds(|| server = Some(Server::start().unwrap()))
    }));
    against(
        "`compile` of 100 policies with tests, against the server's start-up",
        compile,
        start,
    );
}

/// The second command has ten times as much of `what` as the first.
fn growth(folder: &Folder, what: &str, commands: [String; 2]) {
    let times = commands.each_ref().map(|line| folder.time(3, line));
    let peaks = commands.map(|line| folder.peak_megabytes(&line));
    growth_row(what, times, peaks);
}

fn growth_row(what: &str, times: [f64; 2], peaks: [f64; 2]) {
    let result = format!(
        "{:.1}× and {:.1}×",
        times[1] / times[0],
        peaks[1] / peaks[0]
    );
    let figures = format!(
        "{:.3} to {:.3} s, {:.0} to {:.0} MB",
        times[0], times[1], peaks[0], peaks[1]
    );
    row(
        &format!("Time and memory at ten times the {what}"),
        result,
        figures,
    );
}

/// Writes so many Pods of that size, and gives the command that admits them.
fn applying(folder: &Folder, count: usize, size: usize) -> String {
    folder.write(&format!("{count}-{size}.json"), lines(count, size));
    format!("{APPLY} handwritten.yaml {count}-{size}.json")
}

fn scaling(folder: &Folder) {
    growth(
        folder,
        "objects",
        [15_000, CLUSTER].map(|count| applying(folder, count, 1)),
    );
    growth(
        folder,
        "object size",
        [10, 100].map(|size| applying(folder, 2000, size)),
    );
    folder.write("some.json", lines(5000, 1));
    growth(
        folder,
        "policies in `apply`",
        [10, 100].map(|count| format!("{APPLY} {} some.json", write_rules(folder, count))),
    );
    growth(
        folder,
        "policies in `compile`",
        [100, 1000].map(|count| format!("admitc compile {}", write_rules(folder, count))),
    );
}

/// It needs no server.
fn load(folder: &Folder) {
    let is_quick = std::env::args().any(|word| word == "--quick");
    for (number, strain) in STRAINS.iter().enumerate() {
        let larger = strain.size / if is_quick { 10 } else { 1 };
        let commands = [larger / 10, larger].map(|size| {
            let own = format!("strain-{number}-{size}");
            for (name, text) in (strain.files)(size) {
                folder.write(&format!("{own}/{name}"), [text]);
            }
            strain.command.replace('@', &own)
        });
        let times = commands.each_ref().map(|line| {
            median((0..3).map(|_| seconds(|| assert_eq!(folder.status(line), strain.status))))
        });
        let peaks = commands.map(|line| folder.peak_and_status(&line).0);
        growth_row(strain.what, times, peaks);
    }
}

fn time_per_request(server: &mut Server, policies: &str, sample: &[String]) -> f64 {
    server.install(policies).unwrap();
    // The first requests after a change pay for compiling the policies.
    server.admit(&sample[..50], 1).unwrap();
    seconds(|| server.admit(sample, 1).unwrap()) / sample.len() as f64
}

/// The sets of policies take turns, so that a slow spell of the machine hits them all.
fn emitted(folder: &Folder) {
    folder.write("merged.admit", [ONE_POLICY]);
    let unguarded = RULES.replace("set metadata", "default metadata");
    folder.write(
        "unguarded.admit",
        unguarded
            .split_inclusive('\n')
            .filter(|line| !line.contains("unless")),
    );
    let [equivalent, unguarded, merged] = ["equivalent", "unguarded", "merged"]
        .map(|name| folder.output(&format!("admitc compile --kubernetes 1.34 {name}.admit")));
    let sets = [HANDWRITTEN, &equivalent, &unguarded, &merged];
    let mut server = Server::start().unwrap();
    let sample: Vec<String> = lines(300, 1).collect();
    let rounds: Vec<[f64; 4]> = (0..5)
        .map(|_| sets.map(|policies| time_per_request(&mut server, policies, &sample)))
        .collect();
    let [by_hand, ours @ ..] =
        [0, 1, 2, 3].map(|set| median(rounds.iter().map(|round| round[set] * 1e3)));
    let measures = [
        "The server's time for compiled equivalents, against hand-written policies",
        "The same without their two `unless` clauses",
        "The same as one policy",
    ];
    for (measure, ours) in measures.into_iter().zip(ours) {
        row(
            measure,
            format!("{:.2}×", ours / by_hand),
            format!("{ours:.1} against {by_hand:.1} ms a request"),
        );
    }
}

type Part = (&'static str, fn(&Folder));

const PARTS: [Part; 7] = [
    ("throughput", throughput),
    ("memory", memory),
    ("latency", latency),
    ("scaling", scaling),
    ("load", load),
    ("emitted", emitted),
    ("exceptions", exceptions::measure),
];

fn main() -> ExitCode {
    let mut wanted: Vec<String> = std::env::args().skip(1).collect();
    wanted.retain(|word| !word.starts_with('-'));
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!(
            "there is no part `{unknown}`; they are {}",
            names.join(", ")
        );
        return ExitCode::FAILURE;
    }
    let folder = Folder::new();
    folder.write("handwritten.yaml", [HANDWRITTEN]);
    folder.write("equivalent.admit", [RULES]);
    println!("| Measure | Result | Figures |\n|---|---|---|");
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            part(&folder);
        }
    }
    ExitCode::SUCCESS
}
