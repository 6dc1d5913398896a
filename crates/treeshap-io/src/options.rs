//! What a caller can say that a file does not.

use treeshap_core::{Categories, Schema, Unseen};

use crate::{Error, Result};

/// What a caller can say that a file does not.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LoadOptions {
    /// The boosting rounds to keep.
    pub rounds: Rounds,
    /// A number that means missing, as XGBoost's `missing=` does.
    pub missing: Option<f64>,
    /// The raw prediction that XGBoost's trees add to, for all outputs or for each. It replaces the
    /// base score, and is needed when the objective is unknown.
    pub base_margin: Option<Vec<f64>>,
    /// The features that [`Schema::unplaced_labels`] belong to, by name or position. LightGBM stores
    /// a label list for each pandas category column, and does not always say which they were.
    pub label_columns: Option<Vec<String>>,
}

/// The boosting rounds to keep.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Rounds {
    /// Those that the object which saved the file predicts with: up to the best iteration for
    /// XGBoost's scikit-learn wrapper, and otherwise all.
    #[default]
    AsSaved,
    /// Every round.
    All,
    /// This many, from the start.
    First(usize),
}

impl Rounds {
    /// How many of `available` rounds to keep.
    pub(crate) fn of(self, available: usize) -> Result<usize> {
        match self {
            Self::AsSaved | Self::All => Ok(available),
            Self::First(wanted) if (1..=available).contains(&wanted) => Ok(wanted),
            Self::First(wanted) => Err(Error::Option(format!(
                "cannot keep {wanted} rounds: the model has {available}"
            ))),
        }
    }
}

impl LoadOptions {
    pub(crate) fn describe_inputs(&self, schema: &mut Schema) -> Result<()> {
        if let Some(marker) = self.missing {
            schema.rules.missing_marker = Some(marker).filter(|marker| !marker.is_nan());
        }
        let Some(columns) = &self.label_columns else { return Ok(()) };
        let find = |column: &String| {
            let by_name =
                schema.names.iter().flat_map(|names| names.iter()).position(|name| name == column);
            let feature =
                by_name.or_else(|| column.parse().ok().filter(|&at| at < schema.width.least()));
            feature.ok_or_else(|| {
                Error::Option(format!("the model has no feature {column:?} to label"))
            })
        };
        let mut features = columns.iter().map(find).collect::<Result<Vec<_>>>()?;
        features.sort_unstable();
        features.dedup();
        if features.len() != schema.unplaced_labels.len() {
            return Err(Error::Option(format!(
                "{} label columns were named, but the model has {} label lists without a column",
                features.len(),
                schema.unplaced_labels.len()
            )));
        }
        place_labels(schema, &features);
        Ok(())
    }
}

/// Gives the unplaced label lists, in order, to `features`, which are increasing.
pub(crate) fn place_labels(schema: &mut Schema, features: &[usize]) {
    for (&feature, labels) in features.iter().zip(std::mem::take(&mut schema.unplaced_labels)) {
        let categories = Categories::Labels { labels, unseen: Unseen::Missing };
        schema.features.entry(feature).or_default().categories = Some(categories);
    }
}
