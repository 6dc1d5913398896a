//! What explainers promise about their input, their errors and their bits.

use treeshap_core::ndarray::{Array2, ShapeBuilder, array, s};
use treeshap_core::*;
use treeshap_testkit::*;

const LARGE: Shape =
    Shape { features: 12, categorical: 2, outputs: 2, trees: 150, depth: 8, growth: 0.9 };

fn explainers(model: &Ensemble, table: &Array2<f64>) -> [TreeShap; 3] {
    let against = |rows| TreeShap::interventional(model, &Background::new(rows).unwrap()).unwrap();
    [
        TreeShap::path_dependent(model).unwrap(),
        against(table.view()),
        against(table.slice(s![..1, ..])),
    ]
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let mut rng = Rng::with_seed(1);
    let model = random_model(&mut rng, LARGE);
    let table = random_rows(&mut rng, LARGE, 40);
    for n_rows in [1, 5, 200, 2500] {
        let rows = random_rows(&mut rng, LARGE, n_rows);
        let on = |threads| {
            on_threads(threads, || {
                explainers(&model, &table).map(|explainer| explainer.explain(rows.view()).unwrap())
            })
        };
        let alone = on(1);
        assert!(on(2) == alone && on(7) == alone, "{n_rows} rows");
        assert!(
            alone
                .iter()
                .all(|result| result.predictions == model.predict_raw(rows.view()).unwrap())
        );
    }
}

#[test]
fn precision_and_memory_order_change_nothing() {
    let mut rng = Rng::with_seed(2);
    let model = random_model(&mut rng, LARGE);
    let single = random_rows(&mut rng, LARGE, 70).mapv(|x| x as f32);
    let rows = single.mapv(f64::from);
    let mut by_column = Array2::zeros(rows.dim().f());
    by_column.assign(&rows);
    let mut spread = Array2::zeros((140, 12));
    spread.slice_mut(s![..;-2, ..;-1]).assign(&rows);
    for explainer in explainers(&model, &rows) {
        let wanted = explainer.explain(rows.view()).unwrap();
        assert_eq!(explainer.explain(single.view()).unwrap(), wanted);
        assert_eq!(explainer.explain(by_column.view()).unwrap(), wanted);
        assert_eq!(explainer.explain(spread.slice(s![..;-2, ..;-1])).unwrap(), wanted);
    }
}

#[test]
fn a_reused_explanation_keeps_its_memory_and_none_of_its_values() {
    let explainer = TreeShap::path_dependent(&worked_example()).unwrap();
    let mut reused = explainer.explain(array![[0.0, 0.0, 0.0]].view()).unwrap();
    let address = reused.values.as_ptr();
    let row = array![[1.0, 0.0, 1.0]];
    explainer.explain_into(row.view().into(), &mut reused).unwrap();
    assert_eq!(reused, explainer.explain(row.view()).unwrap());
    assert_eq!(reused.values.as_ptr(), address);
}

#[test]
fn zero_rows_give_an_empty_result() {
    for explainer in explainers(&worked_example(), &Array2::zeros((9, 3))) {
        let empty = explainer.explain(Array2::<f32>::zeros((0, 3)).view()).unwrap();
        assert_eq!((empty.values.dim(), empty.base_values.dim()), ((0, 3, 1), (0, 1)));
    }
}

#[test]
fn a_least_width_admits_wider_rows() {
    let mut tree = TreeBuilder::new(Outputs::One(0));
    tree.split(Split::at_most(1, 0.0, [1, 2]), None);
    tree.leaf([0.0], Some(1.0));
    tree.leaf([2.0], Some(1.0));
    let mut builder = EnsembleBuilder::new(Schema::new(Width::AtLeast(0)), vec![0.0]);
    builder.add_tree(&tree).unwrap();
    let explainer = TreeShap::path_dependent(&builder.build().unwrap()).unwrap();
    let values = explainer.explain(array![[1.0, 1.0, 1.0]].view()).unwrap().values;
    assert_eq!(values, array![[[0.0], [1.0], [0.0]]]);
    let narrow = explainer.explain(array![[1.0]].view());
    assert_eq!(narrow, Err(Error::Width { what: "rows", expected: Width::AtLeast(2), found: 1 }));
}

