//! Cuts a tree into the largest pieces whose keys fit.

use std::ops::Range;

use super::keys::{DISCARDED, N_SLOTS, NOTHING_FAILED};
use super::{KEY_BITS, KeyStep, Piece, PieceLeaf, Sheet};
use crate::engine::FlatNode;
use crate::shap::pair_numbers::PairNumbers;
use crate::shap::plan::{ROOT, TreePlan, left_of};
use crate::shap::planes::Plane;

/// The deepest tree whose paths fit in a sheet's slots.
pub(in crate::shap) const MOST_DEPTH: usize = N_SLOTS / 2 - 2;
/// A sheet with this many entries takes no more pieces: a quarter of a second-level cache.
const SHEET_ENTRIES: usize = 4096;

/// The sheets of a tree that has a split and is at most [`MOST_DEPTH`] deep. With `pairs`, their
/// tables also hold interactions.
pub(in crate::shap) fn cut(
    plan: &TreePlan,
    outputs: Range<usize>,
    pairs: Option<&PairNumbers>,
) -> Vec<Sheet> {
    let mut cutter = Cutter {
        plan,
        outputs,
        pairs,
        sheets: Vec::new(),
        slots: vec![None; left_of(plan.forks.len())],
    };
    cutter.visit(ROOT, Subtree::Fork(0), PathAbove::default());
    cutter.sheets
}

#[derive(Clone, Copy)]
enum Subtree {
    Fork(usize),
    Leaf(u32),
}

/// The players above some edge, by position, and their shares of the cover.
#[derive(Clone, Copy, Default)]
struct PathAbove {
    n_players: usize,
    players: [u32; KEY_BITS],
    shares: [f64; KEY_BITS],
}

/// The distinct splits in a piece, and the distinct players in and above it.
#[derive(Default)]
struct PieceContents {
    n_above: usize,
    splits: [Option<FlatNode>; KEY_BITS],
    n_bits: usize,
    players: [u32; KEY_BITS],
    n_players: usize,
}

impl PieceContents {
    fn bit_of(&self, split: &FlatNode) -> Option<usize> {
        self.splits.iter().position(|other| other.is_some_and(|other| other.tests_like(split)))
    }

    fn players(&self) -> &[u32] {
        &self.players[..self.n_players]
    }
}

struct Cutter<'a> {
    plan: &'a TreePlan,
    outputs: Range<usize>,
    pairs: Option<&'a PairNumbers>,
    sheets: Vec<Sheet>,
    /// For each edge, the latest sheet to give it a slot, and that slot.
    slots: Vec<Option<(u32, u8)>>,
}

