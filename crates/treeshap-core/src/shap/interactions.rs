//! SHAP interaction values. The kernel finds one number for each pair that shares a path, and this
//! spreads those into matrices.

use std::ops::Range;

use ndarray::{Array2, Array3, Array4, ArrayView2, ArrayViewMut3, Zip, s};
use rayon::prelude::*;

use super::kernel::{Settings, Walk};
use super::raw::Raw;
use super::weights::Order;
use super::{DEFAULT_TABLE_BYTES, Index, compile, method};
use crate::engine::{LANES, Runner, Transform, WithPairs, try_zeros};
use crate::groups::leading_columns;
use crate::{
    Background, Batch, Ensemble, Error, Explanation, Groups, Monitor, Result, Scale, SimdLevel,
};

/// The most numbers that the kernel's results take at once, unless one tile needs more.
const CHUNK_NUMBERS: usize = 1 << 22;

/// Exact SHAP interaction values of a model's raw outputs.
pub struct ShapInteractions {
    runner: Runner<Raw>,
    /// The players of each pair that the kernel finds, the smaller first.
    pairs: Vec<[usize; 2]>,
}

/// The choices for [`ShapInteractions`] and [`SubsetInteractions`](super::SubsetInteractions).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct InteractionOptions {
    /// Features that are known or unknown together.
    pub groups: Option<Groups>,
    /// As [`ShapOptions::table_bytes`](crate::ShapOptions::table_bytes).
    pub table_bytes: Option<usize>,
    /// For tests: the walk that every tree takes if it can.
    #[doc(hidden)]
    pub walk: Option<Walk>,
}

/// Interaction values for a batch of rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Interactions {
    /// Rows by features by features by outputs. A pair's effect is halved between its two cells,
    /// and the diagonal holds the rest of each feature's SHAP value.
    pub matrices: Array4<f64>,
    /// The SHAP values, which the matrices' rows sum to.
    pub explanation: Explanation,
}

/// The magnitudes of the cells of [`Interactions::matrices`], summed over some rows.
#[derive(Debug, Clone, PartialEq)]
pub struct PairSums {
    /// The sums on the diagonal: players by outputs.
    pub own: Array2<f64>,
    /// The pairs of players that share a path in some tree, the smaller first. All other cells are
    /// zero. An explainer gives the same list in every call.
    pub pairs: Vec<[usize; 2]>,
    /// The sums in one of each pair's two cells: pairs by outputs.
    pub shared: Array2<f64>,
}

impl ShapInteractions {
    /// Interventional values with a background, and path-dependent ones without.
    pub fn new(
        model: &Ensemble,
        background: Option<&Background>,
        groups: Option<&Groups>,
    ) -> Result<Self> {
        Self::with_monitor(model, background, groups, &Monitor::default())
    }

    /// [`ShapInteractions::new`], which `monitor` can stop: a large background takes time.
    pub fn with_monitor(
        model: &Ensemble,
        background: Option<&Background>,
        groups: Option<&Groups>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let options = InteractionOptions { groups: groups.cloned(), ..Default::default() };
        Self::with_options(model, background, &options, monitor)
    }

    /// [`ShapInteractions::with_monitor`], with every choice.
    pub fn with_options(
        model: &Ensemble,
        background: Option<&Background>,
        options: &InteractionOptions,
        monitor: &Monitor,
    ) -> Result<Self> {
        let transform = Transform::new(model, Scale::Raw)?;
        transform.check_unit()?;
        if background.is_none() {
            model.check_plain_covers("interactions")?;
        }
        let groups = options.groups.as_ref();
        let settings = Settings {
            index: Index::Shapley,
            order: Order::Pairs,
            players: leading_columns(model, groups, background)?,
            table_bytes: options.table_bytes.unwrap_or(DEFAULT_TABLE_BYTES),
            forced: options.walk,
        };
        let (kernel, base) = compile(model, background, settings, monitor)?;
        let method = method(background, Index::Shapley);
        let runner = Runner::new(kernel, method, transform, base).grouped(groups)?;
        let players_of = |columns: &[u32; 2]| {
            let [a, b] = columns.map(|at| runner.player(&model.columns()[at as usize]).0);
            [a.min(b), a.max(b)]
        };
        let pairs = runner.kernel().pairs().iter().map(players_of).collect();
        Ok(Self { runner, pairs })
    }

    /// Runs on other vector instructions than the default.
    pub fn with_simd_level(mut self, level: SimdLevel) -> Self {
        self.runner.level = level;
        self
    }

    /// A matrix for each row. Fails, with the size, if they cannot be allocated.
    pub fn explain<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Interactions> {
        let batch = batch.into();
        self.runner.check(&batch)?;
        let (n_players, n_outputs) = self.shape(&batch);
        let mut matrices = try_zeros((batch.n_rows(), n_players, n_players, n_outputs))?;
        let mut explanation = Explanation::default();
        self.runner.describe(&batch, &mut explanation)?;
        self.for_each_chunk(batch, |rows, found| {
            let part = &found.explanation;
            explanation.values.slice_mut(s![rows.clone(), .., ..]).assign(&part.values);
            explanation.base_values.slice_mut(s![rows.clone(), ..]).assign(&part.base_values);
            explanation.predictions.slice_mut(s![rows.clone(), ..]).assign(&part.predictions);
            let mut matrices = matrices.slice_mut(s![rows, .., .., ..]);
            let fill = |(row, matrix)| {
                batch.monitor.map_or(Ok(()), Monitor::check)?;
                self.fill_matrix(found, row, matrix);
                Ok(())
            };
            if matrices.dim().0 <= LANES {
                return matrices.outer_iter_mut().enumerate().try_for_each(fill);
            }
            let matrices: Vec<_> = matrices.outer_iter_mut().enumerate().collect();
            matrices.into_par_iter().with_min_len(LANES).try_for_each(fill)
        })?;
        Ok(Interactions { matrices, explanation })
    }

