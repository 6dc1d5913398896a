//! Seeded random models and assertions for the workspace's tests.

pub use fastrand::Rng;
use treeshap_core::ndarray::{Array2, ArrayRef, Dimension};
use treeshap_core::*;

/// The shape of a random model.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    /// The number of features.
    pub features: usize,
    /// How many of them, counted from the first, are categorical.
    pub categorical: usize,
    /// The number of outputs.
    pub outputs: usize,
    /// The number of trees.
    pub trees: usize,
    /// The most splits on a path.
    pub depth: usize,
    /// The chance that a node above that depth splits.
    pub growth: f64,
}

impl Shape {
    /// Small enough for brute force, with many repeated features.
    pub fn small(rng: &mut Rng) -> Self {
        let features = rng.usize(1..=6);
        let outputs = rng.usize(1..=3);
        let trees = rng.usize(1..=4);
        let depth = rng.usize(1..=7);
        Self {
            features,
            categorical: rng.usize(..=features / 2),
            outputs,
            trees,
            depth,
            growth: 0.8,
        }
    }
}

/// Thresholds and most inputs are multiples of a half, so that inputs often sit on thresholds.
fn on_grid(rng: &mut Rng) -> f64 {
    f64::from(rng.i32(-4..=4)) / 2.0
}

fn category(rng: &mut Rng) -> u32 {
    [0, 1, 2, 3, 4, 5, 63, 64, 70_000][rng.usize(..9)]
}

/// Up to four cuts, two of which may enclose a single number.
fn random_intervals(rng: &mut Rng) -> Intervals {
    let mut cuts: Vec<f64> = (0..rng.usize(1..=3)).map(|_| on_grid(rng)).collect();
    if rng.bool() {
        cuts.push(cuts[0].next_down());
    }
    cuts.sort_by(f64::total_cmp);
    cuts.dedup();
    Intervals { cuts: cuts.into(), starts_inside: rng.bool() }
}

/// A model with zero covers, zero leaves, both missing sides, intervals in every third tree, and
/// scalar and vector leaves in [-1, 1].
pub fn random_model(rng: &mut Rng, shape: Shape) -> Ensemble {
    random_builder(rng, shape).build().unwrap()
}

/// [`random_model`] before it is built.
pub fn random_builder(rng: &mut Rng, shape: Shape) -> EnsembleBuilder {
    let offsets = (0..shape.outputs).map(|_| rng.f64()).collect();
    let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(shape.features)), offsets);
    for tree_number in 0..shape.trees {
        let one = Outputs::One(rng.usize(..shape.outputs));
        let has_vector_leaves = rng.bool();
        let (outputs, width) = if !has_vector_leaves {
            (one, 1)
        } else if shape.outputs >= 3 && tree_number % 2 == 1 {
            (Outputs::Run { first: 1, count: shape.outputs - 1 }, shape.outputs - 1)
        } else {
            (Outputs::All, shape.outputs)
        };
        let has_intervals = tree_number % 3 == 2;
        let mut tree = TreeBuilder::new(outputs);
        let mut depths = vec![0];
        let mut next = 0;
        while let Some(&depth) = depths.get(next) {
            next += 1;
            if depth == shape.depth || rng.f64() > shape.growth {
                let cover = if rng.u8(..6) == 0 { 0.0 } else { 1000_f64.powf(rng.f64()) };
                let scale = if rng.u8(..8) == 0 { 0.0 } else { 1.0 };
                tree.leaf((0..width).map(|_| scale * (2.0 * rng.f64() - 1.0)), Some(cover));
                continue;
            }
            let feature = rng.usize(..shape.features);
            let test = if feature < shape.categorical {
                Test::OneOf((0..rng.usize(..6)).map(|_| category(rng)).collect())
            } else if has_intervals && rng.bool() {
                Test::Within(random_intervals(rng))
            } else {
                Test::AtMost(on_grid(rng))
            };
            let children = [depths.len(), depths.len() + 1];
            tree.split(Split { feature, test, missing: Side::left_if(rng.bool()), children }, None);
            depths.extend([depth + 1; 2]);
        }
        builder.add_tree(&tree).unwrap();
    }
    builder
}

/// The labels of each category of [`random_combined`].
const LABELS: [&str; 3] = ["a", "b", "c"];

/// A model of three hashed categories and then two numbers, whose splits also test combinations of
/// them, as CatBoost's do. With it come the values that each feature is meant to take.
pub fn random_combined(rng: &mut Rng, n_trees: usize) -> (Ensemble, Vec<Vec<f64>>) {
    let mut labelled = Feature { keeps_hashes: true, ..Feature::default() };
    LABELS.iter().for_each(|label| labelled.see_label(label));
    let hashes: Vec<u32> = labelled.seen_labels.keys().copied().collect();
    labelled.categories = Some(Categories::Hashes { hashes: hashes.clone(), labels: Vec::new() });
    let codebook = Codebook::new(&labelled);
    let mut values = vec![LABELS.map(|label| codebook.text(label).unwrap().value).to_vec(); 3];
    values.resize(5, (-4..=4).map(|halves| f64::from(halves) / 2.0).collect());

    let mut schema = Schema::new(Width::Exactly(5));
    schema.features = (0..3).map(|feature| (feature, labelled.clone())).collect();
    schema.combinations = (0..4).map(|_| random_combination(rng, &hashes)).collect();
    let mut builder = EnsembleBuilder::new(schema, vec![rng.f64()]);
    for _ in 0..n_trees {
        let mut tree = TreeBuilder::new(Outputs::One(0));
        for node in 0..7 {
            let feature = rng.usize(..9);
            let test = match feature {
                3 | 4 => Test::AtMost(on_grid(rng)),
                _ => Test::OneOf((0..36).filter(|_| rng.bool()).collect()),
            };
            let children = [2 * node + 1, 2 * node + 2];
            tree.split(Split { feature, test, missing: Side::Left, children }, None);
        }
        (0..8).for_each(|_| tree.leaf([2.0 * rng.f64() - 1.0], Some(1.0)));
        builder.add_tree(&tree).unwrap();
    }
    (builder.build().unwrap(), values)
}

