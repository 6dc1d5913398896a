//! Rows as kernels read them: prepared, transposed into tiles of 64, and without the features that
//! no tree uses. A *column* is a position among [`Ensemble::columns`].
//!
//! ```text
//!             |            tile 0             |            tile 1             | ...
//!   values:   | column 0 | column 1 | ...     | column 0 | column 1 | ...     |   64 numbers each
//!   missing:  | column 0 | column 1 | ...     | column 0 | column 1 | ...     |   64 bits each
//!   ranks:    | band 0 | band 1 | ...         | band 0 | band 1 | ...         |   64 bytes each
//! ```
//!
//! Row `r` is lane `r % 64` of tile `r / 64`. Only a block that repays it has [`ranks`].

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::ranks::{self, Bytes, Splitter};
use super::{
    Forest, LANES, Lanes, PredictScratch, References, SimdLevel, predict_block, try_zeros,
};
use crate::model::ranking::ByteRanking;
use crate::{Background, Column, Ensemble, Monitor, Result, Rows};

/// Prepared rows, in tiles.
#[derive(Debug, Clone, Default)]
pub struct Block {
    n_rows: usize,
    n_columns: usize,
    values: Vec<Lanes>,
    missing: Vec<u64>,
    /// Tiles by bands, if the block is ranked.
    ranks: Vec<Bytes>,
    n_bands: usize,
}

/// Up to 64 prepared rows. Lanes past the last row hold leftovers.
#[derive(Debug, Clone, Copy)]
pub struct Tile<'a> {
    /// The number of rows.
    pub n_rows: usize,
    /// The values of each column.
    pub values: &'a [Lanes],
    /// The rows that are NaN in each column, as bits.
    pub missing: &'a [u64],
}

/// A value that the model gives no prediction for.
struct RefusedCell<'a> {
    row: usize,
    column: &'a Column,
    value: f64,
}

impl Tile<'_> {
    /// A bit for each row.
    #[inline(always)]
    pub fn all_rows(&self) -> u64 {
        u64::MAX >> (LANES - self.n_rows)
    }
}

impl Block {
    /// The number of rows.
    #[inline(always)]
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The number of columns.
    #[inline(always)]
    pub fn n_columns(&self) -> usize {
        self.n_columns
    }

    /// The number of tiles.
    #[inline(always)]
    pub fn n_tiles(&self) -> usize {
        self.n_rows.div_ceil(LANES)
    }

