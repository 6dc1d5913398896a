//! One row's raw outputs for many values of one input, in a single pass over the trees.
//!
//! Predicting each value apart would take time in proportion to the square of the trees, since more
//! trees also bring more values to try. Here each leaf adds itself to the run of values that reach it.

use std::ops::Range;

use treeshap_core::ndarray::{Array2, Axis, aview1};
use treeshap_core::{Ensemble, Input, Node, PreparedRow, Split, Test, Tree};

/// Values by outputs, to within rounding. `values` must be increasing, and none may count as
/// missing. The input must not be tested against sets of categories.
pub(super) fn along(
    model: &Ensemble,
    row: &PreparedRow,
    input: Input,
    values: &[f64],
) -> Array2<f64> {
    let goes_left = |split: &Split, mut value: f64| {
        model.column_of(split).prepare(std::slice::from_mut(&mut value));
        split.child(value) == split.children[0]
    };
    let mut steps = Array2::zeros((values.len() + 1, model.n_outputs()));
    steps.row_mut(0).assign(&aview1(model.offsets()));
    let mut pending: Vec<(usize, Range<usize>)> = Vec::new();
    for tree in model.trees() {
        pending.push((0, 0..values.len()));
        while let Some((node, run)) = pending.pop() {
            match &tree.nodes()[node] {
                _ if run.is_empty() => {}
                Node::Split(split) if split.feature != input.0 => {
                    pending.push((row.child(split), run))
                }
                Node::Split(split) => {
                    let n_left =
                        values[run.clone()].partition_point(|&value| goes_left(split, value));
                    let cut = run.start + n_left;
                    pending.push((split.children[0], run.start..cut));
                    pending.push((split.children[1], cut..run.end));
                }
                &Node::Leaf(leaf) => {
                    for (output, value) in tree.outputs().zip(tree.leaf(leaf)) {
                        steps[[run.start, output]] += value;
                        steps[[run.end, output]] -= value;
                    }
                }
            }
        }
    }
    steps.accumulate_axis_inplace(Axis(0), |before, step| *step += before);
    steps.remove_index(Axis(0), values.len());
    steps
}

/// The thresholds on `input` that the row can meet while its other inputs stay as they are.
pub(super) fn thresholds(trees: &[Tree], row: &PreparedRow, input: Input) -> Vec<f64> {
    let mut thresholds = Vec::new();
    let mut pending = Vec::new();
    for tree in trees {
        pending.push(0);
        while let Some(node) = pending.pop() {
            let Node::Split(split) = &tree.nodes()[node] else { continue };
            if split.feature != input.0 {
                pending.push(row.child(split));
                continue;
            }
            if let Test::AtMost(threshold) = split.test {
                thresholds.push(threshold);
            }
            pending.extend(split.children);
        }
    }
    thresholds
}
