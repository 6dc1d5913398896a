//! `treeshap report`

mod page;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail};
use askama::Template;
use rayon::prelude::*;
use treeshap_audit::{Check, Pin, Ranker, Verifier};
use treeshap_core::ndarray::Array2;
use treeshap_plot::Overview;

use self::page::{Page, Sections};
use super::compare::{Comparison, explain_all};
use crate::data::Chunk;
use crate::job::{ActionArgs, Adverse, AlternativeArgs, Job, JobArgs, file_name};
use crate::output::Destination;
use crate::terminal::{counted, notice};
use crate::{pipeline, usage};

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
    /// Which way a prediction is bad; without it, rows get their largest values instead of reasons
    #[arg(long, help_heading = "Report")]
    adverse: Option<Adverse>,
    /// The most reasons for a row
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

const ROWS_BY_DEFAULT: usize = 3;
const MOST_ROWS: usize = 100;
const MOST_OUTPUTS: usize = 10;

impl Args {
    pub fn run(self) -> Result<()> {
        let destination = Destination::new(
            Some(&self.output),
            &[self.job.files(), self.alternatives.files()].concat(),
        )?;
        if destination
            .extension()
            .is_some_and(|extension| !["", "html", "htm"].contains(&&*extension))
        {
            return Err(usage(
                "the report is HTML, so its name must end in .html; print it from a browser for a PDF",
            ));
        }
        if self.chosen.len() > MOST_ROWS {
            return Err(usage(format!("--rows takes at most {MOST_ROWS} rows")));
        }
        let (job, rows) = self.job.open_with(&[], &self.alternatives)?;
        let (setup, outputs) = (&job.setup, job.keys.outputs.clone());
        if outputs.len() > MOST_OUTPUTS {
            bail!(
                "the model has {} outputs, and a report shows at most {MOST_OUTPUTS}; pick one with --class",
                outputs.len()
            );
        }
        let recourse = self.actions.recourse(&setup.model, &setup.schema())?;
        let (ranker, explain) = (
            Ranker::new(setup, Adverse::ranking(self.adverse), self.top.get())?,
            explain_all(&job)?,
        );

        let (mut comparison, mut overviews) =
            (Comparison::new(&job, &ranker), vec![Overview::default(); outputs.len()]);
        let (mut chosen, mut gap): (Vec<Option<Chunk>>, f64) = (Vec::new(), 0.0);
        chosen.resize_with(
            if self.chosen.is_empty() { ROWS_BY_DEFAULT } else { self.chosen.len() },
            || None,
        );
        pipeline::run(
            rows.stream(job.numbers_per_row() * (1 + job.alternatives.len())),
            &destination,
            &explain,
            |chunk, found| {
                for (nth, slot) in chosen.iter_mut().enumerate().filter(|(_, slot)| slot.is_none())
                {
                    let is_wanted = |&row: &usize| {
                        self.chosen.get(nth).map_or(chunk.first_row + row == nth, |name| {
                            job.keys.is_called(chunk, row, name)
                        })
                    };
                    *slot = (0..chunk.n_rows()).find(is_wanted).map(|row| chunk.select(&[row]));
                }
                gap = gap.max(found[0].additivity_error());
                outputs.clone().zip(&mut overviews).try_for_each(|(output, overview)| {
                    anyhow::Ok(overview.add(&job.subject(chunk, &found[0], output)?)?)
                })?;
                comparison.add(&found)
            },
        )?;
        if let Some((name, _)) = self.chosen.iter().zip(&chosen).find(|(_, row)| row.is_none()) {
            return Err(job.keys.no_row(name));
        }
        let chosen: Vec<Chunk> = chosen.into_iter().flatten().collect();

        let (checks, facts) =
            rayon::join(|| verify(&job, &chosen), || self.facts(&job, overviews[0].n_rows()));
        let (mut verification, failed) = describe_checks(&job, &chosen, checks);
        verification
            .iter()
            .find(|sentence| sentence.starts_with("Not verified"))
            .inspect(|sentence| notice(sentence));
        if setup.method.is_additive() {
            verification.push(format!("To within {gap:.0e}, the base value plus the contributions gives the model's own prediction in every row of the data."));
        }
        let sections = Sections {
            job: &job,
            ranker: &ranker,
            comparison: &comparison,
            recourse: recourse.as_ref().zip(self.actions.cutoff),
        };
        let found =
            chosen.iter().map(|chunk| Ok((chunk, explain(chunk)?))).collect::<Result<Vec<_>>>()?;
        let page = Page {
            title: &self.title,
            facts: facts?,
            outputs: outputs
                .zip(&overviews)
                .map(|(output, overview)| sections.output(output, overview, &found))
                .collect::<Result<_>>()?,
            reasons_title: if self.adverse.is_some() {
                "What counts against it, the most adverse reason first"
            } else {
                "Largest contributions"
            },
            verification,
            meaning: page::meaning(setup),
        };
        destination.write_all(page.render()?.as_bytes())?;
        if failed {
            bail!("the values differ from brute force, as the report says")
        } else {
            Ok(())
        }
    }

