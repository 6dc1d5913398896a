//! What the caller can choose, and the rules that no fixture's rows happen to reach.

mod common;

use common::{edit_json, load_text, read};
use serde_json::json;
use treeshap_core::ndarray::{Array2, array};
use treeshap_core::*;
use treeshap_io::{LoadOptions, Rounds};

/// An XGBoost stump on one feature, with leaves 1 and 2.
fn stump(version: &str, objective: &str, base_score: &str, condition: &str) -> String {
    format!(
        r#"{{"learner": {{"attributes": {{}}, "objective": {{"name": "{objective}"}},
        "learner_model_param": {{"base_score": "{base_score}", "num_feature": "1"}},
        "gradient_booster": {{"name": "gbtree", "model": {{"gbtree_model_param": {{"num_trees": "1"}},
        "tree_info": [0], "trees": [{{"tree_param": {{"num_nodes": "3"}}, "left_children": [1, -1, -1],
        "right_children": [2, -1, -1], "split_indices": [0, 0, 0], "default_left": [true, false, false],
        "split_conditions": [{condition}, 1, 2], "sum_hessian": [2, 1, 1]}}]}}}}}}, "version": [{version}]}}"#
    )
}

fn raw(model: &Ensemble, inputs: &[f64]) -> Vec<f64> {
    let rows = Array2::from_shape_vec((inputs.len(), 1), inputs.to_vec()).unwrap();
    model.predict_raw(rows.view()).unwrap().column(0).to_vec()
}

#[test]
fn inputs_around_a_threshold_go_where_xgboost_sends_them() {
    for condition in ["0.1", "0E0", "-1.5", "7.038531E-26", "3.4028235E38", "Infinity", "-Infinity"]
    {
        let model = load_text(&stump("3, 4, 1", "reg:squarederror", "0", condition)).unwrap();
        let threshold: f32 = condition.parse().unwrap();
        let near = [threshold.next_down(), threshold, threshold.next_up()].map(f64::from);
        let inputs = [near[0], near[1], near[2], near[1].next_down(), -0.0];
        let wanted = inputs.map(|x| if (x as f32) < threshold { 1.0 } else { 2.0 });
        assert_eq!(raw(&model, &inputs), wanted, "{condition}");
        assert_eq!(raw(&model, &[f64::NAN]), [1.0], "{condition}");
    }
}

#[test]
fn base_scores_follow_the_version_that_wrote_them() {
    let offset = |version, objective, score| {
        load_text(&stump(version, objective, score, "0")).unwrap().offsets()[0]
    };
    assert_eq!(offset("1, 2, 0", "binary:logitraw", "0.25"), -(3_f64.ln()));
    assert_eq!(offset("1, 3, 0", "binary:logitraw", "0.25"), 0.25);
    assert_eq!(offset("3, 1, 0", "survival:cox", "[2E0]"), 2_f64.ln());
    assert!((offset("3, 2, 0", "binary:logistic", "[0E0]") + 999_999_f64.ln()).abs() < 1e-6);
}

#[test]
fn an_unknown_objective_needs_a_base_margin() {
    let text = stump("3, 4, 1", "reg:novel", "0.5", "0");
    assert!(matches!(load_text(&text), Err(treeshap_io::Error::UnknownObjective(_))));
    let options = LoadOptions { base_margin: Some(vec![10.0]), ..LoadOptions::default() };
    assert_eq!(raw(&options.from_bytes(text.as_bytes()).unwrap(), &[-1.0]), [11.0]);
}

