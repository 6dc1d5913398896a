//! Holds every walk to brute force on seeded random models, at every SIMD level.

use treeshap_core::ndarray::{Array1, Array2, Axis};
use treeshap_core::oracle::{Coalitions, Game};
use treeshap_core::*;
use treeshap_testkit::*;

/// Around the widths of a vector and of a tile.
const BATCH_SIZES: [usize; 12] = [1, 2, 3, 7, 8, 9, 17, 63, 64, 65, 130, 600];
const TABLE_SIZES: [usize; 7] = [1, 2, 5, 17, 64, 65, 150];

#[derive(Clone, Copy)]
enum Against {
    Covers,
    Background,
    Paired,
}

struct Case {
    seed: u64,
    model: Ensemble,
    rows: Array2<f64>,
    background: Option<Background>,
    references: Option<Array2<f64>>,
    labels: Option<Array1<f64>>,
    groups: Option<Groups>,
    scale: Scale,
    table_bytes: Option<usize>,
}

impl Case {
    /// Every fifth case has groups. A `scale` other than raw gives the model a link.
    fn new(seed: u64, shape: fn(&mut Rng) -> Shape, against: Against, scale: Scale) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let shape = shape(rng);
        let mut builder = random_builder(rng, shape);
        if scale != Scale::Raw {
            builder.task =
                if shape.outputs == 1 { Link::Sigmoid(0.7) } else { Link::Softmax(1.5) }.into();
        }
        let model = builder.build().unwrap();
        let n_rows = BATCH_SIZES[seed as usize % BATCH_SIZES.len()];
        let table = random_rows(rng, shape, TABLE_SIZES[seed as usize % TABLE_SIZES.len()]);
        let mut weights: Vec<f64> = table.rows().into_iter().map(|_| rng.u8(..4).into()).collect();
        weights[0] = 0.5;
        let (background, references) = match against {
            Against::Covers => (None, None),
            Against::Background if rng.bool() => (Background::new(table.view()).ok(), None),
            Against::Background => (Background::weighted(table.view(), &weights).ok(), None),
            Against::Paired => (Some(Background::paired()), Some(random_rows(rng, shape, n_rows))),
        };
        let labels =
            (scale == Scale::Loss).then(|| (0..n_rows).map(|_| rng.u8(..2).into()).collect());
        let groups = (seed % 5 == 4).then(|| random_groups(rng, &model));
        Self {
            seed,
            rows: random_rows(rng, shape, n_rows),
            model,
            background,
            references,
            labels,
            groups,
            scale,
            table_bytes: [None, None, Some(0), Some(5000)][rng.usize(..4)],
        }
    }

    fn batch(&self) -> Batch<'_> {
        let references = self.references.as_ref().map(|rows| rows.view().into());
        Batch {
            references,
            labels: self.labels.as_ref().map(|y| y.view()),
            ..self.rows.view().into()
        }
    }

    fn explainer(&self, mut options: ShapOptions) -> TreeShap {
        options.scale = self.scale;
        options.groups.clone_from(&self.groups);
        options.table_bytes = self.table_bytes;
        TreeShap::with_options(&self.model, self.background.as_ref(), &options).unwrap()
    }

    /// Brute force for a few rows, spread over the batch and including the last.
    fn oracle(&self) -> Vec<(usize, Coalitions)> {
        let by_oracle = |row: usize| {
            let own = self.references.as_ref().map(|all| Background::row(&all.row(row).to_vec()));
            let game = Game::new(
                &self.model,
                &self.rows.row(row).to_vec(),
                own.as_ref().or(self.background.as_ref()),
            );
            let label = self.labels.as_ref().map_or(0.0, |labels| labels[row]);
            let game = game
                .and_then(|game| game.grouped(self.groups.as_ref())?.on_scale(self.scale, label));
            (row, game.unwrap().coalitions().unwrap())
        };
        (0..self.rows.nrows())
            .rev()
            .step_by(self.rows.nrows().div_ceil(if self.model.n_features() > 8 { 3 } else { 12 }))
            .map(by_oracle)
            .collect()
    }

    /// The walks that can take this case without making the test slow; `None` lets the costs choose.
    fn walks(&self) -> Vec<Option<Walk>> {
        let table = self.background.as_ref().map(Background::table);
        let forced = match table {
            _ if self.scale != Scale::Raw => vec![],
            None => vec![Walk::Lanes, Walk::OneRow, Walk::Pieces],
            Some(None) => vec![Walk::Lanes, Walk::Pairs],
            Some(Some((table, _))) if self.rows.nrows() * table.nrows() > 1200 => {
                vec![Walk::Crowd, Walk::Patterns, Walk::Pieces]
            }
            Some(Some(_)) => {
                vec![Walk::Lanes, Walk::Pairs, Walk::Crowd, Walk::Patterns, Walk::Pieces]
            }
        };
        forced.into_iter().map(Some).chain([None]).collect()
    }

    fn check(&self) {
        let wanted = self.oracle();
        for walk in self.walks() {
            for index in [Index::Shapley, Index::Banzhaf] {
                self.check_values(walk, index, &wanted);
            }
            if self.scale == Scale::Raw && walk != Some(Walk::Crowd) {
                self.check_interactions(walk, &wanted);
            }
        }
    }

    fn check_values(&self, walk: Option<Walk>, index: Index, wanted: &[(usize, Coalitions)]) {
        let mut explainer = self.explainer(ShapOptions { index, walk, ..Default::default() });
        let values_of = |(_, game): &(usize, Coalitions)| match index {
            Index::Shapley => game.shapley_values(),
            Index::Banzhaf => game.banzhaf_values(),
        };
        let values: Vec<_> = wanted.iter().map(values_of).collect();
        for level in SimdLevel::available() {
            explainer = explainer.with_simd_level(level);
            let got = explainer.explain(self.batch()).unwrap();
            let what = format!("seed {}, {walk:?}, {index:?}, {level}", self.seed);
            assert!(index == Index::Banzhaf || got.additivity_error() < 1e-12, "{what}");
            for ((row, game), values) in wanted.iter().zip(&values) {
                let worths = game.values();
                let everyone = worths.nrows() - 1;
                assert_close(&got.values.index_axis(Axis(0), *row), values, 1e-12, &what);
                assert_close(&got.base_values.row(*row), &worths.row(0), 1e-12, &what);
                assert_close(&got.predictions.row(*row), &worths.row(everyone), 1e-12, &what);
            }
        }
    }

    fn check_interactions(&self, walk: Option<Walk>, wanted: &[(usize, Coalitions)]) {
        let groups = self.groups.clone();
        let options = InteractionOptions { groups, table_bytes: self.table_bytes, walk };
        let background = self.background.as_ref();
        let mut explainer =
            ShapInteractions::with_options(&self.model, background, &options, &Monitor::default())
                .unwrap();
        let matrices: Vec<_> = wanted.iter().map(|(_, game)| game.interactions()).collect();
        for level in SimdLevel::available() {
            explainer = explainer.with_simd_level(level);
            let got = explainer.explain(self.batch()).unwrap().matrices;
            let what = format!("seed {}, {walk:?}, interactions, {level}", self.seed);
            for ((row, _), matrix) in wanted.iter().zip(&matrices) {
                assert_close(&got.index_axis(Axis(0), *row), matrix, 1e-12, &what);
            }
        }
    }
}

