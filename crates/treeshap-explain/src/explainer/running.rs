//! Hands rows to the kernels.

use std::sync::{Arc, OnceLock};

use treeshap_core::ndarray::s;
use treeshap_core::{
    Batch, Explanation, Monitor, Rows, Scale, ShapInteractions, SubsetInteractions,
};

use super::Explainer;
use crate::encode::{Values, holds_zeros};
use crate::words::some_names;
use crate::{Cases, Error, ErrorKind, Remedy, ResponseRange, Result};

/// Values and predictions are found separately, and agree to this share of the model's range.
const ADDITIVITY_TOLERANCE: f64 = 1e-11;
/// The most numbers for the rows that are worked on at once, where they are taken in chunks.
const CHUNK_NUMBERS: usize = 1 << 22;

/// Not `get_or_init`: compiling runs on the pool, which may be asked for the same thing meanwhile.
fn compiled<T>(
    slot: &OnceLock<T>,
    compile: impl FnOnce() -> treeshap_audit::Result<T>,
) -> Result<&T> {
    if let Some(compiled) = slot.get() {
        return Ok(compiled);
    }
    let compiled = compile()?;
    Ok(slot.get_or_init(|| compiled))
}

/// How many rows to work on at once.
#[derive(Clone, Copy)]
pub(crate) enum Chunking {
    /// All of them, unless they are sparse.
    Whole,
    /// As many as have a bounded amount of values.
    Bounded,
}

impl Explainer {
    /// Compiles the model, unless that has been done. It fails for choices that no kernel can serve.
    pub fn compile(&self, monitor: &Monitor) -> Result<()> {
        self.kernel(Some(monitor)).map(drop)
    }

    /// Whether [`Explainer::compile`] has nothing left to do.
    pub fn is_compiled(&self) -> bool {
        self.kernel.get().is_some()
    }

    pub(crate) fn kernel(
        &self,
        monitor: Option<&Monitor>,
    ) -> Result<&dyn treeshap_core::Explainer> {
        let compile =
            || self.recipe.explainer(&monitor.map(Monitor::uncounted).unwrap_or_default());
        Ok(compiled(&self.kernel, compile)?.as_ref())
    }

    pub(crate) fn interaction_kernel(
        &self,
        monitor: Option<&Monitor>,
    ) -> Result<&ShapInteractions> {
        let compile =
            || self.recipe.interactions(&monitor.map(Monitor::uncounted).unwrap_or_default());
        compiled(&self.interactions, compile)
    }

    /// It never waits for the lock: a process may have forked while another thread held it.
    pub(crate) fn subset_kernel(
        &self,
        order: usize,
        monitor: Option<&Monitor>,
    ) -> Result<Arc<SubsetInteractions>> {
        if let Ok(latest) = self.latest_order.try_read()
            && let Some((latest_order, kernel)) = &*latest
            && *latest_order == order
        {
            return Ok(kernel.clone());
        }
        let monitor = monitor.map(Monitor::uncounted).unwrap_or_default();
        let kernel = Arc::new(self.recipe.subset_interactions(order, &monitor)?);
        if let Ok(mut latest) = self.latest_order.try_write() {
            *latest = Some((order, kernel.clone()));
        }
        Ok(kernel)
    }

    /// The base value of each output, unless it differs from row to row.
    pub fn base_values(&self) -> Result<Option<&[f64]>> {
        Ok(self.kernel(None)?.base_values())
    }

    /// Whether rows need nothing beside their numbers: no labels, references, keys or offsets.
    pub fn takes_bare_rows(&self) -> bool {
        !self.spec.paired
            && self.spec.match_columns.is_empty()
            && self.legend.scale != Scale::Loss
            && self.spec.columns.offsets.is_empty()
    }

    /// Explains the model's own numbers in place, where [`Explainer::explain`] keeps a copy of them
    /// with their names.
    pub fn explain_numbers(&self, batch: Batch<'_>) -> Result<Explanation> {
        self.check_bare_rows(batch.rows)?;
        self.check_has_offsets(batch.offsets.is_some())?;
        let mut found = Explanation::default();
        self.kernel(batch.monitor)?.explain_into(batch, &mut found)?;
        self.check_sum(&found)?;
        Ok(found)
    }

    fn check_bare_rows(&self, rows: Rows<'_>) -> Result<()> {
        self.check_width(rows.dim().1)?;
        let loses_zeros = self.peers.as_ref().is_some_and(|peers| peers.loses_zeros);
        if loses_zeros && holds_zeros(rows, &self.model.ensemble) {
            Err(mixed_sparsity())
        } else {
            Ok(())
        }
    }

    /// An explainer that was told of offsets gives nothing without them.
    pub(crate) fn check_has_offsets(&self, has_offsets: bool) -> Result<()> {
        if has_offsets && self.spec.where_response.is_some() {
            return Err(Error::usage(ResponseRange::NOT_WITH_OFFSETS));
        }
        let columns = &self.spec.columns.offsets;
        if has_offsets || columns.is_empty() {
            return Ok(());
        }
        let cause = format!("the rows have no column {} with their offsets", some_names(columns));
        Err(Error::usage(cause).with_remedy(Remedy::Offsets))
    }

