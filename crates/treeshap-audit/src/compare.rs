//! How much the answer depends on the background or the method.

use treeshap_core::ndarray::{Array1, s};
use treeshap_core::{Explanation, Player};

use crate::{Error, Ranker, Result};

/// How one row's top players differ between two explanations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// The same players in the same order.
    None,
    /// The same players in another order.
    Order,
    /// Other players.
    Players,
}

impl Change {
    /// Compares two lists of top players.
    pub fn between(first: &[Player], second: &[Player]) -> Self {
        if first == second {
            Self::None
        } else if first.len() == second.len() && first.iter().all(|player| second.contains(player))
        {
            Self::Order
        } else {
            Self::Players
        }
    }

    /// `none`, `order` or `reasons`.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Order => "order",
            Self::Players => "reasons",
        }
    }
}

/// Two explanations of the same rows, compared for one output. Rows can be added in batches.
#[derive(Debug, Clone)]
pub struct Shift {
    n_rows: usize,
    base: [f64; 2],
    values: [Array1<f64>; 2],
    distance: Array1<f64>,
    changed: usize,
    replaced: usize,
}

impl Shift {
    /// No rows yet.
    pub fn new(n_players: usize) -> Self {
        let zeros = || Array1::zeros(n_players);
        Self {
            n_rows: 0,
            base: [0.0; 2],
            values: [zeros(), zeros()],
            distance: zeros(),
            changed: 0,
            replaced: 0,
        }
    }

    /// Adds a batch of rows, and gives each row's top players on either side. Both explanations
    /// must have the same players and unit.
    pub fn add(
        &mut self,
        ranker: &Ranker<'_>,
        pair: [&Explanation; 2],
    ) -> Result<Vec<[Vec<Player>; 2]>> {
        let output = ranker.output;
        let (n_rows, n_players, n_outputs) = pair[0].values.dim();
        let fits = n_players == self.distance.len() && output < n_outputs;
        if !fits || pair[0].values.dim() != pair[1].values.dim() || pair[0].unit != pair[1].unit {
            return Err(Error::NotComparable);
        }
        let mut tops = Vec::with_capacity(n_rows);
        for row in 0..n_rows {
            let values = pair.map(|explanation| explanation.values.slice(s![row, .., output]));
            for side in 0..2 {
                self.base[side] += pair[side].base_values[[row, output]];
                self.values[side] += &values[side];
            }
            self.distance += &(&values[1] - &values[0]).abs();
            let top = pair.map(|explanation| ranker.players(explanation, row));
            let change = Change::between(&top[0], &top[1]);
            self.changed += usize::from(change != Change::None);
            self.replaced += usize::from(change == Change::Players);
            tops.push(top);
        }
        self.n_rows += n_rows;
        Ok(tops)
    }

    fn mean(&self, total: f64) -> f64 {
        total / self.n_rows.max(1) as f64
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The mean base value of each side.
    pub fn base_values(&self) -> [f64; 2] {
        self.base.map(|total| self.mean(total))
    }

    /// A player's mean value on each side.
    pub fn mean_values(&self, player: Player) -> [f64; 2] {
        [0, 1].map(|side| self.mean(self.values[side][player.0]))
    }

    /// The mean magnitude of the change in a player's value.
    pub fn mean_distance(&self, player: Player) -> f64 {
        self.mean(self.distance[player.0])
    }

    /// The share of rows whose top players, or their order, differ.
    pub fn share_changed(&self) -> f64 {
        self.mean(self.changed as f64)
    }

    /// The share of rows whose top players differ, whatever their order.
    pub fn share_replaced(&self) -> f64 {
        self.mean(self.replaced as f64)
    }
}
