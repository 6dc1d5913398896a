//! The leaves of one tree that paths reach by way of a switch, kept until there are enough to share
//! out in vectors.
//!
//! Each switch parts a lane's path in two branches. A lane carries its branch as one word:
//!
//! ```text
//!   | the branch's number: 16 bits | features that must not have switched: 8 | that must: 8 |
//! ```

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use treeshap_core::engine::{LANES, Lanes};

use super::Numbered;
use super::keys::{Intervals, N_NUMBERS, Words};
use crate::general::beta;
use crate::plan::{N_SLOTS, Paths, Walk, lanes_of};
use crate::switches::{as_floats, switch_shares};
use crate::time::GRID;

const SWITCHED: u32 = 1;
const UNSWITCHED: u32 = 1 << 8;
const NUMBER_SHIFT: u32 = 16;
// Parting `k` starts the branches `2k + 2` and `2k + 3`.
const _: () = assert!(2 * N_NUMBERS * LANES <= 1 << (32 - NUMBER_SHIFT));

/// The shares of a leaf over the whole path, by how many features must not have switched, and then
/// by how many must. They are Shapley's weights. A path with more switches than slots is left out.
static WHOLE_SHARES: LazyLock<[[f64; 2]; N_SLOTS * N_SLOTS]> = LazyLock::new(|| {
    let share = |own: usize, others| if own == 0 { 0.0 } else { beta(own - 1, others) };
    std::array::from_fn(|at| [share(at % N_SLOTS, at / N_SLOTS), share(at / N_SLOTS, at % N_SLOTS)])
});

#[derive(Clone, Copy, Default)]
struct Parting {
    column: u32,
    /// The number of the branch that it ends.
    parent: u16,
    lane: u8,
}

#[derive(Clone, Copy, Default)]
struct Arrival {
    leaf: u32,
    /// The columns that cross as the path enters the leaf, and as it leaves.
    columns: [u32; 2],
    lane: u8,
}

#[derive(Default)]
pub(super) struct Ledger {
    // The lists only grow, and keep their counts apart, so that filling them needs no checks.
    partings: Vec<Parting>,
    n_partings: usize,
    /// A leaf and a branch, for each path that no moving feature takes into the leaf or out of it.
    stays: Vec<[u32; 2]>,
    n_stays: usize,
    /// The other paths that come to a leaf.
    n_arrivals: usize,
    arrivals: Vec<Arrival>,
    /// For each arrival: the distance to the threshold and the span, at its entry and then at its
    /// exit. [`Ledger::weigh`] replaces these by the four shares of its leaf.
    numbers: [Vec<f64>; 4],
    /// For each arrival, the word of its branch.
    branches: Vec<u64>,
    /// For each branch, what each feature gains that must have switched, and loses that must not.
    totals: Vec<[f64; 2]>,
}

impl Ledger {
    /// Parts the branches of `lanes` at a switch in `column`, and writes those of its left and
    /// right side. The baselines of `from_left` are on the left. The other lanes keep their
    /// branches.
    #[inline(always)]
    pub fn part(
        &mut self,
        column: usize,
        lanes: u64,
        from_left: u64,
        branches: &Words,
        sides: &mut [Words; 2],
    ) {
        *sides = [*branches; 2];
        let first = self.n_partings;
        self.n_partings += lanes.count_ones() as usize;
        if self.partings.len() < first + LANES {
            self.partings.resize(2 * (first + LANES), Parting::default());
        }
        let mut number = (2 * first as u32 + 2) << NUMBER_SHIFT;
        for (lane, parting) in lanes_of(lanes).zip(&mut self.partings[first..]) {
            let branch = branches.0[lane] as u32;
            let parent = (branch >> NUMBER_SHIFT) as u16;
            *parting = Parting { column: column as u32, parent, lane: lane as u8 };
            let before = number | branch & 0xffff;
            let row_side = (from_left >> lane & 1) as usize;
            sides[1 - row_side].0[lane] = (before + UNSWITCHED) as i32;
            sides[row_side].0[lane] = (before + SWITCHED + (1 << NUMBER_SHIFT)) as i32;
            number += 2 << NUMBER_SHIFT;
        }
    }

    /// Notes that only their switches decide whether `lanes` are in a leaf.
    #[inline(always)]
    pub fn stay(&mut self, leaf: u32, lanes: u64, branches: &Words) {
        if self.stays.len() < self.n_stays + LANES {
            self.stays.resize(2 * (self.n_stays + LANES), [0; 2]);
        }
        for (stay, lane) in self.stays[self.n_stays..].iter_mut().zip(lanes_of(lanes)) {
            *stay = [leaf, branches.0[lane] as u32];
        }
        self.n_stays += lanes.count_ones() as usize;
    }

