//! Choices, questions and rows as JSON.

use std::ptr::{null, null_mut};

use serde_json::{Value, json};
use treeshap_c::*;
use treeshap_explain::{Adverse, Choices, Explainer, Model};

use crate::calls::{Handle, assert_says, checked, take};
use crate::{applicant, assert_near, fixture, read_json};

fn credit(choices: impl ToString) -> Result<Handle, String> {
    Handle::open(&fixture("credit/model.json"), choices)
}

#[test]
fn the_pinned_credit_explainer_gives_every_front_ends_reasons_and_fingerprint() {
    let choices = json!({"background": fixture("credit/customers.csv"), "spec": {
        "where_response": {"from": 0.2, "below": 0.3}, "note": "Approved near the cutoff",
        "codes": read_json("credit/reason-codes.json")}});
    let choices = Choices::from_json(choices.to_string().as_bytes()).unwrap();
    let model = Model::open(fixture("credit/model.json")).unwrap();
    let pin = tempfile::NamedTempFile::new().unwrap();
    choices.explainer(&model).unwrap().save_pin(&pin, None).unwrap();
    let in_rust = Explainer::open(&pin).unwrap();

    let wanted = read_json("credit/pinned-reasons.json");
    let handle = Handle::open_bytes(&std::fs::read(&pin).unwrap()).unwrap();
    assert_eq!(handle.describe()["fingerprint"], wanted["fingerprint"]);
    let question = handle.prepare(json!({"ask": "reasons", "adverse": "high"})).unwrap();
    drop(handle);
    for applicant in wanted["applicants"].as_array().unwrap() {
        let answer = question.ask(&applicant["row"]);
        let reasons = in_rust.reasons(&applicant["row"], Adverse::High, 4).unwrap();
        assert_eq!(answer, json!({"records": reasons}));
        assert_eq!(answer["records"][0]["fingerprint"], wanted["fingerprint"]);
        let values = |of: &Value| -> Vec<f64> {
            of["reasons"].as_array().unwrap().iter().filter_map(|it| it["value"].as_f64()).collect()
        };
        assert_near(&values(&answer["records"][0]), &values(applicant));
    }
}

#[test]
fn the_background_and_the_models_options_can_be_given_in_the_choices() {
    let rows: Vec<Vec<f64>> =
        treeshap_testkit::worked_customers().outer_iter().map(|row| row.to_vec()).collect();
    let choices = json!({"background": rows, "spec": {"feature_names": ["a", "b", "c"]}});
    let handle = Handle::open(&fixture("worked-example/model.json"), choices).unwrap();
    let question = handle.prepare(json!({"ask": "explain"})).unwrap();
    let values = &question.ask(&json!({"c": 1, "b": 1, "a": 1}))["records"][0]["values"];
    assert_near(&["a", "b", "c"].map(|name| values[name].as_f64().unwrap()), &[23.0, 3.0, 12.0]);

    let raw = |choices: Value, income: Value| {
        let mut row = applicant();
        row["income"] = income;
        let question = credit(choices).unwrap().prepare(json!({"ask": "predict"})).unwrap();
        question.ask(&row)["records"][0]["raw"].as_f64().unwrap()
    };
    let when_missing = raw(json!({}), Value::Null);
    assert_eq!(raw(json!({"model": {"missing": -1, "rounds": "all"}}), json!(-1)), when_missing);
    assert_ne!(raw(json!({"model": {"rounds": 1}}), Value::Null), when_missing);
}

#[test]
fn each_question_takes_its_options() {
    let handle = credit(json!({"background": fixture("credit/customers.csv")})).unwrap();
    let record = |question: Value, row: Value| {
        handle.prepare(question).unwrap().ask(&row)["records"][0].take()
    };
    let explained = record(json!({"ask": "explain", "top": 1, "interactions": true}), applicant());
    assert_eq!(explained["top"][0]["name"], "late_payments");
    assert!(explained["interactions"][5][5].is_number());

    let resampled = json!({"ask": "reasons", "adverse": "high", "bootstrap": {"resamples": 3}});
    assert_eq!(record(resampled, applicant())["reasons"][0]["cited"], 1.0);
    assert!(
        record(json!({"ask": "predict", "sparse": true, "output": 0}), json!({}))["raw"].is_f64()
    );

    // As in docs/audit.md.
    let actions = json!([{"feature": "income", "direction": "up", "step": 100}]);
    let flip = record(json!({"ask": "recourse", "cutoff": 0.3, "actions": actions}), applicant());
    assert_eq!(flip["to"], 73800.0);
}

