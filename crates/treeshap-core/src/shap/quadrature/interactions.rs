//! Interactions, from the same walk.
//!
//! What a fork gives its player at `t` also depends on each other player above it. The slope in
//! that player's own `t`, relative to the whole, is `(1 - z) / a` if the row has passed its tests
//! and `-1 / (1 - t)` if not, and integrating with that factor gives the pair's interaction.

use fearless_simd::{f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::gauss::{PASS_POINTS, Pass};
use super::steps::{Slots, TileWalk};
use crate::engine::{Lanes, Octet};
use crate::shap::plan::{ROOT, TreePlan};

/// Gives the column of the sums for a pair of players.
pub(in crate::shap) type NumberPair<'a> = &'a mut dyn FnMut(u32, u32) -> u32;

/// For each fork and each other player above it: that player's latest edge, and the pair's column.
#[derive(Debug, Default)]
pub(super) struct PlayersAbove {
    starts: Vec<usize>,
    entries: Vec<(u32, u32)>,
}

impl PlayersAbove {
    /// Whether the walk finds no interactions.
    pub fn is_unused(&self) -> bool {
        self.starts.is_empty()
    }

    /// For each other player above a fork: that player's latest edge, and the pair's column.
    #[inline(always)]
    pub fn of(&self, fork: usize) -> &[(u32, u32)] {
        &self.entries[self.starts[fork]..self.starts[fork + 1]]
    }

    pub fn new(plan: &TreePlan, number: NumberPair<'_>) -> Self {
        let mut players_above = Self { starts: vec![0], entries: Vec::new() };
        // The latest fork to have met each position, so that only its nearest edge counts.
        let mut met_by = vec![usize::MAX; plan.most_players];
        for (at, fork) in plan.forks.iter().enumerate() {
            met_by[usize::from(fork.position)] = at;
            let mut edge = fork.edge;
            while edge as usize != ROOT {
                let (above, _) = plan.source(edge);
                if std::mem::replace(&mut met_by[usize::from(above.position)], at) != at {
                    players_above.entries.push((edge, number(fork.player, above.player)));
                }
                edge = above.edge;
            }
            players_above.starts.push(players_above.entries.len());
        }
        players_above
    }
}

/// Replaces `slopes` by the slope of each edge's player at each point, for a row that has passed.
#[inline(always)]
pub(super) fn find_slopes<S: Simd, const PAIRED: bool>(
    simd: S,
    plan: &TreePlan,
    pass: &Pass,
    slopes: &mut Vec<Octet>,
) {
    let points = f64x8::load_array_ref(simd, &pass.points);
    slopes.clear();
    slopes.push(Octet::ZERO);
    for fork in &plan.forks {
        for share in [fork.share, 1.0 - fork.share] {
            // With a reference, a row that has passed matters only where the reference has failed.
            let prior = if PAIRED { 0.0 } else { fork.prior * share };
            let inverse = points.mul_add(1.0 - prior, prior).recip();
            slopes.push(Octet((inverse * (1.0 - prior)).to_array()));
        }
    }
}

/// Adds each pair's whole interaction at one fork, whose children have been walked.
#[inline(always)]
pub(super) fn add<S: Simd, const PAIRED: bool>(
    simd: S,
    walk: &TileWalk<'_>,
    fork: u32,
    slots: Slots<'_>,
    sums: &mut [Lanes],
) {
    match walk.n_vectors {
        ..=2 => add_in_groups::<S, PAIRED, 1>(simd, walk, fork, slots, sums),
        _ => add_in_groups::<S, PAIRED, 8>(simd, walk, fork, slots, sums),
    }
}

/// `GROUP` vectors at a time stay in registers while the points go by.
#[simd]
fn add_in_groups<S: Simd, const PAIRED: bool, const GROUP: usize>(
    simd: S,
    walk: &TileWalk<'_>,
    fork: u32,
    slots: Slots<'_>,
    sums: &mut [Lanes],
) {
    let choice = walk.choice::<PAIRED>(fork);
    let entries = walk.job.program.players_above.of(fork as usize);
    let points = f64x8::load_array_ref(simd, &walk.pass.points);
    let failed_slopes = (points - 1.0).recip().to_array();
    let leaves = [0, 1].map(|side| {
        choice.fork.split.has_leaf(side).then_some(walk.leaves[fork as usize][side as usize])
    });
    let scaled = choice.scaled(0.0, 1.0);
    let zero = S::f64s::splat(simd, 0.0);

    let mut parts = [[zero; GROUP]; PASS_POINTS];
    for first in (0..walk.n_vectors).step_by(GROUP) {
        let mut if_failed = [zero; GROUP];
        let mut pulls = [zero; GROUP];
        for (vector, pull) in (first..).zip(&mut pulls) {
            *pull = choice.lanes(simd, vector, scaled).1;
        }
        for (q, parts) in parts.iter_mut().enumerate().take(slots.own.len()) {
            for (at, part) in parts.iter_mut().enumerate() {
                let vector = first + at;
                let left = leaves[0].map_or(slots.left[q].load(simd, vector), |leaf| zero + leaf);
                let right = leaves[1].map_or(slots.right[q].load(simd, vector), |leaf| zero + leaf);
                let credit = pulls[at] * choice.curves.credit[q];
                *part = slots.own[q].load(simd, vector) * credit * (left - right);
                if_failed[at] = part.mul_add(failed_slopes[q], if_failed[at]);
            }
        }
        for &(edge, column) in entries {
            let slopes = &walk.slopes[edge as usize].0;
            let mut if_passed = [zero; GROUP];
            for (parts, &slope) in parts.iter().zip(slopes).take(slots.own.len()) {
                for (part, if_passed) in parts.iter().zip(&mut if_passed) {
                    *if_passed = part.mul_add(slope, *if_passed);
                }
            }
            let [passed, reference_passed] = walk.alive[edge as usize];
            let sums = &mut sums[column as usize];
            for (vector, (if_passed, if_failed)) in
                (first..).zip(if_passed.into_iter().zip(if_failed))
            {
                let mut amount = Lanes::mask(simd, passed, vector).select(if_passed, if_failed);
                if PAIRED {
                    amount =
                        Lanes::mask(simd, passed & reference_passed, vector).select(zero, amount);
                }
                sums.store::<S>(vector, sums.load(simd, vector) + amount);
            }
        }
    }
}
