//! The codes that a categorical split tests for.

use std::sync::Arc;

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

    /// The smaller codes, as bits.
    #[inline(always)]
    pub(crate) fn words(&self) -> &[u64] {
        &self.0.bits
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
