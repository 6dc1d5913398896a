//! A forked child has no thread pool, so one row must not need one. This test has a process of its
//! own, in which nothing else can start the global pool.

use rayon::ThreadPoolBuilder;
use treeshap_core::ndarray::s;
use treeshap_core::*;
use treeshap_ig::TreeIg;
use treeshap_testkit::*;

#[test]
fn one_row_on_the_raw_scale_never_starts_the_thread_pool() {
    let rng = &mut Rng::with_seed(0);
    let shape =
        Shape { features: 20, categorical: 3, outputs: 2, trees: 60, depth: 11, growth: 0.75 };
    let model = random_model(rng, shape);
    let table = random_rows(rng, shape, 1500);
    let row = random_rows(rng, shape, 1);
    let builders = ThreadPoolBuilder::new().build().unwrap();

    let under_covers = builders.install(|| TreeShap::path_dependent(&model)).unwrap();
    under_covers.explain(row.view()).unwrap();
    for n_background in [1, 100, 1500] {
        let background = Background::new(table.slice(s![..n_background, ..])).unwrap();
        for table_bytes in [None, Some(0)] {
            let options = ShapOptions { table_bytes, ..Default::default() };
            let shap =
                builders.install(|| TreeShap::with_options(&model, Some(&background), &options));
            shap.unwrap().explain(row.view()).unwrap();
        }
        let pairs = builders.install(|| ShapInteractions::new(&model, Some(&background), None));
        pairs.unwrap().explain(row.view()).unwrap();
        let ig = builders.install(|| TreeIg::new(&model, &background));
        ig.unwrap().explain(row.view()).unwrap();
    }
    assert!(ThreadPoolBuilder::new().build_global().is_ok(), "a call has started the pool");
}
