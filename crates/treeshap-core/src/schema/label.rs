//! The labels of categories.

/// A category's label. Libraries tell the number 1 from the text `"1"`, so a label that could be
/// either says which it is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Label {
    /// Text that spells a number or a truth value.
    Text(String),
    /// A number as [`number_label`] writes it, or `True` or `False`.
    Number(String),
    /// Python's `None`, where the library made a category of it.
    #[cfg_attr(feature = "serde", serde(untagged))]
    Null,
    /// Any value with this spelling.
    #[cfg_attr(feature = "serde", serde(untagged))]
    Plain(String),
}

impl Label {
    /// The label that is this text and nothing else.
    pub fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        let spells_number = text.parse().is_ok_and(|number| number_label(number) == text);
        if spells_number || text == "True" || text == "False" {
            Self::Text(text)
        } else {
            Self::Plain(text)
        }
    }

    /// How it is written.
    pub fn spelling(&self) -> &str {
        match self {
            Self::Text(text) | Self::Number(text) | Self::Plain(text) => text,
            Self::Null => "None",
        }
    }
}

impl From<&str> for Label {
    fn from(spelling: &str) -> Self {
        Self::Plain(spelling.into())
    }
}

/// How a numeric label is written, so that 3 and 3.0 are one label, as are 0 and -0.
pub fn number_label(number: f64) -> String {
    (number + 0.0).to_string()
}