/// Paths with more than eight players, which take wider tables.
fn deep(_: &mut Rng) -> Shape {
    Shape { features: 11, categorical: 2, outputs: 2, trees: 2, depth: 16, growth: 0.72 }
}

fn check_raw(against: Against) {
    (0..168).for_each(|seed| Case::new(seed, Shape::small, against, Scale::Raw).check());
    (0..24).for_each(|seed| Case::new(seed, deep, against, Scale::Raw).check());
}

#[test]
fn path_dependent_values_equal_brute_force() {
    check_raw(Against::Covers);
    // With more than twelve players on a path, a tree is cut into layers.
    let deeper =
        |rng: &mut Rng| Shape { features: 15, depth: 34, growth: 0.57, trees: 12, ..deep(rng) };
    (0..4).for_each(|seed| Case::new(5 * seed, deeper, Against::Covers, Scale::Raw).check());
}

#[test]
fn values_against_a_table_equal_brute_force() {
    check_raw(Against::Background);
}

#[test]
fn values_of_a_model_with_combinations_equal_brute_force() {
    for seed in 0..48 {
        let rng = &mut Rng::with_seed(seed);
        let (model, values) = random_combined(rng, 4);
        let table = rows_among(rng, &values, TABLE_SIZES[seed as usize % TABLE_SIZES.len()]);
        let case = Case {
            seed,
            rows: rows_among(rng, &values, BATCH_SIZES[seed as usize % BATCH_SIZES.len()]),
            background: Background::new(table.view()).ok(),
            references: None,
            labels: None,
            groups: (seed % 5 == 4).then(|| random_groups(rng, &model)),
            scale: Scale::Raw,
            table_bytes: None,
            model,
        };
        let wanted = case.oracle();
        case.check_values(None, Index::Shapley, &wanted);
        case.check_values(None, Index::Banzhaf, &wanted);
        case.check_interactions(None, &wanted);
    }
}

