//! What a method has to supply, and what it is given.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2};

use super::{Block, References, SimdLevel, Sums, WeightedBlock};
use crate::{Monitor, Result};

/// The mathematics of one method.
pub trait Kernel: Send + Sync {
    /// Working memory, which the runner keeps between calls.
    type Scratch: Default + Send;

    /// The most rows that a block should have.
    fn block_rows(&self) -> usize;

    /// Roughly the cycles that one row takes, to decide how finely to share out work.
    fn cycles_per_row(&self) -> f64;

    /// How many pairs of players it finds a value for. Their sums follow those of the columns.
    fn n_pairs(&self) -> usize {
        0
    }

    /// Adds what `trees` attribute to the rows of `portion`. Unless the runner's
    /// [`Transform`](super::Transform) is the identity, `trees` is all of them.
    fn add(
        &self,
        portion: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Self::Scratch,
    ) -> Result<()>;
}

/// One block of a batch.
#[derive(Debug, Clone, Copy)]
pub struct Portion<'a> {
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
    /// How far each row's offset moves each raw output, if rows have offsets.
    pub(crate) shifts: Option<ArrayView2<'a, f64>>,
    pub(crate) monitor: Option<&'a Monitor>,
}

impl<'a> Portion<'a> {
    /// Fails if the caller has stopped the call. Kernels ask at least every few milliseconds.
    #[inline]
    pub fn check_stopped(&self) -> Result<()> {
        self.monitor.map_or(Ok(()), Monitor::check)
    }

    /// The caller's monitor, or one that never stops.
    pub(crate) fn monitor(&self) -> &'a Monitor {
        self.monitor.unwrap_or(Monitor::idle())
    }

    /// A row's label, or NaN if the loss is not explained.
    pub fn label(&self, row: usize) -> f64 {
        self.labels.map_or(f64::NAN, |labels| labels[row])
    }

    /// Moves some raw outputs by a row's offset, if rows have offsets.
    #[inline]
    pub fn shift<'b>(&self, row: usize, outputs: impl IntoIterator<Item = &'b mut f64>) {
        if let Some(shifts) = &self.shifts {
            outputs.into_iter().zip(shifts.row(row)).for_each(|(output, shift)| *output += shift);
        }
    }

    /// What a tile is compared with, each with its weight: its own references, or each row of
    /// `background`.
    pub fn references_of<'b>(
        &'b self,
        tile: usize,
        background: Option<&'b WeightedBlock>,
    ) -> impl Iterator<Item = (References<'b>, f64)> {
        let own = self.references.map(|own| (References::paired(own.tile(tile)), 1.0));
        own.into_iter().chain(background.into_iter().flat_map(WeightedBlock::references))
    }

    pub(crate) fn reborrow(&self) -> Portion<'_> {
        let Self { level, first_row, rows, references, labels, shifts, monitor } = *self;
        Portion {
            level,
            first_row,
            rows,
            references,
            labels: labels.map(ArrayView1::reborrow),
            shifts: shifts.map(ArrayView2::reborrow),
            monitor,
        }
    }
}
