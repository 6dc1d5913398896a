//! The model argument, and the options for what its file does not say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use treeshap_explain::{LoadOptions, Model, Name, Rounds, read_json_object};
use treeshap_io::Scalar;

use super::parse_name;

#[derive(Debug, clap::Args)]
pub struct ModelArgs {
    /// A file of XGBoost, LightGBM, CatBoost or ONNX, a scikit-learn export, or a pinned explainer
    #[arg(value_name = "MODEL")]
    model: PathBuf,
    /// Boosting rounds to use: a number, or "all" [default: as the saved object predicts]
    #[arg(long, value_name = "N|all", value_parser = parse_rounds, help_heading = "Model")]
    rounds: Option<Rounds>,
    /// A number that means missing, as XGBoost's missing= does
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true, help_heading = "Model")]
    missing: Option<f64>,
    /// The raw prediction that XGBoost's trees add to, in place of its base score
    #[arg(
        long,
        value_name = "NUMBERS",
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Model"
    )]
    base_margin: Option<Vec<f64>>,
    /// The pandas category columns of a LightGBM model whose file does not settle them
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', help_heading = "Model", value_parser = parse_name)]
    label_columns: Option<Vec<Name>>,
    /// Labels for features known only by code, as JSON: {"housing": ["own", "rent"]}
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    categories: Option<PathBuf>,
}

fn parse_rounds(text: &str) -> Result<Rounds, &'static str> {
    match text {
        "all" => Ok(Rounds::All),
        _ => text.parse().map(Rounds::First).map_err(|_| "expected a number or \"all\""),
    }
}

impl ModelArgs {
    pub fn path(&self) -> &Path {
        &self.model
    }

    pub fn paths(&self) -> Vec<&Path> {
        [&*self.model].into_iter().chain(self.categories.as_deref()).collect()
    }

    pub fn open(&self) -> Result<Model> {
        let options = LoadOptions {
            rounds: self.rounds.unwrap_or_default(),
            missing: self.missing,
            base_margin: self.base_margin.clone(),
            label_columns: self.label_columns.clone(),
            labels: self.categories.as_deref().map(read_labels).transpose()?.unwrap_or_default(),
        };
        Ok(Model::open_with(&self.model, &options)?)
    }
}

fn read_labels(path: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let spell =
        |labels: Vec<Scalar>| labels.iter().map(|label| label.0.spelling().into()).collect();
    Ok(read_json_object(path)?
        .into_iter()
        .map(|(feature, labels)| (feature, spell(labels)))
        .collect())
}
