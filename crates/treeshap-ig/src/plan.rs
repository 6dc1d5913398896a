//! What every walk needs to know of the model.

use std::sync::{Arc, OnceLock};

use treeshap_core::engine::{FlatNode, Forest, with_intervals_unfolded};
use treeshap_core::{Column, Ensemble, Error, Result, Tree};

use crate::categories::SmallSets;
use crate::slits::Slits;

/// A feature's *slot* is its position among the distinct features from the root down. Along one
/// path it names the feature in a few bits, however wide the model is.
pub(crate) const N_SLOTS: usize = 32;
/// Features this far down a path share one slot.
pub(crate) const LAST_SLOT: usize = 29;
/// A node's *mark* is a byte with these flags above its slot.
pub(crate) const MISSING_GOES_RIGHT: u8 = 64;
pub(crate) const ALWAYS_SWITCHES: u8 = 128;
/// The work list keeps a column in 24 bits.
const MOST_COLUMNS: usize = 1 << 24;

pub(crate) struct IgPlan {
    pub model: Ensemble,
    /// The parent of each node of the forest; a root is its own.
    pub parents: Vec<u32>,
    /// For each column, whether it switches whatever its values are.
    pub switching: Vec<bool>,
    pub has_switching: bool,
    pub sets: SmallSets,
    /// For each tree, whether it tests intervals or combinations, which only the general walk can.
    pub is_hard: Vec<bool>,
    /// A quicker plan, for the paths that end in none of some slits.
    pub without_slits: Option<WithoutSlits>,
    marks: OnceLock<Vec<u8>>,
}

/// The plan of a model whose slits have been closed, and those slits.
pub(crate) struct WithoutSlits {
    pub slits: Slits,
    pub plan: Arc<IgPlan>,
}

impl IgPlan {
    /// With as few intervals left to cross as can be.
    pub fn new(model: &Ensemble, declared: &[usize]) -> Result<Self> {
        let unfolded =
            |model: &Ensemble| Self::as_written(&with_intervals_unfolded(model), declared);
        let mut plan = unfolded(model)?;
        if let Some((closed, slits)) = Slits::close(model) {
            plan.without_slits = Some(WithoutSlits { slits, plan: Arc::new(unfolded(&closed)?) });
        }
        Ok(plan)
    }

    /// With the model's intervals as they are.
    pub fn as_written(model: &Ensemble, declared: &[usize]) -> Result<Self> {
        let n_features = model.n_features();
        for &feature in declared {
            if feature >= n_features && !model.schema().width.admits(feature.saturating_add(1)) {
                return Err(Error::NoSuchFeature { feature, n_features });
            }
        }
        if model.columns().len() > MOST_COLUMNS {
            return Err(Error::Unsupported(format!(
                "the model splits on {} features, and TreeIG takes at most {MOST_COLUMNS}",
                model.columns().len()
            )));
        }
        let forest = Forest::of(model);
        let switches =
            |column: &Column| column.is_categorical() || declared.contains(&column.input().0);
        let switching: Vec<bool> = model.columns().iter().map(switches).collect();
        let mut parents: Vec<u32> = (0..forest.nodes.len() as u32).collect();
        for (parent, node) in (0..).zip(&forest.nodes) {
            if !node.is_leaf() {
                parents[node.left as usize..][..2].fill(parent);
            }
        }
        let is_hard = |tree: &Tree| {
            tree.has_intervals() || tree.splits().any(|split| model.combiner_of(split).is_some())
        };
        Ok(Self {
            is_hard: model.trees().iter().map(is_hard).collect(),
            model: model.clone(),
            parents,
            has_switching: switching.contains(&true),
            switching,
            sets: SmallSets::new(forest),
            without_slits: None,
            marks: OnceLock::new(),
        })
    }

    /// The mark of each node. Only paths that meet a switch need them.
    pub fn marks(&self) -> &[u8] {
        self.marks.get_or_init(|| self.find_marks())
    }

    fn find_marks(&self) -> Vec<u8> {
        let forest = self.forest();
        let mut marks = vec![0; forest.nodes.len()];
        // A column holds its latest slot only while `in_slot` agrees, so nothing need be undone.
        let mut latest_slot = vec![0; self.switching.len()];
        let mut in_slot = [0; N_SLOTS];
        // A split, and how many slots are taken above it.
        let depth = self.model.trees().iter().map(Tree::depth).max().unwrap_or(0);
        let mut pending = vec![(0, 0); depth + 2];
        for &root in &forest.roots {
            pending[0] = (root, 0);
            let mut n_pending = usize::from(!forest.nodes[root as usize].is_leaf());
            while n_pending > 0 {
                n_pending -= 1;
                let (at, n_taken) = pending[n_pending];
                let node = &forest.nodes[at as usize];
                let column = node.column();
                let latest = latest_slot[column];
                let is_repeat = (latest < n_taken) & (in_slot[latest] == column);
                let slot = if is_repeat { latest } else { n_taken };
                latest_slot[column] = slot;
                in_slot[slot] = column;
                marks[at as usize] = slot as u8
                    | (u8::from(!node.sends_missing_left()) * MISSING_GOES_RIGHT)
                    | (u8::from(self.switching[column]) * ALWAYS_SWITCHES);
                let n_taken = n_taken.max(slot + 1).min(LAST_SLOT);
                for side in [1, 0] {
                    pending[n_pending] = (node.left + side, n_taken);
                    n_pending += usize::from(!node.has_leaf(side));
                }
            }
        }
        marks
    }

    #[inline(always)]
    pub fn forest(&self) -> &Forest {
        Forest::of(&self.model)
    }

    #[inline(always)]
    pub fn node(&self, node: u32) -> &FlatNode {
        &self.forest().nodes[node as usize]
    }

    /// Whether a column goes straight between two ends, and does not switch.
    #[inline(always)]
    pub fn moves(&self, column: usize, [from, to]: [f64; 2]) -> bool {
        !self.switching[column] && from.is_finite() && to.is_finite()
    }

    /// The tree that a node belongs to.
    #[inline(always)]
    pub fn tree_of(&self, node: u32) -> usize {
        self.forest().roots.partition_point(|&root| root <= node) - 1
    }
}
