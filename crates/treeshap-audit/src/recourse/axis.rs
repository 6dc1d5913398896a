//! The values that one feature of one row may take, as a short list of *cells*.
//!
//! A cell stands for all the values that the trees cannot tell apart. One more cell is the row's own
//! value, which is always allowed.

use treeshap_core::{Ensemble, Input};

use super::action::Lever;
use super::numbers;
use crate::fold::{self, Remainder, Ruler, Subject, ValueKind};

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
    pub ruler: Ruler,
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

        let values = cells.iter().map(|cell| cell.value).collect();
        let kind = if is_number { ValueKind::Numbers } else { ValueKind::Categories };
        let ruler = Ruler::new(model, lever.action.input, values, kind);
        let order = &ruler.order;
        Self {
            lever,
            cells: order.iter().map(|&cell| cells[cell]).collect(),
            own: order.iter().position(|&cell| cell == own).expect("the order has every cell"),
            ruler,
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
}
