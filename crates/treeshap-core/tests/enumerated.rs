//! Exact probabilities and losses with enough players to fill several blocks of coalitions.

use std::time::Duration;

use treeshap_core::ndarray::{Array2, Axis, array, s};
use treeshap_core::oracle::Game;
use treeshap_core::*;
use treeshap_testkit::*;

fn explainer(model: &Ensemble, background: &Background, scale: Scale, index: Index) -> TreeShap {
    let options = ShapOptions { scale, index, ..ShapOptions::default() };
    TreeShap::with_options(model, Some(background), &options).unwrap()
}

fn linked(mut builder: EnsembleBuilder, link: Link) -> Ensemble {
    builder.task = link.into();
    builder.build().unwrap()
}

/// A model on which the rows of all -3 and all 3 differ at every split.
fn numeric_model(features: usize, outputs: usize, link: Link) -> Ensemble {
    let shape = Shape { features, categorical: 0, outputs, trees: 6, depth: 4, growth: 1.0 };
    linked(random_builder(&mut Rng::with_seed(features as u64), shape), link)
}

#[test]
fn every_link_equals_brute_force_over_several_blocks() {
    let cases = [
        (16, 1, Link::Sigmoid(0.7), Scale::Response),
        (15, 1, Link::Sigmoid(40.0), Scale::Loss),
        (15, 1, Link::Identity, Scale::Loss),
        (13, 5, Link::Softmax(1.5), Scale::Response),
        (13, 5, Link::Softmax(1.5), Scale::Loss),
        (13, 5, Link::Sorted, Scale::Response),
        (5, 3000, Link::Softmax(1.0), Scale::Loss),
    ];
    for (features, outputs, link, scale) in cases {
        let model = numeric_model(features, outputs, link.clone());
        let background = Background::row(&vec![-3.0; features]);
        let row = Array2::from_elem((1, features), 3.0);
        let game = Game::new(&model, &vec![3.0; features], Some(&background)).unwrap();
        let wanted = game.on_scale(scale, 1.0).unwrap().coalitions().unwrap();
        let labels = array![1.0];
        let mut batch = Batch::from(row.view());
        if scale == Scale::Loss {
            batch = batch.with_labels(labels.view());
        }
        for (index, wanted) in
            [(Index::Shapley, wanted.shapley_values()), (Index::Banzhaf, wanted.banzhaf_values())]
        {
            for level in SimdLevel::available() {
                let explainer = explainer(&model, &background, scale, index).with_simd_level(level);
                let found = explainer.explain(batch).unwrap().values;
                let what = format!("{link:?}, {scale:?}, {index:?}, {level}");
                assert_close(&found.index_axis(Axis(0), 0), &wanted, 1e-12, &what);
            }
        }
    }
}

/// Only the full coalition reaches the leaf of 1, so by symmetry all share its gain equally.
#[test]
fn the_most_players_share_a_conjunction_equally() {
    let model =
        linked(EnsembleBuilder::from_model(&chain(MAX_ENUMERATED, 0.5)), Link::Sigmoid(1.0));
    let background = Background::row(&[0.0; MAX_ENUMERATED]);
    let explainer = explainer(&model, &background, Scale::Response, Index::Shapley);
    let found = explainer.explain(Array2::<f64>::ones((1, MAX_ENUMERATED)).view()).unwrap().values;
    let gain = 1.0 / (1.0 + (-1.0_f64).exp()) - 0.5;
    let wanted = Array2::from_elem((MAX_ENUMERATED, 1), gain / MAX_ENUMERATED as f64);
    assert_close(&found.index_axis(Axis(0), 0), &wanted, 1e-13, "a chain");
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let model = numeric_model(20, 1, Link::Sigmoid(1.0));
    let table = Array2::from_shape_fn((5, 20), |(row, feature)| match (row + feature) % 4 {
        0 if row > 0 => 3.0,
        _ => -3.0,
    });
    let background = Background::new(table.view()).unwrap();
    let explainer = explainer(&model, &background, Scale::Response, Index::Shapley);
    let rows = -&table;
    for rows in [rows.slice(s![..1, ..]), rows.slice(s![..3, ..])] {
        let on = |threads| on_threads(threads, || explainer.explain(rows).unwrap());
        assert!(on(1) == on(3));
    }
}

/// Left alone, this row would take the better part of an hour.
#[test]
fn one_row_can_be_stopped() {
    let model =
        linked(EnsembleBuilder::from_model(&chain(MAX_ENUMERATED, 0.5)), Link::Sigmoid(1.0));
    let table = Array2::<f64>::zeros((20_000, MAX_ENUMERATED));
    let background = Background::new(table.view()).unwrap();
    let explainer = explainer(&model, &background, Scale::Response, Index::Shapley);
    let row = Array2::<f64>::ones((1, MAX_ENUMERATED));
    let monitor = Monitor::default();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(50));
            monitor.stop();
        });
        explainer.explain(Batch::from(row.view()).watched_by(&monitor))
    });
    assert_eq!(outcome, Err(Error::Stopped));
}
