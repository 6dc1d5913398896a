//! How one input differs between two tables.

use std::fmt;

use treeshap_plot::Digits;

use crate::findings::{Field, Kind, Value};

/// Each pair is for the first table and the second. It displays as, say, `mean 10.4 to 10.9`.
#[derive(Debug, Clone, PartialEq)]
pub struct Movement {
    /// The mean of a number's finite values, if there are any.
    pub means: [Option<f64>; 2],
    /// The share of the rows in which it is missing.
    pub missing: [f64; 2],
    /// The category whose share changes most.
    pub category: Option<CategoryShift>,
}

/// A category's share of the rows in two tables.
#[derive(Debug, Clone, PartialEq)]
pub struct CategoryShift {
    /// The category.
    pub label: String,
    /// Its shares.
    pub shares: [f64; 2],
}

impl Movement {
    pub(super) fn fields() -> Vec<Field> {
        let both =
            |name: &str| ["before", "after"].map(|it| Kind::Number.named(format!("{name}_{it}")));
        let mut fields = [both("mean"), both("missing")].concat();
        fields.push(Kind::Text.named("category"));
        fields.extend(both("category"));
        fields
    }

    /// The values of those fields, which are null for what is not one input.
    pub(super) fn values(movement: Option<&Self>) -> Vec<Value<'_>> {
        let both = |pair: Option<[f64; 2]>| [0, 1].map(|side| Value::from(pair.map(|it| it[side])));
        let category = movement.and_then(|it| it.category.as_ref());
        let mut values = Vec::from(movement.map_or([None; 2], |it| it.means).map(Value::from));
        values.extend(both(movement.map(|it| it.missing)));
        values.push(category.map(|it| it.label.as_str()).into());
        values.extend(both(category.map(|it| it.shares)));
        values
    }
}

impl fmt::Display for Movement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shares = |name: &str, [before, after]: [f64; 2]| {
            format!("{name} {:.1}% to {:.1}%", 100.0 * before, 100.0 * after)
        };
        let mut parts = Vec::new();
        if self.means != [None; 2] {
            let digits = Digits::suiting(self.means.into_iter().flatten());
            let [before, after] =
                self.means.map(|it| it.map_or("none".into(), |it| digits.plain(it)));
            parts.push(format!("mean {before} to {after}"));
        }
        if let Some(category) = &self.category {
            parts.push(shares(&category.label, category.shares));
        }
        if self.missing != [0.0; 2] {
            parts.push(shares("missing", self.missing));
        }
        f.write_str(&parts.join(", "))
    }
}
