//! The k-SII values that are kept of each row.

use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;

use super::Subsets;

/// Which of a row's values to keep.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// Leaves out subsets with fewer players.
    pub min_order: usize,
    /// Keeps only the subsets that are among this many largest in magnitude, in some output.
    pub top: Option<usize>,
    /// The outputs that count for `top`, if not all.
    pub outputs: Option<Range<usize>>,
}

/// k-SII values for a batch of rows.
#[derive(Debug, Clone, PartialEq)]
pub struct SubsetValues {
    /// What the rows' numbers of subsets stand for.
    pub subsets: Arc<Subsets>,
    /// The values of each row.
    pub rows: Vec<RowInteractions>,
    /// The prediction when nothing is known: rows by outputs.
    pub base_values: Array2<f64>,
    /// The raw predictions: rows by outputs.
    pub predictions: Array2<f64>,
}

/// One row's k-SII values. With [`RowInteractions::rest`] they add up to its prediction less its base value.
#[derive(Debug, Clone, PartialEq)]
pub struct RowInteractions {
    /// The subsets that were selected and are not zero in every output, in increasing order.
    pub subsets: Vec<u32>,
    /// Those subsets by outputs.
    pub values: Array2<f64>,
    /// For each output, the sum of the values that were not selected.
    pub rest: Vec<f64>,
}

impl RowInteractions {
    /// `all` is outputs by subsets.
    pub(super) fn select(
        all: &[f64],
        n_outputs: usize,
        subsets: &Subsets,
        selection: &Selection,
    ) -> Self {
        let of_output = |output: usize| &all[output * subsets.len()..][..subsets.len()];
        let first = subsets.of_size(selection.min_order).start;
        let mut is_kept = vec![false; subsets.len()];
        match selection.top {
            Some(top) => {
                for output in selection.outputs.clone().unwrap_or(0..n_outputs) {
                    let largest = largest_places(&of_output(output)[first..], top);
                    largest.into_iter().for_each(|at| is_kept[first + at] = true);
                }
            }
            None => {
                for output in 0..n_outputs {
                    let values = &of_output(output)[first..];
                    for (is_kept, &value) in is_kept[first..].iter_mut().zip(values) {
                        *is_kept |= value != 0.0;
                    }
                }
            }
        }
        // Each is written and only some are counted, because a branch here cannot be predicted.
        let mut kept = vec![0; is_kept.iter().filter(|&&is_kept| is_kept).count() + 1];
        let mut n_kept = 0;
        for (subset, &is_kept) in (0..).zip(&is_kept) {
            kept[n_kept] = subset;
            n_kept += usize::from(is_kept);
        }
        kept.truncate(n_kept);

        let mut values = Array2::zeros((n_kept, n_outputs));
        let cells = values.as_slice_mut().expect("results are in standard layout");
        for output in 0..n_outputs {
            let all = of_output(output);
            for (at, &subset) in kept.iter().enumerate() {
                cells[at * n_outputs + output] = all[subset as usize];
            }
        }
        // Without `top`, nothing but zeros is left out from the first subset on.
        let n_left_out = if selection.top.is_some() { subsets.len() } else { first };
        let rest_of = |output: usize| {
            let values = of_output(output)[..n_left_out].iter().zip(&is_kept);
            values.fold(0.0, |sum, (&value, &is_kept)| sum + if is_kept { 0.0 } else { value })
        };
        let rest = (0..n_outputs).map(rest_of).collect();
        Self { subsets: kept, values, rest }
    }
}

/// The places of the `count` values of largest magnitude, largest first and without zeros. Of equal
/// ones, the earlier comes first.
pub fn largest_places(values: &[f64], count: usize) -> Vec<usize> {
    let by_magnitude =
        |&a: &usize, &b: &usize| values[b].abs().total_cmp(&values[a].abs()).then(a.cmp(&b));
    let mut places = Vec::new();
    // What a value must exceed to be among the largest so far.
    let mut bar = 0.0;
    for (place, value) in values.iter().enumerate() {
        if value.abs() > bar {
            places.push(place);
            if places.len() / 2 > count {
                let (_, first_left_out, _) = places.select_nth_unstable_by(count, by_magnitude);
                bar = values[*first_left_out].abs();
                places.truncate(count);
            }
        }
    }
    places.sort_unstable_by(by_magnitude);
    places.truncate(count);
    places
}
