//! What stays with the explainer of a background, as far as its budget goes.
//!
//! First come the summaries that take a pass over the background to make: the pieces' histograms
//! and the other leaves' profiles. Then come the pieces' tables, for the trees in which they serve
//! even one row best.
//!
//! The budget never changes which walk a tree takes, and so changes no result. Walks are chosen as
//! if all tables and histograms were kept, and the profiles that fit [`PLANNED_PROFILE_BYTES`].

use fearless_simd::dispatch;
use once_cell::race::OnceBox;
use rayon::prelude::*;

use super::choose::Extent;
use super::compile::TABLE_BLOCK_ROWS;
use super::costs::Sizes;
use super::{Against, CutTree, Kept, ShapKernel, TreePart, Walk};
use crate::engine::{SimdLevel, WeightedBlock};
use crate::shap::DEFAULT_TABLE_BYTES;
use crate::shap::patterns::Profile;
use crate::shap::pieces::{Filler, Filling, Keys, Sheet, Tables, Unknowns, Wanted, count_keys};
use crate::shap::planes::Entry;
use crate::{Monitor, Result};

/// A background of up to this many rows is counted faster than a table is filled from it.
pub(super) const FEW_ROWS: usize = 512;
/// The trees that share a pass over the background.
const TREES_AT_ONCE: usize = 16;
/// Profiles of long paths grow with the background, so a few rows cannot count on having them all.
const PLANNED_PROFILE_BYTES: usize = DEFAULT_TABLE_BYTES * 3 / 4;

/// What is to be kept for one tree.
#[derive(Default)]
struct Wish {
    cut: Option<CutTree>,
    /// The profile that the choice of walks counts on.
    planned_profile: Option<Extent>,
    /// The profile that is kept.
    profile: Option<Extent>,
    histograms: bool,
    tables: bool,
}

struct Budget(usize);

impl Budget {
    fn take(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.0;
        if fits {
            self.0 -= bytes;
        }
        fits
    }
}

/// A tree's wish, and the room for what it keeps.
struct Room<'a> {
    tree: usize,
    wish: &'a mut Wish,
    first_entry: usize,
    table: &'a mut [Entry],
}

impl ShapKernel {
    pub(super) fn keep_background(&mut self, monitor: &Monitor) -> Result<()> {
        let Against::Background(background) = &self.against else { return Ok(()) };
        let mut budget = Budget(self.settings.table_bytes);
        let mut wishes = self.wishes(background.weights.len(), &mut budget, monitor)?;
        let n_entries = |wish: &Wish| match &wish.cut {
            Some(cut) if wish.tables => cut.work.entries,
            _ => 0,
        };
        let mut tables = Tables::default();
        tables.reserve(wishes.iter().map(n_entries).sum())?;
        let mut free = tables.entries_mut();
        let mut first_entry = 0;
        let mut rooms = Vec::with_capacity(wishes.len());
        for (tree, wish) in wishes.iter_mut().enumerate() {
            let len = n_entries(wish);
            let table = free.split_off_mut(..len).expect("the tables have room for all");
            rooms.push(Room { tree, wish, first_entry, table });
            first_entry += len;
        }
        if rooms.iter().any(|room| room.wish.cut.is_some()) {
            let groups = rooms.par_chunks_mut(TREES_AT_ONCE);
            groups.try_for_each(|rooms| self.fill_rooms(background, rooms, monitor))?;
        }

        for (tree, room) in self.trees.iter_mut().zip(rooms) {
            tree.profiled = room.wish.profile;
            for part in &mut tree.whole {
                part.costs.is_profiled = room.wish.planned_profile == Some(Extent::Whole);
            }
            if let Some(mut cut) = room.wish.cut.take() {
                for part in &mut cut.rest {
                    part.costs.is_profiled = room.wish.planned_profile.is_some();
                }
                tree.cut = OnceBox::with_value(Box::new(cut));
            }
        }
        self.tables = tables;
        self.spare_bytes = budget.0.into();
        Ok(())
    }

    fn wishes(&self, n_rows: usize, budget: &mut Budget, monitor: &Monitor) -> Result<Vec<Wish>> {
        let mut planned = Budget(PLANNED_PROFILE_BYTES);
        let mut wishes = Vec::with_capacity(self.trees.len());
        for tree in 0..self.trees.len() {
            monitor.check()?;
            wishes.push(self.wish(tree, n_rows, budget, &mut planned));
        }
        // The trees with tables come first, so that one row adds all pieces in the trees' order.
        for wish in &mut wishes {
            let Some(cut) = wish.cut.as_ref().filter(|cut| cut.wants_tables) else { continue };
            wish.tables = budget.take(cut.work.entries * size_of::<Entry>());
            if !wish.tables {
                break;
            }
        }
        Ok(wishes)
    }

