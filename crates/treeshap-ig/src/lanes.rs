//! The walk for shallow trees: rows in the vector lanes, an interval of time going down, and the
//! first and last leaf value in it coming up. Where a path changes sides, its feature gets the
//! first value of the new side minus the last of the old.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use treeshap_core::engine::{FlatNode, Lanes};

use crate::plan::{Deferred, Paths, Plan};
use crate::time::{AFTER_END, BEFORE_START, GRID};

/// The crossing time of a path that stays on one side.
const NEVER: f64 = 3.0;

/// One tree to walk, for one tile and output.
pub(crate) struct Walk<'a> {
    pub plan: &'a Plan,
    pub tree: usize,
    /// Which of the tree's outputs.
    pub output: usize,
    pub paths: Paths<'a>,
    pub weight: f64,
}

#[derive(Default)]
pub(crate) struct Scratch {
    /// For each edge of the current path: the interval going down, replaced by the first and last
    /// value coming up. The root's is 0, and a split at depth `d` owns `2d + 1` and `2d + 2`.
    slots: Vec<[Lanes; 2]>,
    visits: Vec<Visit>,
}

#[derive(Clone, Copy)]
struct Visit {
    node: u32,
    slot: u32,
    depth: u32,
    /// The lanes whose path comes here.
    active: u64,
    /// Known once the node has been entered.
    sides: Option<Sides>,
}

/// The lanes that are on each side at the start of their interval, and at its end. Deferred lanes
/// are on neither.
#[derive(Clone, Copy)]
struct Sides {
    first: [u64; 2],
    last: [u64; 2],
}

#[simd]
pub(crate) fn add<S: Simd>(
    simd: S,
    walk: &Walk<'_>,
    sums: &mut [Lanes],
    deferred: &mut Vec<Deferred>,
    scratch: &mut Scratch,
) {
    let Scratch { slots, visits } = scratch;
    let (forest, tree) = (walk.plan.forest(), &walk.plan.model.trees()[walk.tree]);
    let n_vectors = Lanes::vectors::<S>(walk.paths.rows.n_rows);
    slots.resize(slots.len().max(2 * tree.depth() + 1), [Lanes::ZERO; 2]);
    for vector in 0..n_vectors {
        slots[0][0].store::<S>(vector, S::f64s::splat(simd, BEFORE_START));
        slots[0][1].store::<S>(vector, S::f64s::splat(simd, AFTER_END));
    }
    let active = walk.paths.rows.all_rows();
    visits.push(Visit { node: forest.roots[walk.tree], slot: 0, depth: 0, active, sides: None });

    while let Some(visit) = visits.pop() {
        let (node, left_slot) = (&forest.nodes[visit.node as usize], 2 * visit.depth + 1);
        let (above, below) = slots.split_at_mut(left_slot as usize);
        let own = &mut above[visit.slot as usize];
        let below: &mut [_; 2] = below.first_chunk_mut().expect("there are slots for every depth");
        let sides = match visit.sides {
            Some(sides) => sides,
            None => {
                let is_twig = node.has_leaf(0) && node.has_leaf(1);
                let sides = match is_twig {
                    true => descend::<S, false>(simd, walk, node, visit.active, own, below),
                    false => descend::<S, true>(simd, walk, node, visit.active, own, below),
                };
                let mut lanes = visit.active & !(sides.first[0] | sides.first[1]);
                while lanes != 0 && walk.output == 0 {
                    deferred.push(Deferred { node: visit.node, lane: lanes.trailing_zeros() });
                    lanes &= lanes - 1;
                }
                if !is_twig {
                    visits.push(Visit { sides: Some(sides), ..visit });
                    for side in [1, 0] {
                        let active = sides.first[side as usize] | sides.last[side as usize];
                        if active != 0 && !node.has_leaf(side) {
                            let (node, slot, depth) =
                                (node.left + side, left_slot + side, visit.depth + 1);
                            visits.push(Visit { node, slot, depth, active, sides: None });
                        }
                    }
                    continue;
                }
                sides
            }
        };

        let leaf = |side: u32| {
            let child = &forest.nodes[(node.left + side) as usize];
            node.has_leaf(side).then(|| forest.leaf(child, tree.outputs().len())[walk.output])
        };
        let (leaves, sums) = ([leaf(0), leaf(1)], &mut sums[node.column()]);
        let (zero, weight) = (S::f64s::splat(simd, 0.0), S::f64s::splat(simd, walk.weight));
        for vector in 0..n_vectors {
            // The first or last value on whichever side `lanes` puts each lane.
            macro_rules! value {
                ($end:literal, $lanes:expr) => {{
                    let mut value = zero;
                    for side in 0..2 {
                        let there = match leaves[side] {
                            Some(leaf) => S::f64s::splat(simd, leaf),
                            None => below[side][$end].load(simd, vector),
                        };
                        value = Lanes::mask(simd, $lanes[side], vector).select(there, value);
                    }
                    value
                }};
            }
            let jump = value!(0, sides.last) - value!(1, sides.first);
            let crossed = Lanes::mask(simd, sides.first[0] ^ sides.last[0], vector);
            sums.add_product(simd, vector, crossed.select(jump, zero), weight);
            own[0].store::<S>(vector, value!(0, sides.first));
            own[1].store::<S>(vector, value!(1, sides.last));
        }
    }
}

/// Finds each lane's sides and, if `CUT`, cuts its interval between the children.
#[inline(always)]
fn descend<S: Simd, const CUT: bool>(
    simd: S,
    walk: &Walk<'_>,
    node: &FlatNode,
    active: u64,
    [starts, ends]: &[Lanes; 2],
    [left, right]: &mut [[Lanes; 2]; 2],
) -> Sides {
    let (forest, Paths { rows, baselines }, column) =
        (walk.plan.forest(), walk.paths, node.column());
    let from_left = baselines.left_rows(simd, forest, node);
    let crossed = from_left ^ forest.left_rows(simd, node, rows);
    let (mut early, mut late, mut regular) = (0, 0, 0);
    for vector in (0..Lanes::vectors::<S>(rows.n_rows)).rev() {
        let from = baselines.load(simd, vector, column);
        let span = rows.values[column].load(simd, vector) - from;
        let time = (S::f64s::splat(simd, node.threshold) - from) / span + GRID - GRID;
        // A span that is not finite makes the time NaN, which counts as a tie below.
        let time = Lanes::mask(simd, crossed, vector)
            .select(span.mul_add(0.0, time), S::f64s::splat(simd, NEVER));
        let (start, end) = (starts.load(simd, vector), ends.load(simd, vector));
        early = early << S::f64s::LEN | time.simd_lt(start).to_bitmask();
        late = late << S::f64s::LEN | time.simd_gt(end).to_bitmask();
        regular = regular << S::f64s::LEN | (time.simd_gt(start) & time.simd_lt(end)).to_bitmask();
        if CUT {
            let (from_left, new_start, old_end) =
                (Lanes::mask(simd, from_left, vector), start.max(time), end.min(time));
            left[0].store::<S>(vector, from_left.select(start, new_start));
            left[1].store::<S>(vector, from_left.select(old_end, end));
            right[0].store::<S>(vector, from_left.select(new_start, start));
            right[1].store::<S>(vector, from_left.select(end, old_end));
        }
    }
    let switches = if walk.plan.switching[column] { crossed } else { 0 };
    let kept = active & (early | late | regular) & !switches;
    let (first_left, last_left) = (from_left ^ early, from_left ^ !late);
    Sides {
        first: [kept & first_left, kept & !first_left],
        last: [kept & last_left, kept & !last_left],
    }
}
