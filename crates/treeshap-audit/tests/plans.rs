//! The cheapest plans, against predicting every combination of allowed values.

use std::time::Duration;

use treeshap_audit::*;
use treeshap_core::ndarray::{Array2, Axis, array, aview1};
use treeshap_core::{
    Ensemble, EnsembleBuilder, Input, Link, Missing, Monitor, Outputs, Precision, Schema, Split,
    TreeBuilder, Width,
};
use treeshap_testkit::*;

/// An action, its cost, and every value that it allows.
struct Choice {
    action: Action,
    cost: Cost,
    allowed: Vec<f64>,
    is_category: bool,
}

struct Case {
    model: Ensemble,
    row: Vec<f64>,
    choices: Vec<Choice>,
    output: usize,
}

/// One combination of values.
struct Tried {
    /// A bit for each choice that it changes.
    changed: u32,
    cost: f64,
    response: f64,
}

impl Case {
    fn respond(&self, row: &[f64]) -> f64 {
        self.model.predict(aview1(row).insert_axis(Axis(0))).unwrap()[[0, self.output]]
    }

    fn cost(&self, choice: &Choice, to: f64) -> f64 {
        let from = self.row[choice.action.input.0];
        if choice.is_category || !from.is_finite() {
            choice.cost.per_switch
        } else {
            choice.cost.per_unit * (to - from).abs()
        }
    }

    fn try_everything(&self) -> Vec<Tried> {
        let mut points = vec![(self.row.clone(), 0, 0.0)];
        for (bit, choice) in self.choices.iter().enumerate() {
            let feature = choice.action.input.0;
            for (row, changed, cost) in points.clone() {
                for &value in choice.allowed.iter().filter(|&&value| value != row[feature]) {
                    let mut row = row.clone();
                    row[feature] = value;
                    points.push((row, changed | 1 << bit, cost + self.cost(choice, value)));
                }
            }
        }
        let rows = Array2::from_shape_fn((points.len(), self.row.len()), |(i, j)| points[i].0[j]);
        let responses = self.model.predict(rows.view()).unwrap();
        let responses = responses.column(self.output);
        let tried = |((_, changed, cost), &response)| Tried { changed, cost, response };
        points.into_iter().zip(responses).map(tried).collect()
    }

    fn outcomes(&self, cutoff: f64, limits: PlanLimits) -> Vec<Outcome> {
        let actions: Vec<_> = self.choices.iter().map(|it| (it.action, it.cost)).collect();
        let decision = Decision::new(&self.model, self.output, cutoff).unwrap();
        let planner = Planner::new(&self.model, decision, &actions, limits).unwrap();
        planner.find(aview1(&self.row).insert_axis(Axis(0))).unwrap().remove(0)
    }

    /// Holds the plans to everything that was tried, and says how many changes each has.
    fn check(&self, tried: &[Tried], cutoff: f64, limits: PlanLimits, what: &str) -> Vec<usize> {
        let is_high = self.respond(&self.row) >= cutoff;
        let flips = |response: f64| (response >= cutoff) != is_high;
        let outcomes = self.outcomes(cutoff, limits);
        let mut earlier: Vec<u32> = Vec::new();
        for nth in 0..limits.plans {
            let is_allowed = |changed: u32| {
                changed.count_ones() as usize <= limits.changes.unwrap_or(usize::MAX)
                    && earlier.iter().all(|set| changed & set != *set)
            };
            let plans = tried.iter().filter(|it| flips(it.response) && is_allowed(it.changed));
            let Some(least) = plans.map(|it| it.cost).reduce(f64::min) else {
                assert_eq!(outcomes.len(), nth.max(1), "{what}");
                assert_eq!(outcomes[0].status == Status::Infeasible, nth == 0, "{what}");
                break;
            };
            let outcome = outcomes.get(nth).unwrap_or_else(|| panic!("{what}: no plan {nth}"));
            assert_eq!(outcome.status, Status::Optimal, "{what}");
            let plan = outcome.plan.as_ref().unwrap();
            assert!((plan.cost - least).abs() < 1e-9, "{what}: {} against {least}", plan.cost);
            assert_eq!(outcome.lower_bound, plan.cost, "{what}");
            let changed = self.check_plan(plan, &flips, what);
            assert!(is_allowed(changed), "{what}");
            earlier.push(changed);
        }
        earlier.iter().map(|set| set.count_ones() as usize).collect()
    }

