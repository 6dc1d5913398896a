//! TreeIG on seeded random models whose rows often tie, sit on thresholds, or have no straight path.

use treeshap_core::ndarray::{Array1, Array2, Array3, Axis, s};
use treeshap_core::*;
use treeshap_ig::{IgOptions, TreeIg, WalkKind, oracle};
use treeshap_testkit::*;

const BATCH_SIZES: [usize; 7] = [1, 3, 8, 9, 64, 65, 150];
const WALKS: [WalkKind; 3] = [WalkKind::Sweep, WalkKind::WorkList, WalkKind::General];

struct Case {
    model: Ensemble,
    rows: Array2<f64>,
    baselines: Array2<f64>,
    what: String,
}

/// Every third case has deep trees, and every fourth has only finite numbers.
fn cases(count: u64, link: Link) -> impl Iterator<Item = Case> {
    (0..count).map(move |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut shape = Shape::small(&mut rng);
        if seed % 3 == 0 {
            shape.depth = 11;
            shape.growth = 0.93;
        }
        if matches!(link, Link::Identity | Link::Sigmoid(_)) && seed % 2 == 0 {
            shape.outputs = 1;
        }
        let is_plain = seed % 4 == 1;
        if is_plain {
            shape.categorical = 0;
        }
        let mut builder = random_builder(&mut rng, shape);
        builder.task = link.clone().into();
        let n_rows = BATCH_SIZES[seed as usize % BATCH_SIZES.len()];
        let mut draw = || {
            let rows = random_rows(&mut rng, shape, n_rows);
            rows.mapv(|value| if is_plain && !value.is_finite() { 0.1 } else { value })
        };
        let rows = draw();
        let baselines = draw();
        Case { model: builder.build().unwrap(), rows, baselines, what: format!("seed {seed}") }
    })
}

impl Case {
    fn explainer(&self, options: &IgOptions) -> TreeIg {
        TreeIg::with_options(&self.model, &Background::paired(), options).unwrap()
    }

    fn batch(&self) -> Batch<'_> {
        Batch::paired(self.rows.view(), self.baselines.view())
    }

    fn values(&self) -> Array3<f64> {
        self.explainer(&IgOptions::default()).explain(self.batch()).unwrap().values
    }

    fn check_against_oracle(&self, options: &IgOptions, labels: Option<Array1<f64>>) {
        let batch = Batch {
            labels: labels.as_ref().map(|labels| labels.view()),
            ..self.batch().reborrow()
        };
        let rows = (0..self.rows.nrows()).step_by(self.rows.nrows().div_ceil(10));
        let by_oracle = |row| {
            let baseline = self.baselines.row(row).to_vec();
            let label = labels.as_ref().map_or(0.0, |y| y[row]);
            let end = self.rows.row(row).to_vec();
            (row, oracle::attribute(&self.model, &baseline, &end, options, label).unwrap())
        };
        let wanted: Vec<_> = rows.map(by_oracle).collect();
        self.check_every_walk(|| self.explainer(options), batch, &wanted);
    }

    /// Holds some rows to their wanted values, in each walk and in the default choice among them.
    fn check_every_walk(
        &self,
        explainer: impl Fn() -> TreeIg,
        batch: Batch<'_>,
        wanted: &[(usize, Array2<f64>)],
    ) {
        for level in SimdLevel::available() {
            for walk in WALKS.map(Some).into_iter().chain([None]) {
                let mut explainer = explainer().with_simd_level(level);
                if let Some(walk) = walk {
                    explainer = explainer.with_walk(walk).unwrap();
                }
                let got = explainer.explain(batch).unwrap();
                let what = format!("{}, {level}, {walk:?}", self.what);
                assert!(got.additivity_error() < 1e-12, "{what}");
                for (row, wanted) in wanted {
                    let got = got.values.index_axis(Axis(0), *row);
                    assert_close(&got, wanted, 1e-12, &format!("{what}, row {row}"));
                }
            }
        }
    }

    /// Holds the first `n_rows` to the oracle's mean over the first `n_baselines`.
    fn check_against_table(&self, n_rows: usize, n_baselines: usize, options: &IgOptions) {
        let rows = self.rows.slice(s![..n_rows.min(self.rows.nrows()), ..]);
        let table = self.baselines.slice(s![..n_baselines.min(self.rows.nrows()), ..]);
        let weights: Vec<f64> = (1..=table.nrows()).map(|row| (row % 3) as f64).collect();
        let background = Background::weighted(table, &weights).unwrap();
        let by_oracle = |row: usize| {
            let mut mean = Array2::zeros((self.model.n_features(), self.model.n_outputs()));
            for (baseline, &weight) in table.rows().into_iter().zip(background.table().unwrap().1) {
                let from = baseline.to_vec();
                let to = rows.row(row).to_vec();
                let values = oracle::attribute(&self.model, &from, &to, options, 0.0).unwrap();
                mean.scaled_add(weight, &values);
            }
            (row, mean)
        };
        let some_rows = (0..rows.nrows()).rev().step_by(rows.nrows().div_ceil(8));
        let wanted: Vec<_> = some_rows.map(by_oracle).collect();
        let explainer = || TreeIg::with_options(&self.model, &background, options).unwrap();
        self.check_every_walk(explainer, rows.into(), &wanted);
    }

    /// The same case with each tree written again by `rewrite`.
    fn rewritten(&self, rewrite: impl Fn(&Tree, &mut TreeBuilder)) -> Self {
        let mut builder =
            EnsembleBuilder::new(self.model.schema().clone(), self.model.offsets().to_vec());
        for tree in self.model.trees() {
            let outputs = Outputs::Run { first: tree.outputs().start, count: tree.outputs().len() };
            let mut draft = TreeBuilder::new(outputs);
            rewrite(tree, &mut draft);
            builder.add_tree(&draft).unwrap();
        }
        Self {
            model: builder.build().unwrap(),
            rows: self.rows.clone(),
            baselines: self.baselines.clone(),
            what: self.what.clone(),
        }
    }
}

