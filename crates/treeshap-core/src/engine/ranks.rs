//! A block's values as bytes, by the model's [`ByteRanking`], and the splits as tests on those bytes.

use fearless_simd::{i8x64, mask8x64, prelude::*, u8x16, u8x64};
use fearless_simd_macros::simd;

use super::{FlatNode, Forest, LANES, Lanes, Tile};
use crate::Ensemble;
use crate::model::ranking::{BAND, ByteRanking, ByteTest, MISSING_RANK, RankedColumn};

/// Fewer rows do not repay sorting a model's thresholds.
const FEWEST_ROWS: usize = 512;
const FEWEST_ROWS_FOR_LARGE_TREES: usize = 4096;
/// Ranking a value costs about as much as this many comparisons save.
const FEWEST_SPLITS_A_COLUMN: usize = 48;
/// In larger trees a prediction meets few of the splits.
const MOST_NODES_A_TREE: usize = 255;

/// One byte for each row of a tile.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Bytes(pub [u8; LANES]);

impl Bytes {
    pub const ZERO: Self = Self([0; LANES]);
}

/// The model's ranking, if predicting this many rows gains by it. No result depends on that.
pub(super) fn for_predicting(model: &Ensemble, n_rows: usize) -> Option<&ByteRanking> {
    let forest = model.forest();
    let has_small_trees = forest.nodes.len() <= MOST_NODES_A_TREE * forest.roots.len();
    if has_small_trees && n_rows >= FEWEST_ROWS { ranking(model) } else { None }
}

/// The same for explaining, which in most walks tests every row at every split.
pub(super) fn for_explaining(model: &Ensemble, n_rows: usize) -> Option<&ByteRanking> {
    if n_rows >= FEWEST_ROWS_FOR_LARGE_TREES {
        ranking(model)
    } else {
        for_predicting(model, n_rows)
    }
}

fn ranking(model: &Ensemble) -> Option<&ByteRanking> {
    let forest = model.forest();
    let n_columns = model.columns().len();
    if forest.nodes.len() / 2 < FEWEST_SPLITS_A_COLUMN * n_columns {
        return None;
    }
    forest.ranking.get_or_init(|| Box::new(ByteRanking::new(forest, n_columns))).as_ref()
}

/// Writes each band's bytes for a tile's `values`.
#[simd]
pub(super) fn rank<S: Simd>(simd: S, ranking: &ByteRanking, values: &[Lanes], bytes: &mut [Bytes]) {
    for (RankedColumn { thresholds, bands }, values) in ranking.columns.iter().zip(values) {
        let mut ranks = [0; LANES];
        if thresholds.is_empty() {
            let is_small_code = |value: f64| f64::from(value as u8) == value;
            ranks =
                values.0.map(|value| if is_small_code(value) { value as u32 } else { u32::MAX });
        } else if thresholds.len() <= 12 * S::f64s::LEN {
            count_below(simd, thresholds, values, &mut ranks);
        } else {
            for (ranks, values) in ranks.as_chunks_mut().0.iter_mut().zip(values.0.as_chunks().0) {
                *ranks = search(thresholds, values);
            }
        }
        for (band, bytes) in bytes[bands.clone()].iter_mut().enumerate() {
            let below = (band * BAND) as u32;
            for ((byte, &rank), value) in bytes.0.iter_mut().zip(&ranks).zip(&values.0) {
                let rank = rank.saturating_sub(below).min(BAND as u32) as u8;
                *byte = if value.is_nan() { MISSING_RANK } else { rank };
            }
        }
    }
}

/// Compares each value with all of a few thresholds.
#[inline(always)]
fn count_below<S: Simd>(simd: S, thresholds: &[f64], values: &Lanes, ranks: &mut [u32; LANES]) {
    const AT_ONCE: usize = 4;
    for (part, ranks) in ranks.chunks_exact_mut(AT_ONCE * S::f64s::LEN).enumerate() {
        let mut counts = [S::i64s::splat(simd, 0); AT_ONCE];
        for &threshold in thresholds {
            for (at, count) in counts.iter_mut().enumerate() {
                let is_above = values.load(simd, AT_ONCE * part + at).simd_gt(threshold);
                *count = is_above.select(*count + 1, *count);
            }
        }
        for (count, ranks) in counts.iter().zip(ranks.chunks_exact_mut(S::f64s::LEN)) {
            ranks.iter_mut().zip(count.as_slice()).for_each(|(rank, &count)| *rank = count as u32);
        }
    }
}

