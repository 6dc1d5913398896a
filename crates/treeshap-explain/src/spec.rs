//! The choices, in names. Flags, keywords, a pin and JSON all become one [`Spec`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use treeshap_core::{Method, Name};

use crate::{Code, Filter, ResponseRange};

/// How a model is to be explained. Everything is optional.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    /// By default interventional SHAP with a background, and path-dependent SHAP without.
    pub method: Option<MethodName>,
    /// Banzhaf values, which need not add up to the prediction, instead of Shapley values.
    pub banzhaf: bool,
    /// Reaches the scale by shap's rescaling, which is not exact, for any number of features.
    pub rescale: bool,
    /// What the values add up to; by default the raw output.
    pub scale: Option<ScaleName>,
    /// For TreeIG, the features that switch instead of moving.
    pub switching: Vec<Name>,

    /// Compares each row with a reference of its own.
    pub paired: bool,
    /// Compares each row only with the background rows that agree with it in these columns.
    #[serde(rename = "match")]
    pub match_columns: Vec<String>,
    /// Keeps only these background rows.
    #[serde(rename = "where")]
    pub filter: Option<Filter>,
    /// Keeps only the background rows whose own responses are in this range.
    pub where_response: Option<ResponseRange>,
    /// A weight for each background row.
    pub weights: Option<Weights>,
    /// Words for whoever reads a pin or a report, such as who is in the background.
    pub note: Option<String>,

    /// Features that act as one, by the name of their group.
    pub groups: BTreeMap<String, Vec<Name>>,
    /// What each feature or group is called as a reason.
    pub codes: BTreeMap<Name, Code>,
    /// Features or groups that are never given as a reason. They still get their values.
    pub never: Vec<Name>,

    /// Names for the results, in the model's feature order.
    pub feature_names: Option<Vec<String>>,
    /// Where LightGBM put underscores in a name, results have the table's spaces instead.
    pub keeps_spaces: bool,
    /// The columns that are not features.
    pub columns: Roles,
    /// The most memory for the tables that make explaining fast. It changes no result.
    pub table_bytes: Option<usize>,
}

/// The three methods.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MethodName {
    /// Path-dependent SHAP, from the trees' own sample counts, or from the background's if there is one.
    Path,
    /// Interventional SHAP, against the background.
    Interventional,
    /// TreeIG, along straight paths from the background's rows.
    Ig,
}

impl MethodName {
    /// The family that a method belongs to.
    pub fn of(method: Method) -> Self {
        match method {
            Method::TreeIg => Self::Ig,
            _ if method.needs_background() => Self::Interventional,
            _ => Self::Path,
        }
    }
}

/// What values add up to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScaleName {
    /// The sum of the trees, such as log-odds.
    Raw,
    /// The prediction after the model's link.
    Response,
    /// The same, which must be a probability.
    Probability,
    /// Log loss or squared error, given each row's label.
    Loss,
}

/// The weights of a background's rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Weights {
    /// The column that holds them.
    Column(String),
    /// One for each row.
    Values(Vec<f64>),
}

/// What a table's other columns are for.
///
/// A model without feature names takes every column as a feature, except the ids, the label, the
/// offsets, the predictions, the weights and the ignored ones.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    /// Carried through to the findings.
    pub ids: Vec<String>,
    /// The true labels, for a loss.
    pub label: Option<String>,
    /// Each row's offset on the raw scale: one for each output. A pin keeps these.
    pub offsets: Vec<String>,
    /// How much each row counts in importance and drift.
    pub weights: Option<String>,
    /// A production system's responses, for verification: one for each output.
    pub predictions: Vec<String>,
    /// Not features, in any table that has them.
    pub ignore: Vec<String>,
    /// Also read, so that an explainer which matches on them can take the same rows.
    pub keys: Vec<String>,
    /// Whether category cells hold the model's codes, not its labels.
    pub hold_codes: bool,
}

impl Spec {
    /// Whether it makes any of the choices that a pin holds.
    pub(crate) fn has_choices(&self) -> bool {
        let none = Self {
            keeps_spaces: self.keeps_spaces,
            columns: self.columns.clone(),
            table_bytes: self.table_bytes,
            ..Self::default()
        };
        *self != none
    }

    /// These choices, wherever `changes` make no others. What describes a background goes with it.
    pub(crate) fn changed_by(&self, changes: &Self, has_new_background: bool) -> Self {
        fn either<T: Clone + Default + PartialEq>(change: &T, kept: &T) -> T {
            if *change == T::default() { kept } else { change }.clone()
        }
        let none = Self::default();
        let is_path = changes.method == Some(MethodName::Path);
        let of_background = if has_new_background || is_path { &none } else { self };
        let keeps_method = changes.method.is_none_or(|method| Some(method) == self.method);
        let of_method = if keeps_method { self } else { &none };
        // A background makes path-dependent values interventional.
        let method = self.method.filter(|&it| !(it == MethodName::Path && has_new_background));
        Self {
            method: changes.method.or(method),
            banzhaf: changes.banzhaf || of_method.banzhaf,
            rescale: changes.rescale || of_method.rescale,
            scale: changes.scale.or(self.scale),
            switching: either(&changes.switching, &of_method.switching),
            paired: changes.paired || of_background.paired,
            match_columns: either(&changes.match_columns, &of_background.match_columns),
            filter: either(&changes.filter, &of_background.filter),
            where_response: either(&changes.where_response, &of_background.where_response),
            weights: either(&changes.weights, &of_background.weights),
            note: either(&changes.note, &of_background.note),
            groups: either(&changes.groups, &self.groups),
            codes: either(&changes.codes, &self.codes),
            never: either(&changes.never, &self.never),
            feature_names: either(&changes.feature_names, &self.feature_names),
            keeps_spaces: changes.keeps_spaces || self.keeps_spaces,
            columns: Roles {
                offsets: either(&changes.columns.offsets, &self.columns.offsets),
                ..either(&changes.columns, &self.columns)
            },
            table_bytes: changes.table_bytes.or(self.table_bytes),
        }
    }

    /// Whether it says which of a background's rows count, or how much, or for whom.
    pub(crate) fn picks_rows(&self) -> bool {
        self.filter.is_some()
            || self.where_response.is_some()
            || self.weights.is_some()
            || !self.match_columns.is_empty()
    }

    pub(crate) fn weights_column(&self) -> Option<&str> {
        match &self.weights {
            Some(Weights::Column(column)) => Some(column),
            _ => None,
        }
    }

    /// The columns that keys are made from, here or in another explainer.
    pub(crate) fn key_columns(&self) -> impl Iterator<Item = &String> {
        self.match_columns.iter().chain(&self.columns.keys)
    }
}
