//! The forms in which `_tables.py` hands over rows.

use std::cell::{Cell as Slot, OnceCell};

use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use treeshap_explain::{Data, Dialect, Error, ErrorKind, Frame, Naming, Result, Series, Table};

use crate::cells::entry;
use crate::column::{Column, Numbers};
use crate::errors::raise;

/// Calls `read` with rows: an array of floats, a [`Sparse`], a list of dicts, or `Columns`.
pub fn with_data<T>(
    rows: &Bound<'_, PyAny>,
    read: impl FnOnce(Data<'_>) -> Result<T>,
) -> PyResult<T> {
    if rows.is_instance_of::<PyTuple>() {
        let table = LazyTable::new(rows.extract()?);
        let result = read(Data::Table(&table));
        return result.map_err(|error| table.python_error.take().unwrap_or_else(|| raise(error)));
    }
    let result = if let Ok(records) = rows.cast::<PyList>() {
        read(Data::Table(&frame_of_records(records)?))
    } else if let Ok(matrix) = rows.cast::<Sparse>() {
        read(Data::Sparse(matrix.get().0.clone()))
    } else {
        read(Data::Numbers(Floats::of(rows)?.rows()))
    };
    result.map_err(raise)
}

/// A table borrowed from numpy, in any memory order.
pub enum Floats<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
}

impl<'py> Floats<'py> {
    pub fn of(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(match array.cast::<PyArray2<f64>>() {
            Ok(array) => Self::Double(array.try_readonly()?),
            Err(_) => Self::Single(array.extract()?),
        })
    }

    pub fn rows(&self) -> treeshap_core::Rows<'_> {
        match self {
            Self::Double(rows) => rows.as_array().into(),
            Self::Single(rows) => rows.as_array().into(),
        }
    }
}

fn frame_of_records(records: &Bound<'_, PyList>) -> PyResult<Frame<'static>> {
    let mut all = Vec::with_capacity(records.len());
    for record in records {
        let record = record.cast_into::<PyDict>()?;
        let mut entries = Vec::with_capacity(record.len());
        for (key, value) in &record {
            entries.push((pyo3::pybacked::PyBackedStr::try_from(key.str()?)?, entry(&value)?));
        }
        all.push(entries);
    }
    Ok(Frame::of_records(all))
}

/// A matrix in compressed sparse rows.
#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Sparse(treeshap_explain::Sparse);

#[pymethods]
impl Sparse {
    #[new]
    fn new(
        width: usize,
        starts: PyReadonlyArray1<'_, usize>,
        columns: PyReadonlyArray1<'_, u32>,
        entries: PyReadonlyArray1<'_, f64>,
        absent_is_missing: bool,
    ) -> PyResult<Self> {
        let matrix = treeshap_explain::Sparse::new(
            width,
            starts.to_vec()?,
            columns.to_vec()?,
            entries.to_vec()?,
        );
        let matrix = matrix.map_err(raise)?;
        Ok(Self(if absent_is_missing { matrix.with_absent_missing() } else { matrix }))
    }
}

/// The names of a table's columns.
#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Header(pub treeshap_explain::Header);

#[pymethods]
impl Header {
    #[new]
    fn new(names: Vec<String>, aliases: Vec<String>, is_numbered: bool) -> Self {
        let naming = if is_numbered { Naming::Numbers } else { Naming::Names };
        Self(treeshap_explain::Header { aliases, naming, ..treeshap_explain::Header::named(names) })
    }

    #[staticmethod]
    fn absent(width: usize) -> Self {
        Self(treeshap_explain::Header::absent(width))
    }
}

/// Python's `Columns`.
#[derive(FromPyObject)]
struct Columns<'py> {
    header: Bound<'py, Header>,
    n_rows: usize,
    /// A function from a column's position to the column.
    column: Bound<'py, PyAny>,
    blocks: Option<Blocks<'py>>,
    null_is_none: bool,
}

/// Python's `Blocks`.
#[derive(FromPyObject)]
struct Blocks<'py> {
    arrays: Vec<Bound<'py, PyAny>>,
    array_of: Vec<usize>,
    place_of: Vec<usize>,
}

/// A table that asks Python for a column only when it is needed, and is not in a block of numbers.
struct LazyTable<'py> {
    source: Columns<'py>,
    blocks: Vec<OnceCell<Option<Numbers<'py>>>>,
    columns: Vec<OnceCell<Column<'py>>>,
    python_error: Slot<Option<PyErr>>,
}

impl<'py> LazyTable<'py> {
    fn new(source: Columns<'py>) -> Self {
        let Columns { header, blocks, .. } = &source;
        let n_blocks = blocks.as_ref().map_or(0, |blocks| blocks.arrays.len());
        Self {
            blocks: (0..n_blocks).map(|_| OnceCell::new()).collect(),
            columns: header.get().0.names.iter().map(|_| OnceCell::new()).collect(),
            python_error: Slot::new(None),
            source,
        }
    }

    fn fetch(&self, column: usize) -> PyResult<Result<Series<'_>>> {
        let Columns { header, column: fetch, blocks, .. } = &self.source;
        if let Some(Blocks { arrays, array_of, place_of }) = blocks {
            let block = array_of[column];
            if let Some(numbers) = cached(&self.blocks[block], || Numbers::of(&arrays[block]))? {
                return Ok(Ok(numbers.series(place_of[column])));
            }
        }
        let fetched = cached(&self.columns[column], || Column::of(&fetch.call1((column,))?))?;
        Ok(fetched.series(&header.get().0.names[column]))
    }
}

fn cached<T>(slot: &OnceCell<T>, make: impl FnOnce() -> PyResult<T>) -> PyResult<&T> {
    if let Some(made) = slot.get() {
        return Ok(made);
    }
    let made = make()?;
    Ok(slot.get_or_init(|| made))
}

impl Table for LazyTable<'_> {
    fn header(&self) -> &treeshap_explain::Header {
        &self.source.header.get().0
    }

    fn n_rows(&self) -> usize {
        self.source.n_rows
    }

    fn dialect(&self) -> Dialect {
        Dialect { null_is_none: self.source.null_is_none, ..Dialect::default() }
    }

    fn series(&self, column: usize) -> Result<Series<'_>> {
        self.fetch(column).unwrap_or_else(|error| {
            self.python_error.set(Some(error));
            Err(Error::new(ErrorKind::Cell, "the column cannot be fetched"))
        })
    }
}
