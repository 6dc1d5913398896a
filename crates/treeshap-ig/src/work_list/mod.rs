//! The walk for few rows, many ties and very deep trees: a list of (path, node, interval), moved
//! down a level at a time, so that every vector lane holds a real visit.
//!
//! Where a path changes sides within its interval, or at either end of it, or by a switch, the item
//! *parts* in two *branches*. Each leaf knows how many features tie at its entry and at its exit,
//! and how many switch, and so what each gets. Those amounts flow back up through the partings.
//!
//! ```text
//!   level 0:            [root, start..end, branch 0]             crosses at 0.4: parting 0
//!                        /                        \
//!   level 1:  [a, start..0.4, branch 2]    [b, 0.4..end, branch 3]
//!
//!   arrived:   the items that are at a leaf
//!   partings:  | parting 0 | parting 1 | ...    read backwards, each joins its two branches' amounts
//! ```
//!
//! [`frontier`] has the words of an item.

mod credit;
mod frontier;
mod list;
mod sinks;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use treeshap_core::Result;
use treeshap_core::engine::Portion;

use self::credit::{
    Credits, IS_SWITCH, KEEPS_ENTRY, KEEPS_EXIT, STEP_SHIFT, SWITCHING_AMOUNTS, TIMED_AMOUNTS,
};
use self::frontier::{
    BRANCH_SHIFT, COLUMN_SHIFT, END, Frontier, Items, MARK_SHIFT, NODE, SLOT_BITS, SWITCHING,
    TIMED, lane_of,
};
use self::list::{List, SLACK, load};
pub(crate) use self::sinks::{CreditSink, IntoOutlines, IntoSums};
use crate::paths::{Deferred, Job, lanes_of};
use crate::plan::{ALWAYS_SWITCHES, LAST_SLOT, MISSING_GOES_RIGHT, N_SLOTS};
use crate::time::GRID;

/// The step of a path that stays on one side.
const NEVER: u64 = END + 1;
/// A place must be able to number both branches of every parting.
const MOST_PARTINGS: usize = (1 << (63 - BRANCH_SHIFT)) - 16;
/// Trees join a list until it has so many items, which fill vectors and stay in the nearest cache.
const FEWEST_ITEMS: usize = 128;

#[derive(Default)]
pub(crate) struct WorkList {
    frontier: Frontier,
    /// The items that have come to a leaf.
    arrived: Items,
    /// The place of each parting, and its flags. Parting `k` starts the branch `2k + 2` before its
    /// feature changes sides, and `2k + 3` after.
    partings: List<2>,
    credits: Credits,
}

