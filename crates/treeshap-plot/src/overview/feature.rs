//! How a player's values go with one of its inputs, over every row.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Dot;
use crate::short_number;

/// Categories beyond this many are counted together.
const MOST_CATEGORIES: usize = 10_000;

/// The label of each category, by its input's bits.
pub(super) type Labels = BTreeMap<u64, String>;

/// Some numbers, as their count and sum.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    /// How many there are.
    pub count: usize,
    /// Their sum.
    pub sum: f64,
}

impl Tally {
    /// Their mean, which is NaN if there are none.
    pub fn mean(self) -> f64 {
        self.sum / self.count as f64
    }

    fn add(&mut self, number: f64) {
        self.count += 1;
        self.sum += number;
    }
}

/// The rows in which a player pushes one way.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Side {
    /// How many there are.
    pub n_rows: usize,
    /// Their inputs, where those are not missing.
    pub inputs: Tally,
}

/// Where a player raises and lowers the prediction.
#[derive(Debug, Clone, PartialEq)]
pub enum Pattern {
    /// Its input is a number.
    Numbers {
        /// The rows with a positive value.
        raising: Side,
        /// The rows with a negative value.
        lowering: Side,
    },
    /// The player's values in each category, and in `missing`. Past 10,000 categories, the further
    /// ones are not listed.
    Categories(Vec<(String, Tally)>),
}

#[derive(Debug, Clone)]
pub(super) struct Category {
    pub input: f64,
    pub label: String,
    pub values: Tally,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Feature {
    pub name: String,
    /// The values of the rows whose input is missing.
    pub missing: Tally,
    /// By their inputs' bits. A number has none.
    categories: BTreeMap<u64, Category>,
    further_categories: Tally,
    raising: Side,
    lowering: Side,
}

impl Feature {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn is_number(&self) -> bool {
        self.categories.is_empty()
    }

    pub fn add(&mut self, dot: Dot, labels: Option<&Labels>, rounding: f64) {
        if dot.value.abs() > rounding {
            let side = if dot.value > 0.0 { &mut self.raising } else { &mut self.lowering };
            side.n_rows += 1;
            if !dot.input.is_nan() {
                side.inputs.add(dot.input);
            }
        }
        if dot.input.is_nan() {
            self.missing.add(dot.value);
        } else if let Some(labels) = labels {
            self.tally_of(dot.input, labels).add(dot.value);
        }
    }

    fn tally_of(&mut self, input: f64, labels: &Labels) -> &mut Tally {
        let bits = input.to_bits();
        if self.categories.len() >= MOST_CATEGORIES && !self.categories.contains_key(&bits) {
            return &mut self.further_categories;
        }
        let new = || {
            let label = labels.get(&bits).cloned().unwrap_or_else(|| short_number(input));
            Category { input, label, values: Tally::default() }
        };
        &mut self.categories.entry(bits).or_insert_with(new).values
    }

    /// The `count` commonest categories in the order of their codes, and the values of all others.
    pub fn commonest(&self, count: usize) -> (Vec<&Category>, Tally) {
        let mut common: Vec<&Category> = self.categories.values().collect();
        common.sort_by_key(|category| Reverse(category.values.count));
        let mut others = self.further_categories;
        for rare in common.split_off(count.min(common.len())) {
            others.count += rare.values.count;
            others.sum += rare.values.sum;
        }
        common.sort_by(|a, b| a.input.total_cmp(&b.input));
        (common, others)
    }

    pub fn pattern(&self) -> Pattern {
        if self.is_number() {
            return Pattern::Numbers { raising: self.raising, lowering: self.lowering };
        }
        let mut tallies: Vec<_> =
            self.categories.values().map(|it| (it.label.clone(), it.values)).collect();
        if self.missing.count > 0 {
            tallies.push(("missing".into(), self.missing));
        }
        Pattern::Categories(tallies)
    }
}
