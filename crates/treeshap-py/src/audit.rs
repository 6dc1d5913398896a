//! `treeshap-audit`, for one output of an explainer.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use treeshap_audit::*;

use crate::explainer::{Engine, Input};
use crate::threads::Run;
use crate::{raise, value_error};

/// The key of each row, from its cells.
#[pyfunction]
pub fn match_keys(rows: Vec<Vec<String>>) -> Vec<String> {
    rows.into_iter().map(match_key).collect()
}

#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Audit {
    engine: Py<Engine>,
    output: usize,
}

/// The adverse direction, if any, and how many players to rank.
#[derive(FromPyObject)]
struct Top(Option<String>, usize);

/// Rows by ranks: the players, padded with -1, and their values.
type Ranked<'py> = (Bound<'py, PyArray2<isize>>, Bound<'py, PyArray2<f64>>);
/// A feature, its least and greatest values, its step and its direction.
type Limits = (usize, Option<f64>, Option<f64>, Option<f64>, String);
/// As in [`Flip`].
type FlipFields = (usize, f64, f64, f64, Option<(f64, f64)>, Vec<f64>);
/// The mean base values, each player's two means and mean distance, and the shares of rows whose
/// top players change in any way and in membership.
type ShiftFields = ([f64; 2], Vec<([f64; 2], f64)>, f64, f64);

impl Audit {
    fn setup(&self) -> &Setup {
        &self.engine.get().setup
    }

    fn ranker(&self, Top(adverse, count): Top) -> PyResult<Ranker> {
        let ranking = match adverse.as_deref() {
            Some("high") => Ranking::High,
            Some("low") => Ranking::Low,
            None => Ranking::Magnitude,
            Some(other) => {
                return Err(value_error(format!(
                    "adverse must be \"high\" or \"low\", not {other:?}"
                )));
            }
        };
        Ranker::new(self.setup(), ranking, count).map_err(raise)
    }
}

#[pymethods]
impl Audit {
    #[new]
    fn new(engine: Py<Engine>, output: usize) -> PyResult<Self> {
        if output < engine.get().setup.n_outputs() {
            Ok(Self { engine, output })
        } else {
            Err(value_error(format!("there is no output {output}")))
        }
    }

