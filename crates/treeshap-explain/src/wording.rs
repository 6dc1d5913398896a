//! What a reason is called. A notice is a statement of fact, so the words depend on the row's value.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use treeshap_core::{Categories, Input, Player, Precision, Schema, Unseen};

use crate::words::some_names;
use crate::{Error, Legend, Result, Scope, Spec};

/// How a reason is given to the person whom it concerns.
///
/// What a case leaves out comes from `code` and `text`, except that a missing value never gets `text`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"code": "R01", "text": "..."}"#)]
pub struct Code {
    /// A short identifier.
    pub code: Option<String>,
    /// A sentence.
    pub text: Option<String>,
    /// For a missing value, or a group whose values are all missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<Case>,
    /// For a group with some values missing, but not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partly_missing: Option<Case>,
    /// For a number that is [`below`](Case::below) a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<Case>,
    /// For a number that is [`above`](Case::above) a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub high: Option<Case>,
    /// For single values, by their labels or numbers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub categories: BTreeMap<String, Case>,
}

/// Other wording, for some of a feature's values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"text": "..."}"#)]
pub struct Case {
    /// In place of the feature's own code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// In place of its own text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// For [`Code::low`], the least number that is not low.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub below: Option<f64>,
    /// For [`Code::high`], the greatest number that is not high.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above: Option<f64>,
}

/// The words for one reason of one row.
#[derive(Debug, Default)]
pub(crate) struct Words<'a> {
    pub code: Option<&'a str>,
    pub text: Option<Cow<'a, str>>,
}

/// The wording of each player that has any, checked against the model.
pub(crate) fn resolve(
    spec: &Spec,
    legend: &Legend,
    schema: &Schema,
) -> Result<BTreeMap<Player, Code>> {
    let mut codes = BTreeMap::new();
    for (name, code) in &spec.codes {
        let player = legend.find_player(name).map_err(|error| error.within("the reason codes"))?;
        let name = legend.name(player);
        code.check(schema, legend.input_of(player))
            .map_err(|cause| Error::choice(cause).within(format!("the reason code of {name:?}")))?;
        if codes.insert(player, code.clone()).is_some() {
            return Err(Error::choice(format!("{name:?} has two reason codes")));
        }
    }
    Ok(codes)
}

impl Code {
    /// Whether its wording depends on the value.
    pub(crate) fn has_cases(&self) -> bool {
        *self != Self { code: self.code.clone(), text: self.text.clone(), ..Self::default() }
    }

    /// Refuses a case that could never apply. `input` is none for a group.
    fn check(&self, schema: &Schema, input: Option<Input>) -> Result<(), String> {
        self.check_limits()?;
        let has_limits = self.low.is_some() || self.high.is_some();
        let Some(input) = input else {
            if has_limits || !self.categories.is_empty() {
                return Err("a group has no one value to be low, high or a category".into());
            }
            return Ok(());
        };
        if self.partly_missing.is_some() {
            return Err("only a group can be partly missing".into());
        }
        let mut keys = self.categories.keys();
        match &schema.feature(input.0).categories {
            Some(Categories::Labels { .. } | Categories::Hashes { .. }) if has_limits => {
                Err("its values are labels, which are neither low nor high".into())
            }
            Some(Categories::Labels { labels, .. }) => {
                let known: Vec<String> = labels.iter().map(|it| it.spelling().into()).collect();
                keys.find(|key| !known.contains(key)).map_or(Ok(()), |key| {
                    Err(format!("it has no category {key:?}, only {}", some_names(&known)))
                })
            }
            // The model does not list these labels, or not yet.
            Some(Categories::Hashes { .. }) => Ok(()),
            _ if !schema.unplaced_labels.is_empty() => Ok(()),
            _ => check_numerals(keys),
        }
    }

    fn check_limits(&self) -> Result<(), String> {
        let low = self.low.as_ref();
        let high = self.high.as_ref();
        let below = low.and_then(|case| case.below);
        let above = high.and_then(|case| case.above);
        let mut others =
            self.missing.iter().chain(&self.partly_missing).chain(self.categories.values());
        let fault = if low.is_some_and(|case| case.below.is_none() || case.above.is_some()) {
            r#""low" needs the number that a low value is under, as in "below": 25"#
        } else if high.is_some_and(|case| case.above.is_none() || case.below.is_some()) {
            r#""high" needs the number that a high value is over, as in "above": 65"#
        } else if below.zip(above).is_some_and(|(below, above)| below > above) {
            r#""below" is greater than "above", so a value could be both low and high"#
        } else if others.any(|case| case.below.is_some() || case.above.is_some()) {
            r#"only "low" and "high" take a limit"#
        } else {
            return Ok(());
        };
        Err(fault.into())
    }