#[test]
fn a_missing_marker_comes_from_the_caller_or_an_old_wrapper() {
    let text = stump("1, 7, 6", "reg:squarederror", "0", "0");
    let options = LoadOptions { missing: Some(0.1), ..LoadOptions::default() };
    assert_eq!(raw(&options.from_bytes(text.as_bytes()).unwrap(), &[0.1, 0.2]), [1.0, 2.0]);
    let wrapped = text
        .replace(r#""attributes": {}"#, r#""attributes": {"scikit_learn": "{\"missing\": 99}"}"#);
    assert_eq!(raw(&load_text(&wrapped).unwrap(), &[99.0, 98.0]), [1.0, 2.0]);
}

#[test]
fn the_caller_can_choose_the_rounds() {
    let load =
        |name, rounds| LoadOptions { rounds, ..LoadOptions::default() }.from_bytes(&read(name));
    let n_trees = |name, rounds| load(name, rounds).unwrap().trees().len();
    let stopped = "xgboost34-early-stopping.json";
    assert_eq!(n_trees(stopped, Rounds::All), n_trees(stopped, Rounds::AsSaved) + 3);
    assert!(load(stopped, Rounds::AsSaved).unwrap().origin().notices[0].contains("early stopping"));
    assert_eq!(n_trees("xgboost34-forest.ubj", Rounds::First(2)), 12);
    assert_eq!(n_trees("lightgbm-multiclass.txt", Rounds::First(2)), 6);
    assert_eq!(n_trees("catboost-logloss.json", Rounds::First(2)), 2);
    assert_eq!(n_trees("sklearn-boosting-multiclass.json", Rounds::First(1)), 3);
    assert!(load("lightgbm-dart.txt", Rounds::First(4)).is_err());
    assert!(load("sklearn-forest.json.gz", Rounds::First(1)).is_err());
}

#[test]
fn lightgbms_label_lists_are_never_placed_by_guessing() {
    let bytes = read("lightgbm-ordered.txt");
    let model = treeshap_io::from_bytes(&bytes).unwrap();
    assert_eq!((model.schema().unplaced_labels.len(), model.schema().label(1, 0.0)), (2, None));
    let options =
        LoadOptions { label_columns: Some(vec!["e".into(), "b".into()]), ..LoadOptions::default() };
    let model = options.from_bytes(&bytes).unwrap();
    assert_eq!(
        [model.schema().label(1, 0.0), model.schema().label(4, 2.0)],
        [Some("west"), Some("700")]
    );
}

#[test]
fn labels_that_xgboost_corrupted_leave_a_model_that_takes_codes() {
    let bytes = edit_json("xgboost34-categories.json", "/version", json!([3, 2, 0]));
    let model = treeshap_io::from_bytes(&bytes).unwrap();
    assert_eq!(model.schema().feature(1).categories, Some(Categories::Codes));
    assert_eq!(model.schema().label(4, 3.0), Some("-5"));
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    for name in ["lightgbm-categories.txt", "xgboost34-categories.json"] {
        let text = String::from_utf8(read(name)).unwrap();
        let wanted = load_text(&text).unwrap();
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert!(load_text(&windows).unwrap() == wanted);
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(treeshap_io::from_bytes(&utf16).unwrap() == wanted);
    }
}

#[test]
fn a_memory_snapshot_loads_as_the_model_inside_it() {
    let model = stump("2, 1, 0", "reg:squarederror", "0", "0");
    let snapshot = format!(r#"{{"Config": {{"learner": {{}}}}, "Model": {model}}}"#);
    assert!(load_text(&snapshot).unwrap() == load_text(&model).unwrap());
}

#[test]
fn a_tree_dictionary_sums_its_trees_and_sends_nan_to_the_default_child() {
    let tree = r#"{"children_left": [1, -1, -1], "children_right": [2, -1, -1], "children_default": [2, -1, -1],
        "feature": [1, -2, -2], "threshold": [0.1, NaN, NaN], "value": [[0, 0], [1, 10], [2, 20]]}"#;
    let model =
        load_text(&format!(r#"{{"trees": [{tree}, {tree}], "base_offset": 0.5}}"#)).unwrap();
    let rows = array![[9.0, 0.1, 9.0], [9.0, f64::NAN, 9.0]];
    assert_eq!(model.predict_raw(rows.view()).unwrap(), array![[2.5, 20.5], [4.5, 40.5]]);
    assert_eq!((model.schema().width, model.has_covers()), (Width::AtLeast(2), false));
}

/// This file stands for what users have stored. It is never regenerated.
#[test]
fn format_version_1_still_opens_whole() {
    let stored = std::fs::read(treeshap_testkit::fixtures().join("formats/model-v1.json")).unwrap();
    let model = treeshap_io::from_bytes(&stored).unwrap();
    let rows = array![[0.5, 0.0, 3.0, 10.0], [-999.0, 1.0, 7.0, 11.0], [0.0, f64::NAN, 4.0, 10.0]];
    let wanted = array![[102.5, 9.0], [203.5, 19.0], [202.5, 19.0]];
    assert_eq!(model.predict_raw(rows.view()).unwrap(), wanted);
    assert_eq!(
        (model.schema().label(1, 1.0), model.task().link.clone()),
        (Some("rent"), Link::Softmax(1.0))
    );
    assert!(treeshap_io::from_bytes(&treeshap_io::to_json(&model)).unwrap() == model);
}

/// This file stands for what users have stored. It is never regenerated.
#[test]
fn format_version_2_still_opens_whole() {
    let model =
        treeshap_io::load(treeshap_testkit::fixtures().join("formats/model-v2.json")).unwrap();
    let book = Codebook::new(model.schema().feature(0));
    let codes = [book.text("own"), book.text("1"), book.number(1.0), book.null()];
    assert_eq!(raw(&model, &codes.map(|code| code.unwrap().value)), [-1.0, 2.0, -1.0, 2.0]);
    assert_eq!(model.task().classes, Some(vec!["repaid".into(), "defaulted".into()]));
    assert_eq!(treeshap_io::format_version(&model), 2);
    assert!(treeshap_io::from_bytes(&treeshap_io::to_json(&model)).unwrap() == model);
}

/// This file stands for what users have stored. It is never regenerated.
#[test]
fn format_version_3_still_opens_whole() {
    let model =
        treeshap_io::load(treeshap_testkit::fixtures().join("formats/model-v3.json")).unwrap();
    let castle = Codebook::new(model.schema().feature(1)).text("castle").unwrap().value;
    let rows =
        array![[30.0, 0.0, 0.0], [50.0, 1.0, 0.0], [f64::NAN, 0.0, 0.0], [51.0, castle, 0.0]];
    // A quarter of 0 or 4, and three quarters of 0 or 8; then of 20% or 60%, and of 40% or 80%.
    assert_eq!(model.predict_raw(rows.view()).unwrap(), array![[0.0], [7.0], [1.0], [6.0]]);
    let responses = model.predict(rows.view()).unwrap();
    treeshap_testkit::assert_close(&responses, &array![[0.35], [0.75], [0.45], [0.65]], 1e-15, "");
    for refused in [array![[0.0, 0.0, 0.0]], array![[30.0, f64::NAN, 0.0]]] {
        assert!(model.predict(refused.view()).is_err());
    }
    assert_eq!(model.task().cutoffs, Some(vec![0.3]));
    assert_eq!(treeshap_io::format_version(&model), 3);
    assert!(treeshap_io::from_bytes(&treeshap_io::to_json(&model)).unwrap() == model);
}
