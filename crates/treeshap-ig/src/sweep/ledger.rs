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
use super::keys::{KeyIntervals, LaneWords, N_NUMBERS};
use crate::general::beta;
use crate::paths::{Job, Paths, lanes_of};
use crate::plan::N_SLOTS;
use crate::switches::{as_floats, switch_shares};
use crate::time::GRID;

const SWITCHED: i32 = 1;
const UNSWITCHED: i32 = 1 << 8;
const NUMBER_SHIFT: u32 = 16;
// Parting `k` starts the branches `2k + 2` and `2k + 3`.
const _: () = assert!(2 * N_NUMBERS * LANES <= 1 << (32 - NUMBER_SHIFT));

/// The shares of a leaf over the whole path, by how many features must not have switched, and then
/// by how many must. They are Shapley's weights. A path with more switches than slots is left out.
static WHOLE_SHARES: LazyLock<[[f64; 2]; N_SLOTS * N_SLOTS]> = LazyLock::new(|| {
    let share = |own: usize, others| if own == 0 { 0.0 } else { beta(own - 1, others) };
    std::array::from_fn(|at| [share(at % N_SLOTS, at / N_SLOTS), share(at / N_SLOTS, at % N_SLOTS)])
});

/// Words that are appended a vector at a time, each with a label.
#[derive(Default)]
struct Labelled {
    words: Vec<i32>,
    labels: Vec<i32>,
    len: usize,
}

impl Labelled {
    /// Makes room for a word from every lane, and gives all that room one label.
    #[inline(always)]
    fn room(&mut self, label: u32) -> &mut [i32] {
        if self.words.len() < self.len + LANES {
            self.words.resize(2 * (self.len + LANES), 0);
            self.labels.resize(2 * (self.len + LANES), 0);
        }
        self.labels[self.len..][..LANES].fill(label as i32);
        &mut self.words[self.len..][..LANES]
    }

    #[inline(always)]
    fn iter(&self) -> impl DoubleEndedIterator<Item = (u32, usize)> + ExactSizeIterator {
        let pairs = self.words[..self.len].iter().zip(&self.labels[..self.len]);
        pairs.map(|(&word, &label)| (word as u32, label as u32 as usize))
    }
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
    /// For each parting: the number of the branch that it ends, above its lane, and its column.
    partings: Labelled,
    /// A branch and its leaf, for each path that no moving feature takes into the leaf or out of it.
    stays: Labelled,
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
    pub fn part<S: Simd>(
        &mut self,
        simd: S,
        column: usize,
        lanes: u64,
        from_left: u64,
        branches: &LaneWords,
        [left, right]: &mut [LaneWords; 2],
    ) {
        const COUNTS: i32 = (1 << NUMBER_SHIFT) - 1;
        let counting = S::i32s::from_fn(simd, |lane| lane as i32);
        let n_earlier = self.partings.len;
        let room = self.partings.room(column as u32);
        let mut count = 0;
        for vector in 0..LANES / S::i32s::LEN {
            let first = vector * S::i32s::LEN;
            let parts = S::mask32s::from_bitmask(simd, lanes >> first);
            let branch = branches.load(simd, first);
            let parting = branch & !COUNTS | (counting + first as i32);
            parting.compress(parts).store_slice(&mut room[count..][..S::i32s::LEN]);

            let number = (counting + (n_earlier + count + 1) as i32).expand(parts);
            let renumbered = number << (NUMBER_SHIFT + 1) | branch & COUNTS;
            let before = parts.select(renumbered + UNSWITCHED, branch);
            let after = parts.select(renumbered + (SWITCHED + (1 << NUMBER_SHIFT)), branch);
            let from_left = S::mask32s::from_bitmask(simd, from_left >> first);
            left.store::<S>(first, from_left.select(before, after));
            right.store::<S>(first, from_left.select(after, before));
            count += parts.to_bitmask().count_ones() as usize;
        }
        self.partings.len += count;
    }

    /// Notes that only their switches decide whether `lanes` are in a leaf.
    #[inline(always)]
    pub fn stay<S: Simd>(&mut self, simd: S, leaf: u32, lanes: u64, branches: &LaneWords) {
        let room = self.stays.room(leaf);
        let mut count = 0;
        for vector in 0..LANES / S::i32s::LEN {
            let first = vector * S::i32s::LEN;
            let stays = S::mask32s::from_bitmask(simd, lanes >> first);
            let kept = branches.load(simd, first).compress(stays);
            kept.store_slice(&mut room[count..][..S::i32s::LEN]);
            count += stays.to_bitmask().count_ones() as usize;
        }
        self.stays.len += count;
    }

    /// Notes that `lanes` pass through a leaf, in these intervals and branches.
    #[inline(always)]
    pub fn arrive(
        &mut self,
        paths: &Paths<'_>,
        numbered: &[Numbered; N_NUMBERS],
        leaf: u32,
        lanes: u64,
        KeyIntervals { entries, exits }: KeyIntervals<'_>,
        branches: &LaneWords,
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
    pub fn settle<S: Simd>(&mut self, simd: S, job: &Job<'_>, tree: usize, sums: &mut [Lanes]) {
        if self.partings.len > 0 {
            self.weigh(simd);
            let outputs = job.plan.model.trees()[tree].outputs();
            let n_columns = job.paths.rows.values.len();
            for (nth, output) in outputs.clone().enumerate() {
                let sums = &mut sums[output * n_columns..][..n_columns];
                self.credit(job, outputs.len(), nth, sums);
            }
        }
        self.n_arrivals = 0;
        self.stays.len = 0;
        self.partings.len = 0;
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
    fn credit(&mut self, job: &Job<'_>, width: usize, nth: usize, sums: &mut [Lanes]) {
        let forest = job.plan.forest();
        self.totals.clear();
        self.totals.resize(2 * self.partings.len + 2, [0.0; 2]);
        let totals = &mut self.totals[..];
        let whole_shares = &WHOLE_SHARES[..];
        for (branch, leaf) in self.stays.iter() {
            let value = job.weight * forest.leaf(&forest.nodes[leaf], width)[nth];
            let n_switched = (branch & 0xff) as usize;
            let n_unswitched = (branch >> 8 & 0xff) as usize;
            let shares = whole_shares[n_unswitched % N_SLOTS * N_SLOTS + n_switched % N_SLOTS];
            totals[(branch >> NUMBER_SHIFT) as usize] = shares.map(|share| value * share);
        }
        let [entering, leaving, switched, unswitched] =
            self.numbers.each_ref().map(|shares| &shares[..self.n_arrivals]);
        let branches = &self.branches[..self.n_arrivals];
        for (at, arrival) in self.arrivals[..self.n_arrivals].iter().enumerate() {
            let value = job.weight * forest.leaf(&forest.nodes[arrival.leaf as usize], width)[nth];
            let lane = usize::from(arrival.lane) % LANES;
            sums[arrival.columns[0] as usize].0[lane] += value * entering[at];
            sums[arrival.columns[1] as usize].0[lane] -= value * leaving[at];
            let total = &mut totals[(branches[at] >> NUMBER_SHIFT) as usize];
            total[0] += value * switched[at];
            total[1] += value * unswitched[at];
        }
        for (number, (parting, column)) in self.partings.iter().enumerate().rev() {
            let [before, after] = totals.as_chunks().0[number + 1];
            sums[column].0[parting as usize % LANES] += after[0] - before[1];
            let total = &mut totals[(parting >> NUMBER_SHIFT) as usize];
            total[0] += before[0] + after[0];
            total[1] += before[1] + after[1];
        }
    }
}
