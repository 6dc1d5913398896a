//! `treeshap predict`

use anyhow::Result;
use treeshap_core::{Digits, Link};

use crate::data::{Chunk, Extras, Stream};
use crate::job::RowArgs;
use crate::output::table::Grid;
use crate::output::{Kind, OutputArgs, Sink, Value};
use crate::pipeline;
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
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (destination, format) = self.output.plan(&self.rows.files())?;
        let (model, pin) = self.rows.model.load()?;
        let table = self.rows.open(&model, Extras::default())?;
        let (keys, task) =
            (self.rows.keys(&model, pin.as_ref(), &table, model.n_outputs())?, model.task());
        let fields = vec![
            Kind::Text.named("unit"),
            Kind::Number.named("raw"),
            Kind::Number.named("response"),
        ];
        let mut sink = Sink::open(&destination, format, keys.fields(fields))?;

        let predict = |chunk: &Chunk| {
            let raw = chunk.locate(model.predict_raw(chunk.values.view()))?;
            Ok((task.link.responses(raw.clone()), raw))
        };
        pipeline::run(
            Stream::new(table, None, model.n_outputs()),
            &destination,
            predict,
            |chunk, (responses, raw)| {
                let text = || {
                    let (mut grid, digits) = (Grid::new("<"), Digits::suiting(raw.iter().copied()));
                    let columns = if task.link == Link::Identity { 2 } else { 3 };
                    grid.heading(&["", task.unit.name(), task.response_unit().name()][..columns]);
                    for (row, output) in keys.records(chunk) {
                        let (name, response) = (
                            keys.describe(chunk, row, output),
                            task.response_unit().show(responses[[row, output]]),
                        );
                        grid.row(
                            [
                                printable(&name).into_owned(),
                                digits.plain(raw[[row, output]]),
                                response,
                            ]
                            .into_iter()
                            .take(columns),
                        );
                    }
                    grid.render()
                };
                sink.write(text, |records| {
                    keys.records(chunk).try_for_each(|(row, output)| {
                        let mut record = keys.values(chunk, row, output);
                        record.push(Value::Text(task.unit.name()));
                        record.extend(
                            [raw[[row, output]], responses[[row, output]]].map(Value::Number),
                        );
                        records.write(&record)
                    })
                })
            },
        )?;
        sink.finish()
    }
}
