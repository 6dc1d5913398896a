//! The search for one row and one action.

use treeshap_core::ndarray::{Array2, aview1};
use treeshap_core::{Ensemble, Monitor, PreparedRow};

use super::{Action, Flip, Recourse, curve, numbers};
use crate::Result;

const PREDICTED_AT_ONCE: usize = 256;

pub(super) struct Search<'a> {
    pub recourse: &'a Recourse,
    /// The members, with the row's offset.
    pub model: &'a Ensemble,
    pub row: &'a [f64],
    /// The decision as the row is.
    pub is_high: bool,
    pub action: &'a Action,
    pub monitor: &'a Monitor,
}

impl Search<'_> {
    fn flips(&self, response: f64) -> bool {
        self.recourse.decision.is_high(response) != self.is_high
    }

    fn past_cutoff(&self, response: f64) -> f64 {
        (response - self.recourse.decision.cutoff).abs()
    }

    pub fn among_categories(&self, values: &[f64]) -> Result<Option<Flip>> {
        let responses = self.predict(values)?;
        let flipping: Vec<usize> =
            (0..values.len()).filter(|&at| self.flips(responses[at])).collect();
        let mildness = |at: usize| self.past_cutoff(responses[at]);
        let mildest = flipping.iter().min_by(|&&a, &&b| mildness(a).total_cmp(&mildness(b)));
        Ok(mildest.map(|&best| Flip {
            input: self.action.input,
            from: self.row[self.action.input.0],
            to: values[best],
            response: responses[best],
            range: None,
            categories: flipping.iter().map(|&at| values[at]).collect(),
        }))
    }

    pub fn among_numbers(&self) -> Result<Option<Flip>> {
        self.monitor.check()?;
        let model = self.model;
        let from = self.row[self.action.input.0];
        let prepared = model.prepare_row(self.row);
        let candidates = numbers::candidates(model, &prepared, from, self.action);
        let values: Vec<f64> = candidates.iter().map(|candidate| candidate.value).collect();
        let responses = self.responses_along(&prepared, &values)?;

        let flips = |&at: &usize| self.flips(responses[at]);
        let distance = |at: usize| if from.is_finite() { (values[at] - from).abs() } else { 0.0 };
        let mildness = |at: usize| self.past_cutoff(responses[at]);
        let nearer = |&a: &usize, &b: &usize| {
            distance(a).total_cmp(&distance(b)).then(mildness(a).total_cmp(&mildness(b)))
        };
        let Some(best) = (0..values.len()).filter(flips).min_by(nearer) else { return Ok(None) };
        let first = (0..best).rev().take_while(flips).last().unwrap_or(best);
        let last = (best..values.len()).take_while(flips).last().unwrap_or(best);
        Ok(Some(Flip {
            input: self.action.input,
            from,
            to: values[best],
            response: self.predict(&[values[best]])?[0],
            range: Some([candidates[first].range[0], candidates[last].range[1]]),
            categories: Vec::new(),
        }))
    }

    /// The responses for increasing values: to within rounding, and on the right side of the cutoff.
    fn responses_along(&self, prepared: &PreparedRow, values: &[f64]) -> Result<Vec<f64>> {
        let Recourse { decision, curve_error, .. } = self.recourse;
        let model = self.model;
        if curve::is_combined(model, self.action.input) {
            return self.predict(values);
        }
        let counts_as_missing = |value: f64| {
            model.columns_of(self.action.input).iter().any(|column| {
                let mut values = [value];
                column.prepare(&mut values);
                values[0].is_nan()
            })
        };
        let (mut to_predict, on_curve): (Vec<usize>, Vec<usize>) =
            (0..values.len()).partition(|&at| counts_as_missing(values[at]));
        let pick = |places: &[usize]| places.iter().map(|&at| values[at]).collect::<Vec<_>>();

        let mut responses = vec![f64::NAN; values.len()];
        let link = &model.task().link;
        let mut curve = curve::along(model, prepared, self.action.input, &pick(&on_curve));
        for (&at, mut outputs) in on_curve.iter().zip(curve.rows_mut()) {
            let outputs = outputs.as_slice_mut().expect("rows are contiguous");
            let slack = link.slack(outputs, *curve_error)[decision.output];
            link.apply(outputs);
            responses[at] = outputs[decision.output];
            if self.past_cutoff(responses[at]) <= slack {
                to_predict.push(at);
            }
        }
        for (&at, response) in to_predict.iter().zip(self.predict(&pick(&to_predict))?) {
            responses[at] = response;
        }
        Ok(responses)
    }

    /// The model's own response for each value.
    fn predict(&self, values: &[f64]) -> Result<Vec<f64>> {
        let output = self.recourse.decision.output;
        let mut responses = Vec::with_capacity(values.len());
        for values in values.chunks(PREDICTED_AT_ONCE) {
            self.monitor.check()?;
            let mut rows = Array2::zeros((values.len(), self.row.len()));
            rows.assign(&aview1(self.row));
            rows.column_mut(self.action.input.0).assign(&aview1(values));
            responses.extend(self.model.predict(rows.view())?.column(output));
        }
        Ok(responses)
    }
}
