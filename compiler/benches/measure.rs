//! Runs programs, and takes their time and memory.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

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
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = BufWriter::new(File::create(self.path(name)).unwrap());
        for piece in pieces {
            file.write_all(piece.as_ref().as_bytes()).unwrap();
        }
        file.flush().unwrap();
    }

    /// `line` is a program and its arguments, and may end in `< FILE`.
    pub(crate) fn command(&self, line: &str) -> Command {
        let (line, input) = line
            .split_once(" < ")
            .map_or((line, None), |(line, input)| (line, Some(input)));
        let (program, arguments) = line.split_once(' ').unwrap();
        let mut command = Command::new(match std::env::var_os("KUBEBUILDER_ASSETS") {
            _ if program == "admitc" => PathBuf::from(ADMITC),
            Some(assets) => PathBuf::from(assets).join(program),
            None => PathBuf::from(program),
        });
        command
            .args(arguments.split(' '))
            .current_dir(self.0.path())
            .env("KUBECONFIG", self.path("no-kubeconfig"));
        command.stdin(input.map_or(Stdio::null(), |name| {
            File::open(self.path(name)).unwrap().into()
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

    fn quiet_command(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub(crate) fn status(&self, line: &str) -> i32 {
        self.quiet_command(line).status().unwrap().code().unwrap()
    }

    /// Only `apply` may exit with 1, which means that it denied an object.
    fn run(&self, line: &str) {
        let status = self.status(line);
        assert!(
            status == 0 || (status == 1 && line.contains("apply")),
            "{line}"
        );
    }

    /// The median of so many runs.
    pub(crate) fn time(&self, runs: usize, line: &str) -> f64 {
        median((0..runs).map(|_| seconds(|| self.run(line))))
    }

    pub(crate) fn peak_megabytes(&self, line: &str) -> f64 {
        let (peak, status) = self.peak_and_status(line);
        assert_ne!(status, 2, "{line}");
        peak
    }

    /// Linux's count of the most resident memory. `wait4` would count this process's memory in.
    pub(crate) fn peak_and_status(&self, line: &str) -> (f64, i32) {
        let mut child = self.quiet_command(line).spawn().unwrap();
        let mut peak = None;
        while child.try_wait().unwrap().is_none() {
            peak = peak_kilobytes(child.id()).or(peak);
            std::thread::sleep(Duration::from_millis(1));
        }
        (
            peak.unwrap() / 1000.0,
            child.wait().unwrap().code().unwrap(),
        )
    }

    /// The median time from an edit of the text to its diagnostics.
    pub(crate) fn edit_time(&self, text: &str) -> f64 {
        let mut server = self
            .command("admitc lsp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut input = server.stdin.take().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let uri = format!("file://{}", self.path("edited.admit").display());
        let initialize = json!({"id": 1, "method": "initialize", "params": {"capabilities": {}}});
        exchange(&mut input, &mut output, initialize);
        let document = json!({"uri": uri, "languageId": "admit", "version": 0, "text": text});
        let params = json!({"textDocument": document});
        let open = json!({"method": "textDocument/didOpen", "params": params});
        exchange(&mut input, &mut output, open);
        let time = median((0..31).map(|round| {
            let document = json!({"uri": uri, "version": round + 1});
            let changes = json!([{"text": format!("{text}// {round}")}]);
            let params = json!({"textDocument": document, "contentChanges": changes});
            let change = json!({"method": "textDocument/didChange", "params": params});
            seconds(|| exchange(&mut input, &mut output, change))
        }));
        server.kill().and_then(|()| server.wait()).unwrap();
        time
    }
}

/// None once the process has ended.
fn peak_kilobytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    rest.split_whitespace().next()?.parse().ok()
}

fn exchange(input: &mut impl Write, output: &mut impl BufRead, message: Value) {
    serde_json::from_value::<lsp_server::Message>(message)
        .unwrap()
        .write(input)
        .unwrap();
    lsp_server::Message::read(output).unwrap().unwrap();
}
