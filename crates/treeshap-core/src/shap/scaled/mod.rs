//! SHAP values of a probability or a loss. These are not sums over trees, so the walks do not
//! apply to them directly.
//!
//! ```text
//!   enumerated:  leaves -> raw output of every coalition -> link, loss -> shared among the players
//!   rescaled:    leaves -> raw values for each reference -> times the slope between the two rows
//! ```

mod enumerated;
mod rescaled;

use std::ops::Range;

pub(super) use self::enumerated::Enumerated;
pub use self::enumerated::MAX_ENUMERATED;
pub(super) use self::rescaled::Rescaled;
use super::raw::{self, Raw};
use crate::Result;
use crate::engine::{Kernel, LANES, Portion, Sums};

/// The kernel for any scale.
#[allow(clippy::large_enum_variant, reason = "there is one for each explainer")]
pub(super) enum Scaled {
    Raw(Raw),
    Enumerated(Enumerated),
    Rescaled(Rescaled),
}

#[derive(Default)]
pub(super) struct Scratch {
    raw: raw::Scratch,
    enumerated: enumerated::Scratch,
    rescaled: rescaled::Scratch,
}

impl Kernel for Scaled {
    type Scratch = Scratch;

    fn block_rows(&self) -> usize {
        match self {
            Self::Raw(kernel) => kernel.block_rows(),
            Self::Enumerated(_) => LANES,
            Self::Rescaled(kernel) => kernel.block_rows(),
        }
    }

    fn cycles_per_row(&self) -> f64 {
        match self {
            Self::Raw(kernel) => kernel.cycles_per_row(),
            // Enough that each block becomes a task.
            Self::Enumerated(_) | Self::Rescaled(_) => 1e5,
        }
    }

    fn add(
        &self,
        portion: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        match self {
            Self::Raw(kernel) => kernel.add(portion, trees, sums, &mut scratch.raw),
            // These serve transformed outputs only, for which the runner passes all trees at once.
            Self::Enumerated(kernel) => kernel.add(portion, sums, &mut scratch.enumerated),
            Self::Rescaled(kernel) => kernel.add(portion, sums, &mut scratch.rescaled),
        }
    }
}
