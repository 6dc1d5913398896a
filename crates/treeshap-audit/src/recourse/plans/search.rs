//! Branch and bound, depth first. Each plan found lowers the budget for all that is still open.

use std::rc::Rc;
use std::time::{Duration, Instant};

use treeshap_core::ndarray::{self, aview1};

use super::super::Trial;
use super::super::axis::Axis;
use super::Cost;
use super::bound::Bound;
use super::branch::Prospects;
use super::greedy::{Greedy, Point};
use super::problem::{Problem, Region, Space};
use super::rules::Rules;
use super::target::Target;
use crate::Result;
use crate::fold::{Folder, Guide, Remainder, Subject};

/// A plan counts as cheaper if it saves this share of the cost, which rounding cannot.
const LEAST_SAVING: f64 = 1e-12;

/// One part in so many of the time is kept for a lower bound, in case the search does not finish.
const SHARE_FOR_LOWER_BOUND: u32 = 5;
const BUDGET_GROWTH: f64 = 1.25;

/// Sweeps end once one closes less than this share of the gap between the bound and what is needed.
const LEAST_PROGRESS: f64 = 0.05;
const MOST_SWEEPS: usize = 15;
/// If the bound leaves a smaller share of the cells, it is first tried again on those alone.
const SHARE_LEFT_TO_DIVIDE: f64 = 0.6;
const REGIONS_PER_GREEDY_SEARCH: usize = 16;

/// The end of the search for one plan.
pub(super) struct Found {
    /// The cheapest plan found, as the number of a cell on each axis.
    pub cells: Option<Vec<usize>>,
    /// If the search did not finish, the least that a plan can cost.
    pub unproved_from: Option<f64>,
}

/// A region of a problem that is yet to be searched.
struct OpenRegion {
    problem: Rc<Problem>,
    region: Region,
}

pub(super) struct Search<'a> {
    trial: &'a Trial<'a>,
    row: &'a Subject<'a>,
    axes: &'a [Axis<'a>],
    remainder: &'a Remainder<'a>,
    space: Space,
    target: Target<'a>,
    rules: Rules,
    deadline: Option<Instant>,
    /// One for each goal.
    bounds: Vec<Bound>,
    /// The rate for cost that a goal starts from, times the budget.
    shortfall: f64,
    best: Option<BestPlan>,
    n_regions: usize,
}

/// The cheapest plan so far.
struct BestPlan {
    /// The number of a cell on each axis.
    cells: Vec<usize>,
    /// The budget that only a cheaper plan keeps to.
    budget: f64,
}

