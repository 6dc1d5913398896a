//! Shapley values by brute force, straight from their definition.
//!
//! It is exponentially slow, and shares nothing with the kernels but [`Ensemble::prepare_row`] and
//! [`Split::child`](crate::Split::child), so that it can check them.

use ndarray::{Array2, Array3, ArrayView1, ArrayView2, Axis, s};

use crate::{
    Background, ColumnPart, Combiner, Ensemble, Error, Groups, Index, Input, Monitor, Node, Player,
    PreparedRow, Result, Scale, Split, Transform, Tree, try_zeros,
};

/// The most players whose coalitions are listed.
pub const MAX_PLAYERS: usize = 24;

/// What the prediction for one row is taken to be when only some players are known.
#[derive(Debug, Clone)]
pub struct Game<'a> {
    row: PreparedRow,
    /// What stands in for unknown features, with its weight; None is the covers.
    others: Vec<(Option<PreparedRow>, f64)>,
    /// The position of each input's player.
    players: Vec<usize>,
    transform: Transform,
    label: f64,
    monitor: Option<&'a Monitor>,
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
    pub fn new(model: &Ensemble, row: &[f64], background: Option<&Background>) -> Result<Self> {
        let others = match background {
            Some(background) => {
                let (table, weights) = background.table().ok_or(Error::EmptyBackground)?;
                let rows = prepare(model, "background rows", table)?;
                rows.into_iter().map(Some).zip(weights.iter().copied()).collect()
            }
            None => {
                model.check_covers()?;
                model.check_plain_covers("coalitions")?;
                vec![(None, 1.0)]
            }
        };
        Ok(Self {
            players: (0..row.len()).collect(),
            row: prepare(model, "rows", ArrayView1::from(row).insert_axis(Axis(0)))?.remove(0),
            others,
            transform: Transform::new(model, Scale::Raw)?,
            label: f64::NAN,
            monitor: None,
        })
    }

    /// The trees that it adds up, and the offsets that they add to.
    pub fn model(&self) -> &Ensemble {
        self.transform.model()
    }

    /// The same game, whose coalitions another thread can stop from being listed.
    pub fn watched_by(self, monitor: Option<&'a Monitor>) -> Self {
        Self { monitor, ..self }
    }

    /// The same game with groups as its players.
    pub fn grouped(mut self, groups: Option<&Groups>) -> Result<Self> {
        if let Some(groups) = groups {
            groups.check(self.model())?;
            self.players = (0..groups.n_inputs()).map(|at| groups.player_of(Input(at)).0).collect();
        }
        Ok(self)
    }

    /// The same game on another scale, which needs a background. Only a loss reads `label`.
    pub fn on_scale(mut self, scale: Scale, label: f64) -> Result<Self> {
        self.transform = Transform::new(self.transform.given_model(), scale)?;
        self.transform.check_unit()?;
        self.label = label;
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
            let mut outputs = self.model().offsets().to_vec();
            for tree in self.model().trees() {
                self.add_tree(tree, other.as_ref(), &known, &mut outputs);
            }
            self.add_result(&mut outputs, *weight, &mut mean);
        }
        mean
    }

    /// The leaves that one coalition reaches. Their values, by their shares, and the model's
    /// offsets add up to its raw value.
    pub fn leaf_shares(&self, known: impl Fn(usize) -> bool) -> Result<Vec<LeafShare>> {
        let mut reached = Vec::new();
        for (number, tree) in self.model().trees().iter().enumerate() {
            self.monitor.map_or(Ok(()), Monitor::check)?;
            let mut shares = vec![0.0; tree.n_leaves()];
            for (other, weight) in &self.others {
                self.visit(tree, other.as_ref(), &known, |leaf, share| {
                    shares[leaf] += weight * share
                });
            }
            let shares = shares.into_iter().enumerate().filter(|&(_, share)| share > 0.0);
            reached.extend(shares.map(|(leaf, share)| LeafShare { tree: number, leaf, share }));
        }
        Ok(reached)
    }

    /// The value of every coalition. Fails above [`MAX_PLAYERS`].
    pub fn coalitions(&self) -> Result<Coalitions> {
        let n_players = self.players.iter().max().map_or(0, |last| last + 1);
        if n_players > MAX_PLAYERS {
            return Err(Error::TooManyPlayers { row: 0, players: n_players, limit: MAX_PLAYERS });
        }
        let width = self.model().n_outputs();
        let mut values = try_zeros((1 << n_players, self.transform.n_outputs()))?;
        let mut raw = try_zeros((1_usize << n_players) * width)?.into_raw_vec_and_offset().0;
        for (other, weight) in &self.others {
            for outputs in raw.chunks_mut(width) {
                outputs.copy_from_slice(self.model().offsets());
            }
            for tree in self.model().trees() {
                let all = Arrivals { known: 0, open: (1 << n_players) - 1, share: 1.0 };
                self.add_to_coalitions(tree, other.as_ref(), all, &mut raw)?;
            }
            for (raw, mut mean) in raw.chunks_mut(width).zip(values.rows_mut()) {
                self.add_result(raw, *weight, mean.as_slice_mut().expect("rows are contiguous"));
            }
        }
        Ok(Coalitions { n_players, values })
    }

    /// Sends the coalitions down a tree together, parting them where it matters who is known.
    fn add_to_coalitions(
        &self,
        tree: &Tree,
        other: Option<&PreparedRow>,
        all: Arrivals,
        raw: &mut [f64],
    ) -> Result<()> {
        let width = self.model().n_outputs();
        let mut pending = vec![(0, all)];
        while let Some((node, arrivals)) = pending.pop() {
            let split = match &tree.nodes()[node] {
                Node::Split(split) => split,
                &Node::Leaf(leaf) => {
                    self.monitor.map_or(Ok(()), Monitor::check)?;
                    for (output, value) in tree.outputs().zip(tree.leaf(leaf)) {
                        let amount = arrivals.share * value;
                        arrivals.for_each(|coalition| raw[coalition * width + output] += amount);
                    }
                    continue;
                }
            };
            if let Some((combiner, other)) = self.model().combiner_of(split).zip(other) {
                let bit = |part: &ColumnPart| 1 << self.players[part.part.input.0];
                if let Some(player) =
                    combiner.parts().iter().map(bit).find(|it| arrivals.open & it != 0)
                {
                    let open = arrivals.open & !player;
                    pending.push((node, Arrivals { open, ..arrivals }));
                    pending.push((
                        node,
                        Arrivals { known: arrivals.known | player, open, ..arrivals },
                    ));
                } else {
                    let known = |player: usize| arrivals.known >> player & 1 == 1;
                    pending.push((split.child(self.mixed(combiner, other, known)), arrivals));
                }
                continue;
            }
            let ours = self.row.child(split);
            if other.is_some_and(|other| other.child(split) == ours) {
                pending.push((ours, arrivals));
                continue;
            }
            let player = 1 << self.players[split.feature];
            let open = arrivals.open & !player;
            if (arrivals.known | arrivals.open) & player != 0 {
                pending.push((ours, Arrivals { known: arrivals.known | player, open, ..arrivals }));
            }
            if arrivals.known & player == 0 {
                for (child, part) in unknown_children(tree, split, other) {
                    pending
                        .push((child, Arrivals { open, share: arrivals.share * part, ..arrivals }));
                }
            }
        }
        Ok(())
    }

    /// A combination's value where known players take the row's values, and the rest `other`'s.
    fn mixed(
        &self,
        combiner: &Combiner,
        other: &PreparedRow,
        known: impl Fn(usize) -> bool,
    ) -> f64 {
        combiner.code(|it| {
            if known(self.players[it.part.input.0]) { &self.row } else { other }.part(it)
        })
    }

    fn add_result(&self, raw: &mut [f64], weight: f64, mean: &mut [f64]) {
        self.transform.apply(raw, self.label);
        mean.iter_mut().zip(raw).for_each(|(mean, result)| *mean += weight * *result);
    }

    fn add_tree(
        &self,
        tree: &Tree,
        other: Option<&PreparedRow>,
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
        other: Option<&PreparedRow>,
        known: impl Fn(usize) -> bool,
        mut arrive: impl FnMut(usize, f64),
    ) {
        let mut pending = vec![(0, 1.0)];
        while let Some((node, share)) = pending.pop() {
            match &tree.nodes()[node] {
                &Node::Leaf(leaf) => arrive(leaf, share),
                Node::Split(split)
                    if let Some((combiner, other)) = self.model().combiner_of(split).zip(other) =>
                {
                    pending.push((split.child(self.mixed(combiner, other, &known)), share));
                }
                Node::Split(split) if known(self.players[split.feature]) => {
                    pending.push((self.row.child(split), share));
                }
                Node::Split(split) => {
                    let children = unknown_children(tree, split, other);
                    pending.extend(children.map(|(child, part)| (child, share * part)));
                }
            }
        }
    }
}

