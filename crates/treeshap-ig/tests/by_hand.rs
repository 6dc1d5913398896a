//! Values that can be worked out on paper.

use treeshap_core::ndarray::{Array2, Array3, array, aview1};
use treeshap_core::*;
use treeshap_ig::{Crossing, IgOptions, TreeIg};
use treeshap_testkit::*;

/// Checks one row alone and as a full tile, which take different walks.
#[track_caller]
fn check(model: &Ensemble, baseline: &[f64], row: &[f64], wanted: &[f64]) {
    let explainer = TreeIg::new(model, &Background::row(baseline)).unwrap();
    for n_rows in [1, 64] {
        let got = explainer.explain(aview1(row).broadcast((n_rows, row.len())).unwrap()).unwrap();
        assert_close(&got.values.flatten(), &aview1(&wanted.repeat(n_rows)), 1e-12, "values");
    }
}

/// The sum of stumps: feature `i` adds `steps[i].1` above `steps[i].0`.
fn stumps(steps: &[(f64, f64)], precision: Precision, link: Link) -> Ensemble {
    let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(steps.len())), vec![0.0]);
    builder.schema.rules.precision = precision;
    builder.task = link.into();
    for (feature, &(threshold, height)) in steps.iter().enumerate() {
        let mut tree = TreeBuilder::new(Outputs::One(0));
        tree.split(Split::at_most(feature, threshold, [1, 2]), None);
        tree.leaf([0.0], None);
        tree.leaf([height], None);
        builder.add_tree(&tree).unwrap();
    }
    builder.build().unwrap()
}

#[test]
fn the_worked_tree_gives_the_manuals_values() {
    let model = worked_example();
    check(&model, &[0.0, 0.0, 0.0], &[1.0, 2.0, 0.75], &[20.0, 20.0, 40.0]);
    check(&model, &[0.0, 0.0, 0.0], &[1.0, 1.0, 1.0], &[50.0, 10.0, 20.0]);
    check(&model, &[0.5, 0.0, 0.0], &[1.0, 1.0, 1.0], &[40.0, 0.0, 40.0]);
    check(&model, &[f64::NAN, 0.0, 0.0], &[1.0, 2.0, 1.0], &[45.0, 15.0, 20.0]);
    check(&model, &[f64::NEG_INFINITY, 0.0, 0.0], &[1.0, 2.0, 1.0], &[45.0, 15.0, 20.0]);
    check(&model, &[0.0, 1.0, 0.0], &[1.0, 0.0, 1.0], &[50.0, -10.0, 20.0]);
}

#[test]
fn a_tie_does_not_go_to_the_split_nearest_the_root() {
    let mut tree = TreeBuilder::new(Outputs::One(0));
    for (node, feature) in [0, 1, 1].into_iter().enumerate() {
        tree.split(Split::at_most(feature, 0.5, [2 * node + 1, 2 * node + 2]), None);
    }
    for value in [0.0, 1.0, 10.0, 11.0] {
        tree.leaf([value], None);
    }
    check(&single_tree(2, &tree), &[0.0, 0.0], &[1.0, 1.0], &[10.0, 1.0]);
}

#[test]
fn no_step_is_too_small_or_too_large() {
    let stump = |threshold, precision| stumps(&[(threshold, 7.0)], precision, Link::Identity);
    check(&stump(1.7e9, Precision::F64), &[1.7e9], &[1.7e9_f64.next_up()], &[7.0]);
    check(&stump(0.0, Precision::F64), &[0.0], &[5e-324], &[7.0]);
    // As an f32, 0.3 lies above the midpoint of 0.2 and 0.4.
    let midpoint = f64::from(0.2_f32) / 2.0 + f64::from(0.4_f32) / 2.0;
    check(&stump(midpoint, Precision::F32), &[0.2], &[0.3], &[7.0]);
    // The first feature crosses at one half, after the second.
    check(&chain(2, 0.5), &[-f64::MAX, 0.0], &[f64::MAX, 2.0], &[1.0, 0.0]);
}

#[test]
fn a_chain_of_5000_ties_or_switches_shares_equally() {
    for baseline in [0.0, f64::NAN] {
        let explainer =
            TreeIg::new(&chain(5000, 0.5), &Background::row(&[baseline; 5000])).unwrap();
        let got = explainer.explain(Array2::<f64>::ones((1, 5000)).view()).unwrap();
        assert_close(&got.values, &Array3::from_elem((1, 5000, 1), 1.0 / 5000.0), 1e-15, "values");
    }
}

