//! Runs a kernel over a batch: checks the input, spreads the work, and fills in the explanation.

use std::ops::Range;

use ndarray::{Array, Array2, ArrayView1, ArrayViewMut2, ArrayViewMut3, Axis, Dimension};

use super::predict::{self, predict_block};
use super::schedule::{Pool, Pooled, Schedule, join};
use super::{Block, LANES, SimdLevel, Sums, Transform, WeightedBlock, accurate_sum, try_zeros};
use crate::{Background, Batch, Ensemble, Error, Explanation, Method, Reference, Result, Scale};

/// The mathematics of one method.
pub trait Kernel: Send + Sync {
    /// Working memory, which the runner keeps between calls.
    type Scratch: Default + Send;

    /// The most rows that a block should have.
    fn block_rows(&self) -> usize;

    /// Roughly the cycles that one row takes, to decide how finely to share out work.
    fn cycles_per_row(&self) -> f64;

    /// How many sums it needs beyond one for each column. They follow the features in the values.
    fn extra_columns(&self) -> usize {
        0
    }

    /// Adds what `trees` attribute to the rows of `input`. Unless the runner's [`Transform`] is
    /// the identity, `trees` is all of them.
    fn add(
        &self,
        input: &Input<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Self::Scratch,
    ) -> Result<()>;
}

/// One block of a batch.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    /// The instructions to use.
    pub level: SimdLevel,
    /// The number in the batch of the block's first row.
    pub first_row: usize,
    /// The rows.
    pub rows: &'a Block,
    /// Each row's own reference, if they are paired.
    pub references: Option<&'a Block>,
    /// Each row's label, if the loss is explained.
    pub labels: Option<ArrayView1<'a, f64>>,
}

/// Where base values come from.
#[derive(Debug, Clone)]
pub struct Base {
    reference: Reference,
    /// Raw predictions to average, with their weights; none for paired references.
    predictions: Array2<f64>,
    weights: Vec<f64>,
}

impl Base {
    /// The mean raw prediction that the trees' covers imply.
    pub fn from_covers(mean: Vec<f64>) -> Self {
        let predictions = Array::from_vec(mean).insert_axis(Axis(0));
        Self { reference: Reference::Covers, predictions, weights: vec![1.0] }
    }

    /// The predictions of a background, which `table` is the prepared form of.
    pub fn from_background(background: &Background, table: Option<&WeightedBlock>) -> Self {
        let parts = table.map(|table| (table.predictions.clone(), table.weights.clone()));
        let (predictions, weights) = parts.unwrap_or_default();
        Self { reference: background.reference(), predictions, weights }
    }

    fn mean(&self, transform: &Transform, label: f64) -> Vec<f64> {
        let mut results = self.predictions.clone();
        for mut row in results.rows_mut() {
            transform.apply(row.as_slice_mut().expect("results are in standard layout"), label);
        }
        let mean = |output: ArrayView1<'_, f64>| {
            accurate_sum(output.iter().zip(&self.weights).map(|(result, weight)| result * weight))
        };
        results.columns().into_iter().take(transform.n_outputs()).map(mean).collect()
    }
}

/// A [`Kernel`] with all that it takes to be an [`Explainer`](crate::Explainer).
pub struct Runner<K: Kernel> {
    /// The instructions that the kernel runs on.
    pub level: SimdLevel,
    model: Ensemble,
    kernel: K,
    method: Method,
    transform: Transform,
    base: Base,
    base_values: Option<Vec<f64>>,
    blocks: Pool<Block>,
    sums: Pool<Sums>,
    scratches: Pool<K::Scratch>,
    predictors: Pool<predict::Scratch>,
}

/// The part of an explanation that belongs to some rows.
struct Results<'a> {
    values: ArrayViewMut3<'a, f64>,
    base_values: ArrayViewMut2<'a, f64>,
    predictions: ArrayViewMut2<'a, f64>,
}

impl Results<'_> {
    fn split(self, row: usize) -> (Self, Self) {
        let values = self.values.split_at(Axis(0), row);
        let base_values = self.base_values.split_at(Axis(0), row);
        let predictions = self.predictions.split_at(Axis(0), row);
        (
            Self { values: values.0, base_values: base_values.0, predictions: predictions.0 },
            Self { values: values.1, base_values: base_values.1, predictions: predictions.1 },
        )
    }
}

