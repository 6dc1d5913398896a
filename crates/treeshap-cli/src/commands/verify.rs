//! `treeshap verify`

use anyhow::{Result, anyhow, bail};
use treeshap_explain::{Cases, PRODUCTION_TOLERANCE, Roles, Verification, counted};

use crate::args::JobArgs;
use crate::output::OutputArgs;
use crate::output::table::heading;
use crate::terminal::printable;

/// Check every value against brute force; exit with 0 only if all were checked and agree
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap verify model.json rows.csv --background customers.csv
  treeshap verify credit.pin scored.csv --predictions score")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Also check the production system's own responses, in one column for each output
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = "Output")]
    predictions: Vec<String>,
    /// How far those may be from ours, as a share of their size
    #[arg(
        long,
        value_name = "NUMBER",
        default_value_t = PRODUCTION_TOLERANCE,
        requires = "predictions",
        help_heading = "Output"
    )]
    tolerance: f64,
    #[command(flatten)]
    output: OutputArgs,
}

const FAULTS_SHOWN: usize = 20;

/// What the chunks so far have come to.
#[derive(Default)]
struct Tally {
    n_rows: usize,
    n_checks: usize,
    n_values: usize,
    largest_difference: f64,
    n_faults: usize,
    first_fault: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut sink = self.output.summary_sink(&self.job.paths())?;
        let roles = Roles { predictions: self.predictions.clone(), ..Roles::default() };
        let (explainer, rows) = self.job.open_reading(roles)?.into_parts();
        let mut tally = Tally::default();
        // The chunks are those of `explain`, so these are the very numbers that it delivers.
        let verify = |cases: &Cases| {
            let uncounted = cases.clone().watched_by(Default::default());
            let mut explanation = explainer.explain(uncounted)?;
            // Only brute force, which is the slow part, counts as progress.
            explanation.scope.cases = cases.clone();
            let verification = explainer.verify_within(&explanation, self.tolerance)?;
            tally.add(&verification);
            Ok(verification)
        };
        let mut n_shown = 0;
        let checked = rows.write(&mut sink, verify, |verification| {
            let mut faults = verification.faults();
            faults.truncate(FAULTS_SHOWN - n_shown);
            n_shown += faults.len();
            faults.iter().map(|fault| format!("{}\n", printable(fault))).collect()
        });
        let written = checked.and_then(|()| {
            if tally.n_faults == 0 && tally.n_checks > 0 {
                sink.say(|| heading(explainer.legend()) + &self.summary(&tally))?;
            }
            sink.finish()
        });
        // A closed pipe usually ends quietly, but must not pass for a verification.
        written.map_err(
            |error| if crate::is_closed_pipe(&error) { anyhow!("{error}") } else { error },
        )?;
        match tally.first_fault {
            None if tally.n_checks == 0 => bail!("there are no rows to verify"),
            None => Ok(()),
            Some(fault) => bail!(
                "not verified: {} of {} did not pass, the first being {fault}",
                tally.n_faults,
                counted(tally.n_checks, "check")
            ),
        }
    }

    fn summary(&self, tally: &Tally) -> String {
        let mut summary = format!(
            "Verified: all {} of {} equal brute force, to within {:.0e}.\n",
            counted(tally.n_values, "value"),
            counted(tally.n_rows, "row"),
            tally.largest_difference
        );
        if !self.predictions.is_empty() {
            summary += "The production system's predictions agree.\n";
        }
        summary
    }
}

impl Tally {
    fn add(&mut self, verification: &Verification) {
        let faults = verification.faults();
        self.n_rows += verification.scope.cases.n_rows();
        self.n_checks += verification.checks().len();
        self.n_values += verification.checks().len() * verification.scope.legend.players.len();
        self.largest_difference = self.largest_difference.max(verification.largest_difference());
        self.n_faults += faults.len();
        self.first_fault = self.first_fault.take().or(faults.into_iter().next());
    }
}
