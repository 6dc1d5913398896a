//! Models that are made from a finished one.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{EnsembleBuilder, TreeBuilder};
use crate::model::EnsembleData;
use crate::{Column, Ensemble, ModelError, Node, Outputs, Schema, Split, Task};

impl EnsembleBuilder {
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
