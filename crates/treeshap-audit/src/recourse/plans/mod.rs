//! The cheapest change of several features that flips a decision, with a proof.
//!
//! [`target`] says what the raw outputs must reach, and [`problem`] holds the cells and the leaves
//! that are still open. [`greedy`] finds a good plan quickly. [`search`] then divides the cells until
//! [`bound`] shows of each part that it holds no cheaper one.

mod bound;
mod branch;
mod greedy;
mod problem;
mod range_min;
mod rates;
mod rules;
mod score;
mod search;
mod target;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use treeshap_core::{Batch, Ensemble};

use self::search::Search;
use super::action::refusal;
use super::axis::Axis;
use super::line::Line;
use super::{Action, Decision, Flip, Recourse, Trial};
use crate::Result;
use crate::fold::Subject;

/// What changing one feature costs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cost {
    /// For each unit that a number moves.
    pub per_unit: f64,
    /// For a change that has no size: of a category, or from a missing or infinite value.
    pub per_switch: f64,
}

impl From<f64> for Cost {
    fn from(cost: f64) -> Self {
        Self { per_unit: cost, per_switch: cost }
    }
}

impl Cost {
    fn of(self, axis: &Axis<'_>, value: f64) -> f64 {
        axis.distance(value).map_or(self.per_switch, |distance| distance * self.per_unit)
    }
}

/// How far the search for one row goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PlanLimits {
    /// The most features that a plan may change.
    pub changes: Option<usize>,
    /// The most plans. Each is the cheapest that does not change all the features of an earlier one.
    pub plans: usize,
    /// The time for all of a row's plans.
    pub time: Duration,
}

impl Default for PlanLimits {
    fn default() -> Self {
        Self { changes: None, plans: 1, time: Duration::from_secs(10) }
    }
}

/// What a search has shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// No plan is cheaper.
    Optimal,
    /// There is no plan.
    Infeasible,
    /// The search ran out of time or of room.
    Unproved,
}

impl Status {
    /// `optimal`, `infeasible` or `unproved`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::Infeasible => "infeasible",
            Self::Unproved => "unproved",
        }
    }
}

/// Changes that together flip the decision.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    /// In the order of the actions. Each range holds while the other changes are as given.
    pub changes: Vec<Flip>,
    /// What they cost together.
    pub cost: f64,
    /// The model's response with exactly those values.
    pub response: f64,
}

/// The end of one search.
#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    /// What it has shown.
    pub status: Status,
    /// The cheapest plan that it found.
    pub plan: Option<Plan>,
    /// No plan costs less than this. It is infinite if there is none.
    pub lower_bound: f64,
}

/// Finds the cheapest plans.
#[derive(Debug, Clone)]
pub struct Planner {
    recourse: Recourse,
    costs: Vec<Cost>,
    limits: PlanLimits,
}

impl Planner {
    /// Fails unless each action's limits make sense, its cost is positive, and its feature has no other.
    pub fn new(
        model: &Ensemble,
        decision: Decision,
        actions: &[(Action, Cost)],
        limits: PlanLimits,
    ) -> Result<Self> {
        let mut seen = BTreeSet::new();
        for (action, cost) in actions {
            let is_sound = |cost: f64| (1e-100..=1e100).contains(&cost);
            if !is_sound(cost.per_unit) || !is_sound(cost.per_switch) {
                let fault = "its cost must be a positive number, from 1e-100 to 1e100";
                return Err(refusal(model, action.input, fault));
            }
            if !seen.insert(action.input) {
                return Err(refusal(model, action.input, "it has two actions"));
            }
        }
        let (actions, costs): (Vec<Action>, Vec<Cost>) = actions.iter().copied().unzip();
        Ok(Self { recourse: Recourse::new(model, decision, &actions)?, costs, limits })
    }

    /// For each row, the outcome of the search for its first plan, and of those for further plans.
    /// The list ends early when it is proved that there are no more, or after an unproved search.
    pub fn find<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Vec<Vec<Outcome>>> {
        self.recourse.for_each_row(batch.into(), |trial, row| self.find_for_row(trial, row))
    }

    fn find_for_row(&self, trial: &Trial<'_>, row: &Subject<'_>) -> Result<Vec<Outcome>> {
        let start = Instant::now();
        let (axes, remainder) = Axis::for_each(&trial.model, row, &self.recourse.levers);
        let mut search =
            Search::new(trial, row, &axes, &remainder, &self.costs, self.limits.changes);
        let mut outcomes = Vec::new();
        while outcomes.len() < self.limits.plans {
            let found = search.next_plan(self.limits.time.saturating_sub(start.elapsed()))?;
            let plan = found.cells.map(|cells| self.spell_out(trial, row, &axes, &cells));
            let plan = plan.transpose()?;
            let cost = plan.as_ref().map_or(f64::INFINITY, |plan| plan.cost);
            let status = match (found.unproved_from, &plan) {
                (Some(_), _) => Status::Unproved,
                (None, Some(_)) => Status::Optimal,
                (None, None) => Status::Infeasible,
            };
            let earlier = outcomes.last().map_or(0.0, |earlier: &Outcome| earlier.lower_bound);
            let lower_bound =
                found.unproved_from.map_or(cost, |least| least.max(earlier).min(cost));
            if status != Status::Infeasible || outcomes.is_empty() {
                outcomes.push(Outcome { status, plan, lower_bound });
            }
            if status != Status::Optimal {
                break;
            }
        }
        Ok(outcomes)
    }

    /// The plan that takes these cells, in the numbers that users get.
    fn spell_out(
        &self,
        trial: &Trial<'_>,
        row: &Subject<'_>,
        axes: &[Axis<'_>],
        cells: &[usize],
    ) -> Result<Plan> {
        let changed: Vec<usize> = (0..axes.len()).filter(|&at| cells[at] != axes[at].own).collect();
        let mut values = row.values.to_vec();
        for &at in &changed {
            let axis = &axes[at];
            let value = axis.cells[cells[at]].value;
            values[axis.input().0] = axis.shown(&trial.model, value);
        }
        let mut changes = Vec::new();
        let mut cost = 0.0;
        for &at in &changed {
            let axis = &axes[at];
            let to = std::mem::replace(&mut values[axis.input().0], axis.from());
            let others_changed = Subject::new(&trial.model, &values);
            changes.push(Line::new(trial, &others_changed, axis.lever)?.flip_to(to)?);
            cost += self.costs[at].of(axis, to);
            values[axis.input().0] = to;
        }
        Ok(Plan { response: changes[0].response, changes, cost })
    }
}
