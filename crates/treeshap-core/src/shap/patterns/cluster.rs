//! Neighbouring leaves whose tables share columns, so that a row adds its entries in registers and
//! pays only once for moving them to the players' sums.

use fearless_simd::{f64x8, prelude::*};

use crate::Tree;
use crate::engine::{LANES, Octet, Sums};

/// Past this many octets the tables would fall out of the second-level cache.
const MOST_OCTETS: usize = 4096;
const MOST_LEAVES: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Cluster {
    /// The player of each column.
    players: Vec<u32>,
    /// The octets in each entry.
    planes: usize,
    /// Each member's leaf, and where its table starts in `octets`.
    members: Vec<(usize, usize)>,
    /// For each member and row, its entry in that table.
    entries: Vec<u32>,
    octets: Vec<Octet>,
    octets_used: usize,
    columns: Vec<u8>,
}

/// The room for a leaf that has just joined a cluster.
pub(super) struct Member<'a> {
    /// The column of each position on its path.
    pub columns: &'a [u8],
    /// To be filled with each row's entry.
    pub entries: &'a mut [u32],
    pub table: Table<'a>,
}

/// A member's table, still to be sized and filled.
pub(super) struct Table<'a> {
    pub planes: usize,
    octets: &'a mut Vec<Octet>,
    used: &'a mut usize,
}

impl<'a> Table<'a> {
    #[inline(always)]
    pub fn append(self, n_entries: usize) -> &'a mut [Octet] {
        let start = *self.used;
        *self.used += n_entries * self.planes;
        self.octets.resize(self.octets.len().max(*self.used), Octet::ZERO);
        &mut self.octets[start..*self.used]
    }
}

impl Cluster {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.players.clear();
        self.members.clear();
        self.octets_used = 0;
    }

    #[inline(always)]
    pub fn has_room_for(&self, players: &[u32]) -> bool {
        let new = players.iter().filter(|player| !self.players.contains(player)).count();
        self.players.len() + new <= 8 * self.planes
            && self.members.len() < MOST_LEAVES
            && self.octets_used < MOST_OCTETS
    }

    #[inline(always)]
    pub fn admit(&mut self, leaf: usize, players: &[u32], n_rows: usize) -> Member<'_> {
        if self.members.is_empty() {
            self.planes = players.len().div_ceil(8);
        }
        self.columns.clear();
        for &player in players {
            let column = self.players.iter().position(|&other| other == player);
            self.columns.push(column.unwrap_or(self.players.len()) as u8);
            self.players.extend(column.is_none().then_some(player));
        }
        let stride = n_rows.next_multiple_of(LANES);
        self.entries.resize(MOST_LEAVES * stride, 0);
        let entries = &mut self.entries[self.members.len() * stride..][..stride];
        self.members.push((leaf, self.octets_used));
        let table =
            Table { planes: self.planes, octets: &mut self.octets, used: &mut self.octets_used };
        Member { columns: &self.columns, entries, table }
    }

    /// Adds every row's entries, times the leaves' values, to `sums`, and empties the cluster.
    #[inline(always)]
    pub fn flush<S: Simd>(&mut self, simd: S, tree: &Tree, n_rows: usize, sums: &mut Sums) {
        let stride = n_rows.next_multiple_of(LANES);
        for member in 0..self.members.len() {
            self.entries[member * stride..][n_rows..stride].fill(0);
        }
        for (nth, output) in tree.outputs().enumerate() {
            let mut terms = [(0.0, &self.entries[..0], &self.octets[..0]); MOST_LEAVES];
            let mut n_terms = 0;
            for (&(leaf, start), entries) in self.members.iter().zip(self.entries.chunks(stride)) {
                terms[n_terms] = (tree.leaf(leaf)[nth], entries, &self.octets[start..]);
                n_terms += usize::from(terms[n_terms].0 != 0.0);
            }
            for first in (0..if n_terms > 0 { n_rows } else { 0 }).step_by(8) {
                let sums = sums.columns_mut(first / LANES, output);
                for (plane, players) in self.players.chunks(8).enumerate() {
                    let mut rows = [f64x8::splat(simd, 0.0); 8];
                    for &(value, entries, table) in &terms[..n_terms] {
                        for (row, &entry) in rows.iter_mut().zip(&entries[first..first + 8]) {
                            *row = table[entry as usize * self.planes + plane]
                                .load(simd)
                                .mul_add(value, *row);
                        }
                    }
                    let columns = transpose_step(transpose_step(transpose_step(rows)));
                    for (at, column) in columns.into_iter().enumerate() {
                        let Some(&player) = players.get(at) else { break };
                        let totals = &mut sums[player as usize].0[first % LANES / 8 * 8..][..8];
                        (f64x8::from_slice(simd, totals) + column).store_slice(totals);
                    }
                }
            }
        }
        self.clear();
    }
}

/// Three of these transpose eight vectors of eight.
#[inline(always)]
fn transpose_step<S: Simd>([a, b, c, d, e, f, g, h]: [f64x8<S>; 8]) -> [f64x8<S>; 8] {
    let (ae, bf, cg, dh) = (a.interleave(e), b.interleave(f), c.interleave(g), d.interleave(h));
    [ae.0, ae.1, bf.0, bf.1, cg.0, cg.1, dh.0, dh.1]
}
