//! The one model that every loader produces and every explainer reads.

mod builder;
mod category_set;
mod covers;
pub(crate) mod forest;
mod intervals;
pub(crate) mod link;
mod members;
pub(crate) mod ranking;
mod row_offsets;
mod task;
mod tree;
pub(crate) mod unfold;

use std::sync::{Arc, OnceLock};

use ndarray::ArrayView2;

pub use builder::{
    EnsembleBuilder, MAX_DEPTH, MAX_FEATURES, MAX_OUTPUTS, SymmetricLevel, SymmetricTree,
    TreeBuilder,
};
pub use category_set::CategorySet;
pub use intervals::Intervals;
pub use link::{Link, Trend};
pub(crate) use link::{log_sum_exp, softplus};
pub use task::{Task, Unit};
pub use tree::{Node, Outputs, Side, Split, Test, Tree};

use self::forest::Forest;
use crate::{Column, ColumnPart, Combiner, Error, Input, Result, Schema};

/// A validated sum of trees. Cloning is cheap: clones share the trees.
#[derive(Debug, Clone, PartialEq)]
pub struct Ensemble(Arc<EnsembleData>);

#[derive(Debug, Clone)]
struct EnsembleData {
    schema: Arc<Schema>,
    offsets: Vec<f64>,
    trees: Arc<Vec<Tree>>,
    task: Task,
    origin: Origin,
    columns: Arc<[Column]>,
    forest: Arc<OnceLock<Forest>>,
    /// What [`Ensemble::members`] gives, if that is another model.
    members: Option<Ensemble>,
    /// The number of rows that the covers were counted from, unless they are from training.
    counted_rows: Option<usize>,
}

impl PartialEq for EnsembleData {
    fn eq(&self, other: &Self) -> bool {
        self.schema == other.schema
            && self.offsets == other.offsets
            && self.trees == other.trees
            && self.task == other.task
            && self.origin == other.origin
            && self.members == other.members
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
        tree.map_or(Ok(()), |tree| Err(Error::MissingCover { tree }))
    }

    /// A magnitude that no raw prediction exceeds, which is what rounding errors are relative to.
    /// It reads every leaf.
    pub fn raw_bound(&self) -> f64 {
        builder::raw_bound(self.trees(), self.offsets())
    }

    /// Fails if the model has combinations, for which the covers define no `what`.
    pub(crate) fn check_plain_covers(&self, what: &'static str) -> Result<()> {
        if self.has_combinations() { Err(Error::CombinationsNeedRows { what }) } else { Ok(()) }
    }

    /// Whether any split tests a [`Combination`](crate::Combination).
    #[inline]
    pub fn has_combinations(&self) -> bool {
        self.columns().last().is_some_and(|column| column.combiner().is_some())
    }

    /// The number of columns before the first combination.
    pub(crate) fn n_plain_columns(&self) -> usize {
        self.columns().partition_point(|column| column.combiner().is_none())
    }

    /// How the column of one of the model's own splits is made, if it is a combination.
    #[inline]
    pub fn combiner_of(&self, split: &Split) -> Option<&Combiner> {
        if self.has_combinations() { self.column_of(split).combiner() } else { None }
    }

    /// What the trees test, in the order of their inputs, and then the combinations.
    pub fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    /// The columns that are derived from one input.
    pub fn columns_of(&self, input: Input) -> &[Column] {
        let columns = self.columns();
        let first = columns.partition_point(|column| column.input() < input);
        let end = columns.partition_point(|column| column.input() <= input);
        &columns[first..end]
    }

    /// The column that one of the model's own splits tests.
    pub fn column_of(&self, split: &Split) -> &Column {
        &self.columns_of(Input(split.feature))[0]
    }

    /// Whether the trees test `feature` against sets of categories.
    pub fn is_categorical(&self, feature: usize) -> bool {
        self.columns_of(Input(feature)).iter().any(Column::is_categorical)
    }

    /// Fails unless the model takes these rows, which an error calls `what`.
    pub fn check_rows(&self, what: &'static str, rows: ArrayView2<'_, f64>) -> Result<()> {
        let expected = self.schema().width;
        if !expected.admits(rows.ncols()) {
            return Err(Error::Width { what, expected, found: rows.ncols() });
        }
        for column in self.columns().iter().filter(|column| column.may_refuse()) {
            let mut values = rows.column(column.input().0).to_vec();
            if let Some(row) = column.first_refused(&values) {
                return Err(self.refusal(what, row, column, values[row]));
            }
            column.prepare(&mut values);
            if column.refuses_missing()
                && let Some(row) = values.iter().position(|value| value.is_nan())
            {
                return Err(self.refusal(what, row, column, f64::NAN));
            }
        }
        Ok(())
    }

    /// The error for a value that the model gives no prediction for.
    pub(crate) fn refusal(
        &self,
        what: &'static str,
        row: usize,
        column: &Column,
        value: f64,
    ) -> Error {
        let feature = self.schema().name(column.input().0).into_owned();
        if value.is_nan() {
            Error::MissingValue { what, row, feature }
        } else {
            Error::RefusedValue { what, row, feature, value }
        }
    }

    /// What the splits see of one row, which must have every input.
    pub fn prepare_row(&self, inputs: &[f64]) -> PreparedRow {
        let mut values = inputs.to_vec();
        values.extend(self.schema().combinations.iter().map(|_| f64::NAN));
        for column in self.columns() {
            let own = column.input().0;
            match column.combiner() {
                Some(combiner) => values[own] = combiner.code(|it| values[it.part.input.0]),
                None => column.prepare(std::slice::from_mut(&mut values[own])),
            }
        }
        PreparedRow(values)
    }

    /// Gives the number of a split's column, sooner than a search would in a model of ordinary width.
    fn column_finder(&self) -> impl Fn(&Split) -> usize {
        let search = |input| self.columns().partition_point(|column| column.input().0 < input);
        let known: Vec<usize> = (0..self.n_features().min(4096)).map(search).collect();
        move |split| known.get(split.feature).copied().unwrap_or_else(|| search(split.feature))
    }

    pub(crate) fn forest(&self) -> &Forest {
        self.0.forest.get_or_init(|| Forest::new(self))
    }
}

/// One row as the splits see it: rounded as the training library rounds it, NaN where it counts as
/// missing, and with whole codes for categories.
#[derive(Debug, Clone)]
pub struct PreparedRow(Vec<f64>);

impl PreparedRow {
    /// The value of a split's column.
    #[inline]
    pub fn value(&self, split: &Split) -> f64 {
        self.0[split.feature]
    }

    /// The value of the column of one part of a combination.
    #[inline]
    pub fn part(&self, part: &ColumnPart) -> f64 {
        self.0[part.part.input.0]
    }

    /// The node that the row goes to from a split.
    #[inline]
    pub fn child(&self, split: &Split) -> usize {
        split.child(self.value(split))
    }
}
