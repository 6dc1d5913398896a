//! The few players that count most against a row, in an order that rounding cannot change.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use treeshap_core::Explanation;

use crate::{Error, Result, Setup};

/// Values closer than this share of their range are tied. Kernels differ by a thousandth of it.
const TIE_TOLERANCE: f64 = 1e-9;

/// How a reason is given to the person whom it concerns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Code {
    /// A short identifier.
    pub code: Option<String>,
    /// A sentence.
    pub text: Option<String>,
}

/// What reasons are called, and which may never be given. Each key names a feature or a group.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Wording {
    /// The code of each player that has one.
    pub codes: BTreeMap<String, Code>,
    /// Players that are never cited. They still get their values.
    pub never: BTreeSet<String>,
}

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

/// Picks each row's top players.
///
/// A value within the tolerance of the next is tied with it, and tied players go in the model's
/// feature order. A value within the tolerance of zero is never cited.
#[derive(Debug, Clone)]
pub struct Ranker {
    ranking: Ranking,
    count: usize,
    tolerance: f64,
    /// The players that may be cited.
    allowed: Vec<usize>,
    codes: BTreeMap<usize, Code>,
}

impl Ranker {
    /// Picks up to `count` players from explanations made with `setup`.
    pub fn new(setup: &Setup, ranking: Ranking, count: usize) -> Result<Self> {
        let never = setup
            .wording
            .never
            .iter()
            .map(|name| setup.find_player(name))
            .collect::<Result<BTreeSet<_>>>()?;
        let mut codes = BTreeMap::new();
        for (name, code) in &setup.wording.codes {
            if codes.insert(setup.find_player(name)?, code.clone()).is_some() {
                return Err(Error::choice(format_args!("{name:?} has two reason codes")));
            }
        }
        let allowed: Vec<_> =
            (0..setup.player_names().len()).filter(|player| !never.contains(player)).collect();
        Ok(Self {
            ranking,
            count: count.min(allowed.len()),
            tolerance: TIE_TOLERANCE * setup.magnitude()?,
            allowed,
            codes,
        })
    }

    /// The most players that a row gets.
    pub fn count(&self) -> usize {
        self.count
    }

    /// A player's code, if it has one.
    pub fn code(&self, player: usize) -> Option<&Code> {
        self.codes.get(&player)
    }

    /// The top players of one row and output, each with its value.
    pub fn top(&self, explanation: &Explanation, row: usize, output: usize) -> Vec<(usize, f64)> {
        let mut top = Vec::with_capacity(self.allowed.len());
        self.top_into(explanation, row, output, &mut top);
        top
    }

    /// The same into a list that the caller keeps from row to row.
    pub fn top_into(
        &self,
        explanation: &Explanation,
        row: usize,
        output: usize,
        top: &mut Vec<(usize, f64)>,
    ) {
        let force = |value: f64| match self.ranking {
            Ranking::High => value,
            Ranking::Low => -value,
            Ranking::Magnitude => value.abs(),
        };
        top.clear();
        top.extend(
            self.allowed
                .iter()
                .map(|&player| (player, explanation.values[[row, player, output]]))
                .filter(|&(_, value)| force(value) > self.tolerance),
        );
        top.sort_unstable_by(|a, b| force(b.1).total_cmp(&force(a.1)));
        for tied in
            top.chunk_by_mut(|a, b| force(a.1) - force(b.1) <= self.tolerance).take(self.count)
        {
            tied.sort_unstable_by_key(|&(player, _)| player);
        }
        top.truncate(self.count);
    }

    /// The same without the values.
    pub fn players(&self, explanation: &Explanation, row: usize, output: usize) -> Vec<usize> {
        self.top(explanation, row, output).into_iter().map(|(player, _)| player).collect()
    }
}
