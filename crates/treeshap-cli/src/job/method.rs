//! The arguments that make a [`Setup`]: the method, the background, the scale and the groups.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use treeshap_audit::{Code, Pin, Setup, Wording};
use treeshap_core::{Background, Ensemble, Groups, Index, Method, Scale, Unit};

use crate::data::{DataOptions, Extras, Filter, Table, read_json_object};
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

impl MethodName {
    fn of(method: Method) -> Self {
        match method {
            Method::TreeIg => Self::Ig,
            _ if method.needs_background() => Self::Interventional,
            _ => Self::Path,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ScaleName {
    /// The sum of the trees, such as log-odds
    Raw,
    /// The prediction after the model's link
    Response,
    /// The same, for a classifier
    Probability,
    /// Log loss or squared error, given --label
    Loss,
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Method")]
pub struct MethodArgs {
    /// [default: interventional with a background, else path]
    #[arg(long)]
    pub method: Option<MethodName>,
    /// The rows to compare with; all of them are used
    #[arg(long, value_name = "FILE")]
    pub background: Option<PathBuf>,
    /// Keep only these background rows, as in "alcohol > 11.4 and colour = red"
    #[arg(
        long = "where",
        value_name = "CONDITION",
        requires = "background",
        conflicts_with = "paired"
    )]
    pub filter: Option<Filter>,
    /// Compare each row only with the background rows that agree with it in these columns
    #[arg(
        long = "match",
        value_name = "COLUMNS",
        value_delimiter = ',',
        requires = "background",
        conflicts_with = "paired"
    )]
    pub matching: Vec<String>,
    /// The background's column of weights
    #[arg(long, value_name = "COLUMN", requires = "background", conflicts_with = "paired")]
    pub weights: Option<String>,
    /// Compare each row with the same row of the background
    #[arg(long, requires = "background")]
    pub paired: bool,
    /// What the values add up to [default: raw]
    #[arg(long)]
    scale: Option<ScaleName>,
    /// The column of true labels, for --scale loss; a class is its name, or if it has none its number from 0
    #[arg(long, value_name = "COLUMN")]
    pub label: Option<String>,
    /// Reach --scale by shap's rescaling, which is not exact, for any number of features
    #[arg(long, conflicts_with = "banzhaf")]
    pub rescale: bool,
    /// Banzhaf values, which need not add up to the prediction, instead of Shapley values
    #[arg(long)]
    pub banzhaf: bool,
    /// For TreeIG, features that switch instead of moving, such as flags
    #[arg(long, value_name = "FEATURES", value_delimiter = ',')]
    pub switching: Vec<String>,
    /// Features that act as one, as JSON: {"income": ["salary", "bonus"]}
    #[arg(long, value_name = "FILE")]
    groups: Option<PathBuf>,
    /// Codes and wording for reasons, as JSON: {"income": {"code": "R01", "text": "Income too low"}}
    #[arg(long, value_name = "FILE")]
    reason_codes: Option<PathBuf>,
    /// Features or groups that are never given as a reason
    #[arg(long, value_name = "FEATURES", value_delimiter = ',')]
    never: Vec<String>,
}

/// What a background file is read with.
pub struct Reading<'a> {
    pub options: &'a DataOptions,
    /// Columns that are not features, if the file has them.
    pub ignored: Vec<String>,
    /// The rows to be explained, whose columns it must share.
    pub rows: Option<&'a Table>,
}

impl MethodArgs {
    pub fn files(&self) -> Vec<&Path> {
        [&self.background, &self.groups, &self.reason_codes]
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
            .collect()
    }

    /// Refuses what makes no sense whatever the files hold.
    pub fn check(&self) -> Result<()> {
        match (self.method, &self.background) {
            (Some(MethodName::Path), Some(_)) => {
                Err(usage("--method path uses the trees' own counts, so it takes no --background"))
            }
            _ => Ok(()),
        }
    }

    /// The setup, and the file of paired references if there is one. With a pinned explainer the
    /// options may repeat what it holds, but not change it.
    pub fn setup(
        &self,
        model: &Ensemble,
        pin: Option<&Pin>,
        reading: &Reading<'_>,
    ) -> Result<(Setup, Option<Table>)> {
        let Some(pinned) = pin.map(Pin::setup) else {
            let mut setup = Setup::new(model, None);
            return self.apply(&mut setup, reading).map(|references| (setup, references));
        };
        let differs = |what: &str| {
            usage(format!("the pinned explainer has {what}; pin the model again to change that"))
        };
        if self.method.is_some_and(|method| method != MethodName::of(pinned.method)) {
            return Err(differs(&format!("another method, {}", pinned.method)));
        }
        // What it holds by name must keep its meaning, so a file's own names serve only if there is none.
        let is_named = pinned.groups.is_some() || pinned.wording != Wording::default();
        let mut setup = pinned.clone();
        if let Some(rows) = reading.rows {
            let name = |(at, name): (usize, &String)| {
                if is_named { model.schema().name(at).into() } else { name.clone() }
            };
            setup.feature_names = rows.feature_names.iter().enumerate().map(name).collect();
        }
        let mut asked = pinned.clone();
        self.apply_options(&mut asked, reading)?;
        if asked != *pinned
            && Pin::new(&asked).ok().is_none_or(|asked| {
                Pin::new(pinned).is_ok_and(|again| again.fingerprint() != asked.fingerprint())
            })
        {
            return Err(differs(
                "another background, scale, grouping or wording than the options give",
            ));
        }
        Ok((setup, None))
    }

