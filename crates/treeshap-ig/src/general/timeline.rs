//! TreeIG of a function of the raw outputs, such as a probability or a loss.
//!
//! Such a function is not a sum over leaves, so all trees' crossings are merged by time, and every
//! state of the switching features and of those tied at one time is enumerated.

use std::ops::Range;

use treeshap_core::engine::{Portion, Transform};
use treeshap_core::{Error, Result};

use super::integral::{beta, chance, integral};
use super::{Condition, Jump, Outline, Walker};
use crate::plan::{Paths, Plan};
use crate::time::{AFTER_END, BEFORE_START, GRID};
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
    /// The outline's jumps in order of time, and the keys that sort them.
    jumps: Vec<Jump>,
    order: Vec<u64>,
    /// The switching features and then those tied now. Bit `i` of a state is whether player `i`
    /// has changed sides.
    players: Vec<(usize, Option<Crossing>)>,
    /// The raw outputs in each state, and the transformed ones.
    raw: Vec<f64>,
    results: Vec<f64>,
    weights: Vec<f64>,
    /// The results before the latest jump.
    earlier: Vec<f64>,
}

impl Timeline {
    /// Gathers the jumps of one path's outline, and the leaves that it reaches in the other trees.
    pub fn gather(
        &mut self,
        walker: &mut Walker,
        plan: &Plan,
        paths: &Paths<'_>,
        lane: usize,
        outline: &Outline,
    ) {
        self.raw.clone_from(&outline.start);
        self.sort_jumps(&outline.jumps);
        self.changes.clear();
        self.conditions.clear();
        for &tree in &outline.hard_trees {
            let root = plan.forest().roots[tree];
            let tree = tree as u32;
            walker.walk(plan, paths, lane, root, |visit| {
                let first = self.conditions.len() as u32;
                self.conditions.extend(visit.deciding());
                let [start, end] = visit.interval;
                let conditions = first..self.conditions.len() as u32;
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

    fn sort_jumps(&mut self, jumps: &[Jump]) {
        // A time takes 33 bits, and whole numbers sort fastest.
        const POSITION_BITS: u32 = 31;
        let key = |(at, jump): (u64, &Jump)| (jump.time + GRID).to_bits() << POSITION_BITS | at;
        self.order.clear();
        self.order.extend((0..).zip(jumps).map(key));
        self.order.sort_unstable();
        self.jumps.clear();
        self.jumps
            .extend(self.order.iter().map(|key| jumps[(key % (1 << POSITION_BITS)) as usize]));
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
        input.shift(row, &mut self.raw);
        self.players.clear();
        self.players.extend(
            self.conditions.iter().filter(|c| c.crossing.is_none()).map(|c| (c.column, None)),
        );
        self.players.sort_unstable_by_key(|&(column, _)| column);
        self.players.dedup();
        let n_switching = self.players.len();

        let mut changes = 0..0;
        let mut jumps = 0..0;
        let mut last_time = BEFORE_START;
        let mut next_time = Some(BEFORE_START);
        while let Some(time) = next_time {
            let now = self.changes[changes.end..].iter().take_while(|change| change.time == time);
            changes = changes.end..changes.end + now.count();
            let now = self.jumps[jumps.end..].iter().take_while(|jump| jump.time == time);
            jumps = jumps.end..jumps.end + now.count();
            let next_change = self.changes.get(changes.end).map(|change| change.time);
            let next_jump = self.jumps.get(jumps.end).map(|jump| jump.time);
            next_time = next_change.into_iter().chain(next_jump).reduce(f64::min);

            if n_switching == 0 && changes.is_empty() && is_one_feature(&self.jumps[jumps.clone()])
            {
                self.take_alone(plan, jumps.clone(), transform, label, &mut credit);
                continue;
            }
            input.check_stopped()?;
            if time > BEFORE_START {
                self.credit_switches([last_time, time], n_raw, transform, &mut credit);
            }
            self.enrol(plan, changes.clone(), jumps.clone(), time);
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
            for change in changes.clone() {
                input.check_stopped()?;
                self.apply(plan, change);
            }
            for jump in jumps.clone() {
                input.check_stopped()?;
                self.apply_jump(self.jumps[jump], n_raw);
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

    /// The usual case: one feature crosses and none switches, so there is nothing to enumerate.
    #[inline]
    fn take_alone(
        &mut self,
        plan: &Plan,
        jumps: Range<usize>,
        transform: &Transform,
        label: f64,
        credit: &mut impl FnMut(usize, Option<Crossing>, usize, f64),
    ) {
        let first = self.jumps[jumps.start];
        for jump in &self.jumps[jumps] {
            self.raw[jump.output as usize] += jump.amount;
        }
        std::mem::swap(&mut self.results, &mut self.earlier);
        self.results.clone_from(&self.raw);
        transform.apply(&mut self.results, label);
        for output in 0..transform.n_outputs() {
            let amount = self.results[output] - self.earlier[output];
            credit(first.column as usize, Some(first.crossing(plan)), output, amount);
        }
    }

    /// Adds a jump in the states where its feature has crossed.
    fn apply_jump(&mut self, jump: Jump, n_raw: usize) {
        let player = self.players.iter().position(|&(column, _)| column == jump.column as usize);
        let player = player.expect("it was enrolled");
        for (state, raw) in self.raw.chunks_exact_mut(n_raw).enumerate() {
            if state >> player & 1 == 1 {
                raw[jump.output as usize] += jump.amount;
            }
        }
    }

    /// Adds the features that cross at `time` to the players.
    fn enrol(&mut self, plan: &Plan, changes: Range<usize>, jumps: Range<usize>, time: f64) {
        for jump in &self.jumps[jumps] {
            if self.players.iter().all(|&(column, _)| column != jump.column as usize) {
                self.players.push((jump.column as usize, Some(jump.crossing(plan))));
            }
        }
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
        let mut switches = Needs::default();
        let mut ties = Needs::default();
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
            let switched = (state % (1 << n_switching)).count_ones() as usize;
            let crossed = (state >> n_switching).count_ones() as usize;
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

fn is_one_feature(jumps: &[Jump]) -> bool {
    jumps.first().is_some_and(|first| jumps.iter().all(|jump| jump.column == first.column))
}
