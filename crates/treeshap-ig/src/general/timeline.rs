//! TreeIG of a function of the raw outputs, such as a probability or a loss.
//!
//! Such a function is not a sum over leaves, so all trees' crossings are merged by time, and every
//! state of the switching features and of those tied at one time is enumerated.

use std::ops::Range;

use treeshap_core::engine::{Portion, Transform};
use treeshap_core::{Error, Result};

use super::integral::{beta, chance, integral};
use super::{Condition, Walker};
use crate::plan::{Paths, Plan};
use crate::time::{AFTER_END, BEFORE_START};
use crate::trace::Crossing;

/// The most features whose states are enumerated at once for a probability or a loss: those that
/// switch, plus those tied at one time.
pub const MAX_ENUMERATED: usize = 16;

/// A leaf, at a time when the path enters or leaves it.
#[derive(Debug, Clone)]
struct Change {
    time: f64,
    tree: u32,
    leaf: u32,
    conditions: Range<u32>,
}

/// The bits of a state that must be set, and those that must be clear.
#[derive(Debug, Clone, Copy, Default)]
struct Needs {
    set: usize,
    clear: usize,
}

impl Needs {
    fn met_by(self, state: usize) -> bool {
        state & (self.set | self.clear) == self.set
    }
}

#[derive(Debug, Default)]
pub(crate) struct Timeline {
    changes: Vec<Change>,
    conditions: Vec<Condition>,
    /// The switching features and then those tied now. Bit `i` of a state is whether player `i`
    /// has changed sides.
    players: Vec<(usize, Option<Crossing>)>,
    /// The raw outputs in each state, and the transformed ones.
    raw: Vec<f64>,
    results: Vec<f64>,
    weights: Vec<f64>,
}

impl Timeline {
    /// Gathers the leaves on one path.
    pub fn gather(&mut self, walker: &mut Walker, plan: &Plan, paths: &Paths<'_>, lane: usize) {
        self.changes.clear();
        self.conditions.clear();
        for (tree, &root) in (0..).zip(&plan.forest().roots) {
            walker.walk(plan, paths, lane, root, |visit| {
                let first = self.conditions.len() as u32;
                self.conditions.extend(visit.deciding());
                let ([start, end], conditions) =
                    (visit.interval, first..self.conditions.len() as u32);
                self.changes.push(Change {
                    time: start,
                    tree,
                    leaf: visit.leaf.left,
                    conditions: conditions.clone(),
                });
                if start < end && end != AFTER_END {
                    self.changes.push(Change {
                        time: end,
                        tree,
                        leaf: visit.leaf.left,
                        conditions,
                    });
                }
            });
        }
        self.changes.sort_by(|a, b| a.time.total_cmp(&b.time));
    }

    /// Calls `credit` with a column, its crossing, an output and an amount, for all that the
    /// gathered path attributes. The path is that of `row` in `input`.
    pub fn share_out(
        &mut self,
        plan: &Plan,
        transform: &Transform,
        input: &Portion<'_>,
        row: usize,
        mut credit: impl FnMut(usize, Option<Crossing>, usize, f64),
    ) -> Result<()> {
        let label = input.label(row);
        let n_raw = plan.model.n_outputs();
        self.players.clear();
        self.players.extend(
            self.conditions.iter().filter(|c| c.crossing.is_none()).map(|c| (c.column, None)),
        );
        self.players.sort_unstable_by_key(|&(column, _)| column);
        self.players.dedup();
        let n_switching = self.players.len();

        let (mut first, mut last_time) = (0, BEFORE_START);
        self.raw.clear();
        self.raw.extend_from_slice(plan.model.offsets());
        while first < self.changes.len() {
            let time = self.changes[first].time;
            let now = first
                ..first
                    + self.changes[first..].iter().take_while(|change| change.time == time).count();
            first = now.end;
            if time > BEFORE_START {
                self.credit_switches([last_time, time], n_raw, transform, &mut credit);
            }
            self.enrol(now.clone(), time);
            if self.players.len() > MAX_ENUMERATED {
                return Err(Error::TooManyPlayers {
                    row: input.first_row + row,
                    players: self.players.len(),
                    limit: MAX_ENUMERATED,
                });
            }
            while self.raw.len() < n_raw << self.players.len() {
                self.raw.extend_from_within(..);
            }
            for change in now {
                input.check_stopped()?;
                self.apply(plan, change);
            }
            self.results.clone_from(&self.raw);
            self.results
                .chunks_exact_mut(n_raw)
                .for_each(|outputs| transform.apply(outputs, label));
            self.credit_tie(time, n_switching, n_raw, transform, &mut credit);

            // From here on the tied features have all crossed.
            let past = self.raw.len() - (n_raw << n_switching);
            self.raw.drain(..past);
            self.results.drain(..past);
            self.players.truncate(n_switching);
            last_time = time;
        }
        self.credit_switches([last_time, AFTER_END], n_raw, transform, &mut credit);
        Ok(())
    }