impl WorkList {
    /// Takes some `lanes` through each tree.
    #[simd]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        portion: &Portion<'_>,
        job: &Job<'_>,
        lanes: &[u64],
        sink: &mut impl CreditSink,
        deferred: &mut Vec<Deferred>,
    ) -> Result<()> {
        // An infinite end switches too, but that is rare, and is deferred if nothing else switches.
        let meets_switches = job.meets_switches();
        let forest = job.plan.forest();
        let mut first = job.trees.start;
        self.frontier.next.clear();
        for (tree, &lanes) in job.trees.clone().zip(lanes) {
            let root = forest.roots[tree];
            if !forest.nodes[root as usize].is_leaf() {
                self.frontier.start(simd, root, lanes);
            }
            if self.frontier.next.len() < FEWEST_ITEMS && tree + 1 < job.trees.end {
                continue;
            }
            let job = Job { trees: first..tree + 1, ..*job };
            first = tree + 1;
            let n_earlier = deferred.len();
            if meets_switches {
                self.descend::<S, SWITCHING>(simd, portion, &job, deferred)?;
                sink.begin(&job, &self.arrived, &self.partings, &deferred[n_earlier..]);
                self.credits.add::<S, SWITCHING_AMOUNTS>(
                    simd,
                    &job,
                    &self.arrived,
                    &self.partings,
                    sink,
                );
            } else {
                self.descend::<S, TIMED>(simd, portion, &job, deferred)?;
                sink.begin(&job, &self.arrived, &self.partings, &deferred[n_earlier..]);
                self.credits.add::<S, TIMED_AMOUNTS>(
                    simd,
                    &job,
                    &self.arrived,
                    &self.partings,
                    sink,
                );
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn descend<S: Simd, const WORDS: usize>(
        &mut self,
        simd: S,
        portion: &Portion<'_>,
        job: &Job<'_>,
        deferred: &mut Vec<Deferred>,
    ) -> Result<()> {
        self.arrived.clear();
        self.partings.clear();
        let forest = job.plan.forest();
        while self.frontier.next.len() > 0 {
            portion.check_stopped()?;
            self.frontier.advance::<WORDS>(job, forest);
            self.visit_level::<S, WORDS>(simd, deferred);
        }
        Ok(())
    }

    /// Moves every item on: to the arrivals, to one child, or to both.
    #[inline(always)]
    fn visit_level<S: Simd, const WORDS: usize>(&mut self, simd: S, deferred: &mut Vec<Deferred>) {
        let count = self.frontier.current.len();
        let [places, entries, exits, switches] = self.frontier.current.padded();
        let [thresholds, links, froms, tos] = &self.frontier.fetched;
        let thresholds = &thresholds[..count + SLACK];
        let links = &links[..count + SLACK];
        let froms = &froms[..count + SLACK];
        let tos = &tos[..count + SLACK];
        let is_full = self.partings.len() + count > MOST_PARTINGS;
        let mut next = self.frontier.next.writer(2 * count);
        let mut arrived = self.arrived.writer(count);
        let mut partings = self.partings.writer(count);

        let zero = S::u64s::splat(simd, 0);
        let counting = S::u64s::from_fn(simd, |lane| lane as u64);
        let mut first = 0;
        while first < count {
            let place = load(simd, places, first);
            let entry = load(simd, entries, first);
            let exit = load(simd, exits, first);
            let decided = if WORDS == SWITCHING { load(simd, switches, first) } else { zero };
            let link = load(simd, links, first);
            // A leaf is its own left child.
            let is_leaf = ((place ^ link) & NODE).simd_eq(0);
            let live = counting.cast_signed().simd_lt((count - first) as i64);
            arrived.push::<S, WORDS>(live & is_leaf, [place, entry, exit, decided]);

            let threshold = S::f64s::from_bits(load(simd, thresholds, first));
            let from = S::f64s::from_bits(load(simd, froms, first));
            let to = S::f64s::from_bits(load(simd, tos, first));
            let mut splits = live & !is_leaf;
            let SideChanges { from_right, moving, switching, step, bit, mut is_hard } =
                SideChanges::<S>::new::<WORDS>(simd, splits, link, threshold, [from, to]);

            let ties_entry = step.simd_eq(entry >> SLOT_BITS);
            let ties_exit = step.simd_eq(exit >> SLOT_BITS);
            let with_entry = ties_entry.select(entry, zero);
            let with_exit = ties_exit.select(exit, zero);
            is_hard |= !((with_entry | with_exit) & bit).simd_eq(0);
            if is_hard.any_true() | is_full {
                let is_hard = if is_full { moving | switching } else { is_hard };
                splits &= !is_hard;
                defer(&places[first..], is_hard.to_bitmask(), deferred);
            }

            // Signed comparisons are the cheaper, and steps are too small for the sign to matter.
            let mut is_past = step.cast_signed().simd_lt((entry >> SLOT_BITS).cast_signed());
            let is_ahead = step.cast_signed().simd_gt((exit >> SLOT_BITS).cast_signed());
            let parts_in_time = splits & !(is_past | is_ahead);
            let parts_by_switch = splits & switching & ((decided | decided >> 32) & bit).simd_eq(0);
            is_past |= switching & !(decided & bit).simd_eq(0);
            let parts = parts_in_time | parts_by_switch;

            let flags = link & (u64::MAX << COLUMN_SHIFT)
                | step << STEP_SHIFT
                | ties_entry.select(zero + KEEPS_ENTRY, zero)
                | ties_exit.select(zero + KEEPS_EXIT, zero)
                | switching.select(zero + (IS_SWITCH | KEEPS_ENTRY | KEEPS_EXIT), zero);
            let branch = ((counting + (partings.len() as u64 + 1)) << 1).expand(parts);
            partings.push::<S, 2>(parts, [place, flags]);

            let in_branch = place & ((1 << BRANCH_SHIFT) - 1) | branch << BRANCH_SHIFT;
            let left = parts.select(in_branch, place) & !NODE | link & NODE;
            let goes_right = from_right ^ is_past;
            let before = goes_right.select(left + 1, left);
            let after = goes_right.select(left, left + 1) + (1 << BRANCH_SHIFT);
            let moment = step << SLOT_BITS | bit;
            let early_exit = parts_in_time.select(moment | with_exit, exit);
            let late_entry = switching.select(entry, moment | with_entry);
            let switch = parts_by_switch.select(bit, zero);
            next.push::<S, WORDS>(splits, [before, entry, early_exit, decided | switch << 32]);
            next.push::<S, WORDS>(parts, [after, late_entry, exit, decided | switch]);
            first += S::u64s::LEN;
        }
    }
}

/// How a vector of paths change sides at their splits, whatever their intervals are.
struct SideChanges<S: Simd> {
    from_right: S::mask64s,
    /// The paths that change sides by moving.
    moving: S::mask64s,
    /// Those that change sides by a switch.
    switching: S::mask64s,
    /// When a moving path does so, or else [`NEVER`].
    step: S::u64s,
    /// The feature's slot, as a bit.
    bit: S::u64s,
    /// Those that this walk cannot follow.
    is_hard: S::mask64s,
}

impl<S: Simd> SideChanges<S> {
    #[inline(always)]
    fn new<const WORDS: usize>(
        simd: S,
        splits: S::mask64s,
        link: S::u64s,
        threshold: S::f64s,
        [from, to]: [S::f64s; 2],
    ) -> Self {
        let last_slot = S::u64s::splat(simd, LAST_SLOT as u64);
        let mut from_right = from.simd_gt(threshold);
        let mut to_right = to.simd_gt(threshold);
        let mut switches = S::mask64s::splat(simd, false);
        // Ties alone can do without marks: two features that share a slot by chance are deferred.
        let mut slot = ((link >> COLUMN_SHIFT) & 31).min(last_slot);
        if WORDS == SWITCHING {
            from_right |= from.is_nan() & has_flag::<S>(link, MISSING_GOES_RIGHT);
            to_right |= to.is_nan() & has_flag::<S>(link, MISSING_GOES_RIGHT);
            switches = !(from.is_finite() & to.is_finite()) | has_flag::<S>(link, ALWAYS_SWITCHES);
            slot = (link >> MARK_SHIFT) & (N_SLOTS as u64 - 1);
        }
        let crossed = splits & (from_right ^ to_right);
        let moving = crossed & !switches;
        let switching = crossed & switches;
        let span = to - from;
        let step = ((threshold - from) / span + GRID).to_bits() - (GRID.to_bits() - 1);
        Self {
            from_right,
            moving,
            switching,
            step: moving.select(step, S::u64s::splat(simd, NEVER)),
            bit: S::u64s::splat(simd, 1) << slot,
            is_hard: moving & !span.is_finite() | switching & slot.simd_eq(last_slot),
        }
    }
}

#[inline(always)]
fn has_flag<S: Simd>(links: S::u64s, flag: u8) -> S::mask64s {
    let flag = u64::from(flag) << MARK_SHIFT;
    (links & flag).simd_eq(flag)
}

#[cold]
fn defer(places: &[u64], items: u64, deferred: &mut Vec<Deferred>) {
    for place in lanes_of(items).map(|item| places[item]) {
        deferred.push(Deferred { node: (place & NODE) as u32, lane: lane_of(place) as u32 });
    }
}
