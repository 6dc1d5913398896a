//! Changes to a row that flip a decision: the nearest in one feature, and the cheapest in several.
//!
//! A tree ensemble is not monotone, so no search by halving can find them. Each feature that may
//! change becomes an [`axis`] of cells, and [`fold`](crate::fold) puts the other features into the trees. With one
//! axis, what is left is a [`line`], and all of it is read. With several, [`plans`] searches it.

mod action;
mod axis;
mod decision;
mod line;
mod numbers;
mod plans;

use rayon::prelude::*;
use treeshap_core::ndarray::ArrayView2;
use treeshap_core::{Batch, Ensemble, Input, Monitor};

use self::action::Lever;
pub use self::action::{Action, Direction};
pub use self::decision::Decision;
use self::line::Line;
pub(crate) use self::numbers::every_stretch;
pub use self::plans::{Cost, Outcome, Plan, PlanLimits, Planner, Status};
use crate::Result;
use crate::fold::Subject;

/// What must be said wherever recourse is shown.
pub const RECOURSE_CAVEAT: &str = "These are facts about the model, with every other feature held as it is. They are not causes, advice or promises.";

/// Leaves that are added in another order are within this share of the model's range of predictions.
const SUM_ERROR: f64 = 1e-12;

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

/// Finds flips of a [`Decision`].
#[derive(Debug, Clone)]
pub struct Recourse {
    model: Ensemble,
    decision: Decision,
    levers: Vec<Lever>,
    /// A magnitude that no raw output exceeds.
    raw_bound: f64,
}

/// The attempt to flip one row's decision.
struct Trial<'a> {
    /// The members, with the row's offset.
    model: Ensemble,
    decision: Decision,
    /// The decision as the row is.
    is_high: bool,
    /// A magnitude that no raw output exceeds.
    raw_bound: f64,
    /// How far a sum of leaves may be from the model's own.
    sum_error: f64,
    monitor: &'a Monitor,
}

impl Trial<'_> {
    fn flips(&self, response: f64) -> bool {
        self.decision.is_high(response) != self.is_high
    }

    /// The model's own responses.
    fn predict(&self, rows: ArrayView2<'_, f64>) -> Result<Vec<f64>> {
        self.monitor.check()?;
        Ok(self.model.predict(rows)?.column(self.decision.output()).to_vec())
    }
}

impl Recourse {
    /// Fails if an action's limits make no sense.
    pub fn new(model: &Ensemble, decision: Decision, actions: &[Action]) -> Result<Self> {
        let levers = actions.iter().map(|&action| Lever::new(model, action));
        Ok(Self {
            model: model.clone(),
            decision,
            levers: levers.collect::<Result<_>>()?,
            raw_bound: model.members().raw_bound(),
        })
    }

    /// For each row, a flip for each action that has one.
    pub fn find<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Vec<Vec<Flip>>> {
        self.for_each_row(batch.into(), |trial, row| {
            let mut flips = Vec::new();
            for lever in &self.levers {
                flips.extend(Line::new(trial, row, lever)?.nearest_flip()?);
            }
            Ok(flips)
        })
    }

    fn for_each_row<T: Send>(
        &self,
        batch: Batch<'_>,
        search: impl Fn(&Trial<'_>, &Subject<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (n_rows, n_features) = batch.rows.dim();
        let mut features = self.levers.iter().map(|lever| lever.action.input.0);
        if let Some(feature) = features.find(|&feature| feature >= n_features) {
            return Err(treeshap_core::Error::NoSuchFeature { feature, n_features }.into());
        }
        let responses = self.model.predict(batch)?;
        let monitor = batch.monitor.unwrap_or(Monitor::idle());
        let search_row = |row: usize| {
            let model = self.model.members().for_row(&batch, row)?;
            let offset = model.offsets().iter().fold(0.0, |most, it| it.abs().max(most));
            let raw_bound = self.raw_bound + offset;
            let trial = Trial {
                model,
                decision: self.decision,
                is_high: self.decision.is_high(responses[[row, self.decision.output()]]),
                raw_bound,
                sum_error: SUM_ERROR * raw_bound,
                monitor,
            };
            let values = batch.rows.row(row);
            let found = search(&trial, &Subject::new(&trial.model, &values))?;
            monitor.add_rows(1);
            Ok(found)
        };
        // One row may take far longer than the next, so each is a task of its own.
        (0..n_rows).into_par_iter().with_max_len(1).map(search_row).collect()
    }
}
