//! TreeSHAP: the explainers, and the walks that they choose among.

mod interactions;
mod kernel;
mod pairs;
mod patterns;
mod plan;
mod quadrature;
mod regime;
mod weights;

pub use self::interactions::{Interactions, ShapInteractions};
use self::kernel::{Game, ShapKernel};
use crate::engine::{Base, Runner, Transform, WeightedBlock};
use crate::{
    Background, Batch, Ensemble, Error, Explainer, Explanation, Method, Result, Scale, SimdLevel,
};

/// How a feature's effects on the coalitions of the others are averaged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Index {
    /// Every order of learning the features counts equally. The values add up to the prediction.
    #[default]
    Shapley,
    /// Every coalition counts equally. The values need not add up to the prediction.
    Banzhaf,
}

/// Exact Shapley or Banzhaf values of a model's raw outputs, at any depth.
pub struct TreeShap(Runner<ShapKernel>);

impl TreeShap {
    /// An unknown feature sends a row both ways at each split, in proportion to the covers.
    ///
    /// Fails if the model has no covers.
    pub fn path_dependent(model: &Ensemble) -> Result<Self> {
        Self::new(model, None, Index::Shapley)
    }

    /// An unknown feature takes its value from a background row.
    pub fn interventional(model: &Ensemble, background: &Background) -> Result<Self> {
        Self::new(model, Some(background), Index::Shapley)
    }

    /// Interventional values with a background, and path-dependent ones without.
    pub fn new(model: &Ensemble, background: Option<&Background>, index: Index) -> Result<Self> {
        compile(model, background, index, false).map(Self)
    }

    /// Runs on other vector instructions than the default.
    pub fn with_simd_level(mut self, level: SimdLevel) -> Self {
        self.0.level = level;
        self
    }
}

fn compile(
    model: &Ensemble,
    background: Option<&Background>,
    index: Index,
    interacts: bool,
) -> Result<Runner<ShapKernel>> {
    let (kernel, base) = if let Some(background) = background {
        let table = WeightedBlock::new(model, background)?;
        let base = Base::from_background(background, table.as_ref());
        (ShapKernel::new(model, table.map_or(Game::Paired, Game::Table), index, interacts), base)
    } else {
        if let Some(tree) = model.trees().iter().position(|tree| tree.covers().is_none()) {
            return Err(Error::MissingCover { tree });
        }
        let kernel = ShapKernel::new(model, Game::Covers, index, interacts);
        let base = Base::from_covers(kernel.mean_prediction());
        (kernel, base)
    };
    let method = match (background, index) {
        (None, Index::Shapley) => Method::PathDependent,
        (Some(_), Index::Shapley) => Method::Interventional,
        (None, Index::Banzhaf) => Method::PathDependentBanzhaf,
        (Some(_), Index::Banzhaf) => Method::InterventionalBanzhaf,
    };
    Ok(Runner::new(model, kernel, method, Transform::new(model, Scale::Raw)?, base))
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
