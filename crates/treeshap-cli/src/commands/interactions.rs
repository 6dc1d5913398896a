//! `treeshap interactions`

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use treeshap_explain::{
    Cases, End, Explainer, Interaction, InteractionMeans, Interactions, Legend, OrderOptions,
    StrongestInteractions, Totals, counted,
};
use treeshap_plot::Digits;

use crate::args::JobArgs;
use crate::job::JobRows;
use crate::output::OutputArgs;
use crate::output::table::{Grid, bar, heading, heading_once, pairs, text, title};

/// Give the mean absolute interaction of each pair of features, or rank sets of any size
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Without the options under Sets, the result is a matrix whose cells each hold half
of a pair's interaction. With any of them a set has its whole k-SII value.

Examples:
  treeshap interactions model.json rows.parquet -o matrix.csv
  treeshap interactions model.json rows.csv --order 3 --top 20
  treeshap interactions model.json rows.csv --order 3 --each-row --top 5 -o sets.jsonl"
)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Rank the sets of up to K features by their mean absolute value [default: 2]
    #[arg(long, value_name = "K", help_heading = "Sets")]
    order: Option<NonZeroUsize>,
    /// Leave out sets of fewer features [default: 2, or 1 with --each-row]
    #[arg(long, value_name = "K", help_heading = "Sets")]
    min_order: Option<NonZeroUsize>,
    /// Keep only the N largest
    #[arg(long, value_name = "N", help_heading = "Sets")]
    top: Option<NonZeroUsize>,
    /// Give each row's own values, which add up to its prediction less its base value
    #[arg(long, help_heading = "Sets")]
    each_row: bool,
    #[command(flatten)]
    output: OutputArgs,
}

/// The lines of a table for people, unless `--top` says otherwise.
const SHOWN_IN_SUMMARY: usize = 20;
const SHOWN_FOR_A_ROW: usize = 10;
/// The characters in the longest bar of a ranking. It has no colour, since magnitudes have no sign.
const MAGNITUDE_BAR: f64 = 24.0;
/// Rows share work against a background, so smaller chunks would be slower.
const FEWEST_ROWS_IN_CHUNK: usize = 512;
/// The most values that a chunk is enlarged to for that reason.
const MOST_VALUES_IN_CHUNK: usize = 1 << 23;

impl Args {
    pub fn run(self) -> Result<()> {
        let options = OrderOptions {
            order: self.order.map_or(2, NonZeroUsize::get),
            min_order: self.min_order.map(NonZeroUsize::get),
            top: self.top,
        };
        options.check()?;
        if self.each_row {
            self.write_each_row(&options)
        } else if self.order.is_some() || self.min_order.is_some() || self.top.is_some() {
            self.write_ranking(&options)
        } else {
            self.write_matrix()
        }
    }

    fn write_matrix(self) -> Result<()> {
        let mut sink = self.output.summary_sink(&self.job.paths())?;
        let (explainer, rows) = self.job.open()?.into_parts();
        let means = means(&explainer, rows)?;
        let legend = &means.scope.legend;
        let describe = |output| {
            title(&for_output("mean absolute interactions", legend, output))
                + &pairs(&means.strongest(output, SHOWN_IN_SUMMARY), legend)
        };
        sink.write(&means, || {
            heading(legend) + &means.scope.shown.clone().map(describe).collect::<String>()
        })?;
        sink.finish()
    }

    fn write_ranking(self, options: &OrderOptions) -> Result<()> {
        let mut sink = self.output.summary_sink(&self.job.paths())?;
        let (explainer, rows) = self.job.open()?.into_parts();
        let mut all: Option<StrongestInteractions> = None;
        rows.for_each(|cases| {
            let of_chunk = explainer.strongest_interactions(cases, options)?;
            match &mut all {
                Some(all) => all.add(&of_chunk)?,
                None => all = Some(of_chunk),
            }
            Ok(())
        })?;
        let ranking = all.context("a mean needs at least one row")?;
        sink.write(&ranking, || {
            let tables = ranking.scope.shown.clone().map(|it| describe_ranking(&ranking, it));
            heading(&ranking.scope.legend) + &tables.collect::<String>()
        })?;
        sink.finish()
    }

