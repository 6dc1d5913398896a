//! The builder's entry for trees that make one test at each depth.
//!
//! Their shape cannot be wrong, and each test needs checking only once, so they skip the draft.

use std::ops::Range;

use super::EnsembleBuilder;
use super::nodes::{FaultAt, check_cover, check_leaf, complete_covers, push_in_place, push_split};
use crate::{ModelError, Node, Outputs, Split, Tree};

/// The split that every node at one depth of a [`SymmetricTree`] makes.
#[derive(Debug, Clone)]
pub struct SymmetricLevel {
    /// Its `children` are not read.
    pub split: Split,
    /// Whether the leaves to its right are listed before those to its left.
    pub right_first: bool,
}

/// A full tree whose nodes at each depth share one split, not yet checked.
#[derive(Debug, Clone)]
pub struct SymmetricTree {
    /// The outputs that it adds to.
    pub outputs: Outputs,
    /// From the root down.
    pub levels: Vec<SymmetricLevel>,
    /// Each leaf's values in turn. The root's choice is the highest bit of a leaf's number.
    pub values: Vec<f64>,
    /// Each leaf's cover.
    pub covers: Option<Vec<f64>>,
}

impl EnsembleBuilder {
    /// Checks a symmetric tree and adds it. Errors number its nodes level by level.
    pub fn add_symmetric_tree(&mut self, tree: &SymmetricTree) -> Result<&Tree, ModelError> {
        let outputs = self.output_range(tree.outputs)?;
        let depth = tree.levels.len();
        let n_leaves = tree.values.len() / outputs.len().max(1);
        let is_full = n_leaves.is_power_of_two()
            && n_leaves.ilog2() as usize == depth
            && tree.values.len() == n_leaves * outputs.len()
            && tree.covers.as_ref().is_none_or(|covers| covers.len() == n_leaves);
        if !is_full {
            return Err(ModelError::SymmetricLeaves {
                tree: self.trees.len(),
                depth,
                n_values: tree.values.len(),
                n_covers: tree.covers.as_ref().map_or(0, Vec::len),
            });
        }
        let tree = self.unfold_levels(tree, outputs);
        self.keep(tree)
    }

    /// Writes the nodes in depth-first order, checking each level and each leaf.
    fn unfold_levels(
        &mut self,
        tree: &SymmetricTree,
        outputs: Range<usize>,
    ) -> Result<Tree, FaultAt> {
        // The bits in which a leaf's number from left to right differs from its listed one.
        let mut flipped = 0;
        for (depth, level) in tree.levels.iter().enumerate() {
            self.check_split(&level.split).map_err(|fault| ((1 << depth) - 1, fault))?;
            flipped = flipped << 1 | usize::from(level.right_first);
        }

        let depth = tree.levels.len();
        let width = outputs.len();
        let n_leaves = 1_usize << depth;
        let mut nodes = Vec::with_capacity(2 * n_leaves - 1);
        let mut covers = vec![f64::NAN; 2 * n_leaves - 1];
        let mut leaf_values = Vec::with_capacity(tree.values.len());
        for leaf in 0..n_leaves {
            // A leaf comes straight after the splits that have it as their leftmost.
            let n_splits = depth.min(leaf.trailing_zeros() as usize);
            for height in (1..=n_splits).rev() {
                let number = nodes.len();
                let split = &tree.levels[depth - height].split;
                push_split(&mut nodes, split, [number + 1, number + (1 << height)]);
            }
            let listed = leaf ^ flipped;
            let values = &tree.values[listed * width..][..width];
            let cover = tree.covers.as_ref().map(|covers| covers[listed]);
            let in_leaf = |fault| (n_leaves - 1 + listed, fault);
            check_cover(cover).map_err(in_leaf)?;
            check_leaf(values, width).map_err(in_leaf)?;
            covers[nodes.len()] = cover.unwrap_or(f64::NAN);
            leaf_values.extend_from_slice(values);
            push_in_place(&mut nodes, || Node::Leaf(leaf));
        }
        let covers = complete_covers(&nodes, covers);
        Ok(Tree { nodes, leaf_values, covers, outputs, depth })
    }
}
