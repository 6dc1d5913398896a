//! Sends each tree and path to the walk that suits it.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;
use treeshap_core::Result;
use treeshap_core::engine::{Kernel, LANES, Lanes, Portion, Sums, Tile, Transform, WeightedBlock};

use crate::costs::{Savings, expected_visits, saving};
use crate::general::{Outline, Timeline, Visit, Walker};
use crate::plan::{Deferred, Paths, Plan, Walk};
use crate::sweep::{self, Sweep};
use crate::trace::Crossing;
use crate::work_list::{IntoOutlines, IntoSums, WorkList};

/// Trees are taken in runs of about this many nodes, which stay in cache while all paths go by.
const RUN_NODES: usize = 16_384;
/// An outline keeps a jump for each output of a leaf, which wider leaves would make too large.
const MOST_OUTLINED_OUTPUTS: usize = 16;

/// The ways to take paths through a tree. Only the raw scale has the sweep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WalkKind {
    /// Each split is put to a whole tile of paths.
    Sweep,
    /// A list of the visits that paths really make.
    WorkList,
    /// One path at a time, by the definition.
    General,
}

pub(crate) struct IgKernel {
    pub plan: Arc<Plan>,
    /// None if each row brings its own.
    pub baselines: Option<Arc<WeightedBlock>>,
    pub transform: Transform,
    pub forced: Option<WalkKind>,
    cycles_per_row: f64,
    /// The kernel of [`Plan::without_slits`], unless a baseline is in one.
    without_slits: Option<Box<Self>>,
}

#[derive(Default)]
pub(crate) struct Scratch {
    walks: Walks,
    timeline: Timeline,
    outlines: Vec<Outline>,
    /// One row in every lane, and the sums of its paths from a tile of baselines.
    repeated_values: Vec<Lanes>,
    repeated_missing: Vec<u64>,
    repeated_sums: Vec<Lanes>,
}

#[derive(Default)]
struct Walks {
    sweep: Sweep,
    work_list: WorkList,
    general: Walker,
    deferred: Vec<Deferred>,
    /// For each tree of a run, the lanes that go to the work list.
    listed: Vec<u64>,
    savings: Savings,
}

/// Trees that are taken together.
struct Run {
    trees: Range<usize>,
    kind: WalkKind,
}

impl IgKernel {
    pub fn new(
        plan: Arc<Plan>,
        baselines: Option<Arc<WeightedBlock>>,
        transform: Transform,
        forced: Option<WalkKind>,
    ) -> Self {
        let visits: f64 = plan.model.trees().iter().map(expected_visits).sum();
        let n_baselines = baselines.as_ref().map_or(1, |table| table.weights.len());
        let per_visit = if transform.is_identity() { 10.0 } else { 30.0 };
        let cycles_per_row = per_visit * visits * n_baselines as f64;
        let mut without_slits = None;
        if let Some((slits, closed)) = &plan.without_slits
            && !baselines.as_ref().is_some_and(|table| slits.hold_any(&table.rows))
        {
            let kernel = Self::new(closed.clone(), baselines.clone(), transform.clone(), forced);
            without_slits = Some(Box::new(kernel));
        }
        Self { plan, baselines, transform, forced, cycles_per_row, without_slits }
    }

    /// The quicker kernel, if there is one and it serves these paths.
    fn quicker(&self, input: &Portion<'_>) -> Option<&Self> {
        let (slits, _) = self.plan.without_slits.as_ref()?;
        let mut ends = std::iter::once(input.rows).chain(input.references);
        self.without_slits.as_deref().filter(|_| !ends.any(|rows| slits.hold_any(rows)))
    }

