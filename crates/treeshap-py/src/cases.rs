//! Rows that have been read.

use std::collections::BTreeMap;

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use treeshap_explain::Player;

use crate::errors::raise;
use crate::legend::Legend;

/// For each categorical player, the label of each of its values.
pub type Labels = BTreeMap<usize, Vec<(f64, String)>>;

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Cases(pub treeshap_explain::Cases);

#[pymethods]
impl Cases {
    #[getter]
    fn n_rows(&self) -> usize {
        self.0.n_rows()
    }

    #[getter]
    fn notices(&self) -> &[String] {
        self.0.notices()
    }

    #[getter]
    fn is_rearranged(&self) -> bool {
        self.0.is_rearranged()
    }

    #[getter]
    fn feature_columns(&self) -> Vec<usize> {
        self.0.feature_columns()
    }

    #[getter]
    fn offsets<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray2<f64>>> {
        Some(self.0.offsets()?.to_owned().into_pyarray(py))
    }

    fn with_offsets(&self, offsets: PyReadonlyArray2<'_, f64>) -> PyResult<Self> {
        self.0.clone().with_offsets(offsets.as_array()).map(Self).map_err(raise)
    }

    fn with_weights(&self, weights: PyReadonlyArray1<'_, f64>) -> PyResult<Self> {
        self.0.clone().with_weights(weights.as_array()).map(Self).map_err(raise)
    }

    fn select(&self, rows: Vec<usize>) -> PyResult<Self> {
        self.0.select(&rows).map(Self).map_err(raise)
    }

    /// The rows as the model reads them.
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(self.0.values().map_err(raise)?.into_owned().into_pyarray(py))
    }

    /// Each player's values, with NaN for a group, and their labels.
    fn by_player<'py>(
        &self,
        py: Python<'py>,
        legend: &Legend,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, Labels)> {
        let rows = self.0.values().map_err(raise)?;
        let inputs: Vec<_> =
            (0..legend.0.players.len()).map(|at| legend.0.input_of(Player(at))).collect();
        let mut labels = Labels::new();
        for (player, input) in inputs.iter().enumerate() {
            let known = input.and_then(|input| self.0.labelled(input, rows.column(input.0)).labels);
            if let Some(known) = known {
                let pairs = known.into_iter().map(|(bits, label)| (f64::from_bits(bits), label));
                labels.insert(player, pairs.filter(|(value, _)| !value.is_nan()).collect());
            }
        }
        let value = |(row, player): (usize, usize)| {
            inputs[player].map_or(f64::NAN, |input| rows[[row, input.0]])
        };
        let values = if legend.0.has_groups() {
            Array2::from_shape_fn((rows.nrows(), inputs.len()), value)
        } else {
            rows.into_owned()
        };
        Ok((values.into_pyarray(py), labels))
    }
}
