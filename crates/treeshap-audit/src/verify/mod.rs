//! Checks every value of an explanation against brute force.

mod leaves;

use std::fmt;

use rayon::prelude::*;
use treeshap_core::engine::Transform;
use treeshap_core::ndarray::{Array1, Array2, aview1, s};
use treeshap_core::{Background, Batch, Ensemble, Explainer, Index, Method};

pub use self::leaves::MAX_LEAF_PLAYERS;
use crate::{Error, Result, Setup};

/// Brute force and the kernels agree to this share of the range of what is explained.
const TOLERANCE: f64 = 1e-10;

/// A part of the model that brute force cannot reach for some row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unchecked {
    /// The tree's number.
    pub tree: usize,
    /// The leaf's number from the left; none if the whole tree is concerned.
    pub leaf: Option<usize>,
    /// How many players it would take every combination of.
    pub players: usize,
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leaf = self.leaf.map_or(String::new(), |leaf| format!(", leaf {leaf}"));
        write!(
            f,
            "tree {}{leaf} is too deep to check: it takes every combination of {} players",
            self.tree, self.players
        )
    }
}

/// The result for one row and output.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    /// The largest gap between brute force and the explainer, over the values, the base value and
    /// the prediction. It is NaN if something is unchecked.
    pub difference: f64,
    /// The player with that gap, unless the base value or the prediction has it.
    pub player: Option<usize>,
    /// The largest gap that rounding accounts for.
    pub tolerance: f64,
    /// What kept this row from being checked.
    pub unchecked: Vec<Unchecked>,
}

impl Check {
    /// Whether every number was checked and agrees.
    pub fn passed(&self) -> bool {
        self.difference <= self.tolerance
    }

    /// What is wrong, unless it passed. `names` are the players'.
    pub fn fault(&self, names: &[String]) -> Option<String> {
        if let [first, others @ ..] = &self.unchecked[..] {
            return Some(if others.is_empty() {
                first.to_string()
            } else {
                format!("{first}; so are {} more", others.len())
            });
        }
        let name = self.player.and_then(|player| names.get(player));
        let what = name.map_or("the base value or the prediction".into(), |name| {
            format!("the value of {name:?}")
        });
        (!self.passed())
            .then(|| format!("{what} differs from brute force by {:.1e}", self.difference))
    }
}

/// What is wrong if a production system's response is not ours, within `tolerance` times its size
/// or, for a small one, within `tolerance`.
pub fn production_fault(ours: f64, theirs: f64, tolerance: f64) -> Option<String> {
    let agrees = (ours - theirs).abs() <= tolerance * ours.abs().max(1.0);
    (!agrees).then(|| {
        format!("the production system predicted {theirs}, but this model's response is {ours}")
    })
}

/// One row's numbers by brute force.
struct Expected {
    /// Players by outputs.
    values: Array2<f64>,
    /// The base values and the predictions, where this brute force finds them too.
    ends: Option<[Array1<f64>; 2]>,
    unchecked: Vec<Unchecked>,
}

/// An explainer beside the brute force that it must equal.
pub struct Verifier {
    setup: Setup,
    explainer: Box<dyn Explainer>,
    is_sum_of_trees: bool,
    /// For TreeIG, the models whose values add up to the whole.
    parts: Vec<Ensemble>,
    magnitude: f64,
}

impl Verifier {
    /// Fails for rescaled values, which no definition stands behind.
    pub fn new(setup: &Setup) -> Result<Self> {
        let (model, explainer) = (&setup.model, setup.explainer()?);
        let is_sum_of_trees = Transform::new(model, setup.scale)?.is_identity();
        let parts = match setup.method {
            Method::Rescaled if !is_sum_of_trees => {
                return Err(Error::choice(
                    "rescaled values are not Shapley values; verify the raw values that they come from",
                ));
            }
            Method::TreeIg if is_sum_of_trees => model.each_tree().collect(),
            _ => vec![model.clone()],
        };
        Ok(Self {
            setup: setup.clone(),
            explainer,
            is_sum_of_trees,
            parts,
            magnitude: setup.magnitude()?,
        })
    }

