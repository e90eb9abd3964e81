//! Keeps debug containers from a `require` about fields that they cannot have, such as resources.
//! It could only pass them all or refuse them all, and refusing would break `kubectl debug`.

use crate::ir::{Expr, ExprKind, Extent, Frame, Let, LetKind, LoopVariables, Read, Requirement};
use crate::kubernetes::{LASTING_CONTAINER_LISTS, NOT_IN_DEBUG_CONTAINERS};

pub(super) fn spared(requirement: Requirement) -> Requirement {
    let own_reads = requirement.test.reads(Extent::Value);
    let reads_around: Vec<Read> = requirement.frames.iter().flat_map(Frame::reads).collect();
    // As in `for c in containers where !has(c.resources.limits) { require false … }`.
    let fields = [&own_reads, &reads_around]
        .into_iter()
        .map(|reads| Vec::from_iter(reads.iter().filter_map(field_of_debug_container)))
        .find(|fields| !fields.is_empty());
    let is_impossible = |field: &&str| NOT_IN_DEBUG_CONTAINERS.contains(field);
    if !fields.is_some_and(|fields| fields.iter().all(is_impossible)) {
        return requirement;
    }
    let frames = requirement.frames.iter().map(|frame| match frame {
        Frame::Loop { id, variables } => Frame::Loop {
            id: *id,
            variables: LoopVariables {
                range: with_lasting_containers(&variables.range),
                ..variables.clone()
            },
        },
        Frame::If { id, test, branch } => Frame::If {
            id: *id,
            test: with_lasting_containers(test),
            branch: *branch,
        },
    });
    Requirement {
        frames: frames.collect(),
        test: with_lasting_containers(&requirement.test),
        message: with_lasting_containers(&requirement.message),
        ..requirement
    }
}

/// `*` for all of them. A name only says which container is meant.
fn field_of_debug_container(read: &Read) -> Option<&str> {
    let pattern = read.path.pattern();
    let list = pattern
        .iter()
        .position(|key| *key == "ephemeralContainers")?;
    match pattern.get(list + 2) {
        Some(&"name") => None,
        Some(field) => Some(field),
        None => (read.extent == Extent::Value).then_some("*"),
    }
}

fn is_containers(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Named(named) if named.kind == LetKind::Containers)
}

fn with_lasting_containers(expr: &Expr) -> Expr {
    match &expr.kind {
        ExprKind::Named(named) if is_containers(expr) => {
            let lists = named
                .value
                .kind
                .children()
                .take(LASTING_CONTAINER_LISTS.len());
            let joined = Expr::concat(lists.cloned(), expr.ty.clone());
            Let::new("lastingContainers", LetKind::Containers, joined).expr()
        }
        kind if expr.any(&mut is_containers) => {
            expr.with_kind(kind.map_children(with_lasting_containers))
        }
        _ => expr.clone(),
    }
}
