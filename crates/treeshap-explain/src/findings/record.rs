//! Findings as records, which every output format and `serde` write alike.

use std::sync::Arc;

use serde::ser::{SerializeSeq, Serializer};
use treeshap_core::ndarray::{ArrayView1, ArrayView2};

use crate::Id;

/// A finding as a run of records with the same fields. Serialising it gives a list of objects.
pub trait Records {
    /// The fields of each record.
    fn fields(&self) -> Vec<Field>;

    /// What the user should know of it, beside how its rows were read.
    fn notices(&self) -> &[String] {
        &[]
    }

    /// Calls `visit` with each record's values, which follow the fields.
    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>]));
}

/// One field of a record.
#[derive(Debug, Clone)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
}

/// What a [`Field`] holds.
#[derive(Debug, Clone)]
pub enum Kind {
    /// A whole number.
    Integer,
    /// A number.
    Number,
    /// Text.
    Text,
    /// A number for each of these names: an object in JSON, and a column for each elsewhere.
    Named(Arc<[String]>),
    /// A number for each pair of these names: a list of lists in JSON, and `a:b` columns elsewhere.
    Pairs(Arc<[String]>),
    /// Up to this many records: a list of objects in JSON, and numbered columns elsewhere.
    List(usize, Vec<Field>),
    /// Names: a list in JSON, and joined by `+` elsewhere.
    Names,
}

impl Kind {
    /// A field of this kind.
    pub fn named(self, name: impl Into<String>) -> Field {
        Field { name: name.into(), kind: self }
    }
}

/// The value of a [`Field`].
#[derive(Debug, Clone)]
#[allow(missing_docs, reason = "each is that of the kind with its name")]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Number(f64),
    Text(&'a str),
    Named(ArrayView1<'a, f64>),
    Pairs(ArrayView2<'a, f64>),
    List(Vec<Vec<Value<'a>>>),
    Names(Vec<&'a str>),
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Integer(count as i64)
    }
}

impl From<f64> for Value<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a> From<&'a Id> for Value<'a> {
    fn from(id: &'a Id) -> Self {
        match id {
            Id::Null => Self::Null,
            &Id::Integer(id) => Self::Integer(id),
            Id::Text(id) => Self::Text(id),
        }
    }
}

impl Field {
    /// One record as an object that `serde` can write.
    pub fn object<'a>(fields: &'a [Self], values: &'a [Value<'_>]) -> impl serde::Serialize {
        Object(fields, values)
    }
}

struct Object<'a, 'v>(&'a [Field], &'a [Value<'v>]);

struct Typed<'a, 'v>(&'a Kind, &'a Value<'v>);

struct Numbers<'a>(ArrayView1<'a, f64>);

impl serde::Serialize for Object<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = self.0.iter().zip(self.1);
        serializer
            .collect_map(entries.map(|(field, value)| (&field.name, Typed(&field.kind, value))))
    }
}

impl serde::Serialize for Typed<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.0, self.1) {
            (_, Value::Integer(integer)) => serializer.serialize_i64(*integer),
            (_, Value::Number(number)) => serializer.serialize_f64(*number),
            (_, Value::Text(text)) => serializer.serialize_str(text),
            (_, Value::Names(names)) => serializer.collect_seq(names),
            (_, Value::Pairs(numbers)) => serializer.collect_seq(numbers.outer_iter().map(Numbers)),
            (Kind::Named(names), Value::Named(numbers)) => {
                serializer.collect_map(names.iter().zip(numbers))
            }
            (Kind::List(_, fields), Value::List(records)) => {
                serializer.collect_seq(records.iter().map(|values| Object(fields, values)))
            }
            _ => serializer.serialize_none(),
        }
    }
}

impl serde::Serialize for Numbers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0)
    }
}

pub(super) fn serialize<S: Serializer>(
    records: &dyn Records,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let fields = records.fields();
    let mut list = serializer.serialize_seq(None)?;
    let mut outcome = Ok(());
    records.for_each_record(&mut |values| {
        if outcome.is_ok() {
            outcome = list.serialize_element(&Object(&fields, values));
        }
    });
    outcome.and_then(|()| list.end())
}

/// Lets a finding serialise as its records.
macro_rules! serialize_as_records {
    ($finding:ty) => {
        impl serde::Serialize for $finding {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $crate::findings::record::serialize(self, serializer)
            }
        }
    };
}
pub(super) use serialize_as_records;
