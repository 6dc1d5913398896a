//! `treeshap counterfactual`

use anyhow::Result;
use treeshap_explain::{
    Cases, Counterfactual, CounterfactualOptions, Counterfactuals, Decision, Legend, Name,
    Question, RECOURSE_CAVEAT, Status,
};
use treeshap_plot::{in_unit, short_number};

use super::recourse::{FlipCells, describe_flip, finish_with_caveat};
use crate::args::{ActionArgs, JobArgs, StreamArgs, parse_limit};
use crate::output::OutputArgs;
use crate::output::table::{Grid, no_heading, title};
use crate::terminal::notices;

/// Find the cheapest change of several features that flips the decision, with a proof
#[derive(Debug, clap::Args)]
#[command(mut_arg("features", |features| features.required(true)), after_help = "Examples:
  treeshap counterfactual credit.pin rows.csv --cutoff 0.3 --adverse high \\
    --features income,utilization,housing --up income --step income=100 --plans 3
  treeshap counterfactual model.json rows.csv --cutoff 0.3 --features income,late_payments \\
    --cost income=0.0001,late_payments=2")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    actions: ActionArgs,
    /// The cost of each unit of change, or of a change of category [default: 1 for a standard
    /// deviation of the background, and 1 for a category]
    #[arg(long, value_name = "FEATURE=N", value_delimiter = ',', value_parser = parse_limit, help_heading = "Plans")]
    cost: Vec<(Name, f64)>,
    /// The most features that a plan may change
    #[arg(long, value_name = "N", help_heading = "Plans")]
    most_changes: Option<usize>,
    /// The most plans for a row; none changes all the features of an earlier one
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Plans")]
    plans: usize,
    /// The time for each row, after which its best plan so far is given as unproved
    #[arg(long, value_name = "N", default_value_t = CounterfactualOptions::default().seconds, help_heading = "Plans")]
    seconds: f64,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    stream: StreamArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if self.stream.is_on {
            let JobArgs { rows, method } = &self.job;
            return self.stream.serve(rows, Some(method), &self.output, |legend| {
                let options = self.options(legend)?;
                notices(&[RECOURSE_CAVEAT.into()]);
                Ok(Question::Counterfactual(options))
            });
        }
        let mut sink = self.output.sink(&self.job.paths())?;
        let job = self.job.open()?;
        let options = self.options(&job.legend())?;
        let (explainer, rows) = job.into_parts();
        let find = |cases: &Cases| Ok(explainer.counterfactual(cases, &options)?);
        rows.write_adverse(&mut sink, find, |found| &found.rows.scope, no_heading, describe)?;
        finish_with_caveat(sink)
    }

    fn options(&self, legend: &Legend) -> Result<CounterfactualOptions> {
        let Decision { cutoff, adverse } = self.actions.decision();
        Ok(CounterfactualOptions {
            cutoff,
            adverse,
            actions: self.actions.actions(legend, &self.cost)?,
            most_changes: self.most_changes,
            plans: self.plans,
            seconds: self.seconds,
        })
    }
}

fn describe(found: &Counterfactuals, row: usize, output: usize) -> String {
    let scope = &found.rows.scope;
    let mut page = title(&format!("{}: {}", scope.describe(row, output), found.rows.describe(row)));
    for (number, answer) in (1..).zip(&found.answers[row]) {
        page += &format!("  {}\n", verdict(answer, number, &scope.legend));
        let mut grid = Grid::new("<>><");
        if !answer.changes.is_empty() {
            grid.heading(&["feature", "from", "to", "stays flipped for"]);
        }
        for change in &answer.changes {
            let FlipCells { feature, from, to, range } = describe_flip(change, &scope.cases, row);
            grid.row([feature, from, to, range]);
        }
        page += &grid.render();
    }
    page
}

fn verdict(answer: &Counterfactual, number: usize, legend: &Legend) -> String {
    let least = short_number(answer.lower_bound);
    let Some(response) = answer.response else {
        return match answer.status {
            Status::Infeasible => "infeasible: no allowed change flips the decision".into(),
            _ => format!(
                "plan {number} is unproved: none was found, and none costs less than {least}"
            ),
        };
    };
    let unit = legend.response_unit;
    let cost = short_number(answer.cost);
    let plan =
        format!("plan {number} gives {unit} {} at a cost of {cost}", in_unit(unit, response));
    match answer.status {
        Status::Optimal => format!("{plan}, which is optimal"),
        _ => format!("{plan}, which is unproved: none costs less than {least}"),
    }
}
