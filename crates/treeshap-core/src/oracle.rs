//! Shapley values by brute force, straight from their definition.
//!
//! It is exponentially slow, and shares nothing with the kernels but [`Ensemble::prepare`] and
//! [`Split::child`](crate::Split::child), so that it can check them.

use ndarray::{Array2, Array3, ArrayView1, ArrayView2, s};

use crate::{
    Background, Ensemble, Error, Groups, Node, Result, Rows, Scale, Transform, Tree, try_zeros,
};

/// The most players whose coalitions are listed.
pub const MAX_PLAYERS: usize = 20;

/// What the prediction for one row is taken to be when only some players are known.
#[derive(Debug, Clone)]
pub struct Game<'a> {
    model: &'a Ensemble,
    row: Vec<f64>,
    /// What stands in for unknown features, with its weight; None is the covers.
    others: Vec<(Option<Vec<f64>>, f64)>,
    players: Vec<usize>,
    transform: Transform,
    label: f64,
}

/// How much of a coalition's weight arrives at one leaf.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LeafShare {
    /// The tree's number.
    pub tree: usize,
    /// The number for [`Tree::leaf`], which counts leaves from the left.
    pub leaf: usize,
    /// From 0 to 1. A tree's shares sum to 1.
    pub share: f64,
}

impl<'a> Game<'a> {
    /// An unknown feature takes its value from a background row or, without any, sends the row
    /// both ways in proportion to the covers. For a paired reference, pass [`Background::row`].
    pub fn new(model: &'a Ensemble, row: &[f64], background: Option<&Background>) -> Result<Self> {
        let mut others = Vec::new();
        if let Some(background) = background {
            let (table, weights) = background.table().ok_or(Error::EmptyBackground)?;
            let table = prepare(model, "background rows", table)?;
            others.extend(
                table
                    .rows()
                    .into_iter()
                    .zip(weights)
                    .map(|(row, &weight)| (Some(row.to_vec()), weight)),
            );
        } else {
            model.check_covers()?;
            others.push((None, 1.0));
        }
        let row = prepare(model, "rows", ArrayView1::from(row).insert_axis(ndarray::Axis(0)))?
            .row(0)
            .to_vec();
        let (players, transform) = ((0..row.len()).collect(), Transform::new(model, Scale::Raw)?);
        Ok(Self { model, row, others, players, transform, label: f64::NAN })
    }

    /// The same game with groups as its players.
    pub fn grouped(mut self, groups: Option<&Groups>) -> Result<Self> {
        if let Some(groups) = groups {
            groups.check(self.model)?;
            self.players = groups.players().to_vec();
        }
        Ok(self)
    }

    /// The same game on another scale, which needs a background. Only a loss reads `label`.
    pub fn on_scale(mut self, scale: Scale, label: f64) -> Result<Self> {
        (self.transform, self.label) = (Transform::new(self.model, scale)?, label);
        self.transform.check_label(0, label)?;
        if self.others[0].0.is_none() {
            self.transform.check_without_background()?;
        }
        Ok(self)
    }

    /// The value of one coalition, for each output.
    pub fn value(&self, known: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut mean = vec![0.0; self.transform.n_outputs()];
        for (other, weight) in &self.others {
            let mut outputs = self.model.offsets().to_vec();
            for tree in self.model.trees() {
                self.add_tree(tree, other.as_deref(), &known, &mut outputs);
            }
            self.add_result(&mut outputs, *weight, &mut mean);
        }
        mean
    }

    /// The leaves that one coalition reaches. Their values, by their shares, and the model's
    /// offsets add up to its raw value.
    pub fn leaf_shares(&self, known: impl Fn(usize) -> bool) -> Vec<LeafShare> {
        let mut reached = Vec::new();
        for (number, tree) in self.model.trees().iter().enumerate() {
            let mut shares = vec![0.0; tree.n_leaves()];
            for (other, weight) in &self.others {
                self.visit(tree, other.as_deref(), &known, |leaf, share| {
                    shares[leaf] += weight * share
                });
            }
            let shares = shares.into_iter().enumerate().filter(|&(_, share)| share > 0.0);
            reached.extend(shares.map(|(leaf, share)| LeafShare { tree: number, leaf, share }));
        }
        reached
    }

    /// The value of every coalition. Fails above [`MAX_PLAYERS`].
    pub fn coalitions(&self) -> Result<Coalitions> {
        let n_players = self.players.iter().max().map_or(0, |last| last + 1);
        if n_players > MAX_PLAYERS {
            return Err(Error::TooManyPlayers { row: 0, players: n_players, limit: MAX_PLAYERS });
        }
        let width = self.model.n_outputs();
        let mut values = try_zeros((1 << n_players, self.transform.n_outputs()))?;
        let mut of_tree = try_zeros((1_usize << n_players) * width)?.into_raw_vec_and_offset().0;
        for (other, weight) in &self.others {
            let mut raw = self.model.offsets().repeat(1 << n_players);
            for tree in self.model.trees() {
                // Coalitions that agree on a tree's own players agree on its value.
                let own =
                    tree.splits().fold(0, |own, split| own | 1 << self.players[split.feature]);
                for (coalition, raw) in raw.chunks_mut(width).enumerate() {
                    let outputs = &mut of_tree[(coalition & own) * width..][..width];
                    if coalition & own == coalition {
                        outputs.fill(0.0);
                        self.add_tree(
                            tree,
                            other.as_deref(),
                            |player| coalition >> player & 1 == 1,
                            outputs,
                        );
                    }
                    tree.outputs().for_each(|output| raw[output] += outputs[output]);
                }
            }
            for (raw, mut mean) in raw.chunks_mut(width).zip(values.rows_mut()) {
                self.add_result(raw, *weight, mean.as_slice_mut().expect("rows are contiguous"));
            }
        }
        Ok(Coalitions { n_players, values })
    }

