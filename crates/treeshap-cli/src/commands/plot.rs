//! `treeshap plot`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use treeshap_explain::{Cases, Colour, Comparison, Dependence, Explainer, Legend, Name, Plot};
use treeshap_plot::Overview;

use crate::args::{AlternativeArgs, JobArgs, MethodArg, NO_ALTERNATIVE, parse_name};
use crate::job::JobRows;
use crate::output::Picture;
use crate::usage;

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
    /// The feature or group of a dependence plot [default: the most important]
    #[arg(long, value_name = "FEATURE", help_heading = "Plot", value_parser = parse_name)]
    feature: Option<Name>,
    /// The feature that colours a dependence plot [default: the one that interacts most]
    #[arg(long, alias = "colour", value_name = "FEATURE", help_heading = "Plot", value_parser = parse_name)]
    color: Option<Name>,
    /// Draw a dependence plot in one colour
    #[arg(long, alias = "no-colour", conflicts_with = "color", help_heading = "Plot")]
    no_color: bool,
    /// How many features, or jumps, to name [default: 10 features, 25 jumps]
    #[arg(long, value_name = "K", help_heading = "Plot")]
    top: Option<NonZeroUsize>,
    /// Under a log link, label a waterfall with what each feature multiplies the prediction by
    #[arg(long, help_heading = "Plot")]
    factors: bool,
    /// A title above the plot
    #[arg(long, value_name = "TEXT", help_heading = "Plot")]
    title: Option<String>,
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

impl Kind {
    fn is_of_one_row(self) -> bool {
        matches!(self, Self::Waterfall | Self::Compare | Self::Staircase)
    }
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let inputs = [self.job.paths(), self.alternatives.paths()].concat();
        let picture = Picture::new(self.output.as_deref(), self.title.as_deref(), &inputs)?;
        if self.kind == Kind::Staircase {
            self.job.method.method.get_or_insert(MethodArg::Ig);
        }
        let (job, others) = self.alternatives.open(&self.job)?;
        self.check(others.len())?;
        let legend = job.legend();
        let output = legend.outputs.one(job.output.as_ref())?;
        let (explainer, rows) = job.into_parts();
        let plot = match self.kind {
            kind if kind.is_of_one_row() => {
                self.one_row(&explainer, others.first(), &rows.find(self.row.as_deref())?, output)?
            }
            Kind::Interactions => {
                super::interactions::means(&explainer, rows)?.heat_map(output, self.top())?
            }
            Kind::Dependence => self.dependence(&explainer, legend, rows, output)?,
            Kind::Bar => overview(&explainer, rows, output)?.bar(self.top())?,
            _ => overview(&explainer, rows, output)?.beeswarm(self.top())?,
        };
        picture.write(plot)
    }

    fn check(&self, n_alternatives: usize) -> Result<()> {
        let fault = match (self.kind == Kind::Compare, n_alternatives) {
            (true, 0) => NO_ALTERNATIVE,
            (false, 1..) | (true, 2..) => "only the compare plot takes a --vs option, and just one",
            _ if self.row.is_some() && !self.kind.is_of_one_row() => {
                "this plot shows every row, so it takes no --row"
            }
            _ if self.feature.is_some() && self.kind != Kind::Dependence => {
                "--feature applies only to a dependence plot"
            }
            _ if (self.color.is_some() || self.no_color) && self.kind != Kind::Dependence => {
                "only a dependence plot takes --color or --no-color"
            }
            _ if self.factors && self.kind != Kind::Waterfall => "only a waterfall takes --factors",
            _ if self.top.is_some() && self.kind == Kind::Dependence => {
                "a dependence plot takes no --top"
            }
            _ => return Ok(()),
        };
        Err(usage(fault))
    }

    fn top(&self) -> usize {
        self.top.map_or(if self.kind == Kind::Staircase { 25 } else { 10 }, NonZeroUsize::get)
    }

    fn dependence(
        &self,
        explainer: &Explainer,
        legend: Arc<Legend>,
        rows: JobRows,
        output: usize,
    ) -> Result<Plot> {
        let mut dependence = Dependence::new(legend, output);
        // A wrong name should not wait for all the rows.
        for name in self.feature.iter().chain(&self.color) {
            dependence.pick(name)?;
        }
        rows.for_each(|cases| Ok(dependence.add(&explainer.explain(cases)?)?))?;
        let colour = match &self.color {
            Some(name) => Colour::Feature(name.clone()),
            None if self.no_color => Colour::None,
            None => Colour::Partner,
        };
        Ok(dependence.plot(self.feature.as_ref(), &colour, Some(explainer))?)
    }

    fn one_row(
        &self,
        explainer: &Explainer,
        other: Option<&Explainer>,
        row: &Cases,
        output: usize,
    ) -> Result<Plot> {
        if self.kind == Kind::Staircase {
            return Ok(explainer.trace(row)?.staircase(0, output, self.top()));
        }
        let ours = explainer.explain(row)?;
        let Some(other) = other else {
            let ours = if self.factors { ours.with_factors()? } else { ours };
            return Ok(ours.waterfall(0, output, self.top())?);
        };
        let comparison = Comparison::new(explainer, &[other], None, self.top());
        let titles = [0, 1].map(|nth| comparison.titles()[nth].as_str());
        Ok(ours.side_by_side(&other.explain(row)?, titles, 0, output, self.top())?)
    }
}

fn overview(explainer: &Explainer, rows: JobRows, output: usize) -> Result<Overview> {
    let mut overview = Overview::default();
    rows.for_each(|cases| Ok(explainer.explain(cases)?.add_to(&mut overview, output)?))?;
    Ok(overview)
}
