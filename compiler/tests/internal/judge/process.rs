//! The judge's process, and the lines that go to and from it.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use crate::kubernetes::{Feature, Release};
use crate::object::{Value, object};
use crate::server::Answer;

pub(super) struct Process {
    child: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Process {
    pub(super) fn start(release: Release) -> Self {
        let judges = std::env::var_os("ADMITC_JUDGES").expect("ADMITC_JUDGES names no folder");
        let folder = PathBuf::from(judges).join(release.to_string());
        let mut command = Command::new(folder.join("judge"));
        command.arg("--openapi").arg(folder.join("openapi"));
        if !release.has(Feature::StableMutatingPolicies) {
            command.arg("--feature-gates=MutatingAdmissionPolicy=true");
        }
        // Compiling CEL makes much garbage, and memory is cheaper than collecting it.
        command.env("GOGC", "400");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().expect("run compiler/tests/judge/build");
        let mut process = Self {
            questions: child.stdin.take().unwrap(),
            answers: BufReader::new(child.stdout.take().unwrap()),
            child,
        };
        let own = process.exchange(&object! { "release" => true });
        assert_eq!(own.field("release").text(), release.to_string());
        process
    }

    fn exchange(&mut self, question: &Value) -> Value {
        let line = format!("{question}\n");
        self.questions.write_all(line.as_bytes()).unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        assert!(!answer.is_empty(), "the judge ended at: {line:.3000}");
        Value::from_json(&answer).unwrap()
    }

    pub(super) fn ask(&mut self, verb: &str, subject: Value) -> Answer {
        let answer = self.exchange(&object! { verb => subject });
        let warnings = answer.field("warnings").texts();
        Answer {
            object: answer.field("object").clone(),
            denial: answer.field("refusal").as_str().map(str::to_owned),
            warnings: warnings.map(str::to_owned).collect(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
