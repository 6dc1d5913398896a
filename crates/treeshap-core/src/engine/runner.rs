//! Runs a kernel over a batch: checks the input, spreads the work, and fills in the explanation.

use std::ops::Range;

use ndarray::{Array2, ArrayViewMut2, ArrayViewMut3, Ix2, Ix3};

use super::predict::{self, predict_block};
use super::results::{Results, WithPairs, reshape, write_pairs};
use super::schedule::{Pool, Pooled, Schedule, join};
use super::{Base, Block, Kernel, LANES, Portion, SimdLevel, Sums, Transform, ranks};
use crate::groups::{owners, player_of};
use crate::{
    Batch, Column, Ensemble, Error, Explanation, Groups, Method, Player, Reference, Result, Scale,
    Width,
};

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
    groups: Option<Groups>,
    /// For each combination, its column and the players that share its value.
    shared: Vec<(usize, Vec<Player>)>,
    blocks: Pool<Block>,
    sums: Pool<Sums>,
    scratches: Pool<K::Scratch>,
    predictors: Pool<predict::Scratch>,
}

impl<K: Kernel> Runner<K> {
    /// Wraps a kernel that was compiled for [`Transform::model`].
    pub fn new(kernel: K, method: Method, transform: Transform, base: Base) -> Self {
        let fixed = base.reference != Reference::Paired && transform.scale() != Scale::Loss;
        let finish = |raw: &mut [f64]| transform.apply(raw, f64::NAN);
        let base_values = fixed.then(|| base.mean(transform.n_outputs(), finish));
        Self {
            level: SimdLevel::default(),
            model: transform.model().clone(),
            kernel,
            method,
            transform,
            base,
            base_values,
            groups: None,
            shared: Vec::new(),
            blocks: Pool::default(),
            sums: Pool::default(),
            scratches: Pool::default(),
            predictors: Pool::default(),
        }
    }

    /// Reports one value for each player: the sum of what the kernel gives its columns.
    pub fn grouped(self, groups: Option<&Groups>) -> Result<Self> {
        groups.iter().try_for_each(|groups| groups.check(&self.model))?;
        let combined = self.model.columns().iter().enumerate().skip(self.model.n_plain_columns());
        let shared = combined.map(|(number, column)| (number, owners(column, groups))).collect();
        Ok(Self { groups: groups.cloned(), shared, ..self })
    }

    /// The groups.
    pub fn groups(&self) -> Option<&Groups> {
        self.groups.as_ref()
    }

    /// The number of players for rows of this width.
    pub fn n_players(&self, width: usize) -> usize {
        self.groups.as_ref().map_or(width, |groups| groups.names().len())
    }

    /// The player that a column's values go to, unless it is a combination.
    pub fn player(&self, column: &Column) -> Player {
        player_of(self.groups.as_ref(), column.input())
    }

    /// The model, as the caller gave it.
    pub fn model(&self) -> &Ensemble {
        self.transform.given_model()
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
        self.describe(&batch, out)?;
        self.fill(batch, Results::new(out, None))
    }

    /// Explains a batch, and also gives the value of each of the kernel's pairs.
    pub(crate) fn run_with_pairs(&self, batch: Batch<'_>, out: &mut WithPairs) -> Result<()> {
        self.check(&batch)?;
        self.describe(&batch, &mut out.explanation)?;
        let shape = Ix3(batch.n_rows(), self.kernel.n_pairs(), self.transform.n_outputs());
        reshape(&mut out.pairs, shape)?;
        self.fill(batch, Results::new(&mut out.explanation, Some(&mut out.pairs)))
    }

    /// Gives `out` the shape for a batch, and everything but its numbers.
    pub(crate) fn describe(&self, batch: &Batch<'_>, out: &mut Explanation) -> Result<()> {
        let (n_rows, width) = batch.rows.dim();
        let n_outputs = self.transform.n_outputs();
        reshape(&mut out.values, Ix3(n_rows, self.n_players(width), n_outputs))?;
        reshape(&mut out.base_values, Ix2(n_rows, n_outputs))?;
        reshape(&mut out.predictions, Ix2(n_rows, n_outputs))?;
        out.feature_names = match &self.groups {
            Some(groups) => Some(groups.names().clone()),
            None => self.model.schema().names.clone().filter(|names| names.len() == width),
        };
        out.fingerprint = None;
        out.method = self.method;
        out.reference = self.base.reference;
        out.scale = self.transform.scale();
        out.unit = self.transform.unit();
        Ok(())
    }

