//! The parts of an XGBoost 1.0 to 3.4 model that decide its predictions, in JSON or UBJSON.

use std::borrow::Borrow;

use serde::{Deserialize, Deserializer};

use crate::encoding::{Flag, Single};

/// `T` is the form in which it holds a tree.
#[derive(Debug, Deserialize)]
pub(crate) struct Document<T = Tree> {
    pub(super) learner: Option<Learner<T>>,
    #[serde(default)]
    pub(super) version: Vec<u32>,
    /// In a memory snapshot the model sits beside its configuration.
    #[serde(rename = "Model")]
    pub(super) snapshot: Option<Box<Self>>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Learner<T> {
    #[serde(default)]
    pub attributes: Attributes,
    #[serde(default)]
    pub feature_names: Vec<String>,
    #[serde(default)]
    pub feature_types: Vec<String>,
    pub gradient_booster: Booster<T>,
    pub learner_model_param: LearnerParam,
    pub objective: Objective,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Attributes {
    pub best_iteration: Option<Count>,
    /// JSON that the scikit-learn wrapper leaves.
    pub scikit_learn: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct LearnerParam {
    pub base_score: String,
    pub num_feature: Count,
    #[serde(default)]
    pub num_class: Count,
    #[serde(default)]
    pub num_target: Count,
}

#[derive(Debug, Deserialize)]
pub(super) struct Objective {
    pub name: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct Booster<T> {
    pub name: String,
    pub model: Option<Model<T>>,
    /// Up to 3.2, DART wraps an ordinary booster.
    pub gbtree: Option<Box<Self>>,
    pub weight_drop: Option<Vec<Single>>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Model<T> {
    pub gbtree_model_param: Option<ModelParam>,
    pub trees: Option<Vec<T>>,
    #[serde(default)]
    pub tree_info: Vec<usize>,
    pub iteration_indptr: Option<Vec<usize>>,
    pub weight_drop: Option<Vec<Single>>,
    pub cats: Option<Cats>,
}

#[derive(Debug, Deserialize)]
pub(super) struct ModelParam {
    pub num_trees: Count,
    pub num_parallel_tree: Option<Count>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Cats {
    pub enc: Vec<StoredLabels>,
}

/// One feature's labels: strings if it has `offsets`, integers if it has a `type`.
#[derive(Debug, Deserialize)]
pub(super) struct StoredLabels {
    #[serde(default)]
    pub offsets: Vec<usize>,
    #[serde(rename = "type")]
    pub integer_type: Option<u32>,
    pub values: Vec<i128>,
}

/// A tree as some encoding holds it.
pub(crate) trait StoredTree {
    fn has_vector_leaves(&self) -> bool;

    fn arrays(&self) -> impl Borrow<Tree>;
}

impl StoredTree for Tree {
    fn has_vector_leaves(&self) -> bool {
        self.tree_param.size_leaf_vector.0 > 1
    }

    fn arrays(&self) -> impl Borrow<Tree> {
        self
    }
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Tree {
    pub(super) tree_param: TreeParam,
    pub left_children: Vec<i32>,
    pub right_children: Vec<i32>,
    pub split_indices: Vec<i64>,
    pub split_conditions: Vec<Single>,
    pub default_left: Vec<Flag>,
    pub sum_hessian: Option<Vec<Single>>,
    pub split_type: Option<Vec<Flag>>,
    #[serde(default)]
    pub base_weights: Vec<Single>,
    pub leaf_weights: Option<Vec<Single>>,
    #[serde(default)]
    pub categories: Vec<u32>,
    #[serde(default)]
    pub categories_nodes: Vec<usize>,
    #[serde(default)]
    pub categories_segments: Vec<usize>,
    #[serde(default)]
    pub categories_sizes: Vec<usize>,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct TreeParam {
    pub num_nodes: Count,
    #[serde(default)]
    pub size_leaf_vector: Count,
}

/// A whole number, which XGBoost writes as a string.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Count(pub usize);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse()
            .map(Self)
            .map_err(|_| serde::de::Error::custom(format!("{text:?} is not a count")))
    }
}
