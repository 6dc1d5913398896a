//! How much of a background reaches each leaf while some inputs are *free*: at a split on a free
//! input every row goes both ways. Partial dependence is those weights times the leaves.
//!
//! A set of free inputs matters only below its *forks*, the first splits on it along each path. Rows
//! go down together as bits, and each fork starts a walk of its own with the rows that reach it.
//!
//! ```text
//!            a      1111          the rows as they are
//!          /   \
//!   1100  .    [b]  0011          a fork for the set {b}: rows 0011 go both ways
//!             /   \
//!      0011  .     c  0011        and part again at any other input
//! ```
//!
//! The time is linear in the rows, at any depth.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{FlatNode, Forest, LANES, SimdLevel, WeightedBlock};
use crate::{Ensemble, Input, Monitor, Node, Result, Tree};

/// The tiles that go down a tree together.
const TILES: usize = 32;

/// A bit for each row of those tiles.
type RowSet = [u64; TILES];

/// The first split on a set of free inputs along some path.
#[derive(Debug, Clone)]
pub struct Fork {
    /// The number of the set.
    pub set: usize,
    /// The split.
    pub node: usize,
    /// The leaves below it.
    pub leaves: Range<usize>,
    first_weight: usize,
}

/// Weighs the leaves of one tree after another.
pub struct LeafWeights<'a> {
    model: &'a Ensemble,
    background: &'a WeightedBlock,
    sets: &'a [Vec<Input>],
    /// The numbers of the sets that each input is in.
    sets_of: Vec<Vec<usize>>,
    forks: Vec<Fork>,
    /// For each node of the tree: the same in the forest, and the forks that are at it.
    flat_nodes: Vec<FlatNode>,
    forks_at: Vec<Range<usize>>,
    /// For each split, the rows that go left, once some walk has asked.
    left: Vec<Option<RowSet>>,
    /// The leaves' weights with nothing free, and then those below each fork in turn.
    weights: Vec<f64>,
}

/// Some rows on their way down, in the walk of a fork or else as they are.
struct Descent {
    node: usize,
    fork: Option<usize>,
    rows: RowSet,
}

impl<'a> LeafWeights<'a> {
    /// No input of `sets` may be part of a combination.
    pub fn new(model: &'a Ensemble, background: &'a WeightedBlock, sets: &'a [Vec<Input>]) -> Self {
        let n_inputs = sets.iter().flatten().map(|input| input.0 + 1).max().unwrap_or(0);
        let mut sets_of = vec![Vec::new(); n_inputs];
        for (set, inputs) in sets.iter().enumerate() {
            for input in inputs {
                sets_of[input.0].push(set);
            }
        }
        Self {
            model,
            background,
            sets,
            sets_of,
            forks: Vec::new(),
            flat_nodes: Vec::new(),
            forks_at: Vec::new(),
            left: Vec::new(),
            weights: Vec::new(),
        }
    }

    /// Finds the forks of one of the model's trees, and weighs their leaves.
    pub fn weigh(&mut self, tree: usize, monitor: &Monitor) -> Result<()> {
        self.find_forks(tree);
        let tree = &self.model.trees()[tree];
        let level = SimdLevel::default();
        let n_tiles = self.background.rows.n_tiles();
        let mut pending = Vec::new();
        for first in (0..n_tiles).step_by(TILES) {
            monitor.check()?;
            let tiles = first..n_tiles.min(first + TILES);
            dispatch!(level.token(), simd => self.add_tiles(simd, tree, tiles, &mut pending));
        }
        Ok(())
    }

    /// The forks of the tree that was weighed last.
    pub fn forks(&self) -> &[Fork] {
        &self.forks
    }

    /// The weight that reaches a leaf with nothing free.
    pub fn as_is(&self, leaf: usize) -> f64 {
        self.weights[leaf]
    }

    /// The weight that reaches one of a fork's leaves with its set free.
    pub fn below(&self, fork: &Fork, leaf: usize) -> f64 {
        self.weights[fork.weight_of(leaf)]
    }

