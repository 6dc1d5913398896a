//! One value, many spellings: `3` and `3.0`, `true` and `True`, a date with and without its midnight.

use std::collections::HashMap;

use treeshap_core::number_label;

use super::Cell;

/// `true` or `false`, in any letter case.
pub(crate) fn truth_word(text: &str) -> Option<bool> {
    if text.eq_ignore_ascii_case("true") {
        Some(true)
    } else if text.eq_ignore_ascii_case("false") {
        Some(false)
    } else {
        None
    }
}

/// The number that `text` is, if programs print it so. Zeros that a number does not need, as in
/// `007` and `1.10`, are the mark of a code or a version.
pub(crate) fn plain_number(text: &str) -> Option<f64> {
    let number = text.parse().ok().filter(|number: &f64| !number.is_nan())?;
    let digits = text.trim_start_matches('-').split(['e', 'E']).next()?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let has_leading_zero = whole.len() > 1 && whole.starts_with('0');
    let has_trailing_zero = fraction.ends_with('0') && fraction.bytes().any(|digit| digit != b'0');
    (!has_leading_zero && !has_trailing_zero && !text.starts_with('+')).then_some(number)
}

/// An ISO date or time in one spelling: `2024-01-31`, or `2024-01-31 09:30:00.5+00:00`.
pub(crate) fn plain_time(text: &str) -> Option<String> {
    let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', ..] = text.as_bytes() else {
        return None;
    };
    let (date, rest) = text.split_at(10);
    if rest.is_empty() {
        return Some(date.into());
    }
    let rest = rest.strip_prefix(['T', ' '])?;
    let (clock, zone) = rest.split_at(rest.find(['+', '-', 'Z']).unwrap_or(rest.len()));
    let clock =
        if clock.contains('.') { clock.trim_end_matches('0').trim_end_matches('.') } else { clock };
    Some(match (clock, zone) {
        ("00:00:00" | "00:00", "") => date.into(),
        (_, "Z") => format!("{date} {clock}+00:00"),
        _ => format!("{date} {clock}{zone}"),
    })
}

/// The spelling that all spellings of a value share.
fn by_value(text: &str) -> Option<String> {
    if let Some(truth) = truth_word(text) {
        return Some(u8::from(truth).to_string());
    }
    // A float cannot hold every digit of a long identifier.
    let is_integer = text.parse::<i128>().is_ok_and(|integer| integer.to_string() == text);
    if is_integer {
        return Some(text.into());
    }
    plain_number(text).map(number_label).or_else(|| plain_time(text))
}

/// Some known spellings, such as a background's keys or a classifier's classes.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spellings {
    list: Vec<String>,
    exact: HashMap<String, usize>,
    /// None where two spellings have the same value.
    by_value: HashMap<String, Option<usize>>,
}

impl Spellings {
    pub fn add(&mut self, spelling: &str) {
        if self.exact.contains_key(spelling) {
            return;
        }
        let position = self.list.len();
        self.list.push(spelling.into());
        self.exact.insert(spelling.into(), position);
        if let Some(value) = by_value(spelling) {
            self.by_value.entry(value).and_modify(|only| *only = None).or_insert(Some(position));
        }
    }

    /// The spellings, in the order added.
    pub fn list(&self) -> &[String] {
        &self.list
    }

    /// A value that is spelt in more than one way, if there is one.
    pub fn spelt_twice(&self) -> Option<&str> {
        let twice = self.by_value.iter().filter(|(_, only)| only.is_none());
        twice.map(|(value, _)| value.as_str()).min()
    }

    /// The position of the cell as it is spelt or, unless it is text, of its value.
    pub fn find(&self, cell: &Cell<'_>) -> Option<usize> {
        let spelling = cell.spelling()?;
        match self.exact.get(&*spelling) {
            Some(&position) => Some(position),
            None if matches!(cell, Cell::Text(_)) => None,
            None => *self.by_value.get(&by_value(&spelling)?)?,
        }
    }
}
