//! `treeshap reasons`

use std::num::NonZeroUsize;

use anyhow::Result;
use treeshap_audit::{Ranker, Stability, bootstrap, check_cutoff};
use treeshap_core::ndarray::Array2;
use treeshap_core::{Digits, Explanation, Reference};

use crate::data::Chunk;
use crate::job::{Adverse, Job, JobArgs};
use crate::output::table::{Grid, text, title};
use crate::output::{Field, Kind, OutputArgs, Records, Sink, Value};
use crate::terminal::printable;
use crate::{pipeline, usage};

/// Give each row's top adverse reasons
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap reasons model.json rows.csv --background approved.csv --adverse high --top 4
  treeshap reasons credit.pin rows.csv --adverse high --cutoff 0.3 --bootstrap 200")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Which way a prediction is bad
    #[arg(long, help_heading = "Reasons")]
    adverse: Adverse,
    /// The most reasons for a row
    #[arg(long, value_name = "N", default_value = "4", help_heading = "Reasons")]
    top: NonZeroUsize,
    /// Only rows on the adverse side of the decision "response >= NUMBER"
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true, help_heading = "Reasons")]
    cutoff: Option<f64>,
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
}

struct Found {
    explanation: Explanation,
    /// The rows and outputs to give reasons for.
    chosen: Vec<(usize, usize)>,
    stability: Option<Array2<Stability>>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (destination, format) = self.output.plan(&self.job.files())?;
        let (job, rows) = self.job.open()?;
        self.cutoff.map_or(Ok(()), |cutoff| check_cutoff(&job.setup.model, cutoff))?;
        if self.bootstrap.is_some()
            && matches!(job.setup.reference(), Reference::Covers | Reference::Paired)
        {
            return Err(usage(
                "--bootstrap resamples a --background, whose rows must not be paired",
            ));
        }
        let (setup, explain) = (&job.setup, job.explainer()?);
        let ranker = Ranker::new(setup, Adverse::ranking(Some(self.adverse)), self.top.get())?;
        let printer =
            Printer { job: &job, ranker: &ranker, has_codes: !setup.wording.codes.is_empty() };
        let mut sink = Sink::open(&destination, format, printer.fields(self.bootstrap.is_some()))?;
        let find = |chunk: &Chunk| {
            let (explanation, mut chosen) =
                (explain(chunk)?, job.keys.records(chunk).collect::<Vec<_>>());
            if let Some(cutoff) = self.cutoff {
                let responses = setup.model.predict(chunk.values.view())?;
                chosen.retain(|&at| {
                    (responses[at] >= cutoff) == matches!(self.adverse, Adverse::High)
                });
            }
            let resample = |count: NonZeroUsize| {
                chunk.locate(bootstrap(
                    setup,
                    &ranker,
                    chunk.batch(setup),
                    &explanation,
                    count.get(),
                    self.seed,
                ))
            };
            Ok(Found { stability: self.bootstrap.map(resample).transpose()?, explanation, chosen })
        };
        pipeline::run(rows.stream(job.numbers_per_row()), &destination, find, |chunk, found| {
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
    ranker: &'a Ranker,
    has_codes: bool,
}

impl Printer<'_> {
    fn fields(&self, resampled: bool) -> Vec<Field> {
        let mut entry = vec![Kind::Text.named("name"), Kind::Number.named("value")];
        entry.extend(
            ["code", "text"]
                .into_iter()
                .filter(|_| self.has_codes)
                .map(|name| Kind::Text.named(name)),
        );
        entry.extend(resampled.then(|| Kind::Number.named("cited")));
        let reasons = Kind::List(self.ranker.count(), entry).named("reasons");
        self.job.fields(
            [reasons]
                .into_iter()
                .chain(resampled.then(|| Kind::Number.named("same_order")))
                .collect(),
        )
    }

    fn wording(&self, player: usize) -> [Option<&str>; 2] {
        self.ranker
            .code(player)
            .map_or([None; 2], |code| [code.code.as_deref(), code.text.as_deref()])
    }

    fn write(&self, chunk: &Chunk, found: &Found, records: &mut dyn Records) -> Result<()> {
        let totals = self.job.totals(chunk, &found.explanation);
        found.chosen.iter().try_for_each(|&(row, output)| {
            let stability = found.stability.as_ref().map(|all| &all[[row, output]]);
            let entry = |(nth, (player, value)): (usize, (usize, f64))| {
                let mut entry = vec![Value::Text(&self.job.names()[player]), Value::Number(value)];
                entry.extend(
                    self.wording(player)
                        .into_iter()
                        .filter(|_| self.has_codes)
                        .map(|text| text.map_or(Value::Null, Value::Text)),
                );
                entry.extend(stability.map(|stability| Value::Number(stability.cited[nth])));
                entry
            };
            let mut record = totals.record(row, output);
            record.push(Value::List(
                self.ranker
                    .top(&found.explanation, row, output)
                    .into_iter()
                    .enumerate()
                    .map(entry)
                    .collect(),
            ));
            record.extend(stability.map(|stability| Value::Number(stability.same_order)));
            records.write(&record)
        })
    }

    fn text(&self, chunk: &Chunk, found: &Found) -> String {
        let (job, totals) = (self.job, self.job.totals(chunk, &found.explanation));
        let mut page = if chunk.first_row == 0 { job.heading() } else { String::new() };
        for &(row, output) in &found.chosen {
            let (reasons, stability) = (
                self.ranker.top(&found.explanation, row, output),
                found.stability.as_ref().map(|all| &all[[row, output]]),
            );
            let digits = Digits::suiting([reasons
                .first()
                .map_or(totals.total(row, output, 1), |&(_, value)| value)]);
            let [base, prediction] = [0, 1].map(|end| {
                match (
                    digits.plain(totals.total(row, output, end)),
                    totals.response(row, output, end),
                ) {
                    (total, response) if response.is_empty() => total,
                    (total, response) => format!("{total} ({response})"),
                }
            });
            page += &(title(&job.keys.describe(chunk, row, output))
                + &format!("  prediction {prediction}, base value {base}\n"));
            page.extend(stability.map(|stability| {
                format!(
                    "  {:.0}% of resamples give these reasons in this order\n",
                    100.0 * stability.same_order
                )
            }));
            page += if reasons.is_empty() { "  nothing counts against it\n" } else { "" };
            let mut grid = Grid::new("><>><<<");
            for (nth, &(player, value)) in reasons.iter().enumerate() {
                let cited = stability
                    .map(|stability| format!("cited in {:.0}%", 100.0 * stability.cited[nth]));
                let wording = self
                    .wording(player)
                    .map(|text| printable(text.unwrap_or_default()).into_owned());
                let cells = [
                    (nth + 1).to_string(),
                    text(&job.names()[player]),
                    text(&job.input(chunk, row, player)),
                    digits.signed(value),
                ];
                grid.row(cells.into_iter().chain(cited).chain(wording));
            }
            page += &grid.render();
        }
        page
    }
}
