//! The few players that count most against a row, in an order that rounding cannot change.

use std::collections::BTreeSet;

use treeshap_core::ndarray::s;
use treeshap_core::{Explanation, Player};

use crate::Recipe;

/// Values closer than this share of the row's largest are tied.
const TIE_TOLERANCE: f64 = 1e-9;
/// So are those within this share of [`Recipe::rounding_scale`], which is hundreds of roundings.
const ROUNDING_TOLERANCE: f64 = 1e-13;

/// Which values come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ranking {
    /// A high prediction is adverse, so the largest positive values.
    High,
    /// A low prediction is adverse, so the largest negative values.
    Low,
    /// The largest of either sign.
    Magnitude,
}

impl Ranking {
    fn force(self, value: f64) -> f64 {
        match self {
            Self::High => value,
            Self::Low => -value,
            Self::Magnitude => value.abs(),
        }
    }
}

/// A player with its value in one row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ranked {
    /// The player.
    pub player: Player,
    /// Its value.
    pub value: f64,
}

/// Picks each row's top players in one output.
///
/// A value within the tolerance of the next is tied with it, and tied players go in the model's
/// feature order. A value within the tolerance of zero is never cited.
#[derive(Debug, Clone, Copy)]
pub struct Ranker<'a> {
    /// What made the explanations.
    pub recipe: &'a Recipe,
    /// Which values come first.
    pub ranking: Ranking,
    /// The most players that a row gets.
    pub count: usize,
    /// The output.
    pub output: usize,
    /// The players that are never cited.
    pub never: &'a BTreeSet<Player>,
}

impl Ranker<'_> {
    /// Replaces the contents of `top` by one row's top players.
    pub fn rank(&self, explanation: &Explanation, row: usize, top: &mut Vec<Ranked>) {
        let values = explanation.values.slice(s![row, .., self.output]);
        let largest = values.iter().fold(0.0, |most, value| value.abs().max(most));
        let size = largest
            .max(explanation.base_values[[row, self.output]].abs())
            .max(explanation.predictions[[row, self.output]].abs());
        let tolerance =
            TIE_TOLERANCE * largest + ROUNDING_TOLERANCE * self.recipe.rounding_scale(size);

        top.clear();
        for (player, &value) in values.iter().enumerate() {
            let player = Player(player);
            if self.ranking.force(value) > tolerance && !self.never.contains(&player) {
                top.push(Ranked { player, value });
            }
        }
        let force = |ranked: &Ranked| self.ranking.force(ranked.value);
        top.sort_unstable_by(|a, b| force(b).total_cmp(&force(a)));
        for tied in top.chunk_by_mut(|a, b| force(a) - force(b) <= tolerance).take(self.count) {
            tied.sort_unstable_by_key(|ranked| ranked.player);
        }
        top.truncate(self.count);
    }

    /// The most that a row can get, of so many players.
    pub fn most(&self, n_players: usize) -> usize {
        self.count.min(n_players.saturating_sub(self.never.len()))
    }

    /// The players that are never cited, and would otherwise be among one row's top.
    pub fn withheld(&self, explanation: &Explanation, row: usize) -> Vec<Player> {
        let force =
            |player: &Player| self.ranking.force(explanation.values[[row, player.0, self.output]]);
        if self.never.iter().all(|player| force(player) <= 0.0) {
            return Vec::new();
        }
        let mut players = Ranker { never: &BTreeSet::new(), ..*self }.players(explanation, row);
        players.retain(|player| self.never.contains(player));
        players
    }

    /// One row's top players, without their values.
    pub fn players(&self, explanation: &Explanation, row: usize) -> Vec<Player> {
        let mut top = Vec::new();
        self.rank(explanation, row, &mut top);
        top.iter().map(|ranked| ranked.player).collect()
    }
}
