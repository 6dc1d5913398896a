//! How a model's raw outputs become the prediction that users see.
//!
//! A link works in place. Most give a response for each raw output. A [`Link::Mean`] gives fewer,
//! and they are then the first of the numbers that it was given.

mod ranges;
mod secant;
mod shape;
mod slack;

use std::sync::Arc;

use ndarray::{Array2, s};

pub use self::ranges::Trend;
pub(crate) use self::secant::Secant;
pub(crate) use self::shape::Share;

/// The function from one row's raw outputs to its responses. Cloning is cheap.
#[derive(Debug, Clone, Default, PartialEq)]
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
    /// `exp(raw) - 1`.
    ExpMinusOne,
    /// `raw * raw`.
    Square,
    /// `ln(raw)`.
    Log,
    /// `ln(raw / (1 - raw))`.
    LogOdds,
    /// The first number times the raw output, plus the second.
    Affine([f64; 2]),
    /// The raw output, held between two numbers.
    Clamped([f64; 2]),
    /// Straight lines through points of a raw output and a probability, and level beyond them.
    Isotonic(Arc<[[f64; 2]]>),
    /// Each raw output's share of their sum; equal shares if that is zero.
    Normalized,
    /// Several links, one after another.
    Chain(Arc<[Link]>),
    /// A link for each run of raw outputs, with the length of the run.
    Parts(Arc<[(usize, Link)]>),
    /// The mean of as many equal runs of raw outputs as there are weights, which sum to 1.
    Mean(Arc<[f64]>),
    /// Marks raw outputs that are a mean over members, whose own raw outputs take this link. The
    /// mean does not determine the responses, so applying it gives NaN;
    /// [`Ensemble::predict`](crate::Ensemble::predict) asks the members.
    OfMembers(Arc<Link>),
}

impl Link {
    /// Replaces one row's raw outputs by its responses, and says how many those are.
    pub fn apply(&self, outputs: &mut [f64]) -> usize {
        match self {
            Self::Identity => {}
            &Self::Softmax(factor) => {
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
            Self::Normalized => normalize(outputs),
            Self::Chain(links) => {
                return links.iter().fold(outputs.len(), |n, link| link.apply(&mut outputs[..n]));
            }
            Self::Parts(parts) => return apply_parts(parts, outputs, 1, Self::apply),
            Self::Mean(weights) => return take_mean(weights, outputs),
            _ => outputs.iter_mut().for_each(|x| *x = self.of_one(*x)),
        }
        outputs.len()
    }

    /// The response of a link that [takes each output alone](Self::takes_each_alone).
    #[inline]
    pub(crate) fn of_one(&self, raw: f64) -> f64 {
        match *self {
            Self::Identity => raw,
            Self::Sigmoid(factor) => 1.0 / (1.0 + (-factor * raw).exp()),
            Self::Exp => raw.exp(),
            Self::Softplus => softplus(raw),
            Self::SignedSquare => raw * raw.abs(),
            Self::Step => f64::from(raw > 0.0),
            Self::IsolationScore(expected) => -(-raw / expected).exp2(),
            Self::ExpMinusOne => raw.exp_m1(),
            Self::Square => raw * raw,
            Self::Log => raw.ln(),
            Self::LogOdds => (raw / (1.0 - raw)).ln(),
            Self::Affine([factor, shift]) => factor * raw + shift,
            Self::Clamped([least, greatest]) => raw.max(least).min(greatest),
            Self::Isotonic(ref points) => interpolate(points, raw),
            _ => f64::NAN,
        }
    }

    /// The responses for a table of raw outputs, rows by outputs.
    pub fn responses(&self, mut raw: Array2<f64>) -> Array2<f64> {
        let mut outputs = Vec::new();
        for mut row in raw.rows_mut() {
            outputs.clear();
            outputs.extend(row.iter());
            self.apply(&mut outputs);
            row.assign(&ndarray::aview1(&outputs));
        }
        match self.n_responses(raw.ncols()) {
            fewer if fewer < raw.ncols() => raw.slice(s![.., ..fewer]).to_owned(),
            _ => raw,
        }
    }
}

/// Calls `apply` with each part's link and its run of `outputs`, and moves the responses together.
/// An output takes up `stride` places. `apply` gives the number of responses, and so does this.
#[inline(always)]
pub(crate) fn apply_parts<T: Copy>(
    parts: &[(usize, Link)],
    outputs: &mut [T],
    stride: usize,
    mut apply: impl FnMut(&Link, &mut [T]) -> usize,
) -> usize {
    let mut start = 0;
    let mut n_responses = 0;
    for (n_outputs, link) in parts {
        let n_own = apply(link, &mut outputs[start..][..n_outputs * stride]);
        if start != n_responses * stride {
            outputs.copy_within(start..start + n_own * stride, n_responses * stride);
        }
        start += n_outputs * stride;
        n_responses += n_own;
    }
    n_responses
}

/// Leaves the weighted mean of the equal runs of `numbers` in the first, and gives its length.
#[inline(always)]
pub(crate) fn take_mean(weights: &[f64], numbers: &mut [f64]) -> usize {
    let (mean, others) = numbers.split_at_mut(numbers.len() / weights.len());
    mean.iter_mut().for_each(|mean| *mean *= weights[0]);
    for (run, weight) in others.chunks_exact(mean.len()).zip(&weights[1..]) {
        mean.iter_mut().zip(run).for_each(|(mean, number)| *mean += weight * number);
    }
    mean.len()
}

fn normalize(outputs: &mut [f64]) {
    match outputs.iter().sum() {
        0.0 => outputs.fill(1.0 / outputs.len() as f64),
        total => outputs.iter_mut().for_each(|x| *x /= total),
    }
}

fn interpolate(points: &[[f64; 2]], raw: f64) -> f64 {
    let n_below = points.partition_point(|&[x, _]| x <= raw);
    let [x, y] = points[n_below.saturating_sub(1)];
    match points.get(n_below) {
        Some(&[next_x, next_y]) if n_below > 0 => y + (next_y - y) * ((raw - x) / (next_x - x)),
        _ => y,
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
