//! shap's rescaling: for each reference, the raw values times the change in the result over the
//! change in the raw output. The total is right, but these are not Shapley values of the result.
//!
//! Where each raw output moves one result, the slopes become weights of the pairs, and one walk
//! serves a chunk of references:
//!
//! ```text
//!   pair weights:  |        output 0         |        output 1         |
//!                  | row 0 | row 1 | ...     | row 0 | row 1 | ...     |
//!                      |
//!                      +- for each reference of the chunk: its weight times the slope to this row
//! ```

use ndarray::{Array2, Array3, ArrayView1, ArrayView2};

use crate::engine::{
    Block, Kernel, LANES, Portion, PredictScratch, Sums, Transform, WeightedBlock, predict_block,
};
use crate::model::link::Secant;
use crate::shap::combined::Combined;
use crate::shap::kernel::ShapKernel;
use crate::shap::patterns::weighted::{self, REFERENCES, WeightedPairs};
use crate::shap::raw::{self, Raw};
use crate::{Ensemble, Error, Result, SimdLevel};

/// Enough rows for their patterns to repeat, and few enough that their weights stay in the cache.
const WEIGHTED_ROWS: usize = 256;
/// The most weights of pairs that a block holds for a model with combinations.
const MOST_PAIR_WEIGHTS: usize = 1 << 22;

pub(in crate::shap) struct Rescaled {
    model: Ensemble,
    /// Raw values against paired references.
    paired: Raw,
    background: Option<WeightedBlock>,
    transform: Transform,
    /// The one result that each raw output moves, unless the link joins them as a softmax does.
    results: Option<Vec<usize>>,
}

#[derive(Default)]
pub(super) struct Scratch {
    paired: raw::Scratch,
    weighted: weighted::Scratch,
    predict: PredictScratch,
    references: Block,
    raw: Sums,
    pair_weights: Vec<[f64; REFERENCES]>,
    secant: Secant,
}

impl Rescaled {
    pub fn new(
        paired: Raw,
        background: Option<WeightedBlock>,
        transform: &Transform,
    ) -> Result<Self> {
        let model = transform.model();
        let link = &model.task().link;
        if !link.has_slopes() {
            return Err(Error::Unsupported(format!(
                "the link {link} has no slope of its own for each output, so values cannot be rescaled"
            )));
        }
        let results = || link.shares(model.n_outputs()).iter().map(|it| it.response).collect();
        let results = link.is_separable().then(results);
        Ok(Self { model: model.clone(), paired, background, transform: transform.clone(), results })
    }

    /// Finds the slopes from a reference's raw outputs to those of a row, both without its offset.
    fn find_slopes(
        &self,
        portion: &Portion<'_>,
        row: usize,
        from: ArrayView1<'_, f64>,
        to: ArrayView1<'_, f64>,
        secant: &mut Secant,
    ) {
        let shift = |output: usize| portion.shifts.map_or(0.0, |shifts| shifts[[row, output]]);
        secant.start((0..to.len()).map(|at| [from[at] + shift(at), to[at] + shift(at)]));
        self.transform.pass(secant, portion.label(row));
    }

    pub(super) fn block_rows(&self) -> usize {
        if let Raw::Combined(_) = self.paired
            && let Some(background) = &self.background
        {
            let most = MOST_PAIR_WEIGHTS / background.predictions.len();
            return (most / LANES * LANES).clamp(LANES, 4 * WEIGHTED_ROWS);
        }
        if self.weighing_walks(WEIGHTED_ROWS, SimdLevel::default()).is_some() {
            WEIGHTED_ROWS
        } else {
            LANES
        }
    }

    /// The walks, if a block takes all references at once. A softmax has no one slope for each pair.
    fn weighing_walks(&self, n_rows: usize, level: SimdLevel) -> Option<&ShapKernel> {
        if let Raw::Walks(walks) = &self.paired
            && let Some(background) = &self.background
            && self.results.is_some()
            && walks.prefers_weighted_pairs(n_rows, background.weights.len(), level)
        {
            Some(walks)
        } else {
            None
        }
    }

    pub(super) fn add(
        &self,
        portion: &Portion<'_>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let to = self.predict(portion, portion.rows, scratch)?;
        let Some(background) = &self.background else {
            let own = portion.references.expect("the runner checks that references are paired");
            let from = self.predict(portion, own, scratch)?;
            return self.add_paired(portion, from.view(), &to, 1.0, sums, scratch);
        };
        if let Some(walks) = self.weighing_walks(portion.rows.n_rows(), portion.level) {
            return self.add_weighted(walks, portion, background, &to, sums, scratch);
        }
        if let Raw::Combined(kernel) = &self.paired
            && self.results.is_some()
        {
            return self.add_combined(kernel, portion, background, &to, sums, scratch);
        }
        let mut repeated = std::mem::take(&mut scratch.references);
        for (reference, &weight) in background.weights.iter().enumerate() {
            repeated.repeat(&background.rows, reference, portion.rows.n_rows());
            let pairs = Portion { references: Some(&repeated), ..portion.reborrow() };
            let from = background.predictions.row(reference);
            let from = from.broadcast(to.dim()).expect("both have every output");
            self.add_paired(&pairs, from, &to, weight, sums, scratch)?;
        }
        scratch.references = repeated;
        Ok(())
    }

