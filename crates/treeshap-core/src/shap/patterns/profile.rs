//! The background as each leaf sees it: distinct patterns with their total weights.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::distinct::Distinct;
use super::leaves::Leaves;
use super::{Job, PATTERN_BITS};
use crate::engine::{Forest, LANES, WeightedBlock};
use crate::shap::plan::TreePlan;
use crate::shap::tally::Tally;
use crate::{Monitor, Result, Tree};

/// The background at one leaf. Past [`PATTERN_BITS`] players its rows are not merged, and `patterns`
/// are [`Leaves::halves`].
#[derive(Debug, Clone, Copy)]
pub(super) struct LeafProfile<'a> {
    pub patterns: &'a [u32],
    pub weights: &'a [f64],
}

/// The background at every leaf of a plan.
#[derive(Debug, Default)]
pub(in crate::shap) struct Profile {
    /// Where each leaf's patterns and weights start, and then where the last end.
    starts: Vec<Start>,
    patterns: Vec<u32>,
    weights: Vec<f64>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Start {
    pattern: usize,
    weight: usize,
}

impl Profile {
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        forest: &Forest,
        plan: &TreePlan,
        tree: &Tree,
        background: &WeightedBlock,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut profile = Self::default();
        profile.starts.reserve_exact(plan.leaf_players.len() + 1);
        profile.starts.push(Start::default());
        let mut profiler = Profiler::default();
        profiler.start(tree, background);
        for &n_players in &plan.leaf_players {
            if n_players > 0 {
                monitor.check()?;
                let leaf = profiler.next(simd, forest, plan, background);
                profile.patterns.extend_from_slice(leaf.patterns);
                profile.weights.extend_from_slice(leaf.weights);
            }
            profile
                .starts
                .push(Start { pattern: profile.patterns.len(), weight: profile.weights.len() });
        }
        profile.patterns.shrink_to_fit();
        profile.weights.shrink_to_fit();
        Ok(profile)
    }

    /// The most bytes that a tree's profile can take.
    pub fn most_bytes(plan: &TreePlan, n_rows: usize) -> usize {
        let patterns = |&n_players: &u16| {
            1_usize.checked_shl(n_players.into()).map_or(n_rows, |all| all.min(n_rows))
        };
        plan.leaf_players.iter().map(|n_players| 16 + 12 * patterns(n_players)).sum()
    }

    #[inline(always)]
    pub(super) fn leaf(&self, leaf: usize) -> LeafProfile<'_> {
        let start = self.starts[leaf];
        let end = self.starts[leaf + 1];
        LeafProfile {
            patterns: &self.patterns[start.pattern..end.pattern],
            weights: &self.weights[start.weight..end.weight],
        }
    }
}

/// Works out the background's profile one leaf at a time.
#[derive(Debug, Default)]
pub(super) struct Profiler {
    leaves: Leaves,
    distinct: Distinct,
    entries: Vec<u32>,
    patterns: Vec<u32>,
    weights: Vec<f64>,
    tally: Tally,
}

impl Profiler {
    pub fn start(&mut self, tree: &Tree, background: &WeightedBlock) {
        self.leaves.start(tree, &background.rows);
        self.entries.resize(background.rows.n_tiles() * LANES, 0);
    }

    /// The background at the job's next leaf, which is `leaf`.
    #[inline(always)]
    pub fn at<'a, S: Simd>(&'a mut self, simd: S, job: &Job<'a>, leaf: usize) -> LeafProfile<'a> {
        match job.profile {
            Some(profile) => profile.leaf(leaf),
            None => self.next(simd, job.forest, job.plan, job.background),
        }
    }

    #[inline(always)]
    fn next<S: Simd>(
        &mut self,
        simd: S,
        forest: &Forest,
        plan: &TreePlan,
        background: &WeightedBlock,
    ) -> LeafProfile<'_> {
        self.leaves.next(simd, forest, plan, &background.rows);
        if self.leaves.players().len() > PATTERN_BITS {
            self.leaves.halves(simd, &mut self.patterns);
            self.weights.clone_from(&background.weights);
            return LeafProfile { patterns: &self.patterns, weights: &self.weights };
        }
        self.leaves.patterns(simd, &mut self.entries);
        let entries = &mut self.entries[..background.weights.len()];
        let patterns = self.distinct.number(entries, self.leaves.players().len());

        self.weights.clear();
        self.weights.resize(patterns.len(), 0.0);
        self.tally.add(entries, background, 0, &mut self.weights);

        self.patterns.resize(patterns.len(), 0);
        let mut kept = 0;
        for entry in 0..patterns.len() {
            let weight = self.weights[entry];
            self.patterns[kept] = patterns.get(entry);
            self.weights[kept] = weight;
            kept += usize::from(weight > 0.0);
        }
        LeafProfile { patterns: &self.patterns[..kept], weights: &self.weights[..kept] }
    }
}
