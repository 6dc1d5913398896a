//! `--stream`, as a service drives it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use serde_json::{Value, json};
use treeshap_explain::{Adverse, Explainer};

use crate::{Sandbox, assert_near, example_values};

const APPLICANT: &str = r#"{"applicant": "A-1001", "income": 49400, "debt_ratio": 0.33, "utilization": 0.51, "late_payments": 2, "years_employed": 2, "housing": "other", "defaulted": 1}"#;
const CUSTOMERS: &str = "--background fixtures/credit/customers.csv";

/// A running command, whose input stays open between requests.
struct Service {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Service {
    fn start(sandbox: &Sandbox, command: &str) -> Self {
        let mut command = sandbox.command(&format!("exec treeshap {command} - --stream"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let input = process.stdin.take().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Self { process, input, output }
    }

    fn ask(&mut self, request: impl AsRef<[u8]>) -> Value {
        self.input.write_all(&[request.as_ref(), b"\n"].concat()).unwrap();
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// The one record that a request gets.
    #[track_caller]
    fn record(&mut self, request: impl AsRef<[u8]>) -> Value {
        let mut answer = self.ask(request);
        assert_eq!(answer["records"].as_array().map(Vec::len), Some(1), "{answer}");
        answer["records"][0].take()
    }

    #[track_caller]
    fn refuses(&mut self, request: impl AsRef<[u8]>, words: &[&str]) {
        let answer = self.ask(request);
        let error = answer["error"].as_str().unwrap_or_default();
        assert!(words.iter().all(|word| error.contains(word)), "{answer} lacks one of {words:?}");
    }

    #[track_caller]
    fn stop(mut self) {
        drop(self.input);
        assert_eq!(self.output.lines().count(), 0);
        assert_eq!(self.process.wait().unwrap().code(), Some(0));
    }
}

#[test]
fn an_answer_holds_the_very_text_that_a_file_of_that_row_gives() {
    let sandbox = Sandbox::new();
    sandbox.write("groups.json", r#"{"debt": ["debt_ratio", "utilization"]}"#);
    sandbox.ok(&format!(
        "treeshap pin $credit {CUSTOMERS} --reason-codes fixtures/credit/reason-codes.json -o a.pin"
    ));
    let policy = r#"{"age": 59, "bonus_malus": 62, "power": 4, "log_exposure": -0.48}"#;
    let letters = r#"{"a": 0.5, "b": NaN, "c": null, "d": -1, "e": 2}"#;
    let jobs = [
        (APPLICANT, "predict $credit --id applicant,defaulted".into()),
        (APPLICANT, "explain $credit --interactions --top 2".into()),
        (APPLICANT, "explain a.pin".into()),
        (APPLICANT, "explain fixtures/credit/pipeline.json.gz".into()),
        (APPLICANT, format!("explain $credit {CUSTOMERS} --match defaulted,housing")),
        (APPLICANT, format!("explain $credit {CUSTOMERS} --groups groups.json --method ig")),
        (APPLICANT, format!("explain $credit {CUSTOMERS} --scale loss --label defaulted")),
        (APPLICANT, "reasons a.pin --adverse high --top 3 --bootstrap 20 --seed 7".into()),
        (APPLICANT, "reasons a.pin --adverse high --cutoff 0.9".into()),
        (APPLICANT, "recourse a.pin --cutoff 0.3 --features income,housing --up income".into()),
        (policy, "explain fixtures/claims/model.json --offset log_exposure --factors".into()),
        (letters, "explain fixtures/models/lightgbm-multiclass.txt".into()),
        (letters, "reasons fixtures/models/lightgbm-multiclass.txt --adverse low --class 2".into()),
        (r#"{"x": 1, "y": 0, "key": 7, "z": 1}"#, "explain $example --ignore key".to_owned()),
    ];
    for (row, command) in jobs {
        sandbox.write("row.jsonl", row);
        let lines = sandbox.ok(&format!("treeshap {command} row.jsonl --format jsonl"));
        let wanted = format!(r#"{{"records":[{}]"#, Vec::from_iter(lines.lines()).join(","));
        let answer = sandbox.ok(&format!("treeshap {command} - --stream < row.jsonl"));
        assert!(answer.starts_with(&wanted), "{command}\n{answer}\n{wanted}");
    }
}

#[test]
fn the_pinned_credit_explainer_gives_every_front_ends_reasons_and_fingerprint() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "treeshap pin $credit {CUSTOMERS} --where-response 0.2..0.3 -o credit.pin \
         --reason-codes fixtures/credit/reason-codes.json --note 'Approved near the cutoff'"
    ));
    let wanted: Value = sandbox.read("fixtures/credit/pinned-reasons.json").parse().unwrap();
    let in_rust = Explainer::open(sandbox.path("credit.pin")).unwrap();
    let mut service = Service::start(&sandbox, "reasons credit.pin --adverse high");
    for applicant in wanted["applicants"].as_array().unwrap() {
        let mut record = service.record(applicant["row"].to_string());
        record["row"] = json!(0);
        let reasons = in_rust.reasons(&applicant["row"], Adverse::High, 4).unwrap();
        assert_eq!(record, json!(reasons)[0]);
        assert_eq!(record["fingerprint"], wanted["fingerprint"]);

        let found = record["reasons"].as_array_mut().unwrap();
        for (found, wanted) in found.iter_mut().zip(applicant["reasons"].as_array().unwrap()) {
            assert_near([&found["value"]], &[wanted["value"].as_f64().unwrap()], 2e-6);
            found["value"] = wanted["value"].clone();
        }
        assert_eq!(record["reasons"], applicant["reasons"]);
    }
    service.stop();
}

#[test]
fn a_bad_line_gets_its_place_and_cause_and_changes_no_later_answer() {
    let sandbox = Sandbox::new();
    let mut service = Service::start(&sandbox, &format!("explain $credit {CUSTOMERS}"));
    let with_income = |income: &str| APPLICANT.replace("49400", income).into_bytes();
    let faults: [(Vec<u8>, &[&str]); _] = [
        ("".into(), &["empty"]),
        ("income,housing".into(), &["not a JSON object"]),
        (format!("[{APPLICANT}]").into(), &["not a JSON object"]),
        (APPLICANT[..40].into(), &["not valid JSON", "character"]),
        (APPLICANT.repeat(2).into(), &["trailing"]),
        (b"{\"income\": \"\xff\"}".into(), &["UTF-8", "byte 13"]),
        (APPLICANT.replace("income", "incom").into(), &["\"income\"", "\"incom\""]),
        (with_income("1, \"income\": 2"), &["\"income\" appears twice"]),
        (with_income("1, \"INCOME\": 2"), &["both match \"income\""]),
        (with_income("\"high\""), &["column \"income\"", "not a number"]),
        (with_income(&("[".repeat(100_000) + &"]".repeat(100_000))), &["column \"income\""]),
        (with_income(&"[".repeat(100_000)), &["not valid JSON"]),
        (APPLICANT.replace("other", "castle").into(), &["housing", "castle"]),
        (with_income(&"1".repeat(65 << 20)), &["64 MiB"]),
    ];
    let mut wanted = service.record(APPLICANT);
    for (nth, (request, words)) in (1..).zip(faults) {
        service.refuses(request, &[words, &[&format!("line {}", 2 * nth)]].concat());
        wanted["row"] = json!(2 * nth);
        assert_eq!(service.record(APPLICANT), wanted);
    }
    service.stop();
}

#[test]
fn marks_line_ends_and_spare_keys_make_no_difference() {
    let sandbox = Sandbox::new();
    let respelt = APPLICANT.replace("\"income\"", r#""history": [{"a": []}], " Inc\u006fme""#);
    sandbox.write("rows", format!("\u{feff}{APPLICANT}\r\n  {respelt}\t\n{APPLICANT}"));
    let answers = sandbox.ok("treeshap predict $credit - --stream --format jsonl < rows");
    let answers: Vec<Value> = answers.lines().map(|it| it.parse().unwrap()).collect();
    // XGBoost's own contributions add up to this.
    assert_near(answers.iter().map(|answer| &answer["records"][0]["raw"]), &[-0.33801; 3], 1e-5);
    assert_eq!(sandbox.ok("treeshap predict $credit - --stream < /dev/null"), "");
}

#[test]
fn a_key_may_be_left_out_only_where_that_is_said_to_mean_missing() {
    let sandbox = Sandbox::new();
    let mut service = Service::start(&sandbox, "predict $credit --sparse --id applicant");
    let with_null = service.record(APPLICANT.replace("49400", "null"));
    let without = service.record(APPLICANT.replace("\"income\": 49400,", ""));
    assert_eq!(without["raw"], with_null["raw"]);
    assert_ne!(service.record(APPLICANT.replace("income", "Income"))["raw"], with_null["raw"]);
    assert!(service.record("{}")["applicant"].is_null());
    service.stop();
}

#[test]
fn a_model_without_names_takes_keys_by_any_names_that_it_is_given_and_else_by_order() {
    let sandbox = Sandbox::new();
    let mut service = Service::start(&sandbox, "explain $example");
    let in_order = service.ask(r#"{"group": 1, "plan": 0, "usage": 0}"#);
    assert!(in_order["notices"][0].as_str().unwrap().contains("order"));
    let wanted = example_values(&in_order["records"][0]).map(|value| value.as_f64().unwrap());
    let numbered = service.ask(r#"{"f2": 0, "f1": 0, "f0": 1}"#);
    assert_near(["f0", "f1", "f2"].map(|it| &numbered["records"][0]["values"][it]), &wanted, 0.0);
    assert!(numbered["notices"].is_null());
    service.stop();

    let reversed = r#"{"usage": 0, "plan": 0, "group": 1}"#;
    let mut service = Service::start(&sandbox, "explain $example --feature-names group,plan,usage");
    assert_near(example_values(&service.record(reversed)), &wanted, 0.0);
    service.stop();

    let background = "--background fixtures/worked-example/customers.csv";
    let mut service = Service::start(&sandbox, &format!("explain $example {background}"));
    let record = service.record(r#"{"usage": 1, "plan": 1, "group": 1}"#);
    assert_near(example_values(&record), &[23.0, 3.0, 12.0], 1e-9);
    service.refuses(r#"{"a": 1, "b": 1, "c": 1}"#, &["no column is named \"group\""]);
    service.stop();
}

#[test]
fn each_answer_has_its_own_notices_and_no_others() {
    let sandbox = Sandbox::new();
    let mut service = Service::start(&sandbox, "predict fixtures/formats/model-v3.json");
    for label in ["castle", "tent", "castle"] {
        let answer = service.ask(json!({"age": 40, "housing": label}).to_string());
        let [notice] = &answer["notices"].as_array().unwrap()[..] else { panic!("{answer}") };
        assert!(notice.as_str().unwrap().contains(&format!("{label:?} in 1 row")));
    }
    service.stop();

    let mut service = Service::start(&sandbox, "predict fixtures/models/xgboost21-categories.json");
    let codes = r#"{"a": 0, "b": 0, "c": 0, "d": 0, "e": 0, "colour": 0, "size": 0}"#;
    let first = service.ask(codes);
    assert!(first["notices"][0].as_str().is_some_and(|it| it.contains("codes")), "{first}");
    assert_eq!(service.ask(codes)["notices"], first["notices"]);
    service.stop();
}

#[test]
fn what_no_request_could_mend_is_refused_before_any_is_read() {
    let sandbox = Sandbox::new();
    let paired = format!("explain $credit - {CUSTOMERS} --paired");
    let refusals = [
        (2, "explain $credit fixtures/credit/declined.csv", "standard input"),
        (2, "explain $credit - --background -", "only one file"),
        (2, "explain $credit - -o out.jsonl", "--output"),
        (2, "explain $credit - --format csv", "--format"),
        (2, "predict $credit - --decimal comma", "--decimal"),
        (2, "predict $credit - --feature-names a,b", "names of its own"),
        (2, "predict $example - --sparse", "--feature-names"),
        (2, &paired, "--match"),
        (2, "recourse $credit - --features income", "--cutoff"),
        (1, "recourse $credit - --features incom --cutoff 0.3", "income"),
        (1, "recourse $credit - --features income --cutoff 0.3 --step income=0", "step"),
        (1, "reasons $credit - --adverse high --cutoff 30", "30"),
        (2, "reasons $credit - --adverse high --bootstrap 10", "background"),
        (1, "reasons fixtures/models/lightgbm-multiclass.txt - --adverse high", "--class"),
        (1, "predict $credit - --class 3", "no output"),
        (1, "explain $credit - --factors", "log link"),
    ];
    for (status, command, word) in refusals {
        sandbox.says(status, &format!("treeshap {command} --stream < /dev/null"), &[word]);
    }
}

/// Every tenth is bad, in one of ten ways. Each has a label and an id that no other has.
#[cfg(target_os = "linux")]
fn nth_request(nth: usize) -> Vec<u8> {
    let good =
        format!(r#"{{"id": "A-{nth}", "age": {}, "housing": "unseen {nth}"}}"#, 18 + nth % 70);
    let request = match nth % 100 {
        9 => String::new(),
        19 => format!("row {nth}"),
        29 => format!("[{good}]"),
        39 => good.replace('}', ""),
        49 => good.replace("age", &format!("key {nth}")),
        59 => good.replace("housing", "age"),
        69 => good.replace(r#""age": "#, &format!(r#""age": "age {nth}", "spare {nth}": "#)),
        79 => good.replace(r#""age": "#, r#""age": [[{}]], "spare": "#),
        89 => "{\"age\":".repeat(nth % 5000),
        99 => return [good.as_bytes(), b"\xff"].concat(),
        _ => good,
    };
    request.into()
}

/// `REQUESTS=1000000` runs it at full length.
#[cfg(target_os = "linux")]
#[test]
fn memory_stays_flat_however_many_requests_come() {
    let n_requests = std::env::var("REQUESTS").map_or(30_000, |count| count.parse().unwrap());
    let sandbox = Sandbox::new();
    let mut service = Service::start(&sandbox, "explain fixtures/formats/model-v3.json --id id");
    let mut kibibytes_after = |requests: std::ops::Range<usize>| {
        let Service { process, input, output } = &mut service;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for nth in requests.clone() {
                    input.write_all(&[&nth_request(nth)[..], b"\n"].concat()).unwrap();
                }
            });
            // All are read before any assertion, or a failure would leave the writer waiting.
            let answers = requests.clone().zip(output.lines().map(Result::unwrap));
            let is_expected = |(nth, answer): &(usize, String)| match nth % 10 {
                9 => answer.starts_with(r#"{"error""#),
                _ => answer.contains(&format!(r#"label \"unseen {nth}\""#)),
            };
            assert_eq!(answers.filter(is_expected).count(), requests.len());
        });
        let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        resident.trim_end_matches("kB").trim().parse::<usize>().unwrap()
    };
    let warm = kibibytes_after(0..5000);
    let at_the_end = kibibytes_after(5000..n_requests);
    println!("{warm} KiB after 5000 requests, and {at_the_end} KiB after {n_requests}");
    assert!(at_the_end < warm + 256);
    service.stop();
}

#[test]
fn it_ends_quietly_when_nobody_reads_its_answers() {
    let sandbox = Sandbox::new();
    let Service { mut process, mut input, output } = Service::start(&sandbox, "predict $credit");
    drop(output);
    // Another test's child may hold the pipe for a moment, so one request need not be enough.
    while writeln!(input, "{APPLICANT}").is_ok() {}
    assert_eq!(process.wait().unwrap().code(), Some(0));
}
