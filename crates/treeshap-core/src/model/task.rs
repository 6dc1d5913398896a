//! What a model's raw outputs mean.

use std::fmt;

use super::Link;

/// What a model's raw outputs mean.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Task {
    /// Turns raw outputs into responses.
    pub link: Link,
    /// The unit of the raw outputs.
    pub unit: Unit,
    /// A name for each output, such as the class labels.
    pub output_names: Option<Vec<String>>,
    /// For a classifier with one output, its two classes, unless they are 0 and 1. The output is
    /// that of the second.
    pub classes: Option<Vec<String>>,
    /// The model's own decision, if it has one: for each output, the least response that is a yes.
    pub cutoffs: Option<Vec<f64>>,
}

impl From<Link> for Task {
    /// A task in the unit that the link implies.
    fn from(link: Link) -> Self {
        let unit = match link {
            Link::Identity | Link::Sorted => Unit::Target,
            Link::Sigmoid(1.0) => Unit::LogOdds,
            Link::Exp => Unit::LogTarget,
            Link::IsolationScore(_) => Unit::PathLength,
            _ => Unit::Margin,
        };
        Self { link, unit, ..Self::default() }
    }
}

impl Task {
    /// A response within this share of a cutoff is at it. A forest's ten votes in a hundred are 0.1 to
    /// its library, which divides last, and a little less as a sum of leaves.
    pub const CUTOFF_TOLERANCE: f64 = 1e-13;

    /// The unit of the responses.
    pub fn response_unit(&self) -> Unit {
        self.link.response_unit(self.unit)
    }

    /// The least and the greatest response that the link can give an output.
    pub fn response_range(&self, output: usize) -> [f64; 2] {
        match self.link.last() {
            _ if self.response_unit() == Unit::Probability => [0.0, 1.0],
            Link::Step => [0.0, 1.0],
            Link::IsolationScore(_) => [-1.0, 0.0],
            Link::Exp | Link::Softplus | Link::Square => [0.0, f64::INFINITY],
            Link::MeanAndVariance if output == 1 => [0.0, f64::INFINITY],
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }
}

/// What a prediction, or an attribution to it, is measured in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Unit {
    /// The target's own unit.
    #[default]
    Target,
    /// The natural logarithm of the target.
    LogTarget,
    /// The natural logarithm of the odds.
    LogOdds,
    /// A probability.
    Probability,
    /// A sum of trees that has a meaning only through the link.
    Margin,
    /// A score that only orders rows.
    Score,
    /// The mean depth at which an isolation forest isolates a row.
    PathLength,
    /// The squared difference from the label.
    SquaredError,
    /// Minus the natural logarithm of the label's probability.
    LogLoss,
    /// A probability that is yet to be calibrated.
    UncalibratedProbability,
    /// The target after a scaler or a function other than the logarithm.
    TransformedTarget,
    /// The mean of several members' log-odds.
    MeanLogOdds,
    /// The mean of their uncalibrated probabilities.
    MeanProbability,
    /// The mean of their logarithms of the target.
    MeanLogTarget,
    /// The mean of their raw outputs in any other unit.
    MeanMargin,
    /// None, since the members' raw outputs are in different units.
    Mixed,
}

impl Unit {
    /// The unit's name, for people.
    pub fn name(self) -> &'static str {
        match self {
            Self::Target => "target units",
            Self::LogTarget => "log of target",
            Self::LogOdds => "log-odds",
            Self::Probability => "probability",
            Self::Margin => "margin",
            Self::Score => "score",
            Self::PathLength => "path length",
            Self::SquaredError => "squared error",
            Self::LogLoss => "log loss",
            Self::UncalibratedProbability => "uncalibrated probability",
            Self::TransformedTarget => "transformed target",
            Self::MeanLogOdds => "mean of the members' log-odds",
            Self::MeanProbability => "mean of the members' uncalibrated probabilities",
            Self::MeanLogTarget => "mean of the members' log of target",
            Self::MeanMargin => "mean of the members' raw outputs",
            Self::Mixed => "no common unit",
        }
    }

    /// The unit of a mean over members that each have this one.
    pub(super) fn of_mean(self) -> Self {
        match self {
            Self::LogOdds => Self::MeanLogOdds,
            Self::UncalibratedProbability => Self::MeanProbability,
            Self::LogTarget => Self::MeanLogTarget,
            Self::Mixed => Self::Mixed,
            _ => Self::MeanMargin,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
