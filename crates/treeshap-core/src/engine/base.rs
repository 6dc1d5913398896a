//! The prediction when nothing is known.

use ndarray::{Array, Array2, ArrayView1, Axis};

use super::{WeightedBlock, accurate_sum};
use crate::{Background, Ensemble, Reference};

/// Where base values come from.
#[derive(Debug, Clone)]
pub struct Base {
    pub(super) reference: Reference,
    /// Raw predictions to average, with their weights; none for paired references.
    predictions: Array2<f64>,
    weights: Vec<f64>,
}

impl Base {
    /// The mean raw prediction that the trees' covers imply.
    pub fn from_covers(model: &Ensemble, mean: Vec<f64>) -> Self {
        let predictions = Array::from_vec(mean).insert_axis(Axis(0));
        Self { reference: model.cover_reference(), predictions, weights: vec![1.0] }
    }

    /// The predictions of a background. It has no `prepared` form if its references are paired.
    pub fn from_background(background: &Background, prepared: Option<&WeightedBlock>) -> Self {
        Self {
            reference: background.reference(),
            predictions: prepared.map(|it| it.predictions.clone()).unwrap_or_default(),
            weights: prepared.map(|it| it.weights.clone()).unwrap_or_default(),
        }
    }

    /// `finish` turns one reference's raw outputs into `n_outputs` results.
    pub(super) fn mean(&self, n_outputs: usize, finish: impl Fn(&mut [f64])) -> Vec<f64> {
        let mut results = self.predictions.clone();
        for mut row in results.rows_mut() {
            finish(row.as_slice_mut().expect("results are in standard layout"));
        }
        let mean = |output: ArrayView1<'_, f64>| {
            accurate_sum(output.iter().zip(&self.weights).map(|(result, weight)| result * weight))
        };
        results.columns().into_iter().take(n_outputs).map(mean).collect()
    }
}
