//! Our side of the race, through Rust: `cargo bench --bench jobs -- FOLDER JOB...`.
//!
//! `workloads.py` fills the folder. Each job prints one line of JSON with its times in microseconds
//! a row, or with why it was refused. If `-` stands for the jobs, they are read from the input.

use std::error::Error;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::json;
use treeshap_core::ndarray::{Array1, Array2, ArrayView2, s};
use treeshap_core::{
    Background, Batch, Ensemble, Explainer, Explanation, Result, Scale, Selection,
    ShapInteractions, ShapOptions, SimdLevel, SubsetInteractions, TreeShap,
};
use treeshap_ig::{IgOptions, TreeIg};

/// An explainer's first calls fill its tables, so they are not timed unless they are slow.
const WARMING_CALLS: usize = 2;
const SLOW_CALL: Duration = Duration::from_millis(300);

/// A job is written `method:background rows:rows`. After that, `:cold` counts construction, and
/// `:0.1s` says for how long to repeat the call.
struct Job<'a> {
    method: &'a str,
    n_background: usize,
    n_rows: usize,
    cold: bool,
    window: Duration,
}

/// An explainer, as a function that explains a batch and discards the result.
type Call<'a> = Box<dyn FnMut(Batch<'_>) -> Result<()> + 'a>;

struct Workload {
    file: PathBuf,
    model: Ensemble,
    rows: Array2<f64>,
    background: Array2<f64>,
}

impl<'a> Job<'a> {
    fn parse(text: &'a str) -> Self {
        let parts: Vec<&str> = text.split(':').collect();
        let count =
            |at: usize| parts.get(at).map_or(0, |count| count.parse().expect("a number of rows"));
        let seconds = parts.last().and_then(|part| part.strip_suffix('s')?.parse().ok());
        Self {
            method: parts[0],
            n_background: count(1),
            n_rows: count(2).max(1),
            cold: parts.contains(&"cold"),
            window: Duration::from_secs_f64(seconds.unwrap_or(0.5)),
        }
    }

    fn construct<'w>(
        &self,
        workload: &'w Workload,
        table: ArrayView2<'_, f64>,
    ) -> Result<Call<'w>> {
        let model = &workload.model;
        let background = match self.method {
            "paired" => Some(Background::paired()),
            _ if self.n_background == 0 => None,
            _ => Some(Background::new(table)?),
        };
        let shap = |options| TreeShap::with_options(model, background.as_ref(), &options).map(call);
        let ig = |scale| {
            let options = IgOptions { scale, ..IgOptions::default() };
            TreeIg::with_options(model, &Background::new(table)?, &options).map(call)
        };
        let on = |scale| ShapOptions { scale, ..ShapOptions::default() };
        match self.method {
            "path" | "interventional" | "paired" => shap(on(Scale::Raw)),
            "probability" => shap(on(Scale::Response)),
            "loss" => shap(on(Scale::Loss)),
            "rescaled" => shap(ShapOptions { rescale: true, ..on(Scale::Response) }),
            "ig" => ig(Scale::Raw),
            "ig-probability" => ig(Scale::Response),
            "ig-loss" => ig(Scale::Loss),
            "interactions" => {
                let explainer = ShapInteractions::new(model, background.as_ref(), None)?;
                Ok(Box::new(move |batch| explainer.explain(batch).map(discard)))
            }
            "order3" => {
                let explainer = SubsetInteractions::new(model, background.as_ref(), 3)?;
                let all = Selection::default();
                Ok(Box::new(move |batch| explainer.explain(batch, &all).map(discard)))
            }
            "predict" => Ok(Box::new(|batch| model.predict_raw(batch.rows).map(discard))),
            "load" => Ok(Box::new(|_| {
                discard(treeshap_io::load(&workload.file).expect("it has loaded before"));
                Ok(())
            })),
            other => panic!("there is no method {other}"),
        }
    }

    /// The sorted seconds of calls that fill the window: at least three, unless they are slow.
    fn time(&self, workload: &Workload) -> Result<Vec<f64>> {
        let table = workload.background(self.n_background);
        let labels = Array1::from_shape_fn(self.n_rows, |row| (row % 2) as f64);
        let mut warm = if self.cold { None } else { Some(self.construct(workload, table.view())?) };
        let mut times = Vec::new();
        let mut started = Instant::now();
        let mut n_calls = 0;
        while started.elapsed() < self.window * if times.len() < 3 { 4 } else { 1 } {
            // A service never sees the same row twice, so neither may the branch predictor.
            let rows = workload.nth_rows(n_calls, self.n_rows);
            let batch = match self.method {
                "paired" => Batch::paired(rows, workload.nth_rows(n_calls + 1, self.n_rows)),
                "loss" | "ig-loss" => Batch::from(rows).with_labels(labels.view()),
                _ => Batch::from(rows),
            };
            let start = Instant::now();
            match &mut warm {
                Some(explain) => explain(batch)?,
                None => self.construct(workload, table.view())?(batch)?,
            }
            n_calls += 1;
            if warm.is_some() && n_calls <= WARMING_CALLS && start.elapsed() < SLOW_CALL {
                started = Instant::now();
            } else {
                times.push(start.elapsed().as_secs_f64());
            }
        }
        times.sort_by(f64::total_cmp);
        Ok(times)
    }
}

