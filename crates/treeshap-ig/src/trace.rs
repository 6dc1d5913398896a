//! The path from a baseline to a row, jump by jump.

use std::collections::BTreeMap;

/// Where a moving feature changes sides at a split.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Crossing {
    /// From 0 at the baseline to 1 at the row.
    pub time: f64,
    /// The split's test is `value <= threshold`. If the feature crosses several at one time, this
    /// is one of them.
    pub threshold: f64,
}

/// What one feature does to the prediction at one time.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// The feature.
    pub feature: usize,
    /// None for a feature that switches, which has one event for the whole path.
    pub crossing: Option<Crossing>,
    /// The change in each output, averaged over the switches.
    pub jump: Vec<f64>,
}

/// The jumps that lead from a baseline's prediction to a row's.
#[derive(Debug, Clone, PartialEq)]
pub struct Trace {
    /// The baseline's prediction, for each output.
    pub base: Vec<f64>,
    /// The row's.
    pub prediction: Vec<f64>,
    /// The switching features, then the crossings in order of time, each by feature. Those that
    /// change nothing are left out.
    pub events: Vec<Event>,
}

impl Trace {
    /// The events that move one output, each with the prediction after it.
    pub fn steps(&self, output: usize) -> impl Iterator<Item = (&Event, f64)> {
        let moving = self.events.iter().filter(move |event| event.jump[output] != 0.0);
        moving.scan(self.base[output], move |total, event| {
            *total += event.jump[output];
            Some((event, *total))
        })
    }
}

/// Merges credits into events.
pub(crate) struct Recorder {
    features: Vec<usize>,
    n_outputs: usize,
    /// The bits of a time that is not negative sort as the time does.
    events: BTreeMap<(Option<u64>, usize), Event>,
}

impl Recorder {
    /// `features` gives the feature of each column.
    pub fn new(features: Vec<usize>, n_outputs: usize) -> Self {
        Self { features, n_outputs, events: BTreeMap::new() }
    }

    pub fn record(
        &mut self,
        column: usize,
        crossing: Option<Crossing>,
        output: usize,
        amount: f64,
    ) {
        let event =
            || Event { feature: self.features[column], crossing, jump: vec![0.0; self.n_outputs] };
        let key = (crossing.map(|crossing| crossing.time.to_bits()), column);
        self.events.entry(key).or_insert_with(event).jump[output] += amount;
    }

    /// The events so far, which it then forgets.
    pub fn take(&mut self) -> Vec<Event> {
        let events = std::mem::take(&mut self.events).into_values();
        events.filter(|event| event.jump.iter().any(|&jump| jump != 0.0)).collect()
    }
}
