//! `treeshap partial-dependence`

use std::path::{Path, PathBuf};

use anyhow::Result;
use treeshap_explain::{
    Data, Explainer, Filter, Name, PartialDependence, Records, Roles, Spec, Weights,
};
use treeshap_plot::Digits;

use crate::args::{CurveArgs, FileArgs, ModelArgs, parse_name};
use crate::output::table::{Grid, bar, text, title};
use crate::output::{OutputArgs, PictureArgs};
use crate::terminal::{notices, printable};
use crate::usage;

/// Give the mean prediction over some rows, as a feature is set to each of its values
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap partial-dependence model.json customers.csv -o curves.csv
  treeshap partial-dependence model.json customers.csv --feature income --ice few.csv --plot income.svg
  treeshap partial-dependence credit.pin --feature income --with housing --points 10 --scale probability")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The rows to take the mean over [default: those of a pinned explainer]
    #[arg(value_name = "BACKGROUND")]
    background: Option<PathBuf>,
    /// The features, each of which gets a curve [default: all]
    #[arg(long = "feature", value_name = "FEATURES", value_delimiter = ',', value_parser = parse_name, help_heading = "Curves")]
    features: Vec<Name>,
    /// A second feature, to vary together with the first
    #[arg(long, value_name = "FEATURE", value_parser = parse_name, help_heading = "Curves")]
    with: Option<Name>,
    /// As --grid, for the second feature
    #[arg(
        long,
        value_name = "VALUES",
        value_delimiter = ',',
        allow_hyphen_values = true,
        requires = "with",
        help_heading = "Curves"
    )]
    with_grid: Vec<String>,
    #[command(flatten)]
    curves: CurveArgs,
    /// Keep only these rows, as in "alcohol > 11.4 and colour = red"
    #[arg(
        long = "where",
        value_name = "CONDITION",
        requires = "background",
        help_heading = "Curves"
    )]
    filter: Option<Filter>,
    /// The rows' column of weights
    #[arg(long, value_name = "COLUMN", requires = "background", help_heading = "Curves")]
    weights: Option<String>,
    /// Also draw the own curve of each row of this file
    #[arg(
        long,
        value_name = "FILE",
        requires = "plot",
        conflicts_with = "with",
        help_heading = "Curves"
    )]
    ice: Option<PathBuf>,
    /// Only this output of a model that has several, by name or by number from 0
    #[arg(long, value_name = "OUTPUT", help_heading = "Output", value_parser = parse_name)]
    class: Option<Name>,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    picture: PictureArgs,
}

/// A longer curve is for a file or a plot.
const MOST_LINES: usize = 40;

impl Args {
    pub fn run(self) -> Result<()> {
        let mut paths = self.model.paths();
        paths.extend([&self.background, &self.ice].into_iter().flatten().map(PathBuf::as_path));
        let picture = self.picture.picture(&paths)?;
        let mut sink = self.output.summary_sink(&paths)?;
        let needs_one = picture.is_some() || self.with.is_some() || !self.curves.grid.is_empty();
        if needs_one && self.features.len() != 1 {
            return Err(usage("--plot, --with and --grid need one --feature"));
        }
        let explainer = self.open()?;
        let curves = self.find(&explainer)?;
        notices(curves.first().map_or(&[], Records::notices));

        if let Some(picture) = picture {
            let output = curves[0].measure.outputs.one(self.class.as_ref())?;
            let ice = self.ice.as_deref().map(|path| self.curves_of_rows(&explainer, path));
            return picture.write(curves[0].plot(output, ice.transpose()?.as_ref())?);
        }
        if let Some(PartialDependence { measure, reference, .. }) = curves.first() {
            let explained = printable(&measure.outputs.caption_end_of(&measure.shown)).into_owned();
            sink.say(|| {
                format!("mean prediction in {} over {reference}{explained}\n\n", measure.unit)
            })?;
        }
        for curve in &curves {
            let describe = |output| describe(curve, output);
            sink.write(curve, || curve.measure.shown.clone().map(describe).collect())?;
        }
        sink.finish()
    }

    fn open(&self) -> Result<Explainer> {
        let model = self.model.open()?;
        let spec = Spec {
            filter: self.filter.clone(),
            weights: self.weights.clone().map(Weights::Column),
            columns: self.files.roles(&[], Roles::default()),
            ..Spec::default()
        };
        let open = |path| model.open_data_with(path, &self.files.options());
        let background = self.background.as_ref().map(open).transpose()?;
        let explainer = Explainer::revised(&model, &spec, background.map(Data::File))?;
        if explainer.background().is_none() {
            return Err(usage("name a file of rows after the model, to take the mean over"));
        }
        notices(explainer.notices());
        Ok(explainer)
    }

    fn find(&self, explainer: &Explainer) -> Result<Vec<PartialDependence>> {
        let options = self.curves.options(self.class.clone());
        if self.features.is_empty() {
            return Ok(explainer.every_partial_dependence(&self.curves.grid_of(&[]), &options)?);
        }
        let vary = |name: &Name| self.curves.vary(name.clone(), &self.curves.grid);
        let mut features: Vec<_> = self.features.iter().map(vary).collect();
        let Some(second) = self.with.clone() else {
            return Ok(explainer.partial_dependences(&features, &options)?);
        };
        let pair = [features.remove(0), self.curves.vary(second, &self.with_grid)];
        Ok(vec![explainer.joint_dependence(&pair, &options)?])
    }

    fn curves_of_rows(&self, explainer: &Explainer, path: &Path) -> Result<treeshap_explain::Ice> {
        let rows =
            explainer.read(explainer.model().open_data_with(path, &self.files.options())?)?;
        notices(rows.notices());
        let feature = self.curves.vary(self.features[0].clone(), &self.curves.grid);
        Ok(explainer.ice(rows, feature, &self.curves.options(self.class.clone()))?)
    }
}

fn describe(curve: &PartialDependence, output: usize) -> String {
    let means = curve.values.index_axis(treeshap_explain::ndarray::Axis(2), output);
    let digits = Digits::suiting(means.iter().copied());
    let largest = means.fold(0.0, |most, mean| mean.abs().max(most));
    let is_single = curve.features.len() == 1;
    let mut grid = Grid::new(if is_single { "<>><" } else { "<<><" });
    let names: Vec<String> = curve.features.iter().map(|it| text(&it.feature)).collect();
    grid.heading(&[&names[0], names.get(1).map_or("rows", String::as_str), "mean"]);
    for ((first, second), &mean) in means.indexed_iter().take(MOST_LINES) {
        let point = &curve.features[0].points[first];
        let beside = match curve.features.get(1) {
            Some(other) => text(&other.describe(second)),
            None => format!("{:.1}%", 100.0 * point.share.unwrap_or_default()),
        };
        grid.row([
            text(&curve.features[0].describe(first)),
            beside,
            digits.plain(mean),
            bar(mean, largest),
        ]);
    }
    let mut page = curve.measure.outputs.describe(output).map(|it| title(&it)).unwrap_or_default();
    page += &grid.render();
    if means.len() > MOST_LINES {
        let n_more = means.len() - MOST_LINES;
        page += &format!(
            "  and {n_more} more; use --points for fewer, or --output or --plot for all\n\n"
        );
    }
    page
}
