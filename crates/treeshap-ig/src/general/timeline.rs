//! TreeIG of a function of the raw outputs, such as a probability or a loss.
//!
//! Such a function is not a sum over leaves, so all trees' crossings are merged by time, and every
//! state of the switching features and of those tied at one time is enumerated.
//!
//! ```text
//!   time:     0 -------- a ------------ b, c -------- 1         s switches
//!   players:      s      s a      s     s b c     s
//!   states:       2       4       2       8       2             each has its own raw outputs
//!
//!   a state at the tie:  | c crossed | b crossed | s switched |  as bits, the lowest on the right
//! ```
//!
//! A crossing doubles the states. Afterwards only those in which all tied features have crossed stay.

use std::ops::Range;

use treeshap_core::engine::{Portion, Transform};
use treeshap_core::{Error, Result};

use super::integral::{beta, chance, integral};
use super::{Condition, Jump, Outline, Walker};
use crate::paths::Paths;
use crate::plan::IgPlan;
use crate::time::{AFTER_END, BEFORE_START, GRID};
use crate::trace::Crossing;

/// The most features whose states are enumerated at once for a probability or a loss: those that
/// switch, plus those tied at one time.
pub const MAX_ENUMERATED: usize = 16;

/// A leaf, at a time when the path enters or leaves it.
#[derive(Debug, Clone)]
struct Passage {
    time: f64,
    tree: u32,
    leaf: u32,
    conditions: Range<u32>,
}

impl Passage {
    /// Its part of [`Timeline::conditions`].
    fn conditions(&self) -> Range<usize> {
        self.conditions.start as usize..self.conditions.end as usize
    }
}

/// A feature whose states are being enumerated.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Enrolled {
    column: usize,
    /// None for a feature that switches.
    crossing: Option<Crossing>,
}

/// The bits of a state that must be set, and those that must be clear.
#[derive(Debug, Clone, Copy, Default)]
struct StateMask {
    set: usize,
    clear: usize,
}

impl StateMask {
    fn met_by(self, state: usize) -> bool {
        state & (self.set | self.clear) == self.set
    }
}

#[derive(Debug, Default)]
pub(crate) struct Timeline {
    passages: Vec<Passage>,
    conditions: Vec<Condition>,
    /// The outline's jumps in order of time.
    jumps: Vec<Jump>,
    /// The keys that sort them.
    order: Vec<u64>,
    /// The switching features and then those tied now. Bit `i` of a state is whether player `i`
    /// has changed sides.
    players: Vec<Enrolled>,
    /// The raw outputs in each state.
    raw: Vec<f64>,
    /// The same after the transform.
    results: Vec<f64>,
    /// Between two crossings, the weight of a state by how many features have switched in it.
    weights: Vec<f64>,
    /// The results before the latest jump.
    earlier: Vec<f64>,
}