/// The coalitions that arrive at a node together, with players as bits.
#[derive(Clone, Copy)]
struct Arrivals {
    /// The players that all of them know.
    known: usize,
    /// The players that any of them may know. None knows the rest.
    open: usize,
    /// How much of each arrives.
    share: f64,
}

impl Arrivals {
    fn for_each(self, mut visit: impl FnMut(usize)) {
        let mut chosen = self.open;
        loop {
            visit(self.known | chosen);
            if chosen == 0 {
                break;
            }
            chosen = (chosen - 1) & self.open;
        }
    }
}

/// How much of an unknown feature goes to each child of a split: all of it as `other` does, or
/// else a share by the covers.
pub fn unknown_shares(tree: &Tree, split: &Split, other: Option<&PreparedRow>) -> [f64; 2] {
    match other {
        Some(other) => split.children.map(|child| f64::from(child == other.child(split))),
        None => cover_shares(tree, split.children),
    }
}

/// The children that get any of it, with their shares.
fn unknown_children(
    tree: &Tree,
    split: &Split,
    other: Option<&PreparedRow>,
) -> impl Iterator<Item = (usize, f64)> + use<> {
    let shares = unknown_shares(tree, split, other);
    split.children.into_iter().zip(shares).filter(|&(_, share)| share > 0.0)
}

