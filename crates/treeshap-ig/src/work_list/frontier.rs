//! The visits of one level, and the plain loop that fetches what they need.
//!
//! An item has four words, the last of which only a walk that meets switches uses:
//!
//! ```text
//!   place     | branch: 26 bits | lane: 6 | node: 32                   |
//!   entry     | step on the grid, plus one: 34 | slots that cross: 30  |
//!   exit      | the same                                               |
//!   switches  | slots that must not have switched: 32 | that must: 32  |
//! ```
//!
//! Its node is fetched as a threshold and one more word:
//!
//! ```text
//!   link      | column: 24 bits | mark, with switches: 8 | left child: 32 |
//! ```

use fearless_simd::prelude::*;
use treeshap_core::engine::{Forest, LANES};

use super::list::{List, SLACK};
use crate::paths::{Job, Paths};
use crate::plan::IgPlan;

pub(super) const NODE: u64 = u32::MAX as u64;
pub(super) const BRANCH_SHIFT: u32 = 38;
pub(super) const MARK_SHIFT: u32 = 32;
pub(super) const COLUMN_SHIFT: u32 = 40;
pub(super) const SLOT_BITS: u32 = 30;
pub(super) const SLOTS: u64 = (1 << SLOT_BITS) - 1;
/// The steps of a leaf that holds the baseline, and of one that holds the row.
pub(super) const START: u64 = 0;
pub(super) const END: u64 = 1 << 33;

/// How many words an item has in a walk that meets no switch, and in one that does.
pub(super) const TIMED: usize = 3;
pub(super) const SWITCHING: usize = 4;

pub(crate) type Items = List<SWITCHING>;

#[inline(always)]
pub(super) fn lane_of(place: u64) -> usize {
    (place >> 32) as usize % LANES
}

#[derive(Default)]
pub(super) struct Frontier {
    pub current: Items,
    pub next: Items,
    /// For each item: its node's threshold and link, the baseline's value and the row's. At a
    /// categorical split those are infinities on the proper sides of the threshold.
    pub fetched: [Vec<u64>; 4],
    /// The items that are at a categorical split.
    categorical: Vec<u32>,
}

impl Frontier {
    /// Adds an item to the next level for each of some lanes, at a root.
    #[inline(always)]
    pub fn start<S: Simd>(&mut self, simd: S, root: u32, mut lanes: u64) {
        let mut next = self.next.writer(LANES);
        let entry = S::u64s::splat(simd, START);
        let exit = S::u64s::splat(simd, END << SLOT_BITS);
        let no_switches = S::u64s::splat(simd, 0);
        let counting = S::u64s::from_fn(simd, |lane| lane as u64);
        while lanes != 0 {
            let first = u64::from(lanes.trailing_zeros());
            let wanted = S::mask64s::from_bitmask(simd, lanes >> first);
            let places = (counting + first) << 32 | u64::from(root);
            next.push::<S, SWITCHING>(wanted, [places, entry, exit, no_switches]);
            lanes ^= wanted.to_bitmask() << first;
        }
    }

    /// Makes the next level the current one.
    #[inline(always)]
    pub fn advance<const WORDS: usize>(&mut self, job: &Job<'_>, forest: &Forest) {
        std::mem::swap(&mut self.current, &mut self.next);
        self.next.clear();
        let room = self.current.len() + SLACK;
        if self.categorical.len() < room {
            self.fetched.iter_mut().for_each(|words| words.resize(2 * room, 0));
            self.categorical.resize(2 * room, 0);
        }
        let marks = if WORDS == SWITCHING { job.plan.marks() } else { &[] };
        match job.paths.shared {
            Some(shared) => self.fetch::<WORDS>(forest, marks, &job.paths, |_| shared % LANES),
            None => self.fetch::<WORDS>(forest, marks, &job.paths, |lane| lane),
        }
        if WORDS == SWITCHING && forest.has_sets() {
            self.place_categories(job.plan, forest);
        }
    }

    #[inline(always)]
    fn fetch<const WORDS: usize>(
        &mut self,
        forest: &Forest,
        marks: &[u8],
        paths: &Paths<'_>,
        start_of: impl Fn(usize) -> usize,
    ) {
        let places = self.current.words(0);
        let [thresholds, links, froms, tos] = &mut self.fetched;
        let thresholds = &mut thresholds[..places.len()];
        let links = &mut links[..places.len()];
        let froms = &mut froms[..places.len()];
        let tos = &mut tos[..places.len()];
        let nodes = &forest.nodes[..];
        let rows = paths.rows.values;
        let starts = &paths.starts.values[..rows.len()];
        for at in 0..places.len() {
            let place = places[at];
            let node = &nodes[(place & NODE) as usize];
            let column = node.column();
            let mark = if WORDS == SWITCHING { marks[(place & NODE) as usize] } else { 0 };
            thresholds[at] = node.threshold.to_bits();
            links[at] = (column as u64) << COLUMN_SHIFT
                | u64::from(mark) << MARK_SHIFT
                | u64::from(node.left);
            froms[at] = starts[column].0[start_of(lane_of(place))].to_bits();
            tos[at] = rows[column].0[lane_of(place)].to_bits();
        }
    }

    #[inline(always)]
    fn place_categories(&mut self, plan: &IgPlan, forest: &Forest) {
        let places = self.current.words(0);
        let nodes = &forest.nodes[..];
        let categorical = &mut self.categorical[..];
        // Listing them first avoids a branch that the processor could not predict.
        let mut count = 0;
        for (at, &place) in (0..).zip(places) {
            categorical[count] = at;
            count += usize::from(nodes[(place & NODE) as usize].tests_set());
        }
        let [_, _, froms, tos] = &mut self.fetched;
        let froms = &mut froms[..places.len()];
        let tos = &mut tos[..places.len()];
        for &at in &categorical[..count] {
            let at = at as usize;
            let node = &nodes[(places[at] & NODE) as usize];
            for value in [&mut froms[at], &mut tos[at]] {
                let goes_right = plan.sets.goes_right(forest, node, f64::from_bits(*value));
                *value = f64::INFINITY.to_bits() | u64::from(!goes_right) << 63;
            }
        }
    }
}
