//! Which walk is the faster for a tree. Costs are counted in visits of the work list.

use treeshap_core::Tree;

use crate::plan::IgPlan;

/// What the sweep spends on a tile: for each split, for each tree, and for a tree of one split.
const SPLIT_COST: f64 = 8.5;
const TREE_COST: f64 = 50.0;
const STUMP_COST: f64 = 12.0;
/// A sweep that is losing is tried again, on about this share of the trees.
const RETRIES: f64 = 0.05;

/// About how many nodes of a tree a path comes to, by measurements on boosted trees.
#[inline]
pub(crate) fn expected_visits(tree: &Tree) -> f64 {
    (2 * tree.depth() + 3) as f64
}

#[inline]
fn sweep_cost(tree: &Tree) -> f64 {
    match tree.n_leaves() - 1 {
        1 => STUMP_COST,
        n_splits => TREE_COST + SPLIT_COST * n_splits as f64,
    }
}

/// What sweeping a tree saves, if it takes so many paths off the work list.
#[inline]
pub(crate) fn saving(plan: &IgPlan, tree: &Tree, n_paths: usize) -> f64 {
    // Switches slow the work list more than they slow the sweep.
    let slowness = if plan.has_switching { 1.7 } else { 1.0 };
    slowness * expected_visits(tree) * n_paths as f64 - sweep_cost(tree)
}

/// What the sweep has saved so far. It leaves paths with ties to the work list, so on flags and
/// small whole numbers it can be all waste, and only trying it shows that.
#[derive(Default)]
pub(crate) struct Savings(f64);

impl Savings {
    /// So much that every tree is swept.
    pub const ENDLESS: Self = Self(f64::INFINITY);

    /// Whether to sweep the next tree.
    #[inline]
    pub fn allow(&mut self, tree: &Tree) -> bool {
        let is_allowed = self.0 >= 0.0;
        if !is_allowed {
            self.0 += RETRIES * sweep_cost(tree);
        }
        is_allowed
    }

    /// Notes that a sweep took so many paths.
    #[inline]
    pub fn record(&mut self, plan: &IgPlan, tree: &Tree, n_paths: usize) {
        self.0 += saving(plan, tree, n_paths);
    }
}
