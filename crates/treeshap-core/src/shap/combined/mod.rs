//! Interventional values of a model whose splits test combinations of inputs.
//!
//! Such a leaf is no product of tests on single players, so the walks do not apply. But one tree
//! reads few players. Where their values are few too, [`grid`] lists the tree's whole game for all
//! rows at once. Otherwise each pair of a row and a reference is followed apart.

mod coalition;
mod grid;
mod kinds;

use std::ops::Range;

use ndarray::ArrayView3;

use self::grid::Grid;
use super::kernel::Settings;
use super::pair_numbers::PairNumbers;
use super::reach::{JointLeaves, MOST_PLAYERS, RowAndReference};
use super::subset_numbers::{EMPTY, SubsetNumbers};
use super::weights::Order;
use crate::engine::{FlatNode, Kernel, LANES, Portion, Sums, WeightedBlock};
use crate::{Ensemble, Error, Index, Result, Walk};

/// Enough rows to repay listing a tree's game.
const BLOCK_ROWS: usize = 1024;
/// About the cycles that it takes to follow one pair through one tree.
const PAIR_CYCLES: f64 = 1000.0;

pub(super) struct Combined {
    model: Ensemble,
    /// None if references are paired.
    background: Option<WeightedBlock>,
    /// The leading column of each column's player.
    players: Vec<usize>,
    trees: Vec<TreeTests>,
    pairs: Option<PairNumbers>,
    /// If given, the subsets that get values in place of players and pairs, and their largest size.
    subsets: Option<(SubsetNumbers, usize)>,
    /// Entry `[a][b]` is the weight of the coalitions that hold `a` given players and lack `b`.
    weights: Vec<[f64; MOST_PLAYERS + 1]>,
    forced: Option<Walk>,
}

/// Outputs by rows by references: what each pair counts, in place of its reference's own weight.
pub(super) type PairWeights<'a> = ArrayView3<'a, f64>;

/// What one tree reads.
struct TreeTests {
    players: Vec<usize>,
    /// Its different splits.
    splits: Vec<FlatNode>,
}

#[derive(Default)]
pub(super) struct Scratch {
    joint: JointLeaves,
    grid: Grid,
}

/// What gets a value in one tree's game: a player, or a set of them.
#[derive(Debug, Clone, Copy)]
struct Recipient {
    /// Among the game's players, as bits.
    members: u32,
    /// Its column in the sums.
    column: usize,
}

impl Combined {
    pub fn new(
        model: &Ensemble,
        background: Option<WeightedBlock>,
        settings: &Settings,
    ) -> Result<Self> {
        let players: Vec<usize> = settings.players.iter().map(|&it| it as usize).collect();
        let mut pairs = (settings.order == Order::Pairs).then(|| PairNumbers::new(players.len()));
        let mut trees = Vec::new();
        for number in 0..model.trees().len() {
            let tree = TreeTests::new(model, number, &players);
            if tree.players.len() > MOST_PLAYERS {
                return Err(Error::Unsupported(format!(
                    "tree {number} reads {} features, and in a model with combinations the limit is \
                     {MOST_PLAYERS}",
                    tree.players.len()
                )));
            }
            if let Some(pairs) = &mut pairs {
                for (at, &first) in tree.players.iter().enumerate() {
                    for &second in &tree.players[..at] {
                        pairs.insert(first as u32, second as u32);
                    }
                }
            }
            trees.push(tree);
        }
        let weights = weights(settings.index);
        Ok(Self {
            model: model.clone(),
            background,
            players,
            trees,
            pairs,
            subsets: None,
            weights,
            forced: settings.forced,
        })
    }

    /// The players that each tree reads.
    pub fn players_of_trees(&self) -> impl Iterator<Item = &[usize]> {
        self.trees.iter().map(|tree| &tree.players[..])
    }

    /// Finds the Shapley interaction index of each tree's subsets of up to `order` players instead.
    /// A subset's number is its column in the sums.
    pub fn for_subsets(self, numbers: SubsetNumbers, order: usize) -> Self {
        Self { subsets: Some((numbers, order)), ..self }
    }

    pub fn pairs(&self) -> &[[u32; 2]] {
        self.pairs.as_ref().map_or(&[], PairNumbers::pairs)
    }

    /// Calls `visit` with each recipient among those of `players` whose bits are in `among`.
    #[inline]
    fn for_each_recipient(&self, players: &[usize], among: u32, mut visit: impl FnMut(Recipient)) {
        if let Some((numbers, order)) = &self.subsets {
            let nobody = Recipient { members: 0, column: EMPTY as usize };
            return nobody.for_each_larger(numbers, players, among, *order, &mut visit);
        }
        let chosen = || players.iter().enumerate().filter(move |(at, _)| among >> at & 1 == 1);
        for (at, &player) in chosen() {
            visit(Recipient { members: 1 << at, column: player });
            let Some(pairs) = &self.pairs else { continue };
            for (other_at, &other) in chosen().take_while(|&(other_at, _)| other_at < at) {
                let column = pairs.column(player as u32, other as u32) as usize;
                visit(Recipient { members: 1 << at | 1 << other_at, column });
            }
        }
    }

