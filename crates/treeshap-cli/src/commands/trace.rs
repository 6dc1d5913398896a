//! `treeshap trace`

use anyhow::Result;
use treeshap_core::{Input, Precision};
use treeshap_explain::Traces;
use treeshap_ig::Crossing;
use treeshap_plot::{Digits, short_number};

use crate::args::{JobArgs, MethodArg};
use crate::output::OutputArgs;
use crate::output::table::{Grid, bar, text, title};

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
        let mut sink = self.output.sink(&self.job.paths())?;
        self.job.method.method.get_or_insert(MethodArg::Ig);
        let (explainer, rows) = self.job.open()?.into_parts();
        let model = explainer.model().ensemble();
        // A path meets a few leaves in each tree, and an event takes about ten numbers.
        let rows = rows.chunked(|stream| stream.sized_for(30 * model.trees().len()));
        rows.write(
            &mut sink,
            |cases| Ok(explainer.trace(cases)?),
            |traces| {
                traces.scope.places().map(|(row, output)| describe(traces, row, output)).collect()
            },
        )?;
        sink.finish()
    }
}

fn describe(traces: &Traces, row: usize, output: usize) -> String {
    let legend = &traces.scope.legend;
    let trace = &traces.rows[row];
    let longest =
        trace.steps(output).fold(0.0, |most, (event, _)| event.jump[output].abs().max(most));
    let digits = Digits::suiting([longest]);
    let total = |name: &str, total: f64| ["", name, "", "", &digits.plain(total)].map(String::from);
    let mut grid = Grid::new("><>>><");
    grid.heading(&["time", "feature", "threshold", "jump", "after"]);
    grid.row(total("baseline", trace.base[output]));
    for (event, after) in trace.steps(output) {
        let precision = traces.scope.cases.schema().precision(Input(event.feature));
        let [time, threshold] = describe_crossing(event.crossing, precision);
        let jump = event.jump[output];
        let name = text(&legend.inputs[event.feature]);
        grid.row([
            time,
            name,
            threshold,
            digits.signed(jump),
            digits.plain(after),
            bar(jump, longest),
        ]);
    }
    grid.row(total("prediction", trace.prediction[output]));
    title(&format!("{}, in {}", traces.scope.describe(row, output), legend.unit)) + &grid.render()
}

/// The time, and the threshold with no more digits than the model's inputs have.
fn describe_crossing(crossing: Option<Crossing>, precision: Precision) -> [String; 2] {
    let Some(Crossing { time, threshold }) = crossing else {
        return ["any".into(), "switch".into()];
    };
    let threshold = if threshold.abs() < 1e-30 { 0.0 } else { threshold };
    let threshold = match precision {
        Precision::F32 => (threshold as f32).to_string(),
        Precision::F64 => short_number(threshold),
    };
    [format!("{time:.3}"), threshold]
}
