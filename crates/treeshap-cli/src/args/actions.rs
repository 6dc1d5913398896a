//! The arguments that say what may change in a search for recourse.

use anyhow::Result;
use treeshap_explain::{Action, Decision, Direction, Legend, Name};

use super::{AdverseArg, parse_name};
use crate::usage;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Decision")]
pub struct ActionArgs {
    /// The decision is whether the response is at least this [default: the model's own threshold]
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true)]
    cutoff: Option<f64>,
    /// Which way a response is bad. Only the rows on that side of the cutoff get reasons or changes
    #[arg(long)]
    adverse: Option<AdverseArg>,
    /// The features that can be changed; without --step, answers lie right beside a threshold
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = parse_name)]
    features: Vec<Name>,
    /// The least values allowed, as in income=0
    #[arg(long, value_name = "FEATURE=N", value_delimiter = ',', value_parser = parse_limit, requires = "features")]
    min: Vec<(Name, f64)>,
    /// The greatest values allowed
    #[arg(long, value_name = "FEATURE=N", value_delimiter = ',', value_parser = parse_limit, requires = "features")]
    max: Vec<(Name, f64)>,
    /// Allow only multiples of a step; 1 gives whole numbers
    #[arg(long, value_name = "FEATURE=N", value_delimiter = ',', value_parser = parse_limit, requires = "features")]
    step: Vec<(Name, f64)>,
    /// Features that can only rise
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = parse_name, requires = "features")]
    up: Vec<Name>,
    /// Features that can only fall
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = parse_name, requires = "features")]
    down: Vec<Name>,
}

pub fn parse_limit(text: &str) -> Result<(Name, f64), &'static str> {
    let limit = text
        .rsplit_once('=')
        .and_then(|(feature, number)| Some((Name::typed(feature), number.trim().parse().ok()?)));
    limit.ok_or("expected a feature, = and a number, as in income=0")
}

impl ActionArgs {
    pub fn decision(&self) -> Decision {
        Decision { cutoff: self.cutoff, adverse: self.adverse.map(Into::into) }
    }

    /// An action for each feature, and one for each limit and each of `costs`.
    pub fn actions(&self, legend: &Legend, costs: &[(Name, f64)]) -> Result<Vec<Action>> {
        let free = |name: &Name| Action::free(name.clone());
        let mut limits = Vec::new();
        limits.extend(self.min.iter().map(|(name, min)| Action { min: Some(*min), ..free(name) }));
        limits.extend(self.max.iter().map(|(name, max)| Action { max: Some(*max), ..free(name) }));
        limits.extend(
            self.step.iter().map(|(name, step)| Action { step: Some(*step), ..free(name) }),
        );
        limits.extend(self.up.iter().map(|name| Action { direction: Direction::Up, ..free(name) }));
        limits.extend(
            self.down.iter().map(|name| Action { direction: Direction::Down, ..free(name) }),
        );
        limits.extend(costs.iter().map(|(name, cost)| Action { cost: Some(*cost), ..free(name) }));

        let inputs = self.features.iter().map(|name| legend.find_input(name));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        for Action { feature, .. } in &limits {
            if !inputs.contains(&legend.find_input(feature)?) {
                return Err(usage(format!(
                    "a limit names {:?}, which is not among --features",
                    feature.to_string()
                )));
            }
        }
        Ok(self.features.iter().map(free).chain(limits).collect())
    }
}
