//! Runs one kubectl command on many objects, and says what became of each.

use std::io::Write;
use std::process::Command;

use super::cluster::{Cluster, settle};
use super::refusal::Cause;
use super::specimen::Specimen;
use crate::server::program;

/// How kubectl starts the text of one error, which may have several lines.
const ERROR_STARTS: [&str; 4] = ["Error from server", "error: ", "The ", "Warning: "];

/// The server's words, if it refuses.
pub(super) type Answer = Result<(), String>;

struct Printed {
    is_success: bool,
    stdout: String,
    errors: Vec<String>,
}

impl Cluster {
    /// The answers are in the order of the specimens.
    pub(super) fn kubectl(&self, arguments: &[&str], specimens: &[&Specimen<'_>]) -> Vec<Answer> {
        let mut answers: Vec<Answer> = vec![Ok(()); specimens.len()];
        let mut pending: Vec<usize> = (0..specimens.len()).collect();
        settle(|| {
            let batch: Vec<&Specimen<'_>> = pending.iter().map(|at| specimens[*at]).collect();
            for (at, answer) in pending.iter().zip(self.once_each(arguments, &batch)) {
                answers[*at] = answer;
            }
            pending.retain(|at| answers[*at].as_ref().is_err_and(|words| is_passing(words)));
            pending.clone()
        });
        answers
    }

    /// Some commands stop at their first error, and some errors name no object. What is left open
    /// is tried again, at worst one by one.
    fn once_each(&self, arguments: &[&str], specimens: &[&Specimen<'_>]) -> Vec<Answer> {
        let mut answers: Vec<Option<Answer>> = vec![None; specimens.len()];
        let mut limit = usize::MAX;
        loop {
            let open = (0..specimens.len()).filter(|at| answers[*at].is_none());
            let open: Vec<usize> = open.take(limit).collect();
            if open.is_empty() {
                return answers.into_iter().flatten().collect();
            }
            let batch: Vec<&Specimen<'_>> = open.iter().map(|at| specimens[*at]).collect();
            let printed = self.run(arguments, &batch);
            for at in &open {
                answers[*at] = printed.answer_for(specimens[*at]);
            }
            if let [only] = open[..] {
                answers[only].get_or_insert_with(|| Err(printed.errors.join("\n")));
            }
            let has_moved = open.iter().any(|at| answers[*at].is_some());
            limit = if has_moved { usize::MAX } else { 1 };
        }
    }

    /// One Pod at a time, since kubectl prints nothing for a success. Given a file, it crashes.
    pub(super) fn debug(&self, pod: &Specimen<'_>, image: &str) -> Answer {
        let mut command = self.command();
        command
            .args(["debug", pod.name(), "--namespace", &pod.subject.name])
            .args(["--image", image, "--profile=restricted"]);
        let printed = Printed::by(&mut command);
        if printed.is_success {
            Ok(())
        } else {
            Err(printed.errors.join("\n"))
        }
    }

    fn run(&self, arguments: &[&str], specimens: &[&Specimen<'_>]) -> Printed {
        let mut manifests = tempfile::NamedTempFile::new_in(self.folder.path()).unwrap();
        let lines: Vec<String> = specimens.iter().map(|it| it.manifest.to_string()).collect();
        manifests.write_all(lines.join("\n").as_bytes()).unwrap();
        let mut command = self.command();
        command
            .args(arguments)
            .arg("--filename")
            .arg(manifests.path());
        Printed::by(&mut command)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(program("kubectl").unwrap());
        command
            .arg("--kubeconfig=kubeconfig")
            .current_dir(self.folder.path())
            .env_clear()
            .env("HOME", self.folder.path());
        command
    }
}

fn is_passing(words: &str) -> bool {
    matches!(Cause::of(words), Cause::NotReady | Cause::Overtaken)
}

impl Printed {
    fn by(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let mut errors: Vec<String> = Vec::new();
        for line in String::from_utf8_lossy(&output.stderr).lines() {
            let is_start = ERROR_STARTS.iter().any(|start| line.starts_with(start));
            match errors.last_mut() {
                // The patch that kubectl tried, which would crowd out the reason.
                Some(_) if line.starts_with('{') => {}
                Some(error) if !is_start => *error += &format!("\n{line}"),
                _ => errors.push(line.to_owned()),
            }
        }
        errors.retain(|error| !error.starts_with("Warning: "));
        Self {
            is_success: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            errors,
        }
    }

    /// Names are unique on the server. kubectl prints `KIND/NAME DONE` or `KIND "NAME" DONE`.
    fn answer_for(&self, specimen: &Specimen<'_>) -> Option<Answer> {
        let quoted = format!("\"{}\"", specimen.name());
        let after_kind = format!("/{} ", specimen.name());
        if self.is_success || self.stdout.contains(&after_kind) || self.stdout.contains(&quoted) {
            return Some(Ok(()));
        }
        let error = self.errors.iter().find(|error| error.contains(&quoted))?;
        Some(Err(error.clone()))
    }
}
