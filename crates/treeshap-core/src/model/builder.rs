//! The only place that decides whether a model is sound.
//!
//! Only nodes that the root reaches are checked: pruning leaves dead nodes full of nonsense in real
//! files. Nothing here recurses, so depth costs no stack.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::forest::Forest;
use super::{Ensemble, EnsembleData, Node, Origin, Outputs, Split, Task, Test, Tree};
use crate::{
    Categories, Column, ColumnPart, Combination, Combiner, Input, ModelError, NodeFault, Part,
    Schema, Takes, Width,
};

/// The most splits allowed on a path from a root to a leaf.
pub const MAX_DEPTH: usize = 10_000;
/// The most features that a model may have.
pub const MAX_FEATURES: usize = 1 << 26;
/// The most outputs that a model may have.
pub const MAX_OUTPUTS: usize = 1 << 16;

/// Leaves room for the differences and sums that explainers form from predictions.
const LARGEST_PREDICTION: f64 = 1e300;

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

/// Checks trees one by one and assembles an [`Ensemble`].
#[derive(Debug, Clone)]
pub struct EnsembleBuilder {
    /// The features.
    pub schema: Schema,
    /// What the outputs mean.
    pub task: Task,
    /// Where the model came from.
    pub origin: Origin,
    pub(super) offsets: Vec<f64>,
    pub(super) trees: Vec<Tree>,
    /// For each feature that is split on, whether it is categorical.
    pub(super) used: FxHashMap<usize, bool>,
}

impl EnsembleBuilder {
    /// A model with no trees yet. It has one output for each of `offsets`, which are the raw
    /// prediction that the trees add to.
    pub fn new(schema: Schema, offsets: Vec<f64>) -> Self {
        Self {
            schema,
            task: Task::default(),
            origin: Origin::default(),
            offsets,
            trees: Vec::new(),
            used: FxHashMap::default(),
        }
    }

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
        self.trees.push(tree.map_err(|(node, fault)| ModelError::Node {
            tree: index,
            node,
            fault,
        })?);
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

