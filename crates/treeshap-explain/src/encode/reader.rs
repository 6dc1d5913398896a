//! Reads one feature's cells. Typed cells are taken as they are; only a written one has several
//! readings, and it falls back to another only where it cannot be a label that training saw.

use std::borrow::Cow;
use std::collections::HashMap;

use treeshap_core::{Categories, Codebook, Encoded, Feature, ValueError, number_label};

use crate::table::{decimals, plain_number, plain_time, truth_word};
use crate::{Cell, DecimalMark, Dialect, Error, ErrorKind, Remedy};

/// Why a cell has no number.
#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    Value(ValueError),
    /// Training saw both the number and the text with this spelling.
    NumberOrText,
}

impl From<ValueError> for Fault {
    fn from(error: ValueError) -> Self {
        Self::Value(error)
    }
}

type Reading = Result<Encoded, Fault>;

#[derive(Debug, Clone, Default)]
pub(super) struct FeatureReader {
    book: Codebook,
    /// The labels that are dates or times, by their plain spelling.
    times: HashMap<String, Encoded>,
}

impl FeatureReader {
    pub fn new(feature: &Feature) -> Self {
        let mut times = HashMap::new();
        if let Some(Categories::Labels { labels, .. }) = &feature.categories {
            for (code, label) in labels.iter().enumerate() {
                if let Some(time) = plain_time(label.spelling()) {
                    times.insert(time, Encoded::seen(code as f64));
                }
            }
        }
        Self { book: Codebook::new(feature), times }
    }

    /// A reader that takes a labelled feature's codes in place of its labels.
    pub fn of_codes(feature: &Feature) -> Self {
        match feature.categories {
            Some(Categories::Labels { .. }) => {
                Self::new(&Feature { categories: Some(Categories::Codes), ..feature.clone() })
            }
            _ => Self::new(feature),
        }
    }

    pub fn book(&self) -> &Codebook {
        &self.book
    }

    pub fn categories(&self) -> Option<&Categories> {
        self.book.feature().categories.as_ref()
    }

    /// Whether the model stores only hashes of the labels, so that a value cannot be spelt again.
    pub fn is_hashed(&self) -> bool {
        matches!(self.categories(), Some(Categories::Hashes { .. }))
    }

    /// Whether any text at all may be a label that training saw.
    pub fn lacks_list(&self) -> bool {
        matches!(self.categories(), Some(Categories::Hashes { labels, .. }) if labels.is_empty())
    }

    #[inline]
    pub fn read(&self, cell: &Cell<'_>, dialect: Dialect) -> Reading {
        if self.book.takes_labels() {
            return self.label(cell, dialect);
        }
        let number = match cell {
            Cell::Null => Some(f64::NAN),
            Cell::Truth(truth) => Some(f64::from(*truth)),
            Cell::Integer(integer) => Some(*integer as f64),
            Cell::Number(number) => Some(*number),
            Cell::Written(text) => dialect.mark.parse(text),
            Cell::Text(text) if self.categories().is_none() => plain_number(text),
            Cell::Text(_) | Cell::Time(_) => None,
        };
        Ok(number.map_or_else(|| self.book.unseen(), |number| self.book.number(number))?)
    }

    fn label(&self, cell: &Cell<'_>, dialect: Dialect) -> Reading {
        let found = match cell {
            Cell::Null if dialect.null_is_none && self.book.feature().none_is_unseen => {
                return Ok(self.book.unseen_label("None")?);
            }
            Cell::Null => return Ok(self.book.null()?),
            Cell::Number(number) if number.is_nan() => return Ok(self.book.number(*number)?),
            Cell::Written(text) if self.lacks_list() => {
                return self.hashed_as_written(text, dialect);
            }
            Cell::Written(text) => return self.written(text, dialect.mark),
            Cell::Truth(truth) => self.truth(*truth),
            Cell::Integer(integer) => self.numeral(&integer.to_string()),
            Cell::Number(number) => self.numeral(&number_label(*number)),
            Cell::Text(text) => self.book.find_text(text),
            Cell::Time(text) => self.book.find_text(text).or_else(|| self.time(text)),
        };
        Ok(found.map_or_else(|| self.book.unseen_label(&self.spell(cell)), Ok)?)
    }

