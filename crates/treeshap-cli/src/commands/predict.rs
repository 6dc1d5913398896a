//! `treeshap predict`

use anyhow::Result;
use treeshap_core::{Link, Unit};
use treeshap_explain::{Predictions, Question};
use treeshap_plot::{Digits, in_unit};

use crate::args::{RowArgs, StreamArgs};
use crate::output::OutputArgs;
use crate::output::table::Grid;
use crate::terminal::printable;

/// Predict, before and after the model's link
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  treeshap predict model.txt rows.csv --id account -o predictions.csv"
)]
pub struct Args {
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    stream: StreamArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if self.stream.is_on {
            return self.stream.serve(&self.rows, None, &self.output, |_| Ok(Question::Predict {}));
        }
        let mut sink = self.output.sink(&self.rows.paths())?;
        let (explainer, rows) = self.rows.open()?.into_parts();
        let rows =
            rows.chunked(|stream| stream.sized_for(explainer.model().ensemble().n_outputs()));
        rows.write(&mut sink, |cases| Ok(explainer.predict(cases)?), describe)?;
        sink.finish()
    }
}

fn describe(Predictions { scope, raw, responses, unit }: &Predictions) -> String {
    let response_unit = scope.legend.response_unit;
    let is_shown = [true, *unit != Unit::Mixed, scope.legend.link != Link::Identity];
    let shown = |cells: [String; 3]| {
        cells.into_iter().zip(is_shown).filter_map(|(cell, it)| it.then_some(cell))
    };
    let digits = Digits::suiting(raw.iter().copied());
    let class = match (scope.outputs.count, &scope.outputs.names) {
        (1, Some(_)) => printable(&scope.explained()).into_owned(),
        _ => String::new(),
    };
    let mut grid = Grid::new("<");
    let titles: Vec<String> = shown([class, unit.to_string(), response_unit.to_string()]).collect();
    grid.heading(&titles.iter().map(String::as_str).collect::<Vec<_>>());
    for at @ (row, output) in scope.places() {
        let name = printable(&scope.describe(row, output)).into_owned();
        let cells = [name, digits.plain(raw[at]), in_unit(response_unit, responses[at])];
        grid.row(shown(cells));
    }
    grid.render()
}
