//! How cells, columns and keys are read.

use serde_json::{Value, json};
use treeshap_explain::*;
use treeshap_testkit::fixtures;

use crate::{assert_values, example, file, named, ones, spec};

fn awkward(name: &str) -> std::path::PathBuf {
    fixtures().join("awkward").join(name)
}

/// The awkward table in each form that needs no feature of this crate.
fn each_form(model: &Model, mut visit: impl FnMut(Data<'_>)) {
    visit(model.open_data(awkward("rows.csv")).unwrap().into());
    visit(model.open_data(awkward("rows.jsonl")).unwrap().into());
    let lines = std::fs::read_to_string(awkward("rows.jsonl")).unwrap();
    let records: Value = lines.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    visit((&records).into());
}

#[test]
fn one_awkward_table_gives_one_answer_and_one_pin_in_every_form() {
    let model = Model::open(awkward("model.txt")).unwrap();
    let expected: Value =
        std::fs::read_to_string(awkward("expected.json")).unwrap().parse().unwrap();
    let wanted: Vec<Vec<f64>> = serde_json::from_value(expected["values"].clone()).unwrap();
    let mut pins = Vec::new();
    each_form(&model, |background| {
        let explainer =
            Explainer::new(&model, &spec(json!({"match": ["version"]})), Some(background));
        pins.push(explainer.unwrap().pin(None).unwrap());
    });
    assert!(pins.iter().all(|pin| pin.bytes() == pins[0].bytes()));

    let pinned = Model::from_bytes(pins[0].bytes(), &LoadOptions::default()).unwrap();
    let explainer = Explainer::new(&pinned, &Spec::default(), None).unwrap();
    each_form(&pinned, |rows| assert_values(&explainer.explain(rows).unwrap(), &wanted.concat()));
}

#[test]
fn typed_text_is_never_missing_nor_another_number() {
    let explainer = Explainer::new(&example(), &named(), None).unwrap();
    for text in ["None", "NA", "", "007", "1.10", "1,5"] {
        let error = explainer.predict(&json!({"group": 1, "plan": text, "usage": 1})).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cell, "{text}");
        assert_eq!(error.place().row, Some(RowPlace::Row(0)));
        assert_eq!(error.place().column.as_deref(), Some("plan"));
    }
}

