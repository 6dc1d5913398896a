//! How to divide a problem that the bound could not settle.

use super::problem::Space;
use super::rules::Rules;

/// What the bounds make of a problem, over all goals.
pub(super) struct Prospects<'a> {
    pub space: &'a Space,
    pub is_open: &'a [bool],
    /// For each cell, how far it is behind the best of its axis.
    pub regrets: Vec<f64>,
    /// For each axis, how much the trees care about it.
    pub stakes: Vec<f64>,
    /// What a unit of cost is worth.
    pub rate: f64,
    /// How far the bound is above what is needed.
    pub gap: f64,
}

/// Some of the open cells of one axis, which are to be searched before its others.
pub(super) struct Branch {
    pub axis: usize,
    pub first: Vec<usize>,
}

impl Prospects<'_> {
    fn open(&self, axis: usize) -> impl Iterator<Item = usize> + Clone {
        self.space.of(axis).filter(|&cell| self.is_open[cell])
    }

    /// The open cell of an axis that is least behind.
    pub fn best_cell(&self, axis: usize) -> usize {
        let best = self.open(axis).min_by(|&a, &b| self.regrets[a].total_cmp(&self.regrets[b]));
        best.expect("every axis has an open cell")
    }

    /// From 1 for an axis's best cell to near 0 for one that is all but ruled out.
    fn promise(&self, cell: usize) -> f64 {
        (1.0 - self.regrets[cell] / self.gap).max(0.01)
    }

    /// How far in cost a cell lies from another, discounted by its promise.
    fn reach(&self, cell: usize, from: usize) -> f64 {
        let cells = &self.space.cells;
        self.promise(cell) * (cells[cell].cost - cells[from].cost).abs()
    }

    /// The open cell of an axis that reaches furthest from its best.
    fn furthest_cell(&self, axis: usize) -> usize {
        let best = self.best_cell(axis);
        let by_reach = |&a: &usize, &b: &usize| self.reach(a, best).total_cmp(&self.reach(b, best));
        self.open(axis).max_by(by_reach).expect("every axis has an open cell")
    }

    /// How much is still undecided on an axis: in what it costs, and in what the trees make of it.
    fn doubt(&self, axis: usize) -> f64 {
        let best = self.best_cell(axis);
        let rivals = self.open(axis).filter(|&cell| cell != best);
        let rivalry = rivals.map(|cell| self.promise(cell)).fold(0.0, f64::max);
        let reach = self.reach(self.furthest_cell(axis), best);
        self.rate * reach + 0.5 * self.stakes[axis] * rivalry
    }

    /// None if every axis is down to one cell.
    pub fn branch(&self, rules: &Rules) -> Option<Branch> {
        let space = self.space;
        let is_undecided = |&axis: &usize| self.open(axis).nth(1).is_some();
        let open_own = |axis: usize| space.own[axis].filter(|&own| self.is_open[own]);
        let most_doubtful = |axes: &mut dyn Iterator<Item = usize>| {
            let doubts = axes.filter(is_undecided).map(|axis| (axis, self.doubt(axis)));
            doubts.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(axis, _)| axis)
        };

        // The bound knows nothing of earlier plans, so those are settled first.
        let is_avoided = |axes: &&Vec<usize>| {
            axes.iter().any(|axis| open_own(*axis).is_some() && !is_undecided(axis))
        };
        let in_earlier = rules.earlier.iter().filter(|axes| !is_avoided(axes)).flatten().copied();
        let pressing = most_doubtful(&mut in_earlier.filter(|&axis| open_own(axis).is_some()));
        let axis = pressing.or_else(|| most_doubtful(&mut (0..space.n_axes())))?;

        let counts_changes = pressing.is_some() || rules.most_changes < space.n_axes();
        let one_side = match open_own(axis) {
            Some(own) if counts_changes => vec![own],
            _ => self.halve(axis),
        };
        if one_side.contains(&self.best_cell(axis)) {
            return Some(Branch { axis, first: one_side });
        }
        let first = self.open(axis).filter(|cell| one_side.binary_search(cell).is_err()).collect();
        Some(Branch { axis, first })
    }

    /// The cheaper of an axis's open cells, in order: not none, and not all.
    fn halve(&self, axis: usize) -> Vec<usize> {
        let mut cells: Vec<usize> = self.open(axis).collect();
        let cost = |cell: usize| self.space.cells[cell].cost;
        let middle = f64::midpoint(cost(self.best_cell(axis)), cost(self.furthest_cell(axis)));
        let cheap: Vec<usize> = self.open(axis).filter(|&cell| cost(cell) <= middle).collect();
        if cheap.len() < cells.len() {
            return cheap;
        }
        // They all cost the same, as categories do.
        let mut left = cells.iter().map(|&cell| self.promise(cell)).sum::<f64>() / 2.0;
        let n_first = cells.iter().position(|&cell| {
            left -= self.promise(cell);
            left <= 0.0
        });
        cells.truncate(n_first.map_or(1, |last| last + 1).min(cells.len() - 1));
        cells
    }
}
