//! Runs a kernel over a batch: checks the input, spreads the work, and fills in the explanation.

mod one_block;

use ndarray::{Ix2, Ix3};

use super::results::{Results, WithPairs, reshape};
use super::schedule::{Pool, Schedule};
use super::{Base, Block, Kernel, Portion, SimdLevel, Sums, Transform, predict, ranks};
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
        let has_fixed_base =
            base.reference != Reference::Paired && transform.scale() != Scale::Loss;
        let finish = |raw: &mut [f64]| transform.apply(raw, f64::NAN);
        let base_values = has_fixed_base.then(|| base.mean(transform.n_outputs(), finish));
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
        if let Some(groups) = groups {
            groups.check(&self.model)?;
        }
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
        // A transformed output is no sum over trees, so its kernel takes them all at once.
        let n_ranges = if self.transform.is_identity() { schedule.n_tree_ranges } else { 1 };
        schedule.for_each_block(results, &Results::split, &|rows, results| {
            self.run_block(batch.slice(rows.clone()), rows.start, n_ranges, results)
        })
    }

    /// Checks that a batch has the right width, and references and labels exactly if needed.
    pub fn check(&self, batch: &Batch<'_>) -> Result<()> {
        let grouped = self.groups.as_ref().map(|groups| Width::Exactly(groups.n_inputs()));
        let width = grouped.unwrap_or(self.model.schema().width);
        batch.rows.check_width("rows", width)?;
        let needs_references = self.base.reference == Reference::Paired;
        let needs_labels = self.transform.scale() == Scale::Loss;
        let check_count = |what, needed: bool, found: Option<usize>| match found {
            None if needed => Err(Error::Needs { what }),
            Some(_) if !needed => Err(Error::Unused { what }),
            Some(found) if found != batch.n_rows() => {
                Err(Error::Count { what, rows: batch.n_rows(), found })
            }
            _ => Ok(()),
        };
        check_count("paired references", needs_references, batch.references.map(|it| it.dim().0))?;
        check_count("labels", needs_labels, batch.labels.map(|labels| labels.len()))?;
        if batch.keys.is_some() {
            return Err(Error::Unused { what: "keys" });
        }
        if let Some(references) = batch.references {
            references.check_width("references", width)?;
        }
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
            block.fill(self.level, &self.model, rows, what, first_row).map(|()| block)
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
}
