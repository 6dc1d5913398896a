//! What a report counts over all its rows, beside the overviews of their values.

use treeshap_audit::Ranker;
use treeshap_core::ndarray::ArrayView1;

use crate::{Adverse, Cases, Decided, Explainer, Explanation, Outputs, Result};

/// The model's own answers.
#[derive(Default)]
pub(super) struct Responses {
    /// Those of the model, which differ from the legend's where a loss is explained.
    pub outputs: Option<Outputs>,
    /// The outputs that are shown.
    pub shown: std::ops::Range<usize>,
    /// Every row's, if one output is shown.
    pub each: Vec<f64>,
    /// For each of the model's outputs.
    pub sums: Vec<f64>,
    /// For each of the model's outputs, the rows in which it is the largest.
    pub n_largest: Vec<usize>,
}

impl Responses {
    pub fn add(&mut self, explainer: &Explainer, cases: &Cases) -> Result<()> {
        let predictions = explainer.predict(cases)?;
        let responses = predictions.responses;
        self.shown = predictions.scope.shown;
        self.outputs = Some(predictions.scope.outputs);
        self.sums.resize(responses.ncols(), 0.0);
        self.n_largest.resize(responses.ncols(), 0);
        if self.shown.len() == 1 {
            self.each.extend(responses.column(self.shown.start));
        }
        for row in responses.outer_iter() {
            self.n_largest[largest(row)] += 1;
            for (sum, response) in self.sums.iter_mut().zip(row) {
                *sum += response;
            }
        }
        Ok(())
    }
}

/// The position of the largest number, or of the first of several such.
pub(super) fn largest(numbers: ArrayView1<'_, f64>) -> usize {
    (0..numbers.len()).fold(0, |best, at| if numbers[at] > numbers[best] { at } else { best })
}

/// How many rows fall on either side of the cutoff.
#[derive(Default)]
pub(super) struct Sides {
    pub cutoff: f64,
    pub n_low: usize,
    pub n_high: usize,
}

impl Sides {
    pub fn add(&mut self, decided: &Decided) {
        self.cutoff = decided.cutoff();
        for row in 0..decided.responses.len() {
            match decided.side(row) {
                Adverse::Low => self.n_low += 1,
                Adverse::High => self.n_high += 1,
            }
        }
    }
}

/// How often each player is a reason.
#[derive(Default)]
pub(super) struct Citations {
    /// The rows that get reasons.
    pub n_rows: usize,
    /// Of those, the ones that have no reason to give.
    pub n_without: usize,
    /// Of those, the ones with a reason that may never be cited.
    pub n_withholding: usize,
    pub as_first: Vec<usize>,
    pub as_any: Vec<usize>,
}

impl Citations {
    pub fn add(&mut self, ranker: &Ranker<'_>, explanation: &Explanation, rows: &[usize]) {
        let n_players = explanation.scope.legend.players.len();
        self.as_first.resize(n_players, 0);
        self.as_any.resize(n_players, 0);
        let mut reasons = Vec::new();
        for &row in rows {
            self.n_rows += 1;
            ranker.rank(&explanation.numbers, row, &mut reasons);
            match reasons.first() {
                Some(first) => self.as_first[first.player.0] += 1,
                None => self.n_without += 1,
            }
            for reason in &reasons {
                self.as_any[reason.player.0] += 1;
            }
            if !ranker.withheld(&explanation.numbers, row).is_empty() {
                self.n_withholding += 1;
            }
        }
    }
}

/// How nearly the base values and the values add up to the predictions.
#[derive(Default)]
pub(super) struct Sums {
    pub largest_gap: f64,
    /// That of any of those numbers.
    largest_size: f64,
}

impl Sums {
    pub fn add(&mut self, explanation: &Explanation) {
        let numbers = &explanation.numbers;
        self.largest_gap = self.largest_gap.max(numbers.additivity_error());
        for number in numbers.values.iter().chain(&numbers.base_values).chain(&numbers.predictions)
        {
            self.largest_size = self.largest_size.max(number.abs());
        }
    }

    /// Whether no gap would show in any number that is printed.
    pub fn agree(&self) -> bool {
        self.largest_gap <= 1e-6 * self.largest_size
    }
}
