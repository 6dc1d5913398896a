//! The slopes of a link between two rows, for shap's rescaling.
//!
//! A secant is a matrix that turns the change in the raw outputs into exactly the change in the
//! responses. Each link of a chain has its own, and they multiply.
//!
//! A softmax moves with every margin, so one ratio for each class will not do. With `L[c]` the
//! logarithmic mean of class `c`'s two probabilities, its log-probability changes by exactly its own
//! margin's change minus the `L`-weighted mean of all, and its probability by `L[c]` times that. For
//! two classes this is the plain ratio.

use super::{Link, apply_parts, log_sum_exp, take_mean};

/// Outputs closer than this share of their size are moved apart, or their ratio would be noise.
const LEAST_CHANGE: f64 = 1e-6;

/// Where an output's line has its value in either row. Its slopes follow.
const FROM: usize = 0;
const TO: usize = 1;
const SLOPES: usize = 2;

/// Some outputs in two rows, and their slopes against the raw outputs.
#[derive(Debug, Default)]
pub(crate) struct Secant {
    /// A line for each output: `[from, to, slope against each raw output]`.
    lines: Vec<f64>,
    stride: usize,
}

impl Secant {
    /// Starts again, from the raw outputs of two rows.
    pub fn start(&mut self, ends: impl ExactSizeIterator<Item = [f64; 2]>) {
        self.stride = SLOPES + ends.len();
        self.lines.clear();
        self.lines.resize(self.stride * ends.len(), 0.0);
        for (raw, (line, ends)) in self.lines.chunks_exact_mut(self.stride).zip(ends).enumerate() {
            line[..SLOPES].copy_from_slice(&ends);
            line[SLOPES + raw] = 1.0;
        }
    }

    /// An output's slope against each raw output.
    pub fn slopes(&self, output: usize) -> &[f64] {
        &self.lines[output * self.stride..][SLOPES..self.stride]
    }

    /// Goes on through a link, which must [have slopes](Link::has_slopes).
    pub fn pass(&mut self, link: &Link) {
        let n_responses = pass(link, &mut self.lines, self.stride);
        self.lines.truncate(n_responses * self.stride);
    }

    /// Goes on to the logarithms of a softmax.
    pub fn pass_log_softmax(&mut self, factor: f64) {
        log_softmax(factor, &mut self.lines, self.stride);
    }

    /// Goes on with one output alone.
    pub fn keep(&mut self, output: usize) {
        self.lines.drain(..output * self.stride);
        self.lines.truncate(self.stride);
    }

    /// Goes on through a function of each output.
    pub fn pass_function(&mut self, function: impl Fn(f64) -> f64) {
        self.lines.chunks_exact_mut(self.stride).for_each(|line| pass_one(line, &function));
    }
}

impl Link {
    /// Whether its change can be put down to the raw outputs' changes.
    pub(crate) fn has_slopes(&self) -> bool {
        !self.has(&|link| matches!(link, Self::Step | Self::Sorted | Self::Increasing))
    }

    /// Whether each raw output moves one response alone.
    pub(crate) fn is_separable(&self) -> bool {
        !self.has(&|link| matches!(link, Self::Softmax(_) | Self::Normalized))
    }
}

fn pass(link: &Link, lines: &mut [f64], stride: usize) -> usize {
    let n_outputs = lines.len() / stride;
    match link {
        Link::Identity => {}
        Link::Chain(links) => {
            let next = |n: usize, link| pass(link, &mut lines[..n * stride], stride);
            return links.iter().fold(n_outputs, next);
        }
        Link::Parts(parts) => {
            return apply_parts(parts, lines, stride, |link, run| pass(link, run, stride));
        }
        Link::Mean(weights) => return take_mean(weights, lines) / stride,
        &Link::Affine([factor, shift]) => {
            for line in lines.chunks_exact_mut(stride) {
                line.iter_mut().for_each(|number| *number *= factor);
                line[..SLOPES].iter_mut().for_each(|end| *end += shift);
            }
        }
        &Link::Softmax(factor) => {
            log_softmax(factor, lines, stride);
            for line in lines.chunks_exact_mut(stride) {
                let slope = logarithmic_mean(line[FROM], line[TO]);
                advance(line, [line[FROM].exp(), line[TO].exp()], slope);
            }
        }
        Link::Normalized => normalize(lines, stride),
        Link::MeanAndVariance => pass_one(&mut lines[stride..], |raw| (2.0 * raw).exp()),
        _ => {
            for line in lines.chunks_exact_mut(stride) {
                pass_one(line, |raw| link.of_one(raw));
            }
        }
    }
    n_outputs
}

