//! A [`Transform`] on eight coalitions at a time, where the standard library would take one.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::{f64x8, prelude::*};
use fearless_simd_macros::simd;

use crate::Link;
use crate::engine::{Octet, Transform};
use crate::model::link::apply_parts;
use crate::scale::Loss;

#[derive(Debug, Clone)]
pub(super) struct Curve {
    transform: Transform,
}

impl Curve {
    pub fn new(transform: Transform) -> Self {
        Self { transform }
    }

    pub fn n_results(&self) -> usize {
        self.transform.n_outputs()
    }

    /// Replaces the first outputs of `octets`, which are outputs by coalitions, by the results.
    #[simd]
    pub fn apply<S: Simd>(&self, simd: S, octets: &mut [Octet], label: f64) {
        let n_octets = octets.len() / self.transform.model().n_outputs();
        apply_link(simd, self.transform.link(), octets, n_octets);
        match self.transform.loss() {
            None => {}
            Some(Loss::Binary(factor)) => {
                for octet in octets {
                    let log_odds = octet.load(simd) * factor;
                    let linear = (-log_odds).max(0.0) * label + log_odds.max(0.0) * (1.0 - label);
                    *octet = Octet((linear + ln_1p(exp(-log_odds.abs()))).to_array());
                }
            }
            Some(Loss::Multiclass(factor)) => {
                for at in 0..n_octets {
                    let labelled = octets[label as usize * n_octets + at].load(simd);
                    let [largest, total] = exponentiate(simd, &mut octets[at..], n_octets, factor);
                    octets[at] = Octet(((largest - labelled) * factor + ln(total)).to_array());
                }
            }
            Some(Loss::Squared) => {
                for octet in &mut octets[..n_octets] {
                    let error = octet.load(simd) - label;
                    *octet = Octet((error * error).to_array());
                }
            }
            Some(loss) => {
                for at in 0..n_octets {
                    let probabilities = octets[loss.output(label) * n_octets + at].0;
                    octets[at] = Octet(probabilities.map(|output| loss.of_one(output, label)));
                }
            }
        }
    }
}

/// As [`Link::apply`], where each output is `n_octets` octets.
#[simd]
fn apply_link<S: Simd>(simd: S, link: &Link, octets: &mut [Octet], n_octets: usize) -> usize {
    let n_outputs = octets.len() / n_octets;
    match *link {
        Link::Identity => {}
        Link::Sigmoid(factor) => map(
            simd,
            octets,
            #[inline(always)]
            |raw| (exp(raw * -factor) + 1.0).recip(),
        ),
        Link::Affine([factor, shift]) => map(
            simd,
            octets,
            #[inline(always)]
            |raw| raw * factor + shift,
        ),
        Link::Clamped([least, greatest]) => map(
            simd,
            octets,
            #[inline(always)]
            |raw| raw.max(least).min(greatest),
        ),
        Link::Softmax(factor) => {
            for at in 0..n_octets {
                let [_, total] = exponentiate(simd, &mut octets[at..], n_octets, factor);
                let share = total.recip();
                for octet in octets[at..].iter_mut().step_by(n_octets) {
                    *octet = Octet((octet.load(simd) * share).to_array());
                }
            }
        }
        Link::Chain(ref links) => {
            let next = |n, link| apply_link(simd, link, &mut octets[..n * n_octets], n_octets);
            return links.iter().fold(n_outputs, next);
        }
        Link::Parts(ref parts) => {
            let apply = |link: &Link, run: &mut [Octet]| apply_link(simd, link, run, n_octets);
            return apply_parts(parts, octets, n_octets, apply);
        }
        Link::Mean(ref weights) => {
            let run = octets.len() / weights.len();
            for at in 0..run {
                let mut mean = f64x8::splat(simd, 0.0);
                for (octet, &weight) in octets[at..].iter().step_by(run).zip(weights.iter()) {
                    mean += octet.load(simd) * weight;
                }
                octets[at] = Octet(mean.to_array());
            }
            return run / n_octets;
        }
        _ if link.takes_each_alone() => {
            octets.iter_mut().for_each(|octet| octet.0 = octet.0.map(|raw| link.of_one(raw)));
        }
        _ => apply_one_by_one(link, octets, n_octets),
    }
    n_outputs
}

#[inline(always)]
fn map<S: Simd>(simd: S, octets: &mut [Octet], function: impl Fn(f64x8<S>) -> f64x8<S>) {
    for octet in octets {
        *octet = Octet(function(octet.load(simd)).to_array());
    }
}