    /// Predicts the plan and each of its ranges, and gives a bit for each choice that it changes.
    fn check_plan(&self, plan: &Plan, flips: &dyn Fn(f64) -> bool, what: &str) -> u32 {
        let mut row = self.row.clone();
        plan.changes.iter().for_each(|change| row[change.input.0] = change.to);
        assert_eq!(plan.response, self.respond(&row), "{what}");
        assert!(flips(plan.response), "{what}");
        let mut changed = 0;
        let mut cost = 0.0;
        for change in &plan.changes {
            let bit = self.choices.iter().position(|it| it.action.input == change.input).unwrap();
            let choice = &self.choices[bit];
            changed |= 1 << bit;
            cost += self.cost(choice, change.to);
            let stays_flipped = |value: &f64| {
                let mut row = row.clone();
                row[change.input.0] = *value;
                flips(self.respond(&row))
            };
            if choice.is_category {
                assert!(change.categories.contains(&change.to), "{what}");
                assert!(change.categories.iter().all(stays_flipped), "{what}");
                continue;
            }
            let at = choice.allowed.iter().position(|&value| value == change.to).unwrap();
            let low = choice.allowed[..=at].iter().rev().copied().take_while(stays_flipped).last();
            let high = choice.allowed[at..].iter().copied().take_while(stays_flipped).last();
            assert_eq!(change.range, Some([low.unwrap(), high.unwrap()]), "{what}");
        }
        assert!((plan.cost - cost).abs() < 1e-12, "{what}");
        changed
    }
}

/// A cutoff between two of the responses that were tried, mostly near the highest or the lowest.
fn random_cutoff(rng: &mut Rng, tried: &[Tried]) -> Option<f64> {
    let mut responses: Vec<f64> = tried.iter().map(|it| it.response).collect();
    responses.sort_by(f64::total_cmp);
    responses.dedup_by(|a, b| *a - *b < 1e-9);
    let inward = (rng.f64().powi(4) * responses.len() as f64 / 2.0) as usize;
    let at = if rng.bool() { inward } else { responses.len().checked_sub(2 + inward)? };
    Some(f64::midpoint(responses[at], *responses.get(at + 1)?))
}

fn random_limits(rng: &mut Rng) -> PlanLimits {
    PlanLimits { changes: rng.bool().then(|| rng.usize(1..=3)), plans: 3, time: Duration::MAX }
}

fn random_cost(rng: &mut Rng, are_ties_likely: bool) -> Cost {
    let mut cost = || if are_ties_likely { 1.0 } else { 0.2 + 2.0 * rng.f64() };
    Cost { per_unit: cost(), per_switch: cost() }
}

/// A link with the number of raw outputs that it takes.
fn random_link(rng: &mut Rng) -> (usize, Link) {
    let steps = Link::Isotonic([[-2.0, 0.1], [-0.5, 0.3], [0.5, 0.3], [3.0, 0.9]].into());
    let falling = Link::Chain([Link::Affine([-0.7, 0.2]), Link::Sigmoid(1.0)].into());
    let folds = Link::Parts([(1, steps), (1, falling.clone()), (1, Link::Sigmoid(2.0))].into());
    match rng.u8(..9) {
        0 => (3, Link::Softmax(1.0)),
        1 => (3, Link::Chain([folds, Link::Mean([0.5, 0.3, 0.2].into())].into())),
        2 => (3, Link::Chain([Link::Softmax(1.0), falling, Link::Normalized].into())),
        3 => (1, Link::Square),
        4 => (1, falling),
        5 => (2, Link::Sorted),
        6 => (2, Link::Identity),
        _ => (1, Link::Sigmoid(1.0)),
    }
}

