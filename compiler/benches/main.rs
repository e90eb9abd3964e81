//! Runs admitc and a real kube-apiserver on the same work, and prints the table of `docs/performance.md`.
//!
//! An argument picks one part: `throughput`, `memory`, `latency`, `scaling` or `emitted`.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a benchmark that cannot run should stop"
)]

mod measure;
mod workload;

use admitc::internals::Server;
use measure::{Folder, median, seconds};
use rayon::prelude::*;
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
    lines(count, 1).map(|line| admitc::internals::yaml_of(&line))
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
    // An idle server takes time too, so each side has the machine to itself.
    let dry_run = || {
        let mut server = Server::start().unwrap();
        server.install(HANDWRITTEN).unwrap();
        assert_eq!(server.admit(&sample, 4), admitted);
        seconds(|| server.admit(&sample, 4))
    };
    let reprint = |line: &str| {
        serde_json::to_vec(&serde_json::from_str::<serde_json::Value>(line).unwrap()).unwrap()
    };
    let floor = || {
        let text = std::fs::read_to_string(folder.path("pods.json")).unwrap();
        text.par_lines()
            .map(|line| reprint(line).len())
            .sum::<usize>()
    };
    // Seconds for a whole cluster. The four take turns, so that a slow spell of the machine hits them all.
    let round = |_| {
        let theirs = dry_run() * (CLUSTER / sample.len()) as f64;
        let [yaml, json] = ["yaml", "json"]
            .map(|form| folder.time(1, &format!("{APPLY} handwritten.yaml pods.{form}")));
        [theirs, json, yaml, seconds(floor)]
    };
    let rounds: Vec<[f64; 4]> = (0..7).map(round).collect();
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
    many_rules(count)
        .enumerate()
        .for_each(|(number, text)| folder.write(&format!("rules-{count}/{number}.admit"), [text]));
    format!("rules-{count}")
}

fn latency(folder: &Folder) {
    folder.write("one.json", lines(1, 1));
    let kubectl = folder.time(31, "kubectl version --client");
    let against = |measure: &str, ours: f64, theirs: f64| {
        row(
            measure,
            format!("{:.2}×", ours / theirs),
            format!("{:.0} against {:.0} ms", ours * 1e3, theirs * 1e3),
        );
    };
    let cold = |policies: &str| folder.time(31, &format!("{APPLY} {policies} one.json"));
    against(
        "One object from a cold start, against `kubectl version --client`",
        cold("handwritten.yaml"),
        kubectl,
    );
    against(
        "The same from `.admit` files",
        cold("equivalent.admit"),
        kubectl,
    );
    let mut text = String::new();
    for policy in many_rules(100) {
        text += if text.lines().count() < 500 {
            &policy
        } else {
            ""
        };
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

fn scaling(folder: &Folder) {
    let compare = |what: &str, lines: [String; 2]| {
        let [times, peaks] = [
            lines.clone().map(|line| folder.time(3, &line)),
            lines.map(|line| folder.peak_megabytes(&line)),
        ];
        let result = format!(
            "{:.1}× and {:.1}×",
            times[1] / times[0],
            peaks[1] / peaks[0]
        );
        let figures = format!(
            "{:.2} to {:.2} s, {:.0} to {:.0} MB",
            times[0], times[1], peaks[0], peaks[1]
        );
        row(
            &format!("Time and memory at ten times the {what}"),
            result,
            figures,
        );
    };
    let applying = |count: usize, size: usize| {
        folder.write(&format!("{count}-{size}.json"), lines(count, size));
        format!("{APPLY} handwritten.yaml {count}-{size}.json")
    };
    compare("objects", [applying(15_000, 1), applying(CLUSTER, 1)]);
    compare("object size", [applying(2000, 10), applying(2000, 100)]);
    folder.write("some.json", lines(5000, 1));
    compare(
        "policies in `apply`",
        [10, 100].map(|count| format!("{APPLY} {} some.json", write_rules(folder, count))),
    );
    compare(
        "policies in `compile`",
        [100, 1000].map(|count| format!("admitc compile {}", write_rules(folder, count))),
    );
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
    let compile = |name| folder.output(&format!("admitc compile --kubernetes 1.34 {name}.admit"));
    let sets = [
        HANDWRITTEN.to_owned(),
        compile("equivalent"),
        compile("unguarded"),
        compile("merged"),
    ];
    let (mut server, sample) = (Server::start().unwrap(), lines(300, 1).collect::<Vec<_>>());
    let mut time = |policies: &String| {
        server.install(policies).unwrap();
        server.admit(&sample[..50], 1);
        seconds(|| server.admit(&sample, 1)) / sample.len() as f64
    };
    let rounds: Vec<[f64; 4]> = (0..5).map(|_| sets.each_ref().map(&mut time)).collect();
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

fn main() {
    let (folder, wanted) = (
        Folder::new(),
        std::env::args().skip(1).find(|word| !word.starts_with('-')),
    );
    folder.write("handwritten.yaml", [HANDWRITTEN]);
    folder.write("equivalent.admit", [RULES]);
    println!("| Measure | Result | Figures |\n|---|---|---|");
    let parts = [throughput, memory, latency, scaling, emitted];
    for (name, part) in ["throughput", "memory", "latency", "scaling", "emitted"]
        .into_iter()
        .zip(parts)
    {
        if wanted.as_ref().is_none_or(|wanted| wanted == name) {
            part(&folder);
        }
    }
}
