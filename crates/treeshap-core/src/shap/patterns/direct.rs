//! The leaves that get no table of patterns: each row meets each of the background's patterns.
//! This suits a very few rows, paths with more players than a pattern has bits, and interactions,
//! which for many rows and a short path tabulate every set of players instead.

use fearless_simd::{f64x8, prelude::*, u64x8};

use super::leaves::Leaves;
use super::profile::LeafProfile;
use super::{Job, PATTERN_BITS};
use crate::Result;
use crate::engine::{LANES, Octet, Sums};
use crate::shap::planes::{Chances, MOST_TABULATED_PLAYERS, Plane, add_entries, lane_weights};
use crate::shap::weights::Order;

#[derive(Debug, Default)]
pub(super) struct Scratch {
    planes: Vec<Plane>,
    /// The background patterns that one row can be paired with, and their weights.
    partners: Vec<(u64, f64)>,
    /// The same patterns, and what they give pairs.
    pair_terms: Vec<(u64, [f64; 3])>,
    chances: Chances,
    table: Vec<Octet>,
    patterns: Vec<u32>,
}

/// One leaf of the job's tree.
pub(super) struct Meeting<'a> {
    pub job: &'a Job<'a>,
    pub values: &'a [f64],
    /// The walk, which is at the leaf.
    pub leaves: &'a Leaves,
    pub background: LeafProfile<'a>,
}

impl Meeting<'_> {
    #[inline(always)]
    pub fn add<S: Simd>(&self, simd: S, sums: &mut Sums, scratch: &mut Scratch) -> Result<()> {
        let players = self.leaves.players();
        scratch.planes.clear();
        Plane::list_values(players, &mut scratch.planes);
        if let Some(pairs) = self.job.pairs {
            Plane::list_pairs(players, pairs, |_| true, &mut scratch.planes);
        }
        if self.repays_table(scratch.planes.len()) {
            self.add_from_table(simd, sums, scratch);
            return Ok(());
        }
        for row in 0..self.job.rows.n_rows() {
            self.job.monitor.check()?;
            self.add_row(simd, row, sums, scratch);
        }
        Ok(())
    }

    /// Compares rough cycles for one plane.
    fn repays_table(&self, n_planes: usize) -> bool {
        let n_players = self.leaves.players().len();
        let n_rows = self.job.rows.n_rows();
        if n_players > MOST_TABULATED_PLAYERS || n_rows < 8 {
            return false;
        }
        let n_patterns = self.background.weights.len();
        let n_partners = n_patterns as f64 * 0.77_f64.powi(n_players as i32);
        let meeting = 8 + n_patterns / n_planes + (6.0 * n_partners) as usize;
        (n_players << n_players) + 4 * n_rows < meeting * n_rows
    }

    #[inline(always)]
    fn add_from_table<S: Simd>(&self, simd: S, sums: &mut Sums, scratch: &mut Scratch) {
        let Scratch { planes, chances, table, patterns, .. } = scratch;
        let Job { rows, tree, weights, .. } = self.job;
        let n_players = self.leaves.players().len();
        let everyone = (1 << n_players) - 1;
        patterns.resize(rows.n_tiles() * LANES, 0);
        self.leaves.patterns(simd, patterns);
        table.resize(table.len().max(1 << n_players).max(4), Octet::ZERO);
        let LeafProfile { patterns: failed, weights: shares } = self.background;
        for (output, value) in tree.outputs().zip(self.values) {
            let failures =
                failed.iter().zip(shares).map(|(&failed, share)| (failed, share * value));
            chances.set_from_background(simd, n_players, failures);
            for plane in &*planes {
                chances.tabulate(simd, weights, plane.order, &plane.members, table);
                for (tile, patterns) in patterns.as_chunks::<LANES>().0.iter().enumerate() {
                    let entry = |row: usize| &table[(everyone ^ patterns[row % LANES]) as usize].0;
                    let sums = sums.columns_mut(tile, output);
                    add_entries(simd, rows.tile(tile).n_rows, entry, plane.columns(), sums);
                }
            }
        }
    }

    #[inline(always)]
    fn add_row<S: Simd>(&self, simd: S, row: usize, sums: &mut Sums, scratch: &mut Scratch) {
        let Scratch { planes, partners, pair_terms, .. } = scratch;
        let ours = self.leaves.pattern(row);
        let partners = self.find_partners(ours, partners);
        if partners.is_empty() {
            return;
        }
        let n_failed = ours.count_ones() as usize;
        let weights_of = |order, theirs: u64, weight: f64| {
            self.job.weights.of(order, theirs.count_ones() as usize, n_failed).map(|it| it * weight)
        };
        pair_terms.clear();
        if self.job.pairs.is_some() {
            let term = |&(theirs, weight): &_| (theirs, weights_of(Order::Pairs, theirs, weight));
            pair_terms.extend(partners.iter().map(term));
        }
        // From here on a partner's weight is its gain. All that the row fails lose alike.
        let mut loss = 0.0;
        for (theirs, weight) in &mut *partners {
            let [gained, _, lost] = weights_of(Order::Values, *theirs, *weight);
            *weight = gained;
            loss += lost;
        }

        let zero = f64x8::splat(simd, 0.0);
        for plane in &*planes {
            let members = u64x8::load_array_ref(simd, &plane.members);
            let undecided = members & !ours;
            let mut total = zero;
            if plane.order == Order::Values {
                for &(theirs, gain) in &*partners {
                    total += (members & theirs).simd_eq(0).select(zero, f64x8::splat(simd, gain));
                }
                total = undecided.simd_eq(0).select(f64x8::splat(simd, loss), total);
            } else {
                for &(theirs, weights) in &*pair_terms {
                    let from_row = u64x8::splat(simd, theirs);
                    // A player that neither fails makes no difference.
                    let matters = (undecided & from_row).simd_eq(undecided);
                    total += matters.select(lane_weights(simd, members, from_row, weights), zero);
                }
            }
            for (output, value) in self.job.tree.outputs().zip(self.values) {
                let sums = sums.columns_mut(row / LANES, output);
                for (&column, amount) in plane.columns().iter().zip((total * *value).to_array()) {
                    sums[column as usize].0[row % LANES] += amount;
                }
            }
        }
    }

    /// The background's patterns in which no player fails that the row fails too.
    #[inline(always)]
    fn find_partners<'a>(&self, ours: u64, room: &'a mut Vec<(u64, f64)>) -> &'a mut [(u64, f64)] {
        let LeafProfile { patterns, weights } = self.background;
        room.resize(room.len().max(weights.len()), (0, 0.0));
        let mut count = 0;
        // No branch here: whether a pattern fits cannot be predicted.
        let mut offer = |theirs: u64, weight: f64| {
            room[count] = (theirs, weight);
            count += usize::from(ours & theirs == 0);
        };
        if self.leaves.players().len() <= PATTERN_BITS {
            for (&theirs, &weight) in patterns.iter().zip(weights) {
                offer(theirs.into(), weight);
            }
        } else {
            let (low, high) = patterns.split_at(patterns.len() / 2);
            for ((&low, &high), &weight) in low.iter().zip(high).zip(weights) {
                offer(u64::from(high) << PATTERN_BITS | u64::from(low), weight);
            }
        }
        &mut room[..count]
    }
}
