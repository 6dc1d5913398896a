//! Findings that are means over a table: importance and drift.

use numpy::{PyArray2, ToPyArray};
use pyo3::prelude::*;
use treeshap_explain::{Cohorts, Player, Records, TableMeans};

use crate::cases::Cases;
use crate::cells::Name;
use crate::column::Column;
use crate::effects::scale;
use crate::errors::raise;
use crate::findings::Question;
use crate::legend::Legend;
use crate::plot::Plot;

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Importance(treeshap_explain::Importance);

/// What Python keeps of one column of importances.
#[derive(IntoPyObject)]
struct ImportanceColumn<'a> {
    model: Option<&'a str>,
    cohort: Option<&'a str>,
    output: Option<String>,
    unit: &'static str,
    n_rows: usize,
    importances: Vec<Option<f64>>,
    shares: Vec<Option<f64>>,
    means: Vec<Option<f64>>,
}

#[derive(IntoPyObject)]
struct ImportanceContents<'a> {
    features: &'a [String],
    columns: Vec<ImportanceColumn<'a>>,
    ranking: Vec<usize>,
    sources: Vec<String>,
}

#[pymethods]
impl Importance {
    fn contents(&self) -> ImportanceContents<'_> {
        let mut columns = Vec::new();
        for column in &self.0.columns {
            let outputs = &column.legend.outputs;
            columns.push(ImportanceColumn {
                model: column.model.as_deref(),
                cohort: column.cohort.as_deref(),
                output: (outputs.count > 1).then(|| outputs.name(column.output)),
                unit: column.legend.unit.name(),
                n_rows: column.n_rows,
                importances: column.importances.clone(),
                shares: column.shares(),
                means: column.means.clone(),
            });
        }
        ImportanceContents {
            features: &self.0.features,
            columns,
            ranking: self.0.ranking(),
            sources: self.0.sources(),
        }
    }

    #[getter]
    fn notices(&self) -> &[String] {
        self.0.notices()
    }

    #[staticmethod]
    fn side_by_side(tables: Vec<(String, PyRef<'_, Self>)>) -> Self {
        let tables = tables.into_iter().map(|(name, table)| (name, table.0.clone()));
        Self(treeshap_explain::Importance::side_by_side(tables.collect()))
    }

    fn plot(&self, top: usize) -> PyResult<Plot> {
        self.0.plot(top).map(Plot).map_err(raise)
    }
}

#[pyfunction]
pub fn importance(
    py: Python<'_>,
    question: &Question,
    cohorts: Option<Bound<'_, PyAny>>,
) -> PyResult<Importance> {
    let column = cohorts.as_ref().map(Column::of).transpose()?;
    let cells = column.as_ref().map(|column| column.series("by")).transpose().map_err(raise)?;
    let cohorts = cells.map(Cohorts::Cells);
    question
        .ask(py, |explainer, cases| explainer.importance(cases, cohorts.as_ref()))
        .map(Importance)
}

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Drift(treeshap_explain::Drift);

/// Each pair is for the first table and the second.
#[derive(IntoPyObject)]
struct DriftContents<'py> {
    legend: Legend,
    outputs: Vec<String>,
    values: Bound<'py, PyArray2<f64>>,
    of_offsets: Option<Vec<f64>>,
    predictions: [Vec<f64>; 2],
    responses: [Option<Vec<f64>>; 2],
    n_rows: [usize; 2],
    descriptions: Vec<String>,
    movements: Vec<Movement>,
}

/// The fields of Python's `Movement`, and its feature.
#[derive(IntoPyObject)]
struct Movement {
    feature: String,
    means: (Option<f64>, Option<f64>),
    missing: (f64, f64),
    category: Option<String>,
    category_shares: Option<(f64, f64)>,
}

#[pymethods]
impl Drift {
    fn contents<'py>(&self, py: Python<'py>) -> DriftContents<'py> {
        let drift = &self.0;
        let legend = &drift.legend;
        let tables: [&TableMeans; 2] = [&drift.before, &drift.after];
        let mut movements = Vec::new();
        for (feature, moved) in legend.inputs.iter().zip(&drift.movements) {
            movements.push(Movement {
                feature: feature.clone(),
                means: moved.means.into(),
                missing: moved.missing.into(),
                category: moved.category.as_ref().map(|it| it.label.clone()),
                category_shares: moved.category.as_ref().map(|it| it.shares.into()),
            });
        }
        let players = (0..legend.players.len()).map(Player);
        DriftContents {
            legend: Legend(legend.clone()),
            outputs: (0..legend.outputs.count).map(|output| legend.outputs.name(output)).collect(),
            values: drift.values.to_pyarray(py),
            of_offsets: drift.of_offsets.as_ref().map(|parts| parts.to_vec()),
            predictions: tables.map(|table| table.predictions.to_vec()),
            responses: tables.map(|table| table.responses.as_ref().map(|it| it.to_vec())),
            n_rows: tables.map(|table| table.n_rows),
            descriptions: players.map(|player| drift.describe_movement(player)).collect(),
            movements,
        }
    }

    fn plot(&self, output: Option<Name>, top: usize) -> PyResult<Plot> {
        let output = self.0.legend.outputs.one(output.map(Into::into).as_ref()).map_err(raise)?;
        self.0.plot(output, top).map(Plot).map_err(raise)
    }
}

#[pyfunction]
pub fn drift(
    py: Python<'_>,
    after: &Question,
    before: &Cases,
    scale_name: Option<&str>,
) -> PyResult<Drift> {
    let scale = scale(scale_name)?;
    let found = after.ask(py, |explainer, after| {
        let mut meter = explainer.drift_from(&before.0, scale)?;
        meter.add(after)?;
        meter.finish()
    });
    found.map(Drift)
}
