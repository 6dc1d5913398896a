//! The model argument, and the options for what its file does not say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use treeshap_audit::Pin;
use treeshap_core::Ensemble;
use treeshap_io::{LoadOptions, Rounds};

use crate::data::read_json_object;
use crate::terminal::notice;
use crate::usage;

#[derive(Debug, clap::Args)]
pub struct ModelArgs {
    /// XGBoost JSON or UBJSON, LightGBM text, CatBoost JSON, a scikit-learn export, or a pinned explainer
    #[arg(value_name = "MODEL")]
    pub model: PathBuf,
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
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', help_heading = "Model")]
    label_columns: Option<Vec<String>>,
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
    pub fn files(&self) -> Vec<&Path> {
        [Some(&self.model), self.categories.as_ref()]
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
            .collect()
    }

    /// The model, and the pinned explainer that holds it if the file is one.
    pub fn load(&self) -> Result<(Ensemble, Option<Pin>)> {
        let options = LoadOptions {
            rounds: self.rounds.unwrap_or_default(),
            missing: self.missing,
            base_margin: self.base_margin.clone(),
            label_columns: self.label_columns.clone(),
            labels: self.categories.as_deref().map(read_labels).transpose()?.unwrap_or_default(),
        };
        let load = || {
            let bytes = treeshap_io::read(&self.model)?;
            if Pin::recognises(&bytes) {
                if options != LoadOptions::default() {
                    return Err(usage(
                        "a pinned explainer holds its model as it was loaded, and takes no model options",
                    ));
                }
                let pin = Pin::from_bytes(&bytes)?;
                return Ok((pin.setup().model.clone(), Some(pin)));
            }
            let model = options.from_bytes(&bytes).map_err(|error| match &error {
                treeshap_io::Error::Refused { way_out, .. } if way_out.contains("base margin") => {
                    anyhow!("{error}, with --base-margin")
                }
                _ => error.into(),
            });
            Ok((model?, None))
        };
        let (model, pin) = load().with_context(|| self.model.display().to_string())?;
        model.origin().notices.iter().for_each(notice);
        Ok((model, pin))
    }
}

fn read_labels(path: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let lists = read_json_object::<Vec<treeshap_io::Label>>(path)?;
    Ok(lists
        .into_iter()
        .map(|(feature, labels)| (feature, labels.into_iter().map(|label| label.0).collect()))
        .collect())
}