#[test]
fn wrong_choices_and_questions_are_refused_by_their_key() {
    let choices = [
        ("", "the choices"),
        ("[]", "JSON object"),
        (r#"{"backgrund": "a.csv"}"#, "unknown field `backgrund`"),
        (r#"{"spec": {"metod": "ig"}}"#, "spec.metod"),
        (r#"{"spec": {"banzhaf": 1}}"#, "spec.banzhaf"),
        (r#"{"spec": {"groups": {"a": [0], "a": [1]}}}"#, "\"a\" appears twice"),
        (r#"{"model": {"rounds": -1}}"#, "model.rounds"),
        (r#"{"background": "absent.csv"}"#, "absent.csv"),
        (r#"{"background": "-"}"#, "a path or a list"),
        (r#"{"background": [{"income": 1}]}"#, "debt_ratio"),
        (&"[".repeat(100_000), "recursion limit"),
    ];
    for (choices, words) in choices {
        assert_says(credit(choices), words);
    }
    let questions = [
        ("{}", "missing field `ask`"),
        (r#"{"ask": "why"}"#, "expected one of `predict`"),
        (r#"{"ask": "predict", "top": 1}"#, "unknown field `top`"),
        (r#"{"ask": "explain", "top": 0}"#, "explain.top"),
        (r#"{"ask": "reasons"}"#, "which way a prediction is bad"),
        (r#"{"ask": "reasons", "adverse": "high", "top": 0}"#, "at least 1"),
        (r#"{"ask": "reasons", "adverse": "high", "adverse": "low"}"#, "twice"),
        (r#"{"ask": "recourse", "cutoff": 0.3, "actions": [{"feature": 0, "mix": 1}]}"#, "[0].mix"),
        (r#"{"ask": "recourse", "cutoff": 0.3, "actions": []}"#, "at least one"),
    ];
    let handle = credit("{}").unwrap();
    for (question, words) in questions {
        assert_says(handle.prepare(question), words);
    }
    assert_says(Handle::open("absent.json", "{}"), "absent.json");
    assert!(Handle::open_bytes(b"").is_err() && Handle::open_bytes(b"{\0}").is_err());
}

#[test]
fn null_and_bad_text_give_errors() {
    let handle = credit("{}").unwrap();
    let latin = c"caf\xe9".as_ptr();
    // SAFETY: every pointer is null or valid.
    unsafe {
        assert_says(checked(|error| treeshap_open(null(), null(), error)), "path is NULL");
        assert_says(checked(|error| treeshap_open(latin, null(), error)), "path is not UTF-8");
        assert_says(checked(|error| treeshap_open(c"a".as_ptr(), latin, error)), "choices is not");
        assert_says(
            checked(|error| treeshap_open_bytes(null(), 9, null(), error)),
            "bytes is NULL",
        );
        assert_says(checked(|error| treeshap_describe(null(), error)), "explainer is NULL");
        assert_says(checked(|error| treeshap_prepare(null(), latin, error)), "explainer is NULL");
        assert_says(checked(|error| treeshap_prepare(handle.0, null(), error)), "question is NULL");
        assert!(treeshap_open(null(), null(), null_mut()).is_null());
        assert_eq!(take(treeshap_ask(null(), latin, 4)), r#"{"error":"question is NULL"}"#);
        assert_eq!(treeshap_shape(null()), TreeshapShape::default());
        treeshap_close(null_mut());
        treeshap_free_question(null_mut());
        treeshap_free_text(null_mut());
    }
    let question = handle.prepare(json!({"ask": "predict"})).unwrap();
    for request in [&b""[..], b"{\"caf\xe9\": 1}", b"{\0}", b"{\"\\u0000\": 1}"] {
        assert!(question.ask_bytes(request)["error"].is_string());
    }
}

#[test]
fn threads_that_share_handles_get_the_answers_of_one_alone() {
    let open = || credit(json!({"background": fixture("credit/customers.csv")})).unwrap();
    // The spare keys differ, so that the threads keep replacing the remembered layout.
    let request = |nth: usize| {
        let mut row = applicant();
        row["income"] = if nth % 10 == 9 { json!("high") } else { json!(1000 * nth) };
        row[format!("{}spare", nth % 7)] = json!(nth);
        row
    };
    let work = |handle: &Handle, shared: &crate::calls::Prepared| {
        let own = handle.prepare(json!({"ask": "explain", "interactions": true})).unwrap();
        let mut values = [0.0; 6];
        handle.explain(&[[1.0; 6]], &mut values, &mut [0.0]).unwrap();
        let answers = (0..100).map(|nth| [&own, shared].map(|it| it.ask(&request(nth))));
        (values, Vec::from_iter(answers))
    };
    let predict = json!({"ask": "predict"});
    let alone = open();
    let wanted = work(&alone, &alone.prepare(&predict).unwrap());

    // Nothing is compiled yet, so the threads race to do that too.
    let handle = open();
    let shared = handle.prepare(&predict).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert!(work(&handle, &shared) == wanted));
        }
    });
}
