//! Shapley values by brute force, straight from their definition.
//!
//! It is exponentially slow, and shares nothing with the kernels but [`Ensemble::prepare`] and
//! [`Split::child`](crate::Split::child), so that it can check them.

use ndarray::{Array2, ArrayView1, ArrayView2};

use crate::{Background, Ensemble, Error, Node, Result, Rows, Tree};

/// The most features whose coalitions are listed.
pub const MAX_PLAYERS: usize = 20;

/// The value of every coalition of known features, for one row.
#[derive(Debug, Clone, PartialEq)]
pub struct Coalitions {
    n_players: usize,
    values: Array2<f64>,
}

impl Coalitions {
    /// An unknown feature sends the row both ways, in proportion to the covers.
    pub fn path_dependent(model: &Ensemble, row: &[f64]) -> Result<Self> {
        if let Some(tree) = model.trees().iter().position(|tree| tree.covers().is_none()) {
            return Err(Error::MissingCover { tree });
        }
        let row = prepare(model, "rows", row.into())?;
        Self::tabulate(model, row.len(), |known, tree, values| {
            add_leaves(tree, 1.0, values, |feature| known(feature).then_some(row[feature]));
        })
    }

    /// An unknown feature takes its value from a background row. For a paired reference, pass
    /// [`Background::row`].
    pub fn interventional(model: &Ensemble, row: &[f64], background: &Background) -> Result<Self> {
        let (table, weights) = background.table().ok_or(Error::EmptyBackground)?;
        let row = prepare(model, "rows", row.into())?;
        let others = table.rows().into_iter().map(|other| prepare(model, "background rows", other));
        let others = others.collect::<Result<Vec<_>>>()?;
        Self::tabulate(model, row.len(), |known, tree, values| {
            for (other, &weight) in others.iter().zip(weights) {
                let value =
                    |feature| Some(if known(feature) { row[feature] } else { other[feature] });
                add_leaves(tree, weight, values, value);
            }
        })
    }

    fn tabulate(
        model: &Ensemble,
        n_players: usize,
        add_tree: impl Fn(&dyn Fn(usize) -> bool, &Tree, &mut [f64]),
    ) -> Result<Self> {
        if n_players > MAX_PLAYERS {
            return Err(Error::TooManyPlayers { row: 0, players: n_players, limit: MAX_PLAYERS });
        }
        let mut values = crate::engine::try_zeros((1 << n_players, model.n_outputs()))?;
        for (coalition, mut row) in values.rows_mut().into_iter().enumerate() {
            let mut value = model.offsets().to_vec();
            for tree in model.trees() {
                add_tree(
                    &|feature| coalition >> feature & 1 == 1,
                    tree,
                    &mut value[tree.outputs()],
                );
            }
            row.assign(&ArrayView1::from(&value));
        }
        Ok(Self { n_players, values })
    }

    /// The mean raw prediction, coalitions by outputs. Bit `j` of a coalition's number says whether
    /// feature `j` is known.
    pub fn values(&self) -> ArrayView2<'_, f64> {
        self.values.view()
    }

    /// The Shapley values, features by outputs.
    pub fn shapley_values(&self) -> Array2<f64> {
        let n = self.n_players;
        let mut values = Array2::zeros((n, self.values.ncols()));
        for ((player, output), value) in values.indexed_iter_mut() {
            // Sizes are equally likely, and so are the coalitions of each size.
            let mut by_size = vec![(0.0, 0.0); n];
            for others in (0..1_usize << n).filter(|others| others >> player & 1 == 0) {
                let (sum, count) = &mut by_size[others.count_ones() as usize];
                *sum += self.values[[others | 1 << player, output]] - self.values[[others, output]];
                *count += 1.0;
            }
            *value = by_size.iter().map(|(sum, count)| sum / count).sum::<f64>() / n as f64;
        }
        values
    }
}

fn prepare(model: &Ensemble, what: &'static str, row: ArrayView1<'_, f64>) -> Result<Vec<f64>> {
    let table = Rows::from(row.insert_axis(ndarray::Axis(0)));
    table.check_width(what, model.schema().width)?;
    // Refuses what the model refuses, such as a missing value.
    model.predict_raw(table)?;
    Ok(row.iter().enumerate().map(|(feature, &value)| model.prepare(feature, value)).collect())
}

/// Adds `weight` times the tree's mean leaf, going by the covers wherever `value` gives none.
fn add_leaves(tree: &Tree, weight: f64, sums: &mut [f64], value: impl Fn(usize) -> Option<f64>) {
    let (mut next, mut pending) = (Some((0, weight)), Vec::new());
    while let Some((node, weight)) = next.take().or_else(|| pending.pop()) {
        match &tree.nodes()[node] {
            &Node::Leaf(leaf) => {
                sums.iter_mut()
                    .zip(tree.leaf(leaf))
                    .for_each(|(sum, value)| *sum += weight * value);
            }
            Node::Split(split) => match (value(split.feature), tree.covers()) {
                (Some(value), _) => next = Some((split.child(value), weight)),
                (None, covers) => {
                    let cover = |node: usize| covers.map_or(0.0, |covers| covers[node] / 2.0);
                    let total: f64 = split.children.into_iter().map(cover).sum();
                    let share = |child| if total > 0.0 { cover(child) / total } else { 0.5 };
                    pending.extend(split.children.map(|child| (child, weight * share(child))));
                }
            },
        }
    }
}
