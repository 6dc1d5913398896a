//! A spreadsheet's closing row of totals, which would pass for a very large case.

use treeshap_core::ndarray::{ArrayView1, ArrayView2, s};

use crate::files::ClosingRow;
use crate::{Error, Remedy, Result};

/// A spreadsheet sums more digits than it shows.
const TOLERANCE: f64 = 1e-3;

/// The sums of the rows so far.
#[derive(Debug, Default)]
pub(super) struct Totals {
    columns: Vec<ColumnTotal>,
    n_rows: usize,
}

#[derive(Debug, Clone, Copy, Default)]
struct ColumnTotal {
    sum: f64,
    count: usize,
    largest: f64,
}

impl Totals {
    /// Adds a block's numbers in `columns`. Fails if its `closing` row sums up the others.
    pub fn add(
        &mut self,
        block: ArrayView2<'_, f64>,
        columns: &[usize],
        closing: Option<ClosingRow>,
    ) -> Result<()> {
        let n_rows = block.nrows() - usize::from(closing.is_some());
        self.n_rows += n_rows;
        self.columns.resize(columns.len(), ColumnTotal::default());
        for (total, &column) in self.columns.iter_mut().zip(columns) {
            let values = block.slice(s![..n_rows, column]);
            for &value in values.iter().filter(|value| value.is_finite()) {
                total.sum += value;
                total.count += 1;
                total.largest = total.largest.max(value.abs());
            }
        }
        match closing {
            Some(closing) if self.are_in(block.row(n_rows), columns, closing) => {
                let cause = format!(
                    "line {} looks like a row of totals, which is not a case",
                    closing.line
                );
                Err(Error::file(cause).with_remedy(Remedy::NoTotals))
            }
            _ => Ok(()),
        }
    }

    /// Whether the closing `row` holds the totals of the rows above it.
    fn are_in(&self, row: ArrayView1<'_, f64>, columns: &[usize], closing: ClosingRow) -> bool {
        let mut n_sums = 0;
        let mut n_others = 0;
        for (total, &column) in self.columns.iter().zip(columns) {
            let is_near = |wanted: f64| (row[column] - wanted).abs() <= TOLERANCE * wanted.abs();
            // A sum that is no larger than its terms, as among flags, proves nothing.
            if is_near(total.sum) && row[column].abs() > total.largest {
                n_sums += 1;
            } else if !(row[column].is_nan()
                || is_near(total.sum)
                || is_near(total.sum / total.count as f64))
            {
                n_others += 1;
            }
        }
        // With few rows, small whole numbers add up by chance.
        let is_past_chance = match self.n_rows {
            0..=1 => false,
            2 => closing.has_empty_cells && n_sums >= 2 && n_others == 0,
            3..=9 => n_others == 0 && n_sums + usize::from(closing.has_empty_cells) >= 2,
            _ => n_sums > n_others,
        };
        (closing.says_total && self.n_rows > 0) || is_past_chance
    }
}
