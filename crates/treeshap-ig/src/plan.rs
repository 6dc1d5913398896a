//! What every walk needs to know of the model, and of one path.

use treeshap_core::engine::{FlatNode, Forest, References, Tile};
use treeshap_core::{Column, Ensemble, Error, Result};

pub(crate) struct Plan {
    pub model: Ensemble,
    /// The parent of each node of the forest; a root is its own.
    pub parents: Vec<u32>,
    /// For each column, whether it switches whatever its values are.
    pub switching: Vec<bool>,
    /// Whether the user named any of those.
    pub has_declared: bool,
}

impl Plan {
    pub fn new(model: &Ensemble, declared: &[usize]) -> Result<Self> {
        let (width, n_features) = (model.schema().width, model.n_features());
        if let Some(&feature) =
            declared.iter().find(|&&f| f >= n_features && !width.admits(f.saturating_add(1)))
        {
            return Err(Error::NoSuchFeature { feature, n_features });
        }
        let nodes = &Forest::of(model).nodes;
        let mut parents: Vec<u32> = (0..nodes.len() as u32).collect();
        for (parent, node) in (0..).zip(nodes).filter(|(_, node)| !node.is_leaf()) {
            parents[node.left as usize..][..2].fill(parent);
        }
        let switches =
            |column: &Column| column.is_categorical() || declared.contains(&column.input().0);
        Ok(Self {
            model: model.clone(),
            parents,
            has_declared: !declared.is_empty(),
            switching: model.columns().iter().map(switches).collect(),
        })
    }

    #[inline(always)]
    pub fn forest(&self) -> &Forest {
        Forest::of(&self.model)
    }

    #[inline(always)]
    pub fn node(&self, node: u32) -> &FlatNode {
        &self.forest().nodes[node as usize]
    }
}

/// The paths from a tile's baselines to its rows.
#[derive(Clone, Copy)]
pub(crate) struct Paths<'a> {
    pub rows: Tile<'a>,
    pub baselines: References<'a>,
}

impl Paths<'_> {
    /// Where one path starts and ends in one column.
    #[inline(always)]
    pub fn ends(&self, lane: usize, column: usize) -> [f64; 2] {
        [self.baselines.value(lane, column), self.rows.values[column].0[lane % 64]]
    }
}

/// A subtree that a fast walk left to the general one, because a path meets a switch or a hard tie at
/// its root. Leaves contribute independently, so the fast walk simply counts those below as zero.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Deferred {
    pub node: u32,
    pub lane: u32,
}