    /// Calls `walk` with each tile's paths from each baseline, and that baseline's weight.
    pub fn for_each_tile(
        &self,
        input: &Portion<'_>,
        mut walk: impl FnMut(usize, Paths<'_>, f64) -> Result<()>,
    ) -> Result<()> {
        for tile in 0..input.rows.n_tiles() {
            let rows = input.rows.tile(tile);
            if let Some(own) = input.references {
                walk(tile, Paths { rows, starts: own.tile(tile), shared: None }, 1.0)?;
            }
            let Some(table) = &self.baselines else { continue };
            for (baseline, &weight) in table.weights.iter().enumerate() {
                if weight > 0.0 {
                    let starts = table.rows.tile(baseline / LANES);
                    walk(tile, Paths { rows, starts, shared: Some(baseline % LANES) }, weight)?;
                }
            }
        }
        Ok(())
    }

    /// Calls `credit` with a column, its crossing, an output and an amount, for all that one path
    /// attributes. It is the slow way, but it keeps the times and serves every scale.
    pub fn follow(
        &self,
        input: &Portion<'_>,
        paths: &Paths<'_>,
        row: usize,
        scratch: &mut Scratch,
        mut credit: impl FnMut(usize, Option<Crossing>, usize, f64),
    ) -> Result<()> {
        input.check_stopped()?;
        let plan = &*self.plan;
        let lane = row % LANES;
        if self.transform.is_identity() {
            for (tree, &root) in plan.forest().roots.iter().enumerate() {
                scratch.walks.general.walk(plan, paths, lane, root, |visit| {
                    self.credit_leaf(tree, visit, &mut credit)
                });
            }
            return Ok(());
        }
        scratch.timeline.gather(
            &mut scratch.walks.general,
            plan,
            paths,
            lane,
            &Outline::blank(plan),
        );
        scratch.timeline.share_out(plan, &self.transform, input, row, credit)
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
    fn first_run(&self, trees: Range<usize>, n_paths: usize) -> Run {
        let all = self.plan.model.trees();
        let first = trees.start;
        let mut run = Run { trees: first..first, kind: self.kind(first, n_paths) };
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
        input: &Portion<'_>,
        run: &Run,
        paths: Paths<'_>,
        weight: f64,
        sums: &mut [Lanes],
        walks: &mut Walks,
    ) -> Result<()> {
        input.check_stopped()?;
        let Walks { sweep, work_list, general, deferred, listed, savings } = walks;
        let plan = &*self.plan;
        let walk = &Walk { plan, trees: run.trees.clone(), paths, weight };
        let level = input.level.token();
        deferred.clear();
        listed.clear();
        match run.kind {
            WalkKind::Sweep => {
                dispatch!(level, simd => sweep.add(simd, walk, savings, sums, listed))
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
            dispatch!(level, simd => work_list.add(simd, input, walk, listed, sink, deferred))?;
        }
        for &Deferred { node, lane } in deferred.iter() {
            input.check_stopped()?;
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

    /// Outlines each path of a tile, for a probability or a loss.
    fn outline(&self, input: &Portion<'_>, paths: Paths<'_>, scratch: &mut Scratch) -> Result<()> {
        let Walks { work_list, deferred, listed, .. } = &mut scratch.walks;
        let plan = &*self.plan;
        scratch.outlines.resize_with(paths.rows.n_rows, Outline::default);
        scratch.outlines.iter_mut().for_each(|outline| outline.reset(plan));
        let all = plan.model.trees();
        let sort = |tree: usize| (all[tree].outputs().len(), plan.is_hard[tree]);
        let mut first = 0;
        while first < all.len() {
            let (width, is_hard) = sort(first);
            let end = (first..all.len()).find(|&tree| sort(tree) != sort(first));
            let trees = first..end.unwrap_or(all.len());
            first = trees.end;
            let is_hard = width > MOST_OUTLINED_OUTPUTS || is_hard;
            if is_hard || self.forced == Some(WalkKind::General) {
                for outline in &mut scratch.outlines {
                    outline.hard_trees.extend(trees.clone());
                }
                continue;
            }
            deferred.clear();
            listed.clear();
            listed.resize(trees.len(), paths.rows.all_rows());
            let walk = &Walk { plan, trees, paths, weight: 1.0 };
            let sink = &mut IntoOutlines::new(plan, &mut scratch.outlines);
            let level = input.level.token();
            dispatch!(level, simd => work_list.add(simd, input, walk, listed, sink, deferred))?;
        }
        Ok(())
    }

    fn add_scaled(
        &self,
        input: &Portion<'_>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.for_each_tile(input, |tile, paths, weight| {
            self.outline(input, paths, scratch)?;
            for (lane, outline) in scratch.outlines.iter().enumerate() {
                let row = tile * LANES + lane;
                let credit =
                    |column, _, output, amount| sums.add(row, output, column, weight * amount);
                scratch.timeline.gather(
                    &mut scratch.walks.general,
                    &self.plan,
                    &paths,
                    lane,
                    outline,
                );
                scratch.timeline.share_out(&self.plan, &self.transform, input, row, credit)?;
            }
            Ok(())
        })
    }

    /// For a few rows against many baselines, it is the baselines that fill the lanes.
    fn add_row_by_row(
        &self,
        input: &Portion<'_>,
        table: &WeightedBlock,
        run: &Run,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { walks, repeated_values, repeated_missing, repeated_sums, .. } = scratch;
        let sums = sums.tile_mut(0);
        repeated_sums.resize(sums.len(), Lanes::ZERO);
        for row in 0..input.rows.n_rows() {
            repeated_values.clear();
            repeated_missing.clear();
            for column in input.rows.tile(0).values {
                repeated_values.push(Lanes([column.0[row]; LANES]));
                repeated_missing.push(if column.0[row].is_nan() { u64::MAX } else { 0 });
            }
            for (tile, weights) in table.weights.chunks(LANES).enumerate() {
                let rows = Tile {
                    n_rows: weights.len(),
                    values: repeated_values,
                    missing: repeated_missing,
                };
                let paths = Paths { rows, starts: table.rows.tile(tile), shared: None };
                let mut padded_weights = Lanes::ZERO;
                padded_weights.0[..weights.len()].copy_from_slice(weights);
                repeated_sums.fill(Lanes::ZERO);
                self.add_paths(input, run, paths, 1.0, repeated_sums, walks)?;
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
        if let Some(kernel) = self.quicker(input) {
            return kernel.add(input, trees, sums, scratch);
        }
        if !self.transform.is_identity() {
            return self.add_scaled(input, sums, scratch);
        }
        let n_rows = input.rows.n_rows().min(LANES);
        let mut n_paths = n_rows;
        let mut filling_lanes = None;
        if let Some(table) = &self.baselines {
            let n_baselines = table.weights.len().min(LANES);
            if 2 * n_rows < n_baselines {
                n_paths = n_baselines;
                filling_lanes = Some(table);
            }
        }
        scratch.walks.savings =
            if self.forced.is_some() { Savings::ENDLESS } else { Savings::default() };
        while !trees.is_empty() {
            let run = self.first_run(trees.clone(), n_paths);
            trees.start = run.trees.end;
            match filling_lanes {
                Some(table) => self.add_row_by_row(input, table, &run, sums, scratch)?,
                None => self.for_each_tile(input, |tile, paths, weight| {
                    let sums = sums.tile_mut(tile);
                    self.add_paths(input, &run, paths, weight, sums, &mut scratch.walks)
                })?,
            }
        }
        Ok(())
    }
}
