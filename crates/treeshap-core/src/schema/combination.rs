//! Columns that are made from several inputs at once, as CatBoost's combinations of categories are.
//!
//! The parts of a row are hashed into a key, and the key's place in a list is its category. No test
//! on single inputs can stand for that, so a kernel that mixes two rows must mix them part by part.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::rules::{NO_CATEGORY, hash_of_prepared};
use super::{Categories, Input, Schema};

/// CatBoost's multiplier for keys.
const MULTIPLIER: u64 = 0x4906_ba49_4954_cb65;

/// A categorical column that is derived from several inputs. Splits number the combinations after
/// the inputs.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
pub struct Combination {
    /// In the order in which they are hashed.
    pub parts: Vec<Part>,
    /// The key of each code. Any other key is in no split's set.
    pub keys: Arc<[u64]>,
}

/// What one input adds to a key.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
pub struct Part {
    /// The input.
    pub input: Input,
    /// What is taken of it.
    pub takes: Takes,
    /// What it adds when the input is missing: a hash as its signed 32 bits, or 0 or 1.
    pub missing: i32,
}

/// What a [`Part`] takes of its input.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Takes {
    /// The hash of its label.
    Label,
    /// 1 if its label has this hash, else 0.
    Is(u32),
    /// 1 if it is above this number, else 0.
    Above(f64),
}

impl Combination {
    /// The key so far, with one more part's term. A key starts at 0.
    pub fn extend_key(key: u64, term: i32) -> u64 {
        MULTIPLIER.wrapping_mul(key.wrapping_add(MULTIPLIER.wrapping_mul(i64::from(term) as u64)))
    }

    /// The hash of the label that has this key when it is the only part, if any has.
    pub fn hash_of_key(key: u64) -> Option<u32> {
        // Newton's iteration doubles the right bits of an odd number's inverse each time.
        let refine = |it: u64, _| it.wrapping_mul(2_u64.wrapping_sub(MULTIPLIER.wrapping_mul(it)));
        let inverse = (0..6).fold(MULTIPLIER, refine);
        let term = key.wrapping_mul(inverse).wrapping_mul(inverse) as i32;
        (Self::extend_key(0, term) == key).then_some(term as u32)
    }

    /// Whether it takes a label, and each part has an input of the kind that it takes.
    pub(crate) fn suits(&self, schema: &Schema) -> bool {
        let fits = |part: &Part| {
            let feature = schema.feature(part.input.0);
            let is_hashed = matches!(feature.categories, Some(Categories::Hashes { .. }));
            part.input.0 < schema.width.least()
                && match part.takes {
                    Takes::Above(border) => feature.categories.is_none() && border.is_finite(),
                    _ => is_hashed && feature.keeps_hashes,
                }
        };
        self.parts.iter().all(fits) && self.parts.iter().any(|part| part.takes == Takes::Label)
    }
}

/// A [`Combination`], ready to be worked out from the columns of its parts.
#[derive(Debug)]
pub struct Combiner {
    parts: Vec<ColumnPart>,
    codes: FxHashMap<u64, u32>,
}

/// A [`Part`] of a [`Combiner`].
#[derive(Debug)]
pub struct ColumnPart {
    /// The part.
    pub part: Part,
    /// The number of its input's column.
    pub column: usize,
    hashes: Arc<[u32]>,
}

impl ColumnPart {
    /// `hashes` are those of its input's codes.
    pub(crate) fn new(part: Part, column: usize, hashes: Arc<[u32]>) -> Self {
        Self { part, column, hashes }
    }

    /// What a prepared value adds to the key.
    #[inline]
    pub fn term(&self, value: f64) -> i32 {
        match self.part.takes {
            _ if value.is_nan() => self.part.missing,
            Takes::Label => hash_of_prepared(&self.hashes, value) as i32,
            Takes::Is(hash) => (hash_of_prepared(&self.hashes, value) == hash).into(),
            Takes::Above(border) => (value > border).into(),
        }
    }

    /// Whether two prepared values give it different terms.
    #[inline]
    pub fn tells_apart(&self, first: f64, second: f64) -> bool {
        first != second && self.term(first) != self.term(second)
    }
}

impl Combiner {
    pub(crate) fn new(parts: Vec<ColumnPart>, keys: &[u64]) -> Self {
        Self { parts, codes: keys.iter().copied().zip(0..).collect() }
    }

    /// Its parts.
    pub fn parts(&self) -> &[ColumnPart] {
        &self.parts
    }

    /// The parts that take a whole label. Without a background, CatBoost credits these alone.
    pub fn label_parts(&self) -> impl Iterator<Item = &ColumnPart> {
        self.parts.iter().filter(|it| it.part.takes == Takes::Label)
    }

    /// The column's value, where `value` gives the prepared value of each part's column.
    #[inline]
    pub fn code(&self, mut value: impl FnMut(&ColumnPart) -> f64) -> f64 {
        let extend = |key, part: &ColumnPart| Combination::extend_key(key, part.term(value(part)));
        let key = self.parts.iter().fold(0, extend);
        self.codes.get(&key).map_or(NO_CATEGORY, |&code| code.into())
    }
}
