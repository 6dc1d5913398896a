//! The only place that decides whether a model is sound.
//!
//! [`nodes`] and [`symmetric`] check each tree as it is added, and [`checks`] the model as a whole.

mod checks;
mod copies;
mod nodes;
mod symmetric;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub use self::nodes::TreeBuilder;
pub use self::symmetric::{SymmetricLevel, SymmetricTree};
use super::forest::Forest;
use super::{Ensemble, EnsembleData, Origin, Task, Tree};
use crate::{
    Categories, Column, ColumnPart, Combination, Combiner, Input, ModelError, Part, Schema, Takes,
    Width,
};

/// The most splits allowed on a path from a root to a leaf.
pub const MAX_DEPTH: usize = 10_000;
/// The most features that a model may have.
pub const MAX_FEATURES: usize = 1 << 26;
/// The most outputs that a model may have.
pub const MAX_OUTPUTS: usize = 1 << 16;

/// Leaves room for the differences and sums that explainers form from predictions.
const LARGEST_PREDICTION: f64 = 1e300;

/// Checks trees one by one and assembles an [`Ensemble`].
#[derive(Debug, Clone)]
pub struct EnsembleBuilder {
    /// The features.
    pub schema: Schema,
    /// What the outputs mean.
    pub task: Task,
    /// Where the model came from.
    pub origin: Origin,
    pub(super) offsets: Vec<f64>,
    pub(super) trees: Vec<Tree>,
    /// For each feature that is split on, whether it is categorical.
    pub(super) used: FxHashMap<usize, bool>,
}

impl EnsembleBuilder {
    /// A model with no trees yet. It has one output for each of `offsets`, which are the raw
    /// prediction that the trees add to.
    pub fn new(schema: Schema, offsets: Vec<f64>) -> Self {
        Self {
            schema,
            task: Task::default(),
            origin: Origin::default(),
            offsets,
            trees: Vec::new(),
            used: FxHashMap::default(),
        }
    }

    /// Checks the model as a whole and finishes it.
    pub fn build(mut self) -> Result<Ensemble, ModelError> {
        if raw_bound(&self.trees, &self.offsets) > LARGEST_PREDICTION {
            // An offset that is not finite has an error of its own.
            self.check_outputs()?;
            return Err(ModelError::Overflow);
        }
        let trees = Arc::new(std::mem::take(&mut self.trees));
        Ok(self.finish(trees, Arc::default())?.pooled())
    }

    fn finish(
        mut self,
        trees: Arc<Vec<Tree>>,
        forest: Arc<OnceLock<Forest>>,
    ) -> Result<Ensemble, ModelError> {
        if let Width::AtLeast(least) = &mut self.schema.width
            && let Some(&last) = self.used.keys().max()
        {
            *least = (*least).max(last + 1);
        }
        self.check_features()?;
        self.use_parts()?;
        self.check_outputs()?;
        let Self { schema, task, origin, offsets, used, .. } = self;
        let columns = columns(&schema, &used.into_iter().collect());
        Ok(Ensemble(Arc::new(EnsembleData {
            columns,
            schema: Arc::new(schema),
            offsets,
            trees,
            task,
            origin,
            forest,
            members: None,
            counted_rows: None,
        })))
    }

    /// Gives a column to each input that a tested combination is made from.
    fn use_parts(&mut self) -> Result<(), ModelError> {
        let n_features = self.schema.width.least();
        for (number, combination) in self.schema.combinations.iter().enumerate() {
            let mut fits =
                combination.suits(&self.schema) && self.schema.width == Width::Exactly(n_features);
            if fits && self.used.contains_key(&(n_features + number)) {
                for part in &combination.parts {
                    let categorical = !matches!(part.takes, Takes::Above(_));
                    fits &= *self.used.entry(part.input.0).or_insert(categorical) == categorical;
                }
            }
            if !fits {
                return Err(ModelError::Combination(number));
            }
        }
        Ok(())
    }
}

/// `used` says of each feature and combination that has a column whether that is categorical.
fn columns(schema: &Schema, used: &BTreeMap<usize, bool>) -> Arc<[Column]> {
    let numbers: Vec<usize> = used.keys().copied().collect();
    let mut hashes: BTreeMap<Input, Arc<[u32]>> = BTreeMap::new();
    let mut resolve = |&part: &Part| {
        let own = hashes.entry(part.input).or_insert_with(|| {
            match &schema.feature(part.input.0).categories {
                Some(Categories::Hashes { hashes, .. }) => hashes[..].into(),
                _ => Arc::default(),
            }
        });
        ColumnPart::new(part, numbers.partition_point(|&it| it < part.input.0), own.clone())
    };
    let column = |(&feature, &categorical): (&usize, &bool)| {
        let column = Column::new(schema, Input(feature), categorical);
        let Some(number) = feature.checked_sub(schema.width.least()) else { return column };
        let Combination { parts, keys } = &schema.combinations[number];
        column.combined(Combiner::new(parts.iter().map(&mut resolve).collect(), keys))
    };
    used.iter().map(column).collect()
}

/// A magnitude that no raw prediction exceeds.
pub(super) fn raw_bound(trees: &[Tree], offsets: &[f64]) -> f64 {
    let largest = |values: &[f64]| values.iter().fold(0.0, |most, x| x.abs().max(most));
    largest(offsets) + trees.iter().map(|tree| largest(&tree.leaf_values)).sum::<f64>()
}
