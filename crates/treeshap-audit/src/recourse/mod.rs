//! The nearest change in one feature that flips a decision.
//!
//! A tree ensemble is not monotone, so no search by halving can find it. Instead every stretch
//! between two thresholds is predicted once.

mod categories;
mod numbers;

use rayon::prelude::*;
use treeshap_core::ndarray::{Array2, aview1};
use treeshap_core::{Batch, Ensemble, Monitor, Unit};

use crate::{Error, Result};

/// What must be said wherever recourse is shown.
pub const RECOURSE_CAVEAT: &str = "These are facts about the model, with every other feature held as it is. They are not causes, advice or promises.";

const PREDICTED_AT_ONCE: usize = 256;

/// The way that a number may move.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Direction {
    /// Up or down.
    #[default]
    Either,
    /// Only up.
    Up,
    /// Only down.
    Down,
}

/// A feature that can be changed, and how. A category takes none of the limits.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Action {
    /// The feature.
    pub feature: usize,
    /// The least value allowed.
    pub min: Option<f64>,
    /// The greatest value allowed.
    pub max: Option<f64>,
    /// Only multiples of this are allowed; 1 gives whole numbers.
    pub step: Option<f64>,
    /// The way that it may move.
    pub direction: Direction,
}

/// A change that flips the decision.
#[derive(Debug, Clone, PartialEq)]
pub struct Flip {
    /// The feature.
    pub feature: usize,
    /// Its value in the row.
    pub from: f64,
    /// The nearest value that flips the decision. A category or a missing value has no nearest, and
    /// gets the value that moves the response least.
    pub to: f64,
    /// The model's response with exactly that value.
    pub response: f64,
    /// For a number, the least and the greatest allowed value between which the decision stays
    /// flipped. They may be infinite.
    pub range: Option<[f64; 2]>,
    /// For a category, every value that flips the decision.
    pub categories: Vec<f64>,
}

/// A value to try, and the allowed values that the model cannot tell from it.
#[derive(Debug, Clone, Copy)]
struct Candidate {
    value: f64,
    range: [f64; 2],
}

/// Fails unless `cutoff` is a number that the model's responses could be.
pub fn check_cutoff(model: &Ensemble, cutoff: f64) -> Result<()> {
    match model.task().response_unit() {
        Unit::Probability if !(0.0..=1.0).contains(&cutoff) => {
            Err(Error::choice("the cutoff is a probability, from 0 to 1; write 30% as 0.3"))
        }
        _ if !cutoff.is_finite() => Err(Error::choice("the cutoff must be a finite number")),
        _ => Ok(()),
    }
}

/// Finds flips of the decision `response >= cutoff`.
#[derive(Debug, Clone)]
pub struct Recourse {
    model: Ensemble,
    cutoff: f64,
    /// Each action, with its feature's categories if it has any.
    actions: Vec<(Action, Option<Vec<f64>>)>,
}

impl Recourse {
    /// Fails if an action's limits make no sense.
    pub fn new(model: &Ensemble, cutoff: f64, actions: &[Action]) -> Result<Self> {
        check_cutoff(model, cutoff)?;
        let check = |action: &Action| {
            let (&Action { feature, min, max, step, .. }, width) = (action, model.schema().width);
            let categories = categories::of(model, feature);
            let problem = match &categories {
                _ if feature >= width.least() && !width.admits(feature.saturating_add(1)) => {
                    "the model has no such feature"
                }
                Some(_) if *action != (Action { feature, ..Action::default() }) => {
                    "a category takes no bounds, step or direction"
                }
                Some(values) if values.is_empty() => {
                    "the model stores only hashes of its labels, so none can be named"
                }
                _ if [min, max].into_iter().flatten().any(|bound| !bound.is_finite()) => {
                    "its bounds must be finite"
                }
                _ if min.zip(max).is_some_and(|(min, max)| min > max) => {
                    "its least value is above its greatest"
                }
                _ if step.is_some_and(|step| !(step > 0.0 && step.is_finite())) => {
                    "its step must be a positive number"
                }
                _ => return Ok((*action, categories)),
            };
            Err(Error::choice(format_args!("{:?}: {problem}", model.schema().name(feature))))
        };
        Ok(Self {
            model: model.clone(),
            cutoff,
            actions: actions.iter().map(check).collect::<Result<_>>()?,
        })
    }

    /// For each row, a flip for each action that has one, for the decision on one output.
    pub fn find<'a>(&self, batch: impl Into<Batch<'a>>, output: usize) -> Result<Vec<Vec<Flip>>> {
        let Batch { rows, monitor, .. } = batch.into();
        let responses = self.model.predict(rows)?;
        if output >= responses.ncols()
            || self.actions.iter().any(|(action, _)| action.feature >= rows.dim().1)
        {
            return Err(Error::choice("the output or an action's feature does not exist"));
        }
        let flips = |row: usize| {
            monitor.map_or(Ok(()), Monitor::check)?;
            let (inputs, decision) = (rows.row(row), responses[[row, output]] >= self.cutoff);
            let flip = |(action, categories): &(Action, Option<Vec<f64>>)| {
                self.flip(&inputs, output, decision, action, categories.as_deref()).transpose()
            };
            self.actions.iter().filter_map(flip).collect()
        };
        (0..rows.dim().0).into_par_iter().map(flips).collect()
    }

    fn flip(
        &self,
        row: &[f64],
        output: usize,
        decision: bool,
        action: &Action,
        categories: Option<&[f64]>,
    ) -> Result<Option<Flip>> {
        let (feature, from) = (action.feature, row[action.feature]);
        let candidates = match categories {
            Some(values) => {
                values.iter().map(|&value| Candidate { value, range: [value; 2] }).collect()
            }
            None => numbers::candidates(&self.model, row, action),
        };
        let mut responses = Vec::<f64>::with_capacity(candidates.len());
        for candidates in candidates.chunks(PREDICTED_AT_ONCE) {
            let mut rows = Array2::zeros((candidates.len(), row.len()));
            rows.assign(&aview1(row));
            rows.column_mut(feature)
                .iter_mut()
                .zip(candidates)
                .for_each(|(cell, candidate)| *cell = candidate.value);
            responses.extend(self.model.predict(rows.view())?.column(output));
        }
        let flips = |&at: &usize| (responses[at] >= self.cutoff) != decision;
        let cost = |at: usize| {
            let distance = if categories.is_none() && from.is_finite() {
                (candidates[at].value - from).abs()
            } else {
                0.0
            };
            [distance, (responses[at] - self.cutoff).abs()]
        };
        let cheaper = |&a: &usize, &b: &usize| {
            cost(a).partial_cmp(&cost(b)).unwrap_or(std::cmp::Ordering::Equal)
        };
        let Some(best) = (0..candidates.len()).filter(flips).min_by(cheaper) else {
            return Ok(None);
        };
        let mut flip = Flip {
            feature,
            from,
            to: candidates[best].value,
            response: responses[best],
            range: None,
            categories: Vec::new(),
        };
        if categories.is_some() {
            flip.categories =
                (0..candidates.len()).filter(flips).map(|at| candidates[at].value).collect();
        } else {
            let first = (0..best).rev().take_while(flips).last().unwrap_or(best);
            let last = (best..candidates.len()).take_while(flips).last().unwrap_or(best);
            flip.range = Some([candidates[first].range[0], candidates[last].range[1]]);
        }
        Ok(Some(flip))
    }
}
