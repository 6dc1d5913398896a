//! Categorical splits as tables of one size, so that testing a small code takes no branch.

use fearless_simd::{prelude::*, u8x32};
use treeshap_core::Test;
use treeshap_core::engine::{FlatNode, Forest, LANES, Lanes};

/// The codes that a table covers.
const N_CODES: usize = 256;

/// For each categorical split, a bit for each code that goes left, and then one for a missing
/// value.
pub(crate) struct SmallSets(Vec<[u8; N_CODES / 8 + 1]>);

/// One column of a tile, as positions in those tables.
#[derive(Clone)]
pub(crate) struct SmallCodes {
    bytes: [u8; LANES],
    /// The bit within that byte, or 0 for a missing value.
    bits: [u8; LANES],
    missing: u64,
}

impl SmallCodes {
    /// None if the tables do not cover one of the first `n_rows` values.
    pub fn new(values: &Lanes, n_rows: usize, missing: u64) -> Option<Self> {
        let mut codes = Self { bytes: [0; LANES], bits: [0; LANES], missing };
        let mut is_covered = true;
        for (lane, &value) in values.0[..n_rows].iter().enumerate() {
            let code = value as u8;
            is_covered &= (f64::from(code) == value) | value.is_nan();
            codes.bytes[lane] = code / 8;
            codes.bits[lane] = u8::from(!value.is_nan()) << (code % 8);
        }
        is_covered.then_some(codes)
    }
}

impl SmallSets {
    pub fn new(forest: &Forest) -> Self {
        let mut tables = Vec::new();
        if !forest.has_sets() {
            return Self(tables);
        }
        for node in forest.nodes.iter().filter(|node| node.tests_set()) {
            let Test::OneOf(set) = forest.set(node) else { continue };
            let mut table = [0; N_CODES / 8 + 1];
            for &code in set.codes().iter().take_while(|&&code| code < N_CODES as u32) {
                table[code as usize / 8] |= 1 << (code % 8);
            }
            table[N_CODES / 8] = u8::from(node.sends_missing_left());
            tables.resize(tables.len().max(Self::position(node) + 1), table);
            tables[Self::position(node)] = table;
        }
        Self(tables)
    }

    /// A categorical split keeps the number of its set where others keep their threshold.
    #[inline(always)]
    fn position(node: &FlatNode) -> usize {
        node.threshold as u32 as usize
    }

    /// As [`Forest::goes_right`], for a categorical split.
    #[inline(always)]
    pub fn goes_right(&self, forest: &Forest, node: &FlatNode, value: f64) -> bool {
        // A missing value fails this comparison and the last two, and so takes the last bit.
        let bounded = if value < N_CODES as f64 { value } else { N_CODES as f64 };
        let code = bounded as u32;
        if (f64::from(code) != bounded) | (value >= N_CODES as f64) {
            return forest.goes_right(node, value);
        }
        self.0[Self::position(node)][code as usize / 8] >> (code % 8) & 1 == 0
    }

    /// As [`Forest::left_rows`], for a categorical split.
    #[inline(always)]
    pub fn left_rows<S: Simd>(&self, simd: S, node: &FlatNode, codes: &SmallCodes) -> u64 {
        let table = u8x32::from_slice(simd, &self.0[Self::position(node)][..N_CODES / 8]);
        let mut left = if node.sends_missing_left() { codes.missing } else { 0 };
        for first in [0, 32] {
            let bytes = table.swizzle_dyn(u8x32::from_slice(simd, &codes.bytes[first..][..32]));
            let bits = bytes & u8x32::from_slice(simd, &codes.bits[first..][..32]);
            left |= (!bits.simd_eq(0)).to_bitmask() << first;
        }
        left
    }
}
