//! What switching features make of a leaf's value, for a vector of leaves at once.

use fearless_simd::prelude::*;

/// One over 1, 2, 3 and so on, for as many factors as two counts of a byte can ask for.
static RECIPROCALS: [f64; 512] = {
    let mut reciprocals = [0.0; 512];
    let mut at = 0;
    while at < reciprocals.len() {
        reciprocals[at] = 1.0 / (at + 1) as f64;
        at += 1;
    }
    reciprocals
};

/// The shares of a leaf whose value is 1.
pub(crate) struct SwitchShares<S: Simd> {
    /// The chance that the switches are as the leaf needs them, when the path would enter it.
    pub at_start: S::f64s,
    /// The same, when the path would leave it.
    pub at_end: S::f64s,
    /// What each feature gains that must have switched.
    pub switched: S::f64s,
    /// What each feature loses that must not have.
    pub unswitched: S::f64s,
}

/// The moving features are in the leaf from `start` to `end`, both from 0 to 1. It needs
/// `n_switched` features to have switched, and `n_unswitched` not to have.
///
/// With `p` and `q` for those, the chance is `t^p (1 - t)^q` and the gain is the integral of
/// `t^(p - 1) (1 - t)^q`. Integration by parts builds both up one factor at a time.
#[inline(always)]
pub(crate) fn switch_shares<S: Simd>(
    simd: S,
    [start, end]: [S::f64s; 2],
    n_switched: S::f64s,
    n_unswitched: S::f64s,
) -> SwitchShares<S> {
    let one = S::f64s::splat(simd, 1.0);
    let n_factors = n_switched + n_unswitched;
    let mut at_start = one;
    let mut at_end = one;
    let mut switched = S::f64s::splat(simd, 0.0);
    let mut count = 0.0;
    for &reciprocal in &RECIPROCALS[..n_factors.reduce_max() as usize] {
        count += 1.0;
        let is_needed = n_factors.simd_ge(count);
        let is_rising = n_switched.simd_ge(count);
        at_start *= is_rising.select(start, is_needed.select(one - start, one));
        at_end *= is_rising.select(end, is_needed.select(one - end, one));
        let n_falling = (S::f64s::splat(simd, count) - n_switched).max(0.0);
        let next = n_falling.mul_add(switched, at_end - at_start) * reciprocal;
        switched = is_needed.select(next, switched);
    }
    // The derivative of the chance ties the two integrals together.
    let unswitched = n_switched.mul_add(switched, at_start - at_end) / n_unswitched.max(one);
    SwitchShares { at_start, at_end, switched, unswitched }
}

/// Converts counts, for which narrower vectors have no instruction.
#[inline(always)]
pub(crate) fn as_floats<S: Simd>(counts: S::u64s) -> S::f64s {
    // From 2^52 on, a mantissa counts whole numbers.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    S::f64s::from_bits(counts + WHOLE.to_bits()) - WHOLE
}
