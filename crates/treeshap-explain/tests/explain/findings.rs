//! What findings say, and what they are about.

use std::sync::Arc;

use serde_json::{Value, json};
use treeshap_explain::*;
use treeshap_testkit::{Rng, Shape, fixtures, random_model, random_rows};

use crate::{against_customers, example, named, ones};

#[test]
fn verification_fails_on_one_wrong_value_in_a_large_batch() {
    let shape = Shape { features: 6, categorical: 1, outputs: 1, trees: 4, depth: 4, growth: 0.9 };
    let mut rng = Rng::with_seed(1);
    let model = random_model(&mut rng, shape).into();
    let background = random_rows(&mut rng, shape, 8);
    let explainer =
        Explainer::new(&model, &Spec::default(), Some(background.view().into())).unwrap();
    let mut found = explainer.explain(random_rows(&mut rng, shape, 2000).view()).unwrap();
    assert!(explainer.verify(&found).unwrap().passed());

    // The sum stays right.
    found.numbers.values[[1234, 2, 0]] += 2e-8;
    found.numbers.values[[1234, 3, 0]] -= 1e-8;
    found.numbers.values[[1234, 4, 0]] -= 1e-8;
    assert_eq!(
        explainer.verify(&found).unwrap().faults(),
        [r#"row 1234: the value of "f2" differs from brute force by 2.0e-8"#]
    );
}

/// The worked example with each leaf times `factor`, plus `level`.
fn rescaled_example(factor: f64, level: f64) -> Model {
    let mut model: Value =
        serde_json::from_slice(&treeshap_io::to_json(example().ensemble())).unwrap();
    model["trees"][0]["leaves"] = json!([10.0, 30.0, 50.0, 90.0].map(|leaf| leaf * factor));
    model["offsets"] = json!([level]);
    Model::from_bytes(model.to_string().as_bytes(), &LoadOptions::default()).unwrap()
}

#[test]
fn production_is_checked_against_the_size_of_its_own_numbers() {
    let explainer = Explainer::new(&rescaled_example(1e-9, 0.0), &named(), None).unwrap();
    let passes = |theirs: f64| {
        let cases = explainer.read(&ones()).unwrap();
        let cases = cases.with_predictions(ndarray::array![[theirs]].view()).unwrap();
        explainer.verify(&explainer.explain(cases).unwrap()).unwrap().passed()
    };
    assert!(passes(9e-8) && !passes(5e-8));
}

#[test]
fn reasons_for_a_loss_do_not_depend_on_the_level_of_the_target() {
    for level in [0.0, 1e6] {
        let choices = Spec { scale: Some(ScaleName::Loss), ..named() };
        let zeros = json!({"group": 0, "plan": 0, "usage": 0});
        let model = rescaled_example(1.0, level);
        let explainer = Explainer::new(&model, &choices, Some((&zeros).into())).unwrap();
        let cases =
            explainer.with_labels(explainer.read(&ones()).unwrap(), &[level].into()).unwrap();
        let reasons = explainer.reasons(cases, Adverse::High, 4).unwrap();
        let names: Vec<_> = reasons.of(0).iter().map(|reason| reason.name).collect();
        assert_eq!(names, ["group", "usage", "plan"]);
    }
}

#[test]
fn a_result_names_the_class_that_it_explains() {
    let explainer = Explainer::open(fixtures().join("formats/model-v2.json")).unwrap();
    let found = explainer.explain(&json!({"housing": "own"})).unwrap();
    assert_eq!(found.scope.explained(), r#"the class "defaulted""#);
    assert_eq!(serde_json::to_value(&found).unwrap()[0]["output_name"], "defaulted");
}

#[test]
fn reasons_and_recourse_take_one_output_and_a_cutoff_that_can_be_reached() {
    let explainer = Explainer::open(fixtures().join("models/lightgbm-multiclass.txt")).unwrap();
    let row = explainer.read(&json!([1, 2, 3, 4, 5])).unwrap();
    let actions = [Action::free("a")];
    assert_eq!(explainer.reasons(&row, Adverse::High, 4).unwrap_err().remedies(), [Remedy::Output]);
    assert_eq!(explainer.recourse(&row, 0.5, &actions).unwrap_err().remedies(), [Remedy::Output]);
    let options = ReportOptions { adverse: Some(Adverse::High), ..ReportOptions::default() };
    assert_eq!(explainer.report(&row, &options).unwrap_err().remedies(), [Remedy::Output]);

    let row = row.for_output(1);
    assert_eq!(explainer.recourse(&row, 0.5, &actions).unwrap().flips.len(), 1);
    assert_eq!(explainer.recourse(&row, 1.5, &actions).unwrap_err().kind(), ErrorKind::Choice);
}

#[test]
fn findings_serialise_as_the_commands_records() {
    let explainer = against_customers(json!({"codes": {"usage": {"text": "Heavy use"}}})).unwrap();
    let reasons =
        serde_json::to_value(explainer.reasons(&ones(), Adverse::High, 2).unwrap()).unwrap();
    let second = &reasons[0]["reasons"][1];
    assert_eq!([&second["name"], &second["text"]], ["usage", "Heavy use"]);
    assert!((second["value"].as_f64().unwrap() - 12.0).abs() < 1e-12);

    let action = Action { step: Some(0.25), ..Action::free("usage") };
    let flips =
        serde_json::to_value(explainer.recourse(&ones(), 60.0, &[action]).unwrap()).unwrap();
    assert_eq!([&flips[0]["to"], &flips[0]["response"]], [0.5, 50.0]);
}

#[test]
fn every_finding_can_be_stopped() {
    let explainer = against_customers(json!({})).unwrap();
    let monitor = Arc::new(Monitor::default());
    let cases = explainer.read(&ones()).unwrap().watched_by(monitor.clone());
    let explanation = explainer.explain(&cases).unwrap();
    monitor.stop();
    let errors = [
        explainer.predict(&cases).err(),
        explainer.explain(&cases).err(),
        explainer.explain_interactions(&cases).err(),
        explainer.reasons(&cases, Adverse::High, 4).err(),
        explainer.recourse(&cases, 60.0, &[Action::free("usage")]).err(),
        explainer.coalitions(&cases).err(),
        explainer.verify(&explanation).err(),
        explainer.report(&cases, &ReportOptions::default()).err(),
    ];
    assert_eq!(errors.map(|error| error.map(|it| it.kind())), [Some(ErrorKind::Stopped); 8]);
}
