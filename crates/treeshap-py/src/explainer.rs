//! A compiled explainer.

use std::sync::OnceLock;

use numpy::{IntoPyArray, PyArray2, PyArray3, PyArray4, PyReadonlyArray1};
use pyo3::exceptions::PyArithmeticError;
use pyo3::prelude::*;
use treeshap_audit::{Code, Matching, Result, Setup};
use treeshap_core::{
    Background, Batch, Explainer, Explanation, Groups, Method, Monitor, Reference, Scale,
    ShapInteractions,
};

use crate::model::Model;
use crate::threads::Run;
use crate::{Table, raise, value_error};

/// Values and predictions are found separately, and agree to this share of the model's range.
const ADDITIVITY_TOLERANCE: f64 = 1e-11;
const SCALES: [(&str, Scale); 4] = [
    ("raw", Scale::Raw),
    ("response", Scale::Response),
    ("probability", Scale::Response),
    ("loss", Scale::Loss),
];

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Engine {
    pub setup: Setup,
    explainer: Box<dyn Explainer>,
    interactions: OnceLock<ShapInteractions>,
    range: f64,
}

/// The attributes of Python's `Choices`.
#[derive(FromPyObject)]
struct Choices<'py> {
    method: String,
    background: Option<Table<'py>>,
    weights: Option<Vec<f64>>,
    paired: bool,
    matching: Option<(Vec<String>, Vec<String>)>,
    names: Option<Vec<String>>,
    scale: String,
    switching: Vec<String>,
    groups: Vec<(String, Vec<String>)>,
    codes: Vec<(String, Option<String>, Option<String>)>,
    never: Vec<String>,
    classes: Option<Vec<String>>,
}

impl Choices<'_> {
    fn into_setup(self, model: &Model) -> PyResult<Setup> {
        let table = |rows: &Table<'_>| match &self.weights {
            Some(weights) => Background::weighted(rows.rows(), weights),
            None => Background::new(rows.rows()),
        };
        let background = if self.paired {
            Some(Background::paired())
        } else {
            self.background.as_ref().map(table).transpose().map_err(raise)?
        };
        let mut setup = Setup::new(&model.0, background);
        setup.feature_names = self.names.map_or(setup.feature_names, Into::into);
        setup.method =
            Method::from_name(&self.method).ok_or_else(|| value_error("the method is unknown"))?;
        let scale = SCALES.iter().find(|(name, _)| *name == self.scale);
        setup.scale = scale
            .ok_or_else(|| {
                value_error(format!("the scale {:?} is not raw, response or loss", self.scale))
            })?
            .1;
        setup.matching = self.matching.map(|(columns, keys)| Matching::new(columns, keys));
        let schema = setup.schema();
        setup.switching = self
            .switching
            .iter()
            .map(|name| schema.find(name).map_err(value_error))
            .collect::<PyResult<_>>()?;
        setup.groups = (!self.groups.is_empty())
            .then(|| Groups::new(&schema, self.groups))
            .transpose()
            .map_err(raise)?;
        setup.wording.codes =
            self.codes.into_iter().map(|(name, code, text)| (name, Code { code, text })).collect();
        setup.wording.never = self.never.into_iter().collect();
        Ok(match self.classes {
            Some(classes) => setup.with_classes(classes),
            None => setup,
        })
    }
}

/// Rows, their paired references, their labels and their keys.
#[derive(FromPyObject)]
pub struct Input<'py>(
    Table<'py>,
    Option<Table<'py>>,
    Option<PyReadonlyArray1<'py, f64>>,
    Option<Vec<String>>,
);

impl Input<'_> {
    pub fn batch(&self) -> Batch<'_> {
        let (references, labels) =
            (self.1.as_ref().map(Table::rows), self.2.as_ref().map(|labels| labels.as_array()));
        Batch { references, labels, keys: self.3.as_deref(), ..self.0.rows().into() }
    }
}

