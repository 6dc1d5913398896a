//! Numbers as people read them.

use treeshap_core::{Input, Schema, Unit};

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

/// One number in a unit; a probability becomes a percentage.
pub fn in_unit(unit: Unit, number: f64) -> String {
    let percent = 100.0 * number;
    match unit {
        Unit::Probability if percent.min(100.0 - percent) < 0.1 => format!("{percent:.3}%"),
        Unit::Probability => format!("{percent:.1}%"),
        _ => Digits::suiting([number]).plain(number),
    }
}

/// What a term of a logarithm multiplies by, such as `× 1.120`.
pub fn factor(term: f64) -> String {
    format!("× {}", Digits::suiting([term.exp()]).plain(term.exp()))
}

/// An input with at most six significant digits, unless its whole part has more.
pub fn short_number(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    match number.abs() {
        size if size.is_nan() => "missing".into(),
        size if size >= 1e12 || (size > 0.0 && size < 1e-5) => format!("{rounded:e}"),
        size if size >= 1e5 => format!("{number:.0}"),
        _ => (rounded + 0.0).to_string(),
    }
}

/// An input's value in full, as a person would write it: its label, `missing`, or the number.
pub fn spell_input(schema: &Schema, input: Input, value: f64) -> String {
    let is_extreme = value.abs() >= 1e15 || (value != 0.0 && value.abs() < 1e-5);
    match schema.label(input.0, value) {
        Some(label) => label.into(),
        None if value.is_nan() && schema.feature(input.0).dropped => "not used".into(),
        None if value.is_nan() => "missing".into(),
        None if is_extreme => format!("{value:e}"),
        None => value.to_string(),
    }
}