    fn reasons<'py>(
        &self,
        py: Python<'py>,
        input: Input<'py>,
        top: Top,
        run: Run,
    ) -> PyResult<Ranked<'py>> {
        let (batch, ranker) = (input.batch(), self.ranker(top)?);
        let (players, values) = run.watch(py, |monitor| {
            let (found, shape) =
                (self.engine.get().explanation(batch, monitor)?, (batch.n_rows(), ranker.count()));
            let (mut players, mut values) =
                (Array2::from_elem(shape, -1), Array2::from_elem(shape, f64::NAN));
            let mut top = Vec::new();
            for row in 0..batch.n_rows() {
                ranker.top_into(&found, row, self.output, &mut top);
                for (nth, &(player, value)) in top.iter().enumerate() {
                    (players[[row, nth]], values[[row, nth]]) = (player as isize, value);
                }
            }
            Ok((players, values))
        })?;
        Ok((players.into_pyarray(py), values.into_pyarray(py)))
    }

    /// Each player's code and text.
    fn codes(&self) -> PyResult<Vec<(Option<String>, Option<String>)>> {
        let ranker = self.ranker(Top(None, 0))?;
        let codes = (0..self.setup().player_names().len())
            .map(|player| ranker.code(player).cloned().unwrap_or_default());
        Ok(codes.map(|Code { code, text }| (code, text)).collect())
    }

    fn bootstrap(
        &self,
        py: Python<'_>,
        input: Input<'_>,
        top: Top,
        resamples: usize,
        seed: u64,
        run: Run,
    ) -> PyResult<Vec<(f64, Vec<f64>)>> {
        let (batch, ranker) = (input.batch(), self.ranker(top)?);
        let stability = run.watch(py, |monitor| {
            bootstrap(
                self.setup(),
                &ranker,
                batch.watched_by(monitor),
                &self.engine.get().explanation(batch, monitor)?,
                resamples,
                seed,
            )
        })?;
        Ok(stability
            .column(self.output)
            .iter()
            .map(|row| (row.same_order, row.cited.clone()))
            .collect())
    }

    fn compare(
        &self,
        py: Python<'_>,
        other: &Engine,
        inputs: [Input<'_>; 2],
        top: Top,
        run: Run,
    ) -> PyResult<ShiftFields> {
        let ([first, second], ranker) = (inputs.each_ref().map(Input::batch), self.ranker(top)?);
        run.watch(py, |monitor| {
            let pair = [
                &self.engine.get().explanation(first, monitor)?,
                &other.explanation(second, monitor)?,
            ];
            let players = 0..pair[0].values.dim().1;
            let mut shift = Shift::new(players.len(), self.output);
            shift.add(&ranker, pair)?;
            let players =
                players.map(|player| (shift.mean_values(player), shift.mean_distance(player)));
            Ok((
                shift.base_values(),
                players.collect(),
                shift.share_changed(),
                shift.share_replaced(),
            ))
        })
    }

    /// For each row and output: the difference from brute force, and what is wrong. `responses`
    /// are a production system's, in the same order, with their tolerance.
    fn verify(
        &self,
        py: Python<'_>,
        input: Input<'_>,
        responses: Option<(Vec<f64>, f64)>,
        run: Run,
    ) -> PyResult<Vec<(f64, Option<String>)>> {
        let (batch, setup) = (input.batch(), self.setup());
        let (checks, ours) = run.watch(py, |monitor| {
            Ok((
                Verifier::new(setup)?.verify(batch.watched_by(monitor))?,
                setup.model.predict(batch.rows)?,
            ))
        })?;
        if responses
            .as_ref()
            .is_some_and(|(theirs, _)| theirs.len() != ours.len() || ours.len() != checks.len())
        {
            return Err(value_error(format!(
                "predictions needs a response for each row and output, in the shape {:?}",
                ours.dim()
            )));
        }
        let describe = |(at, (check, &ours)): (usize, (&Check, &f64))| {
            let production = || {
                responses
                    .as_ref()
                    .and_then(|(theirs, tolerance)| production_fault(ours, theirs[at], *tolerance))
            };
            (check.difference, check.fault(setup.player_names()).or_else(production))
        };
        Ok(checks.iter().zip(&ours).enumerate().map(describe).collect())
    }

    /// The first row's value for each coalition, whose bits are the players.
    fn coalitions(&self, py: Python<'_>, input: Input<'_>, run: Run) -> PyResult<Vec<f64>> {
        let batch = input.batch();
        run.watch(py, |_| {
            Ok(self.setup().game(&batch, 0)?.coalitions()?.values().column(self.output).to_vec())
        })
    }

    /// The tree, leaf, share and value of each leaf that the first row reaches.
    fn leaf_shares(
        &self,
        input: Input<'_>,
        known: Vec<usize>,
    ) -> PyResult<Vec<(usize, usize, f64, f64)>> {
        let shares = self
            .setup()
            .game(&input.batch(), 0)
            .map_err(raise)?
            .leaf_shares(|player| known.contains(&player));
        let with_value = |it: treeshap_core::oracle::LeafShare| {
            Some((
                it.tree,
                it.leaf,
                it.share,
                self.setup().model.trees()[it.tree].leaf_value(it.leaf, self.output)?,
            ))
        };
        Ok(shares.into_iter().filter_map(with_value).collect())
    }

    fn recourse(
        &self,
        py: Python<'_>,
        input: Input<'_>,
        cutoff: f64,
        limits: Vec<Limits>,
        run: Run,
    ) -> PyResult<Vec<Vec<FlipFields>>> {
        let action = |(feature, min, max, step, direction): Limits| {
            let direction = match &*direction {
                "either" => Direction::Either,
                "up" => Direction::Up,
                "down" => Direction::Down,
                other => {
                    return Err(value_error(format!(
                        "direction must be \"either\", \"up\" or \"down\", not {other:?}"
                    )));
                }
            };
            Ok(Action { feature, min, max, step, direction })
        };
        let (actions, batch) =
            (limits.into_iter().map(action).collect::<PyResult<Vec<_>>>()?, input.batch());
        let flips = run.watch(py, |monitor| {
            Recourse::new(&self.setup().model, cutoff, &actions)?
                .find(batch.watched_by(monitor), self.output)
        })?;
        let fields = |it: Flip| {
            (it.feature, it.from, it.to, it.response, it.range.map(Into::into), it.categories)
        };
        Ok(flips.into_iter().map(|flips| flips.into_iter().map(fields).collect()).collect())
    }

    /// The pinned explainer's file, and its fingerprint.
    fn pin(&self, py: Python<'_>, note: Option<String>, run: Run) -> PyResult<(Vec<u8>, String)> {
        run.watch(py, |_| {
            let mut setup = self.setup().clone();
            setup.note = note.or(setup.note);
            Pin::new(&setup).map(|pin| (pin.bytes().to_vec(), pin.fingerprint().to_string()))
        })
    }
}
