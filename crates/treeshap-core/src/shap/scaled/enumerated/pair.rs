//! The leaves that a row and a reference can reach together.

use crate::Ensemble;
use crate::engine::{References, Tile};

/// A node, and what a coalition must be like to get there. Bit `i` is [`Pair::players`]`[i]`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reach {
    pub node: u32,
    pub tree: u32,
    /// The players that must be in the coalition, to take the row's side of a split.
    pub known: u32,
    /// Those that must be outside it, to take the reference's.
    pub unknown: u32,
}

#[derive(Debug, Default)]
pub(super) struct Pair {
    /// The players on which some split tells the two apart. No other can have any value.
    pub players: Vec<usize>,
    pub leaves: Vec<Reach>,
    /// What they add to: the model's offsets, moved by the row's own.
    pub offsets: Vec<f64>,
    pending: Vec<Reach>,
}

impl Pair {
    /// Walks every tree with one lane of `rows` and its reference. `players` has each column's.
    pub fn gather(
        &mut self,
        model: &Ensemble,
        players: &[usize],
        rows: Tile<'_>,
        references: References<'_>,
        lane: usize,
    ) {
        let forest = model.forest();
        self.players.clear();
        self.leaves.clear();
        // A player gets its bit when it first matters.
        let mut bits = [0_u32; super::MAX_ENUMERATED];
        for (tree, &root) in (0..).zip(&forest.roots) {
            let mut reach = Reach { node: root, tree, known: 0, unknown: 0 };
            loop {
                let node = &forest.nodes[reach.node as usize];
                if node.is_leaf() {
                    self.leaves.push(reach);
                    let Some(next) = self.pending.pop() else { break };
                    reach = next;
                    continue;
                }
                let column = node.column();
                let ours = node.child(forest.goes_right(node, rows.values[column].0[lane]));
                let theirs = node.child(forest.goes_right(node, references.value(lane, column)));
                let bit = &mut bits[players[column]];
                reach.node = if reach.unknown & *bit == 0 { ours } else { theirs };
                if ours == theirs || (reach.known | reach.unknown) & *bit != 0 {
                    continue;
                }
                if *bit == 0 {
                    *bit = 1 << self.players.len();
                    self.players.push(players[column]);
                }
                self.pending.push(Reach { node: theirs, unknown: reach.unknown | *bit, ..reach });
                reach.known |= *bit;
            }
        }
    }
}
