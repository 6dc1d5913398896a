//! The kernel for raw outputs that suits a model and a game.

use std::ops::Range;

use super::combined::{self, Combined};
use super::kernel::{self, Against, Settings, ShapKernel};
use crate::engine::{Kernel, Portion, Sums};
use crate::{Ensemble, Monitor, Result};

#[allow(clippy::large_enum_variant, reason = "there is one for each explainer")]
pub(super) enum Raw {
    Walks(ShapKernel),
    Combined(Combined),
}

#[derive(Default)]
pub(super) struct Scratch {
    walks: kernel::Scratch,
    pub combined: combined::Scratch,
}

impl Raw {
    /// Under the covers a combination is a column like any other.
    pub fn new(
        model: &Ensemble,
        against: Against,
        settings: Settings,
        monitor: &Monitor,
    ) -> Result<Self> {
        Ok(match against {
            Against::Background(background) if model.has_combinations() => {
                Self::Combined(Combined::new(model, Some(background), &settings)?)
            }
            Against::Paired if model.has_combinations() => {
                Self::Combined(Combined::new(model, None, &settings)?)
            }
            _ => Self::Walks(ShapKernel::new(model, against, settings, monitor)?),
        })
    }

    /// The players of each pair whose interaction is found.
    pub fn pairs(&self) -> &[[u32; 2]] {
        match self {
            Self::Walks(kernel) => kernel.pairs(),
            Self::Combined(kernel) => kernel.pairs(),
        }
    }
}

impl Kernel for Raw {
    type Scratch = Scratch;

    fn block_rows(&self) -> usize {
        match self {
            Self::Walks(kernel) => kernel.block_rows(),
            Self::Combined(kernel) => kernel.block_rows(),
        }
    }

    fn cycles_per_row(&self) -> f64 {
        match self {
            Self::Walks(kernel) => kernel.cycles_per_row(),
            Self::Combined(kernel) => kernel.cycles_per_row(),
        }
    }

    fn n_pairs(&self) -> usize {
        self.pairs().len()
    }

    fn add(
        &self,
        portion: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        match self {
            Self::Walks(kernel) => kernel.add(portion, trees, sums, &mut scratch.walks),
            Self::Combined(kernel) => kernel.add(portion, trees, sums, &mut scratch.combined),
        }
    }
}
