//! One number for each of 64 rows, so that a test on all of them fits in a `u64`.

use fearless_simd::{f64x8, prelude::*};

/// The rows in a [`Tile`](super::Tile).
pub const LANES: usize = 64;

/// One number for each row of a tile, aligned for the widest vectors.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    /// All zeros.
    pub const ZERO: Self = Self([0.0; LANES]);

    /// How many of the machine's vectors it takes to cover `rows` lanes.
    #[inline(always)]
    pub fn vectors<S: Simd>(rows: usize) -> usize {
        rows.min(LANES).div_ceil(S::f64s::LEN)
    }

    /// Brings the numbers into the cache.
    #[inline(always)]
    pub(crate) fn fetch(&self) {
        crate::memory::fetch(self.0.as_chunks::<8>().0, f64::to_bits);
    }

    /// Loads one vector.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, vector: usize) -> S::f64s {
        // The remainder changes nothing, but it lets the compiler drop the bounds check.
        S::f64s::from_slice(simd, &self.0[vector * S::f64s::LEN % LANES..][..S::f64s::LEN])
    }

    /// Stores one vector.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: usize, values: S::f64s) {
        values.store_slice(&mut self.0[vector * S::f64s::LEN % LANES..][..S::f64s::LEN]);
    }

    /// Adds `a * b` to one vector.
    #[inline(always)]
    pub fn add_product<S: Simd>(&mut self, simd: S, vector: usize, a: S::f64s, b: S::f64s) {
        self.store::<S>(vector, a.mul_add(b, self.load(simd, vector)));
    }

    /// The part of a tile's bit mask that belongs to one vector.
    #[inline(always)]
    pub fn mask<S: Simd>(simd: S, bits: u64, vector: usize) -> S::mask64s {
        S::mask64s::from_bitmask(simd, bits >> (vector * S::f64s::LEN % LANES))
    }

    /// The lanes that pass `test`, as bits.
    #[inline(always)]
    pub fn passing<S: Simd>(&self, simd: S, test: impl Fn(S::f64s) -> S::mask64s) -> u64 {
        let mut bits = 0;
        // Narrowing eight masks into one is cheaper than moving each to an integer register.
        for first in (0..Self::vectors::<S>(LANES)).step_by(8) {
            macro_rules! four {
                ($at:expr) => {{
                    let low = test(self.load(simd, $at)).narrow(test(self.load(simd, $at + 1)));
                    low.narrow(
                        test(self.load(simd, $at + 2)).narrow(test(self.load(simd, $at + 3))),
                    )
                }};
            }
            bits |= four!(first).narrow(four!(first + 4)).to_bitmask() << (first * S::f64s::LEN);
        }
        bits
    }
}

/// Eight numbers, aligned for the widest vectors.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Octet(pub [f64; 8]);

impl Octet {
    pub const ZERO: Self = Self([0.0; 8]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn cell(octets: &[Self], at: u32) -> f64 {
        octets[at as usize / 8].0[at as usize % 8]
    }

    #[inline(always)]
    pub fn cell_mut(octets: &mut [Self], at: u32) -> &mut f64 {
        &mut octets[at as usize / 8].0[at as usize % 8]
    }
}
