//! Interventional SHAP against many background rows, in time that grows with rows *plus*
//! background rows where the trees allow it.
//!
//! All that a leaf needs to know of a row is its *pattern*: which players on the path it fails, as
//! bits by position. So each leaf merges equal background patterns ([`Profile`]), works out a table
//! with an entry for each distinct pattern among the rows ([`table`]), and lets the rows look
//! theirs up ([`Cluster`]).
//!
//! ```text
//!   a leaf that needs a <= 1 and b <= 5; a pattern is the bits "fails b, fails a"
//!
//!   background:  00 10 10       ->  profile:  00 weighs 1/3, 10 weighs 2/3
//!   rows:        01 00 01 11    ->  entries:  0 1 0 2
//!
//!   table:   entry   pattern   partners in the profile   holds
//!              0       01           00, 10               | for a | for b |
//!              1       00           00, 10               | for a | for b |
//!              2       11           00                   | for a | for b |
//! ```

mod cluster;
mod direct;
mod distinct;
mod leaves;
mod meeting;
mod profile;
mod scan;
mod table;
pub(super) mod weighted;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use self::cluster::Cluster;
pub(super) use self::direct::PairCycles;
use self::distinct::Distinct;
use self::leaves::Leaves;
pub(super) use self::profile::Profile;
use self::profile::{LeafProfile, Profiler};
use super::pair_numbers::PairNumbers;
use super::plan::TreePlan;
use super::weights::Weights;
use crate::engine::{Block, Forest, Sums, WeightedBlock};
use crate::{Monitor, Result, Tree};

/// A pattern is a `u32`.
pub(super) const PATTERN_BITS: usize = 32;
/// Fewer rows do not repay a table of their patterns.
pub(super) const FEWEST_ROWS: usize = 3;
/// Roughly the chance that a row and a background row do not both fail a player.
const CHANCE_TO_FIT: f64 = 0.77;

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
    /// Given if interactions are wanted too.
    pub pairs: Option<&'a PairNumbers>,
    pub monitor: &'a Monitor,
}

/// One leaf of a job's tree.
struct CurrentLeaf<'a> {
    job: &'a Job<'a>,
    values: &'a [f64],
    /// The walk, which is at the leaf.
    walk: &'a Leaves,
    background: LeafProfile<'a>,
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    leaves: Leaves,
    profiler: Profiler,
    distinct: Distinct,
    tables: table::Scratch,
    cluster: Cluster,
    direct: direct::Scratch,
}

#[simd]
pub(super) fn add<S: Simd>(
    simd: S,
    job: &Job<'_>,
    sums: &mut Sums,
    scratch: &mut Scratch,
) -> Result<()> {
    let Scratch { leaves, profiler, distinct, tables, cluster, direct } = scratch;
    let n_rows = job.rows.n_rows();
    // A call that was stopped may have left members behind.
    cluster.clear();
    leaves.start(job.tree, job.rows);
    if job.profile.is_none() {
        profiler.start(job.tree, job.background);
    }
    while let Some(leaf) = leaves.next(simd, job.forest, job.plan, job.rows) {
        job.monitor.check()?;
        let background = profiler.at(simd, job, leaf);
        let values = job.tree.leaf(leaf);
        if values.iter().all(|&value| value == 0.0) {
            continue;
        }
        if n_rows < FEWEST_ROWS || job.pairs.is_some() || leaves.players().len() > PATTERN_BITS {
            CurrentLeaf { job, values, walk: leaves, background }.add(simd, sums, direct)?;
            continue;
        }
        if !cluster.has_room_for(leaves.players()) {
            cluster.flush(simd, job.tree, n_rows, sums);
        }
        let member = cluster.admit(leaf, leaves.players(), n_rows);
        leaves.patterns(simd, member.entries);
        let patterns = distinct.number(&mut member.entries[..n_rows], leaves.players().len());
        tables.fill(simd, job, background, patterns, member.columns, member.table)?;
    }
    cluster.flush(simd, job.tree, n_rows, sums);
    Ok(())
}
