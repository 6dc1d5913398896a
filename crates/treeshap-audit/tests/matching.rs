//! Matched backgrounds, against brute force on each key's own rows.

use treeshap_audit::*;
use treeshap_core::ndarray::{Axis, s};
use treeshap_core::oracle::Game;
use treeshap_core::{Background, Batch, Explainer, Index, Monitor, Scale};
use treeshap_testkit::*;

/// The common key has enough rows to be compiled for, and the rare ones have not.
fn keys(count: usize) -> Vec<String> {
    (0..count).map(|row| if row % 5 == 0 { row % 3 } else { 9 }.to_string()).collect()
}

#[test]
fn a_matched_row_is_compared_with_the_rows_of_its_key() {
    let shape = Shape { features: 4, categorical: 1, outputs: 2, trees: 3, depth: 4, growth: 0.9 };
    let mut rng = Rng::with_seed(5);
    let model = random_model(&mut rng, shape);
    let weights: Vec<f64> = (1..=120).map(f64::from).collect();
    let background =
        Background::weighted(random_rows(&mut rng, shape, 120).view(), &weights).unwrap();
    let table_keys = keys(120);
    let against = Against::Matched(Matching::new(background.clone(), table_keys.clone()).unwrap());
    let recipe =
        Recipe::new(&model, Rule::Interventional(Index::Shapley, against), Scale::Raw, None);
    let explainer = recipe.unwrap().explainer(&Monitor::default()).unwrap();

    let rows = random_rows(&mut rng, shape, 90);
    let row_keys = keys(90);
    let found = explainer.explain(Batch::from(rows.view()).with_keys(&row_keys)).unwrap();
    for (row, key) in row_keys.iter().enumerate() {
        let own: Vec<_> = (0..120).filter(|&at| table_keys[at] == *key).collect();
        let own = background.select(&own).unwrap();
        let game = Game::new(&model, &rows.row(row).to_vec(), Some(&own)).unwrap();
        let game = game.coalitions().unwrap();
        assert_close(
            &found.values.index_axis(Axis(0), row),
            &game.shapley_values(),
            1e-12,
            "values",
        );
        assert_close(&found.base_values.row(row), &game.values().row(0), 1e-12, "base");
    }

    let unknown = ["9".into(), "7".into()];
    let error = explainer.explain(Batch::from(rows.slice(s![..2, ..])).with_keys(&unknown));
    assert_eq!(error.unwrap_err(), treeshap_core::Error::NoMatch { row: 1, key: "7".into() });
}
