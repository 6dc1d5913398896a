//! Shapley values from their definition, one leaf at a time.
//!
//! A model's game is the sum of its leaves' games, and only the players on a leaf's path matter to
//! it. So a wide model can be checked by listing, for each leaf, every coalition of those players
//! that reaches it. Nothing is shared with the kernels but the routing of a value.

use treeshap_core::ndarray::{ArrayView1, aview1};
use treeshap_core::oracle::cover_shares;
use treeshap_core::{Background, Ensemble, Index, Node, Tree};

use super::{Expected, Unchecked};

/// The most players of one leaf that reach it both when known and when unknown.
pub const MAX_LEAF_PLAYERS: usize = 24;

/// How much of a coalition one player's splits let through to a leaf.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Passage {
    known: bool,
    unknown: f64,
}

/// A player that makes no difference, and so can be left out of the game.
const FREE: Passage = Passage { known: true, unknown: 1.0 };

enum Step {
    Enter { node: usize, player: usize, passage: Passage },
    Restore { player: usize, passage: Passage, n_active: usize },
}

struct Walk<'a> {
    row: Vec<f64>,
    players: &'a [usize],
    index: Index,
    passages: Vec<Passage>,
    /// The players that are not [`FREE`].
    active: Vec<usize>,
    /// [`size_weights`] for each number of players, once it is needed.
    weights: Vec<Vec<f64>>,
    pending: Vec<Step>,
}

/// Adds one row's values, base values and predictions.
pub(super) fn add(
    model: &Ensemble,
    row: &[f64],
    background: Option<&Background>,
    players: &[usize],
    index: Index,
    expected: &mut Expected,
) {
    let prepare = |row: ArrayView1<'_, f64>| -> Vec<f64> {
        row.iter().enumerate().map(|(feature, &value)| model.prepare(feature, value)).collect()
    };
    expected.ends = Some([0; 2].map(|_| aview1(model.offsets()).to_owned()));
    let mut walk = Walk {
        row: prepare(aview1(row)),
        players,
        index,
        passages: vec![FREE; row.len()],
        active: Vec::new(),
        weights: vec![Vec::new(); row.len() + 1],
        pending: Vec::new(),
    };
    let mut add_trees = |other: Option<&[f64]>, weight| {
        model
            .trees()
            .iter()
            .enumerate()
            .for_each(|(number, tree)| walk.add_tree((number, tree), other, weight, expected));
    };
    match background.and_then(Background::table) {
        Some((table, weights)) => table
            .outer_iter()
            .zip(weights)
            .for_each(|(other, &weight)| add_trees(Some(&prepare(other)), weight)),
        None => add_trees(None, 1.0),
    }
}

