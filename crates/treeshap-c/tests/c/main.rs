//! The interface, called as C calls it.
#![allow(unsafe_code, reason = "the functions under test take pointers")]

mod arrays;
mod calls;
#[cfg(unix)]
mod example;
mod requests;

use std::path::Path;

use serde_json::{Value, json};

fn fixture(name: &str) -> String {
    treeshap_testkit::fixtures().join(name).to_str().unwrap().into()
}

fn read_json(name: &str) -> Value {
    std::fs::read_to_string(fixture(name)).unwrap().parse().unwrap()
}

/// The README's applicant.
fn applicant() -> Value {
    json!({"income": 49400, "debt_ratio": 0.33, "utilization": 0.51, "late_payments": 2,
        "years_employed": 2, "housing": "other"})
}

/// XGBoost's own values for that applicant, and then its base value.
fn xgboosts_contributions() -> Vec<f64> {
    let table = std::fs::read_to_string(fixture("credit/xgboost-contributions.csv")).unwrap();
    table.lines().nth(1).unwrap().split(',').map(|cell| cell.parse().unwrap()).collect()
}

#[track_caller]
fn assert_near(found: &[f64], wanted: &[f64]) {
    use treeshap_explain::ndarray::aview1;
    treeshap_testkit::assert_close(&aview1(found), &aview1(wanted), 2e-6, "values");
}

#[test]
fn the_header_is_that_of_todays_functions() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);

    let header = folder.join("include/treeshap.h");
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(&header, &generated).unwrap();
    }
    let committed = std::fs::read_to_string(header).unwrap();
    let is_current = committed.lines().eq(str::from_utf8(&generated).unwrap().lines());
    assert!(is_current, "run `UPDATE_HEADER=1 cargo test -p treeshap-c`");
}
