//! What a leaf of value 1 gives each player, for each pattern that a row may have.
//!
//! A row and a background row reach the leaf together only if no player fails both. If the row
//! fails `n` players and the background row `p`, each of the `p` gains `(p - 1)! n! / (p + n)!` and
//! each of the `n` loses `p! (n - 1)! / (p + n)!`. There are two ways to sum that over the
//! background, and each leaf takes the cheaper.

use fearless_simd::prelude::*;

use super::cluster::TableRoom;
use super::distinct::Patterns;
use super::profile::LeafProfile;
use super::scan::{self, Scan};
use super::{CHANCE_TO_FIT, Job};
use crate::Result;
use crate::engine::Octet;
use crate::shap::planes::subset_sums;
use crate::shap::weights::Weights;

/// Subset sums need two arrays of 2^players numbers.
const MOST_SUMMED_PLAYERS: usize = 18;

#[derive(Debug, Default)]
pub(super) struct Scratch {
    with: Vec<Octet>,
    without: Vec<Octet>,
    scan: scan::Scratch,
}

impl Scratch {
    /// Appends an entry for each of `rows` to `table`. `columns` gives each position's column there.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        job: &Job<'_>,
        background: LeafProfile<'_>,
        rows: Patterns<'_>,
        columns: &[u8],
        table: TableRoom<'_>,
    ) -> Result<()> {
        let Job { weights, monitor, .. } = job;
        let n_players = columns.len();
        let planes = table.planes;
        let entries = table.append(rows.len());
        // Rough cycles, from profiles.
        let n_background = background.patterns.len();
        let partners = (n_background as f64 * CHANCE_TO_FIT.powi(n_players as i32)) as usize;
        let scanning = rows.len() * (8 + 5 * n_background.div_ceil(64) + 8 * partners)
            + 8 * n_background
            + 300;
        let summing = || ((n_players + 4) << n_players) / 3 + rows.len() * (2 * n_players + 2);
        if n_players <= MOST_SUMMED_PLAYERS && summing() < scanning {
            self.sum_subsets(simd, weights, background, n_players);
            self.read_sums(rows, columns, entries, planes);
            Ok(())
        } else {
            let scan = Scan { weights, background, rows, columns, monitor };
            match planes {
                1 => scan.fill::<S, 1>(simd, entries, &mut self.scan),
                2 => scan.fill::<S, 2>(simd, entries, &mut self.scan),
                3 => scan.fill::<S, 3>(simd, entries, &mut self.scan),
                _ => scan.fill::<S, 4>(simd, entries, &mut self.scan),
            }
        }
    }

    /// With `Z(S)` the weight of background rows that fail no player outside `S`, and `C` the
    /// players that a row passes, player `j` gets the sum over `S` within `C` of `Z(S)` times its
    /// gain if it is in `S`, or minus its loss if not. That is `with[C] - without[C - j]` for the
    /// two subset sums computed here.
    #[inline(always)]
    fn sum_subsets<S: Simd>(
        &mut self,
        simd: S,
        weights: &Weights,
        background: LeafProfile<'_>,
        n_players: usize,
    ) {
        let len = (1_usize << n_players).div_ceil(8);
        self.with.clear();
        self.with.resize(len, Octet::ZERO);
        self.without.resize(len, Octet::ZERO);
        for (&pattern, weight) in background.patterns.iter().zip(background.weights) {
            *Octet::cell_mut(&mut self.with, pattern) += weight;
        }
        subset_sums(simd, &mut self.with);

        // The weights of eight consecutive sets, by the size of the first.
        let mut by_size = [[Octet::ZERO; 2]; MOST_SUMMED_PLAYERS - 2];
        for (first, [gains, both]) in by_size.iter_mut().enumerate().take(n_players.max(3) - 2) {
            for lane in 0..8_usize {
                let size = (first + lane.count_ones() as usize).min(n_players);
                let [gain, loss] = weights.0[n_players - size][size];
                gains.0[lane] = gain;
                both.0[lane] = gain + loss;
            }
        }
        for (at, (with, without)) in self.with.iter_mut().zip(&mut self.without).enumerate() {
            let [gains, both] = &by_size[at.count_ones() as usize];
            let reach = with.load(simd);
            (reach * gains.load(simd)).store_array(&mut with.0);
            (reach * both.load(simd)).store_array(&mut without.0);
        }
        subset_sums(simd, &mut self.with);
        subset_sums(simd, &mut self.without);
    }

    #[inline(always)]
    fn read_sums(&self, rows: Patterns<'_>, columns: &[u8], entries: &mut [Octet], planes: usize) {
        let everyone = (1 << columns.len()) - 1;
        for (at, entry) in entries.chunks_exact_mut(planes).enumerate() {
            let passed = everyone & !rows.get(at);
            let with = Octet::cell(&self.with, passed);
            entry.fill(Octet::ZERO);
            for (position, &column) in columns.iter().enumerate() {
                let without = Octet::cell(&self.without, passed & !(1 << position));
                *Octet::cell_mut(entry, column.into()) = with - without;
            }
        }
    }
}
