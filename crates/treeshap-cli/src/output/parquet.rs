//! Parquet, with the same columns as CSV.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::builder::{Float64Builder, Int64Builder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use treeshap_explain::{Field, Kind, Value, Writer};

use super::RecordWriter;
use super::columns::{columns, count_columns, for_each_cell};

/// A row group is held in memory until it is full.
const GROUP_CELLS: usize = 1 << 22;
const BATCH_ROWS: usize = 1024;
/// Each column takes several kilobytes while it is written.
const MOST_COLUMNS: usize = 50_000;

enum Column {
    Integers(Int64Builder),
    Numbers(Float64Builder),
    Texts(StringBuilder),
}

pub struct Parquet {
    writer: ArrowWriter<Writer>,
    schema: Arc<Schema>,
    fields: Vec<Field>,
    columns: Vec<Column>,
    n_rows: usize,
    batch_rows: usize,
}

/// Keeps an I/O error as itself, so that a closed pipe is still recognised.
fn unwrap_io(error: ParquetError) -> anyhow::Error {
    match error {
        ParquetError::External(cause) => cause
            .downcast::<std::io::Error>()
            .map_or_else(anyhow::Error::from_boxed, |io| (*io).into()),
        other => other.into(),
    }
}

impl Parquet {
    pub fn new(writer: Writer, fields: Vec<Field>) -> Result<Self> {
        let n_columns = count_columns(&fields);
        if n_columns > MOST_COLUMNS {
            bail!(
                "the output would have {n_columns} columns, and the limit for Parquet is \
                 {MOST_COLUMNS}; write JSON Lines, or have fewer with --groups or --top"
            );
        }
        let flat = columns(&fields);
        let group_rows = (GROUP_CELLS / flat.len()).clamp(16, 1 << 18);
        // Attributions neither repeat nor compress, and indexes of their pages would only grow.
        let mut properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(group_rows))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true);
        let mut columns = Vec::new();
        let mut described = Vec::new();
        for Field { name, kind } in flat {
            let (column, data_type) = match kind {
                Kind::Integer => {
                    (Column::Integers(Int64Builder::with_capacity(0)), DataType::Int64)
                }
                Kind::Number => {
                    (Column::Numbers(Float64Builder::with_capacity(0)), DataType::Float64)
                }
                _ => (Column::Texts(StringBuilder::new()), DataType::Utf8),
            };
            if data_type != DataType::Float64 {
                let path = || parquet::schema::types::ColumnPath::new(vec![name.clone()]);
                properties = properties
                    .set_column_compression(path(), Compression::SNAPPY)
                    .set_column_dictionary_enabled(path(), data_type == DataType::Utf8);
            }
            columns.push(column);
            described.push(arrow_schema::Field::new(name, data_type, true));
        }
        let schema = Arc::new(Schema::new(described));
        let writer = ArrowWriter::try_new(writer, schema.clone(), Some(properties.build()))
            .map_err(unwrap_io)?;
        Ok(Self {
            writer,
            schema,
            fields,
            columns,
            n_rows: 0,
            batch_rows: BATCH_ROWS.min(group_rows),
        })
    }

    fn flush(&mut self) -> Result<()> {
        let finish = |column: &mut Column| -> ArrayRef {
            match column {
                Column::Integers(builder) => Arc::new(builder.finish()),
                Column::Numbers(builder) => Arc::new(
                    std::mem::replace(builder, Float64Builder::with_capacity(self.batch_rows))
                        .finish(),
                ),
                Column::Texts(builder) => Arc::new(builder.finish()),
            }
        };
        let batch = RecordBatch::try_new(
            self.schema.clone(),
            self.columns.iter_mut().map(finish).collect(),
        )?;
        self.n_rows = 0;
        self.writer.write(&batch).map_err(unwrap_io)
    }
}

impl RecordWriter for Parquet {
    fn write(&mut self, values: &[Value<'_>]) -> Result<()> {
        let mut columns = self.columns.iter_mut();
        for_each_cell(&self.fields, values, &mut |cell| match (
            columns.next().expect("a record follows its fields"),
            cell,
        ) {
            (Column::Numbers(builder), Value::Number(number)) => builder.append_value(*number),
            (Column::Integers(builder), Value::Integer(integer)) => builder.append_value(*integer),
            (Column::Texts(builder), Value::Text(text)) => builder.append_value(text),
            (Column::Texts(builder), Value::Integer(integer)) => {
                builder.append_value(integer.to_string())
            }
            (Column::Texts(builder), Value::Number(number)) => {
                builder.append_value(number.to_string())
            }
            (Column::Numbers(builder), _) => builder.append_null(),
            (Column::Integers(builder), _) => builder.append_null(),
            (Column::Texts(builder), _) => builder.append_null(),
        });
        self.n_rows += 1;
        if self.n_rows == self.batch_rows { self.flush() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<Writer> {
        self.flush()?;
        self.writer.into_inner().map_err(unwrap_io)
    }
}
