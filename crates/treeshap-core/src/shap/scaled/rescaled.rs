//! shap's rescaling: for each reference, the raw values times the change in the result over the
//! change in the raw output. The total is right, but these are not Shapley values of the result.
//!
//! A softmax moves with every margin, so one ratio for each class will not do. With `L[c]` the
//! logarithmic mean of class `c`'s two probabilities, its log-probability changes by exactly its own
//! margin's change minus the `L`-weighted mean of all, and its probability by `L[c]` times that. For
//! two classes this is the plain ratio.

use ndarray::{Array2, ArrayView1, ArrayView2};

use crate::engine::{
    Block, Kernel, LANES, Portion, PredictScratch, Sums, Transform, WeightedBlock, predict_block,
};
use crate::model::log_sum_exp;
use crate::shap::kernel::{self, ShapKernel};
use crate::shap::patterns::weighted::{self, REFERENCES, WeightedPairs};
use crate::{Ensemble, Error, Link, Result, Scale, SimdLevel};

/// Enough rows for their patterns to repeat, and few enough that their weights stay in the cache.
const WEIGHTED_ROWS: usize = 256;
/// Raw outputs closer than this share of their size are moved apart, or their ratio would be noise.
const LEAST_CHANGE: f64 = 1e-6;

pub(in crate::shap) struct Rescaled {
    model: Ensemble,
    /// Raw values against paired references.
    paired: ShapKernel,
    table: Option<WeightedBlock>,
    transform: Transform,
}

#[derive(Default)]
pub(super) struct Scratch {
    paired: kernel::Scratch,
    weighted: weighted::Scratch,
    predict: PredictScratch,
    references: Block,
    raw: Sums,
    pair_weights: Vec<[f64; REFERENCES]>,
    ends: Ends,
}

/// The raw outputs of a reference and of a row, and the slopes between them.
#[derive(Default)]
struct Ends {
    from: Vec<f64>,
    to: Vec<f64>,
    slopes: Vec<f64>,
}

impl Ends {
    fn set(&mut self, from: ArrayView1<'_, f64>, to: ArrayView1<'_, f64>) {
        self.from.clear();
        self.from.extend(from);
        self.to.clear();
        self.to.extend(to);
    }

    /// For each result, its change over that of its raw output. The ends are overwritten.
    fn slopes(&mut self, transform: &Transform, label: f64) -> &[f64] {
        self.slopes.clear();
        for (from, to) in self.from.iter_mut().zip(&mut self.to) {
            let least = LEAST_CHANGE * from.abs().max(1.0);
            if (*to - *from).abs() < least {
                let middle = f64::midpoint(*from, *to);
                *from = middle - least;
                *to = middle + least;
            }
            self.slopes.push(*to - *from);
        }
        transform.apply(&mut self.from, label);
        transform.apply(&mut self.to, label);
        for (slope, (to, from)) in self.slopes.iter_mut().zip(self.to.iter().zip(&self.from)) {
            *slope = (to - from) / *slope;
        }
        &self.slopes
    }
}

impl Rescaled {
    pub fn new(
        model: &Ensemble,
        paired: ShapKernel,
        table: Option<WeightedBlock>,
        transform: Transform,
    ) -> Result<Self> {
        match model.task().link {
            link @ (Link::Step | Link::Sorted | Link::Increasing) => {
                Err(Error::Unsupported(format!(
                    "the link {link:?} has no slope of its own for each output, so values cannot be rescaled"
                )))
            }
            _ => Ok(Self { model: model.clone(), paired, table, transform }),
        }
    }

    pub(super) fn block_rows(&self) -> usize {
        if self.weighs_pairs(WEIGHTED_ROWS, SimdLevel::default()) { WEIGHTED_ROWS } else { LANES }
    }

    /// Whether a block takes all references at once. A softmax has no one slope for each pair.
    fn weighs_pairs(&self, n_rows: usize, level: SimdLevel) -> bool {
        match (&self.table, self.model.task().link) {
            (None, _) | (_, Link::Softmax(_)) => false,
            (Some(table), _) => {
                self.paired.prefers_weighted_pairs(n_rows, table.weights.len(), level)
            }
        }
    }

