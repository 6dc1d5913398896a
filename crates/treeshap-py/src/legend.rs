//! What a result is about. It can be pickled with the result, and holds nothing of the model.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use treeshap_core::Scale;
use treeshap_explain::Player;

use crate::cells::Name;
use crate::errors::{raise, value_error};

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Legend(pub Arc<treeshap_explain::Legend>);

#[pymethods]
impl Legend {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        Ok(Self(serde_json::from_str(json).map_err(value_error)?))
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((serde_json::to_string(&self.0).map_err(value_error)?,))
    }

    #[getter]
    fn players(&self) -> &[String] {
        &self.0.players
    }

    /// The players that have several inputs.
    #[getter]
    fn groups(&self) -> Vec<usize> {
        (0..self.0.players.len()).filter(|&at| self.0.input_of(Player(at)).is_none()).collect()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.outputs.count
    }

    #[getter]
    fn output_names(&self) -> Option<&[String]> {
        self.0.outputs.names.as_deref()
    }

    #[getter]
    fn explained(&self) -> String {
        self.0.outputs.explained(None)
    }

    #[getter]
    fn method(&self) -> &str {
        self.0.method.name()
    }

    /// The method in words.
    #[getter]
    fn method_name(&self) -> String {
        self.0.method.to_string()
    }

    #[getter]
    fn is_loss(&self) -> bool {
        self.0.scale == Scale::Loss
    }

    #[getter]
    fn unit(&self) -> &str {
        self.0.unit.name()
    }

    #[getter]
    fn response_unit(&self) -> &str {
        self.0.response_unit.name()
    }

    #[getter]
    fn reference(&self) -> String {
        self.0.reference.to_string()
    }

    /// Totals after the link, unless they are that already.
    fn responses<'py>(&self, raw: PyReadonlyArray2<'py, f64>) -> Option<Bound<'py, PyArray2<f64>>> {
        let respond = || self.0.link.responses(raw.as_array().to_owned()).into_pyarray(raw.py());
        self.0.is_linked().then(respond)
    }

    fn explained_output(&self, output: usize) -> String {
        self.0.outputs.explained(Some(output))
    }

    fn with_players(&self, players: Vec<usize>) -> Self {
        let players: Vec<_> = players.into_iter().map(Player).collect();
        Self(Arc::new(self.0.with_players(&players)))
    }

    fn check_factors(&self) -> PyResult<()> {
        self.0.check_factors().map_err(raise)
    }

    pub fn find_output(&self, name: Option<Name>) -> PyResult<usize> {
        self.0.outputs.one(name.map(Into::into).as_ref()).map_err(raise)
    }

    fn find_player(&self, name: Name) -> PyResult<usize> {
        Ok(self.0.find_player(&name.into()).map_err(raise)?.0)
    }
}
