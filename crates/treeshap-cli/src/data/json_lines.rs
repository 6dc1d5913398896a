//! JSON Lines: an object on each line.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::BufRead;

use anyhow::{Result, anyhow, bail};
use serde_json::value::RawValue;
use treeshap_core::DecimalMark;

use super::bytes::{Meter, Text};
use super::json_object::Entries;
use super::layout::Header;
use super::{DataOptions, Encoder, Id, Source, describe_cell};

pub struct JsonLines {
    reader: Box<dyn BufRead + Send>,
    meter: Meter,
    /// Every key in the first lines, in order of appearance.
    header: Header,
    columns: HashMap<String, usize>,
    sparse: bool,
    line: usize,
}

type Object<'a> = Entries<Key<'a>, &'a RawValue>;

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

fn parse(line: usize, bytes: &[u8]) -> Result<Object<'_>> {
    serde_json::from_slice(bytes.trim_ascii_end()).map_err(|error| {
        let cause = error.to_string().replace(" at line 1 column ", " at character ");
        anyhow!("line {line} is not a line of JSON Lines: {cause}")
    })
}

impl JsonLines {
    /// An array is recognised too, to be refused by name.
    pub fn recognises(sample: &[u8]) -> bool {
        let start = sample.trim_ascii_start();
        start.starts_with(b"{")
            || start
                .strip_prefix(b"[")
                .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"))
    }

    pub fn new(text: Text, options: &DataOptions) -> Result<Self> {
        if text.sample.trim_ascii_start().starts_with(b"[") {
            bail!(
                "this is a JSON array; write one object on each line instead, as pandas does with lines=True"
            );
        }
        let (mut names, mut columns) = (Vec::new(), HashMap::new());
        for (line, bytes) in (1..)
            .zip(text.sample.split(|&byte| byte == b'\n'))
            .filter(|(_, bytes)| !bytes.trim_ascii().is_empty())
        {
            for (Key(key), _) in parse(line, &treeshap_io::quote_non_finite(bytes))?.0 {
                if !columns.contains_key(&*key) {
                    columns.insert(key.to_string(), names.len());
                    names.push(key.into_owned());
                }
            }
        }
        let meter = text.meter.clone();
        Ok(Self {
            reader: text.into_reader(),
            meter,
            header: Header::named(names),
            columns,
            sparse: options.sparse,
            line: 0,
        })
    }

    fn encode(&self, bytes: &[u8], encoder: &mut Encoder) -> Result<()> {
        let (line, names, bytes) =
            (self.line, &self.header.names, treeshap_io::quote_non_finite(bytes));
        let mut values = vec![None; names.len()];
        for (at, (Key(key), value)) in parse(line, &bytes)?.0.into_iter().enumerate() {
            let column = if names.get(at).is_some_and(|name| *name == key) {
                Some(at)
            } else {
                self.columns.get(&*key).copied()
            };
            if column.is_some_and(|column| values[column].replace(value.get()).is_some()) {
                bail!("line {line} has the key {key:?} twice");
            }
        }
        let value = |column: usize| match values[column] {
            None if !self.sparse => bail!(
                "line {line} lacks the key {:?}; if that means a missing value, pass --sparse",
                names[column]
            ),
            None | Some("null") => Ok(None),
            Some(raw) if raw.starts_with('"') => Ok(Some(serde_json::from_str::<Key<'_>>(raw)?.0)),
            Some(raw) => Ok(Some(Cow::Borrowed(raw))),
        };
        let row = encoder.add_rows(1);
        for slot in 0..encoder.slots.len() {
            let column = encoder.slots[slot].column;
            let text = value(column)?;
            let result = match &text {
                Some(text) => encoder.set_text(row, slot, text, DecimalMark::Point),
                None => encoder.set_number(row, slot, f64::NAN),
            };
            let cell = || {
                describe_cell(
                    format_args!("line {line}"),
                    &names[column],
                    text.as_deref().unwrap_or("null"),
                )
            };
            result.map_err(|error| encoder.refuse(cell(), error))?;
        }
        for nth in 0..encoder.id_columns.len() {
            let column = encoder.id_columns[nth];
            let integer = values[column].and_then(|raw| raw.parse().ok()).map(Id::Integer);
            encoder.set_id(
                row,
                nth,
                integer.or(value(column)?.map(|text| Id::Text(text.into()))).unwrap_or(Id::Null),
            );
        }
        Ok(())
    }
}

impl Source for JsonLines {
    fn header(&self) -> &Header {
        &self.header
    }

    fn read(&mut self, mut rows: usize, encoder: &mut Encoder) -> Result<()> {
        let mut bytes = Vec::new();
        while rows > 0 && self.reader.read_until(b'\n', &mut bytes)? > 0 {
            self.line += 1;
            if !bytes.trim_ascii().is_empty() {
                self.encode(&bytes, encoder)?;
                rows -= 1;
            }
            bytes.clear();
        }
        Ok(())
    }

    fn share_read(&self) -> Option<f64> {
        self.meter.share()
    }
}
