//! Raw predictions. Trees are always added in order, so a row's prediction has the same bits in any
//! batch and from any explainer.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*, u8x64};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayViewMut2, Axis};

use super::schedule::{Pool, Schedule};
use super::{Block, Bytes, FlatNode, Forest, LANES, Lanes, SimdLevel, Tile, ranks, try_zeros};
use crate::{Batch, Ensemble, Monitor, Result, Rows, Tree};

/// Enough rows to repay fetching a large tree from memory.
const BLOCK_ROWS: usize = 512;
/// The most nodes of a tree that is ever tested whole.
const MOST_DENSE_NODES: usize = 255;

#[derive(Debug, Default)]
pub(crate) struct Scratch {
    /// Tiles by outputs.
    totals: Vec<Lanes>,
    /// For each node of a small tree, the leaf that each row would reach from it.
    leaves: Vec<Bytes>,
    /// The numbers of that tree's splits.
    splits: Vec<u8>,
    /// The value of each of its nodes that is a leaf.
    values: Vec<f64>,
}

impl Ensemble {
    /// The raw predictions (rows by outputs), which attributions add up to. A view of rows is a
    /// batch; of a [`Batch`], only the rows and their offsets are read.
    pub fn predict_raw<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Array2<f64>> {
        let Batch { rows, offsets, .. } = batch.into();
        let mut raw = predict(self, rows)?;
        if let Some(offsets) = offsets {
            self.check_offsets(offsets, raw.nrows())?;
            raw += &self.shifts(offsets);
        }
        Ok(raw)
    }

    /// The predictions (rows by outputs) after the model's [`Link`](crate::Link).
    pub fn predict<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Array2<f64>> {
        let members = self.members();
        Ok(members.task().link.responses(members.predict_raw(batch)?))
    }
}

fn predict(model: &Ensemble, rows: Rows<'_>) -> Result<Array2<f64>> {
    rows.check_width("rows", model.schema().width)?;
    let mut predictions = try_zeros((rows.dim().0, model.n_outputs()))?;
    let cycles = model.trees().iter().map(|tree| 4.0 * tree.depth() as f64).sum();
    let schedule =
        Schedule::new(rows.dim().0, BLOCK_ROWS, model.columns().len() + model.n_outputs(), cycles);
    let pool = Pool::<(Block, Scratch)>::default();
    let level = SimdLevel::default();
    let ranking = ranks::for_predicting(model, rows.dim().0);
    schedule.for_each_block(
        predictions.view_mut(),
        &|out: ArrayViewMut2<'_, f64>, row| out.split_at(Axis(0), row),
        &|range, out| {
            let mut memory = pool.take();
            let first_row = range.start;
            let (block, scratch) = &mut *memory;
            block.fill(level, model, rows.slice(range), "rows", first_row)?;
            block.rank(level, ranking);
            predict_block(level, model, block, out, Monitor::idle(), scratch)
        },
    )?;
    Ok(predictions)
}

pub(crate) fn predict_block(
    level: SimdLevel,
    model: &Ensemble,
    block: &Block,
    mut out: ArrayViewMut2<'_, f64>,
    monitor: &Monitor,
    scratch: &mut Scratch,
) -> Result<()> {
    scratch.totals.clear();
    for _ in 0..block.n_tiles() {
        scratch.totals.extend(model.offsets().iter().map(|&offset| Lanes([offset; LANES])));
    }
    dispatch!(level.token(), simd => add_trees(simd, model, block, monitor, scratch))?;
    for (output, mut out) in out.columns_mut().into_iter().enumerate() {
        for (row, total) in out.iter_mut().enumerate() {
            *total = scratch.totals[row / LANES * model.n_outputs() + output].0[row % LANES];
        }
    }
    Ok(())
}

