//! Holds every kernel to brute force on seeded random models, at every SIMD level.

use treeshap_core::ndarray::{Array2, Axis};
use treeshap_core::oracle::Coalitions;
use treeshap_core::*;
use treeshap_testkit::*;

/// Around the widths of a vector and of a tile.
const BATCH_SIZES: [usize; 12] = [1, 2, 3, 7, 8, 9, 17, 63, 64, 65, 130, 300];

/// Checks up to 12 rows, spread over the batch and including the last.
fn check(
    seed: u64,
    mut explainer: TreeShap,
    batch: Batch<'_>,
    oracle: impl Fn(usize) -> Coalitions,
) {
    let rows = (0..batch.n_rows()).rev().step_by(batch.n_rows().div_ceil(12));
    let wanted: Vec<_> = rows.map(|row| (row, oracle(row))).collect();
    for level in SimdLevel::available() {
        explainer = explainer.with_simd_level(level);
        let got = explainer.explain(batch).unwrap();
        assert!(got.additivity_error() < 1e-12, "seed {seed}, {level}");
        for (row, wanted) in &wanted {
            let what = format!("seed {seed}, {level}, row {row}");
            let (coalitions, all) = (wanted.values(), wanted.values().nrows() - 1);
            assert_close(
                &got.values.index_axis(Axis(0), *row),
                &wanted.shapley_values(),
                1e-12,
                &what,
            );
            assert_close(&got.base_values.row(*row), &coalitions.row(0), 1e-12, &what);
            assert_close(&got.predictions.row(*row), &coalitions.row(all), 1e-12, &what);
        }
    }
}

struct Case {
    rng: Rng,
    shape: Shape,
    model: Ensemble,
    rows: Array2<f64>,
}

impl Case {
    fn new(seed: u64, shape: impl FnOnce(&mut Rng) -> Shape) -> Self {
        let mut rng = Rng::with_seed(seed);
        let shape = shape(&mut rng);
        let model = random_model(&mut rng, shape);
        let rows = random_rows(&mut rng, shape, BATCH_SIZES[seed as usize % BATCH_SIZES.len()]);
        Self { rng, shape, model, rows }
    }

    fn row(&self, row: usize) -> Vec<f64> {
        self.rows.row(row).to_vec()
    }

    fn check_path_dependent(&self, seed: u64) {
        let explainer = TreeShap::path_dependent(&self.model).unwrap();
        let oracle = |row| Coalitions::path_dependent(&self.model, &self.row(row)).unwrap();
        check(seed, explainer, self.rows.view().into(), oracle);
    }

    fn check_table(&mut self, seed: u64, n_background: usize) {
        let table = random_rows(&mut self.rng, self.shape, n_background);
        let mut weights: Vec<f64> = (0..n_background).map(|_| self.rng.u8(..4).into()).collect();
        weights[0] = 0.5;
        let background = match self.rng.bool() {
            true => Background::weighted(table.view(), &weights).unwrap(),
            false => Background::new(table.view()).unwrap(),
        };
        let explainer = TreeShap::interventional(&self.model, &background).unwrap();
        let oracle =
            |row| Coalitions::interventional(&self.model, &self.row(row), &background).unwrap();
        check(seed, explainer, self.rows.view().into(), oracle);
    }

    fn check_paired(&mut self, seed: u64) {
        let references = random_rows(&mut self.rng, self.shape, self.rows.nrows());
        let explainer = TreeShap::interventional(&self.model, &Background::paired()).unwrap();
        check(seed, explainer, Batch::paired(self.rows.view(), references.view()), |row| {
            let reference = Background::row(&references.row(row).to_vec());
            Coalitions::interventional(&self.model, &self.row(row), &reference).unwrap()
        });
    }
}

/// Paths with more than eight players, which take wider tables.
fn deep(_: &mut Rng) -> Shape {
    Shape { features: 11, categorical: 2, outputs: 2, trees: 2, depth: 16, growth: 0.72 }
}

#[test]
fn path_dependent_values_equal_brute_force() {
    (0..240).for_each(|seed| Case::new(seed, Shape::small).check_path_dependent(seed));
    (0..12).for_each(|seed| Case::new(seed, deep).check_path_dependent(seed));
}

#[test]
fn values_against_a_table_equal_brute_force() {
    let sizes = [1, 2, 5, 17, 64, 65, 150];
    (0..252)
        .for_each(|seed| Case::new(seed, Shape::small).check_table(seed, sizes[seed as usize % 7]));
    (0..24).for_each(|seed| Case::new(seed, deep).check_table(seed, sizes[seed as usize % 7]));
}

#[test]
fn paired_values_equal_brute_force() {
    (0..240).for_each(|seed| Case::new(seed, Shape::small).check_paired(seed));
    (0..24).for_each(|seed| Case::new(seed, deep).check_paired(seed));
}

/// Beyond brute force, the kernels for a table and for pairs, which share no formula, must agree.
#[test]
fn a_table_gives_the_mean_of_its_rows_on_wide_trees() {
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let depth = 20 + 3 * seed as usize;
        let shape =
            Shape { features: 90, categorical: 9, outputs: 1, trees: 12, depth, growth: 0.59 };
        let model = random_model(&mut rng, shape);
        let (rows, table) = (random_rows(&mut rng, shape, 70), random_rows(&mut rng, shape, 80));
        let paired = TreeShap::interventional(&model, &Background::paired()).unwrap();
        let mut mean = ndarray::Array3::zeros((70, 90, 1));
        for reference in table.rows() {
            let batch = Batch::paired(rows.view(), reference.broadcast((70, 90)).unwrap());
            mean += &(paired.explain(batch).unwrap().values / 80.0);
        }
        let explainer = TreeShap::interventional(&model, &Background::new(table.view()).unwrap());
        let got = explainer.unwrap().explain(rows.view()).unwrap();
        assert_close(&got.values, &mean, 1e-12, &format!("seed {seed}"));
    }
}
