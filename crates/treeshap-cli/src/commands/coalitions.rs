//! `treeshap coalitions`

use anyhow::Result;
use treeshap_explain::{Coalitions, LeafShares, Name};
use treeshap_plot::Digits;

use crate::args::{JobArgs, parse_name};
use crate::output::OutputArgs;
use crate::output::table::{Grid, heading_once, text, title};
use crate::terminal::printable;

/// Show the work: the prediction for every subset of known features
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap coalitions model.json row.csv
  treeshap coalitions model.json row.csv --background customers.csv --known income,housing")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Only this subset, with the share of each leaf; "" is the empty one
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = parse_name, help_heading = "Output")]
    known: Option<Vec<Name>>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut sink = self.output.sink(&self.job.paths())?;
        let job = self.job.open()?;
        let legend = job.legend();
        let (explainer, rows) = job.into_parts();
        let mut heading = heading_once();
        if let Some(mut known) = self.known {
            known.retain(|name| *name != Name::from(""));
            let n_leaves: usize =
                explainer.model().ensemble().trees().iter().map(|it| it.n_leaves()).sum();
            let rows = rows.chunked(|stream| stream.sized_for(3 * n_leaves));
            rows.write(
                &mut sink,
                |cases| Ok(explainer.leaf_shares(cases, &known)?),
                |found| {
                    let places =
                        found.scope.places().map(|(row, output)| list_leaves(found, row, output));
                    heading(&found.scope.legend) + &places.collect::<String>()
                },
            )?;
        } else {
            let n_subsets = 2_usize.saturating_pow(legend.players.len() as u32);
            let rows = rows
                .chunked(|stream| stream.sized_for(n_subsets.saturating_mul(legend.outputs.count)));
            rows.write(
                &mut sink,
                |cases| Ok(explainer.coalitions(cases)?),
                |found| {
                    let places =
                        found.scope.places().map(|(row, output)| list_subsets(found, row, output));
                    heading(&found.scope.legend) + &places.collect::<String>()
                },
            )?;
        }
        sink.finish()
    }
}

fn describe_known(names: &[&str]) -> String {
    if names.is_empty() {
        return "nothing".into();
    }
    names.iter().map(|name| text(name)).collect::<Vec<_>>().join(", ")
}

fn list_subsets(found: &Coalitions, row: usize, output: usize) -> String {
    let values = found.values(row, output);
    let digits = Digits::suiting(values.iter().copied());
    let mut grid = Grid::new("<>");
    grid.heading(&["known", "value"]);
    for subset in found.subsets() {
        grid.row([describe_known(&found.members(subset)), digits.plain(values[subset])]);
    }
    title(&found.scope.describe(row, output)) + &grid.render()
}

fn list_leaves(found: &LeafShares, row: usize, output: usize) -> String {
    let value = found.values[row][output];
    let digits = Digits::suiting([value]);
    let total = |name: &str, total| ["", "", "", "", &digits.plain(total), name].map(String::from);
    let mut grid = Grid::new(">>>>><");
    grid.heading(&["tree", "leaf", "value", "share", "adds", "path"]);
    grid.row(total("the model's offset", found.offset(row, output)));
    for leaf in found.of(row, output) {
        grid.row([
            leaf.tree.to_string(),
            leaf.leaf.to_string(),
            digits.plain(leaf.value),
            format!("{:.4}", leaf.share),
            digits.plain(leaf.share * leaf.value),
            printable(&found.describe_path(&leaf)).into(),
        ]);
    }
    grid.row(total("total", value));
    let known = describe_known(&found.known_names());
    title(&format!("{}, knowing {known}", found.scope.describe(row, output))) + &grid.render()
}
