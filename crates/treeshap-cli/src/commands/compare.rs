//! `treeshap compare`

use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use treeshap_audit::{Change, Ranker, Shift};
use treeshap_core::ndarray::s;
use treeshap_core::{Digits, Explanation};

use crate::data::Chunk;
use crate::job::{Adverse, AlternativeArgs, Job, JobArgs, NO_ALTERNATIVE, explainer_of};
use crate::output::table::{Grid, text, title};
use crate::output::{Format, Kind, OutputArgs, Records, Sink, Value};
use crate::terminal::{counted, notice, printable};
use crate::{pipeline, usage};

/// Explain the same rows against other backgrounds or methods, and show what shifts
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap compare model.json rows.csv --background all.csv --vs-where 'approved = 1' --adverse high
  treeshap compare credit.pin rows.csv --vs-background last-year.csv --vs-method ig -o shifts.csv")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    alternatives: AlternativeArgs,
    /// Compare adverse reasons [default: the largest values of either sign]
    #[arg(long, help_heading = "Reasons")]
    adverse: Option<Adverse>,
    /// How many of each row's top features to compare
    #[arg(long, value_name = "K", default_value = "4", help_heading = "Reasons")]
    top: NonZeroUsize,
    #[command(flatten)]
    output: OutputArgs,
}

const PLAYERS_SHOWN: usize = 15;
const ROWS_SHOWN: usize = 10;

/// The shift toward each alternative, for each output.
pub struct Comparison<'a> {
    job: &'a Job,
    ranker: &'a Ranker,
    /// An alternative's number, an output, and their shift.
    pub shifts: Vec<(usize, usize, Shift)>,
}

/// What explains a chunk under the job's own setup and then under each alternative.
pub fn explain_all(job: &Job) -> Result<impl Fn(&Chunk) -> Result<Vec<Explanation>> + Sync> {
    let setups = [&job.setup].into_iter().chain(job.alternatives.iter().map(|other| &other.setup));
    let explainers = setups.map(explainer_of).collect::<Result<Vec<_>>>()?;
    Ok(move |chunk: &Chunk| explainers.iter().map(|explain| explain(chunk)).collect())
}

impl<'a> Comparison<'a> {
    pub fn new(job: &'a Job, ranker: &'a Ranker) -> Self {
        let shifts = |nth| {
            job.keys
                .outputs
                .clone()
                .map(move |output| (nth, output, Shift::new(job.names().len(), output)))
        };
        Self { job, ranker, shifts: (0..job.alternatives.len()).flat_map(shifts).collect() }
    }

    /// Takes what [`explain_all`] gives.
    pub fn add(&mut self, found: &[Explanation]) -> Result<()> {
        Ok(self.shifts.iter_mut().try_for_each(|(nth, _, shift)| {
            shift.add(self.ranker, [&found[0], &found[*nth + 1]])
        })?)
    }

    /// A sentence on how many rows' top players change.
    pub fn verdict(&self, shift: &Shift) -> String {
        let [changed, replaced] =
            [shift.share_changed(), shift.share_replaced()].map(|share| 100.0 * share);
        let (top, rows) = (self.ranker.count(), counted(shift.n_rows(), "row"));
        format!(
            "The top {top} or their order change for {changed:.1}% of {rows}; for {replaced:.1}% the features themselves change."
        )
    }

    /// For the base value and the players that move most: the name, both means, and the mean change.
    pub fn lines(&self, shift: &Shift) -> Vec<[String; 4]> {
        let mut players: Vec<usize> = (0..self.job.names().len()).collect();
        players.sort_by(|&a, &b| shift.mean_distance(b).total_cmp(&shift.mean_distance(a)));
        players.truncate(PLAYERS_SHOWN);
        let digits = Digits::suiting(players.iter().flat_map(|&player| {
            shift.mean_values(player).into_iter().chain([shift.mean_distance(player)])
        }));
        let [first, second] = shift.base_values();
        let base = [
            "base value".into(),
            digits.plain(first),
            digits.plain(second),
            digits.signed(second - first),
        ];
        let line = |player: usize| {
            let [first, second] = shift.mean_values(player).map(|mean| digits.signed(mean));
            [
                self.job.names()[player].clone(),
                first,
                second,
                digits.plain(shift.mean_distance(player)),
            ]
        };
        [base].into_iter().chain(players.into_iter().map(line)).collect()
    }

    fn top_names(
        &self,
        pair: [&Explanation; 2],
        row: usize,
        output: usize,
    ) -> (Change, [Vec<&str>; 2]) {
        let tops = pair.map(|explanation| self.ranker.players(explanation, row, output));
        (
            Change::between(&tops[0], &tops[1]),
            tops.map(|top| top.into_iter().map(|player| &*self.job.names()[player]).collect()),
        )
    }

