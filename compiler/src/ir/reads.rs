//! The parts of a request that an expression reads.
//!
//! The analysis carries the steps that are still to be taken down to the roots, so it sees through
//! names, `??`, `?:`, literals and macros: `[a, b].map(x, x.y)[0].z` reads `a.y.z` and `b.y.z`.

use std::collections::HashSet;
use std::rc::Rc;

use super::expr::ExprNode;
use super::{
    Expr, ExprKind, Function, Loop, LoopKind, Overlap, Path, PathStep, Variable, VariableId,
};
use crate::object::Value;

/// In a larger comparison, which constant goes with which path is anyone's guess.
const MAX_COMPARISON_SIZE: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct Read {
    pub(crate) path: Path,
    pub(crate) extent: Extent,
    pub(crate) route: Route,
    /// Values that are likely to change the outcome when the path holds them.
    pub(crate) compared_with: Vec<Value>,
}

/// How much of a value matters, from the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Extent {
    /// Which items or keys it has, because it is looped over or counted.
    Members,
    Presence,
    Value,
}

/// How a read gets to its path, from the plainest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Route {
    Direct,
    /// Through an item of the built-in `containers`.
    Containers,
    /// Through an item of any other computed list or map.
    Computed,
    /// A label selector tests it.
    Selector,
}

impl Read {
    /// Whether the value at `path` is among what it reads.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        match path.overlap(&self.path) {
            Overlap::Disjoint => false,
            Overlap::Same | Overlap::Around => true,
            Overlap::Inside { .. } => self.extent == Extent::Value,
        }
    }
}

impl Expr {
    /// With repeats. A loop variable leads to its items, but does not read the rest of its loop.
    pub(crate) fn reads(&self, extent: Extent) -> Vec<Read> {
        let mut analysis = Analysis::default();
        analysis.visit(self, &Demand::new(extent));
        analysis.reads
    }

    /// The constants in it, and in what its variables range over.
    pub(super) fn constants(&self) -> Vec<Value> {
        let mut found = Vec::new();
        self.collect_constants(&mut HashSet::new(), &mut found);
        found
    }

    fn collect_constants(&self, followed: &mut HashSet<VariableId>, found: &mut Vec<Value>) {
        match &self.bare().kind {
            ExprKind::Literal(literal) => found.extend(literal.to_value()),
            ExprKind::Member { owner: inner, .. } | ExprKind::OrZero { member: inner, .. } => {
                inner.collect_constants(followed, found);
            }
            ExprKind::Variable(variable) => {
                if let Some(item_of) = &variable.item_of
                    && followed.insert(variable.id)
                {
                    item_of.range.collect_constants(followed, found);
                }
            }
            ExprKind::Record { members } => {
                for member in members {
                    member.value.collect_constants(followed, found);
                }
            }
            kind => {
                for child in kind.children() {
                    child.collect_constants(followed, found);
                }
            }
        }
    }
}

/// What is wanted of an expression.
#[derive(Clone)]
struct Demand {
    /// The steps from its value down to the part that is read.
    steps: Vec<PathStep>,
    extent: Extent,
    route: Route,
    compared_with: Rc<[Value]>,
}

impl Demand {
    fn new(extent: Extent) -> Self {
        Self {
            steps: Vec::new(),
            extent,
            route: Route::Direct,
            compared_with: Rc::default(),
        }
    }

    /// For an operand, which is read as a whole.
    fn operand(&self, extent: Extent) -> Self {
        Self {
            steps: Vec::new(),
            extent,
            ..self.clone()
        }
    }

    /// For an operand that is not what the constants are compared with.
    fn aside(&self, extent: Extent) -> Self {
        Self {
            route: self.route,
            ..Self::new(extent)
        }
    }

    /// For the owner of what is wanted.
    fn of_owner(&self, key: &Expr) -> Self {
        let mut demand = self.clone();
        demand.steps.insert(0, PathStep::of(key));
        demand
    }

    /// For what an expression puts into the list or map that it builds.
    fn of_member(&self) -> Self {
        match (self.steps.split_first(), self.extent) {
            (Some((_, rest)), _) => Self {
                steps: rest.to_vec(),
                ..self.clone()
            },
            (None, Extent::Value) => self.clone(),
            // An absent member is left out, or takes the whole with it.
            (None, Extent::Members | Extent::Presence) => self.aside(Extent::Presence),
        }
    }

    /// For a list whose items end up at other positions.
    fn at_any_index(&self) -> Self {
        let mut demand = self.clone();
        if let Some(first) = demand.steps.first_mut() {
            *first = PathStep::SomeIndex;
        }
        demand
    }
}

#[derive(Default)]
struct Analysis {
    reads: Vec<Read>,
    /// Set while a loop variable is followed to its range. Without it, a chain of macros that
    /// each use their variable twice would take exponential time.
    followed: Option<HashSet<(VariableId, Vec<PathStep>, Extent)>>,
    /// The nodes whose presence has been read. Nested fallbacks would double the work otherwise.
    asked_for: HashSet<*const ExprNode>,
}

