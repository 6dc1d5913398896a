//! From the mean prediction of one table to that of another, feature by feature.

use crate::draw::Label;
use crate::steps::{Step, Steps};
use crate::waterfall::digits_for;
use crate::{Plot, Result, check_lines, rank};

/// One feature's part of the change in the mean prediction.
#[derive(Debug, Clone, PartialEq)]
pub struct DriftPart {
    /// The feature.
    pub name: String,
    /// Its part.
    pub value: f64,
    /// How its inputs moved, such as `mean 10.4 to 10.9`. It may be empty.
    pub movement: String,
}

/// A change in the mean prediction, split among the features.
#[derive(Debug, Clone, PartialEq)]
pub struct DriftSteps {
    /// The parts, in any order.
    pub parts: Vec<DriftPart>,
    /// The mean before. The mean after is this plus the parts.
    pub before: f64,
    /// What is measured, such as `mean prediction (log-odds)`.
    pub quantity: String,
    /// A line under the plot that says how the numbers were made.
    pub caption: String,
}

impl DriftSteps {
    /// The `count` largest parts, and the sum of the others, stacked up from the mean before.
    pub fn plot(&self, count: usize) -> Result<Plot> {
        let ranking = rank(self.parts.iter().map(|part| part.value), count);
        check_lines(ranking.shown.len())?;
        let values = ranking.line_values(|part| self.parts[part].value);
        let digits = digits_for(&values, self.before);
        let after = self.before + values.iter().sum::<f64>();

        let step = |(nth, &value): (usize, &f64)| {
            let number = digits.signed(value);
            match ranking.shown.get(nth).map(|&part| &self.parts[part]) {
                Some(part) => {
                    Step { label: Label::plain(&part.name), value, number, aside: &part.movement }
                }
                None => {
                    Step { label: Label::others(ranking.others.len()), value, number, aside: "" }
                }
            }
        };
        let steps = Steps {
            steps: values.iter().enumerate().map(step).collect(),
            start: self.before,
            start_text: format!("before {}", digits.plain(self.before)),
            end_text: format!("after {}", digits.plain(after)),
            quantity: &self.quantity,
        };
        Ok(steps.plot("drift plot", &self.caption))
    }
}