fn copy_nodes(tree: &Tree, draft: &mut TreeBuilder, change: impl Fn(&Split) -> Split) {
    for node in tree.nodes() {
        match node {
            Node::Split(split) => draft.split(change(split), None),
            &Node::Leaf(leaf) => draft.leaf(tree.leaf(leaf).iter().copied(), None),
        }
    }
}

#[test]
fn raw_values_equal_the_oracle() {
    for (seed, case) in cases(400, Link::Identity).enumerate() {
        let switching = if seed % 5 == 0 { vec![case.model.n_features() - 1] } else { vec![] };
        case.check_against_oracle(&IgOptions { switching, ..IgOptions::default() }, None);
    }
}

#[test]
fn shared_baselines_equal_the_oracle() {
    for (seed, case) in cases(150, Link::Identity).enumerate() {
        let switching = if seed % 5 == 0 { vec![case.model.n_features() - 1] } else { vec![] };
        case.check_against_table(usize::MAX, 2, &IgOptions { switching, ..IgOptions::default() });
    }
}

#[test]
fn few_rows_against_many_baselines_equal_the_oracle() {
    for case in cases(42, Link::Identity) {
        case.check_against_table(2, 70, &IgOptions::default());
    }
}

/// The sweep orders crossings in f32, which must never decide a near tie or lose an extreme span.
#[test]
fn near_ties_and_extreme_spans_equal_the_oracle() {
    for (seed, mut case) in (0..).zip(cases(120, Link::Identity)) {
        let mut rng = Rng::with_seed(seed);
        for ends in [&mut case.rows, &mut case.baselines] {
            ends.mapv_inplace(|value| match rng.u8(..16) {
                0 => value * 1e-40,
                1 => value * 1e40,
                2 => value.signum() * 1.7e308,
                _ => value + 0.5_f64.powi(rng.i32(17..30)) * f64::from(rng.i8(-2..=2)),
            });
        }
        case.check_against_oracle(&IgOptions::default(), None);
        case.check_against_table(usize::MAX, 1, &IgOptions::default());
    }
}

/// Both features reach 0.5 at one time, which f32 rounds differently for each. They share the leaf.
#[test]
fn a_tie_survives_the_rounding_of_its_times() {
    let mut rng = Rng::with_seed(3);
    let distances = Array2::from_shape_fn((1000, 2), |_| 0.1 + rng.f64());
    let times =
        Array2::from_shape_fn((1000, 1), |_| f64::from(rng.u32(1..1 << 24)) / 2_f64.powi(24));
    let baselines = 0.5 - &distances;
    let rows = &baselines + distances / times;
    let case = Case { model: chain(2, 0.5), rows, baselines, what: "ties".into() };
    let wanted: Vec<_> = (0..1000).map(|row| (row, Array2::from_elem((2, 1), 0.5))).collect();
    case.check_every_walk(|| case.explainer(&IgOptions::default()), case.batch(), &wanted);
}

