//! Interventional SHAP against many background rows, in time that grows with rows *plus*
//! background rows where the trees allow it.
//!
//! All that a leaf needs to know of a row is its *pattern*: which players on the path it fails, as
//! bits by position. So each leaf merges equal background patterns ([`Profile`]), works out a table
//! with an entry for each distinct pattern among the rows ([`table`]), and lets the rows look
//! theirs up ([`Cluster`]).

mod cluster;
mod distinct;
mod leaves;
mod long;
mod profile;
mod scan;
mod subtree;
mod table;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use self::cluster::Cluster;
use self::distinct::Distinct;
use self::leaves::Leaves;
pub(super) use self::profile::Profile;
use self::profile::Profiler;
use self::subtree::Subtree;
use super::plan::TreePlan;
use super::weights::Weights;
use crate::Tree;
use crate::engine::{Block, Forest, Sums, WeightedBlock};

/// A pattern is a `u32`.
pub(super) const PATTERN_BITS: usize = 32;

/// One tree to explain against a background.
pub(super) struct Job<'a> {
    pub forest: &'a Forest,
    pub plan: &'a TreePlan,
    pub tree: &'a Tree,
    pub rows: &'a Block,
    pub background: &'a WeightedBlock,
    /// The background's patterns, if they were small enough to keep.
    pub profile: Option<&'a Profile>,
    pub weights: &'a Weights,
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    leaves: Leaves,
    profiler: Profiler,
    distinct: Distinct,
    tables: table::Scratch,
    cluster: Cluster,
    halves: Vec<u32>,
    subtree: subtree::Memory,
}

#[simd]
pub(super) fn add<S: Simd>(simd: S, job: &Job<'_>, sums: &mut Sums, scratch: &mut Scratch) {
    let n_rows = job.rows.n_rows();
    let merges = n_rows >= subtree::FEWEST_ROWS && job.tree.outputs().len() == 1;
    scratch.leaves.start(job.tree, job.rows);
    if job.profile.is_none() {
        scratch.profiler.start(job.tree, job.background);
    }
    while let Some(leaf) = scratch.leaves.next(simd, job.forest, job.plan, job.rows) {
        if merges && let Some(subtree) = Subtree::starting_at(job.plan, &scratch.leaves) {
            subtree.add(simd, job, leaf, sums, scratch);
            continue;
        }
        let Scratch { leaves, profiler, distinct, tables, cluster, halves, .. } = scratch;
        let background = profiler.at(simd, job, leaf);
        if job.tree.leaf(leaf).iter().all(|&value| value == 0.0) {
            continue;
        }
        if leaves.players().len() > PATTERN_BITS {
            leaves.halves(simd, halves);
            long::add(job, leaf, leaves.players(), halves, background, sums);
            continue;
        }
        if !cluster.has_room_for(leaves.players()) {
            cluster.flush(simd, job.tree, n_rows, sums);
        }
        let member = cluster.admit(Some(leaf), leaves.players(), n_rows);
        leaves.patterns(simd, member.entries);
        let patterns = distinct.number(&mut member.entries[..n_rows], leaves.players().len());
        tables.fill(simd, job.weights, background, patterns, member.columns, member.table);
    }
    scratch.cluster.flush(simd, job.tree, n_rows, sums);
}
