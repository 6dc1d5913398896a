//! JSON Lines. Numbers are printed so that they read back exactly.

use std::fmt::Write as _;
use std::io::Write;

use anyhow::Result;

use super::{Field, Kind, Records, Value, Writer};

pub struct JsonLines {
    writer: Writer,
    keys: Vec<Key>,
    line: String,
}

/// A field's name, escaped once, with those of its parts.
struct Key {
    text: String,
    inner: Vec<Key>,
}

impl Key {
    fn new(Field { name, kind }: &Field) -> Self {
        let inner = match kind {
            Kind::Named(names) => {
                names.iter().map(|name| Self::new(&Kind::Number.named(name))).collect()
            }
            Kind::List(_, fields) => fields.iter().map(Self::new).collect(),
            _ => Vec::new(),
        };
        let mut text = String::new();
        push_text(&mut text, name);
        Self { text: text + ":", inner }
    }
}

impl JsonLines {
    pub fn new(writer: Writer, fields: &[Field]) -> Self {
        Self { writer, keys: fields.iter().map(Key::new).collect(), line: String::new() }
    }
}

impl Records for JsonLines {
    fn write(&mut self, values: &[Value<'_>]) -> Result<()> {
        self.line.clear();
        push_object(&mut self.line, &self.keys, values);
        self.line.push('\n');
        Ok(self.writer.write_all(self.line.as_bytes())?)
    }

    fn finish(self: Box<Self>) -> Result<Writer> {
        Ok(self.writer)
    }
}

/// Escapes every control character, not only those that JSON requires, as it may reach a terminal.
fn push_text(line: &mut String, text: &str) {
    line.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => line.extend(['\\', character]),
            _ if character.is_control() => _ = write!(line, "\\u{:04x}", u32::from(character)),
            _ => line.push(character),
        }
    }
    line.push('"');
}

fn push_number(line: &mut String, number: f64) {
    if number.is_finite() {
        line.push_str(zmij::Buffer::new().format_finite(number))
    } else {
        line.push_str("null")
    }
}

fn push_all<T>(
    line: &mut String,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    push: impl Fn(&mut String, T),
) {
    line.push(open);
    for (at, item) in items.into_iter().enumerate() {
        line.push_str(if at > 0 { "," } else { "" });
        push(line, item);
    }
    line.push(close);
}

fn push_object(line: &mut String, keys: &[Key], values: &[Value<'_>]) {
    const LIST: [char; 2] = ['[', ']'];
    const OBJECT: [char; 2] = ['{', '}'];
    push_all(line, OBJECT, keys.iter().zip(values), |line, (key, value)| {
        line.push_str(&key.text);
        match value {
            Value::Null => line.push_str("null"),
            Value::Integer(integer) => _ = write!(line, "{integer}"),
            Value::Number(number) => push_number(line, *number),
            Value::Text(text) => push_text(line, text),
            Value::Named(numbers) => {
                push_all(line, OBJECT, key.inner.iter().zip(numbers), |line, (key, number)| {
                    line.push_str(&key.text);
                    push_number(line, *number);
                })
            }
            Value::Pairs(numbers) => push_all(line, LIST, numbers.rows(), |line, row| {
                push_all(line, LIST, row.iter().copied(), push_number)
            }),
            Value::List(records) => {
                push_all(line, LIST, records, |line, record| push_object(line, &key.inner, record))
            }
            Value::Names(names) => push_all(line, LIST, names.iter().copied(), push_text),
        }
    });
}
