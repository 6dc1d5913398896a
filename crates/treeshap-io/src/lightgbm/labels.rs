//! LightGBM's category labels. It stores a list for each pandas category column, in order, but not
//! which columns those were.

use treeshap_core::{Categories, Input, Label, Schema};

use super::syntax::Document;
use crate::encoding::{Scalar, json};
use crate::{LoadOptions, Result};

/// Marks the categorical features, and gives them their labels if the file settles whose they are
/// and the caller has not said so.
pub(super) fn describe(
    document: &Document<'_>,
    schema: &mut Schema,
    options: &LoadOptions,
) -> Result<()> {
    let infos: Vec<&str> = document
        .header
        .get("feature_infos")
        .map_or(Vec::new(), |infos| infos.value.split(' ').collect());
    let declared = document
        .categorical_feature
        .and_then(|list| list.split(',').map(|at| at.trim().parse().ok()).collect());
    let by_infos = || (0..infos.len()).filter(|&at| code_range(infos[at]).is_some()).collect();
    let mut categorical: Vec<usize> = declared.unwrap_or_else(by_infos);
    categorical.sort_unstable();
    categorical.dedup();
    categorical.retain(|&feature| feature < schema.width.least());
    for &feature in &categorical {
        schema.features.entry(feature).or_default().categories = Some(Categories::Codes);
    }

    let Some(field) = document.pandas_categorical else { return Ok(()) };
    let place = format!("line {}, pandas_categorical", field.line);
    let lists: Option<Vec<Vec<Scalar>>> = json::parse(&place, field.value.as_bytes())?;
    let labels = |list: Vec<Scalar>| list.into_iter().map(|scalar| scalar.0).collect();
    schema.unplaced_labels = lists.into_iter().flatten().map(labels).collect();

    let lists = &schema.unplaced_labels;
    let is_settled = categorical.len() == lists.len()
        && categorical.iter().zip(lists).all(|(&feature, list)| owns(&infos, feature, list));
    if is_settled && options.label_columns.is_none() {
        schema.place_labels(&categorical.into_iter().map(Input).collect::<Vec<_>>());
    }
    Ok(())
}

/// Whether a list can be taken to be that of a categorical feature.
///
/// An ordered category has a list but splits as a number, and an integer column declared categorical
/// has none. One of each keeps the counts equal. If the labels are text, a table shows such a
/// mistake at once. If they are numbers, no cell would, so no other feature may fit the list as well.
fn owns(infos: &[&str], feature: usize, list: &[Label]) -> bool {
    let last = list.len() as i64 - 1;
    let codes = infos.get(feature).and_then(|info| code_range(info));
    if codes.is_some_and(|[_, greatest]| greatest > last) {
        return false;
    }
    let looks_like_other_code = |(code, label): (usize, &Label)| {
        label.spelling().parse().is_ok_and(|number: f64| number != code as f64)
    };
    if !list.iter().enumerate().any(looks_like_other_code) {
        return true;
    }
    let uses_whole_list = codes == Some([0, last]);
    let is_rival = |[least, greatest]: [i64; 2]| {
        [least, greatest] == [0, last] || (!uses_whole_list && least >= 0 && greatest <= last)
    };
    !infos.iter().filter_map(|info| whole_range(info)).any(is_rival)
}

/// The least and the greatest code in a categorical feature's info, which looks like `-1:0:2:1`.
fn code_range(info: &str) -> Option<[i64; 2]> {
    let codes: Vec<i64> = info.split(':').map(|code| code.parse().ok()).collect::<Option<_>>()?;
    // -1 stands for missing values.
    let least = codes.iter().copied().filter(|&code| code >= 0).min().unwrap_or(0);
    Some([least, codes.into_iter().max()?])
}

/// The ends of a numeric feature's info, which looks like `[0:3]`, if both are whole.
fn whole_range(info: &str) -> Option<[i64; 2]> {
    let (least, greatest) = info.strip_prefix('[')?.strip_suffix(']')?.split_once(':')?;
    Some([least.parse().ok()?, greatest.parse().ok()?])
}