#[test]
fn bad_input_gives_a_typed_error() {
    let model = worked_example();
    let two = Array2::<f64>::zeros((2, 3));
    let wide = Array2::<f64>::zeros((2, 4));
    let path = TreeShap::path_dependent(&model).unwrap();
    assert!(matches!(path.explain(wide.view()), Err(Error::Width { found: 4, .. })));
    assert!(matches!(
        path.explain(Batch::paired(two.view(), two.view())),
        Err(Error::Unused { .. })
    ));
    let against_wide = TreeShap::interventional(&model, &Background::new(wide.view()).unwrap());
    assert!(matches!(against_wide, Err(Error::Width { what: "background rows", .. })));

    assert_eq!(Background::new(two.slice(s![..0, ..])), Err(Error::EmptyBackground));
    let weighted = |weights: &[f64]| Background::weighted(two.view(), weights).unwrap_err();
    assert_eq!(weighted(&[1.0]), Error::Count { what: "weights", rows: 2, found: 1 });
    assert_eq!(weighted(&[1.0, -1.0]), Error::BadWeight { row: 1, weight: -1.0 });
    assert!(matches!(weighted(&[f64::NAN, 1.0]), Error::BadWeight { row: 0, .. }));
    assert_eq!(weighted(&[0.0, 0.0]), Error::ZeroWeights);

    let paired = TreeShap::interventional(&model, &Background::paired()).unwrap();
    assert!(matches!(paired.explain(two.view()), Err(Error::Needs { .. })));
    let short = Batch::paired(two.view(), two.slice(s![..1, ..]));
    assert!(matches!(paired.explain(short), Err(Error::Count { rows: 2, found: 1, .. })));

    let too_wide = oracle::Game::new(&chain(25, 0.5), &[0.0; 25], None).unwrap().coalitions();
    assert!(matches!(too_wide, Err(Error::TooManyPlayers { players: 25, .. })));
    let endless = two.slice(s![..1, ..]);
    assert!(matches!(
        path.explain(endless.broadcast((1 << 50, 3)).unwrap()),
        Err(Error::TooLarge { .. })
    ));
}

#[test]
fn a_model_without_covers_is_explained_only_against_a_background() {
    let mut tree = TreeBuilder::new(Outputs::One(0));
    tree.split(Split::at_most(0, 0.5, [1, 2]), None);
    tree.leaf([1.0], None);
    tree.leaf([4.0], None);
    let model = single_tree(1, &tree);
    assert!(matches!(TreeShap::path_dependent(&model), Err(Error::MissingCover { tree: 0 })));
    let explainer = TreeShap::interventional(&model, &Background::row(&[0.0])).unwrap();
    assert_eq!(explainer.explain(array![[1.0]].view()).unwrap().values, array![[[3.0]]]);
}

