//! The answer to one request, and the record of how it came about.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::policy::{Objection, Policy};
use super::{Failure, FailureCause};
use crate::diagnostic::Note;
use crate::kubernetes::ValidationAction;
use crate::object::{Change, Step, Str, Value, changes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    /// The object could not be decoded.
    Decoding,
    Plugin,
    /// A mutating policy failed or could not be set up.
    Mutation,
    /// The object is not valid after mutation.
    Validation,
    /// A validating policy refused it.
    Policy,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Denial {
    pub(crate) stage: Stage,
    /// In the server's words.
    pub(crate) message: String,
    pub(crate) policy: Option<Str>,
    /// Set if the policy denies because it failed, and not because a validation was false.
    pub(crate) cause: Option<FailureCause>,
    policy_message: Option<String>,
    short_message: Option<String>,
}

impl Denial {
    pub(super) fn new(stage: Stage, message: String) -> Self {
        Self {
            stage,
            message,
            policy: None,
            cause: None,
            policy_message: None,
            short_message: None,
        }
    }

    pub(super) fn by(self, objection: Objection) -> Self {
        Self {
            policy: Some(objection.policy),
            cause: objection.cause,
            policy_message: Some(objection.message),
            ..self
        }
    }

    pub(super) fn shortened_to(self, short_message: String) -> Self {
        Self {
            short_message: Some(short_message),
            ..self
        }
    }

    /// What the policy itself said, without the server's words around it.
    pub(crate) fn policy_message(&self) -> Option<&str> {
        self.policy_message.as_deref()
    }

    /// The message without the examples and regular expressions that validation appends.
    pub(crate) fn short_message(&self) -> &str {
        self.short_message.as_ref().unwrap_or(&self.message)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Actor {
    Plugin(&'static str),
    Policy(Str),
}

/// Which versions of the object an [`Outcome`] keeps. There may be one for each policy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum History {
    /// The first and the last.
    Ends,
    /// Those before and after each edit.
    #[default]
    Edits,
    /// Also the one that each policy was given.
    Visits,
}

/// One change to the object.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub(crate) by: Actor,
    /// Both are null with [`History::Ends`].
    pub(crate) before: Value,
    pub(crate) after: Value,
    /// Null unless a policy ran with some.
    pub(crate) params: Value,
}

/// What a validating policy has against a request, whether or not the client hears of it.
#[derive(Clone, Debug)]
pub(crate) struct Violation {
    pub(crate) policy: Str,
    /// Its position among the policy's validations. None if the policy failed instead.
    pub(crate) validation: Option<usize>,
    /// The strictest of its binding's actions.
    pub(crate) level: ValidationAction,
    pub(crate) message: String,
    pub(crate) params: Value,
}

/// What a policy was given, once its rules and selectors had matched.
#[derive(Clone, Debug)]
pub(crate) struct Visit {
    pub(crate) policy: Str,
    pub(crate) mutates: bool,
    pub(crate) object: Value,
    pub(crate) params: Value,
}

/// One run of a mutating policy, for finding out whether order matters.
#[derive(Clone, Debug)]
pub(super) struct Run {
    pub(super) policy: Arc<Policy>,
    pub(super) written: Vec<Vec<Step>>,
}

/// Why a policy did nothing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Skip {
    Unbound,
    Exempt,
    NotStatic,
    Rules,
    Excluded,
    NamespaceSelector,
    ObjectSelector,
    NoParams,
    Condition(Str),
    NoChange,
    Passed,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unbound => "it has no binding",
            Self::Exempt => "the server runs no policy on this kind",
            Self::NotStatic => "the server runs only static policies on this kind",
            Self::Rules => "no rule covers this resource, name and operation",
            Self::Excluded => "an exclusion covers this request",
            Self::NamespaceSelector => "its namespace selector does not match",
            Self::ObjectSelector => "its object selector does not match",
            Self::NoParams => "its params are not in the context",
            Self::Condition(name) => return write!(f, "its condition `{name}` is false"),
            Self::NoChange => "it ran and changed nothing",
            Self::Passed => "it ran and passed",
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    /// The object as the first policy sees it.
    pub(crate) before_policies: Value,
    /// The object after mutating admission. Null for a delete.
    pub(crate) object: Value,
    pub(crate) edits: Vec<Edit>,
    pub(crate) denial: Option<Denial>,
    /// What the server would send to the client.
    pub(crate) warnings: Vec<String>,
    /// At every level. The server reports only one of those that deny.
    pub(crate) violations: Vec<Violation>,
    /// The object as validating policies saw it, if there are violations.
    pub(crate) validated: Value,
    /// By `policy/key`.
    pub(crate) audit_annotations: BTreeMap<String, String>,
    /// What admitc has to say: assumptions, and answers that could have been otherwise.
    pub(crate) notes: Vec<Note>,
    pub(crate) failures: Vec<Failure>,
    /// Kept only for a request that asks for an explanation.
    pub(crate) skipped: Vec<(Str, Skip)>,
    /// Kept only with [`History::Visits`].
    pub(crate) visits: Vec<Visit>,
    /// The cost of the costliest expression.
    pub(crate) peak_cost: u64,
    /// Whether a list was built by walking a map.
    pub(crate) used_map_order: bool,
    /// Whether another order of policies or map keys gives another answer. A note says which.
    /// Only [`Cluster::admit`](super::Cluster::admit) finds that out.
    pub(crate) depends_on_order: bool,
    pub(super) runs: Vec<Run>,
    pub(super) history: History,
    /// The notes again, to tell a repeat at once.
    pub(super) noted: HashSet<String>,
}

impl Outcome {
    /// Whether policies changed the object.
    pub(crate) fn changed(&self) -> bool {
        self.before_policies != self.object
    }

    pub(crate) fn patch(&self) -> Vec<Change> {
        changes(&self.before_policies, &self.object)
    }

    /// Whether both admit the same object, or both deny.
    pub(crate) fn agrees_with(&self, other: &Outcome) -> bool {
        match (&self.denial, &other.denial) {
            (None, None) => self.object == other.object,
            (mine, theirs) => mine.is_some() && theirs.is_some(),
        }
    }

    /// Keeps the change from `before` to the present object, and says whether there is one.
    pub(super) fn record(&mut self, by: Actor, before: Value) -> bool {
        self.record_run(by, before, &Value::Null)
    }

    pub(super) fn record_run(&mut self, by: Actor, before: Value, params: &Value) -> bool {
        let changed = before != self.object;
        if changed {
            let (before, after) = match self.history {
                History::Ends => (Value::Null, Value::Null),
                History::Edits | History::Visits => (before, self.object.clone()),
            };
            self.edits.push(Edit {
                by,
                before,
                after,
                params: params.clone(),
            });
        }
        changed
    }

    pub(super) fn note(&mut self, note: impl Into<Note>) {
        let note = note.into();
        if self.noted.insert(note.text.clone()) {
            self.notes.push(note);
        }
    }
}
