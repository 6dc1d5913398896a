//! Working memory against the loaded model's: `cargo bench --bench memory -- MODEL`.
//!
//! It is apart from `jobs.rs` because counting allocations would slow those.

use allocation_counter::measure;
use treeshap_core::ndarray::{Array2, s};
use treeshap_core::{Background, Explainer, Result, TreeShap};
use treeshap_ig::TreeIg;

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let Some(path) = std::env::args().skip(1).find(|argument| argument != "--bench") else {
        return Ok(());
    };
    // Only this thread's allocations are counted.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    for (method, n_rows) in ["path", "interventional", "ig"]
        .into_iter()
        .flat_map(|method| [(method, 300), (method, 3000)])
    {
        let mut loaded = None;
        let size = measure(|| loaded = Some(treeshap_io::load(&path))).bytes_current as f64;
        let model = loaded.ok_or("not loaded")??;
        let rows =
            Array2::from_shape_fn((n_rows, model.n_features()), |_| 4.0 * fastrand::f64() - 2.0);
        let explain = || -> Result<_> {
            match method {
                "path" => TreeShap::path_dependent(&model)?.explain(rows.view()),
                "ig" => TreeIg::new(&model, &Background::new(rows.slice(s![..1, ..]))?)?
                    .explain(rows.view()),
                _ => {
                    TreeShap::interventional(&model, &Background::new(rows.slice(s![..100, ..]))?)?
                        .explain(rows.view())
                }
            }
        };
        let mut result = 0;
        let peak =
            measure(|| result = 8 * explain().expect("the rows fit").values.len()).bytes_max as f64;
        println!(
            "{method}, {n_rows} rows: {:.1}x the model's {:.0} MB",
            (peak - result as f64) / size,
            size / 1e6
        );
    }
    Ok(())
}
