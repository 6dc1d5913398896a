//! Holds k-SII values to their definition on seeded random models, at every SIMD level.

use treeshap_core::ndarray::{Array2, ArrayView2, Axis, array, s};
use treeshap_core::oracle::Game;
use treeshap_core::*;
use treeshap_testkit::*;

const BATCH_SIZES: [usize; 7] = [1, 2, 5, 9, 40, 65, 130];
const BACKGROUND_SIZES: [usize; 5] = [1, 2, 17, 65, 300];

fn binomial(n: usize, k: usize) -> f64 {
    (0..k).map(|at| (n - at) as f64 / (at + 1) as f64).product()
}

fn size(set: usize) -> usize {
    set.count_ones() as usize
}

/// Every subset of `set`, with players as bits.
fn parts_of(set: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(set), move |&part| part.checked_sub(1).map(|less| less & set))
}

/// The Shapley interaction index of each set, from the value of each coalition.
fn interaction_indices(game: ArrayView2<'_, f64>) -> Array2<f64> {
    let everyone = game.nrows() - 1;
    Array2::from_shape_fn(game.dim(), |(set, output)| {
        let n_others = size(everyone & !set);
        let joint_effect = |known: usize| -> f64 {
            let sign = |part: usize| (-1.0_f64).powi(size(set & !part) as i32);
            parts_of(set).map(|part| sign(part) * game[[known | part, output]]).sum()
        };
        let weighted = |known| joint_effect(known) / binomial(n_others, size(known));
        parts_of(everyone & !set).map(weighted).sum::<f64>() / (n_others + 1) as f64
    })
}

/// The n-Shapley value of each set, by the recursion over orders that defines it.
fn k_sii(game: ArrayView2<'_, f64>, order: usize) -> Array2<f64> {
    let mut bernoulli = vec![1.0];
    for n in 1..order {
        let earlier: f64 = (0..n).map(|k| binomial(n + 1, k) * bernoulli[k]).sum();
        bernoulli.push(-earlier / (n + 1) as f64);
    }
    let indices = interaction_indices(game);
    let mut values = Array2::zeros(game.dim());
    for set in (1..game.nrows()).filter(|&set| size(set) <= order) {
        for part in parts_of(set).filter(|&part| part != 0) {
            values.row_mut(part).scaled_add(bernoulli[size(set) - size(part)], &indices.row(set));
        }
    }
    values
}

/// One row's values for every set of `n_players`, by its bits.
fn by_bits(found: &SubsetValues, row: usize, n_players: usize) -> Array2<f64> {
    let row = &found.rows[row];
    let mut values = Array2::zeros((1 << n_players, row.rest.len()));
    for (&subset, of_subset) in row.subsets.iter().zip(row.values.rows()) {
        let players = found.subsets.players(subset as usize);
        assert_eq!(found.subsets.find(players), Some(subset as usize));
        values.row_mut(players.iter().map(|player| 1 << player.0).sum()).assign(&of_subset);
    }
    values
}

struct Case {
    seed: u64,
    model: Ensemble,
    rows: Array2<f64>,
    background: Option<Background>,
    references: Option<Array2<f64>>,
    options: InteractionOptions,
    order: usize,
}

impl Case {
    /// Path-dependent, weighted and paired in turn. `draw` gives some rows.
    fn new(
        seed: u64,
        rng: &mut Rng,
        model: Ensemble,
        draw: impl Fn(&mut Rng, usize) -> Array2<f64>,
    ) -> Self {
        let rows = draw(rng, BATCH_SIZES[seed as usize % BATCH_SIZES.len()]);
        let table = draw(rng, BACKGROUND_SIZES[seed as usize % BACKGROUND_SIZES.len()]);
        let mut weights: Vec<f64> = (0..table.nrows()).map(|_| rng.u8(..4).into()).collect();
        weights[0] = 0.5;
        let (background, references) = match seed % 4 {
            0 if !model.has_combinations() => (None, None),
            1 => (Some(Background::paired()), Some(draw(rng, rows.nrows()))),
            _ => (Some(Background::weighted(table.view(), &weights).unwrap()), None),
        };
        let options = InteractionOptions {
            groups: (rng.u8(..5) == 0).then(|| random_groups(rng, &model)),
            table_bytes: (rng.u8(..4) == 0).then_some(1),
            walk: None,
        };
        let order = rng.usize(1..=model.n_features() + 1);
        Self { seed, model, rows, background, references, options, order }
    }