#[test]
fn the_builder_names_the_faulty_node() {
    let fault = |root: Split, value: f64, cover: f64| {
        let mut tree = TreeBuilder::new(Outputs::One(0));
        tree.split(root, None);
        tree.leaf([0.0], Some(1.0));
        tree.leaf([value], Some(cover));
        tree.leaf([f64::NAN], Some(-1.0)); // Never reached, so never a fault.
        let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(2)), vec![0.0]);
        builder.add_tree(&tree).map_or_else(|error| error.to_string(), |_| "sound".into())
    };
    let sound = Split::at_most(1, 0.0, [1, 2]);
    let cases = [
        (fault(sound.clone(), 1.0, 0.0), "sound"),
        (
            fault(Split::at_most(0, 0.0, [1, 9]), 1.0, 1.0),
            "tree 0, node 0: its child 9 is out of range",
        ),
        (
            fault(Split::at_most(0, 0.0, [1, 0]), 1.0, 1.0),
            "tree 0, node 0: its child 0 was already",
        ),
        (
            fault(Split::at_most(0, 0.0, [1, 1]), 1.0, 1.0),
            "tree 0, node 0: its child 1 was already",
        ),
        (fault(Split::at_most(2, 0.0, [1, 2]), 1.0, 1.0), "tree 0, node 0: it splits on feature 2"),
        (
            fault(Split::at_most(0, f64::NAN, [1, 2]), 1.0, 1.0),
            "tree 0, node 0: its threshold is NaN",
        ),
        (fault(sound.clone(), f64::INFINITY, 1.0), "tree 0, node 2: its leaf value inf"),
        (fault(sound, 1.0, -2.0), "tree 0, node 2: its cover is -2"),
    ];
    for (message, start) in cases {
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_warm_call_on_one_row_allocates_nothing() {
    let rng = &mut Rng::with_seed(3);
    let shape =
        Shape { features: 20, categorical: 3, outputs: 2, trees: 50, depth: 7, growth: 0.9 };
    let model = random_model(rng, shape);
    let rows = random_rows(rng, shape, 100);
    let backgrounds = [1, 100].map(|count| Background::new(rows.slice(s![..count, ..])).ok());
    for background in backgrounds.into_iter().chain([None]) {
        let explainer =
            TreeShap::with_options(&model, background.as_ref(), &ShapOptions::default()).unwrap();
        let mut out = Explanation::default();
        let mut each_row = || {
            (0..100).for_each(|row| {
                explainer.explain_into(rows.slice(s![row..=row, ..]).into(), &mut out).unwrap()
            })
        };
        each_row();
        assert_eq!(allocation_counter::measure(each_row).count_total, 0);
    }
}

#[test]
fn a_monitor_counts_rows_and_stops_a_call() {
    let explainer = TreeShap::path_dependent(&worked_example()).unwrap();
    let monitor = Monitor::default();
    let rows = ndarray::Array2::<f64>::zeros((1000, 3));
    explainer.explain(Batch::from(rows.view()).watched_by(&monitor)).unwrap();
    assert_eq!(monitor.rows_done(), 1000);
    monitor.stop();
    assert_eq!(
        explainer.explain(Batch::from(rows.view()).watched_by(&monitor)),
        Err(Error::Stopped)
    );
}

#[test]
fn a_monitor_stops_construction() {
    let monitor = Monitor::default();
    monitor.stop();
    let model = worked_example();
    let table = Background::new(Array2::<f64>::zeros((5000, 3)).view()).unwrap();
    for background in [None, Some(&table)] {
        let values = TreeShap::with_monitor(&model, background, &ShapOptions::default(), &monitor);
        assert_eq!(values.err(), Some(Error::Stopped));
        let pairs = ShapInteractions::with_monitor(&model, background, None, &monitor);
        assert_eq!(pairs.err(), Some(Error::Stopped));
    }
}

/// Left alone, this one row would take many minutes.
#[test]
fn a_monitor_stops_a_call_in_the_middle_of_one_row() {
    let depth = 2000;
    let table = Background::new(Array2::<f64>::zeros((2000, depth)).view()).unwrap();
    let explainer = TreeShap::interventional(&chain(depth, 0.5), &table).unwrap();
    let row = Array2::<f64>::ones((1, depth));
    let monitor = Monitor::default();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| explainer.explain(Batch::from(row.view()).watched_by(&monitor)));
        std::thread::sleep(std::time::Duration::from_millis(50));
        monitor.stop();
        assert_eq!(call.join().unwrap(), Err(Error::Stopped));
    });
}

