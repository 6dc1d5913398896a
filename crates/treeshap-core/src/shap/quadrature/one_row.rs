//! The same integral for one row, with the points in the lanes instead.
//!
//! One sweep down the forks and one back up, with no branch on the tree's shape: a service meets
//! each tree once a call, so the processor could never learn it.

use std::ops::Range;

use fearless_simd::{f64x4, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::gauss::{Pass, Rule};
use crate::engine::{Forest, Octet, Sums};
use crate::shap::plan::{ROOT, TreePlan, left_of};
use crate::shap::row::Row;

/// Slots are numbered by bytes, so that they need no bounds checks.
const N_SLOTS: usize = 256;
/// The slot of a leaf's mean, which stays zero: its value is added apart.
const LEAF_SLOT: usize = N_SLOTS - 1;
/// The deepest tree whose slots fit.
pub(in crate::shap) const MOST_DEPTH: usize = N_SLOTS / 2 - 1;

pub(in crate::shap) struct Job<'a> {
    pub forest: &'a Forest,
    pub plan: &'a TreePlan,
    pub rule: &'a Rule,
    pub outputs: Range<usize>,
    pub row: &'a Row,
}

#[derive(Debug)]
pub(in crate::shap) struct Scratch {
    /// For each slot, 1 if the row has passed every test of its player, or else 0.
    alive: Box<[u8; N_SLOTS]>,
    /// For each slot: the reach going down, and then the mean coming up.
    slots: Box<[Octet; N_SLOTS]>,
    /// For each fork: the chance of going left, and what its player gets of the children's gap.
    terms: Vec<[Octet; 2]>,
    /// For each output and player, the sum at each point.
    totals: Vec<Octet>,
    n_players: usize,
}

impl Default for Scratch {
    fn default() -> Self {
        Self {
            alive: Box::new([1; N_SLOTS]),
            slots: Box::new([Octet::ZERO; N_SLOTS]),
            terms: Vec::new(),
            totals: Vec::new(),
            n_players: 0,
        }
    }
}

impl Scratch {
    pub fn start(&mut self, n_outputs: usize, n_players: usize) {
        self.n_players = n_players;
        self.totals.clear();
        self.totals.resize(n_outputs * n_players, Octet::ZERO);
    }

    /// Adds all that has been found since [`Scratch::start`] to a row of `sums`.
    pub fn finish(&self, row: usize, sums: &mut Sums) {
        for (output, totals) in self.totals.chunks(self.n_players).enumerate() {
            for (player, total) in totals.iter().enumerate() {
                sums.add(row, output, player, total.0.iter().sum());
            }
        }
    }
}

#[simd]
pub(in crate::shap) fn add<S: Simd>(simd: S, job: &Job<'_>, scratch: &mut Scratch) {
    if scratch.terms.len() < job.plan.forks.len() {
        scratch.terms.resize(job.plan.forks.len(), [Octet::ZERO; 2]);
    }
    for pass in &job.rule.full_passes {
        if pass.len <= 4 {
            sweep::<S, f64x4<S>>(simd, job, pass, scratch);
        } else {
            sweep::<S, f64x8<S>>(simd, job, pass, scratch);
        }
    }
}

#[inline(always)]
fn sweep<S: Simd, V: SimdFloat<S, Element = f64>>(
    simd: S,
    job: &Job<'_>,
    pass: &Pass,
    scratch: &mut Scratch,
) {
    let load = |numbers: &[f64; 8]| V::from_slice(simd, &numbers[..V::LEN]);
    let store = |vector: V, octet: &mut Octet| vector.store_slice(&mut octet.0[..V::LEN]);
    let alive = &mut *scratch.alive;
    let slots = &mut *scratch.slots;
    let forks = &job.plan.forks[..];
    let terms = &mut scratch.terms[..forks.len()];
    let points = load(&pass.points);
    let one = V::splat(simd, 1.0);

    // Every term is proportional to the reach, which so can carry the points' weights.
    store(load(&pass.weights), &mut slots[ROOT]);
    for (fork, [chance, credit]) in forks.iter().zip(&mut *terms) {
        let below = left_of(usize::from(fork.depth) % 128).min(LEAF_SLOT - 1);
        let passed = alive[usize::from(fork.earlier_slot) % N_SLOTS];
        let left = passed & u8::from(job.row.goes_left(job.forest, &fork.split));
        alive[below] = left;
        alive[below + 1] = passed ^ left;
        let number = |bit: u8| V::splat(simd, [0.0, 1.0][usize::from(bit & 1)]);
        let share = V::splat(simd, fork.share);
        let pull = number(left) - number(passed) * share;

        let inverse = one / (one - points).mul_add(fork.prior, points);
        let goes_left = (pull * inverse).mul_add(points, share);
        let reach = load(&slots[usize::from(fork.slot) % N_SLOTS].0);
        store(goes_left, chance);
        store(reach * ((pull * inverse) * (inverse * fork.prior)), credit);
        store(reach * goes_left, &mut slots[below]);
        store(reach * (one - goes_left), &mut slots[below + 1]);
    }

    for (nth, output) in job.outputs.clone().enumerate() {
        let totals = &mut scratch.totals[output * scratch.n_players..][..scratch.n_players];
        let leaves = job.plan.leaves(nth);
        for ((fork, [chance, credit]), leaves) in forks.iter().zip(&*terms).zip(leaves).rev() {
            let mean = |side: usize| {
                let walked = left_of(fork.depth.into()) + side;
                let if_leaf = LEAF_SLOT * usize::from(fork.split.has_leaf(side as u32));
                load(&slots[(walked | if_leaf) % N_SLOTS].0) + leaves[side]
            };
            let right = mean(1);
            let gap = mean(0) - right;
            let total = &mut totals[fork.player as usize];
            store(gap.mul_add(load(&credit.0), load(&total.0)), total);
            store(
                gap.mul_add(load(&chance.0), right),
                &mut slots[usize::from(fork.slot) % N_SLOTS],
            );
        }
    }
}