    fn write_each_row(self, options: &OrderOptions) -> Result<()> {
        let mut sink = self.output.sink(&self.job.paths())?;
        let (explainer, rows) = self.job.open()?.into_parts();
        let per_row = explainer.interactions_per_row(options)?;
        let fewest_rows = FEWEST_ROWS_IN_CHUNK.min(MOST_VALUES_IN_CHUNK / per_row.max(1));
        let rows = rows.chunked(|stream| stream.sized_for(per_row).at_least(fewest_rows));
        let explain = |cases: &Cases| Ok(explainer.interactions(cases, options)?);
        let mut heading = heading_once();
        rows.write(&mut sink, explain, |found| {
            let totals = found.totals();
            let places = found.scope.places();
            let tables = places.map(|(row, output)| describe_row(found, &totals, row, output));
            heading(&found.scope.legend) + &tables.collect::<String>()
        })?;
        sink.finish()
    }
}

pub fn means(explainer: &Explainer, rows: JobRows) -> Result<InteractionMeans> {
    let mut all: Option<InteractionMeans> = None;
    rows.for_each(|cases| {
        let means = explainer.interaction_means(cases)?;
        match &mut all {
            Some(all) => all.add(&means)?,
            None => all = Some(means),
        }
        Ok(())
    })?;
    all.context("a mean needs at least one row")
}

fn for_output(title: &str, legend: &Legend, output: usize) -> String {
    match legend.outputs.describe(output) {
        Some(name) => format!("{title}, {name}"),
        None => title.to_owned(),
    }
}

fn names(interaction: &Interaction<'_>, legend: &Legend) -> String {
    let names = interaction.players.iter().map(|&player| text(legend.name(player)));
    names.collect::<Vec<_>>().join(" × ")
}

fn describe_ranking(ranking: &StrongestInteractions, output: usize) -> String {
    let legend = &ranking.scope.legend;
    let rows = counted(ranking.n_rows(), "row");
    let subject =
        format!("the strongest interactions up to order {}, over {rows}", ranking.options.order);
    let page = title(&for_output(&subject, legend, output));
    let ranked = ranking.ranked(output);
    let Some(longest) = ranked.first().map(|interaction| interaction.value) else {
        return page + "  no such features interact\n\n";
    };
    let n_shown = ranking.options.top.map_or(SHOWN_IN_SUMMARY, NonZeroUsize::get);
    let digits = Digits::suiting([longest]);
    let mut grid = Grid::new("<><");
    grid.heading(&["features", "mean absolute"]);
    for interaction in ranked.iter().take(n_shown) {
        let length = (MAGNITUDE_BAR * interaction.value / longest).round() as usize;
        grid.row([names(interaction, legend), digits.plain(interaction.value), "█".repeat(length)]);
    }
    if ranked.len() > n_shown {
        grid.row([counted(ranked.len() - n_shown, "other")]);
    }
    page + &grid.render()
}

fn describe_row(found: &Interactions, totals: &Totals, row: usize, output: usize) -> String {
    let n_shown = found.options.top.map_or(SHOWN_FOR_A_ROW, NonZeroUsize::get);
    let (largest, rest) = found.largest(row, output, n_shown);
    let longest = largest.first().map_or(0.0, |it| it.value.abs()).max(rest.abs());
    let prediction = totals.at(End::Prediction)[[row, output]];
    let digits = Digits::suiting([if longest > 0.0 { longest } else { prediction }]);
    let total = |name: &str, end| {
        let response = totals.describe_response(end, row, output).unwrap_or_default();
        [name.into(), digits.plain(totals.at(end)[[row, output]]), response]
    };
    let line = |name, value| [name, digits.signed(value), bar(value, longest)];

    let mut grid = Grid::new("<><");
    grid.row(total("base value", End::Base));
    for interaction in &largest {
        grid.row(line(names(interaction, &found.scope.legend), interaction.value));
    }
    if rest != 0.0 {
        grid.row(line("all others".into(), rest));
    }
    grid.row(total("prediction", End::Prediction));
    title(&found.scope.describe(row, output)) + &grid.render()
}
