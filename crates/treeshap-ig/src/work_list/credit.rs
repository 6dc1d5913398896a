//! Shares out the leaves that a work list reached, and carries the amounts up to the partings.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use treeshap_core::engine::LANES;

use super::frontier::{BRANCH_SHIFT, Items, NODE, SLOT_BITS, SLOTS};
use super::list::{List, load};
use super::sinks::CreditSink;
use crate::general::beta;
use crate::paths::Job;
use crate::switches::{as_floats, switch_shares};
use crate::time::GRID;

/// The flags of a parting. Both its branches keep the features of the entry, as they do at a tie.
pub(super) const KEEPS_ENTRY: u64 = 1;
/// The same for the exit.
pub(super) const KEEPS_EXIT: u64 = 2;
pub(super) const IS_SWITCH: u64 = 4;
/// The parting's step lies above the flags, and its column where a link has it.
pub(super) const STEP_SHIFT: u32 = 3;

/// The amounts of a branch: what each feature gains that enters it and loses that leaves it. With
/// switches, also what each gains that must have switched and loses that must not have.
const ENTERING: usize = 0;
const LEAVING: usize = 1;
const SWITCHED: usize = 2;
/// How many amounts a branch has in a walk that meets no switch, and in one that does.
pub(super) const TIMED_AMOUNTS: usize = 2;
pub(super) const SWITCHING_AMOUNTS: usize = 4;

/// Entry `32 a + b` is the share of a leaf for each of `a` features that enter it, or leave it,
/// just as `b` others do the opposite.
static TIE_SHARES: LazyLock<[f64; 1024]> = LazyLock::new(|| {
    std::array::from_fn(|at| if at < 32 { 0.0 } else { beta(at / 32 - 1, at % 32) })
});

#[derive(Default)]
pub(super) struct Credits {
    /// For each arrival, its entry in [`TIE_SHARES`] for leaving, above that for entering.
    ties: Vec<u64>,
    /// For each amount and then each arrival, the factor that the switches give it.
    factors: [Vec<f64>; 4],
    /// The amounts of each branch.
    totals: Vec<f64>,
}

impl Credits {
    /// `AMOUNTS` is [`TIMED_AMOUNTS`] or [`SWITCHING_AMOUNTS`].
    #[inline(always)]
    pub fn add<S: Simd, const AMOUNTS: usize>(
        &mut self,
        simd: S,
        job: &Job<'_>,
        arrived: &Items,
        partings: &List<2>,
        sink: &mut impl CreditSink,
    ) {
        self.weigh::<S, AMOUNTS>(simd, arrived);
        // A branch that ends in a deferred subtree stays zero.
        self.totals.clear();
        self.totals.resize(AMOUNTS * (2 * partings.len() + 2), 0.0);
        let trees = &job.plan.model.trees()[job.trees.clone()];
        let roots = &job.plan.forest().roots[job.trees.clone()];
        let width = trees[0].outputs().len();
        for nth in 0..width {
            self.start_from_leaves::<AMOUNTS>(job, arrived.words(0), nth);
            if width == job.plan.model.n_outputs() {
                self.flow_up::<AMOUNTS>(partings, |_| nth, sink);
            } else {
                let tree_of = |node| &trees[roots.partition_point(|&root| root <= node) - 1];
                let output_of = |node| tree_of(node).outputs().start + nth;
                self.flow_up::<AMOUNTS>(partings, output_of, sink);
            }
        }
    }