    /// Fails unless raw values add up to the prediction.
    pub(crate) fn check_sum(&self, found: &Explanation) -> Result<()> {
        if !self.legend.method.is_additive() || self.legend.scale != Scale::Raw {
            return Ok(());
        }
        let error = found.additivity_error();
        let is_beyond = |size: f64| error > ADDITIVITY_TOLERANCE * size;
        // A row's offset may be larger than anything that the trees add.
        if is_beyond(self.recipe.raw_bound())
            && found.base_values.iter().all(|it| is_beyond(it.abs()))
        {
            let cause = format!("the values miss the prediction by {error:e}; please report this");
            return Err(Error::new(ErrorKind::NotAdditive, cause));
        }
        Ok(())
    }

    /// Each row's reference, if rows are paired: those that came with them, or else the explainer's.
    fn references(&self, cases: &Cases) -> Result<Option<Values>> {
        if !self.spec.paired {
            return Ok(None);
        }
        match (&cases.references, self.background()) {
            (Some(own), _) => Ok(Some(own.clone())),
            (None, Some(table)) => {
                let rows: Vec<usize> =
                    (0..cases.n_rows()).map(|row| cases.row_number(row)).collect();
                if cases.picked.is_none() {
                    cases.check_count("references", table.nrows())?;
                }
                if let Some(&row) = rows.iter().find(|&&row| row >= table.nrows()) {
                    return Err(Error::rows(format!(
                        "row {row} has no reference: there are {}",
                        table.nrows()
                    )));
                }
                Ok(Some(Values::Dense(Rows::from(table).select(&rows).into())))
            }
            (None, None) => {
                Err(Error::usage("the rows are paired").with_remedy(Remedy::References))
            }
        }
    }

    /// To some libraries an absent entry is missing, and a zero is not.
    fn check_sparsity(&self, cases: &Cases) -> Result<()> {
        let model = &self.model.ensemble;
        let references = if self.spec.paired { cases.references.as_ref() } else { None };
        let is_mixed = match (references, &self.peers) {
            (Some(references), _) if references.loses_zeros(model) => {
                cases.values.holds_zeros(model)
            }
            (Some(references), _) => {
                cases.values.loses_zeros(model) && references.holds_zeros(model)
            }
            (None, Some(peers)) if peers.loses_zeros => cases.values.holds_zeros(model),
            (None, _) => {
                let has_zeros =
                    || self.background().is_some_and(|rows| holds_zeros(rows.into(), model));
                cases.values.loses_zeros(model) && has_zeros()
            }
        };
        if is_mixed { Err(mixed_sparsity()) } else { Ok(()) }
    }

    /// Calls `work` with the position of each chunk's first row, and with its rows and all that the
    /// method needs of them. There is always at least one chunk.
    pub(crate) fn for_each_chunk(
        &self,
        cases: &Cases,
        chunking: Chunking,
        mut work: impl FnMut(usize, Batch<'_>) -> treeshap_audit::Result<()>,
    ) -> Result<()> {
        self.check_sparsity(cases)?;
        let references = self.references(cases)?;
        let keys = self.peers.as_ref().and_then(|peers| peers.keys.as_ref());
        let keys = keys.map(|keys| keys.of(cases)).transpose()?;
        let labels = match (self.legend.scale, &cases.labels) {
            (Scale::Loss, None) => {
                return Err(
                    Error::usage("a loss is measured against labels").with_remedy(Remedy::Labels)
                );
            }
            (Scale::Loss, Some(labels)) => Some(labels),
            _ => None,
        };
        let numbers_per_row = cases.n_inputs() * self.legend.outputs.count;
        for_each_run(cases, chunking, numbers_per_row, |first, batch| {
            let rows = first..first + batch.n_rows();
            let references = references.as_ref().map(|all| all.dense(rows.clone())).transpose()?;
            let batch = Batch {
                references: references.as_ref().map(|references| references.view().into()),
                labels: labels.map(|labels| labels.slice(s![rows.clone()])),
                keys: keys.as_ref().map(|keys| &keys[rows]),
                ..batch.reborrow()
            };
            work(first, batch)
        })
    }
}

/// As [`Explainer::for_each_chunk`], with the bare rows and their offsets. Errors count rows as their table does.
pub(crate) fn for_each_run(
    cases: &Cases,
    chunking: Chunking,
    numbers_per_row: usize,
    mut work: impl FnMut(usize, Batch<'_>) -> treeshap_audit::Result<()>,
) -> Result<()> {
    let n_rows = cases.n_rows();
    let rows_at_once = match (chunking, &cases.values) {
        (Chunking::Whole, Values::Dense(_)) => n_rows,
        _ => CHUNK_NUMBERS / numbers_per_row.max(1),
    };
    let rows_at_once = rows_at_once.max(1);
    for first in (0..n_rows.max(1)).step_by(rows_at_once) {
        let monitor = cases.monitor.as_deref();
        monitor.map_or(Ok(()), Monitor::check)?;
        let run = first..n_rows.min(first + rows_at_once);
        let offsets = cases.offsets.as_ref().map(|offsets| offsets.slice(s![run.clone(), ..]));
        let rows = cases.values.dense(run)?;
        work(first, Batch { monitor, offsets, ..rows.view().into() }).map_err(
            |error| match error {
                treeshap_audit::Error::Core(error) => {
                    error.renumbered(|row| cases.row_number(first + row)).into()
                }
                error => Error::from(error),
            },
        )?;
    }
    Ok(())
}

fn mixed_sparsity() -> Error {
    Error::rows(
        "one side is a sparse matrix, whose absent entries this model reads as missing, and the \
         other is dense and holds zeros, which it reads as numbers; give the rows and the background \
         in the form that the model was trained on",
    )
}