/// With more features than slots, and beyond the oracle's reach, the general walk is the reference.
#[test]
fn the_walks_agree_on_wide_models() {
    for (seed, categorical) in [0, 0, 10, 70].into_iter().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        let shape =
            Shape { features: 70, categorical, outputs: 2, trees: 8, depth: 8, growth: 0.9 };
        let model = random_model(&mut rng, shape);
        let mut draw = || {
            // Most real categories have small codes, which take a way of their own.
            let tame =
                |value: f64| if value.is_nan() && seed > 0 { value } else { value.min(64.0) };
            let rows = random_rows(&mut rng, shape, 70);
            rows.mapv(|value| if value.is_infinite() { 1.0 } else { tame(value) })
        };
        let rows = draw();
        let baselines = draw();
        let case = Case { model, rows, baselines, what: format!("seed {seed}") };
        let table = Background::new(case.baselines.slice(s![..2, ..])).unwrap();
        for (background, batch) in
            [(Background::paired(), case.batch()), (table, case.rows.view().into())]
        {
            let explainer = || TreeIg::new(&case.model, &background).unwrap();
            let wanted = explainer().with_walk(WalkKind::General).unwrap().explain(batch).unwrap();
            let wanted: Vec<_> =
                wanted.values.outer_iter().map(|row| row.to_owned()).enumerate().collect();
            case.check_every_walk(explainer, batch, &wanted);
        }
    }
}

/// Only the end of a chain is worth 1. Features that all tie, or all switch, share it equally.
#[test]
fn a_path_of_any_length_is_shared_equally() {
    for depth in [29, 30, 31, 255, 256] {
        for switching in [vec![], (0..depth).collect()] {
            let case = Case {
                model: chain(depth, 0.5),
                rows: Array2::ones((3, depth)),
                baselines: Array2::zeros((3, depth)),
                what: format!("depth {depth}, {} switching", switching.len()),
            };
            let options = IgOptions { switching, ..IgOptions::default() };
            let wanted = [(2, Array2::from_elem((depth, 1), 1.0 / depth as f64))];
            case.check_every_walk(|| case.explainer(&options), case.batch(), &wanted);
        }
    }
}

/// In the largest tree that the sweep takes, every lane parts at nearly every split.
#[test]
fn a_full_tree_of_switches_is_interventional_shap() {
    let shape =
        Shape { features: 300, categorical: 0, outputs: 1, trees: 1, depth: 8, growth: 1.0 };
    let case = Case {
        model: random_model(&mut Rng::with_seed(0), shape),
        rows: Array2::from_elem((64, 300), 3.0),
        baselines: Array2::from_elem((64, 300), -3.0),
        what: "a full tree".into(),
    };
    let shap = TreeShap::interventional(&case.model, &Background::paired()).unwrap();
    let wanted = [(63, shap.explain(case.batch()).unwrap().values.index_axis_move(Axis(0), 63))];
    let options = IgOptions { switching: (0..300).collect(), ..IgOptions::default() };
    case.check_every_walk(|| case.explainer(&options), case.batch(), &wanted);
}

/// Left alone, each of these calls would take minutes.
#[test]
fn one_row_against_many_baselines_can_be_stopped() {
    let mut rng = Rng::with_seed(2);
    let shape =
        Shape { features: 16, categorical: 0, outputs: 1, trees: 30, depth: 9, growth: 1.0 };
    let mut builder = random_builder(&mut rng, shape);
    builder.task = Link::Sigmoid(1.0).into();
    let model = builder.build().unwrap();
    let baselines = Background::new(Array2::from_elem((100_000, 16), -3.0).view()).unwrap();
    let row = Array2::from_elem((1, 16), 3.0);
    for scale in [Scale::Raw, Scale::Response] {
        let options = IgOptions { scale, switching: (0..15).collect(), ..IgOptions::default() };
        let explainer = TreeIg::with_options(&model, &baselines, &options).unwrap();
        let monitor = Monitor::default();
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(30));
                monitor.stop();
            });
            explainer.explain(Batch::from(row.view()).watched_by(&monitor))
        });
        assert_eq!(outcome, Err(Error::Stopped));
    }
}

#[test]
fn probabilities_and_losses_equal_the_oracle() {
    for link in [Link::Sigmoid(0.7), Link::Softmax(1.0), Link::Identity] {
        for case in cases(50, link.clone()) {
            case.check_against_oracle(
                &IgOptions { scale: Scale::Response, ..IgOptions::default() },
                None,
            );
            let n_outputs = case.model.n_outputs();
            if n_outputs == 1 || link == Link::Softmax(1.0) {
                let n_labels = if link == Link::Softmax(1.0) { n_outputs } else { 2 };
                let labels = (0..case.rows.nrows()).map(|row| (row % n_labels) as f64).collect();
                case.check_against_oracle(
                    &IgOptions { scale: Scale::Loss, ..IgOptions::default() },
                    Some(labels),
                );
            }
        }
    }
}

