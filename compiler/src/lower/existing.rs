//! `allow existing`: lets an update keep a violation that the stored object has.
//!
//! A rule's outcome follows from the values that it reads. So where the stored object has the same
//! item with the same values, it has the same violation, and the rule need not run on it.

use super::changes::{is_operation, stored_object};
use super::twin::Twin;
use super::unchanged::sent_object;
use crate::ir::{
    Expr, ExprKind, Extent, Frame, Function, Loop, LoopKind, LoopVariables, Operator, Path, Policy,
    Read, Requirement, ResourcePolicy, Root, Ty, excused, happens,
};
use crate::kubernetes::{ListType, Operation, Shape, Struct, StructRef};
use crate::object::Str;

/// The requirement's test, which also holds where the violation was there before.
pub(super) fn lenient_test(
    requirement: &Requirement,
    policy: &Policy,
    body: &ResourcePolicy,
) -> Expr {
    if !body.operations.contains(&Operation::Update) || is_about_request(requirement, body) {
        return requirement.test.clone();
    }
    let ratchet = Ratchet {
        conditions: &body.conditions,
        is_excused: excused(body.excuses.iter().chain(&requirement.excuses)),
        was_covered: Expr::all([is_operation(Operation::Update), was_selected(policy, body)]),
    };
    ratchet.lenient(&requirement.frames, &requirement.test)
}

/// An object that a change of its labels brings under the policy had no violation before.
fn was_selected(policy: &Policy, body: &ResourcePolicy) -> Expr {
    let is_namespace = body.resource.holds("core.v1.Namespace");
    let selectors = policy.all_selectors().flat_map(|each| {
        let of_itself = is_namespace.then_some(&each.namespaces);
        [&each.objects].into_iter().chain(of_itself)
    });
    Expr::all(selectors.map(|selector| {
        let is_selected = sent_object().is_selected_by(selector);
        Expr::some([is_selected.not(), stored_object().is_selected_by(selector)])
    }))
}

struct Ratchet<'a> {
    conditions: &'a [Expr],
    /// What an exception covered was no violation, and so cannot outlast the exception's terms.
    is_excused: Expr,
    was_covered: Expr,
}

impl Ratchet<'_> {
    fn lenient(&self, frames: &[Frame], test: &Expr) -> Expr {
        let Some((looped, of_item)) = for_each_item(test) else {
            let was_there = Expr::all([self.was_covered.clone(), self.was_there(frames, test)]);
            return Expr::some([test.clone(), was_there]);
        };
        let Loop {
            variables, filter, ..
        } = looped;
        let round = [
            Frame::looping(variables.clone()),
            Frame::when(filter.clone()),
        ];
        let inside = self.lenient(&[frames, &round].concat(), &of_item);
        variables.all(Expr::some([filter.not(), inside]))
    }

    /// For one round of the frames.
    fn was_there(&self, frames: &[Frame], test: &Expr) -> Expr {
        let mut tests = self.conditions.to_vec();
        tests.extend(frames.iter().filter_map(Frame::condition));
        tests.push(test.clone());
        let stored = Counterparts::find(Root::Old, frames, &tests, &self.is_excused);
        if stored.is_one_at_most {
            return happens(&stored.frames, stored.are_the_same);
        }
        // Such items cannot be told apart, so there must be no more of them than before.
        let sent = Counterparts::find(Root::Object, frames, &tests, &self.is_excused);
        sent.count().compare(Operator::LessOrEqual, stored.count())
    }
}

/// The loop and the test for each item, if the test is an `all`, or a `!` before an `exists`.
fn for_each_item(test: &Expr) -> Option<(&Loop, Expr)> {
    match &test.bare().kind {
        ExprKind::Loop(looped) if looped.kind == LoopKind::All => {
            Some((looped, looped.body.clone()))
        }
        ExprKind::Not { operand } => match &operand.bare().kind {
            ExprKind::Loop(looped) if looped.kind == LoopKind::Exists => {
                Some((looped, looped.body.not()))
            }
            _ => None,
        },
        _ => None,
    }
}