#[test]
fn a_written_label_is_tried_as_written_before_anything_else() {
    let labels = ["NA", "007", "7", "x ", "x", "True"].map(String::from).to_vec();
    let options = LoadOptions { labels: [("0".into(), labels)].into(), ..LoadOptions::default() };
    let model = Model::open_with(fixtures().join("worked-example/model.json"), &options).unwrap();
    let cells = ["NA", "007", "7.0", "x ", " x", "TRUE", "", "null"];
    let rows = file(&format!("group,plan,usage\n{},1,1\n", cells.join(",1,1\n")));
    let explainer = Explainer::new(&model, &Spec::default(), None).unwrap();
    let cases = explainer.read(model.open_data(&rows).unwrap()).unwrap();
    let codes = cases.values().unwrap().column(0).to_vec();
    assert_eq!(codes[..6], [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    assert!(codes[6..].iter().all(|code| code.is_nan()));
}

#[test]
fn a_number_in_a_row_with_text_is_a_label() {
    let explainer = Explainer::open(fixtures().join("models/lightgbm-categories.txt")).unwrap();
    let by_name = json!({"a": 1, "b": "east", "c": 1, "d": 1, "e": 700});
    let [named, listed] =
        [by_name, json!([1, "east", 1, 1, 700])].map(|row| explainer.read(&row).unwrap());
    assert_eq!(named.values().unwrap(), ndarray::array![[1.0, 1.0, 1.0, 1.0, 2.0]]);
    assert_eq!(listed.values().unwrap(), named.values().unwrap());
}

#[test]
fn that_numbers_are_read_as_codes_is_said_once() {
    let explainer = Explainer::open(fixtures().join("models/xgboost21-categories.json")).unwrap();
    let row = json!({"a": 1, "b": 2, "c": 1, "d": 1, "e": 3});
    let first = explainer.read(&row).unwrap();
    assert!(matches!(first.notices(), [only] if only.contains("category codes")));
    assert!(explainer.read(&row).unwrap().notices().is_empty());
}

#[test]
fn a_key_is_a_feature_unless_it_is_ignored() {
    let background = Frame::default()
        .with("site", ["a", "b"])
        .with("group", [0, 1])
        .with("plan", [0, 0])
        .with("usage", [0, 0]);
    let build = |choices| Explainer::new(&example(), &spec(choices), Some((&background).into()));
    for choices in [json!({"match": ["site"]}), json!({"where": "site = a"})] {
        assert_eq!(build(choices).unwrap_err().remedies(), [Remedy::Ignore]);
    }
    let by_site = build(json!({"match": ["site"], "columns": {"ignore": ["site"]}})).unwrap();
    let row = json!({"site": "a", "group": 1, "plan": 1, "usage": 1});
    assert_values(&by_site.explain(&row).unwrap(), &[50.0, 10.0, 20.0]);
    let by_group = build(json!({"match": ["group"], "columns": {"ignore": ["site"]}})).unwrap();
    assert_values(&by_group.explain(&ones()).unwrap(), &[0.0, 0.0, 40.0]);
}

#[test]
fn a_missing_key_matches_nothing() {
    let row = |site: Value| json!({"site": site, "group": 0, "plan": 0, "usage": 0});
    let background = json!([row(json!(null)), row(json!("None"))]);
    let choices = Spec { match_columns: vec!["site".into()], ..named() };
    let explainer = Explainer::new(&example(), &choices, Some((&background).into())).unwrap();
    assert_eq!(explainer.background().unwrap().nrows(), 1);
    assert!(explainer.explain(&row(json!("None"))).is_ok());
    assert_eq!(explainer.explain(&row(json!(null))).unwrap_err().kind(), ErrorKind::Rows);
}

#[test]
fn a_closing_row_of_totals_is_refused_unless_it_is_said_to_be_data() {
    let model = example();
    let explainer = Explainer::new(&model, &Spec::default(), None).unwrap();
    let rows = file("group,plan,usage\n1.5,10,3\n2.5,20,4\n3,30,5\n7,60,12\n");
    let error = explainer.read(model.open_data(&rows).unwrap()).unwrap_err();
    assert_eq!(error.remedies(), [Remedy::NoTotals]);
    assert!(error.to_string().contains("line 5"), "{error}");

    let options = FileOptions { no_totals: true, ..FileOptions::default() };
    assert_eq!(explainer.read(model.open_data_with(&rows, &options).unwrap()).unwrap().n_rows(), 4);
}

#[test]
fn sparse_and_dense_zeros_are_not_mixed_where_the_library_tells_them_apart() {
    let model = Model::open(fixtures().join("credit/model.json")).unwrap();
    let sparse = Sparse::new(6, vec![0, 1], vec![0], vec![5e4]).unwrap();
    let explainer = Explainer::new(&model, &Spec::default(), Some(Data::Sparse(sparse))).unwrap();
    let dense = |fill: f64| explainer.explain(ndarray::Array2::from_elem((1, 6), fill).view());
    assert_eq!(dense(0.0).unwrap_err().kind(), ErrorKind::Rows);
    assert!(dense(1.0).is_ok());
}

#[test]
fn the_keys_of_an_object_are_never_taken_by_position() {
    let row = json!({"z": 1, "y": 0, "x": 0});
    let nameless = Explainer::new(&example(), &Spec::default(), None).unwrap();
    assert_eq!(nameless.predict(&row).unwrap_err().kind(), ErrorKind::Columns);

    let background = Frame::default().with("z", [0]).with("y", [0]).with("x", [0]);
    let explainer = Explainer::new(&example(), &Spec::default(), Some((&background).into()));
    assert_values(&explainer.unwrap().explain(&row).unwrap(), &[40.0, 0.0, 0.0]);
}
