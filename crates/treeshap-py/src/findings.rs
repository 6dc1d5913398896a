//! Every other finding, as arrays and tuples.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray3, PyArray4, PyReadonlyArray2};
use pyo3::prelude::*;
use treeshap_explain::{
    Bootstrap, Comparison, CounterfactualOptions, Decision, Destination, Explainer, Player,
    ReasonOptions, Records, Report, ReportOptions, Result,
};

use crate::cases::Cases;
use crate::cells::{Name, names};
use crate::changes::{Action, Counterfactual, Flip, actions, adverse, flips, kept_rows};
use crate::engine::{Arrays, Engine, into_arrays};
use crate::errors::raise;
use crate::legend::Legend;
use crate::plot::Plot;
use crate::reasons::Reasons;
use crate::threads::Run;

/// Some rows of an explainer, of which any finding can be asked.
#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Question {
    engine: Py<Engine>,
    pub cases: treeshap_explain::Cases,
    run: Run,
}

/// The keywords of Python's `reasons`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct WantedReasons {
    adverse: Option<String>,
    top: usize,
    cutoff: Option<f64>,
    all_rows: bool,
    resamples: usize,
    seed: u64,
}

/// The keywords of Python's `counterfactual`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct WantedPlans {
    cutoff: Option<f64>,
    adverse: Option<String>,
    actions: Vec<Action>,
    most_changes: Option<usize>,
    plans: usize,
    seconds: f64,
}

/// The keywords of Python's `report`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Contents {
    title: Option<String>,
    date: Option<String>,
    target: Option<String>,
    rows: Vec<String>,
    adverse: Option<String>,
    top: usize,
    cutoff: Option<f64>,
    actions: Vec<Action>,
}

/// Interaction values: a matrix for each row and output.
type Matrices<'py> = Bound<'py, PyArray4<f64>>;
/// A list for each of some rows, by its position.
type ByRow<T> = HashMap<usize, Vec<T>>;
/// The fields of Python's `Event`.
type Event = (Option<f64>, String, Option<f64>, Vec<f64>);
/// The mean base values, each player's name, two means and mean distance, and the shares of rows
/// whose top players change in any way and in membership.
type Shift = ([f64; 2], Vec<(String, [f64; 2], f64)>, f64, f64);

impl Question {
    fn explainer(&self) -> &Explainer {
        &self.engine.get().explainer
    }

    pub fn ask<T: Send>(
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

    fn reasons<'py>(&self, py: Python<'py>, wanted: WantedReasons) -> PyResult<Reasons<'py>> {
        let WantedReasons { top, cutoff, all_rows, seed, .. } = wanted;
        let resamples = NonZeroUsize::new(wanted.resamples);
        let options = ReasonOptions {
            adverse: adverse(wanted.adverse.as_deref())?,
            bootstrap: resamples.map(|resamples| Bootstrap { resamples, seed }),
            top,
            cutoff,
            all_rows,
        };
        let found = self.ask(py, |explainer, cases| explainer.reasons_with(cases, &options))?;
        Reasons::new(py, &found, self.cases.n_rows())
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
        let side = adverse(side)?;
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

    /// Notices, and the flips of each row that the decision is about, by its position.
    fn recourse(
        &self,
        py: Python<'_>,
        cutoff: Option<f64>,
        side: Option<&str>,
        allowed: Vec<Action>,
    ) -> PyResult<(Vec<String>, ByRow<Flip>)> {
        let decision = Decision { cutoff, adverse: adverse(side)? };
        let allowed = actions(allowed)?;
        let found =
            self.ask(py, |explainer, cases| explainer.recourse(cases, decision, &allowed))?;
        let rows = kept_rows(&found.rows.scope).into_iter();
        let notices = found.notices().to_vec();
        Ok((notices, rows.zip(found.flips.into_iter().map(flips)).collect()))
    }

    /// Likewise the answers, after every row's response.
    fn counterfactual(
        &self,
        py: Python<'_>,
        wanted: WantedPlans,
    ) -> PyResult<(Vec<String>, Vec<f64>, ByRow<Counterfactual>)> {
        let WantedPlans { cutoff, most_changes, plans, seconds, .. } = wanted;
        let options = CounterfactualOptions {
            adverse: adverse(wanted.adverse.as_deref())?,
            actions: actions(wanted.actions)?,
            cutoff,
            most_changes,
            plans,
            seconds,
        };
        self.ask(py, |explainer, cases| {
            let found = explainer.counterfactual(&cases, &options)?;
            let responses = explainer.predict(cases)?.responses;
            let notices = found.notices().to_vec();
            let scope = &found.rows.scope;
            let convert = |answers: Vec<_>| answers.into_iter().map(Counterfactual::from).collect();
            let answers = kept_rows(scope).into_iter().zip(found.answers.into_iter().map(convert));
            Ok((notices, responses.column(scope.output()?).to_vec(), answers.collect()))
        })
    }

    /// Writes the report, and says why its rows are not verified, if they are not.
    fn report(
        &self,
        py: Python<'_>,
        path: PathBuf,
        others: Vec<Py<Engine>>,
        before: Option<&Cases>,
        contents: Contents,
    ) -> PyResult<Option<String>> {
        let Contents { title, date, target, rows, top, cutoff, .. } = contents;
        let options = ReportOptions {
            title: title.unwrap_or(ReportOptions::default().title),
            adverse: adverse(contents.adverse.as_deref())?,
            actions: actions(contents.actions)?,
            before_name: None,
            data_name: None,
            date,
            target,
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
            if let Some(before) = before {
                report = report.since(&before.0)?;
            }
            report.add(&cases)?;
            let page = report.finish()?;
            destination.write_all(page.html.as_bytes())?;
            Ok(page.doubt)
        })
    }
}
