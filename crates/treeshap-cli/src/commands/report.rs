//! `treeshap report`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use treeshap_explain::{Name, Report, ReportOptions};

use crate::args::{ActionArgs, AlternativeArgs, JobArgs, check_stdin, parse_limit};
use crate::output::{destination, write_document};
use crate::terminal::notices;
use crate::usage;

/// Write one self-contained HTML file to hand over
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap report model.json rows.csv --background customers.csv -o report.html
  treeshap report model.json june.csv --before may.csv --target defaulted -o report.html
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
    /// A date to put under the heading, as it should be written
    #[arg(long, value_name = "TEXT", help_heading = "Report")]
    date: Option<String>,
    /// The name of what the model predicts, for the first page
    #[arg(long, value_name = "TEXT", help_heading = "Report")]
    target: Option<String>,
    /// An earlier table with the same columns, to show the drift from it to these rows
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    before: Option<PathBuf>,
    #[command(flatten)]
    actions: ActionArgs,
    /// For the cheapest plans, the cost of each unit of change, or of a change of category
    /// [default: 1 for a standard deviation of the background, and 1 for a category]
    #[arg(long, value_name = "FEATURE=N", value_delimiter = ',', value_parser = parse_limit, requires = "features", help_heading = "Decision")]
    cost: Vec<(Name, f64)>,
    /// The HTML file to write
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut paths = [self.job.paths(), self.alternatives.paths()].concat();
        paths.extend(self.before.as_deref());
        check_stdin(&paths)?;
        let output = destination(Some(&self.output), &paths)?;
        if output.extension().is_some_and(|extension| !["", "html", "htm"].contains(&&*extension)) {
            return Err(usage(
                "the report is HTML, so its name must end in .html; print it from a browser for a PDF",
            ));
        }
        let (job, others) = self.alternatives.open(&self.job)?;
        let options = ReportOptions {
            title: self.title,
            date: self.date,
            target: self.target,
            before_name: self.before.as_deref().and_then(file_name),
            data_name: file_name(&self.job.rows.data),
            rows: self.chosen,
            adverse: self.actions.decision().adverse,
            top: self.top.get(),
            cutoff: self.actions.decision().cutoff,
            actions: self.actions.actions(&job.legend(), &self.cost)?,
        };
        let (explainer, rows) = job.into_parts();
        let mut report = Report::new(&explainer, others.iter().collect(), &options)?;
        if let Some(path) = &self.before {
            let file = explainer.model().open_data_with(path, &self.job.rows.files.options())?;
            report = report.since(file)?;
        }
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

fn file_name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_string_lossy().into())
}
