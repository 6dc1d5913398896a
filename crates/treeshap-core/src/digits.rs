//! Numbers as people read them.

use crate::Unit;

/// Writes numbers that are shown together with one number of decimals, enough for four significant
/// digits in the largest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Digits(Option<usize>);

impl Digits {
    /// The digits that suit these numbers.
    pub fn suiting(numbers: impl IntoIterator<Item = f64>) -> Self {
        let largest = numbers
            .into_iter()
            .filter(|number| number.is_finite())
            .fold(0.0, |most, number| number.abs().max(most));
        let decimals = if largest == 0.0 { 0.0 } else { (3.0 - largest.log10().floor()).max(0.0) };
        Self((decimals <= 8.0 && largest < 1e12).then_some(decimals as usize))
    }

    /// A number, with a sign only if it is negative.
    pub fn plain(self, number: f64) -> String {
        let text = self
            .0
            .map_or_else(|| format!("{number:.3e}"), |decimals| format!("{number:.decimals$}"));
        if text.parse() == Ok(0.0) { text.replacen('-', "", 1) } else { text }
    }

    /// A number, with its sign unless it rounds to zero.
    pub fn signed(self, number: f64) -> String {
        let text = self.plain(number);
        if text.parse().is_ok_and(|rounded: f64| rounded > 0.0) { format!("+{text}") } else { text }
    }
}

impl Unit {
    /// One number in this unit; a probability becomes a percentage.
    pub fn show(self, number: f64) -> String {
        let percent = 100.0 * number;
        match self {
            Self::Probability if percent.min(100.0 - percent) < 0.1 => format!("{percent:.3}%"),
            Self::Probability => format!("{percent:.1}%"),
            _ => Digits::suiting([number]).plain(number),
        }
    }
}
