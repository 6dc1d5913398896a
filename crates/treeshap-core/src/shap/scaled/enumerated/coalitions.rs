//! Evaluates a pair's game on a block of coalitions, and shares the results among its players.
//!
//! A coalition is a number with a bit for each player, read in three parts:
//!
//! ```text
//!   | which block | which octet of the block | which of the octet's 8 lanes |
//!      high bits           middle bits                  3 low bits
//! ```
//!
//! Within a block, the raw output is a polynomial in the middle bits. A leaf is its value times
//! `bit` for each player that it needs known, and `1 - bit` for each that it needs unknown. The
//! leaves give the coefficients, and subset sums then evaluate the polynomial everywhere.

use fearless_simd::{f64x8, prelude::*};
use fearless_simd_macros::simd;

use crate::engine::{Octet, Portion};
use crate::shap::reach::JointLeaves;
use crate::{Ensemble, Index, Result};

const LANE_BITS: usize = 3;
/// The most octets in a block, unless each output has only one. They fit a second-level cache.
const BLOCK_OCTETS: usize = 1 << 11;

/// Entry `[known][unknown]` is 1 in the lanes that have those low bits set and clear, else 0.
static LANES_REACHED: [[Octet; 8]; 8] = {
    let mut table = [[Octet::ZERO; 8]; 8];
    let mut at = 0;
    while at < 8 * 8 * 8 {
        let known = at / 64;
        let unknown = at / 8 % 8;
        let lane = at % 8;
        if lane & (known | unknown) == known {
            table[known][unknown].0[lane] = 1.0;
        }
        at += 1;
    }
    table
};

/// How the coalitions of one game are cut up.
#[derive(Debug, Clone, Copy)]
pub(super) struct BitLayout {
    middle_bits: usize,
    high_bits: usize,
    n_outputs: usize,
}

impl BitLayout {
    pub fn new(n_players: usize, n_outputs: usize) -> Self {
        let above_lanes = n_players.saturating_sub(LANE_BITS);
        let middle_bits = above_lanes.min((BLOCK_OCTETS / n_outputs).max(1).ilog2() as usize);
        Self { middle_bits, high_bits: above_lanes - middle_bits, n_outputs }
    }

    /// A game of fewer than three is filled up with players that change nothing.
    pub fn n_players(self) -> usize {
        LANE_BITS + self.middle_bits + self.high_bits
    }

    pub fn n_blocks(self) -> usize {
        1 << self.high_bits
    }

    pub fn block_numbers(self) -> usize {
        self.n_outputs << (LANE_BITS + self.middle_bits)
    }
}

/// What a coalition's result is worth to a player, by the number of its bits above the lanes.
///
/// Every player loses `charge` times it, and each member gets `credit` times it back. That is the
/// usual sum of marginal contributions, with each coalition visited once.
#[derive(Debug)]
pub(super) struct SizeWeights {
    charge: Vec<Octet>,
    credit: Vec<Octet>,
}

impl SizeWeights {
    pub fn new(index: Index, n_players: usize) -> Self {
        let n_players = n_players.max(LANE_BITS);
        // The weight of joining a coalition of each size. No one can join the full one.
        let mut joining = vec![0.0; n_players + 1];
        let mut n_coalitions = 1.0;
        for (size, weight) in joining[..n_players].iter_mut().enumerate() {
            *weight = match index {
                Index::Shapley => 1.0 / (n_players as f64 * n_coalitions),
                Index::Banzhaf => 0.5_f64.powi(n_players as i32 - 1),
            };
            n_coalitions = n_coalitions * (n_players - 1 - size) as f64 / (size + 1) as f64;
        }
        let by_size = |weight: &dyn Fn(usize) -> f64| {
            let octet = |above: usize| {
                Octet(std::array::from_fn(|lane| weight(above + lane.count_ones() as usize)))
            };
            (0..=n_players - LANE_BITS).map(octet).collect()
        };
        Self {
            charge: by_size(&|size| joining[size]),
            credit: by_size(&|size| {
                if size == 0 { 0.0 } else { joining[size - 1] + joining[size] }
            }),
        }
    }
}

/// A number for each output and then each coalition of a block.
pub(super) struct CoalitionBlock {
    layout: BitLayout,
    octets: Vec<Octet>,
}

impl CoalitionBlock {
    pub fn new(layout: BitLayout) -> Self {
        Self { layout, octets: Vec::new() }
    }

    pub fn octets_mut(&mut self) -> &mut [Octet] {
        &mut self.octets
    }

