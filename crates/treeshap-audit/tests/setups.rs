//! Verification, matching, reasons, comparisons and pins, against brute force and sums by hand.

use treeshap_audit::*;
use treeshap_core::ndarray::{Array2, Axis, array, s};
use treeshap_core::{
    Background, Batch, Explainer, Explanation, Groups, Link, Method, Scale, oracle::Game,
};
use treeshap_core::{EnsembleBuilder, Outputs, Schema, Split, TreeBuilder, Width};
use treeshap_testkit::*;

const METHODS: [Method; 5] = [
    Method::PathDependent,
    Method::PathDependentBanzhaf,
    Method::Interventional,
    Method::InterventionalBanzhaf,
    Method::TreeIg,
];

fn customers() -> Array2<f64> {
    let rows = [0b000, 0b000, 0b001, 0b011, 0b100, 0b110, 0b101, 0b101, 0b111, 0b111];
    Array2::from_shape_fn((10, 3), |(row, feature)| f64::from(rows[row] >> (2 - feature) & 1))
}

fn against(rows: Array2<f64>) -> Setup {
    let names = ["group", "plan", "usage"].map(String::from);
    Setup::new(&worked_example(), Some(Background::new(rows.view()).unwrap())).named(names)
}

fn explain(setup: &Setup, rows: &Array2<f64>) -> Explanation {
    setup.explainer().unwrap().explain(rows.view()).unwrap()
}

#[test]
fn every_method_and_scale_verifies_on_random_models() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (shape, method) = (Shape::small(&mut rng), METHODS[seed as usize % 5]);
        let mut builder = random_builder(&mut rng, shape);
        builder.task = Link::Softmax(1.0).into();
        let (model, table) = (builder.build().unwrap(), random_rows(&mut rng, shape, 3));
        let background = Background::weighted(table.view(), &[1.0, 0.0, 2.5]).unwrap();
        let mut setup = Setup::new(&model, method.needs_background().then_some(background));
        (setup.method, setup.groups) =
            (method, rng.bool().then(|| random_groups(&mut rng, &model)));
        setup.scale =
            if method.needs_background() && rng.bool() { Scale::Response } else { Scale::Raw };
        let checks =
            Verifier::new(&setup).unwrap().verify(random_rows(&mut rng, shape, 4).view()).unwrap();
        assert!(checks.iter().all(|check| check.difference < 1e-12), "seed {seed}: {checks:?}");
    }
}

#[test]
fn a_wide_model_verifies_and_a_leaf_too_deep_is_named() {
    let shape =
        Shape { features: 90, categorical: 5, outputs: 1, trees: 30, depth: 7, growth: 0.9 };
    let (model, rows) = (
        random_model(&mut Rng::with_seed(1), shape),
        random_rows(&mut Rng::with_seed(2), shape, 2),
    );
    assert!(
        Verifier::new(&Setup::new(&model, None))
            .unwrap()
            .verify(rows.view())
            .unwrap()
            .iter()
            .all(Check::passed)
    );

    let (deep, ones) =
        (chain(MAX_LEAF_PLAYERS + 1, 0.9), Array2::<f64>::ones((1, MAX_LEAF_PLAYERS + 1)));
    let mut rows = ones.clone();
    let check = Verifier::new(&Setup::new(&deep, None)).unwrap().verify(rows.view()).unwrap()
        [[0, 0]]
    .clone();
    assert!(!check.passed());
    assert_eq!(
        check.unchecked,
        [Unchecked { tree: 0, leaf: Some(MAX_LEAF_PLAYERS + 1), players: MAX_LEAF_PLAYERS + 1 }]
    );

    // Against a background row only one coalition reaches each leaf, so depth is no obstacle.
    rows = Array2::ones((1, 300));
    let setup = Setup::new(&chain(300, 0.5), Some(Background::row(&[0.0; 300])));
    assert!(Verifier::new(&setup).unwrap().verify(rows.view()).unwrap()[[0, 0]].passed());
}

#[test]
fn tree_ig_verifies_when_many_of_many_features_tie() {
    let shape =
        Shape { features: 90, categorical: 0, outputs: 2, trees: 40, depth: 4, growth: 0.9 };
    let mut rng = Rng::with_seed(4);
    let model = random_model(&mut rng, shape);
    let mut flags =
        |count| Array2::from_shape_fn((count, 90), |_| if rng.bool() { 1.0 } else { -1.0 });
    let mut setup = Setup::new(&model, Background::new(flags(2).view()).ok());
    setup.method = Method::TreeIg;
    for n_rows in [1, 1, 1, 3, 40] {
        assert!(
            Verifier::new(&setup)
                .unwrap()
                .verify(flags(n_rows).view())
                .unwrap()
                .iter()
                .all(Check::passed)
        );
    }
}

