//! The arguments that make a [`Spec`]: the method, the background, the scale and the groups.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use treeshap_explain::{
    Filter, MethodName, Name, ResponseRange, Roles, ScaleName, Spec, Weights, read_json_object,
};

use super::parse_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum MethodArg {
    /// Path-dependent SHAP, from the trees' own sample counts, or from counts in --background
    Path,
    /// Interventional SHAP, against the background
    Interventional,
    /// TreeIG, along straight paths from the background's rows
    Ig,
}

impl From<MethodArg> for MethodName {
    fn from(method: MethodArg) -> Self {
        match method {
            MethodArg::Path => Self::Path,
            MethodArg::Interventional => Self::Interventional,
            MethodArg::Ig => Self::Ig,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ScaleArg {
    /// The sum of the trees, such as log-odds
    Raw,
    /// The prediction after the model's link
    Response,
    /// The same, for a classifier
    Probability,
    /// Log loss or squared error, given --label
    Loss,
}

impl From<ScaleArg> for ScaleName {
    fn from(scale: ScaleArg) -> Self {
        match scale {
            ScaleArg::Raw => Self::Raw,
            ScaleArg::Response => Self::Response,
            ScaleArg::Probability => Self::Probability,
            ScaleArg::Loss => Self::Loss,
        }
    }
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Method")]
pub struct MethodArgs {
    /// [default: interventional with a background, else path]
    #[arg(long)]
    pub method: Option<MethodArg>,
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
    filter: Option<Filter>,
    /// Keep only the background rows whose own response is from LOW up to, but below, HIGH, as in
    /// 0.25..0.3 or ..0.3; with several outputs, CLASS=0.25..0.3
    #[arg(
        long,
        value_name = "LOW..HIGH",
        allow_hyphen_values = true,
        requires = "background",
        conflicts_with = "paired"
    )]
    where_response: Option<ResponseRange>,
    /// Compare each row only with the background rows that agree with it in these columns
    #[arg(
        long = "match",
        value_name = "COLUMNS",
        value_delimiter = ',',
        requires = "background",
        conflicts_with = "paired"
    )]
    matching: Vec<String>,
    /// The background's column of weights
    #[arg(long, value_name = "COLUMN", requires = "background", conflicts_with = "paired")]
    weights: Option<String>,
    /// Compare each row with the same row of the background
    #[arg(long, requires = "background")]
    paired: bool,
    /// What the values add up to [default: raw]
    #[arg(long)]
    scale: Option<ScaleArg>,
    /// The column of true labels, for --scale loss; a class is its name, or if it has none its number from 0
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Reach --scale by shap's rescaling, which is not exact, for any number of features
    #[arg(long, conflicts_with = "banzhaf")]
    rescale: bool,
    /// Banzhaf values, which need not add up to the prediction, instead of Shapley values
    #[arg(long)]
    banzhaf: bool,
    /// For TreeIG, features that switch instead of moving, such as flags
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = parse_name)]
    switching: Vec<Name>,
    /// Features that act as one, as JSON: {"income": ["salary", "bonus"]}
    #[arg(long, value_name = "FILE")]
    groups: Option<PathBuf>,
    /// Codes and wording for reasons, as JSON: {"income": {"code": "R01", "text": "Income too low",
    /// "missing": {"text": "No income given"}}}; other cases are "low", "high" and "categories"
    #[arg(long, value_name = "FILE")]
    reason_codes: Option<PathBuf>,
    /// Features or groups that are never given as a reason; a result names those that it leaves out
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = parse_name)]
    never: Vec<Name>,
    /// The most memory for the tables that make explaining fast [default: 128]
    #[arg(long, value_name = "MIB")]
    table_memory: Option<usize>,
}

impl MethodArgs {
    pub fn paths(&self) -> Vec<&Path> {
        [&self.background, &self.groups, &self.reason_codes]
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
            .collect()
    }

    pub fn spec(&self, roles: Roles) -> Result<Spec> {
        let mut spec = Spec {
            method: self.method.map(Into::into),
            banzhaf: self.banzhaf,
            rescale: self.rescale,
            scale: self.scale.map(Into::into),
            switching: self.switching.clone(),
            paired: self.paired,
            match_columns: self.matching.clone(),
            filter: self.filter.clone(),
            where_response: self.where_response.clone(),
            weights: self.weights.clone().map(Weights::Column),
            never: self.never.clone(),
            columns: Roles { label: self.label.clone(), ..roles },
            table_bytes: self.table_memory.map(|mebibytes| mebibytes.saturating_mul(1 << 20)),
            ..Spec::default()
        };
        if let Some(path) = &self.groups {
            spec.groups = read_json_object(path)?.into_iter().collect();
        }
        if let Some(path) = &self.reason_codes {
            let codes = read_json_object(path)?.into_iter();
            spec.codes = codes.map(|(name, code)| (Name::typed(&name), code)).collect();
        }
        Ok(spec)
    }
}
