//! A stable sort. The oldest release has no sort, and that of later ones may swap equal items.

use super::{Expr, LoopKind, LoopVariables, Notation, Operator, Presence, Ty, Variable};

impl Expr {
    /// For a list that is there and holds no null. `key` is about `item`, and an item for which it
    /// is absent goes last.
    pub(crate) fn sorted_by(&self, each: &LoopVariables, key: Expr) -> Expr {
        let key_type = key.ty.clone();
        // A list of one, so that an absent key keeps its position.
        let keys = each.map(Expr::list(vec![key]));
        let positions = keys.bind("keys", |keys| positions_by_rank(keys, &key_type));
        let item_type = self.ty.element().unwrap_or(Ty::Any);
        positions.bind("positions", |positions| {
            let items = Variable::new("items", self.ty.clone());
            let place = LoopVariables::of_values(&items.expr(), "rank", "item");
            let position = positions.known(place.key.expr().stringified(), Ty::Int);
            let sorted = place.map(items.expr().known(position, item_type));
            self.clone().bound_to(items, sorted)
        })
    }
}

/// A map from the text of each rank to the position of the key that has it.
fn positions_by_rank(keys: &Expr, ty: &Ty) -> Expr {
    let own = LoopVariables::of_values(keys, "i", "own");
    let other = LoopVariables::of_values(keys, "j", "other");
    let [mine, theirs] = [&own, &other].map(|each| {
        let holder = each.item.expr();
        holder.member(
            Expr::int(0),
            Presence::OPTIONAL,
            Notation::Index,
            ty.clone(),
        )
    });
    let goes_first = Expr::choose(
        other.key.expr().compare(Operator::Less, own.key.expr()),
        is_less(&mine, &theirs).not(),
        is_less(&theirs, &mine),
    );
    let rank = other.collect(goes_first, Expr::int(1)).length();
    let entry = Expr::record(vec![(rank.stringified(), own.key.expr())]);
    own.build(LoopKind::MergedMap, Expr::truth(true), entry)
}

fn is_less(left: &Expr, right: &Expr) -> Expr {
    let is_lower = left.compare(Operator::Less, right.clone());
    Expr::all([
        left.presence(),
        Expr::some([right.presence().not(), is_lower]),
    ])
}
