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

    /// The columns, and two words such that row `i` has its reference in lane `i & first | second`.
    #[inline(always)]
    pub(super) fn lanes(&self) -> (&'a [Lanes], usize, usize) {
        (
            self.tile.values,
            if self.shared.is_some() { 0 } else { LANES - 1 },
            self.shared.unwrap_or(0),
        )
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
                u64::from(forest.goes_right(node, self.value(lane, node.column()))).wrapping_sub(1)
            }
            None => forest.left_rows(simd, node, self.tile),
        }
    }
}
