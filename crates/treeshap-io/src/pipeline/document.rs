//! A pipeline as the exporter writes it. `docs/model-format.md` defines the fields.

use serde::Deserialize;
use treeshap_core::Link;

use crate::encoding::Real;
use crate::native::Document;

/// A tree model with the columns that it is given, or several parts side by side.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PipelinePart {
    pub(super) model: Option<Box<Document>>,
    /// A booster's own file, and what that leaves out.
    pub(super) file: Option<String>,
    pub(super) rounds: Option<usize>,
    pub(super) missing: Option<Real>,
    /// Without any, the model takes the raw inputs.
    pub(super) columns: Option<Vec<Source>>,
    pub(super) sparse: bool,
    pub(super) members: Vec<PipelinePart>,

    /// Leaves out the model's own link.
    pub(super) raw: bool,
    /// Of two outputs, keeps the second.
    pub(super) second_class: bool,
    pub(super) then: Vec<Link>,
    pub(super) classes: Option<Vec<String>>,
}

impl PipelinePart {
    /// The parts that have no members, in order.
    pub(super) fn with_models(&self) -> Vec<&Self> {
        match &self.members[..] {
            [] => vec![self],
            members => members.iter().flat_map(Self::with_models).collect(),
        }
    }
}

/// What the steps make of one raw input, in one of a model's columns.
///
/// With `cuts`, `values` has an output for each stretch of numbers. Otherwise it has one for each of
/// `codes`, and any other label gives `rest`, or without that stays as it is.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Source {
    pub input: usize,
    /// What a missing value gives, unless it stays missing.
    pub missing: Option<StepOutput>,
    pub cuts: Option<Vec<f64>>,
    #[serde(default)]
    pub codes: Vec<usize>,
    #[serde(default)]
    pub values: Vec<StepOutput>,
    pub rest: Option<StepOutput>,
    pub unseen: Option<StepOutput>,
}

impl Source {
    /// Whether values reach the model as they are.
    pub fn keeps_values(&self) -> bool {
        self.cuts.is_none() && self.rest.is_none()
    }

    /// What is wrong with it, for a raw input with this many labels.
    pub fn fault(&self, n_labels: usize) -> Option<&'static str> {
        let n_values = self.cuts.as_ref().map_or(self.codes.len(), |cuts| cuts.len() + 1);
        let cuts = self.cuts.as_deref().unwrap_or_default();
        if self.values.len() != n_values {
            Some("its values do not fit its cuts or codes")
        } else if !cuts.is_sorted_by(|a, b| a < b) || !self.codes.is_sorted_by(|a, b| a < b) {
            Some("its cuts or codes do not increase")
        } else if self.codes.last().is_some_and(|&code| code >= n_labels) {
            Some("it has a code for which its input has no label")
        } else if self.rest.is_some() != self.unseen.is_some() {
            Some("it should have both rest and unseen, or neither")
        } else {
            None
        }
    }
}

/// What a step gives.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StepOutput {
    Text(String),
    /// It raises an error.
    Refused,
    #[serde(untagged)]
    Number(Real),
}

/// A binary classifier picks a class where its score for that class is at least `value`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Threshold {
    pub value: f64,
    pub first_class: bool,
    /// Whether the score is the raw output, and not the probability.
    pub raw: bool,
}
