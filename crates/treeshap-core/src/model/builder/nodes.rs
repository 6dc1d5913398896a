//! Checks one tree's nodes, and puts them in depth-first order.
//!
//! Only nodes that the root reaches are checked: pruning leaves dead nodes full of nonsense in real
//! files. Nothing here recurses, so depth costs no stack.

use std::ops::Range;

use super::{EnsembleBuilder, MAX_DEPTH, MAX_FEATURES};
use crate::{ModelError, Node, NodeFault, Outputs, Split, Test, Tree, Width};

/// A node's number, and what is wrong with it.
pub(super) type FaultAt = (usize, NodeFault);

/// The nodes of one tree, not yet checked. They are numbered in the order added; 0 is the root.
#[derive(Debug, Clone)]
pub struct TreeBuilder {
    outputs: Outputs,
    nodes: Vec<(DraftNode, Option<f64>)>,
    values: Vec<f64>,
}

#[derive(Debug, Clone)]
enum DraftNode {
    Split(Split),
    Leaf(Range<usize>),
}

/// A node of a draft that is yet to be copied.
struct PendingNode {
    id: usize,
    depth: usize,
    /// For a right child, the new number of its parent, which must be pointed at it.
    right_of: Option<usize>,
}

impl TreeBuilder {
    /// An empty tree that will add to `outputs`.
    pub fn new(outputs: Outputs) -> Self {
        Self { outputs, nodes: Vec::new(), values: Vec::new() }
    }

    /// Makes room for a tree with this many leaves.
    pub fn reserve(&mut self, n_leaves: usize) {
        self.nodes.reserve(2 * n_leaves);
        self.values.reserve(n_leaves);
    }

    /// Adds an inner node. Without a cover it gets the sum of its children's.
    #[inline]
    pub fn split(&mut self, split: Split, cover: Option<f64>) {
        push_in_place(&mut self.nodes, || (DraftNode::Split(split), cover));
    }

    /// Adds a leaf. If any leaf lacks a cover, the tree has none.
    #[inline]
    pub fn leaf(&mut self, values: impl IntoIterator<Item = f64>, cover: Option<f64>) {
        let start = self.values.len();
        self.values.extend(values);
        push_in_place(&mut self.nodes, || (DraftNode::Leaf(start..self.values.len()), cover));
    }
}

impl EnsembleBuilder {
    /// Checks a tree and adds it. Errors name nodes by their number in `draft`.
    pub fn add_tree(&mut self, draft: &TreeBuilder) -> Result<&Tree, ModelError> {
        let outputs = self.output_range(draft.outputs)?;
        if draft.nodes.is_empty() {
            return Err(ModelError::EmptyTree { tree: self.trees.len() });
        }
        let tree = self.order_nodes(draft, outputs);
        self.keep(tree)
    }

    /// The outputs that the next tree adds to, if the model has them.
    pub(super) fn output_range(&self, outputs: Outputs) -> Result<Range<usize>, ModelError> {
        let n_outputs = self.offsets.len();
        let outputs = match outputs {
            Outputs::All => 0..n_outputs,
            Outputs::One(output) => output..output.saturating_add(1),
            Outputs::Run { first, count } => first..first.saturating_add(count),
        };
        if outputs.end > n_outputs || (outputs.is_empty() && n_outputs > 0) {
            let output = outputs.start.max(n_outputs);
            return Err(ModelError::OutputOutOfRange { tree: self.trees.len(), output, n_outputs });
        }
        Ok(outputs)
    }

    /// Adds a checked tree, or says which tree a node's fault is in.
    pub(super) fn keep(&mut self, tree: Result<Tree, FaultAt>) -> Result<&Tree, ModelError> {
        let index = self.trees.len();
        let tree = tree.map_err(|(node, fault)| ModelError::Node { tree: index, node, fault })?;
        self.trees.push(tree);
        Ok(&self.trees[index])
    }