        // A right child carries the new number of its parent, which must be pointed at it.
        let mut pending: Vec<(usize, usize, Option<usize>)> = vec![(0, 0, None)];
        while let Some((id, depth, right_of)) = pending.pop() {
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
                    pending.push((split.children[1], depth + 1, Some(number)));
                    pending.push((split.children[0], depth + 1, None));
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

    /// A copy of a finished model, to change or add to.
    pub fn from_model(model: &Ensemble) -> Self {
        let model = model.members();
        Self { trees: model.trees().to_vec(), ..Self::without_trees(model) }
    }

    /// A copy with other tests, as when a pipeline's steps are folded in. `rewrite` gives each
    /// split's replacement in `schema`, with the same two children in either order.
    pub fn with_splits<E: From<ModelError>>(
        model: &Ensemble,
        schema: Schema,
        mut rewrite: impl FnMut(&Split) -> Result<Split, E>,
    ) -> Result<Self, E> {
        let model = model.members();
        let mut builder = Self { schema, used: FxHashMap::default(), ..Self::without_trees(model) };
        for tree in model.trees() {
            let outputs = Outputs::Run { first: tree.outputs.start, count: tree.outputs.len() };
            let mut draft = TreeBuilder::new(outputs);
            for (number, node) in tree.nodes().iter().enumerate() {
                let cover = tree.covers().map(|covers| covers[number]);
                match node {
                    Node::Split(split) => draft.split(rewrite(split)?, cover),
                    &Node::Leaf(leaf) => draft.leaf(tree.leaf(leaf).iter().copied(), cover),
                }
            }
            builder.add_tree(&draft)?;
        }
        Ok(builder)
    }

    fn without_trees(model: &Ensemble) -> Self {
        let kind = |column: &Column| (column.input().0, column.is_categorical());
        Self {
            task: model.task().clone(),
            origin: model.origin().clone(),
            used: model.columns().iter().map(kind).collect(),
            ..Self::new(model.schema().clone(), model.offsets().to_vec())
        }
    }

    /// Checks the model as a whole and finishes it.
    pub fn build(mut self) -> Result<Ensemble, ModelError> {
        if raw_bound(&self.trees, &self.offsets) > LARGEST_PREDICTION {
            // An offset that is not finite has an error of its own.
            self.check_outputs()?;
            return Err(ModelError::Overflow);
        }
        let trees = Arc::new(std::mem::take(&mut self.trees));
        Ok(self.finish(trees, Arc::default())?.pooled())
    }

    fn finish(
        mut self,
        trees: Arc<Vec<Tree>>,
        forest: Arc<OnceLock<Forest>>,
    ) -> Result<Ensemble, ModelError> {
        if let (Width::AtLeast(least), Some(&last)) =
            (&mut self.schema.width, self.used.keys().max())
        {
            *least = (*least).max(last + 1);
        }
        self.check_features()?;
        self.use_parts()?;
        self.check_outputs()?;
        let Self { schema, task, origin, offsets, used, .. } = self;
        let columns = columns(&schema, &used.into_iter().collect());
        Ok(Ensemble(Arc::new(EnsembleData {
            columns,
            schema: Arc::new(schema),
            offsets,
            trees,
            task,
            origin,
            forest,
            members: None,
            counted_rows: None,
        })))
    }

    /// Gives a column to each input that a tested combination is made from.
    fn use_parts(&mut self) -> Result<(), ModelError> {
        let n_features = self.schema.width.least();
        for (number, combination) in self.schema.combinations.iter().enumerate() {
            let mut fits =
                combination.suits(&self.schema) && self.schema.width == Width::Exactly(n_features);
            if fits && self.used.contains_key(&(n_features + number)) {
                for part in &combination.parts {
                    let categorical = !matches!(part.takes, Takes::Above(_));
                    fits &= *self.used.entry(part.input.0).or_insert(categorical) == categorical;
                }
            }
            if !fits {
                return Err(ModelError::Combination(number));
            }
        }
        Ok(())
    }

    fn check_features(&self) -> Result<(), ModelError> {
        let n_features = self.schema.width.least();
        if n_features.saturating_add(self.schema.combinations.len()) > MAX_FEATURES {
            return Err(ModelError::FeatureCount(n_features));
        }
        if let Some(names) = &self.schema.names {
            check_name_count("feature", names, n_features)?;
            let mut seen = HashSet::with_capacity(names.len());
            if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
                return Err(ModelError::DuplicateName(name.clone()));
            }
        }
        let described = self.schema.features.range(n_features..).map(|(feature, _)| feature);
        let n_testable = n_features + self.schema.combinations.len();
        let tested = self.used.keys().filter(|&&feature| feature >= n_testable).min();
        if let Some(&feature) = described.chain(tested).next() {
            return Err(ModelError::FeatureOutOfRange { feature, n_features });
        }
        for (&feature, description) in &self.schema.features {
            let sorted = match &description.categories {
                Some(Categories::Numbers(numbers)) => {
                    numbers.is_sorted_by(|a, b| a < b) && numbers.iter().all(|x| x.is_finite())
                }
                Some(Categories::Hashes { hashes, .. }) => hashes.is_sorted_by(|a, b| a < b),
                _ => true,
            };
            if !sorted {
                return Err(ModelError::UnsortedCategories(feature));
            }
            if description.refused.as_ref().is_some_and(|numbers| !numbers.is_sound()) {
                return Err(ModelError::UnsortedCuts(feature));
            }
        }
        Ok(())
    }

    fn check_link(&self) -> Result<(), ModelError> {
        let n_outputs = self.offsets.len();
        if !self.task.link.suits(n_outputs) {
            return Err(ModelError::Link { link: self.task.link.clone(), n_outputs });
        }
        Ok(())
    }

