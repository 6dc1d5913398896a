//! SHAP interaction values. The kernel finds one number for each pair that shares a path, and this
//! spreads those into matrices.

use std::ops::Range;

use ndarray::{Array3, Array4, ArrayView2, ArrayViewMut3, s};
use rayon::prelude::*;

use super::kernel::ShapKernel;
use super::{Index, compile, method};
use crate::engine::{Runner, Transform, try_zeros};
use crate::groups::leading_columns;
use crate::{Background, Batch, Ensemble, Error, Explanation, Groups, Result, Scale, SimdLevel};

/// The most numbers that the kernel's results take at once, unless one tile needs more.
const CHUNK_NUMBERS: usize = 1 << 22;

/// Exact SHAP interaction values of a model's raw outputs.
pub struct ShapInteractions(Runner<ShapKernel>);

/// Interaction values for a batch of rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Interactions {
    /// Rows by features by features by outputs. A pair's effect is halved between its two cells,
    /// and the diagonal holds the rest of each feature's SHAP value.
    pub matrices: Array4<f64>,
    /// The SHAP values, which the matrices' rows sum to.
    pub explanation: Explanation,
}

impl ShapInteractions {
    /// Interventional values with a background, and path-dependent ones without. Time grows with
    /// the product of rows and background rows.
    pub fn new(
        model: &Ensemble,
        background: Option<&Background>,
        groups: Option<&Groups>,
    ) -> Result<Self> {
        let (kernel, base) =
            compile(model, background, Index::Shapley, &leading_columns(model, groups)?, true)?;
        let (method, transform) =
            (method(background, Index::Shapley), Transform::new(model, Scale::Raw)?);
        Runner::new(model, kernel, method, transform, base).grouped(groups).map(Self)
    }

    /// Runs on other vector instructions than the default.
    pub fn with_simd_level(mut self, level: SimdLevel) -> Self {
        self.0.level = level;
        self
    }

    /// A matrix for each row. Fails, with the size, if they cannot be allocated.
    pub fn explain<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Interactions> {
        let batch = batch.into();
        self.0.check(&batch)?;
        let (n_rows, width) = (batch.n_rows(), self.0.n_players(batch.rows.dim().1));
        let n_outputs = self.0.model().n_outputs();
        let mut matrices = try_zeros((n_rows, width, width, n_outputs))?;
        let mut explanation = Explanation::default();
        self.0.run(batch.slice(0..0), &mut explanation)?;
        explanation.values = try_zeros((n_rows, width, n_outputs))?;
        explanation.base_values = try_zeros((n_rows, n_outputs))?;
        explanation.predictions = try_zeros((n_rows, n_outputs))?;
        let pairs = self.pairs();
        self.for_each_chunk(batch, |rows, part| {
            explanation.values.slice_mut(s![rows.clone(), .., ..]).assign(&part.values.slice(s![
                ..,
                ..width,
                ..
            ]));
            explanation.base_values.slice_mut(s![rows.clone(), ..]).assign(&part.base_values);
            explanation.predictions.slice_mut(s![rows.clone(), ..]).assign(&part.predictions);
            let mut matrices = matrices.slice_mut(s![rows, .., .., ..]);
            let rows: Vec<_> = matrices.outer_iter_mut().zip(part.values.outer_iter()).collect();
            rows.into_par_iter().with_min_len(64).for_each(|(matrix, found)| {
                spread(&pairs, found, matrix, |cell, value| *cell = value)
            });
        })?;
        Ok(Interactions { matrices, explanation })
    }

    /// The mean over the rows of each cell's magnitude: features by features by outputs. Its memory
    /// does not grow with the rows.
    pub fn mean_absolute<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Array3<f64>> {
        let batch = batch.into();
        self.0.check(&batch)?;
        let (n_rows, width) = (batch.n_rows(), self.0.n_players(batch.rows.dim().1));
        if n_rows == 0 {
            return Err(Error::Unsupported("a mean needs at least one row".into()));
        }
        let (mut sums, pairs) =
            (try_zeros((width, width, self.0.model().n_outputs()))?, self.pairs());
        self.for_each_chunk(batch, |_, part| {
            part.values.outer_iter().for_each(|found| {
                spread(&pairs, found, sums.view_mut(), |cell, value| *cell += value.abs())
            });
        })?;
        Ok(sums / n_rows as f64)
    }

    /// The players of each pair that the kernel finds.
    fn pairs(&self) -> Vec<[usize; 2]> {
        let columns = self.0.model().columns();
        self.0
            .kernel()
            .pairs
            .iter()
            .map(|pair| pair.map(|leader| self.0.player(&columns[leader as usize]).0))
            .collect()
    }

    /// Calls `take` with some rows' results, whose values hold the features and then the pairs.
    fn for_each_chunk(
        &self,
        batch: Batch<'_>,
        mut take: impl FnMut(Range<usize>, &Explanation),
    ) -> Result<()> {
        let numbers =
            (batch.rows.dim().1 + self.0.kernel().pairs.len()) * self.0.model().n_outputs();
        let (chunk_rows, mut part) =
            ((CHUNK_NUMBERS / numbers.max(1) / 64).max(1) * 64, Explanation::default());
        for first in (0..batch.n_rows()).step_by(chunk_rows) {
            let rows = first..batch.n_rows().min(first + chunk_rows);
            self.0
                .run(batch.slice(rows.clone()), &mut part)
                .map_err(|error| error.counted_from(first))?;
            take(rows, &part);
        }
        Ok(())
    }
}

/// Calls `put` with each cell of one row's matrix that is not always zero, and its value.
fn spread(
    pairs: &[[usize; 2]],
    found: ArrayView2<'_, f64>,
    mut matrix: ArrayViewMut3<'_, f64>,
    put: impl Fn(&mut f64, f64),
) {
    let (width, _, n_outputs) = matrix.dim();
    let (cells, found) =
        matrix.as_slice_mut().zip(found.to_slice()).expect("results are in standard layout");
    let (values, wholes) = found.split_at(width * n_outputs);
    let mut rest = values.to_vec();
    for (&[a, b], wholes) in pairs.iter().zip(wholes.chunks_exact(n_outputs)) {
        for (a, b) in [(a, b), (b, a)] {
            let (cells, rest) =
                (&mut cells[(a * width + b) * n_outputs..], &mut rest[a * n_outputs..]);
            for ((cell, rest), whole) in cells.iter_mut().zip(rest).zip(wholes) {
                put(cell, whole / 2.0);
                *rest -= whole / 2.0;
            }
        }
    }
    for (player, rest) in rest.chunks_exact(n_outputs).enumerate() {
        cells[(player * width + player) * n_outputs..]
            .iter_mut()
            .zip(rest)
            .for_each(|(cell, &rest)| put(cell, rest));
    }
}
