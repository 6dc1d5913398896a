//! Raw predictions. Trees are always added in order, so a row's prediction has the same bits in any
//! batch and from any explainer.

use std::ops::Range;

use ndarray::{Array2, ArrayViewMut2, Axis};

use super::schedule::{Pool, Schedule};
use super::{Block, FlatNode, Forest, LANES, SimdLevel, Tile, try_zeros};
use crate::{Ensemble, Result, Rows, Tree};

/// Enough rows to repay fetching a large tree from memory.
const BLOCK_ROWS: usize = 512;

pub(crate) fn predict(model: &Ensemble, rows: Rows<'_>) -> Result<Array2<f64>> {
    rows.check_width("rows", model.schema().width)?;
    let mut predictions = try_zeros((rows.dim().0, model.n_outputs()))?;
    let cycles = model.trees().iter().map(|tree| 2.0 * tree.depth() as f64).sum();
    let schedule = Schedule::new(rows.dim().0, BLOCK_ROWS, model.columns().len(), cycles);
    let blocks = Pool::<Block>::default();
    schedule.for_each_block(
        predictions.view_mut(),
        &|out: ArrayViewMut2<'_, f64>, row| out.split_at(Axis(0), row),
        &|range, out| {
            let (mut block, place) = (blocks.take(), ("rows", range.start));
            block.fill(SimdLevel::default(), model, rows.slice(range), place)?;
            predict_block(model, &block, out);
            Ok(())
        },
    )?;
    Ok(predictions)
}

pub(super) fn predict_block(model: &Ensemble, block: &Block, out: ArrayViewMut2<'_, f64>) {
    let n_outputs = model.n_outputs();
    let out = out.into_slice().expect("results are in standard layout");
    out.chunks_exact_mut(n_outputs).for_each(|row| row.copy_from_slice(model.offsets()));
    let (forest, n_tiles) = (model.forest(), block.n_tiles());
    let plain = !forest.has_categories()
        && (0..n_tiles).all(|tile| block.tile(tile).missing.iter().all(|&rows| rows == 0));
    // With few rows, several trees at once give the processor enough steps to overlap.
    let together = (LANES / block.n_rows()).max(1);
    let mut nodes = [0; LANES];
    for (trees, roots) in model.trees().chunks(together).zip(forest.roots.chunks(together)) {
        let depth = trees.iter().map(Tree::depth).max().unwrap_or(0);
        for (tile, out) in out.chunks_mut(LANES * n_outputs).enumerate() {
            let tile = block.tile(tile);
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
                add_leaves(forest, tree.outputs(), leaves, out.chunks_exact_mut(n_outputs));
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
        let mut moved = 0;
        for nodes in nodes.chunks_mut(tile.n_rows) {
            for (row, at) in nodes.iter_mut().enumerate() {
                let node = &forest.nodes[*at as usize];
                let next = node.child(goes_right(node, tile.values[node.column()].0[row % LANES]));
                moved |= next ^ *at;
                *at = next;
            }
        }
        if moved == 0 {
            break;
        }
    }
}

#[inline(always)]
fn add_leaves<'a>(
    forest: &Forest,
    outputs: Range<usize>,
    leaves: &[u32],
    rows: impl Iterator<Item = &'a mut [f64]>,
) {
    for (row, &leaf) in rows.zip(leaves) {
        match forest.leaf(&forest.nodes[leaf as usize], outputs.len()) {
            [value] => row[outputs.start] += value,
            values => row.iter_mut().zip(values).for_each(|(sum, value)| *sum += value),
        }
    }
}
