//! Runs the assignments that take pieces. A tree's tables were filled at construction, or are
//! filled now: the first time for this block alone, and the second time to stay, while the budget
//! lasts. They hold the same bits whichever way they come.

use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::dispatch;

use super::choose::Assignment;
use super::{Against, CutTree, Kept, ShapKernel};
use crate::Result;
use crate::engine::{Portion, Sums};
use crate::shap::pieces::{
    self, Filler, Filling, Keys, Sheet, Tables, Unknowns, Wanted, count_keys,
};
use crate::shap::planes::Entry;

/// Fewer rows use too little of a kept table to repay reading all of it.
const FEWEST_ROWS_TO_FETCH: usize = 48;
/// Sheets wait for each other until they have this many entries, which stay in a second-level cache.
const QUEUE_ENTRIES: usize = 5000;
const QUEUE_SHEETS: usize = 16;

#[derive(Default)]
pub(super) struct Scratch {
    keys: Keys,
    histogram: Vec<f64>,
    filler: Filler,
    table: Tables,
}

/// Sheets that are yet to be added.
#[derive(Default)]
struct Queue<'a> {
    sheets: [Option<(&'a Sheet, Home<'a>)>; QUEUE_SHEETS],
    len: usize,
    n_entries: usize,
}

/// Where a sheet's table starts.
#[derive(Clone, Copy)]
enum Home<'a> {
    Kept(&'a [Entry]),
    Scratch(usize),
}

/// One sheet of a tree.
#[derive(Clone, Copy)]
struct SheetAt<'a> {
    tree: usize,
    sheet: &'a Sheet,
    entries_before: usize,
    keys_before: usize,
}

impl CutTree {
    fn places(&self, tree: usize) -> impl Iterator<Item = SheetAt<'_>> {
        let mut entries_before = 0;
        let mut keys_before = 0;
        self.sheets.iter().map(move |sheet| {
            let place = SheetAt { tree, sheet, entries_before, keys_before };
            entries_before += sheet.n_entries;
            keys_before += sheet.n_keys;
            place
        })
    }
}

impl ShapKernel {
    pub(super) fn add_pieces(
        &self,
        portion: &Portion<'_>,
        assignments: &[Assignment],
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let mut queue = Queue::default();
        for assignment in assignments {
            let kept = self.kept_tables(portion, assignment.tree, scratch)?;
            for place in self.cut_tree(assignment.tree).places(assignment.tree) {
                portion.check_stopped()?;
                let n_entries = place.sheet.n_entries;
                if queue.len == QUEUE_SHEETS || queue.n_entries + n_entries > QUEUE_ENTRIES {
                    self.add_queue(portion, std::mem::take(&mut queue), sums, scratch);
                }
                let home = if let Some(kept) = kept {
                    let table = &kept[place.entries_before..];
                    if portion.rows.n_rows() >= FEWEST_ROWS_TO_FETCH {
                        crate::memory::fetch(&table[..n_entries], f64::to_bits);
                    }
                    Home::Kept(table)
                } else {
                    // It grows only for a sheet that starts a queue, so no waiting table is lost.
                    let mut room = std::mem::take(&mut scratch.table);
                    room.reserve(n_entries.max(QUEUE_ENTRIES))?;
                    self.fill(portion, place, &mut room.entries_mut()[queue.n_entries..], scratch)?;
                    scratch.table = room;
                    Home::Scratch(queue.n_entries)
                };
                queue.sheets[queue.len] = Some((place.sheet, home));
                queue.len += 1;
                queue.n_entries += n_entries;
            }
        }
        self.add_queue(portion, queue, sums, scratch);
        Ok(())
    }

    fn add_queue(
        &self,
        portion: &Portion<'_>,
        queue: Queue<'_>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) {
        let Some(first) = queue.sheets[0] else { return };
        let sheets = queue.sheets.map(|waiting| match waiting.unwrap_or(first) {
            (sheet, Home::Kept(table)) => (sheet, table),
            (sheet, Home::Scratch(start)) => (sheet, &scratch.table.entries()[start..]),
        });
        let sheets = &sheets[..queue.len];
        let forest = self.model.forest();
        dispatch!(portion.level.token(), simd => pieces::add(simd, forest, sheets, portion.rows, &mut scratch.keys, sums));
    }

    /// The tables of a tree's sheets in turn, unless they are to be filled for this block alone.
    fn kept_tables(
        &self,
        portion: &Portion<'_>,
        tree: usize,
        scratch: &mut Scratch,
    ) -> Result<Option<&[Entry]>> {
        let cut = self.cut_tree(tree);
        if let Kept::Tables { first_entry } = cut.kept {
            return Ok(Some(&self.tables.entries()[first_entry..]));
        }
        if cut.late_tables.get().is_none()
            && portion.rows.n_rows() > 1
            && cut.was_filled.swap(true, Relaxed)
        {
            let bytes = Tables::bytes_for(cut.work.entries);
            if self.spare_bytes.try_update(Relaxed, Relaxed, |it| it.checked_sub(bytes)).is_ok() {
                let filled = self.fill_tree(portion, tree, scratch);
                // Another thread may have been quicker.
                let is_kept = filled.map(|tables| cut.late_tables.set(Box::new(tables)).is_ok());
                if is_kept != Ok(true) {
                    self.spare_bytes.fetch_add(bytes, Relaxed);
                }
                is_kept?;
            }
        }
        Ok(cut.late_tables.get().map(Tables::entries))
    }

    fn fill_tree(
        &self,
        portion: &Portion<'_>,
        tree: usize,
        scratch: &mut Scratch,
    ) -> Result<Tables> {
        let cut = self.cut_tree(tree);
        let mut tables = Tables::default();
        tables.reserve(cut.work.entries)?;
        for place in cut.places(tree) {
            portion.check_stopped()?;
            self.fill(portion, place, &mut tables.entries_mut()[place.entries_before..], scratch)?;
        }
        Ok(tables)
    }

    /// Overwrites the start of `table`: all of it or, for one row, the entries that it will look up.
    fn fill(
        &self,
        portion: &Portion<'_>,
        place: SheetAt<'_>,
        table: &mut [Entry],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { keys, histogram, filler, .. } = scratch;
        let sheet = place.sheet;
        let level = portion.level.token();
        let forest = self.model.forest();
        let unknowns = match (&self.cut_tree(place.tree).kept, &self.against) {
            (Kept::Histograms(kept), _) => Unknowns::Histogram(&kept[place.keys_before..]),
            (_, Against::Background(background)) => {
                dispatch!(level, simd => count_keys(simd, forest, background, &[sheet], portion.monitor(), keys, histogram))?;
                Unknowns::Histogram(histogram)
            }
            _ => Unknowns::Covers,
        };
        let mut wanted = Wanted::All;
        if portion.rows.n_rows() == 1 {
            dispatch!(level, simd => keys.find(simd, sheet, portion.rows.splitter(forest, 0)));
            wanted = Wanted::FirstRow(keys);
        }
        let tree = &self.model.trees()[place.tree];
        let filling = Filling { sheet, tree, unknowns, wanted, weights: &self.weights };
        dispatch!(level, simd => filler.fill(simd, filling, table));
        Ok(())
    }
}
