//! Sends each tree and path to the walk that suits it.
//!
//! ```text
//!   raw scale:     sweep ---- near ties ----> work list ---- deferred subtrees ----> general walk
//!   other scales:  work list -> an outline of each path -> timeline (general walk in hard trees)
//! ```

mod raw;
mod scaled;

use std::ops::Range;
use std::sync::Arc;

use treeshap_core::Result;
use treeshap_core::engine::{Kernel, LANES, Lanes, Portion, Sums, Transform, WeightedBlock};

use crate::costs::{Savings, expected_visits};
use crate::general::{Outline, ReachedLeaf, Timeline, Walker};
use crate::paths::{Deferred, Paths};
use crate::plan::{IgPlan, WithoutSlits};
use crate::sweep::Sweep;
use crate::trace::Crossing;
use crate::work_list::WorkList;

/// The ways to take paths through a tree. Only the raw scale has the sweep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WalkKind {
    /// A whole tile of paths is tested at each split.
    Sweep,
    /// A list of the visits that paths really make.
    WorkList,
    /// One path at a time, by the definition.
    General,
}

pub(crate) struct IgKernel {
    pub plan: Arc<IgPlan>,
    /// None if each row brings its own.
    pub baselines: Option<Arc<WeightedBlock>>,
    pub transform: Transform,
    pub forced: Option<WalkKind>,
    cycles_per_row: f64,
    /// The kernel of [`IgPlan::without_slits`], unless a baseline is in one.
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

impl IgKernel {
    pub fn new(
        plan: Arc<IgPlan>,
        baselines: Option<Arc<WeightedBlock>>,
        transform: Transform,
        forced: Option<WalkKind>,
    ) -> Self {
        let visits: f64 = plan.model.trees().iter().map(expected_visits).sum();
        let n_baselines = baselines.as_ref().map_or(1, |baselines| baselines.weights.len());
        let per_visit = if transform.is_identity() { 10.0 } else { 30.0 };
        let cycles_per_row = per_visit * visits * n_baselines as f64;
        let mut without_slits = None;
        if let Some(WithoutSlits { slits, plan: closed }) = &plan.without_slits
            && !baselines.as_ref().is_some_and(|baselines| slits.hold_any(&baselines.rows))
        {
            let kernel = Self::new(closed.clone(), baselines.clone(), transform.clone(), forced);
            without_slits = Some(Box::new(kernel));
        }
        Self { plan, baselines, transform, forced, cycles_per_row, without_slits }
    }

    /// The quicker kernel, if there is one and it serves these paths.
    fn quicker(&self, portion: &Portion<'_>) -> Option<&Self> {
        let slits = &self.plan.without_slits.as_ref()?.slits;
        let kernel = self.without_slits.as_deref()?;
        let ends_in_slit = slits.hold_any(portion.rows)
            || portion.references.is_some_and(|references| slits.hold_any(references));
        if ends_in_slit { None } else { Some(kernel) }
    }

    /// Calls `walk` with each tile's paths from each baseline, and that baseline's weight.
    pub fn for_each_tile(
        &self,
        portion: &Portion<'_>,
        mut walk: impl FnMut(usize, Paths<'_>, f64) -> Result<()>,
    ) -> Result<()> {
        for tile in 0..portion.rows.n_tiles() {
            let rows = portion.rows.tile(tile);
            if let Some(own) = portion.references {
                walk(tile, Paths { rows, starts: own.tile(tile), shared: None }, 1.0)?;
            }
            let Some(baselines) = &self.baselines else { continue };
            for (baseline, &weight) in baselines.weights.iter().enumerate() {
                if weight > 0.0 {
                    let starts = baselines.rows.tile(baseline / LANES);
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
        portion: &Portion<'_>,
        paths: &Paths<'_>,
        row: usize,
        scratch: &mut Scratch,
        mut credit: impl FnMut(usize, Option<Crossing>, usize, f64),
    ) -> Result<()> {
        portion.check_stopped()?;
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
        let outline = Outline::blank(plan);
        scratch.timeline.gather(&mut scratch.walks.general, plan, paths, lane, &outline);
        scratch.timeline.share_out(plan, &self.transform, portion, row, credit)
    }

    fn credit_leaf(
        &self,
        tree: usize,
        visit: &ReachedLeaf<'_>,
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
        portion: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if let Some(kernel) = self.quicker(portion) {
            return kernel.add(portion, trees, sums, scratch);
        }
        if !self.transform.is_identity() {
            return self.add_scaled(portion, sums, scratch);
        }
        self.add_raw(portion, trees, sums, scratch)
    }
}