/// Whether the rule is about the change, who makes it or where, so that no stored object can be
/// said to break it. A condition on the user only says whom a rule is for.
fn is_about_request(requirement: &Requirement, body: &ResourcePolicy) -> bool {
    let reads_request = |reads: &[Read], field: &str| {
        let path = Path::new(Root::Request, [field]);
        reads.iter().any(|read| read.covers(&path))
    };
    let mut reads = requirement.test.reads(Extent::Value);
    let asks_for_user = reads_request(&reads, "userInfo");
    reads.extend(requirement.frames.iter().flat_map(Frame::reads));
    let is_about_surroundings =
        !reads.is_empty() && reads.iter().all(|read| read.path.root != Root::Object);
    let conditions = body.conditions.iter();
    reads.extend(conditions.flat_map(|test| test.reads(Extent::Value)));
    asks_for_user
        || is_about_surroundings
        || reads_request(&reads, "operation")
        || reads.iter().any(|read| read.path.root == Root::Old)
}

/// The rounds in one object that are like the present round in the request's.
struct Counterparts {
    frames: Vec<Frame>,
    are_the_same: Expr,
    /// Whether the server lets no two items have one key or name.
    is_one_at_most: bool,
}

impl Counterparts {
    fn find(root: Root, frames: &[Frame], tests: &[Expr], is_excused: &Expr) -> Self {
        let ranges = frames.iter().filter_map(Frame::as_loop);
        let ranges = ranges.map(|variables| variables.range.clone());
        let mut twin = Twin::new(root, &ranges.chain(tests.to_vec()).collect::<Vec<_>>());
        let mut own = Vec::new();
        let mut is_one_at_most = true;
        for variables in frames.iter().filter_map(Frame::as_loop) {
            if !twin.bears_on(&variables.range) {
                continue;
            }
            if !variables.is_over_list() {
                let range = twin.follow(variables);
                own.push(Frame::when(variables.key.expr().is_in(range)));
                continue;
            }
            let other = twin.enter(variables);
            let by = identity(variables);
            own.push(Frame::looping(other.clone()));
            is_one_at_most &= has_unique_items(variables);
            if !by.is_empty() {
                // In the order of `reads_the_same`, so that a key which the rule reads is tested once.
                let is_same = variables.item.expr().is_same_item(&other.item.expr(), &by);
                own.push(Frame::when(is_same));
            }
        }
        let comparisons = tests.iter().map(|test| twin.reads_the_same(test));
        let mut comparisons: Vec<Expr> = comparisons.collect();
        comparisons.push(twin.copy(is_excused).not());
        Self {
            frames: own,
            are_the_same: Expr::all(comparisons),
            is_one_at_most,
        }
    }

    fn count(&self) -> Expr {
        let one = Expr::choose(self.are_the_same.clone(), Expr::int(1), Expr::int(0));
        self.frames
            .iter()
            .rfold(one, |inner, frame| match frame.as_loop() {
                Some(each) => each.map(inner).method(Function::SUM, Vec::new(), Ty::Int),
                None => Expr::choose(Expr::all(frame.condition()), inner, Expr::int(0)),
            })
    }
}

/// The keys of other built-in lists, such as `env`, may repeat.
fn has_unique_items(variables: &LoopVariables) -> bool {
    const WITH_UNIQUE_NAMES: [&str; 3] = [
        "core.v1.Container",
        "core.v1.EphemeralContainer",
        "core.v1.Volume",
    ];
    let range = &variables.range;
    let is_of_pod = |owner: &Struct| WITH_UNIQUE_NAMES.contains(&owner.id.as_str());
    // Nothing checks the names in a custom resource's template.
    matches!(&variables.item.ty, Ty::Struct(owner @ StructRef::Builtin(_)) if is_of_pod(owner))
        && (variables.item.expr().parent().is_some() || range.container_lists().is_some())
}

/// The list's keys in the schema, or else `name` if its items have one.
fn identity(variables: &LoopVariables) -> Vec<Str> {
    let item = variables.item.expr();
    let schema = item.parent().and_then(|(list, _)| list.field_schema());
    match (schema.map(|list| list.schema.shape), &item.ty) {
        (Some(Shape::List(_, ListType::Keyed(keys))), _) => keys.to_vec(),
        (_, Ty::Struct(owner)) if owner.field("name").is_some() => vec!["name".into()],
        _ => Vec::new(),
    }
}
