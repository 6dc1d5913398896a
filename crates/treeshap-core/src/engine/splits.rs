//! Tests many rows at once at a split of the [`Forest`].

use fearless_simd::prelude::*;

use super::{Lanes, Tile};
use crate::model::forest::{FLAG_BITS, FlatNode, Forest, MISSING_LEFT, SPLIT};
use crate::{CategorySet, Intervals, Test};

/// Up to this many words, choosing among them in vectors beats looking each code up.
const MOST_VECTOR_WORDS: usize = 12;
const TWO_TO_52: f64 = (1_u64 << 52) as f64;

impl Forest {
    /// The rows of a tile that go left at a split, as bits. Bits past the last row mean nothing.
    #[inline(always)]
    pub fn left_rows<S: Simd>(&self, simd: S, node: &FlatNode, tile: Tile<'_>) -> u64 {
        let values = &tile.values[node.column()];
        let passing = match node.tests_set().then(|| self.set(node)) {
            Some(Test::OneOf(set)) => members(set, simd, values, tile.n_rows),
            Some(Test::Within(set)) => within(set, simd, values) & !tile.missing[node.column()],
            _ => at_most(node.threshold, simd, values),
        };
        let missing_go_left = 0_u64.wrapping_sub(u64::from(node.sends_missing_left()));
        passing | (tile.missing[node.column()] & missing_go_left)
    }
}

#[inline(always)]
fn at_most<S: Simd>(threshold: f64, simd: S, values: &Lanes) -> u64 {
    values.passing(
        simd,
        #[inline(always)]
        |x| x.simd_le(threshold),
    )
}

/// Each cut that a value is above takes it into the set, or out of it.
#[inline(always)]
fn within<S: Simd>(set: &Intervals, simd: S, values: &Lanes) -> u64 {
    let mut inside = if set.starts_inside { u64::MAX } else { 0 };
    for &cut in set.cuts.iter() {
        inside ^= !at_most(cut, simd, values);
    }
    inside
}

/// The first `n_rows` lanes that hold one of the codes, as bits.
#[inline(always)]
fn members<S: Simd>(set: &CategorySet, simd: S, values: &Lanes, n_rows: usize) -> u64 {
    let words = set.words();
    if words.len() > MOST_VECTOR_WORDS {
        let codes = values.0[..n_rows].iter().rev();
        return codes.fold(0, |rows, &code| rows << 1 | u64::from(set.contains(code)));
    }
    values.passing(
        simd,
        #[inline(always)]
        |values| {
            // Adding 2^52 leaves a whole number in the low bits of the mantissa.
            let codes = (values + TWO_TO_52).to_bits() - TWO_TO_52.to_bits();
            let mut word = S::u64s::splat(simd, 0);
            for (at, &bits) in (0..).zip(words) {
                word = (codes >> 6).simd_eq(at).select(S::u64s::splat(simd, bits), word);
            }
            ((word >> (codes & 63)) & 1).simd_eq(1)
        },
    )
}

/// A vector of [`FlatNode`]s.
pub struct NodeLanes<S: Simd> {
    /// As in [`FlatNode::threshold`].
    pub thresholds: S::f64s,
    links: S::u64s,
}

impl<S: Simd> NodeLanes<S> {
    #[inline(always)]
    pub(super) fn new(thresholds: S::f64s, links: S::u64s) -> Self {
        Self { thresholds, links }
    }

    #[inline(always)]
    fn lacks(&self, flag: u32) -> S::mask64s {
        (self.links & (u64::from(flag) << 32)).simd_eq(0)
    }

    /// The lanes that hold a leaf.
    #[inline(always)]
    pub fn leaves(&self) -> S::mask64s {
        self.lacks(SPLIT)
    }

    /// The columns.
    #[inline(always)]
    pub fn columns(&self) -> S::u64s {
        self.links >> (32 + FLAG_BITS)
    }

    /// The lanes in which a prepared number goes right.
    #[inline(always)]
    pub fn go_right(&self, values: S::f64s) -> S::mask64s {
        values.simd_gt(self.thresholds) | (values.is_nan() & self.lacks(MISSING_LEFT))
    }

    /// `places` with their nodes replaced: first by the child on the side that `right` says, and
    /// then by the other child.
    #[inline(always)]
    pub fn children(&self, places: S::u64s, right: S::mask64s) -> [S::u64s; 2] {
        const NODE: u64 = u32::MAX as u64;
        let left = (places & !NODE) | (self.links & NODE);
        [right.select(left + 1, left), right.select(left, left + 1)]
    }
}
