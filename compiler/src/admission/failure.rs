//! Why a policy could not give an answer: as data, and in the server's words.

use std::collections::HashSet;

use crate::cel::{Fault, FaultKind, Program};
use crate::object::Str;

/// The first patch releases in which `Object…{}` may stand inside a list or map.
pub(super) const NESTED_OBJECT_FIXES: &str = "1.35.8, 1.36.5 and 1.37";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureCause {
    /// An expression ended in an error.
    Evaluation,
    /// One expression passed the cost limit, or a policy's expressions passed their budget.
    CostLimit,
    /// The patch does not apply to the object.
    Patch,
    /// A JSON patch left something that the server cannot decode, such as a bad quantity.
    UndecodableResult,
    /// The server's request handler crashes.
    Crash,
    /// It crashes on an `Object…{}` inside a list or map. Some patch releases have a fix, and admitc
    /// does not know which one a cluster runs.
    NestedObjectCrash,
    /// A binding requires params, and there are none. The policy never ran, so only a
    /// [`Denial`](super::Denial) has this cause.
    MissingParams,
    /// The policy or binding cannot be set up for another reason. Likewise only in a denial.
    Setup,
}

impl FailureCause {
    /// Whether the request fails even if the policy ignores its errors.
    pub(super) fn ends_request(self) -> bool {
        matches!(
            self,
            Self::UndecodableResult | Self::Crash | Self::NestedObjectCrash
        )
    }
}

/// A policy's expression or patch that failed, whether or not its failure policy ignores that.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) policy: Str,
    pub(crate) cause: FailureCause,
    /// In the server's words.
    pub(crate) message: String,
    /// The message without the expression that it quotes.
    pub(crate) reason: String,
}

/// A [`Failure`] that is not yet put down to a policy.
#[derive(Clone, Debug)]
pub(super) struct PolicyError {
    pub(super) cause: FailureCause,
    pub(super) message: String,
    reason: String,
}

impl PolicyError {
    pub(super) fn new(cause: FailureCause, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            cause,
            reason: message.clone(),
            message,
        }
    }

    pub(super) fn in_expression(program: &Program, fault: &Fault) -> Self {
        Self {
            cause: match fault.kind {
                FaultKind::CostLimit => FailureCause::CostLimit,
                FaultKind::Other => FailureCause::Evaluation,
            },
            message: format!("expression '{}' resulted in error: {fault}", program.source),
            reason: fault.to_string(),
        }
    }

    pub(super) fn out_of_budget() -> Self {
        Self::new(
            FailureCause::CostLimit,
            "validation failed due to running out of cost budget, no further validation rules \
             will be run",
        )
    }

    pub(super) fn patch(message: impl Into<String>) -> Self {
        Self::new(FailureCause::Patch, message)
    }

    pub(super) fn crash(cause: &str) -> Self {
        Self::new(
            FailureCause::Crash,
            format!("the API server's request handler crashes and closes the connection: {cause}"),
        )
    }

    pub(super) fn nested_object_crash() -> Self {
        let cause = format!(
            "a JSONPatch value holds `Object…{{}}` inside a list or map (fixed in {NESTED_OBJECT_FIXES})"
        );
        Self {
            cause: FailureCause::NestedObjectCrash,
            ..Self::crash(&cause)
        }
    }

    /// The errors of several expressions as one.
    pub(super) fn of_all(errors: &[Self]) -> Self {
        let passed_limit = errors
            .iter()
            .any(|error| error.cause == FailureCause::CostLimit);
        Self {
            cause: if passed_limit {
                FailureCause::CostLimit
            } else {
                FailureCause::Evaluation
            },
            message: aggregate(errors.iter().map(|error| error.message.as_str())),
            reason: aggregate(errors.iter().map(|error| error.reason.as_str())),
        }
    }

    pub(super) fn of_policy(self, policy: &Str) -> Failure {
        Failure {
            policy: policy.clone(),
            cause: self.cause,
            message: self.message,
            reason: self.reason,
        }
    }
}

/// Several messages as one, in Kubernetes' way.
pub(super) fn aggregate<'a>(messages: impl Iterator<Item = &'a str>) -> String {
    let mut seen = HashSet::new();
    let distinct: Vec<&str> = messages.filter(|message| seen.insert(*message)).collect();
    match distinct.as_slice() {
        [only] => (*only).to_owned(),
        _ => format!("[{}]", distinct.join(", ")),
    }
}
