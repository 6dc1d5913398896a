//! Parquet. Only the columns that are needed are decoded.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use treeshap_core::DecimalMark;

use super::layout::Header;
use super::{Encoder, Id, Source, describe_cell};

/// Few enough that a batch stays in cache while its columns are turned into rows.
const BATCH_ROWS: usize = 1024;

pub struct Parquet {
    /// Until the first read says which columns are needed.
    builder: Option<ParquetRecordBatchReaderBuilder<File>>,
    reader: Option<ParquetRecordBatchReader>,
    /// The file's columns that batches hold, in increasing order.
    projected: Vec<usize>,
    /// The part of a batch that the last read had no room for.
    leftover: Option<RecordBatch>,
    header: Header,
    rows_read: usize,
    n_rows: i64,
}

/// The Parquet library panics on some damaged files.
fn guarded<T, E: Into<anyhow::Error>>(read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let result = catch_unwind(AssertUnwindSafe(read));
    std::panic::set_hook(hook);
    result
        .map_or_else(|_| Err(anyhow!("it is damaged")), |read| read.map_err(Into::into))
        .context("cannot read the Parquet file")
}

fn value_type(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}

/// A cast that fails, where the default would give null.
fn cast(array: &dyn Array, to: &DataType) -> Result<std::sync::Arc<dyn Array>> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

impl Parquet {
    pub fn new(file: File) -> Result<Self> {
        let builder = guarded(|| ParquetRecordBatchReaderBuilder::try_new(file))?;
        let fields = builder.schema().fields();
        let mut header = Header::named(fields.iter().map(|field| field.name().clone()).collect());
        let fits_i64 = |kind: &DataType| kind.is_integer() && *kind != DataType::UInt64;
        header.integers = (0..fields.len())
            .filter(|&column| fits_i64(value_type(fields[column].data_type())))
            .collect();
        let n_rows = builder.metadata().file_metadata().num_rows();
        Ok(Self {
            builder: Some(builder),
            reader: None,
            projected: Vec::new(),
            leftover: None,
            header,
            rows_read: 0,
            n_rows,
        })
    }

    fn next_batch(&mut self, encoder: &Encoder) -> Result<Option<RecordBatch>> {
        if let Some(builder) = self.builder.take() {
            self.projected = encoder
                .slots
                .iter()
                .map(|slot| slot.column)
                .chain(encoder.id_columns.clone())
                .collect();
            self.projected.sort_unstable();
            self.projected.dedup();
            let columns = ProjectionMask::roots(builder.parquet_schema(), self.projected.clone());
            self.reader = Some(guarded(|| {
                builder.with_projection(columns).with_batch_size(BATCH_ROWS).build()
            })?);
        }
        guarded(|| {
            self.leftover.take().map(Ok).or_else(|| self.reader.as_mut()?.next()).transpose()
        })
    }

    fn encode_slot(
        &self,
        array: &dyn Array,
        first: usize,
        slot: usize,
        encoder: &mut Encoder,
    ) -> Result<()> {
        let (name, kind) =
            (&self.header.names[encoder.slots[slot].column], value_type(array.data_type()));
        let refuse = |encoder: &Encoder, row: usize, text: &str, error| {
            encoder.refuse(
                describe_cell(format_args!("row {}", self.rows_read + row), name, text),
                error,
            )
        };
        let is_exact = kind.is_integer() || matches!(kind, DataType::Boolean);
        if kind.is_floating()
            || kind.is_null()
            || (is_exact && !encoder.slots[slot].reader.takes_labels())
        {
            for (row, number) in
                cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().iter().enumerate()
            {
                let number = number.unwrap_or(f64::NAN);
                encoder
                    .set_number(first + row, slot, number)
                    .map_err(|error| refuse(encoder, row, &number.to_string(), error))?;
            }
        } else if kind.is_temporal() || kind.is_nested() {
            bail!("column {name:?} has the type {kind}, which is neither a number nor a label");
        } else {
            // Decimals come this way too: only their text rounds to the nearest f64.
            let texts = cast(array, &DataType::Utf8).with_context(|| format!("column {name:?}"))?;
            for (row, text) in texts.as_string::<i32>().iter().enumerate() {
                let result = match text {
                    Some(text) => encoder.set_text(first + row, slot, text, DecimalMark::Point),
                    None => encoder.set_number(first + row, slot, f64::NAN),
                };
                result.map_err(|error| refuse(encoder, row, text.unwrap_or("null"), error))?;
            }
        }
        Ok(())
    }

    fn ids(&self, array: &dyn Array, column: usize) -> Result<Vec<Id>> {
        Ok(if self.header.integers.contains(&column) {
            cast(array, &DataType::Int64)?
                .as_primitive::<Int64Type>()
                .iter()
                .map(|id| id.map_or(Id::Null, Id::Integer))
                .collect()
        } else {
            cast(array, &DataType::Utf8)?
                .as_string::<i32>()
                .iter()
                .map(|id| id.map_or(Id::Null, |id| Id::Text(id.into())))
                .collect()
        })
    }
}

impl Source for Parquet {
    fn header(&self) -> &Header {
        &self.header
    }

    fn read(&mut self, mut rows: usize, encoder: &mut Encoder) -> Result<()> {
        while rows > 0 {
            let Some(mut batch) = self.next_batch(encoder)? else { break };
            if batch.num_rows() > rows {
                self.leftover = Some(batch.slice(rows, batch.num_rows() - rows));
                batch = batch.slice(0, rows);
            }
            let first = encoder.add_rows(batch.num_rows());
            let array = |column: usize| {
                batch.column(self.projected.partition_point(|&other| other < column))
            };
            for slot in 0..encoder.slots.len() {
                self.encode_slot(array(encoder.slots[slot].column), first, slot, encoder)?;
            }
            for (nth, column) in encoder.id_columns.clone().into_iter().enumerate() {
                let ids = self
                    .ids(array(column), column)
                    .with_context(|| format!("column {:?}", self.header.names[column]))?;
                (first..).zip(ids).for_each(|(row, id)| encoder.set_id(row, nth, id));
            }
            self.rows_read += batch.num_rows();
            rows -= batch.num_rows();
        }
        Ok(())
    }

    fn share_read(&self) -> Option<f64> {
        Some(self.rows_read as f64 / self.n_rows.max(1) as f64)
    }
}