#[test]
fn earlier_calls_change_no_bits() {
    let mut rng = Rng::with_seed(4);
    let shape = Shape { trees: 40, ..LARGE };
    let rows = random_rows(&mut rng, shape, 700);
    let table = random_rows(&mut rng, shape, 40);
    // A model remembers the ranks of its thresholds, so each set of explainers gets its own.
    let fresh = || explainers(&random_model(&mut Rng::with_seed(5), shape), &table);
    let used = fresh();
    for n_rows in [700, 1, 20, 700] {
        let rows = rows.slice(s![..n_rows, ..]);
        for (used, fresh) in used.iter().zip(fresh()) {
            assert!(used.explain(rows) == fresh.explain(rows), "{n_rows} rows");
        }
    }
}

/// Large batches compare bytes in place of numbers, with several bytes for a column that has many
/// thresholds. One row follows the splits themselves.
#[test]
fn a_large_batch_is_routed_as_each_of_its_rows() {
    let mut rng = Rng::with_seed(6);
    let mut values = vec![f64::NEG_INFINITY, f64::INFINITY, -0.0];
    values.extend((-300..300).map(f64::from));
    let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(3)), vec![0.0]);
    for &threshold in &values {
        let mut tree = TreeBuilder::new(Outputs::One(0));
        for (feature, threshold, children) in [(0, threshold, [1, 2]), (1, threshold % 9.0, [3, 4])]
        {
            let threshold = if threshold.is_nan() { 0.5 } else { threshold };
            let missing = Side::left_if(rng.bool());
            tree.split(Split { missing, ..Split::at_most(feature, threshold, children) }, None);
        }
        // Some sets have a code that is too large for a byte.
        let test = Test::OneOf((0..40).map(|_| rng.u32(..258)).collect());
        let missing = Side::left_if(rng.bool());
        tree.split(Split { feature: 2, test, missing, children: [5, 6] }, None);
        for _ in 0..4 {
            tree.leaf([rng.f64()], Some(1.0));
        }
        builder.add_tree(&tree).unwrap();
    }
    let model = builder.build().unwrap();
    values.extend([f64::NAN, 0.5, -253.5, 1e9]);
    let rows = Array2::from_shape_fn((values.len(), 3), |(row, feature)| match feature {
        1 => values[row] % 11.0,
        _ => values[row],
    });
    let together = model.predict_raw(rows.view()).unwrap();
    for row in 0..rows.nrows() {
        let alone = model.predict_raw(rows.slice(s![row..=row, ..])).unwrap();
        assert_eq!(together[[row, 0]], alone[[0, 0]], "{}", rows.row(row));
    }
    let mut explainer = TreeShap::path_dependent(&model).unwrap();
    for level in SimdLevel::available() {
        explainer = explainer.with_simd_level(level);
        let explanation = explainer.explain(rows.view()).unwrap();
        assert_eq!(explanation.predictions, together, "{level}");
        assert!(explanation.additivity_error() < 1e-10, "{level}");
    }
}

#[test]
fn faulty_groups_are_named() {
    let model = worked_example();
    let fault = |groups: &[(&str, &[&str])]| {
        Groups::new(model.schema(), groups.iter().copied()).unwrap_err().to_string()
    };
    assert_eq!(
        fault(&[("a", &["f0"]), ("b", &["f0"])]),
        r#"the group "b": "f0" is already in the group "a""#
    );
    assert_eq!(fault(&[("a", &[])]), r#"the group "a": it has no features"#);
    assert!(fault(&[("a", &["f3"])]).contains(r#"no feature "f3""#));
    assert!(fault(&[("f2", &["f0", "f1"])]).contains("has the same name"));
}

#[test]
fn a_probability_is_refused_where_it_cannot_be_exact() {
    let mut builder = EnsembleBuilder::from_model(&chain(25, 0.5));
    builder.task = Link::Sigmoid(1.0).into();
    let model = builder.build().unwrap();
    let background = Background::row(&[0.0; 25]);
    let options = ShapOptions { scale: Scale::Response, ..ShapOptions::default() };
    let wide = TreeShap::with_options(&model, Some(&background), &options);
    assert!(matches!(wide, Err(Error::TooManyToEnumerate { players: 25, .. })));
    assert!(matches!(TreeShap::with_options(&model, None, &options), Err(Error::Unsupported(_))));
}
