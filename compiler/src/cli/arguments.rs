//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::admission::Time;
use crate::emit::Format;
use crate::kubernetes::{GateSettings, Operation, Releases};
use crate::project::LevelSetting;

/// Compiles short, typed rules to Kubernetes admission policies, and runs such policies offline
#[derive(Parser)]
#[command(
    name = "admitc",
    version,
    after_help = "Exit status: 0 all is well, 1 a finding, \
                  2 a wrong call or an input that cannot be read."
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    pub(super) settings: Settings,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Settings, also in admitc.toml")]
pub(super) struct Settings {
    /// The version that the policies are for, 1.34 to 1.37, or several as in 1.34,1.37
    /// [default: 1.36]
    #[arg(long, global = true, value_name = "VERSION")]
    pub(super) kubernetes: Vec<Releases>,
    /// The feature gates that the cluster sets, as kube-apiserver takes them
    #[arg(
        long,
        global = true,
        value_name = "NAME=BOOL,...",
        allow_hyphen_values = true
    )]
    pub(super) feature_gates: Vec<GateSettings>,
    /// A file or folder with more CRDs
    #[arg(long, global = true, value_name = "PATH")]
    pub(super) schema: Vec<PathBuf>,
    /// Override a constant
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = assignment)]
    pub(super) set: Vec<(String, String)>,
    /// Enforce POLICY, POLICY/RULE or * at a level: deny, warn, audit or off
    #[arg(long, global = true, value_name = "NAME=LEVEL", value_parser = LevelSetting::from_flag)]
    pub(super) level: Vec<LevelSetting>,
    /// What `compile --out` writes, and so how policies reach the server [default: yaml]
    #[arg(long, global = true, value_enum)]
    pub(super) format: Option<Format>,
    /// Fail on warnings too
    #[arg(long, global = true)]
    pub(super) deny_warnings: bool,
    /// Use this environment of admitc.toml
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) env: Option<String>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Check rules, run their tests, and print the policies
    #[command(after_help = "Examples:\n  \
                      admitc compile policies | kubectl apply -f -\n  \
                      admitc compile policies --out deploy --format kustomize")]
    Compile(Compile),
    /// Check rules or hand-written policy YAML
    #[command(after_help = "Example:\n  admitc check policies --deny-warnings -o github")]
    Check(Check),
    /// Run tests
    #[command(after_help = "Example:\n  admitc test policies --filter opt-out --coverage")]
    Test(Test),
    /// Show what admission would do to objects
    #[command(after_help = "Examples:\n  \
                      admitc apply --policy policies pod.yaml\n  \
                      kubectl get pods -A -o yaml | admitc apply --policy policies --summary")]
    Apply(Box<Apply>),
    /// Format rule files in place
    #[command(after_help = "Example:\n  admitc fmt --check policies")]
    Fmt(Fmt),
    /// Print Kyverno or Gatekeeper mutations as rules
    #[command(after_help = "Example:\n  \
                      admitc import policy.yaml --tests kyverno-test.yaml > policy.admit")]
    Import(Import),
    /// Run the language server on standard input and output
    #[command(after_help = "Example, in Neovim:\n  \
                      vim.lsp.start({ name = 'admitc', cmd = { 'admitc', 'lsp' } })")]
    Lsp {
        /// Some clients pass this
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Start a project
    #[command(after_help = "Example:\n  admitc init && admitc compile")]
    Init {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Give the reason for an error or warning, with a wrong and a fixed example
    #[command(after_help = "Example:\n  admitc explain E0203")]
    Explain {
        /// Without one, list them all
        code: Option<String>,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(admitc completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(super) struct Compile {
    /// Rule files, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    pub(super) paths: Vec<PathBuf>,
    /// Write one file for each policy into this folder
    #[arg(long, value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
    /// Where the API server finds the folder of `--format static` [default: the path of --out]
    #[arg(long, value_name = "DIR", requires = "out", value_parser = path_on_node)]
    pub(super) static_dir: Option<String>,
    /// Write nothing, show how the folder differs, and exit with 1 if it does
    #[arg(long, requires = "out")]
    pub(super) check: bool,
    /// Print an Argo CD ignoreDifferences list for what the policies add or default
    #[arg(long, conflicts_with = "out")]
    pub(super) argocd: bool,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Findings {
    /// For people, on standard error
    #[default]
    Text,
    /// One JSON object on each line
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// GitHub Actions annotations
    Github,
}

#[derive(Args)]
pub(super) struct Check {
    /// Rule files, policy YAML, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    pub(super) paths: Vec<PathBuf>,
    /// How to report errors and warnings
    #[arg(short, long, value_enum, default_value_t)]
    pub(super) output: Findings,
}

#[derive(Args)]
pub(super) struct Test {
    /// Rule files, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    pub(super) paths: Vec<PathBuf>,
    /// Run only the tests that have this in their name
    #[arg(long, value_name = "TEXT")]
    pub(super) filter: Option<String>,
    /// Write snapshots, and remove those that no test uses
    #[arg(long)]
    pub(super) update: bool,
    /// List the statements and branches that no test reached
    #[arg(long)]
    pub(super) coverage: bool,
    /// Write coverage to this file as LCOV
    #[arg(long, value_name = "FILE")]
    pub(super) lcov: Option<PathBuf>,
    /// Fail if less than this share of the statements and branches is reached
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub(super) min_coverage: Option<f64>,
    /// Write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(super) junit: Option<PathBuf>,
    /// Also run the tests on a throw-away kube-apiserver, from KUBEBUILDER_ASSETS or PATH
    #[arg(long)]
    pub(super) server: bool,
    /// How to report errors and warnings
    #[arg(short, long, value_enum, default_value_t)]
    pub(super) output: Findings,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Output {
    /// What changed, and which policy did it
    #[default]
    Diff,
    /// The manifests with the policies' changes and no server defaults
    Yaml,
    /// One line for each object
    Json,
    /// For a pull-request comment, with --summary or --against
    Markdown,
}

#[derive(Args)]
pub(super) struct Apply {
    /// Objects or AdmissionReviews as YAML or JSON, or folders of them. Without any, or with -, standard input
    #[arg(value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// Rule files, policy YAML, or folders to search for them
    #[arg(long, value_name = "PATH", required = true)]
    pub(super) policy: Vec<PathBuf>,
    /// What the cluster already holds: Namespaces, params, CRDs, RBAC
    #[arg(long, value_name = "PATH")]
    pub(super) context: Vec<PathBuf>,
    /// Stored objects. An input with the same kind, namespace and name is an update
    #[arg(long, value_name = "PATH")]
    pub(super) old: Vec<PathBuf>,
    /// The user who asks
    #[arg(long = "as", value_name = "USER", default_value = "admitc")]
    pub(super) user: String,
    /// A group of that user
    #[arg(long = "as-group", value_name = "GROUP")]
    pub(super) groups: Vec<String>,
    /// A value in that user's `extra`
    #[arg(long = "as-extra", value_name = "KEY=VALUE", value_parser = assignment)]
    pub(super) extra: Vec<(String, String)>,
    /// The time of the requests, such as 2027-07-01 or 2027-07-01T09:30:00Z [default: now]
    #[arg(long, value_name = "TIME", conflicts_with = "server")]
    pub(super) now: Option<Time>,
    /// The namespace for objects that name none [default: default]
    #[arg(short, long)]
    pub(super) namespace: Option<String>,
    /// create, update, delete or connect [default: update for a stored object, else create]
    #[arg(long, value_parser = operation)]
    pub(super) operation: Option<Operation>,
    /// Send the objects to this subresource, such as status or deployments/scale
    #[arg(long, value_name = "NAME")]
    pub(super) subresource: Option<String>,
    /// Mark the requests as dry runs, as request.dryRun shows
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Leave out what the server's own admission plugins would do
    #[arg(long)]
    pub(super) no_builtin_plugins: bool,
    /// How to show the results
    #[arg(short, long, value_enum, default_value_t)]
    pub(super) output: Output,
    /// Say why each policy and statement did what it did, or nothing
    #[arg(long, conflicts_with_all = ["summary", "against"])]
    pub(super) explain: bool,
    /// Count what each policy would change, deny, warn of or audit, by namespace
    #[arg(long)]
    pub(super) summary: bool,
    /// List only the objects whose outcome differs from that under these earlier policies
    #[arg(long, value_name = "PATH")]
    pub(super) against: Vec<PathBuf>,
    /// Also send each object to a throw-away kube-apiserver, and exit with 2 if its answer differs
    #[arg(long)]
    pub(super) server: bool,
}

#[derive(Args)]
pub(super) struct Fmt {
    /// Rule files, folders to search for them, or - for standard input
    #[arg(value_name = "PATH", default_value = ".")]
    pub(super) paths: Vec<PathBuf>,
    /// Write nothing, show what would change, and exit with 1 if anything would
    #[arg(long)]
    pub(super) check: bool,
}

#[derive(Args)]
#[command(override_usage = "admitc import [OPTIONS] <FILE>... [--tests [<FILE>]]")]
pub(super) struct Import {
    /// Kyverno policies or Gatekeeper mutators, folders of them, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    pub(super) files: Vec<PathBuf>,
    /// Also turn the cases of a kyverno-test.yaml into tests
    /// [default: the one beside the first FILE]
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    pub(super) tests: Option<Option<PathBuf>>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}

/// A control-plane node is a Linux machine, whatever this one is.
pub(super) fn path_on_node(text: &str) -> Result<String, &'static str> {
    if text.starts_with('/') {
        Ok(text.to_owned())
    } else {
        Err("the API server takes only an absolute path, such as /etc/kubernetes/admission")
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or("give a number from 0 to 100")
}

fn operation(text: &str) -> Result<Operation, &'static str> {
    Operation::from_name(text).ok_or("the operations are create, update, delete and connect")
}
