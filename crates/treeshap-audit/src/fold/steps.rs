//! Raw outputs at every cell of one ruler, or of two.
//!
//! Predicting each cell apart would take time in proportion to the square of the trees, since more
//! trees also bring more cells. Instead a leaf steps up where its run of cells starts and down where
//! it ends, and a running sum then gives every cell.

use std::ops::ControlFlow;

use treeshap_core::Ensemble;

use super::{CellRun, Conditions, Folder, Guide, Remainder, Ruler, Subject};

/// The first ruler's cells, by the second's or else one, by outputs.
#[derive(Debug, Clone)]
pub(crate) struct Steps {
    pub numbers: Vec<f64>,
    n_cells: [usize; 2],
    n_outputs: usize,
}

impl Steps {
    /// All zeros, for one or two rulers that each have a cell.
    pub fn new(rulers: &[&Ruler], n_outputs: usize) -> Self {
        let n_cells = [0, 1].map(|axis| rulers.get(axis).map_or(1, |ruler| ruler.n_cells()));
        Self { numbers: vec![0.0; n_cells[0] * n_cells[1] * n_outputs], n_cells, n_outputs }
    }

    /// One row's raw outputs at each cell, to within rounding.
    pub fn of_row(
        model: &Ensemble,
        row: &Subject<'_>,
        rulers: &[&Ruler],
        remainder: &Remainder<'_>,
    ) -> Vec<f64> {
        let mut steps = Self::new(rulers, model.n_outputs());
        steps.add_everywhere(0, &remainder.fixed, 1.0);
        let mut folder = Folder::new(model, Guide::Row(&row.prepared), rulers, &remainder.free);
        for &(tree, first) in &remainder.forks {
            let add = |leaf, conditions: Conditions<'_>| {
                steps.add(conditions, tree.outputs().start, tree.leaf(leaf), 1.0);
                ControlFlow::Continue(())
            };
            _ = folder.for_each_leaf((tree, first), |_| true, add);
        }
        steps.into_levels()
    }

    /// Adds `values` times `weight` to some consecutive outputs of every cell.
    pub fn add_everywhere(&mut self, first_output: usize, values: &[f64], weight: f64) {
        self.add_from([0, 0], first_output, values, weight);
    }

    /// The same for the cells that meet some conditions.
    pub fn add(
        &mut self,
        conditions: Conditions<'_>,
        first_output: usize,
        values: &[f64],
        weight: f64,
    ) {
        let whole: [[CellRun; 1]; 2] = self.n_cells.map(|n_cells| [0..n_cells as u32; 1]);
        let mut runs = [&whole[0][..], &whole[1][..]];
        for (axis, open) in conditions.iter() {
            runs[axis] = open;
        }
        for first in runs[0] {
            for second in runs[1] {
                self.add_from([first.start, second.start], first_output, values, weight);
                self.add_from([first.end, second.start], first_output, values, -weight);
                self.add_from([first.start, second.end], first_output, values, -weight);
                self.add_from([first.end, second.end], first_output, values, weight);
            }
        }
    }

    /// Adds to all cells from a corner on, if there are any.
    #[inline]
    fn add_from(&mut self, corner: [u32; 2], first_output: usize, values: &[f64], weight: f64) {
        let [first, second] = corner.map(|cell| cell as usize);
        if first >= self.n_cells[0] || second >= self.n_cells[1] {
            return;
        }
        let start = (first * self.n_cells[1] + second) * self.n_outputs + first_output;
        for (step, value) in self.numbers[start..].iter_mut().zip(values) {
            *step += weight * value;
        }
    }

    /// The sums of the steps, in the same layout.
    pub fn into_levels(mut self) -> Vec<f64> {
        let line_len = self.n_cells[1] * self.n_outputs;
        if self.n_cells[1] > 1 {
            for line in self.numbers.chunks_exact_mut(line_len) {
                accumulate(line, self.n_outputs);
            }
        }
        accumulate(&mut self.numbers, line_len);
        self.numbers
    }
}

/// Adds to each number the sum that is `stride` places before it.
fn accumulate(numbers: &mut [f64], stride: usize) {
    for at in stride..numbers.len() {
        numbers[at] += numbers[at - stride];
    }
}
