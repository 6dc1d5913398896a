//! Conditions that pick a background's rows, such as `alcohol > 11.4`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;
use std::str::FromStr;

use treeshap_core::DecimalMark;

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

/// Conditions that must all hold.
#[derive(Debug, Clone, Default)]
pub struct Filter(pub Vec<Condition>);

#[derive(Debug, Clone)]
pub struct Condition {
    pub column: String,
    operator: &'static str,
    accepted: &'static [Ordering],
    text: String,
    number: Option<f64>,
}

fn is_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', ..])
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
        let (column, written) = (whole[..at].trim(), whole[at + operator.len()..].trim());
        let (text, number) = unquote(written)
            .map_or((written, DecimalMark::Point.parse(written)), |text| (text, None));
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
            None if condition.is_ordering() && !is_date(text) => Err(format!(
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
    pub fn holds(&self, cell: &str, mark: DecimalMark) -> Result<bool, &'static str> {
        let order = match (self.number, mark.parse(cell)) {
            _ if cell == self.text => Some(Equal),
            (_, Some(found)) if found.is_nan() => None,
            (Some(wanted), Some(found)) => found.partial_cmp(&wanted),
            (Some(_), None) => return Err("is not a number"),
            (None, _) if !self.is_ordering() => Some(cell.cmp(&self.text)),
            // A date stands for its whole day.
            (None, _) if is_date(cell) => {
                Some(cell.get(..self.text.len()).unwrap_or(cell).cmp(&self.text))
            }
            (None, _) => return Err("is not a date such as 2024-01-31"),
        };
        Ok(order.is_some_and(|order| self.accepted.contains(&order)))
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts: Vec<String> = Vec::new();
        for part in text.replace(" AND ", " and ").split(" and ") {
            // Without an operator after it, the word belongs to a label.
            match parts.last_mut().filter(|_| !part.contains(['<', '>', '='])) {
                Some(last) => *last += &format!(" and {part}"),
                None => parts.push(part.into()),
            }
        }
        parts.iter().map(|part| part.parse()).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conditions: Vec<_> =
            self.0.iter().map(|it| format!("{} {} {}", it.column, it.operator, it.text)).collect();
        f.write_str(&conditions.join(" and "))
    }
}
