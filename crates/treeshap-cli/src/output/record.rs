//! The shape of a command's results.

use std::collections::HashSet;

use treeshap_core::ndarray::{ArrayView1, ArrayView2};

use crate::data::Id;

#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub enum Kind {
    Integer,
    Number,
    Text,
    /// A number for each of these names: an object in JSON, and a column for each elsewhere.
    Named(Vec<String>),
    /// A number for each pair of these names: a list of lists in JSON, and `a:b` columns elsewhere.
    Pairs(Vec<String>),
    /// Up to this many records: a list of objects in JSON, and numbered columns elsewhere.
    List(usize, Vec<Field>),
    /// Names: a list in JSON, and joined by `+` elsewhere.
    Names,
}

impl Kind {
    pub fn named(self, name: impl Into<String>) -> Field {
        Field { name: name.into(), kind: self }
    }
}

#[derive(Debug, Clone)]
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

impl<'a> From<&'a Id> for Value<'a> {
    fn from(id: &'a Id) -> Self {
        match id {
            Id::Null => Self::Null,
            &Id::Integer(id) => Self::Integer(id),
            Id::Text(id) => Self::Text(id),
        }
    }
}

/// The columns of a flat format, whose kinds are integers, numbers and text.
pub fn columns(fields: &[Field]) -> Vec<Field> {
    let flatten = |prefixed: bool| {
        let columns = fields.iter().flat_map(|Field { name, kind }| {
            let number = |key: String| {
                Kind::Number.named(if prefixed { format!("{name}.{key}") } else { key })
            };
            match kind {
                Kind::Named(keys) => keys.iter().cloned().map(number).collect(),
                Kind::Pairs(keys) => keys
                    .iter()
                    .flat_map(|a| keys.iter().map(move |b| format!("{a}:{b}")))
                    .map(number)
                    .collect(),
                Kind::List(len, fields) => {
                    let numbered = |nth| {
                        fields.iter().map(move |field| {
                            field.kind.clone().named(format!("{}_{nth}", field.name))
                        })
                    };
                    (1..=*len).flat_map(numbered).collect()
                }
                Kind::Names => vec![Kind::Text.named(name)],
                scalar => vec![scalar.clone().named(name)],
            }
        });
        columns.collect::<Vec<_>>()
    };
    // A feature may be called `base`, or be carried through as an id.
    let (plain, mut seen) = (flatten(false), HashSet::new());
    if plain.iter().all(|column| seen.insert(column.name.clone())) { plain } else { flatten(true) }
}

/// Calls `cell` with a null, an integer, a number or text for each of [`columns`].
pub fn for_each_cell(fields: &[Field], values: &[Value<'_>], cell: &mut impl FnMut(&Value<'_>)) {
    for (field, value) in fields.iter().zip(values) {
        match (&field.kind, value) {
            (_, Value::Named(numbers)) => {
                numbers.iter().for_each(|&number| cell(&Value::Number(number)))
            }
            (_, Value::Pairs(numbers)) => {
                numbers.iter().for_each(|&number| cell(&Value::Number(number)))
            }
            (Kind::List(len, fields), Value::List(records)) => {
                records.iter().flatten().for_each(&mut *cell);
                (records.len() * fields.len()..len * fields.len()).for_each(|_| cell(&Value::Null));
            }
            (_, Value::Names(names)) => cell(&Value::Text(&names.join("+"))),
            (_, scalar) => cell(scalar),
        }
    }
}
