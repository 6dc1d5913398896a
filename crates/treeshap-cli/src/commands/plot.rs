//! `treeshap plot`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use treeshap_plot::{Jump, Overview, Plot, Subject};

use super::compare::explain_all;
use crate::data::Chunk;
use crate::job::{AlternativeArgs, Job, JobArgs, MethodName, NO_ALTERNATIVE, Rows};
use crate::output::Destination;
use crate::terminal::notice;
use crate::{pipeline, usage};

/// Draw a plot, as SVG or PNG
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap plot waterfall model.json rows.csv --row 3 -o row.svg
  treeshap plot beeswarm model.json rows.parquet --background customers.csv -o all.png
  treeshap plot compare model.json rows.csv --background all.csv --vs-where 'age > 50' -o two.svg")]
pub struct Args {
    kind: Kind,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    alternatives: AlternativeArgs,
    /// The row: its first --id column, or without one its number from 0 [default: the first]
    #[arg(long, value_name = "ROW", help_heading = "Plot")]
    row: Option<String>,
    /// The feature of a dependence plot [default: the most important]
    #[arg(long, value_name = "FEATURE", help_heading = "Plot")]
    feature: Option<String>,
    /// How many features, or jumps, to name [default: 10 features, 25 jumps]
    #[arg(long, value_name = "K", help_heading = "Plot")]
    top: Option<NonZeroUsize>,
    /// The file to write, ending in .svg or .png [default: SVG on the standard output]
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    /// One row, from the base value to the prediction
    Waterfall,
    /// One row against two backgrounds or methods
    Compare,
    /// One row's prediction along TreeIG's path
    Staircase,
    /// Each feature's mean absolute value
    Bar,
    /// Every row's values, coloured by their inputs
    Beeswarm,
    /// One feature's values against its inputs
    Dependence,
    /// A heat map of mean absolute interactions
    Interactions,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let destination = Destination::new(
            self.output.as_deref(),
            &[self.job.files(), self.alternatives.files()].concat(),
        )?;
        let is_png = match destination.extension().as_deref() {
            None | Some("svg") => false,
            Some("png") => true,
            _ => return Err(usage("the output must end in .svg or .png")),
        };
        if self.kind == Kind::Staircase {
            self.job.method.method.get_or_insert(MethodName::Ig);
        }
        let (job, rows) = self.job.open_with(&[], &self.alternatives)?;
        let is_of_one_row = matches!(self.kind, Kind::Waterfall | Kind::Compare | Kind::Staircase);
        match (self.kind == Kind::Compare, job.alternatives.len()) {
            (true, 0) => return Err(usage(NO_ALTERNATIVE)),
            (false, 1..) | (true, 2..) => {
                return Err(usage("only the compare plot takes a --vs option, and just one"));
            }
            _ if self.row.is_some() && !is_of_one_row => {
                return Err(usage("this plot shows every row, so it takes no --row"));
            }
            _ if self.feature.is_some() && self.kind != Kind::Dependence => {
                return Err(usage("--feature applies only to a dependence plot"));
            }
            _ if self.top.is_some() && self.kind == Kind::Dependence => {
                return Err(usage("a dependence plot takes no --top"));
            }
            _ if job.keys.outputs.len() > 1 => {
                bail!("the model has {} outputs; pick one with --class", job.keys.outputs.len())
            }
            _ => {}
        }
        let plot = if is_of_one_row {
            self.one_row(&job, &self.find_row(&job, rows)?)
        } else {
            self.all_rows(&job, rows, &destination)
        }?;
        if is_png {
            destination.write_all(&plot.to_png()?)
        } else {
            destination.write_all(plot.svg().as_bytes())
        }
    }

    fn top(&self) -> usize {
        self.top.map_or(if self.kind == Kind::Staircase { 25 } else { 10 }, NonZeroUsize::get)
    }

    fn find_row(&self, job: &Job, rows: Rows) -> Result<Chunk> {
        let mut stream = rows.stream(job.names().len());
        while let Some(chunk) = stream.next()? {
            let is_wanted = |&row: &usize| {
                self.row.as_ref().is_none_or(|name| job.keys.is_called(&chunk, row, name))
            };
            if let Some(row) = (0..chunk.n_rows()).find(is_wanted) {
                stream.notices().iter().for_each(notice);
                return Ok(chunk.select(&[row]));
            }
        }
        Err(self
            .row
            .as_ref()
            .map_or(treeshap_plot::Error::NoRows.into(), |name| job.keys.no_row(name)))
    }

    fn one_row(&self, job: &Job, chunk: &Chunk) -> Result<Plot> {
        let (output, top, found) = (job.keys.outputs.start, self.top(), explain_all(job)?(chunk)?);
        let mut subject = job.subject(chunk, &found[0], output)?;
        subject.caption = format!("{}: {}", job.keys.describe(chunk, 0, output), subject.caption);
        Ok(match (self.kind, job.alternatives.first()) {
            (Kind::Staircase, _) => {
                let trace =
                    chunk.locate(job.setup.tree_ig()?.trace(chunk.batch(&job.setup)))?.remove(0);
                let jump = |(event, _): (&treeshap_ig::Event, f64)| Jump {
                    name: &job.setup.feature_names[event.feature],
                    time: event.crossing.map(|at| at.time),
                    size: event.jump[output],
                };
                treeshap_plot::staircase(
                    trace.base[output],
                    &trace.steps(output).map(jump).collect::<Vec<_>>(),
                    subject.unit,
                    &subject.caption,
                    top,
                )
            }
            (_, Some(other)) => treeshap_plot::side_by_side(
                [
                    (&job.title, &subject),
                    (&other.title, &job.other_subject(chunk, &found[1], output)?),
                ],
                0,
                top,
            )?,
            (_, None) => subject.waterfall(0, top)?,
        })
    }

    fn all_rows(&self, job: &Job, rows: Rows, destination: &Destination) -> Result<Plot> {
        let (setup, output, top) = (&job.setup, job.keys.outputs.start, self.top());
        if self.kind == Kind::Interactions {
            let means = super::interactions::mean_absolute(job, rows, destination)?;
            let caption = Subject::caption_for(
                setup.method,
                setup.reference(),
                job.keys.fingerprint.as_deref(),
            );
            return Ok(treeshap_plot::heat_map(
                means.index_axis(treeshap_core::ndarray::Axis(2), output),
                job.names(),
                setup.unit()?,
                &caption,
                top,
            )?);
        }
        let (feature, mut overview) = (
            self.feature
                .as_ref()
                .map(|name| setup.find_player(name))
                .transpose()
                .context("--feature")?,
            Overview::default(),
        );
        pipeline::run(
            rows.stream(job.numbers_per_row()),
            destination,
            job.explainer()?,
            |chunk, explanation| Ok(overview.add(&job.subject(chunk, &explanation, output)?)?),
        )?;
        Ok(match self.kind {
            Kind::Bar => overview.bar(top),
            Kind::Beeswarm => overview.beeswarm(top),
            _ => overview.dependence(feature.or(overview.plottable().next()).unwrap_or(0)),
        }?)
    }
}
