//! `treeshap trace`

use anyhow::Result;
use treeshap_core::{Digits, Precision};
use treeshap_ig::Trace;

use crate::data::Chunk;
use crate::job::{JobArgs, MethodName};
use crate::output::table::{Grid, bar, text, title};
use crate::output::{Kind, OutputArgs, Sink, Value};
use crate::pipeline;

/// List TreeIG's jumps, in order, on the path from a baseline to each row
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  treeshap trace model.json rows.csv --background median.csv")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let (destination, format) = self.output.plan(&self.job.files())?;
        self.job.method.method.get_or_insert(MethodName::Ig);
        let (job, rows) = self.job.open()?;
        let (setup, keys, names) = (&job.setup, &job.keys, &job.setup.feature_names);
        let (explainer, unit) = (setup.tree_ig()?, setup.unit()?);
        let single = setup.model.schema().rules.precision == Precision::F32;

        let mut fields = vec![Kind::Text.named("unit"), Kind::Text.named("feature")];
        fields.extend(["time", "threshold", "jump", "after"].map(|name| Kind::Number.named(name)));
        let mut sink = Sink::open(&destination, format, keys.fields(fields))?;
        // A path meets a few leaves in each tree, and an event takes about ten numbers.
        let stream = rows.stream(30 * setup.model.trees().len());
        let trace = |chunk: &Chunk| chunk.locate(explainer.trace(chunk.batch(setup)));
        pipeline::run(stream, &destination, trace, |chunk, traces| {
            keys.records(chunk).try_for_each(|(row, output)| {
                let trace = &traces[row];
                let heading =
                    || title(&format!("{}, in {unit}", keys.describe(chunk, row, output)));
                sink.write(
                    || heading() + &describe(trace, output, names, single),
                    |records| {
                        trace.steps(output).try_for_each(|(event, after)| {
                            let mut record = keys.values(chunk, row, output);
                            record.extend([unit.name(), &names[event.feature]].map(Value::Text));
                            let crossing =
                                event.crossing.map(|at| [at.time, at.threshold].map(Value::Number));
                            record.extend(crossing.unwrap_or([Value::Null, Value::Null]));
                            record.extend([event.jump[output], after].map(Value::Number));
                            records.write(&record)
                        })
                    },
                )
            })
        })?;
        sink.finish()
    }
}

/// `single` says that thresholds mean no more than an `f32` can hold.
fn describe(trace: &Trace, output: usize, names: &[String], single: bool) -> String {
    let longest =
        trace.steps(output).fold(0.0, |most, (event, _)| event.jump[output].abs().max(most));
    let digits = Digits::suiting([longest]);
    let total = |name: &str, total: f64| ["", name, "", "", &digits.plain(total)].map(String::from);
    let mut grid = Grid::new("><>>><");
    grid.heading(&["time", "feature", "threshold", "jump", "after"]);
    grid.row(total("baseline", trace.base[output]));
    for (event, after) in trace.steps(output) {
        let [time, threshold] = event.crossing.map_or(["any".into(), "switch".into()], |at| {
            let threshold = if at.threshold.abs() < 1e-30 { 0.0 } else { at.threshold };
            [
                format!("{:.3}", at.time),
                if single {
                    (threshold as f32).to_string()
                } else {
                    treeshap_plot::short_number(threshold)
                },
            ]
        });
        let jump = event.jump[output];
        grid.row([
            time,
            text(&names[event.feature]),
            threshold,
            digits.signed(jump),
            digits.plain(after),
            bar(jump, longest),
        ]);
    }
    grid.row(total("prediction", trace.prediction[output]));
    grid.render()
}
