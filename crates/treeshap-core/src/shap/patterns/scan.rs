//! Fills a leaf's table from the background patterns that each row pattern can be paired with.
//!
//! In a deep leaf those are few, and no branch can predict which. So they are found 64 at a time as
//! bits, and then taken from a queue one bit at a time.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use super::distinct::Patterns;
use super::profile::LeafProfile;
use crate::engine::Octet;
use crate::shap::weights::Weights;
use crate::{Monitor, Result};

/// Positions are looked up in runs of this many.
const RUN: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Scratch {
    rows: Vec<u32>,
    /// The partners still to be added, and the entry that they are for.
    queue: Vec<(u64, usize)>,
    losses: Vec<f64>,
    word: Box<PatternWord>,
}

/// Up to 64 background patterns. Only the first `PLANES` of each entry in `gains` are used.
#[derive(Debug)]
struct PatternWord {
    /// For each run of positions and each way to fail them, the patterns that pass those.
    partners: [[u64; 1 << RUN]; 32 / RUN],
    /// Each pattern's weight, in the columns that it fails.
    gains: [[Octet; 4]; 64],
    weights: [f64; 64],
    sizes: [u8; 64],
}

impl Default for PatternWord {
    fn default() -> Self {
        Self {
            partners: Default::default(),
            gains: [[Octet::ZERO; 4]; 64],
            weights: [0.0; 64],
            sizes: [0; 64],
        }
    }
}

pub(super) struct Scan<'a> {
    pub weights: &'a Weights,
    pub background: LeafProfile<'a>,
    pub rows: Patterns<'a>,
    pub columns: &'a [u8],
    pub monitor: &'a Monitor,
}

impl Scan<'_> {
    #[inline(always)]
    pub fn fill<S: Simd, const PLANES: usize>(
        &self,
        simd: S,
        entries: &mut [Octet],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { rows, queue, losses, word } = scratch;
        let entries = entries.as_chunks_mut::<PLANES>().0;
        let n_rows = self.rows.len();
        rows.clear();
        match self.rows {
            Patterns::All(_) => rows.extend(0..n_rows as u32),
            Patterns::Listed(patterns) => rows.extend_from_slice(patterns),
        }
        entries.fill([Octet::ZERO; PLANES]);
        losses.clear();
        losses.resize(n_rows, 0.0);
        queue.resize(queue.len().max(n_rows + 1), (0, 0));

        for (patterns, weights) in
            self.background.patterns.chunks(64).zip(self.background.weights.chunks(64))
        {
            self.monitor.check()?;
            self.describe::<S, PLANES>(simd, patterns, weights, word);
            let mut len = 0;
            for (entry, &row) in rows.iter().enumerate() {
                let mut partners = u64::MAX;
                for (run, table) in word.partners[..8 * PLANES / RUN].iter().enumerate() {
                    partners &= table[(row >> (run * RUN)) as usize % (1 << RUN)];
                }
                queue[len] = (partners, entry);
                len += usize::from(partners != 0);
            }
            while len > 0 {
                for at in 0..std::mem::take(&mut len) {
                    let (partners, entry) = queue[at];
                    let partner = partners.trailing_zeros() as usize % 64;
                    let [gain, loss] = self.weights.0[rows[entry].count_ones() as usize]
                        [usize::from(word.sizes[partner]) % 64];
                    for (octet, gains) in entries[entry].iter_mut().zip(&word.gains[partner]) {
                        gains.load(simd).mul_add(gain, octet.load(simd)).store_array(&mut octet.0);
                    }
                    losses[entry] -= loss * word.weights[partner];
                    let rest = partners & partners.wrapping_sub(1);
                    queue[len] = (rest, entry);
                    len += usize::from(rest != 0);
                }
            }
        }

        rows.resize(n_rows.next_multiple_of(S::u32s::LEN), 0);
        self.move_to_columns(simd, rows);
        for ((entry, &row), &loss) in entries.iter_mut().zip(&*rows).zip(&*losses) {
            for (plane, octet) in entry.iter_mut().enumerate() {
                in_plane(simd, row, plane)
                    .select(f64x8::splat(simd, loss), octet.load(simd))
                    .store_array(&mut octet.0);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn describe<S: Simd, const PLANES: usize>(
        &self,
        simd: S,
        patterns: &[u32],
        weights: &[f64],
        word: &mut PatternWord,
    ) {
        let mut padded = [0; 64];
        padded[..patterns.len()].copy_from_slice(patterns);
        for (run, table) in word.partners[..8 * PLANES / RUN].iter_mut().enumerate() {
            table[0] = u64::MAX >> (64 - patterns.len());
            for position in 0..RUN {
                let mut passing = 0;
                for (at, patterns) in padded.chunks_exact(S::u32s::LEN).enumerate() {
                    let failed =
                        S::u32s::from_slice(simd, patterns) & (1 << (run * RUN + position));
                    passing |= failed.simd_eq(0).to_bitmask() << (at * S::u32s::LEN);
                }
                for others in 0..1 << position {
                    table[others | 1 << position] = table[others] & passing;
                }
            }
        }
        self.move_to_columns(simd, &mut padded);
        for (at, (&pattern, &weight)) in padded.iter().zip(weights).enumerate() {
            word.weights[at] = weight;
            word.sizes[at] = pattern.count_ones() as u8;
            for (plane, octet) in word.gains[at][..PLANES].iter_mut().enumerate() {
                in_plane(simd, pattern, plane)
                    .select(f64x8::splat(simd, weight), f64x8::splat(simd, 0.0))
                    .store_array(&mut octet.0);
            }
        }
    }

    /// Moves each pattern's bits from positions on the path to columns of the table.
    #[inline(always)]
    fn move_to_columns<S: Simd>(&self, simd: S, patterns: &mut [u32]) {
        for patterns in patterns.chunks_exact_mut(S::u32s::LEN) {
            let mut rest = S::u32s::from_slice(simd, patterns);
            let mut moved = S::u32s::splat(simd, 0);
            for &column in self.columns {
                moved |= (rest & 1) << u32::from(column);
                rest >>= 1;
            }
            moved.store_slice(patterns);
        }
    }
}

#[inline(always)]
fn in_plane<S: Simd>(simd: S, columns: u32, plane: usize) -> mask64x8<S> {
    mask64x8::from_bitmask(simd, u64::from(columns >> (8 * plane)))
}
