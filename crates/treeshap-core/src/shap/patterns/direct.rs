//! The leaves that get no table of the rows' patterns: those of a very few rows, of paths with more
//! players than a pattern has bits, and of interactions. For many rows and a short path they
//! tabulate every set of players, and otherwise each row has a [`Meeting`] with the background.

use fearless_simd::prelude::*;

use super::meeting::Meeting;
use super::profile::LeafProfile;
use super::{CHANCE_TO_FIT, CurrentLeaf, Job};
use crate::Result;
use crate::engine::{LANES, Octet, Sums};
use crate::shap::planes::{Chances, MOST_TABULATED_PLAYERS, Plane, add_entries};

#[derive(Debug, Default)]
pub(super) struct Scratch {
    meeting: Meeting,
    planes: Vec<Plane>,
    chances: Chances,
    table: Vec<Octet>,
    patterns: Vec<u32>,
}

/// Rough cycles for the interactions of one leaf, in each of the two ways.
pub(in crate::shap) struct PairCycles {
    tabulating: f64,
    meeting: f64,
}

impl PairCycles {
    /// `n_patterns` are the background's.
    pub fn new(n_players: usize, n_rows: usize, n_patterns: usize) -> Self {
        let players = n_players as f64;
        let rows = n_rows as f64;
        let patterns = n_patterns as f64;
        let n_results = players * (players + 1.0) / 2.0;
        let n_partners = patterns * CHANCE_TO_FIT.powi(n_players as i32);
        let finding = 20.0 + 2.0 * players + patterns / 4.0;
        let adding = n_partners * 5.0 * players + n_partners.min(1.0) * 4.0 * n_results;
        let mut tabulating = f64::INFINITY;
        if n_players <= MOST_TABULATED_PLAYERS {
            let per_plane = 50.0 + (n_players << n_players) as f64 + 10.0 * rows;
            tabulating = (1.0 + n_results / 8.0) * per_plane;
        }
        Self { tabulating, meeting: rows * (finding + adding) }
    }

    pub fn least(&self) -> f64 {
        self.tabulating.min(self.meeting)
    }
}

impl CurrentLeaf<'_> {
    #[inline(always)]
    pub fn add<S: Simd>(&self, simd: S, sums: &mut Sums, scratch: &mut Scratch) -> Result<()> {
        let players = self.walk.players();
        if let Some(pairs) = self.job.pairs {
            let n_patterns = self.background.weights.len();
            let cycles = PairCycles::new(players.len(), self.job.rows.n_rows(), n_patterns);
            if cycles.tabulating < cycles.meeting {
                scratch.planes.clear();
                Plane::list_values(players, &mut scratch.planes);
                Plane::list_pairs(players, pairs, |_| true, &mut scratch.planes);
                self.add_from_table(simd, sums, scratch);
                return Ok(());
            }
        }
        scratch.meeting.add(simd, self, sums)
    }

    #[inline(always)]
    fn add_from_table<S: Simd>(&self, simd: S, sums: &mut Sums, scratch: &mut Scratch) {
        let Scratch { planes, chances, table, patterns, .. } = scratch;
        let Job { rows, tree, weights, .. } = self.job;
        let n_players = self.walk.players().len();
        let everyone = (1 << n_players) - 1;
        patterns.resize(rows.n_tiles() * LANES, 0);
        self.walk.patterns(simd, patterns);
        table.resize(table.len().max(1 << n_players).max(4), Octet::ZERO);
        let LeafProfile { patterns: failed, weights: shares } = self.background;
        for (output, value) in tree.outputs().zip(self.values) {
            let failures =
                failed.iter().zip(shares).map(|(&failed, share)| (failed, share * value));
            chances.set_from_background(simd, n_players, failures);
            for plane in &*planes {
                chances.tabulate(simd, weights, plane.order, &plane.members, table);
                for (tile, patterns) in patterns.as_chunks::<LANES>().0.iter().enumerate() {
                    let entry = |row: usize| &table[(everyone ^ patterns[row % LANES]) as usize].0;
                    let sums = sums.columns_mut(tile, output);
                    add_entries(simd, rows.tile(tile).n_rows, entry, plane.columns(), sums);
                }
            }
        }
    }
}
