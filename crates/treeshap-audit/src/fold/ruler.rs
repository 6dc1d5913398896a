//! The values that one input takes in turn, in the order in which splits cut them.
//!
//! ```text
//!   | numbers, in increasing order | categories, and numbers that count as missing |
//!   a split cuts these by halving    and tests these one by one
//! ```

use std::ops::Range;

use treeshap_core::{Ensemble, Input, Split};

/// Consecutive cells.
pub(crate) type CellRun = Range<u32>;

/// What kind of values an input has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ValueKind {
    Numbers,
    Categories,
}

/// A *cell* for each value.
#[derive(Debug)]
pub(crate) struct Ruler {
    /// What splits see of each cell's value.
    pub prepared: Vec<f64>,
    /// For each cell, the position of its value among those that were given.
    pub order: Vec<usize>,
    /// How many cells, from the first, are numbers in increasing order.
    n_ordered: usize,
}

impl Ruler {
    /// Equal numbers, and all other values, stay in the order that they are given in.
    pub fn new(model: &Ensemble, input: Input, mut values: Vec<f64>, kind: ValueKind) -> Self {
        if let Some(column) = model.columns_of(input).first() {
            column.prepare(&mut values);
        }
        let is_ordered = |&at: &usize| kind == ValueKind::Numbers && !values[at].is_nan();
        let (mut order, others): (Vec<usize>, Vec<usize>) = (0..values.len()).partition(is_ordered);
        // Adding zero makes its two signs equal.
        order.sort_by(|&a, &b| (values[a] + 0.0).total_cmp(&(values[b] + 0.0)));
        let n_ordered = order.len();
        order.extend(others);
        let prepared = order.iter().map(|&at| values[at]).collect();
        Self { prepared, order, n_ordered }
    }

    pub fn n_cells(&self) -> usize {
        self.prepared.len()
    }

    /// Cuts a run of cells where a split on this input parts them, and gives each piece's child.
    pub fn divide(&self, split: &Split, run: CellRun, mut visit: impl FnMut(CellRun, usize)) {
        let mut start = run.start as usize;
        let ordered_end = self.n_ordered.clamp(start, run.end as usize);
        for &cut in split.test.cuts().iter().chain([&f64::INFINITY]) {
            let end = start + self.prepared[start..ordered_end].partition_point(|&it| it <= cut);
            if start < end {
                visit(start as u32..end as u32, split.child(self.prepared[start]));
            }
            start = end;
        }
        for cell in start as u32..run.end {
            visit(cell..cell + 1, split.child(self.prepared[cell as usize]));
        }
    }
}
