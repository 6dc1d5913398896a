//! The time of one request through Rust, C and the command's stream, as the table in docs/serving.md.
//!
//! `cargo bench -p treeshap-c --bench serving -- COMMAND FOLDER [JOB...]`, where `COMMAND` is the
//! built `treeshap`, and `benches/race/workloads.py` has filled the folder. A job is a question and
//! a number of background rows, as in `explain:1000`.
#![allow(unsafe_code, reason = "it calls the C interface")]

use std::ffi::{CStr, CString};
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::ptr::null_mut;
use std::time::Instant;

use serde_json::{Value, json};
use treeshap_c::*;
use treeshap_explain::{Action, Adverse, Choices, Explainer, Model};

const JOBS: [&str; 8] = [
    "explain:1000",
    "reasons:1000",
    "explain:100",
    "explain:100000",
    "explain:0",
    "predict:0",
    "recourse:0",
    "echo:0",
];
/// Each request is another row, so that the tables are not unduly warm.
const REQUESTS: usize = 4000;
/// The routes take turns, so that a slow moment of the machine's falls on them all.
const TURN: usize = 250;
const CHANGEABLE: [&str; 4] = ["f0", "f1", "f2", "f3"];

/// A row, as each route takes it.
struct Request {
    object: Value,
    line: String,
}

type Route<'a> = Box<dyn FnMut(&Request) + 'a>;

struct Job<'a> {
    ask: &'a str,
    model: &'a Path,
    background: Option<PathBuf>,
}

impl Job<'_> {
    fn choices(&self) -> String {
        json!({"background": self.background}).to_string()
    }

    /// The typed calls, from an object that is already parsed to a finding that is not written.
    fn through_rust(&self, names: &[String]) -> Route<'_> {
        let mut choices = Choices::from_json(self.choices().as_bytes()).unwrap();
        choices.spec.feature_names = Some(names.into());
        let explainer = choices.explainer(&Model::open(self.model).unwrap()).unwrap();
        let actions = CHANGEABLE.map(Action::free);
        Box::new(move |Request { object, .. }| match self.ask {
            "predict" => _ = black_box(explainer.predict(object).unwrap()),
            "explain" => _ = black_box(explainer.explain(object).unwrap()),
            "reasons" => _ = black_box(explainer.reasons(object, Adverse::High, 4).unwrap()),
            _ => _ = black_box(explainer.recourse(object, 0.0, &actions).unwrap()),
        })
    }

    fn through_c(&self) -> Route<'_> {
        let actions = CHANGEABLE.map(|feature| json!({"feature": feature}));
        let question = match self.ask {
            "reasons" => json!({"ask": "reasons", "adverse": "high"}),
            "recourse" => json!({"ask": "recourse", "cutoff": 0, "actions": actions}),
            ask => json!({"ask": ask}),
        };
        let texts = [self.model.display().to_string(), self.choices(), question.to_string()];
        let [path, choices, question] = texts.map(|text| CString::new(text).unwrap());
        // SAFETY: all three are text, and the explainer is not used after it is closed.
        let question = unsafe {
            let explainer = treeshap_open(path.as_ptr(), choices.as_ptr(), null_mut());
            let question = treeshap_prepare(explainer, question.as_ptr(), null_mut());
            treeshap_close(explainer);
            question
        };
        // SAFETY: the question is never freed, the length is the line's, and the answer is text.
        Box::new(move |Request { line, .. }| unsafe {
            let answer = treeshap_ask(question, line.as_ptr().cast(), line.len());
            assert!(CStr::from_ptr(answer).to_bytes().starts_with(br#"{"records""#));
            treeshap_free_text(answer);
        })
    }

    fn start_stream(&self, treeshap: &str) -> Child {
        let mut command = Command::new(treeshap);
        command.arg(self.ask).arg(self.model).args(["-", "--stream"]);
        if let Some(background) = &self.background {
            command.arg("--background").arg(background);
        }
        match self.ask {
            "reasons" => command.args(["--adverse", "high"]),
            "recourse" => command.args(["--cutoff", "0", "--features", &CHANGEABLE.join(",")]),
            _ => &mut command,
        };
        spawn(command)
    }
}