impl Walk<'_> {
    /// Unknown features come from `other`, or else follow the covers.
    fn add_tree(
        &mut self,
        (number, tree): (usize, &Tree),
        other: Option<&[f64]>,
        weight: f64,
        expected: &mut Expected,
    ) {
        let mut next = Some(0);
        loop {
            match next.take().map(|node| &tree.nodes()[node]) {
                Some(&Node::Leaf(leaf)) => self.add_leaf((number, tree), leaf, weight, expected),
                Some(Node::Split(split)) => {
                    let (player, ours) =
                        (self.players[split.feature], split.child(self.row[split.feature]));
                    let theirs = other.map(|other| {
                        split
                            .children
                            .map(|child| f64::from(child == split.child(other[split.feature])))
                    });
                    let (above, shares) = (
                        self.passages[player],
                        theirs.unwrap_or_else(|| cover_shares(tree, split.children)),
                    );
                    for (node, share) in split.children.into_iter().zip(shares) {
                        let passage = Passage {
                            known: above.known && node == ours,
                            unknown: above.unknown * share,
                        };
                        if passage.known || passage.unknown > 0.0 {
                            self.pending.push(Step::Restore {
                                player,
                                passage: above,
                                n_active: self.active.len(),
                            });
                            self.pending.push(Step::Enter { node, player, passage });
                        }
                    }
                }
                None => match self.pending.pop() {
                    Some(Step::Enter { node, player, passage }) => {
                        self.active.extend(
                            (self.passages[player] == FREE && passage != FREE).then_some(player),
                        );
                        (self.passages[player], next) = (passage, Some(node));
                    }
                    Some(Step::Restore { player, passage, n_active }) => {
                        self.passages[player] = passage;
                        self.active.truncate(n_active);
                    }
                    None => return,
                },
            }
        }
    }

    fn add_leaf(
        &mut self,
        (number, tree): (usize, &Tree),
        leaf: usize,
        weight: f64,
        expected: &mut Expected,
    ) {
        // Only coalitions with every needed player and no barred one reach the leaf.
        let (mut optional, mut n_needed, mut is_rows_own) = (Vec::new(), 0, true);
        let (mut share, mut empty_share) = (1.0, 1.0);
        for &player in &self.active {
            let Passage { known, unknown } = self.passages[player];
            empty_share *= unknown;
            match (known, unknown > 0.0) {
                (true, true) => optional.push(unknown),
                (true, false) => n_needed += 1,
                (false, _) => (share, is_rows_own) = (share * unknown, false),
            }
        }
        if optional.len() > MAX_LEAF_PLAYERS {
            return expected.unchecked.push(Unchecked {
                tree: number,
                leaf: Some(leaf),
                players: optional.len(),
            });
        }
        if !expected.unchecked.is_empty() {
            return;
        }
        let (weights, mut effects) =
            (&mut self.weights[self.active.len()], [0.0; MAX_LEAF_PLAYERS]);
        if weights.is_empty() {
            *weights = size_weights(self.index, self.active.len());
        }
        let [gain, loss] = list(&optional, n_needed, share, weights, &mut effects);
        let (mut effects, outputs) = (effects.iter(), || tree.outputs().zip(tree.leaf(leaf)));
        for &player in &self.active {
            let effect = match self.passages[player] {
                Passage { known: false, .. } => -loss,
                Passage { unknown: 0.0, .. } => gain,
                _ => *effects.next().expect("each optional player has an effect"),
            };
            outputs().for_each(|(output, value)| {
                expected.values[[player, output]] += weight * effect * value
            });
        }
        for (end, share) in
            expected.ends.iter_mut().flatten().zip([empty_share, f64::from(is_rows_own)])
        {
            outputs().for_each(|(output, value)| end[output] += weight * share * value);
        }
    }
}

/// Entry `size + 1` is the weight of a player's effect on one coalition of `size` others.
fn size_weights(index: Index, n_players: usize) -> Vec<f64> {
    let mut weights = vec![0.0; n_players + 2];
    for size in 0..n_players {
        weights[size + 1] = match index {
            Index::Banzhaf => 0.5_f64.powi(n_players as i32 - 1),
            Index::Shapley if size == 0 => 1.0 / n_players as f64,
            // The weights are symmetric, and those in the middle may have underflowed.
            Index::Shapley if 2 * size >= n_players => weights[n_players - size],
            Index::Shapley => weights[size] * size as f64 / (n_players - size) as f64,
        };
    }
    weights
}

/// Goes through every choice of the optional players, given by their shares when unknown, to join `size` known ones with which
/// `share` reaches the leaf. Gives what those coalitions add to a member and take from an outsider.
fn list(
    optional: &[f64],
    size: usize,
    share: f64,
    weights: &[f64],
    effects: &mut [f64],
) -> [f64; 2] {
    let (Some((&unknown, others)), Some((effect, effects))) =
        (optional.split_first(), effects.split_first_mut())
    else {
        return [share * weights[size], share * weights[size + 1]];
    };
    let with = list(others, size + 1, share, weights, effects);
    let without = list(others, size, share * unknown, weights, effects);
    *effect += with[0] - without[1];
    [with[0] + without[0], with[1] + without[1]]
}