    /// Fills in the raw outputs of block `number`.
    #[simd]
    pub fn evaluate<S: Simd>(
        &mut self,
        simd: S,
        portion: &Portion<'_>,
        model: &Ensemble,
        joint: &JointLeaves,
        number: usize,
    ) -> Result<()> {
        let forest = model.forest();
        let middle_bits = self.layout.middle_bits;
        let n_octets = 1 << middle_bits;
        self.octets.clear();
        self.octets.resize(self.layout.n_outputs * n_octets, Octet::ZERO);
        for (octets, &offset) in self.octets.chunks_exact_mut(n_octets).zip(&joint.offsets) {
            octets[0] = Octet([offset; 8]);
        }
        for leaf in &joint.leaves {
            let known = leaf.known as usize;
            let unknown = leaf.unknown as usize;
            let high = |players: usize| players >> (LANE_BITS + middle_bits);
            if number & high(known | unknown) != high(known) {
                continue;
            }
            portion.check_stopped()?;
            let middle = |players: usize| (players >> LANE_BITS) & (n_octets - 1);
            let lanes = LANES_REACHED[known % 8][unknown % 8].load(simd);
            let outputs = model.trees()[leaf.tree as usize].outputs();
            let values = forest.leaf(&forest.nodes[leaf.node as usize], outputs.len());
            for (output, &value) in outputs.zip(values) {
                let octets = &mut self.octets[output * n_octets..][..n_octets];
                add_leaf(simd, octets, middle(known), middle(unknown), lanes * value);
            }
        }
        for octets in self.octets.chunks_exact_mut(n_octets) {
            sum_subsets(simd, octets);
        }
        Ok(())
    }

    /// Adds what block `number` gives to `values`, which are players by results. The block's first
    /// outputs must hold the results, and are used up.
    #[simd]
    pub fn share_out<S: Simd>(
        &mut self,
        simd: S,
        number: usize,
        weights: &SizeWeights,
        values: &mut [f64],
    ) {
        let BitLayout { middle_bits, high_bits, .. } = self.layout;
        let n_results = values.len() / self.layout.n_players();
        let charges = &weights.charge[number.count_ones() as usize..];
        let credits = &weights.credit[number.count_ones() as usize..];
        let results = self.octets.chunks_exact_mut(1 << middle_bits).take(n_results);
        for (result, octets) in results.enumerate() {
            let mut charge = f64x8::splat(simd, 0.0);
            for (at, octet) in octets.iter_mut().enumerate() {
                let size = at.count_ones() as usize;
                charge += octet.load(simd) * charges[size].load(simd);
                *octet = Octet((octet.load(simd) * credits[size].load(simd)).to_array());
            }
            let charge = charge.reduce_sum();
            let mut give = |player: usize, credit: f64| {
                values[player * n_results + result] += credit - charge;
            };
            // The upper half has the top player in it. Folding it down takes that player out.
            for bit in (0..middle_bits).rev() {
                let (without, with) = octets.split_at_mut(1 << bit);
                let mut credit = f64x8::splat(simd, 0.0);
                for (without, with) in without.iter_mut().zip(with) {
                    credit += with.load(simd);
                    *without = Octet((without.load(simd) + with.load(simd)).to_array());
                }
                give(LANE_BITS + bit, credit.reduce_sum());
            }
            let folded = octets[0].load(simd);
            for bit in 0..LANE_BITS {
                give(bit, (folded * LANES_REACHED[1 << bit][0].load(simd)).reduce_sum());
            }
            for bit in 0..high_bits {
                let credit = if number >> bit & 1 == 1 { folded.reduce_sum() } else { 0.0 };
                give(LANE_BITS + middle_bits + bit, credit);
            }
        }
    }
}

/// Multiplies out a leaf's factors: each subset of its unknown players gives one coefficient.
#[inline(always)]
fn add_leaf<S: Simd>(simd: S, octets: &mut [Octet], known: usize, unknown: usize, value: f64x8<S>) {
    let mut subset = unknown;
    loop {
        let sign = [1.0, -1.0][subset.count_ones() as usize % 2];
        let octet = &mut octets[known | subset];
        *octet = Octet(value.mul_add(sign, octet.load(simd)).to_array());
        if subset == 0 {
            return;
        }
        subset = (subset - 1) & unknown;
    }
}

/// Replaces each octet by the sum of those whose number is a subset of its own.
#[inline(always)]
fn sum_subsets<S: Simd>(simd: S, octets: &mut [Octet]) {
    let mut stride = 1;
    // Two bits in a pass halve the trips to memory.
    while 4 * stride <= octets.len() {
        for quarters in octets.chunks_exact_mut(4 * stride) {
            let (neither, rest) = quarters.split_at_mut(stride);
            let (first, rest) = rest.split_at_mut(stride);
            let (second, both) = rest.split_at_mut(stride);
            for at in 0..stride {
                let with_first = neither[at].load(simd) + first[at].load(simd);
                let with_both = with_first + second[at].load(simd) + both[at].load(simd);
                first[at] = Octet(with_first.to_array());
                second[at] = Octet((neither[at].load(simd) + second[at].load(simd)).to_array());
                both[at] = Octet(with_both.to_array());
            }
        }
        stride *= 4;
    }
    if stride < octets.len() {
        let (without, with) = octets.split_at_mut(stride);
        for (without, with) in without.iter().zip(with) {
            *with = Octet((without.load(simd) + with.load(simd)).to_array());
        }
    }
}
