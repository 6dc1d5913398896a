//! Fills a sheet's table: each leaf is tabulated by the players that a row passes, and each key
//! takes from every leaf of its piece the entry that it stands for.

use fearless_simd::{f64x8, prelude::*, u8x16, u64x8};
use fearless_simd_macros::simd;

use super::{KEY_BITS, Keys, N_KEYS, PieceLeaf, Sheet};
use crate::engine::{Octet, try_zeros};
use crate::shap::planes::{Chances, Entry};
use crate::shap::weights::Weights;
use crate::{Result, Tree};

/// Room for entries that start on cache lines, padded so that any byte can index any table.
#[derive(Debug, Default)]
pub(in crate::shap) struct Tables {
    numbers: Vec<f64>,
    start: usize,
}

impl Tables {
    /// The memory that `n_entries` take.
    pub fn bytes_for(n_entries: usize) -> usize {
        (n_entries + N_KEYS + 1) * size_of::<Entry>()
    }

    /// Makes room for `n_entries`. The contents are lost.
    pub fn reserve(&mut self, n_entries: usize) -> Result<()> {
        let len = Self::bytes_for(n_entries) / size_of::<f64>();
        if self.numbers.len() < len {
            self.numbers = try_zeros(len)?.into_raw_vec_and_offset().0;
            self.start = self.numbers.as_ptr().align_offset(size_of::<Entry>()).min(8);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        self.numbers[self.start..].as_chunks().0
    }

    pub fn entries_mut(&mut self) -> &mut [Entry] {
        self.numbers[self.start..].as_chunks_mut().0
    }
}

/// What stands in for an unknown player.
#[derive(Clone, Copy)]
pub(in crate::shap) enum Unknowns<'a> {
    Covers,
    /// The sheet's histogram of a background.
    Histogram(&'a [f64]),
}

/// The entries to fill. Each has the same bits either way.
#[derive(Clone, Copy)]
pub(in crate::shap) enum Wanted<'a> {
    All,
    /// Only the one that the first row looks up in each piece.
    FirstRow(&'a Keys),
}

/// A table to fill.
#[derive(Clone, Copy)]
pub(in crate::shap) struct Filling<'a> {
    pub sheet: &'a Sheet,
    pub tree: &'a Tree,
    pub unknowns: Unknowns<'a>,
    pub wanted: Wanted<'a>,
    pub weights: &'a Weights,
}

/// Working memory for filling tables.
#[derive(Debug, Default)]
pub(in crate::shap) struct Filler {
    chances: Chances,
    of_leaf: Vec<Octet>,
    /// The keys that a piece's background has, and their weights.
    present: Vec<(u8, f64)>,
}