/// Values, base values and predictions.
type Arrays<'py> =
    (Bound<'py, PyArray3<f64>>, Bound<'py, PyArray2<f64>>, Bound<'py, PyArray2<f64>>);
/// A feature, its time and threshold unless it switches, and its jump in each output.
type Event = (usize, Option<f64>, Option<f64>, Vec<f64>);

fn into_arrays(py: Python<'_>, explanation: Explanation) -> Arrays<'_> {
    let Explanation { values, base_values, predictions, .. } = explanation;
    (values.into_pyarray(py), base_values.into_pyarray(py), predictions.into_pyarray(py))
}

impl Engine {
    pub fn explanation(&self, batch: Batch<'_>, monitor: &Monitor) -> Result<Explanation> {
        Ok(self.explainer.explain(batch.watched_by(monitor))?)
    }

    fn shap_interactions(&self) -> Result<&ShapInteractions> {
        // Not `get_or_init`: compiling runs on the pool, which may be asked for this again meanwhile.
        if let Some(compiled) = self.interactions.get() {
            return Ok(compiled);
        }
        let compiled = self.setup.interactions()?;
        Ok(self.interactions.get_or_init(|| compiled))
    }
}

#[pymethods]
impl Engine {
    /// A pinned explainer brings its own choices.
    #[new]
    fn new(py: Python<'_>, model: &Model, choices: Choices<'_>, run: Run) -> PyResult<Self> {
        let setup = model
            .1
            .as_ref()
            .map_or_else(|| choices.into_setup(model), |pin| Ok(pin.setup().clone()))?;
        let explainer = run.watch(py, |_| setup.explainer())?;
        Ok(Self { range: model.0.raw_bound(), setup, explainer, interactions: OnceLock::new() })
    }

    #[getter]
    fn base_values(&self) -> Option<Vec<f64>> {
        self.explainer.base_values().map(<[_]>::to_vec)
    }

    #[getter]
    fn background<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray2<f64>>> {
        Some(self.setup.background.as_ref()?.table()?.0.to_owned().into_pyarray(py))
    }

    #[getter]
    fn method(&self) -> &str {
        self.setup.method.name()
    }

    #[getter]
    fn scale(&self) -> Option<&str> {
        SCALES.iter().find(|(_, scale)| *scale == self.setup.scale).map(|(name, _)| *name)
    }

    #[getter]
    fn unit(&self) -> PyResult<&str> {
        Ok(self.setup.unit().map_err(raise)?.name())
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.setup.n_outputs()
    }

    #[getter]
    fn reference(&self) -> String {
        self.setup.reference().to_string()
    }

    #[getter]
    fn match_columns(&self) -> Vec<String> {
        self.setup.matching.as_ref().map(|matching| matching.columns().to_vec()).unwrap_or_default()
    }

    #[getter]
    fn classes(&self) -> Option<Vec<String>> {
        self.setup.classes.clone()
    }

    /// If there are groups, each player's name and its feature unless it has several.
    #[getter]
    fn players(&self) -> Option<Vec<(&str, Option<usize>)>> {
        let groups = self.setup.groups.as_ref()?;
        Some(
            groups
                .names()
                .iter()
                .enumerate()
                .map(|(player, name)| (&**name, groups.single_feature(player)))
                .collect(),
        )
    }

    fn explain<'py>(
        &self,
        py: Python<'py>,
        input: Input<'py>,
        check: bool,
        run: Run,
    ) -> PyResult<Arrays<'py>> {
        let batch = input.batch();
        let is_checked = check && self.setup.method.is_additive() && self.setup.scale == Scale::Raw;
        let (error, explanation) = run.watch_unless(
            py,
            batch.n_rows() <= 1 && self.setup.reference() != Reference::Matched,
            |monitor| {
                self.explanation(batch, monitor)
                    .map(|found| (if is_checked { found.additivity_error() } else { 0.0 }, found))
            },
        )?;
        if error > ADDITIVITY_TOLERANCE * self.range {
            return Err(PyArithmeticError::new_err(format!(
                "the values miss the prediction by {error:e}; please report this"
            )));
        }
        Ok(into_arrays(py, explanation))
    }

    fn interactions<'py>(
        &self,
        py: Python<'py>,
        input: Input<'py>,
        run: Run,
    ) -> PyResult<(Bound<'py, PyArray4<f64>>, Arrays<'py>)> {
        let batch = input.batch();
        let found = run.watch(py, |monitor| {
            Ok(self.shap_interactions()?.explain(batch.watched_by(monitor))?)
        })?;
        Ok((found.matrices.into_pyarray(py), into_arrays(py, found.explanation)))
    }

    fn mean_absolute_interactions<'py>(
        &self,
        py: Python<'py>,
        input: Input<'py>,
        run: Run,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let batch = input.batch();
        Ok(run
            .watch(py, |monitor| {
                Ok(self.shap_interactions()?.mean_absolute(batch.watched_by(monitor))?)
            })?
            .into_pyarray(py))
    }

    fn each_baseline<'py>(
        &self,
        py: Python<'py>,
        input: Input<'py>,
        run: Run,
    ) -> PyResult<Vec<Arrays<'py>>> {
        let batch = input.batch();
        let explanations = run.watch(py, |monitor| {
            Ok(self.setup.tree_ig()?.explain_each_baseline(batch.watched_by(monitor))?)
        })?;
        Ok(explanations.into_iter().map(|explanation| into_arrays(py, explanation)).collect())
    }

    fn trace(&self, py: Python<'_>, input: Input<'_>, run: Run) -> PyResult<Vec<Vec<Event>>> {
        let batch = input.batch();
        let event = |treeshap_ig::Event { feature, crossing, jump }| {
            (feature, crossing.map(|at| at.time), crossing.map(|at| at.threshold), jump)
        };
        let traces =
            run.watch(py, |monitor| Ok(self.setup.tree_ig()?.trace(batch.watched_by(monitor))?))?;
        Ok(traces.into_iter().map(|trace| trace.events.into_iter().map(event).collect()).collect())
    }
}
