//! Random text from the files in `grammars/`.
//!
//! A line is `KIND: ALTERNATIVE ¦ ALTERNATIVE…`. In an alternative, `«kind»` is another expansion,
//! `«+k»` a new variable of kind `k`, `«=»` the point from which the new variables are in scope,
//! and `«$k»` a variable in scope.

use std::collections::HashMap;
use std::iter::repeat_n;

use fastrand::Rng;

/// More levels than any kind needs to be finished.
const MAX_HEIGHT: usize = 20;

#[derive(Clone)]
pub(super) struct Grammar {
    rules: HashMap<&'static str, Vec<&'static str>>,
    /// The fewest levels in which each kind can be finished.
    heights: HashMap<&'static str, usize>,
    pub(super) rng: Rng,
    scope: Vec<Variable>,
}

#[derive(Clone)]
struct Variable {
    kind: &'static str,
    name: String,
}

fn holes(alternative: &'static str) -> impl Iterator<Item = &'static str> {
    alternative.split(['«', '»']).skip(1).step_by(2)
}

/// Variables are few among the alternatives, and are what makes loops interesting.
fn weight(alternative: &str) -> usize {
    if alternative.contains("«$") && !alternative.contains("«+") {
        3
    } else {
        1
    }
}

impl Grammar {
    pub(super) fn new(text: &'static str, seed: u64) -> Self {
        let mut rules: HashMap<_, Vec<_>> = HashMap::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            if let Some((kind, alternatives)) = line.split_once(": ") {
                let alternatives = alternatives.split('¦').map(str::trim);
                rules.entry(kind).or_default().extend(alternatives);
            }
        }
        let mut grammar = Self {
            rules,
            heights: HashMap::new(),
            rng: Rng::with_seed(seed),
            scope: Vec::new(),
        };
        for _ in 0..MAX_HEIGHT {
            let kinds = grammar.rules.keys();
            grammar.heights = kinds
                .map(|kind| (*kind, grammar.least_height(kind)))
                .collect();
        }
        grammar
    }

    /// The same grammar with another seed, which is quicker than reading it again.
    pub(super) fn seeded(&self, seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            ..self.clone()
        }
    }

    /// An alternative that needs a variable does not count, since none may be in scope.
    fn least_height(&self, kind: &str) -> usize {
        self.rules[kind]
            .iter()
            .filter(|alternative| !alternative.contains("«$"))
            .map(|alternative| self.height(alternative))
            .min()
            .unwrap_or(1)
    }

    fn height(&self, alternative: &'static str) -> usize {
        holes(alternative)
            .filter(|hole| !hole.starts_with(['+', '=', '$']))
            .map(|kind| self.heights.get(kind).unwrap_or(&MAX_HEIGHT) + 1)
            .max()
            .unwrap_or(0)
    }

    fn variables(&self, kind: &str) -> Vec<String> {
        self.scope
            .iter()
            .filter(|variable| variable.kind == kind)
            .map(|variable| variable.name.clone())
            .collect()
    }

    /// Whether each variable that the alternative uses is its own or in scope.
    fn is_usable(&self, alternative: &'static str) -> bool {
        holes(alternative)
            .filter_map(|hole| hole.strip_prefix('$'))
            .all(|kind| {
                alternative.contains(&format!("«+{kind}»")) || !self.variables(kind).is_empty()
            })
    }

    fn choose(&mut self, kind: &str, depth: usize) -> &'static str {
        let Some(alternatives) = self.rules.get(kind) else {
            panic!("no rule for {kind}");
        };
        let room = depth.max(self.heights[kind]);
        let weighted: Vec<&str> = alternatives
            .iter()
            .filter(|each| self.is_usable(each) && self.height(each) <= room)
            .flat_map(|each| repeat_n(*each, weight(each)))
            .collect();
        self.rng.choice(weighted).unwrap()
    }

    /// Text of that kind, at most `depth` levels deep unless the kind needs more.
    pub(super) fn expand(&mut self, kind: &str, depth: usize) -> String {
        let alternative = self.choose(kind, depth);
        let outer = self.scope.len();
        let mut text = String::new();
        let mut pending = Vec::new();
        for (index, piece) in alternative.split(['«', '»']).enumerate() {
            let is_hole = index % 2 == 1;
            if !is_hole {
                text += piece;
            } else if piece == "=" {
                self.scope.append(&mut pending);
            } else if let Some(kind) = piece.strip_prefix('+') {
                let name = format!("{kind}{}", self.scope.len() + pending.len());
                text += &name;
                pending.push(Variable { kind, name });
            } else if let Some(kind) = piece.strip_prefix('$') {
                let known = self.variables(kind);
                text += &self.rng.choice(known).unwrap();
            } else {
                text += &self.expand(piece, depth.saturating_sub(1));
            }
        }
        self.scope.truncate(outer);
        text
    }
}
