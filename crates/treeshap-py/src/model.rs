//! A loaded model.

use std::path::PathBuf;

use pyo3::prelude::*;
use treeshap_explain::{LoadOptions, Rounds, Spec};

use crate::cells::{Name, names};
use crate::errors::raise;
use crate::rows::Header;

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Model(pub treeshap_explain::Model);

/// The contents of a model file, decompressed.
#[pyfunction]
pub fn read(py: Python<'_>, path: PathBuf) -> PyResult<Vec<u8>> {
    py.detach(|| treeshap_explain::Model::read(&path)).map_err(raise)
}

/// The attributes of Python's `Source`.
#[derive(FromPyObject)]
struct Source {
    data: pyo3::pybacked::PyBackedBytes,
    /// None for those that the file was saved with, and -1 for all.
    rounds: Option<i64>,
    missing: Option<f64>,
    classes: Option<Vec<String>>,
    label_columns: Option<Vec<Name>>,
    path: Option<PathBuf>,
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, source: Source) -> PyResult<Self> {
        let Source { data, rounds, missing, classes, label_columns, path } = source;
        let rounds = match rounds {
            None => Rounds::AsSaved,
            Some(rounds) => rounds.try_into().map_or(Rounds::All, Rounds::AtMost),
        };
        let label_columns = label_columns.map(names);
        let options = LoadOptions { rounds, missing, label_columns, ..LoadOptions::default() };
        let loaded = py.detach(|| treeshap_explain::Model::from_bytes(&data, &options));
        let model = match &path {
            Some(path) => {
                loaded.map_err(|error| raise(error.within(path.display())))?.read_from(path)
            }
            None => loaded.map_err(raise)?,
        };
        Ok(Self(model.with_classes(classes.unwrap_or_default())))
    }

    /// The fingerprint, if this is a pinned explainer.
    #[getter]
    fn fingerprint(&self) -> Option<&str> {
        self.0.fingerprint()
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.ensemble().n_features()
    }

    /// The features that have categories.
    #[getter]
    fn categorical(&self) -> Vec<usize> {
        let features = self.0.ensemble().schema().features.iter();
        features.filter(|(_, feature)| feature.categories.is_some()).map(|(&at, _)| at).collect()
    }

    #[getter]
    fn rounds_other_arrays(&self) -> bool {
        self.0.ensemble().schema().habits.rounds_other_arrays
    }

    #[getter]
    fn has_scalar_base(&self) -> bool {
        self.0.ensemble().schema().habits.has_scalar_base
    }

    /// The column of each feature.
    fn feature_columns(&self, header: &Header) -> PyResult<Vec<usize>> {
        self.0.columns_in(&header.0, &Spec::default()).map_err(raise)
    }
}
