//! One block's share of a call: the kernel's sums, the predictions and the base values.

use std::ops::Range;

use ndarray::{Array2, ArrayViewMut2, ArrayViewMut3};

use super::Runner;
use crate::engine::results::{Results, write_pairs};
use crate::engine::schedule::{Pooled, join};
use crate::engine::{Block, Kernel, LANES, Portion, Sums, predict_block};
use crate::{Batch, Result};

impl<K: Kernel> Runner<K> {
    /// Fills in the results of one block, whose trees are cut into `n_ranges` for the threads.
    pub(super) fn run_block(
        &self,
        batch: Batch<'_>,
        first_row: usize,
        n_ranges: usize,
        out: Results<'_>,
    ) -> Result<()> {
        self.with_portion(batch, first_row, |portion| {
            let threaded = n_ranges > 1;
            let (sums, predicted) = join(
                threaded,
                || self.add_trees(portion, 0..self.model.trees().len(), n_ranges),
                || {
                    self.predict(portion, portion.rows, out.predictions)?;
                    self.write_base_values(portion, out.base_values)
                },
            );
            let sums = sums?;
            predicted?;
            self.write_values(&sums, out.values);
            if let Some(pairs) = out.pairs {
                write_pairs(&sums, portion.rows.n_columns(), pairs);
            }
            if let Some(monitor) = portion.monitor {
                monitor.add_rows(portion.rows.n_rows());
            }
            Ok(())
        })
    }

    fn add_trees(
        &self,
        portion: &Portion<'_>,
        trees: Range<usize>,
        n_ranges: usize,
    ) -> Result<Pooled<'_, Sums>> {
        let n_ranges = n_ranges.min(trees.len());
        if n_ranges <= 1 {
            let mut sums = self.sums.take();
            sums.reset(
                portion.rows.n_rows(),
                self.transform.n_outputs(),
                portion.rows.n_columns() + self.kernel.n_pairs(),
            );
            self.kernel.add(portion, trees, &mut sums, &mut self.scratches.take())?;
            return Ok(sums);
        }
        let n_first = n_ranges / 2;
        let middle = trees.start + trees.len() * n_first / n_ranges;
        let (first, second) = rayon::join(
            || self.add_trees(portion, trees.start..middle, n_first),
            || self.add_trees(portion, middle..trees.end, n_ranges - n_first),
        );
        let mut sums = first?;
        sums.merge(&*second?);
        Ok(sums)
    }

    /// The results of `rows`, which are the portion's own or its references.
    fn predict(
        &self,
        portion: &Portion<'_>,
        rows: &Block,
        mut out: ArrayViewMut2<'_, f64>,
    ) -> Result<()> {
        let mut scratch = self.predictors.take();
        let mut predict_raw = |mut out: ArrayViewMut2<'_, f64>| {
            let raw = out.view_mut();
            predict_block(self.level, &self.model, rows, raw, portion.monitor(), &mut scratch)?;
            if let Some(shifts) = &portion.shifts {
                out += shifts;
            }
            Ok(())
        };
        if self.transform.is_identity() {
            return predict_raw(out);
        }
        let mut raw = Array2::zeros((rows.n_rows(), self.model.n_outputs()));
        predict_raw(raw.view_mut())?;
        for (row, (mut raw, mut out)) in raw.rows_mut().into_iter().zip(out.rows_mut()).enumerate()
        {
            let raw = raw.as_slice_mut().expect("results are in standard layout");
            self.transform.apply(raw, portion.label(row));
            out.iter_mut().zip(raw).for_each(|(out, result)| *out = *result);
        }
        Ok(())
    }

    fn write_base_values(
        &self,
        portion: &Portion<'_>,
        mut out: ArrayViewMut2<'_, f64>,
    ) -> Result<()> {
        if let Some(references) = portion.references {
            return self.predict(portion, references, out);
        }
        if let Some(values) = &self.base_values
            && (portion.shifts.is_none() || self.transform.is_identity())
        {
            out.assign(&ndarray::aview1(values));
            if let Some(shifts) = &portion.shifts {
                out += shifts;
            }
            return Ok(());
        }
        for (row, mut out) in out.rows_mut().into_iter().enumerate() {
            portion.check_stopped()?;
            let finish = |raw: &mut [f64]| {
                portion.shift(row, &mut *raw);
                self.transform.apply(raw, portion.label(row));
            };
            out.assign(&ndarray::aview1(&self.base.mean(self.transform.n_outputs(), finish)));
        }
        Ok(())
    }

    /// Turns the sums, which have rows in the lanes, into rows by players by outputs.
    fn write_values(&self, sums: &Sums, out: ArrayViewMut3<'_, f64>) {
        let (_, width, n_outputs) = out.dim();
        let out = out.into_slice().expect("results are in standard layout");
        let is_grouped = self.groups.is_some();
        let plain = &self.model.columns()[..self.model.n_plain_columns()];
        if is_grouped || plain.len() < width {
            out.fill(0.0);
        }
        let row_len = (width * n_outputs).max(1);
        for (tile, out) in out.chunks_mut(LANES * row_len).enumerate() {
            let players = plain.iter().map(|column| self.player(column).0);
            for (column, player) in players.enumerate() {
                for output in 0..n_outputs {
                    let cells = out[player * n_outputs + output..]
                        .iter_mut()
                        .step_by(row_len)
                        .zip(&sums.columns(tile, output)[column].0);
                    cells.for_each(|(cell, total)| {
                        *cell = if is_grouped { *cell + total } else { *total }
                    });
                }
            }
            for (column, owners) in &self.shared {
                for output in 0..n_outputs {
                    let totals = &sums.columns(tile, output)[*column].0;
                    for owner in owners {
                        let cells = out[owner.0 * n_outputs + output..].iter_mut().step_by(row_len);
                        for (cell, total) in cells.zip(totals) {
                            *cell += total / owners.len() as f64;
                        }
                    }
                }
            }
        }
    }
}
