//! Plots of an explanation's arrays, which need no explainer.

use std::path::PathBuf;

use numpy::ndarray::Axis;
use numpy::{PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use treeshap_explain::{Colour, Dependence, Destination, Explainer, Player, Totals};
use treeshap_plot::{InputValues, Overview, Subject};

use crate::cases::Labels;
use crate::cells::Name;
use crate::errors::{raise, value_error};
use crate::findings::Question;
use crate::legend::Legend;

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Plot(pub treeshap_plot::Plot);

#[pymethods]
impl Plot {
    fn svg(&self) -> &str {
        self.0.svg()
    }

    fn titled(&self, title: &str) -> Self {
        Self(self.0.clone().titled(title))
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
    treeshap_plot::side_by_side([(first, &ours.subject()), (second, &theirs.subject())], row, top)
        .map(Plot)
        .map_err(raise)
}

#[pyfunction]
pub fn bar(py: Python<'_>, arrays: Drawable<'_>, top: usize) -> PyResult<Plot> {
    let subject = arrays.subject();
    py.detach(|| Overview::of(&subject)?.bar(top)).map(Plot).map_err(raise)
}

#[pyfunction]
pub fn beeswarm(py: Python<'_>, arrays: Drawable<'_>, top: usize) -> PyResult<Plot> {
    let subject = arrays.subject();
    py.detach(|| Overview::of(&subject)?.beeswarm(top)).map(Plot).map_err(raise)
}

/// Whether to colour by the feature that interacts most, or the feature to colour by.
#[derive(FromPyObject)]
pub enum WantedColour {
    Partner(bool),
    Feature(Name),
}

/// `question` has the rows and their explainer, which a stored explanation lacks.
#[pyfunction]
pub fn dependence(
    py: Python<'_>,
    arrays: Drawable<'_>,
    question: Option<&Question>,
    feature: Name,
    colour: WantedColour,
) -> PyResult<Plot> {
    let legend = &arrays.0.legend.get().0;
    let output = arrays.0.output;
    let feature = feature.into();
    let colour = match colour {
        WantedColour::Partner(true) => Colour::Partner,
        WantedColour::Partner(false) => Colour::None,
        WantedColour::Feature(name) => Colour::Feature(name.into()),
    };
    let rows = match question {
        Some(question) if legend.has_groups() => Some(question.cases.values().map_err(raise)?),
        _ => None,
    };
    let mut subject = arrays.subject();
    if let Some((question, rows)) = question.zip(rows.as_ref()) {
        subject.members = question.cases.members(legend, rows.view());
    }
    let draw = |explainer: Option<&Explainer>, cases: Option<&treeshap_explain::Cases>| {
        let mut dependence = Dependence::new(legend.clone(), output);
        dependence.add_subject(&subject, cases)?;
        dependence.plot(Some(&feature), &colour, explainer)
    };
    let plot = match question {
        Some(question) => question.ask(py, |explainer, cases| draw(Some(explainer), Some(&cases))),
        None => py.detach(|| draw(None, None)).map_err(raise),
    };
    plot.map(Plot)
}
