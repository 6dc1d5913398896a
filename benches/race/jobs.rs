//! Our side of the race, through Rust: `cargo bench --bench jobs -- FOLDER JOB...`.
//!
//! `race.py` fills the folder. Each job prints one line of JSON with its times in microseconds.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use treeshap_core::ndarray::{Array2, ArrayView2, Axis, s};
use treeshap_core::*;
use treeshap_ig::TreeIg;

/// A job is written `method:background rows:rows`, with `:cold` to count construction.
struct Job<'a> {
    method: &'a str,
    n_background: usize,
    n_rows: usize,
    cold: bool,
}

impl<'a> Job<'a> {
    fn parse(text: &'a str) -> Self {
        let parts: Vec<&str> = text.split(':').collect();
        let count =
            |at: usize| parts.get(at).map_or(0, |count| count.parse().expect("a number of rows"));
        Self {
            method: parts[0],
            n_background: count(1),
            n_rows: count(2),
            cold: parts.get(3) == Some(&"cold"),
        }
    }

    fn explainer(
        &self,
        model: &Ensemble,
        table: ArrayView2<'_, f64>,
    ) -> Result<Box<dyn Explainer>> {
        Ok(match self.method {
            "path" => Box::new(TreeShap::path_dependent(model)?),
            "interventional" => {
                Box::new(TreeShap::interventional(model, &Background::new(table)?)?)
            }
            "paired" => Box::new(TreeShap::interventional(model, &Background::paired())?),
            "ig" => Box::new(TreeIg::new(model, &Background::new(table)?)?),
            other => panic!("there is no method {other}"),
        })
    }
}

fn read_rows(path: &Path, width: usize) -> Array2<f64> {
    let bytes = std::fs::read(path).expect("race.py writes the rows");
    let numbers: Vec<f64> =
        bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
    Array2::from_shape_vec((numbers.len() / width, width), numbers).expect("whole rows")
}

/// Sorted times of calls that fill half a second: at least three, unless they are slow.
fn time(mut call: impl FnMut(usize)) -> Vec<f64> {
    let (started, mut times) = (Instant::now(), Vec::new());
    while started.elapsed() < Duration::from_millis(if times.len() < 3 { 2000 } else { 500 }) {
        let start = Instant::now();
        call(times.len());
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    times.sort_by(f64::total_cmp);
    times
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let Some((folder, jobs)) = arguments.split_first() else { return Ok(()) };
    let folder = Path::new(folder);
    let file = ["model.json", "model.txt"]
        .map(|name| folder.join(name))
        .into_iter()
        .find(|file| file.exists())
        .ok_or("no model")?;
    let model = treeshap_io::load(&file)?;
    let [rows, background] = ["rows.f64", "background.f64"]
        .map(|name| read_rows(&folder.join(name), model.n_features()));

    for name in jobs {
        let job = Job::parse(name);
        // Beyond the stored background, each column is drawn afresh from the rows.
        let table =
            Array2::from_shape_fn((job.n_background, model.n_features()), |(row, feature)| {
                let redrawn =
                    || rows[[(row + row / rows.nrows() * 7919 * feature) % rows.nrows(), feature]];
                background.get((row, feature)).copied().unwrap_or_else(redrawn)
            });
        let n_rows = job.n_rows.min(rows.nrows());
        // A service never sees the same row twice, so neither may the branch predictor.
        let part = |call: usize| {
            rows.slice(s![call * n_rows % (rows.nrows() - n_rows + 1).., ..])
                .split_at(Axis(0), n_rows)
                .0
        };
        let batch = |call| match job.method {
            "paired" => Batch::paired(part(call), part(call + 1)),
            _ => part(call).into(),
        };
        let times = match job.method {
            "load" => time(|_| drop(black_box(treeshap_io::load(&file).unwrap()))),
            "predict" => time(|call| drop(black_box(model.predict_raw(part(call)).unwrap()))),
            "interactions" => {
                let explainer = ShapInteractions::new(&model, None, None)?;
                time(|call| drop(black_box(explainer.explain(part(call)).unwrap())))
            }
            _ if job.cold => time(|call| {
                drop(black_box(job.explainer(&model, table.view()).unwrap().explain(batch(call))))
            }),
            _ => {
                let (explainer, mut out) =
                    (job.explainer(&model, table.view())?, Explanation::default());
                time(|call| explainer.explain_into(batch(call), &mut out).unwrap())
            }
        };
        let [median, p99] =
            [50, 99].map(|percent| times[(times.len() - 1) * percent / 100] / n_rows.max(1) as f64);
        println!(r#"{{"job": "{name}", "median": {median:.3}, "p99": {p99:.3}}}"#);
    }
    Ok(())
}
