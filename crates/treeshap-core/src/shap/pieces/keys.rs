//! Finds the keys of a tile's rows, a byte each, and counts those of a background.
//!
//! A *slot* holds a partial key for each row. A split above the pieces reads one slot and writes two,
//! and a split inside a piece adds its bit to that piece's own slot.
//!
//! ```text
//!   slot 0 (nothing failed) --a--+-> slot 2: bit 0 set if the row goes right
//!                                +-> slot 3: bit 0 set if the row goes left --x--> slot 3, with x's bit
//! ```

use std::ops::Range;

use fearless_simd::{prelude::*, u8x64};
use fearless_simd_macros::simd;

use super::Sheet;
use crate::engine::{Bytes, Forest, LANES, Splitter, WeightedBlock};
use crate::shap::tally::Tally;
use crate::{Monitor, Result};

/// Slots are numbered by bytes.
pub(super) const N_SLOTS: usize = 256;
/// The slot of the edge into the root.
pub(super) const NOTHING_FAILED: u8 = 0;
/// The slot that a split inside a piece writes its right side to.
pub(super) const DISCARDED: u8 = 1;

/// The tiles of a background that stay in the cache while sheets go by.
const CHUNK_TILES: usize = 32;

/// Working memory for keys.
#[derive(Debug)]
pub(in crate::shap) struct Keys {
    slots: Box<[Bytes; N_SLOTS]>,
    /// For each piece and tile of a chunk.
    chunk: Vec<[u8; LANES]>,
    tally: Tally,
}

impl Default for Keys {
    fn default() -> Self {
        let slots = Box::new([Bytes::ZERO; N_SLOTS]);
        Self { slots, chunk: Vec::new(), tally: Tally::default() }
    }
}

impl Keys {
    /// Runs a sheet's steps. Lanes past the tile's rows get keys too, which mean nothing.
    #[inline(always)]
    pub fn find<S: Simd>(&mut self, simd: S, sheet: &Sheet, tile: Splitter<'_>) {
        let slots = &mut *self.slots;
        slots[usize::from(NOTHING_FAILED)].0 = [0; LANES];
        for step in &sheet.steps {
            let right = tile.right(simd, &step.split);
            let passed = u8x64::load_array_ref(simd, &slots[usize::from(step.from)].0);
            let failed = passed | step.bit;
            right.select(failed, passed).store_array(&mut slots[usize::from(step.to[0])].0);
            right.select(passed, failed).store_array(&mut slots[usize::from(step.to[1])].0);
        }
    }

    #[inline(always)]
    pub(super) fn in_slot(&self, slot: u8) -> &[u8; LANES] {
        &self.slots[usize::from(slot)].0
    }

    /// Adds the weights of some tiles to a sheet's histogram.
    #[inline(always)]
    fn count<S: Simd>(
        &mut self,
        simd: S,
        forest: &Forest,
        background: &WeightedBlock,
        tiles: Range<usize>,
        sheet: &Sheet,
        histogram: &mut [f64],
    ) {
        self.chunk.resize(self.chunk.len().max(sheet.pieces.len() * tiles.len()), [0; LANES]);
        for (nth, tile) in tiles.clone().enumerate() {
            self.find(simd, sheet, background.rows.splitter(forest, tile));
            for (at, piece) in sheet.pieces.iter().enumerate() {
                self.chunk[at * tiles.len() + nth] = *self.in_slot(piece.slot);
            }
        }
        let rows = tiles.start * LANES..background.weights.len().min(tiles.end * LANES);
        for (piece, keys) in sheet.pieces.iter().zip(self.chunk.chunks(tiles.len())) {
            let totals = &mut histogram[piece.first_key..][..piece.n_keys];
            self.tally.add(&keys.as_flattened()[..rows.len()], background, rows.start, totals);
        }
    }
}

/// Replaces `histograms` by the weight of the background rows that have each key, for each sheet in
/// turn. Several sheets at once save fetching a large background for each.
#[simd]
pub(in crate::shap) fn count_keys<S: Simd>(
    simd: S,
    forest: &Forest,
    background: &WeightedBlock,
    sheets: &[&Sheet],
    monitor: &Monitor,
    keys: &mut Keys,
    histograms: &mut Vec<f64>,
) -> Result<()> {
    histograms.clear();
    histograms.resize(sheets.iter().map(|sheet| sheet.n_keys).sum(), 0.0);
    let n_tiles = background.rows.n_tiles();
    for first in (0..n_tiles).step_by(CHUNK_TILES) {
        monitor.check()?;
        let tiles = first..n_tiles.min(first + CHUNK_TILES);
        background.rows.fetch_ranks(tiles.clone());
        let mut first_key = 0;
        for sheet in sheets {
            let histogram = &mut histograms[first_key..];
            keys.count(simd, forest, background, tiles.clone(), sheet, histogram);
            first_key += sheet.n_keys;
        }
    }
    Ok(())
}