    /// Adds the features that cross at `time` to the players.
    fn enrol(&mut self, changes: Range<usize>, time: f64) {
        for change in &self.changes[changes] {
            for condition in
                &self.conditions[change.conditions.start as usize..change.conditions.end as usize]
            {
                let is_now = condition.crossing.is_some_and(|crossing| crossing.time == time);
                if is_now && self.players.iter().all(|&(column, _)| column != condition.column) {
                    self.players.push((condition.column, condition.crossing));
                }
            }
        }
    }

    /// Adds a leaf in the states that enter it, and takes it away in those that leave it.
    fn apply(&mut self, plan: &Plan, change: usize) {
        let change = &self.changes[change];
        let (mut switches, mut ties) = (Needs::default(), Needs::default());
        for condition in
            &self.conditions[change.conditions.start as usize..change.conditions.end as usize]
        {
            let needs = match condition.crossing {
                None => &mut switches,
                Some(crossing) if crossing.time == change.time => &mut ties,
                Some(_) => continue,
            };
            let player = self.players.iter().position(|&(column, _)| column == condition.column);
            *(if condition.changed { &mut needs.set } else { &mut needs.clear }) |=
                player.map_or(0, |at| 1 << at);
        }
        let held_before = ties.set == 0 && change.time > BEFORE_START;
        let outputs = plan.model.trees()[change.tree as usize].outputs();
        let values = plan.forest().leaf(plan.node(change.leaf), outputs.len());
        for (state, raw) in self.raw.chunks_exact_mut(plan.model.n_outputs()).enumerate() {
            if switches.met_by(state) && ties.met_by(state) != held_before {
                let sign = if held_before { -1.0 } else { 1.0 };
                raw[outputs.clone()]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(raw, value)| *raw += sign * value);
            }
        }
    }

    /// Shares the jump at `time` among the tied features, averaged over the switches so far.
    fn credit_tie(
        &self,
        time: f64,
        n_switching: usize,
        n_raw: usize,
        transform: &Transform,
        credit: &mut impl FnMut(usize, Option<Crossing>, usize, f64),
    ) {
        let n_tied = self.players.len() - n_switching;
        let weight = |state: usize| {
            let (switched, crossed) = (
                (state % (1 << n_switching)).count_ones() as usize,
                (state >> n_switching).count_ones() as usize,
            );
            chance(time, switched, n_switching - switched) * beta(crossed, n_tied - 1 - crossed)
        };
        self.credit_players(n_switching, n_raw, transform, weight, credit);
    }

    /// Credits the switches that happen between two crossings.
    fn credit_switches(
        &mut self,
        interval: [f64; 2],
        n_raw: usize,
        transform: &Transform,
        credit: &mut impl FnMut(usize, Option<Crossing>, usize, f64),
    ) {
        let n = self.players.len();
        self.weights.clear();
        self.weights.extend((0..n).map(|switched| integral(interval, switched, n - 1 - switched)));
        self.credit_players(
            0,
            n_raw,
            transform,
            |state| self.weights[state.count_ones() as usize],
            credit,
        );
    }

    /// Gives each player from `first` on the weighted sum, over the others' states, of its effect.
    fn credit_players(
        &self,
        first: usize,
        n_raw: usize,
        transform: &Transform,
        weight: impl Fn(usize) -> f64,
        credit: &mut impl FnMut(usize, Option<Crossing>, usize, f64),
    ) {
        for (player, &(column, crossing)) in self.players.iter().enumerate().skip(first) {
            for output in 0..transform.n_outputs() {
                let result = |state: usize| self.results[state * n_raw + output];
                let states = (0..1 << self.players.len()).filter(|state| state >> player & 1 == 0);
                let amount = states
                    .map(|state| weight(state) * (result(state | 1 << player) - result(state)))
                    .sum();
                credit(column, crossing, output, amount);
            }
        }
    }
}
