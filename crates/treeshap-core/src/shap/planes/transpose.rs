//! Adds the entries that rows look up to their sums. An entry has columns in its lanes and the sums
//! have rows in theirs, so squares of numbers are transposed on the way.
//!
//! ```text
//!   entry of row 0:  | a0 b0 c0 d0 |          sums of a:  | a0 a1 a2 a3 |
//!   entry of row 1:  | a1 b1 c1 d1 |    ->    sums of b:  | b0 b1 b2 b3 |
//!   entry of row 2:  | a2 b2 c2 d2 |          sums of c:  | c0 c1 c2 c3 |
//!   entry of row 3:  | a3 b3 c3 d3 |          sums of d:  | d0 d1 d2 d3 |
//! ```

use fearless_simd::{f64x2, f64x4, mask64x4, prelude::*};

use super::Entry;
use crate::engine::{LANES, Lanes};

/// Adds the entry of each of a tile's first `n_rows` rows to `sums`, one lane to each of `columns`.
/// `entry` is also asked about the rows up to the end of the last vector.
#[inline(always)]
pub(in crate::shap) fn add_entries<'a, S: Simd>(
    simd: S,
    n_rows: usize,
    entry: impl Fn(usize) -> &'a Entry,
    columns: &[u32],
    sums: &mut [Lanes],
) {
    if const { S::f64s::LEN == 4 } {
        return match columns.len() {
            0..=2 => add_in_halves::<S, 1>(simd, n_rows, entry, columns, sums),
            3..=4 => add_in_halves::<S, 2>(simd, n_rows, entry, columns, sums),
            5..=6 => add_in_halves::<S, 3>(simd, n_rows, entry, columns, sums),
            _ => add_in_halves::<S, 4>(simd, n_rows, entry, columns, sums),
        };
    }
    add_squares(
        simd,
        n_rows,
        #[inline(always)]
        |first_row, first_lane, square| {
            for (row, lanes) in square.iter_mut().enumerate() {
                let entry = entry(first_row + row);
                *lanes = S::f64s::from_slice(simd, &entry[first_lane..][..S::f64s::LEN]);
            }
        },
        columns,
        sums,
    );
}

/// The same for vectors of four and `PAIRS` pairs of columns, of which the last may be half a pair.
/// Moving a number between the halves of such a vector is slow, so each half is loaded by itself.
#[inline(always)]
fn add_in_halves<'a, S: Simd, const PAIRS: usize>(
    simd: S,
    n_rows: usize,
    entry: impl Fn(usize) -> &'a Entry,
    columns: &[u32],
    sums: &mut [Lanes],
) {
    let Some(last) = sums.len().checked_sub(1) else { return };
    let target = |at: usize| columns.get(at).map_or(0, |&column| last.min(column as usize));
    let targets: [[usize; 2]; PAIRS] =
        std::array::from_fn(|at| [target(2 * at), target(2 * at + 1)]);
    let is_odd = mask64x4::from_bitmask(simd, 0b1010);
    let is_whole = columns.len() >= 2 * PAIRS;
    for first in (0..n_rows.min(LANES)).step_by(4) {
        let entries = [entry(first), entry(first + 1), entry(first + 2), entry(first + 3)];
        for (pair, targets) in targets.iter().enumerate() {
            let half = |row: usize| f64x2::from_slice(simd, &entries[row][2 * pair..][..2]);
            let even = half(0).combine(half(2));
            let odd = half(1).combine(half(3));
            let crossed = even.slide_within_blocks::<1>(odd);
            let terms = [is_odd.select(crossed, even), is_odd.select(odd, crossed)];
            for (side, &target) in targets.iter().enumerate() {
                if side == 0 || pair + 1 < PAIRS || is_whole {
                    let totals = &mut sums[last.min(target)].0[first / 4 * 4 % LANES..][..4];
                    (f64x4::from_slice(simd, totals) + terms[side]).store_slice(totals);
                }
            }
        }
    }
}

/// As [`add_entries`], for entries that are worked out. Given a first row and a first lane, `fill` turns a
/// square of zeros into one vector of lanes for each of as many rows.
#[inline(always)]
pub(in crate::shap) fn add_squares<S: Simd>(
    simd: S,
    n_rows: usize,
    fill: impl Fn(usize, usize, &mut [S::f64s]),
    columns: &[u32],
    sums: &mut [Lanes],
) {
    let side = S::f64s::LEN;
    let Some(last) = sums.len().checked_sub(1) else { return };
    for (part, columns) in columns.chunks(side).take(8 / side).enumerate() {
        let mut targets = [0; 8];
        for (at, target) in targets.iter_mut().enumerate().take(side) {
            *target = columns.get(at).map_or(0, |&column| column as usize);
        }
        for vector in 0..Lanes::vectors::<S>(n_rows) {
            let mut square = [S::f64s::splat(simd, 0.0); 8];
            fill(vector * side, part * side, &mut square[..side]);
            for _ in 0..side.ilog2() {
                let before = square;
                for at in 0..side / 2 {
                    (square[2 * at], square[2 * at + 1]) =
                        before[at].interleave(before[at + side / 2]);
                }
            }
            for at in 0..side {
                if at < columns.len() {
                    // The minimum changes nothing, but it takes the bounds check out of the loop.
                    let totals = &mut sums[last.min(targets[at])];
                    totals.store::<S>(vector, totals.load(simd, vector) + square[at]);
                }
            }
        }
    }
}