/// How two siblings divide their cover; equally if they have none.
fn cover_shares(tree: &Tree, children: [usize; 2]) -> [f64; 2] {
    let [left, right] = children.map(|node| tree.covers().map_or(0.0, |covers| covers[node] / 2.0));
    if left + right > 0.0 { [left / (left + right), right / (left + right)] } else { [0.5; 2] }
}

/// What the splits see of some rows, which an error calls `what`.
fn prepare(
    model: &Ensemble,
    what: &'static str,
    rows: ArrayView2<'_, f64>,
) -> Result<Vec<PreparedRow>> {
    model.check_rows(what, rows)?;
    Ok(rows.outer_iter().map(|row| model.prepare_row(&row.to_vec())).collect())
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
        self.for_each_player(Index::Shapley)
    }

    /// One player's value in one output.
    pub fn value_of(&self, index: Index, player: Player, output: usize) -> f64 {
        let effect = |others| self.effect(player.0, others, output);
        match index {
            Index::Shapley => self.mean_by_size(1 << player.0, effect),
            Index::Banzhaf => {
                let total: f64 = self.without(1 << player.0).map(effect).sum();
                total / (self.values.nrows() / 2) as f64
            }
        }
    }

    fn for_each_player(&self, index: Index) -> Array2<f64> {
        let shape = (self.n_players, self.values.ncols());
        Array2::from_shape_fn(shape, |(player, output)| {
            self.value_of(index, Player(player), output)
        })
    }

    /// The Banzhaf values, players by outputs.
    pub fn banzhaf_values(&self) -> Array2<f64> {
        self.for_each_player(Index::Banzhaf)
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
            *sum += term(others);
            *count += 1.0;
        }
        by_size.iter().map(|(sum, count)| sum / count).sum::<f64>() / by_size.len() as f64
    }
}
