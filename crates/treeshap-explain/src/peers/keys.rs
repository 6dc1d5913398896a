//! The keys that match a row with its own part of the background.
//!
//! A key is its cells as they are written, joined by `|`. A row's cell is first sought as it is
//! written too. Unless it is text it may also stand for another spelling of its value, so that a
//! `3.0` in CSV finds the 3 of a frame.

use std::borrow::Cow;

use treeshap_audit::Matching;
use treeshap_core::number_label;

use crate::encode::needs_columns;
use crate::table::Spellings;
use crate::{Cases, Cell, Error, Result, RowPlace};

#[derive(Debug)]
pub(crate) struct Keys {
    columns: Vec<String>,
    /// The background's cells in each column.
    known: Vec<Spellings>,
    /// Pins of version 1 hold their keys trimmed, and with `1.10` as `1.1`.
    pub are_folded: bool,
}

impl Keys {
    pub fn new(columns: &[String], matching: &Matching, are_folded: bool) -> Self {
        let mut known = vec![Spellings::default(); columns.len()];
        for key in matching.rows_by_key().keys() {
            for (known, part) in known.iter_mut().zip(split(key)) {
                known.add(&part);
            }
        }
        Self { columns: columns.into(), known, are_folded }
    }

    pub fn notices(&self) -> impl Iterator<Item = String> {
        self.columns.iter().zip(&self.known).filter_map(|(column, known)| {
            let value = known.spelt_twice()?;
            Some(format!("column {column:?} spells {value} in more than one way, and each is a key of its own"))
        })
    }

    /// Each row's key, as the background spells it.
    pub fn of(&self, cases: &Cases) -> Result<Vec<String>> {
        let columns = columns_of(cases, &self.columns)?;
        let key = |row: usize| {
            let mut parts = Vec::with_capacity(columns.len());
            for ((cells, known), name) in columns.iter().zip(&self.known).zip(&self.columns) {
                let cell =
                    if self.are_folded { folded(&cells[row]) } else { cells[row].borrowed() };
                let Some(spelling) = cell.spelling() else {
                    let error =
                        Error::rows("the key is missing, and a missing key matches nothing");
                    return Err(error.at_cell(RowPlace::Row(cases.row_number(row)), name));
                };
                parts.push(escape(known.find(&cell).map_or(&*spelling, |at| &known.list()[at])));
            }
            Ok(parts.join("|"))
        };
        (0..cases.n_rows()).map(key).collect()
    }
}

pub(super) fn columns_of<'a>(
    cases: &'a Cases,
    names: &[String],
) -> Result<Vec<&'a [Cell<'static>]>> {
    names.iter().map(|name| cases.consulted(name).ok_or_else(|| needs_columns(names))).collect()
}

/// One row's key, unless a cell of it is missing.
pub(super) fn as_written(columns: &[&[Cell<'_>]], row: usize) -> Option<String> {
    let parts: Option<Vec<_>> =
        columns.iter().map(|cells| Some(escape(&cells[row].spelling()?))).collect();
    Some(parts?.join("|"))
}

fn folded(cell: &Cell<'_>) -> Cell<'static> {
    let Some(spelling) = cell.spelling() else { return Cell::Null };
    let text = spelling.trim();
    Cell::Written(Cow::Owned(match text.parse() {
        Ok(number) if text.contains('.') => number_label(number),
        _ => text.into(),
    }))
}

fn escape(part: &str) -> String {
    part.replace('\\', "\\\\").replace('|', "\\|")
}

fn split(key: &str) -> Vec<String> {
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut characters = key.chars();
    while let Some(character) = characters.next() {
        match character {
            '|' => parts.push(std::mem::take(&mut part)),
            '\\' => part.extend(characters.next()),
            _ => part.push(character),
        }
    }
    parts.push(part);
    parts
}
