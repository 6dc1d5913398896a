//! Every fixture model against the predictions and contributions of the library that trained it.

use std::fs;

use serde::Deserialize;
use treeshap_core::ndarray::{Array2, ArrayRef, Dimension, aview1};
use treeshap_core::*;
use treeshap_testkit::*;

#[derive(Deserialize)]
struct Expected {
    model: String,
    tolerance: f64,
    rows: Vec<Vec<String>>,
    background: Vec<Vec<String>>,
    raw: Vec<f64>,
    response: Vec<f64>,
    path: Option<Vec<f64>>,
    interventional: Vec<f64>,
}

fn cases(library: &str) -> Vec<(Expected, Ensemble)> {
    let folder = fixtures().join("models");
    let names = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let load = |name: String| {
        let expected: Expected =
            serde_json::from_slice(&fs::read(folder.join(&name)).unwrap()).unwrap();
        let model = treeshap_io::load(folder.join(&expected.model))
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        (expected, model)
    };
    names
        .filter(|name| name.starts_with(library) && name.ends_with(".expected.json"))
        .map(load)
        .collect()
}

fn encode(model: &Ensemble, cells: &[Vec<String>]) -> Array2<f64> {
    Array2::from_shape_fn((cells.len(), model.n_features()), |(row, feature)| {
        let book = Codebook::new(model.schema().feature(feature));
        let cell = &cells[row][feature];
        let encoded = match (book.find_text(cell), cell.parse()) {
            (Some(label), _) => Ok(label),
            (None, Ok(number)) => book.number(number),
            (None, Err(_)) if cell.is_empty() => book.null(),
            (None, Err(_)) => book.text(cell),
        };
        encoded.unwrap().value
    })
}

impl Expected {
    fn compare<D: Dimension>(&self, what: &str, got: &ArrayRef<f64, D>, wanted: &[f64]) {
        assert_close(
            &got.flatten(),
            &aview1(wanted),
            self.tolerance,
            &format!("{}: {what}", self.model),
        );
    }
}

fn check(library: &str, n_models: usize) {
    let cases = cases(library);
    assert_eq!(cases.len(), n_models);
    for (expected, model) in cases {
        let rows = encode(&model, &expected.rows);
        expected.compare("raw", &model.predict_raw(rows.view()).unwrap(), &expected.raw);
        expected.compare("response", &model.predict(rows.view()).unwrap(), &expected.response);
        if let Some(path) = &expected.path {
            let explanation =
                TreeShap::path_dependent(&model).unwrap().explain(rows.view()).unwrap();
            expected.compare("path-dependent", &explanation.values, path);
        }
        let background = Background::new(encode(&model, &expected.background).view()).unwrap();
        let explanation =
            TreeShap::interventional(&model, &background).unwrap().explain(rows.view()).unwrap();
        expected.compare("interventional", &explanation.values, &expected.interventional);

        let saved = treeshap_io::to_json(&model);
        assert!(
            treeshap_io::from_bytes(&saved).unwrap() == model,
            "{} changed when saved",
            expected.model
        );
    }
}

#[test]
fn xgboost_models_give_xgboosts_numbers() {
    check("xgboost", 22);
}

#[test]
fn lightgbm_models_give_lightgbms_numbers() {
    check("lightgbm", 9);
}

#[test]
fn catboost_models_give_catboosts_numbers() {
    check("catboost", 13);
}

/// This file stands for what users have stored. It is never regenerated.
#[test]
fn a_stored_model_with_combinations_still_gives_catboosts_numbers() {
    let model = treeshap_io::load(fixtures().join("formats/model-v3-combinations.json")).unwrap();
    assert!(model.has_combinations());
    let (expected, _) = cases("catboost-combinations.").remove(0);
    let rows = encode(&model, &expected.rows);
    expected.compare("raw", &model.predict_raw(rows.view()).unwrap(), &expected.raw);
}

#[test]
#[cfg(feature = "onnx")]
fn onnx_models_give_onnxruntimes_numbers() {
    check("onnx", 8);
}

#[test]
fn exported_models_give_scikit_learns_numbers() {
    check("sklearn", 20);
}

#[test]
fn exported_pipelines_give_their_own_numbers_in_the_raw_columns() {
    check("pipeline", 3);
}

#[test]
fn integer_labels_in_an_array_mean_what_they_mean_to_catboost() {
    for (expected, model) in cases("catboost-one-hot") {
        let mut rows = encode(&model, &expected.rows);
        for (mut row, cells) in rows.rows_mut().into_iter().zip(&expected.rows) {
            row[4] = cells[4].parse().unwrap();
        }
        expected.compare("raw", &model.predict_raw(rows.view()).unwrap(), &expected.raw);
        rows[[3, 4]] = f64::NAN;
        assert!(matches!(model.predict_raw(rows.view()), Err(Error::MissingValue { row: 3, .. })));
    }
}
