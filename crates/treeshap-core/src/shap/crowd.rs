//! Interventional values for one row at a time, with a *crowd* of background rows going down a deep
//! tree together as bits.
//!
//! A background row drops out where it fails a player that the row fails too, and a subtree that
//! all have dropped out of is never visited. Those that reach a leaf add their gains by position on
//! the path, and a position's gains go to its player when the walk leaves the fork that opened it.
//!
//! ```text
//!                      background rows 0 ... 127, a bit each
//!   members:           | 1 1 0 1 1 0 ... |                        still with the row on this edge
//!   failed, position 0 | 0 1 0 0 1 1 ... |    gains[0]
//!   failed, position 1 | 1 0 1 0 1 0 ... |    gains[1]
//!                        ^ at a leaf, a member adds to the gains of the positions that it has failed
//! ```

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::plan::{NO_LEAF, ROOT, TreePlan};
use super::row::RowValues;
use super::weights::{MOST_PLAYERS, Weights};
use crate::engine::{FlatNode, Forest, LANES, Lanes, Splitter, WeightedBlock};
use crate::{Monitor, Result};

/// The walk recurses, so its depth is bounded to fit a small stack.
pub(super) const MOST_DEPTH: usize = 128;
/// The tiles of background rows in a crowd.
const TILES: usize = 2;
/// The background rows in a crowd.
pub(super) const CROWD: usize = TILES * LANES;

/// A bit for each background row of a crowd.
type CrowdBits = [u64; TILES];

/// One output of one tree.
pub(super) struct Job<'a> {
    pub forest: &'a Forest,
    pub plan: &'a TreePlan,
    /// Which of the tree's outputs.
    pub output: usize,
    pub row: &'a RowValues,
    pub background: &'a WeightedBlock,
    pub weights: &'a Weights,
    pub monitor: &'a Monitor,
}

/// What holds on one edge.
#[derive(Clone, Copy)]
struct Edge {
    /// The background rows that can come this far together with the row.
    members: CrowdBits,
    /// The positions that the row has failed, as bits.
    row_failed: u64,
    n_players: usize,
}

#[repr(C, align(64))]
struct Descent<'a> {
    /// For each tile and position, the background rows that have failed it.
    failed: [[u64; MOST_PLAYERS]; TILES],
    /// For each position, what it has gained since it was opened.
    gains: Lanes,
    job: &'a Job<'a>,
    leaves: &'a [[f64; 2]],
    tiles: [Splitter<'a>; TILES],
    /// The crowd's weights.
    shares: &'a [f64],
    totals: &'a mut [f64],
}

/// Adds the row's values to `totals`, which has one for each player.
#[simd]
pub(super) fn add<S: Simd>(simd: S, job: &Job<'_>, totals: &mut [f64]) -> Result<()> {
    let rows = &job.background.rows;
    for (crowd, shares) in job.background.weights.chunks(CROWD).enumerate() {
        job.monitor.check()?;
        let tiles: [usize; TILES] = std::array::from_fn(|nth| crowd * TILES + nth);
        let members = |tile| if tile < rows.n_tiles() { rows.tile(tile).all_rows() } else { 0 };
        let mut descent = Descent {
            failed: [[0; MOST_PLAYERS]; TILES],
            gains: Lanes::ZERO,
            job,
            leaves: job.plan.leaves(job.output),
            tiles: tiles.map(|tile| rows.splitter(job.forest, tile.min(rows.n_tiles() - 1))),
            shares,
            totals,
        };
        descent.visit(simd, 0, Edge { members: tiles.map(members), row_failed: 0, n_players: 0 });
    }
    Ok(())
}

