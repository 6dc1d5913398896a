//! Rewrites CatBoost's combinations of categories in terms of the raw inputs.

use std::collections::HashMap;

use treeshap_core::{ColumnPart, Combination, Input, Part, Schema, Side, Split, Takes, Test};

use super::Member;
use super::column::ColumnId;
use super::reading::Reading;
use crate::{Error, Result};

/// Adds the combinations that a member tests to `raw`. Gives the new number of each by its old one.
pub(super) fn carry_over(
    number: usize,
    member: &Member<'_>,
    readings: &mut HashMap<ColumnId, Reading>,
    raw: &mut Schema,
) -> Result<HashMap<usize, usize>> {
    let own = member.model.schema();
    let mut all = raw.combinations.to_vec();
    let mut numbers = HashMap::new();
    for column in member.model.columns() {
        let Some(combiner) = column.combiner() else { continue };
        let rewrite = |old: &ColumnPart| {
            let feature = old.part.input.0;
            let id = ColumnId { member: number, feature };
            let reading = readings.get_mut(&id).expect("each part has a reading");
            let sources = member.part.columns.as_ref();
            let source = sources.map(|sources| &sources[feature]);
            let is_kept = source.is_none_or(|it| it.keeps_values() && it.codes.is_empty());
            let needs_labels = !matches!(old.part.takes, Takes::Above(_));
            let keeps_labels = is_kept && raw.feature(reading.input).keeps_hashes;
            let part = if needs_labels && !keeps_labels { None } else { rewritten(old, reading) };
            part.ok_or_else(|| changed_part(&raw.name(reading.input)))
        };
        let parts = combiner.parts().iter().map(rewrite).collect::<Result<_>>()?;
        let keys = own.combinations[column.input().0 - own.width.least()].keys.clone();
        numbers.insert(column.input().0, raw.width.least() + all.len());
        all.push(Combination { parts, keys });
    }
    raw.combinations = all.into();
    Ok(numbers)
}

/// The part in terms of its raw input, unless the steps turn its border into another kind of test.
fn rewritten(old: &ColumnPart, reading: &mut Reading) -> Option<Part> {
    let takes = match old.part.takes {
        Takes::Above(border) => {
            let test = Test::AtMost(border);
            let split = Split { feature: 0, test, missing: Side::Left, children: [1, 2] };
            match reading.rewrite(&split).0 {
                Split { test: Test::AtMost(cut), children: [1, 2], .. } => {
                    Takes::Above(cut.min(f64::MAX))
                }
                _ => return None,
            }
        }
        label => label,
    };
    Some(Part { input: Input(reading.input), takes, missing: old.term(reading.missing) })
}

fn changed_part(input: &str) -> Error {
    Error::refused(
        format!(
            "CatBoost has target statistics of {input:?}, which a step before it recodes or reverses"
        ),
        "let CatBoost take that column as it is, or explain it on the steps' output",
    )
}
