//! Values that can be worked out on paper.

use treeshap_core::ndarray::{Array2, Array3, Axis, array};
use treeshap_core::oracle::Game;
use treeshap_core::*;
use treeshap_testkit::*;

#[test]
fn the_worked_example_gives_the_manuals_values() {
    let model = worked_example();
    let row = array![[1.0, 1.0, 1.0]];
    let path = TreeShap::path_dependent(&model).unwrap().explain(row.view()).unwrap();
    assert_close(&path.values, &array![[[73.0 / 3.0], [3.0], [32.0 / 3.0]]], 1e-13, "path");
    assert_close(&path.base_values, &array![[52.0]], 1e-13, "base");
    assert_eq!(path.predictions, array![[90.0]]);

    let coalitions = Game::new(&model, &[1.0; 3], None).unwrap().coalitions().unwrap();
    let wanted = array![52.0, 230.0 / 3.0, 58.0, 230.0 / 3.0, 60.0, 90.0, 66.0, 90.0];
    assert_close(&coalitions.values().column(0), &wanted, 1e-13, "coalitions");

    let background = Background::new(worked_customers().view()).unwrap();
    let against =
        TreeShap::interventional(&model, &background).unwrap().explain(row.view()).unwrap();
    assert_close(&against.values, &array![[[23.0], [3.0], [12.0]]], 1e-13, "interventional");
    assert_close(&against.base_values, &array![[52.0]], 1e-13, "base");
}

/// The game is symmetric, so each feature gets an equal part of prediction minus base.
#[test]
fn deep_chains_are_exact_on_a_small_stack() {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(512 << 10).build().unwrap();
    for (depth, share) in [(17, 0.05), (64, 0.5), (100, 0.5), (200, 0.99), (5000, 0.9995_f64)] {
        let model = chain(depth, share);
        let rows = Array2::<f64>::ones((2, depth));
        let check = |explainer: TreeShap, total: f64| {
            let got = pool.install(|| explainer.explain(rows.view())).unwrap();
            let wanted = Array3::from_elem((2, depth, 1), total / depth as f64);
            assert_close(&got.values, &wanted, 1e-14, &format!("depth {depth}"));
        };
        check(TreeShap::path_dependent(&model).unwrap(), 1.0 - share.powi(depth as i32));
        let zeros = Background::new(Array2::<f64>::zeros((3, depth)).view()).unwrap();
        check(TreeShap::interventional(&model, &zeros).unwrap(), 1.0);
    }
}

/// The leaf needs `p` features from the row and `n` from the reference: each of the `p` gains
/// `1 / (p C(p + n, p))`, and each of the `n` loses `1 / (n C(p + n, p))`.
#[test]
fn a_chain_reached_only_by_a_mix_shares_by_binomials() {
    for (p, n) in [(3, 2), (10, 14), (30, 2), (58, 6), (97, 3)] {
        let ways: f64 = (1..=n).map(|k| (p + k) as f64 / k as f64).product();
        let row = Array2::from_shape_fn((1, p + n), |(_, j)| f64::from(j < p));
        let table = (1.0 - &row).broadcast((50, p + n)).unwrap().to_owned();
        let background = Background::new(table.view()).unwrap();
        let model = chain(p + n, 0.5);
        let wanted =
            row.mapv(|high| if high == 1.0 { 1.0 / p as f64 } else { -1.0 / n as f64 } / ways);
        for walk in [Walk::Lanes, Walk::Pairs, Walk::Crowd, Walk::Patterns, Walk::Pieces] {
            let options = ShapOptions { walk: Some(walk), ..ShapOptions::default() };
            let mut explainer =
                TreeShap::with_options(&model, Some(&background), &options).unwrap();
            for level in SimdLevel::available() {
                explainer = explainer.with_simd_level(level);
                let got = explainer.explain(row.view()).unwrap().values.remove_axis(Axis(2));
                assert_close(&got, &wanted, 1e-15, &format!("{p} and {n}, {walk:?}, {level}"));
            }
        }
    }
}

#[test]
fn links_give_their_definitions() {
    let ln3 = 3_f64.ln();
    let cases = [
        (Link::Sigmoid(2.0), [ln3 / 2.0, -800.0], [0.75, 0.0]),
        (Link::Softmax(1.0), [800.0 + ln3, 800.0], [0.75, 0.25]),
        (Link::Exp, [ln3, 0.0], [3.0, 1.0]),
        (Link::Softplus, [ln3, 800.0], [4_f64.ln(), 800.0]),
        (Link::SignedSquare, [-3.0, 2.0], [-9.0, 4.0]),
        (Link::Step, [0.0, 0.1], [0.0, 1.0]),
        (Link::Sorted, [2.0, -1.0], [-1.0, 2.0]),
        (Link::Increasing, [5.0, 0.0], [5.0, 5.000_001 + 2_f64.ln()]),
        (Link::MeanAndVariance, [7.0, ln3], [7.0, 9.0]),
        (Link::IsolationScore(4.0), [4.0, 8.0], [-0.5, -0.25]),
    ];
    for (link, raw, wanted) in cases {
        assert_close(&link.responses(array![raw]), &array![wanted], 1e-12, &format!("{link:?}"));
    }
}

/// 12 when all three features are high: each gets 4, but a pair acting as one gets 6, not 8.
#[test]
fn a_group_is_one_player_and_not_the_sum_of_its_members() {
    let model = chain(3, 0.5);
    let groups = Some(Groups::new(model.schema(), [("ends", ["f0", "f2"])]).unwrap());
    let options = ShapOptions { groups, ..ShapOptions::default() };
    let explainer = TreeShap::with_options(&model, Some(&Background::row(&[0.0; 3])), &options);
    let explanation = explainer.unwrap().explain(array![[1.0, 1.0, 1.0]].view()).unwrap();
    assert_close(&(12.0 * explanation.values), &array![[[6.0], [6.0]]], 1e-13, "groups");
    assert_eq!(*explanation.feature_names.unwrap(), ["ends", "f1"]);
}

/// Two stumps that add 1 and 3 to the margin of the last output.
fn two_stumps(link: Link, n_outputs: usize) -> Ensemble {
    let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(2)), vec![0.0; n_outputs]);
    builder.task = link.into();
    for (feature, step) in [1.0, 3.0].into_iter().enumerate() {
        let mut tree = TreeBuilder::new(Outputs::One(n_outputs - 1));
        tree.split(Split::at_most(feature, 0.5, [1, 2]), None);
        tree.leaf([0.0], None);
        tree.leaf([step], None);
        builder.add_tree(&tree).unwrap();
    }
    builder.build().unwrap()
}

#[test]
fn exact_and_rescaled_probabilities_share_the_same_total_differently() {
    let p = |margin: f64| 1.0 / (1.0 + (-margin).exp());
    let total = p(4.0) - p(0.0);
    let first = f64::midpoint(p(1.0) - p(0.0), p(4.0) - p(3.0));
    for model in [two_stumps(Link::Sigmoid(1.0), 1), two_stumps(Link::Softmax(1.0), 2)] {
        for (rescale, wanted) in
            [(false, array![first, total - first]), (true, array![0.25, 0.75] * total)]
        {
            let options = ShapOptions { scale: Scale::Response, rescale, ..ShapOptions::default() };
            let explainer =
                TreeShap::with_options(&model, Some(&Background::row(&[0.0; 2])), &options);
            let values = explainer.unwrap().explain(array![[1.0, 1.0]].view()).unwrap().values;
            assert_close(&values.slice(ndarray::s![0, .., -1]), &wanted, 1e-14, "probability");
        }
    }
}
