//! What a model's raw outputs mean, and how they become the prediction that users see.

use std::fmt;

use ndarray::Array2;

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
        Self { link, unit, output_names: None, classes: None }
    }
}

impl Task {
    /// The unit of the responses.
    pub fn response_unit(&self) -> Unit {
        match self.link {
            Link::Identity | Link::Sorted => self.unit,
            Link::Sigmoid(_) | Link::Softmax(_) => Unit::Probability,
            Link::IsolationScore(_) => Unit::Score,
            _ => Unit::Target,
        }
    }

    /// The least and the greatest response that the link can give an output.
    pub fn response_range(&self, output: usize) -> [f64; 2] {
        match self.link {
            _ if self.response_unit() == Unit::Probability => [0.0, 1.0],
            Link::Step => [0.0, 1.0],
            Link::IsolationScore(_) => [-1.0, 0.0],
            Link::Exp | Link::Softplus => [0.0, f64::INFINITY],
            Link::MeanAndVariance if output == 1 => [0.0, f64::INFINITY],
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }
}

/// The function from one row's raw outputs to its responses.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Link {
    /// The raw output itself.
    #[default]
    Identity,
    /// The logistic function of this factor times the raw output.
    Sigmoid(f64),
    /// The softmax of this factor times the raw outputs.
    Softmax(f64),
    /// `exp(raw)`.
    Exp,
    /// `ln(1 + exp(raw))`.
    Softplus,
    /// `raw * |raw|`, for a model trained on the target's square root.
    SignedSquare,
    /// 1 if the raw output is positive, else 0.
    Step,
    /// The raw outputs in increasing order, so that quantiles do not cross.
    Sorted,
    /// The first raw output, then steps of `1e-6 + softplus(raw)`, so that expectiles do not cross.
    Increasing,
    /// Two outputs: the mean, and the variance `exp(2 * raw)`.
    MeanAndVariance,
    /// `-2^(-raw / c)`, where `c` is the path length expected of an isolation tree.
    IsolationScore(f64),
}

impl Link {
    /// Replaces one row's raw outputs by its responses.
    pub fn apply(self, outputs: &mut [f64]) {
        let mut each = |f: &dyn Fn(f64) -> f64| outputs.iter_mut().for_each(|x| *x = f(*x));
        match self {
            Self::Identity => {}
            Self::Sigmoid(factor) => each(&|raw| 1.0 / (1.0 + (-factor * raw).exp())),
            Self::Exp => each(&f64::exp),
            Self::Softplus => each(&softplus),
            Self::SignedSquare => each(&|raw| raw * raw.abs()),
            Self::Step => each(&|raw| f64::from(raw > 0.0)),
            Self::IsolationScore(expected) => each(&|raw| -(-raw / expected).exp2()),
            Self::Softmax(factor) => {
                let total = log_sum_exp(factor, outputs);
                outputs.iter_mut().for_each(|x| *x = (factor * *x - total).exp());
            }
            Self::Sorted => outputs.sort_by(f64::total_cmp),
            Self::Increasing => {
                for k in 1..outputs.len() {
                    outputs[k] = outputs[k - 1] + 1e-6 + softplus(outputs[k]);
                }
            }
            Self::MeanAndVariance => outputs[1] = (2.0 * outputs[1]).exp(),
        }
    }

    /// The responses for a table of raw outputs, rows by outputs.
    pub fn responses(self, mut raw: Array2<f64>) -> Array2<f64> {
        let mut outputs = Vec::new();
        for mut row in raw.rows_mut() {
            outputs.clear();
            outputs.extend(row.iter());
            self.apply(&mut outputs);
            row.assign(&ndarray::aview1(&outputs));
        }
        raw
    }

    /// How far each of one row's responses can move if each raw output is off by up to `error`.
    pub fn slack(self, raw: &[f64], error: f64) -> Vec<f64> {
        let shifted = |shift: f64| {
            let mut outputs: Vec<f64> = raw.iter().map(|raw| raw + shift).collect();
            self.apply(&mut outputs);
            outputs
        };
        match self {
            // A common shift changes no softmax; the worst case moves one output against the others.
            Self::Softmax(factor) => {
                let growth = (2.0 * factor * error).exp_m1();
                shifted(0.0).into_iter().map(|share| share * growth).collect()
            }
            _ => shifted(error)
                .into_iter()
                .zip(shifted(-error))
                .map(|(a, b)| (a - b).abs())
                .collect(),
        }
    }

    pub(super) fn suits(self, n_outputs: usize) -> bool {
        match self {
            Self::Sigmoid(factor) | Self::Softmax(factor) | Self::IsolationScore(factor) => {
                factor.is_finite() && factor > 0.0
            }
            Self::MeanAndVariance => n_outputs == 2,
            _ => true,
        }
    }
}

/// `ln(1 + exp(x))` without overflow.
pub(crate) fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// `ln(sum(exp(factor * x)))` without overflow, for a positive factor.
pub(crate) fn log_sum_exp(factor: f64, values: &[f64]) -> f64 {
    let largest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    factor * largest + values.iter().map(|x| (factor * (x - largest)).exp()).sum::<f64>().ln()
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
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
