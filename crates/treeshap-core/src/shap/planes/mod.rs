//! What a leaf gives eight players, or eight pairs of players, at once.
//!
//! A player *fails* a leaf if its value goes the other way at some split on the leaf's path. The
//! worth of a coalition `S` is then the leaf's value times `Z(S)`, the chance that no player outside
//! `S` fails in the background, or 0 if the row fails a player inside `S`. A Shapley value, a
//! Banzhaf value and an interaction are each a weighted sum of those worths, so one routine serves
//! all three, and any game that can supply `Z`.
//!
//! For a leaf with the players `a`, `b` and `c`, each plane has a table with an entry for each set of
//! players that a row may pass:
//!
//! ```text
//!   passes        the plane of values             the plane of pairs
//!   c b a       | a | b | c | unused ... |      | ab | ac | bc | unused ... |
//!   0 0 0       |  an entry: 8 numbers   |      |                           |
//!   0 0 1       |                        |      |                           |
//!    ...
//!   1 1 1       |                        |      |                           |
//! ```

mod chances;
mod transpose;

pub(super) use self::chances::{Chances, subset_sums};
pub(super) use self::transpose::{add_entries, add_squares};
use super::pair_numbers::PairNumbers;
use super::weights::Order;

/// A table of every set of this many players takes 4 MiB.
pub(super) const MOST_TABULATED_PLAYERS: usize = 16;

/// One number for each lane of a [`Plane`].
pub(super) type Entry = [f64; 8];

/// Up to eight results of one order, which share the lanes of an [`Entry`].
#[derive(Debug, Clone, Copy)]
pub(super) struct Plane {
    pub order: Order,
    len: usize,
    /// Each lane's one or two players, as bits by their place in some list of players.
    pub members: [u64; 8],
    columns: [u32; 8],
}

impl Plane {
    /// The column of the sums that each lane in use adds to.
    #[inline(always)]
    pub fn columns(&self) -> &[u32] {
        &self.columns[..self.len]
    }

    /// Appends the planes for the values of `players`.
    pub fn list_values(players: &[u32], planes: &mut Vec<Self>) {
        let first = planes.len();
        for (place, &player) in players.iter().enumerate() {
            Self::add_lane(planes, first, Order::Values, 1 << place, player);
        }
    }

    /// Appends the planes for the pairs of `players`. `meets` says which of them share a path.
    pub fn list_pairs(
        players: &[u32],
        numbers: &PairNumbers,
        meets: impl Fn(u64) -> bool,
        planes: &mut Vec<Self>,
    ) {
        let first = planes.len();
        for (b, &second) in players.iter().enumerate() {
            for (a, &other) in players[..b].iter().enumerate() {
                let members = 1 << a | 1 << b;
                if meets(members) {
                    let column = numbers.column(other, second);
                    Self::add_lane(planes, first, Order::Pairs, members, column);
                }
            }
        }
    }

    /// Uses the last plane if it has room and is not before `first`.
    fn add_lane(planes: &mut Vec<Self>, first: usize, order: Order, members: u64, column: u32) {
        if planes[first..].last().is_none_or(|plane| plane.len == 8) {
            planes.push(Self { order, len: 0, members: [0; 8], columns: [0; 8] });
        }
        let plane = planes.last_mut().expect("one was just added");
        plane.members[plane.len] = members;
        plane.columns[plane.len] = column;
        plane.len += 1;
    }
}