    /// What a recipient gets of a value that the coalitions with `known` and without `unknown` have.
    #[inline]
    fn share(&self, recipient: Recipient, known: u32, unknown: u32) -> f64 {
        let others = |players: u32| (players & !recipient.members).count_ones() as usize;
        let weight = self.weights[others(known)][others(unknown)];
        if (recipient.members & unknown).count_ones() % 2 == 1 { -weight } else { weight }
    }

    /// Adds the values against `background`, or against paired references if there is none.
    pub fn add_against(
        &self,
        portion: &Portion<'_>,
        background: Option<&WeightedBlock>,
        weights: Option<PairWeights<'_>>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { joint, grid } = scratch;
        let allows_grid = self.forced != Some(Walk::Pairs);
        grid.forget();
        for tree in trees {
            portion.check_stopped()?;
            if let Some(background) = background
                && allows_grid
                && grid.lay_out(self, tree, portion.rows, background)
            {
                grid.add(self, tree, portion.rows, background, weights, sums);
            } else {
                self.add_pairs(portion, background, weights, tree, sums, joint)?;
            }
        }
        Ok(())
    }

    fn add_pairs(
        &self,
        portion: &Portion<'_>,
        background: Option<&WeightedBlock>,
        weights: Option<PairWeights<'_>>,
        tree: usize,
        sums: &mut Sums,
        joint: &mut JointLeaves,
    ) -> Result<()> {
        let forest = self.model.forest();
        let outputs = self.model.trees()[tree].outputs();
        for tile in 0..portion.rows.n_tiles() {
            let rows = portion.rows.tile(tile);
            for (at, (references, weight)) in portion.references_of(tile, background).enumerate() {
                portion.check_stopped()?;
                for lane in 0..rows.n_rows {
                    let row = tile * LANES + lane;
                    let weight = |output| weights.map_or(weight, |all| all[[output, row, at]]);
                    let both = RowAndReference { rows, references, lane };
                    joint.gather(&self.model, tree..tree + 1, &self.players, both);
                    for leaf in &joint.leaves {
                        let values = forest.leaf(&forest.nodes[leaf.node as usize], outputs.len());
                        self.for_each_recipient(
                            &joint.players,
                            leaf.known | leaf.unknown,
                            |recipient| {
                                let share = self.share(recipient, leaf.known, leaf.unknown);
                                for (output, value) in outputs.clone().zip(values) {
                                    sums.add(
                                        row,
                                        output,
                                        recipient.column,
                                        weight(output) * share * value,
                                    );
                                }
                            },
                        );
                    }
                }
            }
        }
        Ok(())
    }
}

impl Recipient {
    /// Visits the subsets that add one to `room` of those of `players` whose bits are in `among`.
    fn for_each_larger(
        self,
        numbers: &SubsetNumbers,
        players: &[usize],
        mut among: u32,
        room: usize,
        visit: &mut impl FnMut(Self),
    ) {
        while room > 0 && among != 0 {
            let at = among.trailing_zeros();
            among &= among - 1;
            let column = numbers.with(self.column as u32, players[at as usize] as u32) as usize;
            let larger = Self { members: self.members | 1 << at, column };
            visit(larger);
            larger.for_each_larger(numbers, players, among, room - 1, visit);
        }
    }
}

impl TreeTests {
    fn new(model: &Ensemble, tree: usize, players_of_columns: &[usize]) -> Self {
        let forest = model.forest();
        let nodes =
            &forest.nodes[forest.roots[tree] as usize..][..model.trees()[tree].nodes().len()];
        let mut splits: Vec<FlatNode> = nodes.iter().filter(|it| !it.is_leaf()).copied().collect();
        // The splits of one level of a symmetric tree stand together.
        splits.dedup_by(|a, b| {
            if a.tests_set() && b.tests_set() {
                a.column() == b.column() && forest.set(a) == forest.set(b)
            } else {
                a.tests_like(b)
            }
        });
        let mut players = Vec::new();
        for split in &splits {
            match model.columns()[split.column()].combiner() {
                Some(combiner) => players.extend(combiner.parts().iter().map(|it| it.column)),
                None => players.push(split.column()),
            }
        }
        players.iter_mut().for_each(|column| *column = players_of_columns[*column]);
        players.sort_unstable();
        players.dedup();
        Self { players, splits }
    }
}

fn weights(index: Index) -> Vec<[f64; MOST_PLAYERS + 1]> {
    let weight = |held: usize, lacked: usize| match index {
        Index::Banzhaf => 0.5_f64.powi((held + lacked) as i32),
        Index::Shapley => {
            let ratios = (1..=lacked).map(|k| k as f64 / (held + k + 1) as f64);
            ratios.product::<f64>() / (held + 1) as f64
        }
    };
    (0..=MOST_PLAYERS).map(|held| std::array::from_fn(|lacked| weight(held, lacked))).collect()
}

impl Kernel for Combined {
    type Scratch = Scratch;

    fn block_rows(&self) -> usize {
        if self.background.is_some() { BLOCK_ROWS } else { LANES }
    }

    fn cycles_per_row(&self) -> f64 {
        PAIR_CYCLES * self.trees.len() as f64
    }

    fn n_pairs(&self) -> usize {
        self.pairs().len()
    }

    fn add(
        &self,
        portion: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.add_against(portion, self.background.as_ref(), None, trees, sums, scratch)
    }
}
