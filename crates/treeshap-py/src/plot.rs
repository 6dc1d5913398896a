//! Plots of an explanation's arrays, which need no explainer.

use std::path::PathBuf;

use numpy::ndarray::Axis;
use numpy::{PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use treeshap_explain::{Destination, Player, Totals};
use treeshap_plot::{InputValues, Overview, Subject};

use crate::cases::Labels;
use crate::errors::{raise, value_error};
use crate::legend::Legend;

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Plot(pub treeshap_plot::Plot);

#[pymethods]
impl Plot {
    fn svg(&self) -> &str {
        self.0.svg()
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let destination = Destination::new(Some(&path), &[]).map_err(raise)?;
        let written = match destination.extension().as_deref() {
            Some("svg") => destination.write_all(self.0.svg().as_bytes()),
            Some("png") => py.detach(|| destination.write_all(&self.0.to_png()?)),
            _ => return Err(value_error("the file name must end in .svg or .png")),
        };
        written.map_err(raise)
    }
}

/// The attributes of Python's `Subject`.
#[derive(FromPyObject)]
struct Arrays<'py> {
    legend: Bound<'py, Legend>,
    values: PyReadonlyArray3<'py, f64>,
    totals: [PyReadonlyArray2<'py, f64>; 2],
    responses: Option<PyReadonlyArray2<'py, f64>>,
    offsets: Option<PyReadonlyArray2<'py, f64>>,
    data: PyReadonlyArray2<'py, f64>,
    labels: Labels,
    output: usize,
}

/// The same, ready to be drawn.
pub struct Drawable<'py>(Arrays<'py>, Totals);

impl<'py> FromPyObject<'_, 'py> for Drawable<'py> {
    type Error = PyErr;

    fn extract(subject: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let arrays: Arrays<'py> = subject.extract()?;
        let copy = |array: &PyReadonlyArray2<'py, f64>| array.as_array().to_owned();
        let totals = Totals::new(
            &arrays.legend.get().0,
            arrays.totals.each_ref().map(copy),
            arrays.responses.as_ref().map(copy),
            arrays.offsets.as_ref().map(copy),
        );
        Ok(Self(arrays, totals))
    }
}

impl Drawable<'_> {
    fn subject(&self) -> Subject<'_> {
        let Self(arrays, totals) = self;
        let legend = &arrays.legend.get().0;
        let input = |player: usize| {
            legend.input_of(Player(player))?;
            let by_bits = |(value, label): &(f64, String)| (value.to_bits(), label.clone());
            Some(InputValues {
                values: arrays.data.as_array().index_axis_move(Axis(1), player),
                labels: arrays
                    .labels
                    .get(&player)
                    .map(|labels| labels.iter().map(by_bits).collect()),
            })
        };
        let inputs = (0..legend.players.len()).map(input).collect();
        legend.subject(arrays.values.as_array(), totals, inputs, arrays.output)
    }
}

#[pyfunction]
pub fn waterfall(arrays: Drawable<'_>, row: usize, top: usize, as_factors: bool) -> PyResult<Plot> {
    Subject { as_factors, ..arrays.subject() }.waterfall(row, top).map(Plot).map_err(raise)
}

#[pyfunction]
pub fn side_by_side(sides: [(String, Drawable<'_>); 2], row: usize, top: usize) -> PyResult<Plot> {
    let [(first, ours), (second, theirs)] = &sides;
    let (ours, theirs) = (ours.subject(), theirs.subject());
    treeshap_plot::side_by_side([(first, &ours), (second, &theirs)], row, top)
        .map(Plot)
        .map_err(raise)
}

/// `number` is how many players to show or, for a dependence plot, which.
#[pyfunction]
pub fn overview(py: Python<'_>, arrays: Drawable<'_>, kind: &str, number: usize) -> PyResult<Plot> {
    let subject = arrays.subject();
    let draw = |overview: Overview| match kind {
        "bar" => overview.bar(number),
        "beeswarm" => overview.beeswarm(number),
        _ => overview.dependence(number),
    };
    py.detach(|| Overview::of(&subject).and_then(draw)).map(Plot).map_err(raise)
}
