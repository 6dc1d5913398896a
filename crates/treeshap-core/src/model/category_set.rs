//! The codes that a categorical split tests for.

use std::sync::Arc;

use fearless_simd::prelude::*;

use crate::engine::Lanes;

/// Up to this many words, choosing among them in vectors beats looking each code up.
const MOST_VECTOR_WORDS: usize = 12;
const TWO_TO_52: f64 = (1_u64 << 52) as f64;

/// A set of category codes. Cloning is cheap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CategorySet(Arc<Codes>);

#[derive(Debug, PartialEq, Eq)]
struct Codes {
    sorted: Vec<u32>,
    /// The smaller codes again, as bits. Its length follows the number of codes and not the
    /// largest, so that one huge code in a file cannot claim memory.
    bits: Vec<u64>,
}

impl CategorySet {
    /// The codes, in increasing order.
    pub fn codes(&self) -> &[u32] {
        &self.0.sorted
    }

    /// Whether a prepared value is one of the codes. NaN and negative values are not.
    #[inline]
    pub fn contains(&self, value: f64) -> bool {
        let code = value as u32;
        let found = match self.0.bits.get(code as usize / 64) {
            Some(word) => word >> (code % 64) & 1 == 1,
            None => self.0.sorted.binary_search(&code).is_ok(),
        };
        found & (f64::from(code) == value)
    }

    /// The first `n_rows` lanes that hold one of the codes, as bits.
    #[inline(always)]
    pub(crate) fn members<S: Simd>(&self, simd: S, values: &Lanes, n_rows: usize) -> u64 {
        let words = &self.0.bits;
        if words.len() > MOST_VECTOR_WORDS {
            let codes = values.0[..n_rows].iter().rev();
            return codes.fold(0, |rows, &code| rows << 1 | u64::from(self.contains(code)));
        }
        values.passing(
            simd,
            #[inline(always)]
            |values| {
                // Adding 2^52 leaves a whole number in the low bits of the mantissa.
                let codes = (values + TWO_TO_52).to_bits() - TWO_TO_52.to_bits();
                let mut word = S::u64s::splat(simd, 0);
                for (at, &bits) in (0..).zip(words) {
                    word = (codes >> 6).simd_eq(at).select(S::u64s::splat(simd, bits), word);
                }
                ((word >> (codes & 63)) & 1).simd_eq(1)
            },
        )
    }
}

impl FromIterator<u32> for CategorySet {
    fn from_iter<I: IntoIterator<Item = u32>>(codes: I) -> Self {
        let mut sorted: Vec<u32> = codes.into_iter().collect();
        sorted.sort_unstable();
        sorted.dedup();
        let last_word = sorted.last().map_or(0, |&last| last as usize / 64);
        let mut bits = vec![0; last_word.min(sorted.len() + 16) + 1];
        for &code in &sorted {
            if let Some(word) = bits.get_mut(code as usize / 64) {
                *word |= 1 << (code % 64);
            }
        }
        Self(Arc::new(Codes { sorted, bits }))
    }
}
