//! Decides which conditions the server tests before it runs a policy, and which the body tests.

use std::collections::BTreeMap;

use super::ConditionId;
use crate::ir::{
    Expr, ExprKind, Extent, Frame, LoopKind, LoopVariables, Path, ResourcePolicy, Root, Ty,
    Variable,
};
use crate::kubernetes::Operation;

/// The server takes 64 match conditions, and one may be needed for finalizers.
const MAX_CLAUSES: usize = 63;
/// What the server changes along with the finalizers.
const BOOKKEEPING: [&str; 4] = [
    "finalizers",
    "managedFields",
    "resourceVersion",
    "generation",
];

pub(super) struct Conditions {
    pub(super) matched: BTreeMap<ConditionId, Expr>,
    pub(super) in_body: Expr,
}

impl Conditions {
    /// `all` are the bodies of the same policy object, which share its match conditions.
    pub(super) fn of(body: &ResourcePolicy, all: &[ResourcePolicy]) -> Self {
        let mut matched = BTreeMap::new();
        let mut in_body = Vec::new();
        for (clause, condition) in body.conditions.iter().enumerate() {
            // A match condition never sees the namespace.
            let mut for_each_kind = all.iter().filter_map(|each| each.conditions.get(clause));
            if clause < MAX_CLAUSES && !for_each_kind.any(mentions_namespace) {
                matched.insert(ConditionId::Clause(clause), condition.clone());
            } else {
                in_body.push(condition.clone());
            }
        }
        Self {
            matched,
            in_body: Expr::all(in_body),
        }
    }

    /// Lets an update of the finalizers alone through, or an object could be stuck in deletion.
    pub(super) fn spare_finalizers(&mut self, body: &ResourcePolicy, all: &[ResourcePolicy]) {
        // Kinds that cannot be updated get the condition too, which spares telling them apart.
        let is_needed = all
            .iter()
            .any(|each| each.operations.contains(&Operation::Update) && spares_finalizers(each));
        if is_needed && spares_finalizers(body) {
            self.matched.insert(
                ConditionId::ChangesMoreThanFinalizers,
                changes_only_finalizers().not(),
            );
        }
    }
}

fn mentions_namespace(condition: &Expr) -> bool {
    condition.any(&mut |inner| {
        matches!(
            inner.kind,
            ExprKind::Root {
                root: Root::Namespace,
                ..
            }
        )
    })
}

fn spares_finalizers(body: &ResourcePolicy) -> bool {
    !body.names_operations
        && body.resource.schema.field("metadata").is_some()
        && !decides_by_finalizers(body)
}

fn decides_by_finalizers(body: &ResourcePolicy) -> bool {
    let requirements = body.effects().requirements;
    let frames = requirements
        .iter()
        .flat_map(|each| &each.frames)
        .map(|frame| match frame {
            Frame::If { test, .. } => (test, Extent::Value),
            Frame::Loop { variables, .. } => (&variables.range, Extent::Members),
        });
    let tests = body
        .conditions
        .iter()
        .chain(requirements.iter().map(|each| &each.test));
    let mut reads = tests
        .map(|test| (test, Extent::Value))
        .chain(frames)
        .flat_map(|(expr, extent)| expr.reads(extent));
    let finalizers = Path::new(Root::Object, ["metadata", "finalizers"]);
    reads.any(|read| read.covers(&finalizers))
}

fn changes_only_finalizers() -> Expr {
    let map = Ty::map(Ty::Any);
    let operation =
        Expr::root(Root::Request, map.clone()).known(Expr::text("operation"), Ty::String);
    let [object, old] = [Root::Object, Root::Old].map(|root| Expr::root(root, map.clone()));
    let [metadata, old_metadata] =
        [&object, &old].map(|each| each.known(Expr::text("metadata"), map.clone()));
    Expr::all([
        operation.equals(&Expr::text("UPDATE")),
        metadata
            .optional_field("finalizers")
            .equals(&old_metadata.optional_field("finalizers"))
            .not(),
        without(&metadata, &BOOKKEEPING).equals(&without(&old_metadata, &BOOKKEEPING)),
        without(&object, &["metadata"]).equals(&without(&old, &["metadata"])),
    ])
}

/// The map without these keys. A null under another key stays.
fn without(map: &Expr, keys: &[&str]) -> Expr {
    let variables = LoopVariables {
        range: map.clone(),
        key: Variable::new("key", Ty::String),
        item: Variable::new("value", Ty::Any),
    };
    let key = variables.key.expr();
    let is_left_out = match keys {
        [only] => key.equals(&Expr::text(only)),
        _ => key.is_in(Expr::list(
            keys.iter().map(|each| Expr::text(each)).collect(),
        )),
    };
    variables.build(LoopKind::Map, is_left_out.not(), variables.item.expr())
}
