//! The same integral for one row, with the points in the lanes instead.
//!
//! One sweep down the forks and one back up, with no branch on the tree's shape: a service meets
//! each tree once a call, so the processor could never learn it.

use fearless_simd::{f64x8, mask64x8, prelude::*};
use fearless_simd_macros::simd;

use super::{Curves, Job};
use crate::engine::{LANES, Octet, Sums};
use crate::shap::plan::{ROOT, left_of};

#[derive(Debug, Default)]
pub(in crate::shap) struct Scratch {
    alive: Vec<bool>,
    pulls: Vec<f64>,
    /// For each edge: the reach going down, replaced by the mean coming up.
    edges: Vec<Octet>,
    /// For each fork: the chance of going left, and what its player gets of the children's gap.
    forks: Vec<[Octet; 2]>,
    /// For each output and player, the sum at each point. It is all zeros between rows.
    totals: Vec<Octet>,
}

impl Scratch {
    pub fn start(&mut self, n_outputs: usize, n_players: usize) {
        self.totals.resize(n_outputs * n_players, Octet::ZERO);
    }

    /// Moves all that has been added since [`Scratch::start`] to a row of `sums`.
    pub fn finish(&mut self, row: usize, n_players: usize, sums: &mut Sums) {
        for (output, totals) in self.totals.chunks_mut(n_players.max(1)).enumerate() {
            for (player, total) in totals.iter_mut().enumerate() {
                sums.add(row, output, player, std::mem::replace(total, Octet::ZERO).0.iter().sum());
            }
        }
    }
}

#[simd]
pub(in crate::shap) fn add<S: Simd>(
    simd: S,
    job: &Job<'_>,
    row: usize,
    n_players: usize,
    scratch: &mut Scratch,
) {
    let Scratch { alive, pulls, edges, forks: terms, totals } = scratch;
    let (forks, values) = (&job.plan.forks[..], job.rows.tile(row / LANES).values);
    alive.resize(alive.len().max(left_of(forks.len())), true);
    edges.resize(alive.len(), Octet::ZERO);
    terms.resize(terms.len().max(forks.len()), [Octet::ZERO; 2]);

    pulls.resize(terms.len(), 0.0);
    let (alive, edges, pulls) = (&mut alive[..], &mut edges[..], &mut pulls[..]);
    for (at, (fork, pull)) in forks.iter().zip(&mut *pulls).enumerate() {
        let passed = alive[fork.earlier as usize];
        let right = job.forest.goes_right(&fork.split, values[fork.split.column()].0[row % LANES]);
        alive[left_of(at)..][..2].copy_from_slice(&[passed & !right, passed & right]);
        *pull = [0.0, 1.0][usize::from(passed & !right)] - [0.0, fork.share][usize::from(passed)];
    }

    for pass in &job.rule.full_passes {
        edges[ROOT] = Octet([1.0; 8]);
        for (at, ((fork, [chance, credit]), &pull)) in
            forks.iter().zip(&mut *terms).zip(&*pulls).enumerate()
        {
            let curves = Curves::new(simd, pass, fork.prior, pull);
            let reach = edges[fork.edge as usize].load(simd);
            let goes_left = f64x8::load_array(simd, curves.gain).mul_add(pull, fork.share);
            goes_left.store_array(&mut chance.0);
            (reach * f64x8::load_array(simd, curves.credit)).store_array(&mut credit.0);
            let below = &mut edges[left_of(at)..][..2];
            (reach * goes_left).store_array(&mut below[0].0);
            (reach - reach * goes_left).store_array(&mut below[1].0);
        }
        for (nth, output) in job.tree.outputs().enumerate() {
            let totals = &mut totals[output * n_players..][..n_players];
            for (at, ((fork, [chance, credit]), leaves)) in
                forks.iter().zip(&*terms).zip(job.plan.leaves(nth)).enumerate().rev()
            {
                let mut means = [f64x8::splat(simd, 0.0); 2];
                for (side, (mean, walked)) in
                    means.iter_mut().zip(&edges[left_of(at)..][..2]).enumerate()
                {
                    let is_leaf = mask64x8::splat(simd, fork.split.has_leaf(side as u32));
                    *mean = is_leaf.select(f64x8::splat(simd, leaves[side]), walked.load(simd));
                }
                let (gap, total) = (means[0] - means[1], &mut totals[fork.player as usize]);
                gap.mul_add(credit.load(simd), total.load(simd)).store_array(&mut total.0);
                gap.mul_add(chance.load(simd), means[1])
                    .store_array(&mut edges[fork.edge as usize].0);
            }
        }
    }
}
