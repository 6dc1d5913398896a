//! A table in memory, made of columns, of records or of rows.

use std::collections::HashMap;

use serde_json::Value;

use super::{Cell, Header, Naming, Series, Table};
use crate::{Error, ErrorKind, Result, RowPlace, counted};

/// A table in memory.
///
/// ```
/// # use treeshap_explain::Frame;
/// let frame = Frame::default().with("income", [49400.0, 31800.0]).with("housing", [Some("own"), None]);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Frame<'a> {
    header: Header,
    /// A column that cannot be read is an error only if it is needed.
    columns: Vec<Result<Series<'a>>>,
    n_rows: usize,
}

/// A record's value, or what it is in place of a cell, such as "a list".
pub type Entry<'a> = std::result::Result<Cell<'a>, String>;

impl<'a> Frame<'a> {
    /// The same with one more column.
    pub fn with(mut self, name: impl Into<String>, series: impl Into<Series<'a>>) -> Self {
        let series = series.into();
        if self.columns.is_empty() {
            self.n_rows = series.n_rows();
        }
        self.header.names.push(name.into());
        self.columns.push(Ok(series));
        self
    }

    pub(crate) fn with_naming(mut self, naming: Naming) -> Self {
        self.header.naming = naming;
        self
    }

    /// A row for each record of named values. Every record must have the keys that are needed.
    pub fn of_records<K: AsRef<str>>(
        records: impl IntoIterator<Item: IntoIterator<Item = (K, Entry<'a>)>>,
    ) -> Self {
        let mut builder = FrameBuilder::default();
        for record in records {
            for (at, (key, entry)) in record.into_iter().enumerate() {
                let column = builder.column_named(key.as_ref(), at);
                builder.push(column, entry);
            }
            builder.n_rows += 1;
        }
        builder.finish()
    }

    /// Rows whose values go by position. They hold labels if any is text, and otherwise codes.
    pub fn of_rows(rows: impl IntoIterator<Item = Vec<Entry<'a>>>) -> Result<Self> {
        let mut builder = FrameBuilder::default();
        for row in rows {
            if builder.n_rows == 0 {
                builder.header = Header::absent(row.len());
                builder.columns.resize(row.len(), Ok(Vec::new()));
            }
            if row.len() != builder.columns.len() {
                return Err(Error::columns(format!(
                    "row {} has {}, but the first has {}",
                    builder.n_rows,
                    counted(row.len(), "value"),
                    builder.columns.len()
                )));
            }
            for (column, entry) in row.into_iter().enumerate() {
                builder.push(column, entry);
            }
            builder.n_rows += 1;
        }
        Ok(builder.finish())
    }

    /// One JSON object or array of values, or an array of either. An object has no order,
    /// so a model without feature names takes one only if the choices or the background give names.
    pub fn of_json(json: &'a Value) -> Result<Self> {
        let rows = match json {
            Value::Array(rows) if rows.iter().all(|row| row.is_object() || row.is_array()) => rows,
            _ => std::slice::from_ref(json),
        };
        if let Some(records) = rows.iter().map(Value::as_object).collect::<Option<Vec<_>>>() {
            let entries = |record: &'a serde_json::Map<_, _>| {
                record.iter().map(|(key, value)| (key, json_entry(value)))
            };
            let frame = Self::of_records(records.into_iter().map(entries));
            return Ok(frame.with_naming(Naming::Keys));
        }
        let rows: Option<Vec<_>> = rows.iter().map(Value::as_array).collect();
        let rows =
            rows.ok_or_else(|| Error::columns("each row must be an object, or each a list"))?;
        Self::of_rows(rows.into_iter().map(|row| row.iter().map(json_entry).collect()))
    }
}

fn json_entry(value: &Value) -> Entry<'_> {
    Ok(match value {
        Value::Null => Cell::Null,
        Value::Bool(truth) => Cell::Truth(*truth),
        Value::Number(number) => match number.as_i128() {
            Some(integer) => Cell::Integer(integer),
            None => number.as_f64().into(),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(_) => return Err("a list".into()),
        Value::Object(_) => return Err("an object".into()),
    })
}

#[derive(Default)]
struct FrameBuilder<'a> {
    header: Header,
    positions: HashMap<String, usize>,
    columns: Vec<Result<Vec<Cell<'a>>>>,
    n_rows: usize,
}

impl<'a> FrameBuilder<'a> {
    /// Records mostly have their keys in one order, so the column at `hint` is tried first.
    fn column_named(&mut self, name: &str, hint: usize) -> usize {
        let names = &mut self.header.names;
        if names.get(hint).is_some_and(|known| known == name) {
            return hint;
        }
        // Within the first record every key is new.
        if self.n_rows > 0 {
            let known = self.positions.len();
            self.positions.extend(names[known..].iter().cloned().zip(known..));
            if let Some(&column) = self.positions.get(name) {
                return column;
            }
        }
        names.push(name.into());
        self.columns.push(Ok(Vec::new()));
        self.columns.len() - 1
    }

    fn push(&mut self, column: usize, entry: Entry<'a>) {
        self.check_length(column);
        let Ok(cells) = &mut self.columns[column] else { return };
        match entry {
            Ok(cell) => cells.push(cell),
            Err(what) => {
                self.fail(column, self.n_rows, format!("{what} is neither a number nor a label"))
            }
        }
    }

    fn check_length(&mut self, column: usize) {
        if let Ok(cells) = &self.columns[column]
            && cells.len() < self.n_rows
        {
            let cause = "the record lacks this key; give it as null if it is missing";
            self.fail(column, cells.len(), cause.into());
        }
    }

    fn fail(&mut self, column: usize, row: usize, cause: String) {
        let error = Error::new(ErrorKind::Cell, cause);
        self.columns[column] = Err(error.at_cell(RowPlace::Row(row), &self.header.names[column]));
    }

    fn finish(mut self) -> Frame<'a> {
        (0..self.columns.len()).for_each(|column| self.check_length(column));
        let columns = self.columns.into_iter().map(|cells| cells.map(Series::Cells)).collect();
        Frame { header: self.header, columns, n_rows: self.n_rows }
    }
}

impl Table for Frame<'_> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn n_rows(&self) -> usize {
        self.n_rows
    }

    fn series(&self, column: usize) -> Result<Series<'_>> {
        self.columns[column].as_ref().map(Series::borrowed).map_err(Error::clone)
    }
}
