//! Raw predictions. Trees are always added in order, so a row's prediction has the same bits in any
//! batch and from any explainer.

use ndarray::{Array2, ArrayViewMut2, Axis};

use super::schedule::{Pool, Schedule};
use super::{Block, FlatTree, LANES, SimdLevel, Tile, try_zeros};
use crate::{Ensemble, Result, Rows};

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
    let mut leaves = [0; LANES];
    for (tree, flat) in model.trees().iter().zip(model.flat_trees()) {
        for (tile, out) in out.chunks_mut(LANES * n_outputs).enumerate() {
            if tree.depth() > 0 {
                find_leaves(flat, tree.depth(), block.tile(tile), &mut leaves);
            } else {
                leaves.fill(0);
            }
            for (row, &leaf) in out.chunks_exact_mut(n_outputs).zip(&leaves) {
                for (sum, value) in row[tree.outputs()].iter_mut().zip(tree.leaf(leaf as usize)) {
                    *sum += value;
                }
            }
        }
    }
}

/// Moves all rows down a level at a time, so that the processor overlaps their steps.
fn find_leaves(tree: &FlatTree, depth: usize, tile: Tile<'_>, leaves: &mut [u32; LANES]) {
    let at = &mut leaves[..tile.n_rows];
    at.fill(0);
    for _ in 0..depth {
        let mut moved = 0;
        for (row, at) in at.iter_mut().enumerate() {
            let node = &tree.nodes[*at as usize];
            let next = node.next(tile.values[node.question.column as usize].0[row]);
            moved |= next ^ *at;
            *at = next;
        }
        if moved == 0 {
            break;
        }
    }
    at.iter_mut().for_each(|at| *at = tree.nodes[*at as usize].leaf);
}
