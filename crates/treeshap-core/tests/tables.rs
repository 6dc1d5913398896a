//! What an explainer keeps of a background stays inside its budget, and changes no result.

use treeshap_core::ndarray::s;
use treeshap_core::*;
use treeshap_testkit::*;

const SHALLOW: Shape =
    Shape { features: 12, categorical: 2, outputs: 2, trees: 20, depth: 6, growth: 0.9 };
/// Some of its leaves are in no piece.
const DEEP: Shape = Shape { features: 30, trees: 4, depth: 16, growth: 0.65, ..SHALLOW };

fn values(model: &Ensemble, background: &Background, table_bytes: Option<usize>) -> TreeShap {
    let options = ShapOptions { table_bytes, ..Default::default() };
    TreeShap::with_options(model, Some(background), &options).unwrap()
}

fn pairs(model: &Ensemble, background: &Background, bytes: Option<usize>) -> ShapInteractions {
    let options = InteractionOptions { table_bytes: bytes, ..Default::default() };
    ShapInteractions::with_options(model, Some(background), &options, &Monitor::default()).unwrap()
}

#[test]
fn any_budget_and_any_number_of_threads_give_the_same_bits() {
    let rng = &mut Rng::with_seed(0);
    for (shape, n_background) in [(SHALLOW, 40), (SHALLOW, 700), (DEEP, 40), (DEEP, 700)] {
        let model = random_model(rng, shape);
        let background = Background::new(random_rows(rng, shape, n_background).view()).unwrap();
        let rows = random_rows(rng, shape, 400);
        let explain = |table_bytes| {
            let values = values(&model, &background, table_bytes);
            let pairs = pairs(&model, &background, table_bytes);
            [1, 2, 20, 400].map(|n_rows| {
                let rows = rows.slice(s![..n_rows, ..]);
                (values.explain(rows).unwrap(), pairs.explain(rows).unwrap())
            })
        };
        let wanted = on_threads(1, || explain(None));
        for (n_threads, bytes) in [(1, 0), (2, 50_000), (3, 1_000_000)] {
            let found = on_threads(n_threads, || explain(Some(bytes)));
            assert!(found == wanted, "{shape:?}, {n_background} rows, {bytes} bytes");
        }
    }
}

#[test]
fn tables_that_are_kept_by_a_later_call_change_no_bit_and_stay_in_the_budget() {
    let rng = &mut Rng::with_seed(2);
    let shape = Shape { trees: 60, ..SHALLOW };
    let model = random_model(rng, shape);
    let rows = random_rows(rng, shape, 2000);
    let one_reference = Background::new(random_rows(rng, shape, 1).view()).unwrap();
    for background in [None, Some(&one_reference)] {
        let bytes_added = |table_bytes| {
            let options = ShapOptions { table_bytes, ..Default::default() };
            let explainer = TreeShap::with_options(&model, background, &options).unwrap();
            let first = explainer.explain(rows.view()).unwrap();
            let repeat =
                || (0..2).for_each(|_| assert!(explainer.explain(rows.view()).unwrap() == first));
            allocation_counter::measure(repeat).bytes_current
        };
        // Allocations are counted for each thread, so one does everything.
        on_threads(1, || {
            let budget = 1 << 19;
            assert!(bytes_added(None) > 2 * budget, "the budget must matter");
            assert!(bytes_added(Some(budget as usize)) <= budget + 4096);
        });
    }
}

#[test]
fn an_explainer_keeps_no_more_than_its_budget() {
    let rng = &mut Rng::with_seed(1);
    for shape in [Shape { trees: 60, ..SHALLOW }, Shape { trees: 20, ..DEEP }] {
        let model = random_model(rng, shape);
        let background = Background::new(random_rows(rng, shape, 700).view()).unwrap();
        let rows = random_rows(rng, shape, 100);
        // Allocations are counted for each thread, so one does everything.
        let bytes_held = |table_bytes| {
            let mut explainer = None;
            let build_and_use = || {
                let built = explainer.insert(values(&model, &background, table_bytes));
                built.explain(rows.view()).unwrap();
            };
            allocation_counter::measure(build_and_use).bytes_current
        };
        on_threads(1, || {
            // The first explainer leaves some lists with the model.
            bytes_held(None);
            let without_tables = bytes_held(Some(0));
            let budget = 1 << 20;
            assert!(bytes_held(None) - without_tables > 2 * budget, "the budget must matter");
            assert!(bytes_held(Some(budget as usize)) - without_tables <= budget);
        });
    }
}