    #[inline(always)]
    fn weigh<S: Simd, const AMOUNTS: usize>(&mut self, simd: S, arrived: &Items) {
        let count = arrived.len();
        if self.ties.len() < count + LANES {
            self.ties.resize(2 * count + LANES, 0);
            self.factors.iter_mut().for_each(|factors| factors.resize(2 * count + LANES, 0.0));
        }
        let zero = S::u64s::splat(simd, 0);
        let [_, entries, exits, switches] = arrived.padded();
        for first in (0..count).step_by(S::u64s::LEN) {
            let here = first..first + S::u64s::LEN;
            let entry = load(simd, entries, first);
            let exit = load(simd, exits, first);
            let n_entering = (entry & SLOTS).count_ones();
            let n_leaving = (exit & SLOTS).count_ones();
            // If the path only touches a corner of the leaf, those entering and leaving are one
            // tie.
            let is_corner = (entry >> SLOT_BITS).simd_eq(exit >> SLOT_BITS);
            let entering = n_entering << 5 | is_corner.select(n_leaving, zero);
            let leaving = n_leaving << 5 | is_corner.select(n_entering, zero);
            (leaving << 32 | entering).store_slice(&mut self.ties[here.clone()]);
            if AMOUNTS == SWITCHING_AMOUNTS {
                let switches = load(simd, switches, first);
                let shares = switch_shares::<S>(
                    simd,
                    [time_of::<S>(entry), time_of::<S>(exit)],
                    as_floats::<S>((switches & SLOTS).count_ones()),
                    as_floats::<S>((switches >> 32).count_ones()),
                );
                let shares = [shares.at_start, shares.at_end, shares.switched, shares.unswitched];
                for (factors, share) in self.factors.iter_mut().zip(shares) {
                    share.store_slice(&mut factors[here.clone()]);
                }
            }
        }
    }

    #[inline(always)]
    fn start_from_leaves<const AMOUNTS: usize>(
        &mut self,
        job: &Job<'_>,
        places: &[u64],
        nth: usize,
    ) {
        let forest = job.plan.forest();
        let width = job.plan.model.trees()[job.trees.start].outputs().len();
        let tie_shares = &*TIE_SHARES;
        let factors = self.factors.each_ref().map(|factors| &factors[..places.len()]);
        let totals = self.totals.as_chunks_mut::<AMOUNTS>().0;
        for (at, (&place, &ties)) in places.iter().zip(&self.ties).enumerate() {
            let value = forest.leaf(&forest.nodes[(place & NODE) as usize], width)[nth];
            let mut amounts = [job.weight * value; AMOUNTS];
            amounts[ENTERING] *= tie_shares[ties as usize % 1024];
            amounts[LEAVING] *= tie_shares[(ties >> 32) as usize % 1024];
            if AMOUNTS == SWITCHING_AMOUNTS {
                for (amount, factors) in amounts.iter_mut().zip(factors) {
                    *amount *= factors[at];
                }
            }
            totals[(place >> BRANCH_SHIFT) as usize] = amounts;
        }
    }

    #[inline(always)]
    fn flow_up<const AMOUNTS: usize>(
        &mut self,
        partings: &List<2>,
        output_of: impl Fn(u32) -> usize,
        sink: &mut impl CreditSink,
    ) {
        let totals = self.totals.as_chunks_mut::<AMOUNTS>().0;
        let partings = partings.words(0).iter().zip(partings.words(1));
        for (parting, (&place, &flags)) in partings.enumerate().rev() {
            let [before, after] = totals.as_chunks().0[parting + 1];
            let factor = |flag: u64| [0.0, 1.0][usize::from(flags & flag != 0)];
            let mut above: [f64; AMOUNTS] = std::array::from_fn(|at| before[at] + after[at]);
            above[ENTERING] = before[ENTERING] + factor(KEEPS_ENTRY) * after[ENTERING];
            above[LEAVING] = after[LEAVING] + factor(KEEPS_EXIT) * before[LEAVING];

            let is_switch = AMOUNTS == SWITCHING_AMOUNTS && flags & IS_SWITCH != 0;
            let gain = if is_switch { SWITCHED } else { ENTERING };
            // The gain after the parting, less the loss before it, which is the next amount.
            let credit = totals[2 * parting + 3][gain] - totals[2 * parting + 2][gain + 1];
            totals[(place >> BRANCH_SHIFT) as usize] = above;
            sink.credit(place, flags, output_of(place as u32), credit);
        }
    }
}

/// The time of an entry or an exit, held within the path.
#[inline(always)]
fn time_of<S: Simd>(moment: S::u64s) -> S::f64s {
    (S::f64s::from_bits((moment >> SLOT_BITS) + (GRID.to_bits() - 1)) - GRID).max(0.0).min(1.0)
}
