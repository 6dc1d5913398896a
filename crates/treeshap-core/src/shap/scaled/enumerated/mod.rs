//! Exact values of a transformed output, from the value of every coalition.
//!
//! Each pair of a row and a reference is a game of its own, among only the players on which some
//! split tells the two apart. [`JointLeaves`] lists the leaves that the two can reach together, and
//! [`coalitions`] evaluates and shares out the game a block at a time, so that memory does not grow
//! with the number of coalitions.

mod coalitions;
mod curve;

use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use self::coalitions::{BitLayout, CoalitionBlock, SizeWeights};
use self::curve::Curve;
use crate::engine::{LANES, Portion, References, Sums, Transform, WeightedBlock};
use crate::shap::reach::{JointLeaves, RowAndReference};
use crate::{Ensemble, Error, Index, Result};

/// The most players for exact SHAP values of a probability or a loss. Features that no tree uses do
/// not count.
pub const MAX_ENUMERATED: usize = 24;

/// About how many numbers make a task that is worth handing to another thread.
const TASK_NUMBERS: usize = 1 << 18;

pub(in crate::shap) struct Enumerated {
    model: Ensemble,
    background: Option<WeightedBlock>,
    curve: Curve,
    /// The leading column of each player.
    leaders: Vec<u32>,
    /// The player of each column.
    players: Vec<usize>,
    /// For each number of players.
    weights: Vec<SizeWeights>,
    /// How many pairs make a task.
    task_pairs: usize,
}

/// What the tasks of one block of rows share.
#[derive(Default)]
pub(super) struct Scratch {
    /// For each row, its values as players by results.
    values: Vec<Result<Vec<f64>>>,
}

impl Enumerated {
    pub fn new(
        background: Option<WeightedBlock>,
        transform: &Transform,
        index: Index,
        leading: &[u32],
    ) -> Result<Self> {
        let model = transform.model();
        let mut leaders = leading.to_vec();
        leaders.sort_unstable();
        leaders.dedup();
        if leaders.len() > MAX_ENUMERATED {
            return Err(Error::TooManyToEnumerate {
                players: leaders.len(),
                limit: MAX_ENUMERATED,
                unit: transform.unit(),
            });
        }
        let player_of = |leader: &u32| leaders.partition_point(|other| other < leader);
        let most_numbers = (model.n_outputs() << leaders.len()) + 4 * model.forest().nodes.len();
        Ok(Self {
            model: model.clone(),
            background,
            curve: Curve::new(transform.clone()),
            players: leading.iter().map(player_of).collect(),
            weights: (0..=leaders.len()).map(|count| SizeWeights::new(index, count)).collect(),
            task_pairs: (TASK_NUMBERS / most_numbers).max(1),
            leaders,
        })
    }

    pub(super) fn add(
        &self,
        portion: &Portion<'_>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let n_results = self.curve.n_results();
        for tile in 0..portion.rows.n_tiles() {
            let references: Vec<_> =
                portion.references_of(tile, self.background.as_ref()).collect();
            let rows = tile * LANES..tile * LANES + portion.rows.tile(tile).n_rows;
            let explain = |row| {
                sum_in_halves(0..references.len(), self.task_pairs, &|some| {
                    self.explain_row(portion, row, &references[some])
                })
            };
            scratch.values.clear();
            if rows.len() > 1 && rows.len() * references.len() > self.task_pairs {
                scratch.values.par_extend(rows.clone().into_par_iter().map(explain));
            } else {
                scratch.values.extend(rows.clone().map(explain));
            }
            for (row, values) in rows.zip(scratch.values.drain(..)) {
                for (&leader, values) in self.leaders.iter().zip(values?.chunks(n_results)) {
                    for (result, &value) in values.iter().enumerate() {
                        sums.add(row, result, leader as usize, value);
                    }
                }
            }
        }
        Ok(())
    }

    /// The weighted sum of a row's values against some references, as players by results.
    fn explain_row(
        &self,
        portion: &Portion<'_>,
        row: usize,
        references: &[(References<'_>, f64)],
    ) -> Result<Vec<f64>> {
        let n_results = self.curve.n_results();
        let mut totals = vec![0.0; self.leaders.len() * n_results];
        let mut joint = JointLeaves::default();
        joint.offsets = self.model.offsets().to_vec();
        portion.shift(row, &mut joint.offsets);
        for &(references, weight) in references {
            portion.check_stopped()?;
            let both = RowAndReference {
                rows: portion.rows.tile(row / LANES),
                references,
                lane: row % LANES,
            };
            joint.gather(&self.model, 0..self.model.trees().len(), &self.players, both);
            if joint.players.is_empty() {
                continue;
            }
            let values = self.explain_pair(portion, &joint, portion.label(row))?;
            for (&player, values) in joint.players.iter().zip(values.chunks(n_results)) {
                for (total, value) in totals[player * n_results..].iter_mut().zip(values) {
                    *total += weight * value;
                }
            }
        }
        Ok(totals)
    }

    /// The values of the pair's own players, by results.
    fn explain_pair(
        &self,
        portion: &Portion<'_>,
        joint: &JointLeaves,
        label: f64,
    ) -> Result<Vec<f64>> {
        let layout = BitLayout::new(joint.players.len(), self.model.n_outputs());
        let weights = &self.weights[joint.players.len()];
        let task_blocks = (TASK_NUMBERS / layout.block_numbers()).max(1);
        sum_in_halves(0..layout.n_blocks(), task_blocks, &|numbers| {
            let mut block = CoalitionBlock::new(layout);
            let mut values = vec![0.0; layout.n_players() * self.curve.n_results()];
            for number in numbers {
                dispatch!(portion.level.token(), simd => {
                    block.evaluate(simd, portion, &self.model, joint, number)?;
                    self.curve.apply(simd, block.octets_mut(), label);
                    block.share_out(simd, number, weights, &mut values);
                    Ok::<_, Error>(())
                })?;
            }
            Ok(values)
        })
    }
}

/// Adds up what `work` gives for the parts of a range, on idle threads. The cuts and the order of
/// the sums depend on sizes alone, so the bits do too.
fn sum_in_halves(
    range: Range<usize>,
    task_size: usize,
    work: &(impl Fn(Range<usize>) -> Result<Vec<f64>> + Sync),
) -> Result<Vec<f64>> {
    if range.len() <= task_size {
        return work(range);
    }
    let middle = range.start + range.len() / 2;
    let (first, second) = rayon::join(
        || sum_in_halves(range.start..middle, task_size, work),
        || sum_in_halves(middle..range.end, task_size, work),
    );
    let mut sums = first?;
    for (sum, term) in sums.iter_mut().zip(second?) {
        *sum += term;
    }
    Ok(sums)
}
