//! One goal, as a function of the cells that are still open.
//!
//! ```text
//!   goal = constant + a table entry for each axis + a leaf of each tree
//!
//!   trees        [ 0 .. 3 ][ 3 .. 5 ]      leaves, of which a point meets one
//!   leaves       value, conditions         one condition for each axis that the leaf depends on
//!   conditions   axis, runs, price
//!   runs         [ 4 .. 9 ]                cells
//! ```
//!
//! A tree that reads one axis is added to that axis's table, and one that reads none to the
//! constant. Leaves that no plan can reach are left out, so a tree need not cover every point.

use std::ops::Range;

use super::problem::Space;
use super::rates::Rates;
use crate::fold::{CellRun, push_run};

/// Positions in one of a score's lists.
pub(super) type Span = Range<u32>;

pub(super) fn indices(span: &Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

#[derive(Debug, Clone)]
pub(super) struct Leaf {
    pub value: f64,
    pub conditions: Span,
}

#[derive(Debug, Clone)]
pub(super) struct Condition {
    pub axis: u32,
    pub runs: Span,
    /// See [`bound`](super::bound).
    pub price: f64,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Score {
    pub constant: f64,
    /// For each cell.
    pub table: Vec<f64>,
    pub trees: Vec<Span>,
    pub leaves: Vec<Leaf>,
    pub conditions: Vec<Condition>,
    pub runs: Vec<CellRun>,
    pub rates: Rates,
}

impl Score {
    pub fn conditions_of(&self, leaf: &Leaf) -> &[Condition] {
        &self.conditions[indices(&leaf.conditions)]
    }

    pub fn runs_of(&self, condition: &Condition) -> &[CellRun] {
        &self.runs[indices(&condition.runs)]
    }
}

/// How long a score's lists were at some time.
#[derive(Clone, Copy, Default)]
struct Mark {
    leaves: usize,
    conditions: usize,
    runs: usize,
}

/// Builds a score: conditions, then their leaf, and after some leaves their tree.
pub(super) struct ScoreBuilder<'a> {
    space: &'a Space,
    score: Score,
    tree_start: Mark,
    leaf_start: Mark,
    /// How the sum of the one-axis trees changes at each cell.
    steps: Vec<f64>,
    /// Likewise the number of them that have no leaf there.
    gap_steps: Vec<i32>,
    /// What a point gets from a tree that has no leaf for it.
    floor: f64,
}

impl<'a> ScoreBuilder<'a> {
    /// `score` has no trees yet.
    pub fn new(space: &'a Space, score: Score, floor: f64) -> Self {
        Self {
            space,
            score,
            tree_start: Mark::default(),
            leaf_start: Mark::default(),
            steps: vec![0.0; space.cells.len() + 1],
            gap_steps: vec![0; space.cells.len() + 1],
            floor,
        }
    }

    pub fn n_runs(&self) -> usize {
        self.score.runs.len()
    }

    /// Adds a condition to the next leaf, unless the open cells all meet it or all fail it.
    #[inline]
    pub fn add_condition(
        &mut self,
        axis: usize,
        runs: impl Iterator<Item = CellRun>,
        price: f64,
    ) -> MetBy<'_> {
        let first = self.score.runs.len();
        for run in runs.filter(|run| !run.is_empty()) {
            push_run(&mut self.score.runs, first, run);
        }
        let end = self.score.runs.len();
        if end == first {
            return MetBy::Never;
        }
        if indices(&self.score.runs[first]) == self.space.of(axis) {
            self.score.runs.pop();
            return MetBy::Always;
        }
        let runs = first as u32..end as u32;
        self.score.conditions.push(Condition { axis: axis as u32, runs, price });
        MetBy::In(&self.score.runs[first..])
    }

    pub fn end_leaf(&mut self, value: f64) {
        let conditions = self.leaf_start.conditions as u32..self.score.conditions.len() as u32;
        self.score.leaves.push(Leaf { value, conditions });
        self.leaf_start = self.mark();
    }

    pub fn drop_leaf(&mut self) {
        self.go_back(self.leaf_start);
    }

    pub fn end_tree(&mut self) {
        let score = &mut self.score;
        let leaves = &score.leaves[self.tree_start.leaves..];
        let mut axes = score.conditions[self.tree_start.conditions..].iter().map(|it| it.axis);
        let Some(axis) = axes.next() else {
            score.constant += leaves.first().map_or(self.floor, |leaf| leaf.value);
            return self.go_back(self.tree_start);
        };
        if axes.any(|other| other != axis) {
            score.trees.push(self.tree_start.leaves as u32..score.leaves.len() as u32);
            self.tree_start = self.mark();
            return;
        }
        let cells = self.space.of(axis as usize);
        self.gap_steps[cells.start] += 1;
        self.gap_steps[cells.end] -= 1;
        for leaf in leaves {
            for run in score.conditions_of(leaf).iter().flat_map(|it| score.runs_of(it)) {
                self.steps[run.start as usize] += leaf.value;
                self.steps[run.end as usize] -= leaf.value;
                self.gap_steps[run.start as usize] -= 1;
                self.gap_steps[run.end as usize] += 1;
            }
        }
        self.go_back(self.tree_start);
    }

    pub fn finish(mut self) -> Score {
        let mut sum = 0.0;
        let mut n_gaps = 0;
        for (cell, entry) in self.score.table.iter_mut().enumerate() {
            sum += self.steps[cell];
            n_gaps += self.gap_steps[cell];
            *entry += if n_gaps > 0 { self.floor } else { sum };
        }
        self.score
    }

    fn mark(&self) -> Mark {
        let Score { leaves, conditions, runs, .. } = &self.score;
        Mark { leaves: leaves.len(), conditions: conditions.len(), runs: runs.len() }
    }

    fn go_back(&mut self, mark: Mark) {
        self.score.leaves.truncate(mark.leaves);
        self.score.conditions.truncate(mark.conditions);
        self.score.runs.truncate(mark.runs);
        self.leaf_start = mark;
    }
}

/// Which of an axis's open cells meet a condition.
pub(super) enum MetBy<'a> {
    Never,
    Always,
    In(&'a [CellRun]),
}
