//! What a leaf of value 1 gives each player, for each pattern that a row may have.
//!
//! A row and a background row reach the leaf together only if no player fails both. If the row
//! fails `n` players and the background row `p`, each of the `p` gains `(p - 1)! n! / (p + n)!` and
//! each of the `n` loses `p! (n - 1)! / (p + n)!`. There are two ways to sum that over the
//! background, and each leaf takes the cheaper.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use super::MOST_PLAYERS;
use super::cluster::{Octet, Table};
use super::distinct::Patterns;
use super::profile::LeafProfile;

/// Subset sums need two arrays of 2^players numbers.
const MOST_SUMMED_PLAYERS: usize = 18;

/// For `n` players that the row fails and `p` that the background row fails, `[n][p]` is what each
/// of the `p` gains and what each of the `n` loses.
#[derive(Debug)]
pub(in crate::shap) struct Weights(Box<[[[f64; 2]; MOST_PLAYERS + 1]; MOST_PLAYERS + 1]>);

impl Weights {
    pub fn shapley() -> Self {
        // The integral of t^a (1 - t)^b, by recurrence because factorials lose precision.
        let beta = |a: usize, b: usize| {
            (1..=b).fold(1.0 / (a + 1) as f64, |beta, k| beta * k as f64 / (a + k + 1) as f64)
        };
        let pair = |n: usize, p: usize| {
            [if p > 0 { beta(p - 1, n) } else { 0.0 }, if n > 0 { beta(p, n - 1) } else { 0.0 }]
        };
        Self(Box::new(std::array::from_fn(|n| std::array::from_fn(|p| pair(n, p)))))
    }
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    with: Vec<Octet>,
    without: Vec<Octet>,
    in_columns: Vec<u32>,
}

