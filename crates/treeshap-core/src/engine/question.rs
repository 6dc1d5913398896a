//! A split's test, put to one value or to a whole tile.

use fearless_simd::prelude::*;

use super::Tile;
use crate::{Ensemble, Side, Split, Test};

/// A split's test on a column of a [`Block`](super::Block).
#[derive(Debug, Clone)]
pub struct Question {
    /// What sends a value left.
    pub test: Test,
    /// The column.
    pub column: u32,
    /// Where a missing value goes.
    pub missing: Side,
}

impl Question {
    /// The question that a split of `model` asks.
    pub fn new(model: &Ensemble, split: &Split) -> Self {
        let column = model.column_of(split.feature).expect("the split belongs to the model");
        Self { test: split.test.clone(), column: column as u32, missing: split.missing }
    }

    /// Whether a prepared value goes left.
    #[inline(always)]
    pub fn sends_left(&self, value: f64) -> bool {
        self.test.sends_left(value, self.missing)
    }

    /// The rows of a tile that go left, as bits. Bits past the last row mean nothing.
    #[inline(always)]
    pub fn left_rows<S: Simd>(&self, simd: S, tile: Tile<'_>) -> u64 {
        let values = &tile.values[self.column as usize];
        let passing = match &self.test {
            &Test::AtMost(threshold) => values.passing(
                simd,
                #[inline(always)]
                |x| x.simd_le(threshold),
            ),
            Test::OneOf(set) => match set.as_word() {
                Some(word) => values.passing(
                    simd,
                    #[inline(always)]
                    |codes| in_word(simd, word, codes),
                ),
                None => (values.0[..tile.n_rows].iter().rev())
                    .fold(0, |bits, &code| bits << 1 | u64::from(set.contains(code))),
            },
        };
        let missing_go_left = 0_u64.wrapping_sub(u64::from(self.missing == Side::Left));
        passing | (tile.missing[self.column as usize] & missing_go_left)
    }
}

#[inline(always)]
fn in_word<S: Simd>(simd: S, word: u64, codes: S::f64s) -> S::mask64s {
    // Adding 2^52 leaves a whole number in the low bits of the mantissa.
    let shifts = (codes + 4_503_599_627_370_496.0).to_bits() & 63;
    let members = (S::u64s::splat(simd, word) >> shifts) & 1;
    members.simd_eq(1) & codes.simd_ge(0.0) & codes.simd_lt(64.0)
}