    fn random(seed: u64, shape: impl Fn(&mut Rng) -> Shape) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let shape = shape(rng);
        let model = random_model(rng, shape);
        Self::new(seed, rng, model, |rng, n_rows| random_rows(rng, shape, n_rows))
    }

    fn batch(&self) -> Batch<'_> {
        match &self.references {
            Some(references) => Batch::paired(self.rows.view(), references.view()),
            None => self.rows.view().into(),
        }
    }

    fn explainer(&self) -> SubsetInteractions {
        let Self { model, background, order, options, .. } = self;
        SubsetInteractions::with_options(
            model,
            background.as_ref(),
            *order,
            options,
            Monitor::idle(),
        )
        .unwrap()
    }

    fn explain(&self) -> SubsetValues {
        self.explainer().explain(self.batch(), &Selection::default()).unwrap()
    }

    fn game(&self, row: usize) -> Array2<f64> {
        let own = self.references.as_ref().map(|all| Background::row(&all.row(row).to_vec()));
        let background = own.as_ref().or(self.background.as_ref());
        let game = Game::new(&self.model, &self.rows.row(row).to_vec(), background).unwrap();
        game.grouped(self.options.groups.as_ref())
            .unwrap()
            .coalitions()
            .unwrap()
            .values()
            .to_owned()
    }

    /// Checks the first, the middle and the last row.
    fn check(&self) {
        let explain = |level| {
            self.explainer().with_simd_level(level).explain(self.batch(), &Selection::default())
        };
        let at_levels: Vec<_> = SimdLevel::available().into_iter().map(explain).collect();
        let mut rows = vec![0, self.rows.nrows() / 2, self.rows.nrows() - 1];
        rows.dedup();
        for row in rows {
            let game = self.game(row);
            let wanted = k_sii(game.view(), self.order);
            let what = format!("seed {}, order {}, row {row}", self.seed, self.order);
            for found in &at_levels {
                let found = found.as_ref().unwrap();
                assert_close(
                    &by_bits(found, row, game.nrows().ilog2() as usize),
                    &wanted,
                    1e-11,
                    &what,
                );
                assert_close(&found.base_values.row(row), &game.row(0), 1e-12, &what);
                assert_close(
                    &found.predictions.row(row),
                    &game.row(game.nrows() - 1),
                    1e-12,
                    &what,
                );
            }
        }
    }
}

#[test]
fn values_of_every_order_equal_their_definition() {
    for seed in 0..280 {
        Case::random(seed, Shape::small).check();
    }
}

#[test]
fn values_on_long_paths_equal_their_definition() {
    let shape = Shape { features: 9, categorical: 1, outputs: 1, trees: 2, depth: 14, growth: 0.7 };
    for seed in 0..40 {
        Case::random(seed, |_| shape).check();
    }
}

#[test]
fn values_with_combinations_equal_their_definition() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (model, values) = random_combined(rng, 4);
        Case::new(seed, rng, model, |rng, n_rows| rows_among(rng, &values, n_rows)).check();
    }
}

/// Paths too long for brute force, for the hashed patterns and several passes of points.
#[test]
fn order_1_gives_shap_values_and_order_2_the_matrix_with_whole_pairs() {
    for seed in 0..12 {
        let shape =
            Shape { features: 40, categorical: 2, outputs: 2, trees: 8, depth: 24, growth: 0.6 };
        let mut case = Case::random(seed, |_| shape);
        case.options.groups = None;
        let matrix = ShapInteractions::new(&case.model, case.background.as_ref(), None).unwrap();
        let wanted = matrix.explain(case.batch()).unwrap();
        let mut shap_values = wanted.explanation.values.clone();
        let mut matrices = wanted.matrices.clone();
        for order in [1, 2] {
            case.order = order;
            let found = case.explain();
            for (number, row) in found.rows.iter().enumerate() {
                for (&subset, values) in row.subsets.iter().zip(row.values.rows()) {
                    match (order, found.subsets.players(subset as usize)) {
                        (1, [a]) => {
                            shap_values.slice_mut(s![number, a.0, ..]).scaled_add(-1.0, &values)
                        }
                        (_, players) => {
                            let [a, b] = [players[0].0, players[players.len() - 1].0];
                            matrices.slice_mut(s![number, a, b, ..]).scaled_add(-0.5, &values);
                            matrices.slice_mut(s![number, b, a, ..]).scaled_add(-0.5, &values);
                        }
                    }
                }
            }
        }
        assert!(shap_values.iter().chain(&matrices).all(|left| left.abs() < 1e-11), "seed {seed}");
    }
}

