//! `treeshap interactions`

use anyhow::{Result, bail};
use treeshap_core::Digits;
use treeshap_core::ndarray::{Array3, ArrayView2, s};

use crate::data::Chunk;
use crate::job::{Job, JobArgs, Rows};
use crate::output::table::{Grid, bar, text, title};
use crate::output::{Destination, Kind, OutputArgs, Sink, Value};
use crate::pipeline;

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
        let (destination, format) = self.output.plan_text(&self.job.files())?;
        let (job, rows) = self.job.open()?;
        let (means, names) = (mean_absolute(&job, rows, &destination)?, job.names());
        let mut fields = vec![Kind::Integer.named("output")];
        fields.extend(job.keys.fingerprint.as_ref().map(|_| Kind::Text.named("fingerprint")));
        fields.extend([
            Kind::Text.named("unit"),
            Kind::Text.named("feature"),
            Kind::Named(names.to_vec()).named("values"),
        ]);
        let (mut sink, unit) = (Sink::open(&destination, format, fields)?, job.setup.unit()?);
        sink.write(|| job.heading(), |_| Ok(()))?;
        for output in job.keys.outputs.clone() {
            let matrix = means.slice(s![.., .., output]);
            let heading = ["mean absolute interactions".into()]
                .into_iter()
                .chain(job.keys.describe_output(output))
                .collect::<Vec<_>>()
                .join(", ");
            sink.write(
                || title(&heading) + &strongest_pairs(matrix, names, PAIRS_SHOWN),
                |records| {
                    names.iter().zip(matrix.outer_iter()).try_for_each(|(name, values)| {
                        let texts = job
                            .keys
                            .fingerprint
                            .as_deref()
                            .into_iter()
                            .chain([unit.name(), name])
                            .map(Value::Text);
                        records.write(
                            &[output.into()]
                                .into_iter()
                                .chain(texts)
                                .chain([Value::Named(values)])
                                .collect::<Vec<_>>(),
                        )
                    })
                },
            )?;
        }
        sink.finish()
    }
}

/// Players by players by outputs.
pub fn mean_absolute(job: &Job, rows: Rows, destination: &Destination) -> Result<Array3<f64>> {
    let (explainer, width) = (job.setup.interactions()?, job.names().len());
    let (mut sums, mut n_rows) =
        (treeshap_core::engine::try_zeros((width, width, job.setup.n_outputs()))?, 0);
    let mean = |chunk: &Chunk| chunk.locate(explainer.mean_absolute(chunk.batch(&job.setup)));
    pipeline::run(rows.stream(width), destination, mean, |chunk, mean| {
        sums.scaled_add(chunk.n_rows() as f64, &mean);
        n_rows += chunk.n_rows();
        Ok(())
    })?;
    if n_rows == 0 {
        bail!("a mean needs at least one row");
    }
    Ok(sums / n_rows as f64)
}

/// A table of the `count` largest cells off the diagonal.
pub fn strongest_pairs(matrix: ArrayView2<'_, f64>, names: &[String], count: usize) -> String {
    let mut pairs: Vec<_> =
        matrix.indexed_iter().filter(|&((a, b), &cell)| a < b && cell != 0.0).collect();
    pairs.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let Some(longest) = pairs.first().map(|(_, cell)| cell.abs()) else {
        return "  no two features interact\n\n".into();
    };
    let (mut grid, digits) = (Grid::new("<<><"), Digits::suiting([longest]));
    grid.heading(&["feature", "with", "interaction"]);
    for ((a, b), &cell) in pairs.into_iter().take(count) {
        grid.row([text(&names[a]), text(&names[b]), digits.signed(cell), bar(cell, longest)]);
    }
    grid.render()
}