fn spawn(mut command: Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

/// From writing a line to having read the answer.
fn through_pipes(process: &mut Child) -> Route<'static> {
    let mut input = process.stdin.take().unwrap();
    let mut output = BufReader::new(process.stdout.take().unwrap());
    let mut answer = String::new();
    Box::new(move |Request { line, .. }| {
        input.write_all(line.as_bytes()).unwrap();
        answer.clear();
        output.read_line(&mut answer).unwrap();
        assert!(answer.starts_with(r#"{"records""#) || answer == *line, "{answer}");
    })
}

/// Each route's median and 99th percentile, in microseconds.
fn race(mut routes: Vec<Route<'_>>, requests: &[Request]) -> Vec<String> {
    let mut times = vec![Vec::new(); routes.len()];
    for route in &mut routes {
        // The stream may still be starting, and Rust compiles on its first call.
        route(&requests[0]);
    }
    for turn in requests[1..].chunks(TURN) {
        for (route, times) in routes.iter_mut().zip(&mut times) {
            for request in turn {
                let start = Instant::now();
                route(request);
                times.push(start.elapsed().as_secs_f64() * 1e6);
            }
        }
    }
    let summary = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        format!("{:.0} / {:.0}", times[times.len() / 2], times[times.len() * 99 / 100])
    };
    times.into_iter().map(summary).collect()
}

fn read_numbers(path: &Path) -> Vec<f64> {
    let bytes = std::fs::read(path).unwrap();
    bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
}

fn write_csv(path: &Path, names: &[String], numbers: &[f64]) {
    let mut text = names.join(",") + "\n";
    for row in numbers.chunks(names.len()) {
        text += &Vec::from_iter(row.iter().map(f64::to_string)).join(",");
        text.push('\n');
    }
    std::fs::write(path, text).unwrap();
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let [treeshap, folder, jobs @ ..] = &arguments[..] else { panic!("give COMMAND and FOLDER") };
    let jobs = if jobs.is_empty() { JOBS.map(String::from).into() } else { jobs.to_vec() };
    let folder = Path::new(folder);
    let model = folder.join("model.json");
    let names = Explainer::open(&model).unwrap().legend().inputs.clone();
    let request = |(nth, row): (usize, &[f64])| {
        let object = Value::from_iter(names.iter().cloned().zip(row.iter().copied()));
        let mut entries = Vec::from_iter(names.iter().map(|it| format!("{it:?}:{}", object[it])));
        // A language's maps may give their keys in another order each time.
        entries.rotate_left(nth % names.len());
        Request { line: format!("{{{}}}\n", entries.join(",")), object }
    };
    let rows = read_numbers(&folder.join("rows.f64"));
    let requests: Vec<_> =
        rows.chunks(names.len()).take(1 + REQUESTS).enumerate().map(request).collect();
    let background = read_numbers(&folder.join("background.f64"));
    let scratch = tempfile::tempdir().unwrap();

    println!("| Question | Background rows | Rust | C | Stream |\n|---|--:|--:|--:|--:|");
    for job in &jobs {
        let (ask, n_background) = job.split_once(':').expect("a job such as explain:1000");
        let n_background: usize = n_background.parse().expect("a number of rows");
        let mut job = Job { ask, model: &model, background: None };
        if n_background > 0 {
            let path = job.background.insert(scratch.path().join("background.csv"));
            write_csv(path, &names, &background[..n_background * names.len()]);
        }
        let mut process;
        let cells = if ask == "echo" {
            // What the pipes cost by themselves.
            process = spawn(Command::new("cat"));
            [vec![String::new(); 2], race(vec![through_pipes(&mut process)], &requests)].concat()
        } else {
            process = job.start_stream(treeshap);
            let stream = through_pipes(&mut process);
            race(vec![job.through_rust(&names), job.through_c(), stream], &requests)
        };
        process.wait().unwrap();
        println!("| {ask} | {n_background} | {} |", cells.join(" | "));
    }
}
