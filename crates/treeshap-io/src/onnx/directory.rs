//! The older tree operators list all nodes together, each under the numbers of its tree and itself.

use std::ops::Range;

use super::forest::Root;
use crate::{Error, Result};

/// Finds a node's position in the lists from the numbers of its tree and itself.
pub(super) struct Directory {
    /// The first node of each tree.
    pub roots: Vec<Root>,
    /// For each tree's number, in increasing order, its run of `nodes`.
    pub trees: Vec<(i64, Range<usize>)>,
    /// Each node's number and position, with a tree's numbers in increasing order.
    nodes: Vec<(i64, usize)>,
}

impl Directory {
    pub fn new(tree_numbers: &[i64], node_numbers: &[i64]) -> Result<Self> {
        let mut nodes: Vec<_> = node_numbers.iter().copied().zip(0..).collect();
        let mut roots = Vec::new();
        let mut trees = Vec::new();
        let mut start = 0;
        for run in tree_numbers.chunk_by(|a, b| a == b) {
            let tree = run[0];
            let own = &mut nodes[start..][..run.len()];
            own.sort_unstable();
            if let Some([(number, _), _]) = own.array_windows().find(|[a, b]| a.0 == b.0) {
                return Err(in_numbered_node(tree, *number, "it is listed twice".into()));
            }
            roots.push(Root { tree, node: start });
            trees.push((tree, start..start + run.len()));
            start += run.len();
        }
        trees.sort_unstable_by_key(|&(tree, _)| tree);
        // onnxruntime would start another tree at each run.
        if let Some([(tree, _), _]) = trees.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(Error::damaged(
                format!("tree {tree}"),
                "its nodes are not listed together",
            ));
        }
        Ok(Self { roots, trees, nodes })
    }

    pub fn find(&self, tree: i64, number: i64) -> Option<usize> {
        let tree = self.trees.binary_search_by_key(&tree, |&(tree, _)| tree).ok()?;
        let own = &self.nodes[self.trees[tree].1.clone()];
        let found = own.binary_search_by_key(&number, |&(number, _)| number).ok()?;
        Some(own[found].1)
    }
}

pub(super) fn in_numbered_node(tree: i64, node: i64, cause: String) -> Error {
    Error::damaged(format!("tree {tree}, node {node}"), cause)
}
