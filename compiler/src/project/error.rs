//! Why a file or a whole project could not be loaded.

use std::fmt;
use std::path::PathBuf;

use super::{Inputs, shown};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::object::ReadError;

#[derive(Debug)]
pub(crate) enum LoadError {
    /// The file imports itself.
    Cycle {
        path: PathBuf,
    },
    /// A chain of imports has more files than the limit.
    TooDeep {
        limit: usize,
    },
    /// `reason` is the provider's own, such as the system's.
    Unreadable {
        path: PathBuf,
        reason: String,
    },
    TooLarge {
        path: PathBuf,
        limit_bytes: u64,
    },
    BadEncoding {
        path: PathBuf,
        error: ReadError,
    },
    /// A link to a folder that holds it.
    LinkLoop {
        path: PathBuf,
    },
    NotARuleFile {
        path: PathBuf,
    },
    /// A `use` finds no policy, binding or exception there.
    NothingToUse {
        path: PathBuf,
    },
    /// A `load` leads there.
    OutsideProject {
        path: PathBuf,
    },
    NoInputs {
        paths: Vec<PathBuf>,
        wanted: Inputs,
    },
}

impl LoadError {
    /// As a mistake in the rule file that names the path at `span`.
    pub(super) fn report(&self, span: Span) -> Diagnostic {
        let message = self.to_string();
        match self {
            Self::Cycle { .. } | Self::TooDeep { .. } => {
                Diagnostic::new(Code::Cycle, span, message)
                    .help("move what the files share into one that imports none of them")
            }
            Self::NothingToUse { .. } => Diagnostic::new(Code::NothingToUse, span, message).help(
                "`use` takes policy YAML, a folder of it, or one rule file; for constants, \
                 functions and blocks write `import`, and for CRDs `schema`",
            ),
            Self::OutsideProject { .. } => Diagnostic::new(Code::UnreadableFile, span, message)
                .help(
                    "`load` stays inside the folder of admitc.toml, or without one inside that \
                     of the rules, so that a rule cannot copy any file into its output",
                ),
            Self::Unreadable { .. }
            | Self::TooLarge { .. }
            | Self::BadEncoding { .. }
            | Self::LinkLoop { .. }
            | Self::NotARuleFile { .. }
            | Self::NoInputs { .. } => Diagnostic::new(Code::UnreadableFile, span, message)
                .help("a path is relative to the file that names it"),
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cycle { path } => write!(
                f,
                "`{}` imports itself, directly or through other files",
                shown(path)
            ),
            Self::TooDeep { limit } => {
                write!(f, "imports go deeper than the limit of {limit} files")
            }
            Self::Unreadable { path, reason } => {
                write!(f, "cannot read `{}`: {reason}", shown(path))
            }
            Self::TooLarge { path, limit_bytes } => write!(
                f,
                "`{}` is larger than the limit of {} MB",
                shown(path),
                limit_bytes >> 20
            ),
            Self::BadEncoding { path, error } => write!(
                f,
                "{}:{}: {}; save the file as UTF-8",
                shown(path),
                error.line,
                error.message
            ),
            Self::LinkLoop { path } => {
                write!(f, "`{}` is a link to a folder that holds it", shown(path))
            }
            Self::NotARuleFile { path } => write!(
                f,
                "`{}` is not a rule file, which ends in .admit; \
                 `check` and `apply` also take policy YAML",
                shown(path)
            ),
            Self::NothingToUse { path } => {
                write!(f, "there is no policy to use in `{}`", shown(path))
            }
            Self::OutsideProject { path } => {
                write!(f, "`{}` is outside the project", shown(path))
            }
            Self::NoInputs { paths, wanted } => {
                let wanted = match wanted {
                    Inputs::Rules => "rule files (*.admit)",
                    Inputs::RulesAndYaml => "rule files (*.admit) or admission policies",
                };
                let places: Vec<String> = paths
                    .iter()
                    .map(|path| format!("`{}`", shown(path)))
                    .collect();
                write!(f, "there are no {wanted} in {}", places.join(", "))
            }
        }
    }
}
