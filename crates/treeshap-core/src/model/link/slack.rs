//! How far rounding can move a link's responses.

use super::{Link, apply_parts, take_mean};

/// An output, and how far it may be off.
type Rough = [f64; 2];

impl Link {
    /// How far each of one row's responses can move if each raw output is off by up to `error`.
    pub fn slack(&self, raw: &[f64], error: f64) -> Vec<f64> {
        self.slack_with_rounding(raw, error, 0.0)
    }

    /// The same, if what one link of a chain hands to the next is also off by `epsilon` of its size.
    pub fn slack_with_rounding(&self, raw: &[f64], error: f64, epsilon: f64) -> Vec<f64> {
        let mut outputs: Vec<Rough> = raw.iter().map(|&raw| [raw, error]).collect();
        let n_responses = self.carry(&mut outputs, epsilon);
        outputs[..n_responses].iter().map(|&[_, error]| error).collect()
    }

    /// The greatest slope of its calibrators, if that is above 1.
    pub(crate) fn steepness(&self) -> f64 {
        let slope = |pair: &[[f64; 2]]| (pair[1][1] - pair[0][1]) / (pair[1][0] - pair[0][0]);
        match self {
            Self::Isotonic(points) => points.windows(2).map(slope).fold(1.0, f64::max),
            Self::Chain(links) => links.iter().map(Self::steepness).product(),
            Self::Parts(parts) => {
                parts.iter().map(|(_, link)| link.steepness()).fold(1.0, f64::max)
            }
            _ => 1.0,
        }
    }

    fn carry(&self, outputs: &mut [Rough], epsilon: f64) -> usize {
        match self {
            Self::Chain(links) => links.iter().fold(outputs.len(), |n, link| {
                outputs.iter_mut().for_each(|[value, error]| *error += epsilon * value.abs());
                link.carry(&mut outputs[..n], epsilon)
            }),
            Self::Parts(parts) => {
                apply_parts(parts, outputs, 1, |link, run| link.carry(run, epsilon))
            }
            Self::Mean(weights) => take_mean(weights, outputs.as_flattened_mut()) / 2,
            _ => {
                let responses = self.shifted(outputs, 0.0);
                let errors = self.errors(outputs, &responses);
                for (at, output) in outputs.iter_mut().enumerate() {
                    *output = [responses[at], errors[at]];
                }
                outputs.len()
            }
        }
    }

    /// The responses when every output is moved by this share of its error.
    fn shifted(&self, outputs: &[Rough], share: f64) -> Vec<f64> {
        let mut moved: Vec<f64> = outputs.iter().map(|[raw, error]| raw + share * error).collect();
        self.apply(&mut moved);
        moved
    }

    fn errors(&self, outputs: &[Rough], responses: &[f64]) -> Vec<f64> {
        let errors = || outputs.iter().map(|&[_, error]| error);
        match self {
            // A common shift changes no softmax; the worst case moves one output against the others.
            Self::Softmax(factor) => {
                let growth = (2.0 * factor * errors().fold(0.0, f64::max)).exp_m1();
                responses.iter().map(|share| share * growth).collect()
            }
            Self::Normalized => {
                let total: f64 = outputs.iter().map(|[value, _]| value).sum();
                let error: f64 = errors().sum();
                let slack = if error > 0.0 { (2.0 * error / total).min(1.0) } else { 0.0 };
                vec![slack; outputs.len()]
            }
            _ => {
                let ends = self.shifted(outputs, 1.0).into_iter().zip(self.shifted(outputs, -1.0));
                // A logarithm whose argument may be out of its range says nothing.
                ends.map(|(high, low)| (high - low).abs().min(f64::MAX)).collect()
            }
        }
    }
}