fn apply_one_by_one(link: &Link, octets: &mut [Octet], n_octets: usize) {
    let mut outputs = vec![0.0; octets.len() / n_octets];
    for coalition in 0..8 * n_octets {
        let lane = coalition % 8;
        let own = &mut octets[coalition / 8..];
        for (output, octet) in outputs.iter_mut().zip(own.iter().step_by(n_octets)) {
            *output = octet.0[lane];
        }
        link.apply(&mut outputs);
        for (output, octet) in outputs.iter().zip(own.iter_mut().step_by(n_octets)) {
            octet.0[lane] = *output;
        }
    }
}

/// Replaces every `stride`th octet by `exp(factor * (octet - largest))`. Gives the largest, and the
/// sum of the new values.
#[inline(always)]
fn exponentiate<S: Simd>(
    simd: S,
    octets: &mut [Octet],
    stride: usize,
    factor: f64,
) -> [f64x8<S>; 2] {
    let mut largest = octets[0].load(simd);
    for octet in octets.iter().step_by(stride) {
        largest = largest.max(octet.load(simd));
    }
    let mut total = f64x8::splat(simd, 0.0);
    for octet in octets.iter_mut().step_by(stride) {
        let power = exp((octet.load(simd) - largest) * factor);
        total += power;
        *octet = Octet(power.to_array());
    }
    [largest, total]
}

/// Adding this rounds a number to a whole one, and leaves that in the low bits of the mantissa.
const ROUNDER: f64 = (3_u64 << 51) as f64;
const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// `1 / k!`, as far as f64 needs for arguments up to `ln(2) / 2`.
const EXP_SERIES: [f64; 14] = {
    let mut series = [1.0; 14];
    let mut k = 1;
    while k < series.len() {
        series[k] = series[k - 1] / k as f64;
        k += 1;
    }
    series
};

/// `exp(x)`, with `x` held within ±700 so that the result is a normal number.
#[inline(always)]
fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // The first part ends in zeros, so that its product with a power is exact.
    const LN_2_HEAD: f64 = f64::from_bits(LN_2.to_bits() >> 32 << 32);
    const LN_2_TAIL: f64 = (LN_2 - LN_2_HEAD) + 2.319_046_813_846_299_6e-17;

    let x = x.max(-700.0).min(700.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let rest = power.mul_add(-LN_2_TAIL, power.mul_add(-LN_2_HEAD, x));
    let mut sum = f64x8::splat(x.simd, EXP_SERIES[EXP_SERIES.len() - 1]);
    for &coefficient in EXP_SERIES.iter().rev().skip(1) {
        sum = sum.mul_add(rest, coefficient);
    }
    f64x8::from_bits(sum.to_bits() + (rounded.to_bits() << MANTISSA_BITS))
}

/// `ln(1 + x)` for `x` from 0 to 1, as the series of `2 atanh(x / (2 + x))`.
#[inline(always)]
fn ln_1p<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let ratio = x / (x + 2.0);
    // Terms this small change nothing, and their squares would be slow subnormal numbers.
    let square = ratio.max(1e-100) * ratio.max(1e-100);
    let mut sum = f64x8::splat(x.simd, 0.0);
    for k in (0..17).rev() {
        sum = sum.mul_add(square, 2.0 / f64::from(2 * k + 1));
    }
    sum * ratio
}

/// `ln(x)` for finite `x` of at least 1.
#[inline(always)]
fn ln<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let exponent = (x.to_bits() - 1_f64.to_bits()) >> MANTISSA_BITS;
    let mantissa = f64x8::from_bits(x.to_bits() - (exponent << MANTISSA_BITS));
    let exponent = f64x8::from_bits(exponent + ROUNDER.to_bits()) - ROUNDER;
    exponent.mul_add(LN_2, ln_1p(mantissa - 1.0))
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::SimdLevel;

    #[test]
    fn the_series_agree_with_the_standard_library() {
        for level in SimdLevel::available() {
            for step in 0..=1000 {
                let unit = f64::from(step) / 1000.0;
                let wide = 1400.0 * unit - 700.0;
                let large = 1.0 + 70_000.0 * unit.powi(4);
                let found = dispatch!(level.token(), simd => [
                    exp(f64x8::splat(simd, wide))[0],
                    ln_1p(f64x8::splat(simd, unit.powi(5)))[0],
                    ln(f64x8::splat(simd, large))[0],
                ]);
                let wanted = [wide.exp(), unit.powi(5).ln_1p(), large.ln()];
                for (found, wanted) in found.into_iter().zip(wanted) {
                    assert!((found - wanted).abs() <= 7e-16 * wanted, "{found} for {wanted}");
                }
            }
        }
    }
}
