//! What a goal gives up for each unit of cost and for each change. See [`bound`](super::bound).
//!
//! A rate should rise while the axes, each choosing alone, overspend, and fall while they do not.
//! Its steps grow while they go one way, and shrink when they turn.

use super::problem::OpenCell;
use super::rules::Rules;

/// Steps are logarithms of factors. Large ones undo what the prices have learnt.
const FIRST_STEP: f64 = 0.05;
const SMALLEST_STEP: f64 = 0.01;
const LARGEST_STEP: f64 = 0.15;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Rate {
    pub value: f64,
    /// The last one taken.
    step: f64,
}

impl Rate {
    /// Keeps it within reach of a value that is about right.
    fn stay_near(&mut self, usual: f64) {
        self.value = match self.value {
            0.0 => usual,
            value => value.clamp(usual / 100.0, usual * 100.0),
        };
    }

    fn adjust(&mut self, is_overspent: bool) {
        let size = match self.step {
            0.0 => FIRST_STEP,
            step if (step > 0.0) == is_overspent => step.abs() * 1.2,
            step => step.abs() / 2.0,
        };
        let size = size.clamp(SMALLEST_STEP, LARGEST_STEP);
        self.step = if is_overspent { size } else { -size };
        self.value *= self.step.exp();
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Rates {
    pub cost: Rate,
    pub change: Rate,
}

impl Rates {
    /// `shortfall` is about how far the goal must rise. A rule that limits nothing has a rate of 0.
    pub fn stay_near(&mut self, shortfall: f64, rules: &Rules, n_axes: usize) {
        self.cost.stay_near(shortfall / rules.budget);
        if rules.most_changes < n_axes {
            self.change.stay_near(0.4 * shortfall / rules.most_changes as f64);
        }
    }

    /// Takes one step, given the cell that each axis would choose.
    pub fn adjust(&mut self, choices: impl Iterator<Item = OpenCell>, rules: &Rules) {
        let mut cost = 0.0;
        let mut n_changes = 0;
        for choice in choices {
            cost += choice.cost;
            n_changes += usize::from(choice.cost > 0.0);
        }
        self.cost.adjust(cost > rules.budget);
        self.change.adjust(n_changes > rules.most_changes);
    }
}
