//! How far another system's responses may be from the model's own.

use treeshap_core::{Link, Precision};

use crate::Recipe;

/// The error that is allowed in responses that were computed elsewhere.
#[derive(Debug, Clone, Copy)]
pub struct ResponseCheck {
    link: Link,
    tolerance: f64,
    /// How far a library's own rounding can move a raw output.
    raw_error: f64,
}

impl ResponseCheck {
    /// A response may be off by `tolerance` times its own size, and by what rounding the sum of the
    /// trees accounts for, which matters where they cancel.
    pub fn new(recipe: &Recipe, tolerance: f64) -> Self {
        let model = recipe.model();
        let epsilon = match model.schema().rules.precision {
            Precision::F32 => f32::EPSILON.into(),
            Precision::F64 => 8.0 * f64::EPSILON,
        };
        // Roundings add up as a random walk does.
        let n_roundings = (model.trees().len() + 1) as f64;
        let raw_error = epsilon * n_roundings.sqrt() * recipe.raw_bound();
        Self { link: model.task().link, tolerance, raw_error }
    }

    /// For one row with these raw outputs, the error allowed in each response.
    pub fn allowed_errors(&self, raw: &[f64]) -> Vec<f64> {
        let mut responses = raw.to_vec();
        self.link.apply(&mut responses);
        let slack = self.link.slack(raw, self.raw_error);
        responses
            .iter()
            .zip(slack)
            .map(|(response, slack)| slack + self.tolerance * response.abs())
            .collect()
    }
}
