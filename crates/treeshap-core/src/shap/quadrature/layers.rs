//! Cuts a tree into layers by the players on each leaf's path.
//!
//! The longest path sets the number of points for the whole tree. A tree is the sum of its layers,
//! each with the other leaves at zero, so the many short paths need not pay for a few long ones.

use crate::shap::plan::TreePlan;

/// Up to this many players, one pass does the whole tree.
const FEWEST_TO_CUT: usize = 12;
/// A cut must save this share of the work, since it costs memory.
const LEAST_SAVING: f64 = 0.06;

/// Rough cycles for each fork: a pass costs as much as two more points.
fn cost(n_players: usize) -> f64 {
    let n_points = n_players.div_ceil(2);
    (n_points + 2 * n_points.div_ceil(6)) as f64
}

/// Plans whose values add up to those of `plan`.
pub(in crate::shap) fn layers(plan: TreePlan) -> Vec<TreePlan> {
    let most = plan.most_players;
    if most <= FEWEST_TO_CUT || most > super::super::weights::MOST_PLAYERS {
        return vec![plan];
    }
    // For each fork, a bit for each even number of players that some leaf below it rounds up to.
    let mut classes = vec![0_u64; plan.forks.len()];
    for (at, fork) in plan.forks.iter().enumerate().rev() {
        let below =
            |side: usize| match (fork.split.has_leaf(side as u32), fork.children[side] as usize) {
                (true, leaf) => plan.leaf_players.get(leaf).map_or(0, |n| 1 << n.div_ceil(2)),
                (false, child) => classes[child],
            };
        classes[at] = below(0) | below(1);
    }
    let mask = |from: usize, to: usize| (2_u64 << to) - (2 << from);
    let n_points = most.div_ceil(2);
    // The cheapest cuts for the classes up to each number of points: their cost, and the last cut.
    let mut best = vec![(0.0, 0)];
    for to in 1..=n_points {
        let layer = |from: usize| {
            classes.iter().filter(|&class| class & mask(from, to) != 0).count() as f64
                * cost(2 * to)
        };
        let cuts =
            (0..to).filter(|from| from % 2 == 0 && *from != 2 && (to % 2 == 0 || to == n_points));
        let choices = cuts.map(|from| {
            (best[from].0 + layer(from) * if from > 0 { 1.0 + LEAST_SAVING } else { 1.0 }, from)
        });
        best.push(choices.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default());
    }
    if best[n_points].1 == 0 {
        return vec![plan];
    }
    let ends =
        std::iter::successors(Some(n_points), |&to| Some(best[to].1).filter(|&from| from > 0));
    let layer = |to: usize| plan.with_paths(2 * best[to].1 + 1..=2 * to);
    ends.map(layer).filter(|layer| !layer.forks.is_empty()).collect()
}
