//! Turns CatBoost's trees into ours. CatBoost goes right when its test holds.

use std::collections::VecDeque;

use treeshap_core::{Outputs, Side, Split, SymmetricLevel, SymmetricTree, Test, TreeBuilder};

use super::columns::{Categorical, KnownFeatures};
use super::document::{self, NanTreatment, Node, ObliviousTree};
use super::statistics::Statistics;
use crate::error::excerpt;
use crate::{Error, Result};

pub(super) struct Converter<'a> {
    columns: &'a KnownFeatures<'a>,
    statistics: Statistics<'a>,
    scale: f64,
}

impl<'a> Converter<'a> {
    pub fn new(columns: &'a KnownFeatures<'a>, statistics: Statistics<'a>, scale: f64) -> Self {
        Self { columns, statistics, scale }
    }

    /// `children` are where the test fails and where it holds.
    fn split(&mut self, split: &document::Split, children: [usize; 2]) -> Result<Split, String> {
        let converted = match &*split.split_type {
            "FloatFeature" => self.float_split(split, children),
            "OneHotFeature" => self.one_hot_split(split, children),
            "OnlineCtr" => self.statistics.split(split.split_index, children)?,
            other => return Err(format!("its split type {} is unknown", excerpt(other))),
        };
        converted.ok_or_else(|| {
            "its split lacks a value, or tests something that features_info does not list".into()
        })
    }

    fn float_split(&self, split: &document::Split, children: [usize; 2]) -> Option<Split> {
        let feature = self.columns.floats.get(&split.float_feature_index?)?;
        let missing = Side::left_if(feature.nan_value_treatment != Some(NanTreatment::High));
        Some(Split {
            feature: feature.flat_feature_index,
            test: Test::AtMost(split.border?.get()),
            missing,
            children,
        })
    }

    fn one_hot_split(&self, split: &document::Split, [other, equal]: [usize; 2]) -> Option<Split> {
        let Categorical { column: feature, hashes, .. } =
            self.columns.categoricals.get(&split.cat_feature_index?)?;
        let code = hashes.binary_search(&split.value?.cast_unsigned()).ok()?;
        let test = Test::OneOf([code as u32].into_iter().collect());
        Some(Split { feature: *feature, test, missing: Side::Right, children: [equal, other] })
    }

    /// The last split goes at the root. The other order predicts the same, but gives other
    /// path-dependent values than CatBoost's.
    pub fn oblivious(&mut self, index: usize, tree: &ObliviousTree) -> Result<SymmetricTree> {
        let splits = tree.splits.as_deref().unwrap_or_default();
        let mut levels = Vec::with_capacity(splits.len());
        for (depth, split) in splits.iter().rev().enumerate() {
            let first_node = 2_usize.saturating_pow(depth as u32) - 1;
            let split = self.split(split, [0, 1]);
            let split = split.map_err(|cause| Error::in_node(index, first_node, cause))?;
            levels.push(SymmetricLevel { right_first: split.children == [1, 0], split });
        }
        let weights = tree.leaf_weights.as_ref();
        Ok(SymmetricTree {
            outputs: Outputs::All,
            levels,
            values: tree.leaf_values.iter().map(|value| self.scale * value.0).collect(),
            covers: weights.map(|weights| weights.iter().map(|weight| weight.0).collect()),
        })
    }

    pub fn non_symmetric(&mut self, index: usize, root: &Node) -> Result<TreeBuilder> {
        let mut draft = TreeBuilder::new(Outputs::All);
        let mut waiting = VecDeque::from([root]);
        for number in 0.. {
            let fault = |cause: String| Error::in_node(index, number, cause);
            match waiting.pop_front() {
                None => break,
                Some(Node {
                    split: Some(split),
                    left: Some(left),
                    right: Some(right),
                    value: None,
                    ..
                }) => {
                    let first = number + waiting.len() + 1;
                    draft.split(self.split(split, [first, first + 1]).map_err(fault)?, None);
                    waiting.extend([&**left, right]);
                }
                Some(Node {
                    split: None,
                    left: None,
                    right: None,
                    value: Some(values),
                    weight,
                }) => {
                    draft.leaf(
                        values.0.iter().map(|value| self.scale * value),
                        weight.map(|weight| weight.0),
                    );
                }
                Some(_) => {
                    return Err(fault("it is neither a leaf nor a split with two children".into()));
                }
            }
        }
        Ok(draft)
    }
}
