//! Checks the numbers that an explainer delivered against brute force.

mod leaves;

use std::fmt;

use rayon::prelude::*;
use treeshap_core::ndarray::{Array1, Array2, s};
use treeshap_core::oracle::MAX_PLAYERS;
use treeshap_core::{
    Background, Batch, Ensemble, Explanation, Input, Monitor, Player, Transform, try_zeros,
};
use treeshap_ig::oracle::attribute_watched;

pub use self::leaves::MAX_LEAF_PLAYERS;
use crate::{Error, Recipe, Result, Rule};

/// Brute force and the kernels agree to this share of [`Recipe::rounding_scale`].
const TOLERANCE: f64 = 1e-11;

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
    /// The largest gap between brute force and the explanation, over the values, the base value
    /// and the prediction. It is NaN if something is unchecked.
    pub difference: f64,
    /// The player with that gap, unless the base value or the prediction has it.
    pub player: Option<Player>,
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
        let what = match self.player {
            Some(player) => format!("the value of {:?}", names[player.0]),
            None => "the base value or the prediction".into(),
        };
        match &self.unchecked[..] {
            [] if self.passed() => None,
            [] => Some(format!("{what} differs from brute force by {:.1e}", self.difference)),
            [only] => Some(only.to_string()),
            [first, others @ ..] => Some(format!("{first}; so are {} more", others.len())),
        }
    }
}

/// One row's numbers by brute force.
struct Expected {
    /// Players by outputs.
    values: Array2<f64>,
    base_values: Array1<f64>,
    predictions: Array1<f64>,
    unchecked: Vec<Unchecked>,
}

/// The brute force that a recipe's explanations must equal.
pub struct Verifier {
    recipe: Recipe,
    /// For TreeIG of a sum of trees, each tree as a model.
    trees: Option<Vec<Ensemble>>,
}

impl Verifier {
    /// Fails for rescaled values, which no definition stands behind.
    pub fn new(recipe: &Recipe) -> Result<Self> {
        let is_sum_of_trees = recipe.transform().is_identity();
        let trees = match recipe.rule() {
            Rule::Rescaled(_) if !is_sum_of_trees => return Err(Error::NotVerifiable),
            Rule::TreeIg { .. } if is_sum_of_trees => {
                Some(recipe.transform().model().each_tree().collect())
            }
            _ => None,
        };
        Ok(Self { recipe: recipe.clone(), trees })
    }

    /// How many sums it takes to list one row's coalitions, where brute force must; else 0.
    pub fn listing_work(&self, batch: &Batch<'_>, row: usize, n_players: usize) -> Result<f64> {
        if !self.lists_coalitions() {
            return Ok(0.0);
        }
        let background = self.recipe.background_for(batch, row)?;
        let table = background.as_ref().and_then(Background::table);
        let n_references = table.map_or(1, |(rows, _)| rows.nrows());
        let n_trees = self.recipe.model().trees().len();
        Ok((n_references * n_trees) as f64 * (n_players.min(MAX_PLAYERS) as f64).exp2())
    }

    fn lists_coalitions(&self) -> bool {
        !matches!(self.recipe.rule(), Rule::TreeIg { .. }) && !self.recipe.transform().is_identity()
    }

    /// Checks `delivered`, which is said to explain `batch`: rows by outputs.
    pub fn verify(&self, batch: Batch<'_>, delivered: &Explanation) -> Result<Array2<Check>> {
        let (n_rows, width) = batch.rows.dim();
        let n_players = self.recipe.groups().map_or(width, |groups| groups.names().len());
        let n_outputs = self.recipe.transform().n_outputs();
        if delivered.values.dim() != (n_rows, n_players, n_outputs)
            || delivered.base_values.dim() != (n_rows, n_outputs)
            || delivered.predictions.dim() != (n_rows, n_outputs)
        {
            return Err(Error::NotComparable);
        }
        let monitor = batch.monitor.unwrap_or(Monitor::idle());
        let check_row = |row| {
            let expected = self.expected(&batch, row, n_players, monitor)?;
            monitor.add_rows(1);
            let check = |output| self.check(&expected, delivered, row, output);
            Ok((0..n_outputs).map(check).collect::<Vec<_>>())
        };
        let rows: Vec<Result<_>> = (0..n_rows).into_par_iter().map(check_row).collect();
        let checks = rows.into_iter().collect::<Result<Vec<_>>>()?.concat();
        Ok(Array2::from_shape_vec((n_rows, n_outputs), checks).expect("each row has every output"))
    }

