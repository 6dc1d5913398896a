//! `interactions` with sets of any size.

use serde_json::{Value, json};

use super::{Sandbox, assert_near};

const AGAINST_ZEROS: &str = "treeshap interactions $example rows.csv --background zeros.csv";

/// Against zeros the worked example gives 10. Ones for the group, the plan, both, and the group with
/// the usage give 50, 30, 50 and 90.
fn with_rows(rows: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("zeros.csv", "group,plan,usage\n0,0,0\n");
    sandbox.write("rows.csv", format!("group,plan,usage\n{rows}"));
    sandbox
}

fn record_of<'a>(records: &'a [Value], features: &[&str]) -> &'a Value {
    records.iter().find(|record| record["features"] == json!(features)).unwrap()
}

#[test]
fn each_row_gets_the_values_that_were_worked_out_by_hand() {
    let sandbox = with_rows("1,1,1\n");
    let records = sandbox.records(&format!("{AGAINST_ZEROS} --order 3 --each-row"));
    let sets = [&["group"][..], &["plan"], &["group", "plan"], &["group", "usage"]];
    let values = sets.map(|features| &record_of(&records, features)["value"]);
    assert_near(values, &[40.0, 20.0, -20.0, 40.0], 1e-12);

    let records = sandbox.records(&format!("{AGAINST_ZEROS} --each-row --min-order 2 --top 1"));
    assert_eq!(records.len(), 1);
    let numbers = ["base", "value", "rest", "prediction"].map(|key| &records[0][key]);
    assert_near(numbers, &[10.0, 40.0, 40.0, 90.0], 1e-12);
}

#[test]
fn a_ranking_covers_every_chunk_of_a_long_table() {
    let sandbox = with_rows(&("1,1,0\n".repeat(9000) + &"1,0,1\n".repeat(1000)));
    let records = sandbox.records(&format!("{AGAINST_ZEROS} --order 3"));
    assert_eq!(records[0]["features"], json!(["group", "plan"]));
    assert_near(records.iter().map(|record| &record["mean_absolute"]), &[18.0, 4.0], 1e-9);

    let csv = sandbox.ok(&format!("{AGAINST_ZEROS} --top 1 --format csv"));
    assert_eq!(csv.lines().count(), 2);
    assert!(csv.contains(",1,group+plan,2,"), "{csv}");
}

#[test]
fn what_has_no_such_interactions_is_refused() {
    let sandbox = with_rows("1,1,1\n");
    sandbox.says(2, &format!("{AGAINST_ZEROS} --min-order 3"), &["least order is 3"]);
    sandbox.says(1, &format!("{AGAINST_ZEROS} --order 3 --method ig"), &["interaction"]);
}
