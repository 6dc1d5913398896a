//! Whether a file writes one and a half as `1.5` or `1,5`.

use super::DecimalMark;
use crate::Remedy;

/// A file's decimal mark, once it is settled.
pub struct Decimals(Option<DecimalMark>);

/// Why a cell is looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Observed {
    /// Only for what it shows of the mark.
    AsEvidence,
    /// It is being read as a number.
    BeingRead,
}

impl Decimals {
    pub fn new(stated: Option<DecimalMark>, separator: u8) -> Self {
        Self(stated.or((separator == b',').then_some(DecimalMark::Point)))
    }

    #[inline]
    pub fn is_settled(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub fn mark(&self) -> DecimalMark {
        self.0.unwrap_or(DecimalMark::Point)
    }

    /// Lets a numeric cell settle the mark. `1,234` never does. `1.234` does once it is being read,
    /// so that a decimal comma further down is an error and not a change of mind.
    pub fn observe(&mut self, text: &str, observed: Observed) {
        if self.is_settled() {
            return;
        }
        let shows = |mark: DecimalMark, symbol| text.contains(symbol) && mark.parse(text).is_some();
        if shows(DecimalMark::Comma, ',') && !may_group_thousands(text, ',') {
            self.0 = Some(DecimalMark::Comma);
        } else if shows(DecimalMark::Point, '.')
            && (observed == Observed::BeingRead || !may_group_thousands(text, '.'))
        {
            self.0 = Some(DecimalMark::Point);
        }
    }
}

/// Why a cell that failed to be a number may be one all the same, and what would settle it.
pub fn doubt(text: &str, mark: DecimalMark) -> Option<(&'static str, Option<Remedy>)> {
    let without_marks = text.replace([',', '.'], "");
    DecimalMark::Point.parse(&without_marks).filter(|number| !number.is_nan())?;
    Some(match mark {
        DecimalMark::Point if may_group_thousands(text, ',') => (
            "is ambiguous: if the comma separates thousands, save the file without it",
            Some(Remedy::DecimalComma),
        ),
        DecimalMark::Point if DecimalMark::Comma.parse(text).is_some() => {
            ("is not a number with a decimal point", Some(Remedy::DecimalComma))
        }
        DecimalMark::Comma if DecimalMark::Point.parse(text).is_some() => (
            "has a point, but the file is read with decimal commas; remove any thousands separators",
            Some(Remedy::DecimalPoint),
        ),
        _ => ("is not a number; save the file without thousands separators", None),
    })
}

fn may_group_thousands(text: &str, symbol: char) -> bool {
    let Some((head, tail)) = text.trim().trim_start_matches(['-', '+']).split_once(symbol) else {
        return false;
    };
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    (1..=3).contains(&head.len())
        && !head.starts_with('0')
        && tail.len() == 3
        && digits(head)
        && digits(tail)
}
