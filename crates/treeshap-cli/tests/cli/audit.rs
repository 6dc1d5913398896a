//! The audit commands, on the worked example, whose numbers are known by hand.

use serde_json::json;

use crate::{Sandbox, assert_near, example_values};

const ROW: &str = "$example fixtures/worked-example/row.csv";
const CUSTOMERS: &str = "--background fixtures/worked-example/customers.csv";

#[test]
fn coalitions_interactions_and_groups() {
    let sandbox = Sandbox::new();
    let records = sandbox.records(&format!("treeshap coalitions {ROW}"));
    assert_eq!(
        (records.len(), &records[1]["known"], &records[2]["known"]),
        (8, &json!(["group"]), &json!(["plan"]))
    );
    assert_near(records[..3].iter().map(|it| &it["value"]), &[52.0, 230.0 / 3.0, 58.0], 1e-12);
    assert_near(
        sandbox
            .records(&format!("treeshap coalitions {ROW} --known ''"))
            .iter()
            .map(|it| &it["share"]),
        &[0.3, 0.1, 0.2, 0.4],
        1e-12,
    );

    sandbox
        .write("zeros.csv", "group,plan,usage\n0,0,0\n")
        .write("groups.json", r#"{"both": ["group", "usage"]}"#);
    let record = sandbox
        .records(&format!("treeshap explain {ROW} --background zeros.csv --interactions"))
        .remove(0);
    assert_near(record["interactions"][0].as_array().unwrap(), &[40.0, -10.0, 20.0], 1e-12);
    assert_near(
        example_values(
            &sandbox.records(&format!("treeshap interactions {ROW} --background zeros.csv"))[0],
        ),
        &[40.0, 10.0, 20.0],
        1e-12,
    );
    // The four coalitions are worth 52, 90 with both, 58 with plan, and 90.
    let record = sandbox.records(&format!("treeshap explain {ROW} --groups groups.json")).remove(0);
    assert_near([&record["values"]["both"], &record["values"]["plan"]], &[35.0, 3.0], 1e-12);
    sandbox.write("groups.json", r#"{"a": ["group"], "a": ["plan"]}"#).says(
        1,
        &format!("treeshap explain {ROW} --groups groups.json"),
        &["twice"],
    );
}

#[test]
fn a_leafs_path_is_true_of_a_row_on_its_threshold() {
    // The applicant has exactly two late payments, and XGBoost tests whether there are fewer.
    let leaves = Sandbox::new()
        .ok("treeshap coalitions $credit fixtures/credit/declined.csv --known late_payments");
    assert!(
        leaves.contains("late_payments >= 2")
            && !leaves.contains("late_payments < 2")
            && !leaves.contains("late_payments > ")
    );
}

#[test]
fn a_probability_is_exact_or_says_that_it_is_rescaled() {
    let sandbox = Sandbox::new();
    let command = "treeshap explain $credit fixtures/credit/applicants.csv --background fixtures/credit/applicants.csv";
    let [raw, exact, rescaled] = ["", "--scale probability", "--scale probability --rescale"]
        .map(|options| sandbox.records(&format!("{command} {options}")).remove(0));
    assert_eq!(
        [&exact["unit"], &exact["method"], &rescaled["method"]],
        ["probability", "interventional", "interventional-rescaled"]
    );
    assert_near(
        [&exact["prediction"], &rescaled["prediction"]],
        &[raw["response"].as_f64().unwrap(); 2],
        1e-12,
    );
    assert_ne!(exact["values"], rescaled["values"]);

    sandbox.write("wide.json", treeshap_io::to_json(&treeshap_testkit::chain(25, 0.5)));
    sandbox.write("wide.csv", "1,".repeat(25) + "1\n").write("one.csv", "0,".repeat(24) + "0\n");
    let wide = "treeshap explain wide.json wide.csv --header no --scale loss --label 26 --background one.csv";
    sandbox.ok(&format!("{wide} --rescale"));
    sandbox.says(1, wide, &["25 players", "--rescale"]);
}

#[test]
fn verify_passes_only_what_it_has_checked() {
    let sandbox = Sandbox::new();
    sandbox.write("scored.csv", "group,plan,usage,score\n1,1,1,90\n0,0,0,11\n");
    sandbox.says(
        1,
        "treeshap verify $example scored.csv --predictions score",
        &["1 of 2", "row 1", "predicted 11"],
    );
    assert!(
        sandbox
            .ok("treeshap verify $example scored.csv --predictions score --tolerance 0.2")
            .contains("all 6 values")
    );
    sandbox.write("none.csv", "group,plan,usage\n").says(
        1,
        "treeshap verify $example none.csv",
        &["no rows"],
    );
    sandbox
        .write("deep.json", treeshap_io::to_json(&treeshap_testkit::chain(25, 0.5)))
        .write("ones.csv", "1,".repeat(24) + "1\n");
    sandbox.says(1, "treeshap verify deep.json ones.csv", &["tree 0, leaf 25 is too deep"]);
}

#[test]
fn a_pin_stands_for_the_model_and_its_options() {
    let sandbox = Sandbox::new();
    sandbox.write("codes.json", r#"{"usage": {"code": "U", "text": "Heavy use"}}"#);
    let fingerprint = sandbox.ok(&format!(
        "treeshap pin $example {CUSTOMERS} --reason-codes codes.json --never group -o p.pin"
    ));
    let reasons = "treeshap reasons p.pin fixtures/worked-example/row.csv --adverse high --top 1";
    let record = sandbox.records(reasons).remove(0);
    assert_eq!(
        (&record["fingerprint"], &record["reasons"][0]["text"]),
        (&json!(fingerprint.trim()), &json!("Heavy use"))
    );
    assert_near([&record["reasons"][0]["value"]], &[12.0], 1e-12);
    assert_eq!(sandbox.records(&format!("{reasons} {CUSTOMERS}")), [record]);
    sandbox.says(2, &format!("{reasons} --method ig"), &["pinned", "method"]);
    sandbox.says(
        2,
        &format!("{reasons} {CUSTOMERS} --where 'plan = 1'"),
        &["pinned", "background"],
    );
    let filtered = "treeshap compare p.pin fixtures/worked-example/row.csv --vs-where 'group = 1' --vs-background fixtures/worked-example/customers.csv";
    assert_near([&sandbox.records(filtered)[0]["base_shift"]], &[74.0 / 3.0], 1e-12);
    for command in [
        "predict",
        "explain",
        "interactions",
        "coalitions",
        "verify",
        "recourse --cutoff 60 --features usage",
        "compare --vs-method ig",
    ] {
        assert_eq!(
            sandbox.records(&format!("treeshap {command} p.pin fixtures/worked-example/row.csv"))
                [0]["fingerprint"],
            fingerprint.trim()
        );
    }
    sandbox.write("p.pin", sandbox.read("p.pin").replace("90.0", "91.0")).says(
        1,
        reasons,
        &["damaged or was edited"],
    );
}

#[test]
fn recourse_prints_numbers_that_flip_the_decision() {
    let sandbox = Sandbox::new();
    let flips = sandbox.records("treeshap recourse $credit fixtures/credit/applicants.csv --cutoff 0.3 --features income,utilization,late_payments,housing");
    assert!(flips.len() > 4);
    sandbox.says(
        1,
        "treeshap recourse $credit fixtures/credit/declined.csv --cutoff 30 --features income",
        &["0.3"],
    );
    for flip in flips {
        let applicants = sandbox.read("fixtures/credit/applicants.csv");
        let cells = |line: usize| applicants.lines().nth(line).unwrap().split(',');
        let row = cells(0).zip(cells(1 + flip["row"].as_u64().unwrap() as usize));
        let row: Vec<_> = row
            .map(
                |(name, cell)| {
                    if flip["feature"] == name { flip["to"].to_string() } else { cell.into() }
                },
            )
            .collect();
        sandbox.write(
            "changed.csv",
            format!("{}\n{}\n", applicants.lines().next().unwrap(), row.join(",")),
        );
        assert_eq!(
            sandbox.records("treeshap predict $credit changed.csv")[0]["response"],
            flip["response"]
        );
        assert_ne!(
            flip["response"].as_f64() >= Some(0.3),
            flip["response_now"].as_f64() >= Some(0.3)
        );
    }
}

#[test]
fn a_plan_is_the_same_in_every_format_and_on_the_stream() {
    let sandbox = Sandbox::new();
    sandbox.write("zeros.jsonl", r#"{"group": 0, "plan": 0, "usage": 0}"#);
    let options = "--cutoff 90 --features group,plan,usage --step group=1,usage=1 --cost group=2,plan=1,usage=3";
    let command = format!("treeshap counterfactual $example zeros.jsonl {options}");
    let records = sandbox.records(&command);
    assert_eq!([&records[0]["status"], &records[0]["cost"]], [&json!("optimal"), &json!(5.0)]);
    assert_eq!(
        records[0]["changes"][1],
        json!({"feature": "usage", "from": 0.0, "to": 1.0, "least": 1.0, "greatest": null, "categories": []})
    );
    let csv = sandbox.ok(&format!("{command} --format csv"));
    assert!(
        csv.ends_with(
            "optimal,5.0,5.0,90.0,10.0,group,0.0,1.0,1.0,inf,,usage,0.0,1.0,1.0,inf,,,,,,,\n"
        ),
        "{csv}"
    );
    sandbox.ok(&format!("{command} -o plans.parquet"));
    let streamed = sandbox.ok(&format!(
        "treeshap counterfactual $example - --stream --feature-names group,plan,usage {options} < zeros.jsonl"
    ));
    assert_eq!(streamed.parse::<serde_json::Value>().unwrap(), json!({"records": records}));
    sandbox.says(
        2,
        "treeshap counterfactual $example zeros.jsonl --cutoff 90 --features plan",
        &["--cost"],
    );
}

#[test]
fn compare_gives_each_rows_shift() {
    let sandbox = Sandbox::new();
    let records = sandbox.records(&format!(
        "treeshap compare {ROW} {CUSTOMERS} --vs-where 'group = 1' --vs-method path"
    ));
    // Among group 1 the base is 76 2/3, and only usage matters: 13 1/3.
    let shifts = |nth: usize| ["group", "plan", "usage"].map(|name| &records[nth]["shifts"][name]);
    assert_near(
        shifts(0).into_iter().chain([&records[0]["base_shift"]]),
        &[-23.0, -3.0, 4.0 / 3.0, 74.0 / 3.0],
        1e-12,
    );
    assert_near(shifts(1), &[4.0 / 3.0, 0.0, -4.0 / 3.0], 1e-12);
    assert_eq!([&records[0]["change"], &records[1]["change"]], ["reasons", "none"]);
}

#[test]
fn a_table_without_adverse_rows_says_so() {
    let sandbox = Sandbox::new();
    sandbox.ok("head -4 fixtures/credit/customers.csv > rows.csv");
    for command in [
        "reasons",
        "recourse --features income",
        "counterfactual --features income --cost income=1",
    ] {
        let run = |side: &str| {
            let options = format!("--cutoff 0.9999 --adverse {side} --format table");
            sandbox.ok(&format!("treeshap {command} $credit rows.csv {options}"))
        };
        assert!(run("high").contains("none of the 3 rows is on the adverse side"), "{command}");
        assert!(!run("low").contains("adverse side"), "{command}");
    }
}