/// Such a background is counted in several chunks, and only its histograms fit the middle budget.
#[test]
fn values_against_a_large_table_equal_brute_force() {
    let shape = |_: &mut Rng| Shape {
        features: 4,
        categorical: 1,
        outputs: 2,
        trees: 3,
        depth: 5,
        growth: 0.9,
    };
    for (seed, table_bytes) in [(0, None), (2, Some(0)), (3, Some(12_000))] {
        let mut case = Case::new(seed, shape, Against::Background, Scale::Raw);
        let rng = &mut Rng::with_seed(seed);
        let shape = shape(rng);
        let weights: Vec<f64> = (0..2101).map(|_| rng.f64()).collect();
        let table = random_rows(rng, shape, weights.len());
        case.background = Some(Background::weighted(table.view(), &weights).unwrap());
        case.table_bytes = table_bytes;
        case.check();
    }
}

/// Every split of a level is the same, so the whole tree is one piece.
#[test]
fn an_oblivious_tree_equals_brute_force() {
    let shape = |_: &mut Rng| Shape {
        features: 5,
        categorical: 0,
        outputs: 1,
        trees: 1,
        depth: 1,
        growth: 1.0,
    };
    let rng = &mut Rng::with_seed(0);
    let mut tree = TreeBuilder::new(Outputs::One(0));
    for node in 0..127_usize {
        let level = (node + 1).ilog2() as usize;
        let children = [2 * node + 1, 2 * node + 2];
        tree.split(Split::at_most(level % 5, level as f64 / 2.0 - 1.0, children), None);
    }
    for _ in 0..128 {
        tree.leaf([rng.f64()], Some(rng.f64()));
    }
    for (seed, against) in
        [(0, Against::Background), (3, Against::Background), (6, Against::Covers)]
    {
        let case = Case::new(seed, shape, against, Scale::Raw);
        Case { model: single_tree(5, &tree), ..case }.check();
    }
}

#[test]
fn paired_values_equal_brute_force() {
    check_raw(Against::Paired);
}

fn scaled_cases() -> impl Iterator<Item = Case> {
    let kinds = [Against::Background, Against::Paired]
        .into_iter()
        .flat_map(|against| [(against, Scale::Response), (against, Scale::Loss)]);
    kinds.flat_map(|(against, scale)| {
        (0..21).map(move |seed| Case::new(seed, Shape::small, against, scale))
    })
}

#[test]
fn probabilities_and_losses_equal_brute_force() {
    scaled_cases().for_each(|case| case.check());
}

#[test]
fn rescaled_values_add_up_to_the_result() {
    for case in scaled_cases() {
        let [exact, rescaled] = [false, true].map(|rescale| {
            case.explainer(ShapOptions { rescale, ..Default::default() })
                .explain(case.batch())
                .unwrap()
        });
        assert_eq!(
            (rescaled.method, &rescaled.predictions),
            (Method::Rescaled, &exact.predictions)
        );
        assert!(rescaled.additivity_error() < 1e-12, "seed {}", case.seed);
    }
}

