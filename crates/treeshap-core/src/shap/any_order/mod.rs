//! Interactions of any order: the k-SII values of Bordt and von Luxburg.
//!
//! A walk finds the Shapley interaction index of each subset that shares a path, and [`Subsets`]
//! turns those into values that add up. A pair gets its whole interaction, where a cell of
//! [`Interactions`](super::Interactions) holds half.

mod by_background;
mod by_covers;
mod compile;
mod patterns;
mod ranks;
mod results;
mod shares;
mod subsets;
mod trees;

use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;

use self::by_background::ByBackground;
use self::by_covers::ByCovers;
pub use self::compile::MAX_SUBSET_VALUES;
use self::compile::{Compiled, compile};
pub use self::results::{RowInteractions, Selection, SubsetValues, largest_places};
pub use self::subsets::Subsets;
use super::combined::Combined;
use super::{InteractionOptions, method};
use crate::engine::{Kernel, LANES, Portion, Runner, Sums, Transform};
use crate::{
    Background, Batch, Ensemble, Error, Explanation, Index, Monitor, Result, Scale, SimdLevel,
};

/// The most values that one call may have to hold.
const MOST_HELD: usize = 1 << 30;
/// The sums that a block against a background should stay within.
const BLOCK_NUMBERS: usize = 1 << 23;
const MOST_BLOCK_ROWS: usize = 1024;

/// Takes the numbers of a block's rows, one row after another: outputs by subsets.
type Visit<'a> = &'a mut dyn FnMut(&mut [f64]);

/// Exact k-SII values of a model's raw outputs, for every subset of players up to some order.
///
/// At order 1 they are SHAP values. At an order that no path exceeds, each is the subset's own
/// effect beyond those of its parts.
pub struct SubsetInteractions {
    runner: Runner<NoValues>,
    walks: Walks,
    subsets: Arc<Subsets>,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each explainer")]
enum Walks {
    Covers(ByCovers),
    Background(ByBackground),
    /// With the place among [`Subsets`] of each of the kernel's own numbers.
    Combinations(Combined, Vec<u32>),
}

/// Lets a [`Runner`] check and prepare rows, and find their base values and predictions.
struct NoValues {
    n_trees: usize,
}

impl SubsetInteractions {
    /// Interventional values with a background, and path-dependent ones without.
    pub fn new(model: &Ensemble, background: Option<&Background>, order: usize) -> Result<Self> {
        Self::with_options(model, background, order, &Default::default(), &Monitor::default())
    }

    /// The same with every choice. It fails beyond [`MAX_SUBSET_VALUES`].
    pub fn with_options(
        model: &Ensemble,
        background: Option<&Background>,
        order: usize,
        options: &InteractionOptions,
        monitor: &Monitor,
    ) -> Result<Self> {
        if order == 0 {
            return Err(Error::Unsupported("the order of interactions must be 1 or more".into()));
        }
        let transform = Transform::new(model, Scale::Raw)?;
        transform.check_unit()?;
        let groups = options.groups.as_ref();
        let Compiled { walks, subsets, base } =
            compile(model, background, order, options, monitor)?;
        let kernel = NoValues { n_trees: model.trees().len() };
        let runner = Runner::new(kernel, method(background, Index::Shapley), transform, base);
        Ok(Self { runner: runner.grouped(groups)?, walks, subsets: Arc::new(subsets) })
    }

    /// Runs on other vector instructions than the default.
    pub fn with_simd_level(mut self, level: SimdLevel) -> Self {
        self.runner.level = level;
        self
    }

    /// The subsets that can have a value.
    pub fn subsets(&self) -> &Arc<Subsets> {
        &self.subsets
    }

