//! The cells of an Arrow array, for each type that Parquet can hold.
//!
//! Arrow's own casts would do this, but they take a seventh of the time to build the command.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_integer_array};
use arrow_schema::DataType;

use super::times::times;
use crate::Cell;

/// The cells, or why there are none.
pub(super) type Cells<'a> = Result<Vec<Cell<'a>>, String>;

pub(super) fn cells(array: &dyn Array) -> Cells<'_> {
    downcast_integer_array! {
        array => listed(array, |integer| Cell::Integer(integer.into())),
        DataType::Null => Ok(vec![Cell::Null; array.len()]),
        DataType::Boolean => listed(array.as_boolean(), Cell::Truth),
        DataType::Float16 => floats::<Float16Type>(array),
        DataType::Float32 => floats::<Float32Type>(array),
        DataType::Float64 => floats::<Float64Type>(array),
        DataType::Decimal32(..) => decimals::<Decimal32Type>(array),
        DataType::Decimal64(..) => decimals::<Decimal64Type>(array),
        DataType::Decimal128(..) => decimals::<Decimal128Type>(array),
        DataType::Decimal256(..) => decimals::<Decimal256Type>(array),
        DataType::Utf8 => listed(array.as_string::<i32>(), Cell::from),
        DataType::LargeUtf8 => listed(array.as_string::<i64>(), Cell::from),
        DataType::Utf8View => listed(array.as_string_view(), Cell::from),
        DataType::Binary => try_listed(array.as_binary::<i32>(), text),
        DataType::LargeBinary => try_listed(array.as_binary::<i64>(), text),
        DataType::BinaryView => try_listed(array.as_binary_view(), text),
        DataType::FixedSizeBinary(16) => listed(array.as_fixed_size_binary(), uuid),
        kind if kind.is_temporal() => times(array),
        kind => Err(unreadable(kind)),
    }
}

/// The values of an array without nulls, if its type is an integer that always fits.
pub(super) fn integers(array: &dyn Array) -> Option<Vec<i64>> {
    fn widened<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Vec<i64> {
        array.as_primitive::<T>().values().iter().map(|&integer| integer.into()).collect()
    }
    Some(match array.data_type() {
        DataType::Int8 => widened::<Int8Type>(array),
        DataType::Int16 => widened::<Int16Type>(array),
        DataType::Int32 => widened::<Int32Type>(array),
        DataType::Int64 => widened::<Int64Type>(array),
        DataType::UInt8 => widened::<UInt8Type>(array),
        DataType::UInt16 => widened::<UInt16Type>(array),
        DataType::UInt32 => widened::<UInt32Type>(array),
        _ => return None,
    })
}

pub(super) fn unreadable(kind: &DataType) -> String {
    format!("its type, {kind}, is neither a number nor a label")
}

fn listed<'a, T>(
    items: impl IntoIterator<Item = Option<T>>,
    cell: impl Fn(T) -> Cell<'a>,
) -> Cells<'a> {
    Ok(items.into_iter().map(|item| item.map_or(Cell::Null, &cell)).collect())
}

pub(super) fn try_listed<'a, T>(
    items: impl IntoIterator<Item = Option<T>>,
    cell: impl Fn(T) -> Result<Cell<'a>, String>,
) -> Cells<'a> {
    items.into_iter().map(|item| item.map_or(Ok(Cell::Null), &cell)).collect()
}

fn floats<T: ArrowPrimitiveType<Native: Into<f64>>>(array: &dyn Array) -> Cells<'_> {
    listed(array.as_primitive::<T>(), |number| Cell::Number(number.into()))
}

/// Only a decimal's text rounds to the nearest `f64`.
fn decimals<T: DecimalType>(array: &dyn Array) -> Cells<'_> {
    let array = array.as_primitive::<T>();
    listed(array, |digits| {
        Cell::Written(T::format_decimal(digits, array.precision(), array.scale()).into())
    })
}

fn text(bytes: &[u8]) -> Result<Cell<'_>, String> {
    str::from_utf8(bytes).map(Cell::from).map_err(|_| "its bytes are not UTF-8 text".into())
}

fn uuid(bytes: &[u8]) -> Cell<'static> {
    let hex = |part: &[u8]| part.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-").into()
}