    /// Copies the nodes that the root reaches, in depth-first order, checking each.
    fn order_nodes(&mut self, draft: &TreeBuilder, outputs: Range<usize>) -> Result<Tree, FaultAt> {
        let n_nodes = draft.nodes.len();
        let mut nodes = Vec::with_capacity(n_nodes);
        let mut covers = Vec::with_capacity(n_nodes);
        let mut leaf_values = Vec::with_capacity(draft.values.len());
        let mut n_leaves = 0;
        let mut deepest = 0;
        let mut reached = vec![false; n_nodes];
        reached[0] = true;

        let mut pending = vec![PendingNode { id: 0, depth: 0, right_of: None }];
        while let Some(PendingNode { id, depth, right_of }) = pending.pop() {
            let (node, cover) = &draft.nodes[id];
            self.check_node(draft, id, depth, outputs.len()).map_err(|fault| (id, fault))?;
            let number = nodes.len();
            if let Some(Node::Split(parent)) = right_of.map(|parent| &mut nodes[parent]) {
                parent.children[1] = number;
            }
            deepest = deepest.max(depth);
            covers.push(cover.unwrap_or(f64::NAN));
            match node {
                DraftNode::Leaf(values) => {
                    leaf_values.extend_from_slice(&draft.values[values.clone()]);
                    push_in_place(&mut nodes, || Node::Leaf(n_leaves));
                    n_leaves += 1;
                }
                DraftNode::Split(split) => {
                    for child in split.children {
                        match reached.get_mut(child) {
                            None => {
                                return Err((id, NodeFault::ChildOutOfRange { child, n_nodes }));
                            }
                            Some(true) => return Err((id, NodeFault::ReachedTwice { child })),
                            Some(seen) => *seen = true,
                        }
                    }
                    let [left, right] = split.children;
                    pending.push(PendingNode {
                        id: right,
                        depth: depth + 1,
                        right_of: Some(number),
                    });
                    pending.push(PendingNode { id: left, depth: depth + 1, right_of: None });
                    push_split(&mut nodes, split, [number + 1, 0]);
                }
            }
        }
        let covers = complete_covers(&nodes, covers);
        Ok(Tree { nodes, leaf_values, covers, outputs, depth: deepest })
    }

    fn check_node(
        &mut self,
        draft: &TreeBuilder,
        id: usize,
        depth: usize,
        leaf_width: usize,
    ) -> Result<(), NodeFault> {
        let (node, cover) = &draft.nodes[id];
        if depth > MAX_DEPTH {
            return Err(NodeFault::TooDeep);
        }
        check_cover(*cover)?;
        match node {
            DraftNode::Split(split) => self.check_split(split),
            DraftNode::Leaf(values) => check_leaf(&draft.values[values.clone()], leaf_width),
        }
    }

    #[inline]
    pub(super) fn check_split(&mut self, split: &Split) -> Result<(), NodeFault> {
        let &Split { feature, ref test, .. } = split;
        let n_features = match self.schema.width {
            Width::Exactly(n_features) => n_features,
            Width::AtLeast(_) => MAX_FEATURES,
        };
        let is_combination = matches!(test, Test::OneOf(_))
            && feature
                .checked_sub(n_features)
                .is_some_and(|it| it < self.schema.combinations.len());
        if feature >= n_features && !is_combination {
            return Err(NodeFault::FeatureOutOfRange { feature, n_features });
        }
        if matches!(test, Test::AtMost(threshold) if threshold.is_nan()) {
            return Err(NodeFault::NanThreshold);
        }
        if matches!(test, Test::Within(intervals) if !intervals.is_sound()) {
            return Err(NodeFault::Intervals);
        }
        let categorical = matches!(test, Test::OneOf(_));
        if *self.used.entry(feature).or_insert(categorical) != categorical {
            return Err(NodeFault::MixedSplits { feature });
        }
        Ok(())
    }
}

#[inline]
pub(super) fn check_cover(cover: Option<f64>) -> Result<(), NodeFault> {
    match cover {
        Some(cover) if !(0.0..=f64::MAX).contains(&cover) => Err(NodeFault::Cover(cover)),
        _ => Ok(()),
    }
}

#[inline]
pub(super) fn check_leaf(values: &[f64], width: usize) -> Result<(), NodeFault> {
    if values.len() != width {
        return Err(NodeFault::LeafWidth { expected: width, found: values.len() });
    }
    match values.iter().find(|value| !value.is_finite()) {
        Some(&value) => Err(NodeFault::LeafValue(value)),
        None => Ok(()),
    }
}

/// Makes room first, so that the item is written where it stays. `Vec::push` assembles a node on the
/// stack and reads it back in wider pieces, a stall that costs more than all the checks.
#[inline(always)]
pub(super) fn push_in_place<T>(list: &mut Vec<T>, make: impl FnOnce() -> T) {
    list.extend(std::iter::once_with(make));
}

/// Adds a copy of `split` with other children.
#[inline(always)]
pub(super) fn push_split(nodes: &mut Vec<Node>, split: &Split, children: [usize; 2]) {
    push_in_place(nodes, || Node::Split(Split { children, ..split.clone() }));
}

/// Fills in the covers (NaN where absent) of inner nodes, or gives none if a leaf lacks one.
pub(super) fn complete_covers(nodes: &[Node], mut covers: Vec<f64>) -> Option<Vec<f64>> {
    for (id, node) in nodes.iter().enumerate().rev() {
        if covers[id].is_nan() {
            covers[id] = match node {
                Node::Split(split) => covers[split.children[0]] + covers[split.children[1]],
                // A lone leaf has no split to weigh, so any cover will do.
                Node::Leaf(_) if nodes.len() == 1 => 1.0,
                Node::Leaf(_) => return None,
            }
            .min(f64::MAX);
        }
    }
    Some(covers)
}