    /// The words for a player whose wording this is, in one row.
    pub(crate) fn words(&self, scope: &Scope, row: usize, player: Player) -> Words<'_> {
        let Scope { legend, cases, .. } = scope;
        let inputs = legend.inputs_of(player);
        let own_case = legend.input_of(player).and_then(|it| self.category_of(scope, row, it));
        let mut missing = Vec::new();
        if own_case.is_none() {
            missing.extend(inputs.clone().filter(|&input| cases.is_missing(row, input)));
        }
        let case = if missing.is_empty() {
            own_case.or_else(|| self.side_of(scope, row, legend.input_of(player)?))
        } else if missing.len() == inputs.count() {
            self.missing.as_ref()
        } else {
            self.partly_missing.as_ref()
        };
        let text = match (case.and_then(|case| case.text.as_deref()), &self.text) {
            (Some(text), _) => Some(text.into()),
            (None, Some(text)) if missing.is_empty() => Some(text.into()),
            (None, Some(_)) => Some(say_what_is_missing(scope, player, &missing).into()),
            (None, None) => None,
        };
        Words { code: case.and_then(|case| case.code.as_deref()).or(self.code.as_deref()), text }
    }

    fn category_of(&self, scope: &Scope, row: usize, input: Input) -> Option<&Case> {
        if self.categories.is_empty() {
            return None;
        }
        let value = scope.cases.value(row, input);
        if let Some(label) = scope.cases.label(input, value) {
            return self.categories.get(label);
        }
        let is_value = |key: &str| {
            key.parse().is_ok_and(|key| compare(scope, input, value, key) == Some(Ordering::Equal))
        };
        self.categories.iter().find(|(key, _)| is_value(key)).map(|(_, case)| case)
    }

    /// `low` or `high`, if the value is either.
    fn side_of(&self, scope: &Scope, row: usize, input: Input) -> Option<&Case> {
        let beside = |limit| compare(scope, input, scope.cases.value(row, input), limit);
        let low = self.low.as_ref().filter(|it| it.below.and_then(beside) == Some(Ordering::Less));
        let high =
            self.high.as_ref().filter(|it| it.above.and_then(beside) == Some(Ordering::Greater));
        low.or(high)
    }
}

fn check_numerals<'a>(keys: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let mut numbers = Vec::new();
    for key in keys {
        let Some(number) = key.parse().ok().filter(|number: &f64| number.is_finite()) else {
            return Err(format!("its values are numbers, so none is the category {key:?}"));
        };
        if numbers.contains(&number) {
            return Err(format!("it has two categories for the number {number}"));
        }
        numbers.push(number);
    }
    Ok(())
}

/// A row's value against a written number. In a table of single floats, 0.1 must equal 0.1.
fn compare(scope: &Scope, input: Input, value: f64, written: f64) -> Option<Ordering> {
    let is_single = scope.cases.carried.singles.contains(&input);
    value.partial_cmp(&if is_single { Precision::F32.round(written) } else { written })
}

/// Such as `income is missing`, or for part of a group `income, in which bonus is missing`.
fn say_what_is_missing(scope: &Scope, player: Player, missing: &[Input]) -> String {
    let Scope { legend, cases, .. } = scope;
    let may_be_unseen = missing.iter().any(|input| {
        let categories = &cases.schema().feature(input.0).categories;
        matches!(categories, Some(Categories::Labels { unseen: Unseen::Missing, .. }))
    });
    let may_be_zero = cases.carried.lost_zeros
        || missing.iter().any(|&input| cases.schema().reads_zero_as_missing(input));
    let state = match (may_be_unseen, may_be_zero) {
        (true, _) => "missing or not recognised",
        (_, true) => "zero or missing",
        _ => "missing",
    };
    let name = legend.name(player);
    match missing {
        _ if missing.len() == legend.inputs_of(player).count() => format!("{name} is {state}"),
        [input] => format!("{name}, in which {} is {state}", legend.inputs[input.0]),
        _ => format!("{name}, in which {} values are {state}", missing.len()),
    }
}