    fn find_forks(&mut self, number: usize) {
        let tree = &self.model.trees()[number];
        let forest = self.model.forest();
        let n_nodes = tree.nodes().len();
        self.flat_nodes.clear();
        self.flat_nodes.resize(n_nodes, forest.nodes[forest.roots[number] as usize]);
        self.forks_at.resize(n_nodes, 0..0);
        self.forks.clear();

        let leaves_below = leaves_below(tree);
        // For each set, the first leaf that is past its latest fork.
        let mut covered = vec![0; self.sets.len()];
        let mut n_weights = tree.n_leaves();
        for (node, leaves) in leaves_below.into_iter().enumerate() {
            let Node::Split(split) = &tree.nodes()[node] else { continue };
            let first_child = self.flat_nodes[node].left as usize;
            self.flat_nodes[split.children[0]] = forest.nodes[first_child];
            self.flat_nodes[split.children[1]] = forest.nodes[first_child + 1];

            let first_fork = self.forks.len();
            for &set in self.sets_of.get(split.feature).into_iter().flatten() {
                if leaves.start >= covered[set] {
                    covered[set] = leaves.end;
                    let leaves = leaves.clone();
                    let first_weight = n_weights;
                    n_weights += leaves.len();
                    self.forks.push(Fork { set, node, leaves, first_weight });
                }
            }
            self.forks_at[node] = first_fork..self.forks.len();
        }
        self.weights.clear();
        self.weights.resize(n_weights, 0.0);
    }

    #[simd]
    fn add_tiles<S: Simd>(
        &mut self,
        simd: S,
        tree: &Tree,
        tiles: Range<usize>,
        pending: &mut Vec<Descent>,
    ) {
        let background = self.background;
        let forest = Forest::of(self.model);
        self.left.resize(tree.nodes().len(), None);
        self.left.iter_mut().for_each(|left| *left = None);
        let mut everyone = [0; TILES];
        for (rows, tile) in everyone.iter_mut().zip(tiles.clone()) {
            *rows = background.rows.tile(tile).all_rows();
        }
        pending.push(Descent { node: 0, fork: None, rows: everyone });

        while let Some(Descent { mut node, fork, mut rows }) = pending.pop() {
            // Goes left to a leaf, and leaves each way to the right for later.
            while rows.iter().fold(0, |any, bits| any | bits) != 0 {
                let split = match &tree.nodes()[node] {
                    Node::Split(split) => split,
                    &Node::Leaf(leaf) => {
                        let at = fork.map_or(leaf, |fork| self.forks[fork].weight_of(leaf));
                        self.weights[at] += weight(background, tiles.start, &rows);
                        break;
                    }
                };
                let [left_child, right_child] = split.children;
                if fork.is_none() {
                    for fork in self.forks_at[node].clone() {
                        pending.push(Descent { node, fork: Some(fork), rows });
                    }
                }
                let free = fork.map_or(&[][..], |fork| &self.sets[self.forks[fork].set]);
                if free.contains(&Input(split.feature)) {
                    pending.push(Descent { node: right_child, fork, rows });
                } else {
                    let flat = &self.flat_nodes[node];
                    let left = self.left[node].get_or_insert_with(
                        #[inline(always)]
                        || {
                            let mut left = [0; TILES];
                            for (left, tile) in left.iter_mut().zip(tiles.clone()) {
                                let splitter = background.rows.splitter(forest, tile);
                                *left = splitter.left_rows(simd, flat);
                            }
                            left
                        },
                    );
                    let mut going_right = rows;
                    for tile in 0..TILES {
                        going_right[tile] &= !left[tile];
                        rows[tile] &= left[tile];
                    }
                    pending.push(Descent { node: right_child, fork, rows: going_right });
                }
                node = left_child;
            }
        }
    }
}

impl Fork {
    /// Where the weight of one of its leaves is.
    #[inline(always)]
    fn weight_of(&self, leaf: usize) -> usize {
        self.first_weight + leaf - self.leaves.start
    }
}

/// The leaves below each node, which are numbered from left to right.
fn leaves_below(tree: &Tree) -> Vec<Range<usize>> {
    let mut below = vec![0..0; tree.nodes().len()];
    for (at, node) in tree.nodes().iter().enumerate().rev() {
        below[at] = match node {
            &Node::Leaf(leaf) => leaf..leaf + 1,
            Node::Split(split) => below[split.children[0]].start..below[split.children[1]].end,
        };
    }
    below
}

#[inline(always)]
fn weight(background: &WeightedBlock, first_tile: usize, rows: &RowSet) -> f64 {
    if let Some(weight) = background.common_weight {
        let mut count = 0;
        for bits in rows {
            count += bits.count_ones();
        }
        return weight * f64::from(count);
    }
    let mut total = 0.0;
    let tiles = background.weights[first_tile * LANES..].chunks(LANES);
    for (weights, &(mut bits)) in tiles.zip(rows) {
        let mut of_tile = 0.0;
        while bits != 0 {
            of_tile += weights[bits.trailing_zeros() as usize];
            bits &= bits - 1;
        }
        total += of_tile;
    }
    total
}
