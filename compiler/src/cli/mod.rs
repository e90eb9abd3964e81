//! The command line. It takes the arguments, reads and writes the files, and gives the exit status.
//! It makes no decision about the language.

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
mod static_output;
mod terminal;
mod test;

use std::io;
use std::process::ExitCode;

use arguments::{Arguments, Command, Settings};
use clap::{CommandFactory, Parser};

use crate::diagnostic::InternalError;
use crate::lsp;
use crate::project::LoadError;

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

impl From<&str> for Stop {
    fn from(message: &str) -> Self {
        Self::Unusable(message.to_owned())
    }
}

impl From<LoadError> for Stop {
    fn from(error: LoadError) -> Self {
        Self::Unusable(error.to_string())
    }
}

impl From<InternalError> for Stop {
    fn from(error: InternalError) -> Self {
        Self::Unusable(error.to_string())
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let status = match run_in_pool(Arguments::parse()) {
        Ok(status) | Err(Stop::Reported(status)) => status,
        Err(Stop::Unusable(message)) => {
            terminal::error(&message);
            Status::Unusable
        }
    };
    ExitCode::from(status as u8)
}

/// The main thread's stack is too small, so all work is done on the pool's threads.
fn run_in_pool(arguments: Arguments) -> Result<Status, Stop> {
    let pool = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build()
        .map_err(|error| error.to_string())?;
    pool.install(|| dispatch(arguments))
}

fn dispatch(Arguments { settings, command }: Arguments) -> Result<Status, Stop> {
    match command {
        Command::Compile(arguments) => compile::compile(&arguments, &settings),
        Command::Check(arguments) => compile::check(&arguments, &settings),
        Command::Test(arguments) => test::run(&arguments, &settings),
        Command::Apply(arguments) => apply::run(&arguments, &settings),
        Command::Fmt(arguments) => fmt::run(&arguments),
        Command::Import(arguments) => import::run(&arguments, &settings),
        Command::Lsp { stdio: _ } => language_server(&settings),
        Command::Init { folder } => init::run(&folder),
        Command::Explain { code } => explain::run(code.as_deref()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "admitc", &mut script);
            terminal::print_bytes(&script)?;
            Ok(Status::Fine)
        }
    }
}

/// The protocol asks for status 1 from a server that ends without having been shut down.
fn language_server(settings: &Settings) -> Result<Status, Stop> {
    let served = lsp::serve(
        &mut io::stdin().lock(),
        &mut io::stdout().lock(),
        &files::Disk,
        &|path| load::for_editor(path, settings),
    );
    match served {
        Ok(lsp::Phase::ShutDown) => Ok(Status::Fine),
        Ok(lsp::Phase::Uninitialized | lsp::Phase::Serving) => Ok(Status::Finding),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Status::Finding),
        Err(error) => Err(format!("cannot talk to the editor: {error}").into()),
    }
}