fn discard<T>(result: T) {
    black_box(result);
}

fn call<'a>(explainer: impl Explainer + 'a) -> Call<'a> {
    let mut explanation = Explanation::default();
    Box::new(move |batch| explainer.explain_into(batch, &mut explanation))
}

impl Workload {
    fn read(folder: &Path) -> Result<Self, Box<dyn Error>> {
        let files = ["model.json", "model.txt"].map(|name| folder.join(name));
        let file = files.into_iter().find(|file| file.exists()).ok_or("no model")?;
        let model = treeshap_io::load(&file)?;
        let rows = read_rows(&folder.join("rows.f64"), model.n_features())?;
        let background = read_rows(&folder.join("background.f64"), model.n_features())?;
        Ok(Self { file, model, rows, background })
    }

    /// Beyond the stored background, each column is drawn afresh from the rows.
    fn background(&self, n_rows: usize) -> Array2<f64> {
        let n_stored = self.rows.nrows();
        Array2::from_shape_fn((n_rows, self.rows.ncols()), |(row, feature)| {
            let redrawn =
                || self.rows[[(row + row / n_stored * 7919 * feature) % n_stored, feature]];
            self.background.get((row, feature)).copied().unwrap_or_else(redrawn)
        })
    }

    fn nth_rows(&self, nth: usize, n_rows: usize) -> ArrayView2<'_, f64> {
        let first = nth * n_rows % (self.rows.nrows() - n_rows + 1);
        self.rows.slice(s![first..first + n_rows, ..])
    }

    fn report(&self, name: &str) {
        let mut job = Job::parse(name);
        job.n_rows = job.n_rows.min(self.rows.nrows());
        let line = match job.time(self) {
            Ok(times) => {
                let [least, median, p99] = [0, 50, 99].map(|percent| {
                    let seconds = times[(times.len() - 1) * percent / 100];
                    (1e9 * seconds / job.n_rows as f64).round() / 1e3
                });
                let level = SimdLevel::default().to_string();
                json!({"job": name, "least": least, "median": median, "p99": p99, "simd": level})
            }
            Err(error) => json!({"job": name, "refused": error.to_string()}),
        };
        println!("{line}");
    }
}

fn read_rows(path: &Path, width: usize) -> Result<Array2<f64>, Box<dyn Error>> {
    let bytes = std::fs::read(path)?;
    let numbers: Vec<f64> =
        bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
    Ok(Array2::from_shape_vec((numbers.len() / width, width), numbers)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let Some((folder, jobs)) = arguments.split_first() else { return Ok(()) };
    let workload = Workload::read(Path::new(folder))?;
    if jobs == ["-"] {
        for job in std::io::stdin().lines() {
            workload.report(&job?);
        }
    } else {
        jobs.iter().for_each(|job| workload.report(job));
    }
    Ok(())
}
