//! One row's raw outputs for many values of one input, in a single pass over the trees.
//!
//! Predicting each value apart would take time in proportion to the square of the trees, since more
//! trees also bring more values to try. Here each leaf adds itself to the run of values that reach it.

use std::ops::Range;

use treeshap_core::ndarray::{Array2, Axis, aview1};
use treeshap_core::{Combiner, Ensemble, Input, Node, PreparedRow, Split, Takes};

/// Values by outputs, to within rounding. `values` must be increasing, and none may count as
/// missing. The input must not be tested against sets of categories.
pub(super) fn along(
    model: &Ensemble,
    row: &PreparedRow,
    input: Input,
    values: &[f64],
) -> Array2<f64> {
    // Each value's place among the cuts of a split is found by halving.
    let n_up_to = |split: &Split, cut: f64, values: &[f64]| {
        values.partition_point(|&value| prepared(model, split, value) <= cut)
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
                    let mut start = run.start;
                    for &cut in split.test.cuts().iter().chain([&f64::INFINITY]) {
                        let end = start + n_up_to(split, cut, &values[start..run.end]);
                        if start < end {
                            let child = split.child(prepared(model, split, values[start]));
                            pending.push((child, start..end));
                        }
                        start = end;
                    }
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

fn prepared(model: &Ensemble, split: &Split, mut value: f64) -> f64 {
    model.column_of(split).prepare(std::slice::from_mut(&mut value));
    value
}

fn borders(combiner: &Combiner, input: Input) -> impl Iterator<Item = f64> {
    combiner.parts().iter().filter_map(move |it| match it.part.takes {
        Takes::Above(border) if it.part.input == input => Some(border),
        _ => None,
    })
}

/// Whether a combination tests `input` as a number, so that [`along`] does not serve.
pub(super) fn is_combined(model: &Ensemble, input: Input) -> bool {
    let combiners = model.columns().iter().filter_map(|column| column.combiner());
    combiners.flat_map(|combiner| borders(combiner, input)).next().is_some()
}

/// The thresholds on `input` that the row can meet while its other inputs stay as they are.
pub(super) fn thresholds(model: &Ensemble, row: &PreparedRow, input: Input) -> Vec<f64> {
    let mut thresholds = Vec::new();
    let mut pending = Vec::new();
    for tree in model.trees() {
        pending.push(0);
        while let Some(node) = pending.pop() {
            let Node::Split(split) = &tree.nodes()[node] else { continue };
            let n_before = thresholds.len();
            thresholds
                .extend(model.combiner_of(split).into_iter().flat_map(|it| borders(it, input)));
            if split.feature != input.0 && thresholds.len() == n_before {
                pending.push(row.child(split));
                continue;
            }
            thresholds.extend(split.test.cuts());
            pending.extend(split.children);
        }
    }
    thresholds
}