/// Long paths take walks of their own, beyond the reach of the oracle that lists every coalition.
#[test]
fn long_paths_beside_short_ones_verify() {
    let mut rng = Rng::with_seed(3);
    for (depth, background) in [(22, 0), (50, 200), (50, 3)] {
        // A spine, with a full subtree of three levels on each of its first splits.
        let (mut tree, mut queue) = (TreeBuilder::new(Outputs::All), vec![(0, depth)]);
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
        let mut flags =
            |count| Array2::from_shape_fn((count, depth), |_| f64::from(rng.f64() < 0.06));
        let setup =
            Setup::new(&builder.build().unwrap(), Background::new(flags(background).view()).ok());
        for n_rows in if background == 0 { [1, 9] } else { [1, 130] } {
            let checks = Verifier::new(&setup).unwrap().verify(flags(n_rows).view()).unwrap();
            assert!(
                checks.iter().all(|check| check.difference < 1e-11),
                "{depth} deep, {n_rows} rows: {checks:?}"
            );
        }
    }
}

#[test]
fn a_matched_row_is_compared_with_the_rows_of_its_key() {
    let shape = Shape { features: 4, categorical: 1, outputs: 2, trees: 3, depth: 4, growth: 0.9 };
    let mut rng = Rng::with_seed(5);
    let (model, table, rows) = (
        random_model(&mut rng, shape),
        random_rows(&mut rng, shape, 120),
        random_rows(&mut rng, shape, 90),
    );
    // The common key has enough pairs to be compiled for, and the rare ones have not.
    let keys = |count: usize| {
        (0..count)
            .map(|row| match_key([if row % 5 == 0 { row % 3 } else { 9 }.to_string()]))
            .collect::<Vec<_>>()
    };
    let (weights, row_keys) = ((1..=120).map(f64::from).collect::<Vec<_>>(), keys(90));
    let background = Background::weighted(table.view(), &weights).unwrap();
    let mut setup = Setup::new(&model, Some(background.clone()));
    setup.matching = Some(Matching::new(vec!["site".into()], keys(120)));
    let found =
        setup.explainer().unwrap().explain(Batch::from(rows.view()).with_keys(&row_keys)).unwrap();
    for (row, key) in row_keys.iter().enumerate() {
        let own: Vec<_> = keys(120)
            .iter()
            .enumerate()
            .filter(|(_, other)| *other == key)
            .map(|(at, _)| at)
            .collect();
        let game =
            Game::new(&model, &rows.row(row).to_vec(), Some(&background.select(&own).unwrap()))
                .unwrap()
                .coalitions()
                .unwrap();
        assert_close(
            &found.values.index_axis(Axis(0), row),
            &game.shapley_values(),
            1e-12,
            "values",
        );
        assert_close(&found.base_values.row(row), &game.values().row(0), 1e-12, "base");
    }
    let unknown = ["9".into(), "7".into()];
    let error = setup
        .explainer()
        .unwrap()
        .explain(Batch::from(rows.slice(s![..2, ..])).with_keys(&unknown))
        .unwrap_err();
    assert_eq!(error, treeshap_core::Error::NoMatch { row: 1, key: "7".into() });
    assert_eq!(match_key(["3.0", " a "]), match_key(["3", "a"]));
    assert_ne!(match_key(["a|b", "c"]), match_key(["a", "b|c"]));
}

#[test]
fn reasons_are_adverse_allowed_and_in_order() {
    let mut setup = against(customers());
    let found = explain(&setup, &array![[1.0, 1.0, 1.0]]);
    let players = |setup: &Setup, ranking, count| {
        Ranker::new(setup, ranking, count).unwrap().players(&found, 0, 0)
    };
    // The values are 23, 3 and 12.
    assert_eq!(players(&setup, Ranking::High, 9), [0, 2, 1]);
    assert_eq!(players(&setup, Ranking::High, 2), [0, 2]);
    assert_eq!(players(&setup, Ranking::Low, 2), [0; 0]);
    setup.wording.never.insert("Group".into());
    assert_eq!(players(&setup, Ranking::High, 2), [2, 1]);
    setup.groups = Some(Groups::new(&setup.schema(), [("both", ["group", "plan"])]).unwrap());
    assert!(setup.check().unwrap_err().to_string().contains("it is in the group \"both\""));
}

#[test]
fn rounding_neither_breaks_a_tie_nor_makes_a_reason() {
    let setup = against(customers());
    let (ranker, mut found) =
        (Ranker::new(&setup, Ranking::High, 1).unwrap(), explain(&setup, &Array2::ones((3, 3))));
    found.values = array![[1.0, 5.0, 5.0 + 1e-12], [1.0, 5.0 + 1e-12, 5.0], [1e-13, -4.0, 0.0]]
        .insert_axis(Axis(2));
    assert_eq!([0, 1, 2].map(|row| ranker.players(&found, row, 0)), [vec![1], vec![1], vec![]]);
}

