//! Where kernels add up attributions: a number for each row, output and column of a block.
//!
//! ```text
//!   |                        tile 0                         | tile 1 ...
//!   |         output 0          |         output 1          |
//!   | columns ... | pairs ...   | columns ... | pairs ...   |     64 numbers each, one for each row
//! ```
//!
//! A kernel that finds interactions has one more column for each pair of players.

use super::{LANES, Lanes};

/// Running totals, laid out as tiles by outputs by columns.
#[derive(Debug, Default)]
pub struct Sums {
    n_rows: usize,
    n_outputs: usize,
    n_columns: usize,
    lanes: Vec<Lanes>,
}

impl Sums {
    pub(crate) fn reset(&mut self, n_rows: usize, n_outputs: usize, n_columns: usize) {
        self.n_rows = n_rows;
        self.n_outputs = n_outputs;
        self.n_columns = n_columns;
        self.lanes.resize(n_rows.div_ceil(LANES) * n_outputs * n_columns, Lanes::ZERO);
        let live = self.live_lanes();
        self.lanes.iter_mut().for_each(|lanes| lanes.0[..live].fill(0.0));
    }

    /// The lanes that kernels may touch: the rows, rounded up to the widest vector.
    fn live_lanes(&self) -> usize {
        self.n_rows.next_multiple_of(8).min(LANES)
    }

    /// The totals of each column, for one tile and output.
    #[inline(always)]
    pub fn columns(&self, tile: usize, output: usize) -> &[Lanes] {
        &self.lanes[(tile * self.n_outputs + output) * self.n_columns..][..self.n_columns]
    }

    /// The totals of each column, for one tile and output, to add to.
    #[inline(always)]
    pub fn columns_mut(&mut self, tile: usize, output: usize) -> &mut [Lanes] {
        &mut self.lanes[(tile * self.n_outputs + output) * self.n_columns..][..self.n_columns]
    }

    /// The totals of each output and then column, for one tile.
    #[inline(always)]
    pub fn tile_mut(&mut self, tile: usize) -> &mut [Lanes] {
        let len = self.n_outputs * self.n_columns;
        &mut self.lanes[tile * len..][..len]
    }

    /// Adds to one total.
    #[inline(always)]
    pub fn add(&mut self, row: usize, output: usize, column: usize, amount: f64) {
        let at = (row / LANES * self.n_outputs + output) * self.n_columns + column;
        self.lanes[at].0[row % LANES] += amount;
    }

    /// Adds to a row's totals of each output and then column.
    #[inline(always)]
    pub(crate) fn add_to_row(&mut self, row: usize, amounts: impl Iterator<Item = f64>) {
        for (totals, amount) in self.tile_mut(row / LANES).iter_mut().zip(amounts) {
            totals.0[row % LANES] += amount;
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let live = self.live_lanes();
        for (ours, theirs) in self.lanes.iter_mut().zip(&other.lanes) {
            ours.0[..live].iter_mut().zip(&theirs.0).for_each(|(sum, term)| *sum += term);
        }
    }
}
