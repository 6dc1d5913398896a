//! JSON Lines: an object on each line.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::BufRead;

use serde_json::value::RawValue;

use super::bytes::{Meter, Text};
use super::json_object::Entries;
use super::{FileOptions, Format, Needs};
use crate::{Cell, Error, ErrorKind, Header, Remedy, Result, RowPlace, Series, Table};

pub struct JsonLines {
    reader: Box<dyn BufRead + Send>,
    meter: Meter,
    /// Every key in the first lines, in order of appearance.
    header: Header,
    positions: HashMap<String, usize>,
    sparse: bool,
    line: u64,
    /// The line of each row of the block.
    lines: Vec<u64>,
    /// The block's cells, for the columns that are needed.
    columns: Vec<Vec<Cell<'static>>>,
}

pub type Object<'a> = Entries<Key<'a>, &'a RawValue>;

#[derive(serde::Deserialize)]
pub struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// One object, or why it is none.
pub fn parse_object(bytes: &[u8]) -> Result<Object<'_>, String> {
    serde_json::from_slice(bytes.trim_ascii_end()).map_err(|error| {
        // Each line is parsed by itself, so the parser's "line 1" would mislead.
        let place = format!(" at line 1 column {}", error.column());
        error.to_string().replace(&place, &format!(" at character {}", error.column()))
    })
}

fn parse(line: u64, bytes: &[u8]) -> Result<Object<'_>> {
    parse_object(bytes)
        .map_err(|cause| Error::file(format!("line {line} is not a line of JSON Lines: {cause}")))
}

/// The cell that some JSON stands for, on a line and under a key.
pub fn read_cell(raw: &str, has_bare_words: bool, line: u64, key: &str) -> Result<Cell<'static>> {
    cell(raw, has_bare_words).ok_or_else(|| {
        let cause = format!("{} is neither a number nor a label", Cell::from(raw).quoted());
        Error::new(ErrorKind::Cell, cause).at_cell(RowPlace::Line(line), key)
    })
}

/// `has_bare_words` says that `"NaN"` and `"Infinity"` were put in quotes here, and are numbers.
fn cell(raw: &str, has_bare_words: bool) -> Option<Cell<'static>> {
    Some(match raw {
        "null" => Cell::Null,
        "true" | "false" => Cell::Truth(raw == "true"),
        "\"NaN\"" | "\"Infinity\"" | "\"-Infinity\"" if has_bare_words => {
            Cell::Number(raw.trim_matches('"').parse().ok()?)
        }
        _ if raw.starts_with('"') => serde_json::from_str::<String>(raw).ok()?.into(),
        _ => raw.parse().map(Cell::Integer).or_else(|_| raw.parse().map(Cell::Number)).ok()?,
    })
}

impl JsonLines {
    /// An array is recognised too, to be refused by name.
    /// A stray line above the objects is then named as that, and not read as a table's header.
    pub fn recognises(sample: &[u8]) -> bool {
        let start = sample.trim_ascii_start();
        let second_line = start.split(|&byte| byte == b'\n').nth(1).unwrap_or_default();
        start.strip_prefix(b"[").unwrap_or(start).trim_ascii_start().starts_with(b"{")
            || (second_line.starts_with(b"{\"") && second_line.trim_ascii_end().ends_with(b"}"))
    }

    pub fn new(text: Text, options: &FileOptions) -> Result<Self> {
        if text.sample.trim_ascii_start().starts_with(b"[") {
            return Err(Error::file(
                "this is a JSON array; write one object on each line instead, as pandas does with \
                 lines=True",
            ));
        }
        let mut names = Vec::new();
        let mut positions = HashMap::new();
        for (line, bytes) in (1..).zip(text.sample.split(|&byte| byte == b'\n')) {
            if bytes.trim_ascii().is_empty() {
                continue;
            }
            for (Key(key), _) in parse(line, &treeshap_io::quote_non_finite(bytes))?.0 {
                if !positions.contains_key(&*key) {
                    positions.insert(key.to_string(), names.len());
                    names.push(key.into_owned());
                }
            }
        }
        Ok(Self {
            meter: text.meter.clone(),
            reader: text.into_reader(),
            columns: vec![Vec::new(); names.len()],
            header: Header::named(names),
            positions,
            sparse: options.sparse,
            line: 0,
            lines: Vec::new(),
        })
    }

    fn add_row(&mut self, bytes: &[u8], needs: &Needs) -> Result<()> {
        let line = self.line;
        let names = &self.header.names;
        let quoted = treeshap_io::quote_non_finite(bytes);
        let has_bare_words = quoted.len() != bytes.len();
        let mut values = vec![None; names.len()];
        for (at, (Key(key), value)) in parse(line, &quoted)?.0.into_iter().enumerate() {
            let is_in_order = names.get(at).is_some_and(|name| *name == key);
            let column = if is_in_order { Some(at) } else { self.positions.get(&*key).copied() };
            let Some(column) = column else { continue };
            if values[column].replace(value.get()).is_some() {
                return Err(Error::file(format!("line {line} has the key {key:?} twice")));
            }
        }
        for &column in &needs.all {
            let name = &names[column];
            let Some(raw) = values[column].or(self.sparse.then_some("null")) else {
                let cause = format!("line {line} lacks the key {name:?}");
                return Err(Error::file(cause).with_remedy(Remedy::Sparse));
            };
            self.columns[column].push(read_cell(raw, has_bare_words, line, name)?);
        }
        self.lines.push(line);
        Ok(())
    }
}

impl Format for JsonLines {
    fn advance(&mut self, rows: usize, needs: &Needs) -> Result<()> {
        self.lines.clear();
        self.columns.iter_mut().for_each(Vec::clear);
        let mut bytes = Vec::new();
        while self.lines.len() < rows && self.reader.read_until(b'\n', &mut bytes)? > 0 {
            self.line += 1;
            if !bytes.trim_ascii().is_empty() {
                self.add_row(&bytes, needs)?;
            }
            bytes.clear();
        }
        Ok(())
    }

    fn share_read(&self) -> Option<f64> {
        self.meter.share()
    }
}

impl Table for JsonLines {
    fn header(&self) -> &Header {
        &self.header
    }

    fn n_rows(&self) -> usize {
        self.lines.len()
    }

    fn series(&self, column: usize) -> Result<Series<'_>> {
        Ok(Series::Cells(self.columns[column].iter().map(Cell::borrowed).collect()))
    }

    fn locate(&self, row: usize) -> RowPlace {
        RowPlace::Line(self.lines[row])
    }
}