    fn check(&self, expected: &Expected, found: &Explanation, row: usize, output: usize) -> Check {
        let values = expected.values.column(output);
        let base_value = expected.base_values[output];
        let prediction = expected.predictions[output];
        let size =
            values.iter().chain([&base_value, &prediction]).fold(0.0, |most, x| x.abs().max(most));

        let mut gaps = vec![
            (None, found.base_values[[row, output]] - base_value),
            (None, found.predictions[[row, output]] - prediction),
        ];
        let value_gaps = &found.values.slice(s![row, .., output]) - &values;
        gaps.extend(value_gaps.into_iter().enumerate().map(|(at, gap)| (Some(Player(at)), gap)));
        // NaN sorts last, so a value that is not a number is the worst.
        let worst = gaps.into_iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let (player, gap) = match worst {
            Some(worst) if expected.unchecked.is_empty() => worst,
            _ => (None, f64::NAN),
        };
        Check {
            difference: gap.abs(),
            player,
            tolerance: TOLERANCE * self.recipe.rounding_scale(size),
            unchecked: expected.unchecked.clone(),
        }
    }

    fn expected(
        &self,
        batch: &Batch<'_>,
        row: usize,
        n_players: usize,
        monitor: &Monitor,
    ) -> Result<Expected> {
        monitor.check()?;
        let recipe = &self.recipe;
        let n_outputs = recipe.transform().n_outputs();
        let mut expected = Expected {
            values: try_zeros((n_players, n_outputs))?,
            base_values: Array1::zeros(n_outputs),
            predictions: Array1::zeros(n_outputs),
            unchecked: Vec::new(),
        };
        if self.lists_coalitions() {
            let game = recipe.game(&batch.reborrow(), row)?;
            let coalitions = game.coalitions().map_err(|error| error.counted_from(row))?;
            let index = recipe.rule().method().index();
            for ((player, output), value) in expected.values.indexed_iter_mut() {
                monitor.check()?;
                *value = coalitions.value_of(index, Player(player), output);
            }
            let values = coalitions.values();
            expected.base_values.assign(&values.row(0));
            expected.predictions.assign(&values.row(values.nrows() - 1));
            return Ok(expected);
        }
        let inputs = batch.rows.row(row);
        let background = recipe.background_for(batch, row)?;
        let model = recipe.model().for_row(batch, row)?;
        let added = match (recipe.rule(), &background) {
            (Rule::TreeIg { .. }, Some(baselines)) => {
                let label = batch.labels.map_or(f64::NAN, |labels| labels[row]);
                self.add_paths(&model, &inputs, baselines, label, monitor, &mut expected)
            }
            _ => {
                let transform = Transform::new(&model, recipe.transform().scale())?;
                let model = transform.model();
                leaves::add(recipe, model, &inputs, background.as_ref(), monitor, &mut expected)
            }
        };
        added.map_err(|error| error.counted_from(row))?;
        Ok(expected)
    }

    fn add_paths(
        &self,
        model: &Ensemble,
        row: &[f64],
        baselines: &Background,
        label: f64,
        monitor: &Monitor,
        expected: &mut Expected,
    ) -> treeshap_core::Result<()> {
        let options = self.recipe.ig_options();
        let (table, weights) = baselines.table().ok_or(treeshap_core::Error::EmptyBackground)?;
        let parts = self.trees.as_deref().unwrap_or(std::slice::from_ref(model));
        for (tree, part) in parts.iter().enumerate() {
            for (baseline, &weight) in table.outer_iter().zip(weights) {
                let baseline = baseline.to_vec();
                let attributed = attribute_watched(part, &baseline, row, &options, label, monitor);
                let values = match attributed {
                    Err(treeshap_core::Error::TooManyPlayers { players, .. })
                        if self.recipe.transform().is_identity() =>
                    {
                        expected.unchecked.push(Unchecked { tree, leaf: None, players });
                        break;
                    }
                    values => values?,
                };
                for (input, values) in values.outer_iter().enumerate() {
                    let player = self.recipe.player_of(Input(input));
                    expected.values.row_mut(player.0).scaled_add(weight, &values);
                }
            }
        }
        // The ends of the paths are the empty and the full coalition.
        let ends = treeshap_core::oracle::Game::new(model, row, Some(baselines))?
            .on_scale(options.scale, label)?;
        expected.base_values = ends.value(|_| false).into();
        expected.predictions = ends.value(|_| true).into();
        Ok(())
    }
}
