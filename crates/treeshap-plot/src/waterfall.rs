//! One row, from its base value to its prediction.

use treeshap_core::Unit;

use crate::draw::Label;
use crate::steps::{Step, Steps};
use crate::{Digits, Error, Plot, Ranking, Result, Subject, check_lines, factor, in_unit, rank};

impl Subject<'_> {
    /// One row's `count` largest values, and the sum of the others, stacked up from the base value.
    pub fn waterfall(&self, row: usize, count: usize) -> Result<Plot> {
        self.check_row(row)?;
        if !self.is_additive {
            return Err(Error::NotAdditive);
        }
        let ranking = rank(self.values.row(row).iter().copied(), count);
        check_lines(ranking.shown.len())?;
        let mut labels = self.line_labels(row, &ranking);
        let mut values = self.line_values(row, &ranking);
        let mut base = self.base_values[row];
        if let Some(offsets) = self.offsets {
            labels.push(Label::plain("offset"));
            values.push(offsets[row]);
            base -= offsets[row];
        }

        let digits = digits_for(&values, base);
        let base_text = if self.as_factors {
            in_unit(Unit::Target, base.exp())
        } else if self.offsets.is_some() {
            digits.plain(base)
        } else {
            self.total_text(row, 0, digits)
        };
        let prediction_text = if self.as_factors {
            in_unit(Unit::Target, (base + values.iter().sum::<f64>()).exp())
        } else {
            self.total_text(row, 1, digits)
        };
        let step = |(label, value)| Step {
            label,
            value,
            number: if self.as_factors { factor(value) } else { digits.signed(value) },
            aside: "",
        };
        let steps = Steps {
            steps: labels.into_iter().zip(values).map(step).collect(),
            start: base,
            start_text: format!("base value {base_text}"),
            end_text: format!("prediction {prediction_text}"),
            quantity: self.unit.name(),
        };
        Ok(steps.plot("waterfall plot", &self.caption))
    }

    /// A label for each player that is shown, and then one for the others together.
    pub(crate) fn line_labels(&self, row: usize, ranking: &Ranking) -> Vec<Label> {
        let label = |&player: &usize| Label {
            name: self.names[player].clone(),
            detail: self.input_text(row, player),
        };
        let mut labels: Vec<Label> = ranking.shown.iter().map(label).collect();
        if !ranking.others.is_empty() {
            labels.push(Label::others(ranking.others.len()));
        }
        labels
    }

    /// The values of the same lines.
    pub(crate) fn line_values(&self, row: usize, ranking: &Ranking) -> Vec<f64> {
        ranking.line_values(|player| self.values[[row, player]])
    }
}

/// The digits that suit the values, or the base value if they are all zero.
pub(crate) fn digits_for(values: &[f64], base: f64) -> Digits {
    if values.iter().all(|&value| value == 0.0) {
        Digits::suiting([base])
    } else {
        Digits::suiting(values.iter().copied())
    }
}
