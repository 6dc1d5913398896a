//! Sends each tree and path to the walk that suits it.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;
use treeshap_core::engine::{Kernel, LANES, Portion, Sums, Transform, WeightedBlock};
use treeshap_core::{Error, Result};

use crate::general::{MAX_ENUMERATED, Timeline, Visit, Walker};
use crate::plan::{Deferred, Paths, Plan};
use crate::trace::Crossing;
use crate::{lanes, work_list};

/// Trees are taken in runs of about this many nodes, which stay in cache while all paths go by.
const RUN_NODES: usize = 16_384;
/// The most items that a work list starts with.
const MOST_ITEMS: usize = 128;

pub(crate) struct IgKernel {
    pub plan: Arc<Plan>,
    /// None if each row brings its own.
    pub baselines: Option<WeightedBlock>,
    pub transform: Transform,
    /// For each tree, how many splits a path can be expected to meet.
    visits: Vec<f64>,
    cycles_per_row: f64,
}

#[derive(Default)]
pub(crate) struct Scratch {
    lanes: lanes::Scratch,
    work_list: work_list::Scratch,
    deferred: Vec<Deferred>,
    walker: Walker,
    timeline: Timeline,
}

impl IgKernel {
    pub fn new(plan: Arc<Plan>, baselines: Option<WeightedBlock>, transform: Transform) -> Self {
        // A path changes sides at about three splits in ten, so it takes each edge with 0.65.
        let mut reach = Vec::new();
        let mut expected_visits = |(tree, &root): (&treeshap_core::Tree, &u32)| {
            reach.clear();
            reach.push(1.0);
            for at in (0..tree.nodes().len()).filter(|&at| !plan.node(root + at as u32).is_leaf()) {
                reach.extend([0.65 * reach[at]; 2]);
            }
            (reach.iter().sum::<f64>() - 1.0) / 1.3
        };
        let visits: Vec<f64> =
            plan.model.trees().iter().zip(&plan.forest().roots).map(&mut expected_visits).collect();
        let n_baselines = baselines.as_ref().map_or(1, |table| table.weights.len());
        let per_visit = if transform.is_identity() { 8.0 } else { 100.0 };
        let cycles_per_row = per_visit * visits.iter().sum::<f64>() * n_baselines as f64;
        Self { plan, baselines, transform, visits, cycles_per_row }
    }

