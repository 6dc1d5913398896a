//! Writes a test of intervals as a run of thresholds, for kernels that know only those.
//!
//! A subtree is copied for each stretch that leads to it, less what that stretch cannot reach. With
//! many such tests on one path the copies multiply, so a tree that would grow too much stays as it is.

use std::sync::Arc;

use super::{Ensemble, Intervals, Node, Side, Split, Test, Tree};
use crate::Input;

/// The most nodes that an unfolded tree may have for each of its own.
const MOST_GROWTH: usize = 16;

/// The values of one input that can get to a node.
#[derive(Debug, Clone, Copy)]
struct ValueRange {
    feature: usize,
    /// No number does if the least is above the greatest.
    least: f64,
    greatest: f64,
    has_missing: bool,
}

/// What a split does to a [`ValueRange`].
enum Outcome {
    /// All of it goes to this node.
    Whole(usize),
    /// It is parted, first of all by this threshold.
    Parted { cut: f64, missing: Side },
}

impl ValueRange {
    fn meet(self, split: &Split) -> Outcome {
        let of_missing = split.child(f64::NAN);
        if self.least > self.greatest {
            return Outcome::Whole(of_missing);
        }
        let of_least = split.child(self.least);
        let is_inside = |cut: &&f64| (self.least..self.greatest).contains(cut);
        match split.test.cuts().iter().find(is_inside) {
            Some(&cut) => Outcome::Parted { cut, missing: Side::left_if(of_missing == of_least) },
            None if self.has_missing && of_missing != of_least => {
                Outcome::Parted { cut: f64::INFINITY, missing: Side::Right }
            }
            None => Outcome::Whole(of_least),
        }
    }

    /// What goes left and what goes right at a threshold.
    fn parted(self, cut: f64, missing: Side) -> [Self; 2] {
        let has_missing = |side| self.has_missing && missing == side;
        let left =
            Self { greatest: cut.min(self.greatest), has_missing: has_missing(Side::Left), ..self };
        let right = Self { least: cut.next_up(), has_missing: has_missing(Side::Right), ..self };
        match cut {
            f64::INFINITY => [left, Self { greatest: f64::NEG_INFINITY, ..right }],
            _ => [left, right],
        }
    }
}

/// A node of the old tree, to be copied.
struct NodeToCopy {
    node: usize,
    depth: usize,
    /// For each input that the tree tests for intervals.
    ranges: Vec<ValueRange>,
    /// The new node whose right child this is.
    right_of: Option<usize>,
}

impl Tree {
    /// Whether any split tests intervals.
    pub fn has_intervals(&self) -> bool {
        self.splits().any(|split| matches!(split.test, Test::Within(_)))
    }

    /// All values of each input that is tested for intervals.
    fn full_ranges(&self) -> Vec<ValueRange> {
        let within = self.splits().filter(|split| matches!(split.test, Test::Within(_)));
        let mut features: Vec<usize> = within.map(|split| split.feature).collect();
        features.sort_unstable();
        features.dedup();
        let full = |feature| ValueRange {
            feature,
            least: f64::NEG_INFINITY,
            greatest: f64::INFINITY,
            has_missing: true,
        };
        features.into_iter().map(full).collect()
    }

    fn unfolded(&self) -> Option<Self> {
        let mut new = Self {
            nodes: Vec::new(),
            leaf_values: Vec::new(),
            covers: None,
            outputs: self.outputs(),
            depth: 0,
        };
        let mut pending =
            vec![NodeToCopy { node: 0, depth: 0, ranges: self.full_ranges(), right_of: None }];
        while let Some(visit) = pending.pop() {
            let number = new.nodes.len();
            if number >= MOST_GROWTH * self.nodes.len() {
                return None;
            }
            if let Some(Node::Split(parent)) = visit.right_of.map(|at| &mut new.nodes[at]) {
                parent.children[1] = number;
            }
            new.depth = new.depth.max(visit.depth);
            let split = match &self.nodes[visit.node] {
                Node::Split(split) => split,
                &Node::Leaf(leaf) => {
                    new.nodes.push(Node::Leaf(new.leaf_values.len() / self.outputs.len()));
                    new.leaf_values.extend(self.leaf(leaf));
                    continue;
                }
            };
            let mut copy = Split { children: [number + 1, 0], ..split.clone() };
            let mut children = split.children;
            let mut ranges = [visit.ranges.clone(), visit.ranges.clone()];
            if let Some(at) = visit.ranges.iter().position(|it| it.feature == split.feature) {
                let (cut, missing) = match visit.ranges[at].meet(split) {
                    Outcome::Whole(child) => {
                        pending.push(NodeToCopy { node: child, ..visit });
                        continue;
                    }
                    Outcome::Parted { cut, missing } => (cut, missing),
                };
                copy = Split { test: Test::AtMost(cut), missing, ..copy };
                [ranges[0][at], ranges[1][at]] = visit.ranges[at].parted(cut, missing);
                // Either part may be cut again by the same split.
                children = [visit.node; 2];
            }
            new.nodes.push(Node::Split(copy));
            let depth = visit.depth + 1;
            let [left, right] = ranges;
            pending.push(NodeToCopy {
                node: children[1],
                depth,
                ranges: right,
                right_of: Some(number),
            });
            pending.push(NodeToCopy { node: children[0], depth, ranges: left, right_of: None });
        }
        Some(new)
    }
}

/// The same function of the same columns, with thresholds for intervals wherever that is affordable.
/// The trees that change lose their covers.
pub fn with_intervals_unfolded(model: &Ensemble) -> Ensemble {
    if !model.trees().iter().any(Tree::has_intervals) {
        return model.clone();
    }
    let unfold = |tree: &Tree| if tree.has_intervals() { tree.unfolded() } else { None };
    let trees = model.trees().iter().map(|tree| unfold(tree).unwrap_or_else(|| tree.clone()));
    let offsets = model.offsets().to_vec();
    Ensemble(Arc::new(model.with_trees(trees.collect(), offsets, model.task().clone())))
}

/// The model with each test of intervals changed by `change`, which is also given its input. `None`
/// if it has no such tests.
pub fn with_intervals_changed(
    model: &Ensemble,
    mut change: impl FnMut(Input, &mut Intervals),
) -> Option<Ensemble> {
    if !model.trees().iter().any(Tree::has_intervals) {
        return None;
    }
    let mut trees = model.trees().to_vec();
    for node in trees.iter_mut().flat_map(|tree| &mut tree.nodes) {
        if let Node::Split(Split { feature, test: Test::Within(intervals), .. }) = node {
            change(Input(*feature), intervals);
        }
    }
    Some(Ensemble(Arc::new(model.with_trees(
        trees,
        model.offsets().to_vec(),
        model.task().clone(),
    ))))
}
