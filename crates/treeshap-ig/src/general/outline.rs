//! What a fast walk can tell a [`Timeline`](super::Timeline) of one path beforehand.

use crate::plan::IgPlan;
use crate::trace::Crossing;

/// A step in one raw output, where a path crosses a split with no tie or switch in that tree.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Jump {
    pub time: f64,
    pub amount: f64,
    pub node: u32,
    pub column: u32,
    pub output: u32,
}

impl Jump {
    #[inline]
    pub fn crossing(&self, plan: &IgPlan) -> Crossing {
        Crossing { time: self.time, threshold: plan.node(self.node).threshold }
    }
}

/// One path's way through the trees, as plain jumps wherever those say it all.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// The other trees, in order, which the timeline must walk itself.
    pub hard_trees: Vec<usize>,
    /// The raw outputs at the baseline, without those trees.
    pub start: Vec<f64>,
    pub jumps: Vec<Jump>,
}

impl Outline {
    /// An outline that leaves every tree to the timeline.
    pub fn blank(plan: &IgPlan) -> Self {
        let mut outline = Self::default();
        outline.reset(plan);
        outline.hard_trees.extend(0..plan.model.trees().len());
        outline
    }

    /// Makes it the outline of no trees.
    pub fn reset(&mut self, plan: &IgPlan) {
        self.hard_trees.clear();
        self.jumps.clear();
        self.start.clear();
        self.start.extend_from_slice(plan.model.offsets());
    }
}
