//! The kept tables of all trees, laid out for one row.
//!
//! Such a call waits mostly for memory, since each entry comes from another part of the tables. So
//! it makes three plain passes, with no branch on the shape of a tree: it finds all keys, fetches
//! many entries at once, and adds them up.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::keys::N_SLOTS;
use super::{KeyStep, Sheet};
use crate::engine::{Forest, Octet, Sums};
use crate::shap::planes::Entry;
use crate::shap::row::RowValues;

/// The entries that are fetched before any is added.
const FETCHED: usize = 256;
/// The first totals take the lanes that stand for nothing.
const UNUSED_TOTALS: usize = 8;

#[derive(Debug, Default)]
pub(in crate::shap) struct RowMemory {
    entries: Vec<usize>,
    fetched: Vec<Octet>,
    totals: Vec<f64>,
}

#[derive(Debug, Default)]
pub(in crate::shap) struct RowLookups {
    /// The steps of all sheets, renumbered so that those of one run share the slots.
    steps: Vec<KeyStep>,
    runs: Vec<SlotRun>,
    /// For each look-up, the slot of its key and where its table starts.
    sources: Vec<(u8, usize)>,
    /// For each look-up and lane, its place among the row's totals.
    targets: Vec<[u32; 8]>,
}

#[derive(Debug, Default)]
struct SlotRun {
    n_slots: usize,
    n_steps: usize,
    n_lookups: usize,
}

impl RowLookups {
    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// Adds a sheet whose table starts at `first_entry`. Each output has `n_columns` totals.
    pub fn push(&mut self, sheet: &Sheet, first_entry: usize, n_columns: usize) {
        // A tree that is one piece builds its key in the root's slot, so each sheet gets its own.
        if self.runs.last().is_none_or(|run| run.n_slots + sheet.n_slots > N_SLOTS) {
            self.runs.push(SlotRun::default());
        }
        let run = self.runs.last_mut().expect("one was just added");
        let moved = |slot: u8| slot + run.n_slots as u8;
        for step in &sheet.steps {
            self.steps.push(KeyStep { from: moved(step.from), to: step.to.map(moved), ..*step });
        }
        let n_before = self.sources.len();
        sheet.for_each_lookup(|lookup| {
            let mut targets = std::array::from_fn(|lane| lane as u32);
            for (target, column) in targets.iter_mut().zip(lookup.columns) {
                *target = (UNUSED_TOTALS + lookup.output * n_columns) as u32 + column;
            }
            self.sources.push((moved(lookup.slot), first_entry + lookup.first_entry));
            self.targets.push(targets);
        });
        run.n_slots += sheet.n_slots;
        run.n_steps += sheet.steps.len();
        run.n_lookups += self.sources.len() - n_before;
    }

    /// Adds the row's entries to the first row of `sums`.
    #[simd]
    pub fn add<S: Simd>(
        &self,
        simd: S,
        forest: &Forest,
        tables: &[Entry],
        row: &RowValues,
        sums: &mut Sums,
        memory: &mut RowMemory,
    ) {
        let RowMemory { entries, fetched, totals } = memory;
        entries.clear();
        let mut steps = &self.steps[..];
        for run in &self.runs {
            let mut slots = [0_u8; N_SLOTS];
            for step in steps.split_off(..run.n_steps).unwrap_or_default() {
                let left = row.goes_left(forest, &step.split);
                // The bit if the row goes right, without a branch.
                let left_fails = step.bit & u8::from(left).wrapping_sub(1);
                let key = slots[usize::from(step.from)];
                slots[usize::from(step.to[0])] = key | left_fails;
                slots[usize::from(step.to[1])] = key | (left_fails ^ step.bit);
            }
            let sources = &self.sources[entries.len()..][..run.n_lookups];
            let entry =
                |&(slot, first): &(u8, usize)| first + usize::from(slots[usize::from(slot)]);
            entries.extend(sources.iter().map(entry));
        }

        totals.clear();
        totals.resize(UNUSED_TOTALS + sums.tile_mut(0).len(), 0.0);
        let totals = &mut totals[..];
        fetched.resize(FETCHED, Octet::ZERO);
        for (entries, targets) in entries.chunks(FETCHED).zip(self.targets.chunks(FETCHED)) {
            for (fetched, &entry) in fetched.iter_mut().zip(entries) {
                fetched.0 = tables[entry];
            }
            for (fetched, targets) in fetched.iter().zip(targets) {
                for (amount, &target) in fetched.0.iter().zip(targets) {
                    totals[target as usize] += amount;
                }
            }
        }
        sums.add_to_row(0, totals[UNUSED_TOTALS..].iter().copied());
    }
}
