//! Every other finding, as arrays and tuples.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyArray3, PyArray4, PyReadonlyArray2};
use pyo3::prelude::*;
use treeshap_explain::{
    Adverse, Bootstrap, Comparison, Destination, Direction, Explainer, InputValue, Player,
    ReasonOptions, Report, ReportOptions, Result,
};

use crate::cases::Cases;
use crate::cells::{Name, names};
use crate::engine::{Arrays, Engine, Matrix, into_arrays};
use crate::errors::{raise, value_error};
use crate::legend::Legend;
use crate::plot::Plot;
use crate::threads::Run;

/// Some rows of an explainer, of which any finding can be asked.
#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Question {
    engine: Py<Engine>,
    cases: treeshap_explain::Cases,
    run: Run,
}

/// Python's `Action`.
#[derive(FromPyObject)]
struct Action(Name, Option<f64>, Option<f64>, Option<f64>, String);

/// The keywords of Python's `report`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Contents {
    title: Option<String>,
    rows: Vec<String>,
    adverse: Option<String>,
    top: usize,
    cutoff: Option<f64>,
    actions: Vec<Action>,
}

/// The fields of Python's `Reasons`.
#[derive(IntoPyObject)]
struct Reasons<'py> {
    players: Bound<'py, PyArray2<isize>>,
    values: Matrix<'py>,
    names: Vec<String>,
    explained: String,
    same_order: Option<Vec<f64>>,
    _cited: Option<Vec<Vec<f64>>>,
    _codes: Vec<(Option<String>, Option<String>)>,
}

#[derive(IntoPyObject)]
enum Value {
    Number(f64),
    Label(String),
}

impl From<InputValue> for Value {
    fn from(value: InputValue) -> Self {
        match value {
            InputValue::Number(number) => Self::Number(number),
            InputValue::Label(label) => Self::Label(label),
        }
    }
}

/// Interaction values: a matrix for each row and output.
type Matrices<'py> = Bound<'py, PyArray4<f64>>;
/// The fields of Python's `Flip`.
type Flip = (String, Value, Value, f64, Option<(f64, f64)>, Vec<Value>);
/// The fields of Python's `Event`.
type Event = (Option<f64>, String, Option<f64>, Vec<f64>);
/// The mean base values, each player's name, two means and mean distance, and the shares of rows
/// whose top players change in any way and in membership.
type Shift = ([f64; 2], Vec<(String, [f64; 2], f64)>, f64, f64);

fn adverse(side: &str) -> PyResult<Adverse> {
    match side {
        "high" => Ok(Adverse::High),
        "low" => Ok(Adverse::Low),
        _ => Err(value_error(format!("adverse must be \"high\" or \"low\", not {side:?}"))),
    }
}

fn actions(actions: Vec<Action>) -> PyResult<Vec<treeshap_explain::Action>> {
    let convert = |Action(feature, min, max, step, direction)| {
        let direction = match &*direction {
            "either" => Direction::Either,
            "up" => Direction::Up,
            "down" => Direction::Down,
            other => {
                let choices = r#""either", "up" or "down""#;
                return Err(value_error(format!("direction must be {choices}, not {other:?}")));
            }
        };
        Ok(treeshap_explain::Action { feature: feature.into(), min, max, step, direction })
    };
    actions.into_iter().map(convert).collect()
}

impl Question {
    fn explainer(&self) -> &Explainer {
        &self.engine.get().explainer
    }

    fn ask<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Explainer, treeshap_explain::Cases) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.run.watch(py, |monitor| {
            work(self.explainer(), self.cases.clone().watched_by(monitor.clone()))
        })
    }
}

#[pymethods]
impl Question {
    #[new]
    fn new(engine: Py<Engine>, cases: &Cases, output: Option<Name>, run: Run) -> Self {
        let cases = match output {
            Some(output) => cases.0.clone().for_output(output),
            None => cases.0.clone(),
        };
        Self { engine, cases, run }
    }