    fn write(&self, chunk: &Chunk, found: &[Explanation], records: &mut dyn Records) -> Result<()> {
        let totals = self.job.totals(chunk, &found[0]);
        for (row, output) in self.job.keys.records(chunk) {
            for (other, theirs) in self.job.alternatives.iter().zip(&found[1..]) {
                let (change, tops) = self.top_names([&found[0], theirs], row, output);
                let shifts = &theirs.values.slice(s![row, .., output])
                    - &found[0].values.slice(s![row, .., output]);
                let base_shift =
                    theirs.base_values[[row, output]] - found[0].base_values[[row, output]];
                let mut record = totals.record(row, output);
                record.extend(
                    [Value::Text(&other.title), Value::Text(change.name())]
                        .into_iter()
                        .chain(tops.map(Value::Names)),
                );
                record.extend([Value::Number(base_shift), Value::Named(shifts.view())]);
                records.write(&record)?;
            }
        }
        Ok(())
    }

    /// Adds the first rows whose top players change to `examples`, which follow the shifts.
    fn note_examples(
        &self,
        chunk: &Chunk,
        found: &[Explanation],
        examples: &mut [Vec<[String; 3]>],
    ) {
        for (&(nth, output, _), examples) in self.shifts.iter().zip(examples) {
            let changed = (0..chunk.n_rows())
                .map(|row| (row, self.top_names([&found[0], &found[nth + 1]], row, output)));
            for (row, (_, tops)) in changed
                .filter(|(_, (change, _))| *change != Change::None)
                .take(ROWS_SHOWN - examples.len())
            {
                let [first, second] =
                    tops.map(|top| top.into_iter().map(text).collect::<Vec<_>>().join(", "));
                examples.push([
                    printable(&self.job.keys.describe(chunk, row, output)).into(),
                    first,
                    second,
                ]);
            }
        }
    }

    fn describe(
        &self,
        (nth, output, shift): &(usize, usize, Shift),
        examples: &[[String; 3]],
    ) -> String {
        let (job, other) = (self.job, &self.job.alternatives[*nth]);
        let mut page = title(&format!("A: {} ({})", job.title, job.setup.reference()))
            + &title(&format!("B: {} ({})", other.title, other.setup.reference()));
        page.extend(job.keys.describe_output(*output).map(|output| title(&output)));
        let mut means = Grid::new("<>>>");
        means.heading(&["", "mean in A", "mean in B", "mean change"]);
        self.lines(shift).into_iter().for_each(|[name, first, second, change]| {
            means.row([text(&name), first, second, change])
        });
        let mut rows = Grid::new("<<<");
        for [row, first, second] in examples {
            rows.row([row.clone(), "A".into(), first.clone()]);
            rows.row([String::new(), "B".into(), second.clone()]);
        }
        format!("{page}{}  {}\n{}", means.render(), self.verdict(shift), rows.render())
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (destination, format) =
            self.output.plan_text(&[self.job.files(), self.alternatives.files()].concat())?;
        let (job, rows) = self.job.open_with(&[], &self.alternatives)?;
        if job.alternatives.is_empty() {
            return Err(usage(NO_ALTERNATIVE));
        }
        let (ranker, explain) = (
            Ranker::new(&job.setup, Adverse::ranking(self.adverse), self.top.get())?,
            explain_all(&job)?,
        );
        let mut fields = vec![
            Kind::Text.named("against"),
            Kind::Text.named("change"),
            Kind::Names.named("top"),
            Kind::Names.named("other_top"),
        ];
        fields.extend([
            Kind::Number.named("base_shift"),
            Kind::Named(job.names().to_vec()).named("shifts"),
        ]);
        let (mut sink, mut comparison) =
            (Sink::open(&destination, format, job.fields(fields))?, Comparison::new(&job, &ranker));
        let mut examples = vec![Vec::new(); comparison.shifts.len()];
        pipeline::run(
            rows.stream(job.numbers_per_row() * (1 + job.alternatives.len())),
            &destination,
            explain,
            |chunk, found| {
                comparison.add(&found)?;
                comparison.note_examples(chunk, &found, &mut examples);
                sink.write(String::new, |records| comparison.write(chunk, &found, records))
            },
        )?;
        if comparison.shifts.iter().all(|(.., shift)| shift.n_rows() == 0) {
            bail!("there are no rows to compare");
        }
        let pages = comparison
            .shifts
            .iter()
            .zip(&examples)
            .map(|(shift, examples)| comparison.describe(shift, examples));
        sink.write(|| job.heading() + &pages.collect::<String>(), |_| Ok(()))?;
        for (nth, output, shift) in comparison.shifts.iter().filter(|_| format != Format::Table) {
            let output = job
                .keys
                .describe_output(*output)
                .map(|output| format!(", {output}"))
                .unwrap_or_default();
            notice(format!(
                "{}{output}: {}",
                job.alternatives[*nth].title,
                comparison.verdict(shift)
            ));
        }
        sink.finish()
    }
}