    /// Fails if the selected values of this many rows could be too many to hold.
    pub fn check_size(&self, n_rows: usize, selection: &Selection) -> Result<()> {
        let n_outputs = self.runner.model().n_outputs();
        let most_selected = selection.top.map_or(usize::MAX, |top| top.saturating_mul(n_outputs));
        let per_row = self.subsets.len().min(most_selected) * n_outputs;
        if n_rows.saturating_mul(per_row) <= MOST_HELD {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "{n_rows} rows with up to {per_row} interactions each exceed the limit of {MOST_HELD} \
             values; keep only the top few of each row, or explain fewer rows at a time"
        )))
    }

    /// The selected values of each row.
    pub fn explain<'a>(
        &self,
        batch: impl Into<Batch<'a>>,
        selection: &Selection,
    ) -> Result<SubsetValues> {
        let batch = batch.into();
        let n_outputs = self.runner.model().n_outputs();
        if selection.outputs.as_ref().is_some_and(|outputs| outputs.end > n_outputs) {
            return Err(Error::Unsupported(format!("the model has only {n_outputs} outputs")));
        }
        self.check_size(batch.n_rows(), selection)?;
        let mut ends = Explanation::default();
        let uncounted = batch.monitor.map(Monitor::uncounted);
        self.runner.run(Batch { monitor: uncounted.as_ref(), ..batch.reborrow() }, &mut ends)?;

        let mut rows = Vec::with_capacity(batch.n_rows());
        let select = |rows: &mut Vec<RowInteractions>, values: &[f64]| {
            rows.push(RowInteractions::select(values, n_outputs, &self.subsets, selection));
        };
        self.fold_blocks(batch, select, |of_block| rows.extend(of_block))?;
        Ok(SubsetValues {
            subsets: self.subsets.clone(),
            rows,
            base_values: ends.base_values,
            predictions: ends.predictions,
        })
    }

    /// The sum over the rows of each value's magnitude: outputs by subsets. Its memory does not grow
    /// with the rows.
    pub fn absolute_sums<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Array2<f64>> {
        let batch = batch.into();
        self.runner.check(&batch)?;
        let mut totals = Array2::zeros((self.runner.model().n_outputs(), self.subsets.len()));
        let add_row = |sums: &mut Vec<f64>, values: &[f64]| {
            sums.resize(values.len(), 0.0);
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value.abs());
        };
        self.fold_blocks(batch, add_row, |sums| {
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        })?;
        Ok(totals)
    }

    /// Gathers each block's rows with `add_row`, and hands the blocks to `take` in order. Blocks
    /// depend on sizes alone, so results have the same bits on any number of threads.
    fn fold_blocks<T: Default + Send>(
        &self,
        batch: Batch<'_>,
        add_row: impl Fn(&mut T, &[f64]) + Sync,
        mut take: impl FnMut(T),
    ) -> Result<()> {
        let block_rows = self.block_rows(batch.n_rows());
        let run = |&first: &usize| {
            let mut gathered = T::default();
            let rows = first..batch.n_rows().min(first + block_rows);
            self.runner.with_portion(batch.slice(rows), first, |portion| {
                self.run_block(portion, &mut |indices| {
                    for of_output in indices.chunks_mut(self.subsets.len().max(1)) {
                        self.subsets.aggregate(of_output);
                    }
                    add_row(&mut gathered, indices);
                    portion.monitor.inspect(|monitor| monitor.add_rows(1));
                })
            })?;
            Ok(gathered)
        };
        let firsts: Vec<usize> = (0..batch.n_rows()).step_by(block_rows).collect();
        for firsts in firsts.chunks(4 * rayon::current_num_threads()) {
            let outcomes: Vec<Result<T>> = match firsts {
                [first] => vec![run(first)],
                _ => firsts.par_iter().map(run).collect(),
            };
            for outcome in outcomes {
                take(outcome?);
            }
        }
        Ok(())
    }

    /// Against a background, a block's rows share work, so blocks are as large as memory allows.
    fn block_rows(&self, n_rows: usize) -> usize {
        let per_row = self.subsets.len() * self.runner.model().n_outputs();
        let affordable = BLOCK_NUMBERS / per_row.max(1);
        let most = match self.walks {
            Walks::Covers(_) => return LANES,
            Walks::Background(_) => affordable.clamp(1, MOST_BLOCK_ROWS),
            Walks::Combinations(..) => affordable.clamp(LANES, MOST_BLOCK_ROWS),
        };
        n_rows.div_ceil(n_rows.div_ceil(most).max(1)).max(1)
    }

    /// Visits each row's Shapley interaction indices.
    fn run_block(&self, portion: &Portion<'_>, visit: Visit<'_>) -> Result<()> {
        let model = self.runner.model();
        let n_subsets = self.subsets.len();
        let (kernel, places) = match &self.walks {
            Walks::Covers(walks) => return walks.run(model, portion, n_subsets, visit),
            Walks::Background(walks) => return walks.run(model, portion, n_subsets, visit),
            Walks::Combinations(kernel, places) => (kernel, places),
        };
        let mut sums = Sums::default();
        sums.reset(portion.rows.n_rows(), model.n_outputs(), places.len());
        kernel.add(portion, 0..model.trees().len(), &mut sums, &mut Default::default())?;
        let mut indices = vec![0.0; model.n_outputs() * n_subsets];
        for row in 0..portion.rows.n_rows() {
            for output in 0..model.n_outputs() {
                // The first is the empty subset.
                for (lanes, &place) in sums.columns(row / LANES, output).iter().zip(places).skip(1)
                {
                    indices[output * n_subsets + place as usize] = lanes.0[row % LANES];
                }
            }
            visit(&mut indices);
        }
        Ok(())
    }
}

impl Kernel for NoValues {
    type Scratch = ();

    fn block_rows(&self) -> usize {
        MOST_BLOCK_ROWS
    }

    /// Those of a prediction.
    fn cycles_per_row(&self) -> f64 {
        20.0 * self.n_trees as f64
    }

    fn add(&self, _: &Portion<'_>, _: Range<usize>, _: &mut Sums, _: &mut ()) -> Result<()> {
        Ok(())
    }
}
