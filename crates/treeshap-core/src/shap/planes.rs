//! What a leaf gives eight players, or eight pairs of players, at once.
//!
//! A player *fails* a leaf if its value goes the other way at some split on the leaf's path. The
//! worth of a coalition `S` is then the leaf's value times `Z(S)`, the chance that no player outside
//! `S` fails in the background, or 0 if the row fails a player inside `S`. A Shapley value, a
//! Banzhaf value and an interaction are each a weighted sum of those worths, so one routine serves
//! all three, and any game that can supply `Z`.

use fearless_simd::{f64x2, f64x4, f64x8, mask64x4, mask64x8, prelude::*, u64x8};
use fearless_simd_macros::simd;

use super::pair_numbers::PairNumbers;
use super::weights::{Order, Weights};
use crate::engine::{LANES, Lanes, Octet};

/// A table of every set of this many players takes 4 MiB.
pub(super) const MOST_TABULATED_PLAYERS: usize = 16;

/// One number for each lane of a [`Plane`].
pub(super) type Entry = [f64; 8];

/// Up to eight results of one order, which share the lanes of an [`Entry`].
#[derive(Debug, Clone, Copy)]
pub(super) struct Plane {
    pub order: Order,
    len: usize,
    /// Each lane's one or two players, as bits by their place in some list of players.
    pub members: [u64; 8],
    columns: [u32; 8],
}

impl Plane {
    /// The column of the sums that each lane in use adds to.
    #[inline(always)]
    pub fn columns(&self) -> &[u32] {
        &self.columns[..self.len]
    }

    /// Appends the planes for the values of `players`.
    pub fn list_values(players: &[u32], planes: &mut Vec<Self>) {
        let first = planes.len();
        for (place, &player) in players.iter().enumerate() {
            Self::add_lane(planes, first, Order::Values, 1 << place, player);
        }
    }

    /// Appends the planes for the pairs of `players`. `meets` says which of them share a path.
    pub fn list_pairs(
        players: &[u32],
        numbers: &PairNumbers,
        meets: impl Fn(u64) -> bool,
        planes: &mut Vec<Self>,
    ) {
        let first = planes.len();
        for (b, &second) in players.iter().enumerate() {
            for (a, &other) in players[..b].iter().enumerate() {
                let members = 1 << a | 1 << b;
                if meets(members) {
                    let column = numbers.column(other, second);
                    Self::add_lane(planes, first, Order::Pairs, members, column);
                }
            }
        }
    }

    /// Uses the last plane if it has room and is not before `first`.
    fn add_lane(planes: &mut Vec<Self>, first: usize, order: Order, members: u64, column: u32) {
        if planes[first..].last().is_none_or(|plane| plane.len == 8) {
            planes.push(Self { order, len: 0, members: [0; 8], columns: [0; 8] });
        }
        let plane = planes.last_mut().expect("one was just added");
        plane.members[plane.len] = members;
        plane.columns[plane.len] = column;
        plane.len += 1;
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

/// `Z` of every coalition of a leaf's players, which are its bits by their positions on the path.
#[derive(Debug, Default)]
pub(super) struct Chances {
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

/// The lanes of an octet of coalitions that have each of the first three players.
const LANES_WITH_PLAYER: [u64; 3] = [0b1010_1010, 0b1100_1100, 0b1111_0000];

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
pub(super) fn subset_sums<S: Simd>(simd: S, sets: &mut [Octet]) {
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

/// Adds the entry of each of a tile's first `n_rows` rows to `sums`, one lane to each of `columns`.
/// `entry` is also asked about the rows up to the end of the last vector.
#[inline(always)]
pub(super) fn add_entries<'a, S: Simd>(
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
pub(super) fn add_squares<S: Simd>(
    simd: S,
    n_rows: usize,
    fill: impl Fn(usize, usize, &mut [S::f64s]),
    columns: &[u32],
    sums: &mut [Lanes],
) {
    // Entries have the columns in their lanes, and sums the rows, so squares are transposed.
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
