//! Sets of numbers that one threshold cannot describe.

use std::sync::Arc;

/// Cuts divide the numbers into stretches, each up to and including its cut. Every other stretch is
/// in the set. Cloning is cheap.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
pub struct Intervals {
    /// Finite and increasing.
    pub cuts: Arc<[f64]>,
    /// Whether the lowest stretch is in the set.
    pub starts_inside: bool,
}

impl Intervals {
    /// Whether a number is in the set. NaN is not.
    #[inline]
    pub fn contains(&self, value: f64) -> bool {
        let n_below = match self.cuts[..] {
            [a, b] => usize::from(a < value) + usize::from(b < value),
            _ => self.cuts.partition_point(|&cut| cut < value),
        };
        (n_below.is_multiple_of(2) == self.starts_inside) & !value.is_nan()
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.cuts.is_sorted_by(|a, b| a < b) && self.cuts.iter().all(|cut| cut.is_finite())
    }
}
