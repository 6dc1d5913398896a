//! Turns a value of a feature into the number that stands for it in an input array.

use std::collections::HashMap;

use super::rules::{hashed_stand_in, label_hash, position, stand_in_with_hash, unseen_stand_in};
use super::{Categories, Feature, Label, Missing, Unseen, number_label};

/// What stands for a value in an input array.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Encoded {
    /// The number to put in the array.
    pub value: f64,
    /// Whether it is a label that training never saw, which deserves a notice.
    pub is_unseen: bool,
}

impl Encoded {
    /// A value that needs no notice.
    pub fn seen(value: f64) -> Self {
        Self { value, is_unseen: false }
    }
}

/// Why a value has no number. Each message continues a sentence that starts with the value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ValueError {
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
    #[error("is a number that the model's preprocessing does not take")]
    NumberRefused,
}

/// Encodes the values of one feature, as its library does.
#[derive(Debug, Clone, Default)]
pub struct Codebook {
    feature: Feature,
    /// The value of each label that text may mean.
    texts: HashMap<String, f64>,
    /// The value of each label that a number may mean, by its spelling.
    numerals: HashMap<String, f64>,
    null: Option<f64>,
}

impl Codebook {
    /// The codebook of a feature, which [`Schema::feature`](super::Schema::feature) gives.
    pub fn new(feature: &Feature) -> Self {
        let mut book = Self { feature: feature.clone(), ..Self::default() };
        match &feature.categories {
            Some(Categories::Labels { labels, .. }) => {
                for (code, label) in labels.iter().enumerate() {
                    book.add(label, code as f64);
                }
            }
            Some(Categories::Hashes { hashes, labels }) => {
                for label in labels {
                    let value = if feature.keeps_hashes {
                        stand_in_with_hash(hashes, label)
                    } else {
                        hashed_stand_in(hashes.binary_search(&label_hash(label)).ok())
                    };
                    book.add(&Label::Plain(label.clone()), value);
                }
            }
            _ => {}
        }
        book
    }

    fn add(&mut self, label: &Label, value: f64) {
        match label {
            Label::Text(text) => _ = self.texts.insert(text.clone(), value),
            Label::Number(numeral) => _ = self.numerals.insert(numeral.clone(), value),
            Label::Null => self.null = Some(value),
            Label::Plain(spelling) => {
                self.texts.insert(spelling.clone(), value);
                self.numerals.insert(spelling.clone(), value);
            }
        }
    }

    /// The feature.
    pub fn feature(&self) -> &Feature {
        &self.feature
    }

    /// Whether its values are labels, not numbers or codes.
    pub fn takes_labels(&self) -> bool {
        matches!(
            self.feature.categories,
            Some(Categories::Labels { .. } | Categories::Hashes { .. })
        )
    }

    /// Encodes text, which is never read as a number or as missing.
    pub fn text(&self, text: &str) -> Result<Encoded, ValueError> {
        self.find_text(text).map_or_else(|| self.unseen_label(text), Ok)
    }

    /// Encodes a number, which is a label if the feature has labels. NaN is missing.
    #[inline]
    pub fn number(&self, number: f64) -> Result<Encoded, ValueError> {
        if number.is_nan() {
            return match self.feature.missing {
                Missing::Refused => Err(ValueError::MissingRefused),
                _ => Ok(Encoded::seen(number)),
            };
        }
        match &self.feature.categories {
            None if self.feature.refuses(number) => Err(ValueError::NumberRefused),
            None | Some(Categories::Codes) => Ok(Encoded::seen(number)),
            Some(Categories::Numbers(_)) if self.feature.refuses(number) => {
                Err(ValueError::UnseenLabel)
            }
            Some(Categories::Numbers(_)) if self.feature.lists_only_tested => {
                Ok(Encoded::seen(number))
            }
            Some(Categories::Numbers(numbers)) => {
                let rounded = self.feature.precision.unwrap_or_default().round(number);
                Ok(Encoded { value: number, is_unseen: position(numbers, rounded).is_none() })
            }
            Some(_) => {
                let numeral = number_label(number);
                self.find_numeral(&numeral).map_or_else(|| self.unseen_label(&numeral), Ok)
            }
        }
    }

    /// Encodes the absence of a value, which is missing unless the library made a category of it.
    pub fn null(&self) -> Result<Encoded, ValueError> {
        match self.null {
            Some(value) => Ok(Encoded::seen(value)),
            None => self.number(f64::NAN),
        }
    }

    /// The label that is this text, if the model knows it.
    pub fn find_text(&self, text: &str) -> Option<Encoded> {
        self.texts.get(text).copied().or_else(|| self.find_hash(text)).map(Encoded::seen)
    }

    /// The label that is the number or truth value with this spelling, if the model knows it.
    pub fn find_numeral(&self, numeral: &str) -> Option<Encoded> {
        self.numerals.get(numeral).copied().or_else(|| self.find_hash(numeral)).map(Encoded::seen)
    }

    fn find_hash(&self, label: &str) -> Option<f64> {
        let Some(Categories::Hashes { hashes, .. }) = &self.feature.categories else { return None };
        let code = hashes.binary_search(&label_hash(label)).ok()?;
        Some(hashed_stand_in(Some(code)))
    }

    /// What becomes of a label that the model does not know.
    pub fn unseen(&self) -> Result<Encoded, ValueError> {
        self.unseen_label("")
    }

    /// The same for one with this spelling.
    pub fn unseen_label(&self, spelling: &str) -> Result<Encoded, ValueError> {
        match &self.feature.categories {
            None | Some(Categories::Numbers(_)) => Err(ValueError::NotANumber),
            Some(Categories::Codes) => Err(ValueError::LabelForCodes),
            Some(Categories::Labels { unseen: Unseen::Refused, .. }) => {
                Err(ValueError::UnseenLabel)
            }
            Some(Categories::Labels { unseen: Unseen::Missing, .. }) => {
                Ok(Encoded { value: f64::NAN, is_unseen: true })
            }
            Some(Categories::Labels { unseen: Unseen::Other, .. }) => {
                Ok(Encoded { value: unseen_stand_in(spelling), is_unseen: true })
            }
            // Without the stored labels, one that no split tests may well have been seen.
            Some(Categories::Hashes { hashes, labels }) => {
                let value = if self.feature.keeps_hashes {
                    stand_in_with_hash(hashes, spelling)
                } else {
                    hashed_stand_in(None)
                };
                Ok(Encoded { value, is_unseen: !labels.is_empty() })
            }
        }
    }
}
