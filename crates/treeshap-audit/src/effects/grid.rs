//! Values that between them show all that a model does with an input.

use treeshap_core::{Column, Ensemble, Input, Takes, Tree};

use crate::categories;
use crate::recourse::every_stretch;

/// Numbers that the model cannot tell apart.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stretch {
    /// One of them, at an end.
    pub value: f64,
    /// The least and the greatest of them. They may be infinite.
    pub range: [f64; 2],
}

/// Whether an input's values are categories, and not plain numbers.
pub fn is_category(model: &Ensemble, input: Input) -> bool {
    categories::has_any(model, input.0)
}

/// The input value of each category that the model can name; none for a plain number.
pub fn categories_of(model: &Ensemble, input: Input) -> Option<Vec<f64>> {
    categories::of(model, input.0)
}

/// For each of some inputs, the stretches between all its thresholds, in increasing order.
pub fn stretches_of(model: &Ensemble, inputs: &[Input]) -> Vec<Vec<Stretch>> {
    let n_inputs = inputs.iter().map(|input| input.0 + 1).max().unwrap_or(0);
    let mut thresholds: Vec<Option<Vec<f64>>> = vec![None; n_inputs];
    for input in inputs {
        thresholds[input.0] = Some(Vec::new());
    }
    let mut note = |input: usize, cuts: &[f64]| {
        if let Some(Some(thresholds)) = thresholds.get_mut(input) {
            thresholds.extend(cuts);
        }
    };
    for split in model.trees().iter().flat_map(Tree::splits) {
        note(split.feature, split.test.cuts());
    }
    for part in model.schema().combinations.iter().flat_map(|it| &it.parts) {
        if let Takes::Above(border) = part.takes {
            note(part.input.0, &[border]);
        }
    }
    let of_input = |&input: &Input| {
        let mut thresholds = thresholds[input.0].clone().unwrap_or_default();
        thresholds.sort_unstable_by(f64::total_cmp);
        thresholds.dedup();
        joined(model, input, every_stretch(model, input, thresholds.clone()), &thresholds)
    };
    inputs.iter().map(of_input).collect()
}

/// Joins neighbours that no threshold parts, such as those on either side of a band around zero.
fn joined(
    model: &Ensemble,
    input: Input,
    stretches: Vec<Stretch>,
    thresholds: &[f64],
) -> Vec<Stretch> {
    let mut prepared: Vec<f64> = stretches.iter().map(|stretch| stretch.value).collect();
    Column::new(model.schema(), input, false).prepare(&mut prepared);
    // A number that counts as missing has no rank.
    let rank = |value: f64| (!value.is_nan()).then(|| thresholds.partition_point(|&it| it < value));
    let mut joined: Vec<Stretch> = Vec::new();
    let mut latest_rank = None;
    for (stretch, rank) in stretches.into_iter().zip(prepared.into_iter().map(rank)) {
        match joined.last_mut() {
            Some(last) if rank.is_some() && rank == latest_rank => last.range[1] = stretch.range[1],
            _ => joined.push(stretch),
        }
        latest_rank = rank;
    }
    // The first has no lower end to be known by.
    if let Some(first) = joined.first_mut().filter(|first| first.range[1].is_finite()) {
        first.value = first.range[1];
    }
    joined
}
