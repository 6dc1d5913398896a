//! The one place where an input number becomes what the splits see, for rows and background alike.

use super::{Categories, Combiner, Feature, Input, Missing, Schema, Unseen, number_label};

/// The prepared value of a category that no split's set holds.
pub(super) const NO_CATEGORY: f64 = -1.0;

/// The habits of a training library that hold for every feature.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct InputRules {
    /// What inputs are rounded to.
    pub precision: Precision,
    /// Inputs no larger than this in magnitude become zero.
    pub zero_band: f64,
    /// A number that means missing, as NaN does. It is compared after rounding.
    pub missing_marker: Option<f64>,
    /// How a fractional category code becomes a whole one.
    pub code_rounding: CodeRounding,
    /// Whether an entry that a sparse matrix leaves out is missing rather than zero.
    pub absent_is_missing: bool,
}

/// The floating-point type that a library rounds its inputs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Precision {
    /// To nearest `f32`, ties to even.
    F32,
    /// Not rounded.
    #[default]
    F64,
}

impl Precision {
    /// The nearest number of this precision.
    #[inline(always)]
    pub fn round(self, value: f64) -> f64 {
        if self == Self::F32 { f64::from(value as f32) } else { value }
    }

    /// The next number of this precision above one that has it.
    pub fn above(self, value: f64) -> f64 {
        if self == Self::F32 { f64::from((value as f32).next_up()) } else { value.next_up() }
    }

    /// The greatest number of this precision that is at most `value`.
    pub fn at_most(self, value: f64) -> f64 {
        let rounded = self.round(value);
        if rounded > value { -self.above(-rounded) } else { rounded }
    }
}

/// How a fractional category code becomes a whole one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum CodeRounding {
    /// -0.5 is no category.
    #[default]
    Down,
    /// -0.5 is category 0.
    TowardZero,
}

/// What splits test: a number derived from an [`Input`], by rules of its own.
///
/// Everything outside the model goes from a column to its input and never back, so an input may
/// have several columns or none.
#[derive(Debug)]
pub struct Column {
    input: Input,
    categorical: bool,
    rules: InputRules,
    description: Feature,
    combiner: Option<Box<Combiner>>,
}

impl Column {
    /// The column of an input that is tested against sets of categories, or as a number.
    pub fn new(schema: &Schema, input: Input, categorical: bool) -> Self {
        let description = schema.feature(input.0).clone();
        let rules = InputRules { precision: schema.precision(input), ..schema.rules };
        Self { input, categorical, rules, description, combiner: None }
    }

    pub(crate) fn combined(self, combiner: Combiner) -> Self {
        Self { combiner: Some(Box::new(combiner)), ..self }
    }

    /// How it is made, if it is a [`Combination`](super::Combination).
    #[inline]
    pub fn combiner(&self) -> Option<&Combiner> {
        self.combiner.as_deref()
    }

    /// What it is derived from. A combination has a number past those of the inputs.
    pub fn input(&self) -> Input {
        self.input
    }

    /// Whether splits test it against sets of categories.
    pub fn is_categorical(&self) -> bool {
        self.categorical
    }

    pub(crate) fn refuses_missing(&self) -> bool {
        self.description.missing == Missing::Refused
    }

    pub(crate) fn may_refuse(&self) -> bool {
        self.refuses_missing() || self.description.has_limits()
    }

    /// The position of the first of the input's values that its feature [refuses](Feature::refuses).
    #[inline(always)]
    pub(crate) fn first_refused(&self, values: &[f64]) -> Option<usize> {
        if !self.description.has_limits() {
            return None;
        }
        values.iter().position(|&value| self.description.refuses(value))
    }

    /// The numbers just above which an input's value may start or stop being read as another: as
    /// zero, as missing or as refused. They are not rounded.
    pub fn special_cuts(&self) -> Vec<f64> {
        let InputRules { precision, zero_band, missing_marker, .. } = self.rules;
        let mut cuts = Vec::new();
        if zero_band > 0.0 || self.description.missing == Missing::IncludesZero {
            cuts.extend([(-zero_band).next_down(), zero_band]);
        }
        for marker in missing_marker.into_iter().chain(self.description.missing_marker) {
            let marker = precision.round(marker);
            cuts.extend([marker.next_down(), marker]);
        }
        cuts.extend(self.description.refused.iter().flat_map(|refused| refused.cuts.iter()));
        cuts
    }

