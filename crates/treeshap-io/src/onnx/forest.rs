//! The nodes of any of the three tree operators, in one form.
//!
//! They are a graph and not yet trees: several nodes may share a child, and nothing rules out a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::directory::{Directory, in_numbered_node};
use super::messages::Operator;
use crate::error::excerpt;
use crate::{Error, Result};

#[derive(Debug, Default)]
pub(super) struct OperatorNodes {
    pub roots: Vec<Root>,
    pub nodes: Vec<Node>,
    /// The number that the file gives each node.
    pub numbers: Vec<i64>,
    /// The leaves' weights. Those of one leaf are together, in the order of their outputs.
    pub weights: Vec<Weight>,
    /// The numbers that inputs are tested for equality with.
    pub members: Vec<f64>,
    /// The outputs for which some tree has a weight in every leaf. `TreeEnsemble` needs none listed.
    pub always_weighted: BTreeSet<usize>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Root {
    /// The number that the file gives the tree.
    pub tree: i64,
    pub node: usize,
}

#[derive(Debug)]
pub(super) enum Node {
    Branch(Branch),
    /// With its run of [`OperatorNodes::weights`].
    Leaf(Range<usize>),
}

#[derive(Debug)]
pub(super) struct Branch {
    pub feature: usize,
    pub condition: Condition,
    /// Whether NaN goes to the true child, whatever the condition.
    pub tracks_missing: bool,
    pub if_true: usize,
    pub if_false: usize,
}

#[derive(Debug)]
pub(super) enum Condition {
    AtMost(f64),
    Below(f64),
    AtLeast(f64),
    Above(f64),
    /// With its run of [`OperatorNodes::members`].
    OneOf(Range<usize>),
    NoneOf(Range<usize>),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Weight {
    pub output: usize,
    pub value: f64,
}

/// The modes that compare with one number, in the order in which `TreeEnsemble` numbers them.
const MODES: [&[u8]; 6] =
    [b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_GTE", b"BRANCH_GT", b"BRANCH_EQ", b"BRANCH_NEQ"];
const MEMBER_MODE: usize = 6;

impl OperatorNodes {
    /// Reads a `TreeEnsembleRegressor`, whose weights' lists start with `target`, or a
    /// `TreeEnsembleClassifier`, whose lists start with `class`.
    pub fn with_numbered_nodes(operator: &Operator, prefix: &str) -> Result<Self> {
        let modes = operator.strings("nodes_modes");
        let n_nodes = modes.len();
        let trees = operator.column("nodes_treeids", n_nodes)?;
        let numbers = operator.column("nodes_nodeids", n_nodes)?;
        let features = operator.column("nodes_featureids", n_nodes)?;
        let values = operator.number_column("nodes_values", n_nodes)?;
        let true_children = operator.column("nodes_truenodeids", n_nodes)?;
        let false_children = operator.column("nodes_falsenodeids", n_nodes)?;
        let tracks_missing = operator.tracks_missing(n_nodes)?;
        let directory = Directory::new(trees, numbers)?;

        let mut forest =
            Self { roots: directory.roots.clone(), numbers: numbers.to_vec(), ..Self::default() };
        for (node, mode) in modes.iter().enumerate() {
            if mode == b"LEAF" {
                forest.nodes.push(Node::Leaf(0..0));
                continue;
            }
            let tree = trees[node];
            let fault = |cause| in_numbered_node(tree, numbers[node], cause);
            let child = |number| {
                let child = directory.find(tree, number);
                child.ok_or_else(|| fault(format!("its child {number} does not exist")))
            };
            let known_mode = MODES.iter().position(|known| known == mode);
            let condition = known_mode.and_then(|mode| forest.comparison(mode, values[node]));
            let condition = condition.ok_or_else(|| {
                fault(format!("its mode {} is unknown", excerpt(&String::from_utf8_lossy(mode))))
            })?;
            forest.nodes.push(Node::Branch(Branch {
                feature: index("feature", features[node]).map_err(fault)?,
                condition,
                tracks_missing: tracks_missing[node],
                if_true: child(true_children[node])?,
                if_false: child(false_children[node])?,
            }));
        }
        forest.attach_weights(operator, prefix, &directory)?;
        for (_, nodes) in directory.trees {
            forest.note_always_weighted(nodes);
        }
        Ok(forest)
    }

    fn note_always_weighted(&mut self, tree: Range<usize>) {
        let mut n_leaves = 0;
        let mut n_weights = BTreeMap::<usize, usize>::new();
        for node in &self.nodes[tree] {
            let Node::Leaf(run) = node else { continue };
            n_leaves += 1;
            for weight in &self.weights[run.clone()] {
                *n_weights.entry(weight.output).or_default() += 1;
            }
        }
        n_weights.retain(|_, count| *count == n_leaves);
        self.always_weighted.extend(n_weights.keys());
    }

    fn attach_weights(
        &mut self,
        operator: &Operator,
        prefix: &str,
        directory: &Directory,
    ) -> Result<()> {
        let values = operator.numbers(&format!("{prefix}_weights"))?;
        let trees = operator.column(&format!("{prefix}_treeids"), values.len())?;
        let numbers = operator.column(&format!("{prefix}_nodeids"), values.len())?;
        let outputs = operator.column(&format!("{prefix}_ids"), values.len())?;
        let fault = |entry: usize, cause| in_numbered_node(trees[entry], numbers[entry], cause);

        let mut entries: Vec<usize> = (0..values.len()).collect();
        let leaf_of = |entry: usize| (trees[entry], numbers[entry]);
        entries.sort_unstable_by_key(|&entry| (leaf_of(entry), outputs[entry]));
        for entries in entries.chunk_by(|&a, &b| leaf_of(a) == leaf_of(b)) {
            let first = entries[0];
            let node = directory.find(trees[first], numbers[first]);
            let node =
                node.ok_or_else(|| fault(first, "it has a weight, but does not exist".into()))?;
            // Old converters gave inner nodes weights too, which onnxruntime ignores.
            let Node::Leaf(run) = &mut self.nodes[node] else { continue };
            let start = self.weights.len();
            for &entry in entries {
                let output =
                    index("output", outputs[entry]).map_err(|cause| fault(entry, cause))?;
                if self.weights[start..].last().is_some_and(|last| last.output == output) {
                    return Err(fault(entry, format!("it has two weights for output {output}")));
                }
                self.weights.push(Weight { output, value: values[entry] });
            }
            *run = start..self.weights.len();
        }
        Ok(())
    }

    /// Reads a `TreeEnsemble`, which lists inner nodes and leaves apart. Here the leaves come last.
    pub fn with_leaves_apart(operator: &Operator) -> Result<Self> {
        let modes = operator.numbers("nodes_modes")?;
        let n_branches = modes.len();
        let features = operator.column("nodes_featureids", n_branches)?;
        let splits = operator.number_column("nodes_splits", n_branches)?;
        let true_children = operator.column("nodes_truenodeids", n_branches)?;
        let true_leaves = operator.column("nodes_trueleafs", n_branches)?;
        let false_children = operator.column("nodes_falsenodeids", n_branches)?;
        let false_leaves = operator.column("nodes_falseleafs", n_branches)?;
        let tracks_missing = operator.tracks_missing(n_branches)?;
        let values = operator.numbers("leaf_weights")?;
        let outputs = operator.column("leaf_targetids", values.len())?;
        let members = operator.numbers("membership_values")?;
        let mut sets = members.split_inclusive(|member| member.is_nan());

        let find = |number: i64, mut among: Range<usize>| among.nth(usize::try_from(number).ok()?);
        let mut forest = Self::default();
        for (node, &mode) in modes.iter().enumerate() {
            let fault = |cause: String| operator.fault(&format!("node {node}"), cause);
            let child = |number, is_leaf| {
                let among = if is_leaf != 0 {
                    n_branches..n_branches + values.len()
                } else {
                    0..n_branches
                };
                let child = find(number, among);
                child.ok_or_else(|| fault(format!("its child {number} does not exist")))
            };
            let condition = if mode as usize == MEMBER_MODE {
                let set = sets.next();
                let set = set.ok_or_else(|| fault("membership_values has no set for it".into()))?;
                Condition::OneOf(forest.add_members(set))
            } else {
                let condition = forest.comparison(mode as usize, splits[node]);
                condition.ok_or_else(|| fault(format!("its mode {mode} is unknown")))?
            };
            forest.numbers.push(node as i64);
            forest.nodes.push(Node::Branch(Branch {
                feature: index("feature", features[node]).map_err(fault)?,
                condition,
                tracks_missing: tracks_missing[node],
                if_true: child(true_children[node], true_leaves[node])?,
                if_false: child(false_children[node], false_leaves[node])?,
            }));
        }
        if sets.next().is_some() {
            return Err(operator.fault("membership_values", "has more sets than nodes test"));
        }
        for (leaf, (&output, &value)) in outputs.iter().zip(&values).enumerate() {
            let fault = |cause| operator.fault(&format!("leaf {leaf}"), cause);
            forest.weights.push(Weight { output: index("output", output).map_err(fault)?, value });
            forest.numbers.push(leaf as i64);
            forest.nodes.push(Node::Leaf(leaf..leaf + 1));
        }
        for (tree, &root) in (0..).zip(operator.integers("tree_roots")) {
            let fault = || operator.fault("tree_roots", format!("node {root} does not exist"));
            forest.roots.push(Root { tree, node: find(root, 0..n_branches).ok_or_else(fault)? });
        }
        Ok(forest)
    }

    /// The condition of one of the [`MODES`].
    fn comparison(&mut self, mode: usize, value: f64) -> Option<Condition> {
        Some(match mode {
            0 => Condition::AtMost(value),
            1 => Condition::Below(value),
            2 => Condition::AtLeast(value),
            3 => Condition::Above(value),
            4 => Condition::OneOf(self.add_members(&[value])),
            5 => Condition::NoneOf(self.add_members(&[value])),
            _ => return None,
        })
    }

    /// Leaves out NaN, which equals nothing, and turns -0 into 0.
    fn add_members(&mut self, set: &[f64]) -> Range<usize> {
        let start = self.members.len();
        self.members
            .extend(set.iter().filter(|member| !member.is_nan()).map(|member| member + 0.0));
        start..self.members.len()
    }

    /// The error for a fault in a node, under the file's own numbers.
    pub fn fault(&self, root: Root, node: usize, cause: impl ToString) -> Error {
        let kind = if matches!(self.nodes[node], Node::Leaf(_)) { "leaf" } else { "node" };
        Error::damaged(format!("tree {}, {kind} {}", root.tree, self.numbers[node]), cause)
    }
}

fn index(what: &str, number: i64) -> Result<usize, String> {
    usize::try_from(number).map_err(|_| format!("its {what} {number} is out of range"))
}
