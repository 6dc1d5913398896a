//! A tree compiled for the SHAP kernels: its splits alone, each knowing how the same player was
//! last tested above it.
//!
//! Edge 0 leads into the root, and fork `f` has the edges `2f + 1` (left) and `2f + 2` (right).
//! A depth-first walk needs only the edges beside its current path, and numbers those the same way
//! by depth instead of by fork: they are its *slots*.

use crate::engine::{FlatNode, Forest};
use crate::{Node, Tree};

/// The edge or slot into the root, where no test has been failed yet.
pub(super) const ROOT: usize = 0;

/// The left edge of a fork, or the left slot of a depth; the right one is the next.
#[inline(always)]
pub(super) fn left_of(fork_or_depth: usize) -> usize {
    2 * fork_or_depth + 1
}

/// A split.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fork {
    pub split: FlatNode,
    /// The left child's share of the cover.
    pub share: f64,
    /// The product of the shares on the edges above that test the same player.
    pub prior: f64,
    /// Each is a fork, or a number for [`Tree::leaf`] where [`FlatNode::has_leaf`] says so.
    pub children: [u32; 2],
    pub player: u32,
    /// The edge into this fork.
    pub edge: u32,
    /// The nearest edge above that tests the same player, or [`ROOT`].
    pub earlier: u32,
    pub depth: u16,
    /// How many distinct players the path had met before it first met this one.
    pub position: u16,
}

impl Fork {
    /// Whether both children are leaves.
    #[inline(always)]
    pub fn is_twig(&self) -> bool {
        self.split.has_leaf(0) & self.split.has_leaf(1)
    }
}

#[derive(Debug, Clone)]
pub(super) struct TreePlan {
    /// In depth-first order, left before right. Empty if the tree is one leaf.
    pub forks: Vec<Fork>,
    /// For each output and fork, the values of the children that are leaves.
    leaves: Vec<[f64; 2]>,
    /// For each leaf, the distinct players on its path.
    pub leaf_players: Vec<u16>,
    /// The largest of those.
    pub most_players: usize,
}

/// What the path so far holds for one player.
#[derive(Debug, Clone, Copy)]
pub(super) struct Tested {
    edge: u32,
    position: u16,
    share: f64,
}

impl Tested {
    pub const NEVER: Self = Self { edge: ROOT as u32, position: 0, share: 1.0 };
}

/// A fork on the current path.
struct Open {
    fork: usize,
    before: Tested,
    shares: [f64; 2],
    n_players: u16,
    side: usize,
}

impl TreePlan {
    /// `players` gives each column's player. `tested` has [`Tested::NEVER`] for each player, and is
    /// left that way.
    pub fn new(
        forest: &Forest,
        root: u32,
        tree: &Tree,
        players: &[u32],
        tested: &mut [Tested],
    ) -> Self {
        let mut forks: Vec<Fork> = Vec::with_capacity(tree.n_leaves() - 1);
        let mut leaf_players = Vec::with_capacity(tree.n_leaves());
        let mut path: Vec<Open> = Vec::new();
        // The tree's own order is depth-first, so each node is the next child of the open fork.
        for node in tree.nodes() {
            let (mut flat, mut edge, mut n_players) = (root, ROOT, 0);
            if let Some(open) = path.last() {
                (edge, n_players) = (left_of(open.fork) + open.side, open.n_players);
                let number = if let Node::Leaf(leaf) = node { *leaf } else { forks.len() };
                let parent = &mut forks[open.fork];
                parent.children[open.side] = number as u32;
                flat = parent.split.child(open.side == 1);
                let share = parent.prior * open.shares[open.side];
                tested[parent.player as usize] =
                    Tested { edge: edge as u32, position: parent.position, share };
            }
            let Node::Split(split) = node else {
                leaf_players.push(n_players);
                while let Some(done) = path.pop_if(|open| open.side == 1) {
                    tested[forks[done.fork].player as usize] = done.before;
                }
                path.last_mut().into_iter().for_each(|open| open.side = 1);
                continue;
            };
            let flat = forest.nodes[flat as usize];
            let player = players[flat.column()];
            let before = tested[player as usize];
            let is_new = before.edge == ROOT as u32;
            let shares = tree
                .covers()
                .map_or([0.5; 2], |covers| shares(split.children.map(|child| covers[child])));
            forks.push(Fork {
                split: flat,
                share: shares[0],
                prior: before.share,
                children: [0; 2],
                player,
                edge: edge as u32,
                earlier: before.edge,
                depth: path.len() as u16,
                position: if is_new { n_players } else { before.position },
            });
            path.push(Open {
                fork: forks.len() - 1,
                before,
                shares,
                n_players: n_players + u16::from(is_new),
                side: 0,
            });
        }
        let most_players = leaf_players.iter().copied().max().unwrap_or(0).into();
        let value = |fork: &Fork, side: u32, output: usize| match fork.split.has_leaf(side) {
            true => tree.leaf(fork.children[side as usize] as usize)[output],
            false => 0.0,
        };
        let mut leaves = Vec::with_capacity(forks.len() * tree.outputs().len());
        for output in 0..tree.outputs().len() {
            leaves
                .extend(forks.iter().map(|fork| [value(fork, 0, output), value(fork, 1, output)]));
        }
        Self { forks, leaves, leaf_players, most_players }
    }

