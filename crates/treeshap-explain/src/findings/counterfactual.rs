//! The cheapest change of several features that flips a decision, with a proof.

use std::time::Duration;

use serde::Deserialize;
use treeshap_audit::{Cost, PlanLimits, Planner, Status};
use treeshap_core::Ensemble;

use super::actions::{self, Resolved};
use super::record::serialize_as_records;
use super::{Action, Adverse, Decided, Decision, Field, Flip, Kind, Records, Scope, Value};
use crate::explainer::{Chunking, for_each_run};
use crate::{Data, Error, Explainer, Legend, Remedy, Result};

/// Which plans to look for.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CounterfactualOptions {
    /// The decision is `response >= cutoff`; by default the model's own.
    pub cutoff: Option<f64>,
    /// Keeps only the rows on this side of it.
    pub adverse: Option<Adverse>,
    /// What may change, and at what cost.
    pub actions: Vec<Action>,
    /// The most features that a plan may change.
    pub most_changes: Option<usize>,
    /// The most plans for a row. Each is the cheapest that does not change all the features of an
    /// earlier one.
    pub plans: usize,
    /// The time for each row, after which its answer is [unproved](Status::Unproved).
    pub seconds: f64,
}

impl Default for CounterfactualOptions {
    fn default() -> Self {
        let usual = PlanLimits::default();
        Self {
            cutoff: None,
            adverse: None,
            actions: Vec::new(),
            most_changes: usual.changes,
            plans: usual.plans,
            seconds: usual.time.as_secs_f64(),
        }
    }
}

impl CounterfactualOptions {
    fn limits(&self) -> Result<PlanLimits> {
        let fault = if self.actions.is_empty() {
            "a counterfactual needs at least one feature that can be changed"
        } else if self.plans == 0 || self.most_changes == Some(0) {
            "the most plans and the most changes must each be at least 1"
        } else if self.seconds.is_nan() || self.seconds < 0.0 {
            "the seconds must be a number that is not negative"
        } else {
            let time = Duration::try_from_secs_f64(self.seconds).unwrap_or(Duration::MAX);
            return Ok(PlanLimits { changes: self.most_changes, plans: self.plans, time });
        };
        Err(Error::usage(fault))
    }
}

/// The end of one search for a plan.
#[derive(Debug, Clone, PartialEq)]
pub struct Counterfactual {
    /// What the search has shown.
    pub status: Status,
    /// The cheapest plan that it found, or nothing. Each range holds while the other changes are as given.
    pub changes: Vec<Flip>,
    /// What that costs; infinite without a plan.
    pub cost: f64,
    /// No plan costs less than this.
    pub lower_bound: f64,
    /// The model's response with exactly those values; none without a plan.
    pub response: Option<f64>,
}

/// The plans for each row.
#[derive(Debug, Clone)]
pub struct Counterfactuals {
    /// The rows and the cutoff.
    pub rows: Decided,
    /// For each row its first answer, which it always has, and then any further plans.
    pub answers: Vec<Vec<Counterfactual>>,
    most_changes: usize,
    notices: Vec<String>,
}

impl Explainer {
    /// The cheapest change of several features that flips each row's decision.
    pub fn counterfactual<'a>(
        &self,
        data: impl Into<Data<'a>>,
        options: &CounterfactualOptions,
    ) -> Result<Counterfactuals> {
        let limits = options.limits()?;
        let decision = Decision { cutoff: options.cutoff, adverse: options.adverse };
        let rows = self.rows_to_change(data.into(), decision)?;
        let Scope { cases, legend, .. } = &rows.scope;
        let mut priced = Vec::new();
        let resolved = actions::resolve(&options.actions, &rows.scope)?;
        for resolved in &resolved {
            priced.push((resolved.action, self.cost(resolved, &cases.model, legend)?));
        }
        let planner = Planner::new(&cases.model, rows.decision, &priced, limits)?;
        let mut answers = Vec::new();
        for_each_run(cases, Chunking::Whole, cases.n_inputs(), |_, batch| {
            for outcomes in planner.find(batch)? {
                let named = outcomes.into_iter().map(|it| Counterfactual::named(it, &rows.scope));
                answers.push(named.collect());
            }
            Ok(())
        })?;
        let most_changes = priced.len().min(limits.changes.unwrap_or(usize::MAX));
        let notices = actions::notices(&resolved, &rows.scope);
        Ok(Counterfactuals { notices, rows, answers, most_changes })
    }

    fn cost(&self, resolved: &Resolved, model: &Ensemble, legend: &Legend) -> Result<Cost> {
        if let Some(cost) = resolved.cost {
            return Ok(cost.into());
        }
        if resolved.action.is_on_category(model) {
            return Ok(1.0.into());
        }
        let input = resolved.action.input;
        let name = &legend.inputs[input.0];
        let Some(spreads) = self.spreads() else {
            let cause =
                format!("{name:?} has no cost, and there is no background to take one from");
            return Err(Error::usage(cause)
                .with_remedy(Remedy::Cost)
                .with_remedy(Remedy::Background));
        };
        if !spreads[input.0].is_normal() {
            let cause =
                format!("{name:?} has no cost, and no spread in the background to give one");
            return Err(Error::choice(cause).with_remedy(Remedy::Cost));
        }
        Ok(Cost { per_unit: spreads[input.0].recip(), per_switch: 1.0 })
    }
}

impl Counterfactual {
    fn named(outcome: treeshap_audit::Outcome, scope: &Scope) -> Self {
        let plan = outcome.plan;
        Self {
            status: outcome.status,
            lower_bound: outcome.lower_bound,
            cost: plan.as_ref().map_or(f64::INFINITY, |plan| plan.cost),
            response: plan.as_ref().map(|plan| plan.response),
            changes: plan
                .into_iter()
                .flat_map(|it| it.changes)
                .map(|it| Flip::named(it, scope))
                .collect(),
        }
    }
}

impl Records for Counterfactuals {
    fn fields(&self) -> Vec<Field> {
        let scope = &self.rows.scope;
        let mut own = vec![Kind::Integer.named("plan"), Kind::Text.named("status")];
        let numbers = ["cost", "lower_bound", "response", "response_now"];
        own.extend(numbers.map(|name| Kind::Number.named(name)));
        own.push(Kind::List(self.most_changes, Flip::fields(&scope.cases, &[])).named("changes"));
        scope.fields(own)
    }

    fn notices(&self) -> &[String] {
        &self.notices
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let Decided { scope, responses, .. } = &self.rows;
        let finite = |number: f64| number.is_finite().then_some(number);
        for (row, output) in scope.places() {
            for (plan, answer) in (1_usize..).zip(&self.answers[row]) {
                let changes = &answer.changes;
                let categories: Vec<Vec<String>> =
                    changes.iter().map(|flip| flip.spell_categories(&scope.cases)).collect();
                let changes =
                    changes.iter().zip(&categories).map(|(flip, it)| flip.values(&[], it));
                let mut record = scope.record(row, output);
                record.extend([
                    plan.into(),
                    answer.status.name().into(),
                    finite(answer.cost).into(),
                    finite(answer.lower_bound).into(),
                    answer.response.into(),
                    responses[row].into(),
                    Value::List(changes.collect()),
                ]);
                visit(&record);
            }
        }
    }
}

serialize_as_records!(Counterfactuals);
