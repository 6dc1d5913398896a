//! A model's features: their names, their categories and how the training library reads them.
//!
//! Data reaches a split in two steps. A [`Codebook`] turns a label into the number that
//! stands for it in an input array. The [`InputRules`] then turn that number into what splits see.

mod codebook;
mod combination;
mod label;
mod names;
mod rules;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use codebook::{Codebook, Encoded, ValueError};
pub use combination::{ColumnPart, Combination, Combiner, Part, Takes};
pub use label::{Label, number_label};
pub use names::{Name, NameError, closest_name, find_name, loose_name};
pub use rules::{CodeRounding, Column, InputRules, Precision};

use crate::Intervals;

/// One of the features that a user gives a model, by its position among them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Input(pub usize);

/// The features of a model.
#[derive(Debug, Clone, PartialEq)]
pub struct Schema {
    /// How many columns the model takes.
    pub width: Width,
    /// The features' names, if the model has them.
    pub names: Option<Arc<[String]>>,
    /// The training library's habits that hold for every feature.
    pub rules: InputRules,
    /// The features that are not plain numbers, by position.
    pub features: BTreeMap<usize, Feature>,
    /// Lists of category labels that the model stores without saying which feature each is for.
    pub unplaced_labels: Vec<Vec<Label>>,
    /// Columns that are made from several features. A split numbers them after the features.
    pub combinations: Arc<[Combination]>,
    /// How the training library's Python package treats what it is given.
    pub habits: Habits,
}

/// How a library's Python package treats what it is given, beside the [`InputRules`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Habits {
    /// A category column whose labels the model lacks is read by the column's own codes.
    pub takes_own_codes: bool,
    /// The lists of labels go, in order, to whichever columns of a table are categories.
    pub labels_follow_category_columns: bool,
    /// An array that does not hold floats is rounded to `f32`.
    pub rounds_other_arrays: bool,
    /// A single base value is reported as a number, not as a list of one.
    pub has_scalar_base: bool,
    /// A row's offset takes the place of the intercept, instead of being added to it.
    pub offset_replaces_intercept: bool,
    /// It predicts in single precision, although it does not round every input to that.
    pub predicts_singles: bool,
}

/// How many columns a model takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Width {
    /// This many.
    Exactly(usize),
    /// This many or more. The builder raises it to reach the last feature that is split on.
    AtLeast(usize),
}

impl Width {
    /// The fewest columns allowed.
    pub fn least(self) -> usize {
        let (Self::Exactly(least) | Self::AtLeast(least)) = self;
        least
    }

    /// Whether a table may have this many columns.
    pub fn admits(self, columns: usize) -> bool {
        match self {
            Self::Exactly(width) => columns == width,
            Self::AtLeast(least) => columns >= least,
        }
    }
}

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(width) => write!(f, "{width}"),
            Self::AtLeast(least) => write!(f, "at least {least}"),
        }
    }
}

/// What sets one feature apart from a plain number.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Feature {
    /// What counts as missing, and whether that is allowed.
    pub missing: Missing,
    /// The feature's categories, if it has any.
    pub categories: Option<Categories>,
    /// What it is rounded to, in place of [`InputRules::precision`].
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_default"))]
    pub precision: Option<Precision>,
    /// The numbers that the model gives no prediction for.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_default"))]
    pub refused: Option<Intervals>,
    /// What becomes of a number that is not among its [`Categories::Numbers`].
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_default"))]
    pub unseen_numbers: Unseen,
    /// Whether its [`Categories::Numbers`] are just those that splits test, so that training may well
    /// have seen any other.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_default"))]
    pub lists_only_tested: bool,
    /// Whether Python's `None` is an unseen label, and not a missing value.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_default"))]
    pub none_is_unseen: bool,
    /// The number that a pipeline reads as a missing value of it. The splits have that folded in, so
    /// this changes no prediction.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_default"))]
    pub missing_marker: Option<f64>,
    /// Whether a pipeline drops it, so that it may hold anything.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_default"))]
    pub dropped: bool,
    /// Whether a label that is not among its [`Categories::Hashes`] still has a value of its own in an
    /// input array, so that it can be named again, and a [`Combination`] can take it.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_default"))]
    pub keeps_hashes: bool,
    /// For such a feature, labels that some table has shown, by their hashes.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_default"))]
    pub seen_labels: BTreeMap<u32, String>,
}

#[cfg(feature = "serde")]
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Feature {
    /// What becomes of a category that training never saw.
    pub fn unseen(&self) -> Unseen {
        match &self.categories {
            Some(Categories::Labels { unseen, .. }) => *unseen,
            _ => self.unseen_numbers,
        }
    }

    /// Whether the model gives no prediction for a value of an input array, other than NaN.
    pub fn refuses(&self, value: f64) -> bool {
        let rounded = self.precision.unwrap_or_default().round(value);
        match (&self.refused, &self.categories) {
            (Some(refused), _) => refused.contains(rounded),
            (None, Some(Categories::Numbers(numbers))) if self.unseen() == Unseen::Refused => {
                !value.is_nan() && rules::position(numbers, rounded).is_none()
            }
            _ => false,
        }
    }

    /// Notes how a label is spelt, if the feature [keeps hashes](Self::keeps_hashes).
    pub fn see_label(&mut self, label: &str) {
        if self.keeps_hashes {
            self.seen_labels.entry(rules::label_hash(label)).or_insert_with(|| label.into());
        }
    }

    /// Whether it [refuses](Self::refuses) any value.
    pub fn has_limits(&self) -> bool {
        self.refused.is_some() || self.unseen_numbers == Unseen::Refused
    }
}

