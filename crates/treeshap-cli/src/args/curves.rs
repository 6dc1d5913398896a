//! The arguments that say which values a feature is set to, and what its curve is made of.

use treeshap_explain::{Cell, EffectOptions, Grid, Name, Series, Vary};

use super::ScaleArg;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Curves")]
pub struct CurveArgs {
    /// The values to set the feature to, with a decimal point; an empty one is missing [default: one
    /// between each two thresholds, or each category]
    #[arg(long, value_name = "VALUES", value_delimiter = ',', allow_hyphen_values = true)]
    pub grid: Vec<String>,
    /// Set a number to this many of its quantiles in the background
    #[arg(long, value_name = "N", conflicts_with = "grid")]
    points: Option<usize>,
    /// What the curves are made of [default: raw]
    #[arg(long)]
    scale: Option<ScaleArg>,
}

impl CurveArgs {
    /// A feature, set to `values` if there are any.
    pub fn vary<'a>(&self, feature: Name, values: &'a [String]) -> Vary<'a> {
        Vary { feature, grid: self.grid_of(values) }
    }

    pub fn grid_of<'a>(&self, values: &'a [String]) -> Grid<'a> {
        let cell = |text: &'a String| Cell::Written(text.into());
        match (values, self.points) {
            ([], None) => Grid::Thresholds,
            ([], Some(count)) => Grid::Quantiles(count),
            _ => Grid::Values(Series::Cells(values.iter().map(cell).collect())),
        }
    }

    pub fn options(&self, output: Option<Name>) -> EffectOptions {
        EffectOptions { scale: self.scale.map(Into::into), output, monitor: None }
    }
}
