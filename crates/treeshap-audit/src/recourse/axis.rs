//! The values that one feature of one row may take, as a short list of *cells*.
//!
//! A cell stands for all the values that the trees cannot tell apart. One more cell is the row's own
//! value, which is always allowed.
//!
//! ```text
//!   | numbers, in increasing order | categories, and numbers that count as missing |
//!   a split cuts these by halving    and tests these one by one
//! ```

use std::ops::Range;

use treeshap_core::{Ensemble, Input, Split};

use super::action::Lever;
use super::subject::{Remainder, Subject};
use super::{fold, numbers};

/// Consecutive cells.
pub(super) type Run = Range<u32>;

#[derive(Debug, Clone, Copy)]
pub(super) struct Cell {
    /// Its allowed value that is nearest to the row's own.
    pub value: f64,
    /// Its least and greatest allowed value.
    pub range: [f64; 2],
}

impl Cell {
    fn only(value: f64) -> Self {
        Self { value, range: [value; 2] }
    }
}

#[derive(Debug)]
pub(super) struct Axis<'a> {
    pub lever: &'a Lever,
    pub cells: Vec<Cell>,
    /// The cell of the row's own value.
    pub own: usize,
    /// What splits see of each cell's value.
    pub prepared: Vec<f64>,
    /// How many cells, from the first, are numbers in increasing order.
    n_ordered: usize,
    is_measured: bool,
}

impl<'a> Axis<'a> {
    /// An axis for each lever, for when all of them may move at once, and the trees that they reach.
    pub fn for_each<'m>(
        model: &Ensemble,
        row: &Subject<'m>,
        levers: &'a [Lever],
    ) -> (Vec<Self>, Remainder<'m>) {
        let remainder = row.remainder(levers.iter().map(|lever| lever.action.input));
        let thresholds = fold::thresholds(model, &row.prepared, &remainder, levers.len());
        let axis = |(lever, thresholds): (&'a Lever, _)| {
            Self::new(model, lever, row.values[lever.action.input.0], thresholds)
        };
        (levers.iter().zip(thresholds).map(axis).collect(), remainder)
    }

    fn new(model: &Ensemble, lever: &'a Lever, from: f64, thresholds: Vec<f64>) -> Self {
        let is_number = lever.categories.is_none();
        let is_marker = model.schema().is_marker(lever.action.input, from);
        let start = if is_marker { f64::NAN } else { from };
        let mut cells = match &lever.categories {
            Some(categories) => categories.iter().copied().map(Cell::only).collect(),
            None => numbers::cells(model, thresholds, start, &lever.action),
        };
        let own = cells.partition_point(|cell| is_number && cell.value < from);
        cells.insert(own, Cell::only(from));

        let mut prepared: Vec<f64> = cells.iter().map(|cell| cell.value).collect();
        if let Some(column) = model.columns_of(lever.action.input).first() {
            column.prepare(&mut prepared);
        }
        let is_ordered = |&cell: &usize| is_number && !prepared[cell].is_nan();
        let (mut order, others): (Vec<usize>, Vec<usize>) = (0..cells.len()).partition(is_ordered);
        let n_ordered = order.len();
        order.extend(others);
        Self {
            lever,
            cells: order.iter().map(|&cell| cells[cell]).collect(),
            own: order.iter().position(|&cell| cell == own).expect("the order has every cell"),
            prepared: order.iter().map(|&cell| prepared[cell]).collect(),
            n_ordered,
            is_measured: is_number && start.is_finite(),
        }
    }

    pub fn input(&self) -> Input {
        self.lever.action.input
    }

    /// The row's own value.
    pub fn from(&self) -> f64 {
        self.cells[self.own].value
    }

    /// An allowed value as users get it.
    pub fn shown(&self, model: &Ensemble, value: f64) -> f64 {
        numbers::shown(model, self.lever, value)
    }

    /// How far a value is from the row's own. Nothing is near to a category or a missing value.
    pub fn distance(&self, value: f64) -> Option<f64> {
        self.is_measured.then(|| (value - self.from()).abs())
    }

    /// Cuts a run of cells where a split on this axis parts them, and gives each piece's child.
    pub fn divide(&self, split: &Split, run: Run, mut visit: impl FnMut(Run, usize)) {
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
