//! Reasons, recourse and plans under a cutoff, on the worked example. Its leaves are 10 and 30 in
//! group 0, by plan, and 50 and 90 in group 1, by usage.

use serde_json::{Value, json};
use treeshap_explain::*;

use crate::{against_customers, example, named, ones};

fn row(group: impl Into<Value>, plan: impl Into<Value>, usage: impl Into<Value>) -> Value {
    json!({"group": group.into(), "plan": plan.into(), "usage": usage.into()})
}

/// The code and the text of one player's reason, whichever way that player counts.
fn words(choices: &Value, name: &str, row: &Value) -> [Option<String>; 2] {
    let explainer = against_customers(choices.clone()).unwrap();
    let found = [Adverse::High, Adverse::Low].map(|side| explainer.reasons(row, side, 4).unwrap());
    let reason = found.iter().flat_map(|it| it.of(0)).find(|it| it.name == name).unwrap();
    [reason.code.map(String::from), reason.text.map(String::from)]
}

fn some(code: &str, text: &str) -> [Option<String>; 2] {
    [Some(code.into()), Some(text.into())]
}

#[test]
fn each_case_has_its_own_words_and_takes_the_rest_from_its_feature() {
    let choices = json!({"codes": {"usage": {"code": "U", "text": "Use",
        "missing": {"text": "Not given"},
        "low": {"below": 0.1, "code": "U1", "text": "Little use"},
        "high": {"above": 5, "text": "Heavy use"},
        "categories": {"7.0": {"code": "U7"}}}}});
    for (usage, wanted) in [
        (json!(null), some("U", "Not given")),
        (json!(0.09), some("U1", "Little use")),
        (json!(0.1), some("U", "Use")),
        (json!(5), some("U", "Use")),
        (json!(5.5), some("U", "Heavy use")),
        (json!(7), some("U7", "Use")),
    ] {
        assert_eq!(words(&choices, "usage", &row(1, 1, usage.clone())), wanted, "{usage}");
    }
}

#[test]
fn a_missing_value_never_gets_the_ordinary_text() {
    let blank = row(1, 1, Value::Null);
    let plain = json!({"code": "U", "text": "Too low"});
    assert_eq!(
        words(&json!({"codes": {"usage": plain}}), "usage", &blank),
        some("U", "usage is missing")
    );
    let only_code = json!({"codes": {"usage": {"text": "Too low", "missing": {"code": "M"}}}});
    assert_eq!(words(&only_code, "usage", &blank), some("M", "usage is missing"));

    let grouped = json!({"groups": {"habits": ["plan", "usage"]}, "codes": {"habits": plain}});
    assert_eq!(words(&grouped, "habits", &ones()), some("U", "Too low"));
    assert_eq!(words(&grouped, "habits", &blank), some("U", "habits, in which usage is missing"));
    let both = row(1, Value::Null, Value::Null);
    assert_eq!(words(&grouped, "habits", &both), some("U", "habits is missing"));
}

