//! JSON Lines.

use std::io::Write;

use anyhow::Result;
use treeshap_explain::{Field, Value, Writer, write_json};

use super::RecordWriter;

pub struct JsonLinesWriter {
    writer: Writer,
    fields: Vec<Field>,
    line: Vec<u8>,
}

impl JsonLinesWriter {
    pub fn new(writer: Writer, fields: Vec<Field>) -> Self {
        Self { writer, fields, line: Vec::new() }
    }
}

impl RecordWriter for JsonLinesWriter {
    fn write(&mut self, values: &[Value<'_>]) -> Result<()> {
        self.line.clear();
        write_json(&Field::object(&self.fields, values), &mut self.line);
        self.line.push(b'\n');
        Ok(self.writer.write_all(&self.line)?)
    }

    fn finish(self: Box<Self>) -> Result<Writer> {
        Ok(self.writer)
    }
}
