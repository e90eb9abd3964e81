//! A value under conditions and loops, and ways to rearrange those.

use crate::ir::{Expr, Frame, FrameId, LoopVariables, happens};

/// Gives its value once for each round of its frames.
pub(super) struct Step<T> {
    pub(super) frames: Vec<Frame>,
    pub(super) value: T,
}

/// The frames, and inside them one more condition.
pub(super) fn under(frames: &[Frame], test: Expr) -> Vec<Frame> {
    let mut frames = frames.to_vec();
    if !test.is_true() {
        frames.push(Frame::when(test));
    }
    frames
}

/// The frames, and inside them one more loop.
pub(super) fn looping(frames: &[Frame], variables: LoopVariables) -> Vec<Frame> {
    [frames, &[Frame::looping(variables)]].concat()
}

/// Whether the frames have any round.
pub(super) fn are_entered(frames: &[Frame]) -> Expr {
    happens(frames, Expr::truth(true))
}

/// The frames up to the last loop that `is_needed`, and the rest.
pub(super) fn split_after(
    frames: &[Frame],
    is_needed: impl Fn(FrameId, &LoopVariables) -> bool,
) -> (&[Frame], &[Frame]) {
    let last = frames.iter().rposition(|frame| {
        frame
            .as_loop()
            .is_some_and(|each| is_needed(frame.id(), each))
    });
    frames.split_at(last.map_or(0, |position| position + 1))
}

/// With the innermost loops that are not needed turned into a condition.
pub(super) fn collapsed(
    frames: &[Frame],
    is_needed: impl Fn(FrameId, &LoopVariables) -> bool,
) -> Vec<Frame> {
    let (needed, rest) = split_after(frames, is_needed);
    let conditions = rest
        .iter()
        .take_while(|frame| frame.as_loop().is_none())
        .count();
    let (kept, loops) = frames.split_at(needed.len() + conditions);
    under(kept, are_entered(loops))
}
