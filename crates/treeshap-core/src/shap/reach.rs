//! The leaves that a row and a reference can reach together.

use std::ops::Range;

use crate::engine::{FlatNode, Forest, References, Tile};
use crate::{ColumnPart, Combiner, Ensemble};

/// The most players on which a row and a reference may differ.
pub(super) const MOST_PLAYERS: usize = u32::BITS as usize;

/// A node, and what a coalition must be like to get there. Bit `i` is [`JointLeaves::players`]`[i]`.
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
pub(super) struct JointLeaves {
    /// The players on which some split tells the two apart. No other can have any value.
    pub players: Vec<usize>,
    pub leaves: Vec<Reach>,
    /// What they add to: the model's offsets, moved by the row's own.
    pub offsets: Vec<f64>,
    /// Each player's bit, which it gets when it first matters.
    bits: Vec<u32>,
    pending: Vec<Reach>,
}

/// One lane of some rows, and its reference.
#[derive(Clone, Copy)]
pub(super) struct RowAndReference<'a> {
    pub rows: Tile<'a>,
    pub references: References<'a>,
    pub lane: usize,
}

impl RowAndReference<'_> {
    /// The row's value and the reference's.
    #[inline(always)]
    fn of(&self, column: usize) -> [f64; 2] {
        [self.rows.values[column].0[self.lane], self.references.value(self.lane, column)]
    }
}

impl JointLeaves {
    /// Walks some trees. `players` has each column's player, which is less than `players.len()`.
    pub fn gather(
        &mut self,
        model: &Ensemble,
        trees: Range<usize>,
        players: &[usize],
        both: RowAndReference<'_>,
    ) {
        let forest = model.forest();
        self.bits.resize(players.len(), 0);
        self.players.drain(..).for_each(|player| self.bits[player] = 0);
        self.leaves.clear();
        for tree in trees {
            let mut reach =
                Reach { node: forest.roots[tree], tree: tree as u32, known: 0, unknown: 0 };
            loop {
                let node = &forest.nodes[reach.node as usize];
                if node.is_leaf() {
                    self.leaves.push(reach);
                    let Some(next) = self.pending.pop() else { break };
                    reach = next;
                    continue;
                }
                let combiner =
                    if node.tests_set() { model.columns()[node.column()].combiner() } else { None };
                match combiner {
                    Some(combiner) => {
                        self.combine(forest, node, combiner, players, both, &mut reach)
                    }
                    None => self.split(forest, node, players[node.column()], both, &mut reach),
                }
            }
        }
    }

    #[inline(always)]
    fn split(
        &mut self,
        forest: &Forest,
        node: &FlatNode,
        player: usize,
        both: RowAndReference<'_>,
        reach: &mut Reach,
    ) {
        let [ours, theirs] =
            both.of(node.column()).map(|it| node.child(forest.goes_right(node, it)));
        let bit = self.bits[player];
        reach.node = if reach.unknown & bit == 0 { ours } else { theirs };
        if ours != theirs && (reach.known | reach.unknown) & bit == 0 {
            self.part(player, theirs, reach);
        }
    }

    /// Parts the coalitions by each player of a combination that is still open, and then follows the
    /// mixed row.
    fn combine(
        &mut self,
        forest: &Forest,
        node: &FlatNode,
        combiner: &Combiner,
        players: &[usize],
        both: RowAndReference<'_>,
        reach: &mut Reach,
    ) {
        for part in combiner.parts() {
            let [ours, theirs] = both.of(part.column);
            let is_open = (reach.known | reach.unknown) & self.bits[players[part.column]] == 0;
            if is_open && part.tells_apart(ours, theirs) {
                self.part(players[part.column], reach.node, reach);
            }
        }
        let is_unknown = |part: &ColumnPart| reach.unknown & self.bits[players[part.column]] != 0;
        let code = combiner.code(|part| both.of(part.column)[usize::from(is_unknown(part))]);
        reach.node = node.child(forest.goes_right(node, code));
    }

    /// Goes on with the coalitions that know `player`. The others go on later, from `theirs`.
    #[inline(always)]
    fn part(&mut self, player: usize, theirs: u32, reach: &mut Reach) {
        if self.bits[player] == 0 {
            self.bits[player] = 1 << self.players.len();
            self.players.push(player);
        }
        let bit = self.bits[player];
        self.pending.push(Reach { node: theirs, unknown: reach.unknown | bit, ..*reach });
        reach.known |= bit;
    }
}
