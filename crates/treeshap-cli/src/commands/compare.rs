//! `treeshap compare`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use treeshap_explain::{Cases, Comparison, Player, Roles, Summary};

use crate::args::{AdverseArg, AlternativeArgs, JobArgs, NO_ALTERNATIVE};
use crate::output::OutputArgs;
use crate::output::table::{Grid, heading, text, title};
use crate::terminal::{notices, printable};
use crate::usage;

/// Explain the same rows against other backgrounds, methods or models, and show what shifts
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap compare model.json rows.csv --background all.csv --vs-where 'approved = 1' --adverse high
  treeshap compare credit.pin rows.csv --vs-background last-year.csv --vs-method ig -o shifts.csv")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    alternatives: AlternativeArgs,
    /// Another model or pinned explainer, with the same features
    #[arg(long, value_name = "FILE", help_heading = "Alternatives (each may be repeated)")]
    vs_model: Vec<PathBuf>,
    /// Compare adverse reasons [default: the largest values of either sign]
    #[arg(long, help_heading = "Reasons")]
    adverse: Option<AdverseArg>,
    /// How many of each row's top features to compare
    #[arg(long, value_name = "K", default_value = "4", help_heading = "Reasons")]
    top: NonZeroUsize,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut paths = [self.job.paths(), self.alternatives.paths()].concat();
        paths.extend(self.vs_model.iter().map(PathBuf::as_path));
        let mut sink = self.output.summary_sink(&paths)?;
        let (job, alternatives) = self.alternatives.open(&self.job)?;
        if alternatives.is_empty() && self.vs_model.is_empty() {
            return Err(usage(format!("{NO_ALTERNATIVE}, or --vs-model")));
        }
        let (first, rows) = job.into_parts();
        // Another model reads the rows in its own way.
        let mut challengers = Vec::new();
        for path in &self.vs_model {
            challengers
                .push(self.job.open_challenger(path, &first, Roles::default())?.into_parts());
        }
        let other_models = challengers.iter().map(|(explainer, _)| explainer);
        let others: Vec<_> = alternatives.iter().chain(other_models).collect();
        let mut comparison =
            Comparison::new(&first, &others, self.adverse.map(Into::into), self.top.get());
        let compare = |cases: &Cases| {
            let mut explanations = vec![first.explain(cases)?];
            for explainer in &alternatives {
                explanations.push(explainer.explain(cases)?);
            }
            for (explainer, rows) in &mut challengers {
                let cases = rows.next_chunk()?.context("the rows changed while they were read")?;
                explanations.push(explainer.explain(cases)?);
            }
            Ok(comparison.add(&first, explanations)?)
        };
        rows.write(&mut sink, compare, |_| String::new())?;
        comparison.check_rows()?;

        let summaries = &comparison.summaries;
        sink.say(|| heading(first.legend()) + &summaries.iter().map(describe).collect::<String>())?;
        if !sink.is_table() {
            notices(&summaries.iter().map(describe_briefly).collect::<Vec<_>>());
        }
        sink.finish()
    }
}

fn describe(summary: &Summary) -> String {
    let Summary { titles, legend, .. } = summary;
    let mut page = title(&format!("A: {}", titles[0])) + &title(&format!("B: {}", titles[1]));
    page.extend(legend.outputs.describe(summary.output).map(|output| title(&output)));
    let mut means = Grid::new("<>>>");
    means.heading(&["", "mean in A", "mean in B", "mean change"]);
    for line in summary.lines() {
        let [first, second] = line.means;
        means.row([text(&line.name), first, second, line.change]);
    }
    let list =
        |top: &[Player]| top.iter().map(|&it| text(legend.name(it))).collect::<Vec<_>>().join(", ");
    let mut rows = Grid::new("<<<");
    for example in &summary.examples {
        rows.row([printable(&example.row).into(), "A".into(), list(&example.tops[0])]);
        rows.row([String::new(), "B".into(), list(&example.tops[1])]);
    }
    format!("{page}{}  {}\n{}", means.render(), summary.verdict(), rows.render())
}

fn describe_briefly(summary: &Summary) -> String {
    let output =
        summary.legend.outputs.describe(summary.output).map(|output| format!(", {output}"));
    format!("{}{}: {}", summary.titles[1], output.unwrap_or_default(), summary.verdict())
}