fn random_case(rng: &mut Rng) -> Case {
    let (outputs, link) = random_link(rng);
    let trees = rng.usize(1..=30);
    let shape = Shape { features: 5, categorical: 1, outputs, trees, depth: 5, growth: 0.85 };
    let mut builder = random_builder(rng, shape);
    builder.task.link = link;
    builder.schema.rules.precision = if rng.bool() { Precision::F32 } else { Precision::F64 };
    builder.schema.features.entry(2).or_default().missing =
        if rng.bool() { Missing::IncludesZero } else { Missing::Routed };
    let model = builder.build().unwrap();
    let row = random_rows(rng, shape, 1).row(0).to_vec();
    let are_ties_likely = rng.bool();

    let mut choices = Vec::new();
    if model.is_categorical(0) {
        choices.push(Choice {
            action: Action::free(Input(0)),
            cost: random_cost(rng, are_ties_likely),
            allowed: vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 63.0, 64.0, 7e4],
            is_category: true,
        });
    }
    for (feature, &from) in row[..rng.usize(3..=5)].iter().enumerate().skip(1) {
        let step = [0.5, 0.75, 1.0][rng.usize(..3)];
        let min = -2.6 * rng.f64() - 0.1;
        let max = 2.6 * rng.f64() + 0.1;
        let direction = [Direction::Up, Direction::Down].get(rng.usize(..6)).copied();
        let is_allowed = |value: &f64| match direction {
            _ if !(min..=max).contains(value) => false,
            Some(Direction::Up) if *value < from => false,
            Some(Direction::Down) if *value > from => false,
            _ => true,
        };
        choices.push(Choice {
            action: Action {
                min: Some(min),
                max: Some(max),
                step: Some(step),
                direction: direction.unwrap_or_default(),
                ..Action::free(Input(feature))
            },
            cost: random_cost(rng, are_ties_likely),
            allowed: (-6..=6).map(|n| f64::from(n) * step).filter(is_allowed).collect(),
            is_category: false,
        });
    }
    rng.shuffle(&mut choices);
    Case { output: rng.usize(..model.n_outputs()), model, row, choices }
}

#[test]
fn every_plan_is_the_cheapest_of_all_allowed_values() {
    let mut n_infeasible = 0;
    let mut n_of_several = 0;
    let mut n_third_plans = 0;
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let case = random_case(&mut rng);
        let tried = case.try_everything();
        for _ in 0..3 {
            let Some(cutoff) = random_cutoff(&mut rng, &tried) else { continue };
            let sizes =
                case.check(&tried, cutoff, random_limits(&mut rng), &format!("seed {seed}"));
            n_infeasible += usize::from(sizes.is_empty());
            n_of_several += sizes.iter().filter(|&&size| size >= 3).count();
            n_third_plans += usize::from(sizes.len() == 3);
        }
    }
    assert!(n_infeasible > 100 && n_of_several > 100 && n_third_plans > 100);
}

#[test]
fn combinations_of_categories_are_searched_exactly() {
    let mut n_of_several = 0;
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (model, values) = random_combined(&mut rng, 12);
        let choice = |feature: usize| {
            let free = Action::free(Input(feature));
            let stepped = Action { min: Some(-2.0), max: Some(2.0), step: Some(0.5), ..free };
            let is_category = feature < 3;
            let action = if is_category { free } else { stepped };
            let cost = random_cost(&mut rng, false);
            Choice { action, cost, allowed: values[feature].clone(), is_category }
        };
        let choices: Vec<Choice> = (0..5).map(choice).collect();
        let row = rows_among(&mut rng, &values, 1).row(0).to_vec();
        let case = Case { model, row, choices, output: 0 };
        let tried = case.try_everything();
        let cutoff = random_cutoff(&mut rng, &tried).unwrap();
        let sizes = case.check(&tried, cutoff, random_limits(&mut rng), &format!("seed {seed}"));
        n_of_several += sizes.iter().filter(|&&size| size >= 2).count();
    }
    assert!(n_of_several > 20);
}

