//! A loaded model, and its reading of columns and labels.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use treeshap_audit::Pin;
use treeshap_core::{Categories, Cell, CellError, CellReader, DecimalMark, Ensemble, Link};
use treeshap_io::{LoadOptions, Rounds};

use crate::value_error;

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Model(pub Ensemble, pub Option<Pin>);

/// The contents of a model file, decompressed.
#[pyfunction]
pub fn read(py: Python<'_>, path: std::path::PathBuf) -> PyResult<Vec<u8>> {
    py.detach(|| treeshap_io::read(&path)).map_err(|error| match error {
        treeshap_io::Error::Io(io) => {
            std::io::Error::new(io.kind(), format!("{}: {io}", path.display())).into()
        }
        error => value_error(format!("{}: {error}", path.display())),
    })
}

/// A distinct value of a frame's column.
#[derive(Debug, FromPyObject)]
enum Value {
    Text(String),
    Number(f64),
}

impl Value {
    fn read(&self, reader: &CellReader) -> Result<Cell, CellError> {
        match self {
            Self::Text(text) if reader.takes_labels() => reader.label(text),
            Self::Text(text) => reader.text(text, DecimalMark::Point),
            Self::Number(number) => reader.number(*number),
        }
    }
}

#[pymethods]
impl Model {
    /// `rounds` is None for those that the file was saved with, and -1 for all.
    #[new]
    fn new(
        py: Python<'_>,
        data: &[u8],
        rounds: Option<i64>,
        missing: Option<f64>,
        label_columns: Option<Vec<String>>,
    ) -> PyResult<Self> {
        let rounds = rounds.map_or(Rounds::AsSaved, |rounds| {
            rounds.try_into().map_or(Rounds::All, Rounds::AtMost)
        });
        let options = LoadOptions { rounds, missing, label_columns, ..LoadOptions::default() };
        if !Pin::recognises(data) {
            return py
                .detach(|| options.from_bytes(data))
                .map(|model| Self(model, None))
                .map_err(value_error);
        }
        if options != LoadOptions::default() {
            return Err(value_error(
                "a pinned explainer holds its model as it was loaded, so its trees and labels cannot be chosen",
            ));
        }
        let pin = py.detach(|| Pin::from_bytes(data)).map_err(value_error)?;
        Ok(Self(pin.setup().model.clone(), Some(pin)))
    }

    /// The fingerprint, if this is a pinned explainer.
    #[getter]
    fn fingerprint(&self) -> Option<&str> {
        self.1.as_ref().map(|pin| &**pin.fingerprint())
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.n_features()
    }

    #[getter]
    fn response_unit(&self) -> &str {
        self.0.task().response_unit().name()
    }

    /// Raw outputs after the link, or None if it changes nothing.
    fn responses<'py>(&self, raw: PyReadonlyArray2<'py, f64>) -> Option<Bound<'py, PyArray2<f64>>> {
        let link = self.0.task().link;
        (link != Link::Identity)
            .then(|| link.responses(raw.as_array().to_owned()).into_pyarray(raw.py()))
    }

    /// The label of each input value, where the model knows it.
    fn labels(&self, feature: usize, values: Vec<f64>) -> Vec<Option<&str>> {
        values.into_iter().map(|value| self.0.schema().label(feature, value)).collect()
    }

    #[getter]
    fn library(&self) -> &str {
        &self.0.origin().library
    }

    #[getter]
    fn notices(&self) -> Vec<String> {
        self.0.origin().notices.clone()
    }

    #[getter]
    fn feature_names(&self) -> Option<Vec<String>> {
        self.0.schema().names.as_deref().map(<[_]>::to_vec)
    }

    #[getter]
    fn output_names(&self) -> Option<Vec<String>> {
        self.0.task().output_names.clone()
    }

    #[getter]
    fn absent_is_missing(&self) -> bool {
        self.0.schema().rules.absent_is_missing
    }

    /// How many label lists the model stores without saying for which features.
    #[getter]
    fn unplaced_labels(&self) -> usize {
        self.0.schema().unplaced_labels.len()
    }

    /// For each feature with categories, whether a frame holds its `labels`, `numbers` or `codes`.
    #[getter]
    fn categories(&self) -> std::collections::BTreeMap<usize, &'static str> {
        let kind = |categories: &Categories| match categories {
            Categories::Codes => "codes",
            Categories::Numbers(_) => "numbers",
            Categories::Labels { .. } | Categories::Hashes { .. } => "labels",
        };
        let features = self.0.schema().features.iter();
        features
            .filter_map(|(&feature, description)| {
                Some((feature, kind(description.categories.as_ref()?)))
            })
            .collect()
    }

    fn match_columns(&self, header: Vec<String>) -> PyResult<Vec<usize>> {
        self.0.schema().match_columns(&header).map_err(value_error)
    }

    /// The input number for each value of a feature, and whether training never saw it.
    fn encode(&self, feature: usize, values: Vec<Value>) -> PyResult<Vec<(f64, bool)>> {
        let reader = self.0.schema().cell_reader(feature);
        let encode = |value: &Value| {
            let refuse = |error| match value {
                Value::Text(text) => value_error(format!("{text:?} {error}")),
                Value::Number(number) => value_error(format!("{number} {error}")),
            };
            value.read(&reader).map(|cell| (cell.value, cell.unseen)).map_err(refuse)
        };
        values.iter().map(encode).collect()
    }
}
