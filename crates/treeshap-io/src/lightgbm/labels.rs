//! LightGBM's category labels. It stores a list for each pandas category column, in order, but not
//! which columns those were.

use treeshap_core::{Categories, Schema};

use super::syntax::Document;
use crate::Result;
use crate::encoding::{Label, json};
use crate::options::place_labels;

/// Marks the categorical features, and gives them their labels if the file settles whose they are.
pub(super) fn describe(
    document: &Document<'_>,
    schema: &mut Schema,
    may_place: bool,
) -> Result<()> {
    let infos: Vec<&str> = document
        .header
        .get("feature_infos")
        .map_or(Vec::new(), |infos| infos.value.split(' ').collect());
    let declared = document
        .categorical_feature
        .and_then(|list| list.split(',').map(|at| at.trim().parse().ok()).collect());
    let by_infos = || (0..infos.len()).filter(|&at| largest_code(infos[at]).is_some()).collect();
    let mut categorical: Vec<usize> = declared.unwrap_or_else(by_infos);
    categorical.sort_unstable();
    categorical.dedup();
    categorical.retain(|&feature| feature < schema.width.least());
    for &feature in &categorical {
        schema.features.entry(feature).or_default().categories = Some(Categories::Codes);
    }

    let Some(field) = document.pandas_categorical else { return Ok(()) };
    let place = format!("line {}, pandas_categorical", field.line);
    let lists: Option<Vec<Vec<Label>>> = json::parse(&place, field.value.as_bytes())?;
    let texts = |list: Vec<Label>| list.into_iter().map(|label| label.0).collect();
    schema.unplaced_labels = lists.into_iter().flatten().map(texts).collect();

    // An ordered category has a list but splits as a number, and an integer column declared
    // categorical has none. One of each would keep the counts equal, so the codes must fit too.
    let lists = &schema.unplaced_labels;
    let fits = |(&feature, list): (&usize, &Vec<String>)| {
        infos
            .get(feature)
            .and_then(|info| largest_code(info))
            .is_none_or(|code| code < list.len() as i64)
    };
    if may_place && categorical.len() == lists.len() && categorical.iter().zip(lists).all(fits) {
        place_labels(schema, &categorical);
    }
    Ok(())
}

/// The largest code in a categorical feature's info, which looks like `-1:0:2:1`.
fn largest_code(info: &str) -> Option<i64> {
    info.split(':').try_fold(i64::MIN, |largest, code| Some(largest.max(code.parse().ok()?)))
}