    /// Explains a batch both ways, and gives a check for each row and output.
    pub fn verify<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Array2<Check>> {
        let batch = batch.into();
        let found = self.explainer.explain(batch)?;
        let by_force = |row| {
            batch.monitor.map_or(Ok(()), treeshap_core::Monitor::check)?;
            self.expected(&batch, row, found.values.dim().1)
        };
        let expected: Vec<_> = (0..batch.n_rows()).into_par_iter().map(by_force).collect();
        let expected = expected.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Array2::from_shape_fn(found.base_values.dim(), |(row, output)| {
            let Expected { values, ends, unchecked } = &expected[row];
            let totals = [found.base_values[[row, output]], found.predictions[[row, output]]];
            let ours = found.values.slice(s![row, .., output]);
            let end_gaps = match ends {
                Some(ends) => [0, 1].map(|end| totals[end] - ends[end][output]),
                None => [totals[0] + values.column(output).sum() - totals[1]; 2],
            };
            let gaps = (&ours - &values.column(output))
                .into_iter()
                .enumerate()
                .map(|(player, gap)| (Some(player), gap));
            let gaps = gaps
                .chain(end_gaps.map(|gap| (None, gap)))
                .map(|(player, gap)| (player, gap.abs()));
            let (player, difference) = gaps
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .filter(|_| unchecked.is_empty())
                .unwrap_or((None, f64::NAN));
            let tolerance = TOLERANCE * self.magnitude.max(totals[0].abs()).max(totals[1].abs());
            Check { difference, player, tolerance, unchecked: unchecked.clone() }
        }))
    }

    fn expected(&self, batch: &Batch<'_>, row: usize, n_players: usize) -> Result<Expected> {
        let (setup, index) = (&self.setup, self.setup.method.index());
        if setup.method != Method::TreeIg && !self.is_sum_of_trees {
            let coalitions =
                setup.game(batch, row)?.coalitions().map_err(|error| error.counted_from(row))?;
            let values = if index == Index::Banzhaf {
                coalitions.banzhaf_values()
            } else {
                coalitions.shapley_values()
            };
            let ends = [0, coalitions.values().nrows() - 1]
                .map(|end| coalitions.values().row(end).to_owned());
            return Ok(Expected { values, ends: Some(ends), unchecked: Vec::new() });
        }
        let (inputs, background) = (batch.rows.row(row), setup.background_for(batch, row)?);
        let players = setup
            .groups
            .as_ref()
            .map_or_else(|| (0..inputs.len()).collect(), |groups| groups.players().to_vec());
        let mut expected = Expected {
            values: Array2::zeros((n_players, setup.n_outputs())),
            ends: None,
            unchecked: Vec::new(),
        };
        match &background {
            Some(baselines) if setup.method == Method::TreeIg => {
                let label = batch.labels.map_or(f64::NAN, |labels| labels[row]);
                self.add_paths(&inputs, baselines, label, &players, &mut expected)
                    .map_err(|error| error.counted_from(row))?;
            }
            _ => leaves::add(
                &setup.model,
                &inputs,
                background.as_ref(),
                &players,
                index,
                &mut expected,
            ),
        }
        Ok(expected)
    }

    fn add_paths(
        &self,
        row: &[f64],
        baselines: &Background,
        label: f64,
        players: &[usize],
        expected: &mut Expected,
    ) -> Result<()> {
        let options = self.setup.ig_options();
        let (table, weights) = baselines.table().ok_or(treeshap_core::Error::EmptyBackground)?;
        for (tree, part) in self.parts.iter().enumerate() {
            for (baseline, &weight) in table.outer_iter().zip(weights) {
                match treeshap_ig::oracle::attribute(part, &baseline.to_vec(), row, &options, label)
                {
                    Err(treeshap_core::Error::TooManyPlayers { players, .. })
                        if self.is_sum_of_trees =>
                    {
                        expected.unchecked.push(Unchecked { tree, leaf: None, players });
                        break;
                    }
                    found => {
                        found?.outer_iter().zip(aview1(players)).for_each(|(values, &player)| {
                            expected.values.row_mut(player).scaled_add(weight, &values);
                        })
                    }
                }
            }
        }
        Ok(())
    }
}
