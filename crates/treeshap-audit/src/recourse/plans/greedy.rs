//! A good plan, found quickly, whose cost the proof then has to beat.
//!
//! From some point it moves one axis at a time: toward a flip by the most gain for the cost, and once
//! flipped, back by the most saving that stays flipped.

use super::problem::{Problem, Space};
use super::rules::Rules;
use super::score::Score;
use super::target::Target;

/// One cell for each axis.
pub(super) type Point = Vec<usize>;

const MOST_MOVES: usize = 100;

/// The goal at a point with one axis moved: an entry for each cell.
fn moved_values(space: &Space, score: &Score, point: &[usize]) -> Vec<f64> {
    let mut total = score.constant + point.iter().map(|&cell| score.table[cell]).sum::<f64>();
    let mut steps = vec![0.0; space.cells.len() + 1];
    let mut add = |cells: std::ops::Range<usize>, value: f64| {
        steps[cells.start] += value;
        steps[cells.end] -= value;
    };
    for leaf in &score.leaves {
        let conditions = score.conditions_of(leaf);
        let mut unmet = conditions.iter().filter(|condition| {
            let cell = point[condition.axis as usize] as u32;
            !score.runs_of(condition).iter().any(|run| run.contains(&cell))
        });
        // A move gains a leaf that has one condition unmet, and may lose one that has none.
        let changing = match unmet.next() {
            None => {
                total += leaf.value;
                for condition in conditions {
                    add(space.of(condition.axis as usize), -leaf.value);
                }
                conditions
            }
            Some(only) if unmet.next().is_none() => std::slice::from_ref(only),
            Some(_) => continue,
        };
        for run in changing.iter().flat_map(|condition| score.runs_of(condition)) {
            add(run.start as usize..run.end as usize, leaf.value);
        }
    }
    let mut values = Vec::with_capacity(space.cells.len());
    for (axis, &now) in point.iter().enumerate() {
        for cell in space.of(axis) {
            total += steps[cell];
            values.push(total + score.table[cell] - score.table[now]);
        }
    }
    values
}

#[derive(Clone, Copy)]
struct Move {
    axis: usize,
    cell: usize,
    merit: f64,
}

fn keep_better(best: &mut Option<Move>, new: Move) {
    if best.is_none_or(|best| new.merit > best.merit) {
        *best = Some(new);
    }
}

pub(super) struct Greedy<'a> {
    problem: &'a Problem,
    target: &'a Target<'a>,
    point: Point,
    n_moves: usize,
    /// The cheapest point seen that seems to flip the decision.
    pub best: Option<Candidate>,
}

pub(super) struct Candidate {
    pub point: Point,
    cost: f64,
}

impl<'a> Greedy<'a> {
    pub fn new(problem: &'a Problem, target: &'a Target<'a>, point: Point) -> Self {
        Self { problem, target, point, n_moves: 0, best: None }
    }

    /// From there, further moves take back whatever the flip does not need.
    pub fn return_to_best(&mut self) {
        if let Some(best) = &self.best {
            self.point.clone_from(&best.point);
            self.n_moves = 0;
        }
    }

    /// Makes one move, or says that there is none to make.
    pub fn advance(&mut self, rules: &Rules) -> bool {
        let Problem { space, scores } = self.problem;
        let target = self.target;
        let by_goal: Vec<Vec<f64>> =
            scores.iter().map(|score| moved_values(space, score, &self.point)).collect();
        let mut values = vec![0.0; scores.len()];
        // Ties with the cutoff are left to the search, which asks the model about each.
        let mut judge = |cell: usize| {
            let below = by_goal.iter().map(|values| values[cell] - 2.0 * target.margin);
            values.iter_mut().zip(below).for_each(|(value, below)| *value = below);
            (target.allows(&values), target.progress(&values))
        };
        let (is_flipped, progress) = judge(self.point[0]);
        let cost: f64 = self.point.iter().map(|&cell| space.cells[cell].cost).sum();
        let mut is_changed: Vec<bool> =
            self.point.iter().zip(&space.own).map(|(&cell, &own)| own != Some(cell)).collect();

        let mut cheapest_flip = None;
        let mut best_gain = None;
        for (axis, &now) in self.point.iter().enumerate() {
            let was_changed = is_changed[axis];
            is_changed[axis] = false;
            let may_stay = rules.admit_changes(&is_changed);
            is_changed[axis] = true;
            let may_change = rules.admit_changes(&is_changed);
            is_changed[axis] = was_changed;
            for cell in space.of(axis) {
                let extra = space.cells[cell].cost - space.cells[now].cost;
                let is_admitted = if space.own[axis] == Some(cell) { may_stay } else { may_change };
                if !is_admitted || cost + extra > rules.budget || (is_flipped && extra > 0.0) {
                    continue;
                }
                let (flips, new_progress) = judge(cell);
                if flips {
                    keep_better(&mut cheapest_flip, Move { axis, cell, merit: -extra });
                }
                let gain = new_progress.min(0.0) - progress;
                if gain > target.margin {
                    // A move that also saves comes before all others.
                    let merit = gain / extra.max(f64::MIN_POSITIVE.sqrt());
                    keep_better(&mut best_gain, Move { axis, cell, merit });
                }
            }
        }
        if let Some(Move { axis, cell, merit }) = cheapest_flip
            && self.best.as_ref().is_none_or(|best| cost - merit < best.cost)
        {
            let mut point = self.point.clone();
            point[axis] = cell;
            self.best = Some(Candidate { point, cost: cost - merit });
        }
        let next = if is_flipped { cheapest_flip.filter(|it| it.merit > 0.0) } else { best_gain };
        let Some(next) = next else { return false };
        self.point[next.axis] = next.cell;
        self.n_moves += 1;
        self.n_moves < MOST_MOVES
    }
}
