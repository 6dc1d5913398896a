//! Exact values of a transformed output, from the value of every coalition.
//!
//! For a row and a reference, the raw output is a polynomial in one indicator for each player: a
//! leaf is its value times `known` for the players that it needs from the row, and `1 - known` for
//! those from the reference. One walk gathers the coefficients, and subset sums evaluate it at every
//! coalition.

use crate::engine::{LANES, Portion, References, Sums, Tile, Transform, WeightedBlock};
use crate::shap::weights::Weights;
use crate::{Ensemble, Error, Index, Result};

/// The most players for exact SHAP values of a probability or a loss. Features that no tree uses do
/// not count.
pub const MAX_ENUMERATED: usize = 16;

pub(in crate::shap) struct Enumerated {
    model: Ensemble,
    table: Option<WeightedBlock>,
    transform: Transform,
    /// The leading column of each player.
    leaders: Vec<u32>,
    /// Each column's player, as a bit.
    bits: Vec<usize>,
    weights: Weights,
}

#[derive(Default)]
pub(super) struct Scratch {
    /// Coalitions by raw outputs, for one reference.
    raw: Vec<f64>,
    /// Coalitions by results, averaged over the references.
    game: Vec<f64>,
    /// A node, and the players taken from the row and from the reference on the way to it.
    pending: Vec<(u32, usize, usize)>,
}

impl Enumerated {
    pub fn new(
        model: &Ensemble,
        table: Option<WeightedBlock>,
        transform: Transform,
        index: Index,
        leading: &[u32],
    ) -> Result<Self> {
        let leaders: Vec<u32> = (0..)
            .zip(leading)
            .filter(|(column, leader)| column == *leader)
            .map(|(column, _)| column)
            .collect();
        if leaders.len() > MAX_ENUMERATED {
            return Err(Error::TooManyToEnumerate {
                players: leaders.len(),
                limit: MAX_ENUMERATED,
                unit: transform.unit(),
            });
        }
        crate::engine::try_zeros((1 << leaders.len(), model.n_outputs()))?;
        let bits = leading
            .iter()
            .map(|leader| 1 << leaders.partition_point(|other| other < leader))
            .collect();
        Ok(Self {
            model: model.clone(),
            table,
            transform,
            weights: Weights::new(index, leaders.len()),
            leaders,
            bits,
        })
    }

    pub(super) fn add(
        &self,
        input: &Portion<'_>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (n_players, n_raw, n_results) =
            (self.leaders.len(), self.model.n_outputs(), self.transform.n_outputs());
        for row in 0..input.rows.n_rows() {
            let (tile, label) = (row / LANES, input.label(row));
            scratch.game.clear();
            scratch.game.resize(n_results << n_players, 0.0);
            for (references, weight) in input.references_of(tile, self.table.as_ref()) {
                input.check_stopped()?;
                self.tabulate(input.rows.tile(tile), references, row % LANES, scratch);
                for (raw, means) in scratch
                    .raw
                    .chunks_exact_mut(n_raw)
                    .zip(scratch.game.chunks_exact_mut(n_results))
                {
                    self.transform.apply(raw, label);
                    means.iter_mut().zip(raw).for_each(|(mean, result)| *mean += weight * *result);
                }
            }
            for (player, &leader) in self.leaders.iter().enumerate() {
                for others in (0..1_usize << n_players).filter(|others| others >> player & 1 == 0) {
                    let size = others.count_ones() as usize;
                    let [_, weight] = self.weights.0[n_players - size][size];
                    for output in 0..n_results {
                        let value = |coalition: usize| scratch.game[coalition * n_results + output];
                        sums.add(
                            row,
                            output,
                            leader as usize,
                            weight * (value(others | 1 << player) - value(others)),
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// Leaves the raw outputs of every coalition in the scratch.
    fn tabulate(
        &self,
        rows: Tile<'_>,
        references: References<'_>,
        lane: usize,
        scratch: &mut Scratch,
    ) {
        let (Scratch { raw, pending, .. }, forest, width) =
            (scratch, self.model.forest(), self.model.n_outputs());
        raw.clear();
        raw.resize(width << self.leaders.len(), 0.0);
        raw[..width].copy_from_slice(self.model.offsets());
        for (tree, &root) in self.model.trees().iter().zip(&forest.roots) {
            pending.push((root, 0, 0));
            while let Some((at, of_row, of_reference)) = pending.pop() {
                let node = &forest.nodes[at as usize];
                if node.is_leaf() {
                    let subsets = std::iter::successors(Some(of_reference), |some| {
                        Some(some.checked_sub(1)? & of_reference)
                    });
                    for some in subsets {
                        let sign = if some.count_ones() % 2 == 0 { 1.0 } else { -1.0 };
                        for (output, value) in
                            tree.outputs().zip(forest.leaf(node, tree.outputs().len()))
                        {
                            raw[(of_row | some) * width + output] += sign * value;
                        }
                    }
                    continue;
                }
                let (column, bit) = (node.column(), self.bits[node.column()]);
                let [ours, theirs] = [rows.values[column].0[lane], references.value(lane, column)]
                    .map(|value| node.child(forest.goes_right(node, value)));
                if ours != theirs && (of_row | of_reference) & bit == 0 {
                    pending.extend([
                        (ours, of_row | bit, of_reference),
                        (theirs, of_row, of_reference | bit),
                    ]);
                } else {
                    pending.push((
                        if of_reference & bit == 0 { ours } else { theirs },
                        of_row,
                        of_reference,
                    ));
                }
            }
        }
        for player in 0..self.leaders.len() {
            for both in raw.chunks_exact_mut(width << (player + 1)) {
                let (unknown, known) = both.split_at_mut(width << player);
                known.iter_mut().zip(unknown).for_each(|(known, unknown)| *known += *unknown);
            }
        }
    }
}
