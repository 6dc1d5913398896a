//! One decision tree. Every test here sees values after [`Column::prepare`](crate::Column::prepare).

use std::ops::Range;

use super::{CategorySet, Intervals};

/// One of a split's two children.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The child for values that pass the test.
    Left,
    /// The child for values that fail it.
    Right,
}

impl Side {
    /// [`Side::Left`] if `left`, else [`Side::Right`].
    #[inline]
    pub fn left_if(left: bool) -> Self {
        if left { Self::Left } else { Self::Right }
    }
}

/// What a value must satisfy to go left.
#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    /// `value <= threshold`, in `f64`.
    AtMost(f64),
    /// The value is one of these category codes.
    OneOf(CategorySet),
    /// The value is a number in these intervals.
    Within(Intervals),
}

impl Test {
    /// Whether a value that is not missing passes.
    #[inline]
    pub fn passes(&self, value: f64) -> bool {
        match self {
            Self::AtMost(threshold) => value <= *threshold,
            Self::OneOf(set) => set.contains(value),
            Self::Within(intervals) => intervals.contains(value),
        }
    }

    /// The numbers just above which the answer changes, in increasing order; none for categories.
    #[inline]
    pub fn cuts(&self) -> &[f64] {
        match self {
            Self::AtMost(threshold) => std::slice::from_ref(threshold),
            Self::OneOf(_) => &[],
            Self::Within(intervals) => &intervals.cuts,
        }
    }
}

/// An inner node.
#[derive(Debug, Clone, PartialEq)]
pub struct Split {
    /// The position of the input that its column is derived from.
    pub feature: usize,
    /// What sends a value left.
    pub test: Test,
    /// Where a missing value goes.
    pub missing: Side,
    /// The nodes on the left and on the right.
    pub children: [usize; 2],
}

impl Split {
    /// A numeric split that sends missing values left.
    pub fn at_most(feature: usize, threshold: f64, children: [usize; 2]) -> Self {
        Self { feature, test: Test::AtMost(threshold), missing: Side::Left, children }
    }

    /// The node that a prepared value goes to.
    #[inline]
    pub fn child(&self, value: f64) -> usize {
        let left =
            if value.is_nan() { self.missing == Side::Left } else { self.test.passes(value) };
        self.children[usize::from(!left)]
    }
}

/// A node of a [`Tree`].
#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    /// An inner node.
    Split(Split),
    /// A leaf, with its number for [`Tree::leaf`].
    Leaf(usize),
}

/// The outputs that a tree adds to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outputs {
    /// Each leaf has one value, for this output.
    One(usize),
    /// Each leaf has a value for every output.
    All,
    /// Each leaf has a value for each of some consecutive outputs.
    Run {
        /// The first of them.
        first: usize,
        /// How many they are.
        count: usize,
    },
}

/// A validated tree. The root is node 0, and nodes are in depth-first order, left before right.
#[derive(Debug, Clone, PartialEq)]
pub struct Tree {
    pub(super) nodes: Vec<Node>,
    pub(super) leaf_values: Vec<f64>,
    pub(super) covers: Option<Vec<f64>>,
    pub(super) outputs: Range<usize>,
    pub(super) depth: usize,
}

impl Tree {
    /// The nodes.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The inner nodes.
    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.nodes
            .iter()
            .filter_map(|node| if let Node::Split(split) = node { Some(split) } else { None })
    }

    /// The values of a leaf, one for each of [`Tree::outputs`].
    #[inline]
    pub fn leaf(&self, leaf: usize) -> &[f64] {
        let width = self.outputs.len();
        &self.leaf_values[leaf * width..][..width]
    }

    /// What a leaf adds to one of the model's outputs, if the tree adds to it.
    pub fn leaf_value(&self, leaf: usize, output: usize) -> Option<f64> {
        self.leaf(leaf).get(output.checked_sub(self.outputs.start)?).copied()
    }

    /// The number of leaves.
    pub fn n_leaves(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }

    /// The training weight that reached each node, if the model records it.
    pub fn covers(&self) -> Option<&[f64]> {
        self.covers.as_deref()
    }

    /// The outputs that the tree adds to.
    #[inline]
    pub fn outputs(&self) -> Range<usize> {
        self.outputs.clone()
    }

    /// The most splits on a path from the root to a leaf.
    pub fn depth(&self) -> usize {
        self.depth
    }
}
