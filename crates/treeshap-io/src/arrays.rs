//! Checks and conversions shared by the formats that store a tree as parallel arrays.

use treeshap_core::Test;

use crate::{Error, Result};

/// Checks that each named array has an entry for each of the tree's nodes.
pub(crate) fn check_lengths(
    tree: usize,
    n_nodes: usize,
    arrays: &[(&str, Option<usize>)],
) -> Result<()> {
    match arrays.iter().find_map(|&(name, len)| Some((name, len.filter(|&len| len != n_nodes)?))) {
        Some((name, len)) => {
            Err(Error::in_tree(tree, format!("{name} has {len} entries for {n_nodes} nodes")))
        }
        None => Ok(()),
    }
}

/// The feature and children of an inner node, none of which may be negative.
#[inline]
pub(crate) fn split_indices(
    tree: usize,
    node: usize,
    feature: i64,
    children: [i64; 2],
) -> Result<(usize, [usize; 2])> {
    let index = |what, index: i64| {
        usize::try_from(index)
            .map_err(|_| Error::in_node(tree, node, format!("its {what} {index} is out of range")))
    };
    Ok((
        index("feature", feature)?,
        [index("left child", children[0])?, index("right child", children[1])?],
    ))
}

/// The test for `value < threshold`, and whether the children must change places for it.
pub(crate) fn below(threshold: f64) -> (Test, bool) {
    if threshold == f64::NEG_INFINITY {
        return (Test::AtMost(f64::INFINITY), true);
    }
    // The f64 just below, not the f32: both route alike, but the larger step would move TreeIG's
    // crossing times and break their ties.
    (Test::AtMost(threshold.next_down()), false)
}

/// A number for each output, from a list that has one for each or one for all.
pub(crate) fn for_each_output(what: &str, values: &[f64], n_outputs: usize) -> Result<Vec<f64>> {
    if !(1..=treeshap_core::MAX_OUTPUTS).contains(&n_outputs) {
        return Err(treeshap_core::ModelError::OutputCount(n_outputs).into());
    }
    match values {
        &[value] => Ok(vec![value; n_outputs]),
        _ if values.len() == n_outputs => Ok(values.to_vec()),
        _ => Err(Error::damaged(
            what,
            format!("has {} values for {n_outputs} outputs", values.len()),
        )),
    }
}
