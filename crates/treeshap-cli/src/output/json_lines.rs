//! JSON Lines. Numbers are printed so that they read back exactly.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::ser::Formatter;
use treeshap_explain::{Field, Value, Writer};

use super::RecordWriter;

pub struct JsonLines {
    writer: Writer,
    fields: Vec<Field>,
    line: Vec<u8>,
}

impl JsonLines {
    pub fn new(writer: Writer, fields: Vec<Field>) -> Self {
        Self { writer, fields, line: Vec::new() }
    }
}

impl RecordWriter for JsonLines {
    fn write(&mut self, values: &[Value<'_>]) -> Result<()> {
        self.line.clear();
        let mut serializer = serde_json::Serializer::with_formatter(&mut self.line, TerminalSafe);
        Field::object(&self.fields, values).serialize(&mut serializer)?;
        self.line.push(b'\n');
        Ok(self.writer.write_all(&self.line)?)
    }

    fn finish(self: Box<Self>) -> Result<Writer> {
        Ok(self.writer)
    }
}

/// Escapes every control character, not only those that JSON requires, as it may reach a terminal.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().all(|byte| byte < 0x7f) {
            return writer.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|character| match character.is_control() {
            true => write!(writer, "\\u{:04x}", u32::from(character)),
            false => write!(writer, "{character}"),
        })
    }
}
