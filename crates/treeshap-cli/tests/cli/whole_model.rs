//! Partial dependence, ICE, drift and importance, on the worked example by hand.
//!
//! Its tree gives 10 or 30 by `plan` where `group` is 0, and 50 or 90 by `usage` where it is 1.

use serde_json::Value;

use crate::{Sandbox, assert_near};

const ROWS: &str = "group,plan,usage,region,weight\n0,0,0,north,3\n1,1,1,south,1\n";

/// The model has no feature names, so it must be told which columns are not features.
const IGNORE: &str = "--ignore region,weight";

fn field<'a>(records: &'a [Value], name: &str) -> Vec<&'a Value> {
    records.iter().map(|record| &record[name]).collect()
}

#[test]
fn a_curve_is_the_weighted_mean_of_the_rows_curves() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", ROWS);
    let curves = sandbox
        .records(&format!("treeshap ice $example rows.csv {IGNORE} --feature group --grid 1,0"));
    assert_near(field(&curves, "prediction"), &[50.0, 10.0, 90.0, 30.0], 1e-12);

    let command = "treeshap partial-dependence $example rows.csv --ignore region --weights weight";
    let means = sandbox.records(command);
    assert_near(field(&means, "mean"), &[15.0, 60.0, 30.0, 45.0, 20.0, 30.0], 1e-12);
    assert_near(field(&means[..2], "share"), &[0.75, 0.25], 1e-12);
    let surface = sandbox.records(&format!("{command} --feature group --with usage"));
    assert_near(field(&surface, "mean"), &[15.0, 15.0, 50.0, 90.0], 1e-12);

    sandbox.ok(&format!("{command} --feature group --ice rows.csv --plot a.svg --title 'A & B'"));
    assert!(sandbox.read("a.svg").contains("A &amp; B"));
    sandbox.says(2, &format!("{command} --plot a.svg"), &["one --feature"]);
    sandbox.says(1, &format!("{command} --feature group --grid high"), &["grid", "high"]);
}

#[test]
fn drift_is_the_same_from_a_spreadsheets_file() {
    let sandbox = Sandbox::new();
    sandbox.write("before.csv", "group,plan,usage\n0,0,0\n");
    sandbox.write("after.csv", "April\n\nGroup;Plan;Usage\n1,0;0,0;1,0\n0,0;0,0;0,0\n");
    // From 10 to 90, group adds 40 alone and 80 after usage. The other row does not move.
    let parts = sandbox.records("cat after.csv | treeshap drift $example before.csv -");
    assert_near(field(&parts, "value"), &[30.0, 0.0, 10.0], 1e-12);
    assert_near(field(&parts, "mean_after"), &[0.5, 0.0, 0.5], 1e-12);
    assert_near(
        [&parts[0]["prediction_before"], &parts[0]["prediction_after"]],
        &[10.0, 50.0],
        1e-12,
    );
}

#[test]
fn importance_is_by_cohort_and_for_each_model() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", ROWS).write("zero.csv", "group,plan,usage\n0,0,0\n");
    // From 10 to 90: group 50, plan 10, usage 20.
    let command = format!("treeshap importance $example rows.csv {IGNORE} --background zero.csv");
    let cohorts = sandbox.records(&format!("{command} --by region"));
    assert_eq!(field(&cohorts[3..], "cohort"), ["south"; 3]);
    assert_eq!(field(&cohorts[3..], "feature"), ["group", "usage", "plan"]);
    assert_near(field(&cohorts, "importance"), &[0.0, 0.0, 0.0, 50.0, 20.0, 10.0], 1e-12);
    let weighted = sandbox.records(&format!("{command} --row-weights weight"));
    assert_near(field(&weighted, "importance"), &[12.5, 5.0, 2.5], 1e-12);

    // A plain challenger takes a pinned champion's background.
    sandbox.ok("treeshap pin $example --background zero.csv -o zero.pin");
    let models = sandbox
        .records(&format!("treeshap importance zero.pin rows.csv {IGNORE} --vs-model $example"));
    assert_near(field(&models, "importance"), &[25.0, 10.0, 5.0, 25.0, 10.0, 5.0], 1e-12);
    let shifts = sandbox
        .records(&format!("treeshap compare zero.pin rows.csv {IGNORE} --vs-model $example"));
    assert_near(field(&shifts, "base_shift"), &[0.0, 0.0], 1e-12);
}