    /// For each fork, the values of the children that are leaves, in the tree's `output`th output.
    #[inline(always)]
    pub fn leaves(&self, output: usize) -> &[[f64; 2]] {
        &self.leaves[output * self.forks.len()..][..self.forks.len()]
    }

    /// The fork that an edge other than [`ROOT`] leaves, and its side.
    #[inline(always)]
    pub fn source(&self, edge: u32) -> (&Fork, usize) {
        (&self.forks[(edge as usize - 1) / 2], (edge as usize - 1) % 2)
    }

    /// The slot of an edge.
    #[inline(always)]
    pub fn slot(&self, edge: u32) -> usize {
        if edge as usize == ROOT {
            return ROOT;
        }
        let (fork, side) = self.source(edge);
        left_of(fork.depth.into()) + side
    }

    /// The mean of the leaves under the covers' shares, for the tree's `output`th output.
    pub fn mean(&self, tree: &Tree, output: usize) -> f64 {
        let mut means = vec![0.0; self.forks.len()];
        for (at, (fork, leaves)) in self.forks.iter().zip(self.leaves(output)).enumerate().rev() {
            let [left, right] = [0, 1].map(|side| {
                if fork.split.has_leaf(side as u32) {
                    leaves[side]
                } else {
                    means[fork.children[side] as usize]
                }
            });
            means[at] = right + fork.share * (left - right);
        }
        means.first().copied().unwrap_or(tree.leaf(0)[output])
    }

    /// The forks that a row and a reference can be expected to reach. At least one of them takes an
    /// edge of share `s` with the chance `1 - (1 - s)^2`, and a little less if the tests are related.
    pub fn pair_visits(&self) -> f64 {
        let mut reach = vec![1.0; left_of(self.forks.len())];
        for (at, fork) in self.forks.iter().enumerate() {
            for (side, share) in [fork.share, 1.0 - fork.share].into_iter().enumerate() {
                reach[left_of(at) + side] =
                    reach[fork.edge as usize] * share * (1.0 + 0.75 * (1.0 - share));
            }
        }
        self.forks.iter().map(|fork| reach[fork.edge as usize]).sum()
    }

    /// The tree with only some forks and leaves; a leaf of zero stands for each of the others. It
    /// serves the quadrature alone, which never asks for a leaf by number.
    pub fn pruned(
        &self,
        keeps_fork: impl Fn(usize) -> bool,
        keeps_leaf: impl Fn(usize) -> bool,
        most_players: usize,
    ) -> Self {
        let kept: Vec<usize> = (0..self.forks.len()).filter(|&fork| keeps_fork(fork)).collect();
        let mut numbers = vec![0; self.forks.len()];
        (0..).zip(&kept).for_each(|(number, &fork)| numbers[fork] = number);
        let renumber = |edge: u32| {
            edge.checked_sub(1)
                .map_or(ROOT as u32, |edge| 2 * numbers[edge as usize / 2] + 1 + edge % 2)
        };
        let prune = |&at: &usize| {
            let mut fork = Fork {
                edge: renumber(self.forks[at].edge),
                earlier: renumber(self.forks[at].earlier),
                ..self.forks[at]
            };
            for (side, child) in (0..)
                .zip(&mut fork.children)
                .filter(|(side, _)| !self.forks[at].split.has_leaf(*side))
            {
                if keeps_fork(*child as usize) {
                    *child = numbers[*child as usize]
                } else {
                    fork.split = fork.split.with_leaf(side)
                }
            }
            fork
        };
        let values = |leaves: &[[f64; 2]], at: usize| {
            let is_kept = |side: usize| {
                self.forks[at].split.has_leaf(side as u32)
                    && keeps_leaf(self.forks[at].children[side] as usize)
            };
            [0, 1].map(|side| if is_kept(side) { leaves[at][side] } else { 0.0 })
        };
        let leaves = self
            .leaves
            .chunks(self.forks.len())
            .flat_map(|leaves| kept.iter().map(move |&at| values(leaves, at)));
        Self {
            forks: kept.iter().map(prune).collect(),
            leaves: leaves.collect(),
            leaf_players: Vec::new(),
            most_players,
        }
    }
}

/// The children's shares of their own total, which unlike the parent's cover is free of rounding.
/// Two children without cover share equally.
fn shares(covers: [f64; 2]) -> [f64; 2] {
    let [left, right] =
        if (covers[0] + covers[1]).is_finite() { covers } else { covers.map(|cover| cover / 2.0) };
    if left + right == 0.0 { [0.5; 2] } else { [left / (left + right), right / (left + right)] }
}
