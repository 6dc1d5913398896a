//! The most that one goal can be within the rules.
//!
//! If each tree took its best leaf, each would spend the whole budget in its own way. So each leaf
//! pays a *price* for each of its conditions, and the axis is paid it in the cells that meet the
//! condition. The axes in turn pay *rates* for their cost and for changing, and are given the budget
//! at those rates. No plan loses by this, whatever the prices and rates, so
//!
//! ```text
//!   goal <= the best leaf of each tree + the best cell of each axis + the budget's worth
//! ```
//!
//! That is the Lagrangian dual of the usual integer program. It is lowered one axis at a time, by the
//! star update of max-product linear programming (Globerson and Jaakkola, 2007): add up what every
//! tree makes of each cell, and hand each an equal share of how far the cell is behind the best.
//!
//! A tree cuts an axis into a few *segments*, so it is asked about those and not about each cell:
//!
//! ```text
//!   cells      0 1 2 3 4 5 6 7 8
//!   segments  [0    ][1  ][2    ]      one tree's, with a border wherever one of its runs has one
//! ```

use super::problem::{OpenCell, Space};
use super::range_min::{RangeMin, greater, lesser};
use super::rules::Rules;
use super::score::{Score, Span, indices};

/// One tree's conditions on one axis.
struct Bond {
    tree: usize,
    /// Its leaves that have one.
    priced: Span,
    /// Segment `s` has the cells from `borders[s]` up to `borders[s + 1]`.
    segments: Span,
}

/// A leaf that has a condition on the axis.
#[derive(Clone, Copy, Default)]
struct PricedLeaf {
    tree: u32,
    leaf: u32,
    condition: u32,
}

#[derive(Default)]
pub(super) struct Bound {
    /// By axis, and in each by tree.
    bonds: Vec<Bond>,
    bonds_of_axis: Vec<Span>,
    priced: Vec<PricedLeaf>,
    borders: Vec<u32>,
    /// The segments of each of the score's runs.
    segments_of_run: Vec<Span>,

    /// Each leaf's value less its prices.
    net_values: Vec<f64>,
    best_of_tree: Vec<f64>,
    best_of_axis: Vec<f64>,
    /// The sum of those two lists, the constant and the budget's worth.
    total: f64,

    /// For each cell, how far behind the best of its axis it was at the last update.
    pub regrets: Vec<f64>,
    /// For each axis, the total just after its last update.
    totals: Vec<f64>,
    /// For each axis, the sum over its trees of how far their best and worst segments lie apart.
    pub stakes: Vec<f64>,

    /// For each segment, the most that its tree makes of it.
    offers: Vec<f64>,
    /// For each of `priced`, the leaf's value less its prices on other axes.
    unpriced: Vec<f64>,
    least_regret: RangeMin,
    /// For each cell at a border of the current bond, the segment that starts there.
    segment_at: Vec<u32>,
}

impl Bound {
    /// Starts on another score, keeping the memory.
    pub fn start(&mut self, space: &Space, score: &Score) {
        self.group_by_axis(space, score);
        self.cut_segments(space, score);
        self.net_values.clear();
        self.net_values.extend(score.leaves.iter().map(|leaf| {
            leaf.value - score.conditions_of(leaf).iter().map(|it| it.price).sum::<f64>()
        }));
        self.best_of_tree.resize(score.trees.len(), 0.0);
        self.best_of_axis.resize(space.n_axes(), 0.0);
        self.totals.resize(space.n_axes(), 0.0);
        self.stakes.resize(space.n_axes(), 0.0);
        self.regrets.resize(space.cells.len(), 0.0);
        self.offers.resize(self.borders.len(), 0.0);
        self.unpriced.resize(self.priced.len(), 0.0);
    }

    /// Sorts the conditions by axis, leaving the span of each axis's in `bonds_of_axis`.
    fn group_by_axis(&mut self, space: &Space, score: &Score) {
        let spans = &mut self.bonds_of_axis;
        spans.clear();
        spans.resize(space.n_axes(), 0..0);
        for condition in &score.conditions {
            spans[condition.axis as usize].end += 1;
        }
        let mut start = 0;
        for span in spans.iter_mut() {
            let count = span.end;
            *span = start..start;
            start += count;
        }
        self.priced.resize(score.conditions.len(), PricedLeaf::default());
        for (tree, leaves) in (0..).zip(&score.trees) {
            for leaf in leaves.clone() {
                for condition in score.leaves[leaf as usize].conditions.clone() {
                    let span = &mut spans[score.conditions[condition as usize].axis as usize];
                    self.priced[span.end as usize] = PricedLeaf { tree, leaf, condition };
                    span.end += 1;
                }
            }
        }
    }

