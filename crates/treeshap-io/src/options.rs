//! What a caller can say that a file does not.

use std::collections::{BTreeMap, HashSet};

use treeshap_core::{Categories, Input, Label, Name, Schema, Unseen};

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
    pub label_columns: Option<Vec<Name>>,
    /// Labels, in the order of their codes, for features that the model knows only by code. Each
    /// key is a feature's name or position.
    pub labels: BTreeMap<String, Vec<String>>,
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
    /// This many from the start, or all if there are fewer.
    AtMost(usize),
}

impl Rounds {
    /// How many of `available` rounds to keep.
    pub(crate) fn of(self, available: usize) -> Result<usize> {
        match self {
            Self::AsSaved | Self::All => Ok(available),
            Self::AtMost(most) => Self::First(most.min(available)).of(available),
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
        if let Some(columns) = &self.label_columns {
            place_label_columns(schema, columns)?;
        }
        for (column, labels) in &self.labels {
            let input = find_feature(schema, &Name::typed(column))?;
            let categories = &mut schema.features.entry(input.0).or_default().categories;
            if !matches!(categories, None | Some(Categories::Codes)) {
                return Err(Error::Option(format!(
                    "the model already stores the categories of {column:?}"
                )));
            }
            let mut seen = HashSet::new();
            if let Some(label) = labels.iter().find(|&label| !seen.insert(label)) {
                return Err(Error::Option(format!(
                    "the label {label:?} is listed twice for {column:?}"
                )));
            }
            let labels = labels.iter().cloned().map(Label::Plain).collect();
            *categories = Some(Categories::Labels { labels, unseen: Unseen::Refused });
        }
        Ok(())
    }
}

fn find_feature(schema: &Schema, name: &Name) -> Result<Input> {
    schema.find(name.clone()).map_err(|error| Error::Option(error.to_string()))
}

fn place_label_columns(schema: &mut Schema, columns: &[Name]) -> Result<()> {
    let mut features =
        columns.iter().map(|column| find_feature(schema, column)).collect::<Result<Vec<_>>>()?;
    features.sort_unstable();
    features.dedup();
    if features.len() != schema.unplaced_labels.len() {
        return Err(Error::Option(format!(
            "{} label columns were named, but the model has {} label lists without a column",
            features.len(),
            schema.unplaced_labels.len()
        )));
    }
    schema.place_labels(&features);
    Ok(())
}