    /// A cell's label, as its library spells it.
    pub fn spell<'c>(&self, cell: &'c Cell<'_>) -> Cow<'c, str> {
        match cell {
            Cell::Truth(truth) if self.is_hashed() => if *truth { "1" } else { "0" }.into(),
            _ => cell.spelling().unwrap_or_default(),
        }
    }

    /// To CatBoost the truth values are the labels 1 and 0, and in Python they equal those.
    fn truth(&self, truth: bool) -> Option<Encoded> {
        let (word, digit) = if truth { ("True", "1") } else { ("False", "0") };
        let as_word = if self.is_hashed() { None } else { self.book.find_numeral(word) };
        as_word.or_else(|| self.book.find_numeral(digit))
    }

    fn numeral(&self, numeral: &str) -> Option<Encoded> {
        let other_spelling = match numeral {
            _ if self.is_hashed() => None,
            "1" => Some("True"),
            "0" => Some("False"),
            "inf" => Some("Infinity"),
            "-inf" => Some("-Infinity"),
            _ => None,
        };
        self.book.find_numeral(numeral).or_else(|| self.book.find_numeral(other_spelling?))
    }

    fn time(&self, text: &str) -> Option<Encoded> {
        self.times.get(&plain_time(text)?).copied()
    }

    fn written(&self, text: &str, mark: DecimalMark) -> Reading {
        let trimmed = text.trim();
        for spelling in [text, trimmed] {
            match (self.book.find_text(spelling), self.book.find_numeral(spelling)) {
                (Some(text), Some(number)) if text != number => return Err(Fault::NumberOrText),
                (Some(found), _) | (_, Some(found)) => return Ok(found),
                (None, None) => {}
            }
        }
        let found = match (truth_word(trimmed), mark.parse(text)) {
            (Some(truth), _) => self
                .book
                .find_text(if truth { "True" } else { "False" })
                .or_else(|| self.truth(truth)),
            (_, Some(number)) if trimmed.eq_ignore_ascii_case("nan") => {
                return Ok(self.book.number(number)?);
            }
            (_, Some(number)) if number.is_nan() => return Ok(self.book.null()?),
            (_, Some(number)) => self.numeral(&number_label(number)),
            (_, None) => self.time(trimmed),
        };
        let spelling = if self.is_hashed() { text } else { trimmed };
        Ok(found.map_or_else(|| self.book.unseen_label(spelling), Ok)?)
    }

    /// A label that no split tests may still be one that training saw, so no other spelling is tried.
    /// If another would have changed the result, the cell is marked for a notice.
    fn hashed_as_written(&self, text: &str, dialect: Dialect) -> Reading {
        let text = if dialect.is_padded { text.trim() } else { text };
        if let Some(found) = self.book.find_text(text) {
            return Ok(found);
        }
        if text.trim().is_empty() {
            return Ok(self.book.null()?);
        }
        let untested = self.book.unseen_label(text)?;
        let is_doubtful = self
            .written(text, dialect.mark)
            .map_or(true, |other| other.value >= 0.0 || other.value.is_nan());
        Ok(Encoded { is_unseen: is_doubtful, ..untested })
    }
}

impl Fault {
    /// The error for a cell, without its place.
    pub fn about(self, cell: &Cell<'_>, mark: DecimalMark, has_unplaced_labels: bool) -> Error {
        let say = |fault: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Cell, format!("{} {fault}", cell.quoted()))
        };
        let Self::Value(error) = self else {
            return say(
                &"is a label both as a number and as text, which CSV cannot tell apart; use Parquet or JSON Lines",
            );
        };
        match (error, cell) {
            (ValueError::NotANumber, Cell::Written(text))
                if let Some((doubt, remedy)) = decimals::doubt(text, mark) =>
            {
                remedy.into_iter().fold(say(&doubt), Error::with_remedy)
            }
            (ValueError::NotANumber | ValueError::LabelForCodes, _) if has_unplaced_labels => {
                let fault = format!(
                    "{error}, and the model stores labels without saying for which columns"
                );
                say(&fault).with_remedy(Remedy::LabelColumns)
            }
            (ValueError::NotANumber, Cell::Text(text)) if mark.parse(text).is_some() => say(
                &"is text, which is not read as a number or as missing; give the column a numeric type",
            ),
            (ValueError::LabelForCodes, _) => say(&error).with_remedy(Remedy::Categories),
            (ValueError::UnseenLabel, _) if !cell.is_words(mark) => {
                say(&error).with_remedy(Remedy::Codes)
            }
            _ => say(&error),
        }
    }
}
