//! The machinery that this workspace's explainers share. It is not part of the public interface.
//!
//! A [`Runner`] cuts a batch into [`Block`]s, hands each with a range of trees to a [`Kernel`], and
//! gathers the [`Sums`] into an [`Explanation`](crate::Explanation).
//!
//! ```text
//!   batch:  |       block       |       block       | ...     blocks go to threads
//!           | tile | tile | ... |                             a tile is 64 rows
//!
//!   block + first range of trees  -> Sums \
//!   block + second range of trees -> Sums -+- added up -> the block's rows of the explanation
//! ```

mod base;
mod block;
mod frontier;
mod kernel;
mod lanes;
mod leaf_weights;
mod level;
mod predict;
mod ranks;
mod references;
mod results;
mod runner;
mod schedule;
mod splits;
mod sums;

pub use base::Base;
pub use block::{Block, Tile, WeightedBlock};
pub(crate) use frontier::{Frontier, List};
pub use kernel::{Kernel, Portion};
pub(crate) use lanes::Octet;
pub use lanes::{LANES, Lanes};
pub use leaf_weights::{Fork, LeafWeights};
pub use level::SimdLevel;
pub(crate) use predict::{Scratch as PredictScratch, predict_block};
pub(crate) use ranks::{Bytes, Splitter};
pub use references::References;
pub(crate) use results::WithPairs;
pub use runner::Runner;
pub(crate) use splits::NodeLanes;
pub use sums::Sums;

pub use crate::groups::owners;
pub use crate::memory::try_zeros;
pub use crate::model::forest::{FlatNode, Forest};
pub use crate::model::unfold::{with_intervals_changed, with_intervals_unfolded};
pub use crate::scale::Transform;
pub(crate) use crate::sum::accurate_sum;
