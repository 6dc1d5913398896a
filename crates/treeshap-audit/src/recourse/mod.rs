//! The nearest change in one feature that flips a decision.
//!
//! A tree ensemble is not monotone, so no search by halving can find it. Instead every stretch
//! between two thresholds is tried.

mod categories;
mod curve;
mod numbers;
mod search;

use rayon::prelude::*;
use treeshap_core::{Batch, Ensemble, Input, Monitor};

use self::search::Search;
use crate::{Error, Result};

/// What must be said wherever recourse is shown.
pub const RECOURSE_CAVEAT: &str = "These are facts about the model, with every other feature held as it is. They are not causes, advice or promises.";

/// A curve's sums are within this share of the model's range of the predictions.
const CURVE_ERROR: f64 = 1e-12;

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
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Action {
    /// The feature.
    pub input: Input,
    /// The least value allowed.
    pub min: Option<f64>,
    /// The greatest value allowed.
    pub max: Option<f64>,
    /// Only multiples of this are allowed; 1 gives whole numbers.
    pub step: Option<f64>,
    /// The way that it may move.
    pub direction: Direction,
}

impl Action {
    /// A feature that can take any value.
    pub fn free(input: Input) -> Self {
        Self { input, min: None, max: None, step: None, direction: Direction::Either }
    }

    /// What makes no sense in it, given its feature's categories.
    fn fault(&self, model: &Ensemble, categories: Option<&[f64]>) -> Option<&'static str> {
        let width = model.schema().width;
        let mut bounds = [self.min, self.max].into_iter().flatten();
        Some(if self.input.0 >= width.least() && !width.admits(self.input.0.saturating_add(1)) {
            "the model has no such feature"
        } else if categories.is_some() && *self != Self::free(self.input) {
            "a category takes no bounds, step or direction"
        } else if categories.is_some_and(<[_]>::is_empty) {
            "the model stores only hashes of its labels, so none can be named without rows that show them"
        } else if bounds.any(|bound| !bound.is_finite()) {
            "its bounds must be finite"
        } else if self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            "its least value is above its greatest"
        } else if self.step.is_some_and(|step| !(step > 0.0 && step.is_finite())) {
            "its step must be a positive number"
        } else {
            return None;
        })
    }
}

/// A change that flips the decision.
#[derive(Debug, Clone, PartialEq)]
pub struct Flip {
    /// The feature.
    pub input: Input,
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

/// The decision `response >= cutoff`, on one output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decision {
    output: usize,
    cutoff: f64,
}

impl Decision {
    /// Fails unless `cutoff` is a number that the output's response could be.
    pub fn new(model: &Ensemble, output: usize, cutoff: f64) -> Result<Self> {
        if output >= model.n_outputs() {
            return Err(Error::NoSuchOutput { output, n_outputs: model.n_outputs() });
        }
        let range = model.task().response_range(output);
        if !cutoff.is_finite() || cutoff < range[0] || cutoff > range[1] {
            return Err(Error::Cutoff { cutoff, range });
        }
        Ok(Self { output, cutoff })
    }

    /// The output.
    pub fn output(self) -> usize {
        self.output
    }

    /// The cutoff.
    pub fn cutoff(self) -> f64 {
        self.cutoff
    }

    /// Whether a response is at or above the cutoff.
    pub fn is_high(self, response: f64) -> bool {
        response >= self.cutoff
    }
}

/// Finds flips of a [`Decision`].
#[derive(Debug, Clone)]
pub struct Recourse {
    model: Ensemble,
    decision: Decision,
    /// Each action, with its feature's categories if it has any.
    actions: Vec<(Action, Option<Vec<f64>>)>,
    curve_error: f64,
}

impl Recourse {
    /// Fails if an action's limits make no sense.
    pub fn new(model: &Ensemble, decision: Decision, actions: &[Action]) -> Result<Self> {
        let mut checked = Vec::new();
        for action in actions {
            let categories = categories::of(model, action.input.0);
            if let Some(fault) = action.fault(model, categories.as_deref()) {
                let feature = model.schema().name(action.input.0).into_owned();
                return Err(Error::Action { feature, fault });
            }
            checked.push((*action, categories));
        }
        let curve_error = CURVE_ERROR * model.members().raw_bound();
        Ok(Self { model: model.clone(), decision, actions: checked, curve_error })
    }

    /// For each row, a flip for each action that has one.
    pub fn find<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Vec<Vec<Flip>>> {
        let batch = batch.into();
        let Batch { rows, monitor, .. } = batch;
        let (n_rows, n_features) = rows.dim();
        if let Some((action, _)) = self.actions.iter().find(|(it, _)| it.input.0 >= n_features) {
            let feature = action.input.0;
            return Err(treeshap_core::Error::NoSuchFeature { feature, n_features }.into());
        }
        let responses = self.model.predict(batch)?;
        let monitor = monitor.unwrap_or(Monitor::idle());
        let flips = |row: usize| {
            let inputs = rows.row(row);
            let is_high = self.decision.is_high(responses[[row, self.decision.output]]);
            let model = self.model.members().for_row(&batch, row)?;
            let mut flips = Vec::new();
            for (action, categories) in &self.actions {
                let search = Search {
                    recourse: self,
                    model: &model,
                    row: &inputs,
                    is_high,
                    action,
                    monitor,
                };
                flips.extend(match categories {
                    Some(categories) => search.among_categories(categories)?,
                    None => search.among_numbers()?,
                });
            }
            monitor.add_rows(1);
            Ok(flips)
        };
        (0..n_rows).into_par_iter().map(flips).collect()
    }
}
