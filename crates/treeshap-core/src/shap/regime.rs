//! Which walk a tree takes. The costs are rough cycles, from profiles; only their order matters.

use super::plan::TreePlan;
use super::{pairs, patterns, weights};
use crate::Tree;
use crate::engine::LANES;

/// Patterns keep a bit for each row and level, which is too much for a very deep tree.
const DEEPEST_FOR_PATTERNS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Regime {
    /// Quadrature with rows in the lanes, once for each reference.
    Lanes,
    /// Quadrature with points in the lanes.
    OneRow,
    Pairs,
    Patterns,
}

/// What a tree costs in each walk that can take it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Costs {
    n_forks: f64,
    n_points: f64,
    width: f64,
    /// The forks that a pair can be expected to reach.
    pair_visits: Option<f64>,
    /// The cycles for each row.
    patterns: Option<f64>,
    /// The leaves whose paths are too long for a pattern.
    long_leaves: f64,
}

impl Costs {
    /// `interacts` rules out all but [`Regime::Lanes`].
    pub fn new(plan: &TreePlan, tree: &Tree, n_points: usize, interacts: bool) -> Self {
        let patterns =
            || plan.leaf_players.iter().map(|&n| 4.0 + 4.0 * f64::from(n.saturating_sub(6))).sum();
        let takes =
            |most_players, fits: bool| !interacts && fits && plan.most_players <= most_players;
        Self {
            n_forks: plan.forks.len() as f64,
            n_points: n_points as f64,
            long_leaves: plan
                .leaf_players
                .iter()
                .filter(|&&n| usize::from(n) > patterns::PATTERN_BITS)
                .count() as f64,
            width: tree.outputs().len() as f64,
            pair_visits: takes(weights::MOST_PLAYERS, tree.n_leaves() <= pairs::MOST_LEAVES)
                .then(|| plan.pair_visits()),
            patterns: takes(weights::MOST_PLAYERS, tree.depth() <= DEEPEST_FOR_PATTERNS)
                .then(patterns),
        }
    }

    /// The cheapest walk for a block, and its cycles. `n_references` is 0 for the covers' game.
    /// `profiled` says that the background's patterns are at hand.
    pub fn cheapest(
        &self,
        n_rows: usize,
        n_references: usize,
        is_table: bool,
        profiled: bool,
    ) -> (Regime, f64) {
        let (rows, references) = (n_rows as f64, n_references as f64);
        let per_fork = 40.0 * n_rows.div_ceil(LANES) as f64
            + n_rows.div_ceil(8) as f64 * (3.0 + 3.0 * self.n_points);
        let mut best = (Regime::Lanes, self.n_forks * self.width * references.max(1.0) * per_fork);
        let mut offer =
            |regime, cycles: f64| best = if cycles < best.1 { (regime, cycles) } else { best };
        if let (Some(_), 0) = (self.pair_visits, n_references) {
            offer(
                Regime::OneRow,
                rows * self.n_forks * (self.n_points / 8.0).ceil() * (12.0 + 8.0 * self.width),
            );
        } else if let Some(visits) = self.pair_visits {
            offer(Regime::Pairs, rows * references * visits * (15.0 + 5.0 * self.width));
        }
        if let Some(per_row) = self.patterns.filter(|_| is_table) {
            let per_leaf = 500.0 + if profiled { 0.0 } else { 12.0 * references };
            offer(
                Regime::Patterns,
                self.n_forks * per_leaf
                    + rows
                        * (per_row * (0.75 + 0.25 * self.width)
                            + 20.0 * self.long_leaves * references),
            );
        }
        best
    }
}
