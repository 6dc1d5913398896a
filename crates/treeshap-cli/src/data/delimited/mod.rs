//! CSV and its relatives.

mod decimals;
mod dialect;
mod records;

use anyhow::{Result, anyhow, bail};
use treeshap_core::{CellError, DecimalMark, Schema};

use self::decimals::Decimals;
use self::records::{Record, Records};
use super::bytes::{Meter, Text};
use super::layout::Header;
use super::{DataOptions, EmptyRows, Encoder, Id, Source, describe_cell};
use crate::terminal::counted;

pub struct Delimited {
    records: Records,
    record: Record,
    header: Header,
    meter: Meter,
    decimals: Decimals,
    /// Data rows of the sample, kept until they have shown the decimal mark.
    sample: Vec<Record>,
    /// The number of cells in the first data row.
    width: Option<usize>,
    empty_rows: Option<EmptyRows>,
    /// Rows of bare separators so far, and the line of the first.
    skipped: (usize, u64),
    guessed_no_header: bool,
}

impl Delimited {
    pub fn new(text: Text, schema: &Schema, options: &DataOptions) -> Result<Self> {
        let mut dialect = dialect::find(&text.sample, schema, options)?;
        let meter = text.meter.clone();
        let (mut records, mut record) =
            (Records::new(text.into_reader(), dialect.separator), Record::default());
        for _ in 0..dialect.first_data {
            records.read(&mut record)?;
        }
        Ok(Self {
            records,
            record,
            guessed_no_header: !dialect.header.is_present && options.header.is_none(),
            header: dialect.header,
            meter,
            decimals: Decimals::new(options.decimal.map(Into::into), dialect.separator),
            sample: dialect.sample.split_off(dialect.first_data),
            width: None,
            empty_rows: options.empty_rows,
            skipped: (0, 0),
        })
    }

    /// Moves to the next data row.
    fn advance(&mut self) -> Result<bool> {
        while self.records.read(&mut self.record)? {
            let Self { record, header, skipped, .. } = self;
            if record.is_blank() {
                if record.len() == 1 && (header.names.len() > 1 || !record.cell(0).is_empty()) {
                    continue;
                }
                if self.empty_rows != Some(EmptyRows::Missing) {
                    *skipped =
                        (skipped.0 + 1, if skipped.0 == 0 { record.line } else { skipped.1 });
                    continue;
                }
            } else if skipped.0 > 0 && self.empty_rows.is_none() {
                bail!(
                    "line {} has only separators and more data follows, so it may be padding or a row of missing \
                     values; say which with --empty-rows skip or --empty-rows missing",
                    skipped.1
                );
            }
            return self.check_width().map(|()| true);
        }
        Ok(false)
    }

    /// A trailing separator is allowed only on every row, or a stray one could shift cells unseen.
    fn check_width(&mut self) -> Result<()> {
        let (record, names) = (&self.record, &self.header.names);
        let named =
            names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        let fits = record.len() >= named
            && (names.len()..record.len()).all(|at| record.cell(at).trim_ascii().is_empty());
        if record.is_blank() || (fits && *self.width.get_or_insert(record.len()) == record.len()) {
            return Ok(());
        }
        let (what, expected) = self
            .width
            .map_or(("the header has", names.len()), |width| ("the rows above have", width));
        bail!("line {} has {}, but {what} {expected}", record.line, counted(record.len(), "cell"))
    }

    fn encode(&mut self, encoder: &mut Encoder) -> Result<()> {
        let (row, record, names) = (encoder.add_rows(1), &self.record, &self.header.names);
        let whole = record.as_text();
        let text = |column: usize| {
            record.text(whole, column).ok_or_else(|| {
                let cell = describe_cell(
                    format_args!("line {}", record.line),
                    &names[column],
                    &String::from_utf8_lossy(record.cell(column)),
                );
                anyhow!("{cell} is not UTF-8; save the file as \"CSV UTF-8\"")
            })
        };
        for slot in 0..encoder.slots.len() {
            let column = encoder.slots[slot].column;
            let text = text(column)?;
            if !self.decimals.is_settled() && !encoder.slots[slot].reader.takes_labels() {
                self.decimals.observe(text, true);
            }
            if let Err(error) = encoder.set_text(row, slot, text, self.decimals.mark()) {
                let cell =
                    describe_cell(format_args!("line {}", record.line), &names[column], text);
                return Err(
                    match self.decimals.doubt(text).filter(|_| error == CellError::NotANumber) {
                        Some(doubt) => anyhow!("{cell} {doubt}"),
                        None => encoder.refuse(cell, error),
                    },
                );
            }
        }
        for nth in 0..encoder.id_columns.len() {
            let text = text(encoder.id_columns[nth])?.trim();
            if nth >= encoder.n_carried {
                self.decimals.observe(text, false);
            }
            encoder.set_id(row, nth, Id::Text(text.into()));
        }
        Ok(())
    }
}

impl Source for Delimited {
    fn header(&self) -> &Header {
        &self.header
    }

    fn read(&mut self, rows: usize, encoder: &mut Encoder) -> Result<()> {
        for record in std::mem::take(&mut self.sample) {
            let numeric = encoder.slots.iter().filter(|slot| !slot.reader.takes_labels());
            numeric
                .filter_map(|slot| record.text(None, slot.column))
                .for_each(|text| self.decimals.observe(text, false));
        }
        for _ in 0..rows {
            if !self.advance()? {
                break;
            }
            self.encode(encoder)?;
        }
        Ok(())
    }

    fn share_read(&self) -> Option<f64> {
        self.meter.share()
    }

    fn decimal_mark(&self) -> DecimalMark {
        self.decimals.mark()
    }

    fn notices(&self) -> Vec<String> {
        let (count, line) = self.skipped;
        let skipped = (count > 0).then(|| {
            format!("skipped {} of bare separators, from line {line}", counted(count, "empty row"))
        });
        let headless = self
            .guessed_no_header
            .then(|| "the first row holds numbers, so it is read as data".into());
        headless.into_iter().chain(skipped).collect()
    }
}
