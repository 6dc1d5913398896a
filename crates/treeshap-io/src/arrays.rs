//! Checks and conversions shared by the formats that store a tree as parallel arrays.

use treeshap_core::{Side, Split, Test};

use crate::{Error, Result};

/// Checks that each named array has an entry for each of the tree's nodes. An array that the file
/// leaves out has no length.
pub(crate) fn check_lengths(
    tree: usize,
    n_nodes: usize,
    arrays: &[(&str, Option<usize>)],
) -> Result<()> {
    for &(name, len) in arrays {
        if let Some(len) = len
            && len != n_nodes
        {
            return Err(Error::in_tree(
                tree,
                format!("{name} has {len} entries for {n_nodes} nodes"),
            ));
        }
    }
    Ok(())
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
    let feature = index("feature", feature)?;
    let left = index("left child", children[0])?;
    let right = index("right child", children[1])?;
    Ok((feature, [left, right]))
}

/// A library's condition as one of our tests, or as the opposite of one.
pub(crate) struct Translated {
    pub test: Test,
    /// Whether the values that pass the test are those that fail the condition.
    pub is_negated: bool,
}

impl Translated {
    /// The condition that holds where `test` passes.
    #[inline]
    pub fn passing(test: Test) -> Self {
        Self { test, is_negated: false }
    }

    /// The condition `value < threshold`.
    #[inline]
    pub fn below(threshold: f64) -> Self {
        if threshold == f64::NEG_INFINITY {
            return Self::passing(Test::AtMost(f64::INFINITY)).negated();
        }
        // The f64 just below, not the f32: both route alike, but the larger step would move TreeIG's
        // crossing times and break their ties.
        Self::passing(Test::AtMost(threshold.next_down()))
    }

    /// The opposite condition.
    #[inline]
    pub fn negated(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }

    /// Our split for the library's, in which the condition sends a value left.
    #[inline]
    pub fn split(self, feature: usize, missing: Side, [left, right]: [usize; 2]) -> Split {
        let Self { test, is_negated } = self;
        if is_negated {
            let missing = Side::left_if(missing == Side::Right);
            Split { feature, test, missing, children: [right, left] }
        } else {
            Split { feature, test, missing, children: [left, right] }
        }
    }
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
