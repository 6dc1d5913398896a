//! The raw scale, on which trees add up, so that each run of them can take its own walk.

use std::ops::Range;

use fearless_simd::dispatch;
use treeshap_core::Result;
use treeshap_core::engine::{LANES, Lanes, Portion, Sums, Tile, WeightedBlock};

use super::{IgKernel, Scratch, WalkKind, Walks};
use crate::costs::{Savings, saving};
use crate::paths::{Deferred, Job, Paths};
use crate::sweep;
use crate::work_list::IntoSums;

/// Trees are taken in runs of about this many nodes, which stay in cache while all paths go by.
const RUN_NODES: usize = 16_384;

/// Trees that are taken together.
struct TreeRun {
    trees: Range<usize>,
    kind: WalkKind,
}

impl IgKernel {
    /// Adds what some trees attribute to the raw outputs.
    pub(super) fn add_raw(
        &self,
        portion: &Portion<'_>,
        mut trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let n_rows = portion.rows.n_rows().min(LANES);
        let mut n_paths = n_rows;
        let mut filling_lanes = None;
        if let Some(baselines) = &self.baselines {
            let n_baselines = baselines.weights.len().min(LANES);
            if 2 * n_rows < n_baselines {
                n_paths = n_baselines;
                filling_lanes = Some(baselines);
            }
        }
        scratch.walks.savings =
            if self.forced.is_some() { Savings::ENDLESS } else { Savings::default() };
        while !trees.is_empty() {
            let run = self.first_run(trees.clone(), n_paths);
            trees.start = run.trees.end;
            match filling_lanes {
                Some(baselines) => self.add_row_by_row(portion, baselines, &run, sums, scratch)?,
                None => self.for_each_tile(portion, |tile, paths, weight| {
                    let sums = sums.tile_mut(tile);
                    self.add_paths(portion, &run, paths, weight, sums, &mut scratch.walks)
                })?,
            }
        }
        Ok(())
    }

    /// The walk for a tree, when so many paths go through it at a time.
    fn kind(&self, tree: usize, n_paths: usize) -> WalkKind {
        if self.plan.is_hard[tree] {
            return WalkKind::General;
        }
        let tree = &self.plan.model.trees()[tree];
        let cheapest = if saving(&self.plan, tree, n_paths) > 0.0 {
            WalkKind::Sweep
        } else {
            WalkKind::WorkList
        };
        match self.forced.unwrap_or(cheapest) {
            WalkKind::Sweep if tree.n_leaves() - 1 > sweep::MOST_SPLITS => WalkKind::WorkList,
            kind => kind,
        }
    }

    /// The first of `trees` that can be taken together, by so many paths at a time.
    fn first_run(&self, trees: Range<usize>, n_paths: usize) -> TreeRun {
        let all = self.plan.model.trees();
        let first = trees.start;
        let mut run = TreeRun { trees: first..first, kind: self.kind(first, n_paths) };
        let mut n_nodes = 0;
        for tree in trees {
            let is_alike = self.kind(tree, n_paths) == run.kind
                && all[tree].outputs().len() == all[first].outputs().len();
            if !is_alike || n_nodes * n_paths >= RUN_NODES * LANES {
                break;
            }
            n_nodes += all[tree].nodes().len();
            run.trees.end += 1;
        }
        run
    }

    /// Adds what a run attributes along some paths to `sums`, which are outputs by columns.
    fn add_paths(
        &self,
        portion: &Portion<'_>,
        run: &TreeRun,
        paths: Paths<'_>,
        weight: f64,
        sums: &mut [Lanes],
        walks: &mut Walks,
    ) -> Result<()> {
        portion.check_stopped()?;
        let Walks { sweep, work_list, general, deferred, listed, savings } = walks;
        let plan = &*self.plan;
        let job = &Job { plan, trees: run.trees.clone(), paths, weight };
        let level = portion.level.token();
        deferred.clear();
        listed.clear();
        match run.kind {
            WalkKind::Sweep => {
                dispatch!(level, simd => sweep.add(simd, job, savings, sums, listed))
            }
            WalkKind::WorkList => listed.resize(run.trees.len(), paths.rows.all_rows()),
            WalkKind::General => {
                for &node in &plan.forest().roots[run.trees.clone()] {
                    deferred
                        .extend((0..paths.rows.n_rows as u32).map(|lane| Deferred { node, lane }));
                }
            }
        }
        let n_columns = paths.rows.values.len();
        if listed.iter().any(|&lanes| lanes != 0) {
            let sink = &mut IntoSums { sums, n_columns };
            dispatch!(level, simd => work_list.add(simd, portion, job, listed, sink, deferred))?;
        }
        for &Deferred { node, lane } in deferred.iter() {
            portion.check_stopped()?;
            let tree = plan.tree_of(node);
            let mut credit = |column, _, output, amount: f64| {
                let column: usize = output * n_columns + column;
                sums[column].0[lane as usize] += weight * amount;
            };
            general.walk(plan, &paths, lane as usize, node, |visit| {
                self.credit_leaf(tree, visit, &mut credit)
            });
        }
        Ok(())
    }

    /// For a few rows against many baselines, it is the baselines that fill the lanes.
    fn add_row_by_row(
        &self,
        portion: &Portion<'_>,
        baselines: &WeightedBlock,
        run: &TreeRun,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { walks, repeated_values, repeated_missing, repeated_sums, .. } = scratch;
        let sums = sums.tile_mut(0);
        repeated_sums.resize(sums.len(), Lanes::ZERO);
        for row in 0..portion.rows.n_rows() {
            repeated_values.clear();
            repeated_missing.clear();
            for column in portion.rows.tile(0).values {
                repeated_values.push(Lanes([column.0[row]; LANES]));
                repeated_missing.push(if column.0[row].is_nan() { u64::MAX } else { 0 });
            }
            for (tile, weights) in baselines.weights.chunks(LANES).enumerate() {
                let rows = Tile {
                    n_rows: weights.len(),
                    values: repeated_values,
                    missing: repeated_missing,
                };
                let paths = Paths { rows, starts: baselines.rows.tile(tile), shared: None };
                let mut padded_weights = Lanes::ZERO;
                padded_weights.0[..weights.len()].copy_from_slice(weights);
                repeated_sums.fill(Lanes::ZERO);
                self.add_paths(portion, run, paths, 1.0, repeated_sums, walks)?;
                for (sum, each) in sums.iter_mut().zip(&*repeated_sums) {
                    sum.0[row] += dot(each, &padded_weights);
                }
            }
        }
        Ok(())
    }
}

/// Eight running sums keep the additions from waiting for each other.
fn dot(a: &Lanes, b: &Lanes) -> f64 {
    let mut sums = [0.0; 8];
    for (a, b) in a.0.as_chunks::<8>().0.iter().zip(b.0.as_chunks::<8>().0) {
        sums = std::array::from_fn(|at| sums[at] + a[at] * b[at]);
    }
    sums.iter().sum()
}
