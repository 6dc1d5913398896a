//! The numeric splits as tests on bytes, so that one instruction tests eight times as many rows.
//!
//! A value's *rank* is how many of its column's thresholds are below it. It goes left at a split if
//! its rank is at most the threshold's own. A column with more thresholds than a byte can count is
//! cut into *bands*, each with a byte of its own.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::forest::{FlatNode, Forest};

/// The thresholds in a band. Ranks go up to this, which leaves one byte for a missing value.
pub(crate) const BAND: usize = 254;
pub(crate) const MISSING_RANK: u8 = u8::MAX;
const MOST_BANDS_A_COLUMN: usize = 3;

#[derive(Debug)]
pub(crate) struct Ranking {
    /// For each column, its distinct thresholds in increasing order, and its bands.
    pub columns: Vec<(Vec<f64>, Range<usize>)>,
    pub n_bands: usize,
    /// Each numeric split's test, at the number of its left child.
    pub tests: Vec<RankTest>,
}

/// A value goes right if its byte plus `offset`, wrapping and signed, is above `limit`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RankTest {
    pub band: u32,
    pub offset: i8,
    pub limit: i8,
}

impl Ranking {
    /// Gives `None` if there are so many thresholds that the bytes would save little.
    pub fn new(forest: &Forest, n_columns: usize) -> Option<Self> {
        let is_numeric = |node: &&FlatNode| !node.is_leaf() && !node.is_categorical();
        // Boosted trees repeat few thresholds many times, so they are merged before they are sorted.
        let mut seen = FxHashSet::default();
        let mut columns = vec![(Vec::new(), 0..0); n_columns];
        for node in forest.nodes.iter().filter(is_numeric) {
            if seen.insert((node.column(), node.threshold.to_bits())) {
                columns[node.column()].0.push(node.threshold);
            }
            if seen.len() > MOST_BANDS_A_COLUMN * BAND * n_columns {
                return None;
            }
        }
        let mut n_bands = 0;
        for (thresholds, bands) in &mut columns {
            thresholds.sort_unstable_by(f64::total_cmp);
            *bands = n_bands..n_bands + thresholds.len().div_ceil(BAND);
            n_bands = bands.end;
        }
        let mut tests = vec![RankTest::default(); forest.nodes.len()];
        for node in forest.nodes.iter().filter(is_numeric) {
            let (thresholds, bands) = &columns[node.column()];
            let rank = thresholds.partition_point(|&other| other < node.threshold);
            // Adding 1 wraps a missing value round to the lowest byte.
            let offset = i8::MIN + i8::from(node.sends_missing_left());
            tests[node.left as usize] = RankTest {
                band: (bands.start + rank / BAND) as u32,
                offset,
                limit: offset.wrapping_add_unsigned((rank % BAND) as u8),
            };
        }
        Some(Self { columns, n_bands, tests })
    }
}
