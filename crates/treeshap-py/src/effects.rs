//! Partial dependence and ICE curves.

use numpy::{PyArray3, ToPyArray};
use pyo3::prelude::*;
use treeshap_explain::{EffectOptions, Grid, Measure, Records, ScaleName, Varied, Vary};

use crate::cells::Name;
use crate::changes::Value;
use crate::column::Column;
use crate::engine::Engine;
use crate::errors::{raise, value_error};
use crate::findings::Question;
use crate::plot::Plot;
use crate::threads::Run;

/// Python's `Wanted`: a feature, or none for every one, and its grid.
#[derive(FromPyObject)]
pub struct Wanted<'py> {
    feature: Option<Name>,
    quantiles: Option<usize>,
    values: Option<Bound<'py, PyAny>>,
}

/// The same, with the values fetched.
struct Fetched<'py> {
    feature: Option<Name>,
    quantiles: Option<usize>,
    values: Option<Column<'py>>,
}

impl<'py> Fetched<'py> {
    fn new(wanted: Wanted<'py>) -> PyResult<Self> {
        let values = wanted.values.as_ref().map(Column::of).transpose()?;
        Ok(Self { feature: wanted.feature, quantiles: wanted.quantiles, values })
    }

    fn grid(&self) -> PyResult<Grid<'_>> {
        Ok(match (&self.values, self.quantiles) {
            (Some(values), _) => Grid::Values(values.series("grid").map_err(raise)?),
            (None, Some(count)) => Grid::Quantiles(count),
            (None, None) => Grid::Thresholds,
        })
    }

    fn vary(&self) -> PyResult<Vary<'_>> {
        let feature = self.feature.clone().ok_or_else(|| value_error("name a feature"))?;
        Ok(Vary { feature: feature.into(), grid: self.grid()? })
    }
}

pub fn scale(name: Option<&str>) -> PyResult<Option<ScaleName>> {
    let parse = |name: &str| serde_json::from_value(name.into());
    let refuse = |_| value_error(r#"scale must be "raw", "response" or "probability""#);
    name.map(parse).transpose().map_err(refuse)
}

/// The fields of Python's `Points`.
#[derive(IntoPyObject)]
struct Points {
    feature: String,
    values: Vec<Value>,
    ranges: Vec<Option<[f64; 2]>>,
    descriptions: Vec<String>,
    shares: Option<Vec<f64>>,
}

impl From<&Varied> for Points {
    fn from(varied: &Varied) -> Self {
        let points = || varied.points.iter();
        Self {
            feature: varied.feature.clone(),
            values: points().map(|point| point.value.clone().into()).collect(),
            ranges: points().map(|point| point.range).collect(),
            descriptions: (0..varied.points.len()).map(|at| varied.describe(at)).collect(),
            shares: points().map(|point| point.share).collect(),
        }
    }
}

/// What Python keeps of a curve, beside the native object that draws it.
#[derive(IntoPyObject)]
struct Contents<'py> {
    features: Vec<Points>,
    values: Bound<'py, PyArray3<f64>>,
    unit: &'static str,
    outputs: Vec<String>,
    explained: String,
}

impl<'py> Contents<'py> {
    fn new(features: &[Varied], values: Bound<'py, PyArray3<f64>>, measure: &Measure) -> Self {
        let outputs = &measure.outputs;
        Self {
            features: features.iter().map(Points::from).collect(),
            values,
            unit: measure.unit.name(),
            outputs: (0..outputs.count).map(|output| outputs.name(output)).collect(),
            explained: outputs.explained(None),
        }
    }
}

fn one_output(measure: &Measure, output: Option<Name>) -> PyResult<usize> {
    measure.outputs.one(output.map(Into::into).as_ref()).map_err(raise)
}

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct PartialDependence(treeshap_explain::PartialDependence);

#[pymethods]
impl PartialDependence {
    fn contents<'py>(&self, py: Python<'py>) -> Contents<'py> {
        let found = &self.0;
        Contents::new(&found.features, found.values.to_pyarray(py), &found.measure)
    }

    #[getter]
    fn notices(&self) -> &[String] {
        self.0.notices()
    }

    fn plot(&self, output: Option<Name>, ice: Option<&Ice>) -> PyResult<Plot> {
        let output = one_output(&self.0.measure, output)?;
        self.0.plot(output, ice.map(|ice| &ice.0)).map(Plot).map_err(raise)
    }
}

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Ice(treeshap_explain::Ice);

#[pymethods]
impl Ice {
    fn contents<'py>(&self, py: Python<'py>) -> Contents<'py> {
        let feature = std::slice::from_ref(&self.0.feature);
        Contents::new(feature, self.0.values.to_pyarray(py), &self.0.measure)
    }

    fn select(&self, rows: Vec<usize>) -> PyResult<Self> {
        self.0.select(&rows).map(Self).map_err(raise)
    }

    fn plot(&self, output: Option<Name>) -> PyResult<Plot> {
        self.0.plot(one_output(&self.0.measure, output)?).map(Plot).map_err(raise)
    }
}

/// `wanted` has one feature, two that vary together, or one without a name that stands for all.
#[pyfunction]
pub fn partial_dependence(
    py: Python<'_>,
    engine: &Engine,
    wanted: Vec<Wanted<'_>>,
    scale_name: Option<&str>,
    run: Run,
) -> PyResult<Vec<PartialDependence>> {
    let fetched: Vec<Fetched<'_>> =
        wanted.into_iter().map(Fetched::new).collect::<PyResult<_>>()?;
    let scale = scale(scale_name)?;
    let options = |monitor| EffectOptions { scale, output: None, monitor: Some(monitor) };
    let explainer = &engine.explainer;
    let found = match &fetched[..] {
        [every] if every.feature.is_none() => {
            let grid = every.grid()?;
            run.watch(py, |it| explainer.every_partial_dependence(&grid, &options(it.clone())))?
        }
        [one] => {
            let one = one.vary()?;
            vec![run.watch(py, |it| explainer.partial_dependence(one, &options(it.clone())))?]
        }
        [first, second] => {
            let pair = [first.vary()?, second.vary()?];
            vec![run.watch(py, |it| explainer.joint_dependence(&pair, &options(it.clone())))?]
        }
        _ => return Err(value_error("partial dependence is of one feature, or of a pair")),
    };
    Ok(found.into_iter().map(PartialDependence).collect())
}

#[pyfunction]
pub fn ice(
    py: Python<'_>,
    question: &Question,
    wanted: Wanted<'_>,
    scale_name: Option<&str>,
) -> PyResult<Ice> {
    let fetched = Fetched::new(wanted)?;
    let feature = fetched.vary()?;
    let options = EffectOptions { scale: scale(scale_name)?, ..EffectOptions::default() };
    question.ask(py, |explainer, cases| explainer.ice(cases, feature, &options)).map(Ice)
}
