//! A probability or a loss: the work list outlines each path, and a timeline shares it out.

use fearless_simd::dispatch;
use treeshap_core::Result;
use treeshap_core::engine::{LANES, Portion, Sums};

use super::{IgKernel, Scratch, WalkKind, Walks};
use crate::general::Outline;
use crate::paths::{Job, Paths};
use crate::work_list::IntoOutlines;

/// An outline keeps a jump for each output of a leaf, which wider leaves would make too large.
const MOST_OUTLINED_OUTPUTS: usize = 16;

impl IgKernel {
    /// Adds what all trees attribute to a probability or a loss.
    pub(super) fn add_scaled(
        &self,
        portion: &Portion<'_>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.for_each_tile(portion, |tile, paths, weight| {
            self.outline(portion, paths, scratch)?;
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
                scratch.timeline.share_out(&self.plan, &self.transform, portion, row, credit)?;
            }
            Ok(())
        })
    }

    /// Outlines each path of a tile, for a probability or a loss.
    fn outline(
        &self,
        portion: &Portion<'_>,
        paths: Paths<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Walks { work_list, deferred, listed, .. } = &mut scratch.walks;
        let plan = &*self.plan;
        scratch.outlines.resize_with(paths.rows.n_rows, Outline::default);
        scratch.outlines.iter_mut().for_each(|outline| outline.reset(plan));
        let all = plan.model.trees();
        let width_of = |tree: usize| all[tree].outputs().len();
        let mut first = 0;
        while first < all.len() {
            let width = width_of(first);
            let is_alike = |&tree: &usize| {
                width_of(tree) == width && plan.is_hard[tree] == plan.is_hard[first]
            };
            let trees = first..first + (first..all.len()).take_while(is_alike).count();
            let is_hard = width > MOST_OUTLINED_OUTPUTS || plan.is_hard[first];
            first = trees.end;
            if is_hard || self.forced == Some(WalkKind::General) {
                for outline in &mut scratch.outlines {
                    outline.hard_trees.extend(trees.clone());
                }
                continue;
            }
            deferred.clear();
            listed.clear();
            listed.resize(trees.len(), paths.rows.all_rows());
            let job = &Job { plan, trees, paths, weight: 1.0 };
            let sink = &mut IntoOutlines::new(plan, &mut scratch.outlines);
            let level = portion.level.token();
            dispatch!(level, simd => work_list.add(simd, portion, job, listed, sink, deferred))?;
        }
        Ok(())
    }
}