impl Scratch {
    /// Appends an entry for each of `rows` to `table`. `columns` gives each position's column there.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        weights: &Weights,
        background: LeafProfile<'_>,
        rows: Patterns<'_>,
        columns: &[u8],
        table: Table<'_>,
    ) {
        let n_players = columns.len();
        let planes = table.planes;
        let entries = table.append(rows.len());
        // Rough cycles, from profiles.
        let n_background = background.patterns.len();
        let scanning = rows.len() * (24 + n_background / 8 + 4 * (n_background >> (n_players / 3)));
        let summing = || ((n_players + 4) << n_players) / 4 + rows.len() * (n_players + 2);
        if n_players <= MOST_SUMMED_PLAYERS && summing() < scanning {
            self.sum_subsets(simd, weights, background, n_players);
            self.read_sums(rows, columns, entries, planes);
        } else {
            match planes {
                1 => self.scan::<S, 1>(simd, weights, background, rows, columns, entries),
                2 => self.scan::<S, 2>(simd, weights, background, rows, columns, entries),
                3 => self.scan::<S, 3>(simd, weights, background, rows, columns, entries),
                _ => self.scan::<S, 4>(simd, weights, background, rows, columns, entries),
            }
        }
    }

    /// Tests each row pattern against every background pattern, a vector of them at a time.
    #[inline(always)]
    fn scan<S: Simd, const PLANES: usize>(
        &mut self,
        simd: S,
        weights: &Weights,
        background: LeafProfile<'_>,
        rows: Patterns<'_>,
        columns: &[u8],
        entries: &mut [Octet],
    ) {
        let (width, n_background) = (S::u32s::LEN, background.patterns.len());
        self.in_columns.clear();
        self.in_columns.extend_from_slice(background.patterns);
        self.in_columns.resize(n_background.next_multiple_of(64), 0);
        for patterns in
            self.in_columns[..n_background.next_multiple_of(width)].chunks_exact_mut(width)
        {
            to_columns::<S>(S::u32s::from_slice(simd, patterns), columns).store_slice(patterns);
        }
        let zero = f64x8::splat(simd, 0.0);
        let mask = |pattern: u32, plane: usize| {
            mask64x8::from_bitmask(simd, u64::from(pattern >> (8 * plane)))
        };

        for (part, entries) in entries.chunks_mut(width * PLANES).enumerate() {
            let patterns =
                S::u32s::from_fn(simd, |lane| rows.get((part * width + lane).min(rows.len() - 1)));
            let patterns = to_columns::<S>(patterns, columns);
            for (&row, entry) in patterns.as_slice().iter().zip(entries.chunks_exact_mut(PLANES)) {
                let weights = &weights.0[row.count_ones() as usize];
                let (mut gains, mut loss) = ([zero; PLANES], 0.0);
                for (word, others) in self.in_columns.chunks_exact(64).enumerate() {
                    let mut disjoint = 0;
                    for (at, others) in others.chunks_exact(width).enumerate() {
                        let shared = S::u32s::from_slice(simd, others) & row;
                        disjoint |= shared.simd_eq(0).to_bitmask() << (at * width);
                    }
                    disjoint &= u64::MAX >> (64 * (word + 1)).saturating_sub(n_background);
                    while disjoint != 0 {
                        let at = disjoint.trailing_zeros() as usize;
                        disjoint &= disjoint - 1;
                        let (other, weight) = (others[at], background.weights[64 * word + at]);
                        let [gain, lost] = weights[other.count_ones() as usize];
                        loss += weight * lost;
                        for (plane, gains) in gains.iter_mut().enumerate() {
                            *gains = mask(other, plane).select(*gains + weight * gain, *gains);
                        }
                    }
                }
                for (plane, (gains, octet)) in gains.into_iter().zip(entry).enumerate() {
                    mask(row, plane).select(zero - loss, gains).store_array(&mut octet.0);
                }
            }
        }
    }

    /// With `Z(S)` the weight of background rows that fail no player outside `S`, and `C` the
    /// players that a row passes, player `j` gets the sum over `S` within `C` of `Z(S)` times its
    /// gain if it is in `S`, or minus its loss if not. That is `with[C] - without[C - j]` for the
    /// two subset sums computed here.
    #[inline(always)]
    fn sum_subsets<S: Simd>(
        &mut self,
        simd: S,
        weights: &Weights,
        background: LeafProfile<'_>,
        n_players: usize,
    ) {
        let len = (1_usize << n_players).div_ceil(8);
        self.with.clear();
        self.with.resize(len, Octet::ZERO);
        self.without.resize(len, Octet::ZERO);
        for (&pattern, weight) in background.patterns.iter().zip(background.weights) {
            *Octet::cell_mut(&mut self.with, pattern) += weight;
        }
        subset_sums(simd, &mut self.with);

        // The weights of eight consecutive sets, by the size of the first.
        let mut by_size = [[Octet::ZERO; 2]; MOST_SUMMED_PLAYERS - 2];
        for (first, [gains, both]) in by_size.iter_mut().enumerate().take(n_players.max(3) - 2) {
            for lane in 0..8_usize {
                let size = (first + lane.count_ones() as usize).min(n_players);
                let [gain, loss] = weights.0[n_players - size][size];
                (gains.0[lane], both.0[lane]) = (gain, gain + loss);
            }
        }
        for (at, (with, without)) in self.with.iter_mut().zip(&mut self.without).enumerate() {
            let ([gains, both], reach) = (&by_size[at.count_ones() as usize], with.load(simd));
            (reach * gains.load(simd)).store_array(&mut with.0);
            (reach * both.load(simd)).store_array(&mut without.0);
        }
        subset_sums(simd, &mut self.with);
        subset_sums(simd, &mut self.without);
    }

    #[inline(always)]
    fn read_sums(&self, rows: Patterns<'_>, columns: &[u8], entries: &mut [Octet], planes: usize) {
        let everyone = (1 << columns.len()) - 1;
        for (at, entry) in entries.chunks_exact_mut(planes).enumerate() {
            let passed = everyone & !rows.get(at);
            let with = Octet::cell(&self.with, passed);
            entry.fill(Octet::ZERO);
            for (position, &column) in columns.iter().enumerate() {
                let without = Octet::cell(&self.without, passed & !(1 << position));
                *Octet::cell_mut(entry, column.into()) = with - without;
            }
        }
    }
}

/// Moves each pattern's bits from positions on the path to columns of the table.
#[inline(always)]
fn to_columns<S: Simd>(patterns: S::u32s, columns: &[u8]) -> S::u32s {
    let mut moved = S::u32s::splat(patterns.token(), 0);
    for (position, &column) in columns.iter().enumerate() {
        moved = (patterns & (1 << position)).simd_eq(0).select(moved, moved | (1 << column));
    }
    moved
}

/// Replaces the number at each set by the sum of those at its subsets.
#[inline(always)]
fn subset_sums<S: Simd>(simd: S, sets: &mut [Octet]) {
    let has = |lanes: u64| mask64x8::from_bitmask(simd, lanes);
    for octet in sets.iter_mut() {
        let mut sums = octet.load(simd);
        sums = has(0b1010_1010).select(sums + sums.rotate_elements_right::<1>(), sums);
        sums = has(0b1100_1100).select(sums + sums.rotate_elements_right::<2>(), sums);
        sums = has(0b1111_0000).select(sums + sums.rotate_elements_right::<4>(), sums);
        sums.store_array(&mut octet.0);
    }
    let mut half = 1;
    while half < sets.len() {
        for pair in sets.chunks_exact_mut(2 * half) {
            let (lacking, having) = pair.split_at_mut(half);
            for (lacking, having) in lacking.iter().zip(having) {
                (having.load(simd) + lacking.load(simd)).store_array(&mut having.0);
            }
        }
        half *= 2;
    }
}
