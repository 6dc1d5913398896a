//! TreeIG against exact interventional TreeSHAP, on the models and rows of the published TreeIG
//! benchmark, with the training rows' median as the one reference for both.

use std::cell::RefCell;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion};
use treeshap_core::ndarray::{Array2, ArrayView2, s};
use treeshap_core::{Background, Explainer, SimdLevel, TreeShap};
use treeshap_ig::TreeIg;

const MODELS: [(&str, &str); 2] = [("Gradient boosting", "gb3"), ("ExtraTrees", "et12")];
const ROW_COUNTS: [usize; 2] = [100, 1000];
const SAMPLES: usize = 50;

/// What `fixtures/scripts/make_benchmark.py` recorded.
#[derive(serde::Deserialize)]
struct Data {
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
        let (base, total) =
            (explanation.base_values[[row, 0]], explanation.values.slice(s![row, .., 0]).sum());
        assert!((base - predictions[0]).abs() < 1e-9, "{}: wrong base", explanation.method);
        assert!(
            (base + total - prediction).abs() < 1e-9,
            "{}: row {row} does not add up",
            explanation.method
        );
    }
}

/// The median seconds a call over criterion's samples, unless a filter skipped the benchmark.
fn measure(
    criterion: &mut Criterion,
    id: BenchmarkId,
    explainer: &impl Explainer,
    rows: ArrayView2<'_, f64>,
) -> Option<f64> {
    let samples = RefCell::new(Vec::new());
    criterion.bench_with_input(id, &rows, |bencher, &rows| {
        bencher.iter_custom(|calls| {
            let start = Instant::now();
            (0..calls).for_each(|_| drop(black_box(explainer.explain(black_box(rows)))));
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
    let (arch, os) = (std::env::consts::ARCH, std::env::consts::OS);
    format!("{} ({arch} {os})", name.map_or("Unknown processor", |(_, name)| name.trim()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/benchmark");
    let data: Data = serde_json::from_slice(&std::fs::read(folder.join("data.json"))?)?;
    let rows = Array2::from_shape_vec((data.rows.len(), data.baseline.len()), data.rows.concat())?;
    let reference = Background::row(&data.baseline);
    let criterion = Criterion::default().sample_size(SAMPLES).warm_up_time(Duration::from_secs(1));
    let mut criterion = criterion.measurement_time(Duration::from_secs(4)).configure_from_args();

    let mut table = String::from(
        "| Model | Rows explained | TreeIG | Exact TreeSHAP | TreeIG speedup |\n|---|---:|---:|---:|---:|\n",
    );
    for (title, name) in MODELS {
        let model = treeshap_io::load(folder.join(format!("{name}.json.gz")))?;
        let (ig, shap) =
            (TreeIg::new(&model, &reference)?, TreeShap::interventional(&model, &reference)?);
        check(&ig, rows.view(), &data.predictions[name]);
        check(&shap, rows.view(), &data.predictions[name]);
        for count in ROW_COUNTS {
            let (rows, id) = (rows.slice(s![..count, ..]), |method| {
                BenchmarkId::new(format!("{name}/{method}"), count)
            });
            let times = (
                measure(&mut criterion, id("TreeIG"), &ig, rows),
                measure(&mut criterion, id("TreeSHAP"), &shap, rows),
            );
            if let (Some(ig), Some(shap)) = times {
                let count = if count < 1000 {
                    count.to_string()
                } else {
                    format!("{},{:03}", count / 1000, count % 1000)
                };
                table += &format!(
                    "| {title} | {count} | {:.3} ms | {:.3} ms | {:.1}x |\n",
                    ig * 1e3,
                    shap * 1e3,
                    shap / ig
                );
            }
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
