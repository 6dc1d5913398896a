//! `treeshap explain`

use std::num::NonZeroUsize;

use anyhow::Result;
use treeshap_explain::ndarray::s;
use treeshap_explain::{
    Cases, End, ExplainOptions, Explanation, Player, Question, Totals, counted, strongest_pairs,
};
use treeshap_plot::{Digits, factor, in_unit, short_number};

use crate::args::{JobArgs, StreamArgs};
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
    /// Under a log link, show what each feature multiplies the prediction by
    #[arg(long, help_heading = "Output")]
    factors: bool,
    /// Keep only the K largest values of each row, and the sum of the rest
    #[arg(long, value_name = "K", help_heading = "Output")]
    top: Option<NonZeroUsize>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    stream: StreamArgs,
}

const SHOWN_BY_DEFAULT: usize = 10;
const PAIRS_SHOWN: usize = 5;

impl Args {
    pub fn run(self) -> Result<()> {
        let options = ExplainOptions {
            interactions: self.interactions,
            factors: self.factors,
            top: self.top,
        };
        if self.stream.is_on {
            let JobArgs { rows, method } = &self.job;
            let question = Question::Explain(options);
            return self.stream.serve(rows, Some(method), &self.output, |_| Ok(question));
        }
        let mut sink = self.output.sink(&self.job.paths())?;
        let job = self.job.open()?;
        let numbers_per_row = options.numbers_per_row(&job.legend())?;
        let (explainer, rows) = job.into_parts();
        let rows = rows.chunked(|stream| stream.sized_for(numbers_per_row));
        let explain = |cases: &Cases| Ok(explainer.explain_with(cases, &options)?);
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
    let spell_total = |total: f64| {
        if found.as_factors {
            in_unit(scope.legend.response_unit, total.exp())
        } else {
            digits.plain(total)
        }
    };
    let spell = |value| if found.as_factors { factor(value) } else { digits.signed(value) };
    let total = |name: &str, end| {
        let response =
            if found.as_factors { None } else { totals.describe_response(end, row, output) };
        let total = spell_total(totals.at(end)[[row, output]]);
        [name.into(), String::new(), total, response.unwrap_or_default()]
    };
    let line = |name, input, value| [name, input, spell(value), bar(value, longest)];

    let mut grid = Grid::new("<>><");
    if let Some(offsets) = totals.added_offsets() {
        let offset = offsets[[row, output]];
        let without = totals.at(End::Base)[[row, output]] - offset;
        grid.row(["base value".into(), String::new(), spell_total(without)]);
        grid.row(["offset".into(), String::new(), spell(offset)]);
    } else {
        grid.row(total("base value", End::Base));
        if let Some(offsets) = totals.offsets() {
            let each: Vec<String> = offsets.row(row).iter().copied().map(short_number).collect();
            grid.row(["offset".into(), each.join(" "), String::new(), "in the base value".into()]);
        }
    }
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