    /// The sum over the rows of each cell's magnitude. Its memory grows neither with the rows nor
    /// with the square of the players.
    pub fn absolute_sums<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<PairSums> {
        let batch = batch.into();
        self.runner.check(&batch)?;
        let (n_players, n_outputs) = self.shape(&batch);
        let mut own = try_zeros((n_players, n_outputs))?;
        let mut shared = try_zeros((self.pairs.len(), n_outputs))?;
        self.for_each_chunk(batch, |_, found| {
            for (row, wholes) in found.pairs.outer_iter().enumerate() {
                Zip::from(&mut shared).and(wholes).for_each(|sum, whole| *sum += whole.abs() / 2.0);
                let diagonal = self.diagonal(found, row);
                own.iter_mut().zip(diagonal).for_each(|(sum, cell)| *sum += cell.abs());
            }
            Ok(())
        })?;
        Ok(PairSums { own, pairs: self.pairs.clone(), shared })
    }

    /// The mean over the rows of each cell's magnitude: features by features by outputs. For a wide
    /// model, [`ShapInteractions::absolute_sums`] is much smaller.
    pub fn mean_absolute<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Array3<f64>> {
        let batch = batch.into();
        self.runner.check(&batch)?;
        if batch.n_rows() == 0 {
            return Err(Error::Unsupported("a mean needs at least one row".into()));
        }
        let (n_players, n_outputs) = self.shape(&batch);
        let mut means = try_zeros((n_players, n_players, n_outputs))?;
        let sums = self.absolute_sums(batch)?;
        let n_rows = batch.n_rows() as f64;
        for ((player, output), sum) in sums.own.indexed_iter() {
            means[[player, player, output]] = sum / n_rows;
        }
        for ((pair, output), sum) in sums.shared.indexed_iter() {
            let [a, b] = sums.pairs[pair];
            means[[a, b, output]] = sum / n_rows;
            means[[b, a, output]] = sum / n_rows;
        }
        Ok(means)
    }

    /// The numbers of players and of outputs.
    fn shape(&self, batch: &Batch<'_>) -> (usize, usize) {
        (self.runner.n_players(batch.rows.dim().1), self.runner.model().n_outputs())
    }

    /// Calls `take` with the results of some rows at a time.
    fn for_each_chunk(
        &self,
        batch: Batch<'_>,
        mut take: impl FnMut(Range<usize>, &WithPairs) -> Result<()>,
    ) -> Result<()> {
        let (n_players, n_outputs) = self.shape(&batch);
        let numbers = (n_players + self.pairs.len()) * n_outputs;
        let most_rows = (CHUNK_NUMBERS / numbers.max(1) / LANES).max(1) * LANES;
        // Equal chunks, so that the last one repays its tables too.
        let n_chunks = batch.n_rows().div_ceil(most_rows).max(1);
        let chunk_rows = batch.n_rows().div_ceil(n_chunks).max(1).next_multiple_of(LANES);
        let mut found = WithPairs::default();
        for first in (0..batch.n_rows()).step_by(chunk_rows) {
            let rows = first..batch.n_rows().min(first + chunk_rows);
            let outcome = self.runner.run_with_pairs(batch.slice(rows.clone()), &mut found);
            outcome.map_err(|error| error.counted_from(first))?;
            take(rows, &found)?;
        }
        Ok(())
    }

    /// What is left of each player's value when its halves of the pairs are taken out: players by
    /// outputs.
    fn diagonal(&self, found: &WithPairs, row: usize) -> Vec<f64> {
        let n_outputs = found.pairs.dim().2;
        let mut rest = flat(found.explanation.values.slice(s![row, .., ..])).to_vec();
        let wholes = flat(found.pairs.slice(s![row, .., ..])).chunks_exact(n_outputs);
        for (&[a, b], wholes) in self.pairs.iter().zip(wholes) {
            for (output, whole) in wholes.iter().enumerate() {
                rest[a * n_outputs + output] -= whole / 2.0;
                rest[b * n_outputs + output] -= whole / 2.0;
            }
        }
        rest
    }

    /// Writes each cell of one row's matrix that is not always zero.
    fn fill_matrix(&self, found: &WithPairs, row: usize, matrix: ArrayViewMut3<'_, f64>) {
        let (n_players, _, n_outputs) = matrix.dim();
        let cells = matrix.into_slice().expect("results are in standard layout");
        let start = |a: usize, b: usize| (a * n_players + b) * n_outputs;
        let wholes = flat(found.pairs.slice(s![row, .., ..])).chunks_exact(n_outputs);
        for (&[a, b], wholes) in self.pairs.iter().zip(wholes) {
            for (output, whole) in wholes.iter().enumerate() {
                cells[start(a, b) + output] = whole / 2.0;
                cells[start(b, a) + output] = whole / 2.0;
            }
        }
        for (player, rest) in self.diagonal(found, row).chunks_exact(n_outputs).enumerate() {
            cells[start(player, player)..][..n_outputs].copy_from_slice(rest);
        }
    }
}

fn flat(numbers: ArrayView2<'_, f64>) -> &[f64] {
    numbers.to_slice().expect("results are in standard layout")
}
