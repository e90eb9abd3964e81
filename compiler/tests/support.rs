//! A temporary folder in which to run admitc.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(crate) const ADMITC: &str = env!("CARGO_BIN_EXE_admitc");
pub(crate) const LABEL: &str =
    "policy team {\n  match Pod\n  set metadata.labels[\"team\"] = \"web\"\n}\n";
pub(crate) const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n\
    spec: {containers: [{name: app, image: 'app:1'}]}\n";

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The files under a folder that have the extension, or all for an empty one.
pub(crate) fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    entries
        .filter(|path| path.is_file() && path.to_str().unwrap().ends_with(extension))
        .collect()
}

pub(crate) fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

pub(crate) fn snapshot(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(root().join("snapshots"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    /// Gives standard output.
    #[track_caller]
    pub(crate) fn passes(self) -> String {
        self.exits(0, "").out
    }

    #[track_caller]
    pub(crate) fn exits(self, status: i32, saying: &str) -> Self {
        assert!(
            self.status == status && (self.err.contains(saying) || self.out.contains(saying)),
            "exit {}\n{}\n{}",
            self.status,
            self.out,
            self.err
        );
        self
    }

    pub(crate) fn json_lines(&self) -> Vec<serde_json::Value> {
        self.out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

pub(crate) struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            sandbox.write(name, text);
        }
        sandbox
    }

    /// `folder` is absolute, or relative to the checkout.
    pub(crate) fn copy_of(folder: impl AsRef<Path>) -> Self {
        let sandbox = Self::new(&[]);
        let folder = root().join(folder);
        for path in files_in(&folder, "") {
            sandbox.write(path.strip_prefix(&folder).unwrap(), read(&path));
        }
        sandbox
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// The name and text of each file in a folder.
    pub(crate) fn contents(&self, folder: &str) -> Vec<(String, String)> {
        let folder = self.path(folder);
        files_in(&folder, "")
            .iter()
            .map(|path| {
                (
                    path.strip_prefix(&folder).unwrap().display().to_string(),
                    read(path),
                )
            })
            .collect()
    }

    /// A shell command in which `admitc` is the binary under test.
    pub(crate) fn command(&self, script: &str) -> Command {
        let mut folders = vec![Path::new(ADMITC).parent().unwrap().to_owned()];
        folders.extend(env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from));
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap()));
        let path = env::join_paths(folders).unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", script])
            .current_dir(self.0.path())
            .env("PATH", path)
            .env("NO_COLOR", "1")
            .env("KUBECONFIG", self.path("kubeconfig"));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, script: &str) -> Ran {
        self.pipe("", script)
    }

    pub(crate) fn pipe(&self, input: impl AsRef<[u8]>, script: &str) -> Ran {
        let mut child = self.command(script).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let input = input.as_ref().to_vec();
        // In a thread, or a child that fills its output pipe first would wait for ever.
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        Ran {
            // A process that a signal ended has no code.
            status: output.status.code().unwrap_or(-1),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}
