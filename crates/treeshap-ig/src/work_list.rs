//! The walk for deep trees and few rows: a list of (path, node, interval), moved down a level at a
//! time.
//!
//! Where a path changes sides within its interval, or at either end of it, the item *parts* in two.
//! Each leaf knows how many features tie at its entry and at its exit, and so what each gets. Those
//! amounts then flow back up through the partings.

use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use treeshap_core::engine::{Frontier, LANES, List, Sums};

use crate::general::beta;
use crate::plan::{Deferred, Paths, Plan};
use crate::time::GRID;

/// A *moment* is a step on the grid, plus one, above a bit for each feature that crosses then.
/// Features share bits, and a path on which two of those tie goes to the general walk.
const FEATURE_BITS: u32 = 30;
const FEATURES: u64 = (1 << FEATURE_BITS) - 1;
const START: u64 = 0;
const END: u64 = 1 << 33;
/// The step of a path that stays on one side.
const NEVER: u64 = END + 1;

const TAG: u32 = Frontier::TAG_SHIFT;
/// A place's tag must be able to number both branches of every parting.
const MOST_PARTINGS: usize = (1 << (63 - TAG)) - 16;

/// Entry `32 a + b` is the share of a leaf for each of `a` features that enter it, or leave it,
/// just as `b` others do the opposite.
static SHARES: LazyLock<[f64; 1024]> = LazyLock::new(|| {
    std::array::from_fn(|at| if at < 32 { 0.0 } else { beta(at / 32 - 1, at % 32) })
});

#[derive(Default)]
pub(crate) struct Scratch {
    /// An item is a place, tagged with its latest branch, and the moments of entry and exit.
    /// Parting `k` starts the branch `2k + 2` before its time, and `2k + 3` after it.
    frontier: Frontier,
    /// The place of each visit to a leaf, and its entries in [`SHARES`] for entering and leaving.
    arrived: List<2>,
    /// The place of each parting, and its column above two bits: whether it ties with the exit, and
    /// with the entry.
    partings: List<2>,
    /// For each branch, what each feature gets that enters it, and loses that leaves it.
    totals: Vec<[f64; 2]>,
}

/// Some trees with leaves of one width to walk together, for one tile.
pub(crate) struct Walk<'a> {
    pub plan: &'a Plan,
    pub trees: Range<usize>,
    pub paths: Paths<'a>,
    pub tile: usize,
    pub weight: f64,
}

#[simd]
pub(crate) fn add<S: Simd>(
    simd: S,
    walk: &Walk<'_>,
    sums: &mut Sums,
    deferred: &mut Vec<Deferred>,
    scratch: &mut Scratch,
) {
    let (forest, Scratch { frontier, arrived, partings, .. }) = (walk.plan.forest(), &mut *scratch);
    for &root in
        forest.roots[walk.trees.clone()].iter().filter(|&&root| !walk.plan.node(root).is_leaf())
    {
        frontier.start(root, 0, walk.paths.rows.n_rows, [START, END << FEATURE_BITS]);
    }
    arrived.clear();
    partings.clear();
    let (zero, even) =
        (S::u64s::splat(simd, 0), S::u64s::from_fn(simd, |lane| 2 * lane as u64 + 2));
    loop {
        let count = frontier.advance(forest, walk.paths.rows, walk.paths.baselines);
        if count == 0 {
            break;
        }
        arrived.reserve(count);
        partings.reserve(count);
        let is_unusual = walk.plan.has_declared || partings.count() + count > MOST_PARTINGS;
        for first in (0..count).step_by(S::u64s::LEN) {
            let visits = frontier.visits(simd, first);
            let ([places, enters, leaves], [to, from], nodes) =
                (visits.items, visits.values, &visits.nodes);
            let (entry, exit) = (enters >> FEATURE_BITS, leaves >> FEATURE_BITS);
            let (entering, leaving) =
                ((enters & FEATURES).count_ones(), (leaves & FEATURES).count_ones());
            let shares = entering << 5
                | leaving << 21
                | entry.simd_eq(exit).select(leaving | entering << 16, zero);
            arrived.push::<S>(visits.live & nodes.leaves(), [places, shares]);

            let (mut splits, from_right, span) =
                (visits.live & !nodes.leaves(), nodes.go_right(from), to - from);
            let crossed = splits & (from_right ^ nodes.go_right(to));
            let step = ((nodes.thresholds - from) / span + GRID).to_bits() - (GRID.to_bits() - 1);
            let (step, columns) = (crossed.select(step, zero + NEVER), nodes.columns());
            let bit = (zero + 1) << (columns & 31).min(zero + u64::from(FEATURE_BITS - 1));
            let (ties_entry, ties_exit) = (step.simd_eq(entry), step.simd_eq(exit));
            let (with_entry, with_exit) =
                (ties_entry.select(enters, zero), ties_exit.select(leaves, zero));
            let mut irregular = (crossed
                & (!((with_entry | with_exit) & bit).simd_eq(0) | !span.is_finite()))
            .to_bitmask();
            if is_unusual {
                irregular |=
                    crossed.to_bitmask() & unusual(walk.plan, columns.as_slice(), partings.count());
            }
            if irregular != 0 {
                splits &= !S::mask64s::from_bitmask(simd, irregular);
                defer(&frontier.current.words(0)[first..], irregular, deferred);
            }

            let is_past = step.simd_lt(entry);
            let parts = splits & !is_past & step.simd_le(exit);
            let branches = (even + 2 * partings.count() as u64).expand(parts) << TAG;
            partings.push::<S>(
                parts,
                [
                    places,
                    columns << 2
                        | ties_exit.select(zero + 2, zero)
                        | ties_entry.select(zero + 1, zero),
                ],
            );
            let places = parts.select(places & ((1 << TAG) - 1) | branches, places);
            let ([first, after], moment) =
                (nodes.children(places, from_right ^ is_past), step << FEATURE_BITS | bit);
            frontier
                .next
                .push::<S>(splits, [first, enters, parts.select(moment | with_exit, leaves)]);
            frontier.next.push::<S>(parts, [after + (1 << TAG), moment | with_entry, leaves]);
        }
    }
    match walk.plan.model.n_outputs() {
        1 => credit(walk, 1, |_| 0, sums, scratch),
        _ => {
            let (trees, roots) =
                (&walk.plan.model.trees()[walk.trees.clone()], &forest.roots[walk.trees.clone()]);
            let first_output =
                |node| trees[roots.partition_point(|&root| root <= node) - 1].outputs().start;
            credit(walk, trees[0].outputs().len(), first_output, sums, scratch)
        }
    }
}

