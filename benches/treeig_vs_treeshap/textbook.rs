//! Interventional TreeSHAP as it is usually written: one recursion for each row and tree.
//!
//! It is Algorithm 3 of Lundberg and others, "From local explanations to global understanding with
//! explainable AI for trees", 2020. To be a fair baseline it has compact nodes, a table of weights,
//! no allocation in the recursion, and the same threads as our explainers. It takes only what the
//! benchmark needs: numeric splits, one output, and no missing values.

use rayon::prelude::*;
use treeshap_core::ndarray::{Array2, ArrayView2};
use treeshap_core::{Ensemble, Node, Test};

#[derive(Clone, Copy)]
enum PlainNode {
    Split { feature: u32, threshold: f64, children: [u32; 2] },
    Leaf(f64),
}

/// Whose value a feature has been given on the way to a node.
#[derive(Clone, Copy, PartialEq)]
enum TakenFrom {
    Undecided,
    Row,
    Reference,
}

/// What the leaves under a node give each feature that came from the row, and take from each that
/// came from the reference.
struct Credit {
    gain: f64,
    loss: f64,
}

pub struct Textbook {
    trees: Vec<Vec<PlainNode>>,
    reference: Vec<f64>,
    /// Entry `[a][b]` is `a! b! / (a + b + 1)!`.
    weights: Vec<Vec<f64>>,
}

/// One row on its way through the trees.
struct Recursion<'a> {
    explainer: &'a Textbook,
    row: Vec<f64>,
    taken_from: Vec<TakenFrom>,
    values: &'a mut [f64],
}

/// scikit-learn rounds its inputs to `f32`.
fn rounded<'a>(values: impl IntoIterator<Item = &'a f64>) -> Vec<f64> {
    values.into_iter().map(|&value| f64::from(value as f32)).collect()
}

impl Textbook {
    pub fn new(model: &Ensemble, reference: &[f64]) -> Self {
        let mut trees = Vec::new();
        for tree in model.trees() {
            let plain = |node: &Node| match node {
                &Node::Leaf(leaf) => PlainNode::Leaf(tree.leaf(leaf)[0]),
                Node::Split(split) => {
                    let Test::AtMost(threshold) = split.test else { panic!("a category") };
                    let children = split.children.map(|child| child as u32);
                    PlainNode::Split { feature: split.feature as u32, threshold, children }
                }
            };
            trees.push(tree.nodes().iter().map(plain).collect());
        }
        let factorial = |n: usize| (1..=n).map(|k| k as f64).product::<f64>();
        let weight = |a, b| factorial(a) * factorial(b) / factorial(a + b + 1);
        let counts = 0..=reference.len();
        let weights = counts.clone().map(|a| counts.clone().map(|b| weight(a, b)).collect());
        Self { trees, reference: rounded(reference), weights: weights.collect() }
    }

    /// The values, as rows by features.
    pub fn explain(&self, rows: ArrayView2<'_, f64>) -> Array2<f64> {
        let mut values = Array2::zeros(rows.dim());
        let each_row = values.as_slice_mut().expect("it is new").par_chunks_mut(rows.ncols());
        each_row.enumerate().for_each(|(row, values)| {
            let taken_from = vec![TakenFrom::Undecided; values.len()];
            let row = rounded(rows.row(row));
            let mut recursion = Recursion { explainer: self, row, taken_from, values };
            for tree in &self.trees {
                recursion.visit(tree, 0, 0, 0);
            }
        });
        values
    }
}

impl Recursion<'_> {
    /// So far `n_row` features have come from the row, and `n_reference` from the reference.
    fn visit(
        &mut self,
        tree: &[PlainNode],
        mut at: u32,
        n_row: usize,
        n_reference: usize,
    ) -> Credit {
        loop {
            let (feature, threshold, children) = match tree[at as usize] {
                PlainNode::Split { feature, threshold, children } => {
                    (feature as usize, threshold, children)
                }
                PlainNode::Leaf(value) => {
                    let weights = &self.explainer.weights;
                    let gain = if n_row > 0 { weights[n_row - 1][n_reference] } else { 0.0 };
                    let loss = if n_reference > 0 { weights[n_row][n_reference - 1] } else { 0.0 };
                    return Credit { gain: value * gain, loss: value * loss };
                }
            };
            let as_row = children[usize::from(self.row[feature] > threshold)];
            let as_reference = children[usize::from(self.explainer.reference[feature] > threshold)];
            at = match self.taken_from[feature] {
                TakenFrom::Row => as_row,
                TakenFrom::Reference => as_reference,
                TakenFrom::Undecided if as_row == as_reference => as_row,
                TakenFrom::Undecided => {
                    self.taken_from[feature] = TakenFrom::Row;
                    let known = self.visit(tree, as_row, n_row + 1, n_reference);
                    self.taken_from[feature] = TakenFrom::Reference;
                    let unknown = self.visit(tree, as_reference, n_row, n_reference + 1);
                    self.taken_from[feature] = TakenFrom::Undecided;
                    self.values[feature] += known.gain - unknown.loss;
                    return Credit {
                        gain: known.gain + unknown.gain,
                        loss: known.loss + unknown.loss,
                    };
                }
            };
        }
    }
}
