//! Random text from the files in `grammars/`.
//!
//! A line is `KIND: ALTERNATIVE ¦ ALTERNATIVE…`. In an alternative, `«kind»` is another expansion, `«+k»` a new
//! variable of kind `k`, `«=»` the point from which the new variables are in scope, and `«$k»` a variable in scope.

use std::collections::HashMap;

use fastrand::Rng;

pub(super) struct Grammar {
    rules: HashMap<&'static str, Vec<&'static str>>,
    /// The fewest levels in which each kind can be finished.
    heights: HashMap<&'static str, usize>,
    pub(super) rng: Rng,
    scope: Vec<(&'static str, String)>,
}

fn holes(alternative: &'static str) -> impl Iterator<Item = &'static str> {
    alternative.split(['«', '»']).skip(1).step_by(2)
}

impl Grammar {
    pub(super) fn new(text: &'static str, seed: u64) -> Self {
        let mut grammar = Self {
            rules: HashMap::new(),
            heights: HashMap::new(),
            rng: Rng::with_seed(seed),
            scope: Vec::new(),
        };
        for (kind, alternatives) in text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split_once(": "))
        {
            grammar
                .rules
                .entry(kind)
                .or_default()
                .extend(alternatives.split('¦').map(str::trim));
        }
        for _ in 0..20 {
            let height = |alternatives: &Vec<&'static str>| {
                alternatives
                    .iter()
                    .filter(|each| !each.contains("«$"))
                    .map(|each| grammar.height(each))
                    .min()
                    .unwrap_or(1)
            };
            grammar.heights = grammar
                .rules
                .iter()
                .map(|(kind, alternatives)| (*kind, height(alternatives)))
                .collect();
        }
        grammar
    }

    fn height(&self, alternative: &'static str) -> usize {
        holes(alternative)
            .filter(|hole| !hole.starts_with(['+', '=', '$']))
            .map(|kind| self.heights.get(kind).map_or(99, |height| height + 1))
            .max()
            .unwrap_or(0)
    }

    fn variables(&self, kind: &str) -> Vec<String> {
        self.scope
            .iter()
            .filter(|(own, _)| *own == kind)
            .map(|(_, name)| name.clone())
            .collect()
    }

    fn is_usable(&self, alternative: &'static str) -> bool {
        let is_known = |kind: &str| {
            alternative.contains(&format!("«+{kind}»")) || !self.variables(kind).is_empty()
        };
        holes(alternative)
            .filter_map(|hole| hole.strip_prefix('$'))
            .all(is_known)
    }

    pub(super) fn expand(&mut self, kind: &str, depth: usize) -> String {
        let all = self
            .rules
            .get(kind)
            .unwrap_or_else(|| panic!("no rule for {kind}"));
        let usable = all.iter().copied().filter(|each| {
            self.is_usable(each) && self.height(each) <= depth.max(self.heights[kind])
        });
        // Variables are few among the alternatives, and are what makes loops interesting.
        let weighted: Vec<&str> = usable
            .flat_map(|each| {
                std::iter::repeat_n(
                    each,
                    if each.contains("«$") && !each.contains("«+") {
                        3
                    } else {
                        1
                    },
                )
            })
            .collect();
        let (chosen, outer) = (self.rng.choice(weighted).unwrap(), self.scope.len());
        let (mut text, mut pending) = (String::new(), Vec::new());
        for (index, piece) in chosen.split(['«', '»']).enumerate() {
            match piece.split_at_checked(1).filter(|_| index % 2 == 1) {
                None => text += piece,
                Some(("=", _)) => self.scope.append(&mut pending),
                Some(("+", kind)) => {
                    pending.push((kind, format!("{kind}{}", self.scope.len() + pending.len())));
                    text += &pending.last().unwrap().1;
                }
                Some(("$", kind)) => {
                    let known = self.variables(kind);
                    text += &self.rng.choice(known).unwrap();
                }
                Some(_) => text += &self.expand(piece, depth.saturating_sub(1)),
            }
        }
        self.scope.truncate(outer);
        text
    }
}
