//! Dense arrays, explained into the caller's buffers.

use std::ptr::{null, null_mut};

use serde_json::json;
use treeshap_c::*;

use crate::calls::{Handle, assert_says, checked};
use crate::{assert_near, fixture, read_json, xgboosts_contributions};

#[test]
fn the_description_tells_how_to_lay_out_a_row_that_gets_xgboosts_own_values() {
    let handle = Handle::open(&fixture("credit/model.json"), "{}").unwrap();
    let description = handle.describe();
    assert_eq!(description["features"][5], "housing");
    assert_eq!(description["categories"], json!({"housing": ["own", "mortgage", "rent", "other"]}));
    assert_eq!(handle.shape(), TreeshapShape { n_features: 6, n_players: 6, n_outputs: 1 });

    let mut found = [0.0; 7];
    let (values, base_value) = found.split_at_mut(6);
    handle.explain(&[[49400.0, 0.33, 0.51, 2.0, 2.0, 3.0]], values, base_value).unwrap();
    assert_near(&found, &xgboosts_contributions());
}

#[test]
fn values_go_by_row_then_player_then_output() {
    let expected = read_json("models/lightgbm-multiclass.expected.json");
    let cells: Vec<[String; 5]> = serde_json::from_value(expected["rows"].clone()).unwrap();
    let number = |cell: String| cell.parse().unwrap_or(f64::NAN);
    let rows: Vec<_> = cells.into_iter().map(|row| row.map(number)).collect();
    let wanted: Vec<f64> = serde_json::from_value(expected["path"].clone()).unwrap();

    let handle = Handle::open(&fixture("models/lightgbm-multiclass.txt"), "{}").unwrap();
    let TreeshapShape { n_players, n_outputs, .. } = handle.shape();
    let mut values = vec![0.0; rows.len() * n_players * n_outputs];
    handle.explain(&rows, &mut values, &mut vec![0.0; rows.len() * n_outputs]).unwrap();
    assert_near(&values, &wanted);
}

#[test]
fn a_wrong_size_or_pointer_is_refused_and_nothing_is_written() {
    let groups = json!({"spec": {"groups": {"debt": ["debt_ratio", "utilization"]}}});
    let handle = Handle::open(&fixture("credit/model.json"), groups).unwrap();
    let row = [1.0; 6];
    let mut values = [7.0; 6];
    assert_says(handle.explain(&[row], &mut values, &mut [0.0]), "n_values is 6, but must be 5");
    assert_says(handle.explain(&[row], &mut values[..5], &mut []), "n_base_values is 0");
    assert_says(handle.explain(&[[1.0; 5]], &mut values[..5], &mut [0.0]), "n_features is 5");

    let row = row.as_ptr();
    let out = values.as_mut_ptr();
    let explain = |rows, n_rows: usize, base_values| {
        let n_values = n_rows.saturating_mul(5);
        // SAFETY: the lengths are right wherever the pointers and the count are not refused.
        checked(|error| unsafe {
            treeshap_explain(handle.0, rows, n_rows, 6, out, n_values, base_values, n_rows, error)
        })
    };
    let base_value = out.wrapping_add(5);
    assert_says(explain(null(), 1, base_value), "rows is NULL");
    assert_says(explain(row, 1, null_mut()), "base_values is NULL");
    assert_says(explain(row.wrapping_byte_add(1), 1, base_value), "not aligned");
    assert_says(explain(row, usize::MAX, base_value), "more than any array");
    assert_eq!(explain(null(), 0, null_mut()), Ok(true));
    assert_eq!(values, [7.0; 6]);

    let choices =
        json!({"background": fixture("credit/customers.csv"), "spec": {"match": ["housing"]}});
    let matched = Handle::open(&fixture("credit/model.json"), choices).unwrap();
    assert_says(matched.explain(&[[1.0; 6]], &mut values, &mut [0.0]), "ask with JSON");
}
