//! `treeshap explain`

use std::num::NonZeroUsize;

use anyhow::Result;
use treeshap_core::ndarray::{Array2, s};
use treeshap_core::{Digits, Ensemble, Explainer, Explanation, Link, Scale};

use super::method::{MethodArgs, MethodName, labelled};
use super::rows::{Keys, RowArgs};
use crate::data::{Chunk, Stream};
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
    rows: RowArgs,
    /// [default: interventional with a background, else path]
    #[arg(long, help_heading = "Method")]
    method: Option<MethodName>,
    #[command(flatten)]
    setup: MethodArgs,
    /// Keep only the K largest values of each row, and the sum of the rest
    #[arg(long, value_name = "K", help_heading = "Output")]
    top: Option<NonZeroUsize>,
    #[command(flatten)]
    output: OutputArgs,
}

const SHOWN_BY_DEFAULT: usize = 10;

impl Args {
    pub fn run(self) -> Result<()> {
        let method = self.setup.resolve(self.method)?;
        let (destination, format) =
            self.output.plan(&[self.rows.files(), self.setup.files()].concat())?;
        let job = self.setup.open(&self.rows)?;
        let explainer = job.explainer(method)?;
        let names = job.table.feature_names.clone();
        let printer = Printer {
            keys: self.rows.keys(&job.model, &job.table, job.n_outputs())?,
            top: self.top.map(|top| top.get().min(names.len())),
            linked: job.options.scale == Scale::Raw && job.model.task().link != Link::Identity,
            model: job.model.clone(),
            names,
        };
        let mut sink = Sink::open(&destination, format, printer.fields())?;
        let numbers = printer.names.len() * job.n_outputs();
        let explain = |chunk: &Chunk| {
            Ok(explainer.explain(labelled(chunk)).map_err(|error| chunk.locate(error))?)
        };
        pipeline::run(
            Stream::new(job.table, job.references, numbers),
            &destination,
            explain,
            |chunk, explanation| {
                sink.write(
                    || printer.text(chunk, &explanation),
                    |records| printer.write(chunk, &explanation, records),
                )
            },
        )?;
        sink.finish()
    }
}

struct Printer {
    model: Ensemble,
    keys: Keys,
    names: Vec<String>,
    top: Option<usize>,
    /// Whether the responses differ from what is explained, and so are shown beside it.
    linked: bool,
}

impl Printer {
    fn fields(&self) -> Vec<Field> {
        let mut fields = vec![Kind::Text.named("method"), Kind::Text.named("unit")];
        let numbers = ["base", "prediction", "base_response", "response"];
        fields.extend(
            numbers[..if self.linked { 4 } else { 2 }].iter().map(|&name| Kind::Number.named(name)),
        );
        match self.top {
            None => fields.push(Kind::Named(self.names.clone()).named("values")),
            Some(top) => {
                let entry = vec![Kind::Text.named("name"), Kind::Number.named("value")];
                fields.extend([Kind::List(top, entry).named("top"), Kind::Number.named("rest")]);
            }
        }
        self.keys.fields(fields)
    }

    /// The base values and predictions after the link, if they are shown.
    fn responses(&self, explanation: &Explanation) -> Option<[Array2<f64>; 2]> {
        let respond = |raw: &Array2<f64>| self.model.task().link.responses(raw.clone());
        self.linked.then(|| [&explanation.base_values, &explanation.predictions].map(respond))
    }

    fn write(
        &self,
        chunk: &Chunk,
        explanation: &Explanation,
        records: &mut dyn Records,
    ) -> Result<()> {
        let responses = self.responses(explanation);
        self.keys.records(chunk).try_for_each(|(row, output)| {
            let mut record = self.keys.values(chunk, row, output);
            record.extend([explanation.method.name(), explanation.unit.name()].map(Value::Text));
            let totals = [&explanation.base_values, &explanation.predictions]
                .into_iter()
                .chain(responses.iter().flatten());
            record.extend(totals.map(|totals| Value::Number(totals[[row, output]])));
            match self.top {
                None => record.push(Value::Named(explanation.values.slice(s![row, .., output]))),
                Some(top) => {
                    let (largest, rest) = explanation.largest(row, output, top);
                    let entry = |(feature, value): (usize, f64)| {
                        vec![Value::Text(&self.names[feature]), Value::Number(value)]
                    };
                    record.extend([
                        Value::List(largest.into_iter().map(entry).collect()),
                        Value::Number(rest),
                    ]);
                }
            }
            records.write(&record)
        })
    }

    fn text(&self, chunk: &Chunk, explanation: &Explanation) -> String {
        let Explanation { method, unit, reference, .. } = explanation;
        let (responses, response_unit) =
            (self.responses(explanation), self.model.task().response_unit());
        let mut page = if chunk.first_row == 0 {
            format!("{method} in {unit}, against {reference}\n\n")
        } else {
            String::new()
        };
        for (row, output) in self.keys.records(chunk) {
            let (largest, rest) =
                explanation.largest(row, output, self.top.unwrap_or(SHOWN_BY_DEFAULT));
            let totals =
                [explanation.base_values[[row, output]], explanation.predictions[[row, output]]];
            let longest = largest.first().map_or(0.0, |(_, value)| value.abs()).max(rest.abs());
            let digits = Digits::suiting(if longest > 0.0 { [longest; 2] } else { totals });
            let total = |name: &str, end: usize| {
                let response = responses.as_ref().map(|all| {
                    format!("{response_unit} {}", response_unit.show(all[end][[row, output]]))
                });
                [
                    name.into(),
                    String::new(),
                    digits.plain(totals[end]),
                    response.unwrap_or_default(),
                ]
            };
            let mut grid = Grid::new("<>><");
            grid.row(total("base value", 0));
            for &(feature, value) in &largest {
                let input = text(&chunk.describe(self.model.schema(), row, feature));
                grid.row([
                    text(&self.names[feature]),
                    input,
                    digits.signed(value),
                    bar(value, longest),
                ]);
            }
            if largest.len() < self.names.len() {
                grid.row([
                    counted(self.names.len() - largest.len(), "other"),
                    String::new(),
                    digits.signed(rest),
                    bar(rest, longest),
                ]);
            }
            grid.row(total("prediction", 1));
            page += &(title(&self.keys.describe(chunk, row, output)) + &grid.render());
        }
        page
    }
}
