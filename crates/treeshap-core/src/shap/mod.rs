//! TreeSHAP: the explainer, and the kernels that it chooses among.

mod gauss;
mod kernel;
mod patterns;
mod plan;
mod quadrature;

use self::kernel::{Game, ShapKernel};
use crate::engine::{Base, Runner, Transform, WeightedBlock};
use crate::{
    Background, Batch, Ensemble, Error, Explainer, Explanation, Method, Result, Scale, SimdLevel,
};

/// Exact Shapley values of a model's raw outputs, at any depth.
pub struct TreeShap(Runner<ShapKernel>);

impl TreeShap {
    /// An unknown feature sends a row both ways at each split, in proportion to the covers.
    ///
    /// Fails if the model has no covers.
    pub fn path_dependent(model: &Ensemble) -> Result<Self> {
        if let Some(tree) = model.trees().iter().position(|tree| tree.covers().is_none()) {
            return Err(Error::MissingCover { tree });
        }
        let kernel = ShapKernel::new(model, Game::Covers);
        let base = Base::from_covers(kernel.mean_prediction());
        Self::new(model, kernel, Method::PathDependent, base)
    }

    /// An unknown feature takes its value from a background row.
    pub fn interventional(model: &Ensemble, background: &Background) -> Result<Self> {
        let table = WeightedBlock::new(model, background)?;
        let base = Base::from_background(background, table.as_ref());
        let kernel = ShapKernel::new(model, table.map_or(Game::Paired, Game::Table));
        Self::new(model, kernel, Method::Interventional, base)
    }

    fn new(model: &Ensemble, kernel: ShapKernel, method: Method, base: Base) -> Result<Self> {
        Ok(Self(Runner::new(model, kernel, method, Transform::new(model, Scale::Raw)?, base)))
    }

    /// Runs on other vector instructions than the default.
    pub fn with_simd_level(mut self, level: SimdLevel) -> Self {
        self.0.level = level;
        self
    }
}

impl Explainer for TreeShap {
    fn model(&self) -> &Ensemble {
        self.0.model()
    }

    fn base_values(&self) -> Option<&[f64]> {
        self.0.base_values()
    }

    fn explain_into(&self, batch: Batch<'_>, explanation: &mut Explanation) -> Result<()> {
        self.0.run(batch, explanation)
    }
}
