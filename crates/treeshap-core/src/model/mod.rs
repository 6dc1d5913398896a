//! The one model that every loader produces and every explainer reads.

mod builder;
mod category_set;
mod link;
mod tree;

use std::sync::{Arc, OnceLock};

use ndarray::Array2;

pub use builder::{EnsembleBuilder, MAX_DEPTH, MAX_FEATURES, MAX_OUTPUTS, TreeBuilder};
pub use category_set::CategorySet;
pub use link::{Link, Task, Unit};
pub(crate) use link::{log_sum_exp, softplus};
pub use tree::{Node, Outputs, Side, Split, Test, Tree};

use crate::engine::{self, Forest};
use crate::schema::Column;
use crate::{Result, Rows, Schema};

/// A validated sum of trees. Cloning is cheap: clones share the trees.
#[derive(Debug, Clone, PartialEq)]
pub struct Ensemble(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    schema: Schema,
    offsets: Vec<f64>,
    trees: Vec<Tree>,
    task: Task,
    origin: Origin,
    columns: Vec<Column>,
    forest: OnceLock<Forest>,
}

impl PartialEq for Parts {
    fn eq(&self, other: &Self) -> bool {
        (&self.schema, &self.offsets, &self.trees, &self.task, &self.origin)
            == (&other.schema, &other.offsets, &other.trees, &other.task, &other.origin)
    }
}

/// Where a model came from. It is for people to read and changes no result.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Origin {
    /// The library that trained the model.
    pub library: String,
    /// That library's version, as far as the file tells.
    pub version: String,
    /// The objective, in that library's words.
    pub objective: String,
    /// Choices made while loading that a user should see, such as the rounds used.
    pub notices: Vec<String>,
}

impl Ensemble {
    /// The features, and how the training library reads them.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// The raw prediction before any tree is added, for each output.
    pub fn offsets(&self) -> &[f64] {
        &self.0.offsets
    }

    /// The trees, whose leaves are summed.
    pub fn trees(&self) -> &[Tree] {
        &self.0.trees
    }

    /// What the raw outputs mean.
    pub fn task(&self) -> &Task {
        &self.0.task
    }

    /// Where the model came from.
    pub fn origin(&self) -> &Origin {
        &self.0.origin
    }

    /// The number of features, or the least number for [`Width::AtLeast`](crate::Width::AtLeast).
    pub fn n_features(&self) -> usize {
        self.schema().width.least()
    }

    /// The number of outputs.
    pub fn n_outputs(&self) -> usize {
        self.offsets().len()
    }

    /// Whether every tree has the covers that path-dependent SHAP needs.
    pub fn has_covers(&self) -> bool {
        self.check_covers().is_ok()
    }

    /// Fails, naming a tree, unless the model [has covers](Self::has_covers).
    pub fn check_covers(&self) -> Result<()> {
        let tree = self.trees().iter().position(|tree| tree.covers().is_none());
        tree.map_or(Ok(()), |tree| Err(crate::Error::MissingCover { tree }))
    }

    /// A magnitude that no raw prediction exceeds, which is what rounding errors are relative to.
    /// It reads every leaf.
    pub fn raw_bound(&self) -> f64 {
        builder::raw_bound(self.trees(), self.offsets())
    }

    /// The features that some tree splits on, in increasing order.
    pub fn used_features(&self) -> impl ExactSizeIterator<Item = usize> {
        self.columns().iter().map(|column| column.feature)
    }

    /// Whether the trees test `feature` against sets of categories.
    pub fn is_categorical(&self, feature: usize) -> bool {
        self.column_of(feature).is_some_and(|column| self.columns()[column].categorical)
    }

    /// What the splits see when `feature` is given as `value`: rounded as the training library
    /// rounds it, NaN if it counts as missing, and a whole code if it is a category.
    pub fn prepare(&self, feature: usize, value: f64) -> f64 {
        let mut values = [value];
        if let Some(column) = self.column_of(feature) {
            self.columns()[column].prepare(&self.schema().rules, &mut values);
        }
        values[0]
    }

    /// The raw predictions (rows by outputs), which attributions add up to.
    pub fn predict_raw<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<Array2<f64>> {
        engine::predict(self, rows.into())
    }

    /// The predictions (rows by outputs) after the model's [`Link`].
    pub fn predict<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<Array2<f64>> {
        Ok(self.task().link.responses(self.predict_raw(rows)?))
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    pub(crate) fn column_of(&self, feature: usize) -> Option<usize> {
        self.columns().binary_search_by_key(&feature, |column| column.feature).ok()
    }

    pub(crate) fn forest(&self) -> &Forest {
        self.0.forest.get_or_init(|| Forest::new(self))
    }
}