#[simd]
fn add_trees<S: Simd>(
    simd: S,
    model: &Ensemble,
    block: &Block,
    monitor: &Monitor,
    scratch: &mut Scratch,
) -> Result<()> {
    let forest = model.forest();
    let n_rows = block.n_rows().min(LANES);
    let has_missing =
        (0..block.n_tiles()).any(|tile| block.tile(tile).missing.iter().any(|&rows| rows != 0));
    let plain = !forest.has_sets() && !has_missing;
    if block.n_rows() == 1 && model.n_outputs() == 1 && plain {
        scratch.totals[0].0[0] = predict_one(model, block.tile(0));
        return Ok(());
    }
    // With few rows, several trees at once give the processor enough steps to overlap.
    let together = LANES / n_rows;
    let mut nodes = [0; LANES];
    for (trees, roots) in model.trees().chunks(together).zip(forest.roots.chunks(together)) {
        monitor.check()?;
        let depth = trees.iter().map(Tree::depth).max().unwrap_or(0);
        let size = trees[0].nodes().len();
        if together == 1 && size <= MOST_DENSE_NODES && size <= n_rows * depth {
            add_dense(simd, model, roots[0] as usize, &trees[0], block, scratch);
            continue;
        }
        for (tile, totals) in scratch.totals.chunks_exact_mut(model.n_outputs()).enumerate() {
            let tile = block.tile(tile);
            let nodes = &mut nodes[..trees.len() * tile.n_rows];
            for (nodes, &root) in nodes.chunks_exact_mut(tile.n_rows).zip(roots) {
                nodes.fill(root);
            }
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
    Ok(())
}

/// Tests whole tiles at every split of a small tree, which beats following rows one by one.
#[inline(always)]
fn add_dense<S: Simd>(
    simd: S,
    model: &Ensemble,
    root: usize,
    tree: &Tree,
    block: &Block,
    scratch: &mut Scratch,
) {
    let Scratch { totals, leaves, splits, values } = scratch;
    let forest = model.forest();
    let nodes = &forest.nodes[root..][..tree.nodes().len()];
    let width = tree.outputs().len();
    let tiles = totals.chunks_exact_mut(model.n_outputs()).enumerate();
    if let [split, left, right] = nodes {
        for (tile, totals) in tiles {
            let going_left = block.splitter(forest, tile).left_rows(simd, split);
            for (nth, totals) in totals[tree.outputs()].iter_mut().enumerate() {
                let left = S::f64s::splat(simd, forest.leaf(left, width)[nth]);
                let right = S::f64s::splat(simd, forest.leaf(right, width)[nth]);
                for vector in 0..Lanes::vectors::<S>(LANES) {
                    let values = Lanes::mask(simd, going_left, vector).select(left, right);
                    totals.store::<S>(vector, totals.load(simd, vector) + values);
                }
            }
        }
        return;
    }

    let leaves = for_any_byte(leaves, Bytes::ZERO);
    let splits = for_any_byte(splits, 0);
    let values = for_any_byte(values, 0.0);
    let mut n_splits = 0;
    for (at, node) in nodes.iter().enumerate() {
        leaves[at].0 = [at as u8; LANES];
        values[at] = node.threshold;
        splits[n_splits] = at as u8;
        n_splits += usize::from(!node.is_leaf());
    }
    for (tile, totals) in tiles {
        let splitter = block.splitter(forest, tile);
        for &at in splits[..n_splits].iter().rev() {
            let split = &nodes[usize::from(at)];
            let goes_right = splitter.right(simd, split);
            let child = split.left as usize - root;
            let left = u8x64::load_array_ref(simd, &leaves[child % 256].0);
            let right = u8x64::load_array_ref(simd, &leaves[(child + 1) % 256].0);
            goes_right.select(right, left).store_array(&mut leaves[usize::from(at)].0);
        }
        let reached = &leaves[0].0;
        if let [totals] = &mut totals[tree.outputs()] {
            for vector in 0..Lanes::vectors::<S>(LANES) {
                let reached = &reached[vector * S::f64s::LEN..];
                let found = S::f64s::from_fn(simd, |lane| values[usize::from(reached[lane])]);
                totals.store::<S>(vector, totals.load(simd, vector) + found);
            }
        } else {
            add_leaves(
                forest,
                tree.outputs(),
                &reached.map(|at| (root + usize::from(at)) as u32),
                totals,
            );
        }
    }
}

/// Room that a byte can index without a bounds check.
#[inline(always)]
fn for_any_byte<T: Clone>(room: &mut Vec<T>, filler: T) -> &mut [T; 256] {
    room.resize(256, filler);
    room.first_chunk_mut().expect("it was resized")
}

/// The usual call of a service: one row and one output, with no category and nothing missing.
#[inline(always)]
fn predict_one(model: &Ensemble, tile: Tile<'_>) -> f64 {
    const TOGETHER: usize = 32;
    let forest = model.forest();
    let mut total = model.offsets()[0];
    for (trees, roots) in model.trees().chunks(TOGETHER).zip(forest.roots.chunks(TOGETHER)) {
        let mut nodes = [0; TOGETHER];
        let nodes = &mut nodes[..roots.len()];
        nodes.copy_from_slice(roots);
        for _ in 0..trees.iter().map(Tree::depth).max().unwrap_or(0) {
            for at in &mut *nodes {
                let node = &forest.nodes[*at as usize];
                *at = node.child(tile.values[node.column()].0[0] > node.threshold);
            }
        }
        for &leaf in &*nodes {
            total += forest.leaf(&forest.nodes[leaf as usize], 1)[0];
        }
    }
    total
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
        let mut moved = 0;
        let mut row = 0;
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
