//! Weighted sums over a table's inputs and predictions.

use std::collections::BTreeMap;

use treeshap_audit::is_category;
use treeshap_core::ndarray::{Array1, Array2, ArrayView1};
use treeshap_core::{Input, Scale};

use super::{CategoryShift, Movement};
use crate::explainer::{Chunking, for_each_run};
use crate::{Cases, Explainer, Legend, Result};

/// A table's mean predictions.
#[derive(Debug, Clone)]
pub struct TableMeans {
    /// Its number of rows.
    pub n_rows: usize,
    /// For each output, in the unit of the values.
    pub predictions: Array1<f64>,
    /// The mean of the responses, if those are something else.
    pub responses: Option<Array1<f64>>,
}

/// Rows can be added in batches.
#[derive(Debug, Default)]
pub(super) struct Profile {
    pub weight: f64,
    n_rows: usize,
    /// For each output.
    raw: Vec<f64>,
    responses: Vec<f64>,
    inputs: Vec<InputSums>,
}

#[derive(Debug, Default)]
struct InputSums {
    missing_weight: f64,
    /// Over finite numbers.
    number_weight: f64,
    number_sum: f64,
    /// Each category's label and weight, by its value's bits.
    categories: BTreeMap<u64, (String, f64)>,
}

impl Profile {
    pub fn add(&mut self, explainer: &Explainer, cases: &Cases) -> Result<()> {
        let weights = Array1::from_iter((0..cases.n_rows()).map(|row| cases.weight(row)));
        self.weight += weights.sum();
        self.n_rows += cases.n_rows();

        let predictions = explainer.predict(cases)?;
        let add = |sums: &mut Vec<f64>, numbers: &Array2<f64>| {
            sums.resize(numbers.ncols(), 0.0);
            for (sum, column) in sums.iter_mut().zip(numbers.columns()) {
                *sum += weights.dot(&column);
            }
        };
        add(&mut self.raw, &predictions.raw);
        add(&mut self.responses, &predictions.responses);

        self.inputs.resize_with(cases.n_inputs(), InputSums::default);
        for_each_run(cases, Chunking::Bounded, cases.n_inputs(), |first, batch| {
            let rows = batch.rows.to_f64();
            for (at, (sums, values)) in self.inputs.iter_mut().zip(rows.columns()).enumerate() {
                if !cases.schema().feature(at).dropped {
                    sums.add(cases, Input(at), first, values);
                }
            }
            Ok(())
        })
    }

    pub fn means(&self, legend: &Legend) -> TableMeans {
        let mean = |sums: &[f64]| Array1::from_iter(sums.iter().map(|sum| sum / self.weight));
        let explained = if legend.scale == Scale::Raw { &self.raw } else { &self.responses };
        TableMeans {
            n_rows: self.n_rows,
            predictions: mean(explained),
            responses: legend.is_linked().then(|| mean(&self.responses)),
        }
    }

    /// How each input differs in another table.
    pub fn movements_to(&self, other: &Self) -> Vec<Movement> {
        let totals = [self.weight, other.weight];
        let pairs = self.inputs.iter().zip(&other.inputs);
        pairs.map(|(before, after)| movement([before, after], totals)).collect()
    }
}

impl InputSums {
    /// `values` are those of the rows from `first` on.
    fn add(&mut self, cases: &Cases, input: Input, first: usize, values: ArrayView1<'_, f64>) {
        let schema = cases.schema();
        let has_stand_in = schema.has_marker(input) || schema.reads_zero_as_missing(input);
        let is_category = is_category(&cases.model, input);
        for (row, &value) in (first..).zip(values) {
            let weight = cases.weight(row);
            if value.is_nan() || (has_stand_in && cases.is_missing(row, input)) {
                self.missing_weight += weight;
            } else if is_category {
                let entry = self.categories.entry((value + 0.0).to_bits());
                entry.or_insert_with(|| (cases.describe(row, input), 0.0)).1 += weight;
            } else if value.is_finite() {
                self.number_weight += weight;
                self.number_sum += weight * value;
            }
        }
    }
}

/// `totals` are the weights of the two tables.
fn movement(sums: [&InputSums; 2], totals: [f64; 2]) -> Movement {
    let mean = |it: &InputSums| (it.number_weight > 0.0).then(|| it.number_sum / it.number_weight);
    let shift = |(key, (label, _)): (&u64, &(String, f64))| {
        let weight = |side: usize| sums[side].categories.get(key).map_or(0.0, |it| it.1);
        CategoryShift {
            label: label.clone(),
            shares: [0, 1].map(|side| weight(side) / totals[side]),
        }
    };
    // Of two categories that move alike, the one that grows is named.
    let size = |it: &CategoryShift| {
        let growth = it.shares[1] - it.shares[0];
        growth.abs() + 1e-9 * growth
    };
    let shifts = sums.iter().flat_map(|it| &it.categories).map(shift);
    Movement {
        means: sums.map(mean),
        missing: [0, 1].map(|side| sums[side].missing_weight / totals[side]),
        category: shifts.max_by(|a, b| size(a).total_cmp(&size(b))),
    }
}
