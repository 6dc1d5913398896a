//! The subsets that can have a value, and the step from their Shapley interaction index to k-SII.

use std::ops::Range;

use crate::Player;
use crate::shap::subset_numbers::SubsetNumbers;

/// The subsets of players that share a path in some tree. All others have the value zero.
///
/// They are numbered from 0, by size and then by their players.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subsets {
    /// Entry `s` counts those with at most `s` players.
    counts: Vec<usize>,
    /// Entry `s` lists the players of those with `s + 1`, one subset after another.
    players: Vec<Vec<Player>>,
    /// Laid out alike: the subsets that lack one player. Single players have none.
    parts: Vec<Vec<u32>>,
}

impl Subsets {
    /// Sorts the subsets, and gives the new number of each old one but the empty.
    pub(super) fn sorted(
        numbers: &SubsetNumbers,
        player_of: impl Fn(u32) -> Player,
    ) -> (Self, Vec<u32>) {
        let mut by_size: Vec<Vec<u32>> = Vec::new();
        for subset in 1..numbers.len() as u32 {
            let size = numbers.members(subset).len();
            by_size.resize(by_size.len().max(size), Vec::new());
            by_size[size - 1].push(subset);
        }
        let mut subsets = Self { counts: vec![0], players: Vec::new(), parts: Vec::new() };
        let mut renumbered = vec![u32::MAX; numbers.len()];
        for (size, old_numbers) in (1..).zip(by_size) {
            let members = old_numbers.iter().flat_map(|&subset| numbers.members(subset));
            let mut members: Vec<Player> = members.map(|&member| player_of(member)).collect();
            members.chunks_mut(size).for_each(<[_]>::sort_unstable);
            let mut listed: Vec<_> = members.chunks(size).zip(old_numbers).collect();
            listed.sort_unstable();

            let mut players = Vec::with_capacity(members.len());
            let mut parts = Vec::new();
            for (number, &(members, old_number)) in (subsets.len()..).zip(&listed) {
                renumbered[old_number as usize] = number as u32;
                players.extend(members);
                if size > 1 {
                    let old_parts = numbers.parts(old_number).iter();
                    parts.extend(old_parts.map(|&part| renumbered[part as usize]));
                }
            }
            subsets.counts.push(subsets.len() + listed.len());
            subsets.players.push(players);
            subsets.parts.push(parts);
        }
        (subsets, renumbered)
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.counts[self.most_players()]
    }

    /// Whether there are none, as in a model without splits.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The players of one subset, in order.
    pub fn players(&self, subset: usize) -> &[Player] {
        let size = self.counts.partition_point(|&count| count <= subset);
        let start = (subset - self.counts[size - 1]) * size;
        &self.players[size - 1][start..start + size]
    }

    /// The number of the subset with these players, which are in order.
    pub fn find(&self, players: &[Player]) -> Option<usize> {
        let mut candidates = self.of_size(players.len());
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            match self.players(middle).cmp(players) {
                std::cmp::Ordering::Less => candidates.start = middle + 1,
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Greater => candidates.end = middle,
            }
        }
        None
    }

    /// The numbers of those with `size` players.
    pub fn of_size(&self, size: usize) -> Range<usize> {
        let count = |size: usize| self.counts[size.min(self.most_players())];
        count(size.saturating_sub(1))..count(size)
    }

    fn most_players(&self) -> usize {
        self.players.len()
    }

    /// Turns Shapley interaction indices into k-SII values: each subset also gets the index of every
    /// subset with `m` more players, times the `m`th Bernoulli number.
    ///
    /// Handing all indices down to their parts `m` times over reaches a subset by `m!` ways.
    pub(super) fn aggregate(&self, values: &mut [f64]) {
        let mut handed: Vec<f64> = Vec::new();
        for (steps, factor) in (1..).zip(bernoulli_over_factorial(self.most_players()).split_off(1))
        {
            let largest = self.most_players() - steps;
            handed = self.hand_down(if steps == 1 { values } else { &handed }, largest);
            for (value, amount) in values.iter_mut().zip(&handed) {
                *value += factor * amount;
            }
        }
    }

    /// For each subset of up to `largest` players, the sum of `values` over those with one more.
    fn hand_down(&self, values: &[f64], largest: usize) -> Vec<f64> {
        let mut sums = vec![0.0; self.counts[largest]];
        for size in 2..=largest + 1 {
            let all_parts = self.parts[size - 1].chunks_exact(size);
            for (&value, parts) in values[self.of_size(size)].iter().zip(all_parts) {
                if value != 0.0 {
                    parts.iter().for_each(|&part| sums[part as usize] += value);
                }
            }
        }
        sums
    }
}

/// The first `count` coefficients of `x / (e^x - 1)`, and at least one. The terms of this recurrence
/// have one sign, so it loses no precision.
fn bernoulli_over_factorial(count: usize) -> Vec<f64> {
    let mut factors = vec![1.0, -0.5, 1.0 / 12.0];
    for m in 3..count {
        let products: f64 = (2..m - 1).map(|j| factors[j] * factors[m - j]).sum();
        factors.push(-products / (m + 1) as f64);
    }
    factors.truncate(count.max(1));
    factors
}