/// How a feature treats missing values.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Missing {
    /// NaN goes where each split says.
    #[default]
    Routed,
    /// Zero is missing too, unless the feature is categorical.
    IncludesZero,
    /// The training library defines no prediction for NaN.
    Refused,
}

/// How a feature's categories are written in an input array.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case", deny_unknown_fields))]
pub enum Categories {
    /// As codes, whose labels the model does not know.
    Codes,
    /// As codes: a label's position in this list.
    Labels {
        /// The labels.
        labels: Vec<Label>,
        /// What becomes of any other label.
        unseen: Unseen,
    },
    /// As the numbers themselves. A number's code is its position in this increasing list, and
    /// [`Feature::unseen_numbers`] says what becomes of any other.
    Numbers(Vec<f64>),
    /// Integer labels as themselves, and text as the stand-in that [`Codebook`] gives it. A
    /// label's code is the position of its CatBoost hash.
    Hashes {
        /// The hashes that splits test, in increasing order.
        hashes: Vec<u32>,
        /// Every label seen in training, if the model stores them.
        labels: Vec<String>,
    },
}

/// What the training library does with a label that it has never seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Unseen {
    /// It treats the value as missing.
    #[default]
    Missing,
    /// It gives no prediction.
    Refused,
    /// It makes one more category of them all, which is in no split's set. In an input array, any
    /// negative number stands for such a label.
    Other,
}

impl Schema {
    /// Plain `f64` features without names.
    pub fn new(width: Width) -> Self {
        Self {
            width,
            names: None,
            rules: InputRules::default(),
            features: BTreeMap::new(),
            unplaced_labels: Vec::new(),
            combinations: Arc::default(),
            habits: Habits::default(),
        }
    }

    /// The description of one feature.
    pub fn feature(&self, feature: usize) -> &Feature {
        static PLAIN: Feature = Feature {
            missing: Missing::Routed,
            categories: None,
            precision: None,
            refused: None,
            unseen_numbers: Unseen::Missing,
            lists_only_tested: false,
            none_is_unseen: false,
            missing_marker: None,
            dropped: false,
            keeps_hashes: false,
            seen_labels: BTreeMap::new(),
        };
        self.features.get(&feature).unwrap_or(&PLAIN)
    }

    /// What an input is rounded to.
    pub fn precision(&self, input: Input) -> Precision {
        self.feature(input.0).precision.unwrap_or(self.rules.precision)
    }

    /// Whether a number stands for a missing value of an input, as -999 may. Zero never does, since it
    /// is an ordinary number too; see [`Schema::reads_zero_as_missing`].
    pub fn is_marker(&self, input: Input, value: f64) -> bool {
        let round = |number: f64| self.precision(input).round(number);
        value != 0.0 && self.marker(input).is_some_and(|marker| round(marker) == round(value))
    }

    /// Whether any number stands for a missing value of an input.
    pub fn has_marker(&self, input: Input) -> bool {
        self.marker(input).is_some()
    }

    /// Whether the model cannot tell an input's zero from a missing value.
    pub fn reads_zero_as_missing(&self, input: Input) -> bool {
        self.marker(input) == Some(0.0) || self.feature(input.0).missing == Missing::IncludesZero
    }

    fn marker(&self, input: Input) -> Option<f64> {
        self.feature(input.0).missing_marker.or(self.rules.missing_marker)
    }

    /// The feature's name, or `f0`, `f1` and so on if the model has no names.
    pub fn name(&self, feature: usize) -> Cow<'_, str> {
        match self.names.as_deref().and_then(|names| names.get(feature)) {
            Some(name) => name.into(),
            None => format!("f{feature}").into(),
        }
    }

    /// The input value that gives a code in a split's [`CategorySet`](crate::CategorySet), unless
    /// the model has only a hash of its label.
    pub fn value_of_code(&self, input: Input, code: u32) -> Option<f64> {
        match &self.feature(input.0).categories {
            Some(Categories::Numbers(numbers)) => numbers.get(code as usize).copied(),
            Some(Categories::Hashes { .. }) => {
                let value = rules::hashed_stand_in(Some(code as usize));
                self.label(input.0, value).map(|_| value)
            }
            _ => Some(code.into()),
        }
    }

    /// The label that an input value stands for, if the model knows it.
    pub fn label(&self, feature: usize, value: f64) -> Option<&str> {
        match self.feature(feature).categories.as_ref()? {
            Categories::Labels { labels, .. } if value >= 0.0 => {
                labels.get(value as usize).map(Label::spelling)
            }
            Categories::Labels { unseen: Unseen::Other, .. } if value < 0.0 => {
                Some("an unseen label")
            }
            Categories::Hashes { hashes, labels } => {
                let seen = &self.feature(feature).seen_labels;
                if !value.is_nan()
                    && let Some(label) = seen.get(&rules::hash_of_input(hashes, value))
                {
                    return Some(label);
                }
                let hash = *hashes.get(rules::hashed_code(hashes, value)?)?;
                labels.iter().map(String::as_str).find(|label| rules::label_hash(label) == hash)
            }
            _ => None,
        }
    }

    /// Gives the unplaced lists of labels, in order, to `inputs`, which are increasing.
    pub fn place_labels(&mut self, inputs: &[Input]) {
        for (input, labels) in inputs.iter().zip(std::mem::take(&mut self.unplaced_labels)) {
            let categories = Categories::Labels { labels, unseen: Unseen::Missing };
            self.features.entry(input.0).or_default().categories = Some(categories);
        }
    }
}
