//! `treeshap explain`

use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use treeshap_core::ndarray::{Array4, s};
use treeshap_core::{Digits, Explanation};

use super::interactions::strongest_pairs;
use crate::data::Chunk;
use crate::job::{Job, JobArgs};
use crate::output::table::{Grid, bar, text, title};
use crate::output::{Field, Kind, OutputArgs, Records, Sink, Value};
use crate::pipeline;
use crate::terminal::counted;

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

/// An explanation, with its interaction values if they were asked for.
type Found = (Explanation, Option<Array4<f64>>);

type Explain<'a> = dyn Fn(&Chunk) -> Result<Found> + 'a;

impl Args {
    pub fn run(self) -> Result<()> {
        let (destination, format) = self.output.plan(&self.job.files())?;
        let (job, rows) = self.job.open()?;
        let numbers = job.numbers_per_row().saturating_mul(if self.interactions {
            job.names().len()
        } else {
            1
        });
        let explain: Box<Explain<'_>> = if self.interactions {
            if numbers > MOST_CELLS {
                bail!(
                    "each row would have {numbers} interaction values, and the limit is {MOST_CELLS}; use --groups, or `treeshap interactions` for their mean"
                );
            }
            let (explainer, setup) = (job.setup.interactions()?, &job.setup);
            Box::new(move |chunk| {
                chunk
                    .locate(explainer.explain(chunk.batch(setup)))
                    .map(|found| (found.explanation, Some(found.matrices)))
            })
        } else {
            let explain = job.explainer()?;
            Box::new(move |chunk| Ok((explain(chunk)?, None)))
        };
        let printer =
            Printer { job: &job, top: self.top.map(|top| top.get().min(job.names().len())) };
        let mut sink = Sink::open(&destination, format, printer.fields(self.interactions))?;
        pipeline::run(rows.stream(numbers), &destination, explain, |chunk, found| {
            sink.write(
                || printer.text(chunk, &found),
                |records| printer.write(chunk, &found, records),
            )
        })?;
        sink.finish()
    }
}

struct Printer<'a> {
    job: &'a Job,
    top: Option<usize>,
}

impl Printer<'_> {
    fn fields(&self, interactions: bool) -> Vec<Field> {
        let mut fields = match self.top {
            None => vec![Kind::Named(self.job.names().to_vec()).named("values")],
            Some(top) => {
                let entry = vec![Kind::Text.named("name"), Kind::Number.named("value")];
                vec![Kind::List(top, entry).named("top"), Kind::Number.named("rest")]
            }
        };
        fields.extend(
            interactions.then(|| Kind::Pairs(self.job.names().to_vec()).named("interactions")),
        );
        self.job.fields(fields)
    }

    fn write(
        &self,
        chunk: &Chunk,
        (explanation, matrices): &Found,
        records: &mut dyn Records,
    ) -> Result<()> {
        let totals = self.job.totals(chunk, explanation);
        self.job.keys.records(chunk).try_for_each(|(row, output)| {
            let mut record = totals.record(row, output);
            match self.top {
                None => record.push(Value::Named(explanation.values.slice(s![row, .., output]))),
                Some(top) => {
                    let (largest, rest) = explanation.largest(row, output, top);
                    let entry = |(player, value): (usize, f64)| {
                        vec![Value::Text(&self.job.names()[player]), Value::Number(value)]
                    };
                    record.extend([
                        Value::List(largest.into_iter().map(entry).collect()),
                        Value::Number(rest),
                    ]);
                }
            }
            record.extend(
                matrices
                    .as_ref()
                    .map(|matrices| Value::Pairs(matrices.slice(s![row, .., .., output]))),
            );
            records.write(&record)
        })
    }

    fn text(&self, chunk: &Chunk, (explanation, matrices): &Found) -> String {
        let (job, names, totals) =
            (self.job, self.job.names(), self.job.totals(chunk, explanation));
        let mut page = if chunk.first_row == 0 { job.heading() } else { String::new() };
        for (row, output) in job.keys.records(chunk) {
            let (largest, rest) =
                explanation.largest(row, output, self.top.unwrap_or(SHOWN_BY_DEFAULT));
            let longest = largest.first().map_or(0.0, |(_, value)| value.abs()).max(rest.abs());
            let digits = Digits::suiting([if longest > 0.0 {
                longest
            } else {
                totals.total(row, output, 1)
            }]);
            let total = |name: &str, end| {
                [
                    name.into(),
                    String::new(),
                    digits.plain(totals.total(row, output, end)),
                    totals.response(row, output, end),
                ]
            };
            let line =
                |name, input, value| [name, input, digits.signed(value), bar(value, longest)];
            let mut grid = Grid::new("<>><");
            grid.row(total("base value", 0));
            for &(player, value) in &largest {
                grid.row(line(text(&names[player]), text(&job.input(chunk, row, player)), value));
            }
            if largest.len() < names.len() {
                grid.row(line(counted(names.len() - largest.len(), "other"), String::new(), rest));
            }
            grid.row(total("prediction", 1));
            page += &(title(&job.keys.describe(chunk, row, output)) + &grid.render());
            if let Some(matrices) = matrices {
                page +=
                    &strongest_pairs(matrices.slice(s![row, .., .., output]), names, PAIRS_SHOWN);
            }
        }
        page
    }
}
