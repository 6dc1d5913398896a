//! Raw predictions. Trees are always added in order, so a row's prediction has the same bits in any
//! batch and from any explainer.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayViewMut2, Axis};

use super::schedule::{Pool, Schedule};
use super::{Block, FlatNode, Forest, LANES, Lanes, SimdLevel, Tile, try_zeros};
use crate::{Ensemble, Monitor, Result, Rows, Tree};

/// Enough rows to repay fetching a large tree from memory.
const BLOCK_ROWS: usize = 512;
/// The most nodes of a tree that is ever tested whole.
const MOST_DENSE_NODES: usize = 255;

#[derive(Debug, Default)]
pub(crate) struct Scratch {
    /// Tiles by outputs.
    totals: Vec<Lanes>,
}

impl Ensemble {
    /// The raw predictions (rows by outputs), which attributions add up to.
    pub fn predict_raw<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<Array2<f64>> {
        predict_watched(self, rows.into(), &Monitor::default())
    }

    /// The predictions (rows by outputs) after the model's [`Link`].
    pub fn predict<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<Array2<f64>> {
        Ok(self.task().link.responses(self.predict_raw(rows)?))
    }
}

pub(super) fn predict_watched(
    model: &Ensemble,
    rows: Rows<'_>,
    monitor: &Monitor,
) -> Result<Array2<f64>> {
    rows.check_width("rows", model.schema().width)?;
    let mut predictions = try_zeros((rows.dim().0, model.n_outputs()))?;
    let cycles = model.trees().iter().map(|tree| 4.0 * tree.depth() as f64).sum();
    let schedule =
        Schedule::new(rows.dim().0, BLOCK_ROWS, model.columns().len() + model.n_outputs(), cycles);
    let (pool, level) = (Pool::<(Block, Scratch)>::default(), SimdLevel::default());
    schedule.for_each_block(
        predictions.view_mut(),
        &|out: ArrayViewMut2<'_, f64>, row| out.split_at(Axis(0), row),
        &|range, out| {
            monitor.check()?;
            let (mut memory, place) = (pool.take(), ("rows", range.start));
            let (block, scratch) = &mut *memory;
            block.fill(level, model, rows.slice(range), place)?;
            predict_block(level, model, block, out, scratch);
            Ok(())
        },
    )?;
    Ok(predictions)
}

pub(crate) fn predict_block(
    level: SimdLevel,
    model: &Ensemble,
    block: &Block,
    mut out: ArrayViewMut2<'_, f64>,
    scratch: &mut Scratch,
) {
    scratch.totals.clear();
    for _ in 0..block.n_tiles() {
        scratch.totals.extend(model.offsets().iter().map(|&offset| Lanes([offset; LANES])));
    }
    dispatch!(level.token(), simd => add_trees(simd, model, block, &mut scratch.totals));
    for ((row, output), total) in out.indexed_iter_mut() {
        *total = scratch.totals[row / LANES * model.n_outputs() + output].0[row % LANES];
    }
}

#[simd]
fn add_trees<S: Simd>(simd: S, model: &Ensemble, block: &Block, totals: &mut [Lanes]) {
    let (forest, n_rows) = (model.forest(), block.n_rows().min(LANES));
    let has_missing =
        (0..block.n_tiles()).any(|tile| block.tile(tile).missing.iter().any(|&rows| rows != 0));
    let plain = !forest.has_categories() && !has_missing;
    // With few rows, several trees at once give the processor enough steps to overlap.
    let together = LANES / n_rows;
    let (mut nodes, mut reach) = ([0; LANES], [0; MOST_DENSE_NODES]);
    for (trees, roots) in model.trees().chunks(together).zip(forest.roots.chunks(together)) {
        let depth = trees.iter().map(Tree::depth).max().unwrap_or(0);
        let size = trees[0].nodes().len();
        let is_dense = together == 1
            && size <= MOST_DENSE_NODES
            && size * (1 + trees[0].outputs().len()) <= n_rows * depth;
        for (tile, totals) in totals.chunks_exact_mut(model.n_outputs()).enumerate() {
            let tile = block.tile(tile);
            if is_dense {
                add_dense(
                    simd,
                    forest,
                    roots[0] as usize,
                    &mut reach[..size],
                    tile,
                    &mut totals[trees[0].outputs()],
                );
                continue;
            }
            let nodes = &mut nodes[..trees.len() * tile.n_rows];
            nodes
                .chunks_exact_mut(tile.n_rows)
                .zip(roots)
                .for_each(|(nodes, &root)| nodes.fill(root));
            if plain {
                descend(forest, depth, tile, nodes, |node, value| value > node.threshold);
            } else {
                descend(forest, depth, tile, nodes, |node, value| forest.goes_right(node, value));
            }
            for (tree, leaves) in trees.iter().zip(nodes.chunks_exact(tile.n_rows)) {
                add_leaves(forest, tree.outputs(), leaves, totals);
            }
        }
    }
}

/// Puts every split of a small tree to the whole tile, which beats following rows one by one.
#[inline(always)]
fn add_dense<S: Simd>(
    simd: S,
    forest: &Forest,
    root: usize,
    reach: &mut [u64],
    tile: Tile<'_>,
    totals: &mut [Lanes],
) {
    let (nodes, width) = (&forest.nodes[root..][..reach.len()], totals.len());
    reach[0] = u64::MAX;
    for (at, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
        let (left, child) = (forest.left_rows(simd, node, tile), node.left as usize - root);
        (reach[child], reach[child + 1]) = (reach[at] & left, reach[at] & !left);
    }
    for (nth, totals) in totals.iter_mut().enumerate() {
        for first in (0..Lanes::vectors::<S>(LANES)).step_by(8) {
            let mut values = [S::f64s::splat(simd, 0.0); 8];
            for (node, &rows) in nodes.iter().zip(&*reach).filter(|(node, _)| node.is_leaf()) {
                let leaf = S::f64s::splat(simd, forest.leaf(node, width)[nth]);
                for (vector, value) in (first..).zip(&mut values) {
                    *value = Lanes::mask(simd, rows, vector).select(leaf, *value);
                }
            }
            for (vector, value) in (first..).zip(values) {
                totals.store::<S>(vector, totals.load(simd, vector) + value);
            }
        }
    }
}

/// Moves every row down a level at a time. `nodes` runs through the tile's rows for each tree.
#[inline(always)]
fn descend(
    forest: &Forest,
    depth: usize,
    tile: Tile<'_>,
    nodes: &mut [u32],
    goes_right: impl Fn(&FlatNode, f64) -> bool,
) {
    for _ in 0..depth {
        let (mut moved, mut row) = (0, 0);
        for at in &mut *nodes {
            let node = &forest.nodes[*at as usize];
            let next = node.child(goes_right(node, tile.values[node.column()].0[row % LANES]));
            moved |= next ^ *at;
            *at = next;
            row = if row + 1 == tile.n_rows { 0 } else { row + 1 };
        }
        if moved == 0 {
            break;
        }
    }
}

#[inline(always)]
fn add_leaves(forest: &Forest, outputs: Range<usize>, leaves: &[u32], totals: &mut [Lanes]) {
    for (nth, totals) in totals[outputs.clone()].iter_mut().enumerate() {
        for (total, &leaf) in totals.0.iter_mut().zip(leaves) {
            *total += forest.leaf(&forest.nodes[leaf as usize], outputs.len())[nth];
        }
    }
}