/// The lanes whose feature was declared as switching, or all if no more partings can be numbered.
fn unusual(plan: &Plan, columns: &[u64], n_partings: usize) -> u64 {
    let is_declared = |(lane, &column): (usize, &u64)| {
        u64::from(plan.switching.get(column as usize) == Some(&true)) << lane
    };
    if n_partings > MOST_PARTINGS {
        u64::MAX
    } else {
        columns.iter().enumerate().map(is_declared).sum()
    }
}

#[cold]
fn defer(places: &[u64], mut lanes: u64, deferred: &mut Vec<Deferred>) {
    while lanes != 0 {
        let place = places[lanes.trailing_zeros() as usize];
        deferred.push(Deferred { node: place as u32, lane: Frontier::lane(place) as u32 });
        lanes &= lanes - 1;
    }
}

#[inline(always)]
fn credit(
    walk: &Walk<'_>,
    width: usize,
    first_output: impl Fn(u32) -> usize,
    sums: &mut Sums,
    scratch: &mut Scratch,
) {
    let (Scratch { arrived, partings, totals, .. }, shares) = (scratch, &*SHARES);
    let (forest, n_columns, sums) =
        (walk.plan.forest(), walk.paths.rows.values.len(), sums.tile_mut(walk.tile));
    // A branch that ends in a deferred subtree stays zero.
    totals.clear();
    totals.resize(2 * partings.count() + 2, [0.0; 2]);
    for nth in 0..width {
        for (&place, &entries) in arrived.words(0).iter().zip(arrived.words(1)) {
            let value = walk.weight * forest.leaf(&forest.nodes[place as u32 as usize], width)[nth];
            totals[(place >> TAG) as usize] =
                [entries, entries >> 16].map(|entry| value * shares[entry as usize % 1024]);
        }
        for (parting, (&place, &word)) in
            partings.words(0).iter().zip(partings.words(1)).enumerate().rev()
        {
            let ([before, after], ties) = (
                totals.as_chunks().0[parting + 1],
                [word, word >> 1].map(|bit| [0.0, 1.0][bit as usize % 2]),
            );
            totals[(place >> TAG) as usize] =
                [before[0] + ties[0] * after[0], after[1] + ties[1] * before[1]];
            let at = (first_output(place as u32) + nth) * n_columns + (word >> 2) as usize;
            sums[at].0[Frontier::lane(place) % LANES] += after[0] - before[1];
        }
    }
}
