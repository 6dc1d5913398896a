//! When a feature crosses a threshold, on a path that runs from time 0 to time 1.
//!
//! Times are rounded to multiples of 2^-32, and equal times are a tie. Without the grid, libraries
//! that store 1.5 as 1.5000000000000002 would break most true ties; unlike a tolerance, it is
//! transitive and the same in every tree.

/// Adding and then subtracting this rounds a time to the grid.
pub(crate) const GRID: f64 = (1 << 20) as f64;

/// The entry time of a leaf that holds the baseline. It is not 0, where a real crossing may lie.
pub(crate) const BEFORE_START: f64 = -1.0;
/// The exit time of a leaf that holds the row.
pub(crate) const AFTER_END: f64 = 2.0;

/// The time for finite ends that lie on opposite sides of `threshold`.
#[inline(always)]
pub(crate) fn crossing_time(threshold: f64, from: f64, to: f64) -> f64 {
    let scale = if (to - from).is_finite() { 1.0 } else { 0.5 };
    (scale * threshold - scale * from) / (scale * to - scale * from) + GRID - GRID
}
