//! Crossing times as 32-bit *keys*, which order them and say whose they are.
//!
//! ```text
//!   | the time, in steps of 2^-22, plus a margin: 24 bits | the split's number: 8 bits |
//! ```
//!
//! The latest entry and the earliest exit are then a maximum and a minimum, and each brings its
//! split along. Keys are found in f32, so two that lie close say nothing of the true order. Such a
//! path is left to a walk that uses the true times, and a key's time never enters a result.

use fearless_simd::prelude::*;
use treeshap_core::engine::{LANES, Lanes};

use super::courses::Course;

const NUMBER_BITS: u32 = 8;
/// A tree's splits count from 1, and 0 stands for the ends of the path.
pub(super) const N_NUMBERS: usize = 1 << NUMBER_BITS;
/// The key of time 0, which keeps clear of the baseline's own.
const MARGIN: i32 = 1 << 20;
pub(super) const BEFORE_START: i32 = 0;
pub(super) const AFTER_END: i32 = (1 << 30) + 2 * MARGIN;
/// The key of a split that a path does not cross.
const NEVER: i32 = AFTER_END + MARGIN;
/// Five roundings move each of two times by under 1.5 steps, and their numbers add under one more.
const TOO_CLOSE: i32 = 5 << NUMBER_BITS;

/// One word for each lane of a tile.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct LaneWords(pub [i32; LANES]);

impl LaneWords {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, first: usize) -> S::i32s {
        S::i32s::from_slice(simd, &self.0[first..][..S::i32s::LEN])
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, first: usize, words: S::i32s) {
        words.store_slice(&mut self.0[first..][..S::i32s::LEN]);
    }

    /// The split's number in one lane's key.
    #[inline(always)]
    pub fn number(&self, lane: usize) -> usize {
        usize::from(self.0[lane % LANES] as u8)
    }
}

/// When each lane's path enters a node, and when it leaves. A path that never comes enters last.
#[derive(Clone, Copy)]
pub(super) struct KeyIntervals<'a> {
    pub entries: &'a LaneWords,
    pub exits: &'a LaneWords,
}

impl KeyIntervals<'_> {
    /// The lanes whose exit less their entry is from `least` up to, but not including, `most`.
    #[inline(always)]
    fn lasting<S: Simd>(self, simd: S, least: i32, most: i32) -> u64 {
        // Moving the range to the bottom of the integers leaves one comparison.
        let shift = i32::MIN.wrapping_sub(least);
        let mut lanes = 0;
        for group in 0..LANES / S::i32s::LEN / 4 {
            let first = 4 * group * S::i32s::LEN;
            macro_rules! test {
                ($nth:literal) => {{
                    let first = first + $nth * S::i32s::LEN;
                    let length = self.exits.load(simd, first) - self.entries.load(simd, first);
                    (length + shift).simd_lt(most.wrapping_add(shift)).to_bitmask() << first
                }};
            }
            lanes |= test!(0) | test!(1) | test!(2) | test!(3);
        }
        lanes
    }

    /// The lanes that come to the node, or may touch it.
    #[inline(always)]
    pub fn possible<S: Simd>(self, simd: S) -> u64 {
        self.lasting(simd, -TOO_CLOSE, NEVER)
    }

    /// The lanes that come to the node, but are not in it all the way.
    #[inline(always)]
    pub fn passing<S: Simd>(self, simd: S) -> u64 {
        self.lasting(simd, 0, AFTER_END - BEFORE_START)
    }

    /// The lanes that are in the node all the way.
    #[inline(always)]
    pub fn staying<S: Simd>(self, simd: S) -> u64 {
        self.lasting(simd, AFTER_END - BEFORE_START, NEVER)
    }

    /// The lanes whose entry and exit may be at one time. A path with a tie anywhere in a tree
    /// touches a corner of one of its leaves in this way.
    #[inline(always)]
    pub fn cornered<S: Simd>(self, simd: S) -> u64 {
        self.lasting(simd, -TOO_CLOSE, TOO_CLOSE)
    }
}

