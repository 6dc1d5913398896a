//! `treeshap ice`

use std::path::PathBuf;

use anyhow::Result;
use treeshap_explain::{Cases, Ice, Name, Spec};
use treeshap_plot::Digits;

use crate::args::{CurveArgs, RowArgs, parse_name};
use crate::output::OutputArgs;
use crate::output::table::{Grid, bar, text, title};

/// Give each row's prediction as one feature is set to each of its values
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap ice model.json rows.csv --feature income --grid 20000,40000,60000 --scale probability
  treeshap ice model.json rows.csv --feature income --background customers.csv --points 50 -o curves.csv

To draw them: treeshap partial-dependence MODEL BACKGROUND --feature income --ice rows.csv --plot FILE")]
pub struct Args {
    #[command(flatten)]
    rows: RowArgs,
    /// The feature
    #[arg(long, value_name = "FEATURE", value_parser = parse_name, help_heading = "Curves")]
    feature: Name,
    #[command(flatten)]
    curves: CurveArgs,
    /// Rows that show the feature's quantiles, its categories and whether it can be missing
    #[arg(long, value_name = "FILE", help_heading = "Curves")]
    background: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut paths = self.rows.paths();
        paths.extend(self.background.as_deref());
        let mut sink = self.output.sink(&paths)?;
        let job = self.rows.open_with(Spec::default(), self.background.as_deref())?;
        let (explainer, rows) = job.into_parts();
        let feature = self.curves.vary(self.feature.clone(), &self.curves.grid);
        let options = self.curves.options(None);
        let numbers_per_row = explainer.ice_numbers_per_row(&feature)?;
        let rows = rows.chunked(|stream| stream.sized_for(numbers_per_row));
        let find = |cases: &Cases| Ok(explainer.ice(cases, feature.clone(), &options)?);
        rows.write(&mut sink, find, describe)?;
        sink.finish()
    }
}

fn describe(ice: &Ice) -> String {
    let mut page = String::new();
    for (row, output) in ice.scope.places() {
        let curve = ice.values.slice(treeshap_explain::ndarray::s![row, .., output]);
        let digits = Digits::suiting(curve.iter().copied());
        let largest = curve.fold(0.0, |most, value| value.abs().max(most));
        let mut grid = Grid::new("<><");
        grid.heading(&[&text(&ice.feature.feature), ice.measure.unit.name()]);
        let mut latest = None;
        for (at, &value) in curve.iter().enumerate() {
            // A row meets few of the thresholds, and only those are worth a line.
            let is_stretch = ice.feature.points[at].range.is_some();
            let goes_on = is_stretch && latest.replace(value) == Some(value);
            if !goes_on {
                grid.row([
                    text(&ice.feature.describe(at)),
                    digits.plain(value),
                    bar(value, largest),
                ]);
            }
        }
        page += &(title(&ice.scope.describe(row, output)) + &grid.render());
    }
    page
}
