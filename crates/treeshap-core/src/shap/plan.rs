//! A tree compiled for the SHAP kernels: its splits alone, each knowing how the same player was
//! last tested above it.
//!
//! Edge 0 leads into the root, and fork `f` has the edges `2f + 1` (left) and `2f + 2` (right).
//! A depth-first walk needs only the edges beside its current path, and numbers those the same way
//! by depth instead of by fork: they are its *slots*.
//!
//! ```text
//!                    | 0                      fork  player  position  edge  earlier  slots below
//!                fork 0: a                     0      a        0       0     ROOT       1, 2
//!            1 /           \ 2                 1      b        1       1     ROOT       3, 4
//!       fork 1: b         fork 2: a            2      a        0       2      2         3, 4
//!       3 /   \ 4         5 /   \ 6
//! ```

use std::ops::RangeInclusive;

use crate::engine::{FlatNode, Forest};
use crate::{Node, Tree};

/// The edge or slot into the root, where no test has been failed yet.
pub(super) const ROOT: usize = 0;

/// The number of a leaf that [`TreePlan::with_paths`] has put in place of others.
pub(super) const NO_LEAF: u32 = u32::MAX;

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
    /// The slot of `edge`.
    pub slot: u16,
    /// The slot of `earlier`.
    pub earlier_slot: u16,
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
    /// For each leaf, the distinct players on its path, or 0 if it is left out.
    pub leaf_players: Vec<u16>,
    /// The largest of those.
    pub most_players: usize,
}

/// What the path so far holds for one player.
#[derive(Debug, Clone, Copy)]
pub(super) struct Tested {
    edge: u32,
    slot: u16,
    position: u16,
    share: f64,
}

impl Tested {
    pub const NEVER: Self = Self { edge: ROOT as u32, slot: ROOT as u16, position: 0, share: 1.0 };
}

/// A fork on the current path.
struct OpenFork {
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
        let mut path: Vec<OpenFork> = Vec::new();
        // The tree's own order is depth-first, so each node is the next child of the open fork.
        for node in tree.nodes() {
            let mut flat = root;
            let mut edge = ROOT;
            let mut slot = ROOT as u16;
            let mut n_players = 0;
            if let Some(open) = path.last() {
                edge = left_of(open.fork) + open.side;
                slot = (left_of(path.len() - 1) + open.side) as u16;
                n_players = open.n_players;
                let number = if let Node::Leaf(leaf) = node { *leaf } else { forks.len() };
                let parent = &mut forks[open.fork];
                parent.children[open.side] = number as u32;
                flat = parent.split.child(open.side == 1);
                let share = parent.prior * open.shares[open.side];
                tested[parent.player as usize] =
                    Tested { edge: edge as u32, slot, position: parent.position, share };
            }
            let Node::Split(split) = node else {
                leaf_players.push(n_players);
                while let Some(done) = path.pop_if(|open| open.side == 1) {
                    tested[forks[done.fork].player as usize] = done.before;
                }
                if let Some(open) = path.last_mut() {
                    open.side = 1;
                }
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
                slot,
                earlier_slot: before.slot,
                depth: path.len() as u16,
                position: if is_new { n_players } else { before.position },
            });
            path.push(OpenFork {
                fork: forks.len() - 1,
                before,
                shares,
                n_players: n_players + u16::from(is_new),
                side: 0,
            });
        }
        let most_players = leaf_players.iter().copied().max().unwrap_or(0).into();
        let value = |fork: &Fork, side: u32, output: usize| {
            if fork.split.has_leaf(side) {
                tree.leaf(fork.children[side as usize] as usize)[output]
            } else {
                0.0
            }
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

    /// The mean of the leaves under the covers' shares, for the tree's `output`th output. The tree
    /// has a split.
    pub fn mean(&self, output: usize) -> f64 {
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
        means[0]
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

    /// The tree with only the leaves whose paths have these numbers of players. A leaf of zero,
    /// [`NO_LEAF`], stands for each subtree that has none.
    pub fn with_paths(&self, n_players: RangeInclusive<usize>) -> Self {
        let keep = |&count: &u16| if n_players.contains(&count.into()) { count } else { 0 };
        let leaf_players: Vec<u16> = self.leaf_players.iter().map(keep).collect();
        let mut kept_sides = vec![[false; 2]; self.forks.len()];
        for (at, fork) in self.forks.iter().enumerate().rev() {
            kept_sides[at] = [0, 1].map(|side| {
                let child = fork.children[side as usize] as usize;
                if fork.split.has_leaf(side) {
                    leaf_players.get(child).is_some_and(|&count| count > 0)
                } else {
                    kept_sides[child] != [false; 2]
                }
            });
        }
        let kept: Vec<usize> =
            (0..self.forks.len()).filter(|&at| kept_sides[at] != [false; 2]).collect();
        let mut numbers = vec![0; self.forks.len()];
        for (number, &at) in (0..).zip(&kept) {
            numbers[at] = number;
        }
        let renumber = |edge: u32| match edge.checked_sub(1) {
            Some(edge) => 2 * numbers[edge as usize / 2] + 1 + edge % 2,
            None => ROOT as u32,
        };
        let mut forks = Vec::with_capacity(kept.len());
        for &at in &kept {
            let mut fork = self.forks[at];
            fork.edge = renumber(fork.edge);
            fork.earlier = renumber(fork.earlier);
            for (side, child) in (0..).zip(&mut fork.children) {
                if !kept_sides[at][side as usize] {
                    fork.split = fork.split.with_leaf(side);
                    *child = NO_LEAF;
                } else if !fork.split.has_leaf(side) {
                    *child = numbers[*child as usize];
                }
            }
            forks.push(fork);
        }
        let mut leaves = Vec::with_capacity(self.leaves.len() / self.forks.len() * kept.len());
        for of_output in self.leaves.chunks(self.forks.len()) {
            for &at in &kept {
                let value =
                    |side: usize| if kept_sides[at][side] { of_output[at][side] } else { 0.0 };
                leaves.push([value(0), value(1)]);
            }
        }
        let most_players = leaf_players.iter().copied().max().unwrap_or(0).into();
        Self { forks, leaves, leaf_players, most_players }
    }
}

/// The children's shares of their own total, which unlike the parent's cover is free of rounding.
/// Two children without cover share equally.
fn shares(covers: [f64; 2]) -> [f64; 2] {
    let [left, right] =
        if (covers[0] + covers[1]).is_finite() { covers } else { covers.map(|cover| cover / 2.0) };
    if left + right == 0.0 { [0.5; 2] } else { [left / (left + right), right / (left + right)] }
}
