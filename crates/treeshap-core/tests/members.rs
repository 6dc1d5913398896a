//! Members with links of their own, and offsets for each row, against a calculation that takes each
//! member as a model apart.

use treeshap_core::ndarray::{Array1, Array2, Axis};
use treeshap_core::oracle::Game;
use treeshap_core::*;
use treeshap_testkit::*;

const WEIGHTS: [f64; 3] = [0.5, 0.2, 0.3];

fn links(n_outputs: usize) -> [Vec<Link>; 3] {
    let steps = Link::Isotonic([[-0.5, 0.0], [0.4, 0.3], [0.5, 0.9]].into());
    let squash = if n_outputs == 1 { Link::Sigmoid(1.0) } else { Link::Softmax(1.0) };
    let share = if n_outputs == 1 { Link::Identity } else { Link::Normalized };
    let held = Link::Clamped([0.3, 0.9]);
    [
        vec![squash.clone(), held, Link::LogOdds, Link::Affine([-2.0, 0.5]), squash.clone()],
        vec![Link::Sigmoid(1.0), steps, share],
        vec![squash],
    ]
}

struct Case {
    members: Vec<Ensemble>,
    model: Ensemble,
    rows: Array2<f64>,
    offsets: Array2<f64>,
    background: Array2<f64>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let shape = Shape::small(&mut rng);
        let members: Vec<_> = WEIGHTS.iter().map(|_| random_model(&mut rng, shape)).collect();
        let mut builders = Vec::new();
        for (member, links) in members.iter().zip(links(shape.outputs)) {
            let mut builder = EnsembleBuilder::from_model(member);
            links.into_iter().for_each(|link| builder.follow_with(link).unwrap());
            builders.push(builder);
        }
        let mut vote = EnsembleBuilder::side_by_side(builders).unwrap();
        vote.follow_with(Link::Mean(WEIGHTS.into())).unwrap();
        // Enough rows, now and then, for rescaling to take all references at once.
        let is_large = seed.is_multiple_of(10);
        let n_rows = if is_large { 130 } else { 4 };
        let n_references = if is_large { 70 } else { 3 };
        Self {
            members,
            model: vote.build().unwrap(),
            rows: random_rows(&mut rng, shape, n_rows),
            offsets: Array2::from_shape_fn((n_rows, shape.outputs), |_| rng.f64() - 0.5),
            background: random_rows(&mut rng, shape, n_references),
        }
    }

    fn batch(&self) -> Batch<'_> {
        Batch::from(self.rows.view()).with_offsets(self.offsets.view())
    }

    /// The weighted means of the members' raw outputs and of their responses.
    fn by_member(&self) -> [Array2<f64>; 2] {
        let mut mean_raw = Array2::zeros(self.offsets.dim());
        let mut mean_responses = Array2::zeros(self.offsets.dim());
        let all_links = links(self.offsets.ncols());
        for ((member, links), weight) in self.members.iter().zip(all_links).zip(WEIGHTS) {
            let raw = member.predict_raw(self.rows.view()).unwrap() + &self.offsets;
            mean_raw.scaled_add(weight, &raw);
            let responses = links.iter().fold(raw, |raw, link| link.responses(raw));
            mean_responses.scaled_add(weight, &responses);
        }
        [mean_raw, mean_responses]
    }

    fn explain(&self, options: &ShapOptions, batch: Batch<'_>) -> Explanation {
        let background = Background::new(self.background.view()).unwrap();
        TreeShap::with_options(&self.model, Some(&background), options)
            .unwrap()
            .explain(batch)
            .unwrap()
    }
}

#[test]
fn raw_outputs_and_responses_are_the_members_weighted_means() {
    for case in (0..60).map(Case::new) {
        let [raw, responses] = case.by_member();
        assert_close(&case.model.predict_raw(case.batch()).unwrap(), &raw, 1e-13, "raw");
        assert_close(&case.model.predict(case.batch()).unwrap(), &responses, 1e-12, "responses");
        for (scale, rescale, wanted) in [
            (Scale::Raw, false, &raw),
            (Scale::Response, false, &responses),
            (Scale::Response, true, &responses),
        ] {
            let options = ShapOptions { scale, rescale, ..ShapOptions::default() };
            let found = case.explain(&options, case.batch());
            assert_close(&found.predictions, wanted, 1e-12, "predictions");
            assert!(found.additivity_error() < 1e-10, "{scale:?}, rescaled: {rescale}");
        }
    }
}

#[test]
fn values_on_every_scale_equal_brute_force_at_the_rows_own_offset() {
    for case in (0..60).map(Case::new) {
        let background = Background::new(case.background.view()).unwrap();
        let labels = Array1::from_elem(2, case.model.n_outputs().min(2) as f64 - 1.0);
        for scale in [Scale::Raw, Scale::Response, Scale::Loss] {
            let mut batch = case.batch().slice(0..2).reborrow();
            batch.labels = (scale == Scale::Loss).then(|| labels.view());
            let found = case.explain(&ShapOptions { scale, ..ShapOptions::default() }, batch);
            for (row, values) in found.values.axis_iter(Axis(0)).enumerate() {
                let model = case.model.for_row(&batch, row).unwrap();
                let game = Game::new(&model, &batch.rows.row(row), Some(&background)).unwrap();
                let wanted = game.on_scale(scale, labels[row]).unwrap().coalitions().unwrap();
                assert_close(&values, &wanted.shapley_values(), 1e-10, "values");
                assert_close(&found.base_values.row(row), &wanted.values().row(0), 1e-10, "base");
            }
        }
    }
}

#[test]
fn a_scaled_target_is_explained_exactly_with_any_number_of_features() {
    let n_features = MAX_ENUMERATED + 6;
    let mut builder = EnsembleBuilder::from_model(&chain(n_features, 0.5));
    builder.follow_with(Link::Affine([60.0, 5.0])).unwrap();
    let model = builder.build().unwrap();
    let options = ShapOptions { scale: Scale::Response, ..ShapOptions::default() };
    let background = Background::row(&vec![0.0; n_features]);
    let explainer = TreeShap::with_options(&model, Some(&background), &options).unwrap();
    let row = Array2::<f64>::ones((1, n_features));
    let offset = Array2::from_elem((1, 1), 0.5);
    let found = explainer.explain(Batch::from(row.view()).with_offsets(offset.view())).unwrap();
    assert_close(&found.values.flatten(), &Array1::from_elem(n_features, 2.0), 1e-12, "values");
    assert_eq!([found.base_values[[0, 0]], found.predictions[[0, 0]]], [35.0, 95.0]);
}
