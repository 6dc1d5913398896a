//! Partial dependence and ICE, against predicting every changed row.

use fastrand::Rng;
use treeshap_audit::*;
use treeshap_core::ndarray::{Array2, Array4, ArrayView2, Axis, array, s};
use treeshap_core::{Background, Ensemble, Input, Link, Monitor};
use treeshap_testkit::*;

/// Rows by the first input's values by the second's by outputs.
fn by_prediction(
    model: &Ensemble,
    rows: ArrayView2<'_, f64>,
    sweep: &Sweep,
    quantity: Quantity,
) -> Array4<f64> {
    let n_second = sweep.values.get(1).map_or(1, Vec::len);
    let shape = (rows.nrows(), sweep.values[0].len(), n_second, model.n_outputs());
    let mut curves = Array4::zeros(shape);
    for first in 0..shape.1 {
        for second in 0..shape.2 {
            let mut changed = rows.to_owned();
            for ((input, values), at) in sweep.inputs.iter().zip(&sweep.values).zip([first, second])
            {
                changed.column_mut(input.0).fill(values[at]);
            }
            let predicted = match quantity {
                Quantity::Raw => model.predict_raw(changed.view()),
                Quantity::Response => model.predict(changed.view()),
            };
            curves.slice_mut(s![.., first, second, ..]).assign(&predicted.unwrap());
        }
    }
    curves
}

/// Each input alone and some pairs, on grids that are in no order and may repeat a value.
fn check_sweeps(rng: &mut Rng, model: &Ensemble, rows: &Array2<f64>, grids: &Array2<f64>) {
    let n_inputs = rows.ncols();
    let mut sets: Vec<Vec<usize>> = (0..n_inputs).map(|input| vec![input]).collect();
    sets.extend((1..n_inputs).map(|second| vec![second, rng.usize(..second)]));
    let sweep = |set: &Vec<usize>| Sweep {
        inputs: set.iter().copied().map(Input).collect(),
        values: set.iter().map(|&input| grids.column(input).to_vec()).collect(),
    };
    let sweeps: Vec<Sweep> = sets.iter().map(sweep).collect();
    let mut weights = vec![1.0; rows.nrows()];
    if rng.bool() {
        weights[1..].fill_with(|| f64::from(rng.u8(..4)));
    }
    let background = Background::weighted(rows.view(), &weights).unwrap();
    let total: f64 = weights.iter().sum();

    for quantity in [Quantity::Raw, Quantity::Response] {
        let find = || partial_dependence(model, &background, &sweeps, quantity, Monitor::idle());
        let means = on_threads(1, find);
        assert_eq!(means, on_threads(3, find), "the bits depend on the threads");
        for (sweep, mean) in sweeps.iter().zip(means.unwrap()) {
            let mut expected = by_prediction(model, rows.view(), sweep, quantity);
            assert_close(
                &ice(model, rows.view(), sweep, quantity).unwrap(),
                &expected,
                1e-12,
                &format!("{sweep:?}"),
            );
            for (mut curve, weight) in expected.outer_iter_mut().zip(&weights) {
                curve *= weight / total;
            }
            assert_close(&mean, &expected.sum_axis(Axis(0)), 1e-12, &format!("{sweep:?}"));
        }
    }
}

#[test]
fn curves_and_their_means_are_the_predictions_for_the_changed_rows() {
    for seed in 0..80 {
        let rng = &mut Rng::with_seed(seed);
        let shape = Shape::small(rng);
        let mut builder = random_builder(rng, shape);
        builder.task.link = if shape.outputs > 1 { Link::Softmax(1.0) } else { Link::Sigmoid(1.0) };
        // Some backgrounds fill more than one run of tiles.
        let n_rows = if seed % 40 == 0 { 2200 } else { rng.usize(1..150) };
        let rows = random_rows(rng, shape, n_rows);
        let grids = random_rows(rng, shape, 6);
        check_sweeps(rng, &builder.build().unwrap(), &rows, &grids);
    }
}

#[test]
fn a_combination_changes_with_its_parts() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (model, values) = random_combined(rng, 4);
        let rows = rows_among(rng, &values, 20);
        let grids = rows_among(rng, &values, 5);
        check_sweeps(rng, &model, &rows, &grids);
    }
}

#[test]
fn the_prediction_is_the_same_throughout_each_stretch_and_they_leave_no_gap() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let shape = Shape { categorical: 0, ..Shape::small(rng) };
        let model = random_model(rng, shape);
        let rows = random_rows(rng, shape, 20);
        let stretches = stretches_of(&model, &[Input(0)]).remove(0);
        assert!(stretches.windows(2).all(|pair| pair[0].range[1].next_up() == pair[1].range[0]));
        for Stretch { value, range: [least, greatest] } in stretches {
            let values = vec![value, least.max(-1e20), greatest.min(1e20)];
            let sweep = Sweep { inputs: vec![Input(0)], values: vec![values] };
            let curves = by_prediction(&model, rows.view(), &sweep, Quantity::Raw);
            assert!(
                (1..3).all(|at| curves.index_axis(Axis(1), at) == curves.index_axis(Axis(1), 0))
            );
        }
    }
}

#[test]
fn a_sweep_that_makes_no_sense_is_refused() {
    let model = worked_example();
    let row = array![[0.0, 0.0, 0.0]];
    let refusal = |inputs: &[usize], n_values: usize| {
        let inputs: Vec<Input> = inputs.iter().copied().map(Input).collect();
        let sweep = Sweep { values: vec![vec![0.0; n_values]; inputs.len()], inputs };
        ice(&model, row.slice(s![.., ..model.n_features()]), &sweep, Quantity::Raw).unwrap_err()
    };
    assert!(matches!(refusal(&[0, 0], 1), Error::Sweep(_)));
    assert!(matches!(refusal(&[0], 0), Error::Sweep(_)));
    assert!(matches!(refusal(&[9], 1), Error::Core(_)));
    assert_eq!(refusal(&[0, 1], 5000), Error::GridTooLarge { found: 25_000_000 });
}