    /// Gives `setup` the rows' names, and changes it wherever an option is given.
    pub fn apply(&self, setup: &mut Setup, reading: &Reading<'_>) -> Result<Option<Table>> {
        if let Some(rows) = reading.rows {
            setup.feature_names = rows.feature_names.clone().into();
        }
        self.apply_options(setup, reading)
    }

    pub(super) fn apply_options(
        &self,
        setup: &mut Setup,
        reading: &Reading<'_>,
    ) -> Result<Option<Table>> {
        if let Some(scale) = self.scale {
            setup.scale = match scale {
                ScaleName::Raw => Scale::Raw,
                ScaleName::Probability
                    if setup.model.task().response_unit() != Unit::Probability =>
                {
                    bail!(
                        "this model's response is in {}, not a probability; see --scale response",
                        setup.model.task().response_unit()
                    )
                }
                ScaleName::Response | ScaleName::Probability => Scale::Response,
                ScaleName::Loss => Scale::Loss,
            };
        }
        setup.method = self.choose_method(setup)?;
        let references = self
            .background
            .as_deref()
            .map(|path| self.read_background(path, setup, reading))
            .transpose()?;
        let schema = setup.schema();
        if !self.switching.is_empty() {
            setup.switching = self
                .switching
                .iter()
                .map(|name| schema.find(name))
                .collect::<Result<_, _>>()
                .context("--switching")?;
        }
        if let Some(path) = &self.groups {
            let groups = read_json_object::<Vec<treeshap_io::Label>>(path)?;
            let groups = groups
                .into_iter()
                .map(|(name, members)| (name, members.into_iter().map(|member| member.0)));
            setup.groups =
                Some(Groups::new(&schema, groups).with_context(|| path.display().to_string())?);
        }
        if let Some(path) = &self.reason_codes {
            setup.wording.codes = read_json_object::<Code>(path)?.into_iter().collect();
        }
        if !self.never.is_empty() {
            setup.wording.never = self.never.iter().cloned().collect();
        }
        setup.check()?;
        Ok(references.flatten())
    }

    fn choose_method(&self, setup: &Setup) -> Result<Method> {
        let has_background = self.background.is_some() || setup.background.is_some();
        let name = self.method.unwrap_or(match MethodName::of(setup.method) {
            MethodName::Path if has_background => MethodName::Interventional,
            name => name,
        });
        let (banzhaf, rescale) = (
            self.banzhaf || setup.method.index() == Index::Banzhaf,
            self.rescale || setup.method == Method::Rescaled,
        );
        Err(usage(match name {
            MethodName::Interventional | MethodName::Ig if !has_background => {
                "this method needs rows to compare with; give them with --background"
            }
            MethodName::Path | MethodName::Interventional if !self.switching.is_empty() => {
                "--switching applies only to --method ig"
            }
            MethodName::Ig if self.banzhaf || self.rescale => {
                "--banzhaf and --rescale do not apply to --method ig"
            }
            _ if self.rescale && (setup.scale == Scale::Raw || !has_background) => {
                "--rescale needs --background, and --scale response or loss"
            }
            _ if self.label.is_some() && setup.scale != Scale::Loss => {
                "--label applies only to --scale loss"
            }
            MethodName::Ig => return Ok(Method::TreeIg),
            MethodName::Path if banzhaf => return Ok(Method::PathDependentBanzhaf),
            MethodName::Path => return Ok(Method::PathDependent),
            MethodName::Interventional if banzhaf => return Ok(Method::InterventionalBanzhaf),
            MethodName::Interventional if rescale => return Ok(Method::Rescaled),
            MethodName::Interventional => return Ok(Method::Interventional),
        }))
    }

    /// Gives the file back unread if it holds paired references.
    fn read_background(
        &self,
        path: &Path,
        setup: &mut Setup,
        reading: &Reading<'_>,
    ) -> Result<Option<Table>> {
        let mut extras = Extras {
            numbers: self.weights.as_slice().into(),
            ignored: [&reading.ignored, self.label.as_slice()].concat(),
            keys: (!self.matching.is_empty()).then(|| self.matching.clone()).into_iter().collect(),
            filter: self.filter.clone().unwrap_or_default(),
            ..Extras::default()
        };
        let is_foreign = |column: &String| {
            reading.rows.is_some_and(|rows| {
                treeshap_core::find_columns(std::slice::from_ref(column), &rows.feature_names)
                    .is_err()
            })
        };
        extras.ignored.extend(extras.consulted().into_iter().filter(is_foreign));
        let table = Table::open(path, setup.model.schema(), reading.options, &extras)?;
        match reading.rows {
            Some(rows) => table.check_same_columns(rows)?,
            None => setup.feature_names = table.feature_names.clone().into(),
        }
        if self.paired {
            (setup.background, setup.matching) = (Some(Background::paired()), None);
            return Ok(Some(table));
        }
        let (background, matching) = table.read_background()?;
        (setup.background, setup.matching) = (Some(background), matching);
        Ok(None)
    }

    /// Such as `approved.csv, where age > 30`.
    pub fn describe_background(&self) -> Option<String> {
        let mut text = file_name(self.background.as_ref()?);
        text.extend(self.filter.as_ref().map(|filter| format!(", where {filter}")));
        text.extend(
            (!self.matching.is_empty())
                .then(|| format!(", matched on {}", self.matching.join(" and "))),
        );
        Some(text)
    }
}

/// A file's name without the folders, which whoever reads the results has no need to see.
pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
