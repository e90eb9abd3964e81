//! Writes that the author did not spell out, but without which the server refuses the result.

use super::{Action, Expr, Frame, PathStep, Write};
use crate::kubernetes::Resource;

/// The Priority plugin has already copied the old class's values into a Pod, and refuses one whose
/// class disagrees with them. So a change of class removes them, unless the policy writes them.
pub(super) fn implied_writes(resource: &Resource, writes: &[Write]) -> Vec<Write> {
    let mut implied = Vec::new();
    if !resource.holds("core.v1.Pod") {
        return implied;
    }
    for field in ["priority", "preemptionPolicy"] {
        if writes.iter().any(|write| writes_to_spec(write, field)) {
            continue;
        }
        let changes = writes
            .iter()
            .filter(|write| writes_to_spec(write, "priorityClassName"));
        implied.extend(changes.filter_map(|change| removal_beside(change, field)));
    }
    implied
}

fn writes_to_spec(write: &Write, field: &str) -> bool {
    write.path.pattern() == ["spec", field]
}

/// Removes a sibling of the place whenever the write changes that place.
fn removal_beside(write: &Write, field: &str) -> Option<Write> {
    let (owner, _) = write.place.parent()?;
    let mut frames = write.frames.clone();
    frames.push(Frame::when(changes_place(write)));
    Some(Write {
        statement: write.statement,
        provenance: write.provenance.clone(),
        frames,
        place: owner.strict_field(field)?,
        path: owner.path()?.child(PathStep::Key(field.into())),
        action: Action::Remove,
    })
}

fn changes_place(Write { place, action, .. }: &Write) -> Expr {
    match action {
        Action::Set {
            value,
            only_if_absent: true,
        } => Expr::all([place.presence().not(), value.presence()]),
        Action::Set {
            value,
            only_if_absent: false,
        } => Expr::all([value.presence(), place.equals(value).not()]),
        Action::Remove | Action::Insert(_) => place.presence(),
    }
}
