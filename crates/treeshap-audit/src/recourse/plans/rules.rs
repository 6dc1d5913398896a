//! What a plan must keep to, apart from flipping the decision.

use super::problem::Space;

#[derive(Debug, Clone)]
pub(super) struct Rules {
    /// The most that it may cost.
    pub budget: f64,
    /// The most axes that it may change.
    pub most_changes: usize,
    /// The axes of each earlier plan, of which it must leave at least one as it is.
    pub earlier: Vec<Vec<usize>>,
}

impl Rules {
    /// Whether a plan may change just these axes.
    pub fn admit_changes(&self, is_changed: &[bool]) -> bool {
        let repeats = |axes: &Vec<usize>| axes.iter().all(|&axis| is_changed[axis]);
        let n_changes = is_changed.iter().filter(|&&it| it).count();
        n_changes <= self.most_changes && !self.earlier.iter().any(repeats)
    }

    /// Closes the cells that no plan can take. It is false if an axis has none left.
    pub fn close_cells(&self, space: &Space, is_open: &mut [bool]) -> bool {
        let mut least_costs = Vec::with_capacity(space.n_axes());
        let mut must_change = Vec::with_capacity(space.n_axes());
        for axis in 0..space.n_axes() {
            let open = space.of(axis).filter(|&cell| is_open[cell]);
            let Some(least) = open.map(|cell| space.cells[cell].cost).reduce(f64::min) else {
                return false;
            };
            least_costs.push(least);
            must_change.push(!space.own[axis].is_some_and(|own| is_open[own]));
        }
        let spare = self.budget - least_costs.iter().sum::<f64>();
        if spare < 0.0 || !self.admit_changes(&must_change) {
            return false;
        }
        let limits_changes = self.most_changes < space.n_axes() || !self.earlier.is_empty();
        for axis in 0..space.n_axes() {
            let mut may_change = true;
            if limits_changes && !must_change[axis] {
                must_change[axis] = true;
                may_change = self.admit_changes(&must_change);
                must_change[axis] = false;
            }
            for cell in space.of(axis) {
                let is_affordable = space.cells[cell].cost - least_costs[axis] <= spare;
                is_open[cell] &= is_affordable && (may_change || space.own[axis] == Some(cell));
            }
        }
        true
    }
}