fn advance(line: &mut [f64], ends: [f64; 2], slope: f64) {
    line[..SLOPES].copy_from_slice(&ends);
    line[SLOPES..].iter_mut().for_each(|earlier| *earlier *= slope);
}

fn pass_one(line: &mut [f64], function: impl Fn(f64) -> f64) {
    let ends = [function(line[FROM]), function(line[TO])];
    let run = line[TO] - line[FROM];
    let rise = ends[TO] - ends[FROM];
    let mut slope = if run == 0.0 { 0.0 } else { rise / run };
    let step = LEAST_CHANGE * line[FROM].abs().max(1.0);
    if run.abs() < step {
        let middle = f64::midpoint(line[FROM], line[TO]);
        let nearby = (function(middle + step) - function(middle - step)) / (2.0 * step);
        // It will not do where the function bends within that step, as a steep calibrator does.
        if (nearby * run - rise).abs() <= 1e-12 * ends[TO].abs().max(1.0) {
            slope = nearby;
        }
    }
    advance(line, ends, slope);
}

/// The logarithmic mean of two numbers that are given by their logarithms.
fn logarithmic_mean(a: f64, b: f64) -> f64 {
    let gap = (a - b).abs();
    a.max(b).exp() * if gap > 0.0 { -(-gap).exp_m1() / gap } else { 1.0 }
}

fn log_softmax(factor: f64, lines: &mut [f64], stride: usize) {
    for end in [FROM, TO] {
        let margins: Vec<f64> = lines[end..].iter().step_by(stride).copied().collect();
        let total = log_sum_exp(factor, &margins);
        lines[end..]
            .iter_mut()
            .step_by(stride)
            .for_each(|margin| *margin = factor * *margin - total);
    }
    let weight = |line: &[f64]| logarithmic_mean(line[FROM], line[TO]);
    let weights: Vec<f64> = lines.chunks_exact(stride).map(weight).collect();
    let total: f64 = weights.iter().sum();
    for place in SLOPES..stride {
        let slopes = lines[place..].iter().step_by(stride);
        let common =
            slopes.zip(&weights).map(|(slope, weight)| slope * weight).sum::<f64>() / total;
        for slope in lines[place..].iter_mut().step_by(stride) {
            *slope = factor * (*slope - common);
        }
    }
}

/// A share `p = a / S` changes by `(Δa - mean(p) ΔS) / mean(S)`, with means over the two rows.
fn normalize(lines: &mut [f64], stride: usize) {
    let n_outputs = (lines.len() / stride) as f64;
    let mut totals = vec![0.0; stride];
    for line in lines.chunks_exact(stride) {
        totals.iter_mut().zip(line).for_each(|(total, number)| *total += number);
    }
    let mean_total = f64::midpoint(totals[FROM], totals[TO]);
    for line in lines.chunks_exact_mut(stride) {
        for end in [FROM, TO] {
            line[end] = if totals[end] == 0.0 { 1.0 / n_outputs } else { line[end] / totals[end] };
        }
        let mean_share = f64::midpoint(line[FROM], line[TO]);
        for (slope, total) in line.iter_mut().zip(&totals).skip(SLOPES) {
            let change = *slope - mean_share * total;
            *slope = if mean_total == 0.0 { 0.0 } else { change / mean_total };
        }
    }
}