    fn predict(
        &self,
        portion: &Portion<'_>,
        rows: &Block,
        scratch: &mut Scratch,
    ) -> Result<Array2<f64>> {
        let mut raw = Array2::zeros((rows.n_rows(), self.model.n_outputs()));
        let out = raw.view_mut();
        predict_block(
            portion.level,
            &self.model,
            rows,
            out,
            portion.monitor(),
            &mut scratch.predict,
        )?;
        Ok(raw)
    }

    /// Takes the slopes as weights of the pairs, so that one walk serves many references.
    fn add_weighted(
        &self,
        walks: &ShapKernel,
        portion: &Portion<'_>,
        background: &WeightedBlock,
        to: &Array2<f64>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { weighted, references, pair_weights, secant, raw, .. } = scratch;
        let results = self.results.as_ref().expect("only a separable link weighs pairs");
        raw.reset(portion.rows.n_rows(), self.model.n_outputs(), portion.rows.n_columns());
        pair_weights.resize(to.len(), [0.0; REFERENCES]);
        for (chunk, weights) in background.weights.chunks(REFERENCES).enumerate() {
            let first = chunk * REFERENCES;
            references.copy_tiles(&background.rows, first / LANES..(first + REFERENCES) / LANES);
            for (row, ours) in to.outer_iter().enumerate() {
                portion.check_stopped()?;
                for (at, weight) in weights.iter().enumerate() {
                    self.find_slopes(
                        portion,
                        row,
                        background.predictions.row(first + at),
                        ours,
                        secant,
                    );
                    for (output, &result) in results.iter().enumerate() {
                        let slope = secant.slopes(result)[output];
                        pair_weights[output * to.nrows() + row][at] = weight * slope;
                    }
                }
            }
            let pairs = WeightedPairs { references, weights: pair_weights };
            walks.add_weighted_pairs(portion, pairs, raw, weighted)?;
        }
        add_to_results(raw, to.nrows(), results, sums);
        Ok(())
    }

    /// The same for a model with combinations, whose kernel takes all references at once.
    fn add_combined(
        &self,
        kernel: &Combined,
        portion: &Portion<'_>,
        background: &WeightedBlock,
        to: &Array2<f64>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { paired, secant, raw, .. } = scratch;
        let results = self.results.as_ref().expect("only a separable link weighs pairs");
        let mut weights = Array3::zeros((results.len(), to.nrows(), background.weights.len()));
        for (row, ours) in to.outer_iter().enumerate() {
            portion.check_stopped()?;
            for (at, weight) in background.weights.iter().enumerate() {
                self.find_slopes(portion, row, background.predictions.row(at), ours, secant);
                for (output, &result) in results.iter().enumerate() {
                    weights[[output, row, at]] = weight * secant.slopes(result)[output];
                }
            }
        }
        raw.reset(to.nrows(), results.len(), portion.rows.n_columns());
        let trees = 0..self.model.trees().len();
        let weights = Some(weights.view());
        kernel.add_against(portion, Some(background), weights, trees, raw, &mut paired.combined)?;
        add_to_results(raw, to.nrows(), results, sums);
        Ok(())
    }

    /// Rescales the raw values against one reference for each row. `from` and `to` are the raw
    /// outputs of the references and of the rows.
    fn add_paired(
        &self,
        portion: &Portion<'_>,
        from: ArrayView2<'_, f64>,
        to: &Array2<f64>,
        weight: f64,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { paired, raw, secant, .. } = scratch;
        portion.check_stopped()?;
        raw.reset(portion.rows.n_rows(), self.model.n_outputs(), portion.rows.n_columns());
        self.paired.add(portion, 0..self.model.trees().len(), raw, paired)?;
        for row in 0..portion.rows.n_rows() {
            self.find_slopes(portion, row, from.row(row), to.row(row), secant);
            for result in 0..self.transform.n_outputs() {
                for (output, &slope) in secant.slopes(result).iter().enumerate() {
                    if slope != 0.0 {
                        add_scaled(raw, row, output, result, weight * slope, sums);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Adds each raw output's values to those of its one result.
fn add_to_results(raw: &Sums, n_rows: usize, results: &[usize], sums: &mut Sums) {
    for row in 0..n_rows {
        for (output, &result) in results.iter().enumerate() {
            add_scaled(raw, row, output, result, 1.0, sums);
        }
    }
}

/// Adds `factor` times a row's values in one raw output to those in one result.
fn add_scaled(raw: &Sums, row: usize, output: usize, result: usize, factor: f64, sums: &mut Sums) {
    for (column, values) in raw.columns(row / LANES, output).iter().enumerate() {
        sums.add(row, result, column, factor * values.0[row % LANES]);
    }
}
