//! Which walk a tree takes. The choice depends on sizes alone, never on the budget or on what
//! earlier calls left behind.

use std::ops::Range;

use super::costs::{DEEPEST_FOR_PATTERNS, Sizes, total_cycles};
use super::{Against, ShapKernel, TreePart};
use crate::engine::SimdLevel;
use crate::shap::patterns::{self, weighted};
use crate::shap::weights::Order;

/// More rows are cheaper in the lanes.
const MOST_ROWS_ONE_BY_ONE: usize = 3;
const MOST_ROWS_ONE_BY_ONE_WITH_PAIRS: usize = 10;

/// A way to go through a tree. Tests force each in turn, on the trees that can take it.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Walk {
    /// Quadrature with rows in the lanes, once for each reference.
    Lanes,
    /// Quadrature with points in the lanes, under the covers.
    OneRow,
    /// Only the nodes that a row and a reference reach.
    Pairs,
    /// One row at a time, with the background rows as bits.
    Crowd,
    /// Each leaf merges the background rows that fail the same players.
    Patterns,
    /// A table for each small subtree.
    Pieces,
}

/// Which of a tree's lists a part is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    Rest,
}

/// A part of a tree and its walk, or all the tree's pieces.
#[derive(Debug, Clone, Copy)]
pub(super) struct Assignment {
    pub tree: usize,
    pub walk: Walk,
    pub extent: Extent,
    part: usize,
}

impl ShapKernel {
    /// Whether a block takes [`Walk::OneRow`], which is for the whole model or not at all.
    pub(super) fn goes_row_by_row(&self, n_rows: usize) -> bool {
        let is_wanted = match (self.settings.forced, self.settings.order) {
            (Some(walk), _) => walk == Walk::OneRow,
            (None, Order::Values) => n_rows <= MOST_ROWS_ONE_BY_ONE,
            (None, Order::Pairs) => n_rows <= MOST_ROWS_ONE_BY_ONE_WITH_PAIRS,
        };
        is_wanted && matches!(self.against, Against::Covers)
    }

    /// Replaces `assignments` by the cheapest for some trees.
    pub(super) fn choose(
        &self,
        trees: Range<usize>,
        sizes: Sizes,
        assignments: &mut Vec<Assignment>,
    ) {
        assignments.clear();
        for tree in trees {
            let mut extent = Extent::Whole;
            if sizes.n_rows >= self.trees[tree].cut_from_rows
                && self.prefers_pieces(tree, self.cut_tree(tree).cycles(sizes), sizes)
            {
                assignments.push(Assignment { tree, walk: Walk::Pieces, extent, part: 0 });
                extent = Extent::Rest;
            }
            for (at, part) in self.parts(tree, extent).iter().enumerate() {
                let walk = part.costs.cheapest(sizes, self.settings.forced).walk;
                assignments.push(Assignment { tree, walk, extent, part: at });
            }
        }
    }

    /// `cycles` are for the tree's pieces and its rest.
    pub(super) fn prefers_pieces(&self, tree: usize, cycles: f64, sizes: Sizes) -> bool {
        self.settings.forced == Some(Walk::Pieces)
            || cycles < total_cycles(&self.trees[tree].whole, sizes)
    }

    /// Whether [`ShapKernel::add_weighted_pairs`] can take the model, and beats a paired walk for
    /// each of `n_references`.
    pub fn prefers_weighted_pairs(
        &self,
        n_rows: usize,
        n_references: usize,
        level: SimdLevel,
    ) -> bool {
        let mut sizes = Sizes::of(&self.against, n_rows);
        sizes.vector_len = level.vector_len();
        let rows = sizes.n_rows as f64;
        let chunks = n_references.div_ceil(weighted::REFERENCES) as f64;
        // Rough cycles for a walk with each reference, and for one with them all.
        let mut paired = 0.0;
        let mut together = 0.0;
        for (compiled, tree) in self.trees.iter().zip(self.model.trees()) {
            let Some(TreePart { plan, costs, .. }) = compiled.whole.first() else { continue };
            if plan.most_players > patterns::PATTERN_BITS || tree.depth() > DEEPEST_FOR_PATTERNS {
                return false;
            }
            paired += n_references as f64 * costs.cheapest(sizes, None).cycles;
            let n_patterns = rows.min(costs.mean_players.exp2());
            let planes = (costs.mean_players / 7.0).max(1.0) * costs.width;
            let per_leaf = 200.0 + planes * (80.0 * n_patterns + 25.0 * rows);
            together += chunks * tree.n_leaves() as f64 * per_leaf;
        }
        match self.settings.forced {
            Some(walk) => walk == Walk::Patterns,
            None => together < paired,
        }
    }

    /// The part of an assignment whose walk is not [`Walk::Pieces`].
    #[inline(always)]
    pub(super) fn part(&self, assignment: &Assignment) -> &TreePart {
        &self.parts(assignment.tree, assignment.extent)[assignment.part]
    }

    #[inline(always)]
    fn parts(&self, tree: usize, extent: Extent) -> &[TreePart] {
        match extent {
            Extent::Whole => &self.trees[tree].whole,
            Extent::Rest => &self.cut_tree(tree).rest,
        }
    }
}