    /// One tile.
    #[inline(always)]
    pub fn tile(&self, tile: usize) -> Tile<'_> {
        let columns = tile * self.n_columns..(tile + 1) * self.n_columns;
        Tile {
            n_rows: (self.n_rows - tile * LANES).min(LANES),
            values: &self.values[columns.clone()],
            missing: &self.missing[columns],
        }
    }

    /// What tests the rows of one tile at the model's splits.
    #[inline(always)]
    pub(crate) fn splitter<'a>(&'a self, forest: &'a Forest, tile: usize) -> Splitter<'a> {
        Splitter::new(forest, self.tile(tile), &self.ranks[tile * self.n_bands..][..self.n_bands])
    }

    /// Brings some tiles' ranks into the cache.
    #[inline(always)]
    pub(crate) fn fetch_ranks(&self, tiles: Range<usize>) {
        let ranks = &self.ranks[tiles.start * self.n_bands..tiles.end * self.n_bands];
        crate::memory::fetch(ranks.iter().map(|bytes| &bytes.0), u64::from);
    }

    /// Finds the ranks of the rows' values, if there is a ranking.
    pub(super) fn rank(&mut self, level: SimdLevel, ranking: Option<&ByteRanking>) {
        let Some(ranking) = ranking else { return };
        self.n_bands = ranking.n_bands;
        self.ranks.resize(self.n_tiles() * self.n_bands, Bytes::ZERO);
        let tiles = self.values.chunks(self.n_columns.max(1));
        for (values, bytes) in tiles.zip(self.ranks.chunks_mut(self.n_bands.max(1))) {
            dispatch!(level.token(), simd => ranks::rank(simd, ranking, values, bytes));
        }
    }

    /// Adds the rows of `other`, which is ranked alike, after whole tiles.
    fn append(&mut self, other: &Self) {
        self.n_rows += other.n_rows;
        self.n_columns = other.n_columns;
        self.n_bands = other.n_bands;
        self.values.extend_from_slice(&other.values);
        self.missing.extend_from_slice(&other.missing);
        self.ranks.extend_from_slice(&other.ranks[..other.n_tiles() * other.n_bands]);
    }

    /// One prepared value.
    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> f64 {
        self.values[row / LANES * self.n_columns + column].0[row % LANES]
    }

    fn resize(&mut self, n_rows: usize, n_columns: usize) {
        self.n_rows = n_rows;
        self.n_columns = n_columns;
        self.n_bands = 0;
        self.values.resize(self.n_tiles() * n_columns, Lanes::ZERO);
        self.missing.resize(self.n_tiles() * n_columns, 0);
    }

    /// Replaces the contents by some tiles of `source`.
    pub(crate) fn copy_tiles(&mut self, source: &Self, tiles: Range<usize>) {
        self.resize(source.n_rows.min(tiles.end * LANES) - tiles.start * LANES, source.n_columns);
        let first = tiles.start * self.n_columns;
        let columns = first..first + self.values.len();
        self.values.copy_from_slice(&source.values[columns.clone()]);
        self.missing.copy_from_slice(&source.missing[columns]);
    }

    /// Replaces the contents by `n_rows` copies of one row of `source`.
    pub(crate) fn repeat(&mut self, source: &Self, row: usize, n_rows: usize) {
        self.resize(n_rows, source.n_columns);
        for (at, (lanes, missing)) in self.values.iter_mut().zip(&mut self.missing).enumerate() {
            let value = source.value(row, at % source.n_columns);
            *lanes = Lanes([value; LANES]);
            *missing = if value.is_nan() { u64::MAX } else { 0 };
        }
    }

    /// Replaces the contents by `rows`, whose width has been checked. An error calls them `what`
    /// and counts them from `first_row`.
    pub(super) fn fill(
        &mut self,
        level: SimdLevel,
        model: &Ensemble,
        rows: Rows<'_>,
        what: &'static str,
        first_row: usize,
    ) -> Result<()> {
        self.resize(rows.dim().0, model.columns().len());
        if self.n_columns == 0 {
            return Ok(());
        }
        match rows {
            Rows::F32(rows) => self.transpose(model, rows),
            Rows::F64(rows) => self.transpose(model, rows),
        }
        dispatch!(level.token(), simd => self.prepare(simd, model)).map_err(
            |RefusedCell { row, column, value }| {
                model.refusal(what, first_row + row, column, value)
            },
        )
    }

    fn transpose<T: Copy + Into<f64>>(&mut self, model: &Ensemble, rows: ArrayView2<'_, T>) {
        let plain = &model.columns()[..model.n_plain_columns()];
        let tiles = self.values.chunks_exact_mut(self.n_columns);
        for (tile, rows) in tiles.zip(rows.axis_chunks_iter(Axis(0), LANES)) {
            for (lanes, column) in tile.iter_mut().zip(plain) {
                let source = rows.column(column.input().0);
                for (row, lane) in lanes.0[..source.len()].iter_mut().enumerate() {
                    *lane = source[row].into();
                }
            }
        }
    }

    /// Applies each column's input rules, and notes the missing values.
    #[simd]
    fn prepare<'a, S: Simd>(
        &mut self,
        simd: S,
        model: &'a Ensemble,
    ) -> Result<(), RefusedCell<'a>> {
        for tile in 0..self.n_tiles() {
            let n_rows = self.tile(tile).n_rows;
            let all_rows = self.tile(tile).all_rows();
            for (at, column) in (tile * self.n_columns..).zip(model.columns()) {
                if let Some(combiner) = column.combiner() {
                    // Its parts' columns come before it.
                    let (parts, own) =
                        self.values[tile * self.n_columns..=at].split_at_mut(at % self.n_columns);
                    for (lane, code) in own[0].0[..n_rows].iter_mut().enumerate() {
                        *code = combiner.code(|part| parts[part.column].0[lane]);
                    }
                    self.missing[at] = 0;
                    continue;
                }
                let values = &mut self.values[at].0[..n_rows];
                if let Some(lane) = column.first_refused(values) {
                    return Err(RefusedCell {
                        row: tile * LANES + lane,
                        column,
                        value: values[lane],
                    });
                }
                column.prepare(values);
                let missing = self.values[at].passing(simd, |x| x.is_nan()) & all_rows;
                if missing != 0 && column.refuses_missing() {
                    let lane = missing.trailing_zeros() as usize;
                    return Err(RefusedCell { row: tile * LANES + lane, column, value: f64::NAN });
                }
                self.missing[at] = missing;
            }
        }
        Ok(())
    }
}

