//! Records as the columns of a flat format.

use std::collections::HashSet;

use treeshap_explain::{Field, Kind, Value};

/// How many [`columns`] there are, without naming them.
pub fn count_columns(fields: &[Field]) -> usize {
    let count = |field: &Field| match &field.kind {
        Kind::Named(keys) => keys.len(),
        Kind::Pairs(keys) => keys.len() * keys.len(),
        Kind::List(len, fields) => len * fields.len(),
        _ => 1,
    };
    fields.iter().map(count).sum()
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
                            plain(&field.kind).named(format!("{}_{nth}", field.name))
                        })
                    };
                    (1..=*len).flat_map(numbered).collect()
                }
                kind => vec![plain(kind).named(name)],
            }
        });
        columns.collect::<Vec<_>>()
    };
    // A feature may be called `base`, or be carried through as an id.
    let bare = flatten(false);
    let mut seen = HashSet::new();
    if bare.iter().all(|column| seen.insert(column.name.clone())) { bare } else { flatten(true) }
}

/// Names are joined into one text.
fn plain(kind: &Kind) -> Kind {
    if matches!(kind, Kind::Names) { Kind::Text } else { kind.clone() }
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
                records.iter().flatten().for_each(|value| one_cell(value, cell));
                // A short list leaves its last columns empty.
                for _ in records.len() * fields.len()..len * fields.len() {
                    cell(&Value::Null);
                }
            }
            (_, value) => one_cell(value, cell),
        }
    }
}

fn one_cell(value: &Value<'_>, cell: &mut impl FnMut(&Value<'_>)) {
    match value {
        Value::Names(names) => cell(&Value::Text(&names.join("+"))),
        scalar => cell(scalar),
    }
}
