//! `treeshap explain`

use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use treeshap_explain::ndarray::s;
use treeshap_explain::{Cases, End, Explanation, Player, Totals, counted, strongest_pairs};
use treeshap_plot::Digits;

use crate::args::JobArgs;
use crate::output::OutputArgs;
use crate::output::table::{Grid, bar, heading_once, pairs, text, title};

/// Split each prediction among the features
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap explain model.json rows.csv
  treeshap explain model.json rows.csv --background customers.csv --top 4 -o values.csv
  treeshap explain model.json today.csv --background last-week.csv --paired --method ig")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Also give each row's SHAP interaction values
    #[arg(long, help_heading = "Output")]
    interactions: bool,
    /// Keep only the K largest values of each row, and the sum of the rest
    #[arg(long, value_name = "K", help_heading = "Output")]
    top: Option<NonZeroUsize>,
    #[command(flatten)]
    output: OutputArgs,
}

const SHOWN_BY_DEFAULT: usize = 10;
const PAIRS_SHOWN: usize = 5;
/// The most cells in one row's matrices of interactions.
const MOST_CELLS: usize = 1 << 24;

impl Args {
    pub fn run(self) -> Result<()> {
        let mut sink = self.output.sink(&self.job.paths())?;
        let job = self.job.open()?;
        let legend = job.legend();
        let (explainer, mut rows) = job.into_parts();
        if self.interactions {
            let cells = legend.players.len().saturating_pow(2).saturating_mul(legend.outputs.count);
            if cells > MOST_CELLS {
                bail!(
                    "each row would have {cells} interaction values, and the limit is {MOST_CELLS}; \
                     use --groups, or `treeshap interactions` for their mean"
                );
            }
            rows = rows.chunked(|stream| stream.sized_for(cells));
        }
        let explain = |cases: &Cases| {
            let found = if self.interactions {
                explainer.explain_interactions(cases)
            } else {
                explainer.explain(cases)
            };
            Ok(Explanation { top: self.top.map(NonZeroUsize::get), ..found? })
        };
        let mut heading = heading_once();
        rows.write(&mut sink, explain, |found| {
            let totals = found.totals();
            let places =
                found.scope.places().map(|(row, output)| describe(found, &totals, row, output));
            heading(&found.scope.legend) + &places.collect::<String>()
        })?;
        sink.finish()
    }
}

fn describe(found: &Explanation, totals: &Totals, row: usize, output: usize) -> String {
    let scope = &found.scope;
    let (largest, rest) = found.numbers.largest(row, output, found.top.unwrap_or(SHOWN_BY_DEFAULT));
    let longest = largest.first().map_or(0.0, |(_, value)| value.abs()).max(rest.abs());
    let prediction = totals.at(End::Prediction)[[row, output]];
    let digits = Digits::suiting([if longest > 0.0 { longest } else { prediction }]);
    let total = |name: &str, end| {
        let response = totals.describe_response(end, row, output).unwrap_or_default();
        [name.into(), String::new(), digits.plain(totals.at(end)[[row, output]]), response]
    };
    let line = |name, input, value| [name, input, digits.signed(value), bar(value, longest)];

    let mut grid = Grid::new("<>><");
    grid.row(total("base value", End::Base));
    for &(player, value) in &largest {
        let player = Player(player);
        grid.row(line(
            text(scope.legend.name(player)),
            text(&scope.describe_input(row, player)),
            value,
        ));
    }
    let n_others = scope.legend.players.len() - largest.len();
    if n_others > 0 {
        grid.row(line(counted(n_others, "other"), String::new(), rest));
    }
    grid.row(total("prediction", End::Prediction));
    let mut page = title(&scope.describe(row, output)) + &grid.render();
    if let Some(matrices) = &found.interactions {
        page += &pairs(
            &strongest_pairs(matrices.slice(s![row, .., .., output]), PAIRS_SHOWN),
            &scope.legend,
        );
    }
    page
}
