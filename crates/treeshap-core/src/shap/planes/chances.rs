//! Tabulates a leaf: an entry for each set of players that a row may pass.

use fearless_simd::{f64x8, mask64x8, prelude::*, u64x8};
use fearless_simd_macros::simd;

use super::MOST_TABULATED_PLAYERS;
use crate::engine::Octet;
use crate::shap::weights::{Order, Weights};

/// The lanes of an octet of coalitions that have each of the first three players.
const LANES_WITH_PLAYER: [u64; 3] = [0b1010_1010, 0b1100_1100, 0b1111_0000];

/// `Z` of every coalition of a leaf's players, which are its bits by their positions on the path.
#[derive(Debug, Default)]
pub(in crate::shap) struct Chances {
    n_players: usize,
    octets: Vec<Octet>,
}

impl Chances {
    /// From the weight of the background rows that fail each set of players. Sets may repeat.
    #[inline(always)]
    pub fn set_from_background<S: Simd>(
        &mut self,
        simd: S,
        n_players: usize,
        failures: impl Iterator<Item = (u32, f64)>,
    ) {
        self.clear(n_players);
        for (failed, weight) in failures {
            *Octet::cell_mut(&mut self.octets, failed) += weight;
        }
        subset_sums(simd, &mut self.octets);
    }

    /// From each player's share of the cover: under the covers, players fail independently.
    #[inline(always)]
    pub fn set_from_shares<S: Simd>(&mut self, simd: S, shares: &[f64]) {
        self.clear(shares.len());
        let mut first = f64x8::splat(simd, 1.0);
        for (&share, known) in shares.iter().zip(LANES_WITH_PLAYER) {
            first = mask64x8::from_bitmask(simd, known).select(first, first * share);
        }
        first.store_array(&mut self.octets[0].0);
        for (nth, &share) in shares.iter().skip(3).enumerate() {
            let (unknown, known) = self.octets.split_at_mut(1 << nth);
            for (unknown, known) in unknown.iter_mut().zip(known) {
                *known = *unknown;
                (known.load(simd) * share).store_array(&mut unknown.0);
            }
        }
    }

    #[inline(always)]
    fn clear(&mut self, n_players: usize) {
        self.n_players = n_players;
        self.octets.clear();
        self.octets.resize((1_usize << n_players).div_ceil(8), Octet::ZERO);
    }

    /// What a leaf of 1 gives each lane, for each set of players that a row may pass. `members` are
    /// by positions on the path. `table` needs an entry for each set, and at least four.
    #[simd]
    pub fn tabulate<S: Simd>(
        &self,
        simd: S,
        weights: &Weights,
        order: Order,
        members: &[u64; 8],
        table: &mut [Octet],
    ) {
        let members = u64x8::load_array_ref(simd, members);
        let by_size = self.weights_by_size(weights, order);
        let table = &mut table[..4.max(1 << self.n_players)];
        // A row's entry is the sum of the terms of the subsets of what it passes. Two players at a
        // time halve the passes over the table, and the first two are summed as the terms are made.
        let mut coalition = u64x8::splat(simd, 0);
        let chances = self.octets.iter().flat_map(|octet| octet.0.as_chunks::<4>().0);
        for (at, (entries, chances)) in table.as_chunks_mut().0.iter_mut().zip(chances).enumerate()
        {
            let sizes = &by_size[at.count_ones() as usize..][..3];
            let terms = [
                lane_weights(simd, members, coalition, sizes[0]) * chances[0],
                lane_weights(simd, members, coalition + 1, sizes[1]) * chances[1],
                lane_weights(simd, members, coalition + 2, sizes[1]) * chances[2],
                lane_weights(simd, members, coalition + 3, sizes[2]) * chances[3],
            ];
            store_sums_of_four(terms, <[Octet; 4]>::each_mut(entries));
            coalition += 4;
        }
        let mut stride = 4;
        while 4 * stride <= table.len() {
            for run in table.chunks_exact_mut(4 * stride) {
                let (low, high) = run.split_at_mut(2 * stride);
                let (a, b) = low.split_at_mut(stride);
                let (c, d) = high.split_at_mut(stride);
                for (((a, b), c), d) in a.iter_mut().zip(b).zip(c).zip(d) {
                    let terms = [a.load(simd), b.load(simd), c.load(simd), d.load(simd)];
                    store_sums_of_four(terms, [a, b, c, d]);
                }
            }
            stride *= 4;
        }
        add_lower_halves(simd, table, stride);
    }