impl Filler {
    /// Overwrites the start of `table`.
    #[simd]
    pub fn fill<S: Simd>(&mut self, simd: S, filling: Filling<'_>, table: &mut [Entry]) {
        let Filling { sheet, tree, unknowns, wanted, weights } = filling;
        self.of_leaf.resize(N_KEYS, Octet::ZERO);
        let of_leaf: &mut [_; N_KEYS] = self.of_leaf.first_chunk_mut().expect("it was resized");
        let mut passed = [0; N_KEYS];
        for piece in &sheet.pieces {
            let plane_len = piece.n_keys * sheet.outputs.len();
            let table = &mut table[piece.first_entry..][..piece.planes.len() * plane_len];
            let keys = match wanted {
                Wanted::All => 0..piece.n_keys,
                Wanted::FirstRow(keys) => {
                    let key = usize::from(keys.in_slot(piece.slot)[0]);
                    key..key + 1
                }
            };
            for table in table.chunks_exact_mut(piece.n_keys) {
                table[keys.clone()].fill([0.0; 8]);
            }
            let mut n_present = 0;
            if let Unknowns::Histogram(histogram) = unknowns {
                self.present.resize(N_KEYS, (0, 0.0));
                for (key, &weight) in
                    histogram[piece.first_key..][..piece.n_keys].iter().enumerate()
                {
                    self.present[n_present] = (key as u8, weight);
                    n_present += usize::from(weight > 0.0);
                }
            }
            for leaf in &sheet.leaves[piece.leaves.clone()] {
                let values = tree.leaf(leaf.number as usize);
                if values.iter().all(|&value| value == 0.0) {
                    continue;
                }
                let n_players = usize::from(leaf.n_players);
                leaf.read_keys(simd, piece.n_keys, &mut passed);
                match unknowns {
                    Unknowns::Covers => {
                        let shares = &sheet.shares[leaf.first_share as usize..][..n_players];
                        self.chances.set_from_shares(simd, shares);
                    }
                    Unknowns::Histogram(_) => {
                        let failed =
                            |key: u8| u32::from(leaf.everyone() ^ passed[usize::from(key)]);
                        let present = self.present[..n_present].iter();
                        let failures = present.map(|&(key, weight)| (failed(key), weight));
                        self.chances.set_from_background(simd, n_players, failures);
                    }
                }
                let planes = &sheet.planes[piece.planes.clone()];
                for (plane, table) in planes.iter().zip(table.chunks_exact_mut(plane_len)) {
                    let members = plane.members.map(|members| leaf.on_path(members).unwrap_or(0));
                    if members == [0; 8] {
                        continue;
                    }
                    let passed = &passed[keys.clone()];
                    if let &[set] = passed {
                        self.chances.tabulate_one(
                            simd,
                            weights,
                            plane.order,
                            &members,
                            set,
                            of_leaf,
                        );
                    } else {
                        self.chances.tabulate(simd, weights, plane.order, &members, of_leaf);
                    }
                    let on_path = u64x8::load_array(simd, members).simd_ne(0);
                    for (&value, table) in values.iter().zip(table.chunks_exact_mut(piece.n_keys)) {
                        let value =
                            on_path.select(f64x8::splat(simd, value), f64x8::splat(simd, 0.0));
                        for (entry, &passed) in table[keys.clone()].iter_mut().zip(passed) {
                            let term = of_leaf[usize::from(passed)].load(simd);
                            term.mul_add(value, f64x8::load_array_ref(simd, entry))
                                .store_array(entry);
                        }
                    }
                }
            }
        }
    }
}

impl PieceLeaf {
    #[inline(always)]
    fn everyone(&self) -> u8 {
        u8::MAX >> (KEY_BITS as u8 - self.n_players)
    }

    /// The positions of one or two of the piece's players, if the path has them all.
    #[inline(always)]
    pub(super) fn on_path(&self, members: u64) -> Option<u64> {
        let last = self.positions[members.checked_ilog2()? as usize % KEY_BITS];
        let first = self.positions[members.trailing_zeros() as usize % KEY_BITS];
        (first != 0 && last != 0).then_some(u64::from(first | last))
    }

    /// Writes the players that a row passes, for each key.
    #[inline(always)]
    fn read_keys<S: Simd>(&self, simd: S, n_keys: usize, passed: &mut [u8; N_KEYS]) {
        // The two halves of a key are read apart, each in one vector.
        let nibbles = u8x16::from_fn(simd, |nibble| nibble as u8);
        let mut halves = [u8x16::splat(simd, self.everyone()); 2];
        for (bit, [if_clear, if_set]) in self.failed.into_iter().enumerate() {
            let is_clear = (nibbles & (1 << (bit % 4))).simd_eq(0);
            halves[bit / 4] &=
                !is_clear.select(u8x16::splat(simd, if_clear), u8x16::splat(simd, if_set));
        }
        let runs = passed.as_chunks_mut::<16>().0.iter_mut().take(n_keys.div_ceil(16));
        for (run, high) in runs.zip(halves[1].to_array()) {
            (halves[0] & high).store_array(run);
        }
    }
}
