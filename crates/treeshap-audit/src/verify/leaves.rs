//! Shapley values from their definition, one leaf at a time.
//!
//! A model's game is the sum of its leaves' games, and only the players on a leaf's path matter to
//! it. So a wide model can be checked by listing, for each leaf, every coalition of those players
//! that reaches it. Nothing is shared with the kernels but the routing of a value.

use treeshap_core::ndarray::aview1;
use treeshap_core::oracle::unknown_shares;
use treeshap_core::{
    Background, ColumnPart, Combiner, Ensemble, Index, Input, Monitor, Node, Player, PreparedRow,
    Result, Split, Tree, engine,
};

use super::{Expected, Unchecked};
use crate::Recipe;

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

enum Planned {
    Enter { node: usize, player: usize, passage: Passage },
    Restore { player: usize, passage: Passage, n_active: usize },
}

struct LeafLister<'a> {
    model: &'a Ensemble,
    /// The player of each feature and, under the covers, of each combination.
    players: Vec<usize>,
    /// For each player, those among whom its value is divided equally.
    owners: Vec<Vec<Player>>,
    monitor: &'a Monitor,
    row: PreparedRow,
    index: Index,
    passages: Vec<Passage>,
    /// The players that are not [`FREE`].
    active: Vec<usize>,
    /// [`size_weights`] for each number of players, once it is needed.
    weights: Vec<Vec<f64>>,
    pending: Vec<Planned>,
}

/// Adds one row's values, base values and predictions, in the raw outputs of `model`.
pub(super) fn add(
    recipe: &Recipe,
    model: &Ensemble,
    row: &[f64],
    background: Option<&Background>,
    monitor: &Monitor,
    expected: &mut Expected,
) -> Result<()> {
    expected.base_values.assign(&aview1(model.offsets()));
    expected.predictions.assign(&aview1(model.offsets()));
    let mut players: Vec<usize> = (0..row.len()).map(|at| recipe.player_of(Input(at)).0).collect();
    let mut owners: Vec<_> = (0..row.len()).map(|player| vec![Player(player)]).collect();
    players.resize(row.len() + model.schema().combinations.len(), 0);
    for column in model.columns().iter().filter(|column| column.combiner().is_some()) {
        let own = engine::owners(column, recipe.groups());
        players[column.input().0] = owners.iter().position(|it| *it == own).unwrap_or_else(|| {
            owners.push(own);
            owners.len() - 1
        });
    }
    let mut lister = LeafLister {
        model,
        monitor,
        row: model.prepare_row(row),
        index: recipe.rule().method().index(),
        passages: vec![FREE; owners.len()],
        active: Vec::new(),
        weights: vec![Vec::new(); owners.len() + 1],
        players,
        owners,
        pending: Vec::new(),
    };
    let mut add_trees = |other: Option<&PreparedRow>, weight| {
        let mut trees = model.trees().iter().enumerate();
        trees.try_for_each(|(number, tree)| lister.add_tree(number, tree, other, weight, expected))
    };
    let Some((table, weights)) = background.and_then(Background::table) else {
        return add_trees(None, 1.0);
    };
    for (other, &weight) in table.outer_iter().zip(weights) {
        add_trees(Some(&model.prepare_row(&other.to_vec())), weight)?;
    }
    Ok(())
}