impl Timeline {
    /// Gathers the jumps of one path's outline, and the leaves that it reaches in the other trees.
    pub fn gather(
        &mut self,
        walker: &mut Walker,
        plan: &IgPlan,
        paths: &Paths<'_>,
        lane: usize,
        outline: &Outline,
    ) {
        self.raw.clone_from(&outline.start);
        self.sort_jumps(&outline.jumps);
        self.passages.clear();
        self.conditions.clear();
        for &tree in &outline.hard_trees {
            let root = plan.forest().roots[tree];
            let tree = tree as u32;
            walker.walk(plan, paths, lane, root, |visit| {
                let first = self.conditions.len() as u32;
                self.conditions.extend(visit.deciding());
                let [start, end] = visit.interval;
                let conditions = first..self.conditions.len() as u32;
                let entering = Passage { time: start, tree, leaf: visit.leaf.left, conditions };
                self.passages.push(entering.clone());
                if start < end && end != AFTER_END {
                    self.passages.push(Passage { time: end, ..entering });
                }
            });
        }
        self.passages.sort_by(|a, b| a.time.total_cmp(&b.time));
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
    /// gathered path attributes. The path is that of `row` in `portion`.
    pub fn share_out(
        &mut self,
        plan: &IgPlan,
        transform: &Transform,
        portion: &Portion<'_>,
        row: usize,
        mut credit: impl FnMut(usize, Option<Crossing>, usize, f64),
    ) -> Result<()> {
        let label = portion.label(row);
        let n_raw = plan.model.n_outputs();
        portion.shift(row, &mut self.raw);
        self.players.clear();
        for &Condition { column, crossing, .. } in &self.conditions {
            if crossing.is_none() {
                self.players.push(Enrolled { column, crossing });
            }
        }
        self.players.sort_unstable_by_key(|player| player.column);
        self.players.dedup();
        let n_switching = self.players.len();

        let mut passages = 0..0;
        let mut jumps = 0..0;
        let mut last_time = BEFORE_START;
        let mut next_time = Some(BEFORE_START);
        while let Some(time) = next_time {
            let now =
                self.passages[passages.end..].iter().take_while(|passage| passage.time == time);
            passages = passages.end..passages.end + now.count();
            let now = self.jumps[jumps.end..].iter().take_while(|jump| jump.time == time);
            jumps = jumps.end..jumps.end + now.count();
            let next_passage = self.passages.get(passages.end).map(|passage| passage.time);
            let next_jump = self.jumps.get(jumps.end).map(|jump| jump.time);
            next_time = next_passage.into_iter().chain(next_jump).reduce(f64::min);

            if n_switching == 0 && passages.is_empty() && is_one_feature(&self.jumps[jumps.clone()])
            {
                self.take_alone(plan, jumps.clone(), transform, label, &mut credit);
                continue;
            }
            portion.check_stopped()?;
            if time > BEFORE_START {
                self.credit_switches([last_time, time], n_raw, transform, &mut credit);
            }
            self.enrol(plan, passages.clone(), jumps.clone(), time);
            if self.players.len() > MAX_ENUMERATED {
                return Err(Error::TooManyPlayers {
                    row: portion.first_row + row,
                    players: self.players.len(),
                    limit: MAX_ENUMERATED,
                });
            }
            while self.raw.len() < n_raw << self.players.len() {
                self.raw.extend_from_within(..);
            }
            for passage in passages.clone() {
                portion.check_stopped()?;
                self.apply(plan, passage);
            }
            for jump in jumps.clone() {
                portion.check_stopped()?;
                self.apply_jump(self.jumps[jump], n_raw);
            }
            self.results.clone_from(&self.raw);
            for outputs in self.results.chunks_exact_mut(n_raw) {
                transform.apply(outputs, label);
            }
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
        plan: &IgPlan,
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
        let player = player_of(&self.players, jump.column as usize).expect("it was enrolled");
        for (state, raw) in self.raw.chunks_exact_mut(n_raw).enumerate() {
            if state >> player & 1 == 1 {
                raw[jump.output as usize] += jump.amount;
            }
        }
    }

    /// Adds the features that cross at `time` to the players.
    fn enrol(&mut self, plan: &IgPlan, passages: Range<usize>, jumps: Range<usize>, time: f64) {
        for jump in &self.jumps[jumps] {
            let column = jump.column as usize;
            if player_of(&self.players, column).is_none() {
                self.players.push(Enrolled { column, crossing: Some(jump.crossing(plan)) });
            }
        }
        for passage in &self.passages[passages] {
            for condition in &self.conditions[passage.conditions()] {
                let Condition { column, crossing, .. } = *condition;
                let is_now = crossing.is_some_and(|crossing| crossing.time == time);
                if is_now && player_of(&self.players, column).is_none() {
                    self.players.push(Enrolled { column, crossing });
                }
            }
        }
    }

    /// Adds a leaf in the states that enter it, and takes it away in those that leave it.
    fn apply(&mut self, plan: &IgPlan, passage: usize) {
        let passage = &self.passages[passage];
        let mut switches = StateMask::default();
        let mut ties = StateMask::default();
        for condition in &self.conditions[passage.conditions()] {
            let needs = match condition.crossing {
                None => &mut switches,
                Some(crossing) if crossing.time == passage.time => &mut ties,
                Some(_) => continue,
            };
            let Some(player) = player_of(&self.players, condition.column) else { continue };
            if condition.changed {
                needs.set |= 1 << player;
            } else {
                needs.clear |= 1 << player;
            }
        }
        let held_before = ties.set == 0 && passage.time > BEFORE_START;
        let outputs = plan.model.trees()[passage.tree as usize].outputs();
        let values = plan.forest().leaf(plan.node(passage.leaf), outputs.len());
        for (state, raw) in self.raw.chunks_exact_mut(plan.model.n_outputs()).enumerate() {
            if switches.met_by(state) && ties.met_by(state) != held_before {
                let sign = if held_before { -1.0 } else { 1.0 };
                for (raw, value) in raw[outputs.clone()].iter_mut().zip(values) {
                    *raw += sign * value;
                }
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
        for (player, &Enrolled { column, crossing }) in self.players.iter().enumerate().skip(first)
        {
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

/// The bit of a state that a column has, if it is enrolled.
fn player_of(players: &[Enrolled], column: usize) -> Option<usize> {
    players.iter().position(|player| player.column == column)
}

fn is_one_feature(jumps: &[Jump]) -> bool {
    jumps.first().is_some_and(|first| jumps.iter().all(|jump| jump.column == first.column))
}
