//! What may be changed, and how.

use treeshap_core::{Ensemble, Input, Precision};

use crate::{Error, Result, categories};

/// The way that a number may move.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Direction {
    /// Up or down.
    #[default]
    Either,
    /// Only up.
    Up,
    /// Only down.
    Down,
}

/// A feature that can be changed, and how. A category takes none of the limits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Action {
    /// The feature.
    pub input: Input,
    /// The least value allowed.
    pub min: Option<f64>,
    /// The greatest value allowed.
    pub max: Option<f64>,
    /// Only multiples of this are allowed; 1 gives whole numbers.
    pub step: Option<f64>,
    /// The way that it may move.
    pub direction: Direction,
    /// The precision of the table that a new number will be put into.
    pub precision: Precision,
}

impl Action {
    /// A feature that can take any value.
    pub fn free(input: Input) -> Self {
        Self {
            input,
            min: None,
            max: None,
            step: None,
            direction: Direction::Either,
            precision: Precision::F64,
        }
    }

    /// Whether its feature's values are categories, between which there is no distance.
    pub fn is_on_category(&self, model: &Ensemble) -> bool {
        categories::has_any(model, self.input.0)
    }

    /// What makes no sense in it, given its feature's categories.
    fn fault(&self, model: &Ensemble, categories: Option<&[f64]>) -> Option<&'static str> {
        let width = model.schema().width;
        let mut bounds = [self.min, self.max].into_iter().flatten();
        let without_limits = Self { precision: self.precision, ..Self::free(self.input) };
        let fault = if self.input.0 >= width.least()
            && !width.admits(self.input.0.saturating_add(1))
        {
            "the model has no such feature"
        } else if categories.is_some() && *self != without_limits {
            "a category takes no bounds, step or direction"
        } else if categories.is_some_and(<[_]>::is_empty) {
            "the model stores only hashes of its labels, so none can be named without rows that show them"
        } else if bounds.any(|bound| !bound.is_finite()) {
            "its bounds must be finite"
        } else if self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            "its least value is above its greatest"
        } else if self.step.is_some_and(|step| !(step > 0.0 && step.is_finite())) {
            "its step must be a positive number"
        } else {
            return None;
        };
        Some(fault)
    }
}

/// An action that suits a model.
#[derive(Debug, Clone)]
pub(super) struct Lever {
    pub action: Action,
    /// The input value of each category; none for a number.
    pub categories: Option<Vec<f64>>,
}

impl Lever {
    pub fn new(model: &Ensemble, action: Action) -> Result<Self> {
        let categories = categories::of(model, action.input.0);
        match action.fault(model, categories.as_deref()) {
            Some(fault) => Err(refusal(model, action.input, fault)),
            None => Ok(Self { action, categories }),
        }
    }
}

pub(super) fn refusal(model: &Ensemble, input: Input, fault: &'static str) -> Error {
    Error::Action { feature: model.schema().name(input.0).into_owned(), fault }
}