impl Descent<'_> {
    /// Walks a subtree. Gives what its leaves take from each player that the row has failed above.
    #[simd]
    fn visit<S: Simd>(&mut self, simd: S, at: usize, above: Edge) -> f64 {
        let fork = &self.job.plan.forks[at];
        let position = usize::from(fork.position) % MOST_PLAYERS;
        let has_failed = above.row_failed >> position & 1 == 1;
        let row_side = usize::from(!self.job.row.goes_left(self.job.forest, &fork.split));
        let n_players = above.n_players.max(position + 1);
        let mut along = Edge { n_players, ..above };
        let mut across = Edge { n_players, row_failed: above.row_failed | 1 << position, ..above };
        let left = self.going_left(simd, &fork.split);
        let mut before = [0; TILES];
        for (tile, before) in before.iter_mut().enumerate() {
            let parting = if row_side == 0 { !left[tile] } else { left[tile] };
            *before = self.failed[tile][position];
            self.failed[tile][position] |= parting;
            along.members[tile] &= if has_failed { !parting } else { u64::MAX };
            across.members[tile] &= parting & !*before;
        }

        let mut loss = self.follow(simd, at, row_side, along);
        for (failed, before) in self.failed.iter_mut().zip(before) {
            failed[position] = before;
        }
        let loss_across = self.follow(simd, at, 1 - row_side, across);
        loss += loss_across;

        let opened_position = fork.earlier as usize == ROOT;
        let gains = self.take_gains(simd, position, opened_position);
        self.totals[fork.player as usize] += gains - if has_failed { 0.0 } else { loss_across };
        loss
    }

    /// Vector work is kept in functions of its own, or an unoptimised build would give each level of
    /// the recursion a very large frame.
    #[simd]
    fn going_left<S: Simd>(&self, simd: S, split: &FlatNode) -> CrowdBits {
        [self.tiles[0].left_rows(simd, split), self.tiles[1].left_rows(simd, split)]
    }

    /// Gives a position's gains and clears them, if `is_due`.
    #[simd]
    fn take_gains<S: Simd>(&mut self, simd: S, position: usize, is_due: bool) -> f64 {
        // An index, since a branch here could not be predicted.
        let gains = [0.0, self.gains.0[position % MOST_PLAYERS]][usize::from(is_due)];
        // Clearing one number of a vector that is soon loaded whole would stall that load.
        let vector = position / S::f64s::LEN;
        let is_taken = Lanes::mask(simd, u64::from(is_due) << position, vector);
        let kept = is_taken.select(S::f64s::splat(simd, 0.0), self.gains.load(simd, vector));
        self.gains.store::<S>(vector, kept);
        gains
    }

    /// [`Descent::visit`] for one side of a fork.
    #[inline(always)]
    fn follow<S: Simd>(&mut self, simd: S, at: usize, side: usize, edge: Edge) -> f64 {
        let fork = &self.job.plan.forks[at];
        let child = fork.children[side % 2];
        if edge.members == [0; TILES] || child == NO_LEAF {
            return 0.0;
        }
        if !fork.split.has_leaf(side as u32) {
            return self.visit(simd, child as usize, edge);
        }
        let value = self.leaves[at][side % 2];
        // A branch on the leaf's own players cannot be predicted, so only long paths take it.
        let n_players = self.job.plan.most_players.min(edge.n_players.max(16));
        match n_players.div_ceil(S::f64s::LEN) {
            ..=2 => self.arrive::<S, 2>(simd, value, edge),
            3 => self.arrive::<S, 3>(simd, value, edge),
            4 => self.arrive::<S, 4>(simd, value, edge),
            5..=6 => self.arrive::<S, 6>(simd, value, edge),
            7..=8 => self.arrive::<S, 8>(simd, value, edge),
            9..=10 => self.arrive::<S, 10>(simd, value, edge),
            _ => self.arrive::<S, { MOST_PLAYERS / 2 }>(simd, value, edge),
        }
    }

    /// Adds the gains at a leaf whose players fit in `VECTORS`, and gives the loss.
    #[simd]
    fn arrive<S: Simd, const VECTORS: usize>(&mut self, simd: S, value: f64, edge: Edge) -> f64 {
        let len = S::f64s::LEN;
        let n_vectors = VECTORS.min(MOST_PLAYERS / len);
        let weights = &self.job.weights.0[edge.row_failed.count_ones() as usize];
        let zero = S::f64s::splat(simd, 0.0);
        let mut gains = [zero; VECTORS];
        let mut loss = 0.0;
        let mut members = u128::from(edge.members[1]) << LANES | u128::from(edge.members[0]);
        while members != 0 {
            let member = members.trailing_zeros() as usize;
            members &= members - 1;
            let failed = &self.failed[member / LANES % TILES];
            let bit = 1 << (member % LANES);
            let mut n_failed = n_vectors * len;
            for vector in 0..n_vectors {
                n_failed -= passed(simd, failed, bit, vector).to_bitmask().count_ones() as usize;
            }
            let [gain, lost] = weights[n_failed];
            let share = self.shares[member];
            for (vector, gains) in gains[..n_vectors].iter_mut().enumerate() {
                *gains += passed(simd, failed, bit, vector)
                    .select(zero, S::f64s::splat(simd, gain * share));
            }
            loss += lost * share;
        }
        for (vector, gains) in gains[..n_vectors].iter().enumerate() {
            self.gains.add_product(simd, vector, *gains, S::f64s::splat(simd, value));
        }
        loss * value
    }
}

/// One vector's positions that the background row at `bit` has not failed.
#[inline(always)]
fn passed<S: Simd>(simd: S, failed: &[u64; MOST_PLAYERS], bit: u64, vector: usize) -> S::mask64s {
    let failed = S::u64s::from_slice(simd, &failed[vector * S::u64s::LEN..][..S::u64s::LEN]);
    (failed & bit).simd_eq(0)
}
