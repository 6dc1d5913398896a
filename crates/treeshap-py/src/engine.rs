//! An explainer: how it is made and stored, and the calls that a service makes for each request.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray1};
use pyo3::prelude::*;
use treeshap_core::{Batch, Scale};
use treeshap_explain::{
    Explainer, Explanation, Monitor, PRODUCTION_TOLERANCE, Result, Spec, Weights,
};

use crate::cases::Cases;
use crate::column::Column;
use crate::errors::{raise, value_error};
use crate::legend::Legend;
use crate::model::Model;
use crate::rows::{Floats, Header, with_data};
use crate::threads::Run;

/// A row that takes less than this is not worth waking another thread for.
const QUICK: Duration = Duration::from_millis(20);

/// Values, base values and predictions, and the responses if the model has members.
pub type Arrays<'py> = (Bound<'py, PyArray3<f64>>, Matrix<'py>, Matrix<'py>, Option<Matrix<'py>>);
pub type Matrix<'py> = Bound<'py, PyArray2<f64>>;

pub fn into_arrays(py: Python<'_>, explanation: Explanation) -> (Legend, Arrays<'_>) {
    let Explanation { scope, numbers, responses, .. } = explanation;
    let arrays = (
        numbers.values.into_pyarray(py),
        numbers.base_values.into_pyarray(py),
        numbers.predictions.into_pyarray(py),
        responses.map(|responses| responses.into_pyarray(py)),
    );
    (Legend(scope.legend), arrays)
}

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Engine {
    pub explainer: Explainer,
    /// Whether the latest call on one row was [`QUICK`].
    is_quick: AtomicBool,
}

impl From<Explainer> for Engine {
    fn from(explainer: Explainer) -> Self {
        Self { explainer, is_quick: AtomicBool::new(false) }
    }
}

impl Engine {
    /// As [`Run::watch`], but one quick row stays on this thread, and gets no monitor.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        run: &Run,
        n_rows: usize,
        work: impl FnOnce(Option<&Arc<Monitor>>) -> Result<T> + Send,
    ) -> PyResult<T> {
        // Other scales and new keys put even one row on every thread.
        let is_serial = n_rows == 1
            && self.explainer.legend().scale == Scale::Raw
            && self.explainer.spec().match_columns.is_empty();
        if !is_serial || run.reports_progress() {
            return run.watch(py, |monitor| work(Some(monitor)));
        }
        let started = Instant::now();
        let found = if self.is_quick.load(Relaxed) {
            py.detach(|| work(None)).map_err(raise)?
        } else {
            run.watch(py, |monitor| work(Some(monitor)))?
        };
        self.is_quick.store(started.elapsed() < QUICK, Relaxed);
        Ok(found)
    }
}

#[pymethods]
impl Engine {
    /// `spec` is the JSON of a [`Spec`]. The model is compiled by the first call that needs it.
    #[new]
    fn new(
        model: &Model,
        spec: &str,
        weights: Option<PyReadonlyArray1<'_, f64>>,
        background: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut spec = Spec::from_json(spec.as_bytes()).map_err(raise)?;
        if let Some(weights) = weights {
            spec.weights = Some(Weights::Values(weights.as_array().to_vec()));
        }
        let explainer = match background {
            Some(rows) => {
                with_data(&rows, |data| Explainer::uncompiled(&model.0, &spec, Some(data)))?
            }
            None => Explainer::uncompiled(&model.0, &spec, None).map_err(raise)?,
        };
        Ok(explainer.into())
    }

    /// All of it but the model, as JSON.
    fn snapshot(&self) -> PyResult<Vec<u8>> {
        serde_json::to_vec(&self.explainer.snapshot()).map_err(value_error)
    }

    #[staticmethod]
    fn restore(model: &Model, snapshot: &[u8]) -> PyResult<Self> {
        let snapshot = serde_json::from_slice(snapshot).map_err(value_error)?;
        Ok(Explainer::restore(&model.0, &snapshot).map_err(raise)?.into())
    }

    /// The same choices for the same model with other rounds.
    fn with_model(&self, model: &Model) -> PyResult<Self> {
        Ok(Explainer::restore(&model.0, &self.explainer.snapshot()).map_err(raise)?.into())
    }

