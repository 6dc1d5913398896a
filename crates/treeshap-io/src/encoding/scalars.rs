//! Values that libraries write in more than one way.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Unexpected, Visitor};
use serde::{Serialize, Serializer};
use treeshap_core::{Label, number_label};

/// A number, or a string for one that JSON cannot hold, such as `"inf"`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Real(pub f64);

/// The visitor methods that hand any number or numeric string to `$wrap`.
macro_rules! visit_numbers {
    ($wrap:expr) => {
        fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
            Ok($wrap(number))
        }

        fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
            Ok($wrap(number as f64))
        }

        fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
            Ok($wrap(number as f64))
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
            text.parse().map($wrap).map_err(|_| E::invalid_value(Unexpected::Str(text), &self))
        }
    };
}

struct RealVisitor;

impl Visitor<'_> for RealVisitor {
    type Value = Real;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    visit_numbers!(Real);
}

impl<'de> Deserialize<'de> for Real {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RealVisitor)
    }
}

impl Serialize for Real {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() {
            serializer.serialize_f64(self.0)
        } else {
            serializer.collect_str(&self.0)
        }
    }
}

/// The `f32` that a decimal stands for. Its `f64` reading would be another threshold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Single(pub f32);

impl Single {
    pub fn get(self) -> f64 {
        self.0.into()
    }
}

impl<'de> Deserialize<'de> for Single {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Real(number) = Real::deserialize(deserializer)?;
        // Rounding twice errs only when the first lands halfway between two f32, as 7.038531e-26
        // does. The shortest decimal of that f64 is then the one in the file.
        let halfway = number.to_bits() & ((1 << 29) - 1) == 1 << 28;
        if halfway && let Ok(single) = number.to_string().parse() {
            return Ok(Self(single));
        }
        Ok(Self(number as f32))
    }
}

/// One number, or a list of them.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct OneOrMany(pub Vec<f64>);

struct OneOrManyVisitor;

impl<'de> Visitor<'de> for OneOrManyVisitor {
    type Value = OneOrMany;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number or a list of numbers")
    }

    visit_numbers!(|number| OneOrMany(vec![number]));

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<OneOrMany, A::Error> {
        let numbers = std::iter::from_fn(|| list.next_element().transpose());
        numbers
            .map(|number| number.map(|Real(number)| number))
            .collect::<Result<_, _>>()
            .map(OneOrMany)
    }
}

impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrManyVisitor)
    }
}

/// A boolean, or 0 or 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Flag(pub bool);

struct FlagVisitor;

impl Visitor<'_> for FlagVisitor {
    type Value = Flag;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("true, false, 0 or 1")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Flag, E> {
        Ok(Flag(flag))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Flag, E> {
        if number < 2 {
            Ok(Flag(number == 1))
        } else {
            Err(E::invalid_value(Unexpected::Unsigned(number), &self))
        }
    }
}

impl<'de> Deserialize<'de> for Flag {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FlagVisitor)
    }
}

impl Serialize for Flag {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(self.0.into())
    }
}

/// A category or class label, read from a value of any type.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scalar(pub Label);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde_json::Value;
        Ok(Self(match Value::deserialize(deserializer)? {
            Value::String(text) => Label::text(text),
            Value::Bool(truth) => Label::Number(if truth { "True" } else { "False" }.into()),
            Value::Number(number) if number.is_f64() => {
                Label::Number(number_label(number.as_f64().unwrap_or_default()))
            }
            Value::Number(integer) => Label::Number(integer.to_string()),
            other => Label::Plain(other.to_string()),
        }))
    }
}
