//! `treeshap recourse`

use anyhow::{Context, Result};
use treeshap_audit::{Flip, RECOURSE_CAVEAT, Setup};
use treeshap_core::{Schema, Unit};

use crate::data::{Chunk, Extras, Stream};
use crate::job::{ActionArgs, RowArgs, describe_flip};
use crate::output::table::{Grid, text, title};
use crate::output::{Format, Kind, OutputArgs, Sink, Value};
use crate::pipeline;
use crate::terminal::{notice, printable};

/// Find the nearest change in each of some features that flips the decision
#[derive(Debug, clap::Args)]
#[command(mut_arg("cutoff", |cutoff| cutoff.required(true)), after_help = "Example:
  treeshap recourse model.json rows.csv --cutoff 0.3 --features income,late_payments \\
    --up income --step income=100,late_payments=1 --min late_payments=0")]
pub struct Args {
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    actions: ActionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

/// About what a row's search costs, which keeps chunks small enough for a lively progress bar.
const NUMBERS_PER_ROW: usize = 1 << 10;

impl Args {
    pub fn run(self) -> Result<()> {
        let (destination, format) = self.output.plan(&self.rows.files())?;
        let (model, pin) = self.rows.model.load()?;
        let table = self.rows.open(&model, Extras::default())?;
        let keys = self.rows.keys(&model, pin.as_ref(), &table, model.n_outputs())?;
        let (schema, unit) = (
            Setup::new(&model, None).named(table.feature_names.clone()).schema(),
            model.task().response_unit(),
        );
        let (recourse, cutoff) = self
            .actions
            .recourse(&model, &schema)?
            .zip(self.actions.cutoff)
            .context("--cutoff is missing")?;

        let input =
            if schema.features.keys().any(|&feature| schema.cell_reader(feature).takes_labels()) {
                Kind::Text
            } else {
                Kind::Number
            };
        let mut fields =
            vec![Kind::Text.named("feature"), input.clone().named("from"), input.named("to")];
        fields.extend(
            ["response", "response_now", "least", "greatest"].map(|name| Kind::Number.named(name)),
        );
        fields.push(Kind::Names.named("categories"));
        let mut sink = Sink::open(&destination, format, keys.fields(fields))?;
        let find = |chunk: &Chunk| {
            let flips = keys
                .outputs
                .clone()
                .map(|output| chunk.locate(recourse.find(chunk.values.view(), output)));
            Ok((flips.collect::<Result<Vec<_>>>()?, model.predict(chunk.values.view())?))
        };
        pipeline::run(
            Stream::new(table, None, NUMBERS_PER_ROW),
            &destination,
            find,
            |chunk, (flips, responses)| {
                keys.records(chunk).try_for_each(|(row, output)| {
                    let (flips, now) =
                        (&flips[output - keys.outputs.start][row], responses[[row, output]]);
                    let heading = || {
                        let side = if now >= cutoff { "at or above" } else { "below" };
                        title(&format!(
                            "{}: {}, {side} the cutoff of {}",
                            keys.describe(chunk, row, output),
                            unit.show(now),
                            unit.show(cutoff)
                        ))
                    };
                    sink.write(
                        || heading() + &describe(&schema, chunk, row, flips, unit),
                        |records| {
                            flips.iter().try_for_each(|flip| {
                                let (name, spelt) = (
                                    schema.name(flip.feature),
                                    chunk.describe(&schema, row, flip.feature),
                                );
                                let categories: Vec<_> = flip
                                    .categories
                                    .iter()
                                    .map(|&value| schema.describe(flip.feature, value))
                                    .collect();
                                let label = schema.label(flip.feature, flip.to);
                                let from = if flip.from.is_nan() {
                                    Value::Null
                                } else {
                                    label.map_or(Value::Number(flip.from), |_| Value::Text(&spelt))
                                };
                                let mut record = keys.values(chunk, row, output);
                                record.extend([
                                    Value::Text(&name),
                                    from,
                                    label.map_or(Value::Number(flip.to), Value::Text),
                                    Value::Number(flip.response),
                                    Value::Number(now),
                                ]);
                                record.extend(
                                    flip.range.map_or([Value::Null, Value::Null], |range| {
                                        range.map(Value::Number)
                                    }),
                                );
                                record.push(Value::Names(
                                    categories.iter().map(String::as_str).collect(),
                                ));
                                records.write(&record)
                            })
                        },
                    )
                })
            },
        )?;
        sink.write(|| format!("{RECOURSE_CAVEAT}\n"), |_| Ok(()))?;
        (format != Format::Table).then(|| notice(RECOURSE_CAVEAT));
        sink.finish()
    }
}

fn describe(schema: &Schema, chunk: &Chunk, row: usize, flips: &[Flip], unit: Unit) -> String {
    if flips.is_empty() {
        return "  none of these features flips the decision by itself\n\n".into();
    }
    let mut grid = Grid::new("<>>><");
    grid.heading(&["feature", "from", "to", unit.name(), "stays flipped for"]);
    for flip in flips {
        let [to, range] = describe_flip(schema, flip).map(|cell| printable(&cell).into_owned());
        grid.row([
            text(&schema.name(flip.feature)),
            text(&chunk.describe(schema, row, flip.feature)),
            to,
            unit.show(flip.response),
            range,
        ]);
    }
    grid.render()
}
