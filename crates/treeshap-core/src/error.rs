//! What can go wrong. Rows, features, trees and nodes count from 0.

use crate::{MAX_DEPTH, MAX_FEATURES, MAX_OUTPUTS, Unit, Width};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model, a background or a batch of rows was refused.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("the model takes {expected} features, but the {what} have {found} columns")]
    Width { what: &'static str, expected: Width, found: usize },
    #[error(
        "row {row} of the {what}: {feature} is missing, and the library that trained this model \
         does not accept that"
    )]
    MissingValue { what: &'static str, row: usize, feature: String },
    #[error(
        "row {row} of the {what}: {feature} is {value}, and the model gives no prediction for that"
    )]
    RefusedValue { what: &'static str, row: usize, feature: String, value: f64 },
    #[error(
        "each row needs as many offsets as the model has outputs, which is {n_outputs}, not {found}"
    )]
    OffsetWidth { n_outputs: usize, found: usize },
    #[error("row {row} has the offset {offset}, which is not a finite number")]
    BadOffset { row: usize, offset: f64 },
    #[error(
        "the members' raw outputs are in different units, so there is no raw scale, only the responses' ({0})"
    )]
    NoRawScale(Unit),
    #[error(
        "this model splits on combinations of features, for which its covers define no {what}; explain \
         against background rows"
    )]
    CombinationsNeedRows { what: &'static str },
    #[error("the background has no rows")]
    EmptyBackground,
    #[error("there are {rows} rows but {found} {what}; each row needs one")]
    Count { what: &'static str, rows: usize, found: usize },
    #[error("background row {row} has weight {weight}; weights must be finite and not negative")]
    BadWeight { row: usize, weight: f64 },
    #[error("every background weight is zero")]
    ZeroWeights,
    #[error("this explainer needs {what} with each batch")]
    Needs { what: &'static str },
    #[error("this explainer does not use {what}, but the batch has them")]
    Unused { what: &'static str },
    #[error(
        "tree {tree} has no sample counts (covers), which path-dependent SHAP needs; explain \
         against background rows instead"
    )]
    MissingCover { tree: usize },
    #[error("row {row} needs every combination of {players} features; the limit is {limit}")]
    TooManyPlayers { row: usize, players: usize, limit: usize },
    #[error("row {row} has the label {label}, but the {loss} needs {expected}")]
    BadLabel { row: usize, label: f64, loss: &'static str, expected: String },
    #[error("feature {feature} does not exist: the model has {n_features}")]
    NoSuchFeature { feature: usize, n_features: usize },
    #[error("the group {name:?}: {fault}")]
    Group { name: String, fault: String },
    #[error(
        "exact SHAP values of the {unit} need every coalition of {players} players, and the limit is \
         {limit}; put features in groups, use TreeIG, or ask for shap's rescaling"
    )]
    TooManyToEnumerate { players: usize, limit: usize, unit: Unit },
    #[error("row {row} has the key {key:?}, which no background row has")]
    NoMatch { row: usize, key: String },
    #[error("the call was stopped")]
    Stopped,
    #[error("{0}")]
    Unsupported(String),
    #[error(
        "a result of shape {shape:?} needs {gibibytes:.1} GiB, which cannot be allocated; explain \
         fewer rows at a time"
    )]
    TooLarge { shape: Vec<usize>, gibibytes: f64 },
}

impl Error {
    /// Counts rows from `first_row`, for a batch that is part of a larger table.
    pub fn counted_from(self, first_row: usize) -> Self {
        self.renumbered(|row| first_row + row)
    }

    /// Gives the row that it names another number, for a batch that was picked from a larger one.
    pub fn renumbered(mut self, number: impl FnOnce(usize) -> usize) -> Self {
        if let Self::MissingValue { row, .. }
        | Self::TooManyPlayers { row, .. }
        | Self::RefusedValue { row, .. }
        | Self::BadOffset { row, .. }
        | Self::NoMatch { row, .. }
        | Self::BadLabel { row, .. } = &mut self
        {
            *row = number(*row);
        }
        self
    }
}

/// Why [`EnsembleBuilder`](crate::EnsembleBuilder) refused a model.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ModelError {
    #[error("tree {tree}, node {node}: {fault}")]
    Node { tree: usize, node: usize, fault: NodeFault },
    #[error("tree {tree} has no nodes")]
    EmptyTree { tree: usize },
    #[error(
        "tree {tree}: it has {depth} splits on every path, but {n_values} leaf values and {n_covers} covers"
    )]
    SymmetricLeaves { tree: usize, depth: usize, n_values: usize, n_covers: usize },
    #[error("tree {tree} adds to output {output}, but the model has only {n_outputs}")]
    OutputOutOfRange { tree: usize, output: usize, n_outputs: usize },
    #[error("the model has {0} outputs; it must have 1 to {MAX_OUTPUTS}")]
    OutputCount(usize),
    #[error("the model has {0} features; the limit is {MAX_FEATURES}")]
    FeatureCount(usize),
    #[error("the model has {expected} {what}s but {found} {what} names")]
    NameCount { what: &'static str, expected: usize, found: usize },
    #[error("two features are named {0:?}")]
    DuplicateName(String),
    #[error("feature {feature} is described, but the model has only {n_features}")]
    FeatureOutOfRange { feature: usize, n_features: usize },
    #[error("the category numbers of feature {0} are not finite and increasing")]
    UnsortedCategories(usize),
    #[error("combination {0} takes no label, or a feature that is not of the kind that it needs")]
    Combination(usize),
    #[error("the cuts of feature {0} are not finite and increasing")]
    UnsortedCuts(usize),
    #[error("the members disagree on whether feature {feature} is categorical")]
    MixedMembers { feature: usize },
    #[error("the cutoffs should be a finite number for each of {n_outputs} outputs")]
    Cutoffs { n_outputs: usize },
    #[error("output {output} starts from {value}, which is not a finite number")]
    Offset { output: usize, value: f64 },
    #[error("the leaves are so large that their sum can overflow")]
    Overflow,
    #[error("the link {link} does not suit a model with {n_outputs} outputs")]
    Link { link: crate::Link, n_outputs: usize },
}

/// What is wrong with one node of a tree.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum NodeFault {
    #[error("its child {child} is out of range: the tree has {n_nodes} nodes")]
    ChildOutOfRange { child: usize, n_nodes: usize },
    #[error("its child {child} was already reached, so the tree has a cycle or a shared child")]
    ReachedTwice { child: usize },
    #[error("it splits on feature {feature}, but the model has only {n_features}")]
    FeatureOutOfRange { feature: usize, n_features: usize },
    #[error("it and an earlier split disagree on whether feature {feature} is categorical")]
    MixedSplits { feature: usize },
    #[error("its threshold is NaN")]
    NanThreshold,
    #[error("the cuts of its intervals are not finite and increasing")]
    Intervals,
    #[error("its leaf value {0} is not a finite number")]
    LeafValue(f64),
    #[error("it has {found} leaf values where {expected} are needed")]
    LeafWidth { expected: usize, found: usize },
    #[error("its cover is {0}; covers must be finite and not negative")]
    Cover(f64),
    #[error("it lies deeper than the limit of {MAX_DEPTH} splits")]
    TooDeep,
}
