//! `treeshap interactions`

use anyhow::{Context, Result};
use treeshap_explain::{Explainer, InteractionMeans};

use crate::args::JobArgs;
use crate::job::Rows;
use crate::output::OutputArgs;
use crate::output::table::{heading, pairs, title};

/// Give the mean absolute interaction of each pair of features, over all rows
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  treeshap interactions model.json rows.parquet -o matrix.csv")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    output: OutputArgs,
}

const PAIRS_SHOWN: usize = 20;

impl Args {
    pub fn run(self) -> Result<()> {
        let mut sink = self.output.summary_sink(&self.job.paths())?;
        let (explainer, rows) = self.job.open()?.into_parts();
        let means = means(&explainer, rows)?;
        let legend = &means.scope.legend;
        let describe = |output| {
            let name = legend.outputs.describe(output).map(|name| format!(", {name}"));
            title(&format!("mean absolute interactions{}", name.unwrap_or_default()))
                + &pairs(&means.strongest(output, PAIRS_SHOWN), legend)
        };
        sink.write(&means, || {
            heading(legend) + &means.scope.shown.clone().map(describe).collect::<String>()
        })?;
        sink.finish()
    }
}

pub fn means(explainer: &Explainer, rows: Rows) -> Result<InteractionMeans> {
    let mut all: Option<InteractionMeans> = None;
    rows.for_each(|cases| {
        let means = explainer.interaction_means(cases)?;
        match &mut all {
            Some(all) => all.add(&means)?,
            None => all = Some(means),
        }
        Ok(())
    })?;
    all.context("a mean needs at least one row")
}