    fn fill(&self, batch: Batch<'_>, results: Results<'_>) -> Result<()> {
        let n_columns = self.model.columns().len();
        let numbers = n_columns + (n_columns + self.kernel.n_pairs()) * self.transform.n_outputs();
        let cycles = self.kernel.cycles_per_row();
        let schedule = Schedule::new(batch.n_rows(), self.kernel.block_rows(), numbers, cycles);
        let groups = if self.transform.is_identity() { schedule.tree_groups } else { 1 };
        schedule.for_each_block(results, &Results::split, &|rows, results| {
            self.run_block(batch.slice(rows.clone()), rows.start, groups, results)
        })
    }

    /// Checks that a batch has the right width, and references and labels exactly if needed.
    pub fn check(&self, batch: &Batch<'_>) -> Result<()> {
        let grouped = self.groups.as_ref().map(|groups| Width::Exactly(groups.n_inputs()));
        let width = grouped.unwrap_or(self.model.schema().width);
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
        check_count("keys", false, batch.keys.map(<[_]>::len))?;
        batch.references.iter().try_for_each(|rows| rows.check_width("references", width))?;
        if let Some(offsets) = batch.offsets {
            self.model.check_offsets(offsets, batch.n_rows())?;
        }
        let mut labels = batch.labels.iter().flatten().enumerate();
        labels.try_for_each(|(row, &label)| self.transform.check_label(row, label))
    }

    /// Prepares a whole batch, which has been checked, as one block for `work`.
    pub fn with_portion<T>(
        &self,
        batch: Batch<'_>,
        first_row: usize,
        work: impl FnOnce(&Portion<'_>) -> Result<T>,
    ) -> Result<T> {
        let prepare = |what, rows| {
            let mut block = self.blocks.take();
            block.fill(self.level, &self.model, rows, (what, first_row)).map(|()| block)
        };
        let mut rows = prepare("rows", batch.rows)?;
        rows.rank(self.level, ranks::for_explaining(&self.model, first_row + batch.n_rows()));
        let references = batch.references.map(|rows| prepare("references", rows)).transpose()?;
        let references = references.as_deref();
        let labels = batch.labels.map(|y| y.reborrow());
        let shifts = batch.offsets.map(|offsets| self.transform.shifts(offsets));
        let portion = Portion {
            level: self.level,
            first_row,
            rows: &rows,
            references,
            labels,
            shifts: shifts.as_ref().map(|shifts| shifts.view()),
            monitor: batch.monitor,
        };
        portion.check_stopped()?;
        work(&portion)
    }

    fn run_block(
        &self,
        batch: Batch<'_>,
        first: usize,
        groups: usize,
        out: Results<'_>,
    ) -> Result<()> {
        self.with_portion(batch, first, |portion| {
            let (sums, predicted) = join(
                groups > 1,
                || self.add_trees(portion, 0..self.model.trees().len(), groups),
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
            portion.monitor.inspect(|monitor| monitor.add_rows(portion.rows.n_rows()));
            Ok(())
        })
    }

    fn add_trees(
        &self,
        portion: &Portion<'_>,
        trees: Range<usize>,
        groups: usize,
    ) -> Result<Pooled<'_, Sums>> {
        let groups = groups.min(trees.len());
        if groups <= 1 {
            let mut sums = self.sums.take();
            sums.reset(
                portion.rows.n_rows(),
                self.transform.n_outputs(),
                portion.rows.n_columns() + self.kernel.n_pairs(),
            );
            self.kernel.add(portion, trees, &mut sums, &mut self.scratches.take())?;
            return Ok(sums);
        }
        let middle = trees.start + trees.len() * (groups / 2) / groups;
        let (first, second) = rayon::join(
            || self.add_trees(portion, trees.start..middle, groups / 2),
            || self.add_trees(portion, middle..trees.end, groups - groups / 2),
        );
        let mut sums = first?;
        sums.merge(&*second?);
        Ok(sums)
    }

    /// The results of `rows`, which are the input's own or its references.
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
            portion.shifts.inspect(|shifts| out += shifts);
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
            portion.shifts.inspect(|shifts| out += shifts);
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
                for (output, owner) in
                    (0..n_outputs).flat_map(|at| owners.iter().map(move |it| (at, it)))
                {
                    let cells = out[owner.0 * n_outputs + output..].iter_mut().step_by(row_len);
                    for (cell, total) in cells.zip(&sums.columns(tile, output)[*column].0) {
                        *cell += total / owners.len() as f64;
                    }
                }
            }
        }
    }
}