    /// Notes that `lanes` pass through a leaf, in these intervals and branches.
    #[inline(always)]
    pub fn arrive(
        &mut self,
        paths: &Paths<'_>,
        numbered: &[Numbered; N_NUMBERS],
        leaf: u32,
        lanes: u64,
        Intervals { entries, exits }: Intervals<'_>,
        branches: &Words,
    ) {
        let first = self.n_arrivals;
        self.n_arrivals += lanes.count_ones() as usize;
        if self.arrivals.len() < first + 2 * LANES {
            self.grow(2 * (first + LANES));
        }
        let arrivals = &mut self.arrivals[first..][..LANES];
        let words = &mut self.branches[first..][..LANES];
        let [entry_distances, entry_spans, exit_distances, exit_spans] = &mut self.numbers;
        let mut ends = [
            (entries, &mut entry_distances[first..][..LANES], &mut entry_spans[first..][..LANES]),
            (exits, &mut exit_distances[first..][..LANES], &mut exit_spans[first..][..LANES]),
        ];
        for (at, lane) in (0..LANES).zip(lanes_of(lanes)) {
            let mut columns = [0; 2];
            for (column, (keys, distances, spans)) in columns.iter_mut().zip(&mut ends) {
                let split = &numbered[keys.number(lane)];
                let [from, to] = paths.ends(lane, split.column);
                distances[at] = split.threshold - from;
                spans[at] = to - from;
                *column = split.column as u32;
            }
            arrivals[at] = Arrival { leaf, columns, lane: lane as u8 };
            words[at] = u64::from(branches.0[lane] as u32);
        }
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.arrivals.resize(len, Arrival::default());
        self.branches.resize(len, 0);
        self.numbers.iter_mut().for_each(|numbers| numbers.resize(len, 0.0));
    }

    /// Adds all that was noted of one tree to `sums`, and forgets it.
    #[inline(always)]
    pub fn settle<S: Simd>(&mut self, simd: S, walk: &Walk<'_>, tree: usize, sums: &mut [Lanes]) {
        if self.n_partings > 0 {
            self.weigh(simd);
            let outputs = walk.plan.model.trees()[tree].outputs();
            let n_columns = walk.paths.rows.values.len();
            for (nth, output) in outputs.clone().enumerate() {
                let sums = &mut sums[output * n_columns..][..n_columns];
                self.credit(walk, outputs.len(), nth, sums);
            }
        }
        self.n_arrivals = 0;
        self.n_stays = 0;
        self.n_partings = 0;
    }

    #[inline(always)]
    fn weigh<S: Simd>(&mut self, simd: S) {
        let zero = S::f64s::splat(simd, 0.0);
        for first in (0..self.n_arrivals).step_by(S::f64s::LEN) {
            let here = first..first + S::f64s::LEN;
            let [entry_distance, entry_span, exit_distance, exit_span] = &self.numbers;
            let start = S::f64s::from_slice(simd, &entry_distance[here.clone()])
                / S::f64s::from_slice(simd, &entry_span[here.clone()]);
            let end = S::f64s::from_slice(simd, &exit_distance[here.clone()])
                / S::f64s::from_slice(simd, &exit_span[here.clone()]);
            let branch = S::u64s::from_slice(simd, &self.branches[here.clone()]);
            // The ends of the path have a threshold of NaN, and no feature to credit.
            let interval = [
                start.is_nan().select(zero, start + GRID - GRID),
                end.is_nan().select(zero + 1.0, end + GRID - GRID),
            ];
            let n_switched = as_floats::<S>(branch & 0xff);
            let n_unswitched = as_floats::<S>((branch >> 8) & 0xff);
            let shares = switch_shares::<S>(simd, interval, n_switched, n_unswitched);
            let shares = [
                start.is_nan().select(zero, shares.at_start),
                end.is_nan().select(zero, shares.at_end),
                shares.switched,
                shares.unswitched,
            ];
            for (numbers, share) in self.numbers.iter_mut().zip(shares) {
                share.store_slice(&mut numbers[here.clone()]);
            }
        }
    }

    /// Credits the `nth` of each leaf's `width` values.
    #[inline(always)]
    fn credit(&mut self, walk: &Walk<'_>, width: usize, nth: usize, sums: &mut [Lanes]) {
        let forest = walk.plan.forest();
        self.totals.clear();
        self.totals.resize(2 * self.n_partings + 2, [0.0; 2]);
        let totals = &mut self.totals[..];
        let whole_shares = &WHOLE_SHARES[..];
        for &[leaf, branch] in &self.stays[..self.n_stays] {
            let value = walk.weight * forest.leaf(&forest.nodes[leaf as usize], width)[nth];
            let n_switched = (branch & 0xff) as usize;
            let n_unswitched = (branch >> 8 & 0xff) as usize;
            let shares = whole_shares[n_unswitched % N_SLOTS * N_SLOTS + n_switched % N_SLOTS];
            totals[(branch >> NUMBER_SHIFT) as usize] = shares.map(|share| value * share);
        }
        let [entering, leaving, switched, unswitched] =
            self.numbers.each_ref().map(|shares| &shares[..self.n_arrivals]);
        let branches = &self.branches[..self.n_arrivals];
        for (at, arrival) in self.arrivals[..self.n_arrivals].iter().enumerate() {
            let value = walk.weight * forest.leaf(&forest.nodes[arrival.leaf as usize], width)[nth];
            let lane = usize::from(arrival.lane) % LANES;
            sums[arrival.columns[0] as usize].0[lane] += value * entering[at];
            sums[arrival.columns[1] as usize].0[lane] -= value * leaving[at];
            let total = &mut totals[(branches[at] >> NUMBER_SHIFT) as usize];
            total[0] += value * switched[at];
            total[1] += value * unswitched[at];
        }
        for (number, parting) in self.partings[..self.n_partings].iter().enumerate().rev() {
            let [before, after] = totals.as_chunks().0[number + 1];
            sums[parting.column as usize].0[usize::from(parting.lane) % LANES] +=
                after[0] - before[1];
            let total = &mut totals[usize::from(parting.parent)];
            total[0] += before[0] + after[0];
            total[1] += before[1] + after[1];
        }
    }
}
