//! `treeshap importance`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use treeshap_explain::{Cohorts, Importance, ImportanceSums, Records, Roles, counted};
use treeshap_plot::Digits;

use crate::args::JobArgs;
use crate::job::Job;
use crate::output::table::{Grid, text, title};
use crate::output::{OutputArgs, PictureArgs};
use crate::terminal::{notices, printable};

/// Rank the features by their mean absolute value, for every class, cohort and model
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap importance model.json rows.parquet --by region -o importance.csv
  treeshap importance champion.json rows.csv --background all.csv --vs-model challenger.txt --plot two.svg")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// A column whose values make the cohorts
    #[arg(long, value_name = "COLUMN", help_heading = "Importance")]
    by: Option<String>,
    /// The rows' column of weights; --weights is the background's
    #[arg(long, value_name = "COLUMN", help_heading = "Importance")]
    row_weights: Option<String>,
    /// Another model or pinned explainer for the same rows; it may be repeated
    #[arg(long, value_name = "FILE", help_heading = "Importance")]
    vs_model: Vec<PathBuf>,
    /// How many features a table for people or a plot names
    #[arg(long, value_name = "K", default_value = "20", help_heading = "Output")]
    top: NonZeroUsize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    picture: PictureArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut paths = self.job.paths();
        paths.extend(self.vs_model.iter().map(PathBuf::as_path));
        let picture = self.picture.picture(&paths)?;
        let mut sink = self.output.summary_sink(&paths)?;

        let importance = self.find()?;
        notices(importance.notices());
        if let Some(picture) = picture {
            return picture.write(importance.plot(self.top.get())?);
        }
        sink.write(&importance, || describe(&importance, self.top.get()))?;
        sink.finish()
    }

    fn find(&self) -> Result<Importance> {
        let roles = Roles {
            keys: self.by.iter().cloned().collect(),
            weights: self.row_weights.clone(),
            ..Roles::default()
        };
        let first = self.job.open_reading(roles.clone())?;
        if self.vs_model.is_empty() {
            return self.of_job(first);
        }
        let mut others = Vec::new();
        for path in &self.vs_model {
            let job = self.job.open_challenger(path, &first.explainer, roles.clone())?;
            others.push((path.display().to_string(), job));
        }
        let first = (self.job.rows.model.path().display().to_string(), first);
        let mut tables = Vec::new();
        for (name, job) in std::iter::once(first).chain(others) {
            tables.push((name, self.of_job(job)?));
        }
        Ok(Importance::side_by_side(tables))
    }

    fn of_job(&self, job: Job) -> Result<Importance> {
        let cohorts = self.by.clone().map(Cohorts::Column);
        let (explainer, rows) = job.into_parts();
        let mut sums = ImportanceSums::default();
        rows.for_each(|cases| Ok(sums.add(&explainer, cases, cohorts.as_ref())?))?;
        Ok(sums.finish()?)
    }
}

fn describe(importance: &Importance, top: usize) -> String {
    let columns = importance.comparable();
    let digits = Digits::suiting(columns.iter().flatten().flatten().copied());
    let mut grid = Grid::new("<");
    if importance.columns.len() > 1 {
        let titles = importance.columns.iter().map(|column| text(&column.title()));
        let titles: Vec<String> = std::iter::once(String::new()).chain(titles).collect();
        grid.heading(&titles.iter().map(String::as_str).collect::<Vec<_>>());
    }
    if importance.columns.iter().any(|column| column.cohort.is_some()) {
        let counts = importance.columns.iter().map(|column| column.n_rows.to_string());
        grid.row(std::iter::once("(rows)".into()).chain(counts));
    }
    let ranking = importance.ranking();
    for &feature in ranking.iter().take(top) {
        let cell =
            |column: &Vec<Option<f64>>| column[feature].map_or("-".into(), |it| digits.plain(it));
        grid.row(
            std::iter::once(text(&importance.features[feature])).chain(columns.iter().map(cell)),
        );
    }
    if ranking.len() > top {
        grid.row([format!("and {}", counted(ranking.len() - top, "other"))]);
    }
    let sources =
        importance.sources().into_iter().map(|source| format!("{}\n", printable(&source)));
    format!("{}{}\n{}", title(&importance.quantity()), sources.collect::<String>(), grid.render())
}
