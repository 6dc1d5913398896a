//! The arguments that say what may change in a search for recourse.

use anyhow::{Context, Result};
use treeshap_audit::{Action, Direction, Flip, Recourse};
use treeshap_core::{Ensemble, Schema};

use crate::usage;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Recourse")]
pub struct ActionArgs {
    /// The decision is whether the response is at least this
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true, requires = "features")]
    pub cutoff: Option<f64>,
    /// The features that can be changed; without --step, answers lie right beside a threshold
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', requires = "cutoff")]
    features: Vec<String>,
    /// The least values allowed, as in income=0
    #[arg(long, value_name = "FEATURE=N", value_delimiter = ',', value_parser = parse_limit, requires = "features")]
    min: Vec<(String, f64)>,
    /// The greatest values allowed
    #[arg(long, value_name = "FEATURE=N", value_delimiter = ',', value_parser = parse_limit, requires = "features")]
    max: Vec<(String, f64)>,
    /// Allow only multiples of a step; 1 gives whole numbers
    #[arg(long, value_name = "FEATURE=N", value_delimiter = ',', value_parser = parse_limit, requires = "features")]
    step: Vec<(String, f64)>,
    /// Features that can only rise
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', requires = "features")]
    up: Vec<String>,
    /// Features that can only fall
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', requires = "features")]
    down: Vec<String>,
}

fn parse_limit(text: &str) -> Result<(String, f64), &'static str> {
    let limit = text
        .rsplit_once('=')
        .and_then(|(feature, number)| Some((feature.into(), number.trim().parse().ok()?)));
    limit.ok_or("expected a feature, = and a number, as in income=0")
}

impl ActionArgs {
    /// `schema` is the model's, under the names of the rows' columns.
    pub fn recourse(&self, model: &Ensemble, schema: &Schema) -> Result<Option<Recourse>> {
        let Some(cutoff) = self.cutoff else { return Ok(None) };
        let mut actions: Vec<Action> = Vec::new();
        for name in &self.features {
            let feature = schema.find(name).context("--features")?;
            actions.extend(
                actions
                    .iter()
                    .all(|action| action.feature != feature)
                    .then(|| Action { feature, ..Action::default() }),
            );
        }
        let mut set = |option: &str, name: &str, change: &dyn Fn(&mut Action) -> bool| {
            let feature = schema.find(name).with_context(|| option.to_owned())?;
            match actions.iter_mut().find(|action| action.feature == feature).map(change) {
                None => {
                    Err(usage(format!("{option} names {name:?}, which is not among --features")))
                }
                Some(true) => {
                    Err(usage(format!("{option} repeats or contradicts what is said of {name:?}")))
                }
                Some(false) => Ok(()),
            }
        };
        self.min.iter().try_for_each(|(name, min)| {
            set("--min", name, &|action| action.min.replace(*min).is_some())
        })?;
        self.max.iter().try_for_each(|(name, max)| {
            set("--max", name, &|action| action.max.replace(*max).is_some())
        })?;
        self.step.iter().try_for_each(|(name, step)| {
            set("--step", name, &|action| action.step.replace(*step).is_some())
        })?;
        for (option, names, direction) in
            [("--up", &self.up, Direction::Up), ("--down", &self.down, Direction::Down)]
        {
            let turn = |action: &mut Action| {
                std::mem::replace(&mut action.direction, direction) != Direction::Either
            };
            names.iter().try_for_each(|name| set(option, name, &turn))?;
        }
        Ok(Some(Recourse::new(model, cutoff, &actions)?))
    }
}

/// A flip's new value, in full, and the values for which the decision stays flipped.
pub fn describe_flip(schema: &Schema, flip: &Flip) -> [String; 2] {
    let describe = |value: f64| schema.describe(flip.feature, value);
    let range = match flip.range {
        Some([f64::NEG_INFINITY, f64::INFINITY]) => "any number".into(),
        Some([f64::NEG_INFINITY, high]) => format!("{} or less", describe(high)),
        Some([low, f64::INFINITY]) => format!("{} or more", describe(low)),
        Some([low, high]) if low == high => format!("only {}", describe(low)),
        Some([low, high]) => format!("{} to {}", describe(low), describe(high)),
        None => flip.categories.iter().map(|&value| describe(value)).collect::<Vec<_>>().join(", "),
    };
    [describe(flip.to), range]
}
