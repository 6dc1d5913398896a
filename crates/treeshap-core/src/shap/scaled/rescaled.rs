//! shap's rescaling: for each reference, the raw values times the change in the result over the
//! change in the raw output. The total is right, but these are not Shapley values of the result.
//!
//! A softmax moves with every margin, so one ratio for each class will not do. With `L[c]` the
//! logarithmic mean of class `c`'s two probabilities, its log-probability changes by exactly its own
//! margin's change minus the `L`-weighted mean of all, and its probability by `L[c]` times that. For
//! two classes this is the plain ratio.

use ndarray::Array2;

use crate::engine::{
    Block, Kernel, LANES, Portion, PredictScratch, Sums, Transform, WeightedBlock, predict_block,
};
use crate::model::log_sum_exp;
use crate::shap::kernel::{self, ShapKernel};
use crate::{Ensemble, Error, Link, Result, Scale};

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
    predict: PredictScratch,
    repeated: Block,
    raw: Sums,
    slopes: [Vec<f64>; 2],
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

    pub(super) fn add(
        &self,
        input: &Portion<'_>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let mut predict = |rows: &Block| {
            let mut raw = Array2::zeros((rows.n_rows(), self.model.n_outputs()));
            predict_block(input.level, &self.model, rows, raw.view_mut(), &mut scratch.predict);
            raw
        };
        let (to, own) = (predict(input.rows), input.references.map(&mut predict));
        let n_references = self.table.as_ref().map_or(1, |table| table.weights.len());
        for reference in 0..n_references {
            let Scratch { paired, repeated, raw, slopes, .. } = scratch;
            let weight = self.table.as_ref().map_or(1.0, |table| table.weights[reference]);
            if let Some(table) = &self.table {
                repeated.repeat(&table.rows, reference, input.rows.n_rows());
            }
            raw.reset(input.rows.n_rows(), self.model.n_outputs(), input.rows.n_columns());
            let pairs =
                Portion { references: input.references.or(Some(repeated)), ..input.reborrow() };
            self.paired.add(&pairs, 0..self.model.trees().len(), raw, paired)?;
            for row in 0..input.rows.n_rows() {
                let shared = self.table.iter().map(|table| table.predictions.row(reference));
                let from = shared.chain(own.iter().map(|own| own.row(row))).flatten();
                for (end, source) in slopes.iter_mut().zip([
                    &mut from.copied() as &mut dyn Iterator<Item = f64>,
                    &mut to.row(row).into_iter().copied(),
                ]) {
                    end.clear();
                    end.extend(source);
                }
                let value = |output: usize, column: usize| {
                    weight * raw.columns(row / LANES, output)[column].0[row % LANES]
                };
                self.add_row(input, row, slopes, value, sums);
            }
        }
        Ok(())
    }

    /// `from` and `to` are the raw outputs of the reference and the row, and are overwritten.
    fn add_row(
        &self,
        input: &Portion<'_>,
        row: usize,
        [from, to]: &mut [Vec<f64>; 2],
        value: impl Fn(usize, usize) -> f64,
        sums: &mut Sums,
    ) {
        let (label, columns) = (input.label(row), 0..input.rows.n_columns());
        let Link::Softmax(factor) = self.model.task().link else {
            for (output, slope) in self.slopes(from, to, label).into_iter().enumerate() {
                columns.clone().for_each(|column| {
                    sums.add(row, output, column, slope * value(output, column))
                });
            }
            return;
        };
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

    fn slopes(&self, from: &mut [f64], to: &mut [f64], label: f64) -> Vec<f64> {
        let part = |(from, to): (&mut f64, &mut f64)| {
            let (middle, least) = (f64::midpoint(*from, *to), LEAST_CHANGE * from.abs().max(1.0));
            if (*to - *from).abs() < least {
                (*from, *to) = (middle - least, middle + least);
            }
            *to - *from
        };
        let mut slopes: Vec<f64> = from.iter_mut().zip(&mut *to).map(part).collect();
        self.transform.apply(from, label);
        self.transform.apply(to, label);
        slopes
            .iter_mut()
            .zip(to.iter().zip(from))
            .for_each(|(slope, (to, from))| *slope = (to - *from) / *slope);
        slopes
    }
}
