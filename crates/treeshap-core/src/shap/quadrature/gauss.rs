//! Gauss-Legendre quadrature on [0, 1]: `n` points integrate any polynomial of degree below `2n`.

use std::f64::consts::PI;

/// The most points that a walk carries at once. More take several walks, which bounds its memory.
pub(in crate::shap) const PASS_POINTS: usize = 8;

/// The most points whose constants stay in registers when rows are in the lanes.
pub(super) const SHORT_PASS_POINTS: usize = 6;

/// Some points of a rule. Entries past `len` are harmless padding with no weight.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
pub(in crate::shap) struct Pass {
    pub points: [f64; PASS_POINTS],
    pub weights: [f64; PASS_POINTS],
    pub len: usize,
}

/// A rule, cut into passes of nearly equal length.
#[derive(Debug)]
pub(in crate::shap) struct GaussRule {
    /// For rows in the lanes, whose loops keep each point's constants in registers.
    pub short_passes: Vec<Pass>,
    /// For points in the lanes.
    pub full_passes: Vec<Pass>,
}

impl GaussRule {
    pub fn new(n_points: usize) -> Self {
        let rule = gauss_legendre(n_points);
        Self {
            short_passes: passes(&rule, SHORT_PASS_POINTS),
            full_passes: passes(&rule, PASS_POINTS),
        }
    }
}

fn passes(rule: &[(f64, f64)], longest: usize) -> Vec<Pass> {
    let pass = |part: &[(f64, f64)]| Pass {
        points: std::array::from_fn(|q| part.get(q).map_or(0.5, |&(point, _)| point)),
        weights: std::array::from_fn(|q| part.get(q).map_or(0.0, |&(_, weight)| weight)),
        len: part.len(),
    };
    rule.chunks(rule.len().div_ceil(rule.len().div_ceil(longest))).map(pass).collect()
}

/// The points and weights, by Newton's method on the Legendre polynomial of degree `n`.
pub(in crate::shap) fn gauss_legendre(n: usize) -> Vec<(f64, f64)> {
    let mut rule = vec![(0.0, 0.0); n];
    for i in 0..n.div_ceil(2) {
        let mut x = (PI * (i as f64 + 0.75) / (n as f64 + 0.5)).cos();
        for _ in 0..20 {
            let (value, slope) = legendre(n, x);
            x -= value / slope;
            if (value / slope).abs() < 1e-15 {
                break;
            }
        }
        let weight = 1.0 / ((1.0 - x) * (1.0 + x) * legendre(n, x).1.powi(2));
        rule[i] = ((1.0 - x) / 2.0, weight);
        rule[n - 1 - i] = ((1.0 + x) / 2.0, weight);
    }
    rule
}

/// The value and slope of the Legendre polynomial of degree `n`.
fn legendre(n: usize, x: f64) -> (f64, f64) {
    let mut previous = 1.0;
    let mut value = x;
    for k in (2..=n).map(|k| k as f64) {
        let next = ((2.0 * k - 1.0) * x * value - (k - 1.0) * previous) / k;
        previous = value;
        value = next;
    }
    (value, n as f64 * (previous - x * value) / ((1.0 - x) * (1.0 + x)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_match_an_independent_implementation() {
        for n in 2..=64 {
            let theirs = gauss_quad::GaussLegendre::new(n.try_into().unwrap());
            let mut theirs = theirs.as_node_weight_pairs().to_vec();
            theirs.sort_by(|a, b| a.0.total_cmp(&b.0));
            for ((point, weight), (x, w)) in gauss_legendre(n).into_iter().zip(theirs) {
                assert!((point - (1.0 + x) / 2.0).abs() < 1e-14, "{n} points");
                assert!((weight - w / 2.0).abs() < 1e-14, "{n} points");
            }
        }
    }

    #[test]
    fn the_highest_degree_is_integrated_exactly() {
        for n in [1, 7, 9, 100, 2500] {
            let degree = 2 * n as i32 - 1;
            let terms = GaussRule::new(n)
                .short_passes
                .into_iter()
                .flat_map(|p| p.points.into_iter().zip(p.weights));
            let integral: f64 = terms.map(|(t, w)| w * t.powi(degree)).sum();
            assert!((integral - 0.5 / n as f64).abs() < 1e-14, "{n} points");
        }
    }
}