impl<K: Kernel> Runner<K> {
    /// Wraps a kernel that was compiled for `model`.
    pub fn new(
        model: &Ensemble,
        kernel: K,
        method: Method,
        transform: Transform,
        base: Base,
    ) -> Self {
        let fixed = base.reference != Reference::Paired && transform.scale() != Scale::Loss;
        let base_values = fixed.then(|| base.mean(&transform, f64::NAN));
        let (level, blocks, sums, scratches, predictors) = Default::default();
        let model = model.clone();
        Self {
            level,
            model,
            kernel,
            method,
            transform,
            base,
            base_values,
            blocks,
            sums,
            scratches,
            predictors,
        }
    }

    /// The model.
    pub fn model(&self) -> &Ensemble {
        &self.model
    }

    /// The kernel.
    pub fn kernel(&self) -> &K {
        &self.kernel
    }

    /// The base value of each output, unless it differs from row to row.
    pub fn base_values(&self) -> Option<&[f64]> {
        self.base_values.as_deref()
    }

    /// Explains a batch, as [`Explainer::explain_into`](crate::Explainer::explain_into) does.
    pub fn run(&self, batch: Batch<'_>, out: &mut Explanation) -> Result<()> {
        self.check(&batch)?;
        let ((n_rows, width), n_outputs) = (batch.rows.dim(), self.transform.n_outputs());
        reshape(
            &mut out.values,
            ndarray::Ix3(n_rows, width + self.kernel.extra_columns(), n_outputs),
        )?;
        reshape(&mut out.base_values, ndarray::Ix2(n_rows, n_outputs))?;
        reshape(&mut out.predictions, ndarray::Ix2(n_rows, n_outputs))?;
        out.feature_names = self.model.schema().names.clone().filter(|names| names.len() == width);
        (out.method, out.reference) = (self.method, self.base.reference);
        (out.scale, out.unit) = (self.transform.scale(), self.transform.unit());

        let numbers =
            self.model.columns().len() * (1 + n_outputs) + self.kernel.extra_columns() * n_outputs;
        let cycles = self.kernel.cycles_per_row();
        let schedule = Schedule::new(n_rows, self.kernel.block_rows(), numbers, cycles);
        let groups = if self.transform.is_identity() { schedule.tree_groups } else { 1 };
        let results = Results {
            values: out.values.view_mut(),
            base_values: out.base_values.view_mut(),
            predictions: out.predictions.view_mut(),
        };
        schedule.for_each_block(results, &Results::split, &|rows, results| {
            self.run_block(batch.slice(rows.clone()), rows.start, groups, results)
        })
    }

    /// Checks that a batch has the right width, and references and labels exactly if needed.
    pub fn check(&self, batch: &Batch<'_>) -> Result<()> {
        let width = self.model.schema().width;
        batch.rows.check_width("rows", width)?;
        let check_count = |what, needed: bool, found: Option<usize>| match (needed, found) {
            (true, None) => Err(Error::Needs { what }),
            (false, Some(_)) => Err(Error::Unused { what }),
            (_, Some(found)) if found != batch.n_rows() => {
                Err(Error::Count { what, rows: batch.n_rows(), found })
            }
            _ => Ok(()),
        };
        let paired = self.base.reference == Reference::Paired;
        check_count("paired references", paired, batch.references.map(|rows| rows.dim().0))?;
        check_count(
            "labels",
            self.transform.scale() == Scale::Loss,
            batch.labels.map(|y| y.len()),
        )?;
        batch.references.iter().try_for_each(|rows| rows.check_width("references", width))?;
        let mut labels = batch.labels.iter().flatten().enumerate();
        labels.try_for_each(|(row, &label)| self.transform.check_label(row, label))
    }

