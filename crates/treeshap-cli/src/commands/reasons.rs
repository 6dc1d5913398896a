//! `treeshap reasons`

use std::num::NonZeroUsize;

use anyhow::Result;
use treeshap_explain::{Bootstrap, Cases, End, Question, ReasonOptions, Reasons};
use treeshap_plot::Digits;

use crate::args::{AdverseArg, JobArgs, StreamArgs};
use crate::output::OutputArgs;
use crate::output::table::{Grid, heading_once, text, title};
use crate::terminal::printable;

/// Give each row's top adverse reasons
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap reasons model.json rows.csv --background approved.csv --adverse high --top 4
  treeshap reasons credit.pin rows.csv --adverse high --cutoff 0.3 --bootstrap 200")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Which way a prediction is bad; only an isolation forest has a default, the anomalous way
    #[arg(long, help_heading = "Reasons")]
    adverse: Option<AdverseArg>,
    /// The most reasons for a row
    #[arg(long, value_name = "N", default_value = "4", help_heading = "Reasons")]
    top: NonZeroUsize,
    /// Only rows on the adverse side of the decision "response >= NUMBER" [default: the model's own
    /// threshold, if it has one]
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true, help_heading = "Reasons")]
    cutoff: Option<f64>,
    /// Every row, although the model has a threshold of its own
    #[arg(long, conflicts_with = "cutoff", help_heading = "Reasons")]
    all_rows: bool,
    /// Resample the background N times, and say how often the reasons stay
    #[arg(long, value_name = "N", help_heading = "Reasons")]
    bootstrap: Option<NonZeroUsize>,
    /// The seed of those resamples
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        requires = "bootstrap",
        help_heading = "Reasons"
    )]
    seed: u64,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    stream: StreamArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let options = ReasonOptions {
            adverse: self.adverse.map(Into::into),
            top: self.top.get(),
            cutoff: self.cutoff,
            all_rows: self.all_rows,
            bootstrap: self.bootstrap.map(|resamples| Bootstrap { resamples, seed: self.seed }),
        };
        if self.stream.is_on {
            let JobArgs { rows, method } = &self.job;
            let question = Question::Reasons(options);
            return self.stream.serve(rows, Some(method), &self.output, |_| Ok(question));
        }
        let mut sink = self.output.sink(&self.job.paths())?;
        let (explainer, mut rows) = self.job.open()?.into_parts();
        if self.bootstrap.is_some()
            && let Some(background) = explainer.background()
        {
            // Each chunk compiles every resample, which only as many rows can repay.
            rows = rows.chunked(|stream| stream.at_least(background.nrows()));
        }
        let find = |cases: &Cases| Ok(explainer.reasons_with(cases, &options)?);
        rows.write_adverse(&mut sink, find, |found| &found.scope, heading_once(), describe)?;
        sink.finish()
    }
}

fn describe(reasons: &Reasons, row: usize, output: usize) -> String {
    let Reasons { scope, totals, .. } = reasons;
    let listed = reasons.of(row);
    let prediction = totals.at(End::Prediction)[[row, output]];
    let digits = Digits::suiting([listed.first().map_or(prediction, |reason| reason.value)]);
    let total = |end| {
        let total = digits.plain(totals.at(end)[[row, output]]);
        totals
            .describe_response(end, row, output)
            .map_or(total.clone(), |it| format!("{total} ({it})"))
    };
    let mut page = title(&scope.describe(row, output));
    page += &format!("  prediction {}, base value {}\n", total(End::Prediction), total(End::Base));
    if let Some(stability) = reasons.stability() {
        let percent = 100.0 * stability[row].same_order;
        page += &format!("  {percent:.0}% of resamples give these reasons in this order\n");
    }
    if listed.is_empty() && reasons.withheld(row).is_empty() {
        page += "  nothing counts against it\n";
    }
    let withheld = reasons.withheld(row).join(", ");
    if !withheld.is_empty() {
        page += &format!("  withheld, though among the top reasons: {}\n", printable(&withheld));
    }
    let mut grid = Grid::new("><>><<<");
    for (rank, reason) in (1..).zip(listed) {
        let input = text(&scope.describe_input(row, reason.player));
        let mut cells =
            vec![format!("{rank}"), text(reason.name), input, digits.signed(reason.value)];
        cells.extend(reason.cited.map(|share| format!("cited in {:.0}%", 100.0 * share)));
        cells.extend(
            [reason.code, reason.text.as_deref()]
                .map(|it| printable(it.unwrap_or_default()).into_owned()),
        );
        grid.row(cells);
    }
    page + &grid.render()
}