    fn check_outputs(&self) -> Result<(), ModelError> {
        let n_outputs = self.offsets.len();
        if !(1..=MAX_OUTPUTS).contains(&n_outputs) {
            return Err(ModelError::OutputCount(n_outputs));
        }
        if let Some(output) = self.offsets.iter().position(|offset| !offset.is_finite()) {
            return Err(ModelError::Offset { output, value: self.offsets[output] });
        }
        self.check_link()?;
        let n_outputs = self.n_responses();
        if let Some(cutoffs) = &self.task.cutoffs
            && (cutoffs.len() != n_outputs || cutoffs.iter().any(|cutoff| !cutoff.is_finite()))
        {
            return Err(ModelError::Cutoffs { n_outputs });
        }
        if let Some(names) = &self.task.output_names {
            check_name_count("output", names, n_outputs)?;
        }
        if let Some(classes) = &self.task.classes {
            check_name_count("class", classes, n_outputs.max(2))?;
        }
        Ok(())
    }
}

impl Ensemble {
    /// The same trees, which are shared and not copied, with other names or labels.
    pub fn with_schema(&self, schema: Schema) -> Result<Self, ModelError> {
        let members = self.members();
        let builder = EnsembleBuilder { schema, ..EnsembleBuilder::without_trees(members) };
        let changed = builder.finish(members.0.trees.clone(), members.0.forest.clone())?;
        Ok(Self(Arc::new(EnsembleData {
            schema: changed.0.schema.clone(),
            columns: changed.0.columns.clone(),
            members: self.0.members.as_ref().map(|_| changed),
            ..EnsembleData::clone(&self.0)
        })))
    }

    /// Each tree as a model of its own. Their raw predictions and the offsets add up to this model's.
    pub fn each_tree(&self) -> impl Iterator<Item = Self> {
        self.trees().iter().map(|tree| {
            let task = if self.has_members() { Task::default() } else { self.task().clone() };
            let part = self.with_trees(vec![tree.clone()], vec![0.0; self.n_outputs()], task);
            Self(Arc::new(EnsembleData { members: None, ..part }))
        })
    }
}

/// `used` says of each feature and combination that has a column whether that is categorical.
fn columns(schema: &Schema, used: &BTreeMap<usize, bool>) -> Arc<[Column]> {
    let numbers: Vec<usize> = used.keys().copied().collect();
    let mut hashes: BTreeMap<Input, Arc<[u32]>> = BTreeMap::new();
    let mut resolve = |&part: &Part| {
        let own = hashes.entry(part.input).or_insert_with(|| {
            match &schema.feature(part.input.0).categories {
                Some(Categories::Hashes { hashes, .. }) => hashes[..].into(),
                _ => Arc::default(),
            }
        });
        ColumnPart::new(part, numbers.partition_point(|&it| it < part.input.0), own.clone())
    };
    let column = |(&feature, &categorical): (&usize, &bool)| {
        let column = Column::new(schema, Input(feature), categorical);
        let Some(number) = feature.checked_sub(schema.width.least()) else { return column };
        let Combination { parts, keys } = &schema.combinations[number];
        column.combined(Combiner::new(parts.iter().map(&mut resolve).collect(), keys))
    };
    used.iter().map(column).collect()
}

pub(super) fn raw_bound(trees: &[Tree], offsets: &[f64]) -> f64 {
    let largest = |values: &[f64]| values.iter().fold(0.0, |most, x| x.abs().max(most));
    largest(offsets) + trees.iter().map(|tree| largest(&tree.leaf_values)).sum::<f64>()
}

fn check_name_count(
    what: &'static str,
    names: &[String],
    expected: usize,
) -> Result<(), ModelError> {
    match names.len() {
        found if found == expected => Ok(()),
        found => Err(ModelError::NameCount { what, expected, found }),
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
