//! `treeshap verify`

use anyhow::{Result, anyhow, bail};
use treeshap_audit::{Verifier, production_fault};

use crate::data::Chunk;
use crate::job::JobArgs;
use crate::output::{Kind, OutputArgs, Sink, Value};
use crate::terminal::{counted, printable};
use crate::{pipeline, usage};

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
    /// How far those may be from ours, as a share of their size or of 1 if that is more
    #[arg(
        long,
        value_name = "NUMBER",
        default_value_t = 1e-5,
        requires = "predictions",
        help_heading = "Output"
    )]
    tolerance: f64,
    #[command(flatten)]
    output: OutputArgs,
}

const FAULTS_SHOWN: usize = 20;
/// Brute force is slow, so small chunks keep the progress bar moving.
const NUMBERS_PER_ROW: usize = 1 << 14;

impl Args {
    pub fn run(self) -> Result<()> {
        let (destination, format) = self.output.plan_text(&self.job.files())?;
        if !(0.0..f64::INFINITY).contains(&self.tolerance) {
            return Err(usage("--tolerance must be a number that is not negative"));
        }
        let (job, rows) = self.job.open_with(&self.predictions, &Default::default())?;
        let outputs = job.keys.outputs.clone();
        if !self.predictions.is_empty()
            && (self.predictions.len() != outputs.len()
                || job.setup.n_outputs() != job.setup.model.n_outputs())
        {
            return Err(usage(format!(
                "--predictions needs {}: one for each output, or pick one with --class",
                counted(job.setup.model.n_outputs(), "column")
            )));
        }
        crate::job::compile(&job.setup)?;
        let verifier = Verifier::new(&job.setup)?;
        let fields = vec![
            Kind::Text.named("status"),
            Kind::Number.named("difference"),
            Kind::Number.named("tolerance"),
            Kind::Text.named("fault"),
        ];
        let mut sink = Sink::open(&destination, format, job.keys.fields(fields))?;
        let verify = |chunk: &Chunk| {
            Ok((
                chunk.locate(verifier.verify(chunk.batch(&job.setup)))?,
                job.setup.model.predict(chunk.values.view())?,
            ))
        };

        let (mut n_checks, mut n_faults, mut largest, mut first_fault) =
            (0, 0, 0.0_f64, String::new());
        let checked = pipeline::run(
            rows.stream(NUMBERS_PER_ROW),
            &destination,
            verify,
            |chunk, (checks, responses)| {
                job.keys.records(chunk).try_for_each(|(row, output)| {
                    let check = &checks[[row, output]];
                    let theirs = chunk
                        .numbers
                        .row(row)
                        .into_iter()
                        .rev()
                        .take(self.predictions.len())
                        .nth(outputs.end - 1 - output);
                    let fault = check.fault(job.names()).or_else(|| {
                        production_fault(responses[[row, output]], *theirs?, self.tolerance)
                    });
                    let line = fault
                        .as_ref()
                        .map(|fault| format!("{}: {fault}", job.keys.describe(chunk, row, output)));
                    (n_checks, n_faults, largest) = (
                        n_checks + 1,
                        n_faults + usize::from(fault.is_some()),
                        largest.max(check.difference),
                    );
                    if first_fault.is_empty() {
                        first_fault.extend(line.clone());
                    }
                    let status = if fault.is_none() {
                        "ok"
                    } else if check.unchecked.is_empty() {
                        "differs"
                    } else {
                        "unchecked"
                    };
                    sink.write(
                        || {
                            line.filter(|_| n_faults <= FAULTS_SHOWN)
                                .map(|line| format!("{}\n", printable(&line)))
                                .unwrap_or_default()
                        },
                        |records| {
                            let own = [
                                Value::Text(status),
                                Value::Number(check.difference),
                                Value::Number(check.tolerance),
                                fault.as_deref().map_or(Value::Null, Value::Text),
                            ];
                            records
                                .write(&[&job.keys.values(chunk, row, output), &own[..]].concat())
                        },
                    )
                })
            },
        );
        let summary = || {
            let (values, rows) = (
                counted(n_checks * job.names().len(), "value"),
                counted(n_checks / outputs.len(), "row"),
            );
            let production = if self.predictions.is_empty() {
                ""
            } else {
                "The production system's predictions agree.\n"
            };
            format!(
                "{}Verified: all {values} of {rows} equal brute force, to within {largest:.0e}.\n{production}",
                job.heading()
            )
        };
        let written = checked.and_then(|()| {
            sink.write(
                || if n_faults == 0 && n_checks > 0 { summary() } else { String::new() },
                |_| Ok(()),
            )
        });
        // A closed pipe usually ends quietly, but must not pass for a verification.
        written.and_then(|()| sink.finish()).map_err(|error| anyhow!("{error:#}"))?;
        match (n_checks, n_faults) {
            (0, _) => bail!("there are no rows to verify"),
            (_, 0) => Ok(()),
            _ => bail!(
                "not verified: {n_faults} of {} did not pass, the first being {first_fault}",
                counted(n_checks, "check")
            ),
        }
    }
}