    fn facts(&self, job: &Job, n_rows: usize) -> Result<Vec<(&'static str, String)>> {
        let (setup, origin) = (&job.setup, job.setup.model.origin());
        let made_by =
            [&origin.library, &origin.version, &origin.objective].map(String::as_str).join(" ");
        let source = self
            .job
            .method
            .describe_background()
            .map(|source| format!(" ({source})"))
            .unwrap_or_default();
        let fingerprint = match &job.keys.fingerprint {
            Some(fingerprint) => fingerprint.to_string(),
            None if self.job.method.paired => "none: paired references cannot be pinned".into(),
            None => Pin::new(setup)?.fingerprint().to_string(),
        };
        let (trees, features) = (
            counted(setup.model.trees().len(), "tree"),
            counted(setup.feature_names.len(), "feature"),
        );
        let mut facts = vec![
            (
                "Model",
                format!(
                    "{}: {}, {trees}, {features}",
                    file_name(&self.job.rows.model.model),
                    made_by.trim()
                ),
            ),
            ("Data", format!("{}: {}", file_name(&self.job.rows.data), counted(n_rows, "row"))),
            ("Method", setup.method.to_string()),
            ("Unit", setup.unit()?.to_string()),
            ("Background", format!("{}{source}", setup.reference())),
            ("Fingerprint", fingerprint),
        ];
        facts.extend(setup.note.clone().map(|note| ("Note", note)));
        let groups = setup.group_members().into_iter();
        facts.extend(
            groups.map(|(name, members)| ("Group", format!("{name}: {}", members.join(", ")))),
        );
        let never: Vec<_> = setup.wording.never.iter().map(String::as_str).collect();
        facts.extend((!never.is_empty()).then(|| ("Never cited", never.join(", "))));
        facts.extend(origin.notices.iter().map(|notice| ("Note", notice.clone())));
        facts.push(("Made with", concat!("treeshap ", env!("CARGO_PKG_VERSION")).into()));
        Ok(facts)
    }
}

fn verify(job: &Job, chosen: &[Chunk]) -> Result<Vec<Array2<Check>>> {
    let verifier = Verifier::new(&job.setup)?;
    chosen.par_iter().map(|chunk| chunk.locate(verifier.verify(chunk.batch(&job.setup)))).collect()
}

/// Sentences on the checks, and whether any value was found to be wrong.
fn describe_checks(
    job: &Job,
    chosen: &[Chunk],
    checks: Result<Vec<Array2<Check>>>,
) -> (Vec<String>, bool) {
    let checks = match checks {
        Ok(checks) => checks,
        Err(error) => return (vec![format!("Not verified: {error}.")], false),
    };
    let all = || {
        chosen.iter().zip(&checks).flat_map(|(chunk, checks)| {
            job.keys.outputs.clone().map(move |output| (chunk, output, &checks[[0, output]]))
        })
    };
    let describe = |(chunk, output, check): (_, _, &Check)| {
        Some(format!(
            "Not verified: {}: {}.",
            job.keys.describe(chunk, 0, output),
            check.fault(job.names())?
        ))
    };
    let mut sentences: Vec<String> = all().filter_map(describe).collect();
    if sentences.is_empty() {
        let (largest, rows) = (
            all().fold(0.0, |most, (.., check)| check.difference.max(most)),
            counted(chosen.len(), "row"),
        );
        sentences.push(format!("Verified: every value agrees to within {largest:.0e} with a second computation, by brute force, for the {rows} shown above."));
    }
    (sentences, all().any(|(.., check)| !check.passed() && check.unchecked.is_empty()))
}
