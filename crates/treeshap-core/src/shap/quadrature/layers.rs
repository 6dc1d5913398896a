//! Cuts a tree into layers by the players on each leaf's path.
//!
//! The longest path sets the number of points for the whole tree. A tree is the sum of its layers,
//! each with the other leaves at zero, so the many short paths need not pay for a few long ones.

use super::gauss::SHORT_PASS_POINTS;
use crate::shap::plan::TreePlan;
use crate::shap::weights::MOST_PLAYERS;

/// Up to this many players, one pass does the whole tree.
const FEWEST_TO_CUT: usize = 12;
/// A cut must save this share of the work, since it costs memory.
const LEAST_SAVING: f64 = 0.06;

/// Rough cycles for each fork: a pass costs as much as two more points.
fn cost(n_points: usize) -> f64 {
    (n_points + 2 * n_points.div_ceil(SHORT_PASS_POINTS)) as f64
}

/// The cheapest layers for the leaves that need up to some number of points.
#[derive(Clone, Copy, Default)]
struct Layering {
    cost: f64,
    /// Its last layer has the leaves that need more points than this.
    last_cut: usize,
}

/// Plans whose values add up to those of `plan`.
pub(in crate::shap) fn layers(plan: TreePlan) -> Vec<TreePlan> {
    if plan.most_players <= FEWEST_TO_CUT || plan.most_players > MOST_PLAYERS {
        return vec![plan];
    }
    let n_points = plan.most_players.div_ceil(2);
    let best = cheapest_layerings(&points_needed(&plan), n_points);
    if best[n_points].last_cut == 0 {
        return vec![plan];
    }
    let mut layers = Vec::new();
    let mut to = n_points;
    while to > 0 {
        let from = best[to].last_cut;
        let layer = plan.with_paths(2 * from + 1..=2 * to);
        if !layer.forks.is_empty() {
            layers.push(layer);
        }
        to = from;
    }
    layers
}

/// For each fork, a bit for each number of points that some leaf below it needs.
fn points_needed(plan: &TreePlan) -> Vec<u64> {
    let mut needed = vec![0_u64; plan.forks.len()];
    for (at, fork) in plan.forks.iter().enumerate().rev() {
        for (side, &child) in (0..).zip(&fork.children) {
            needed[at] |= if fork.split.has_leaf(side) {
                plan.leaf_players.get(child as usize).map_or(0, |count| 1 << count.div_ceil(2))
            } else {
                needed[child as usize]
            };
        }
    }
    needed
}

/// The cheapest layering for each number of points up to `n_points`.
fn cheapest_layerings(needed: &[u64], n_points: usize) -> Vec<Layering> {
    // Cuts fall at even numbers of points, from four.
    let is_cut = |points: usize| points.is_multiple_of(2) && points != 2;
    let mut best = vec![Layering::default()];
    for to in 1..=n_points {
        let with_last_cut = |from: usize| {
            let in_layer = (2_u64 << to) - (2 << from);
            let n_forks = needed.iter().filter(|&points| points & in_layer != 0).count();
            let surcharge = if from > 0 { 1.0 + LEAST_SAVING } else { 1.0 };
            let cost = best[from].cost + n_forks as f64 * cost(to) * surcharge;
            Layering { cost, last_cut: from }
        };
        let choices = (0..to).filter(|&from| is_cut(from)).map(with_last_cut);
        let cheapest = choices.min_by(|a, b| a.cost.total_cmp(&b.cost));
        best.push(cheapest.unwrap_or_default());
    }
    best
}
