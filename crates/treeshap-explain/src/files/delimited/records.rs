//! Rows of cells, each with its line number.

use std::io::{self, Read};

use crate::files::bytes::MAX_ROW_BYTES;
use crate::{Error, Result};

/// A last line of our own. The parser forgives a quote that is never closed, which would swallow
/// every later row; then this does not come back as a row by itself.
const END: &[u8] = b"\0\n";

#[derive(Debug, Clone, Default)]
pub struct Record {
    pub line: u64,
    cells: csv::ByteRecord,
}

impl Record {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// A cell, which is empty past the end of the row.
    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).unwrap_or_default()
    }

    pub fn is_blank(&self) -> bool {
        self.cells.as_slice().trim_ascii_start().is_empty()
    }

    /// All the cells run together, if they are UTF-8. One check for the row is faster than one for
    /// each cell.
    pub fn as_text(&self) -> Option<&str> {
        std::str::from_utf8(self.cells.as_slice()).ok()
    }

    /// A cell, if it is UTF-8. `whole` may be text that starts with what [`Record::as_text`] gave.
    #[inline]
    pub fn text<'a>(&'a self, whole: Option<&'a str>, column: usize) -> Option<&'a str> {
        let text = match whole {
            Some(whole) => whole.get(self.cells.range(column).unwrap_or_default())?,
            None => std::str::from_utf8(self.cell(column)).ok()?,
        };
        // The parser leaves the quotes on a cell that has a space before it.
        let quoted = || text.strip_prefix(' ')?.trim().strip_prefix('"')?.strip_suffix('"');
        Some(quoted().unwrap_or(text))
    }

    pub fn texts(&self) -> Vec<String> {
        let text = |column| {
            self.text(None, column)
                .map_or_else(|| String::from_utf8_lossy(self.cell(column)), Into::into)
        };
        (0..self.len()).map(|column| text(column).into_owned()).collect()
    }
}

pub struct RecordReader {
    reader: csv::Reader<io::Take<Box<dyn Read + Send>>>,
    finished: bool,
}

impl RecordReader {
    /// Every line of `text` ends in `\n`.
    pub fn new(text: impl Read + Send + 'static, separator: u8) -> Self {
        let text: Box<dyn Read + Send> = Box::new(text.chain(END));
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(1 << 16);
        Self { reader: builder.from_reader(text.take(0)), finished: false }
    }

    /// Reads the next row into `record`, or says that there is none.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        if self.finished {
            return Ok(false);
        }
        let starts_after = self.reader.position().line();
        self.reader.get_mut().set_limit(2 * MAX_ROW_BYTES as u64);
        self.finished = !self.reader.read_byte_record(&mut record.cells).map_err(Error::file)?
            || record.cells.as_slice() == &END[..1];
        if record.cells.as_slice().ends_with(END) || self.reader.get_ref().limit() == 0 {
            return Err(Error::file(format!(
                "a quote that opens on line {starts_after}, or on the next line with data, is never \
                 closed"
            )));
        }
        let inner_lines = memchr::memchr_iter(b'\n', record.cells.as_slice()).count() as u64;
        record.line = self.reader.position().line().saturating_sub(1 + inner_lines);
        Ok(!self.finished)
    }
}
