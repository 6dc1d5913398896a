//! Recourse, against trying every value.

use treeshap_audit::*;
use treeshap_core::ndarray::{Array2, array};
use treeshap_core::{
    Ensemble, EnsembleBuilder, Input, Missing, Outputs, Precision, Split, TreeBuilder,
};
use treeshap_testkit::*;

fn response(model: &Ensemble, row: &[f64], feature: usize, value: f64) -> f64 {
    let row = Array2::from_shape_fn(
        (1, row.len()),
        |(_, at)| if at == feature { value } else { row[at] },
    );
    model.predict(row.view()).unwrap()[[0, 0]]
}

fn recourse(model: &Ensemble, cutoff: f64, actions: &[Action]) -> Result<Recourse> {
    Recourse::new(model, Decision::new(model, 0, cutoff)?, actions)
}

/// 0 up to 1, then 1 up to 2, then 0 up to 5, and then 1.
fn bumps() -> Ensemble {
    let mut tree = TreeBuilder::new(Outputs::One(0));
    for (level, threshold) in [1.0, 2.0, 5.0].into_iter().enumerate() {
        tree.split(Split::at_most(0, threshold, [2 * level + 1, 2 * level + 2]), None);
        tree.leaf([(level % 2) as f64], None);
    }
    tree.leaf([1.0], None);
    single_tree(1, &tree)
}

#[test]
fn a_model_that_is_not_monotone_gives_the_nearest_flip_and_its_range() {
    let find = |model: &Ensemble, from: f64, action| {
        let flips = recourse(model, 0.5, &[action]).unwrap().find(array![[from]].view()).unwrap();
        flips[0].first().map(|flip| (flip.to, flip.range.unwrap()))
    };
    let free = Action::free(Input(0));
    let model = bumps();
    assert_eq!(find(&model, 3.0, free), Some((2.0, [1_f64.next_up(), 2.0])));
    assert_eq!(find(&model, 4.0, free), Some((5_f64.next_up(), [5_f64.next_up(), f64::INFINITY])));
    assert_eq!(
        find(
            &model,
            3.0,
            Action { direction: Direction::Up, step: Some(1.0), max: Some(9.5), ..free }
        ),
        Some((6.0, [6.0, 9.0]))
    );
    assert_eq!(find(&model, 0.0, Action { step: Some(0.1), ..free }), Some((1.1, [1.1, 2.0])));
    assert_eq!(find(&model, 3.0, Action { min: Some(2.5), max: Some(5.0), ..free }), None);

    let mut single = EnsembleBuilder::from_model(&model);
    single.schema.rules.precision = Precision::F32;
    assert_eq!(find(&single.build().unwrap(), 0.0, free), Some((1.0000001, [1.0000001, 2.0])));
    assert!(recourse(&model, 0.5, &[Action { step: Some(0.0), ..free }]).is_err());
}

#[test]
fn a_bound_that_rounds_onto_a_threshold_is_itself_the_answer() {
    // As singles, 0.3 is a little more than that, and 0.7 a little less.
    for (threshold, from, bound) in
        [(f64::from(0.3_f32).next_down(), 0.0, 0.3), (0.7_f32.into(), 1.0, 0.7)]
    {
        let mut tree = TreeBuilder::new(Outputs::One(0));
        tree.split(Split::at_most(0, threshold, [1, 2]), None);
        tree.leaf([0.0], None);
        tree.leaf([1.0], None);
        let mut single = EnsembleBuilder::from_model(&single_tree(1, &tree));
        single.schema.rules.precision = Precision::F32;
        let action = Action {
            min: Some(f64::min(bound, from)),
            max: Some(f64::max(bound, from)),
            ..Action::free(Input(0))
        };
        let search = recourse(&single.build().unwrap(), 0.5, &[action]).unwrap();
        let flip = search.find(array![[from]].view()).unwrap().remove(0).remove(0);
        assert_eq!((flip.to, flip.range), (bound, Some([bound; 2])));
    }
}

#[test]
fn every_answer_is_the_best_of_all_allowed_values() {
    let allowed: Vec<f64> = (-12..=12).map(|quarters| f64::from(quarters) / 4.0).collect();
    let mut n_flips = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let shape =
            Shape { features: 3, categorical: 1, outputs: 1, trees: 4, depth: 4, growth: 0.9 };
        let mut builder = random_builder(&mut rng, shape);
        builder.schema.rules.precision = if rng.bool() { Precision::F32 } else { Precision::F64 };
        builder.schema.features.entry(2).or_default().missing =
            if rng.bool() { Missing::IncludesZero } else { Missing::Routed };
        let model = builder.build().unwrap();
        let rows = random_rows(&mut rng, shape, 1);
        let row = rows.row(0).to_vec();
        let now = model.predict(rows.view()).unwrap()[[0, 0]];
        let cutoff = now + rng.f64() - 0.5;
        let flips =
            |feature, value| (response(&model, &row, feature, value) >= cutoff) != (now >= cutoff);
        let stepped =
            Action { min: Some(-3.0), max: Some(3.0), step: Some(0.25), ..Action::free(Input(2)) };
        let actions = [Action::free(Input(0)), Action::free(Input(1)), stepped];
        let found =
            recourse(&model, cutoff, &actions).unwrap().find(rows.view()).unwrap().remove(0);

        for flip in &found {
            assert!(
                flips(flip.input.0, flip.to)
                    && flip.response == response(&model, &row, flip.input.0, flip.to),
                "seed {seed}"
            );
            let [low, high] = flip.range.unwrap_or([f64::NAN; 2]);
            assert!(
                allowed
                    .iter()
                    .filter(|value| (low..=high).contains(value))
                    .all(|&value| flips(flip.input.0, value)),
                "seed {seed}"
            );
            n_flips += 1;
        }
        for feature in [1, 2].into_iter().filter(|&feature| row[feature].is_finite()) {
            let distance = |value: f64| (value - row[feature]).abs();
            let best = allowed
                .iter()
                .filter(|&&value| flips(feature, value))
                .fold(f64::INFINITY, |best, &value| distance(value).min(best));
            let ours = found
                .iter()
                .find(|flip| flip.input.0 == feature)
                .map_or(f64::INFINITY, |flip| distance(flip.to));
            assert!(
                if feature == 2 { ours == best } else { ours <= best },
                "seed {seed}: {ours} against {best}"
            );
        }
        let can_flip = model.is_categorical(0)
            && [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 63.0, 64.0, 7e4]
                .into_iter()
                .any(|code| flips(0, code));
        assert_eq!(found.iter().any(|flip| !flip.categories.is_empty()), can_flip, "seed {seed}");
    }
    assert!(n_flips > 200);
}