/// Eight binary searches in step, so that their loads overlap.
#[inline(always)]
fn search(thresholds: &[f64], values: &[f64; 8]) -> [u32; 8] {
    let mut lows = [0; 8];
    let mut len = thresholds.len();
    while len > 1 {
        let half = len / 2;
        for (low, &value) in lows.iter_mut().zip(values) {
            let middle = *low + half;
            *low = std::hint::select_unpredictable(thresholds[middle] < value, middle, *low);
        }
        len -= half;
    }
    std::array::from_fn(|at| lows[at] as u32 + u32::from(thresholds[lows[at]] < values[at]))
}

/// Tests one tile's rows at splits, by their ranks if the block is ranked.
#[derive(Clone, Copy)]
pub(crate) struct Splitter<'a> {
    forest: &'a Forest,
    tile: Tile<'a>,
    bytes: &'a [Bytes],
    tests: &'a [ByteTest],
    sets: &'a [[u8; 32]],
}

impl<'a> Splitter<'a> {
    #[inline(always)]
    pub(super) fn new(forest: &'a Forest, tile: Tile<'a>, bytes: &'a [Bytes]) -> Self {
        match forest.ranking.get() {
            Some(Some(ByteRanking { tests, sets, .. })) if !bytes.is_empty() => {
                Self { forest, tile, bytes, tests, sets }
            }
            _ => Self { forest, tile, bytes, tests: &[], sets: &[] },
        }
    }

    /// The rows that go right. Lanes past the last row mean nothing.
    #[inline(always)]
    pub fn right<S: Simd>(&self, simd: S, split: &FlatNode) -> mask8x64<S> {
        match self.right_by_rank(simd, split) {
            Some(right) => right,
            None => mask8x64::from_bitmask(simd, !self.forest.left_rows(simd, split, self.tile)),
        }
    }

    /// As [`Forest::left_rows`].
    #[inline(always)]
    pub fn left_rows<S: Simd>(&self, simd: S, split: &FlatNode) -> u64 {
        match self.right_by_rank(simd, split) {
            Some(right) => !right.to_bitmask(),
            None => self.forest.left_rows(simd, split, self.tile),
        }
    }

    #[inline(always)]
    fn right_by_rank<S: Simd>(&self, simd: S, split: &FlatNode) -> Option<mask8x64<S>> {
        let bytes = |band: u32| &self.bytes[band as usize].0;
        match *self.tests.get(split.left as usize)? {
            ByteTest::Rank { band, offset, limit } => {
                let ranks: i8x64<S> = u8x64::load_array_ref(simd, bytes(band)).cast_signed();
                Some((ranks + offset).simd_gt(limit))
            }
            ByteTest::Set { band, set } => {
                let codes = u8x64::load_array_ref(simd, bytes(band));
                Some(are_outside(simd, codes, &self.sets[set as usize]))
            }
            ByteTest::Unavailable => None,
        }
    }
}

/// The lanes whose code has no bit in `set`. Shuffles look up sixteen bytes at a time.
#[inline(always)]
fn are_outside<S: Simd>(simd: S, codes: u8x64<S>, set: &[u8; 32]) -> mask8x64<S> {
    let places = (codes >> 3) & 15;
    let low = u8x64::block_splat(u8x16::from_slice(simd, &set[..16]));
    let high = u8x64::block_splat(u8x16::from_slice(simd, &set[16..]));
    let is_low = (codes & 128).simd_eq(0);
    let bytes = is_low
        .select(low.swizzle_dyn_within_blocks(places), high.swizzle_dyn_within_blocks(places));
    let bits = u8x64::block_splat(u8x16::from_fn(simd, |lane| 1 << (lane % 8)));
    (bytes & bits.swizzle_dyn_within_blocks(codes & 7)).simd_eq(0)
}