#[test]
fn swapping_the_ends_changes_the_sign() {
    for mut case in cases(150, Link::Identity) {
        let forward = case.values();
        std::mem::swap(&mut case.rows, &mut case.baselines);
        // Times on the grid mirror exactly unless one lies halfway between two steps.
        assert_close(&-case.values(), &forward, 1e-12, &case.what);
    }
}

#[test]
fn the_order_of_columns_does_not_matter() {
    for case in cases(150, Link::Identity) {
        let last = case.model.n_features() - 1;
        let mut mirrored = case.rewritten(|tree, draft| {
            copy_nodes(tree, draft, |split| Split {
                feature: last - split.feature,
                ..split.clone()
            })
        });
        mirrored.rows.invert_axis(Axis(1));
        mirrored.baselines.invert_axis(Axis(1));
        assert_close(
            &mirrored.values().slice(s![.., ..;-1, ..]),
            &case.values(),
            1e-12,
            &case.what,
        );
    }
}

/// A new root with a copy of the tree on each side is the same function.
#[test]
fn the_shape_of_the_trees_does_not_matter() {
    for case in cases(150, Link::Identity) {
        let reshaped = case.rewritten(|tree, draft| {
            let starts = [1, 1 + tree.nodes().len()];
            draft.split(Split::at_most(case.model.n_features() - 1, 0.5, starts), None);
            for start in starts {
                copy_nodes(tree, draft, |split| Split {
                    children: split.children.map(|child| start + child),
                    ..split.clone()
                });
            }
        });
        assert_close(&reshaped.values(), &case.values(), 1e-12, &case.what);
    }
}

#[test]
fn if_every_feature_switches_it_is_interventional_shap() {
    for case in cases(150, Link::Identity) {
        let options =
            IgOptions { switching: (0..case.model.n_features()).collect(), ..IgOptions::default() };
        let shap = TreeShap::interventional(&case.model, &Background::paired()).unwrap();
        let got = case.explainer(&options).explain(case.batch());
        let wanted = shap.explain(case.batch());
        assert_close(&got.unwrap().values, &wanted.unwrap().values, 1e-12, &case.what);
    }
}

#[test]
fn several_baselines_give_the_weighted_mean_of_each() {
    for case in cases(60, Link::Sigmoid(1.0)) {
        let table = case.baselines.slice(s![..case.rows.nrows().min(3), ..]);
        let baselines = Background::weighted(table, &[3.0, 0.0, 1.0][..table.nrows()]).unwrap();
        for scale in [Scale::Raw, Scale::Response] {
            let explainer = TreeIg::with_options(
                &case.model,
                &baselines,
                &IgOptions { scale, ..IgOptions::default() },
            )
            .unwrap();
            let mean = explainer.explain(case.rows.view()).unwrap();
            let mut wanted = Array3::zeros(mean.values.dim());
            let each_baseline = explainer.explain_each_baseline(case.rows.view()).unwrap();
            let (_, weights) = baselines.table().unwrap();
            for (each, &weight) in each_baseline.iter().zip(weights) {
                wanted.scaled_add(weight, &each.values);
            }
            assert_close(&mean.values, &wanted, 1e-12, &case.what);
            assert!(mean.additivity_error() < 1e-12, "{}", case.what);
        }
    }
}

#[test]
fn a_trace_is_in_order_and_adds_up_to_each_features_value() {
    for (case, scale) in
        cases(80, Link::Sigmoid(1.0)).zip([Scale::Raw, Scale::Response].into_iter().cycle())
    {
        let explainer = case.explainer(&IgOptions { scale, ..IgOptions::default() });
        let wanted = explainer.explain(case.batch()).unwrap().values;
        let mut totals = Array3::zeros(wanted.dim());
        for (row, trace) in explainer.trace(case.batch()).unwrap().into_iter().enumerate() {
            assert!(
                trace.events.is_sorted_by_key(|event| event.crossing.map(|crossing| crossing.time))
            );
            for event in trace.events {
                totals
                    .slice_mut(s![row, event.feature, ..])
                    .scaled_add(1.0, &Array1::from(event.jump));
            }
        }
        assert_close(&totals, &wanted, 1e-12, &case.what);
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let mut rng = Rng::with_seed(1);
    let shape =
        Shape { features: 12, categorical: 1, outputs: 2, trees: 200, depth: 8, growth: 0.9 };
    let model = random_model(&mut rng, shape);
    let rows = random_rows(&mut rng, shape, 1200);
    let explainer =
        TreeIg::new(&model, &Background::new(rows.slice(s![..2, ..])).unwrap()).unwrap();
    let on = |threads| on_threads(threads, || explainer.explain(rows.view()));
    assert!(on(1) == on(5));
}
