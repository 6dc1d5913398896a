//! The splits as tests on bytes, so that one instruction tests eight times as many rows.
//!
//! A value's *rank* is how many of its column's thresholds are below it. It goes left at a split if
//! its rank is at most the threshold's own. A column with more thresholds than a byte can count is
//! cut into *bands*, each with a byte of its own. A category's byte is its code, if the model's
//! codes are small enough.
//!
//! ```text
//!   thresholds:       1.5       4        9
//!                ------]--------]--------]------>     NaN
//!   rank:          0       1        2        3        255      "<= 4" becomes "rank <= 1"
//!
//!   with 600 thresholds, rank 300 is:   band 0: 254    band 1: 46    band 2: 0
//! ```

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::forest::{FlatNode, Forest};
use super::{CategorySet, Intervals, Test};

/// The thresholds in a band. Ranks go up to this, which leaves one byte for a missing value.
pub(crate) const BAND: usize = 254;
pub(crate) const MISSING_RANK: u8 = u8::MAX;
const MOST_BANDS_A_COLUMN: usize = 3;

#[derive(Debug)]
pub(crate) struct ByteRanking {
    pub columns: Vec<RankedColumn>,
    pub n_bands: usize,
    /// Each split's test, at the number of its left child.
    pub tests: Vec<ByteTest>,
    /// For a split on a set, a bit for each byte that goes left.
    pub sets: Vec<[u8; 32]>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct RankedColumn {
    /// In increasing order; none for a column of categories.
    pub thresholds: Vec<f64>,
    pub bands: Range<usize>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum ByteTest {
    /// A value goes right if its byte plus `offset`, wrapping and signed, is above `limit`.
    Rank {
        band: u32,
        offset: i8,
        limit: i8,
    },
    Set {
        band: u32,
        set: u32,
    },
    /// Bytes cannot tell.
    Unavailable,
}

impl ByteRanking {
    /// Gives `None` if there are so many thresholds that the bytes would save little.
    pub fn new(forest: &Forest, n_columns: usize) -> Option<Self> {
        let splits = || forest.nodes.iter().filter(|node| !node.is_leaf());
        // Boosted trees repeat few thresholds many times, so they are merged before they are sorted.
        let mut seen = FxHashSet::default();
        let mut columns = vec![RankedColumn::default(); n_columns];
        for split in splits() {
            for &cut in forest.cuts(split) {
                if seen.insert((split.column(), cut.to_bits())) {
                    columns[split.column()].thresholds.push(cut);
                }
            }
            if seen.len() > MOST_BANDS_A_COLUMN * BAND * n_columns {
                return None;
            }
        }
        let mut n_bands = 0;
        for RankedColumn { thresholds, bands } in &mut columns {
            thresholds.sort_unstable_by(f64::total_cmp);
            *bands = n_bands..n_bands + thresholds.len().div_ceil(BAND).max(1);
            n_bands = bands.end;
        }
        let mut tests = vec![ByteTest::Unavailable; forest.nodes.len()];
        let mut sets = Vec::new();
        for split in splits() {
            let column = &columns[split.column()];
            let test = &mut tests[split.left as usize];
            if !split.tests_set() {
                *test = rank_test(split, column);
                continue;
            }
            let bytes = match forest.set(split) {
                Test::OneOf(set) => code_bytes(set).map(|bytes| (0, bytes)),
                Test::Within(intervals) => rank_bytes(intervals, &column.thresholds),
                Test::AtMost(_) => None,
            };
            if let Some((band, bytes)) = bytes {
                let band = (column.bands.start + band) as u32;
                *test = ByteTest::Set { band, set: sets.len() as u32 };
                sets.push(byte_set(split, bytes));
            }
        }
        Some(Self { columns, n_bands, tests, sets })
    }
}

fn rank_test(split: &FlatNode, column: &RankedColumn) -> ByteTest {
    let rank = column.thresholds.partition_point(|&other| other < split.threshold);
    // Adding 1 wraps a missing value round to the lowest byte.
    let offset = i8::MIN + i8::from(split.sends_missing_left());
    ByteTest::Rank {
        band: (column.bands.start + rank / BAND) as u32,
        offset,
        limit: offset.wrapping_add_unsigned((rank % BAND) as u8),
    }
}

/// The byte [`BAND`] stands for every other code, and so is in no set.
fn code_bytes(set: &CategorySet) -> Option<Vec<u8>> {
    set.codes().iter().map(|&code| ((code as usize) < BAND).then_some(code as u8)).collect()
}

/// The band that has all the cuts, if one does, and its ranks that are in the intervals.
fn rank_bytes(intervals: &Intervals, thresholds: &[f64]) -> Option<(usize, Vec<u8>)> {
    let band_of = |cut: &f64| thresholds.partition_point(|other| other < cut) / BAND;
    let band = band_of(intervals.cuts.first()?);
    if band != band_of(intervals.cuts.last()?) {
        return None;
    }
    let is_inside = |rank: &u8| {
        let greatest = thresholds.get(band * BAND + usize::from(*rank));
        intervals.contains(greatest.copied().unwrap_or(f64::INFINITY))
    };
    Some((band, (0..=BAND as u8).filter(is_inside).collect()))
}

/// A bit for each of `bytes`, and for a missing value if that goes left.
fn byte_set(split: &FlatNode, mut bytes: Vec<u8>) -> [u8; 32] {
    let mut set = [0; 32];
    if split.sends_missing_left() {
        bytes.push(MISSING_RANK);
    }
    for byte in bytes {
        set[usize::from(byte / 8)] |= 1 << (byte % 8);
    }
    set
}
