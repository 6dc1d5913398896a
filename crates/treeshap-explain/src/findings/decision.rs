//! A cutoff, and the side of it that is bad for a row.

use serde::{Deserialize, Serialize};
use treeshap_plot::in_unit;

use super::Scope;
use crate::{Cases, Error, Explainer, Remedy, Result};

/// Which way a response is bad for a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adverse {
    /// A high one is, as a risk of default is.
    High,
    /// A low one is, as a chance of approval is.
    Low,
}

impl Adverse {
    pub(crate) fn opposite(self) -> Self {
        if self == Self::High { Self::Low } else { Self::High }
    }
}

/// The decision `response >= cutoff`. A bare cutoff converts to one.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Decision {
    /// By default the model's own.
    pub cutoff: Option<f64>,
    /// Keeps only the rows on this side. Without it every row is taken, whichever side it is on.
    pub adverse: Option<Adverse>,
}

impl From<Option<f64>> for Decision {
    fn from(cutoff: Option<f64>) -> Self {
        Self { cutoff, adverse: None }
    }
}

impl From<f64> for Decision {
    fn from(cutoff: f64) -> Self {
        Some(cutoff).into()
    }
}

/// Rows with their responses, and the cutoff that decides on them.
#[derive(Debug, Clone)]
pub struct Decided {
    /// The rows that were kept, and the output.
    pub scope: Scope,
    /// Each one's response as it is.
    pub responses: Vec<f64>,
    pub(super) decision: treeshap_audit::Decision,
}

impl Explainer {
    /// Whether the model has a threshold of its own.
    pub(crate) fn has_own_cutoff(&self) -> bool {
        self.model().ensemble().task().cutoffs.is_some()
    }

    /// Predicts, and keeps the rows that a decision is about.
    pub(crate) fn decide(&self, cases: &Cases, decision: Decision) -> Result<Decided> {
        let predictions = self.predict(cases)?;
        let scope = predictions.scope;
        let output = scope.output()?;
        let model = self.model().ensemble();
        let own_cutoff = model.task().cutoffs.as_ref().map(|cutoffs| cutoffs[output]);
        let cutoff = decision.cutoff.or(own_cutoff).ok_or_else(|| {
            Error::usage("the model has no cutoff of its own").with_remedy(Remedy::Cutoff)
        })?;
        let checked = treeshap_audit::Decision::new(model, output, cutoff)?;
        let responses = predictions.responses.column(output).to_vec();
        let mut decided = Decided { scope, responses, decision: checked };
        if let Some(adverse) = decision.adverse {
            let rows = 0..decided.responses.len();
            let kept: Vec<usize> = rows.filter(|&row| decided.side(row) == adverse).collect();
            decided.scope.cases = decided.scope.cases.select(&kept)?;
            decided.responses = kept.iter().map(|&row| decided.responses[row]).collect();
        }
        Ok(decided)
    }
}

impl Decided {
    /// The cutoff.
    pub fn cutoff(&self) -> f64 {
        self.decision.cutoff()
    }

    /// The side of the cutoff that a row is on.
    pub fn side(&self, row: usize) -> Adverse {
        if self.decision.is_high(self.responses[row]) { Adverse::High } else { Adverse::Low }
    }

    /// Such as `41.6%, at or above the cutoff of 30.0%`.
    pub fn describe(&self, row: usize) -> String {
        let unit = self.scope.legend.response_unit;
        let response = self.responses[row];
        let side = if self.side(row) == Adverse::High { "at or above" } else { "below" };
        format!(
            "{}, {side} the cutoff of {}",
            in_unit(unit, response),
            in_unit(unit, self.cutoff())
        )
    }
}