impl Cutter<'_> {
    fn visit(&mut self, edge: usize, child: Subtree, path: PathAbove) {
        if let Some(contents) = self.contents(child, &path) {
            self.add_piece(edge, child, &path, &contents);
        } else if let Subtree::Fork(fork) = child {
            for side in 0..2 {
                if let Some((child, path)) = self.descend(fork, side, &path) {
                    self.visit(left_of(fork) + side, child, path);
                }
            }
        }
    }

    /// What is on one side of a fork and the path to it, unless that has too many players.
    fn descend(&self, fork: usize, side: usize, path: &PathAbove) -> Option<(Subtree, PathAbove)> {
        let fork = &self.plan.forks[fork];
        let position = usize::from(fork.position);
        let mut path = *path;
        *path.players.get_mut(position)? = fork.player;
        let share = if side == 0 { fork.share } else { 1.0 - fork.share };
        path.shares[position] = fork.prior * share;
        path.n_players = path.n_players.max(position + 1);
        let child = if fork.split.has_leaf(side as u32) {
            Subtree::Leaf(fork.children[side])
        } else {
            Subtree::Fork(fork.children[side] as usize)
        };
        Some((child, path))
    }

    /// What a piece that starts at `child` would hold, if its keys fit. Equal splits share a bit, so
    /// an oblivious tree is one piece.
    fn contents(&self, child: Subtree, path: &PathAbove) -> Option<PieceContents> {
        let mut contents = PieceContents {
            n_above: path.n_players,
            n_bits: path.n_players,
            players: path.players,
            n_players: path.n_players,
            ..PieceContents::default()
        };
        let Subtree::Fork(root) = child else { return Some(contents) };
        let forks = &self.plan.forks[root..];
        for (nth, fork) in forks.iter().enumerate() {
            if nth > 0 && fork.depth <= forks[0].depth {
                break;
            }
            if contents.bit_of(&fork.split).is_some() {
                continue;
            }
            *contents.splits.get_mut(contents.n_bits)? = Some(fork.split);
            contents.n_bits += 1;
            if !contents.players().contains(&fork.player) {
                contents.players[contents.n_players] = fork.player;
                contents.n_players += 1;
            }
        }
        Some(contents)
    }

    fn add_piece(
        &mut self,
        edge: usize,
        child: Subtree,
        path: &PathAbove,
        contents: &PieceContents,
    ) {
        let slot = self.make_room_for(edge);
        let first_leaf = self.sheet().leaves.len();
        let mut above = PieceLeaf {
            number: 0,
            first_share: 0,
            n_players: 0,
            positions: [0; KEY_BITS],
            failed: [[0; 2]; KEY_BITS],
        };
        for position in 0..contents.n_above {
            above.positions[position] = 1 << position;
            above.failed[position] = [0, 1 << position];
        }
        self.add_leaves(child, path, contents, above);

        let pairs = self.pairs;
        let sheet = self.sheet();
        for (bit, split) in contents.splits.iter().enumerate() {
            if let &Some(split) = split {
                sheet.steps.push(KeyStep {
                    split,
                    from: slot,
                    to: [slot, DISCARDED],
                    bit: 1 << bit,
                });
            }
        }
        let first_plane = sheet.planes.len();
        Plane::list_values(contents.players(), &mut sheet.planes);
        if let Some(pairs) = pairs {
            let leaves = &sheet.leaves[first_leaf..];
            let meets = |members| leaves.iter().any(|leaf| leaf.on_path(members).is_some());
            Plane::list_pairs(contents.players(), pairs, meets, &mut sheet.planes);
        }
        let piece = Piece {
            slot,
            n_keys: 1 << contents.n_bits,
            first_key: sheet.n_keys,
            first_entry: sheet.n_entries,
            planes: first_plane..sheet.planes.len(),
            leaves: first_leaf..sheet.leaves.len(),
        };
        sheet.n_keys += piece.n_keys;
        sheet.n_entries += piece.n_keys * piece.planes.len() * sheet.outputs.len();
        sheet.pieces.push(piece);
    }

    /// `so_far` describes the path down to `child`.
    fn add_leaves(
        &mut self,
        child: Subtree,
        path: &PathAbove,
        contents: &PieceContents,
        so_far: PieceLeaf,
    ) {
        let number = match child {
            Subtree::Fork(number) => number,
            Subtree::Leaf(number) => {
                let sheet = self.sheet();
                let first_share = sheet.shares.len() as u32;
                let n_players = path.n_players as u8;
                sheet.leaves.push(PieceLeaf { number, first_share, n_players, ..so_far });
                sheet.shares.extend(&path.shares[..path.n_players]);
                return;
            }
        };
        let fork = &self.plan.forks[number];
        let bit = contents.bit_of(&fork.split).expect("the piece holds the split");
        let place = contents.players().iter().position(|&player| player == fork.player);
        for side in 0..2 {
            let (child, path) = self.descend(number, side, path).expect("the piece's keys fit");
            let mut leaf = so_far;
            leaf.positions[place.expect("the piece holds the player")] = 1 << fork.position;
            leaf.failed[bit][1 - side] |= 1 << fork.position;
            self.add_leaves(child, &path, contents, leaf);
        }
    }

    fn sheet(&mut self) -> &mut Sheet {
        self.sheets.last_mut().expect("room was made")
    }

    /// Starts a new sheet if need be, and gives the slot of `edge` in the last.
    fn make_room_for(&mut self, edge: usize) -> u8 {
        let mut path_slots = 0;
        if edge != ROOT {
            path_slots = 2 * (usize::from(self.plan.source(edge as u32).0.depth) + 1);
        }
        let is_full = |sheet: &Sheet| {
            sheet.n_entries >= SHEET_ENTRIES || sheet.n_slots + path_slots > N_SLOTS
        };
        if self.sheets.last().is_none_or(is_full) {
            // Room for a typical sheet saves growing each list several times.
            let n_leaves = self.plan.leaf_players.len().min(64);
            self.sheets.push(Sheet {
                outputs: self.outputs.clone(),
                steps: Vec::with_capacity(n_leaves),
                n_slots: usize::from(DISCARDED) + 1,
                pieces: Vec::with_capacity(n_leaves / 4),
                planes: Vec::with_capacity(n_leaves / 4),
                leaves: Vec::with_capacity(n_leaves),
                shares: Vec::with_capacity(6 * n_leaves),
                n_entries: 0,
                n_keys: 0,
            });
        }
        self.slot(edge)
    }

    /// The slot of `edge` in the last sheet, which gets any steps that it lacks on the way there.
    fn slot(&mut self, edge: usize) -> u8 {
        if edge == ROOT {
            return NOTHING_FAILED;
        }
        let current = self.sheets.len() as u32;
        if let Some((sheet, slot)) = self.slots[edge]
            && sheet == current
        {
            return slot;
        }
        let (fork, side) = self.plan.source(edge as u32);
        let from = self.slot(fork.edge as usize);
        let sheet = self.sheet();
        let to = [sheet.n_slots as u8, sheet.n_slots as u8 + 1];
        sheet.n_slots += 2;
        sheet.steps.push(KeyStep { split: fork.split, from, to, bit: 1 << fork.position });
        self.slots[edge - side] = Some((current, to[0]));
        self.slots[edge - side + 1] = Some((current, to[1]));
        to[side]
    }
}
