//! The command line. All reading and writing of files happens here, and no decision about the language.

mod apply;
mod arguments;
mod compile;
mod config;
mod explain;
mod files;
mod fmt;
mod import;
mod init;
mod load;
mod out_folder;
mod reports;
mod snapshots;
mod terminal;
mod test;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};

/// Expressions and objects are walked recursively, up to their stated limits.
const STACK_BYTES: usize = 64 << 20;

/// The exit status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    #[default]
    Fine,
    /// An error in a policy, a failed test, a denied object or drift.
    Finding,
    /// A wrong call, or an input that cannot be read.
    Unusable,
}

/// Why a command stopped early.
#[derive(Debug)]
enum Stop {
    Unusable(String),
    /// What went wrong has been printed.
    Reported(Status),
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Unusable(message)
    }
}

fn dispatch(Arguments { settings, command }: Arguments) -> Result<Status, Stop> {
    match command {
        Command::Compile(arguments) => compile::compile(&arguments, &settings),
        Command::Check(arguments) => compile::check(&arguments, &settings),
        Command::Test(arguments) => test::run(&arguments, &settings),
        Command::Apply(arguments) => apply::run(&arguments, &settings),
        Command::Fmt { paths, check } => fmt::run(&paths, check),
        Command::Import(arguments) => import::run(&arguments, &settings),
        Command::Lsp { stdio: _ } => {
            Ok(
                crate::lsp::serve(&|path, open| load::for_editor(path, open, &settings))
                    .map(|()| Status::Fine)?,
            )
        }
        Command::Init { folder } => init::run(&folder),
        Command::Explain { code } => explain::run(code.as_deref()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "admitc", &mut script);
            terminal::print(&String::from_utf8_lossy(&script)).map(|()| Status::Fine)
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let arguments = Arguments::parse();
    let pool = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build();
    let result = pool
        .map_err(|error| Stop::Unusable(error.to_string()))
        .and_then(|pool| pool.install(|| dispatch(arguments)));
    let status = result.unwrap_or_else(|stop| match stop {
        Stop::Reported(status) => status,
        Stop::Unusable(message) => {
            terminal::error(&message);
            Status::Unusable
        }
    });
    ExitCode::from(status as u8)
}