impl<'a> Search<'a> {
    pub fn new(
        trial: &'a Trial<'a>,
        row: &'a Subject<'a>,
        axes: &'a [Axis<'a>],
        remainder: &'a Remainder<'a>,
        costs: &[Cost],
        most_changes: Option<usize>,
    ) -> Self {
        let target = Target::new(trial);
        let most_changes = most_changes.unwrap_or(usize::MAX).min(axes.len());
        Self {
            trial,
            row,
            axes,
            remainder,
            space: Space::new(axes, costs),
            bounds: target.goals.iter().map(|_| Bound::default()).collect(),
            target,
            rules: Rules { budget: f64::INFINITY, most_changes, earlier: Vec::new() },
            deadline: None,
            shortfall: 0.0,
            best: None,
            n_regions: 0,
        }
    }

    /// The cheapest plan that does not change all the axes of an earlier one.
    pub fn next_plan(&mut self, time: Duration) -> Result<Found> {
        let start = Instant::now();
        self.deadline = start.checked_add(time - time / SHARE_FOR_LOWER_BOUND);
        let mut unproved_from = None;
        if !self.search_within(f64::INFINITY)? {
            self.deadline = start.checked_add(time);
            unproved_from = self.search_in_growing_budgets()?;
        }
        let cells = self.best.take().map(|best| best.cells);
        if let Some(cells) = &cells {
            let changed = (0..cells.len()).filter(|&axis| cells[axis] != self.axes[axis].own);
            self.rules.earlier.push(changed.collect());
        }
        Ok(Found { cells, unproved_from })
    }

    /// A small budget puts most leaves out of reach, so its problem fits and is soon settled. Unless
    /// this finds the cheapest plan, it gives the greatest budget that was shown to hold none.
    fn search_in_growing_budgets(&mut self) -> Result<Option<f64>> {
        let dearest = self.space.cells.iter().map(|cell| cell.cost).fold(0.0, f64::max);
        let mut proved = 0.0;
        let mut budget = self.best.as_ref().map_or(dearest / 64.0, |best| best.budget / 10.0);
        while !self.is_out_of_time()? {
            budget *= BUDGET_GROWTH;
            if let Some(best) = &self.best {
                budget = budget.min(best.budget);
            }
            if !self.search_within(budget)? {
                break;
            }
            if self.best.as_ref().is_some_and(|best| best.budget <= budget) {
                return Ok(None);
            }
            proved = budget;
        }
        Ok(Some(proved))
    }

    /// Looks for the cheapest plan within a budget. It is false if that took too much time or room.
    fn search_within(&mut self, budget: f64) -> Result<bool> {
        self.rules.budget = budget;
        let Self { trial, row, axes, remainder, space, target, rules, .. } = self;
        if axes.is_empty() || target.goals.is_empty() {
            return Ok(true);
        }
        let rulers: Vec<_> = axes.iter().map(|axis| &axis.ruler).collect();
        let folder = Folder::new(&trial.model, Guide::Row(&row.prepared), &rulers, &remainder.free);
        let Some(folded) = Problem::fold(folder, remainder, space, target, rules, trial.monitor)?
        else {
            return Ok(false);
        };
        let raw = trial.model.predict_raw(aview1(row.values).insert_axis(ndarray::Axis(0)))?;
        let now: Vec<f64> = target.goals.iter().map(|it| it.sign * raw[[0, it.output]]).collect();
        self.shortfall = target.shortfall(&now).max(-1e-6 * target.floor);

        // A change to the value that the row already has is no change.
        let mut region = folded.whole();
        for axis in 0..space.n_axes() {
            for cell in space.of(axis).filter(|&cell| space.own[axis] != Some(cell)) {
                let value = axes[axis].cells[space.cells[cell].number].value;
                region.cells[cell] = value != axes[axis].from();
            }
        }
        folded.close_beaten_cells(&mut region.cells, trial.sum_error);
        let Some(root) = folded.narrow(region, rules, target.floor) else {
            return Ok(true);
        };
        drop(folded);
        self.improve_from(&root, root.space.own.iter().flatten().copied().collect())?;

        let mut pending = vec![OpenRegion { region: root.whole(), problem: Rc::new(root) }];
        while let Some(open) = pending.pop() {
            if self.is_out_of_time()? {
                return Ok(false);
            }
            self.n_regions += 1;
            self.divide(open, &mut pending)?;
        }
        Ok(true)
    }

    fn is_out_of_time(&self) -> Result<bool> {
        self.trial.monitor.check()?;
        Ok(self.deadline.is_some_and(|deadline| Instant::now() >= deadline))
    }

    /// Adds to `pending` whatever of one region cannot be ruled out.
    fn divide(&mut self, open: OpenRegion, pending: &mut Vec<OpenRegion>) -> Result<()> {
        let narrowed = open.problem.narrow(open.region, &self.rules, self.target.floor);
        drop(open.problem);
        let Some(mut problem) = narrowed else { return Ok(()) };
        let Some(highest) = self.bound_goals(&mut problem)? else { return Ok(()) };

        let mut leaves = Vec::new();
        let mut gap: f64 = 0.0;
        for (goal, (bound, score)) in self.bounds.iter().zip(&problem.scores).enumerate() {
            let needed = self.target.needed(goal, &highest);
            leaves.push(bound.open_leaves(score, needed));
            gap = gap.max(highest[goal] - needed);
        }
        let mut cells = self.open_cells(&problem.space);
        if !self.rules.close_cells(&problem.space, &mut cells) {
            return Ok(());
        }
        problem.close_beaten_cells(&mut cells, self.trial.sum_error);

        let prospects = self.prospects(&problem, &cells, gap);
        let point: Point = (0..self.axes.len()).map(|axis| prospects.best_cell(axis)).collect();
        let Some(branch) = prospects.branch(&self.rules) else {
            return self.try_plan(&problem.space, &point);
        };
        if self.n_regions.is_power_of_two()
            || self.n_regions.is_multiple_of(REGIONS_PER_GREEDY_SEARCH)
        {
            self.improve_from(&problem, point)?;
        }

        let n_open = cells.iter().filter(|&&is_open| is_open).count();
        let mut regions = vec![Region { cells, leaves }];
        if n_open as f64 > SHARE_LEFT_TO_DIVIDE * problem.space.cells.len() as f64 {
            let mut first = regions[0].clone();
            first.cells[problem.space.of(branch.axis)].fill(false);
            for &cell in &branch.first {
                first.cells[cell] = true;
                regions[0].cells[cell] = false;
            }
            regions.push(first);
        }
        let problem = Rc::new(problem);
        pending.extend(
            regions.into_iter().map(|region| OpenRegion { problem: problem.clone(), region }),
        );
        Ok(())
    }

    /// The most that each goal can be, unless that shows that no plan is left.
    fn bound_goals(&mut self, problem: &mut Problem) -> Result<Option<Vec<f64>>> {
        let Problem { space, scores } = problem;
        for (bound, score) in self.bounds.iter_mut().zip(scores.iter_mut()) {
            bound.start(space, score);
            score.rates.stay_near(self.shortfall, &self.rules, space.n_axes());
        }
        let mut highest = vec![0.0; scores.len()];
        let mut last_gap = f64::INFINITY;
        let mut is_last = false;
        for n_sweeps in 1.. {
            for (goal, (bound, score)) in self.bounds.iter_mut().zip(scores.iter_mut()).enumerate()
            {
                highest[goal] = bound.sweep(space, score, &self.rules, self.target.floor);
            }
            if !self.target.allows(&highest) {
                return Ok(None);
            }
            if is_last {
                break;
            }
            let gap = highest[0] - self.target.needed(0, &highest);
            let is_stalled = gap > (1.0 - LEAST_PROGRESS) * last_gap;
            last_gap = gap;
            is_last = is_stalled || n_sweeps >= MOST_SWEEPS || self.is_out_of_time()?;
            if !is_last {
                for (bound, score) in self.bounds.iter().zip(scores.iter_mut()) {
                    score.rates.adjust(bound.choices(space), &self.rules);
                }
            }
        }
        Ok(Some(highest))
    }

    /// For each cell, whether the bounds allow a flip there.
    fn open_cells(&self, space: &Space) -> Vec<bool> {
        let mut is_open = Vec::with_capacity(space.cells.len());
        let mut highest = Vec::new();
        for axis in 0..space.n_axes() {
            for cell in space.of(axis) {
                highest.clear();
                highest.extend(self.bounds.iter().map(|bound| bound.in_cell(axis, cell)));
                is_open.push(self.target.allows(&highest));
            }
        }
        is_open
    }

    fn prospects<'b>(&self, problem: &'b Problem, is_open: &'b [bool], gap: f64) -> Prospects<'b> {
        let space = &problem.space;
        let sum = |region: &dyn Fn(&Bound) -> f64| self.bounds.iter().map(region).sum();
        Prospects {
            space,
            is_open,
            regrets: (0..space.cells.len()).map(|cell| sum(&|it| it.regrets[cell])).collect(),
            stakes: (0..space.n_axes()).map(|axis| sum(&|it| it.stakes[axis])).collect(),
            rate: problem.scores.iter().map(|score| score.rates.cost.value).sum(),
            gap: gap.max(f64::MIN_POSITIVE),
        }
    }

    /// Looks for a cheaper plan near a point. It goes on past the deadline until there is some plan.
    fn improve_from(&mut self, problem: &Problem, point: Point) -> Result<()> {
        let mut greedy = Greedy::new(problem, &self.target, point);
        let has_plan = |greedy: &Greedy<'_>| greedy.best.is_some() || self.best.is_some();
        while greedy.advance(&self.rules) {
            if self.is_out_of_time()? && has_plan(&greedy) {
                break;
            }
        }
        greedy.return_to_best();
        while greedy.best.is_some() && greedy.advance(&self.rules) {
            self.trial.monitor.check()?;
        }
        match greedy.best {
            Some(best) => self.try_plan(&problem.space, &best.point),
            None => Ok(()),
        }
    }

    /// Keeps a point if it is within the rules, and the model itself says that it flips with the very
    /// numbers that users will get.
    fn try_plan(&mut self, space: &Space, point: &[usize]) -> Result<()> {
        let cost: f64 = point.iter().map(|&cell| space.cells[cell].cost).sum();
        let numbers: Vec<usize> = point.iter().map(|&cell| space.cells[cell].number).collect();
        let mut values = self.row.values.to_vec();
        let mut is_changed = Vec::new();
        for (axis, &number) in self.axes.iter().zip(&numbers) {
            if number != axis.own {
                values[axis.input().0] = axis.shown(&self.trial.model, axis.cells[number].value);
            }
            is_changed.push(number != axis.own);
        }
        if cost > self.rules.budget || !self.rules.admit_changes(&is_changed) {
            return Ok(());
        }
        let response = self.trial.predict(aview1(&values).insert_axis(ndarray::Axis(0)))?[0];
        if self.trial.flips(response) {
            self.rules.budget = (cost * (1.0 - LEAST_SAVING)).next_down();
            self.best = Some(BestPlan { cells: numbers, budget: self.rules.budget });
        }
        Ok(())
    }
}
