//! How far another system's responses may be from the model's own.

use treeshap_core::ndarray::{Array2, aview1};
use treeshap_core::{Batch, Ensemble, Precision, Result};

/// The error that is allowed in responses that were computed elsewhere.
#[derive(Debug, Clone)]
pub struct ResponseCheck {
    model: Ensemble,
    tolerance: f64,
    /// The relative error of one of the library's own roundings.
    epsilon: f64,
    raw_bound: f64,
}

impl ResponseCheck {
    /// A response may be off by `tolerance` times its own size, and by what rounding the sum of the
    /// trees accounts for, which matters where they cancel.
    pub fn new(model: &Ensemble, tolerance: f64) -> Self {
        let model = model.members().clone();
        let schema = model.schema();
        let is_single = schema.rules.precision == Precision::F32 || schema.habits.predicts_singles;
        let epsilon = if is_single { f32::EPSILON.into() } else { 8.0 * f64::EPSILON };
        Self { raw_bound: model.raw_bound(), model, tolerance, epsilon }
    }

    /// The error allowed in each response to some rows: rows by outputs.
    pub fn allowed_errors(&self, batch: Batch<'_>) -> Result<Array2<f64>> {
        let link = &self.model.task().link;
        // Roundings add up as a random walk does.
        let n_roundings = (self.model.trees().len() + 1) as f64;
        let raw = self.model.predict_raw(batch)?;
        let mut allowed = link.responses(raw.clone()).mapv(|it| self.tolerance * it.abs());
        for (raw, mut allowed) in raw.outer_iter().zip(allowed.outer_iter_mut()) {
            let size = raw.fold(self.raw_bound, |most, raw| raw.abs().max(most));
            let error = self.epsilon * n_roundings.sqrt() * size;
            allowed += &aview1(&link.slack_with_rounding(&raw.to_vec(), error, self.epsilon));
        }
        Ok(allowed)
    }
}
