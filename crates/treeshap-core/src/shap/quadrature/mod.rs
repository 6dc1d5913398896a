//! Shapley values as an integral, with rows in the vector lanes.
//!
//! Let each player be known with probability `t`. A row that reaches a fork then goes left with
//! probability `share + pull * gain(t)`, where only `pull` depends on the row. A player's Shapley
//! value is the integral over `t` of how much knowing it moves the mean prediction, and that is a
//! sum over the player's forks of
//!
//! ```text
//! reach(t) * pull * credit(t) * (mean of the left subtree(t) - mean of the right subtree(t))
//! ```
//!
//! With `z` the fork's prior and `a = z + t (1 - z)`, `gain = t / a` and `credit = z / a^2`. The
//! integrand is a polynomial of lower degree than the players on a path, so Gauss-Legendre points
//! give it exactly; its value at `t = 1/2` is the Banzhaf value. Reaches are probabilities and
//! means are averages of leaves, so nothing grows with depth.
//!
//! The same walk serves one reference for each row (`PAIRED`), whose shares are 0 or 1.
//!
//! The walk is depth-first, so it keeps only the [slots](super::plan) beside its path:
//!
//! ```text
//!               point 0    point 1    ...
//!   slot 0:   | 64 rows  | 64 rows  | ...      the edge into the root
//!   slot 1:   |          |          |          left of the fork at depth 0
//!   slot 2:   |          |          |          right of it
//!   slot 3:   |          |          |          left of the current fork at depth 1, and so on
//! ```
//!
//! Going down, a slot holds the reach of its edge. Coming up, it holds the mean of the subtree.

pub(super) mod gauss;
mod interactions;
mod layers;
pub(super) mod one_row;
mod program;
mod steps;

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use fearless_simd_macros::simd;

use self::gauss::{GaussRule, PASS_POINTS, Pass};
pub(super) use self::interactions::NumberPair;
pub(super) use self::layers::layers;
pub(super) use self::program::Program;
use self::steps::{Pulls, TileWalk};
use super::plan::{ROOT, TreePlan, left_of};
use crate::engine::{Block, Forest, Lanes, Octet, References, Sums};
use crate::{Monitor, Result, Tree};

/// The two values of the parameter `PAIRED`.
pub(super) const UNDER_COVERS: bool = false;
pub(super) const WITH_REFERENCES: bool = true;

/// One tree to integrate over some tiles of a block.
pub(super) struct Job<'a> {
    pub forest: &'a Forest,
    pub tree: &'a Tree,
    pub plan: &'a TreePlan,
    pub program: &'a Program,
    pub rule: &'a GaussRule,
    pub rows: &'a Block,
    pub tiles: Range<usize>,
    /// Scales everything that is added.
    pub weight: f64,
    pub monitor: &'a Monitor,
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    /// For each edge, the rows and the references that have passed every test of its player.
    alive: Vec<[u64; 2]>,
    pulls: Vec<Pulls>,
    curves: Vec<Curves>,
    slopes: Vec<Octet>,
    /// For each slot and point: the reach going down, replaced by the subtree's mean coming up.
    slots: Vec<Lanes>,
}

/// A fork's functions of `t`, at each point of a pass.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
struct Curves {
    gain: [f64; PASS_POINTS],
    /// Includes the point's weight.
    credit: [f64; PASS_POINTS],
}

impl Curves {
    #[inline(always)]
    fn new<S: Simd>(simd: S, pass: &Pass, prior: f64, weight: f64) -> Self {
        let points = f64x8::load_array_ref(simd, &pass.points);
        let weights = f64x8::load_array_ref(simd, &pass.weights);
        let inverse = points.mul_add(1.0 - prior, prior).recip();
        Self {
            gain: (points * inverse).to_array(),
            credit: (weights * (weight * prior) * inverse * inverse).to_array(),
        }
    }
}

/// Adds the tree's values to `sums`. `references` gives each tile's, and is called only if `PAIRED`.
#[simd]
pub(super) fn add<'a, S: Simd, const PAIRED: bool>(
    simd: S,
    job: &Job<'a>,
    references: &dyn Fn(usize) -> References<'a>,
    sums: &mut Sums,
    scratch: &mut Scratch,
) -> Result<()> {
    let Scratch { alive, pulls, curves, slopes, slots } = scratch;
    let forks = &job.plan.forks[..];
    alive.resize(alive.len().max(left_of(forks.len())), [0; 2]);
    pulls.resize(pulls.len().max(forks.len()), Pulls::default());
    slots.resize(
        slots.len().max(left_of(job.tree.depth()) * job.rule.short_passes[0].len),
        Lanes::ZERO,
    );
    for tile in job.tiles.clone() {
        let rows = job.rows.tile(tile);
        let references = PAIRED.then(|| references(tile));
        let splitter = job.rows.splitter(job.forest, tile);
        alive[ROOT] = [u64::MAX; 2];
        for (at, (fork, pulls)) in forks.iter().zip(&mut *pulls).enumerate() {
            let rows_left = splitter.left_rows(simd, &fork.split);
            let [passed, references_passed] = alive[fork.earlier as usize];
            let left = passed & rows_left;
            let right = passed & !rows_left;
            let Some(references) = references else {
                alive[left_of(at)][0] = left;
                alive[left_of(at) + 1][0] = right;
                *pulls = Pulls::new([left, right], 0);
                continue;
            };
            let others = references.left_rows(simd, job.forest, &fork.split);
            let others_left = references_passed & others;
            let others_right = references_passed & !others;
            alive[left_of(at)] = [left, others_left];
            alive[left_of(at) + 1] = [right, others_right];
            // Once the reference has failed this player, only the row can have come here.
            *pulls = Pulls::new(
                [left & others_right, right & others_left],
                others_left | (left & !others_right),
            );
        }

        for pass in &job.rule.short_passes {
            job.monitor.check()?;
            if tile == job.tiles.start || job.rule.short_passes.len() > 1 {
                curves.clear();
                // With references every prior is the first, which is 1.
                let n_priors = if PAIRED { 1 } else { job.program.priors.len() };
                for &prior in &job.program.priors[..n_priors] {
                    curves.push(Curves::new(simd, pass, prior, job.weight));
                }
                if !job.program.players_above.is_unused() {
                    interactions::find_slopes::<S, PAIRED>(simd, job.plan, pass, slopes);
                }
            }
            for (nth, output) in job.tree.outputs().enumerate() {
                let n_vectors = Lanes::vectors::<S>(rows.n_rows);
                let walk = TileWalk {
                    job,
                    leaves: job.plan.leaves(nth),
                    pass,
                    n_vectors,
                    alive,
                    pulls,
                    curves,
                    slopes,
                };
                steps::run::<S, PAIRED>(simd, &walk, slots, sums.columns_mut(tile, output));
            }
        }
    }
    Ok(())
}
