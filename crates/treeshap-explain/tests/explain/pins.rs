//! Pinned explainers.

use serde_json::{Value, json};
use treeshap_explain::ndarray::{Array2, s};
use treeshap_explain::*;
use treeshap_testkit::{fixtures, worked_customers};

use crate::{against_customers, assert_values, example, frame, spec};

fn pin(rows: &Array2<f64>, choices: Value) -> Pin {
    let explainer = Explainer::new(&example(), &spec(choices), Some((&frame(rows)).into()));
    explainer.unwrap().pin(None).unwrap()
}

fn open(bytes: &[u8]) -> Result<Explainer> {
    Explainer::new(&Model::from_bytes(bytes, &LoadOptions::default())?, &Spec::default(), None)
}

#[test]
fn a_fingerprint_ignores_the_order_of_rows_and_nothing_else() {
    let mut table = worked_customers();
    table[[0, 0]] = f64::NAN;
    let first = pin(&table, json!({}));
    assert_eq!(first.bytes(), pin(&table.slice(s![..;-1, ..]).to_owned(), json!({})).bytes());

    let mut seen = std::collections::BTreeSet::from([first.fingerprint().to_owned()]);
    for other in [
        pin(&worked_customers(), json!({})),
        pin(&table, json!({"method": "ig"})),
        pin(&table, json!({"method": "ig", "switching": ["plan"]})),
        pin(&table, json!({"scale": "loss"})),
        pin(&table, json!({"weights": vec![2.0; 10]})),
        pin(&table, json!({"match": ["plan"]})),
        pin(&table, json!({"groups": {"both": ["group", "plan"]}})),
        pin(&table, json!({"never": ["plan"]})),
        pin(&table, json!({"codes": {"plan": {}}})),
    ] {
        assert!(seen.insert(other.fingerprint().into()));
        assert_eq!(open(other.bytes()).unwrap().pin(None).unwrap().bytes(), other.bytes());
    }
}

#[test]
fn any_changed_or_missing_byte_of_a_pin_is_refused() {
    let bytes = against_customers(json!({})).unwrap().pin(None).unwrap().bytes().to_vec();
    for at in 0..bytes.len() - 1 {
        let mut changed = bytes.clone();
        changed[at] ^= 1;
        assert!(open(&changed).is_err() && open(&bytes[..at]).is_err(), "byte {at}");
    }
    let later = String::from_utf8(bytes).unwrap().replacen(r#""version":1"#, r#""version":99"#, 1);
    assert!(open(later.as_bytes()).unwrap_err().to_string().contains("upgrade"));
}

#[test]
fn a_stored_pin_of_version_1_opens_whole() {
    let stored = std::fs::read(fixtures().join("formats/pin-v1.json")).unwrap();
    let explainer = open(&stored).unwrap();
    let row = json!({"group": 1, "plan": 1, "usage": 1, "site": " north"});
    let found = explainer.explain(&row).unwrap();
    // North has (0, 0, 0) with weight 3, which gives (50, 30), and (1, 0, 0), which gives (0, 40).
    assert_values(&found, &[37.5, 32.5]);
    assert_eq!(found.scope.legend.players[..], ["group", "habits"]);
    assert_eq!(
        found.scope.legend.fingerprint.as_deref(),
        Some("7b0bff8fa7ec9b86fb113ef1a8d8c45c2cc23c56ba9ca7796a8b711608918255")
    );
    let reasons = explainer.reasons(&row, Adverse::High, 2).unwrap();
    assert!(matches!(reasons.of(0)[..], [Reason { code: Some("H"), .. }]));
    assert_eq!(explainer.pin(None).unwrap().bytes(), stored);
}

#[test]
fn a_stored_pin_of_version_2_opens_whole() {
    let stored = std::fs::read(fixtures().join("formats/pin-v2.json")).unwrap();
    let explainer = open(&stored).unwrap();
    // The text "1" is worth 2 and "own" -1. The key "1.1" has one of each, and "1.10" only "own".
    let rows = json!([{"housing": "1", "release": "1.1"}, {"housing": "1", "release": "1.10"}]);
    assert_values(&explainer.explain(&rows).unwrap(), &[1.5, 3.0]);
    assert_eq!(explainer.pin(None).unwrap().bytes(), stored);
}

#[test]
fn a_gzipped_pin_opens_from_its_bytes() {
    let pin = against_customers(json!({})).unwrap().pin(None).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.pin.gz");
    Destination::new(Some(&path), &[]).unwrap().write_all(pin.bytes()).unwrap();
    let packed = std::fs::read(path).unwrap();
    assert!(packed.starts_with(&[0x1f, 0x8b]));
    assert_eq!(open(&packed).unwrap().model().fingerprint(), Some(pin.fingerprint()));
}

#[test]
fn a_stored_pin_of_version_4_opens_whole() {
    let stored = std::fs::read(fixtures().join("formats/pin-v4.json")).unwrap();
    let explainer = open(&stored).unwrap();
    // The worked example, against the three customers who get 10.
    let rows = json!([{"group": 1, "plan": null, "usage": 9}, {"group": 2, "plan": 1, "usage": 1}]);
    assert_values(&explainer.explain(&rows).unwrap(), &[60.0, 0.0, 20.0, 50.0, 10.0, 20.0]);
    let reasons = explainer.reasons(&rows, Adverse::High, 2).unwrap();
    let texts = |row| reasons.of(row).into_iter().filter_map(|it| it.text).collect::<Vec<_>>();
    assert_eq!([texts(0), texts(1)], [["In group 1", "Heavy use"], ["Group", "Use"]]);
    assert_eq!(explainer.pin(None).unwrap().bytes(), stored);
}

#[test]
fn a_stored_pin_of_version_3_opens_whole() {
    let stored = std::fs::read(fixtures().join("formats/pin-v3.json")).unwrap();
    let explainer = open(&stored).unwrap();
    // The model is model-v3.json, and its background one person aged 20 who owns. The offset moves
    // the first member's probability from 20% to 30%, and the second's from 40% to 45%.
    let rows = json!([{"age": 40, "housing": "castle", "shift": 1}, {"age": 20, "housing": "own", "shift": 1}]);
    let found = explainer.explain(&rows).unwrap();
    assert_values(&found, &[1.0, 6.0, 0.0, 0.0, 0.0, 0.0]);
    let responses = found.totals().responses(End::Prediction).unwrap().clone();
    treeshap_testkit::assert_close(&responses, &ndarray::array![[0.75], [0.4125]], 1e-15, "");
    assert_eq!(explainer.pin(None).unwrap().bytes(), stored);
}