    fn add_result(&self, raw: &mut [f64], weight: f64, mean: &mut [f64]) {
        self.transform.apply(raw, self.label);
        mean.iter_mut().zip(raw).for_each(|(mean, result)| *mean += weight * *result);
    }

    fn add_tree(
        &self,
        tree: &Tree,
        other: Option<&[f64]>,
        known: impl Fn(usize) -> bool,
        outputs: &mut [f64],
    ) {
        self.visit(tree, other, known, |leaf, share| {
            tree.outputs()
                .zip(tree.leaf(leaf))
                .for_each(|(output, value)| outputs[output] += share * value);
        });
    }

    /// Calls `arrive` with each leaf that is reached, and its share.
    fn visit(
        &self,
        tree: &Tree,
        other: Option<&[f64]>,
        known: impl Fn(usize) -> bool,
        mut arrive: impl FnMut(usize, f64),
    ) {
        let (mut next, mut pending) = (Some((0, 1.0)), Vec::new());
        while let Some((node, share)) = next.take().or_else(|| pending.pop()) {
            match &tree.nodes()[node] {
                &Node::Leaf(leaf) => arrive(leaf, share),
                Node::Split(split) => match if known(self.players[split.feature]) {
                    Some(&self.row[..])
                } else {
                    other
                } {
                    Some(source) => next = Some((split.child(source[split.feature]), share)),
                    None => pending.extend(
                        split
                            .children
                            .into_iter()
                            .zip(cover_shares(tree, split.children).map(|part| share * part)),
                    ),
                },
            }
        }
    }
}

/// How two siblings divide their cover; equally if they have none.
pub fn cover_shares(tree: &Tree, children: [usize; 2]) -> [f64; 2] {
    let [left, right] = children.map(|node| tree.covers().map_or(0.0, |covers| covers[node] / 2.0));
    if left + right > 0.0 { [left / (left + right), right / (left + right)] } else { [0.5; 2] }
}

/// What the splits see of some rows. It refuses what the model refuses, calling the rows `what`.
pub fn prepare(
    model: &Ensemble,
    what: &'static str,
    rows: ArrayView2<'_, f64>,
) -> Result<Array2<f64>> {
    Rows::from(rows).check_width(what, model.schema().width)?;
    model.predict_raw(rows)?;
    Ok(Array2::from_shape_fn(rows.dim(), |at| model.prepare(at.1, rows[at])))
}

/// The value of every coalition of known players, for one row.
#[derive(Debug, Clone, PartialEq)]
pub struct Coalitions {
    n_players: usize,
    values: Array2<f64>,
}

impl Coalitions {
    /// Coalitions by outputs. Bit `j` of a coalition's number says whether player `j` is known.
    pub fn values(&self) -> ArrayView2<'_, f64> {
        self.values.view()
    }

    /// The Shapley values, players by outputs.
    pub fn shapley_values(&self) -> Array2<f64> {
        Array2::from_shape_fn((self.n_players, self.values.ncols()), |(player, output)| {
            self.mean_by_size(1 << player, |others| self.effect(player, others, output))
        })
    }

    /// The Banzhaf values, players by outputs.
    pub fn banzhaf_values(&self) -> Array2<f64> {
        Array2::from_shape_fn((self.n_players, self.values.ncols()), |(player, output)| {
            let effects =
                self.without(1 << player).map(|others| self.effect(player, others, output));
            effects.sum::<f64>() / (self.values.nrows() / 2) as f64
        })
    }

    /// The SHAP interaction values, players by players by outputs.
    pub fn interactions(&self) -> Array3<f64> {
        let shape = (self.n_players, self.n_players, self.values.ncols());
        let mut cells = Array3::from_shape_fn(shape, |(a, b, output)| {
            let joint =
                |others| self.effect(a, others | 1 << b, output) - self.effect(a, others, output);
            if a == b { 0.0 } else { self.mean_by_size(1 << a | 1 << b, joint) / 2.0 }
        });
        for ((player, output), value) in self.shapley_values().indexed_iter() {
            cells[[player, player, output]] = value - cells.slice(s![player, .., output]).sum();
        }
        cells
    }

    fn effect(&self, player: usize, others: usize, output: usize) -> f64 {
        self.values[[others | 1 << player, output]] - self.values[[others, output]]
    }

    fn without(&self, players: usize) -> impl Iterator<Item = usize> {
        (0..self.values.nrows()).filter(move |others| others & players == 0)
    }

    /// The mean over coalitions without `players`, where sizes are equally likely, and so are the
    /// coalitions of each size.
    fn mean_by_size(&self, players: usize, term: impl Fn(usize) -> f64) -> f64 {
        let mut by_size = vec![(0.0, 0.0); self.n_players + 1 - players.count_ones() as usize];
        for others in self.without(players) {
            let (sum, count) = &mut by_size[others.count_ones() as usize];
            (*sum, *count) = (*sum + term(others), *count + 1.0);
        }
        by_size.iter().map(|(sum, count)| sum / count).sum::<f64>() / by_size.len() as f64
    }
}
