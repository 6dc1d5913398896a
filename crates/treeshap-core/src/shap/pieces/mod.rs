//! Tables for the small parts of a tree, which any game can fill.
//!
//! A *piece* is a subtree, or one leaf, that needs to know at most eight bits about a row: its *key*.
//! Whatever the piece gives a row is then one entry of a table.
//!
//! ```text
//!        a              key:  | z | y | x | b | a |      a, b: the row failed that player above
//!       / \                                              x, y, z: it goes right at that split
//!      .   b
//!         / \           table:  for each plane, for each output, for each key, eight numbers
//!        .  [x]
//!           / \         A background is one histogram of its keys.
//!         [y] [z]
//! ```
//!
//! A [`Sheet`] is a run of neighbouring pieces whose tables fit in the cache together. Leaves with
//! more than eight players on their paths are in no piece, and are left to the other walks.

mod cut;
mod fill;
mod keys;
mod one_row;

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

pub(super) use self::cut::{MOST_DEPTH, cut};
pub(super) use self::fill::{Filler, Filling, Tables, Unknowns, Wanted};
pub(super) use self::keys::{Keys, count_keys};
pub(super) use self::one_row::{RowLookups, RowMemory};
use super::planes::{Entry, Plane, add_entries};
use crate::engine::{Block, FlatNode, Forest, LANES, Lanes, Sums};

/// The bits of a key, and so the most players in a piece.
pub(super) const KEY_BITS: usize = 8;
const N_KEYS: usize = 1 << KEY_BITS;
/// The sums of fewer tiles are in the cache anyway.
const FEWEST_TILES_TO_FETCH: usize = 24;

/// Some pieces of one tree.
#[derive(Debug)]
pub(super) struct Sheet {
    /// The outputs of the tree.
    outputs: Range<usize>,
    /// The splits in and above the pieces, parents first.
    steps: Vec<KeyStep>,
    /// How many slots the steps use.
    n_slots: usize,
    pieces: Vec<Piece>,
    planes: Vec<Plane>,
    leaves: Vec<PieceLeaf>,
    /// For each leaf and position on its path, the player's share of the cover.
    shares: Vec<f64>,
    /// The entries in its table.
    pub n_entries: usize,
    /// The keys of all its pieces, which is the length of its histogram.
    pub n_keys: usize,
}

/// One split. It reads a partial key from one slot, and writes that of each side to another: with
/// `bit` set if the row goes the other way.
#[derive(Debug, Clone, Copy)]
struct KeyStep {
    split: FlatNode,
    from: u8,
    to: [u8; 2],
    bit: u8,
}

#[derive(Debug)]
struct Piece {
    /// The slot that holds its key after the steps.
    slot: u8,
    n_keys: usize,
    /// Where its histogram and its table start in the sheet's.
    first_key: usize,
    first_entry: usize,
    planes: Range<usize>,
    leaves: Range<usize>,
}

/// How one leaf reads its piece's keys. All masks have a bit for each position on its path.
#[derive(Debug, Clone, Copy)]
struct PieceLeaf {
    number: u32,
    first_share: u32,
    n_players: u8,
    /// For each player of the piece, its position, or 0 if it is not on the path.
    positions: [u8; KEY_BITS],
    /// For each bit of a key, who has failed if it is clear, and if it is set.
    failed: [[u8; 2]; KEY_BITS],
}

/// The table of one plane and output of a piece.
struct Lookup<'a> {
    slot: u8,
    first_entry: usize,
    output: usize,
    columns: &'a [u32],
}

/// The sizes that a sheet's time depends on.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Work {
    /// A split on categories counts as several.
    pub steps: usize,
    pub pieces: usize,
    pub lookups: usize,
    pub entries: usize,
    /// Rough cycles to fill the tables.
    pub filling: usize,
}

impl Work {
    pub fn of(sheets: &[Sheet]) -> Self {
        let mut work = Self::default();
        for sheet in sheets {
            let weight = |step: &KeyStep| if step.split.tests_set() { 3 } else { 1 };
            work.steps += sheet.steps.iter().map(weight).sum::<usize>();
            work.pieces += sheet.pieces.len();
            work.lookups += sheet.n_lookups();
            work.entries += sheet.n_entries;
            for piece in &sheet.pieces {
                let merging = 2 * piece.n_keys * sheet.outputs.len();
                for leaf in &sheet.leaves[piece.leaves.clone()] {
                    work.filling += 200 + piece.planes.len() * ((5 << leaf.n_players) + merging);
                }
            }
        }
        work
    }
}

impl Sheet {
    fn n_lookups(&self) -> usize {
        self.planes.len() * self.outputs.len()
    }

    #[inline(always)]
    fn for_each_lookup<'a>(&'a self, mut visit: impl FnMut(Lookup<'a>)) {
        for piece in &self.pieces {
            let mut first_entry = piece.first_entry;
            for plane in &self.planes[piece.planes.clone()] {
                for output in self.outputs.clone() {
                    visit(Lookup {
                        slot: piece.slot,
                        first_entry,
                        output,
                        columns: plane.columns(),
                    });
                    first_entry += piece.n_keys;
                }
            }
        }
    }
}

/// A sheet, and entries that start with its table and come from [`Tables`].
pub(super) type Filled<'a> = (&'a Sheet, &'a [Entry]);

/// Adds each row's entries to `sums`, in the order of the sheets. A large block's sums do not fit
/// in the cache, so each tile takes all the sheets while it is there.
#[simd]
pub(super) fn add<S: Simd>(
    simd: S,
    forest: &Forest,
    sheets: &[Filled<'_>],
    rows: &Block,
    keys: &mut Keys,
    sums: &mut Sums,
) {
    let n_lookups: usize = sheets.iter().map(|(sheet, _)| sheet.n_lookups()).sum();
    let fetches_sums =
        rows.n_tiles() >= FEWEST_TILES_TO_FETCH && sums.tile_mut(0).len() <= 4 * n_lookups;
    for at in 0..rows.n_tiles() {
        let n_rows = rows.tile(at).n_rows;
        if fetches_sums {
            rows.fetch_ranks(at..at + 1);
            sums.tile_mut(at).iter().for_each(Lanes::fetch);
        }
        for (sheet, table) in sheets {
            keys.find(simd, sheet, rows.splitter(forest, at));
            sheet.for_each_lookup(
                #[inline(always)]
                |lookup| {
                    let keys = keys.in_slot(lookup.slot);
                    let entries: &[Entry; N_KEYS] =
                        table[lookup.first_entry..].first_chunk().expect("tables are padded");
                    let entry = |row: usize| &entries[usize::from(keys[row % LANES])];
                    let sums = sums.columns_mut(at, lookup.output);
                    add_entries(simd, n_rows, entry, lookup.columns, sums);
                },
            );
        }
    }
}
