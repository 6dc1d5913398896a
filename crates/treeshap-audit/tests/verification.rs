//! Brute force agrees with every kernel, and with nothing else.

use treeshap_audit::*;
use treeshap_core::ndarray::Array2;
use treeshap_core::{
    Background, Ensemble, EnsembleBuilder, Explainer, Explanation, Index, Link, Monitor, Outputs,
    Player, Scale, Schema, Split, TreeBuilder, Width,
};
use treeshap_testkit::*;

fn explain(recipe: &Recipe, rows: &Array2<f64>) -> Explanation {
    recipe.explainer(&Monitor::default()).unwrap().explain(rows.view()).unwrap()
}

fn check(recipe: &Recipe, rows: &Array2<f64>, delivered: &Explanation) -> Array2<Check> {
    Verifier::new(recipe).unwrap().verify(rows.view().into(), delivered).unwrap()
}

fn verify(recipe: &Recipe, rows: &Array2<f64>) -> Array2<Check> {
    check(recipe, rows, &explain(recipe, rows))
}

/// Raw SHAP values, which are path-dependent without a background.
fn shap(model: &Ensemble, background: Option<Background>) -> Recipe {
    let rule = match background {
        Some(table) => Rule::Interventional(Index::Shapley, Against::Background(table)),
        None => Rule::PathDependent(Index::Shapley),
    };
    Recipe::new(model, rule, Scale::Raw, None).unwrap()
}

/// Any method and scale on a small model, and four rows for it.
fn random_job(seed: u64) -> (Recipe, Array2<f64>) {
    let mut rng = Rng::with_seed(seed);
    let shape = Shape::small(&mut rng);
    let mut builder = random_builder(&mut rng, shape);
    builder.task = Link::Softmax(1.0).into();
    let model = builder.build().unwrap();
    let table = random_rows(&mut rng, shape, 3);
    let against =
        Against::Background(Background::weighted(table.view(), &[1.0, 0.0, 2.5]).unwrap());
    let rule = match seed % 5 {
        0 => Rule::PathDependent(Index::Shapley),
        1 => Rule::PathDependent(Index::Banzhaf),
        2 => Rule::Interventional(Index::Shapley, against),
        3 => Rule::Interventional(Index::Banzhaf, against),
        _ => Rule::TreeIg { baselines: against, switching: Vec::new() },
    };
    let groups = rng.bool().then(|| random_groups(&mut rng, &model));
    let scale = if rule.against().is_some() && rng.bool() { Scale::Response } else { Scale::Raw };
    (Recipe::new(&model, rule, scale, groups).unwrap(), random_rows(&mut rng, shape, 4))
}

#[test]
fn every_method_and_scale_verifies_on_random_models() {
    for seed in 0..150 {
        let (recipe, rows) = random_job(seed);
        let checks = verify(&recipe, &rows);
        assert!(checks.iter().all(|check| check.difference < 1e-12), "seed {seed}: {checks:?}");
    }
}

#[test]
fn one_wrong_number_fails_its_own_row_and_no_other() {
    for seed in 0..50 {
        let (recipe, rows) = random_job(seed);
        let right = explain(&recipe, &rows);
        let faults: [fn(&mut Explanation); 4] = [
            |found| found.values[[2, 0, 0]] += 1e-7,
            |found| found.values[[2, 0, 0]] = f64::NAN,
            |found| found.base_values[[2, 0]] += 1e-7,
            |found| found.predictions[[2, 0]] += 1e-7,
        ];
        for (nth, fault) in faults.into_iter().enumerate() {
            let mut wrong = right.clone();
            fault(&mut wrong);
            let checks = check(&recipe, &rows, &wrong);
            for (at, check) in checks.indexed_iter() {
                assert_eq!(check.passed(), at != (2, 0), "seed {seed}, fault {nth}");
            }
            assert_eq!(checks[[2, 0]].player, (nth < 2).then_some(Player(0)));
        }
    }
}

#[test]
fn a_wide_model_verifies() {
    let shape =
        Shape { features: 90, categorical: 5, outputs: 1, trees: 30, depth: 7, growth: 0.9 };
    let model = random_model(&mut Rng::with_seed(1), shape);
    let rows = random_rows(&mut Rng::with_seed(2), shape, 2);
    assert!(verify(&shap(&model, None), &rows).iter().all(Check::passed));
}

#[test]
fn a_leaf_too_deep_to_check_is_named() {
    let depth = MAX_LEAF_PLAYERS + 1;
    let check = &verify(&shap(&chain(depth, 0.9), None), &Array2::ones((1, depth)))[[0, 0]];
    assert!(!check.passed());
    assert_eq!(check.unchecked, [Unchecked { tree: 0, leaf: Some(depth), players: depth }]);

    // Against a background row only one coalition reaches each leaf, so depth is no obstacle.
    let recipe = shap(&chain(300, 0.5), Some(Background::row(&[0.0; 300])));
    assert!(verify(&recipe, &Array2::ones((1, 300)))[[0, 0]].passed());
}

#[test]
fn tree_ig_verifies_when_many_of_many_features_tie() {
    let shape =
        Shape { features: 90, categorical: 0, outputs: 2, trees: 40, depth: 4, growth: 0.9 };
    let mut rng = Rng::with_seed(4);
    let model = random_model(&mut rng, shape);
    let mut flags =
        |count| Array2::from_shape_fn((count, 90), |_| if rng.bool() { 1.0 } else { -1.0 });
    let baselines = Against::Background(Background::new(flags(2).view()).unwrap());
    let rule = Rule::TreeIg { baselines, switching: Vec::new() };
    let recipe = Recipe::new(&model, rule, Scale::Raw, None).unwrap();
    for n_rows in [1, 1, 1, 3, 40] {
        assert!(verify(&recipe, &flags(n_rows)).iter().all(Check::passed));
    }
}

/// One long path, with a full subtree of three levels on each of its first splits.
fn spine(rng: &mut Rng, depth: usize) -> Ensemble {
    let mut tree = TreeBuilder::new(Outputs::All);
    let mut queue = vec![(0, depth)];
    for node in 0.. {
        let Some(&(level, left)) = queue.get(node) else { break };
        if left == 0 {
            tree.leaf([rng.f64(), rng.f64()], Some(1.0 + rng.f64()));
            continue;
        }
        let (feature, side) = if level + left == depth {
            (level, if level < 8 { 3 } else { 0 })
        } else {
            (rng.usize(..depth), left - 1)
        };
        tree.split(Split::at_most(feature, 0.5, [queue.len(), queue.len() + 1]), None);
        queue.extend([(level + 1, left - 1), (level + 1, side)]);
    }
    let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(depth)), vec![0.0; 2]);
    builder.add_tree(&tree).unwrap();
    builder.build().unwrap()
}

/// Long paths take walks of their own, beyond the reach of the oracle that lists every coalition.
#[test]
fn long_paths_beside_short_ones_verify() {
    let mut rng = Rng::with_seed(3);
    for (depth, background) in [(22, 0), (50, 200), (50, 3)] {
        let model = spine(&mut rng, depth);
        let mut flags =
            |count| Array2::from_shape_fn((count, depth), |_| f64::from(rng.f64() < 0.06));
        let recipe = shap(&model, Background::new(flags(background).view()).ok());
        for n_rows in if background == 0 { [1, 9] } else { [1, 130] } {
            let checks = verify(&recipe, &flags(n_rows));
            let agrees = checks.iter().all(|check| check.difference < 1e-11);
            assert!(agrees, "{depth} deep, {n_rows} rows: {checks:?}");
        }
    }
}
