//! What a leaf that a row and a reference reach together gives each player, and each pair.

use crate::Index;

/// The most players on a path that the tables cover.
pub(super) const MOST_PLAYERS: usize = 64;

/// Whether a result belongs to one player or to two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Values,
    Pairs,
}

/// If the leaf needs `p` players from the row and `n` from the reference, `[n][p]` is what each of
/// the `p` gains and what each of the `n` loses, for a leaf of 1.
#[derive(Debug)]
pub(super) struct Weights(pub Vec<[[f64; 2]; MOST_PLAYERS + 1]>);

impl Weights {
    /// Only paths of up to `most_players` are covered.
    pub fn new(index: Index, most_players: usize) -> Self {
        let mut table = vec![[[0.0; 2]; MOST_PLAYERS + 1]; most_players.min(MOST_PLAYERS) + 1];
        // The mean of t^a (1 - t)^b, by recurrence because factorials lose precision.
        for a in 0..table.len() - 1 {
            let mut mean =
                if index == Index::Shapley { 1.0 / (a + 1) as f64 } else { 0.5_f64.powi(a as i32) };
            for b in 0..table.len() - 1 - a {
                table[b][a + 1][0] = mean;
                table[b + 1][a][1] = mean;
                mean *=
                    if index == Index::Shapley { (b + 1) as f64 / (a + b + 2) as f64 } else { 0.5 };
            }
        }
        Self(table)
    }

    /// What a player or a pair gets from a leaf of 1 that needs `from_row` players from the row and
    /// `from_reference` from the reference. The three numbers are for when all, only one of two, or
    /// none of its own players are among those from the row. A pair gets its whole interaction.
    #[inline(always)]
    pub fn of(&self, order: Order, from_row: usize, from_reference: usize) -> [f64; 3] {
        let at =
            |n: Option<usize>, p: Option<usize>| n.zip(p).map_or([0.0; 2], |(n, p)| self.0[n][p]);
        match order {
            Order::Values => {
                let [gain, loss] = self.0[from_reference][from_row];
                [gain, 0.0, -loss]
            }
            Order::Pairs => {
                let [both, _] = at(Some(from_reference), from_row.checked_sub(1));
                let [one, neither] = at(from_reference.checked_sub(1), Some(from_row));
                [both, -one, neither]
            }
        }
    }
}
