//! The arrays that a [`Runner`](super::Runner) fills, and their parts for each block.

use ndarray::{Array, Array3, ArrayViewMut2, ArrayViewMut3, Axis, Dimension};

use super::{LANES, Sums, try_zeros};
use crate::{Explanation, Result};

/// What a kernel for interactions finds.
#[derive(Debug, Default)]
pub(crate) struct WithPairs {
    pub explanation: Explanation,
    /// Each pair's whole interaction: rows by the kernel's pairs by outputs.
    pub pairs: Array3<f64>,
}

/// The part of the results that belongs to some rows.
pub(super) struct Results<'a> {
    pub values: ArrayViewMut3<'a, f64>,
    pub base_values: ArrayViewMut2<'a, f64>,
    pub predictions: ArrayViewMut2<'a, f64>,
    pub pairs: Option<ArrayViewMut3<'a, f64>>,
}

impl<'a> Results<'a> {
    pub fn new(explanation: &'a mut Explanation, pairs: Option<&'a mut Array3<f64>>) -> Self {
        Self {
            values: explanation.values.view_mut(),
            base_values: explanation.base_values.view_mut(),
            predictions: explanation.predictions.view_mut(),
            pairs: pairs.map(|pairs| pairs.view_mut()),
        }
    }

    /// The parts before and from a row.
    pub fn split(self, row: usize) -> (Self, Self) {
        let values = self.values.split_at(Axis(0), row);
        let base_values = self.base_values.split_at(Axis(0), row);
        let predictions = self.predictions.split_at(Axis(0), row);
        let pairs = self.pairs.map(|pairs| pairs.split_at(Axis(0), row)).unzip();
        let first = Self {
            values: values.0,
            base_values: base_values.0,
            predictions: predictions.0,
            pairs: pairs.0,
        };
        let second = Self {
            values: values.1,
            base_values: base_values.1,
            predictions: predictions.1,
            pairs: pairs.1,
        };
        (first, second)
    }
}

/// Copies the pairs' sums, which follow those of `n_columns` columns.
pub(super) fn write_pairs(sums: &Sums, n_columns: usize, out: ArrayViewMut3<'_, f64>) {
    let (_, n_pairs, n_outputs) = out.dim();
    let out = out.into_slice().expect("results are in standard layout");
    let row_len = (n_pairs * n_outputs).max(1);
    for (tile, out) in out.chunks_mut(LANES * row_len).enumerate() {
        for output in 0..n_outputs {
            for (pair, totals) in sums.columns(tile, output)[n_columns..].iter().enumerate() {
                let cells = out[pair * n_outputs + output..].iter_mut().step_by(row_len);
                cells.zip(&totals.0).for_each(|(cell, total)| *cell = *total);
            }
        }
    }
}

/// Keeps the array if it has the shape already.
pub(super) fn reshape<D: Dimension>(array: &mut Array<f64, D>, shape: D) -> Result<()> {
    if array.raw_dim() != shape || !array.is_standard_layout() {
        *array = try_zeros(shape)?;
    }
    Ok(())
}
