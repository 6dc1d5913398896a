//! Reasons as arrays, with a place for every row that was given.

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use treeshap_explain::InputValue;

use crate::changes::kept_rows;
use crate::engine::Matrix;

/// A reason's code, its text, and its input if that is a label.
type Words<'a> = (Option<Cow<'a, str>>, Option<Cow<'a, str>>, Option<String>);

/// Fields of Python's `Reasons`.
#[derive(IntoPyObject)]
pub struct Reasons<'py> {
    players: Bound<'py, PyArray2<isize>>,
    values: Matrix<'py>,
    names: Vec<String>,
    explained: String,
    same_order: Option<Vec<f64>>,
    _gets_reasons: Bound<'py, PyArray1<bool>>,
    /// Each row's players, and then -1.
    _withheld: Bound<'py, PyArray2<isize>>,
    _cited: Option<Matrix<'py>>,
    _numbers: Matrix<'py>,
    /// Positions in `_words`.
    _worded: Bound<'py, PyArray2<usize>>,
    _words: Vec<Bound<'py, PyAny>>,
}

impl<'py> Reasons<'py> {
    pub fn new(
        py: Python<'py>,
        found: &treeshap_explain::Reasons,
        n_rows: usize,
    ) -> PyResult<Self> {
        let shape = (n_rows, found.most);
        let mut players = Array2::from_elem(shape, -1);
        let mut values = Array2::from_elem(shape, f64::NAN);
        let mut numbers = values.clone();
        let mut cited = values.clone();
        let mut worded = Array2::zeros(shape);
        let mut words = Vec::new();
        let mut places: FxHashMap<Words<'_>, usize> = FxHashMap::default();
        let mut same_order = vec![f64::NAN; n_rows];
        let rows = kept_rows(&found.scope);
        let most_withheld = (0..rows.len()).map(|kept| found.withheld_players(kept).len()).max();
        let mut withheld = Array2::from_elem((n_rows, most_withheld.unwrap_or(0)), -1);
        let mut gets_reasons = vec![false; n_rows];
        for (kept, &row) in rows.iter().enumerate() {
            gets_reasons[row] = true;
            for (rank, reason) in found.of(kept).into_iter().enumerate() {
                let at = [row, rank];
                players[at] = reason.player.0 as isize;
                values[at] = reason.value;
                cited[at] = reason.cited.unwrap_or(f64::NAN);
                let mut label = None;
                match reason.input {
                    InputValue::Number(number) => numbers[at] = number,
                    InputValue::Label(text) => label = Some(text),
                }
                let own = (reason.code.map(Cow::from), reason.text, label);
                worded[at] = match places.entry(own) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => {
                        words.push(new.key().clone().into_pyobject(py)?.into_any());
                        *new.insert(words.len() - 1)
                    }
                };
            }
            for (rank, player) in found.withheld_players(kept).iter().enumerate() {
                withheld[[row, rank]] = player.0 as isize;
            }
            if let Some(stability) = found.stability() {
                same_order[row] = stability[kept].same_order;
            }
        }
        let was_resampled = found.stability().is_some();
        Ok(Self {
            players: players.into_pyarray(py),
            values: values.into_pyarray(py),
            names: found.scope.legend.players.to_vec(),
            explained: found.scope.explained(),
            _gets_reasons: gets_reasons.into_pyarray(py),
            same_order: was_resampled.then_some(same_order),
            _withheld: withheld.into_pyarray(py),
            _cited: was_resampled.then(|| cited.into_pyarray(py)),
            _numbers: numbers.into_pyarray(py),
            _worded: worded.into_pyarray(py),
            _words: words,
        })
    }
}
