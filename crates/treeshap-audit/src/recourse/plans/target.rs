//! What the raw outputs must reach for the decision to flip.
//!
//! Each *goal* is a raw output or its negative, whichever helps. Most models have one. A softmax or
//! the folds of a calibration have several, and an output that can help either way is two.

use std::cell::RefCell;

use super::super::Trial;

#[derive(Debug, Clone, Copy)]
pub(super) struct Goal {
    pub output: usize,
    /// 1 if a higher output helps, else -1.
    pub sign: f64,
}

pub(super) struct Target<'a> {
    trial: &'a Trial<'a>,
    pub goals: Vec<Goal>,
    /// What is added to each bound, so that rounding never rules out a plan.
    pub margin: f64,
    /// Less than any goal can be.
    pub floor: f64,
    /// With one goal, the value that it must exceed.
    threshold: Option<f64>,
    ranges: RefCell<Vec<[f64; 2]>>,
}

impl<'a> Target<'a> {
    pub fn new(trial: &'a Trial<'a>) -> Self {
        let model = &trial.model;
        let trends = model.task().link.trends(model.n_outputs(), trial.decision.output());
        let toward_flip = if trial.is_high { -1.0 } else { 1.0 };
        let mut goals = Vec::new();
        for (output, trend) in trends.into_iter().enumerate() {
            if trend.rises {
                goals.push(Goal { output, sign: toward_flip });
            }
            if trend.falls {
                goals.push(Goal { output, sign: -toward_flip });
            }
        }
        let mut target = Self {
            trial,
            goals,
            margin: 10.0 * trial.sum_error,
            floor: -(2.0 * trial.raw_bound).max(f64::MIN_POSITIVE),
            threshold: None,
            ranges: RefCell::default(),
        };
        if target.goals.len() == 1 {
            let needed = target.needed(0, &[-target.floor]);
            target.threshold = Some(needed);
        }
        target
    }

    /// The response nearest to a flip that goals of at most these values allow.
    fn best_response(&self, values: &[f64]) -> f64 {
        let model = &self.trial.model;
        let mut ranges = self.ranges.borrow_mut();
        ranges.clear();
        ranges.extend(model.offsets().iter().map(|&offset| [offset; 2]));
        let mut last_output = None;
        for (goal, value) in self.goals.iter().zip(values) {
            let raw = goal.sign * (value + self.margin);
            let range = &mut ranges[goal.output];
            // An output's second goal gives its other end.
            let other = if last_output == Some(goal.output) { range[0] } else { raw };
            *range = [raw.min(other), raw.max(other)];
            last_output = Some(goal.output);
        }
        model.task().link.apply_to_ranges(&mut ranges);
        let [least, greatest] = ranges[self.trial.decision.output()];
        if self.trial.is_high { least } else { greatest }
    }

    /// Whether goals of at most these values may flip the decision.
    #[inline]
    pub fn allows(&self, values: &[f64]) -> bool {
        match self.threshold {
            Some(threshold) => values[0] > threshold,
            None => self.trial.flips(self.best_response(values)),
        }
    }

    /// A value that one goal must exceed, if all are at most `bounds`.
    pub fn needed(&self, goal: usize, bounds: &[f64]) -> f64 {
        if let Some(threshold) = self.threshold {
            return threshold;
        }
        let mut values = bounds.to_vec();
        let n_halvings = if bounds.len() == 1 { 60 } else { 24 };
        last_failure(self.floor, bounds[goal], n_halvings, |value| {
            values[goal] = value;
            self.allows(&values)
        })
    }

    /// About how much all goals must rise from these values.
    pub fn shortfall(&self, values: &[f64]) -> f64 {
        let raised = |rise: f64| values.iter().map(|value| value + rise).collect::<Vec<_>>();
        last_failure(0.0, -self.floor, 24, |rise| self.allows(&raised(rise)))
    }

    /// Grows as these values come nearer to a flip, and is zero at one.
    #[inline]
    pub fn progress(&self, values: &[f64]) -> f64 {
        if let Some(threshold) = self.threshold {
            return values[0] - threshold;
        }
        let past = self.best_response(values) - self.trial.decision.cutoff();
        let past = if self.trial.is_high { -past } else { past };
        // The sum shows the way across the level parts of a calibration.
        let sum: f64 = values.iter().sum();
        past + 1e-6 * sum / -self.floor
    }
}

/// The greatest number found by halving at which `holds` is false, or else `low`.
fn last_failure(
    mut low: f64,
    mut high: f64,
    n_halvings: usize,
    mut holds: impl FnMut(f64) -> bool,
) -> f64 {
    for _ in 0..n_halvings {
        let middle = f64::midpoint(low, high);
        if holds(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    low
}