/// shap's definition: each background row's raw values, times the slope of the link between the two.
#[test]
fn rescaled_values_are_raw_values_times_slopes() {
    let small: fn(&mut Rng) -> Shape = |rng| Shape { outputs: 1, ..Shape::small(rng) };
    let long: fn(&mut Rng) -> Shape = |rng| Shape { outputs: 1, features: 10, ..deep(rng) };
    for (seed, shape) in (0..28).map(|seed| (seed, small)).chain([(3, long), (9, long)]) {
        let case = Case::new(seed, shape, Against::Background, Scale::Response);
        let last = case.rows.nrows() - 1;
        let (table, weights) = case.background.as_ref().unwrap().table().unwrap();
        let probability = |raw: f64| 1.0 / (1.0 + (-0.7 * raw).exp());
        let terms = table.rows().into_iter().zip(weights).map(|(reference, weight)| {
            let reference = Background::row(&reference.to_vec());
            let game = Game::new(&case.model, &case.rows.row(last).to_vec(), Some(&reference));
            let game = game.unwrap().grouped(case.groups.as_ref()).unwrap().coalitions().unwrap();
            let from = game.values()[[0, 0]];
            let to = game.values()[[game.values().nrows() - 1, 0]];
            let slope = if (to - from).abs() < 1e-9 {
                0.7 * probability(to) * (1.0 - probability(to))
            } else {
                (probability(to) - probability(from)) / (to - from)
            };
            game.shapley_values() * (weight * slope)
        });
        let wanted = terms.reduce(|sum, term| sum + term).unwrap();
        for walk in [Some(Walk::Patterns), Some(Walk::Pairs)] {
            let mut explainer =
                case.explainer(ShapOptions { rescale: true, walk, ..Default::default() });
            for level in SimdLevel::available() {
                explainer = explainer.with_simd_level(level);
                let got = explainer.explain(case.batch()).unwrap();
                let what = format!("seed {seed}, {walk:?}, {level}");
                // Where the two ends meet, the slope is a difference quotient.
                assert_close(&got.values.index_axis(Axis(0), last), &wanted, 1e-9, &what);
                assert!(got.additivity_error() < 1e-12, "{what}");
            }
        }
    }
}

#[test]
fn the_mean_absolute_matrix_is_the_mean_of_the_matrices() {
    for seed in 0..24 {
        let case = Case::new(seed, Shape::small, Against::Background, Scale::Raw);
        let explainer =
            ShapInteractions::new(&case.model, case.background.as_ref(), case.groups.as_ref())
                .unwrap();
        let wanted = explainer.explain(case.batch()).unwrap().matrices.abs().mean_axis(Axis(0));
        assert_close(
            &explainer.mean_absolute(case.batch()).unwrap(),
            &wanted.unwrap(),
            1e-12,
            "mean",
        );
    }
}

/// A few long paths over many features.
fn wide(outputs: usize, trees: usize, depth: usize) -> Shape {
    Shape { features: 90, categorical: 9, outputs, trees, depth, growth: 0.59 }
}

/// Beyond brute force, the kernels for a table and for pairs, which share no formula, must agree.
#[test]
fn a_table_gives_the_mean_of_its_rows_on_wide_trees() {
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let depth = 20 + 3 * seed as usize;
        let shape = wide(1, 12, depth);
        let model = random_model(&mut rng, shape);
        let rows = random_rows(&mut rng, shape, 70);
        let table = random_rows(&mut rng, shape, 80);
        let paired = TreeShap::interventional(&model, &Background::paired()).unwrap();
        let mut mean = ndarray::Array3::zeros((70, 90, 1));
        for reference in table.rows() {
            let batch = Batch::paired(rows.view(), reference.broadcast((70, 90)).unwrap());
            mean += &(paired.explain(batch).unwrap().values / 80.0);
        }
        let background = Background::new(table.view()).unwrap();
        for walk in [None, Some(Walk::Crowd), Some(Walk::Patterns), Some(Walk::Pieces)] {
            let options = ShapOptions { walk, ..Default::default() };
            let explainer = TreeShap::with_options(&model, Some(&background), &options).unwrap();
            let got = explainer.explain(rows.view()).unwrap();
            assert_close(&got.values, &mean, 1e-12, &format!("seed {seed}, {walk:?}"));
        }
    }
}

/// The same for interactions, with more patterns at a leaf than one word has bits.
#[test]
fn patterns_give_the_pair_walks_interactions_on_wide_trees() {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let depth = 14 + 8 * seed as usize;
        let shape = wide(2, 6, depth);
        let model = random_model(&mut rng, shape);
        let rows = random_rows(&mut rng, shape, 9);
        let background = Background::new(random_rows(&mut rng, shape, 150).view()).unwrap();
        let by = |walk| {
            let options = InteractionOptions { walk: Some(walk), ..Default::default() };
            ShapInteractions::with_options(&model, Some(&background), &options, &Monitor::default())
                .unwrap()
        };
        let wanted = by(Walk::Pairs).explain(rows.view()).unwrap().matrices;
        for level in SimdLevel::available() {
            let got = by(Walk::Patterns).with_simd_level(level).explain(rows.view()).unwrap();
            assert_close(&got.matrices, &wanted, 1e-12, &format!("seed {seed}, {level:?}"));
        }
    }
}