impl LeafLister<'_> {
    /// Unknown features come from `other`, or else follow the covers.
    fn add_tree(
        &mut self,
        number: usize,
        tree: &Tree,
        other: Option<&PreparedRow>,
        weight: f64,
        expected: &mut Expected,
    ) -> Result<()> {
        let mut next = Some(0);
        while let Some(node) = next {
            match &tree.nodes()[node] {
                Node::Split(split) => match self.model.combiner_of(split).zip(other) {
                    Some((combiner, other)) => self.open_combination(node, split, combiner, other),
                    None => self.open(tree, split, other),
                },
                &Node::Leaf(leaf) => {
                    self.monitor.check()?;
                    self.add_leaf(number, tree, leaf, weight, expected);
                }
            }
            next = self.next_node();
        }
        Ok(())
    }

    /// Plans to visit the children that any coalition reaches.
    fn open(&mut self, tree: &Tree, split: &Split, other: Option<&PreparedRow>) {
        let player = self.players[split.feature];
        let above = self.passages[player];
        let ours = self.row.child(split);
        for (node, share) in split.children.into_iter().zip(unknown_shares(tree, split, other)) {
            let passage =
                Passage { known: above.known && node == ours, unknown: above.unknown * share };
            if passage.known || passage.unknown > 0.0 {
                self.plan(node, player, passage);
            }
        }
    }

    /// Plans to come back to `node` with a part's player known and unknown or, once none is open, to
    /// visit the child that the mixed row goes to.
    fn open_combination(
        &mut self,
        node: usize,
        split: &Split,
        combiner: &Combiner,
        other: &PreparedRow,
    ) {
        let player = |part: &ColumnPart| self.players[part.part.input.0];
        let mut differing =
            combiner.parts().iter().filter(|it| it.tells_apart(self.row.part(it), other.part(it)));
        if let Some(open) = differing.find(|it| self.passages[player(it)] == FREE).map(player) {
            self.plan(node, open, Passage { known: true, unknown: 0.0 });
            self.plan(node, open, Passage { known: false, unknown: 1.0 });
            return;
        }
        let code = combiner
            .code(|it| if self.passages[player(it)].known { &self.row } else { other }.part(it));
        let any = player(&combiner.parts()[0]);
        self.plan(split.child(code), any, self.passages[any]);
    }

    fn plan(&mut self, node: usize, player: usize, passage: Passage) {
        let n_active = self.active.len();
        self.pending.push(Planned::Restore { player, passage: self.passages[player], n_active });
        self.pending.push(Planned::Enter { node, player, passage });
    }

    /// Steps to the next node that is planned.
    fn next_node(&mut self) -> Option<usize> {
        loop {
            match self.pending.pop()? {
                Planned::Enter { node, player, passage } => {
                    if self.passages[player] == FREE && passage != FREE {
                        self.active.push(player);
                    }
                    self.passages[player] = passage;
                    return Some(node);
                }
                Planned::Restore { player, passage, n_active } => {
                    self.passages[player] = passage;
                    self.active.truncate(n_active);
                }
            }
        }
    }

    fn add_leaf(
        &mut self,
        number: usize,
        tree: &Tree,
        leaf: usize,
        weight: f64,
        expected: &mut Expected,
    ) {
        // Only coalitions with every needed player and no barred one reach the leaf.
        let mut optional = Vec::new();
        let mut n_needed = 0;
        let mut is_rows_own = true;
        let mut share = 1.0;
        let mut empty_share = 1.0;
        for &player in &self.active {
            let Passage { known, unknown } = self.passages[player];
            empty_share *= unknown;
            if !known {
                share *= unknown;
                is_rows_own = false;
            } else if unknown > 0.0 {
                optional.push(unknown);
            } else {
                n_needed += 1;
            }
        }
        if optional.len() > MAX_LEAF_PLAYERS {
            let players = optional.len();
            expected.unchecked.push(Unchecked { tree: number, leaf: Some(leaf), players });
            return;
        }
        if !expected.unchecked.is_empty() {
            return;
        }
        let weights = &mut self.weights[self.active.len()];
        let mut effects = [0.0; MAX_LEAF_PLAYERS];
        if weights.is_empty() {
            *weights = size_weights(self.index, self.active.len());
        }
        let Worth { gain, loss } = list(&optional, n_needed, share, weights, &mut effects);
        let mut effects = effects.iter();
        let outputs = || tree.outputs().zip(tree.leaf(leaf));
        for &player in &self.active {
            let effect = match self.passages[player] {
                Passage { known: false, .. } => -loss,
                Passage { unknown: 0.0, .. } => gain,
                _ => *effects.next().expect("each optional player has an effect"),
            };
            let owners = &self.owners[player];
            for (output, value) in outputs() {
                for owner in owners {
                    expected.values[[owner.0, output]] +=
                        weight * effect * value / owners.len() as f64;
                }
            }
        }
        for (output, value) in outputs() {
            expected.base_values[output] += weight * empty_share * value;
            expected.predictions[output] += weight * f64::from(is_rows_own) * value;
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

/// What some coalitions add to each of their members, and take from each player outside them.
struct Worth {
    gain: f64,
    loss: f64,
}

/// Lists every choice of the optional players, and adds to the effect of each. `optional` has their
/// shares when unknown. So far `size` players are known, and `share` reaches the leaf.
fn list(optional: &[f64], size: usize, share: f64, weights: &[f64], effects: &mut [f64]) -> Worth {
    let Some((&unknown, others)) = optional.split_first() else {
        return Worth { gain: share * weights[size], loss: share * weights[size + 1] };
    };
    let with = list(others, size + 1, share, weights, &mut effects[1..]);
    let without = list(others, size, share * unknown, weights, &mut effects[1..]);
    effects[0] += with.gain - without.loss;
    Worth { gain: with.gain + without.gain, loss: with.loss + without.loss }
}