/// A label with up to three more parts, and most of the keys that they can give.
fn random_combination(rng: &mut Rng, hashes: &[u32]) -> Combination {
    let mut parts = vec![Part { input: Input(rng.usize(..3)), takes: Takes::Label, missing: 0 }];
    for _ in 0..rng.usize(1..=3) {
        let input = rng.usize(..5);
        let takes = match input {
            3 | 4 => Takes::Above(on_grid(rng)),
            _ if rng.bool() => Takes::Label,
            _ => Takes::Is(hashes[rng.usize(..hashes.len())]),
        };
        parts.push(Part { input: Input(input), takes, missing: 0 });
    }
    let mut keys = vec![0];
    for part in &parts {
        let terms = if part.takes == Takes::Label { hashes } else { &[0, 1] };
        let extend = |key| terms.iter().map(move |&it| Combination::extend_key(key, it as i32));
        keys = keys.into_iter().flat_map(extend).collect();
    }
    keys.retain(|_| rng.u8(..8) > 0);
    Combination { parts, keys: keys.into() }
}

/// Rows in which each feature has one of its `values`.
pub fn rows_among(rng: &mut Rng, values: &[Vec<f64>], n_rows: usize) -> Array2<f64> {
    let shape = (n_rows, values.len());
    Array2::from_shape_fn(shape, |(_, feature)| *rng.choice(&values[feature]).unwrap())
}

/// Rows with values on and between thresholds, NaN, infinities and unknown categories.
pub fn random_rows(rng: &mut Rng, shape: Shape, n_rows: usize) -> Array2<f64> {
    Array2::from_shape_fn((n_rows, shape.features), |(_, feature)| match rng.u8(..40) {
        0..3 => f64::NAN,
        3 => f64::INFINITY,
        4 => f64::NEG_INFINITY,
        5..35 if feature < shape.categorical => f64::from(category(rng)),
        5..22 => on_grid(rng),
        _ => 5.0 * rng.f64() - 2.5,
    })
}

/// Puts about two thirds of the features into one of two groups.
pub fn random_groups(rng: &mut Rng, model: &Ensemble) -> Groups {
    let mut members = [Vec::new(), Vec::new(), Vec::new()];
    (0..model.n_features()).for_each(|feature| members[rng.usize(..3)].push(feature.to_string()));
    let groups = ["a", "b"].into_iter().zip(members).filter(|(_, members)| !members.is_empty());
    Groups::new(model.schema(), groups).unwrap()
}

/// One tree in which split `i` tests feature `i` at 0.5. High values go on down, with `share` of
/// the cover, to a leaf of 1. Every other leaf is 0.
pub fn chain(depth: usize, share: f64) -> Ensemble {
    let mut tree = TreeBuilder::new(Outputs::One(0));
    for level in 0..depth {
        // Only siblings' covers are compared, so they need not shrink with depth.
        tree.split(Split::at_most(level, 0.5, [2 * level + 1, 2 * level + 2]), Some(share));
        tree.leaf([0.0], Some(1.0 - share));
    }
    tree.leaf([1.0], Some(share));
    single_tree(depth, &tree)
}

/// The manual's worked example: the root splits on group, its low side on plan (leaves 10 and 30)
/// and its high side on usage (50 and 90).
pub fn worked_example() -> Ensemble {
    let mut tree = TreeBuilder::new(Outputs::One(0));
    for feature in 0..3 {
        tree.split(Split::at_most(feature, 0.5, [2 * feature + 1, 2 * feature + 2]), None);
    }
    for (value, cover) in [(10.0, 3.0), (30.0, 1.0), (50.0, 2.0), (90.0, 4.0)] {
        tree.leaf([value], Some(cover));
    }
    single_tree(3, &tree)
}

/// The worked example's ten background rows, against which (1, 1, 1) gets 23, 3 and 12.
pub fn worked_customers() -> Array2<f64> {
    let rows = [0b000, 0b000, 0b001, 0b011, 0b100, 0b110, 0b101, 0b101, 0b111, 0b111];
    Array2::from_shape_fn((10, 3), |(row, feature)| f64::from(rows[row] >> (2 - feature) & 1))
}

/// A model of one tree and one output.
pub fn single_tree(n_features: usize, tree: &TreeBuilder) -> Ensemble {
    let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(n_features)), vec![0.0]);
    builder.add_tree(tree).unwrap();
    builder.build().unwrap()
}

/// Panics, saying `what`, unless the arrays have one shape and agree within `tolerance`.
#[track_caller]
pub fn assert_close<D: Dimension>(
    got: &ArrayRef<f64, D>,
    wanted: &ArrayRef<f64, D>,
    tolerance: f64,
    what: &str,
) {
    assert_eq!(got.shape(), wanted.shape(), "{what}");
    for ((at, got), wanted) in got.indexed_iter().zip(wanted) {
        assert!((got - wanted).abs() <= tolerance, "{what}, at {at:?}: got {got}, wanted {wanted}");
    }
}

/// Runs `work` on a pool of its own.
pub fn on_threads<T: Send>(n_threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(n_threads).build().unwrap().install(work)
}

/// The repository's `fixtures` folder.
pub fn fixtures() -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures")
}
