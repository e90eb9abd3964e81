//! Expressions that name a part of something: members, and loop variables over those.

use super::{Expr, ExprKind, LetKind, Path, PathStep};

impl Expr {
    /// What it is a member or item of, and its key there.
    pub(crate) fn parent(&self) -> Option<(&Expr, &Expr)> {
        match &self.bare().kind {
            ExprKind::Member { owner, key, .. } => Some((owner, key)),
            ExprKind::Variable(variable) => variable
                .item_of
                .as_ref()
                .map(|item_of| (&item_of.range, &item_of.key)),
            _ => None,
        }
    }

    /// Whether it reads a member or a variable, and computes nothing.
    pub(crate) fn is_path_step(&self) -> bool {
        matches!(
            self.bare().kind,
            ExprKind::Member { .. } | ExprKind::OrZero { .. } | ExprKind::Variable(_)
        )
    }

    pub(crate) fn is_list_item(&self) -> bool {
        self.parent().is_some_and(|(owner, _)| owner.ty.is_list())
    }

    /// The first expression on the way here that has no parent.
    pub(crate) fn base(&self) -> &Expr {
        self.parent().map_or(self, |(owner, _)| owner.base())
    }

    /// The expressions from its base to itself.
    pub(crate) fn lineage(&self) -> Vec<&Expr> {
        let upwards =
            std::iter::successors(Some(self), |step| step.parent().map(|(owner, _)| owner));
        let mut lineage: Vec<&Expr> = upwards.collect();
        lineage.reverse();
        lineage
    }

    /// The keys from its base to itself.
    pub(crate) fn keys(&self) -> Vec<&Expr> {
        let parents = self.lineage().into_iter().filter_map(Expr::parent);
        parents.map(|(_, key)| key).collect()
    }

    /// The part of the request that it names. None if it is computed, or may be one of several.
    pub(crate) fn path(&self) -> Option<Path> {
        let ExprKind::Root { root, .. } = self.base().bare().kind else {
            return None;
        };
        Some(Path {
            root,
            steps: self.keys().into_iter().map(PathStep::of).collect(),
        })
    }

    /// The lists that it joins, if it is the built-in `containers` under whatever name.
    pub(crate) fn container_lists(&self) -> Option<Vec<&Expr>> {
        let ExprKind::Named(named) = &self.kind else {
            return None;
        };
        if named.kind != LetKind::Containers {
            return named.value.container_lists();
        }
        let lists = named.value.kind.children().map(|piece| match &piece.kind {
            ExprKind::Coalesce { value, .. } => value,
            _ => piece,
        });
        Some(lists.collect())
    }
}
