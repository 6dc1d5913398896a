//! Exact SHAP values for tree ensembles.
//!
//! An [`Ensemble`] is a validated model, built by hand with [`EnsembleBuilder`] or read from a file
//! by `treeshap-io`. [`TreeShap`] compiles it once and then explains batches of rows on the current
//! rayon pool, with the same bits on any number of threads. [`oracle`] computes the same values by
//! brute force.
//!
//! ```
//! use treeshap_core::ndarray::array;
//! use treeshap_core::*;
//!
//! // 10 for three training rows with x <= 0.5, and 30 for the fourth.
//! let mut tree = TreeBuilder::new(Outputs::One(0));
//! tree.split(Split::at_most(0, 0.5, [1, 2]), None);
//! tree.leaf([10.0], Some(3.0));
//! tree.leaf([30.0], Some(1.0));
//! let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(1)), vec![0.0]);
//! builder.add_tree(&tree)?;
//! let model = builder.build()?;
//!
//! let explanation = TreeShap::path_dependent(&model)?.explain(array![[1.0]].view())?;
//! assert_eq!(explanation.base_values, array![[15.0]]);
//! assert_eq!(explanation.values, array![[[15.0]]]);
//!
//! let background = Background::new(array![[0.0]].view())?;
//! let explanation = TreeShap::interventional(&model, &background)?.explain(array![[1.0]].view())?;
//! assert_eq!(explanation.values, array![[[20.0]]]);
//! # Ok::<(), Error>(())
//! ```

mod background;
mod batch;
#[doc(hidden)]
pub mod engine;
mod error;
mod explanation;
mod groups;
mod memory;
mod model;
mod monitor;
pub mod oracle;
mod scale;
mod schema;
mod shap;
mod sum;

pub use background::{Background, Reference};
pub use batch::{Batch, Rows};
pub use engine::SimdLevel;
pub use error::{Error, ModelError, NodeFault, Result};
pub use explanation::{Explainer, Explanation, Index, Method};
pub use groups::{Groups, Player};
pub use memory::try_zeros;
pub use model::{
    CategorySet, Ensemble, EnsembleBuilder, Intervals, Link, MAX_DEPTH, MAX_FEATURES, MAX_OUTPUTS,
    Node, Origin, Outputs, PreparedRow, Side, Split, SymmetricLevel, SymmetricTree, Task, Test,
    Tree, TreeBuilder, Trend, Unit,
};
pub use monitor::Monitor;
pub use ndarray;
pub use scale::{Scale, Transform};
pub use schema::{
    Categories, CodeRounding, Codebook, Column, ColumnPart, Combination, Combiner, Encoded,
    Feature, Habits, Input, InputRules, Label, Missing, Name, NameError, Part, Precision, Schema,
    Takes, Unseen, ValueError, Width, closest_name, find_name, loose_name, number_label,
};
pub use shap::{
    DEFAULT_TABLE_BYTES, InteractionOptions, Interactions, MAX_ENUMERATED, MAX_SUBSET_VALUES,
    PairSums, RowInteractions, Selection, ShapInteractions, ShapOptions, SubsetInteractions,
    SubsetValues, Subsets, TreeShap, Walk, largest_places,
};
