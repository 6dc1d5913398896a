//! Turns XGBoost's trees into ours.
//!
//! XGBoost goes left on `value < threshold`, and *right* on a category in the set. Where our tests
//! cannot say that, the children change places.

use std::collections::HashMap;

use treeshap_core::{CategorySet, Outputs, Side, Test, TreeBuilder};

use super::document::Tree;
use crate::arrays::{Translated, check_lengths, split_indices};
use crate::{Error, Result};

/// Past this an `f32` cannot tell codes apart, and XGBoost matches none.
const CODE_LIMIT: u32 = 1 << 24;

/// The most codes that are listed to follow [`Strays::GoTheDefaultWay`] at one split.
const MOST_LISTED_CODES: u32 = 4096;

/// Where a split sends a code that is negative, or past the 32-bit words that hold its set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Strays {
    GoLeft,
    GoTheDefaultWay,
}

impl Strays {
    pub fn in_version(version: [u32; 3]) -> Self {
        if ([1, 6, 0]..=[1, 7, 2]).contains(&version) {
            Self::GoTheDefaultWay
        } else {
            Self::GoLeft
        }
    }
}

/// The codes that are neither in `set` nor strays.
fn others_within_words(index: usize, set: &CategorySet) -> Result<CategorySet> {
    let end = set.codes().last().map_or(0, |last| (last / 32 + 1) * 32);
    if end > MOST_LISTED_CODES {
        let what = format!(
            "tree {index} tests category codes above {MOST_LISTED_CODES}, which XGBoost 1.6 to \
             1.7.2 routes by a rule of its own"
        );
        return Err(Error::refused(
            what,
            "deploy it with a later XGBoost, and save it again there",
        ));
    }
    Ok((0..end).filter(|&code| !set.contains(code.into())).collect())
}

/// Tree number `index`, with its leaves multiplied by `weight`.
pub(super) fn convert(
    index: usize,
    tree: &Tree,
    output: usize,
    weight: f64,
    strays: Strays,
) -> Result<TreeBuilder> {
    let n_nodes = tree.tree_param.num_nodes.0;
    let arrays = [
        ("left_children", Some(tree.left_children.len())),
        ("right_children", Some(tree.right_children.len())),
        ("split_indices", Some(tree.split_indices.len())),
        ("split_conditions", Some(tree.split_conditions.len())),
        ("default_left", Some(tree.default_left.len())),
        ("sum_hessian", tree.sum_hessian.as_ref().map(Vec::len)),
        ("split_type", tree.split_type.as_ref().map(Vec::len)),
    ];
    check_lengths(index, n_nodes, &arrays)?;
    let sets = category_sets(tree)
        .ok_or_else(|| Error::in_tree(index, "its category lists do not fit together"))?;
    let width = tree.tree_param.size_leaf_vector.0.max(1);
    let vectors = tree.leaf_weights.as_ref().unwrap_or(&tree.base_weights);
    let mut vectors_left = vectors.len() / width;

    let mut draft = TreeBuilder::new(if width > 1 { Outputs::All } else { Outputs::One(output) });
    draft.reserve(n_nodes.div_ceil(2));
    for node in 0..n_nodes {
        let cover = tree.sum_hessian.as_ref().map(|covers| covers[node].get());
        let left = tree.left_children[node];
        let right = tree.right_children[node];
        let condition = tree.split_conditions[node].get();
        if left == -1 && width == 1 {
            if right != -1 {
                return Err(Error::in_node(index, node, "it has a right child but no left child"));
            }
            draft.leaf([weight * condition], cover);
        } else if left == -1 {
            // From 3.2 a leaf's right child is the number of its vector.
            let number = if tree.leaf_weights.is_some() { right as usize } else { node };
            let vector = match vectors.chunks_exact(width).nth(number) {
                Some(vector) if vectors_left > 0 => vector,
                _ => return Err(Error::in_node(index, node, "its leaf vector is out of range")),
            };
            vectors_left -= 1;
            draft.leaf(vector.iter().map(|value| weight * value.get()), cover);
        } else {
            let (feature, children) =
                split_indices(index, node, tree.split_indices[node], [left.into(), right.into()])?;
            let missing = Side::left_if(tree.default_left[node].0);
            let goes_left = if tree.split_type.as_ref().is_some_and(|types| types[node].0) {
                let set = sets
                    .get(&node)
                    .ok_or_else(|| Error::in_node(index, node, "it has no category list"))?;
                if strays == Strays::GoTheDefaultWay && missing == Side::Right {
                    Translated::passing(Test::OneOf(others_within_words(index, set)?))
                } else {
                    Translated::passing(Test::OneOf(set.clone())).negated()
                }
            } else {
                Translated::below(condition)
            };
            draft.split(goes_left.split(feature, missing, children), cover);
        }
    }
    Ok(draft)
}

fn category_sets(tree: &Tree) -> Option<HashMap<usize, CategorySet>> {
    let nodes = &tree.categories_nodes;
    let starts = &tree.categories_segments;
    let sizes = &tree.categories_sizes;
    let total = sizes.iter().try_fold(0_usize, |total, &size| total.checked_add(size))?;
    if starts.len() != nodes.len() || sizes.len() != nodes.len() || total > tree.categories.len() {
        return None;
    }
    let set = |((&node, &start), &size): ((&usize, &usize), &usize)| {
        let codes = tree.categories.get(start..)?.get(..size)?;
        Some((node, codes.iter().copied().filter(|&code| code < CODE_LIMIT).collect()))
    };
    nodes.iter().zip(starts).zip(sizes).map(set).collect()
}