    /// The entry of [`Chances::tabulate`] for one set, summed in the same order. Those before it
    /// are overwritten.
    #[simd]
    pub fn tabulate_one<S: Simd>(
        &self,
        simd: S,
        weights: &Weights,
        order: Order,
        members: &[u64; 8],
        passed: u8,
        table: &mut [Octet],
    ) {
        let members = u64x8::load_array_ref(simd, members);
        let by_size = self.weights_by_size(weights, order);
        let mut len = 1 << passed.count_ones();
        let mut subset = 0_u8;
        for term in &mut table[..len] {
            let coalition = u64x8::splat(simd, subset.into());
            let of_size = by_size[subset.count_ones() as usize];
            let chance = Octet::cell(&self.octets, subset.into());
            (lane_weights(simd, members, coalition, of_size) * chance).store_array(&mut term.0);
            // The next larger subset.
            subset = subset.wrapping_sub(passed) & passed;
        }
        while len > 1 {
            len /= 2;
            for at in 0..len {
                let sum = table[2 * at].load(simd) + table[2 * at + 1].load(simd);
                sum.store_array(&mut table[at].0);
            }
        }
        table[usize::from(passed)] = table[0];
    }

    #[inline(always)]
    fn weights_by_size(
        &self,
        weights: &Weights,
        order: Order,
    ) -> [[f64; 3]; MOST_TABULATED_PLAYERS + 1] {
        let mut by_size = [[0.0; 3]; MOST_TABULATED_PLAYERS + 1];
        for (size, of_size) in by_size[..=self.n_players].iter_mut().enumerate() {
            *of_size = weights.of(order, size, self.n_players - size);
        }
        by_size
    }
}

/// For each lane, the one of `weights` for how many of its members are in `coalition`: all, only
/// one of two, or none.
#[inline(always)]
fn lane_weights<S: Simd>(
    simd: S,
    members: u64x8<S>,
    coalition: u64x8<S>,
    [all, one, none]: [f64; 3],
) -> f64x8<S> {
    let inside = members & coalition;
    let some = inside.simd_eq(members).select(f64x8::splat(simd, all), f64x8::splat(simd, one));
    inside.simd_eq(0).select(f64x8::splat(simd, none), some)
}

/// The subset sums over two players.
#[inline(always)]
fn store_sums_of_four<S: Simd>([a, b, c, d]: [f64x8<S>; 4], out: [&mut Octet; 4]) {
    a.store_array(&mut out[0].0);
    (a + b).store_array(&mut out[1].0);
    (a + c).store_array(&mut out[2].0);
    ((a + b) + (c + d)).store_array(&mut out[3].0);
}

/// Replaces the number at each set by the sum of those at its subsets.
#[inline(always)]
pub(in crate::shap) fn subset_sums<S: Simd>(simd: S, sets: &mut [Octet]) {
    let has = |player: usize| mask64x8::from_bitmask(simd, LANES_WITH_PLAYER[player]);
    for octet in sets.iter_mut() {
        let mut sums = octet.load(simd);
        sums = has(0).select(sums + sums.rotate_elements_right::<1>(), sums);
        sums = has(1).select(sums + sums.rotate_elements_right::<2>(), sums);
        sums = has(2).select(sums + sums.rotate_elements_right::<4>(), sums);
        sums.store_array(&mut octet.0);
    }
    add_lower_halves(simd, sets, 1);
}

/// The subset sums over the bits of an octet's index, from the bit `half` up.
#[inline(always)]
fn add_lower_halves<S: Simd>(simd: S, sets: &mut [Octet], mut half: usize) {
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