    /// Turns the input's values into the column's. Each rule is its own loop so that it vectorises.
    #[inline(always)]
    pub fn prepare(&self, values: &mut [f64]) {
        let rules = &self.rules;
        match &self.description.categories {
            Some(Categories::Numbers(numbers)) => {
                let precision = self.description.precision.unwrap_or_default();
                let is_other = self.description.unseen_numbers == Unseen::Other;
                return map(values, |x| match position(numbers, precision.round(x)) {
                    Some(code) => code as f64,
                    None if is_other && !x.is_nan() => NO_CATEGORY,
                    None => f64::NAN,
                });
            }
            Some(Categories::Hashes { hashes, .. }) if self.description.keeps_hashes => {
                return map(values, |x| match x {
                    _ if x.is_nan() => x,
                    _ if is_stand_in(x) => x.floor(),
                    _ => prepared_of_hash(hashes, hash_of_input(hashes, x)),
                });
            }
            Some(Categories::Hashes { hashes, .. }) => {
                let code = |x| hashed_code(hashes, x).map_or(NO_CATEGORY, |code| code as f64);
                return map(values, |x| if x.is_nan() { x } else { code(x) });
            }
            _ => {}
        }
        let mut marker = rules.missing_marker;
        if rules.precision == Precision::F32 {
            let round = |x: f64| f64::from(x as f32);
            map(values, round);
            marker = marker.map(round);
        }
        if let Some(marker) = marker {
            map(values, |x| if x == marker { f64::NAN } else { x });
        }
        if rules.zero_band > 0.0 {
            map(values, |x| if x.abs() <= rules.zero_band { 0.0 } else { x });
        }
        if self.categorical {
            match rules.code_rounding {
                CodeRounding::Down => map(values, f64::floor),
                CodeRounding::TowardZero => map(values, f64::trunc),
            }
        } else if self.description.missing == Missing::IncludesZero {
            map(values, |x| if x == 0.0 { f64::NAN } else { x });
        }
    }
}

#[inline(always)]
fn map(values: &mut [f64], f: impl Fn(f64) -> f64) {
    for value in values {
        *value = f(*value);
    }
}

pub(super) fn position(increasing: &[f64], number: f64) -> Option<usize> {
    let position = increasing.partition_point(|&other| other < number);
    (increasing.get(position) == Some(&number)).then_some(position)
}

/// CatBoost's hash of a label: the low half of CityHash64, version 1.0.2.
pub(super) fn label_hash(label: &str) -> u32 {
    naive_cityhash::cityhash64(label.as_bytes()) as u32
}

/// The input value for an unseen label of a feature that takes them as [`Unseen::Other`]. Each has
/// its own, so that a result can spell it again.
pub(super) fn unseen_stand_in(label: &str) -> f64 {
    NO_CATEGORY - f64::from(label_hash(label))
}

/// The input value for a hashed label, given its code if it has one. CatBoost reads a whole number
/// as a label and rejects fractions, so fractions are free to stand for text.
pub(super) fn hashed_stand_in(code: Option<usize>) -> f64 {
    code.map_or(NO_CATEGORY, |code| code as f64) + STAND_IN_FRACTION
}

const STAND_IN_FRACTION: f64 = 3.0 / 64.0;

/// The code of an input value that is an integer label or a [`hashed_stand_in`].
pub(super) fn hashed_code(hashes: &[u32], value: f64) -> Option<usize> {
    if value.fract() == STAND_IN_FRACTION {
        return Some(value as usize);
    }
    hashes.binary_search(&label_hash(&number_label(value))).ok()
}

/// For a feature that keeps hashes: the label's code or, if it has none, a negative number that
/// holds its hash. That plus a fraction stands for the label in an input array.
fn prepared_of_hash(hashes: &[u32], hash: u32) -> f64 {
    hashes.binary_search(&hash).map_or(NO_CATEGORY - f64::from(hash), |code| code as f64)
}

pub(super) fn stand_in_with_hash(hashes: &[u32], label: &str) -> f64 {
    prepared_of_hash(hashes, label_hash(label)) + STAND_IN_FRACTION
}

#[inline]
pub(super) fn hash_of_prepared(hashes: &[u32], value: f64) -> u32 {
    if value < 0.0 {
        (NO_CATEGORY - value) as u32
    } else {
        hashes.get(value as usize).copied().unwrap_or_default()
    }
}

fn is_stand_in(value: f64) -> bool {
    value - value.floor() == STAND_IN_FRACTION
}

pub(super) fn hash_of_input(hashes: &[u32], value: f64) -> u32 {
    if is_stand_in(value) {
        hash_of_prepared(hashes, value.floor())
    } else {
        label_hash(&number_label(value))
    }
}
