//! The parts of CatBoost's JSON that decide its predictions. A `.cbm` file fills in the same.

use std::borrow::Cow;
use std::collections::HashMap;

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
    /// By the identifier that statistics give.
    #[serde(default)]
    pub ctr_data: HashMap<String, Counts>,
}

/// A number that is looked up by some parts of a row, which CatBoost calls a CTR.
#[derive(Debug, Deserialize)]
pub(super) struct Statistic {
    pub identifier: String,
    pub elements: Vec<Element>,
    pub ctr_type: StatisticKind,
    pub borders: Option<Vec<Single>>,
    pub target_border_idx: usize,
    pub prior_numerator: Single,
    #[serde(rename = "prior_denomerator")]
    pub prior_denominator: Single,
    pub shift: Single,
    pub scale: Single,
}

/// In the order of their numbers in a `.cbm` file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) enum StatisticKind {
    Borders,
    Buckets,
    BinarizedTargetMeanValue,
    FloatTargetMeanValue,
    Counter,
    FeatureFreq,
}

/// One part of a statistic's key. Features are numbered within their kind.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(tag = "combination_element", rename_all = "snake_case")]
pub(super) enum Element {
    CatFeatureValue { cat_feature_index: usize },
    FloatFeature { float_feature_index: usize, border: Single },
    CatFeatureExactValue { cat_feature_index: usize, value: i32 },
}

/// What training counted for each key.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "FlatCounts")]
pub(super) struct Counts {
    pub keys: Vec<u64>,
    /// Keys by counts.
    pub counts: Vec<f64>,
    pub denominator: f64,
}

/// The key of a slot that holds nothing.
pub(super) const EMPTY_KEY: u64 = u64::MAX;

#[derive(Deserialize)]
struct FlatCounts {
    hash_map: Vec<KeyOrCount>,
    hash_stride: usize,
    #[serde(default)]
    counter_denominator: f64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum KeyOrCount {
    Count(f64),
    Key(String),
}

impl TryFrom<FlatCounts> for Counts {
    type Error = &'static str;

    fn try_from(flat: FlatCounts) -> Result<Self, Self::Error> {
        const FAULT: &str = "hash_map should hold records of a key and its counts";
        if flat.hash_stride < 2 || !flat.hash_map.len().is_multiple_of(flat.hash_stride) {
            return Err(FAULT);
        }
        let mut table = Self { denominator: flat.counter_denominator, ..Self::default() };
        for record in flat.hash_map.chunks(flat.hash_stride) {
            let KeyOrCount::Key(key) = &record[0] else { return Err(FAULT) };
            let key = key.parse().map_err(|_| FAULT)?;
            if key == EMPTY_KEY {
                continue;
            }
            table.keys.push(key);
            for entry in &record[1..] {
                let &KeyOrCount::Count(count) = entry else { return Err(FAULT) };
                table.counts.push(count);
            }
        }
        Ok(table)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct FeaturesInfo {
    pub float_features: Vec<Feature>,
    pub categorical_features: Vec<Feature>,
    /// CatBoost writes `null` when it was not given the pool.
    pub cat_features_hash: Option<Vec<StoredLabel>>,
    pub ctrs: Vec<Statistic>,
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
    pub borders: Option<Vec<Single>>,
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

#[derive(Debug, Clone, Default, Deserialize)]
pub(super) struct Split {
    pub split_type: Cow<'static, str>,
    pub float_feature_index: Option<usize>,
    pub border: Option<Single>,
    pub cat_feature_index: Option<usize>,
    pub value: Option<i32>,
    /// Its place among all float borders, one-hot values and borders of statistics, in that order.
    pub split_index: Option<usize>,
}
