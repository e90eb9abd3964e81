//! Runs programs, and takes their time and memory.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub(crate) const ADMITC: &str = env!("CARGO_BIN_EXE_admitc");

pub(crate) fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    std::hint::black_box(work());
    start.elapsed().as_secs_f64()
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, pieces: impl IntoIterator<Item = impl AsRef<str>>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = std::io::BufWriter::new(std::fs::File::create(self.path(name)).unwrap());
        pieces
            .into_iter()
            .for_each(|piece| file.write_all(piece.as_ref().as_bytes()).unwrap());
    }

    /// `line` is a program and its arguments, and may end in `< FILE`.
    pub(crate) fn command(&self, line: &str) -> Command {
        let (line, input) = line
            .split_once(" < ")
            .map_or((line, None), |(line, input)| (line, Some(input)));
        let (program, arguments) = line.split_once(' ').unwrap();
        let assets = PathBuf::from(std::env::var_os("KUBEBUILDER_ASSETS").unwrap_or_default());
        let mut command = Command::new(if program == "admitc" {
            ADMITC.into()
        } else {
            assets.join(program)
        });
        command
            .args(arguments.split(' '))
            .current_dir(self.0.path())
            .env("KUBECONFIG", self.path("no-kubeconfig"));
        command.stdin(input.map_or(Stdio::null(), |name| {
            std::fs::File::open(self.path(name)).unwrap().into()
        }));
        command
    }

    pub(crate) fn output(&self, line: &str) -> String {
        let output = self
            .command(line)
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(!output.stdout.is_empty(), "{line}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The median of so many runs. Only `apply` may exit with 1, which means that it denied an object.
    pub(crate) fn time(&self, runs: usize, line: &str) -> f64 {
        let run = || {
            let status = self
                .command(line)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()
                .unwrap();
            assert!(
                status.success() || (status.code() == Some(1) && line.contains("apply")),
                "{line}"
            );
        };
        median((0..runs).map(|_| seconds(run)))
    }

    /// Linux's count of the most resident memory. `wait4` would count this process's memory in.
    pub(crate) fn peak_megabytes(&self, line: &str) -> f64 {
        let (mut child, mut peak) = (
            self.command(line)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
            0.0,
        );
        while child.try_wait().unwrap().is_none() {
            let status =
                std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let kilobytes = status
                .split("VmHWM:")
                .nth(1)
                .and_then(|rest| rest.split_whitespace().next()?.parse().ok());
            peak = kilobytes.map_or(peak, |kilobytes: f64| kilobytes / 1000.0);
            std::thread::sleep(Duration::from_millis(1));
        }
        assert_ne!(child.wait().unwrap().code(), Some(2), "{line}");
        peak
    }

    /// The median time from an edit of the text to its diagnostics.
    pub(crate) fn edit_time(&self, text: &str) -> f64 {
        let mut server = self
            .command("admitc lsp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut input, mut output) = (
            server.stdin.take().unwrap(),
            BufReader::new(server.stdout.take().unwrap()),
        );
        let uri = format!("file://{}", self.path("edited.admit").display());
        let mut exchange = |message| exchange(&mut input, &mut output, message);
        exchange(
            serde_json::json!({"id": 1, "method": "initialize", "params": {"capabilities": {}}}),
        );
        exchange(
            serde_json::json!({"method": "textDocument/didOpen", "params": {"textDocument": {"uri": uri, "languageId": "admit", "version": 0, "text": text}}}),
        );
        let time = median((0..31).map(|round| {
            let params = serde_json::json!({"textDocument": {"uri": uri, "version": round + 1}, "contentChanges": [{"text": format!("{text}// {round}")}]});
            seconds(|| exchange(serde_json::json!({"method": "textDocument/didChange", "params": params})))
        }));
        server.kill().and_then(|()| server.wait()).unwrap();
        time
    }
}

fn exchange(input: &mut impl Write, output: &mut impl BufRead, message: serde_json::Value) {
    serde_json::from_value::<lsp_server::Message>(message)
        .unwrap()
        .write(input)
        .unwrap();
    lsp_server::Message::read(output).unwrap().unwrap();
}
