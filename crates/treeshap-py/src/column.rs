//! The forms in which `_columns.py` hands over one column.

use numpy::ndarray::{ArrayView1, Axis};
use numpy::prelude::*;
use numpy::{Element, PyArrayDyn, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use treeshap_explain::{Cell, Dictionary, Error, ErrorKind, Result, RowPlace, Series};

use crate::cells::{Cells, cells};

/// One column of numbers, or columns by rows.
pub enum Numbers<'py> {
    Double(PyReadonlyArrayDyn<'py, f64>),
    Single(PyReadonlyArrayDyn<'py, f32>),
    Integers(PyReadonlyArrayDyn<'py, i64>),
    Truths(PyReadonlyArrayDyn<'py, bool>),
}

impl<'py> Numbers<'py> {
    /// None unless it is a numpy array whose numbers fit one of these types.
    pub fn of(value: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        let Ok(array) = value.cast::<PyUntypedArray>() else { return Ok(None) };
        let dtype = array.dtype();
        Ok(Some(match (dtype.kind(), dtype.itemsize()) {
            _ if !matches!(array.ndim(), 1 | 2) => return Ok(None),
            (b'f', 4) => Self::Single(typed(array)?),
            (b'f', _) => Self::Double(typed(array)?),
            (b'i', _) | (b'u', ..8) => Self::Integers(typed(array)?),
            (b'b', _) => Self::Truths(typed(array)?),
            _ => return Ok(None),
        }))
    }

    pub fn series(&self, place: usize) -> Series<'_> {
        match self {
            Self::Double(array) => Series::Numbers(column(array, place).into()),
            Self::Single(array) => Series::Singles(column(array, place).into()),
            Self::Integers(array) => Series::Integers(column(array, place).into()),
            Self::Truths(array) => Series::Coded {
                codes: column(array, place).iter().map(|&truth| truth.into()).collect(),
                values: vec![false.into(), true.into()],
                dictionary: Dictionary::Incidental,
            },
        }
    }
}

/// The array itself if it can be borrowed as `T`, and else a copy that can.
fn typed<'py, T: Element>(
    array: &Bound<'py, PyUntypedArray>,
) -> PyResult<PyReadonlyArrayDyn<'py, T>> {
    match array.cast::<PyArrayDyn<T>>() {
        Ok(same) if array.is_aligned() => Ok(same.try_readonly()?),
        _ => Ok(array.call_method1("astype", (T::get_dtype(array.py()),))?.extract()?),
    }
}

fn column<'a, T: Element>(array: &'a PyReadonlyArrayDyn<'_, T>, place: usize) -> ArrayView1<'a, T> {
    let view = array.as_array();
    let view = if view.ndim() == 2 { view.index_axis_move(Axis(0), place) } else { view };
    view.into_dimensionality().expect("numbers have one or two axes")
}

/// Python's `Coded`: the codes, the values, what the list means, and whether -1 is NaN and not null.
#[derive(FromPyObject)]
pub struct Coded<'py>(#[pyo3(from_py_with = codes)] Vec<u32>, Bound<'py, Cells>, u8, bool);

/// From an array or, which is quicker for a few rows, a list. The code -1 is past every value.
fn codes(codes: &Bound<'_, PyAny>) -> PyResult<Vec<u32>> {
    let narrow = |code: i64| code.try_into().unwrap_or(u32::MAX);
    if let Ok(list) = codes.cast::<PyList>() {
        return list.iter().map(|code| code.extract().map(narrow)).collect();
    }
    let array: PyReadonlyArray1<'_, i64> = codes.extract()?;
    Ok(array.as_array().iter().copied().map(narrow).collect())
}

pub enum Column<'py> {
    Numbers(Numbers<'py>),
    Coded(Coded<'py>),
    Cells(Cells),
    /// The first row that holds no cell, and why.
    Unreadable(usize, String),
}

impl<'py> Column<'py> {
    /// From an array of numbers, a `Coded`, or any other iterable of values.
    pub fn of(value: &Bound<'py, PyAny>) -> PyResult<Self> {
        if value.is_instance_of::<PyTuple>() {
            return Ok(Self::Coded(value.extract()?));
        }
        if let Some(numbers) = Numbers::of(value)? {
            return Ok(Self::Numbers(numbers));
        }
        Ok(match cells(value)? {
            Ok(cells) => Self::Cells(Cells(cells)),
            Err((row, cause)) => Self::Unreadable(row, cause),
        })
    }

    pub fn series(&self, name: &str) -> Result<Series<'_>> {
        match self {
            Self::Numbers(numbers) => Ok(numbers.series(0)),
            Self::Coded(coded) => Ok(coded.series()),
            Self::Cells(cells) => Ok(Series::Cells(cells.borrowed())),
            Self::Unreadable(row, cause) => {
                Err(Error::new(ErrorKind::Cell, cause).at_cell(RowPlace::Row(*row), name))
            }
        }
    }
}

impl Coded<'_> {
    fn series(&self) -> Series<'_> {
        let Self(codes, values, dictionary, is_absent_nan) = self;
        let mut values = values.get().borrowed();
        let absent = values.len() as u32;
        let codes: Vec<u32> = codes.iter().map(|&code| code.min(absent)).collect();
        if *is_absent_nan && codes.contains(&absent) {
            values.push(Cell::Number(f64::NAN));
        }
        let dictionary = match dictionary {
            0 => Dictionary::Incidental,
            1 => Dictionary::Category,
            _ => Dictionary::CategoryWithCodes,
        };
        Series::Coded { codes, values, dictionary }
    }
}