    pub(super) fn add(
        &self,
        input: &Portion<'_>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let to = self.predict(input, input.rows, scratch)?;
        let Some(table) = &self.table else {
            let own = input.references.expect("the runner checks that references are paired");
            let from = self.predict(input, own, scratch)?;
            return self.add_paired(input, from.view(), &to, 1.0, sums, scratch);
        };
        if self.weighs_pairs(input.rows.n_rows(), input.level) {
            return self.add_weighted(input, table, &to, sums, scratch);
        }
        let mut repeated = std::mem::take(&mut scratch.references);
        for (reference, &weight) in table.weights.iter().enumerate() {
            repeated.repeat(&table.rows, reference, input.rows.n_rows());
            let pairs = Portion { references: Some(&repeated), ..input.reborrow() };
            let from = table.predictions.row(reference);
            let from = from.broadcast(to.dim()).expect("both have every output");
            self.add_paired(&pairs, from, &to, weight, sums, scratch)?;
        }
        scratch.references = repeated;
        Ok(())
    }

    fn predict(
        &self,
        input: &Portion<'_>,
        rows: &Block,
        scratch: &mut Scratch,
    ) -> Result<Array2<f64>> {
        let mut raw = Array2::zeros((rows.n_rows(), self.model.n_outputs()));
        let out = raw.view_mut();
        predict_block(input.level, &self.model, rows, out, input.monitor(), &mut scratch.predict)?;
        Ok(raw)
    }

    /// Takes the slopes as weights of the pairs, so that one walk serves many references.
    fn add_weighted(
        &self,
        input: &Portion<'_>,
        table: &WeightedBlock,
        to: &Array2<f64>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { weighted, references, pair_weights, ends, .. } = scratch;
        pair_weights.resize(to.len(), [0.0; REFERENCES]);
        for (chunk, weights) in table.weights.chunks(REFERENCES).enumerate() {
            let first = chunk * REFERENCES;
            references.copy_tiles(&table.rows, first / LANES..(first + REFERENCES) / LANES);
            for (row, ours) in to.outer_iter().enumerate() {
                input.check_stopped()?;
                for (at, weight) in weights.iter().enumerate() {
                    ends.set(table.predictions.row(first + at), ours);
                    let slopes = ends.slopes(&self.transform, input.label(row));
                    for (output, slope) in slopes.iter().enumerate() {
                        pair_weights[output * to.nrows() + row][at] = weight * slope;
                    }
                }
            }
            let pairs = WeightedPairs { references, weights: pair_weights };
            self.paired.add_weighted_pairs(input, pairs, sums, weighted)?;
        }
        Ok(())
    }

    /// Rescales the raw values against one reference for each row. `from` and `to` are the raw
    /// outputs of the references and of the rows.
    fn add_paired(
        &self,
        input: &Portion<'_>,
        from: ArrayView2<'_, f64>,
        to: &Array2<f64>,
        weight: f64,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { paired, raw, ends, .. } = scratch;
        input.check_stopped()?;
        raw.reset(input.rows.n_rows(), self.model.n_outputs(), input.rows.n_columns());
        self.paired.add(input, 0..self.model.trees().len(), raw, paired)?;
        for row in 0..input.rows.n_rows() {
            ends.set(from.row(row), to.row(row));
            let value = |output: usize, column: usize| {
                weight * raw.columns(row / LANES, output)[column].0[row % LANES]
            };
            self.add_row(input, row, ends, value, sums);
        }
        Ok(())
    }

    /// `ends` are overwritten.
    fn add_row(
        &self,
        input: &Portion<'_>,
        row: usize,
        ends: &mut Ends,
        value: impl Fn(usize, usize) -> f64,
        sums: &mut Sums,
    ) {
        let label = input.label(row);
        let columns = 0..input.rows.n_columns();
        let Link::Softmax(factor) = self.model.task().link else {
            for (output, slope) in ends.slopes(&self.transform, label).iter().enumerate() {
                for column in columns.clone() {
                    sums.add(row, output, column, slope * value(output, column));
                }
            }
            return;
        };
        let Ends { from, to, .. } = ends;
        let totals = [log_sum_exp(factor, from), log_sum_exp(factor, to)];
        let means = from;
        for (mean, to) in means.iter_mut().zip(to) {
            let (a, b) = (factor * *mean - totals[0], factor * *to - totals[1]);
            let gap = (a - b).abs();
            *mean = a.max(b).exp() * if gap > 0.0 { -(-gap).exp_m1() / gap } else { 1.0 };
        }
        let total: f64 = means.iter().sum();
        for column in columns {
            let common = means
                .iter()
                .enumerate()
                .map(|(class, mean)| mean * value(class, column))
                .sum::<f64>()
                / total;
            let in_log = |class| factor * (value(class, column) - common);
            if self.transform.scale() == Scale::Loss {
                sums.add(row, 0, column, -in_log(label as usize));
            } else {
                means
                    .iter()
                    .enumerate()
                    .for_each(|(class, mean)| sums.add(row, class, column, mean * in_log(class)));
            }
        }
    }
}
