//! An input's value as users know it: a number or a label.

use treeshap_core::{Categories, Input, Schema};
use treeshap_plot::spell_input;

use super::{Kind, Value};
use crate::Cases;

/// The value of an input.
#[derive(Debug, Clone, PartialEq)]
pub enum InputValue {
    /// A number, or the code of a category without labels. NaN is missing.
    Number(f64),
    /// A label.
    Label(String),
}

impl InputValue {
    /// What a number stands for in some rows.
    pub(super) fn of(cases: &Cases, input: Input, value: f64) -> Self {
        cases.label(input, value).map_or(Self::Number(value), |label| Self::Label(label.into()))
    }

    /// The kind of a field that may hold the value of any input of a model.
    pub(super) fn kind(schema: &Schema) -> Kind {
        let has_labels = schema.features.values().any(|feature| {
            matches!(
                feature.categories,
                Some(Categories::Labels { .. } | Categories::Hashes { .. })
            )
        });
        if has_labels { Kind::Text } else { Kind::Number }
    }

    /// In full, so that reading it back gives the same value.
    pub fn spell(&self, cases: &Cases, input: Input) -> String {
        match self {
            Self::Label(label) => label.clone(),
            &Self::Number(number) => spell_input(cases.schema(), input, number),
        }
    }
}

impl<'a> From<&'a InputValue> for Value<'a> {
    fn from(value: &'a InputValue) -> Self {
        match value {
            InputValue::Number(number) if number.is_nan() => Self::Null,
            InputValue::Number(number) => Self::Number(*number),
            InputValue::Label(label) => Self::Text(label),
        }
    }
}
