//! Numbers as people read them. [`Digits`] writes them all, for plots, pages and the terminal.

use treeshap_core::{Input, Schema, Unit};

/// How many digits a number is written with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Digits(Rounding);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Rounding {
    /// This many decimals.
    Decimals(usize),
    /// This many decimals, and then an exponent.
    Exponent(usize),
    Short,
    Exact,
}

/// Whether a number of this size is hard to read without an exponent.
fn is_extreme(size: f64) -> bool {
    size >= 1e12 || (size > 0.0 && size < 1e-5)
}

fn six_digits(number: f64) -> f64 {
    format!("{number:.5e}").parse().unwrap_or(number)
}

impl Digits {
    /// At most six significant digits, unless the whole part has more.
    pub const SHORT: Self = Self(Rounding::Short);
    /// The fewest digits that read back as the same number.
    pub const EXACT: Self = Self(Rounding::Exact);

    /// One number of decimals for numbers that are shown together: enough for four significant
    /// digits in the largest.
    pub fn suiting(numbers: impl IntoIterator<Item = f64>) -> Self {
        let finite = numbers.into_iter().filter(|number| number.is_finite());
        let largest = finite.map(f64::abs).fold(0.0, f64::max);
        if largest == 0.0 {
            Self(Rounding::Decimals(0))
        } else if is_extreme(largest) {
            Self(Rounding::Exponent(3))
        } else {
            Self(Rounding::Decimals((3.0 - largest.log10().floor()).max(0.0) as usize))
        }
    }

    /// Enough to tell apart numbers up to `size` that are `step` apart.
    pub(crate) fn for_steps(step: f64, size: f64) -> Self {
        let decimals = -(step.log10() + 1e-9).floor();
        if decimals > 6.0 || size >= 1e9 {
            Self(Rounding::Exponent((size.log10().floor() + decimals).clamp(0.0, 15.0) as usize))
        } else {
            Self(Rounding::Decimals(decimals.max(0.0) as usize))
        }
    }

    /// A number, with a sign only if it is negative.
    pub fn plain(self, number: f64) -> String {
        let size = number.abs();
        let text = match self.0 {
            Rounding::Decimals(decimals) => format!("{number:.decimals$}"),
            Rounding::Exponent(_) if number == 0.0 => "0".into(),
            Rounding::Exponent(decimals) => format!("{number:.decimals$e}"),
            Rounding::Short if is_extreme(size) => format!("{:e}", six_digits(number)),
            Rounding::Short if size >= 1e5 => format!("{number:.0}"),
            Rounding::Short => six_digits(number).to_string(),
            // Up to here a long number is more often a code or a time than a quantity.
            Rounding::Exact if (1.0..1e15).contains(&size) => number.to_string(),
            Rounding::Exact if is_extreme(size) => format!("{number:e}"),
            Rounding::Exact => number.to_string(),
        };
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
    if unit != Unit::Probability {
        return Digits::suiting([number]).plain(number);
    }
    let percent = 100.0 * number;
    let is_near_an_end = percent.min(100.0 - percent) < 0.1;
    let decimals = if is_near_an_end { 3 } else { 1 };
    Digits(Rounding::Decimals(decimals)).plain(percent) + "%"
}

/// What a term of a logarithm multiplies by, such as `× 1.120`.
pub fn factor(term: f64) -> String {
    format!("× {}", in_unit(Unit::Target, term.exp()))
}

/// A count with commas between its thousands.
pub fn thousands(count: usize) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        format!("{},{:03}", thousands(count / 1000), count % 1000)
    }
}

/// An input in [`Digits::SHORT`], or `missing`.
pub fn short_number(number: f64) -> String {
    if number.is_nan() { "missing".into() } else { Digits::SHORT.plain(number) }
}

/// An input's value in full, as a person would write it: its label, `missing`, or the number.
pub fn spell_input(schema: &Schema, input: Input, value: f64) -> String {
    match schema.label(input.0, value) {
        Some(label) => label.into(),
        None if value.is_nan() && schema.feature(input.0).dropped => "not used".into(),
        None if value.is_nan() => "missing".into(),
        None => Digits::EXACT.plain(value),
    }
}