    fn compile(&self, py: Python<'_>, run: Run) -> PyResult<()> {
        if self.explainer.is_compiled() {
            return Ok(());
        }
        run.watch(py, |monitor| self.explainer.compile(monitor))
    }

    fn base_values(&self, py: Python<'_>, run: Run) -> PyResult<Option<&[f64]>> {
        self.compile(py, run)?;
        self.explainer.base_values().map_err(raise)
    }

    #[getter]
    fn legend(&self) -> Legend {
        Legend(self.explainer.legend().clone())
    }

    #[getter]
    fn notices(&self) -> &[String] {
        self.explainer.notices()
    }

    #[getter]
    fn feature_names(&self) -> Option<&[String]> {
        self.explainer.feature_names()
    }

    #[getter]
    fn background<'py>(&self, py: Python<'py>) -> Option<Matrix<'py>> {
        Some(self.explainer.background()?.to_owned().into_pyarray(py))
    }

    #[getter]
    fn is_paired(&self) -> bool {
        self.explainer.spec().paired
    }

    #[getter]
    fn match_columns(&self) -> &[String] {
        &self.explainer.spec().match_columns
    }

    #[getter]
    fn takes_bare_rows(&self) -> bool {
        self.explainer.takes_bare_rows()
    }

    /// The columns that it reads from a table.
    fn columns_in(&self, header: &Header) -> PyResult<Vec<usize>> {
        self.explainer.model().columns_in(&header.0, self.explainer.spec()).map_err(raise)
    }

    fn read(
        &self,
        rows: &Bound<'_, PyAny>,
        labels: Option<Bound<'_, PyAny>>,
        references: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Cases> {
        let mut cases = with_data(rows, |data| self.explainer.read(data))?;
        if let Some(labels) = labels {
            let labels = Column::of(&labels)?;
            cases = self
                .explainer
                .with_labels(cases, &labels.series("y").map_err(raise)?)
                .map_err(raise)?;
        }
        if let Some(references) = references {
            cases = with_data(&references, |data| self.explainer.with_references(cases, data))?;
        }
        Ok(Cases(cases))
    }

    /// The values of an array of floats, which is not copied.
    fn values_of_numbers<'py>(
        &self,
        rows: &Bound<'py, PyAny>,
        run: Run,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let py = rows.py();
        let floats = Floats::of(rows)?;
        let batch = Batch::from(floats.rows());
        let found = self.run(py, &run, batch.n_rows(), |monitor| {
            self.explainer
                .explain_numbers(Batch { monitor: monitor.map(Arc::as_ref), ..batch.reborrow() })
        })?;
        Ok(found.values.into_pyarray(py))
    }

    fn explain<'py>(
        &self,
        py: Python<'py>,
        cases: &Cases,
        run: Run,
    ) -> PyResult<(Legend, Arrays<'py>)> {
        let cases = cases.0.clone();
        let found = self.run(py, &run, cases.n_rows(), |monitor| match monitor {
            Some(monitor) => self.explainer.explain(cases.watched_by(monitor.clone())),
            None => self.explainer.explain(cases),
        })?;
        Ok(into_arrays(py, found))
    }

    /// The responses and the raw outputs, each with how far its library's own may be from it.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        cases: &Cases,
        run: Run,
    ) -> PyResult<[[Matrix<'py>; 2]; 2]> {
        let (found, response_slack) = run.watch(py, |monitor| {
            let cases = cases.0.clone().watched_by(monitor.clone());
            let slack = self.explainer.allowed_error(&cases, PRODUCTION_TOLERANCE)?;
            Ok((self.explainer.predict(cases)?, slack))
        })?;
        let range = self.explainer.model().ensemble().raw_bound();
        let raw_slack = found.raw.mapv(|raw| PRODUCTION_TOLERANCE * range.max(raw.abs()));
        let pairs = [[found.responses, response_slack], [found.raw, raw_slack]];
        Ok(pairs.map(|pair| pair.map(|array| array.into_pyarray(py))))
    }

    /// Writes the pinned explainer, and gives its fingerprint.
    fn pin(&self, py: Python<'_>, path: PathBuf, note: Option<&str>, run: Run) -> PyResult<String> {
        run.watch(py, |_| Ok(self.explainer.save_pin(&path, note)?.fingerprint().into()))
    }
}
