//! `treeshap report`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail};
use treeshap_explain::{Report, ReportOptions};

use crate::args::{ActionArgs, AlternativeArgs, JobArgs};
use crate::output::{destination, write_document};
use crate::terminal::notices;
use crate::usage;

/// Write one self-contained HTML file to hand over
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap report model.json rows.csv --background customers.csv -o report.html
  treeshap report credit.pin rows.csv --id applicant --rows A-1001 --adverse high \\
    --cutoff 0.3 --features income,utilization --vs-background last-year.csv -o report.html")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    alternatives: AlternativeArgs,
    /// Rows to show and verify one by one: their first --id column, or without one their numbers
    /// from 0 [default: the first three]
    #[arg(long = "rows", value_name = "ROWS", value_delimiter = ',', help_heading = "Report")]
    chosen: Vec<String>,
    /// The most reasons for a row; without --adverse, rows get their largest values instead
    #[arg(long, value_name = "N", default_value = "4", help_heading = "Report")]
    top: NonZeroUsize,
    /// The heading of the page
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "Model explanation report",
        help_heading = "Report"
    )]
    title: String,
    #[command(flatten)]
    actions: ActionArgs,
    /// The HTML file to write
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let output = destination(
            Some(&self.output),
            &[self.job.paths(), self.alternatives.paths()].concat(),
        )?;
        if output.extension().is_some_and(|extension| !["", "html", "htm"].contains(&&*extension)) {
            return Err(usage(
                "the report is HTML, so its name must end in .html; print it from a browser for a PDF",
            ));
        }
        let (job, others) = self.alternatives.open(&self.job)?;
        let options = ReportOptions {
            title: self.title,
            data_name: self.job.rows.data.file_name().map(|name| name.to_string_lossy().into()),
            rows: self.chosen,
            adverse: self.actions.decision().adverse,
            top: self.top.get(),
            cutoff: self.actions.decision().cutoff,
            actions: self.actions.actions(&job.legend(), &[])?,
        };
        let (explainer, rows) = job.into_parts();
        let mut report = Report::new(&explainer, others.iter().collect(), &options)?;
        rows.for_each(|cases| Ok(report.add(cases)?))?;
        let page = report.finish()?;
        notices(page.doubt.as_slice());
        write_document(&output, page.html.as_bytes())?;
        if page.has_wrong_values {
            bail!("the values differ from brute force, as the report says");
        }
        Ok(())
    }
}
