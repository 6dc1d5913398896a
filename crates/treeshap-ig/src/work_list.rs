//! The walk for deep trees and few rows: a list of (path, node, interval), moved down a level at a
//! time. A leaf adds its value to the feature that the path entered it by, and takes it from the
//! one that it left by.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use treeshap_core::engine::{Frontier, LANES, List, Sums};

use crate::plan::{Deferred, Paths, Plan};
use crate::time::GRID;

/// A *moment* is a crossing that sorts by time: its step on the grid, plus one, above its column.
const COLUMN_BITS: u32 = 28;
const START: u64 = 0;
const END: u64 = 1 << 62;

#[derive(Default)]
pub(crate) struct Scratch {
    /// An item is a place, tagged with its tree's first output, and the moments of entry and exit.
    frontier: Frontier,
    arrived: List<3>,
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
    let (forest, trees) = (walk.plan.forest(), &walk.plan.model.trees()[walk.trees.clone()]);
    let Scratch { frontier, arrived } = scratch;
    for (tree, &root) in
        trees.iter().zip(&forest.roots[walk.trees.clone()]).filter(|(tree, _)| tree.depth() > 0)
    {
        frontier.start(root, tree.outputs().start as u64, walk.paths.rows.n_rows, [START, END]);
    }
    arrived.clear();
    loop {
        let count = frontier.advance(forest, walk.paths.rows, walk.paths.baselines);
        if count == 0 {
            break;
        }
        arrived.reserve(count);
        for first in (0..count).step_by(S::u64s::LEN) {
            let visits = frontier.visits(simd, first);
            let ([places, enters, leaves], [to, from], nodes) =
                (visits.items, visits.values, &visits.nodes);
            arrived.push::<S>(visits.live & nodes.leaves(), visits.items);

            let (mut splits, from_right, span) =
                (visits.live & !nodes.leaves(), nodes.go_right(from), to - from);
            let crossed = splits & (from_right ^ nodes.go_right(to));
            let step = ((nodes.thresholds - from) / span + GRID).to_bits() - (GRID.to_bits() - 1);
            let moment = crossed
                .select(step << COLUMN_BITS | nodes.columns(), S::u64s::splat(simd, 2 * END));
            let ties = (moment ^ enters).min(moment ^ leaves).simd_lt(1 << COLUMN_BITS);
            let mut irregular = (crossed & (ties | !span.is_finite())).to_bitmask();
            if walk.plan.has_declared {
                let declared = |(lane, &column): (usize, &u64)| {
                    u64::from(walk.plan.switching.get(column as usize) == Some(&true)) << lane
                };
                irregular |= crossed.to_bitmask()
                    & nodes.columns().as_slice().iter().enumerate().map(declared).sum::<u64>();
            }
            if irregular != 0 {
                splits &= !S::mask64s::from_bitmask(simd, irregular);
                defer(&frontier.current.words(0)[first..], irregular, deferred);
            }
            let [before, after] = nodes.children(places, from_right);
            frontier
                .next
                .push::<S>(splits & enters.simd_lt(moment), [before, enters, leaves.min(moment)]);
            frontier
                .next
                .push::<S>(splits & moment.simd_lt(leaves), [after, enters.max(moment), leaves]);
        }
    }
    match trees[0].outputs().len() {
        1 => credit(walk, 1, arrived, sums),
        width => credit(walk, width, arrived, sums),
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
fn credit(walk: &Walk<'_>, width: usize, arrived: &List<3>, sums: &mut Sums) {
    let (forest, n_columns, sums) =
        (walk.plan.forest(), walk.paths.rows.values.len(), sums.tile_mut(walk.tile));
    for ((&place, &enters), &leaves) in
        arrived.words(0).iter().zip(arrived.words(1)).zip(arrived.words(2))
    {
        let (lane, first_output) =
            (Frontier::lane(place) % LANES, (place >> Frontier::TAG_SHIFT) as usize);
        // The start and the end of the path are nobody's doing.
        let weights = [
            [walk.weight, 0.0][usize::from(enters == START)],
            [-walk.weight, 0.0][usize::from(leaves == END)],
        ];
        for (output, value) in
            (first_output..).zip(forest.leaf(&forest.nodes[place as u32 as usize], width))
        {
            for (moment, weight) in [enters, leaves].into_iter().zip(weights) {
                sums[output * n_columns + (moment % (1 << COLUMN_BITS)) as usize].0[lane] +=
                    weight * value;
            }
        }
    }
}
