//! A tree compiled for the SHAP kernels: its splits alone, each knowing how the same player was
//! last tested above it.
//!
//! A walk keeps what it knows about each edge of the current path in a numbered *slot*. Slot 0 is
//! the edge into the root, and a split at depth `d` owns slots `2d + 1` (left) and `2d + 2` (right).

use crate::engine::{FlatNode, Forest};
use crate::{Node, Tree};

/// The slot of the edge into the root, where no test has been failed yet.
pub(super) const ROOT_SLOT: usize = 0;

/// The slot of a split's left edge; the right edge's is the next.
#[inline(always)]
pub(super) fn left_slot(depth: usize) -> usize {
    2 * depth + 1
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Child {
    /// The number for [`Tree::leaf`].
    Leaf(u32),
    /// A fork over two leaves.
    Twig(u32),
    /// Any other fork.
    Fork(u32),
}

/// A split.
#[derive(Debug, Clone)]
pub(super) struct Fork {
    pub split: FlatNode,
    pub player: u32,
    /// The slot of the nearest edge above that tests the same player, or [`ROOT_SLOT`].
    pub earlier: u32,
    pub children: [Child; 2],
    /// The left child's share of the cover.
    pub share: f64,
    /// The product of the shares on the edges above that test the same player.
    pub prior: f64,
}

#[derive(Debug, Clone)]
pub(super) struct TreePlan {
    /// In depth-first order, left before right. Empty if the tree is one leaf.
    pub forks: Vec<Fork>,
    /// For each leaf, the distinct players on its path.
    pub leaf_players: Vec<u16>,
    /// The largest of those.
    pub most_players: usize,
}

/// What the path so far holds for one player.
#[derive(Debug, Clone, Copy)]
pub(super) struct Tested {
    slot: usize,
    share: f64,
}

impl Tested {
    pub const NEVER: Self = Self { slot: ROOT_SLOT, share: 1.0 };
}

enum Step {
    /// Visits a node, after noting the edge into it as its parent's player's latest.
    Enter {
        node: usize,
        flat: u32,
        depth: usize,
        n_players: usize,
        edge: Option<(usize, Tested)>,
    },
    Restore(usize, Tested),
}

impl TreePlan {
    /// `tested` has [`Tested::NEVER`] for each player, and is left that way.
    pub fn new(forest: &Forest, root: u32, tree: &Tree, tested: &mut [Tested]) -> Self {
        let children = number_children(tree);
        let mut forks = Vec::with_capacity(tree.n_leaves() - 1);
        let mut leaf_players = Vec::with_capacity(tree.n_leaves());
        let mut steps =
            vec![Step::Enter { node: 0, flat: root, depth: 0, n_players: 0, edge: None }];
        while let Some(step) = steps.pop() {
            let (node, flat, depth, n_players) = match step {
                Step::Restore(player, before) => {
                    tested[player] = before;
                    continue;
                }
                Step::Enter { node, flat, depth, n_players, edge } => {
                    edge.into_iter().for_each(|(player, edge)| tested[player] = edge);
                    (node, flat, depth, n_players)
                }
            };
            let Node::Split(split) = &tree.nodes()[node] else {
                leaf_players.push(n_players as u16);
                continue;
            };
            let flat = forest.nodes[flat as usize];
            let player = flat.column();
            let before = tested[player];
            let shares =
                tree.covers().map_or([0.5; 2], |covers| shares(split.children.map(|c| covers[c])));
            let n_players = n_players + usize::from(before.slot == ROOT_SLOT);
            steps.push(Step::Restore(player, before));
            for side in [1, 0] {
                let edge =
                    Tested { slot: left_slot(depth) + side, share: before.share * shares[side] };
                let (node, edge) = (split.children[side], Some((player, edge)));
                steps.push(Step::Enter {
                    node,
                    flat: flat.child(side == 1),
                    depth: depth + 1,
                    n_players,
                    edge,
                });
            }
            forks.push(Fork {
                split: flat,
                player: player as u32,
                earlier: before.slot as u32,
                children: split.children.map(|child| children[child]),
                share: shares[0],
                prior: before.share,
            });
        }
        let most_players = leaf_players.iter().copied().max().unwrap_or(0).into();
        Self { forks, leaf_players, most_players }
    }

    /// The mean of the leaves under the covers' shares, for the tree's `output`th output.
    pub fn mean(&self, tree: &Tree, output: usize) -> f64 {
        let mut means = vec![0.0; self.forks.len()];
        for (at, fork) in self.forks.iter().enumerate().rev() {
            let [left, right] = fork.children.map(|child| match child {
                Child::Leaf(leaf) => tree.leaf(leaf as usize)[output],
                Child::Twig(fork) | Child::Fork(fork) => means[fork as usize],
            });
            means[at] = right + fork.share * (left - right);
        }
        means.first().copied().unwrap_or(tree.leaf(0)[output])
    }
}

/// The children's shares of their own total, which unlike the parent's cover is free of rounding.
/// Two children without cover share equally.
fn shares(covers: [f64; 2]) -> [f64; 2] {
    let largest = covers[0].max(covers[1]);
    if largest == 0.0 {
        return [0.5; 2];
    }
    let [left, right] = covers.map(|cover| cover / largest);
    [left / (left + right), right / (left + right)]
}

/// How its parent refers to each node.
fn number_children(tree: &Tree) -> Vec<Child> {
    let is_leaf = |node: usize| matches!(tree.nodes()[node], Node::Leaf(_));
    let mut n_forks = 0;
    let number = |node: &Node| match node {
        &Node::Leaf(leaf) => Child::Leaf(leaf as u32),
        Node::Split(split) => {
            n_forks += 1;
            let kind =
                if split.children.into_iter().all(is_leaf) { Child::Twig } else { Child::Fork };
            kind(n_forks - 1)
        }
    };
    tree.nodes().iter().map(number).collect()
}