    fn cut_segments(&mut self, space: &Space, score: &Score) {
        self.bonds.clear();
        self.borders.clear();
        self.segments_of_run.resize(score.runs.len(), 0..0);
        self.segment_at.resize(space.cells.len() + 1, 0);
        let runs_of = |priced_leaf: &PricedLeaf| {
            indices(&score.conditions[priced_leaf.condition as usize].runs)
        };
        // For each cell, the last bond that has a border there.
        let mut last_bond = vec![usize::MAX; space.cells.len() + 1];
        for (axis, span) in self.bonds_of_axis.iter_mut().enumerate() {
            let cells = space.of(axis);
            let first_bond = self.bonds.len() as u32;
            let mut first_priced = span.start;
            for priced in self.priced[indices(span)].chunk_by(|a, b| a.tree == b.tree) {
                let first = self.borders.len();
                let mut add_border = |cell: u32| {
                    let bond = self.bonds.len();
                    if std::mem::replace(&mut last_bond[cell as usize], bond) != bond {
                        self.borders.push(cell);
                    }
                };
                add_border(cells.start as u32);
                add_border(cells.end as u32);
                for run in priced.iter().flat_map(runs_of) {
                    add_border(score.runs[run].start);
                    add_border(score.runs[run].end);
                }
                self.borders[first..].sort_unstable();
                for segment in first..self.borders.len() {
                    self.segment_at[self.borders[segment] as usize] = segment as u32;
                }
                for run in priced.iter().flat_map(runs_of) {
                    let cells = indices(&score.runs[run]);
                    self.segments_of_run[run] =
                        self.segment_at[cells.start]..self.segment_at[cells.end];
                }
                let end_priced = first_priced + priced.len() as u32;
                self.bonds.push(Bond {
                    tree: priced[0].tree as usize,
                    priced: first_priced..end_priced,
                    segments: first as u32..self.borders.len() as u32 - 1,
                });
                first_priced = end_priced;
            }
            *span = first_bond..self.bonds.len() as u32;
        }
    }

    /// Updates every axis, and gives the bound.
    pub fn sweep(&mut self, space: &Space, score: &mut Score, rules: &Rules, floor: f64) -> f64 {
        for axis in 0..space.n_axes() {
            self.gather_offers(axis, score, floor);
            let best = self.add_up_offers(axis, space, score);
            self.set_prices(axis, best, space, score);
            self.totals[axis] = self.total;
        }
        self.total = score.constant
            + self.best_of_tree.iter().sum::<f64>()
            + self.best_of_axis.iter().sum::<f64>()
            + score.rates.change.value * rules.most_changes as f64;
        if score.rates.cost.value > 0.0 {
            self.total += score.rates.cost.value * rules.budget;
        }
        self.total
    }

    /// Finds each tree's best leaf in each segment, with no price on this axis.
    fn gather_offers(&mut self, axis: usize, score: &Score, floor: f64) {
        for bond in &self.bonds[indices(&self.bonds_of_axis[axis])] {
            let priced = &self.priced[indices(&bond.priced)];
            let unpriced = &mut self.unpriced[indices(&bond.priced)];
            for (priced_leaf, unpriced) in priced.iter().zip(unpriced.iter_mut()) {
                let net = &mut self.net_values[priced_leaf.leaf as usize];
                *unpriced = *net + score.conditions[priced_leaf.condition as usize].price;
                // The leaves that are left are open to every segment.
                *net = f64::NEG_INFINITY;
            }
            let leaves = &self.net_values[indices(&score.trees[bond.tree])];
            let anywhere = leaves.iter().copied().fold(floor, greater);
            self.offers[indices(&bond.segments)].fill(anywhere);
            for (priced_leaf, &unpriced) in priced.iter().zip(unpriced.iter()) {
                for run in indices(&score.conditions[priced_leaf.condition as usize].runs) {
                    for offer in &mut self.offers[indices(&self.segments_of_run[run])] {
                        *offer = greater(*offer, unpriced);
                    }
                }
            }
        }
    }

