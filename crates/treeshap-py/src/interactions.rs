//! Interactions of any order, as arrays.

use std::num::NonZeroUsize;
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use treeshap_core::ndarray::Array2;
use treeshap_explain::OrderOptions;

use crate::engine::Matrix;
use crate::findings::Question;
use crate::legend::Legend;

/// The keywords that Python's `interactions` and `strongest_interactions` share.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct WantedOrders {
    order: usize,
    min_order: Option<usize>,
    top: Option<NonZeroUsize>,
}

impl From<WantedOrders> for OrderOptions {
    fn from(WantedOrders { order, min_order, top }: WantedOrders) -> Self {
        Self { order, min_order, top }
    }
}

/// The sets of players that the rows' numbers stand for.
#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Subsets(Arc<treeshap_core::Subsets>);

#[pymethods]
impl Subsets {
    /// A line for each set, with its players and then -1 up to the size of the largest.
    fn players<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<i32>> {
        let subsets = &self.0;
        let width = subsets.len().checked_sub(1).map_or(0, |last| subsets.players(last).len());
        let mut table = Array2::from_elem((subsets.len(), width), -1);
        for (subset, mut line) in table.outer_iter_mut().enumerate() {
            for (cell, player) in line.iter_mut().zip(subsets.players(subset)) {
                *cell = player.0 as i32;
            }
        }
        table.into_pyarray(py)
    }
}

#[derive(IntoPyObject)]
pub struct Interactions<'py> {
    legend: Legend,
    subsets: Subsets,
    /// For each row, the numbers of its sets, and those sets by outputs.
    rows: Vec<(Bound<'py, PyArray1<u32>>, Matrix<'py>)>,
    /// These three are rows by outputs.
    rest: Matrix<'py>,
    base_values: Matrix<'py>,
    predictions: Matrix<'py>,
}

#[derive(IntoPyObject)]
pub struct Ranking<'py> {
    legend: Legend,
    players: Vec<Vec<usize>>,
    /// The ranked sets by the reported outputs.
    means: Matrix<'py>,
}

#[pyfunction]
pub fn interactions<'py>(
    py: Python<'py>,
    question: &Question,
    wanted: WantedOrders,
) -> PyResult<Interactions<'py>> {
    let found =
        question.ask(py, |explainer, cases| explainer.interactions(cases, &wanted.into()))?;
    let numbers = found.numbers;
    let rest = Array2::from_shape_fn(numbers.predictions.dim(), |(row, output)| {
        numbers.rows[row].rest[output]
    });
    let rows = numbers.rows.into_iter();
    Ok(Interactions {
        legend: Legend(found.scope.legend),
        subsets: Subsets(numbers.subsets),
        rows: rows.map(|row| (row.subsets.into_pyarray(py), row.values.into_pyarray(py))).collect(),
        rest: rest.into_pyarray(py),
        base_values: numbers.base_values.into_pyarray(py),
        predictions: numbers.predictions.into_pyarray(py),
    })
}

#[pyfunction]
pub fn strongest_interactions<'py>(
    py: Python<'py>,
    question: &Question,
    wanted: WantedOrders,
) -> PyResult<Ranking<'py>> {
    let options = wanted.into();
    let found =
        question.ask(py, |explainer, cases| explainer.strongest_interactions(cases, &options))?;
    let ranked = found.ranked_overall();
    let shape = (ranked.len(), found.scope.shown.len());
    let means = Array2::from_shape_fn(shape, |(rank, output)| ranked[rank][output].value);
    let players = ranked.iter().map(|set| set[0].players.iter().map(|player| player.0).collect());
    Ok(Ranking {
        legend: Legend(found.scope.legend.clone()),
        players: players.collect(),
        means: means.into_pyarray(py),
    })
}
