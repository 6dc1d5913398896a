//! Pipelines and offsets, from files alone.

use crate::{Sandbox, assert_near};

const PIPELINE: &str = "fixtures/credit/pipeline.json.gz";
const CLAIMS: &str = "fixtures/claims/model.json";
const POLICIES: &str = "fixtures/claims/policies.csv";

#[test]
fn a_pinned_calibrated_pipeline_gives_its_own_probabilities_for_raw_rows() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "treeshap pin {PIPELINE} --background fixtures/credit/customers.csv -o a.pin"
    ));
    let rows = "fixtures/credit/pipeline-predictions.csv";
    sandbox.ok(&format!("treeshap verify a.pin {rows} --predictions production --tolerance 1e-12"));
    let record = &sandbox.records(&format!("treeshap explain a.pin {rows}"))[0];
    assert_eq!(record["unit"], "mean of the members' log-odds");
    assert!(record["base_response"].is_null() && record["values"]["housing"].is_number());

    sandbox.ok(&format!("sed s/other/castle/ {rows} > unseen.csv"));
    sandbox.says(1, "treeshap explain a.pin unseen.csv", &["housing", "castle", "never seen"]);
    sandbox.says(2, &format!("treeshap recourse a.pin {rows} --features income"), &["--cutoff"]);
}

#[test]
fn a_models_own_threshold_is_the_default_cutoff() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "age,housing\n40,castle\n");
    let model = "fixtures/formats/model-v3.json";
    assert!(
        sandbox.ok(&format!("treeshap explain {model} rows.csv --format table")).contains("castle")
    );
    let recourse = format!("treeshap recourse {model} rows.csv --features age,housing");
    assert!(sandbox.ok(&format!("{recourse} --format table")).contains("cutoff of 30.0%"));
    // From 75% to 65%, at the nearest age that is outside the interval.
    let flips = sandbox.records(&format!("{recourse} --cutoff 0.7 --step age=1"));
    assert_near(
        [&flips[0]["to"], &flips[0]["response"], &flips[0]["least"]],
        &[30.0, 0.65, 1.0],
        1e-12,
    );
}

#[test]
fn an_offset_column_takes_the_place_of_xgboosts_intercept_and_stays_with_a_pin() {
    let sandbox = Sandbox::new();
    let verify = format!("{POLICIES} --predictions expected_claims");
    sandbox.ok(&format!("treeshap verify {CLAIMS} {verify} --offset log_exposure"));
    sandbox.says(1, &format!("treeshap verify {CLAIMS} {verify}"), &[]);

    sandbox.ok(&format!(
        "treeshap pin {CLAIMS} --background {POLICIES} --offset log_exposure -o a.pin"
    ));
    sandbox.ok(&format!("treeshap verify a.pin {verify}"));
    sandbox.ok(&format!("cut -d, -f1-3 {POLICIES} > bare.csv"));
    sandbox.says(1, "treeshap predict a.pin bare.csv", &["log_exposure"]);
    sandbox.write("gap.csv", "age,bonus_malus,power,log_exposure\n30,50,5,\n");
    sandbox.says(1, "treeshap predict a.pin gap.csv", &["line 2", "log_exposure", "missing"]);

    for record in sandbox.records(&format!("treeshap explain a.pin {POLICIES} --factors")) {
        let factors = record["factors"].as_object().unwrap().values();
        let product: f64 =
            factors.chain([&record["base_response"]]).map(|it| it.as_f64().unwrap()).product();
        assert_near([&record["response"]], &[product], 1e-12);
    }
    sandbox.says(
        1,
        "treeshap explain $credit fixtures/credit/declined.csv --factors",
        &["log link"],
    );
}