impl Analysis {
    fn visit(&mut self, expr: &Expr, demand: &Demand) {
        let expr = expr.bare();
        match &expr.kind {
            ExprKind::Root { root, .. } => self.reads.push(Read {
                path: Path {
                    root: *root,
                    steps: demand.steps.clone(),
                },
                extent: demand.extent,
                route: demand.route,
                compared_with: demand.compared_with.to_vec(),
            }),
            ExprKind::Member { owner, key, .. } => {
                let mut of_owner = demand.of_owner(key);
                if owner.container_lists().is_some() {
                    self.control(owner, &demand.aside(Extent::Members));
                    of_owner.route = of_owner.route.max(Route::Containers);
                }
                self.visit(owner, &of_owner);
                self.visit(key, &demand.aside(Extent::Value));
            }
            ExprKind::Variable(variable) => self.variable(variable, demand),
            ExprKind::OrZero { member, .. } => self.visit(member, demand),
            ExprKind::Present { path } => self.visit(path, &demand.operand(Extent::Presence)),
            ExprKind::Coalesce { value, fallback } => {
                self.visit(value, demand);
                self.visit(fallback, demand);
                if !demand.steps.is_empty() && !fallback.is_empty_literal() {
                    self.presence(value, demand);
                }
            }
            ExprKind::Guarded { test, value } => {
                self.control(test, &demand.operand(Extent::Value));
                self.visit(value, demand);
            }
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => {
                self.control(test, &demand.operand(Extent::Value));
                self.visit(then, demand);
                self.visit(otherwise, demand);
            }
            ExprKind::List { items, .. } => {
                for item in items {
                    // An item that is left out moves the later ones up.
                    if !demand.steps.is_empty() && !item.always_has_value() {
                        self.presence(item, demand);
                    }
                    self.visit(item, &demand.of_member());
                }
            }
            ExprKind::Record { members } => {
                for member in members {
                    let own_step = PathStep::of(&member.key);
                    if demand
                        .steps
                        .first()
                        .is_none_or(|wanted| wanted.may_equal(&own_step))
                    {
                        self.visit(&member.key, &demand.operand(Extent::Value));
                        self.visit(&member.value, &demand.of_member());
                    }
                }
            }
            ExprKind::Concat { pieces } if expr.ty.is_list() => {
                for piece in pieces {
                    self.visit(piece, &demand.at_any_index());
                }
            }
            ExprKind::Loop(looped) => self.comprehension(looped, demand),
            ExprKind::Call {
                function: Function::SIZE,
                ..
            } => {
                self.operands(expr, &demand.operand(Extent::Members));
            }
            ExprKind::Call { .. }
            | ExprKind::Binary { .. }
            | ExprKind::Negate { .. }
            | ExprKind::Concat { .. }
            | ExprKind::Equal { .. } => self.operands(expr, &demand.operand(Extent::Value)),
            ExprKind::Literal(_)
            | ExprKind::Absent
            | ExprKind::Invalid
            | ExprKind::Named(_)
            | ExprKind::PodTemplate { .. }
            | ExprKind::Let { .. }
            | ExprKind::Not { .. }
            | ExprKind::Logic { .. }
            | ExprKind::Flatten { .. } => {
                for child in expr.kind.children() {
                    self.visit(child, &demand.operand(Extent::Value));
                }
            }
        }
    }

    /// Something that decides which value is taken. For a range, its loop has read that already.
    fn control(&mut self, expr: &Expr, demand: &Demand) {
        if self.followed.is_none() {
            self.visit(expr, demand);
        }
    }

    /// Something whose presence decides which value is taken.
    fn presence(&mut self, expr: &Expr, demand: &Demand) {
        if self.followed.is_none() && self.asked_for.insert(std::ptr::from_ref(&**expr.bare())) {
            self.visit(expr, &demand.aside(Extent::Presence));
        }
    }

    /// The operands of a call or comparison, each of which is compared with the constants in it.
    fn operands(&mut self, call: &Expr, demand: &Demand) {
        let mut demand = demand.clone();
        if call.size <= MAX_COMPARISON_SIZE {
            if demand.compared_with.is_empty() {
                demand.compared_with = call.constants().into();
            } else {
                let own = call.kind.children().filter_map(Expr::constant);
                demand.compared_with = demand.compared_with.iter().cloned().chain(own).collect();
            }
        }
        for operand in call.kind.children() {
            self.visit(operand, &demand);
        }
    }

    fn variable(&mut self, variable: &Variable, demand: &Demand) {
        let Some(item_of) = &variable.item_of else {
            return;
        };
        let route = if item_of.range.path().is_some() {
            Route::Direct
        } else if item_of.range.container_lists().is_some() {
            Route::Containers
        } else {
            Route::Computed
        };
        let is_outermost = self.followed.is_none();
        let followed = self.followed.get_or_insert_default();
        if followed.insert((variable.id, demand.steps.clone(), demand.extent)) {
            let of_range = Demand {
                route: demand.route.max(route),
                ..demand.of_owner(&item_of.key)
            };
            self.visit(&item_of.range, &of_range);
        }
        if is_outermost {
            self.followed = None;
        }
    }

    fn comprehension(
        &mut self,
        Loop {
            kind,
            variables,
            filter,
            body,
        }: &Loop,
        demand: &Demand,
    ) {
        let about_keys = [filter, body]
            .into_iter()
            .filter(|part| part.mentions(&variables.key));
        let of_range = Demand {
            compared_with: about_keys.flat_map(Expr::constants).collect(),
            ..demand.aside(Extent::Members)
        };
        self.control(&variables.range, &of_range);
        self.control(filter, &demand.operand(Extent::Value));
        match kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => {
                self.visit(body, &demand.operand(Extent::Value));
            }
            // The filter already says in which rounds the body is there.
            LoopKind::List | LoopKind::Map
                if demand.steps.is_empty() && demand.extent < Extent::Value => {}
            LoopKind::List | LoopKind::Map => self.visit(body, &demand.of_member()),
            LoopKind::MergedMap => self.visit(body, demand),
        }
    }
}