#[test]
fn a_trace_lists_the_jumps_in_order() {
    let explainer =
        TreeIg::new(&worked_example(), &Background::row(&[f64::NAN, 0.0, 0.0])).unwrap();
    let trace = explainer.trace(array![[1.0, 2.0, 1.0]].view()).unwrap().remove(0);
    let at = |time| Some(Crossing { time, threshold: 0.5 });
    let events: Vec<_> =
        trace.events.iter().map(|event| (event.feature, event.crossing, event.jump[0])).collect();
    assert_eq!(events, [(0, None, 45.0), (1, at(0.25), 15.0), (2, at(0.5), 20.0)]);
    assert_eq!((trace.base, trace.prediction), (vec![10.0], vec![90.0]));

    let two = Background::new(Array2::<f64>::zeros((2, 3)).view()).unwrap();
    assert!(
        TreeIg::new(&worked_example(), &two)
            .unwrap()
            .trace(array![[1.0, 1.0, 1.0]].view())
            .is_err()
    );
}

/// The odds go from 1 to 3 and then to 9, so the probability from 1/2 to 3/4 and 9/10.
#[test]
fn probability_and_loss_jump_as_the_path_goes() {
    let model = stumps(&[(0.5, 3_f64.ln()); 2], Precision::F64, Link::Sigmoid(1.0));
    let explainer = |scale| {
        TreeIg::with_options(
            &model,
            &Background::row(&[0.0; 2]),
            &IgOptions { scale, ..IgOptions::default() },
        )
        .unwrap()
    };
    let rows = array![[2.0, 1.0], [1.0, 1.0]];
    let labels = array![1.0, 0.0];
    let probability = explainer(Scale::Response).explain(rows.view()).unwrap();
    assert_close(
        &probability.values,
        &array![[[0.25], [0.15]], [[0.2], [0.2]]],
        1e-15,
        "probability",
    );
    assert_eq!(probability.unit, Unit::Probability);

    let loss = explainer(Scale::Loss)
        .explain(Batch::from(rows.view()).with_labels(labels.view()))
        .unwrap();
    let tied = 5_f64.ln() / 2.0;
    assert_close(
        &loss.values,
        &array![[[-1.5_f64.ln()], [-1.2_f64.ln()]], [[tied], [tied]]],
        1e-14,
        "loss",
    );
    assert!(matches!(explainer(Scale::Loss).explain(rows.view()), Err(Error::Needs { .. })));
    let bad = array![1.0, 2.0];
    assert!(matches!(
        explainer(Scale::Loss).explain(Batch::from(rows.view()).with_labels(bad.view())),
        Err(Error::BadLabel { row: 1, .. })
    ));
}

#[test]
fn squared_error_and_multiclass_loss_follow_their_definitions() {
    let loss = |model: &Ensemble, label| {
        let options = IgOptions { scale: Scale::Loss, ..IgOptions::default() };
        let explainer = TreeIg::with_options(model, &Background::row(&[0.0]), &options).unwrap();
        explainer
            .explain(Batch::from(array![[1.0]].view()).with_labels(aview1(&[label])))
            .unwrap()
            .values[[0, 0, 0]]
    };
    assert_eq!(loss(&stumps(&[(0.5, 3.0)], Precision::F64, Link::Identity), 5.0), 4.0 - 25.0);

    let mut tree = TreeBuilder::new(Outputs::One(2));
    tree.split(Split::at_most(0, 0.5, [1, 2]), None);
    tree.leaf([0.0], None);
    tree.leaf([4_f64.ln()], None);
    let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(1)), vec![0.0; 3]);
    builder.task = Link::Softmax(1.0).into();
    builder.add_tree(&tree).unwrap();
    // Class 2 goes from a third to two thirds.
    assert!((loss(&builder.build().unwrap(), 2.0) + 2_f64.ln()).abs() < 1e-15);
}

#[test]
fn a_probability_with_too_many_ties_is_refused() {
    let model = stumps(&[(0.5, 0.1); 17], Precision::F64, Link::Sigmoid(1.0));
    let options = IgOptions { scale: Scale::Response, ..IgOptions::default() };
    let explainer = TreeIg::with_options(&model, &Background::row(&[0.0; 17]), &options).unwrap();
    let refused = explainer.explain(Array2::<f64>::ones((1, 17)).view());
    assert_eq!(refused, Err(Error::TooManyPlayers { row: 0, players: 17, limit: 16 }));
}
