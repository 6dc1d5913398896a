//! Covers that are counted from rows, in place of those from training.

use std::sync::Arc;

use super::{Ensemble, EnsembleData, Node, Tree};
use crate::engine::WeightedBlock;
use crate::{Background, Error, Monitor, Reference, Result};

impl Ensemble {
    /// The same model, with each node's cover the weight of the rows that reach it. Below a split
    /// that no row reaches, both sides count equally.
    pub fn with_covers_from(&self, rows: &Background, monitor: &Monitor) -> Result<Self> {
        let prepared = WeightedBlock::with_monitor(self, rows, monitor)?;
        let prepared = prepared.ok_or(Error::EmptyBackground)?;
        let column_of = self.column_finder();
        let recount = |tree: &Tree| {
            monitor.check()?;
            let mut covers = vec![0.0; tree.nodes.len()];
            for (row, weight) in prepared.weights.iter().enumerate() {
                let mut node = 0;
                covers[node] += weight;
                while let Node::Split(split) = &tree.nodes[node] {
                    node = split.child(prepared.rows.value(row, column_of(split)));
                    covers[node] += weight;
                }
            }
            Ok(Tree { covers: Some(covers), ..tree.clone() })
        };
        let trees = self.trees().iter().map(recount).collect::<Result<_>>()?;
        Ok(Self(Arc::new(EnsembleData {
            trees: Arc::new(trees),
            counted_rows: Some(prepared.weights.len()),
            ..EnsembleData::clone(&self.0)
        })))
    }

    /// What path-dependent values compare a row with.
    pub fn cover_reference(&self) -> Reference {
        let counted_rows = self.0.counted_rows;
        let divides_combinations = self.has_combinations();
        if counted_rows.is_none() && !divides_combinations {
            return Reference::Covers;
        }
        Reference::OtherCovers { counted_rows, divides_combinations }
    }
}
