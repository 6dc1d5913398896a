//! The parts of CatBoost's JSON that decide its predictions.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::encoding::{OneOrMany, Real, Scalar, Single};

#[derive(Debug, Deserialize)]
pub(super) struct Document {
    pub features_info: FeaturesInfo,
    #[serde(default)]
    pub model_info: ModelInfo,
    pub oblivious_trees: Option<Vec<ObliviousTree>>,
    pub trees: Option<Vec<Node>>,
    pub scale_and_bias: Option<(f64, OneOrMany)>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct FeaturesInfo {
    pub float_features: Vec<Feature>,
    pub categorical_features: Vec<Feature>,
    /// CatBoost writes `null` when it was not given the pool.
    pub cat_features_hash: Option<Vec<StoredLabel>>,
    pub ctrs: Vec<IgnoredAny>,
    pub text_features: Vec<IgnoredAny>,
    pub embedding_features: Vec<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Feature {
    /// Its number among the features of its kind, which is how splits refer to it.
    pub feature_index: usize,
    /// Its column.
    pub flat_feature_index: usize,
    #[serde(default)]
    pub feature_id: String,
    pub nan_value_treatment: Option<NanTreatment>,
    /// The hashes that one-hot splits test.
    #[serde(default)]
    pub values: Vec<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) enum NanTreatment {
    #[serde(rename = "AsIs")]
    Unspecified,
    #[serde(rename = "AsFalse")]
    Low,
    #[serde(rename = "AsTrue")]
    High,
}

#[derive(Debug, Deserialize)]
pub(super) struct StoredLabel {
    pub value: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ModelInfo {
    pub catboost_version_info: String,
    pub params: serde_json::Value,
    pub class_params: Option<ClassParams>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ClassParams {
    pub class_names: Vec<Scalar>,
    /// For each output, its place among `class_names`.
    pub class_to_label: Vec<f64>,
}

#[derive(Debug, Deserialize)]
pub(super) struct ObliviousTree {
    pub splits: Option<Vec<Split>>,
    pub leaf_values: Vec<Real>,
    pub leaf_weights: Option<Vec<Real>>,
}

/// A node of a non-symmetric tree: a split with two children, or a leaf.
#[derive(Debug, Deserialize)]
pub(super) struct Node {
    pub split: Option<Split>,
    pub left: Option<Box<Node>>,
    pub right: Option<Box<Node>>,
    pub value: Option<OneOrMany>,
    pub weight: Option<Real>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Split {
    pub split_type: String,
    pub float_feature_index: Option<usize>,
    pub border: Option<Single>,
    pub cat_feature_index: Option<usize>,
    pub value: Option<i32>,
}
