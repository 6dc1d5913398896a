//! Python's values as cells and names.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString};
use treeshap_explain::{Cell, Entry, Series};

use crate::errors::{raise, value_error};

/// A value as a cell, or what it is instead.
pub fn entry(value: &Bound<'_, PyAny>) -> PyResult<Entry<'static>> {
    Ok(Ok(if let Ok(number) = value.cast::<PyFloat>() {
        Cell::Number(number.value())
    } else if let Ok(text) = value.cast::<PyString>() {
        Cell::Text(text.to_string_lossy().into_owned().into())
    } else if let Ok(truth) = value.cast::<PyBool>() {
        Cell::Truth(truth.is_true())
    } else if value.is_instance_of::<PyInt>() {
        match value.extract::<i64>() {
            Ok(integer) => integer.into(),
            Err(_) => value.extract().map(Cell::Integer).or(value.extract().map(Cell::Number))?,
        }
    } else if value.is_none() {
        Cell::Null
    } else {
        return rare_entry(value);
    }))
}

/// These types go by name, which needs none of their packages.
fn rare_entry(value: &Bound<'_, PyAny>) -> PyResult<Entry<'static>> {
    let py = value.py();
    if let Ok(bytes) = value.cast::<PyBytes>() {
        let text = String::from_utf8(bytes.as_bytes().to_vec());
        return Ok(text.map(Cell::from).map_err(|_| "a string of bytes that is not UTF-8".into()));
    }
    let spelling = || Ok::<_, PyErr>(value.str()?.to_string_lossy().into_owned());
    Ok(Ok(match value.get_type().name()?.to_str()? {
        "NAType" | "NaTType" | "MaskedConstant" => Cell::Number(f64::NAN),
        "datetime64" | "timedelta64" if spelling()? == "NaT" => Cell::Number(f64::NAN),
        "datetime64" | "Timestamp" | "datetime" | "date" | "time" => Cell::Time(spelling()?.into()),
        "Decimal" => Cell::Written(spelling()?.into()),
        "timedelta64" => spelling()?.into(),
        "longdouble" | "Fraction" => Cell::Number(value.extract()?),
        name @ ("list" | "dict" | "set" | "complex") => return Ok(Err(format!("a {name}"))),
        "ndarray" | "Series" => return Ok(Err("an array".into())),
        // numpy's scalars.
        _ if value.hasattr(intern!(py, "dtype"))? => {
            return entry(&value.call_method0(intern!(py, "item"))?);
        }
        // Such as the intervals of `pandas.cut`, which libraries know by their spelling.
        _ => spelling()?.into(),
    }))
}

/// The cells of any iterable, or the position of the first that is none, and why.
pub fn cells(values: &Bound<'_, PyAny>) -> PyResult<Result<Vec<Cell<'static>>, (usize, String)>> {
    let mut cells = Vec::with_capacity(values.len().unwrap_or(0));
    for value in values.try_iter()? {
        match entry(&value?)? {
            Ok(cell) => cells.push(cell),
            Err(what) => {
                return Ok(Err((cells.len(), format!("{what} is neither a number nor a label"))));
            }
        }
    }
    Ok(Ok(cells))
}

/// Values that have been converted once, such as a category type's labels.
#[pyclass(frozen, module = "treeshap_rs._native")]
pub struct Cells(pub Vec<Cell<'static>>);

#[pymethods]
impl Cells {
    #[new]
    fn new(values: &Bound<'_, PyAny>) -> PyResult<Self> {
        cells(values)?.map(Self).map_err(|(_, cause)| value_error(cause))
    }
}

impl Cells {
    pub fn borrowed(&self) -> Vec<Cell<'_>> {
        self.0.iter().map(Cell::borrowed).collect()
    }
}

/// Fails if `theirs`, the index of `what`, is the rows' own in another order.
#[pyfunction]
pub fn check_order(what: &str, ours: &Cells, theirs: &Cells) -> PyResult<()> {
    let [ours, theirs] = [ours, theirs].map(|index| Series::Cells(index.borrowed()));
    treeshap_explain::check_order(what, &ours, &theirs).map_err(raise)
}

/// A name or a position.
#[derive(Clone, FromPyObject)]
pub enum Name {
    Text(String),
    Number(i64),
}

impl From<Name> for treeshap_explain::Name {
    fn from(name: Name) -> Self {
        match name {
            Name::Text(text) => Self::Text(text),
            Name::Number(number) => Self::typed(&number.to_string()),
        }
    }
}

pub fn names(names: Vec<Name>) -> Vec<treeshap_explain::Name> {
    names.into_iter().map(Into::into).collect()
}
