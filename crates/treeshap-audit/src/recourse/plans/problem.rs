//! The part of the search that is still open: some cells of each axis, and the goals over them.
//!
//! Each step of the search makes a smaller copy, without the cells and leaves that are ruled out.
//! The cells of all axes are numbered through, so that one list serves them all.

use std::ops::{ControlFlow, Range};

use treeshap_core::Monitor;

use super::super::axis::Axis;
use super::Cost;
use super::range_min::RangeMin;
use super::rules::Rules;
use super::score::{MetBy, Score, ScoreBuilder, indices};
use super::target::Target;
use crate::Result;
use crate::fold::{CellRun, Conditions, Folder, Remainder};

/// The most runs of cells that the leaves of one problem may have, which take about 100 MB.
const MOST_RUNS: usize = 3_000_000;

#[derive(Debug, Clone, Copy)]
pub(super) struct OpenCell {
    /// Its number on its [`Axis`].
    pub number: usize,
    pub cost: f64,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Space {
    pub cells: Vec<OpenCell>,
    /// For each axis, the cell of the row's own value, while it is open.
    pub own: Vec<Option<usize>>,
    /// Where each axis's cells start, and where the last one's end.
    starts: Vec<usize>,
}

impl Space {
    pub fn new(axes: &[Axis<'_>], costs: &[Cost]) -> Self {
        let mut space = Self { starts: vec![0], ..Self::default() };
        for (axis, cost) in axes.iter().zip(costs) {
            space.own.push(Some(space.cells.len() + axis.own));
            for (number, cell) in axis.cells.iter().enumerate() {
                // Every change costs something, and no sum of costs overflows.
                let cost = cost.of(axis, cell.value).clamp(1e-200, 1e200);
                let cost = if number == axis.own { 0.0 } else { cost };
                space.cells.push(OpenCell { number, cost });
            }
            space.starts.push(space.cells.len());
        }
        space
    }

    pub fn n_axes(&self) -> usize {
        self.own.len()
    }

    /// The cells of one axis.
    #[inline]
    pub fn of(&self, axis: usize) -> Range<usize> {
        self.starts[axis]..self.starts[axis + 1]
    }

    /// The open cells, and for each old cell the number of open ones before it.
    fn narrow(&self, is_open: &[bool]) -> (Self, Vec<u32>) {
        let mut cells = Vec::with_capacity(self.cells.len());
        let mut n_before = Vec::with_capacity(self.cells.len() + 1);
        for (&cell, &is_open) in self.cells.iter().zip(is_open) {
            n_before.push(cells.len() as u32);
            if is_open {
                cells.push(cell);
            }
        }
        n_before.push(cells.len() as u32);
        let moved = |cell: usize| n_before[cell] as usize;
        let own = self.own.iter().map(|own| own.filter(|&own| is_open[own]).map(moved)).collect();
        let starts = self.starts.iter().copied().map(moved).collect();
        (Self { cells, own, starts }, n_before)
    }
}

/// What meeting some conditions takes, beyond the cheapest point of a space.
#[derive(Debug, Clone, Copy, Default)]
struct Outlay {
    cost: f64,
    changes: usize,
}

/// Tells which leaves the rules put out of reach.
struct Purse<'a> {
    space: &'a Space,
    costs: RangeMin,
    least_costs: Vec<f64>,
    spare: Outlay,
}

impl<'a> Purse<'a> {
    fn new(space: &'a Space, rules: &Rules) -> Self {
        let axes = || (0..space.n_axes()).map(|axis| space.of(axis));
        let mut costs = RangeMin::default();
        let longest = axes().map(|cells| cells.len()).max().unwrap_or(0);
        costs.fill(space.cells.iter().map(|cell| cell.cost), longest);
        let least_costs: Vec<f64> = axes().map(|cells| costs.of(cells)).collect();
        let n_changed = space.own.iter().filter(|own| own.is_none()).count();
        let spare = Outlay {
            cost: rules.budget - least_costs.iter().sum::<f64>(),
            changes: rules.most_changes.saturating_sub(n_changed),
        };
        Self { space, costs, least_costs, spare }
    }