    /// Calls `walk` with each tile's paths from each baseline, and that baseline's weight.
    pub fn for_each_tile(
        &self,
        input: &Portion<'_>,
        mut walk: impl FnMut(usize, Paths<'_>, f64) -> Result<()>,
    ) -> Result<()> {
        for tile in 0..input.rows.n_tiles() {
            let rows = input.rows.tile(tile);
            for (baselines, weight) in input.references_of(tile, self.baselines.as_ref()) {
                input.check_stopped()?;
                walk(tile, Paths { rows, baselines }, weight)?;
            }
        }
        Ok(())
    }

    /// Calls `credit` with a column, its crossing, an output and an amount, for all that one path
    /// attributes. It is the slow way, but it keeps the times and serves every scale.
    pub fn follow(
        &self,
        input: &Portion<'_>,
        (row, paths): (usize, &Paths<'_>),
        scratch: &mut Scratch,
        mut credit: impl FnMut(usize, Option<Crossing>, usize, f64),
    ) -> Result<()> {
        let (plan, lane) = (&*self.plan, row % LANES);
        if self.transform.is_identity() {
            for (tree, &root) in plan.forest().roots.iter().enumerate() {
                scratch.walker.walk(plan, paths, lane, root, |visit| {
                    self.credit_leaf(tree, visit, &mut credit)
                });
            }
            return Ok(());
        }
        scratch.timeline.gather(&mut scratch.walker, plan, paths, lane);
        let label = input.label(row);
        let refuse = |players| Error::TooManyPlayers {
            row: input.first_row + row,
            players,
            limit: MAX_ENUMERATED,
        };
        scratch.timeline.share_out(plan, &self.transform, label, credit).map_err(refuse)
    }

    fn credit_leaf(
        &self,
        tree: usize,
        visit: &Visit<'_>,
        credit: &mut impl FnMut(usize, Option<Crossing>, usize, f64),
    ) {
        let outputs = self.plan.model.trees()[tree].outputs();
        let values = self.plan.forest().leaf(visit.leaf, outputs.len());
        visit.share_out(|condition, share| {
            for (output, value) in outputs.clone().zip(values) {
                credit(condition.column, condition.crossing, output, share * value);
            }
        });
    }

    /// Whether the vector walk is the faster on this many rows. The costs are rough cycles.
    fn suits_lanes(&self, tree: usize, n_rows: usize) -> bool {
        let (visits, tree) = (self.visits[tree], &self.plan.model.trees()[tree]);
        let entered = ((tree.n_leaves() - 1) as f64).min(visits * n_rows as f64);
        entered * tree.outputs().len() as f64 * (40.0 + 1.3 * n_rows as f64)
            < 14.0 * visits * n_rows as f64
    }

    /// How many of `trees`, from the first, to take together.
    fn run_length(&self, trees: Range<usize>, n_rows: usize) -> usize {
        let (all, first) = (self.plan.model.trees(), trees.start);
        let kind = |tree: usize| (self.suits_lanes(tree, n_rows), all[tree].outputs().len());
        let (first_kind, mut nodes) = (kind(first), 0);
        let joins = |&tree: &usize| {
            nodes += all[tree].nodes().len();
            nodes * n_rows <= RUN_NODES * LANES && kind(tree) == first_kind
        };
        trees.take_while(joins).count().max(1)
    }

    fn add_run(
        &self,
        input: &Portion<'_>,
        trees: Range<usize>,
        in_lanes: bool,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let plan = &*self.plan;
        self.for_each_tile(input, |tile, paths, weight| {
            let together = if in_lanes { 1 } else { MOST_ITEMS / paths.rows.n_rows };
            for first in trees.clone().step_by(together) {
                let Scratch { lanes, work_list, deferred, walker, .. } = &mut *scratch;
                if in_lanes {
                    for (nth, output) in plan.model.trees()[first].outputs().enumerate() {
                        let (walk, sums) = (&lanes::Walk { plan, tree: first, output: nth, paths, weight }, sums.columns_mut(tile, output));
                        dispatch!(input.level.token(), simd => lanes::add(simd, walk, sums, deferred, lanes));
                    }
                } else {
                    let trees = first..trees.end.min(first + together);
                    let walk = &work_list::Walk { plan, trees, paths, tile, weight };
dispatch!(input.level.token(), simd => work_list::add(simd, walk, sums, deferred, work_list));
                }
                for Deferred { node, lane } in deferred.drain(..) {
                    let tree = plan.forest().roots.partition_point(|&root| root <= node) - 1;
                    let row = tile * LANES + lane as usize;
                    let mut credit = |column, _, output, amount: f64| sums.add(row, output, column, weight * amount);
                    walker.walk(plan, &paths, lane as usize, node, |visit| self.credit_leaf(tree, visit, &mut credit));
                }
            }
            Ok(())
        })
    }
}

impl Kernel for IgKernel {
    type Scratch = Scratch;

    fn block_rows(&self) -> usize {
        if self.transform.is_identity() { 8 * LANES } else { LANES }
    }

    fn cycles_per_row(&self) -> f64 {
        self.cycles_per_row
    }

    fn add(
        &self,
        input: &Portion<'_>,
        mut trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if !self.transform.is_identity() {
            return self.for_each_tile(input, |tile, paths, weight| {
                (tile * LANES..).take(paths.rows.n_rows).try_for_each(|row| {
                    let credit = |column, _, output, amount: f64| {
                        sums.add(row, output, column, weight * amount)
                    };
                    self.follow(input, (row, &paths), scratch, credit)
                })
            });
        }
        let n_rows = input.rows.n_rows().min(LANES);
        while !trees.is_empty() {
            let run = trees.start..trees.start + self.run_length(trees.clone(), n_rows);
            trees.start = run.end;
            self.add_run(input, run.clone(), self.suits_lanes(run.start, n_rows), sums, scratch)?;
        }
        Ok(())
    }
}