/// A numeric split, and the tile that is tested at it. `MIXED` says that some lanes may switch;
/// those keep their interval on both sides.
pub(super) struct TileSplit<'a> {
    pub threshold: f64,
    pub number: u8,
    pub rows: &'a Lanes,
    pub course: &'a Course,
    pub intervals: KeyIntervals<'a>,
}

impl TileSplit<'_> {
    /// From one baseline: writes the exits on its side of the split, and the entries on the other.
    #[inline(always)]
    pub fn shared<S: Simd, const MIXED: bool>(&self, simd: S, from: f64, out: &mut [LaneWords; 2]) {
        let from_right = S::mask32s::splat(simd, from > self.threshold);
        let distance = S::f32s::splat(simd, (self.threshold - from) as f32);
        for vector in 0..LANES / S::i32s::LEN {
            let first = vector * S::i32s::LEN;
            let [exit, entry] = self.vector::<S, MIXED>(simd, vector, from_right, distance);
            out[0].store::<S>(first, exit);
            out[1].store::<S>(first, entry);
        }
    }

    /// From a baseline for each lane: writes the entries and exits on the left, then on the right.
    #[inline(always)]
    pub fn paired<S: Simd, const MIXED: bool>(
        &self,
        simd: S,
        from: &Lanes,
        out: &mut [LaneWords; 4],
    ) {
        let threshold = S::f64s::splat(simd, self.threshold);
        for vector in 0..LANES / S::i32s::LEN {
            let first = vector * S::i32s::LEN;
            let from_right = self.go_right(simd, from, vector);
            let distance = (threshold - from.load(simd, 2 * vector))
                .narrow(threshold - from.load(simd, 2 * vector + 1));
            let [cut_exit, cut_entry] = self.vector::<S, MIXED>(simd, vector, from_right, distance);
            let entry = self.intervals.entries.load(simd, first);
            let exit = self.intervals.exits.load(simd, first);
            out[0].store::<S>(first, from_right.select(cut_entry, entry));
            out[1].store::<S>(first, from_right.select(exit, cut_exit));
            out[2].store::<S>(first, from_right.select(entry, cut_entry));
            out[3].store::<S>(first, from_right.select(cut_exit, exit));
        }
    }

    #[inline(always)]
    fn go_right<S: Simd>(&self, simd: S, values: &Lanes, vector: usize) -> S::mask32s {
        let low = values.load(simd, 2 * vector).simd_gt(self.threshold);
        low.narrow(values.load(simd, 2 * vector + 1).simd_gt(self.threshold))
    }

    /// One vector's exits on the baseline's side, and its entries on the other.
    #[inline(always)]
    fn vector<S: Simd, const MIXED: bool>(
        &self,
        simd: S,
        vector: usize,
        from_right: S::mask32s,
        distance: S::f32s,
    ) -> [S::i32s; 2] {
        let first = vector * S::i32s::LEN;
        let rate = S::f32s::from_slice(simd, &self.course.rates[first..][..S::f32s::LEN]);
        // From 2 to 3 the mantissa counts steps, and the shift drops the exponent.
        let steps: S::i32s = distance.mul_add(rate, 2.0).bitcast();
        let key = (steps << NUMBER_BITS) + (MARGIN + i32::from(self.number));
        // The ends decide whether a split is crossed, by the model's own test.
        let is_crossed = from_right ^ self.go_right(simd, self.rows, vector);
        let key = is_crossed.select(key, S::i32s::splat(simd, NEVER));

        let entry = self.intervals.entries.load(simd, first);
        let exit = self.intervals.exits.load(simd, first);
        if MIXED {
            let switches = S::mask32s::from_bitmask(simd, self.course.switching >> first);
            return [switches.select(exit, exit.min(key)), switches.select(entry, entry.max(key))];
        }
        [exit.min(key), entry.max(key)]
    }
}
