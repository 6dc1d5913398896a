//! CSV and TSV.

use std::io::Write;

use anyhow::Result;
use treeshap_explain::{Field, Value, Writer};

use super::RecordWriter;
use super::columns::{columns, for_each_cell};
use crate::terminal::printable;

pub struct DelimitedWriter {
    writer: Writer,
    fields: Vec<Field>,
    line: Line,
}

/// Numbers never need quoting, so they skip the scan that a general CSV writer gives every cell.
struct Line {
    bytes: Vec<u8>,
    separator: u8,
    on_terminal: bool,
}

impl DelimitedWriter {
    pub fn new(
        mut writer: Writer,
        fields: Vec<Field>,
        separator: u8,
        on_terminal: bool,
    ) -> Result<Self> {
        let mut line = Line { bytes: Vec::new(), separator, on_terminal };
        columns(&fields).iter().for_each(|column| line.push(&Value::Text(&column.name)));
        line.end(&mut writer)?;
        Ok(Self { writer, fields, line })
    }
}

impl Line {
    #[inline]
    fn push(&mut self, value: &Value<'_>) {
        match value {
            Value::Integer(integer) => self.bytes.extend_from_slice(integer.to_string().as_bytes()),
            Value::Number(number) => {
                self.bytes.extend_from_slice(zmij::Buffer::new().format(*number).as_bytes())
            }
            Value::Text(text) => {
                self.push_text(&if self.on_terminal { printable(text) } else { (*text).into() })
            }
            _ => {}
        }
        self.bytes.push(self.separator);
    }

    fn push_text(&mut self, text: &str) {
        // A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
        let starts_formula =
            text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
        let is_formula = starts_formula && !text.parse().is_ok_and(f64::is_finite);
        let apostrophe = if is_formula { "'" } else { "" };
        // Any of these may be the separator where the file is opened.
        if text.contains([',', ';', '\t', '"', '\n', '\r']) {
            self.bytes.extend_from_slice(
                format!("\"{apostrophe}{}\"", text.replace('"', "\"\"")).as_bytes(),
            );
        } else {
            self.bytes.extend(apostrophe.bytes().chain(text.bytes()));
        }
    }

    fn end(&mut self, writer: &mut Writer) -> Result<()> {
        self.bytes.pop();
        self.bytes.push(b'\n');
        writer.write_all(&self.bytes)?;
        self.bytes.clear();
        Ok(())
    }
}

impl RecordWriter for DelimitedWriter {
    fn write(&mut self, values: &[Value<'_>]) -> Result<()> {
        for_each_cell(&self.fields, values, &mut |cell| self.line.push(cell));
        self.line.end(&mut self.writer)
    }

    fn finish(self: Box<Self>) -> Result<Writer> {
        Ok(self.writer)
    }
}
