//! One row, laid out so that a split tests it with a single comparison.

use crate::engine::{Block, FlatNode, Forest};

/// Each column's value for the splits that send missing values right, and for those that send them
/// left. They differ only for a missing value.
#[derive(Debug, Default)]
pub(super) struct RowValues(Vec<[f64; 2]>);

impl RowValues {
    pub fn set(&mut self, rows: &Block, row: usize) {
        let sides =
            |value: f64| if value.is_nan() { [value, f64::NEG_INFINITY] } else { [value; 2] };
        self.0.clear();
        self.0.extend((0..rows.n_columns()).map(|column| sides(rows.value(row, column))));
    }

    /// Two for each column.
    pub fn values(&self) -> &[f64] {
        self.0.as_flattened()
    }

    /// The place in [`RowValues::values`] that a numeric split compares with its threshold.
    pub fn place_of_value(split: &FlatNode) -> usize {
        2 * split.column() + usize::from(split.sends_missing_left())
    }

    #[inline(always)]
    pub fn goes_left(&self, forest: &Forest, split: &FlatNode) -> bool {
        let values = &self.0[split.column()];
        if split.tests_set() {
            return !forest.goes_right(split, values[0]);
        }
        values[usize::from(split.sends_missing_left())] <= split.threshold
    }
}
