//! A row whose values may be changed, with its way through every tree.
//!
//! A tree can change only if the row's own path tests a changed input, and only from that split on.
//! Most trees pass any one input by, so each search starts from the few that do not.

use treeshap_core::{Combiner, Ensemble, Input, Node, PreparedRow, Tree};

pub(crate) struct Subject<'a> {
    pub values: &'a [f64],
    pub prepared: PreparedRow,
    model: &'a Ensemble,
    /// The leaf that it reaches in each tree.
    leaves: Vec<usize>,
    /// Tree by tree, and from the root down.
    readings: Vec<Reading>,
}

/// A split on the row's path that reads an input.
struct Reading {
    input: u32,
    tree: u32,
    node: u32,
}

/// The trees as they stand while only some inputs change.
pub(crate) struct Remainder<'a> {
    /// The offsets and the trees that cannot change, for each output.
    pub fixed: Vec<f64>,
    /// The other trees, each with the first node on the row's path that reads such an input.
    pub forks: Vec<(&'a Tree, usize)>,
    pub free: FreeInputs,
}

/// For each input up to the last that may change, its place among those.
pub(crate) struct FreeInputs(Vec<Option<usize>>);

impl<'a> Subject<'a> {
    pub fn new(model: &'a Ensemble, values: &'a [f64]) -> Self {
        let prepared = model.prepare_row(values);
        let has_combinations = model.has_combinations();
        let mut leaves = Vec::with_capacity(model.trees().len());
        let mut readings = Vec::with_capacity(4 * model.trees().len());
        for (number, tree) in (0..).zip(model.trees()) {
            let mut node = 0;
            let leaf = loop {
                let split = match &tree.nodes()[node] {
                    Node::Split(split) => split,
                    &Node::Leaf(leaf) => break leaf,
                };
                let reading =
                    |input| Reading { input: input as u32, tree: number, node: node as u32 };
                readings.push(reading(split.feature));
                if has_combinations {
                    let parts = model.combiner_of(split).into_iter().flat_map(Combiner::parts);
                    readings.extend(parts.map(|part| reading(part.part.input.0)));
                }
                node = prepared.child(split);
            };
            leaves.push(leaf);
        }
        Self { values, prepared, model, leaves, readings }
    }

    pub fn remainder(&self, free: impl Iterator<Item = Input>) -> Remainder<'a> {
        let mut remainder = Remainder {
            fixed: self.model.offsets().to_vec(),
            forks: Vec::new(),
            free: FreeInputs::new(free),
        };
        let mut first_free = vec![None; self.leaves.len()];
        for reading in &self.readings {
            if remainder.free.axis_of(reading.input as usize).is_some() {
                first_free[reading.tree as usize].get_or_insert(reading.node as usize);
            }
        }
        for ((tree, &leaf), first_free) in
            self.model.trees().iter().zip(&self.leaves).zip(first_free)
        {
            if let Some(node) = first_free {
                remainder.forks.push((tree, node));
                continue;
            }
            for (sum, value) in remainder.fixed[tree.outputs()].iter_mut().zip(tree.leaf(leaf)) {
                *sum += value;
            }
        }
        remainder
    }
}

impl FreeInputs {
    pub fn new(inputs: impl Iterator<Item = Input>) -> Self {
        let mut axes = Vec::new();
        for (axis, Input(input)) in inputs.enumerate() {
            axes.resize(axes.len().max(input + 1), None);
            axes[input] = Some(axis);
        }
        Self(axes)
    }

    /// An input's place among those that may change, if it is one of them.
    #[inline]
    pub fn axis_of(&self, input: usize) -> Option<usize> {
        *self.0.get(input)?
    }
}
