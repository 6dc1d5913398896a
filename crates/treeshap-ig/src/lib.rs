//! TreeIG: as the input moves in a straight line from a baseline to the row, a tree ensemble's
//! prediction changes only in jumps, and each jump belongs to the feature that crosses a threshold.
//!
//! Features that cross at the same moment share the jump by Shapley value. A feature with no
//! straight path (a category, a missing or infinite end, or one declared in [`IgOptions::switching`])
//! switches at a uniformly random moment, and the result is the exact mean.
//!
//! ```
//! use treeshap_core::{ndarray::array, *};
//! use treeshap_ig::TreeIg;
//!
//! // 10 once both features are above 0.5.
//! let mut tree = TreeBuilder::new(Outputs::One(0));
//! tree.split(Split::at_most(0, 0.5, [1, 2]), None);
//! tree.leaf([0.0], None);
//! tree.split(Split::at_most(1, 0.5, [3, 4]), None);
//! tree.leaf([0.0], None);
//! tree.leaf([10.0], None);
//! let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(2)), vec![0.0]);
//! builder.add_tree(&tree)?;
//!
//! let explainer = TreeIg::new(&builder.build()?, &Background::row(&[0.0, 0.0]))?;
//! let explanation = explainer.explain(array![[2.0, 1.0], [1.0, 1.0]].view())?;
//! // The feature that crosses last makes the jump, and a tie is shared.
//! assert_eq!(explanation.values, array![[[0.0], [10.0]], [[5.0], [5.0]]]);
//! # Ok::<(), Error>(())
//! ```

mod categories;
mod costs;
mod explainer;
mod general;
mod kernel;
pub mod oracle;
mod paths;
mod plan;
mod slits;
mod sweep;
mod switches;
mod time;
mod trace;
mod work_list;

pub use explainer::{IgOptions, TreeIg};
pub use general::MAX_ENUMERATED;
#[doc(hidden)]
pub use kernel::WalkKind;
pub use trace::{Crossing, Event, Trace};