#[test]
fn a_case_that_could_never_apply_is_refused() {
    for (code, cause) in [
        (json!({"low": {"text": "x"}}), r#""below": 25"#),
        (json!({"high": {"below": 1}}), r#""above": 65"#),
        (json!({"low": {"below": 2}, "high": {"above": 1}}), "both low and high"),
        (json!({"missing": {"above": 1}}), "take a limit"),
        (json!({"partly_missing": {}}), "only a group"),
        (json!({"categories": {"heavy": {}}}), r#"the category "heavy""#),
    ] {
        let error = against_customers(json!({"codes": {"usage": code}})).unwrap_err().to_string();
        assert!(
            error.contains(r#"the reason code of "usage""#) && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_result_names_what_was_kept_out_of_its_top_reasons_and_each_reasons_input() {
    // The values are 23, 3 and 12.
    let record = |never: &[&str], top| {
        let explainer = against_customers(json!({"never": never})).unwrap();
        json!(explainer.reasons(&row(1, 1, 0.75), Adverse::High, top).unwrap())[0].take()
    };
    assert_eq!(record(&["usage"], 1)["withheld"], json!([]));
    assert_eq!(record(&["usage"], 2)["withheld"], json!(["usage"]));
    assert_eq!(record(&["plan", "group"], 3)["withheld"], json!(["group", "plan"]));
    assert_eq!(record(&[], 2)["reasons"][1]["input"], 0.75);
}

#[test]
fn a_background_can_be_chosen_by_its_own_responses() {
    let base = |range: Value| {
        let explainer = against_customers(json!({"where_response": range}))?;
        Result::<f64>::Ok(explainer.base_values()?.unwrap()[0])
    };
    // Three customers get 10, one 30, two 50 and four 90.
    assert_eq!(base(json!({"from": 30, "below": 50})), Ok(30.0));
    assert_eq!(base(json!({"below": 50})), Ok(15.0));
    assert_eq!(base(json!({"from": 90})), Ok(90.0));
    let error = base(json!({"from": 51, "below": 90})).unwrap_err().to_string();
    assert_eq!(error, "none of the 10 rows has a response of at least 51 and below 90");
}

#[test]
fn only_rows_on_the_adverse_side_get_reasons_or_changes() {
    let codes = json!({"codes": {"usage": {"text": "Heavy use"}}, "never": ["group"]});
    let explainer = against_customers(codes).unwrap();
    let rows = json!([row(0, 1, 1), row(1, 1, 1), row(1, 0, 0)]);
    let actions = vec![Action::free("group"), Action::free("usage")];
    let kept = |records: Value| -> Vec<Value> {
        let mut rows: Vec<Value> =
            records.as_array().unwrap().iter().map(|it| it["row"].clone()).collect();
        rows.dedup();
        rows
    };
    let recourse = |adverse| {
        let decision = Decision { cutoff: Some(50.0), adverse };
        kept(json!(explainer.recourse(&rows, decision, &actions).unwrap()))
    };
    assert_eq!(recourse(None), [0, 1, 2]);
    assert_eq!(recourse(Some(Adverse::High)), [1, 2]);
    assert_eq!(recourse(Some(Adverse::Low)), [0]);
    let options = CounterfactualOptions {
        cutoff: Some(50.0),
        adverse: Some(Adverse::Low),
        actions: actions.clone(),
        ..Default::default()
    };
    assert_eq!(kept(json!(explainer.counterfactual(&rows, &options).unwrap())), [0]);

    let page = |chosen: &str, adverse| {
        let options = ReportOptions {
            rows: vec![chosen.into()],
            adverse,
            cutoff: Some(50.0),
            actions: actions.clone(),
            ..Default::default()
        };
        let html = explainer.report(&rows, &options).unwrap().html;
        ["Heavy use", "What would change", "Withheld:", "favourable side"]
            .map(|it| html.contains(it))
    };
    assert_eq!(page("0", Some(Adverse::High)), [false, false, false, true]);
    assert_eq!(page("1", Some(Adverse::High)), [true, true, true, false]);
    assert_eq!(page("1", None), [false, true, true, false]);
}

#[test]
fn the_adverse_side_is_that_of_the_response() {
    let mut model: Value =
        serde_json::from_slice(&treeshap_io::to_json(example().ensemble())).unwrap();
    model["link"] = json!({"affine": [-1, 0]});
    let model = Model::from_bytes(model.to_string().as_bytes(), &LoadOptions::default()).unwrap();
    let explainer = Explainer::new(&model, &named(), None).unwrap();
    let n_reasons = |side| explainer.reasons(&ones(), side, 4).unwrap().of(0).len();
    assert_eq!([n_reasons(Adverse::Low), n_reasons(Adverse::High)], [3, 0]);
}

#[test]
fn a_change_costs_one_for_each_standard_deviation_of_the_background() {
    let whole = |name: &str| Action { step: Some(1.0), ..Action::free(name) };
    let mut options = CounterfactualOptions {
        cutoff: Some(90.0),
        actions: vec![whole("group"), whole("plan"), whole("usage")],
        ..Default::default()
    };
    let zeros = row(0, 0, 0);
    let found = against_customers(json!({})).unwrap().counterfactual(&zeros, &options).unwrap();
    let answer = &found.answers[0][0];
    // Six of the ten customers are in group 1, and six have usage 1.
    assert!((answer.cost - 2.0 / 0.24_f64.sqrt()).abs() < 1e-12);
    assert_eq!((answer.status, answer.response), (Status::Optimal, Some(90.0)));

    let bare = Explainer::new(&example(), &named(), None).unwrap();
    let error = bare.counterfactual(&zeros, &options).unwrap_err();
    assert_eq!(error.remedies(), [Remedy::Cost, Remedy::Background]);
    let one_group = against_customers(json!({"where": "group = 1"})).unwrap();
    assert!(
        one_group.counterfactual(&zeros, &options).unwrap_err().to_string().contains("no spread")
    );

    options.actions.iter_mut().for_each(|action| action.cost = Some(3.0));
    assert_eq!(bare.counterfactual(&zeros, &options).unwrap().answers[0][0].cost, 6.0);
    options.most_changes = Some(1);
    let record = json!(bare.counterfactual(&zeros, &options).unwrap())[0].take();
    assert_eq!([&record["status"], &record["cost"]], [&json!("infeasible"), &Value::Null]);
}
