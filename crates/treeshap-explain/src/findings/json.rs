//! JSON as every front end writes it. Numbers are printed so that they read back exactly.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

/// Appends records, or anything else whose keys are all text, without a line's end.
pub fn write_json(value: &impl Serialize, json: &mut Vec<u8>) {
    let mut serializer = serde_json::Serializer::with_formatter(json, TerminalSafe);
    value.serialize(&mut serializer).expect("the keys are text, and memory takes every write");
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
        text.chars().try_for_each(|character| {
            if character.is_control() {
                write!(writer, "\\u{:04x}", u32::from(character))
            } else {
                write!(writer, "{character}")
            }
        })
    }
}