    /// Takes the summaries from the budget. The tables are only asked for.
    fn wish(&self, tree: usize, n_rows: usize, budget: &mut Budget, planned: &mut Budget) -> Wish {
        let mut wish = Wish::default();
        let mut profiled = Extent::Whole;
        let mut parts = &self.trees[tree].whole;
        if self.trees[tree].cut_from_rows == 1 {
            let cut = wish.cut.insert(self.cut(tree));
            for part in &mut cut.rest {
                part.costs.is_profiled = true;
            }
            let one_row = Sizes::of(&self.against, 1);
            cut.wants_tables = self.prefers_pieces(tree, cut.cycles_with_tables(one_row), one_row);
            if n_rows > FEW_ROWS {
                let n_keys: usize = cut.sheets.iter().map(|sheet| sheet.n_keys).sum();
                wish.histograms = budget.take(n_keys * size_of::<f64>());
            }
            if cut.wants_tables || n_rows > FEW_ROWS {
                profiled = Extent::Rest;
                parts = &cut.rest;
            }
        }
        if let [part] = &parts[..]
            && self.would_use_patterns(part)
        {
            let bytes = Profile::most_bytes(&part.plan, n_rows);
            wish.planned_profile = planned.take(bytes).then_some(profiled);
            wish.profile = budget.take(bytes).then_some(profiled);
        }
        wish
    }

    fn would_use_patterns(&self, part: &TreePart) -> bool {
        let mut costs = part.costs;
        costs.is_profiled = true;
        let sizes = Sizes::of(&self.against, TABLE_BLOCK_ROWS);
        costs.cheapest(sizes, self.settings.forced).walk == Walk::Patterns
    }

    /// The tree's profile, which is that of `part`'s leaves if it has yet to be made.
    pub(super) fn profile(
        &self,
        at: usize,
        part: &TreePart,
        background: &WeightedBlock,
        monitor: &Monitor,
    ) -> Result<&Profile> {
        let forest = self.model.forest();
        let tree = &self.model.trees()[at];
        self.trees[at].profile.get_or_try_init(|| {
            let level = SimdLevel::default().token();
            dispatch!(level, simd => Profile::new(simd, forest, &part.plan, tree, background, monitor))
                .map(Box::new)
        })
    }

    fn fill_rooms(
        &self,
        background: &WeightedBlock,
        rooms: &mut [Room<'_>],
        monitor: &Monitor,
    ) -> Result<()> {
        let level = SimdLevel::default().token();
        let forest = self.model.forest();
        let mut sheets: Vec<&Sheet> = Vec::new();
        for Room { wish, .. } in &*rooms {
            if wish.tables || wish.histograms {
                sheets.extend(wish.cut.iter().flat_map(|cut| &cut.sheets));
            }
        }
        let mut keys = Keys::default();
        let mut counted = Vec::new();
        dispatch!(level, simd => count_keys(simd, forest, background, &sheets, monitor, &mut keys, &mut counted))?;

        let mut counted = &counted[..];
        let mut filler = Filler::default();
        for room in rooms {
            monitor.check()?;
            let tree = &self.model.trees()[room.tree];
            let Some(cut) = &mut room.wish.cut else { continue };
            if room.wish.profile == Some(Extent::Rest) {
                self.profile(room.tree, &cut.rest[0], background, monitor)?;
            }
            if room.wish.tables {
                for sheet in &cut.sheets {
                    let unknowns = Unknowns::Histogram(counted);
                    let table = room.table.split_off_mut(..sheet.n_entries).unwrap_or_default();
                    let weights = &self.weights;
                    let filling = Filling { sheet, tree, unknowns, wanted: Wanted::All, weights };
                    dispatch!(level, simd => filler.fill(simd, filling, table));
                    counted = &counted[sheet.n_keys..];
                }
                cut.kept = Kept::Tables { first_entry: room.first_entry };
            } else if room.wish.histograms {
                let n_keys = cut.sheets.iter().map(|sheet| sheet.n_keys).sum();
                cut.kept = Kept::Histograms(counted[..n_keys].to_vec());
                counted = &counted[n_keys..];
            }
        }
        Ok(())
    }
}