    /// Adds one condition to `outlay`, and says whether that can still be paid.
    #[inline]
    fn pay(&self, outlay: &mut Outlay, axis: usize, runs: impl Iterator<Item = CellRun>) -> bool {
        let least = runs.map(|run| self.costs.of(indices(&run))).fold(f64::INFINITY, f64::min);
        outlay.cost += least - self.least_costs[axis];
        // Only the row's own value costs nothing.
        outlay.changes += usize::from(self.space.own[axis].is_some() && least > 0.0);
        outlay.cost <= self.spare.cost && outlay.changes <= self.spare.changes
    }
}

#[derive(Debug, Clone)]
pub(super) struct Problem {
    pub space: Space,
    /// One for each goal.
    pub scores: Vec<Score>,
}

/// Some of a problem's cells and leaves.
#[derive(Debug, Clone)]
pub(super) struct Region {
    /// For each cell, whether it is open.
    pub cells: Vec<bool>,
    /// For each goal, the leaves that are open. An empty list leaves them all open.
    pub leaves: Vec<Vec<bool>>,
}

impl Problem {
    /// The whole problem for one row, unless it is too large.
    pub fn fold(
        mut folder: Folder<'_>,
        remainder: &Remainder<'_>,
        space: &Space,
        target: &Target<'_>,
        rules: &Rules,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        let purse = Purse::new(space, rules);
        let numbered = |axis: usize, run: &CellRun| {
            let first = space.of(axis).start as u32;
            first + run.start..first + run.end
        };
        let is_unlimited = rules.budget == f64::INFINITY && rules.most_changes >= space.n_axes();
        let is_in_reach = |conditions: Conditions<'_>| {
            let mut outlay = Outlay::default();
            let mut pay = |(axis, runs): (usize, &[CellRun])| {
                purse.pay(&mut outlay, axis, runs.iter().map(|run| numbered(axis, run)))
            };
            is_unlimited || conditions.iter().all(&mut pay)
        };
        let mut scores: Vec<Score> = Vec::new();
        let mut room = MOST_RUNS;
        for goal in &target.goals {
            let start = Score {
                constant: goal.sign * remainder.fixed[goal.output],
                table: vec![0.0; space.cells.len()],
                ..Score::default()
            };
            let mut builder = ScoreBuilder::new(space, start, target.floor);
            for &(tree, first) in &remainder.forks {
                if !tree.outputs().contains(&goal.output) {
                    continue;
                }
                monitor.check()?;
                let place = goal.output - tree.outputs().start;
                let flow = folder.for_each_leaf((tree, first), is_in_reach, |leaf, conditions| {
                    for (axis, runs) in conditions.iter() {
                        builder.add_condition(axis, runs.iter().map(|it| numbered(axis, it)), 0.0);
                    }
                    builder.end_leaf(goal.sign * tree.leaf(leaf)[place]);
                    if builder.n_runs() > room {
                        return ControlFlow::Break(());
                    }
                    ControlFlow::Continue(())
                });
                if flow.is_break() {
                    return Ok(None);
                }
                builder.end_tree();
            }
            room -= builder.n_runs();
            scores.push(builder.finish());
        }
        Ok(Some(Self { space: space.clone(), scores }))
    }

    /// All of it, as a region.
    pub fn whole(&self) -> Region {
        Region {
            cells: vec![true; self.space.cells.len()],
            leaves: vec![Vec::new(); self.scores.len()],
        }
    }

    /// A copy of one region, without what the rules forbid, unless nothing is left.
    pub fn narrow(&self, mut region: Region, rules: &Rules, floor: f64) -> Option<Self> {
        if !rules.close_cells(&self.space, &mut region.cells) {
            return None;
        }
        let (space, n_before) = self.space.narrow(&region.cells);
        let moved = |run: &CellRun| n_before[run.start as usize]..n_before[run.end as usize];
        let purse = Purse::new(&space, rules);
        let narrow_score = |(old, open_leaves): (&Score, &Vec<bool>)| {
            let entries = old.table.iter().zip(&region.cells).filter(|(_, is_open)| **is_open);
            let start = Score {
                constant: old.constant,
                table: entries.map(|(&entry, _)| entry).collect(),
                trees: Vec::with_capacity(old.trees.len()),
                leaves: Vec::with_capacity(old.leaves.len()),
                conditions: Vec::with_capacity(old.conditions.len()),
                runs: Vec::with_capacity(old.runs.len()),
                rates: old.rates,
            };
            let mut builder = ScoreBuilder::new(&space, start, floor);
            for tree in &old.trees {
                for number in indices(tree) {
                    if open_leaves.get(number) == Some(&false) {
                        continue;
                    }
                    let leaf = &old.leaves[number];
                    let mut outlay = Outlay::default();
                    let is_reached = old.conditions_of(leaf).iter().all(|condition| {
                        let axis = condition.axis as usize;
                        let runs = old.runs_of(condition).iter().map(moved);
                        match builder.add_condition(axis, runs, condition.price) {
                            MetBy::Never => false,
                            MetBy::Always => true,
                            MetBy::In(runs) => purse.pay(&mut outlay, axis, runs.iter().cloned()),
                        }
                    });
                    if is_reached {
                        builder.end_leaf(leaf.value);
                    } else {
                        builder.drop_leaf();
                    }
                }
                builder.end_tree();
            }
            builder.finish()
        };
        let scores = self.scores.iter().zip(&region.leaves).map(narrow_score).collect();
        Some(Self { space, scores })
    }

    /// Closes each cell that a neighbour beats: one that meets the same conditions, costs no more
    /// and does as well in every table.
    pub fn close_beaten_cells(&self, is_open: &mut [bool], tolerance: f64) {
        /// With several goals, comparing each cell with all the others would take too long.
        const RIVALS: usize = 8;

        let space = &self.space;
        let mut is_border = vec![false; space.cells.len() + 1];
        for run in self.scores.iter().flat_map(|score| &score.runs) {
            is_border[run.start as usize] = true;
            is_border[run.end as usize] = true;
        }
        space.starts.iter().for_each(|&start| is_border[start] = true);

        let beats = |rival: usize, cell: usize| {
            self.scores.iter().all(|score| score.table[rival] >= score.table[cell] - tolerance)
        };
        let mut alike = Vec::new();
        let mut kept: Vec<usize> = Vec::new();
        for next in 0..space.cells.len() {
            if is_open[next] {
                alike.push(next);
            }
            if !is_border[next + 1] {
                continue;
            }
            alike.sort_by(|&a, &b| space.cells[a].cost.total_cmp(&space.cells[b].cost));
            kept.clear();
            for cell in alike.drain(..) {
                if kept.iter().rev().take(RIVALS).any(|&rival| beats(rival, cell)) {
                    is_open[cell] = false;
                } else {
                    kept.push(cell);
                }
            }
        }
    }
}
