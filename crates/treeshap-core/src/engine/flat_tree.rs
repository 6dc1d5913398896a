//! A tree laid out for following rows without branching on the data.

use super::Question;
use crate::{Ensemble, Node, Side, Test, Tree};

/// A tree in breadth-first order, where a right child follows its left sibling.
#[derive(Debug, Clone)]
pub struct FlatTree {
    /// The nodes; the root is first.
    pub nodes: Vec<FlatNode>,
}

/// A node of a [`FlatTree`]. A leaf sends every value left, to itself.
#[derive(Debug, Clone)]
pub struct FlatNode {
    /// What sends a value left.
    pub question: Question,
    /// The left child.
    pub left: u32,
    /// The number for [`Tree::leaf`], or [`FlatNode::NO_LEAF`].
    pub leaf: u32,
}

impl FlatNode {
    /// The leaf number of an inner node.
    pub const NO_LEAF: u32 = u32::MAX;

    /// The node that a prepared value goes to.
    #[inline(always)]
    pub fn next(&self, value: f64) -> u32 {
        self.left + u32::from(!self.question.sends_left(value))
    }
}

impl FlatTree {
    /// The flat form of every tree, which the model keeps after the first call.
    pub fn all(model: &Ensemble) -> &[Self] {
        model.flat_trees()
    }

    pub(crate) fn new(model: &Ensemble, tree: &Tree) -> Self {
        let mut order = Vec::with_capacity(tree.nodes().len());
        order.push(0);
        let nodes = (0..tree.nodes().len()).map(|at| match &tree.nodes()[order[at]] {
            Node::Split(split) => {
                let left = order.len() as u32;
                order.extend(split.children);
                FlatNode { question: Question::new(model, split), left, leaf: FlatNode::NO_LEAF }
            }
            &Node::Leaf(leaf) => {
                let test = Test::AtMost(f64::INFINITY);
                let question = Question { test, column: 0, missing: Side::Left };
                FlatNode { question, left: at as u32, leaf: leaf as u32 }
            }
        });
        Self { nodes: nodes.collect() }
    }
}
