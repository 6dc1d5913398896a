//! Parquet. Only the columns that are needed are decoded.

mod cells;
mod times;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use treeshap_core::ndarray::{Array1, aview1};

use self::cells::{cells, integers};
use super::{Format, Needs};
use crate::{Dictionary, Error, Header, Result, RowPlace, Series, Table};

/// Few enough that a batch stays in cache while its columns are encoded.
const BATCH_ROWS: usize = 1024;

pub struct Parquet {
    /// Until the first read says which columns are needed.
    builder: Option<ParquetRecordBatchReaderBuilder<File>>,
    reader: Option<ParquetRecordBatchReader>,
    header: Header,
    /// For each column, whether it was written from a category type.
    is_category: Vec<bool>,
    /// The file's columns that batches hold, in increasing order.
    projected: Vec<usize>,
    block: Option<RecordBatch>,
    /// The part of a batch that the block had no room for.
    leftover: Option<RecordBatch>,
    rows_before: usize,
    n_rows: i64,
}

/// The Parquet library panics on some damaged files.
fn guarded<T, E: std::fmt::Display>(read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::file(format!("cannot read the Parquet file: {cause}"))
    };
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let result = catch_unwind(AssertUnwindSafe(read));
    std::panic::set_hook(hook);
    result.map_err(|_| refuse(&"it is damaged"))?.map_err(|error| refuse(&error))
}

impl Parquet {
    pub fn new(file: File) -> Result<Self> {
        let stored = guarded(|| ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()))?;
        let stored_fields = stored.schema().fields();
        // The library cannot make a dictionary of every type, so each is read as its values.
        let plain = |field: &Arc<Field>| match field.data_type() {
            DataType::Dictionary(_, values) => Field::clone(field).with_data_type(*values.clone()),
            _ => Field::clone(field),
        };
        let fields: Vec<Field> = stored_fields.iter().map(plain).collect();
        let fits_i64 = |kind: &DataType| kind.is_integer() && *kind != DataType::UInt64;
        let header = Header {
            integers: (0..fields.len()).filter(|&at| fits_i64(fields[at].data_type())).collect(),
            ..Header::named(fields.iter().map(|field| field.name().clone()).collect())
        };
        let is_category: Vec<bool> = stored_fields
            .iter()
            .map(|it| matches!(it.data_type(), DataType::Dictionary(..)))
            .collect();
        let metadata = if is_category.contains(&true) {
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
            guarded(|| ArrowReaderMetadata::try_new(stored.metadata().clone(), options))?
        } else {
            stored
        };
        Ok(Self {
            n_rows: metadata.metadata().file_metadata().num_rows(),
            builder: Some(ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata)),
            reader: None,
            header,
            is_category,
            projected: Vec::new(),
            block: None,
            leftover: None,
            rows_before: 0,
        })
    }
}

impl Format for Parquet {
    fn advance(&mut self, rows: usize, needs: &Needs) -> Result<()> {
        if let Some(builder) = self.builder.take() {
            self.projected = needs.all.clone();
            let columns = ProjectionMask::roots(builder.parquet_schema(), needs.all.clone());
            let builder = builder.with_projection(columns).with_batch_size(BATCH_ROWS);
            self.reader = Some(guarded(|| builder.build())?);
        }
        self.rows_before += self.n_rows();
        self.block = match self.leftover.take() {
            Some(batch) => Some(batch),
            None => guarded(|| self.reader.as_mut().and_then(Iterator::next).transpose())?,
        };
        if let Some(batch) = self.block.take_if(|batch| batch.num_rows() > rows) {
            self.leftover = Some(batch.slice(rows, batch.num_rows() - rows));
            self.block = Some(batch.slice(0, rows));
        }
        Ok(())
    }

    fn share_read(&self) -> Option<f64> {
        Some((self.rows_before + self.n_rows()) as f64 / self.n_rows.max(1) as f64)
    }
}

impl Table for Parquet {
    fn header(&self) -> &Header {
        &self.header
    }

    fn n_rows(&self) -> usize {
        self.block.as_ref().map_or(0, RecordBatch::num_rows)
    }

    fn series(&self, column: usize) -> Result<Series<'_>> {
        let Some(block) = &self.block else { return Ok(Series::Cells(Vec::new())) };
        let array = block.column(self.projected.partition_point(|&other| other < column));
        let refuse =
            |cause: String| Error::file(format!("column {:?}: {cause}", self.header.names[column]));
        if self.is_category[column] {
            let values = cells(array).map_err(refuse)?;
            let codes = (0..values.len() as u32).collect();
            return Ok(Series::Coded { codes, values, dictionary: Dictionary::Category });
        }
        Ok(match array.data_type() {
            _ if array.null_count() > 0 => Series::Cells(cells(array).map_err(refuse)?),
            DataType::Float64 => aview1(array.as_primitive::<Float64Type>().values()).into(),
            DataType::Float32 => {
                Series::Singles(aview1(array.as_primitive::<Float32Type>().values()).into())
            }
            _ => match integers(array) {
                Some(integers) => Series::Integers(Array1::from(integers).into()),
                None => Series::Cells(cells(array).map_err(refuse)?),
            },
        })
    }

    fn locate(&self, row: usize) -> RowPlace {
        RowPlace::Row(self.rows_before + row)
    }
}
