//! Neighbouring leaves whose tables share columns, so that a row adds its entries in registers and
//! pays only once for moving them to the players' sums.
//!
//! ```text
//!   players:   | a | b | c | d | ...         the columns, 8 for each plane
//!   octets:    | table of member 0 | table of member 1 | ...
//!              | entry 0 | entry 1 | ...     an entry is one octet for each plane
//!   entries:   | member 0: a number for each row | member 1: ... |
//! ```

use fearless_simd::prelude::*;

use crate::Tree;
use crate::engine::{LANES, Octet, Sums};
use crate::shap::planes::add_squares;

/// Past this many octets the tables would fall out of the second-level cache.
const MOST_OCTETS: usize = 4096;
const MOST_LEAVES: usize = 16;
/// The sums of fewer rows are in the cache anyway.
const FEWEST_ROWS_TO_FETCH: usize = 1536;

/// What one leaf adds to one output.
#[derive(Clone, Copy, Default)]
struct Term<'a> {
    value: f64,
    /// Each row's entry in the table.
    entries: &'a [u32],
    table: &'a [Octet],
}

/// A leaf of the cluster.
#[derive(Debug, Clone, Copy)]
struct Member {
    leaf: usize,
    /// Where its table starts.
    first_octet: usize,
}

#[derive(Debug, Default)]
pub(super) struct Cluster {
    /// The player of each column.
    players: Vec<u32>,
    /// The octets in each entry.
    planes: usize,
    members: Vec<Member>,
    /// For each member and row, the row's entry in the member's table.
    entries: Vec<u32>,
    /// The members' tables in turn.
    octets: Vec<Octet>,
    octets_used: usize,
    columns: Vec<u8>,
}

/// The room for a leaf that has just joined a cluster.
pub(super) struct Admitted<'a> {
    /// The column of each position on its path.
    pub columns: &'a [u8],
    /// To be filled with each row's entry.
    pub entries: &'a mut [u32],
    pub table: TableRoom<'a>,
}

/// A member's table, still to be sized and filled.
pub(super) struct TableRoom<'a> {
    pub planes: usize,
    octets: &'a mut Vec<Octet>,
    used: &'a mut usize,
}

impl<'a> TableRoom<'a> {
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
    pub fn admit(&mut self, leaf: usize, players: &[u32], n_rows: usize) -> Admitted<'_> {
        if self.members.is_empty() {
            self.planes = players.len().div_ceil(8);
        }
        self.columns.clear();
        for &player in players {
            let column = self.players.iter().position(|&other| other == player);
            self.columns.push(column.unwrap_or(self.players.len()) as u8);
            if column.is_none() {
                self.players.push(player);
            }
        }
        let stride = n_rows.next_multiple_of(LANES);
        self.entries.resize(MOST_LEAVES * stride, 0);
        let entries = &mut self.entries[self.members.len() * stride..][..stride];
        self.members.push(Member { leaf, first_octet: self.octets_used });
        let table = TableRoom {
            planes: self.planes,
            octets: &mut self.octets,
            used: &mut self.octets_used,
        };
        Admitted { columns: &self.columns, entries, table }
    }

    /// Adds every row's entries, times the leaves' values, to `sums`, and empties the cluster.
    #[inline(always)]
    pub fn flush<S: Simd>(&mut self, simd: S, tree: &Tree, n_rows: usize, sums: &mut Sums) {
        let stride = n_rows.next_multiple_of(LANES);
        for member in 0..self.members.len() {
            self.entries[member * stride..][n_rows..stride].fill(0);
        }
        for (nth, output) in tree.outputs().enumerate() {
            let mut terms = [Term::default(); MOST_LEAVES];
            let mut n_terms = 0;
            for (member, entries) in self.members.iter().zip(self.entries.chunks(stride)) {
                let value = tree.leaf(member.leaf)[nth];
                terms[n_terms] = Term { value, entries, table: &self.octets[member.first_octet..] };
                n_terms += usize::from(value != 0.0);
            }
            if n_terms > 0 {
                self.add_terms(simd, &terms[..n_terms], n_rows, output, sums);
            }
        }
        self.clear();
    }

    #[inline(always)]
    fn add_terms<S: Simd>(
        &self,
        simd: S,
        terms: &[Term<'_>],
        n_rows: usize,
        output: usize,
        sums: &mut Sums,
    ) {
        for first in (0..n_rows).step_by(LANES) {
            let sums = sums.columns_mut(first / LANES, output);
            if n_rows >= FEWEST_ROWS_TO_FETCH {
                self.players.iter().for_each(|&player| sums[player as usize].fetch());
            }
            for (plane, players) in self.players.chunks(8).enumerate() {
                add_squares(
                    simd,
                    (n_rows - first).min(LANES),
                    #[inline(always)]
                    |first_row, first_lane, square| {
                        for &Term { value, entries, table } in terms {
                            let entries = &entries[first + first_row..][..square.len()];
                            for (total, &entry) in square.iter_mut().zip(entries) {
                                let octet = &table[entry as usize * self.planes + plane].0;
                                let term = &octet[first_lane..][..S::f64s::LEN];
                                *total = S::f64s::from_slice(simd, term).mul_add(value, *total);
                            }
                        }
                    },
                    players,
                    sums,
                );
            }
        }
    }
}