    /// Prepares a whole batch, which has been checked, as one block for `work`.
    pub fn with_input<T>(
        &self,
        batch: Batch<'_>,
        first_row: usize,
        work: impl FnOnce(&Input<'_>) -> Result<T>,
    ) -> Result<T> {
        let prepare = |what, rows| {
            let mut block = self.blocks.take();
            block.fill(self.level, &self.model, rows, (what, first_row)).map(|()| block)
        };
        let rows = prepare("rows", batch.rows)?;
        let references = batch.references.map(|rows| prepare("references", rows)).transpose()?;
        let (references, labels) = (references.as_deref(), batch.labels.map(|y| y.reborrow()));
        work(&Input { level: self.level, first_row, rows: &rows, references, labels })
    }

    fn run_block(
        &self,
        batch: Batch<'_>,
        first: usize,
        groups: usize,
        out: Results<'_>,
    ) -> Result<()> {
        self.with_input(batch, first, |input| {
            let (sums, ()) = join(
                groups > 1,
                || self.add_trees(input, 0..self.model.trees().len(), groups),
                || {
                    self.predict(input.rows, input.labels, out.predictions);
                    self.write_base_values(input, out.base_values);
                },
            );
            self.write_values(&*sums?, out.values);
            Ok(())
        })
    }

    fn add_trees(
        &self,
        input: &Input<'_>,
        trees: Range<usize>,
        groups: usize,
    ) -> Result<Pooled<'_, Sums>> {
        let groups = groups.min(trees.len());
        if groups <= 1 {
            let mut sums = self.sums.take();
            sums.reset(
                input.rows.n_rows(),
                self.transform.n_outputs(),
                input.rows.n_columns() + self.kernel.extra_columns(),
            );
            self.kernel.add(input, trees, &mut sums, &mut self.scratches.take())?;
            return Ok(sums);
        }
        let middle = trees.start + trees.len() * (groups / 2) / groups;
        let (first, second) = rayon::join(
            || self.add_trees(input, trees.start..middle, groups / 2),
            || self.add_trees(input, middle..trees.end, groups - groups / 2),
        );
        let mut sums = first?;
        sums.merge(&*second?);
        Ok(sums)
    }

    fn predict(
        &self,
        rows: &Block,
        labels: Option<ArrayView1<'_, f64>>,
        mut out: ArrayViewMut2<'_, f64>,
    ) {
        if self.transform.is_identity() {
            return predict_block(self.level, &self.model, rows, out, &mut self.predictors.take());
        }
        let mut raw = Array2::zeros((rows.n_rows(), self.model.n_outputs()));
        predict_block(self.level, &self.model, rows, raw.view_mut(), &mut self.predictors.take());
        for (row, (mut raw, mut out)) in raw.rows_mut().into_iter().zip(out.rows_mut()).enumerate()
        {
            let raw = raw.as_slice_mut().expect("results are in standard layout");
            self.transform.apply(raw, labels.map_or(f64::NAN, |labels| labels[row]));
            out.iter_mut().zip(raw).for_each(|(out, result)| *out = *result);
        }
    }

    fn write_base_values(&self, input: &Input<'_>, mut out: ArrayViewMut2<'_, f64>) {
        if let Some(values) = &self.base_values {
            out.assign(&ndarray::aview1(values));
        } else if let Some(references) = input.references {
            self.predict(references, input.labels, out);
        } else {
            for (out, &label) in out.iter_mut().zip(input.labels.iter().flatten()) {
                *out = self.base.mean(&self.transform, label)[0];
            }
        }
    }

    fn write_values(&self, sums: &Sums, out: ArrayViewMut3<'_, f64>) {
        let (_, width, n_outputs) = out.dim();
        let out = out.into_slice().expect("results are in standard layout");
        let extras = width - self.kernel.extra_columns()..width;
        if self.model.columns().len() < extras.start {
            out.fill(0.0);
        }
        let row_len = (width * n_outputs).max(1);
        for (tile, out) in out.chunks_mut(LANES * row_len).enumerate() {
            for output in 0..n_outputs {
                for (feature, totals) in
                    self.model.used_features().chain(extras.clone()).zip(sums.columns(tile, output))
                {
                    let cells = out[feature * n_outputs + output..].iter_mut().step_by(row_len);
                    cells.zip(&totals.0).for_each(|(cell, total)| *cell = *total);
                }
            }
        }
    }
}

fn reshape<D: Dimension>(array: &mut Array<f64, D>, shape: D) -> Result<()> {
    if array.raw_dim() != shape || !array.is_standard_layout() {
        *array = try_zeros(shape)?;
    }
    Ok(())
}