    fn interactions<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Legend, Option<Matrices<'py>>, Arrays<'py>)> {
        let mut found = self.ask(py, |explainer, cases| explainer.explain_interactions(cases))?;
        let matrices = found.interactions.take().map(|matrices| matrices.into_pyarray(py));
        let (legend, arrays) = into_arrays(py, found);
        Ok((legend, matrices, arrays))
    }

    fn interaction_means<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let means =
            self.ask(py, |explainer, cases| explainer.interaction_means(cases)?.matrix())?;
        Ok(means.into_pyarray(py))
    }

    fn heat_map(&self, py: Python<'_>, output: usize, top: usize) -> PyResult<Plot> {
        self.ask(py, |explainer, cases| explainer.interaction_means(cases)?.heat_map(output, top))
            .map(Plot)
    }

    fn each_baseline<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Legend, Arrays<'py>)>> {
        let found = self.ask(py, |explainer, cases| explainer.explain_each_baseline(cases))?;
        Ok(found.into_iter().map(|it| into_arrays(py, it)).collect())
    }

    fn trace(&self, py: Python<'_>) -> PyResult<Vec<Vec<Event>>> {
        let traces = self.ask(py, |explainer, cases| explainer.trace(cases))?;
        let mut rows = Vec::new();
        for trace in traces.rows {
            let events = trace.events.into_iter().map(|event| {
                let (time, threshold) = event.crossing.map(|at| (at.time, at.threshold)).unzip();
                (time, traces.scope.legend.inputs[event.feature].clone(), threshold, event.jump)
            });
            rows.push(events.collect());
        }
        Ok(rows)
    }

    /// Of the first row.
    fn staircase(&self, py: Python<'_>, output: usize, top: usize) -> PyResult<Plot> {
        self.ask(py, |explainer, cases| Ok(Plot(explainer.trace(cases)?.staircase(0, output, top))))
    }

    fn reasons<'py>(
        &self,
        py: Python<'py>,
        side: &str,
        top: usize,
        resamples: usize,
        seed: u64,
    ) -> PyResult<Reasons<'py>> {
        let bootstrap = NonZeroUsize::new(resamples).map(|resamples| Bootstrap { resamples, seed });
        let options = ReasonOptions { adverse: adverse(side)?, top, cutoff: None, bootstrap };
        let found = self.ask(py, |explainer, cases| explainer.reasons_with(cases, &options))?;

        let shape = (found.n_rows(), found.most);
        let ranked = |(row, nth): (usize, usize)| found.ranked(row).get(nth);
        let players =
            Array2::from_shape_fn(shape, |at| ranked(at).map_or(-1, |it| it.player.0 as isize));
        let values = Array2::from_shape_fn(shape, |at| ranked(at).map_or(f64::NAN, |it| it.value));
        let names = found.scope.legend.players.to_vec();
        let codes =
            (0..names.len()).map(|player| found.code(Player(player)).cloned().unwrap_or_default());
        Ok(Reasons {
            players: players.into_pyarray(py),
            values: values.into_pyarray(py),
            explained: found.scope.explained(),
            same_order: found
                .stability()
                .map(|rows| rows.iter().map(|row| row.same_order).collect()),
            _cited: found
                .stability()
                .map(|rows| rows.iter().map(|row| row.cited.clone()).collect()),
            _codes: codes.map(|it| (it.code, it.text)).collect(),
            names,
        })
    }

    /// The largest difference from brute force, and what is wrong.
    fn verify(
        &self,
        py: Python<'_>,
        predictions: Option<PyReadonlyArray2<'_, f64>>,
        tolerance: f64,
    ) -> PyResult<(f64, Vec<String>)> {
        let predictions = predictions.as_ref().map(|predictions| predictions.as_array());
        let found = self.ask(py, |explainer, cases| {
            let cases = match predictions {
                Some(predictions) => cases.with_predictions(predictions)?,
                None => cases,
            };
            explainer.verify_within(&explainer.explain(cases)?, tolerance)
        })?;
        Ok((found.largest_difference(), found.faults()))
    }

    /// The players, and the first row's value for each subset, whose bits they are.
    fn coalitions(&self, py: Python<'_>) -> PyResult<(Vec<String>, Vec<f64>)> {
        self.ask(py, |explainer, cases| {
            let found = explainer.coalitions(cases)?;
            Ok((
                found.scope.legend.players.to_vec(),
                found.values(0, found.scope.output()?).to_vec(),
            ))
        })
    }

    /// The tree, leaf, share and value of each leaf that the first row reaches.
    fn leaf_shares(
        &self,
        py: Python<'_>,
        known: Vec<Name>,
    ) -> PyResult<Vec<(usize, usize, f64, f64)>> {
        self.ask(py, |explainer, cases| {
            let found = explainer.leaf_shares(cases, &names(known))?;
            let shares = found.of(0, found.scope.output()?);
            Ok(shares.map(|it| (it.tree, it.leaf, it.share, it.value)).collect())
        })
    }

    /// Each explainer has read the rows for itself, so their models may differ.
    fn compare(
        &self,
        py: Python<'_>,
        other: &Self,
        side: Option<&str>,
        top: usize,
    ) -> PyResult<Shift> {
        let side = side.map(adverse).transpose()?;
        let ours = self.ask(py, |explainer, cases| explainer.explain(cases))?;
        ours.scope.output().map_err(raise)?;
        let theirs = other.ask(py, |explainer, cases| explainer.explain(cases))?;
        let mut comparison = Comparison::new(self.explainer(), &[other.explainer()], side, top);
        self.ask(py, |explainer, _| comparison.add(explainer, vec![ours, theirs]))?;
        comparison.check_rows().map_err(raise)?;

        let summary = &comparison.summaries[0];
        let shift = &summary.shift;
        let players = summary.legend.players.iter().enumerate().map(|(at, name)| {
            (name.clone(), shift.mean_values(Player(at)), shift.mean_distance(Player(at)))
        });
        Ok((shift.base_values(), players.collect(), shift.share_changed(), shift.share_replaced()))
    }

    fn recourse(
        &self,
        py: Python<'_>,
        cutoff: Option<f64>,
        allowed: Vec<Action>,
    ) -> PyResult<Vec<Vec<Flip>>> {
        let allowed = actions(allowed)?;
        let found = self.ask(py, |explainer, cases| explainer.recourse(cases, cutoff, &allowed))?;
        let fields = |flip: treeshap_explain::Flip| {
            let categories = flip.categories.into_iter().map(Value::from).collect();
            (
                flip.feature,
                flip.from.into(),
                flip.to.into(),
                flip.response,
                flip.range.map(Into::into),
                categories,
            )
        };
        Ok(found.flips.into_iter().map(|flips| flips.into_iter().map(fields).collect()).collect())
    }

    /// Writes the report, and says why its rows are not verified, if they are not.
    fn report(
        &self,
        py: Python<'_>,
        path: PathBuf,
        others: Vec<Py<Engine>>,
        contents: Contents,
    ) -> PyResult<Option<String>> {
        let Contents { title, rows, top, cutoff, .. } = contents;
        let options = ReportOptions {
            title: title.unwrap_or(ReportOptions::default().title),
            adverse: contents.adverse.as_deref().map(adverse).transpose()?,
            actions: actions(contents.actions)?,
            data_name: None,
            rows,
            top,
            cutoff,
        };
        let others: Vec<&Explainer> = others.iter().map(|other| &other.get().explainer).collect();
        self.ask(py, |explainer, cases| {
            let inputs: Vec<_> =
                others.iter().chain([&explainer]).flat_map(|it| it.files()).collect();
            let destination = Destination::new(Some(&path), &inputs)?;
            let mut report = Report::new(explainer, others.clone(), &options)?;
            report.add(&cases)?;
            let page = report.finish()?;
            destination.write_all(page.html.as_bytes())?;
            Ok(page.doubt)
        })
    }
}
