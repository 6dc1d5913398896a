//! Each row meets the background's patterns at a leaf, one row after another.
//!
//! A row's *partners* are the patterns in which no player fails that the row fails too. The players
//! that a partner fails come from the row, and those that the row fails from the partner. No other
//! player makes a difference, so the work grows with the failures and not with the path.

use fearless_simd::prelude::*;

use super::profile::LeafProfile;
use super::{CurrentLeaf, PATTERN_BITS};
use crate::Result;
use crate::engine::{LANES, Sums};
use crate::shap::pair_numbers::PairNumbers;
use crate::shap::weights::{MOST_PLAYERS, Order};

/// Players are known by their positions on the path.
type ByPlayer<T> = [T; MOST_PLAYERS];

#[derive(Debug, Default)]
pub(super) struct Meeting {
    /// One row's partners, with their weights.
    partners: Vec<(u64, f64)>,
    /// The column of each pair of players.
    pair_columns: Vec<ByPlayer<u32>>,
    /// What a pair gets if both come from the row, by its later player. It is zero between rows.
    from_row: Vec<ByPlayer<f64>>,
    /// What one row gets from a leaf of 1, by column.
    amounts: Vec<(u32, f64)>,
}

impl Meeting {
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, leaf: &CurrentLeaf<'_>, sums: &mut Sums) -> Result<()> {
        let job = leaf.job;
        let players = leaf.walk.players();
        let mut has_columns = false;
        for row in 0..job.rows.n_rows() {
            job.monitor.check()?;
            let ours = leaf.walk.pattern(row);
            self.find_partners(simd, ours, players.len(), leaf.background);
            if self.partners.is_empty() {
                continue;
            }
            self.amounts.clear();
            self.list_values(leaf, ours);
            if let Some(numbers) = job.pairs {
                if !has_columns {
                    self.find_columns(players, numbers);
                    has_columns = true;
                }
                self.list_pairs(leaf, ours);
            }
            for (output, value) in job.tree.outputs().zip(leaf.values) {
                let sums = sums.columns_mut(row / LANES, output);
                for &(column, amount) in &self.amounts {
                    sums[column as usize].0[row % LANES] += value * amount;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn find_partners<S: Simd>(
        &mut self,
        simd: S,
        ours: u64,
        n_players: usize,
        background: LeafProfile<'_>,
    ) {
        let LeafProfile { patterns, weights } = background;
        let is_halved = n_players > PATTERN_BITS;
        let n_low = if is_halved { patterns.len() / 2 } else { patterns.len() };
        let (low, high) = patterns.split_at(n_low);
        self.partners.clear();
        for (word, weights) in weights.chunks(64).enumerate() {
            let range = 64 * word..64 * word + weights.len();
            let low = &low[range.clone()];
            let mut fitting = disjoint(simd, low, ours as u32);
            let high = high.get(range).unwrap_or_default();
            if is_halved {
                fitting &= disjoint(simd, high, (ours >> PATTERN_BITS) as u32);
            }
            for at in members(fitting) {
                let high = high.get(at).map_or(0, |&half| u64::from(half) << PATTERN_BITS);
                self.partners.push((high | u64::from(low[at]), weights[at]));
            }
        }
    }

    #[inline(always)]
    fn list_values(&mut self, leaf: &CurrentLeaf<'_>, ours: u64) {
        let mut gains: ByPlayer<f64> = [0.0; MOST_PLAYERS];
        let mut loss = 0.0;
        let mut gainers = 0;
        for &(theirs, weight) in &self.partners {
            let [gained, _, lost] = leaf.job.weights.of(Order::Values, size(theirs), size(ours));
            for player in members(theirs) {
                gains[player] += weight * gained;
            }
            loss += weight * lost;
            gainers |= theirs;
        }
        let columns = leaf.walk.players();
        self.amounts.extend(members(gainers).map(|player| (columns[player], gains[player])));
        self.amounts.extend(members(ours).map(|player| (columns[player], loss)));
    }

    fn find_columns(&mut self, players: &[u32], numbers: &PairNumbers) {
        let room = self.from_row.len().max(players.len());
        self.pair_columns.resize(room, [0; MOST_PLAYERS]);
        self.from_row.resize(room, [0.0; MOST_PLAYERS]);
        for (later, &player) in players.iter().enumerate() {
            for (earlier, &other) in players[..later].iter().enumerate() {
                let column = numbers.column(player, other);
                self.pair_columns[later][earlier] = column;
                self.pair_columns[earlier][later] = column;
            }
        }
    }

    #[inline(always)]
    fn list_pairs(&mut self, leaf: &CurrentLeaf<'_>, ours: u64) {
        let Self { partners, pair_columns, from_row, amounts } = self;
        // For a player from the row, with any one that the row fails.
        let mut mixed: ByPlayer<f64> = [0.0; MOST_PLAYERS];
        // For any two that the row fails.
        let mut from_partners = 0.0;
        let mut gainers = 0;
        for &(theirs, weight) in &*partners {
            let [both, one, neither] = leaf.job.weights.of(Order::Pairs, size(theirs), size(ours));
            for later in members(theirs) {
                mixed[later] += weight * one;
                for earlier in members(theirs & below(later)) {
                    from_row[later][earlier] += weight * both;
                }
            }
            from_partners += weight * neither;
            gainers |= theirs;
        }
        for gainer in members(gainers) {
            let columns = &pair_columns[gainer];
            for earlier in members(gainers & below(gainer)) {
                amounts.push((columns[earlier], std::mem::take(&mut from_row[gainer][earlier])));
            }
            amounts.extend(members(ours).map(|loser| (columns[loser], mixed[gainer])));
        }
        for loser in members(ours) {
            let columns = &pair_columns[loser];
            let earlier_losers = members(ours & below(loser));
            amounts.extend(earlier_losers.map(|earlier| (columns[earlier], from_partners)));
        }
    }
}

/// A bit for each of up to 64 patterns that shares no player with `ours`.
#[inline(always)]
fn disjoint<S: Simd>(simd: S, patterns: &[u32], ours: u32) -> u64 {
    let mut bits = 0;
    let vectors = patterns.chunks_exact(S::u32s::LEN);
    let n_whole = patterns.len() - vectors.remainder().len();
    for (nth, vector) in vectors.enumerate() {
        let shared = S::u32s::from_slice(simd, vector) & ours;
        bits |= shared.simd_eq(0).to_bitmask() << (nth * S::u32s::LEN);
    }
    for (at, pattern) in patterns.iter().enumerate().skip(n_whole) {
        bits |= u64::from(pattern & ours == 0) << at;
    }
    bits
}

/// The positions of the bits that are set, from the lowest.
#[inline(always)]
fn members(mut set: u64) -> impl Iterator<Item = usize> {
    (0..set.count_ones()).map(move |_| {
        let lowest = set.trailing_zeros() as usize % 64;
        set &= set - 1;
        lowest
    })
}

#[inline(always)]
fn size(set: u64) -> usize {
    set.count_ones() as usize
}

/// The set of all players before `player`.
#[inline(always)]
fn below(player: usize) -> u64 {
    (1 << player) - 1
}
