//! TreeIG against exact interventional TreeSHAP, on the models and rows of the published TreeIG
//! benchmark, with the training rows' median as the one reference for both.
//!
//! The published table's TreeSHAP is the textbook recursion, so that is timed as well as ours.

mod textbook;

use std::cell::RefCell;
use std::env::consts::{ARCH, OS};
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use criterion::Criterion;
use treeshap_core::ndarray::{Array2, ArrayView2, s};
use treeshap_core::{Background, Explainer, SimdLevel, TreeShap};
use treeshap_ig::TreeIg;

use crate::textbook::Textbook;

/// A line of the published table.
struct Published {
    title: &'static str,
    fixture: &'static str,
    n_rows: usize,
    /// TreeIG's speedup over the textbook TreeSHAP.
    speedup: f64,
}

const PUBLISHED: [Published; 4] = [
    Published { title: "Gradient boosting", fixture: "gb3", n_rows: 100, speedup: 1.2 },
    Published { title: "Gradient boosting", fixture: "gb3", n_rows: 1000, speedup: 1.9 },
    Published { title: "ExtraTrees", fixture: "et12", n_rows: 100, speedup: 9.4 },
    Published { title: "ExtraTrees", fixture: "et12", n_rows: 1000, speedup: 10.8 },
];
const SAMPLES: usize = 50;

/// What `fixtures/scripts/make_benchmark.py` recorded.
#[derive(serde::Deserialize)]
struct Recorded {
    baseline: Vec<f64>,
    rows: Vec<Vec<f64>>,
    /// scikit-learn's own, for the baseline and then each row.
    predictions: std::collections::HashMap<String, Vec<f64>>,
}

/// Panics unless the method starts from scikit-learn's prediction for the baseline and adds up to
/// its prediction for each row.
fn check(explainer: &impl Explainer, rows: ArrayView2<'_, f64>, predictions: &[f64]) {
    let explanation = explainer.explain(rows).expect("the rows fit the model");
    for (row, prediction) in predictions[1..].iter().enumerate() {
        let base = explanation.base_values[[row, 0]];
        let total = explanation.values.slice(s![row, .., 0]).sum();
        assert!((base - predictions[0]).abs() < 1e-9, "{}: wrong base", explanation.method);
        assert!(
            (base + total - prediction).abs() < 1e-9,
            "{}: row {row} does not add up",
            explanation.method
        );
    }
}

/// The median seconds a call over criterion's samples, unless a filter skipped the benchmark.
fn measure<T>(criterion: &mut Criterion, name: &str, explain: impl Fn() -> T) -> Option<f64> {
    let samples = RefCell::new(Vec::new());
    criterion.bench_function(name, |bencher| {
        bencher.iter_custom(|calls| {
            let start = Instant::now();
            (0..calls).for_each(|_| drop(black_box(explain())));
            let elapsed = start.elapsed();
            samples.borrow_mut().push(elapsed.as_secs_f64() / calls as f64);
            elapsed
        });
    });
    // The earlier runs were the warm-up.
    let mut samples: Vec<f64> = samples.take().into_iter().rev().take(SAMPLES).collect();
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied()
}

fn processor() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    format!("{} ({ARCH} {OS})", name.map_or("Unknown processor", |(_, name)| name.trim()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/benchmark");
    let data: Recorded = serde_json::from_slice(&std::fs::read(folder.join("data.json"))?)?;
    let rows = Array2::from_shape_vec((data.rows.len(), data.baseline.len()), data.rows.concat())?;
    let reference = Background::row(&data.baseline);
    let criterion = Criterion::default().sample_size(SAMPLES).warm_up_time(Duration::from_secs(1));
    let mut criterion = criterion.measurement_time(Duration::from_secs(3)).configure_from_args();

    let mut table = String::from(
        "| Model | Rows explained | TreeIG | Textbook TreeSHAP | TreeIG speedup | Published speedup \
         | Our TreeSHAP | TreeIG speedup over ours |\n|---|--:|--:|--:|--:|--:|--:|--:|\n",
    );
    for Published { title, fixture, n_rows, speedup } in PUBLISHED {
        let model = treeshap_io::load(folder.join(format!("{fixture}.json.gz")))?;
        let ig = TreeIg::new(&model, &reference)?;
        let shap = TreeShap::interventional(&model, &reference)?;
        let textbook = Textbook::new(&model, &data.baseline);
        check(&ig, rows.view(), &data.predictions[fixture]);
        check(&shap, rows.view(), &data.predictions[fixture]);
        let rows = rows.slice(s![..n_rows, ..]);
        let errors = textbook.explain(rows) - shap.explain(rows)?.values.slice(s![.., .., 0]);
        assert!(errors.iter().all(|error| error.abs() < 1e-10), "the two TreeSHAPs disagree");

        let id = |method| format!("{fixture}/{method}/{n_rows}");
        let seconds = [
            measure(&mut criterion, &id("TreeIG"), || ig.explain(black_box(rows))),
            measure(&mut criterion, &id("textbook"), || textbook.explain(black_box(rows))),
            measure(&mut criterion, &id("TreeSHAP"), || shap.explain(black_box(rows))),
        ];
        if let [Some(ig), Some(textbook), Some(shap)] = seconds {
            let [ig, textbook, shap] = [ig, textbook, shap].map(|seconds| 1e3 * seconds);
            table += &format!(
                "| {title} | {n_rows} | {ig:.3} ms | {textbook:.3} ms | {:.1}x | {speedup}x \
                 | {shap:.3} ms | {:.1}x |\n",
                textbook / ig,
                shap / ig
            );
        }
    }
    criterion.final_summary();
    println!(
        "\n{}, SIMD level {}, {} thread(s)\n",
        processor(),
        SimdLevel::default(),
        rayon::current_num_threads()
    );
    print!("{table}");
    Ok(())
}
