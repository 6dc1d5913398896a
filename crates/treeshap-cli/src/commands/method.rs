//! The arguments that choose a method, a background and a scale.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use treeshap_core::{Background, Batch, Ensemble, Explainer, Scale, TreeShap};
use treeshap_ig::TreeIg;

use super::rows::RowArgs;
use crate::data::{Chunk, Extras, Table};
use crate::usage;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum MethodName {
    /// Path-dependent SHAP, from the trees' own sample counts
    Path,
    /// Interventional SHAP, against the background
    Interventional,
    /// TreeIG, along straight paths from the background's rows
    Ig,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ScaleName {
    /// The sum of the trees, such as log-odds
    Raw,
    /// The prediction after the model's link
    #[value(alias = "probability")]
    Response,
    /// Log loss or squared error, given --label
    Loss,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Method")]
pub struct MethodArgs {
    /// The rows to compare with; all of them are used
    #[arg(long, value_name = "FILE")]
    background: Option<PathBuf>,
    /// The background's column of weights
    #[arg(long, value_name = "COLUMN", requires = "background", conflicts_with = "paired")]
    weights: Option<String>,
    /// Compare each row with the same row of the background
    #[arg(long, requires = "background")]
    paired: bool,
    /// What the values add up to [default: raw]
    #[arg(long)]
    scale: Option<ScaleName>,
    /// The column of true labels, for --scale loss; a class is its number from 0
    #[arg(long, value_name = "COLUMN", required_if_eq("scale", "loss"))]
    label: Option<String>,
    /// For TreeIG, features that switch instead of moving, such as flags
    #[arg(long, value_name = "FEATURES", value_delimiter = ',')]
    switching: Vec<String>,
}

/// The rows to explain, and all that their explainer needs.
pub struct Job {
    pub model: Ensemble,
    pub table: Table,
    pub references: Option<Table>,
    pub background: Option<Background>,
    pub options: treeshap_ig::Options,
}

impl MethodArgs {
    pub fn files(&self) -> Vec<&Path> {
        self.background.as_deref().into_iter().collect()
    }

    /// The method to use, if the options make sense with it.
    pub fn resolve(&self, method: Option<MethodName>) -> Result<MethodName> {
        let method = method.unwrap_or(if self.background.is_some() {
            MethodName::Interventional
        } else {
            MethodName::Path
        });
        let problem = match (method, &self.background) {
            (MethodName::Path, Some(_)) => {
                "--method path uses the trees' own counts, so it takes no --background"
            }
            (MethodName::Interventional | MethodName::Ig, None) => {
                "this method needs rows to compare with; give them with --background"
            }
            _ if self.label.is_some() && self.scale != Some(ScaleName::Loss) => {
                "--label applies only to --scale loss"
            }
            (MethodName::Ig, _) => return Ok(method),
            _ if !self.switching.is_empty() => "--switching applies only to --method ig",
            _ if self.scale.is_some_and(|scale| scale != ScaleName::Raw) => {
                "--scale applies only to --method ig"
            }
            _ => return Ok(method),
        };
        Err(usage(problem))
    }

    pub fn open(&self, rows: &RowArgs) -> Result<Job> {
        let model = rows.model.load()?;
        let table = rows.open(&model, self.label.as_slice(), self.weights.as_slice())?;
        let (mut background, mut references) = (None, None);
        if let Some(path) = &self.background {
            let extras = Extras {
                numbers: self.weights.as_slice().into(),
                ignored: self.label.as_slice().into(),
                ..Extras::default()
            };
            let other = rows.open_companion(path, &model, extras)?;
            other.check_same_columns(&table)?;
            if self.paired {
                (background, references) = (Some(Background::paired()), Some(other));
            } else {
                let Chunk { values, numbers, .. } = other.read_all()?;
                let table = match self.weights {
                    Some(_) => Background::weighted(values.view(), &numbers.column(0).to_vec()),
                    None => Background::new(values.view()),
                };
                background = Some(table.with_context(|| path.display().to_string())?);
            }
        }
        let named = table.named_schema(model.schema());
        let switching = self
            .switching
            .iter()
            .map(|name| named.find(name))
            .collect::<Result<_, _>>()
            .context("--switching")?;
        let scale = match self.scale.unwrap_or(ScaleName::Raw) {
            ScaleName::Raw => Scale::Raw,
            ScaleName::Response => Scale::Response,
            ScaleName::Loss => Scale::Loss,
        };
        Ok(Job {
            model,
            table,
            references,
            background,
            options: treeshap_ig::Options { scale, switching },
        })
    }
}

impl Job {
    pub fn explainer(&self, method: MethodName) -> Result<Box<dyn Explainer>> {
        Ok(match (&self.background, method) {
            (None, _) => Box::new(TreeShap::path_dependent(&self.model)?),
            (Some(background), MethodName::Ig) => {
                Box::new(TreeIg::with_options(&self.model, background, &self.options)?)
            }
            (Some(background), _) => Box::new(TreeShap::interventional(&self.model, background)?),
        })
    }

    pub fn n_outputs(&self) -> usize {
        if self.options.scale == Scale::Loss { 1 } else { self.model.n_outputs() }
    }
}

/// A chunk with its labels, which are its only column of numbers if it has one.
pub fn labelled(chunk: &Chunk) -> Batch<'_> {
    Batch { labels: chunk.numbers.columns().into_iter().next(), ..chunk.batch() }
}
