//! The whole job, through the crate's public names.

mod cells;
mod choices;
mod decisions;
mod findings;
mod pins;
mod report;

use serde_json::{Value, json};
use treeshap_explain::ndarray::Array2;
use treeshap_explain::*;
use treeshap_testkit::{fixtures, worked_customers};

const NAMES: [&str; 3] = ["group", "plan", "usage"];

/// The worked example, whose file has no feature names.
fn example() -> Model {
    Model::open(fixtures().join("worked-example/model.json")).unwrap()
}

fn spec(json: Value) -> Spec {
    serde_json::from_value(json).unwrap()
}

/// Choices that only give the worked example its names.
fn named() -> Spec {
    spec(json!({"feature_names": NAMES}))
}

/// Rows of the worked example, under its names.
fn frame(rows: &Array2<f64>) -> Frame<'static> {
    let columns = NAMES.into_iter().zip(rows.columns());
    columns.fold(Frame::default(), |frame, (name, cells)| frame.with(name, cells.to_owned()))
}

/// The worked example against its ten customers.
fn against_customers(choices: Value) -> Result<Explainer> {
    Explainer::new(&example(), &spec(choices), Some((&frame(&worked_customers())).into()))
}

/// The row that gets 23, 3 and 12 against them.
fn ones() -> Value {
    json!({"group": 1, "plan": 1, "usage": 1})
}

#[track_caller]
fn assert_values(found: &Explanation, wanted: &[f64]) {
    let wanted = ndarray::aview1(wanted);
    treeshap_testkit::assert_close(&found.numbers.values.flatten(), &wanted, 1e-9, "values");
}

/// A text file that lasts as long as the value does.
fn file(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}
