//! Turns a cell of a table into the number that stands for it in an input array.
//!
//! A category cell is first tried exactly as written: a label may be `NA`, start with a zero or end
//! in a space. Only then is it trimmed, read as a number, or read as missing.

use std::collections::HashMap;

use super::rules::{hashed_stand_in, label_hash, position};
use super::{Categories, Missing, Schema, Unseen};

const MISSING_WORDS: [&str; 8] = ["", "na", "nan", "null", "none", "n/a", "#n/a", "<na>"];

/// The character between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1.5`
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
            let is = |word: &str| text.eq_ignore_ascii_case(word);
            let truth = (is("true") || is("false")).then(|| f64::from(is("true")));
            truth.or_else(|| MISSING_WORDS.into_iter().any(is).then_some(f64::NAN))
        })
    }
}

/// How a numeric label is written, so that 3 and 3.0 are one label, as are 0 and -0.
pub fn number_label(number: f64) -> String {
    (number + 0.0).to_string()
}

/// A cell that was read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cell {
    /// The number to put in the input array.
    pub value: f64,
    /// Whether it is a label that training never saw, which deserves a notice.
    pub unseen: bool,
}

impl Cell {
    fn seen(value: f64) -> Self {
        Self { value, unseen: false }
    }
}

/// Why a cell cannot be read. Each message continues a sentence that starts with the cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum CellError {
    #[error("is not a number")]
    NotANumber,
    #[error("is a label, but the model knows this feature's categories only by their codes")]
    LabelForCodes,
    #[error(
        "is a label that the model has never seen, and its library gives no prediction for that"
    )]
    UnseenLabel,
    #[error("is a missing value, and the model's library gives no prediction for that")]
    MissingRefused,
}

/// Reads the cells of one feature. Get one from [`Schema::cell_reader`]; the default reads numbers.
#[derive(Debug, Clone, Default)]
pub struct CellReader {
    categories: Option<Categories>,
    values: HashMap<String, f64>,
    refuses_missing: bool,
}

impl Schema {
    /// A reader for the cells of `feature`.
    pub fn cell_reader(&self, feature: usize) -> CellReader {
        let categories = self.feature(feature).categories.clone();
        let values = match &categories {
            Some(Categories::Labels { labels, .. }) => labels
                .iter()
                .enumerate()
                .map(|(code, label)| (label.clone(), code as f64))
                .collect(),
            Some(Categories::Hashes { hashes, labels }) => {
                let value = |label| hashed_stand_in(hashes.binary_search(&label_hash(label)).ok());
                labels.iter().map(|label| (label.clone(), value(label))).collect()
            }
            _ => HashMap::new(),
        };
        let refuses_missing = self.feature(feature).missing == Missing::Refused;
        CellReader { categories, values, refuses_missing }
    }
}

impl CellReader {
    /// A reader that gives each of these labels its position, and refuses any other.
    pub fn of_labels(labels: &[String]) -> Self {
        let mut schema = Schema::new(super::Width::Exactly(1));
        schema.features.entry(0).or_default().categories =
            Some(Categories::Labels { labels: labels.to_vec(), unseen: Unseen::Refused });
        schema.cell_reader(0)
    }

    /// A reader that takes a labelled feature's codes instead of its labels.
    pub fn taking_codes(mut self) -> Self {
        if matches!(self.categories, Some(Categories::Labels { .. })) {
            self.categories = Some(Categories::Codes);
            self.values.clear();
        }
        self
    }

    /// Whether the model stores only hashes of this feature's labels, so that a value cannot be
    /// turned back into one.
    pub fn is_hashed(&self) -> bool {
        matches!(self.categories, Some(Categories::Hashes { .. }))
    }

    /// Whether cells are labels, not numbers.
    pub fn takes_labels(&self) -> bool {
        matches!(self.categories, Some(Categories::Labels { .. } | Categories::Hashes { .. }))
    }

    /// Reads text from a file that has no types, such as CSV.
    #[inline]
    pub fn text(&self, text: &str, mark: DecimalMark) -> Result<Cell, CellError> {
        if !self.takes_labels() {
            return self.number(mark.parse(text).ok_or_else(|| self.not_a_number())?);
        }
        let trimmed = text.trim();
        let truth = ["True", "False"].into_iter().find(|word| trimmed.eq_ignore_ascii_case(word));
        let mut spellings = [Some(text), Some(trimmed), truth].into_iter().flatten();
        match (spellings.find_map(|label| self.find(label)), mark.parse(text)) {
            (Some(value), _) => Ok(Cell::seen(value)),
            (None, Some(number)) => self.number(number),
            (None, None) => self.unseen(),
        }
    }

    /// Reads a value that is known to be a label, such as a string in a data frame.
    pub fn label(&self, label: &str) -> Result<Cell, CellError> {
        if !self.takes_labels() {
            return Err(self.not_a_number());
        }
        self.find(label).map_or_else(|| self.unseen(), |value| Ok(Cell::seen(value)))
    }

    /// Reads a number, which is a label if the feature has labels. NaN is missing.
    #[inline]
    pub fn number(&self, number: f64) -> Result<Cell, CellError> {
        match &self.categories {
            _ if number.is_nan() && self.refuses_missing => Err(CellError::MissingRefused),
            _ if number.is_nan() => Ok(Cell::seen(number)),
            None | Some(Categories::Codes) => Ok(Cell::seen(number)),
            Some(Categories::Numbers(numbers)) => {
                Ok(Cell { value: number, unseen: position(numbers, number).is_none() })
            }
            Some(_) => self.label(&number_label(number)),
        }
    }

    fn find(&self, label: &str) -> Option<f64> {
        self.values.get(label).copied().or_else(|| match &self.categories {
            Some(Categories::Hashes { hashes, .. }) => hashes
                .binary_search(&label_hash(label))
                .ok()
                .map(|code| hashed_stand_in(Some(code))),
            _ => None,
        })
    }

    fn unseen(&self) -> Result<Cell, CellError> {
        match &self.categories {
            Some(Categories::Labels { unseen: Unseen::Missing, .. }) => {
                Ok(Cell { value: f64::NAN, unseen: true })
            }
            // Without the stored labels, one that no split tests may well have been seen.
            Some(Categories::Hashes { labels, .. }) => {
                Ok(Cell { value: hashed_stand_in(None), unseen: !labels.is_empty() })
            }
            _ => Err(CellError::UnseenLabel),
        }
    }

    fn not_a_number(&self) -> CellError {
        match self.categories {
            Some(Categories::Codes) => CellError::LabelForCodes,
            _ => CellError::NotANumber,
        }
    }
}
