//! `treeshap recourse`

use anyhow::Result;
use treeshap_explain::{Cases, Flip, Question, RECOURSE_CAVEAT, Recourse};
use treeshap_plot::in_unit;

use crate::args::{ActionArgs, RowArgs, StreamArgs};
use crate::output::table::{Grid, no_heading, text, title};
use crate::output::{OutputArgs, Sink};
use crate::terminal::{notices, printable};

/// Find the nearest change in each of some features that flips the decision
#[derive(Debug, clap::Args)]
#[command(mut_arg("features", |features| features.required(true)), after_help = "Example:
  treeshap recourse model.json rows.csv --cutoff 0.3 --adverse high --features income,late_payments \\
    --up income --step income=100,late_payments=1 --min late_payments=0")]
pub struct Args {
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    actions: ActionArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    stream: StreamArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let decision = self.actions.decision();
        if self.stream.is_on {
            return self.stream.serve(&self.rows, None, &self.output, |legend| {
                let actions = self.actions.actions(legend, &[])?;
                notices(&[RECOURSE_CAVEAT.into()]);
                Ok(Question::Recourse {
                    cutoff: decision.cutoff,
                    adverse: decision.adverse,
                    actions,
                })
            });
        }
        let mut sink = self.output.sink(&self.rows.paths())?;
        let job = self.rows.open()?;
        let actions = self.actions.actions(&job.legend(), &[])?;
        let (explainer, rows) = job.into_parts();
        let find = |cases: &Cases| Ok(explainer.recourse(cases, decision, &actions)?);
        rows.write_adverse(&mut sink, find, |found| &found.rows.scope, no_heading, describe)?;
        finish_with_caveat(sink)
    }
}

pub fn finish_with_caveat(mut sink: Sink) -> Result<()> {
    sink.say(|| format!("{RECOURSE_CAVEAT}\n"))?;
    if !sink.is_table() {
        notices(&[RECOURSE_CAVEAT.into()]);
    }
    sink.finish()
}

/// A flip as the cells of a table.
pub struct FlipCells {
    pub feature: String,
    pub from: String,
    pub to: String,
    pub range: String,
}

pub fn describe_flip(flip: &Flip, cases: &Cases, row: usize) -> FlipCells {
    FlipCells {
        feature: text(&flip.feature),
        from: text(&cases.describe(row, flip.input)),
        to: printable(&flip.to.spell(cases, flip.input)).into(),
        range: printable(&flip.describe_range(cases)).into(),
    }
}

fn describe(recourse: &Recourse, row: usize, output: usize) -> String {
    let scope = &recourse.rows.scope;
    let page = title(&format!("{}: {}", scope.describe(row, output), recourse.rows.describe(row)));
    if recourse.flips[row].is_empty() {
        return page + "  none of these features flips the decision by itself\n\n";
    }
    let unit = scope.legend.response_unit;
    let mut grid = Grid::new("<>>><");
    grid.heading(&["feature", "from", "to", unit.name(), "stays flipped for"]);
    for flip in &recourse.flips[row] {
        let FlipCells { feature, from, to, range } = describe_flip(flip, &scope.cases, row);
        grid.row([feature, from, to, in_unit(unit, flip.response), range]);
    }
    page + &grid.render()
}