/// A prepared background table.
#[derive(Debug, Clone)]
pub struct WeightedBlock {
    /// The rows.
    pub rows: Block,
    /// Their weights, which sum to 1.
    pub weights: Vec<f64>,
    /// The weight of every row, if they are all the same.
    pub common_weight: Option<f64>,
    /// Their raw predictions, rows by outputs.
    pub predictions: Array2<f64>,
}

impl WeightedBlock {
    /// Each row that has any weight, as the reference of a whole tile, with its weight.
    pub fn references(&self) -> impl Iterator<Item = (References<'_>, f64)> {
        let weighted = self.weights.iter().enumerate().filter(|&(_, &weight)| weight > 0.0);
        weighted.map(|(row, &weight)| {
            (References::shared(self.rows.tile(row / LANES), row % LANES), weight)
        })
    }

    /// Checks and prepares a background. Gives `None` if its references are paired.
    pub fn new(model: &Ensemble, background: &Background) -> Result<Option<Self>> {
        Self::with_monitor(model, background, &Monitor::default())
    }

    /// The same, unless `monitor` stops it.
    pub fn with_monitor(
        model: &Ensemble,
        background: &Background,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        Self::prepare(model, background, model.n_outputs(), monitor)
    }

    /// The same with no outputs in its predictions, for work that does not read them.
    pub fn unpredicted(
        model: &Ensemble,
        background: &Background,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        Self::prepare(model, background, 0, monitor)
    }

    fn prepare(
        model: &Ensemble,
        background: &Background,
        n_outputs: usize,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        const WHAT: &str = "background rows";
        const CHUNK_ROWS: usize = 8 * LANES;
        const CHUNKS_AT_ONCE: usize = 32;
        let Some((table, weights)) = background.table() else { return Ok(None) };
        Rows::from(table).check_width(WHAT, model.schema().width)?;
        let level = SimdLevel::default();
        let n_rows = table.nrows();
        let ranking = ranks::for_explaining(model, n_rows);
        let mut predictions = try_zeros((n_rows, n_outputs))?;
        let mut rows = Block::default();
        rows.values.reserve_exact(n_rows.div_ceil(LANES) * model.columns().len());

        let mut blocks = vec![Block::default(); CHUNKS_AT_ONCE.min(n_rows.div_ceil(CHUNK_ROWS))];
        let mut parts = predictions.axis_chunks_iter_mut(Axis(0), CHUNK_ROWS).enumerate();
        while rows.n_rows < n_rows {
            let prepare = |(block, (chunk, out)): (&mut Block, (usize, ArrayViewMut2<'_, f64>))| {
                monitor.check()?;
                let first = chunk * CHUNK_ROWS;
                let part = Rows::from(table).slice(first..first + out.nrows());
                block.fill(level, model, part, WHAT, first)?;
                block.rank(level, ranking);
                if n_outputs == 0 {
                    return Ok(());
                }
                predict_block(level, model, block, out, monitor, &mut PredictScratch::default())
            };
            let chunks: Vec<_> = blocks.iter_mut().zip(&mut parts).collect();
            let outcomes: Vec<Result<()>> = match chunks.len() {
                1 => chunks.into_iter().map(prepare).collect(),
                _ => chunks.into_par_iter().map(prepare).collect(),
            };
            for (outcome, block) in outcomes.into_iter().zip(&blocks) {
                outcome?;
                rows.append(block);
            }
        }
        let common_weight = weights.iter().all(|&weight| weight == weights[0]).then(|| weights[0]);
        Ok(Some(Self { rows, weights: weights.to_vec(), common_weight, predictions }))
    }
}