    /// Finds each cell's regret, and gives the worth of the best.
    fn add_up_offers(&mut self, axis: usize, space: &Space, score: &Score) -> f64 {
        let cells = space.of(axis);
        self.regrets[cells.clone()].fill(0.0);
        for bond in &self.bonds[indices(&self.bonds_of_axis[axis])] {
            let mut before = 0.0;
            for segment in indices(&bond.segments) {
                self.regrets[self.borders[segment] as usize] += self.offers[segment] - before;
                before = self.offers[segment];
            }
        }
        let mut offered = 0.0;
        let mut best = f64::NEG_INFINITY;
        for cell in cells.clone() {
            offered += self.regrets[cell];
            let for_change =
                if space.own[axis] == Some(cell) { 0.0 } else { score.rates.change.value };
            let charge = score.rates.cost.value * space.cells[cell].cost + for_change;
            let worth = offered + score.table[cell] - charge;
            self.regrets[cell] = worth;
            best = greater(best, worth);
        }
        self.regrets[cells].iter_mut().for_each(|worth| *worth = best - *worth);
        best
    }

    fn set_prices(&mut self, axis: usize, best: f64, space: &Space, score: &mut Score) {
        let cells = space.of(axis);
        let bonds = &self.bonds[indices(&self.bonds_of_axis[axis])];
        if !bonds.is_empty() {
            self.least_regret.fill(self.regrets[cells.clone()].iter().copied(), cells.len());
        }
        let share = 1.0 / bonds.len() as f64;
        let mut kept_by_axis = best;
        let mut stake = 0.0;
        for bond in bonds {
            let mut kept_by_tree = f64::INFINITY;
            let mut highest = f64::NEG_INFINITY;
            let mut lowest = f64::INFINITY;
            for segment in indices(&bond.segments) {
                let start = self.borders[segment] as usize - cells.start;
                let end = self.borders[segment + 1] as usize - cells.start;
                highest = greater(highest, self.offers[segment]);
                lowest = lesser(lowest, self.offers[segment]);
                self.offers[segment] += share * self.least_regret.of(start..end);
                kept_by_tree = lesser(kept_by_tree, self.offers[segment]);
            }
            stake += highest - lowest;
            let unpriced = &self.unpriced[indices(&bond.priced)];
            for (priced_leaf, unpriced) in self.priced[indices(&bond.priced)].iter().zip(unpriced) {
                let condition = &mut score.conditions[priced_leaf.condition as usize];
                let mut least = f64::INFINITY;
                for run in indices(&condition.runs) {
                    let offers = &self.offers[indices(&self.segments_of_run[run])];
                    least = offers.iter().copied().fold(least, lesser);
                }
                condition.price = least - kept_by_tree;
                self.net_values[priced_leaf.leaf as usize] = unpriced - condition.price;
            }
            kept_by_axis -= kept_by_tree;
            self.total += kept_by_tree - self.best_of_tree[bond.tree];
            self.best_of_tree[bond.tree] = kept_by_tree;
        }
        self.total += kept_by_axis - self.best_of_axis[axis];
        self.best_of_axis[axis] = kept_by_axis;
        self.stakes[axis] = stake;
    }

    /// The most that the goal can be in one cell. The last two sweeps must have had the same rates.
    pub fn in_cell(&self, axis: usize, cell: usize) -> f64 {
        self.totals[axis] - self.regrets[cell]
    }

    /// For each leaf, whether the goal can be above `needed` there.
    pub fn open_leaves(&self, score: &Score, needed: f64) -> Vec<bool> {
        let mut is_open = Vec::with_capacity(score.leaves.len());
        for (leaves, best) in score.trees.iter().zip(&self.best_of_tree) {
            let least = best - (self.total - needed);
            is_open.extend(self.net_values[indices(leaves)].iter().map(|&net| net >= least));
        }
        is_open
    }

    /// The best cell of each axis.
    pub fn choices<'a>(&'a self, space: &'a Space) -> impl Iterator<Item = OpenCell> + 'a {
        let best = |axis| space.of(axis).find(|&cell| self.regrets[cell] == 0.0);
        (0..space.n_axes()).filter_map(best).map(|cell| space.cells[cell])
    }
}
