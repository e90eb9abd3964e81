//! The text that `expect snapshot` keeps of a test's answer.

use super::case::{Case, Scenario};
use crate::admission::Outcome;
use crate::object::{Secrets, checksum, is_secret, text_diff, without_values_of};

impl Scenario {
    pub(crate) fn secrets(&self) -> Secrets {
        let of_params = self.context.secret_values();
        Secrets::new([&self.request.object, &self.request.old], of_params)
    }
}

impl Case {
    pub(super) fn secrets(&self) -> Secrets {
        let objects = [
            &self.scenario.request.object,
            &self.scenario.request.old,
            &self.outcome.object,
        ];
        Secrets::new(objects, self.scenario.context.secret_values())
    }

    pub(super) fn snapshot(&self) -> String {
        let secrets = self.secrets();
        let mut text = secrets.mask_diff(&changes(&self.outcome));
        if let Some(denial) = &self.outcome.denial {
            text += &format!("denied: {}\n", secrets.mask_message(&denial.message));
        }
        let less_masked = self.less_masked_snapshot();
        if text.is_empty() || text == less_masked {
            return less_masked;
        }
        text + &pin(&less_masked)
    }

    /// With only the whole values of the given Secret masked. That is what admitc 0.1.0 stored, so
    /// it never changes, and a file that holds it passes.
    fn less_masked_snapshot(&self) -> String {
        let mut text = changes(&self.outcome);
        if let Some(denial) = &self.outcome.denial {
            let message = without_values_of(&denial.message, &self.scenario.request.object);
            text += &format!("denied: {message}\n");
        }
        if text.is_empty() {
            "unchanged\n".to_owned()
        } else {
            text
        }
    }
}

/// A last line, so that the test still fails when what is masked changes.
fn pin(less_masked: &str) -> String {
    format!(
        "checksum of the masked text: {:04x}\n",
        checksum(less_masked)
    )
}

/// Whether `stored` is the text that `snapshot` pins.
pub(crate) fn is_less_masked(stored: &str, snapshot: &str) -> bool {
    snapshot.ends_with(&pin(stored))
}

fn changes(outcome: &Outcome) -> String {
    let mut text = text_diff(&outcome.before_policies, &outcome.object);
    // The diff masks a Secret's values, and the test must still fail when they change.
    if is_secret(&outcome.object) && outcome.changed() {
        let sum = checksum(&outcome.object.field("data").to_string());
        text += &format!("checksum of the values: {sum:04x}\n");
    }
    text
}
