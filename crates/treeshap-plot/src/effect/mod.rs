//! What the prediction is when one feature, or two, is set to each of its values.

mod curve;
mod distribution;
mod joint;
mod layout;

pub use curve::Effect;
pub use joint::JointEffect;

use crate::{Error, Result};

/// The places along a feature at which an effect is known.
#[derive(Debug, Clone, PartialEq)]
pub enum Grid {
    /// The cells that these ascending thresholds make, which are one more. Each cell holds its
    /// upper threshold. They are drawn as steps.
    Thresholds(Vec<f64>),
    /// These numbers, in any order. They are joined by a line.
    Points(Vec<f64>),
    /// These categories. Of more than 30, the heaviest are drawn.
    Categories(Vec<String>),
}

/// A feature as an axis of a plot.
#[derive(Debug, Clone, PartialEq)]
pub struct FeatureAxis {
    /// The feature.
    pub name: String,
    /// Its places.
    pub grid: Grid,
    /// Whether a missing value is one more place, after those of the grid.
    pub has_missing: bool,
    /// The least and the greatest of the data, which is the part of [`Grid::Thresholds`] that is
    /// drawn. Without it, all the thresholds are.
    pub range: Option<[f64; 2]>,
    /// The background's weight at each place, in any unit.
    pub weights: Option<Vec<f64>>,
}

impl FeatureAxis {
    fn n_places(&self) -> usize {
        let in_grid = match &self.grid {
            Grid::Thresholds(thresholds) => thresholds.len() + 1,
            Grid::Points(points) => points.len(),
            Grid::Categories(names) => names.len(),
        };
        in_grid + usize::from(self.has_missing)
    }

    /// Fails unless there are `n_values` places, and as many weights.
    fn check(&self, n_values: usize) -> Result<()> {
        let n_weights = self.weights.as_ref().map_or(n_values, Vec::len);
        if n_values != self.n_places() || n_weights != n_values {
            return Err(Error::Shapes("the grid, the values and the weights"));
        }
        if n_values == 0 {
            return Err(Error::NoInput(self.name.clone()));
        }
        Ok(())
    }
}