#[test]
fn a_comparison_counts_the_rows_whose_reasons_change() {
    let (zeros, rows) = (against(Array2::zeros((1, 3))), array![[1.0, 1.0, 1.0], [0.0, 1.0, 0.0]]);
    // Against zeros the rows get (50, 10, 20) and (0, 20, 0); against (1, 0, 0), (0, 0, 40) and (-30, 10, 0).
    let pair = [explain(&zeros, &rows), explain(&against(array![[1.0, 0.0, 0.0]]), &rows)];
    let mut shift = Shift::new(3, 0);
    shift.add(&Ranker::new(&zeros, Ranking::High, 2).unwrap(), pair.each_ref()).unwrap();
    assert_eq!(
        (shift.base_values(), shift.share_changed(), shift.share_replaced()),
        ([10.0, 50.0], 0.5, 0.5)
    );
    let found = Array2::from_shape_fn((3, 3), |(player, at)| {
        [shift.mean_values(player)[0], shift.mean_values(player)[1], shift.mean_distance(player)]
            [at]
    });
    assert_close(
        &found,
        &array![[25.0, -15.0, 40.0], [15.0, 5.0, 10.0], [10.0, 20.0, 10.0]],
        1e-12,
        "shifts",
    );
}

#[test]
fn a_bootstrap_finds_the_chance_of_drawing_each_background() {
    // Group is a reason unless both draws are the second row, which has a chance of one in four.
    let (table, rows) = (array![[0.0, 0.0, 0.0], [1.0, 1.0, 0.0]], array![[1.0, 1.0, 0.0]]);
    let run = |table: Array2<f64>, seed| {
        let setup = against(table);
        let ranker = Ranker::new(&setup, Ranking::High, 1).unwrap();
        bootstrap(&setup, &ranker, rows.view().into(), &explain(&setup, &rows), 1000, seed).unwrap()
            [[0, 0]]
        .clone()
    };
    let stability = run(table.clone(), 1);
    assert!(
        (stability.same_order - 0.75).abs() < 0.05 && stability.cited == [stability.same_order],
        "{stability:?}"
    );
    assert_eq!(run(table.slice(s![..;-1, ..]).to_owned(), 1), stability);
    assert_ne!(run(table, 2), stability);
}

#[test]
fn a_fingerprint_ignores_the_order_of_rows_and_nothing_else() {
    let fingerprint = |setup: &Setup| Pin::new(setup).unwrap().fingerprint().clone();
    let mut table = customers();
    table[[0, 0]] = f64::NAN;
    let first = against(table.clone());
    assert_eq!(fingerprint(&first), fingerprint(&against(table.slice(s![..;-1, ..]).to_owned())));
    let changes: [fn(&mut Setup); 7] = [
        |setup| setup.method = Method::TreeIg,
        |setup| setup.scale = Scale::Loss,
        |setup| setup.background = Some(Background::new(customers().view()).unwrap()),
        |setup| {
            setup.background = Some(Background::weighted(customers().view(), &[2.0; 10]).unwrap())
        },
        |setup| {
            setup.groups =
                Some(Groups::new(&setup.schema(), [("both", ["group", "plan"])]).unwrap())
        },
        |setup| _ = setup.wording.never.insert("plan".into()),
        |setup| _ = setup.wording.codes.insert("plan".into(), Code::default()),
    ];
    let mut seen = std::collections::BTreeSet::from([fingerprint(&first)]);
    for change in changes {
        let mut setup = first.clone();
        change(&mut setup);
        let pin = Pin::new(&setup).unwrap();
        assert!(seen.insert(pin.fingerprint().clone()));
        assert_eq!(Pin::new(pin.setup()).unwrap().bytes(), pin.bytes());
    }
}

#[test]
fn any_changed_or_missing_byte_of_a_pin_is_refused() {
    let bytes = Pin::new(&against(customers())).unwrap().bytes().to_vec();
    for at in 0..bytes.len() - 1 {
        let mut changed = bytes.clone();
        changed[at] ^= 1;
        assert!(
            Pin::from_bytes(&changed).is_err() && Pin::from_bytes(&bytes[..at]).is_err(),
            "byte {at}"
        );
    }
    let later = String::from_utf8(bytes).unwrap().replacen("\"version\":1", "\"version\":2", 1);
    assert!(matches!(Pin::from_bytes(later.as_bytes()), Err(Error::PinVersion(2))));
}

#[test]
fn a_stored_pin_of_version_1_opens_whole() {
    let pin =
        Pin::from_bytes(&std::fs::read(fixtures().join("formats/pin-v1.json")).unwrap()).unwrap();
    let (row, key) = (array![[1.0, 1.0, 1.0]], ["north".to_owned()]);
    let found = pin.explainer().unwrap().explain(Batch::from(row.view()).with_keys(&key)).unwrap();
    // North has (0, 0, 0) with weight 3, which gives (50, 30), and (1, 0, 0), which gives (0, 40).
    assert_close(&found.values, &array![[[37.5], [32.5]]], 1e-12, "values");
    assert_eq!(found.feature_names.unwrap()[..], ["group", "habits"]);
    assert_eq!(found.fingerprint.as_ref(), Some(pin.fingerprint()));
    let ranker = Ranker::new(pin.setup(), Ranking::High, 2).unwrap();
    assert_eq!((ranker.count(), ranker.code(1).unwrap().code.as_deref()), (1, Some("H")));
}
