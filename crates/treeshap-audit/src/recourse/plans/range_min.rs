//! The least of any run of a list of numbers, in constant time.

use std::ops::Range;

/// Level `k` holds the least of each window of `2^k` numbers. Two windows cover any run.
#[derive(Debug, Default)]
pub(super) struct RangeMin {
    levels: Vec<f64>,
    len: usize,
}

impl RangeMin {
    /// Starts again, with other numbers. No run may be longer than `longest`.
    pub fn fill(&mut self, numbers: impl Iterator<Item = f64>, longest: usize) {
        self.levels.clear();
        self.levels.extend(numbers);
        self.len = self.levels.len();
        for level in 0..longest.max(1).ilog2() as usize {
            self.levels.extend_from_within(level * self.len..);
            let (below, above) = self.levels[level * self.len..].split_at_mut(self.len);
            for (least, &next) in above.iter_mut().zip(&below[1 << level..]) {
                *least = lesser(*least, next);
            }
        }
    }

    /// The run must not be empty.
    #[inline]
    pub fn of(&self, run: Range<usize>) -> f64 {
        let level = run.len().ilog2() as usize;
        let start = level * self.len;
        lesser(self.levels[start + run.start], self.levels[start + run.end - (1 << level)])
    }
}

/// `f64::min` without its care for NaN, which takes several instructions.
#[inline(always)]
pub(super) fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// Likewise `f64::max`.
#[inline(always)]
pub(super) fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
