//! Conditions that pick a background's rows, such as `alcohol > 11.4`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Cell, DecimalMark, plain_number, plain_time};

/// Those of two characters come first, so that `<=` is not read as `<`.
const OPERATORS: [(&str, &[Ordering]); 8] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("!=", &[Less, Greater]),
    ("<>", &[Less, Greater]),
    ("==", &[Equal]),
    ("=", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

const DATE_LENGTH: usize = "2024-01-31".len();

/// Conditions that must all hold, as in `approved = 1 and age >= 30`. Parse one from its text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Filter {
    text: String,
    pub(crate) conditions: Vec<Condition>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Condition {
    pub column: String,
    operator: &'static str,
    accepted: &'static [Ordering],
    text: String,
    number: Option<f64>,
}

fn unquote(text: &str) -> Option<&str> {
    ['"', '\'', '`'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(whole: &str) -> Result<Self, String> {
        let found =
            OPERATORS.iter().filter_map(|operator| Some((whole.find(operator.0)?, operator)));
        let Some((at, &(operator, accepted))) = found.min_by_key(|&(at, _)| at) else {
            return Err(format!(
                "{whole:?} is not a condition such as \"alcohol > 11.4\" or \"status = approved\""
            ));
        };
        let column = whole[..at].trim();
        let written = whole[at + operator.len()..].trim();
        let (text, number) = match unquote(written) {
            Some(label) => (label, None),
            None => (written, DecimalMark::Point.parse(written)),
        };
        let condition = Self {
            column: unquote(column).unwrap_or(column).into(),
            operator,
            accepted,
            text: text.into(),
            number,
        };
        match number {
            _ if column.is_empty() || written.is_empty() => {
                Err(format!("{whole:?} needs a column and a value"))
            }
            Some(number) if number.is_nan() => Err(format!(
                "no condition holds for a missing value; quote {written:?} if it is a label"
            )),
            None if unquote(written).is_none() && written.contains(['<', '>', '=']) => {
                Err(format!("join conditions with \"and\", or quote {written:?} if it is a label"))
            }
            None if condition.is_ordering() && plain_time(text).is_none() => Err(format!(
                "{operator} needs a number with a decimal point or a date such as 2024-01-31, not {text:?}"
            )),
            _ => Ok(condition),
        }
    }
}

impl Condition {
    fn is_ordering(&self) -> bool {
        self.accepted.contains(&Less) != self.accepted.contains(&Greater)
    }

    /// Whether a cell passes. A missing one never does. An error continues a sentence about the cell.
    pub fn holds(&self, cell: &Cell<'_>) -> Result<bool, &'static str> {
        let order = match cell.spelling() {
            Some(spelling) if spelling == self.text => Some(Equal),
            Some(spelling) => self.compare(cell, &spelling)?,
            None => None,
        };
        Ok(order.is_some_and(|order| self.accepted.contains(&order)))
    }

    /// How a cell that is not spelt as the condition's value compares with it.
    fn compare(&self, cell: &Cell<'_>, spelling: &str) -> Result<Option<Ordering>, &'static str> {
        let is_text = matches!(cell, Cell::Text(_));
        let number =
            if is_text { plain_number(spelling) } else { DecimalMark::Point.parse(spelling) };
        if number.is_some_and(f64::is_nan) {
            return Ok(None);
        }
        if is_text && !self.is_ordering() {
            return Ok(Some(spelling.cmp(&self.text)));
        }
        match (self.number, plain_time(&self.text), plain_time(spelling)) {
            (Some(wanted), ..) => Ok(number.ok_or("is not a number")?.partial_cmp(&wanted)),
            // In an ordering, a date stands for its whole day.
            (_, Some(wanted), Some(found))
                if self.is_ordering() && self.text.len() == DATE_LENGTH =>
            {
                Ok(Some(found[..DATE_LENGTH].cmp(&wanted)))
            }
            (_, Some(wanted), Some(found)) => Ok(Some(found.cmp(&wanted))),
            _ if self.is_ordering() => Err("is not a date such as 2024-01-31"),
            _ => Ok(Some(spelling.cmp(&self.text))),
        }
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts: Vec<String> = Vec::new();
        for part in text.replace(" AND ", " and ").split(" and ") {
            // Without an operator after it, the word belongs to a label.
            let has_operator = part.contains(['<', '>', '=']);
            match parts.last_mut() {
                Some(last) if !has_operator => *last += &format!(" and {part}"),
                _ => parts.push(part.into()),
            }
        }
        let conditions = parts.iter().map(|part| part.parse()).collect::<Result<_, _>>()?;
        Ok(Self { text: text.into(), conditions })
    }
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Filter> for String {
    fn from(filter: Filter) -> Self {
        filter.text
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conditions: Vec<_> = self
            .conditions
            .iter()
            .map(|it| format!("{} {} {}", it.column, it.operator, it.text))
            .collect();
        f.write_str(&conditions.join(" and "))
    }
}