#[test]
fn the_top_few_are_the_largest_and_add_up_with_the_rest() {
    for seed in 0..40 {
        let case = Case::random(seed, |rng| Shape { outputs: 1, ..Shape::small(rng) });
        let selection = Selection { min_order: 2, top: Some(3), outputs: None };
        let few = case.explainer().explain(case.batch(), &selection).unwrap();
        let all = case.explain();
        let moves = &few.predictions - &few.base_values;
        for ((few, row), moved) in few.rows.iter().zip(&all.rows).zip(moves) {
            let is_joint = |subset: u32| all.subsets.players(subset as usize).len() > 1;
            let entries = row.subsets.iter().copied().zip(&row.values);
            let mut wanted: Vec<_> = entries.filter(|&(subset, _)| is_joint(subset)).collect();
            wanted.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
            wanted.truncate(3);
            wanted.sort_by_key(|&(subset, _)| subset);
            assert_eq!(few.subsets.iter().copied().zip(&few.values).collect::<Vec<_>>(), wanted);
            assert!((few.values.sum() + few.rest[0] - moved).abs() < 1e-12, "seed {seed}");
        }
    }
}

#[test]
fn sums_of_magnitudes_are_those_of_the_rows_on_any_number_of_threads() {
    let shape = Shape { features: 5, categorical: 1, outputs: 2, trees: 3, depth: 5, growth: 0.9 };
    for seed in [0, 2] {
        let mut case = Case::random(seed, |_| shape);
        case.rows = random_rows(&mut Rng::with_seed(seed), shape, 5000);
        let [one, two] = [1, 2].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| case.explainer().absolute_sums(case.batch()).unwrap())
        });
        assert_eq!(one, two);
        let mut wanted = Array2::zeros(one.dim());
        for row in case.explain().rows {
            for (&subset, values) in row.subsets.iter().zip(row.values.abs().rows()) {
                wanted.index_axis_mut(Axis(1), subset as usize).scaled_add(1.0, &values);
            }
        }
        assert_close(&one, &wanted, 1e-9, "the sums");
    }
}

/// The leaf needs all 16 features from the row, so that at the full order they get it together.
#[test]
fn a_high_order_keeps_its_precision() {
    let model = chain(16, 0.5);
    let background = Background::row(&[0.0; 16]);
    let explainer = SubsetInteractions::new(&model, Some(&background), 16).unwrap();
    let selection = Selection { top: Some(2), ..Selection::default() };
    let found = explainer.explain(Array2::<f64>::ones((1, 16)).view(), &selection).unwrap();
    assert_close(&found.rows[0].values, &array![[0.0], [1.0]], 1e-11, "the two largest");
}

#[test]
fn what_is_too_large_is_refused_with_the_cause() {
    let refusal = |model: &Ensemble, background, order| {
        SubsetInteractions::new(model, background, order).err().unwrap().to_string()
    };
    let model = chain(70, 0.5);
    assert!(refusal(&model, None, 0).contains("1 or more"));
    assert!(refusal(&model, None, usize::MAX).contains("more than 4194304 interactions"));
    assert!(refusal(&model, Some(&Background::row(&[0.0; 70])), 2).contains("the limit is 64"));

    let explainer = SubsetInteractions::new(&model, None, 3).unwrap();
    let rows = Array2::<f64>::zeros((20_000, 70));
    let error = explainer.explain(rows.view(), &Selection::default()).unwrap_err();
    assert!(error.to_string().contains("top few"));
}

#[test]
fn a_path_may_have_64_players_against_a_background() {
    let model = chain(64, 0.5);
    let explainer = SubsetInteractions::new(&model, Some(&Background::row(&[0.0; 64])), 1).unwrap();
    let found = explainer.explain(Array2::<f64>::ones((1, 64)).view(), &Selection::default());
    assert_close(
        &found.unwrap().rows[0].values,
        &Array2::from_elem((64, 1), 1.0 / 64.0),
        1e-14,
        "shares",
    );
}
