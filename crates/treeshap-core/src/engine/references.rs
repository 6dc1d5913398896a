//! What the rows of a tile are compared with.

use fearless_simd::prelude::*;

use super::{FlatNode, Forest, LANES, Lanes, Tile};

/// A reference for each row of a tile.
#[derive(Debug, Clone, Copy)]
pub struct References<'a> {
    tile: Tile<'a>,
    /// The lane that serves every row, unless each has its own.
    shared: Option<usize>,
}

/// Row `i` has its reference in lane `i & keep | fixed` of each column.
pub(super) struct ReferenceLanes<'a> {
    pub columns: &'a [Lanes],
    pub keep: usize,
    pub fixed: usize,
}

impl<'a> References<'a> {
    /// Each row's reference is in the same lane of `tile`.
    pub fn paired(tile: Tile<'a>) -> Self {
        Self { tile, shared: None }
    }

    /// Every row's reference is one lane of `tile`.
    pub fn shared(tile: Tile<'a>, lane: usize) -> Self {
        Self { tile, shared: Some(lane) }
    }

    /// The reference of one row.
    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> f64 {
        self.tile.values[column].0[self.shared.unwrap_or(row) % LANES]
    }

    /// The references in a form that is read without a branch.
    #[inline(always)]
    pub(super) fn lanes(&self) -> ReferenceLanes<'a> {
        let columns = self.tile.values;
        match self.shared {
            Some(lane) => ReferenceLanes { columns, keep: 0, fixed: lane },
            None => ReferenceLanes { columns, keep: LANES - 1, fixed: 0 },
        }
    }

    /// The references of one vector of rows.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, vector: usize, column: usize) -> S::f64s {
        match self.shared {
            Some(lane) => S::f64s::splat(simd, self.value(lane, column)),
            None => self.tile.values[column].load(simd, vector),
        }
    }

    /// The rows whose reference goes left at a split, as bits.
    #[inline(always)]
    pub fn left_rows<S: Simd>(&self, simd: S, forest: &Forest, node: &FlatNode) -> u64 {
        match self.shared {
            Some(lane) => {
                let goes_right = forest.goes_right(node, self.value(lane, node.column()));
                // No bit or every bit, without a branch.
                u64::from(goes_right).wrapping_sub(1)
            }
            None => forest.left_rows(simd, node, self.tile),
        }
    }
}