/// 1 for each of `n_features` that is above 0, 1 or 2, and 10 more if the first two are both above 2.
fn staircases(n_features: usize) -> Ensemble {
    let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(n_features)), vec![0.0]);
    for (feature, threshold) in (0..n_features).flat_map(|it| [(it, 0.0), (it, 1.0), (it, 2.0)]) {
        let mut tree = TreeBuilder::new(Outputs::One(0));
        tree.split(Split::at_most(feature, threshold, [1, 2]), None);
        tree.leaf([0.0], None);
        tree.leaf([1.0], None);
        builder.add_tree(&tree).unwrap();
    }
    let mut both = TreeBuilder::new(Outputs::One(0));
    both.split(Split::at_most(0, 2.0, [1, 2]), None);
    both.leaf([0.0], None);
    both.split(Split::at_most(1, 2.0, [3, 4]), None);
    both.leaf([0.0], None);
    both.leaf([10.0], None);
    builder.add_tree(&both).unwrap();
    builder.build().unwrap()
}

fn planner(model: &Ensemble, cutoff: f64, cost: f64, limits: PlanLimits) -> Result<Planner> {
    let whole = |input| Action { step: Some(1.0), ..Action::free(Input(input)) };
    let actions: Vec<_> = (0..model.n_features()).map(|it| (whole(it), cost.into())).collect();
    Planner::new(model, Decision::new(model, 0, cutoff)?, &actions, limits)
}

#[test]
fn a_pair_that_pays_only_together_is_found() {
    let planner = planner(&staircases(8), 12.0, 1.0, PlanLimits::default()).unwrap();
    let outcome = planner.find(Array2::<f64>::zeros((1, 8)).view()).unwrap().remove(0).remove(0);
    let plan = outcome.plan.unwrap();
    let changes: Vec<_> = plan.changes.iter().map(|it| (it.input.0, it.to)).collect();
    assert_eq!((changes, plan.cost, plan.response), (vec![(0, 3.0), (1, 3.0)], 6.0, 16.0));
}

#[test]
fn a_response_that_equals_the_cutoff_is_on_the_high_side() {
    let planner = planner(&staircases(3), 2.0, 1.0, PlanLimits::default()).unwrap();
    let found = planner.find(array![[0.0_f64, 0.0, 0.0], [2.0, 2.0, 0.0]].view()).unwrap();
    let ends: Vec<_> = found.iter().map(|it| it[0].plan.as_ref().unwrap().response).collect();
    assert_eq!(ends, [2.0, 1.0]);
}

#[test]
fn without_time_the_best_plan_so_far_is_unproved() {
    let limits = PlanLimits { time: Duration::ZERO, ..PlanLimits::default() };
    let planner = planner(&staircases(8), 12.0, 1.0, limits).unwrap();
    let outcome = planner.find(Array2::<f64>::zeros((1, 8)).view()).unwrap().remove(0).remove(0);
    let plan = outcome.plan.unwrap();
    assert_eq!(outcome.status, Status::Unproved);
    assert!(outcome.lower_bound <= 6.0 && plan.cost >= 6.0 && plan.response >= 12.0);
}

#[test]
fn a_search_can_be_stopped_and_a_cost_must_be_positive() {
    let monitor = Monitor::default();
    monitor.stop();
    let rows = Array2::<f64>::zeros((1, 3));
    let batch = treeshap_core::Batch::from(rows.view()).watched_by(&monitor);
    let stopped = planner(&staircases(3), 2.0, 1.0, PlanLimits::default()).unwrap().find(batch);
    assert_eq!(stopped, Err(treeshap_core::Error::Stopped.into()));
    for cost in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let error = planner(&staircases(3), 2.0, cost, PlanLimits::default()).unwrap_err();
        assert!(error.to_string().contains("its cost must be a positive number"));
    }
}
