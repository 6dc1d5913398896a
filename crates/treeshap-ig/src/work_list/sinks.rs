//! Where a work list's credits go: into sums for the raw output, or into outlines for other scales.

use treeshap_core::engine::{Forest, Lanes};

use super::credit::{IS_SWITCH, KEEPS_ENTRY, KEEPS_EXIT, STEP_SHIFT};
use super::frontier::{COLUMN_SHIFT, Items, NODE, SLOT_BITS, START, lane_of};
use super::list::List;
use crate::general::{Jump, Outline};
use crate::paths::{Deferred, Job};
use crate::plan::IgPlan;
use crate::time::GRID;

pub(crate) trait CreditSink {
    /// Comes before the credits of each list. `deferred` are that list's own.
    fn begin(&mut self, _: &Job<'_>, _arrived: &Items, _partings: &List<2>, _: &[Deferred]) {}

    /// Takes what the feature of a parting, given by its two words, gets in one output.
    fn credit(&mut self, place: u64, flags: u64, output: usize, amount: f64);
}

pub(crate) struct IntoSums<'a> {
    /// Outputs by columns.
    pub sums: &'a mut [Lanes],
    pub n_columns: usize,
}

impl CreditSink for IntoSums<'_> {
    #[inline(always)]
    fn credit(&mut self, place: u64, flags: u64, output: usize, amount: f64) {
        let column = (flags >> COLUMN_SHIFT) as usize;
        self.sums[output * self.n_columns + column].0[lane_of(place)] += amount;
    }
}

pub(crate) struct IntoOutlines<'a> {
    plan: &'a IgPlan,
    /// One for each lane.
    outlines: &'a mut [Outline],
    /// The lanes that have a hard tree in the current list.
    troubled: u64,
}

impl<'a> IntoOutlines<'a> {
    pub fn new(plan: &'a IgPlan, outlines: &'a mut [Outline]) -> Self {
        Self { plan, outlines, troubled: 0 }
    }

    fn mark_hard(&mut self, node: u32, lane: usize) {
        let tree = self.plan.tree_of(node);
        let hard_trees = &mut self.outlines[lane].hard_trees;
        if let Err(at) = hard_trees.binary_search(&tree) {
            hard_trees.insert(at, tree);
        }
        self.troubled |= 1 << lane;
    }

    #[inline(always)]
    fn is_hard(&self, place: u64) -> bool {
        let lane = lane_of(place);
        let tree = || self.plan.tree_of((place & NODE) as u32);
        self.troubled >> lane & 1 == 1
            && self.outlines[lane].hard_trees.binary_search(&tree()).is_ok()
    }

    /// Adds a leaf that holds the baseline to its outline's start.
    #[inline(always)]
    fn start_in(&mut self, forest: &Forest, place: u64) {
        let leaf = (place & NODE) as u32;
        let start = &mut self.outlines[lane_of(place)].start;
        let outputs = match start.len() {
            1 => 0..1,
            _ => self.plan.model.trees()[self.plan.tree_of(leaf)].outputs(),
        };
        let values = forest.leaf(&forest.nodes[leaf as usize], outputs.len());
        for (total, value) in start[outputs].iter_mut().zip(values) {
            *total += value;
        }
    }
}

impl CreditSink for IntoOutlines<'_> {
    fn begin(&mut self, job: &Job<'_>, arrived: &Items, partings: &List<2>, deferred: &[Deferred]) {
        let forest = self.plan.forest();
        self.troubled = 0;
        for &Deferred { node, lane } in deferred {
            self.mark_hard(node, lane as usize);
        }
        for (&place, &flags) in partings.words(0).iter().zip(partings.words(1)) {
            if flags & (KEEPS_ENTRY | KEEPS_EXIT | IS_SWITCH) != 0 {
                self.mark_hard((place & NODE) as u32, lane_of(place));
            }
        }
        // A tree that is one leaf never joins a list.
        for &root in &forest.roots[job.trees.clone()] {
            if forest.nodes[root as usize].is_leaf() {
                (0..job.paths.rows.n_rows).for_each(|lane| self.mark_hard(root, lane));
            }
        }
        for (&place, &entry) in arrived.words(0).iter().zip(arrived.words(1)) {
            if entry >> SLOT_BITS == START && !self.is_hard(place) {
                self.start_in(forest, place);
            }
        }
    }

    #[inline(always)]
    fn credit(&mut self, place: u64, flags: u64, output: usize, amount: f64) {
        if self.is_hard(place) {
            return;
        }
        let step = (flags & ((1 << COLUMN_SHIFT) - 1)) >> STEP_SHIFT;
        self.outlines[lane_of(place)].jumps.push(Jump {
            time: f64::from_bits(step + (GRID.to_bits() - 1)) - GRID,
            amount,
            node: (place & NODE) as u32,
            column: (flags >> COLUMN_SHIFT) as u32,
            output: output as u32,
        });
    }
}
