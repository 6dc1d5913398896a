//! `treeshap-plot`, on numpy arrays.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use treeshap_core::{Method, Unit};
use treeshap_plot::{Input, Jump, Overview, Responses, Subject};

use crate::value_error;

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Plot(treeshap_plot::Plot);

#[pymethods]
impl Plot {
    fn svg(&self) -> &str {
        self.0.svg()
    }

    fn png(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.to_png()).map_err(value_error)
    }
}

type Column<'py> = PyReadonlyArray1<'py, f64>;
/// The label of each value of a category.
type Labels = Vec<(f64, String)>;

/// The attributes of Python's `Subject`.
#[derive(FromPyObject)]
pub struct Arrays<'py> {
    values: PyReadonlyArray2<'py, f64>,
    ends: [Column<'py>; 2],
    responses: Option<(String, [Column<'py>; 2])>,
    names: Vec<String>,
    inputs: Vec<Option<(Column<'py>, Option<Labels>)>>,
    unit: String,
    method: String,
    background: String,
    fingerprint: Option<String>,
}

fn unit(name: &str) -> PyResult<Unit> {
    Unit::from_name(name).ok_or_else(|| value_error(format!("{name:?} is not a unit")))
}

impl Arrays<'_> {
    fn subject(&self) -> PyResult<Subject<'_>> {
        let method =
            Method::from_name(&self.method).ok_or_else(|| value_error("the method is unknown"))?;
        let by_bits = |labels: &Labels| {
            labels.iter().map(|(value, label)| (value.to_bits(), label.clone())).collect()
        };
        let inputs = self.inputs.iter().map(|input| {
            input.as_ref().map(|(values, labels)| Input {
                values: values.as_array(),
                labels: labels.as_ref().map(by_bits),
            })
        });
        let responses = self.responses.as_ref().map(|(name, ends)| {
            unit(name).map(|unit| Responses {
                unit,
                ends: ends.each_ref().map(|end| end.as_array().to_owned()),
            })
        });
        Ok(Subject {
            values: self.values.as_array(),
            base_values: self.ends[0].as_array(),
            predictions: self.ends[1].as_array(),
            responses: responses.transpose()?,
            names: self.names.clone(),
            inputs: inputs.collect(),
            unit: unit(&self.unit)?,
            is_additive: method.is_additive(),
            caption: Subject::caption_for(method, &self.background, self.fingerprint.as_deref()),
        })
    }
}

#[pyfunction]
pub fn waterfall(arrays: Arrays<'_>, row: usize, count: usize) -> PyResult<Plot> {
    arrays.subject()?.waterfall(row, count).map(Plot).map_err(value_error)
}

#[pyfunction]
pub fn side_by_side(sides: [(String, Arrays<'_>); 2], row: usize, count: usize) -> PyResult<Plot> {
    let [(first, ours), (second, theirs)] = &sides;
    treeshap_plot::side_by_side(
        [(first, &ours.subject()?), (second, &theirs.subject()?)],
        row,
        count,
    )
    .map(Plot)
    .map_err(value_error)
}

/// `number` is how many players to show or, for a dependence plot, which.
#[pyfunction]
pub fn overview(py: Python<'_>, arrays: Arrays<'_>, kind: &str, number: usize) -> PyResult<Plot> {
    let subject = arrays.subject()?;
    let draw = |overview: Overview| match kind {
        "bar" => overview.bar(number),
        "beeswarm" => overview.beeswarm(number),
        _ => overview.dependence(number),
    };
    py.detach(|| Overview::of(&subject).and_then(draw)).map(Plot).map_err(value_error)
}

#[pyfunction]
pub fn heat_map(
    arrays: Arrays<'_>,
    matrix: PyReadonlyArray2<'_, f64>,
    count: usize,
) -> PyResult<Plot> {
    let Subject { names, unit, caption, .. } = arrays.subject()?;
    treeshap_plot::heat_map(matrix.as_array(), &names, unit, &caption, count)
        .map(Plot)
        .map_err(value_error)
}

#[pyfunction]
pub fn staircase(
    arrays: Arrays<'_>,
    base: f64,
    jumps: Vec<(String, Option<f64>, f64)>,
    count: usize,
) -> PyResult<Plot> {
    let (subject, jumps) = (
        arrays.subject()?,
        jumps.iter().map(|(name, time, size)| Jump { name, time: *time, size: *size }),
    );
    Ok(Plot(treeshap_plot::staircase(
        base,
        &jumps.collect::<Vec<_>>(),
        subject.unit,
        &subject.caption,
        count,
    )))
}
