//! One value of a table.

use std::borrow::Cow;

use treeshap_core::number_label;

use super::spelling::{plain_time, truth_word};
use crate::words::excerpt;

const MISSING_WORDS: [&str; 8] = ["", "na", "nan", "null", "none", "n/a", "#n/a", "<na>"];

/// One value of a table, with the type that the table gives it.
#[derive(Debug, Clone, PartialEq)]
pub enum Cell<'a> {
    /// No value: `null` or `None`.
    Null,
    /// True or false.
    Truth(bool),
    /// A whole number.
    Integer(i128),
    /// Any other number. NaN is missing.
    Number(f64),
    /// Text, which stays that text: `"None"` is not missing, and `"007"` is not 7.
    Text(Cow<'a, str>),
    /// A date or a time, in ISO 8601.
    Time(Cow<'a, str>),
    /// A cell without a type, as in CSV. It is the only kind that is read in more than one way.
    Written(Cow<'a, str>),
}

impl Cell<'_> {
    /// The same, borrowing its text.
    pub fn borrowed(&self) -> Cell<'_> {
        self.map_text(Cow::Borrowed)
    }

    /// The same, owning its text.
    pub fn to_static(&self) -> Cell<'static> {
        self.map_text(|text| text.to_owned().into())
    }

    fn map_text<'s, 'b>(&'s self, keep: impl Fn(&'s str) -> Cow<'b, str>) -> Cell<'b> {
        match self {
            Self::Null => Cell::Null,
            Self::Truth(truth) => Cell::Truth(*truth),
            Self::Integer(integer) => Cell::Integer(*integer),
            Self::Number(number) => Cell::Number(*number),
            Self::Text(text) => Cell::Text(keep(text)),
            Self::Time(text) => Cell::Time(keep(text)),
            Self::Written(text) => Cell::Written(keep(text)),
        }
    }

    /// How it is written, unless it holds no value. Spaces around a written cell are left out.
    pub fn spelling(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Null => return None,
            Self::Number(number) if number.is_nan() => return None,
            Self::Written(text) if text.trim().is_empty() => return None,
            Self::Truth(truth) => if *truth { "True" } else { "False" }.into(),
            Self::Integer(integer) => integer.to_string().into(),
            Self::Number(number) => number_label(*number).into(),
            Self::Text(text) => text.as_ref().into(),
            Self::Time(text) => plain_time(text).map_or(text.as_ref().into(), Cow::Owned),
            Self::Written(text) => text.trim().into(),
        })
    }

    /// How a message shows it.
    pub(crate) fn quoted(&self) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Number(number) => number.to_string(),
            Self::Text(text) | Self::Time(text) | Self::Written(text) => excerpt(text),
            _ => self.spelling().unwrap_or_default().into(),
        }
    }

    /// Whether it is text that is no number, and so must be a label.
    pub(crate) fn is_words(&self, mark: DecimalMark) -> bool {
        match self {
            Self::Text(_) => true,
            Self::Written(text) => mark.parse(text).is_none(),
            _ => false,
        }
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<f64> for Cell<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<i64> for Cell<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(integer.into())
    }
}

impl From<bool> for Cell<'_> {
    fn from(truth: bool) -> Self {
        Self::Truth(truth)
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// How a table writes its cells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dialect {
    /// Its decimal mark.
    pub mark: DecimalMark,
    /// Whether it puts a space after each separator, which is then no part of a label.
    pub is_padded: bool,
    /// Whether a [`Cell::Null`] is Python's `None`, which scikit-learn tells from a missing value.
    pub null_is_none: bool,
}

/// The character between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1.5`
    #[default]
    Point,
    /// `1,5`
    Comma,
}

impl DecimalMark {
    /// Reads a number, `true` or `false`, or a word for missing such as `NA`, which gives NaN.
    #[inline]
    pub fn parse(self, text: &str) -> Option<f64> {
        let text = text.trim();
        let number = match self {
            Self::Point => text.parse(),
            Self::Comma if text.contains('.') => return None,
            Self::Comma => text.replace(',', ".").parse(),
        };
        number.ok().or_else(|| {
            let is_missing = MISSING_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word));
            if is_missing { Some(f64::NAN) } else { truth_word(text).map(f64::from) }
        })
    }
}
