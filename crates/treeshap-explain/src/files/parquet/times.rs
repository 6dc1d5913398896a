//! Dates, times and durations as text.
//!
//! The text can be a label, an id or a key that a pin holds, so its spelling must not change.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{as_date, as_datetime, as_time};
use arrow_array::timezone::Tz;
use arrow_array::types::*;
use arrow_schema::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
use arrow_schema::{DataType, IntervalUnit};
use chrono::{Offset, SecondsFormat, TimeDelta};

use super::cells::{Cells, try_listed, unreadable};
use crate::Cell;

pub(super) fn times(array: &dyn Array) -> Cells<'_> {
    match array.data_type() {
        DataType::Date32 => spelt::<Date32Type>(array, |days| {
            Some(format!("{:?}", as_date::<Date32Type>(days.into())?))
        }),
        DataType::Date64 => spelt::<Date64Type>(array, date_and_time::<Date64Type>),
        DataType::Timestamp(Second, _) => timestamps::<TimestampSecondType>(array),
        DataType::Timestamp(Millisecond, _) => timestamps::<TimestampMillisecondType>(array),
        DataType::Timestamp(Microsecond, _) => timestamps::<TimestampMicrosecondType>(array),
        DataType::Timestamp(Nanosecond, _) => timestamps::<TimestampNanosecondType>(array),
        DataType::Time32(Second) => times_of_day::<Time32SecondType>(array),
        DataType::Time32(Millisecond) => times_of_day::<Time32MillisecondType>(array),
        DataType::Time64(Microsecond) => times_of_day::<Time64MicrosecondType>(array),
        DataType::Time64(Nanosecond) => times_of_day::<Time64NanosecondType>(array),
        DataType::Duration(Second) => spelt::<DurationSecondType>(array, |count| {
            Some(TimeDelta::try_seconds(count)?.to_string())
        }),
        DataType::Duration(Millisecond) => spelt::<DurationMillisecondType>(array, |count| {
            Some(TimeDelta::try_milliseconds(count)?.to_string())
        }),
        DataType::Duration(Microsecond) => spelt::<DurationMicrosecondType>(array, |count| {
            Some(TimeDelta::microseconds(count).to_string())
        }),
        DataType::Duration(Nanosecond) => spelt::<DurationNanosecondType>(array, |count| {
            Some(TimeDelta::nanoseconds(count).to_string())
        }),
        DataType::Interval(IntervalUnit::YearMonth) => {
            spelt::<IntervalYearMonthType>(array, |months| {
                Some(format!("{} years {} mons", months.div_euclid(12), months.rem_euclid(12)))
            })
        }
        DataType::Interval(IntervalUnit::DayTime) => spelt::<IntervalDayTimeType>(array, |it| {
            Some(interval(0, it.days, it.milliseconds.into(), 3))
        }),
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            spelt::<IntervalMonthDayNanoType>(array, |it| {
                Some(interval(it.months, it.days, it.nanoseconds, 9))
            })
        }
        kind => Err(unreadable(kind)),
    }
}

/// `spell` gives nothing for a value that is outside the calendar.
fn spelt<T: ArrowPrimitiveType>(
    array: &dyn Array,
    spell: impl Fn(T::Native) -> Option<String>,
) -> Cells<'_> {
    try_listed(array.as_primitive::<T>(), |value| match spell(value) {
        Some(text) => Ok(Cell::Time(text.into())),
        None => Err(format!("{value:?} is out of range for the type {}", array.data_type())),
    })
}

fn date_and_time<T: ArrowPrimitiveType>(ticks: i64) -> Option<String> {
    Some(format!("{:?}", as_datetime::<T>(ticks)?))
}

fn times_of_day<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Cells<'_> {
    spelt::<T>(array, |ticks| Some(format!("{:?}", as_time::<T>(ticks.into())?)))
}

fn timestamps<T: ArrowTimestampType>(array: &dyn Array) -> Cells<'_> {
    let Some(zone) = array.as_primitive::<T>().timezone() else {
        return spelt::<T>(array, date_and_time::<T>);
    };
    let zone = zone.parse::<Tz>().map_err(|error| error.to_string())?;
    spelt::<T>(array, |ticks| {
        let universal = as_datetime::<T>(ticks)?.and_utc();
        let local = universal.with_timezone(&zone).fixed_offset();
        // An offset can be written only in whole minutes, which some before 1972 are not.
        let is_writable = local.offset().fix().local_minus_utc() % 60 == 0;
        let shown = if is_writable { local } else { universal.fixed_offset() };
        Some(shown.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    })
}

/// Such as `3 days 5 mins 1.500 secs`. A tick is the last of `decimals` places of a second.
fn interval(months: i32, days: i32, ticks: i64, decimals: usize) -> String {
    let second = 10_i64.pow(decimals as u32);
    let minute = 60 * second;
    let whole_parts = [
        (months.into(), "mons"),
        (days.into(), "days"),
        (ticks / minute / 60, "hours"),
        (ticks / minute % 60, "mins"),
    ];
    let mut parts = Vec::new();
    for (count, unit) in whole_parts {
        if count != 0 {
            parts.push(format!("{count} {unit}"));
        }
    }
    let rest = (ticks % minute).abs();
    if rest != 0 {
        let sign = if ticks < 0 { "-" } else { "" };
        parts.push(format!("{sign}{}.{:0decimals$} secs", rest / second, rest % second));
    }
    if parts.is_empty() { "0 secs".into() } else { parts.join(" ") }
}
