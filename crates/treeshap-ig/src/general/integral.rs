//! The integrals that weigh ties and switches.

/// `t^a (1 - t)^b`: the chance that by time `t` some `a` features have switched and `b` have not.
pub(super) fn chance(t: f64, a: usize, b: usize) -> f64 {
    // The usual powers are small, and a table of them needs no branch.
    let power = |x: f64, n: usize| {
        [1.0, x, x * x, x * x * x].get(n).copied().unwrap_or_else(|| x.powi(n as i32))
    };
    power(t, a) * power(1.0 - t, b)
}

/// The integral of [`chance`] over [0, 1], which is `a! b! / (a + b + 1)!`.
pub(crate) fn beta(a: usize, b: usize) -> f64 {
    SMALL_BETAS.get(a).and_then(|betas| betas.get(b)).copied().unwrap_or_else(|| long_beta(a, b))
}

const fn long_beta(a: usize, b: usize) -> f64 {
    let mut beta = 1.0 / (a + 1) as f64;
    let mut k = 0;
    while k < b {
        k += 1;
        beta = beta * k as f64 / (a + k + 1) as f64;
    }
    beta
}

static SMALL_BETAS: [[f64; 16]; 16] = {
    let mut betas = [[0.0; 16]; 16];
    let mut at = 0;
    while at < 256 {
        betas[at / 16][at % 16] = long_beta(at / 16, at % 16);
        at += 1;
    }
    betas
};

/// The integral of [`chance`] over an interval, clamped to [0, 1].
pub(super) fn integral([start, end]: [f64; 2], a: usize, b: usize) -> f64 {
    up_to(end, a, b) - up_to(start, a, b)
}

/// The integral of [`chance`] from 0 to `t`. Integrating by parts `b` times leaves only positive terms.
fn up_to(t: f64, a: usize, b: usize) -> f64 {
    if t <= 0.0 {
        return 0.0;
    }
    if t >= 1.0 {
        return beta(a, b);
    }
    let first = chance(t, a + 1, b) / (a + 1) as f64;
    let ratios = (0..b).map(|k| (b - k) as f64 / (a + k + 2) as f64 * t / (1.0 - t));
    if first.is_normal() {
        let mut term = first;
        let mut sum = first;
        for ratio in ratios {
            term *= ratio;
            sum += term;
        }
        return sum;
    }
    // The first term underflows, but later ones need not.
    let mut log_term = (a + 1) as f64 * t.ln() + b as f64 * (-t).ln_1p() - ((a + 1) as f64).ln();
    let mut sum = 0.0;
    for ratio in ratios {
        log_term += ratio.ln();
        sum += log_term.exp();
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integrals_match_their_antiderivatives() {
        assert!((integral([0.25, 0.5], 1, 1) - (1.0 / 12.0 - 5.0 / 192.0)).abs() < 1e-16);
        for b in [0, 3, 50, 5000] {
            for t in [1e-9, 0.3, 0.999_999] {
                let wanted = -(f64::from(b + 1) * f64::ln_1p(-t)).exp_m1() / f64::from(b + 1);
                assert!((integral([-1.0, t], 0, b as usize) - wanted).abs() < 1e-12, "{b} at {t}");
            }
        }
    }
}
