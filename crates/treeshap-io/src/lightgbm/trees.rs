//! Turns LightGBM's trees into ours. Inner nodes keep their numbers, and the leaves follow them.

use std::collections::BTreeMap;

use treeshap_core::{CategorySet, Outputs, Side, Split, Test, TreeBuilder};

use super::syntax::Section;
use crate::{Error, Result};

const CATEGORICAL: u8 = 1;
const DEFAULT_LEFT: u8 = 2;
/// Above those two flags, a decision type says what counts as missing: nothing, zero, or NaN.
const MISSING_TYPE_SHIFT: u32 = 2;
const NOTHING_MISSING: u8 = 0;
const ZERO_MISSING: u8 = 1;
const NAN_MISSING: u8 = 2;

/// What the splits on one feature do with zero.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ZeroUse {
    /// Some split sends it with the missing values, against its threshold.
    pub as_missing: bool,
    /// Some split sends it by its threshold, against the missing values.
    pub as_number: bool,
}

/// Tree number `index`, with its leaves divided by `divisor`, and its number of nodes.
pub(super) fn convert(
    index: usize,
    tree: &Section<'_>,
    output: usize,
    divisor: f64,
    zero_uses: &mut BTreeMap<usize, ZeroUse>,
) -> Result<(TreeBuilder, usize)> {
    if tree.get("is_linear").is_some_and(|linear| linear.value != "0") {
        let what = format!(
            "tree {index} has linear leaves (linear_tree=true), which tree explainers cannot split exactly"
        );
        return Err(Error::refused(what, "train without linear_tree"));
    }
    let n_leaves = tree.require("num_leaves")?.one::<std::num::NonZeroUsize>()?.get();
    let values: Vec<f64> = tree.require("leaf_value")?.list(n_leaves)?;
    let mut draft = TreeBuilder::new(Outputs::One(output));
    if let [value] = values[..] {
        draft.leaf([value / divisor], None);
        return Ok((draft, 1));
    }

    let n_splits = n_leaves - 1;
    let features: Vec<usize> = tree.require("split_feature")?.list(n_splits)?;
    let thresholds: Vec<f64> = tree.require("threshold")?.list(n_splits)?;
    let decisions: Vec<u8> = tree.require("decision_type")?.list(n_splits)?;
    let lefts: Vec<i32> = tree.require("left_child")?.list(n_splits)?;
    let rights: Vec<i32> = tree.require("right_child")?.list(n_splits)?;
    let counts = |key, len| tree.get(key).map(|counts| counts.list::<i64>(len)).transpose();
    let split_counts = counts("internal_count", n_splits)?;
    let leaf_counts = counts("leaf_count", n_leaves)?;
    let sets = category_sets(tree)?;

    for node in 0..n_splits {
        let feature = features[node];
        let threshold = thresholds[node];
        let decision = decisions[node];
        let fault = |cause: String| Error::in_node(index, node, cause);
        let child = |child: i32| match usize::try_from(child) {
            Ok(inner) if inner < n_splits => Ok(inner),
            Err(_) if (!child as usize) < n_leaves => Ok(n_splits + !child as usize),
            _ => Err(fault(format!(
                "its child {child} is out of range: the tree has {n_leaves} leaves"
            ))),
        };
        let missing_type = decision >> MISSING_TYPE_SHIFT;
        if missing_type > NAN_MISSING {
            return Err(fault(format!("its decision type {decision} is unknown")));
        }
        let zero_goes_left = 0.0 <= threshold;
        let (test, missing) = if decision & CATEGORICAL != 0 {
            let number = threshold as usize;
            if number as f64 != threshold || number >= sets.len() {
                return Err(fault(format!("its category list {threshold} is out of range")));
            }
            (Test::OneOf(sets[number].clone()), Side::Right)
        } else if missing_type == NOTHING_MISSING {
            // The feature had no missing values in training, and NaN counts as zero.
            (Test::AtMost(threshold), Side::left_if(zero_goes_left))
        } else {
            let default_left = decision & DEFAULT_LEFT != 0;
            if default_left != zero_goes_left {
                let uses = zero_uses.entry(feature).or_default();
                uses.as_missing |= missing_type == ZERO_MISSING;
                uses.as_number |= missing_type == NAN_MISSING;
            }
            (Test::AtMost(threshold), Side::left_if(default_left))
        };
        let children = [child(lefts[node])?, child(rights[node])?];
        let cover = split_counts.as_ref().map(|counts| counts[node] as f64);
        draft.split(Split { feature, test, missing, children }, cover);
    }
    for (leaf, value) in values.into_iter().enumerate() {
        draft.leaf([value / divisor], leaf_counts.as_ref().map(|counts| counts[leaf] as f64));
    }
    Ok((draft, n_splits + n_leaves))
}

fn category_sets(tree: &Section<'_>) -> Result<Vec<CategorySet>> {
    let Some(field) = tree.get("cat_boundaries") else { return Ok(Vec::new()) };
    let boundaries = field.numbers::<usize>()?;
    let words = tree.require("cat_threshold")?.numbers::<u32>()?;
    if !boundaries.is_sorted() || boundaries.last() != Some(&words.len()) || words.len() > 1 << 26 {
        return Err(
            field.error(format!("should rise to the {} entries of cat_threshold", words.len()))
        );
    }
    let codes = |(at, &word): (u32, &u32)| {
        (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| 32 * at + bit)
    };
    Ok(boundaries
        .windows(2)
        .map(|ends| (0..).zip(&words[ends[0]..ends[1]]).flat_map(codes).collect())
        .collect())
}
