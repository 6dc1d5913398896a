//! `treeshap drift`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use treeshap_explain::{
    Data, Drift, DriftMeter, Explainer, Name, Roles, Spec, TableMeans, counted, read_json_object,
};
use treeshap_plot::{Digits, in_unit};

use crate::args::{FileArgs, ModelArgs, ScaleArg, parse_name};
use crate::job::Job;
use crate::output::table::{Grid, bar, text, title};
use crate::output::{OutputArgs, PictureArgs};
use crate::terminal::{notices, printable};

/// Split the change in the mean prediction between two tables among the features
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap drift model.json march.csv april.csv
  treeshap drift credit.pin north.parquet south.parquet --weights exposure --plot drift.svg")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The first table, which is held in memory
    #[arg(value_name = "BEFORE")]
    before: PathBuf,
    /// The second, which is streamed; - for a pipe
    #[arg(value_name = "AFTER")]
    after: PathBuf,
    /// The column of weights, in both tables
    #[arg(long, value_name = "COLUMN", help_heading = "Method")]
    weights: Option<String>,
    /// What the parts add up to the change in; any but raw meets every pair of rows [default: raw]
    #[arg(long, help_heading = "Method")]
    scale: Option<ScaleArg>,
    /// Features that act as one, as JSON: {"income": ["salary", "bonus"]}
    #[arg(long, value_name = "FILE", help_heading = "Method")]
    groups: Option<PathBuf>,
    /// Only this output of a model that has several, by name or by number from 0
    #[arg(long, value_name = "OUTPUT", help_heading = "Output", value_parser = parse_name)]
    class: Option<Name>,
    /// How many features a table for people or a plot names
    #[arg(long, value_name = "K", default_value = "15", help_heading = "Output")]
    top: NonZeroUsize,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    picture: PictureArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut paths = self.model.paths();
        paths.extend([&*self.before, &*self.after]);
        paths.extend(self.groups.as_deref());
        let picture = self.picture.picture(&paths)?;
        let mut sink = self.output.summary_sink(&paths)?;

        let (mut meter, job) = self.open()?;
        let drawn_output = |_: &_| job.legend().outputs.one(self.class.as_ref());
        let output = picture.as_ref().map(drawn_output).transpose()?;
        job.into_parts().1.for_each(|cases| Ok(meter.add(cases)?))?;
        let drift = meter.finish()?;
        if let Some((picture, output)) = picture.zip(output) {
            return picture.write(drift.plot(output, self.top.get())?);
        }
        let describe = |output| describe(&drift, output, self.top.get());
        sink.write(&drift, || drift.shown.clone().map(describe).collect())?;
        sink.finish()
    }

    /// The first table, and the rows of the second.
    fn open(&self) -> Result<(DriftMeter, Job)> {
        let model = self.model.open()?;
        let roles = Roles { weights: self.weights.clone(), ..Roles::default() };
        let mut spec = Spec { columns: self.files.roles(&[], roles), ..Spec::default() };
        if let Some(path) = &self.groups {
            spec.groups = read_json_object(path)?.into_iter().collect();
        }
        let before = model.open_data_with(&self.before, &self.files.options())?;
        let names = model.names_in(before.header(), &spec);
        spec.feature_names = names.map_err(|error| error.within(self.before.display()))?;
        let explainer = Explainer::revised(&model, &spec, None)?;
        notices(explainer.notices());
        let before = explainer.read(Data::File(before))?;
        notices(before.notices());
        let meter = explainer.drift_from(before, self.scale.map(Into::into))?;

        let after = model.open_data_with(&self.after, &self.files.options())?;
        let stream = meter.stream(after)?;
        Ok((meter, Job { explainer, stream, output: self.class.clone() }))
    }
}

fn describe(drift: &Drift, output: usize, top: usize) -> String {
    let legend = &drift.legend;
    let mut parts = drift.parts(output);
    let rest = parts.split_off(top.min(parts.len()));
    let ends = [&drift.before, &drift.after].map(|table| table.predictions[output]);
    let largest = parts.first().map_or(0.0, |part| part.value.abs());
    let digits = Digits::suiting([largest, ends[0], ends[1]]);
    let end = |name: &str, table: &TableMeans| {
        let mut about = counted(table.n_rows, "row");
        if let Some(responses) = &table.responses {
            let unit = legend.response_unit;
            about += &format!(", mean {unit} {}", in_unit(unit, responses[output]));
        }
        [name.into(), digits.plain(table.predictions[output]), String::new(), about]
    };

    let mut grid = Grid::new("<><<");
    grid.row(end("mean before", &drift.before));
    for part in &parts {
        let movement = printable(&part.movement).into();
        grid.row([text(&part.name), digits.signed(part.value), bar(part.value, largest), movement]);
    }
    if !rest.is_empty() {
        let sum = rest.iter().map(|part| part.value).sum();
        grid.row([counted(rest.len(), "other"), digits.signed(sum), bar(sum, largest)]);
    }
    grid.row(end("mean after", &drift.after));
    let explained = legend.outputs.caption_end_of(&(output..output + 1));
    title(&format!("change in the mean prediction in {}{explained}", legend.unit)) + &grid.render()
}
