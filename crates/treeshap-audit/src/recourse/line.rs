//! One row's decision along one axis, while all else stays as it is.

use treeshap_core::ndarray::{Array2, aview1};

use super::action::Lever;
use super::axis::Axis;
use super::{Flip, Trial, numbers};
use crate::Result;
use crate::fold::{Steps, Subject};

pub(super) struct Line<'a> {
    trial: &'a Trial<'a>,
    row: &'a Subject<'a>,
    axis: Axis<'a>,
    /// The allowed values, in increasing order for a number.
    stops: Vec<Stop>,
}

struct Stop {
    value: f64,
    range: [f64; 2],
    /// To within rounding, and on the right side of the cutoff.
    response: f64,
}

impl<'a> Line<'a> {
    pub fn new(trial: &'a Trial<'a>, row: &'a Subject<'a>, lever: &'a Lever) -> Result<Self> {
        trial.monitor.check()?;
        let (mut axes, remainder) = Axis::for_each(&trial.model, row, std::slice::from_ref(lever));
        let mut line = Self { trial, row, axis: axes.remove(0), stops: Vec::new() };
        let raw_outputs = Steps::of_row(&trial.model, row, &[&line.axis.ruler], &remainder);
        let responses = line.responses(&raw_outputs)?;
        for (number, (cell, response)) in line.axis.cells.iter().zip(responses).enumerate() {
            if number != line.axis.own {
                line.stops.push(Stop { value: cell.value, range: cell.range, response });
            }
        }
        if lever.categories.is_none() {
            line.stops.sort_by(|a, b| a.value.total_cmp(&b.value));
        }
        Ok(line)
    }

    /// The nearest value that flips the decision. Among equals, it moves the response least.
    pub fn nearest_flip(&self) -> Result<Option<Flip>> {
        let distance = |stop: &Stop| self.axis.distance(self.shown(stop.value)).unwrap_or(0.0);
        let excess = |stop: &Stop| (stop.response - self.trial.decision.cutoff()).abs();
        let flipping = self.stops.iter().filter(|stop| self.trial.flips(stop.response));
        // Only the nearest on either side can win, and spelling a number is slow.
        let rough = |stop: &Stop| self.axis.distance(stop.value).unwrap_or(0.0);
        let least = flipping.clone().map(rough).fold(f64::INFINITY, f64::min);
        let margin = numbers::SPELLING_ERROR * (least + self.axis.from().abs().min(f64::MAX));
        let nearest = flipping.filter(|stop| rough(stop) <= least + margin).min_by(|a, b| {
            distance(a).total_cmp(&distance(b)).then(excess(a).total_cmp(&excess(b)))
        });
        nearest.map(|stop| self.flip_to(self.shown(stop.value))).transpose()
    }

    /// The flip to an allowed value, with how far the value can go from there and stay flipped.
    pub fn flip_to(&self, to: f64) -> Result<Flip> {
        let flips = |stop: &&Stop| self.trial.flips(stop.response);
        let mut flip = Flip {
            input: self.axis.input(),
            from: self.axis.from(),
            to,
            response: self.predict(&[to])?[0],
            range: None,
            categories: Vec::new(),
        };
        if self.axis.lever.categories.is_some() {
            flip.categories = self.stops.iter().filter(flips).map(|stop| stop.value).collect();
            return Ok(flip);
        }
        let at = self.stops.partition_point(|stop| self.shown(stop.range[1]) < to);
        let lowest = self.stops.iter().take(at + 1).rev().take_while(flips).last();
        let highest = self.stops[at..].iter().take_while(flips).last();
        let low = lowest.map_or(to, |stop| self.shown(stop.range[0]));
        let high = highest.map_or(to, |stop| self.shown(stop.range[1]));
        flip.range = Some([low, high]);
        Ok(flip)
    }

    fn shown(&self, value: f64) -> f64 {
        self.axis.shown(&self.trial.model, value)
    }

    /// Each cell's response. The model itself is asked where rounding could cross the cutoff.
    fn responses(&self, raw_outputs: &[f64]) -> Result<Vec<f64>> {
        let Trial { model, decision, sum_error, .. } = self.trial;
        let link = &model.task().link;
        let mut responses = Vec::new();
        let mut doubtful = Vec::new();
        let mut ranges = Vec::new();
        for (cell, raw) in raw_outputs.chunks(model.n_outputs()).enumerate() {
            ranges.clear();
            ranges.extend(raw.iter().map(|raw| [raw - sum_error, raw + sum_error]));
            link.apply_to_ranges(&mut ranges);
            let [low, high] = ranges[decision.output()];
            responses.push(f64::midpoint(low, high));
            if (low.next_down()..=high.next_up()).contains(&decision.boundary()) {
                doubtful.push(cell);
            }
        }
        let values: Vec<f64> = doubtful.iter().map(|&cell| self.axis.cells[cell].value).collect();
        for (cell, response) in doubtful.into_iter().zip(self.predict(&values)?) {
            responses[cell] = response;
        }
        Ok(responses)
    }

    /// The model's own response for each value.
    fn predict(&self, values: &[f64]) -> Result<Vec<f64>> {
        const AT_ONCE: usize = 256;
        let mut responses = Vec::with_capacity(values.len());
        for values in values.chunks(AT_ONCE) {
            let mut rows = Array2::zeros((values.len(), self.row.values.len()));
            rows.assign(&aview1(self.row.values));
            rows.column_mut(self.axis.input().0).assign(&aview1(values));
            responses.extend(self.trial.predict(rows.view())?);
        }
        Ok(responses)
    }
}
